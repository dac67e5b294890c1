"""The study's areas, with their covariates, weights, locations and names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from nestcount.assembly.area_table import area_tables
from nestcount.assembly.geography.areas_file import (
    AreasFile,
    log_sizes,
    read_residential,
    row_sizes,
    shares,
)
from nestcount.assembly.geography.gazetteer import Gazetteer, Placed
from nestcount.assembly.geography.locations import locate
from nestcount.assembly.geography.placement import place
from nestcount.assembly.geography.units import Hierarchy, Layout
from nestcount.readers import read_export, standards
from nestcount.readers.headings import LAND_USE, holds_names, is_settlement
from nestcount.readers.words import Kind, code_in, counted, first_spellings, some
from nestcount.study.areas import REGION, Areas
from nestcount.study.errors import NestcountError
from nestcount.study.queries import TOTAL
from nestcount.study.tables import ROW_WEIGHT

if TYPE_CHECKING:
    from geopandas import GeoSeries

NO_CLASS = "Unclassified"


class Ground(NamedTuple):
    """What a `Study` holds of its areas."""

    areas: Areas
    geometry: "GeoSeries | None"
    lookup: pd.DataFrame | None


def describe_ground(
    layout: Layout,
    covariates: Sequence[str],
    class_tables: Mapping[str, Path],
    weight: str | None,
    notes: list[str],
) -> Ground:
    file, gazetteer, placed, hierarchy, *_ = layout
    classes = {name: _read_classes(path, layout, notes) for name, path in class_tables.items()}
    ground = build_areas(hierarchy, file, covariates, classes, notes, weight)
    names = place_names(gazetteer, placed, hierarchy)
    return ground._replace(areas=ground.areas.with_place_names(names))


def build_areas(
    hierarchy: Hierarchy,
    file: AreasFile | None,
    covariates: Sequence[str],
    classes: Mapping[str, pd.Series],
    notes: list[str],
    weight: str | None = None,
) -> Ground:
    ids, crossed = hierarchy.units, bool(len(hierarchy.crossing.columns))
    columns, xy, shapes, finer, residential = dict(classes), None, None, None, None
    sizes = pd.Series(1.0, ids.index)
    if file is not None:
        file = replace(file, rows=file.rows.loc[ids.index])
        _check_repeats(file, ids, crossed or bool(weight), notes)
        columns |= _covariates(file, covariates, notes)
        residential = read_residential(file)
        xy, shapes, finer = locate(file, ids, covariates, notes)
        sizes = row_sizes(file, weight, ids, hierarchy.in_pieces, notes)
    elif covariates:
        raise NestcountError(f"Covariates ({some(covariates)}) need an areas file (--areas).")
    nesting, crossing = (x[~ids.duplicated()].set_axis(ids.unique()) for x in hierarchy[:2])
    known = {name: _per_area(values, ids) for name, values in columns.items()}
    # Units with a table of their own need no guide, and a count of homes may be that table's total.
    guide = sizes if weight or hierarchy.in_pieces else pd.Series(1.0, ids.index)
    guide = guide.groupby(ids, sort=False).sum()
    parents = nesting.iloc[:, 1] if nesting.shape[1] > 1 else pd.Series("", nesting.index)
    whole = guide.groupby(parents).transform("sum") if crossed else guide
    if weight and whole.nunique() > 1:
        known[f"log {weight}"] = log_sizes(whole)
    areas = Areas.from_frame(
        nesting,
        pd.DataFrame(known, nesting.index),
        xy,
        None if residential is None else _per_area(residential, ids).to_numpy() >= 0.5,
        crossing=crossing if crossed else None,
        share=shares(guide, parents).to_numpy() if crossed else None,
    )
    _note_pseudo_areas(nesting, notes)
    units = pd.Index(areas.levels[0].ids, dtype=object)
    if file is None:
        return Ground(areas, None, None)
    weighed = file.weighed_by or sizes.nunique() > 1
    lookup = file.rows.assign(**{ROW_WEIGHT: sizes}) if weighed else file.rows
    if finer is not None:
        lookup = finer.to_frame("geometry").join(lookup.drop(columns="geometry", errors="ignore"))
    lookup = lookup.set_axis(units.get_indexer(ids)).sort_index(kind="stable")
    geometry = None if shapes is None else shapes.loc[units].reset_index(drop=True)
    return Ground(areas, geometry, lookup)


def _read_classes(path: Path, layout: Layout, notes: list[str]) -> pd.Series:
    """A covariate from a table in which each area has counts in one column: that is its class."""
    gazetteer, rows = layout.gazetteer, layout.hierarchy.units.index
    table = area_tables(read_export(path), gazetteer, notes)[0]
    used = table.values[[column for column in table.values if TOTAL not in column]] > 0
    if used.empty:
        raise NestcountError(f"{table.name} has no columns of classes.")
    for label in used.index[used.sum(axis=1) > 1]:
        raise NestcountError(
            f"{table.at(label)}: {label!r} has counts in several columns, so it has no one class."
        )
    placed = place(table, gazetteer)
    level, ids = placed.level, placed.ids
    names = np.array([" | ".join(column) for column in used], dtype=object)
    known = used.any(axis=1) & ids.notna()
    classes = dict(zip(ids[known], names[used[known].to_numpy().argmax(axis=1)], strict=True))
    areas = gazetteer.ids(level).loc[rows]
    if unclassified := areas[~areas.isin(list(classes))].nunique():
        notes.append(
            f"{table.name} gives no class for {counted(unclassified, f'{level} area')}. "
            f"They form the class {NO_CLASS!r}."
        )
    return areas.map(classes).astype(object).fillna(NO_CLASS)


def place_names(
    gazetteer: Gazetteer, placed: Sequence[Placed], hierarchy: Hierarchy
) -> dict[str, dict[str, str]]:
    """`result[level][id]`, from the areas files or else the tables.

    Units with no names take that of the suburb or other small place in which they mostly lie,
    unless a level of the study already shows places as small.
    """
    ids = pd.concat([hierarchy.nesting, hierarchy.crossing], axis=1)
    names: dict[str, dict[str, str]] = {level: {} for level in ids}
    for part in placed:
        names[part.level] |= _from_table(part)
    places = _places(gazetteer, ids.index)
    for level in places.keys() & names.keys():
        names[level] |= _per_area(places[level], ids[level]).dropna().to_dict()
    names = {x: {a: b for a, b in known.items() if a != b} for x, known in names.items()}

    sizes = {level: own.nunique() for level, own in places.items()}
    shown = max((len(known) for known in names.values()), default=0)
    units = ids.columns[0]
    others = [level for level in places if level not in ids and sizes[level] > max(shown, 1)]
    if others and not names[units]:
        smallest = max(others, key=sizes.__getitem__)
        names[units] = _per_area(places[smallest], ids[units]).dropna().to_dict()
    if whole := [x for x in places if sizes[x] == 1 and places[x].notna().all()]:
        smallest = max(whole, key=lambda level: gazetteer.ids(level).nunique())
        names[REGION] = {TOTAL: places[smallest].iloc[0]}
    return names


def refuse_repeated_rows(name: str, ids: pd.Series) -> None:
    for row, area in ids[ids.duplicated()].items():
        raise NestcountError(
            f"{name}, row {row}: duplicate area. {ids.name} {area!r} is already on row "
            f"{(ids == area).idxmax()}. Give each area one row."
        )


def _check_repeats(file: AreasFile, ids: pd.Series, divided: bool, notes: list[str]) -> None:
    """A few rows that repeat others in every way are a slip. Any others are parts of their unit."""
    if ids.is_unique:
        return
    copies = file.rows.duplicated()
    explained = divided or file.shapes or file.origins
    if not explained and copies.any() and ids.duplicated(keep=False).mean() <= 0.5:
        refuse_repeated_rows(file.name, ids[file.rows.duplicated(keep=False)])
    notes.append(
        f"{file.name} lists smaller areas than the tables do. They are merged into {ids.name} "
        "areas, each with their mean location, mean numbers and commonest class."
    )


def _covariates(file: AreasFile, names: Sequence[str], notes: list[str]) -> dict[str, pd.Series]:
    """The named columns, after an official file's land use."""
    land_use = [column for column in file.rows if standards.is_land_use(column)][:1]
    if land_use:
        notes.append(f"Land use ({land_use[0]} in {file.name}) is a covariate.")
    covariates = {}
    for column in dict.fromkeys([*land_use, *map(file.column, names)]):
        if standards.is_published_count(column) and standards.level_columns(file.rows.columns):
            raise NestcountError(
                f"{column!r} in {file.name} cannot be a covariate: it is the same perturbed number "
                "as the census's total, which would then count twice."
            )
        values = _typed(file, column)
        if values.isna().all():
            raise NestcountError(f"{file.name}: the covariate {column!r} is empty in this region.")
        if missing := values.isna().sum():
            notes.append(f"The covariate {column!r} is missing for {counted(missing, 'area')}.")
        name = LAND_USE if column in land_use else column
        covariates[name] = values if values.dtype == float else values.fillna(NO_CLASS)
    return covariates


