"""From a user's flow tables to a study, by the steps and the checks that tables go through."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nestcount.assembly import bounds as limits
from nestcount.assembly import inputs
from nestcount.assembly.checks import law
from nestcount.assembly.flows import sheets
from nestcount.assembly.flows.places import Side, build_sides, side_table
from nestcount.assembly.geography.areas_file import AreasFile
from nestcount.assembly.geography.join import read_all_areas
from nestcount.assembly.inputs import Source
from nestcount.noise.listed_pairs import list_pairs
from nestcount.noise.scheme import Noise
from nestcount.noise.spec import parse_noise
from nestcount.readers import refuse_unknown_columns
from nestcount.readers.export import COUNT
from nestcount.readers.flows import MARGIN, FlowList, read_flows
from nestcount.readers.words import counted, matches, some
from nestcount.study.areas import Areas
from nestcount.study.errors import NestcountError, unknown_name
from nestcount.study.flows import SIDES, FlowTables, is_pseudo
from nestcount.study.queries import TOTAL
from nestcount.study.tables import Bounds, Study


def assemble_flows(
    tables: Sequence[Source],
    areas: Sequence[Source] = (),
    *,
    origin: Mapping[Any, str] | None = None,
    noise: str | None = None,
    sheet: str | None = None,
    where: Mapping[str, str] | None = None,
    keep: Sequence[str] = (),
    drop: Sequence[str] = (),
    bounds: Source | None = None,
    column: Mapping[str, str] | None = None,
) -> Study:
    """`origin` maps a table's path, file name or position to its side that is the origin."""
    # The files, each as a list of pairs.
    lists = _read(tables, origin or {}, sheet, column, keep)
    exports = [flows.export for flows in lists]
    notes = [note for export in exports for note in export.notes]
    file = read_all_areas(areas, None, None, notes)
    where = {name: str(value) for name, value in (where or {}).items()}

    # The noise law, under which all else is checked.
    values = np.concatenate([np.append(x.counts, [0] * int(x.shows_zeros)) for x in lists])
    headed = [(x.header, x.labels) for one in lists for n in range(2) if (x := side_table(one, n))]
    noise = law.choose_law(noise, exports, values, headed, notes)
    scheme = parse_noise(noise)
    lists = [_without_codes(flows, scheme, notes) for flows in lists]
    law.check_values((law.Cells(x.name, x.counts, x.describe) for x in lists), scheme, notes)
    lists = [sheets.with_unnamed_totals(flows, scheme, notes) for flows in lists]
    lists = [sheets.without_added_totals(flows, scheme, notes) for flows in lists]
    lists = _without_dropped(lists, drop, notes)

    # Every cell in its place, and checked against the rest.
    sides = build_sides(lists, file, where, notes)
    blank, filled, marks = sheets.fill_sheets(lists, sides, drop, scheme.default, notes)
    for clash in sorted(sheets.clashes(filled, scheme), key=lambda clash: not clash.fatal):
        other = "its own totals" if clash.fine == clash.coarse else lists[clash.coarse].name
        words = f"{lists[clash.fine].name} and {other} differ by more than the noise allows"
        words += f" {clash.words}."
        if clash.fatal:
            raise NestcountError(f"{words} {_remedy(clash, lists, file, where, scheme)}")
        notes.append(f"{words} Check those places, or --drop them.")
    filled = sheets.without_added_sheets(filled, lists, scheme, notes)
    given = [] if bounds is None else _read_bounds(bounds, blank, notes)
    flows = replace(blank, sheets=sheets.joined(filled.values()), bounds=(*marks, *given))
    listed = list_pairs(flows, scheme)
    law.require_possible(listed.tables, listed.noise, notes)

    sources = [*tables, *areas, None if any(each.private for each in given) else bounds]
    notes = [*_accounts(lists, sides), *notes, *_location_notes(flows)]
    return Study(
        flows,
        noise=noise,
        notes=inputs.said_once(notes, sources, (export.name for export in exports)),
        credit=inputs.credit(exports, file),
        input_hashes=inputs.input_hashes(sources),
        counting=next((export.counting for export in exports if export.counting), ""),
    )


def _read(
    tables: Sequence[Source],
    origin: Mapping[Any, str],
    sheet: str | None,
    column: Mapping[str, str] | None,
    keep: Sequence[str],
) -> list[FlowList]:
    """In an order that does not depend on that of the files."""
    if not len(tables):
        raise NestcountError("There are no tables. Give at least one.")
    stated, paths = [""] * len(tables), {n: x for n, x in enumerate(tables) if isinstance(x, Path)}
    for key, side in origin.items():
        named = [
            n for n, x in paths.items() if key == x.name or x.resolve() == Path(str(key)).resolve()
        ]
        if not (named := [key] if isinstance(key, int) and 0 <= key < len(tables) else named):
            raise unknown_name("table in --origin", str(key), [x.name for x in paths.values()])
        for number in named:
            stated[number] = side
    lists = [
        flows
        for n, source in enumerate(tables)
        for flows in read_flows(source, f"Table {n + 1}", stated[n], sheet, column, keep)
    ]
    refuse_unknown_columns(column, [flows.export for flows in lists])
    for pattern in (
        x for x in keep if not any(matches(y, x) for flows in lists for y in flows.offered)
    ):
        raise unknown_name(
            "label or column in --keep", pattern, (y for x in lists for y in x.offered)
        )
    if len(dates := {x.export.date: x.name for x in lists if x.export.date}) > 1:
        raise NestcountError(
            f"{' and '.join(f'{name} ({date})' for date, name in dates.items())} are of different "
            "times, and flows are fitted one time at a time. Leave out the others."
        )
    return sorted(lists, key=lambda x: (-len(x.labels[0]), -len(x.labels[1]), x.counts.tobytes()))


