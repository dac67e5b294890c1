"""Counts that could have given the tables, or an error that names the cells that none could."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from nestcount.data.errors import NestcountError
from nestcount.data.tables import HIDDEN, Tables
from nestcount.noise.law import Law
from nestcount.noise.scheme import Noise

Cell = tuple[int, int, int]
CELLS_NAMED = 5
SUBTREES_TRIED = 20


def count_bounds(tables: Tables, noise: Noise) -> list[NDArray]:
    """For each level, `[2, area, query]`: the least and greatest count behind each cell."""
    bounds = []
    for table, laws in zip(tables.values, noise.laws(tables), strict=True):
        limits = np.stack([np.zeros(table.shape), np.full(table.shape, np.inf)])
        for law in dict.fromkeys(laws):
            cells = ~np.isnan(table) & np.array([each is law for each in laws])
            values, index = np.unique(table[cells], return_inverse=True)
            limits[:, cells] = _bounds(law, values)[:, index]
        bounds.append(limits)
    return bounds


def require_possible_values(tables: Tables, noise: Noise) -> None:
    cells = [
        (level, int(area), int(query))
        for level, (least, greatest) in enumerate(count_bounds(tables, noise))
        for area, query in np.argwhere(least > greatest)
    ]
    if cells:
        level, _, query = cells[0]
        law = noise.law(tables.areas.names[level], tables.queries.names[query])
        raise NestcountError(
            f"The noise law {law.name} never publishes {_name(tables, cells)}. The tables probably "
            "had other noise (choose another law), or were added up or edited after publication."
        )


def repair(tables: Tables, noise: Noise, counts: NDArray, wrong: list[Cell]) -> NDArray:
    """Solve for counts within every cell's bounds, in the smallest subtrees that hold the cells.

    Small subtrees come first because they prove a contradiction quickly, and locate it.
    """
    bounds, levels = count_bounds(tables, noise), tables.areas.levels
    for top, level in enumerate(levels):
        owner = level.of_finest
        roots = {owner[levels[n].starts[area]] for n, area, _ in wrong if n <= top}
        for root in sorted(roots)[:SUBTREES_TRIED]:
            solution = _solve(tables, bounds, counts, top, root)
    return solution


def _solve(tables: Tables, bounds: list[NDArray], counts: NDArray, top: int, root: int) -> NDArray:
    """Stay near `counts`, and break as few bounds as can be. Raises if any must break."""
    start, stop = tables.areas.levels[top].starts[root : root + 2]
    near, blocks, limits, cells = counts[start:stop], [], [], []
    for n, level in enumerate(tables.areas.levels[: top + 1]):
        owner = level.of_finest[start:stop]
        within = sparse.csr_array((np.ones(len(owner)), (owner - owner[0], np.arange(len(owner)))))
        limit = bounds[n][:, owner[0] : owner[-1] + 1]
        binding = (limit[0] > 0) | np.isfinite(limit[1])
        sums = sparse.kron(within, sparse.csr_array(tables.queries.matrix * 1.0), format="csr")
        blocks.append(sums[binding.ravel()])
        limits.append(limit[:, binding])
        cells += [(n, int(owner[0] + area), int(query)) for area, query in np.argwhere(binding)]
    sums, slack = sparse.vstack(blocks), sparse.eye_array(len(cells))
    least, greatest = np.hstack(limits) - sums @ near.ravel()
    # The unknowns are each count's rise and fall, then each cell's slack either way.
    result = milp(
        np.r_[np.ones(2 * near.size), np.full(2 * len(cells), 2.0 * near.size)],
        integrality=1,
        bounds=Bounds(
            0, np.r_[np.full(near.size, np.inf), near.ravel(), [np.inf] * 2 * len(cells)]
        ),
        constraints=LinearConstraint(sparse.hstack([sums, -sums, slack, -slack]), least, greatest),
    )
    change, slacks = np.split(np.rint(result.x), [2 * near.size])
    broken = np.flatnonzero(slacks.reshape(2, -1).any(axis=0))
    if len(broken):
        level = tables.areas.levels[top]
        raise contradiction(tables, [cells[n] for n in broken], f"{level.name} {level.ids[root]!r}")
    return (near + np.subtract(*change.reshape(2, *near.shape))).astype(np.int32)


def contradiction(tables: Tables, cells: list[Cell], place: str) -> NestcountError:
    return NestcountError(
        f"No counts could have given these tables under the chosen noise law: within {place}, the "
        f"other cells rule out {_name(tables, cells)}. The law probably allows too little noise, "
        "or the tables come from different releases or filters, or some areas are missing."
    )


def _bounds(law: Law, values: NDArray) -> NDArray:
    """The least exceeds the greatest for a value that the law never publishes."""
    hidden = values == HIDDEN
    centres = np.where(hidden, 0, values).astype(np.int64).clip(0)
    counts = (centres[:, None] + np.arange(-law.reach, law.reach + 1)).clip(0)
    whole = values == np.floor(values)
    possible = np.isfinite(law.log_pmf(values[:, None], counts)) & whole[:, None]
    least = np.where(possible, counts, np.inf).min(axis=1)
    greatest = np.where(possible, counts, -1.0).max(axis=1)
    if np.isfinite(law.tail_slope):
        least, greatest = np.minimum(least, 1), np.where(possible.any(axis=1), np.inf, -1)
    blank = (law.hides.start, law.hides.stop - 1) if law.hides else (0, np.inf)
    return np.where(hidden, np.array(blank)[:, None], [least, greatest])


def _name(tables: Tables, cells: list[Cell]) -> str:
    def shown(value: float) -> str:
        return "hidden" if value == HIDDEN else f"{value:.10g}"

    named = [
        f"{shown(tables.values[level][area, query])} ({tables.describe_cell(level, area, query)})"
        for level, area, query in cells[:CELLS_NAMED]
    ]
    more = f" and {len(cells) - CELLS_NAMED:,} more" if len(cells) > CELLS_NAMED else ""
    return "; ".join(named) + more
