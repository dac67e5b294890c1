"""The columns that tell a table's rows apart: which list areas, and which name other columns."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise, permutations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nestcount.readers import headings, standards
from nestcount.readers.export import PLACES, TOTAL, Role
from nestcount.readers.headings import Holds, may_name_areas, names_areas, parse
from nestcount.readers.table import Column, Table
from nestcount.readers.words import NO_FIGURE, RANGE, Kind, distinct_names, is_total

# Classifications of people and dwellings have codes of six digits at most.
_AREA_CODE = re.compile(r"[A-Z]?\d{7,}\b")
NO_AREAS = 'no column lists areas. Name one with --column "NAME=area".'
# The largest count has ten digits, and no column of counts has ten in every row.
_TOO_LONG = 10
# Counts have a few marks among them, such as `1-4`, where ages have many bands.
_MOST_MARKS = 3
_NO_CODES = re.compile(r"\b(has|no|with|without) |codes$", re.IGNORECASE)
_ENDS = (Role.ORIGIN, Role.DESTINATION)
_ALL = re.compile(r"(?:total\W+)?all(?: (.+?))?\)?", re.IGNORECASE)


def groups_of(columns: Sequence[Column], within: NDArray | None = None) -> NDArray:
    """Number the rows, alike where these columns are, and where the numbers `within` are."""
    groups = np.zeros(len(columns[0].codes), np.int64) if within is None else within
    for column in columns:
        groups = pd.factorize(groups * len(column.table.grid.words) + column.codes)[0]
    return groups


def determines(one: NDArray, other: NDArray) -> bool:
    """Whether each code of one goes with a single code of the other."""
    return bool(_partners(one, other).max() == 1)


def settle_labels(table: Table) -> None:
    """Make areas, names and variables of the columns of labels whose role is still open."""
    _pair_up(table)
    for column in table.having(None):
        if column.is_headed(headings.LEVELS):
            column.role = Role.IGNORE
            table.kinds_of_area = table.kinds_of_area or column
    _fill_larger_areas(table)
    _find_totals(table)
    areas = _areas(table)
    for column in areas:
        column.role = column.role or Role.AREA
    groups = groups_of(areas)
    keyed = groups.max() + 1 == len(groups)
    for column in table.having(None):
        # One value throughout, such as `Female`, says what the table counts.
        telling = table.long and not column.is_headed(headings.BOOKKEEPING)
        narrows = column.size == 1 and (telling or column.is_headed(headings.OF_PEOPLE))
        describes = determines(groups, column.codes)
        column.role = Role.IGNORE if describes and not narrows else Role.VARIABLE
    for column in table.having(Role.VARIABLE):
        _spell_out(table, column)
    counts = table.having(Role.COUNT)
    several = len(table.having(*PLACES, Role.VARIABLE, Role.TIME)) > 1
    table.long = len(counts) == 1 and (table.long or (several and not keyed and not table.labelled))
    table.areas = areas


def exported_areas(variables: Mapping[str, Sequence[str]]) -> list[str]:
    """The areas of a table builder's export, which may come anywhere and are always crossed."""
    likely = [name for name in variables if names_areas(name)]
    likely = likely or [name for name in variables if may_name_areas(name)]
    marked = [name for name in variables if standards.marks_place(name)]
    certain = [name for name, labels in variables.items() if _surely_areas(name, labels)]
    return sorted(certain or ([] if marked else likely[:1]), key=lambda x: _fineness(variables[x]))


def is_area(label: str) -> bool:
    """Whether a label is plainly that of one area, as `E05000026` and `Alcona County` are."""
    return bool(_AREA_CODE.search(label)) or (may_name_areas(label) and not names_areas(label))


def _pair_up(table: Table) -> None:
    """A column of codes and the column that spells them out are one variable."""
    taken = {column.names for column in table.columns}
    columns = [x for x in table.having(None, Role.NAME, Role.VARIABLE, *PLACES) if x not in taken]
    columns = [column for column in columns if not column.names]
    # A plain table's first column is its ids, though they be names.
    if not table.having(*PLACES) and not table.long:
        taken |= {column for column in table.having(None)[:1] if column.is_unique}
    neighbours = [pair for one, two in pairwise(columns) for pair in ((one, two), (two, one))]
    tests = (_share_stem, permutations(columns, 2)), (_go_together, neighbours), (_said, neighbours)
    for test, pairs in tests:
        for codes, names in pairs:
            busy = codes.role == Role.NAME or codes.names or names.names or names in taken
            if busy or names.role not in (None, Role.NAME) or not test(codes, names):
                continue
            codes.names, names.role = names, Role.NAME
            taken.add(names)
            if test is _share_stem and codes.name == codes.heading and codes.role not in _ENDS:
                codes.name = parse(codes.heading).stem or parse(names.heading).stem or codes.name