def _per_area(values: pd.Series, ids: pd.Series) -> pd.Series:
    """For each distinct id in order, the mean of its rows' numbers or their commonest class."""
    if ids.is_unique:
        return values.set_axis(ids)
    if values.dtype == float:
        return values.groupby(ids, sort=False).mean()
    votes = pd.DataFrame({"id": ids, "value": values}).value_counts().reset_index()
    return votes.drop_duplicates("id").set_index("id")["value"].reindex(ids.unique())


def _typed(file: AreasFile, column: str) -> pd.Series:
    """Mostly numbers make a numeric covariate, so that a slip is reported. Codes are classes."""
    kinds, _ = file.interpret(column)
    numeric = (kinds >= Kind.NUMBER).sum() > (kinds == Kind.TEXT).sum()
    if numeric and not standards.level_columns([column]):
        return file.numbers(column)
    classes = file.rows[column].where(kinds != Kind.ABSENT)
    names = classes.dropna().unique()
    return classes.map(dict(zip(names, first_spellings(names), strict=True))).astype(object)


def _from_table(part: Placed) -> dict[str, str]:
    given = part.table.place_names.get(part.table.header, {})
    names = {area: given.get(x) or _beside_code(x) for x, area in part.ids.dropna().items()}
    return {area: name for area, name in names.items() if name}


