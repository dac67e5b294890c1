"""The origins and the destinations of a study, and where each table's labels fall among them.

Each side of a table is placed as a table by area is. What is special to flows is their
pseudo-places, and the totals that count places beyond the study.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nestcount.assembly.area_table import AreaTable
from nestcount.assembly.geography import placement, units
from nestcount.assembly.geography.areas_file import AreasFile
from nestcount.assembly.geography.attributes import place_names
from nestcount.assembly.geography.gazetteer import Gazetteer, Placed
from nestcount.assembly.geography.locations import locate
from nestcount.readers.flows import MARGIN, FlowList, geography_in, is_pseudo_place
from nestcount.readers.headings import is_measure
from nestcount.readers.words import counted, fold, some
from nestcount.study.areas import REGION, Areas
from nestcount.study.errors import NestcountError
from nestcount.study.flows import ELSEWHERE, NO_AREA, PSEUDO, SIDES
from nestcount.study.queries import TOTAL

PLACE = "place"


class Axis(NamedTuple):
    """A table's labels are these `areas` of a level, or -1 if they are not in the study. Its
    `Total` is the one area of the level `total`, or None if that cannot be used."""

    level: int
    areas: NDArray
    total: int | None


class Side(NamedTuple):
    areas: Areas
    axes: list[Axis]


class _Ground(NamedTuple):
    """A row for each piece of ground, with its `ids` at every level. The gazetteer's come first."""

    ids: pd.DataFrame
    inside: NDArray
    pseudo: NDArray
    larger: pd.DataFrame


def side_table(flows: FlowList, side: int) -> AreaTable | None:
    """One side's real places, with their sums. None if it has only totals."""
    labels, own, export = flows.labels[side], flows.ends[side], flows.export
    if not len(labels):
        return None
    real = np.array([not is_pseudo_place(label) for label in labels])
    real = real if real.any() else ~real
    pairs = (flows.ends != MARGIN).all(axis=0) & np.isfinite(flows.counts)
    sums = np.bincount(own[pairs], flows.counts[pairs], len(labels))
    lines = pd.Series(export.lines).groupby(own).min().reindex(range(len(labels)), fill_value=1)
    header, other = (geography_in(flows.headers[n]) for n in (side, 1 - side))
    if 2 * len(set(flows.labels[0]) & set(flows.labels[1])) > max(map(len, flows.labels)):
        # One geography, though only the rows of a matrix have a heading.
        header = (header or other) if side == 0 else (other or header)
    header = header or PLACE
    return AreaTable(
        flows.name,
        header,
        (),
        pd.DataFrame({TOTAL: sums}, labels)[real],
        lines.set_axis(labels),
        None,
        export.from_tablebuilder,
        agency=export.agency,
        place_names={header: export.place_names.get(flows.headers[side], {})},
        date=export.date,
    )


def build_sides(
    lists: Sequence[FlowList], file: AreasFile | None, where: Mapping[str, str], notes: list[str]
) -> list[Side]:
    if where and not file:
        raise NestcountError("--where chooses rows of an areas file. Give one with --areas.")
    tables = [{n: x for n, one in enumerate(lists) if (x := side_table(one, s))} for s in range(2)]
    for word, own in zip(SIDES, tables, strict=True):
        if not own:
            raise NestcountError(f"No table lists any {word}. Give a table of pairs of places.")
    known, inside, xy = None, None, None
    if file:
        every = [table for own in tables for table in own.values()]
        file, known = placement.with_finer_areas(
            file, Gazetteer.of(file.name, file.rows), every, notes
        )
        chosen = file.select(where)
        inside, rows = file.rows.index.isin(chosen.rows.index), chosen.rows.index
        if (
            found := locate(chosen, pd.Series(rows.astype(str), rows, name=PLACE), (), [])[0]
        ) is not None:
            xy = pd.DataFrame(found, np.flatnonzero(inside))
        known, placed = placement.place_tables(every, known, notes)
        by_side = [(known, placed[: len(tables[0])]), (known, placed[len(tables[0]) :])]
    else:
        # With nothing to tie them, the two sides may be different geographies.
        by_side = [placement.place_tables(list(own.values()), None, notes) for own in tables]
    sides = []
    for side, (own, (gazetteer, placed)) in enumerate(zip(tables, by_side, strict=True)):
        levels = [x.level for each, parts in by_side if each is gazetteer for x in parts]
        within = np.ones(len(gazetteer.rows), dtype=bool) if inside is None else inside
        listed = {
            n: _with_pseudo_labels(part, lists[n].labels[side], gazetteer, SIDES[side])
            for n, part in zip(own, placed, strict=True)
        }
        ground = _ground(gazetteer, list(dict.fromkeys(levels)), within, list(listed.values()))
        if file and xy is None:
            ground = ground._replace(larger=_larger_areas(gazetteer, list(ground.ids), within))
        sides.append(_side(side, lists, listed, gazetteer, ground, xy, notes))
    return sides


