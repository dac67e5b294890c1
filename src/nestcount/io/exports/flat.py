"""Tables with a single header row: plain files, wide or long, lists, and edited exports."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nestcount.io.exports.export import CATEGORY, COUNT
from nestcount.io.exports.grid import Grid
from nestcount.io.exports.layout import (
    MARGIN,
    Block,
    Layout,
    body_rows,
    count_columns,
    mentions_tablebuilder,
    usual_reach,
)
from nestcount.io.exports.words import Kind


def find_flat(grid: Grid) -> Layout:
    """The header is the first full-width row that has counts under it."""
    if grid.is_frame:
        return _layout(grid, 0, slice(1, len(grid)), branded=False)
    wide = np.flatnonzero(grid.reach >= usual_reach(grid))[:MARGIN]
    over_counts = wide[:-1][grid.has_values[wide[1:]]]
    header = int(over_counts[0] if len(over_counts) else wide[0])
    if (
        header == 1
        and grid.reach[0] > 1
        and grid.has_values[header]
        and not _is_header(grid, header)
    ):
        header = 0  # narrower than its rows, which is reported below
    if not _is_header(grid, header):
        raise grid.error(
            header, "the counts start here, with no header above them. Add a row of column names."
        )
    rows = body_rows(grid, header + 1, len(grid), int(grid.filled(header)[0]))
    return _layout(grid, header, rows, mentions_tablebuilder(grid))


def _is_header(grid: Grid, row: int) -> bool:
    """A header is told from counts by its text, or by ascending numbers such as ages or years."""
    first, rest = grid.codes[row, 0], grid.codes[row, 1:]
    if not grid.has_values[row] or grid.kinds[rest[rest > 0][-1]] == Kind.TEXT:
        return True
    numbers = grid.values[rest[grid.kinds[rest] == Kind.NUMBER]]
    return bool(grid.kinds[first] < Kind.NUMBER and (np.diff(numbers) > 0).all())


def _layout(grid: Grid, header: int, rows: slice, branded: bool) -> Layout:
    first = _id_column(grid, header, rows)
    names = grid.words[grid.codes[header]]
    others = [int(column) for column in count_columns(grid, rows, header, first + 1)]
    texts = [column for column in others if _is_text(grid, grid.codes[rows, column])]
    values = [column for column in others if column not in texts]
    labels, notes = [first], []

    if long := bool(others) and names[others[-1]].casefold() == COUNT:
        labels, values = [first, *others[:-1]], others[-1:]
    elif texts and (branded or not pd.Index(grid.codes[rows, first]).is_unique):
        labels += texts
        long = len(values) == 1
    elif texts:
        notes = [f"the column {names[column]!r} holds text and was ignored." for column in texts]
    if not values:
        raise grid.error(header, "no column under this header holds counts.")

    return Layout(
        grid,
        header,
        {column: names[column] or "area" for column in labels},
        () if long else (CATEGORY,),
        (Block(rows, range(header, header if long else header + 1), np.array(values)),),
        from_tablebuilder=branded,
        notes=tuple(notes),
    )


def _id_column(grid: Grid, header: int, rows: slice) -> int:
    """The first column in use, unless it only holds the row numbers that R or pandas wrote."""
    first = int(grid.codes[rows].any(axis=0).argmax())
    if grid.codes[header, first] or grid.reach[header] < first + 2:
        return first
    numbers = grid.values[grid.codes[rows, first]]
    numbered = len(numbers) and numbers[0] in (0, 1) and (np.diff(numbers) == 1).all()
    return first + bool(numbered)


def _is_text(grid: Grid, codes: NDArray) -> bool:
    """A column of counts with a few slips in it is not text, so that the slips are reported."""
    kinds = grid.kinds[codes]
    return bool((kinds == Kind.TEXT).sum() > 2 * (kinds >= Kind.NUMBER).sum())
