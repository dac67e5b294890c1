"""What each column under a single header row holds: labels, counts, or other numbers."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nestcount.readers import asgs, headings, measures
from nestcount.readers.export import COUNT
from nestcount.readers.grid import Grid
from nestcount.readers.words import Kind

_COORDINATES = ("lon", "lat", "longitude", "latitude")
_YEAR = re.compile(r"(19|20)\d\d")
# The largest count has ten digits, and no column of counts has ten in every row.
_TOO_LONG = 10
_MORE_THAN_SLIPS = 20


@dataclass(frozen=True, eq=False)
class Column:
    grid: Grid
    header: int
    rows: slice
    position: int

    @property
    def heading(self) -> str:
        return str(self.grid.words[self.grid.codes[self.header, self.position]])

    @property
    def codes(self) -> NDArray:
        return self.grid.codes[self.rows, self.position]

    @cached_property
    def labels(self) -> pd.Categorical:
        found, distinct = pd.factorize(self.codes)
        return pd.Categorical.from_codes(found, pd.Index(self.grid.words[distinct], dtype=object))

    @property
    def size(self) -> int:
        return len(self.labels.categories)

    @property
    def is_unique(self) -> bool:
        return self.size == len(self.codes)

    @property
    def holds_only_numbers(self) -> bool:
        return not (self.grid.kinds[self.codes] == Kind.TEXT).any()

    @property
    def is_coordinate(self) -> bool:
        return self.heading.casefold() in _COORDINATES

    @cached_property
    def fractions(self) -> NDArray:
        """For each number in the column other than 0, whether it has a fraction."""
        values = self.grid.values[self.codes]
        values = values[np.isfinite(values) & (values != 0)]
        return values != np.round(values)


def holds_labels(column: Column, first: Column) -> bool:
    """Text, coordinates, dates or codes. A few slips in a column of counts are reported later."""
    name = column.heading
    if name.casefold() == COUNT:
        return False
    kinds = column.grid.kinds[column.codes]
    mostly_text = (kinds == Kind.TEXT).sum() > 2 * (kinds >= Kind.NUMBER).sum()
    if mostly_text or column.is_coordinate:
        return True
    if not column.codes.any():
        return headings.parse(name).holds != headings.Holds.UNSAID or headings.names_areas(name)
    words = column.grid.words[pd.unique(column.codes)]
    if headings.is_date(name):
        return all(_YEAR.search(word) for word in words)
    return _holds_codes(column, first, [word for word in words if word.isdecimal()])


def _holds_codes(column: Column, first: Column, numbers: list[str]) -> bool:
    """Codes are told from counts by their heading, their width and how they go with the ids."""
    name, widths = column.heading, set(map(len, numbers))
    heading = headings.parse(name)
    if heading.holds == headings.Holds.CODES and (
        not first.is_unique or not heading.stem or headings.names_areas(name)
    ):
        return True
    if len(widths) != 1:
        return False
    width = min(widths)
    if width >= _TOO_LONG or (width >= 3 and asgs.is_geography(name)):
        return True
    repeats = 2 * len(numbers) <= len(column.codes)
    if headings.names_areas(name) and (not first.is_unique or (width >= 3 and repeats)):
        return True
    if width < 4 or (width >= 9 and repeats):
        return width >= 9
    return all(
        len(area) > width and area.startswith(code)
        for area, code in zip(first.labels, column.labels, strict=True)
    )


def other_numbers(columns: list[Column]) -> list[Column]:
    """The columns of medians, shares and the like, among those that hold numbers."""
    named = [
        column
        for column in columns
        if measures.is_summary(column.heading)
        or (column.fractions.any() and measures.may_be_measurement(column.heading))
    ]
    rest = [column for column in columns if column not in named]
    unnamed = [column for column in rest if _is_continuous(column)]
    return named + (unnamed if 2 * len(unnamed) < len(rest) else [])


def _is_continuous(column: Column) -> bool:
    """A slip or two is no sign, and nor is 1.234, which may be a count with a separator."""
    if column.fractions.sum() < max(3, min(len(column.fractions) / 2, _MORE_THAN_SLIPS)):
        return False
    return not all(re.fullmatch(r"\d{1,3}([.,]\d{3})*", word) for word in column.labels.categories)