def _with_pseudo_labels(part: Placed, labels: NDArray, gazetteer: Gazetteer, word: str) -> Placed:
    """Their ids are missing, until `_ground` has found them."""
    lost = list(part.ids.index[part.ids.isna()])
    for other in gazetteer.levels if lost else ():
        if not is_measure(other) and len(found := gazetteer.find(other, lost).dropna()):
            raise NestcountError(
                f"{part.table.name} mixes levels: most {word}s are {part.level} areas, but "
                f"{some(found.index)} are {other} areas. Give each level a file of its own."
            )
    return part._replace(ids=part.ids.reindex(labels))


def _ground(
    gazetteer: Gazetteer, levels: list[str], inside: NDArray, listed: list[Placed]
) -> _Ground:
    """Pseudo-places are in every study. One that the areas files lack is an area of every level."""
    if len(levels) == 1:
        levels = [*levels, *_next_level(gazetteer, levels[0], inside)]
    ids = pd.DataFrame({level: gazetteer.ids(level) for level in levels}).reset_index(drop=True)
    pseudo, new = np.zeros(len(ids), dtype=bool), dict[str, str]()
    for _, level, own in listed:
        for label in filter(is_pseudo_place, own.index):
            matches = (ids[x] == gazetteer.find(x, [label]).iloc[0] for x in (level, *levels))
            rows = next((x.to_numpy() for x in matches if x.any()), np.zeros_like(pseudo))
            if len(found := ids.loc[rows, level].dropna().unique()) == 1:
                own[label], pseudo = found[0], pseudo | rows
            else:
                own[label] = new.setdefault(fold(label), label)
    extra = pd.DataFrame({level: list(new.values()) for level in ids}, dtype=object)
    pseudo = np.pad(pseudo, (0, len(extra)), constant_values=True)
    inside = np.pad(inside, (0, len(extra))) | pseudo
    return _Ground(pd.concat([ids, extra], ignore_index=True), inside, pseudo, pd.DataFrame())


def _next_level(gazetteer: Gazetteer, level: str, inside: NDArray, cover: float = 1) -> list[str]:
    """The smallest larger areas that `cover` this share of the ground. The prior pairs them where
    the tables give none."""
    own, sizes = gazetteer.ids(level)[inside].dropna(), {}
    for other in (x for x in gazetteer.levels if not is_measure(x)):
        ids = gazetteer.ids(other)[own.index]
        holds = ids.notna().mean() >= cover and ids.groupby(own).nunique().max() == 1
        if holds and 1 < ids.nunique() <= own.nunique() / 2:
            sizes[other] = ids.nunique()
    return [max(sizes, key=sizes.__getitem__)] if sizes else []


def _larger_areas(gazetteer: Gazetteer, levels: list[str], inside: NDArray) -> pd.DataFrame:
    """Each row's number in the geographies that no table has. They tell the prior what is near."""
    sizes, larger = {x: gazetteer.ids(x)[inside].nunique() for x in levels}, {}
    level = max(sizes, key=sizes.__getitem__)
    while found := _next_level(gazetteer, level, inside, cover=0.5):
        ids = gazetteer.ids(level := found[0])
        if ids[inside].nunique() not in sizes.values():
            larger[level] = np.where(ids.isna(), np.nan, pd.factorize(ids)[0])
    return pd.DataFrame(larger)


