"""What the user knows of some counts: structural zeros, known counts, and least or greatest."""

from dataclasses import replace
from difflib import get_close_matches

import numpy as np
from numpy.typing import NDArray

from nestcount.assembly.geography.areas_file import AreasFile
from nestcount.assembly.inputs import Source, read_user_rows
from nestcount.assembly.labels.published import Labels
from nestcount.assembly.labels.vocabulary import words_of
from nestcount.readers.words import counted, fold, some
from nestcount.study.areas import Areas
from nestcount.study.errors import NestcountError, unknown_name
from nestcount.study.queries import TOTAL, Queries
from nestcount.study.tables import PRIVATE_BOUNDS, Bounds, Tables

EVERY_UNIT = "*"
_HEADER = "area,category,at_least,at_most"
_LIMITS = ("at_least", "cases", "at_most")
_COLUMNS = ("level", "category", *_LIMITS)


def with_bounds(tables: Tables, source: Source | None, labels: Labels, notes: list[str]) -> Tables:
    """A table of cases serves as it is: `cases` is a least count, and no category means all."""
    if source is None:
        return tables
    file = read_user_rows(source, "bounds", [])
    levels = {"_".join(words_of(name)): name for name in tables.areas.names}
    column = next((name for name in ("area", *levels) if name in file.rows), None)
    absent = [name for name in _COLUMNS if name not in file.rows]
    unused = [name for name in file.rows if name not in (column, *_COLUMNS)]
    mistyped = any(get_close_matches(name, absent, cutoff=0.75) for name in unused)
    if column is None or mistyped or not any(name in file.rows for name in _LIMITS):
        raise NestcountError(
            f"{file.name} has the columns {some(file.rows.columns, 6)}. The header of a bounds "
            f"file is {_HEADER}, with a column called level where two levels share an id."
        )
    limits = read_limits(file, notes)
    if "category" in absent:
        notes.append("The bounds name no category, so each is on an area's total.")
    level, area = find_areas(file, column, levels.get(column), tables.areas)
    queries = _queries(file, tables.queries, labels)
    given = bounds_by_level(tables.areas, level, area, queries, *limits)
    return replace(tables, bounds=(*tables.bounds, *given))


def read_limits(file: AreasFile, notes: list[str]) -> tuple[NDArray, NDArray, NDArray]:
    """Each row's least and greatest count, and whether it is private.

    Cases are, and so is any count with no upper limit, as it may be a number of cases. No note
    names a file that has such a row.
    """
    least = np.fmax(_limits(file, "at_least"), _limits(file, "cases"))
    least, most = np.nan_to_num(least), np.nan_to_num(_limits(file, "at_most"), nan=np.inf)
    for index in np.flatnonzero(least > most):
        raise NestcountError(
            f"{file.name}, row {file.rows.index[index]}: the bounds conflict, since nothing is at "
            f"least {least[index]:.0f} and at most {most[index]:.0f}."
        )
    private = np.isinf(most) | ("cases" in file.rows)
    if private.any():
        notes.append(PRIVATE_BOUNDS)
    else:
        notes.append(f"{file.name} gives {counted(len(file.rows), 'bound')}.")
    return least, most, private


def bounds_by_level(areas: Areas, level: NDArray, area: NDArray, *rest: NDArray) -> list[Bounds]:
    """`rest` holds each row's query, and what `read_limits` gives."""
    rows, area = spread(level, area, areas)
    level, (query, least, most, private) = level[rows], (x[rows] for x in rest)
    return [
        Bounds(number, area[own], query[own], least[own], most[own], private=hidden)
        for number in np.unique(level).tolist()
        for hidden in (True, False)
        if (own := (level == number) & (private == hidden)).any()
    ]


def spread(level: NDArray, area: NDArray, areas: Areas) -> tuple[NDArray, NDArray]:
    """Repeat each row that is for all of a level's areas. Returns the rows and their areas."""
    copies = np.where(area < 0, np.array([len(x) for x in areas.levels])[level], 1)
    rows = np.repeat(np.arange(len(area)), copies)
    unit = np.arange(len(rows)) - np.repeat(copies.cumsum() - copies, copies)
    return rows, np.where(area[rows] < 0, unit, area[rows])