def _beside_code(label: str) -> str:
    """The name in `101021007 Braidwood` or `Braidwood (101021007)`, or a label that is a name."""
    if label.isdigit():
        return ""
    if code := code_in(label):
        forms = (form for form in (f"({code})", f"[{code}]", code) if form in label)
        label = label.replace(next(forms), "", 1).strip(" :,-")
    return label if re.search(r"[^\W\d_]", label) else ""


def _places(gazetteer: Gazetteer, rows: pd.Index) -> dict[str, pd.Series]:
    """Each row's place name, for every level of the gazetteer that has names."""
    places = {}
    for level, columns in gazetteer.levels.items():
        named = [x for x in columns if holds_names(x)] or [x for x in columns if is_settlement(x)]
        for column in named[:1]:
            names = gazetteer.rows.loc[rows, column]
            words = pd.Series(names.dropna().unique(), dtype=object)
            if len(words) and words.map(lambda word: code_in(word) != word).mean() > 0.5:
                places[level] = names
    return places


def _note_pseudo_areas(nesting: pd.DataFrame, notes: list[str]) -> None:
    for level in nesting:
        areas = nesting[level].unique()
        if pseudo := [area for area in areas if standards.is_pseudo_area(level, area)]:
            notes.append(
                f"The study keeps {counted(len(pseudo), 'pseudo-area')} at {level} level "
                f"({some(pseudo)}): no place on a map, but counted in larger areas and totals."
            )
            return
