"""Which tables are possible: integer programs for what the moves alone cannot settle, and checks
on the draws' ranges, which no comparison of the chains can make."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy import sparse

from nestcount.noise.limits import Cell, contradiction, name_cells, sum_limits
from nestcount.noise.scheme import Noise
from nestcount.numerics.compiled import kernel
from nestcount.prior.interface import Rates
from nestcount.sampler.cell_diagnostics import LEAST, MOST
from nestcount.sampler.convergence import LevelFigures
from nestcount.sampler.likelihood import Counts, Likelihood, log_weight, slot_of
from nestcount.sampler.problem import Problem
from nestcount.sampler.segments import DRAWS_PER_SEGMENT
from nestcount.sampler.sweep import Sweep
from nestcount.study.draws import VALUES_PER_SLAB, Draws
from nestcount.study.errors import NestcountError
from nestcount.study.tables import Tables

# Integer programs can take hours, so the probes for other possible tables are few and small.
_PROBES, _PROBE_CELLS = 12, 600
_PROBE_LIMITS = {"node_limit": 200, "mip_rel_gap": 0.01, "time_limit": 5}


class Constraints(NamedTuple):
    """`least <= sums @ x <= greatest`, for the flattened counts of some units."""

    sums: sparse.csr_array
    least: NDArray
    greatest: NDArray
    cells: list[Cell]

    @classmethod
    def within(
        cls, tables: Tables, limits: list[NDArray], units: NDArray, wholly: bool = True
    ) -> "Constraints":
        """Those of the areas that lie among these units, wholly or else in any part."""
        queries, cells = tables.queries.members * 1.0, []
        blocks, ends = [sparse.csr_array((0, len(units) * queries.shape[1]))], [np.empty((2, 0))]
        for number, (level, limit) in enumerate(zip(tables.areas.levels, limits, strict=True)):
            members = level.members[:, units]
            needed = np.diff(level.members.indptr) if wholly else 1
            areas = np.flatnonzero(np.diff(members.indptr) >= needed)
            binding = (limit[0, areas] > 0) | np.isfinite(limit[1, areas])
            if binding.any():
                blocks.append(sparse.kron(members[areas], queries, format="csr")[binding.ravel()])
                ends.append(limit[:, areas][:, binding])
                cells += [(number, int(areas[a]), int(q)) for a, q in np.argwhere(binding)]
        least, greatest = np.hstack(ends)
        return cls(sparse.vstack(blocks, format="csr"), least, greatest, cells)


def repair(tables: Tables, noise: Noise, counts: NDArray, wrong: list[Cell], top: int) -> NDArray:
    """Solve for counts within every limit, in each area of the level `top` that has a wrong cell.

    Small areas should be tried first, since they prove a contradiction quickly, and locate it.
    """
    limits, levels, counts = sum_limits(tables, noise), tables.areas.levels, counts.copy()
    holders = [
        np.unique(levels[top].of_finest[levels[n].of_finest == area]) for n, area, _ in wrong
    ]
    for area in sorted({int(own[0]) for own in holders if len(own) == 1}):
        units = np.flatnonzero(levels[top].of_finest == area)
        counts[units], broken = _nearest(Constraints.within(tables, limits, units), counts[units])
        if broken:
            raise contradiction(tables, broken, f"{levels[top].name} {levels[top].ids[area]!r}")
    return counts


def could_differ(
    tables: Tables, noise: Noise, counts: NDArray, suspects: NDArray, rng: np.random.Generator
) -> NDArray:
    """Which of the suspect cells have another value in some table that obeys every limit.

    It searches round a few of them, in one random direction and its opposite, so it may miss some.
    """
    limits, differs = sum_limits(tables, noise), np.zeros(counts.shape, dtype=bool)
    waiting, answers = np.asarray(suspects.any(axis=1)), tables.answers(counts)
    for _ in range(_PROBES):
        if not waiting.any():
            break
        units = _neighbours(tables, rng.choice(np.flatnonzero(waiting)))
        waiting[units], own = False, np.zeros_like(counts)
        own[units] = counts[units]
        # The other units stay as they are, and take up that much of each limit.
        left = [x - a + b for x, a, b in zip(limits, answers, tables.answers(own), strict=True)]
        sums, least, greatest, _ = Constraints.within(tables, left, units, wholly=False)
        now = counts[units].ravel()
        direction = rng.normal(size=now.shape) * suspects[units].ravel()
        for sign in (1, -1):
            found = scipy.optimize.milp(
                sign * direction,
                integrality=1,
                bounds=scipy.optimize.Bounds(0, 2 * now + counts.max()),
                constraints=scipy.optimize.LinearConstraint(sums, least, greatest),
                options=_PROBE_LIMITS,
            )
            if found.x is not None:
                differs[units] |= (np.rint(found.x) != now).reshape(len(units), -1)
    return suspects & differs


def _neighbours(tables: Tables, unit: int) -> NDArray:
    """The units nearest to one in the tree of areas, as many as a probe can take."""
    areas = tables.areas
    holders = np.array([areas.levels[number].of_finest for number in areas.spine])
    apart = (holders != holders[:, [unit]]).sum(axis=0)
    order = np.lexsort((abs(np.arange(len(areas)) - unit), apart))
    return np.sort(order[: max(4, _PROBE_CELLS // len(tables.queries.categories))])


def _nearest(constraints: Constraints, near: NDArray) -> tuple[NDArray, list[Cell]]:
    """Stay near these counts, and break as few limits as can be. Also returns those broken."""
    sums, least, greatest, cells = constraints
    slack, now = sparse.eye_array(len(cells)), sums @ near.ravel()
    # The unknowns are each count's rise and fall, then each cell's slack either way.
    result = scipy.optimize.milp(
        np.r_[np.ones(2 * near.size), np.full(2 * len(cells), 2.0 * near.size)],
        integrality=1,
        bounds=scipy.optimize.Bounds(
            0, np.r_[np.full(near.size, np.inf), near.ravel(), [np.inf] * 2 * len(cells)]
        ),
        constraints=scipy.optimize.LinearConstraint(
            sparse.hstack([sums, -sums, slack, -slack]), least - now, greatest - now
        ),
    )
    change, slacks = np.split(np.rint(result.x), [2 * near.size])
    broken = np.flatnonzero(slacks.reshape(2, -1).any(axis=0))
    return near + np.subtract(*change.reshape(2, *near.shape)), [cells[n] for n in broken]


PROBES, SWEEPS_PER_PROBE = 8, 10
_LEAST_LOG_RATIO = -10.0
# A probe multiplies or divides the suspects' rates by e to this power.
_PULL = 6.0


def stuck_cells(problem: Problem, finest: LevelFigures, draws: Draws) -> NDArray:
    """`[unit, category]`: the cells that have one value in all draws, but need not.

    Such a cell is pinned by the data, held by the prior, or out of the moves' reach. If some
    draw leaves it room, or it moves under rates that pull at it, it was the prior. If not, and
    yet some possible table gives it another value, it is stuck.
    """
    least, most = finest.figures[[LEAST, MOST], :, : draws.shape[3]]
    suspects = (least == most) & problem.plan.hard
    if not suspects.any():
        return suspects
    rng = np.random.default_rng(0)
    likelihood = Likelihood(problem.margins, np.zeros(suspects.shape, np.int32))
    for counts in _first_draws(draws):
        likelihood.set_counts(counts)
        _clear_loose(likelihood.counts, suspects)
        if not suspects.any():
            return suspects
    sweep = Sweep(problem.plan, likelihood.counts)
    for probe in range(PROBES):
        _clear_loose(sweep.counts, suspects)
        if not suspects.any():
            return suspects
        pulls = np.where(suspects, np.where((counts == 0) | (probe % 2), _PULL, -_PULL), 0)
        rates = Rates.around((counts + 0.5) * rng.lognormal(pulls, 1), 0)
        for _ in range(SWEEPS_PER_PROBE):
            sweep.run(rates, rng, tune=True)
            suspects &= sweep.counts.values == counts
    if suspects.any():
        return could_differ(problem.tables, problem.noise, counts, suspects, rng)
    return suspects


def _first_draws(draws: Draws) -> Iterator[NDArray]:
    """A few of each chain, read in slabs to bound memory."""
    chains, _, areas, categories = draws.shape
    length = min(DRAWS_PER_SEGMENT, 1 + VALUES_PER_SLAB // (areas * categories))
    width = 1 + VALUES_PER_SLAB // (DRAWS_PER_SEGMENT * categories)
    for chain in range(chains):
        slabs = (
            draws[chain : chain + 1, :length, first : first + width][0].copy()
            for first in range(0, areas, width)
        )
        yield from np.concatenate(list(slabs), axis=1)


@kernel
def _clear_loose(counts: Counts, suspects: NDArray) -> None:
    """Clear the cells to which the tables would let one record be added."""
    for unit, category in np.argwhere(suspects):
        log_ratio = 0.0
        for margin in range(counts.rows.shape[1]):
            slot = slot_of(counts, unit, category, margin)
            log_ratio += log_weight(counts, slot, 1) - log_weight(counts, slot, 0)
        suspects[unit, category] = log_ratio < _LEAST_LOG_RATIO


def require_possible_draws(problem: Problem, levels: Sequence[LevelFigures]) -> None:
    """The moves give an impossible count no weight, but for a true 0 far from its published value,
    whose weight is only tiny."""
    for number, (least, most) in enumerate(sum_limits(problem.tables, problem.noise)):
        figures = levels[number].figures
        if len(outside := np.argwhere((figures[LEAST] < least) | (figures[MOST] > most))):
            cells = [(number, int(area), int(query)) for area, query in outside]
            raise NestcountError(
                f"The other cells contradict {name_cells(problem.tables, cells)} so strongly that "
                "some draws could not have given it. Check those rows, or --drop them."
            )