def _side(
    side: int,
    lists: Sequence[FlowList],
    listed: dict[int, Placed],
    gazetteer: Gazetteer,
    ground: _Ground,
    xy: pd.DataFrame | None,
    notes: list[str],
) -> Side:
    """The places are the pieces of ground that some table lists on this side."""
    word, whole, chosen = SIDES[side], {}, np.zeros(len(ground.ids), dtype=bool)
    for number, (table, level, ids) in listed.items():
        whole[number] = ids.mask(ids.isin(ground.ids.loc[~ground.inside, level]))
        chosen |= ground.ids[level].isin(whole[number].dropna()).to_numpy()
        for labels, why in (
            (ids.index[ids.isna()], "that the areas files lack"),
            (ids.index[whole[number].isna() & ids.notna()], "outside the study, wholly or partly"),
        ):
            if len(labels):
                notes.append(
                    f"{table.name}: left out {counted(len(labels), word)} {why} ({some(labels)})."
                )
    if not (chosen & ~ground.pseudo).any():
        raise NestcountError(f"No table lists any {word} in the study. Check --where.")

    reach, elsewhere = _reach_of_totals(side, lists, listed, whole, ground, chosen, notes)
    ids, pseudo = ground.ids[chosen], pd.Series(ground.pseudo)[chosen]
    if elsewhere:
        ids = pd.concat([ids, pd.DataFrame(ELSEWHERE, [len(ground.ids)], ids.columns)])
        pseudo[len(ground.ids)] = True
    hierarchy = _arranged(ids, pseudo, {part.level for part in listed.values()}, notes)
    totals, crossing = dict[int, str](), hierarchy.crossing.copy()
    for number, covered in reach.items():
        covered = np.append(covered[chosen], [number in elsewhere] * bool(elsewhere)).astype(bool)
        name = REGION if covered.all() else f"{word}s of table {number + 1}"
        same = (
            x for x in totals.values() if x in crossing and (crossing[x].notna() == covered).all()
        )
        totals[number] = name = next(same, name)
        if name != REGION:
            crossing[name] = pd.Series(TOTAL, ids.index, dtype=object).where(covered)

    places, first = hierarchy.units, ~hierarchy.units.duplicated()
    centres = (
        None
        if xy is None
        else xy.reindex(ids.index).mask(pseudo, axis=0).groupby(places, sort=False).mean()
    )
    larger = ground.larger.reindex(ids.index).groupby(places)
    # A place that spans several areas of a geography is in none of them.
    marks = larger.transform("max").where(larger.transform("nunique") == 1, NO_AREA)
    marks = marks.assign(**{PSEUDO: pseudo})[first].astype(float)
    areas = Areas.from_frame(hierarchy.nesting[first], marks, centres, crossing=crossing[first])
    real = ids.index[ids.index < len(gazetteer.rows)]
    named = units.Hierarchy(
        *(x.loc[real].set_axis(gazetteer.rows.index[real]) for x in hierarchy[:2])
    )
    parts = [x._replace(ids=x.ids[x.table.labels]) for x in listed.values()]
    areas = areas.with_place_names(place_names(gazetteer, parts, named))
    axes = []
    for number in range(len(lists)):
        tier = areas.index(listed[number].level) if number in listed else 0
        found = pd.Index(areas.levels[tier].ids).get_indexer(whole.get(number, []))
        axes.append(Axis(tier, found, areas.index(totals[number]) if number in totals else None))
    return Side(areas, axes)


def _arranged(
    ids: pd.DataFrame, pseudo: pd.Series, own: set[str], notes: list[str]
) -> units.Hierarchy:
    """By this side's `own` levels, and those of the other side that cut none of its places."""
    finest_first = sorted(ids, key=lambda level: (-ids[level].nunique(), level not in own))
    pieces = ids.groupby([x for x in ids if x in own], dropna=False).nunique(dropna=False)
    levels = [
        x for x in finest_first if x in own or (pieces[x].max() == 1 and ids[x].notna().any())
    ]
    hierarchy = units.arrange(ids[levels], None, notes)
    if hierarchy.in_pieces:
        finest = hierarchy.nesting.columns[0]
        hierarchy.nesting.loc[pseudo, finest] = hierarchy.nesting.iloc[:, 1][pseudo]
    return hierarchy


def _reach_of_totals(
    side: int,
    lists: Sequence[FlowList],
    listed: dict[int, Placed],
    whole: dict[int, pd.Series],
    ground: _Ground,
    chosen: NDArray,
    notes: list[str],
) -> tuple[dict[int, NDArray], set[int]]:
    """The ground that each table's totals add up, and the tables whose totals count `ELSEWHERE`.

    A total adds up the places that its table lists. With none listed it adds up all, and an
    agency's then counts places beyond the study.
    """
    reach, elsewhere, beyond = {}, set(), None
    cut = any(ids.isna().any() for ids in whole.values())
    for number, flows in enumerate(lists):
        if not flows.has_margin(side):
            continue
        if number not in listed:
            reach[number] = chosen
            elsewhere |= {number} if cut or flows.export.from_tablebuilder else set()
            continue
        covered = ground.ids[listed[number].level].isin(listed[number].ids.dropna()).to_numpy()
        if whole[number].isna().any():
            outside = covered & ~chosen
            if beyond is not None and (beyond != outside).any():
                notes.append(
                    f"{flows.name}: its totals over the {SIDES[side]}s are left out, since they "
                    "count other places outside the study than another table's do."
                )
                continue
            beyond = outside
            elsewhere.add(number)
        reach[number] = covered
    if elsewhere:
        notes.append(
            f"The totals of {some(lists[n].name for n in sorted(elsewhere))} count {SIDES[side]}s "
            f"outside the study. Those are fitted together, as the {SIDES[side]} {ELSEWHERE!r}."
        )
    return reach, elsewhere
