"""TableBuilder's table layout, of every vintage, and its pre-2017 list.

                 wafer label
                 column variable   label       (blank)     label ...
                 column variable   label       label       label ...
    row variable row variable                                         <- the heading
    label        label             count       count       count ...
    (blank)      label             count       count       count ...

The heading gives it away: names over the label columns, and nothing over the counts.
"""

import re

import numpy as np

from nestcount.io.exports.grid import Grid
from nestcount.io.exports.layout import (
    MARGIN,
    Block,
    Layout,
    body_rows,
    count_columns,
    mentions_tablebuilder,
    refuse_stray_numbers,
    usual_reach,
)
from nestcount.io.exports.words import Kind


def find_stacked(grid: Grid) -> Layout | None:
    if grid.is_frame:
        return None
    branded, reach = mentions_tablebuilder(grid), usual_reach(grid)
    for heading in range(min(MARGIN, len(grid) - 1)):
        if not _is_heading(grid, heading):
            continue
        top, last_label = _top(grid, heading), grid.reach[heading]
        numbers = (grid.kinds[grid.codes[heading + 1, last_label + 1 :]] >= Kind.NUMBER).sum()
        if top == heading and (numbers > 1 or reach > last_label + 2):
            continue  # a title or a wafer label, over numeric column labels
        if (grid.reach[:top] >= max(reach, 2 if branded else 1)).any():
            return None  # the table began further up, and this is a row of empty cells
        if not branded and top < heading and (reach == last_label + 1 or _is_area(grid, heading)):
            return None
        return _layout(grid, top, heading, branded)
    return None


def _is_heading(grid: Grid, row: int) -> bool:
    names = grid.filled(row)
    below = grid.kinds[grid.codes[row + 1]]
    return bool(
        (grid.kinds[grid.codes[row, names]] < Kind.NUMBER).all()
        and np.array_equal(np.flatnonzero(below[: names[-1] + 1]), names)
        and (below[names[-1] + 1 :] >= Kind.ABSENT).any()
        and (below[names[-1] + 1 :] != Kind.TEXT)[0]
    )


def _is_area(grid: Grid, row: int) -> bool:
    """Whether a would-be heading is spelt like the id below it, as "A1" is like "A2"."""
    here, below = grid.words[grid.codes[row : row + 2, grid.reach[row]]]
    return re.sub(r"\d+", "0", here) == re.sub(r"\d+", "0", below)


def _top(grid: Grid, heading: int) -> int:
    """The first of the rows that label the columns: each has one name, then its labels."""
    first = grid.reach[heading] + 1
    top = heading
    while top > 0:
        row = grid.codes[top - 1]
        if np.count_nonzero(row[:first]) != 1 or not row[first:].any():
            break
        if np.count_nonzero(row[first:]) == 1:
            if grid.follows_gap(top):
                break  # a filter in the title block
        elif top < heading and np.count_nonzero(row) >= np.count_nonzero(grid.codes[top]):
            break  # an outer variable has fewer labels than the one inside it, or repeats them
        top -= 1
    return top


def _layout(grid: Grid, top: int, heading: int, branded: bool) -> Layout:
    depth, last_label = heading - top, int(grid.reach[heading])
    rows = {int(column): grid.words[grid.codes[heading, column]] for column in grid.filled(heading)}
    columns = tuple(grid.words[grid.codes[row, grid.filled(row)[0]]] for row in range(top, heading))
    alike = np.flatnonzero(grid.reach == last_label)
    alike = alike[(grid.codes[alike] == grid.codes[heading]).all(axis=1)]
    headings = alike[alike >= heading]
    named = _wafer_variable(grid, top, next(iter(rows.values())))
    wafered = len(headings) > 1 or (named is not None and len(grid.filled(top - 1)) == 1)

    blocks: list[Block] = []
    for start, limit in zip(headings, [*(headings[1:] - depth - 1), len(grid)], strict=True):
        wafer = _wafer_label(grid, start - depth - 1, headings[-1], blocks) if wafered else None
        body = body_rows(grid, start + 1, limit, last_label)
        if depth:
            values = count_columns(grid, body, start - 1, last_label + 1)
        else:
            values = np.array([last_label + 1])
            refuse_stray_numbers(grid, body, np.arange(last_label + 2, grid.codes.shape[1]))
        blocks.append(Block(body, range(start - depth, start), values, wafer))

    note = f"row {grid.lines[heading]} has no counts, so it was read as the rows' heading."
    return Layout(
        grid,
        top - wafered,
        rows,
        columns,
        tuple(blocks),
        from_tablebuilder=True,
        stacked=True,
        wafer_variable=(named or "wafer") if wafered else None,
        notes=() if branded else (note,),
    )


def _wafer_variable(grid: Grid, top: int, row_variable: str) -> str | None:
    """Only the title names it: "wafers by rows by columns"."""
    for row in range(top - 2):
        before, found, _ = grid.text(row).partition(f" by {row_variable}")
        if found:
            return before
    return None


def _wafer_label(grid: Grid, row: int, last_heading: int, earlier: list[Block]) -> str:
    if row < 0 or len(grid.filled(row)) != 1:
        raise grid.error(
            last_heading,
            "a second table starts here, and the tables have no wafer labels above them. "
            "Keep each table in a file of its own.",
        )
    if any(block.wafer == grid.text(row) for block in earlier):
        raise grid.error(row, f"the wafer {grid.text(row)!r} is a duplicate. Keep one of the two.")
    return grid.text(row)
