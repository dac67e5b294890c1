"""Finding every table's level: in the areas files, in the tables' own columns, or by codes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from nestcount.assembly.area_table import AreaTable
from nestcount.assembly.geography import codes
from nestcount.assembly.geography.areas_file import AreasFile
from nestcount.assembly.geography.codes import code_width, parent_codes, standard_level
from nestcount.assembly.geography.gazetteer import AMBIGUOUS, Gazetteer, Placed, level_name, paths
from nestcount.assembly.geography.join import join_files
from nestcount.readers import standards
from nestcount.readers.headings import are_rivals, edition, is_measure, stem
from nestcount.readers.standards import NESTED
from nestcount.readers.words import some
from nestcount.study.errors import NestcountError, unknown_name
from nestcount.study.queries import Queries

# An area with such a count is not left out of another year's rows for having nobody.
_NEVER_EMPTY = 30


def by_boundaries(
    table: AreaTable, queries: Queries, gazetteer: Gazetteer | None
) -> list[AreaTable]:
    """A table for each time, if the times may be on different boundaries.

    They may be if the areas file has several years', or if some large areas go and others come.
    """
    if queries.time is None or table.date or edition(table.header):
        return [table]
    values, when = table.values.to_numpy(float), queries.time_of_query
    times = [time for time in np.unique(when[~np.isnan(values).all(axis=0)]) if time >= 0]
    listed = np.array([~np.isnan(values[:, when == time]).all(axis=1) for time in times])
    large = (values >= _NEVER_EMPTY).any(axis=1)
    changed = times and (large & ~listed[0]).any() and (large & listed[0] & ~listed[-1]).any()
    if not (changed or (times and gazetteer and gazetteer.rivals)):
        return [table]
    parts = []
    for time, rows in zip(times, listed, strict=True):
        blank = np.where(when == time, 0, np.nan)
        own = table.rows(rows)
        own = replace(own, **{name: frame + blank for name, frame in own.frames().items()})
        row = None if table.total_row is None else table.total_row + blank
        parts.append(replace(own, total_row=row, date=queries.time.values[time]))
    return parts


def place_tables(
    tables: Sequence[AreaTable], gazetteer: Gazetteer | None, notes: list[str]
) -> tuple[Gazetteer, list[Placed]]:
    """The gazetteer, with any levels that it lacked, and the tables placed in it."""
    gazetteer = gazetteer or _from_area_columns(tables, notes)
    if gazetteer is None:
        gazetteer, placed = codes.nest_by_codes(tables, notes)
    else:
        levels = [gazetteer.level_for(table) for table in tables]
        for table, level in zip(tables, levels, strict=True):
            if level and table.parents and not standard_level(table):
                parents = list(parent_levels(table, gazetteer).values())
                gazetteer = gazetteer.told_apart(level, parents)
        for table, level in zip(tables, levels, strict=True):
            if level and level in gazetteer.levels:
                gazetteer = _in_the_tables_words(table, level, gazetteer)
        gazetteer, placed = _with_coarser_levels(tables, gazetteer, notes)
        codes.refuse_two_editions(placed, guessed=False)
    _refuse_duplicates(placed)
    return gazetteer, placed


def place(table: AreaTable, gazetteer: Gazetteer, level: str | None = None) -> Placed:
    level = level or gazetteer.level_for(table)
    _refuse_lost_zeros(table, gazetteer, level)
    if level is None:
        raise NestcountError(
            f"{table.at(table.labels[0])}: none of the table's areas ({some(table.labels)}) is in "
            f"{gazetteer.name}. Check that it has this level, for the same region and year."
        )
    ids = gazetteer.find(level, table.labels)
    if table.parents:
        columns = table.area_columns()
        columns = columns[[table.header, *parent_levels(table, gazetteer)]]
        full = paths([columns[name] for name in columns])
        by_path = gazetteer.find(level, list(full)).set_axis(ids.index)
        ids = by_path.fillna(ids)
    for label in ids.index[ids == AMBIGUOUS]:
        raise NestcountError(
            f"{table.at(label)}: more than one {level} in {gazetteer.name} is called {label!r}. "
            "Export the table with codes instead of names, or add a column for the larger area."
        )
    return Placed(table, level, ids)


def parent_levels(table: AreaTable, gazetteer: Gazetteer) -> dict[str, str]:
    """The gazetteer's level for each of the table's further columns of areas that it has."""
    levels = {
        header: gazetteer.level_of(header, list(parents.dropna().unique()))
        for header, parents in table.parents.items()
        if parents.notna().any()
    }
    return {header: level for header, level in levels.items() if level}


def describe_levels(placed: Sequence[Placed], levels: Iterable[str]) -> str:
    files: dict[str, dict[str, None]] = {level: {} for level in levels}
    for part in placed:
        # A file in a zip is known well enough by its own name.
        files[part.level][re.sub(r".*\[.*/(.*)\]$", r"\1", part.table.name)] = None
    listed = "; ".join(f"{level} ({', '.join(names)})" for level, names in files.items() if names)
    return f"The tables were read as these levels, finest first: {listed}."


def with_finer_areas(
    file: AreasFile, gazetteer: Gazetteer, tables: Sequence[AreaTable], notes: list[str]
) -> tuple[AreasFile, Gazetteer]:
    """Both with a row for each area of the finest tables, if their codes lead into the file."""
    lost = [table for table in tables if gazetteer.level_for(table) is None]
    levels = [level for level in gazetteer.levels if not is_measure(level)]
    if not lost or not levels:
        return file, gazetteer
    table = max(lost, key=code_width)
    finest = max(levels, key=lambda level: gazetteer.ids(level).nunique())
    level = standard_level(table) or level_name(table.header)
    labels = [label for each in lost if each.header == table.header for label in each.labels]
    rows = pd.DataFrame({level: list(dict.fromkeys(labels))}, dtype=object)
    width = int(gazetteer.ids(finest).dropna().map(len).max())
    parents = gazetteer.find(finest, list(parent_codes(rows, finest, width).fillna("")))
    if level in gazetteer.levels or parents.notna().mean() <= 0.5:
        return file, gazetteer
    key = gazetteer.levels[finest][0]
    rows = rows.assign(**{key: parents.to_numpy()}).dropna()
    notes.append(f"The {level} areas listed are assumed to be all that their parents hold.")
    file = join_files(file, AreasFile(table.name, rows), [(key, key)], notes)
    gazetteer = Gazetteer.of(file.name, file.rows)
    return file, replace(gazetteer, guessed=frozenset(gazetteer.levels))


def with_split_level(gazetteer: Gazetteer, name: str) -> tuple[Gazetteer, str]:
    """The level that a column or level's name stands for, which official codes may imply."""
    if level := gazetteer.level_called(name):
        if stem(level) != stem(name) and level != standards.geography_named(name):
            # The level's name must lead back from `name` once the areas file is gone.
            return gazetteer.with_level(name, gazetteer.ids(level)), name
        return gazetteer, level
    if (level := standards.geography_named(name)) in NESTED:
        standard = {x: gazetteer.ids(x) for x in NESTED if x in gazetteer.levels}
        ids = parent_codes(pd.DataFrame(standard, gazetteer.rows.index), level, 0)
        if ids.notna().any():
            return gazetteer.with_level(level, ids), level
    raise unknown_name("level or column of areas", name, gazetteer.levels)


