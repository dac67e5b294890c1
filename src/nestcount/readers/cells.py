"""From a table's columns to its cells in long form, with their labels and counts checked."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import union_categoricals

from nestcount.readers.export import CATEGORY, COUNT, PLACES, TOTAL, Export, Role
from nestcount.readers.grid import check_size
from nestcount.readers.headings import BOOKKEEPING
from nestcount.readers.table import Column, Table
from nestcount.readers.words import NO_FIGURE, RANGE, Kind, first_spellings, is_total, stated_range
from nestcount.study.errors import NestcountError
from nestcount.study.tables import HIDDEN
from nestcount.study.variables import SEPARATOR

PERCENTAGES = "Export the table again with counts, not percentages."
_LARGEST = np.iinfo(np.int32).max
_SCIENTIFIC = re.compile(r"\d([.,]\d+e\+?|e\+)\d+", re.IGNORECASE)

Refusal = Callable[[int, str], NestcountError]


def label_columns(table: Table) -> list[Column]:
    """An agency's areas come first, wherever its layout puts them."""
    columns = table.having(None, *PLACES, Role.TIME, Role.VARIABLE)
    return columns if table.stacked else sorted(columns, key=lambda x: x.role not in PLACES)


def variable_names(table: Table) -> list[str]:
    names: list[str] = []
    for name in [*(column.name for column in label_columns(table)), *_classes(table)]:
        while name in names or name == COUNT:
            name += " (2)"
        names.append(name)
    return names


def long_cells(name: str, tables: Sequence[Table], whole: bool = True) -> Export:
    """The cells of tables that share their variables. Only a population need not be `whole`."""
    shapes = [(len(table.rows), len(table.having(Role.COUNT))) for table in tables]
    check_size(name, sum(height * width for height, width in shapes), "cells")
    blocks = [(table, shape) for table, shape in zip(tables, shapes, strict=True) if all(shape)]
    if not blocks:
        raise NestcountError(f"{name} has a header but no counts under it.")
    labels = map(union_categoricals, zip(*(_labels(table) for table, _ in blocks), strict=True))
    variables = dict(zip(variable_names(tables[0]), labels, strict=True))
    areas = {column.name for column in tables[0].areas}
    shown = {x: y for x, y in variables.items() if x in areas or _informs(x, y)} or variables
    counts, ranges = zip(*(_counts(table, Role.COUNT, whole) for table, _ in blocks), strict=True)
    ranged = any(each is not None for each in ranges)
    ranges = tuple(
        np.full((len(x), 2), np.nan) if ranged and y is None else y
        for x, y in zip(counts, ranges, strict=True)
    )
    population = [_population(x, shape) for x, shape in blocks if x.having(Role.POPULATION)]
    return Export(
        name,
        tuple(shown),
        pd.DataFrame({**shown, COUNT: np.concatenate(counts)}, copy=False),
        np.concatenate([x.grid.lines[x.rows].repeat(width) for x, (_, width) in blocks]),
        tables[0].from_tablebuilder,
        ranges=np.concatenate(ranges) if ranged else None,
        population=np.concatenate(population) if population else None,
    )


def _population(table: Table, shape: tuple[int, int]) -> NDArray:
    values = _counts(table, Role.POPULATION, whole=False)[0].reshape(shape[0], -1)
    known = np.isfinite(values) & (values >= 0)
    return np.broadcast_to(np.where(known, values, np.nan), shape).ravel()


def _informs(variable: str, labels: pd.Categorical) -> bool:
    """A lone Total column is the table itself, not a total to be left out."""
    first, *others = labels.categories[:2]
    return bool(others) or not (
        first in (TOTAL, variable) or BOOKKEEPING.fullmatch(variable.lower())
    )


def _classes(table: Table) -> dict[str, list[str]]:
    """Each variable that runs across the header, with its label for each column of counts."""
    counts = table.having(Role.COUNT)
    if table.long or not counts:
        return {}
    if any(column.classes.keys() != counts[0].classes.keys() for column in counts):
        return {CATEGORY: [column.heading for column in counts]}
    return {name: [column.classes[name] for column in counts] for name in counts[0].classes}