def _in_order(codes: Column, names: Column) -> bool:
    return parse(codes.heading).holds != Holds.NAMES and parse(names.heading).holds != Holds.CODES


def _share_stem(codes: Column, names: Column) -> bool:
    one, two = parse(codes.heading), parse(names.heading)
    alike = one.stem.casefold() == two.stem.casefold() and one.holds != two.holds
    # `Strata` and `Strata_Name` are variables and their values.
    finer = 2 * names.size > 3 * codes.size and determines(names.codes, codes.codes)
    return alike and _in_order(codes, names) and not (finer and one.holds == Holds.UNSAID)


def _go_together(codes: Column, names: Column) -> bool:
    """One is headed just "name" or "code", or they match one to one time after time."""
    if not (_in_order(codes, names) and determines(codes.codes, names.codes)):
        return False
    if not parse(names.heading).stem:
        return codes.position < names.position or parse(codes.heading).holds == Holds.CODES
    matched = codes.size == names.size > 1
    return matched and (not parse(codes.heading).stem or len(codes.codes) >= 2 * codes.size)


def _said(codes: Column, names: Column) -> bool:
    return names.role == Role.NAME and determines(codes.codes, names.codes)


def _find_totals(table: Table) -> None:
    """A total may show in a name alone, and its row may leave other labels blank."""
    columns = table.having(None, Role.VARIABLE, Role.TIME, *PLACES)
    totals = np.zeros(len(table.rows), dtype=bool)
    for column in columns:
        for words in (x for x in (column, column.names) if x and (x.kinds == Kind.TEXT).any()):
            plain = words.is_in(is_total)
            rows = plain if plain.any() else words.is_in(_is_everything)
            if rows.any() and len(pd.unique(column.codes[rows])) == 1:
                column.put(rows, TOTAL)
                totals |= rows
                break
    for column in columns if totals.any() else ():
        column.put(totals & (column.codes == 0), TOTAL)


def _fill_larger_areas(table: Table) -> None:
    """Unless one column lists every level, rows of larger areas leave the smaller's blank."""
    kinds, places = table.kinds_of_area, [x for x in table.having(None) if names_areas(x.name)]
    if kinds and not any(x.codes.all() and x.size >= kinds.size for x in places):
        for column in table.having(None):
            blank = column.codes == 0
            if blank.any() and determines(kinds.codes, blank):
                column.put(blank, TOTAL)
                if column in places or _surely_areas(column.name, column.distinct):
                    column.role = Role.AREA
                elif parse(column.heading).holds == Holds.CODES and not column.names:
                    column.role = Role.IGNORE


def _is_everything(label: str) -> bool:
    """ "All" and "All wards" are totals, where "All Saints" is a place."""
    match = _ALL.fullmatch(label)
    return bool(match) and (not match[1] or names_areas(match[1]))  # type: ignore[index]


def _areas(table: Table) -> list[Column]:
    """The areas known, or shown by headings and codes, and their parents: finest first."""
    known, free = table.having(*PLACES), table.having(None)
    if any(column.role != Role.AREA for column in known):
        return known
    if not (known or free):
        raise table.error(NO_AREAS)
    free.sort(key=lambda x: min(x.position, (x.names or x).position))
    named = [x for x in free if names_areas(x.name) or names_areas((x.names or x).heading)]
    first = (known or free)[0]
    if not known and named and (first.is_headed(headings.CLASSES) or first.size == 1):
        first = first if first in named else named[0]
    others = [x for x in free if x is not first and x.codes.all()]
    others = [column for column in others if not column.is_headed(headings.COORDINATES)]
    if first.is_unique:
        # Any column follows from unique ids, so only its heading can show it to be their parents.
        others = [x for x in others if names_areas(x.heading) and 1 < x.size < first.size]
    found = known or [x for x in (first, *others) if _surely_areas(x.name, x.distinct)]
    # One value down the first column is more often a table's name than its only area.
    said = first in named or first.is_headed(headings.CLASSES) or headings.is_settlement(first.name)
    if not found and first.size == 1 and free[2:] and not (said or is_area(first.words[0])):
        raise table.error(NO_AREAS)
    if not found or (not known and first.size > max(column.size for column in found)):
        found.insert(0, first)
    wide = len(table.having(Role.COUNT)) > 1

    def joins(one: Column, two: Column) -> bool:
        nested = determines(one.codes, two.codes) or determines(two.codes, one.codes)
        if names_areas(one.name) and nested:
            return True
        # Alone, two nested columns may be areas and the few classes that each has anyone in.
        telling = names_areas(one.name) or wide or len(others) > 1
        classes = one.is_headed(headings.CLASSES)
        return telling and not known and not classes and (_nests(one, two) or _nests(two, one))

    for column in (first, *others):
        if column not in found and any(joins(column, other) for other in found):
            found.append(column)
    return sorted(found, key=lambda column: _fineness(column.distinct)) if found[1:] else found