def _limits(file: AreasFile, column: str) -> NDArray:
    if column not in file.rows or file.rows.empty:
        return np.full(len(file.rows), np.nan)
    endless = {"at_most": dict.fromkeys(["inf", "Inf"])}
    return replace(file, rows=file.rows.replace(endless)).counts(column, optional=True)


def _queries(file: AreasFile, queries: Queries, labels: Labels) -> NDArray:
    if "category" not in file.rows:
        return np.full(len(file.rows), queries.index(TOTAL))
    members = (queries.categories_of(query).tolist() for query in range(len(queries)))
    sets = [frozenset(queries.categories[x] for x in own) for own in members]
    by_set = {own: query for query, own in reversed(list(enumerate(sets)))}
    numbers = {fold(x): by_set[own] for x in labels if (own := frozenset(labels[x])) in by_set}
    numbers |= {fold(name): number for number, name in enumerate(queries.names)}
    names = file.rows["category"].fillna("")
    found = names.map(fold).map(numbers)
    for row in found.index[found.isna()]:
        error = unknown_name("category", names[row], [*queries.names, *labels])
        cause = error if names[row] else f"the category is missing. For all of them, write {TOTAL}."
        raise NestcountError(f"{file.name}, row {row}: {cause}")
    return found.to_numpy(np.int64)


def find_areas(
    file: AreasFile, column: str, only: str | None, areas: Areas, levels: str = "level"
) -> tuple[NDArray, NDArray]:
    """Each row's level and area. The area is negative for all of the level's.

    The column `levels`, if the file has it, says which level a row means.
    """
    by_id: dict[str, list[tuple[int, int]]] = {}
    by_name: dict[str, list[tuple[int, int]]] = {}
    for number, each in enumerate(areas.levels):
        for area, own in enumerate(map(fold, each.ids)):
            by_id.setdefault(own, []).append((number, area))
            # Postcode 2600 is also written POA2600.
            bare = own.removeprefix(fold(each.name))
            name = "" if each.names is None else fold(each.names[area])
            for other in {bare, fold(each.name) + bare, name} - {""}:
                by_name.setdefault(other, []).append((number, area))
    level_numbers = {fold(name): number for number, name in enumerate(areas.names)}
    wanted = file.rows[levels].fillna("") if levels in file.rows else [only or ""] * len(file.rows)
    found = []
    for row, name, level in zip(file.rows.index, file.rows[column].fillna(""), wanted, strict=True):
        where = f"{file.name}, row {row}"
        if level and fold(level) not in level_numbers:
            raise NestcountError(f"{where}: {unknown_name('level', level, areas.names)}")
        only_level = level_numbers.get(fold(level))
        by_own_id, by_other = (
            [place for place in known.get(fold(name), []) if only_level in (None, place[0])]
            for known in (by_id, by_name)
        )
        places = [(only_level or 0, -1)] if name == EVERY_UNIT else by_own_id or by_other
        found.append(_only_place(where, name, places, areas, levels))
    level_of_row, area_of_row = np.array(found, dtype=np.int64).reshape(-1, 2).T
    return level_of_row, area_of_row


def _only_place(where: str, name: str, places: list, areas: Areas, levels: str) -> tuple[int, int]:
    if not places:
        raise NestcountError(
            f"{where}: the study has no area {name!r}. Write ids as the tables have them, such as "
            f"{areas.levels[0].ids[0]!r}, with any leading zeros, or delete the row."
        )
    grounds = (tuple(areas.levels[level].members[[area]].indices) for level, area in places)
    if len(places) > 1 and len(set(grounds)) > 1:
        raise NestcountError(
            f"{where}: {name!r} fits areas of {some(areas.names[level] for level, _ in places)}. "
            f"Use ids, and add a column called {levels} to say which is meant."
        )
    return places[0]