def _labels(table: Table) -> list[pd.Categorical]:
    counts, columns = table.having(Role.COUNT), label_columns(table)

    def in_row(row: int, cause: str) -> NestcountError:
        return table.error(cause, row)

    def in_header(at: int, cause: str) -> NestcountError:
        return table.error(f"in column {counts[at].position + 1}, {cause}")

    # In a table builder's export, blanks before a row's first label mean "as above".
    rows, leading = [], np.full(len(table.rows), table.from_tablebuilder)
    for column in columns:
        codes = column.codes
        if column.position >= 0:
            leading &= (codes == 0) & (column is not columns[-1])
            codes = codes[np.maximum.accumulate(np.where(leading, 0, np.arange(len(codes))))]
        found, distinct = pd.factorize(codes)
        rows.append(_checked(found, table.grid.words[distinct], in_row))
    if repeat := _first_repeat(rows):
        earlier, later, label = repeat
        raise in_row(
            later,
            f"{label!r} is a duplicate of row {table.grid.lines[table.rows[earlier]]}. Each area "
            "may appear once: delete the copy, or use codes if two areas share a name. If another "
            'column tells the rows apart, give --column "NAME=variable".',
        )
    numbered = (pd.factorize(np.array(x, dtype=object)) for x in _classes(table).values())
    across = [_checked(found, words, in_header) for found, words in numbered]
    if across and (repeat := _first_repeat(across)):
        earlier, later, label = repeat
        first = counts[earlier].position + 1
        raise in_header(later, f"{label!r} is a duplicate of column {first}. Keep one of them.")
    tiled = (x.from_codes(np.tile(x.codes, len(table.rows)), x.categories) for x in across)
    return [*(labels.repeat(len(counts)) for labels in rows), *tiled]


def _checked(found: NDArray, words: NDArray, refusal: Refusal) -> pd.Categorical:
    for index, word in enumerate(words):
        if not word.isdecimal() and (cause := _fault(word)):
            raise refusal(int((found == index).argmax()), cause)
    spelt = [TOTAL if is_total(word) else word for word in first_spellings(words)]
    merged, names = pd.Index(spelt, dtype=str).factorize()
    return pd.Categorical.from_codes(merged[found], names)


def _fault(label: str) -> str | None:
    if not label:
        return "a label is missing. Fill it in (with Total, for a sum), or delete its counts."
    if _SCIENTIFIC.fullmatch(label):
        return (
            f"the code {label!r} is in scientific notation: a spreadsheet has rounded it. "
            "Use the file as it was downloaded, without saving it from Excel."
        )
    if "\ufffd" in label:
        return f'the label {label!r} is not UTF-8 text. Save the file as "CSV UTF-8".'
    return None


def _first_repeat(labels: list[pd.Categorical]) -> tuple[int, int, str] | None:
    repeats = pd.DataFrame(dict(enumerate(labels))).duplicated().to_numpy()
    if not repeats.any():
        return None
    later = int(repeats.argmax())
    same = np.logical_and.reduce([level.codes == level.codes[later] for level in labels])
    return int(same.argmax()), later, SEPARATOR.join(level[later] for level in labels)


def _counts(table: Table, role: Role, whole: bool) -> tuple[NDArray, NDArray | None]:
    """Row by row, with NaN for an empty cell and `HIDDEN` for a mark; and the marks' ranges."""
    grid, columns = table.grid, table.having(role)
    codes = np.stack([column.codes for column in columns], axis=1).ravel()
    used = np.zeros(len(grid.words), dtype=bool)
    used[codes] = True
    values, number = grid.values.copy(), grid.kinds == Kind.NUMBER
    text, ranges = grid.kinds == Kind.TEXT, np.full((len(values), 2), np.nan)
    for code in np.flatnonzero(used & (text | (values == HIDDEN))):
        word = grid.words[code]
        if limits := grid.ranges.get(word) or stated_range(RANGE.fullmatch(word)):
            values[code], ranges[code] = HIDDEN, limits
        text[code] &= not (limits or NO_FIGURE.fullmatch(word))
    faults = [
        (text, "is not a count. Correct it, or leave the cell empty."),
        (
            number & (values != np.round(values)) & whole,
            f"is not a whole number: it may be a percentage or a rate. {PERCENTAGES} "
            "If it has a thousands separator, remove that. "
            "A survey's weighted estimates are not counts, and cannot be used.",
        ),
        (
            grid.kinds == Kind.UNCLEAR,
            "is not plainly a count. Write counts, not percentages, as digits alone: "
            "0 for none, and an empty cell for unknown.",
        ),
        (number & (np.abs(values) > _LARGEST), "is too large for a count. Is it a code?"),
        (
            number & (values < 0) & table.from_tablebuilder,
            "is negative, which TableBuilder's counts never are.",
        ),
    ]
    wrong = np.logical_or.reduce([words for words, _ in faults]) & used
    if wrong.any():
        row, at = divmod(int(wrong[codes].argmax()), len(columns))
        column, code = columns[at], columns[at].codes[row]
        cause = next(cause for words, cause in faults if words[code])
        if len(columns) > 1 and not table.stacked:
            cause += f' If the column holds no counts, give --column "{column.heading}=ignore".'
        raise table.error(f"{grid.words[code][:60]!r} in column {column.position + 1} {cause}", row)
    return values[codes], None if np.isnan(ranges).all() else ranges[codes]
