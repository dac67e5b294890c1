"""The convergence standard for flows. Each pair of levels is judged as a category is at a level."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from nestcount.sampler.cell_diagnostics import LEAST_VARIATION, MOST, RHAT, cell_diagnostics
from nestcount.sampler.convergence import LevelFigures, plainly, shortfalls
from nestcount.sampler.feasibility import require_possible_draws, stuck_cells
from nestcount.sampler.flows.problem import FlowProblem
from nestcount.sampler.outcome import LevelDiagnostic, ParameterDiagnostic, pooled
from nestcount.study.draws import VALUES_PER_SLAB
from nestcount.study.flow_draws import DrawsOfPairs, FlowDraws, walk_blocks
from nestcount.study.flows import Block, find


@dataclass(frozen=True, eq=False)
class BlockFigures(LevelFigures):
    """Its areas are some `cells` of a block, in order: all that vary enough to be judged."""

    block: Block
    cells: NDArray

    def shortfall(self) -> tuple[float, str]:
        needs, rhat = self.needs(), self.figures[RHAT]
        return (
            self.category_needs[0],
            f"for {self.name}, {plainly(rhat)}{(needs > 1).sum():,} of "
            f"{(~np.isnan(rhat)).sum():,} pairs fall short (the worst is "
            f"{self.block.describe(self.cells[needs.argmax()])})",
        )


def diagnose_flows(draws: FlowDraws, problem: FlowProblem, pool: Executor) -> list[BlockFigures]:
    """Of every block. The cells that hold listed pairs are there even if they hardly vary."""
    blocks, wanted = list(problem.flows.blocks()), []
    for block in blocks:
        own = (x.numbers for x in problem.listed.cells if x.block.levels == block.levels)
        wanted.append(next(own, np.empty(0, dtype=int)))

    found: list[list[tuple[NDArray, NDArray]]] = [[] for _ in blocks]

    def diagnose(number: int, cells: NDArray, values: NDArray) -> None:
        figures = cell_diagnostics(values)
        # There may be many millions. Single precision halves them, if it can hold their counts.
        narrow = figures.astype(np.float32) if figures[MOST].max() < 2**24 else figures
        found[number].append((cells, narrow))

    queue: deque[Future] = deque()
    # A cell whose mean is less than this is 0 in too many draws to be judged.
    for number, (cells, values, _) in walk_blocks(draws, blocks, wanted, 0.9 * LEAST_VARIATION):
        width = max(1, VALUES_PER_SLAB // (values.shape[0] * values.shape[1]))
        for some in (slice(first, first + width) for first in range(0, len(cells), width)):
            queue.append(pool.submit(diagnose, number, cells[some], values[..., some]))
            if len(queue) > len(blocks):
                queue.popleft().result()
    for future in queue:
        future.result()
    figures = [_joined(block, found.pop(0)) for block in blocks]
    require_possible_draws(problem, _listed(figures, problem))
    return figures


def judge_flows(
    draws: FlowDraws,
    problem: FlowProblem,
    blocks: Sequence[BlockFigures],
    law: Sequence[ParameterDiagnostic],
) -> tuple[list[str], tuple[LevelDiagnostic, ...]]:
    """The shortfalls in words, and the diagnostics to store."""
    listed = DrawsOfPairs(draws, problem.listed.pairs)
    stuck = stuck_cells(problem, _listed(blocks, problem)[0], listed)
    short = [each.shortfall() for each in blocks if each.category_needs[0] > 1]
    return shortfalls(problem.tables, [], [], law, stuck, short), _by_origins(
        blocks, bool(stuck.any())
    )


def _listed(blocks: Sequence[BlockFigures], problem: FlowProblem) -> list[LevelFigures]:
    """The same figures, for the levels of the table of listed pairs."""
    by_levels, levels = {each.block.levels: each for each in blocks}, []
    for cells in problem.listed.cells:
        own = by_levels[cells.block.levels]
        levels.append(LevelFigures(own.name, own.figures[:, find(own.cells, cells.numbers)]))
    return [*levels, blocks[-1]]


def _by_origins(blocks: Sequence[BlockFigures], stuck: bool) -> tuple[LevelDiagnostic, ...]:
    """For each level of origins. The levels of destinations stand in for its categories."""
    return pooled(
        replace(each.summary([each.block.destinations.name], stuck), level=each.block.origins.name)
        for each in blocks
    )


def _joined(block: Block, rows: list[tuple[NDArray, NDArray]]) -> BlockFigures:
    empty = np.zeros(1, dtype=int), cell_diagnostics(np.zeros((1, 2, 1), np.int32))
    cells, figures = zip(*sorted(rows, key=lambda row: row[0][0]) or [empty], strict=True)
    return BlockFigures(block.name, np.hstack(figures)[..., None], block, np.concatenate(cells))