def _surely_areas(heading: str, labels: Sequence[str]) -> bool:
    return standards.is_geography(heading) or not _fineness(labels)[1]


def _fineness(labels: Sequence[str]) -> tuple[int, bool]:
    """What sorts the variable with most areas first, and codes before names."""
    size = len(labels) - (TOTAL in labels)
    return -size, 2 * sum(bool(_AREA_CODE.match(label)) for label in labels) <= size


def _nests(inner: Column, outer: Column) -> bool:
    """Crossed variables share their labels out to all. Nested ones repeat a name now and then."""
    single = _partners(inner.codes, outer.codes) == 1
    return 1 < -_fineness(outer.distinct)[0] < -_fineness(inner.distinct)[0] and single.mean() > 0.6


def _partners(one: NDArray, other: NDArray) -> NDArray:
    width = int(other.max()) + 1
    pairs = pd.unique(one.astype(np.int64) * width + other)
    return np.unique(pairs // width, return_counts=True)[1]


def _spell_out(table: Table, column: Column) -> None:
    """Classes go by their names, with their codes where two share one. Medians are left out."""
    if column.names:
        names = column.beside(column.names)
        column.respell(distinct_names({x: y or x for x, y in names.items() if x != TOTAL}))
    summaries = list(filter(headings.is_summary, column.distinct))
    table.leave_out(column.is_in(set(summaries).__contains__), summaries)


def holds_labels(column: Column, first: Column) -> bool:
    """Text, coordinates or codes. A few slips in a column of counts are reported later."""
    if column.is_headed(headings.COUNTS):
        return False
    if column.is_headed(headings.COORDINATES) or column.is_headed(headings.ALWAYS_CODES):
        return True
    if not column.codes.any():
        return parse(column.heading).holds != Holds.UNSAID or names_areas(column.heading)
    kinds = column.kinds
    numbers = (kinds >= Kind.NUMBER).sum()
    if (kinds == Kind.TEXT).sum() <= 2 * numbers:
        return _holds_codes(column, first) or _holds_classes(column, first)
    texts = set(column.words[kinds == Kind.TEXT])
    marks = all(RANGE.fullmatch(word) or NO_FIGURE.fullmatch(word) for word in texts)
    banded = column.size > 1 and first.is_unique and not column.is_headed(headings.CLASSES)
    return not (marks and (banded or (numbers and len(texts) <= _MOST_MARKS)))


def _holds_classes(column: Column, first: Column) -> bool:
    """Ages may be numbers but for a few, such as `90+`. Unlike counts, each is in every area."""
    if first.is_unique or column.size < 3 or Kind.TEXT not in column.kinds:
        return False
    return bool(_partners(column.codes, first.codes).min() == first.size > 2)


def _holds_codes(column: Column, first: Column) -> bool:
    """Codes are told from counts by their heading, their width and how they go with the ids."""
    name, codes, grid = column.heading, column.codes, column.table.grid
    if parse(name).holds == Holds.CODES and not _NO_CODES.search(name):
        return True
    widths = grid.digits[codes]
    width = int(widths.max())
    if ((widths > 1) & (column.values < 10.0 ** (widths - 1))).any():
        return True  # no count has a leading zero
    repeats, values = 2 * column.size <= len(codes), column.values
    in_runs = np.count_nonzero(np.diff(codes)) < column.size and (values > 0).all()
    numbered = values.min() == 1 and values.max() == column.size
    if names_areas(name) and repeats and (in_runs or numbered):
        return True
    later = (x for x in column.table.having(None) if x.position > column.position)
    if names_areas(name) and repeats and any((x.kinds == Kind.TEXT).all() for x in later):
        return True
    if not width or (widths[widths > 0] != width).any():
        return False
    if width >= _TOO_LONG or (width >= 3 and standards.is_geography(name)):
        return True
    if names_areas(name) and (not first.is_unique or (repeats and width >= 3)):
        return True
    if width < 4 or (width >= 9 and repeats):
        return width >= 9
    pairs = zip(first.words, column.words, strict=True)
    return all(len(area) > width and area.startswith(code) for area, code in pairs)