def _from_area_columns(tables: Sequence[AreaTable], notes: list[str]) -> Gazetteer | None:
    """A table that lists each area's parents beside it serves as the areas file."""
    deepest = max(tables, key=lambda table: len(table.parents))
    if not deepest.parents or standard_level(deepest, codes.are_standard(tables)):
        return None
    others = (x for x in tables if not x.parents and x.header not in deepest.parents)
    if any(code_width(x) > code_width(deepest) > 0 for x in others):
        return None
    alike = [table.area_columns() for table in tables if table.header == deepest.header]
    rows = pd.concat(x for x in alike if x.shape[1] > 1).drop_duplicates().reset_index(drop=True)
    notes.append(
        f"With no areas file, the levels ({', '.join(rows)}) are nested as in {deepest.name}, and "
        "the areas listed are assumed to be all that their parents hold."
    )
    levels = {level_name(column): [column] for column in rows}
    gazetteer = Gazetteer(codes.NO_FILE, rows, levels, frozenset(levels))
    for depth, level in enumerate(list(levels)[1:-1], start=2):
        gazetteer = gazetteer.told_apart(level, list(levels)[depth:])
    return gazetteer


def _in_the_tables_words(table: AreaTable, level: str, gazetteer: Gazetteer) -> Gazetteer:
    """A DataPack's `POA` and `POA7030` are kept over a lookup's `postcode` and `7030`."""
    prefixes = {standards.split_prefix(label)[0] for label in table.labels}
    ids = gazetteer.ids(level)
    if len(prefixes) == 1 and (prefix := prefixes.pop()).isalpha():
        spelt = {x: prefix + x if x.isdigit() else x for x in ids.dropna().unique()}
        gazetteer = gazetteer.with_level(level, ids.map(spelt))
    if standards.level_columns([table.header]) or (table.agency and not table.from_tablebuilder):
        other = standards.crosses_levels(table.header)
        name = standards.geography_named(table.header) if other else standard_level(table)
        if name and name not in gazetteer.levels and edition(level) not in gazetteer.rivals:
            return gazetteer.renamed(level, name)
    return gazetteer