def _without_codes(flows: FlowList, noise: Noise, notes: list[str]) -> FlowList:
    coded = law.coded_cells(flows.name, flows.counts, noise, notes)
    cells = flows.export.cells.assign(**{COUNT: np.where(coded, np.nan, flows.counts)})
    return replace(flows, export=replace(flows.export, cells=cells))


def _without_dropped(
    lists: list[FlowList], drop: Sequence[str], notes: list[str]
) -> list[FlowList]:
    """Margins go here. The cells of dropped places are blanked later, as the places stay."""
    labels = [TOTAL, *(label for flows in lists for side in flows.labels for label in side)]
    for pattern in drop:
        if not (found := dict.fromkeys(label for label in labels if matches(label, pattern))):
            raise NestcountError(f"No place matches --drop {pattern!r}. Check its spelling.")
        notes.append(f"The cells of {some(found)} are set aside, as asked.")
    if not matches(TOTAL, *drop):
        return lists
    return [x.take((x.ends != MARGIN).all(axis=0)) for x in lists if x.has_pairs]


def _remedy(
    clash: sheets.Clash, lists: list[FlowList], file: AreasFile | None, where: dict, noise: Noise
) -> str:
    """Try each of the two tables the other way round, beginning with any that the user oriented."""
    suspects = sorted({clash.fine, clash.coarse}, key=lambda number: not lists[number].stated)
    fitting = []
    for number in (x for x in suspects if clash.fine != clash.coarse and lists[x].has_pairs):
        turned = [x.transposed() if n == number else x for n, x in enumerate(lists)]
        with suppress(NestcountError):
            filled = sheets.fill_sheets(
                turned, build_sides(turned, file, where, []), (), noise.default, []
            )[1]
            if not any(x.fatal and number in x[:2] for x in sheets.clashes(filled, noise)):
                fitting.append(lists[number])
    if not fitting:
        return (
            "They may count different people, years or places. Leave one out, or set the totals "
            "aside with --drop Total."
        )
    names = " or else ".join(x.name for x in fitting if x.stated == fitting[0].stated)
    return f"They agree if {names} is transposed. Say which of its sides is home with --origin."


def _read_bounds(source: Source, tables: FlowTables, notes: list[str]) -> list[Bounds]:
    file = inputs.read_user_rows(source, "bounds", SIDES)
    given = limits.read_limits(file, notes)
    (level, origin), (kind, destination) = (
        limits.find_areas(file, side, None, areas, f"{side}_level")
        for side, areas in zip(SIDES, tables.sides, strict=True)
    )
    rows, destination = limits.spread(kind, destination, tables.destinations)
    queries = tables.first_queries[kind[rows]] + destination
    own = (column[rows] for column in given)
    return limits.bounds_by_level(tables.areas, level[rows], origin[rows], queries, *own)


def _accounts(lists: list[FlowList], sides: list[Side]) -> Iterator[str]:
    for number, flows in enumerate(lists):
        parts = [
            f"{counted(len(labels), word)} at the level {areas.names[axes[number].level]}"
            + (f" ({header!r})" if header else "")
            for word, (areas, axes), labels, header in zip(
                SIDES, sides, flows.labels, flows.headers, strict=True
            )
            if len(labels)
        ]
        totals = (flows.ends == MARGIN).any()
        kind = ("flows and totals" if totals else "flows") if flows.has_pairs else "totals"
        yield f"{flows.name} gives {kind} for {' and '.join(parts)}."


def _names(side: Areas) -> NDArray:
    """Each place's own name, or else that of the smallest named area that holds it, or its id."""
    names = side.levels[0].ids
    for level in side.levels[-2::-1]:
        if level.names is not None:
            own = np.append(level.names, "")[level.of_finest]
            names = np.where(own == "", names, own)
    return names


def _location_notes(tables: FlowTables) -> Iterator[str]:
    for word, side in zip(SIDES, tables.sides, strict=True):
        ids, pseudo = side.levels[0].ids, is_pseudo(side)
        if pseudo.any():
            number = counted(int(pseudo.sum()), f"pseudo-{word}")
            yield f"{number} ({some(_names(side)[pseudo])}) stay in the fit, with no distance."
        if side.xy is not None and (lost := np.isnan(side.xy[:, 0]) & ~pseudo).any():
            yield f"There is no location for {counted(int(lost.sum()), word)} ({some(ids[lost])})."
    if any(side.xy is None for side in tables.sides):
        yield "No areas file gives shapes, or lon and lat, so the fit uses no distances."