def _with_coarser_levels(
    tables: Sequence[AreaTable], gazetteer: Gazetteer, notes: list[str]
) -> tuple[Gazetteer, list[Placed]]:
    """A level that the files lack is worked out from the codes or columns of those they have."""
    levels = [gazetteer.level_for(table, sure=True) for table in tables]
    placed = {n: place(tables[n], gazetteer, x) for n, x in enumerate(levels) if x}
    lost = [number for number, level in enumerate(levels) if not level]
    presumed = bool(lost) and codes.are_standard([part.table for part in placed.values()])
    for number in sorted(lost, key=lambda number: -code_width(tables[number])):
        table = tables[number]
        level = name = standard_level(table, presumed) or codes.level_names([table])[0]
        year = edition(table.header) or table.date
        if level in NESTED and year in gazetteer.rivals:
            name = f"{level} {year}"
        if name not in gazetteer.levels and not standards.crosses_levels(table.header):
            peers = [tables[n] for n in lost if tables[n].header == table.header]
            parts = [*placed.values(), *(codes.as_listed(x, level) for x in peers)]
            known = _coded_levels(gazetteer, placed.values(), name, level in NESTED)
            if (ids := codes.parent_ids(known, level, parts, notes)) is not None:
                whole = f"{table.name} is taken to count the whole study."
                supplied = f"{gazetteer.name} has no {name}, which the tables' ids supply."
                notes.append(whole if ids.nunique() == len(table.labels) == 1 else supplied)
                gazetteer = gazetteer.with_level(name, ids, guessed=True)
        placed[number] = place(table, gazetteer)
    return gazetteer, [placed[number] for number in range(len(tables))]


def _coded_levels(
    gazetteer: Gazetteer, placed: Iterable[Placed], parent: str, standard: bool
) -> pd.DataFrame:
    """The ids from which a parent's may follow, under official names if they are such codes."""
    levels = [(standard_level(x.table) if standard else x.level, x.level) for x in placed]
    levels += [(level.partition(" ")[0], level) for level in gazetteer.levels if standard]
    ids = {
        name: gazetteer.ids(level)
        for name, level in levels
        if (name in NESTED or not standard) and not are_rivals(level, parent, gazetteer.rivals)
    }
    return pd.DataFrame(ids, gazetteer.rows.index, [x for x in NESTED if x in ids] or None)


def _refuse_duplicates(placed: Sequence[Placed]) -> None:
    """Two rows of one table, such as a code and a name, may not stand for the same area."""
    for table, level, ids in placed:
        ids = ids.dropna()
        for label, area in ids[ids.duplicated()].items():
            raise NestcountError(
                f"{table.at(label)}: duplicate area. {level} {label!r} is already in "
                f"{table.at((ids == area).idxmax())}. Give each area once."
            )


def _refuse_lost_zeros(table: AreaTable, gazetteer: Gazetteer, level: str | None) -> None:
    """Once a spreadsheet strips leading zeros, some areas match and others would be lost."""
    found = pd.Series(None, table.labels) if level is None else gazetteer.find(level, table.labels)
    if not any(standards.split_prefix(label)[1].isdigit() for label in found.index[found.isna()]):
        return
    bare = {label: standards.split_prefix(label)[1] for label in table.labels}
    stripped = {code.lstrip("0"): label for label, code in bare.items() if code.isdigit()}
    for name in gazetteer.levels:
        areas = gazetteer.rows[gazetteer.levels[name][0]].dropna().unique()
        keys = {area: standards.split_prefix(area)[1].lstrip("0") for area in areas}
        pairs = [(stripped[key], area) for area, key in keys.items() if key in stripped]
        for label, area in pairs if len(pairs) > found.count() else ():
            if bare[label] != standards.split_prefix(area)[1]:
                raise NestcountError(
                    f"{table.at(label)}: area {label!r} is {area!r} in {gazetteer.name}. One of "
                    "the files has lost its leading zeros. Save its ids as text."
                )
