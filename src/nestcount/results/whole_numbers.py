"""One table of whole numbers that stays near the means at every level.

Controlled rounding (Cox and Ernst 1982) settles the nested sums, a local search brings the others
near their means, and an integer program mends any limit that is still broken.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_flow

from nestcount.numerics.compiled import inlined, kernel
from nestcount.store.posterior import Posterior
from nestcount.study.areas import Areas
from nestcount.study.draws import walk_levels
from nestcount.study.errors import NestcountError
from nestcount.study.tables import PRIVATE_BOUNDS, Tables

_TOLERANCE = 1e-5
_REPAIR_SECONDS = 300
# The sums that lie nearest to half way are the first to be rounded against their inclination.
_REACHES = (0.52, 0.54, 0.57, 0.6, 0.65, 0.7, 0.75, 0.8, 0.9, 1.0)
_ROUNDS, _TRIES = 12, 60
# Beside the squared error, what it costs to miss a mean by over 1, and to break a limit.
_FAR, _BROKEN = 8.0, 1000.0


class Sums(NamedTuple):
    """`[row, query]`, where the rows are the areas of all levels, finest first."""

    mean: NDArray
    least: NDArray
    greatest: NDArray


class Lists(NamedTuple):
    """List `n` is `items[starts[n]:starts[n + 1]]`."""

    starts: NDArray
    items: NDArray


class Links(NamedTuple):
    units_of_row: Lists
    rows_of_unit: Lists
    categories_of_query: Lists
    queries_of_category: Lists


def whole_numbers(posterior: Posterior) -> NDArray:
    """`counts[unit, category]`, with every sum inside the range that the draws give it.

    Every draw obeys the exact cells and the bounds, private ones included, so this table does too,
    and one always exists.
    """
    tables = posterior.tables
    sums = _sums_of_draws(posterior) if posterior.outcome else _sums_of_point(posterior)
    means = sums.mean[: len(tables.areas), : len(tables.queries.categories)]
    counts, time = np.empty(means.shape, np.int64), tables.queries.time_of_query[: means.shape[1]]
    for number in np.unique(time):
        counts[:, time == number] = round_along_spine(tables.areas, means[:, time == number])
    counts = polish(tables, counts, sums)
    if _broken(tables, counts, sums).any():
        counts = polish(tables, _repaired(tables, counts, sums), sums)
    if _broken(tables, counts, sums).any():
        raise _no_table()
    return counts


def _sums_of_draws(posterior: Posterior) -> Sums:
    tables = posterior.tables
    levels = [np.empty((3, *table.shape)) for table in tables.values]
    for level, first, values in walk_levels(posterior.counts, tables, tables.queries.matrix):
        draws = values.reshape(-1, *values.shape[2:])
        summary = draws.sum(axis=0) / len(draws), draws.min(axis=0), draws.max(axis=0)
        levels[level][:, first : first + draws.shape[1]] = summary
    return Sums(*np.concatenate(levels, axis=1))


def _sums_of_point(posterior: Posterior) -> Sums:
    """A point estimate keeps exact cells, so published numbers that it matches are held.

    It also obeys the private least counts, so no sum is then taken below its own whole part.
    """
    tables, point = posterior.tables, posterior.draw(0, 0).astype(float)
    if point.min() < -_TOLERANCE:
        raise NestcountError(
            f"{posterior.settings.method} gave negative counts. For whole numbers, fit again with "
            "the method bayes or topdown_multipass."
        )
    means = tables.answers(point.clip(min=0))
    private = PRIVATE_BOUNDS in posterior.study.notes
    floors = (np.floor(one + 100 * _TOLERANCE) * private for one in means)
    limits = [np.stack([least, np.full(least.shape, np.inf)]) for least in floors]
    for bounds in tables.bounds:
        bounds.impose(*limits[bounds.level])
    for level, values in tables.measurements:
        matched = np.abs(values - means[level]) < 100 * _TOLERANCE
        limits[level][:, matched] = values[matched]
    return Sums(np.concatenate(means), *np.concatenate(limits, axis=1))


def _broken(tables: Tables, counts: NDArray, sums: Sums) -> NDArray:
    values = np.concatenate(tables.answers(counts))
    return (values < sums.least) | (values > sums.greatest)


def _repaired(tables: Tables, counts: NDArray, sums: Sums) -> NDArray:
    """The cheapest changes that keep every limit, by integer programs.

    Few limits bind, so each program holds only the fixed sums and those broken so far.
    """
    members, queries = stacked_members(tables), sparse.csr_array(tables.queries.matrix * 1.0)
    cells = slice(len(counts)), slice(counts.shape[1])
    mean, least, greatest = (each[cells].ravel() - counts.ravel() for each in sums)
    # A cell may step to the other side of its mean, for the extra error, or go further for more.
    side = np.sign(mean)
    signs = np.r_[side, np.ones(len(mean)), -np.ones(len(mean))]
    room = np.r_[side != 0, greatest - (side > 0), -least - (side < 0)].clip(min=0)
    costs = np.r_[np.abs(1 - 2 * np.abs(mean)) + 0.1, np.full(2 * len(mean), 4.0)]
    values, held = np.concatenate(tables.answers(counts)), sums.least == sums.greatest
    held[cells] = False
    repaired = counts
    while (broken := _broken(tables, repaired, sums)).any():
        held |= broken
        terms = sparse.vstack(
            [sparse.kron(members[rows], queries[[query]]) for query, rows in _by_query(held)]
        )
        matrix = sparse.csc_array(sparse.hstack([terms] * 3) @ sparse.diags_array(signs))
        free = np.flatnonzero((room > 0) & (np.diff(matrix.indptr) > 0))
        low, high = ((limit - values).T[held.T] for limit in (sums.least, sums.greatest))
        solution = len(free) and milp(
            costs[free],
            constraints=LinearConstraint(matrix[:, free], low, high),
            bounds=Bounds(0, room[free]),
            integrality=1,
            options={"mip_rel_gap": 0.2, "time_limit": _REPAIR_SECONDS},
        )
        if not solution or solution.x is None:
            raise _no_table()
        steps = np.bincount(free % len(mean), signs[free] * np.rint(solution.x), len(mean))
        repaired = counts + steps.reshape(counts.shape).astype(np.int64)
    return repaired


def _by_query(held: NDArray) -> list[tuple[int, NDArray]]:
    return [(query, np.flatnonzero(rows)) for query, rows in enumerate(held.T) if rows.any()]


def _no_table() -> NestcountError:
    return NestcountError(
        "No whole numbers near the means were found that keep every bound and exact cell. Any "
        "one draw of a fit by the method bayes keeps them."
    )


def round_along_spine(areas: Areas, means: NDArray) -> NDArray:
    """Round `means[unit, category]` so that each category and the total, in every area of every
    nested level, is one of the two whole numbers beside its mean.

    Records flow from a category down through the areas to a unit, and back up as part of the
    totals. Rounding each arc alone unbalances the nodes, and a maximum flow mends that.
    """
    tails, heads, exact = _arcs(areas, means)
    rounded, nodes = np.rint(exact), int(max(tails.max(), heads.max())) + 1
    source, sink, every = nodes, nodes + 1, np.arange(nodes)
    for reach in _REACHES:
        excess = np.bincount(heads, rounded, nodes) - np.bincount(tails, rounded, nodes)
        if not excess.any():
            break
        gap = exact - rounded
        free = np.flatnonzero(np.abs(gap) > max(1 - reach, 1e-9))
        rises = gap[free] > 0
        start, end = np.where(rises, [tails[free], heads[free]], [heads[free], tails[free]])
        capacity = np.r_[np.ones(len(free)), excess.clip(min=0), (-excess).clip(min=0)]
        ends = np.r_[start, np.full(nodes, source), every], np.r_[end, every, np.full(nodes, sink)]
        network = csr_array(
            (capacity.astype(np.int32), np.array(ends, np.int32)), shape=(nodes + 2, nodes + 2)
        )
        network.eliminate_zeros()
        if len(free):
            flow = csr_array(maximum_flow(network, source, sink).flow)
            rounded[free] += np.where(rises, 1, -1) * flow[start, end]
    return rounded[: means.size].reshape(means.shape).astype(np.int64)


def _arcs(areas: Areas, means: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Each arc's two nodes and its mean. The cells come first, and node 0 closes the circuit."""
    categories, spine = means.shape[1], areas.spine
    sizes = [len(areas.levels[level]) * (categories + 1) for level in spine]
    numbers = np.split(1 + np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    nodes = [each.reshape(-1, categories + 1) for each in numbers]
    nodes[0][:, :-1] = nodes[0][:, -1:]  # A unit's categories flow straight into its total.
    tails, heads, sums = [], [], []
    for level, own, above in zip(spine, nodes, [*nodes[1:], None], strict=True):
        parent = np.zeros_like(own) if above is None else above[areas.parents(level)]
        table = areas.levels[level].sum(means)
        tails += [parent[:, :-1].ravel(), own[:, -1]]
        heads += [own[:, :-1].ravel(), parent[:, -1]]
        sums += [table.ravel(), table.sum(axis=1)]
    return np.concatenate(tails), np.concatenate(heads), np.concatenate(sums)


def stacked_members(tables: Tables) -> sparse.csr_array:
    return sparse.vstack([level.members for level in tables.areas.levels], format="csr")


def polish(tables: Tables, counts: NDArray, sums: Sums) -> NDArray:
    """Swap which cells are rounded up, wherever a sum is 1 or more from its mean."""
    members, queries = stacked_members(tables), tables.queries.matrix
    matrices = map(sparse.csr_array, (members, members.T, queries, queries.T))
    links = Links(*(Lists(m.indptr.astype(np.int64), m.indices.astype(np.int64)) for m in matrices))
    values, rng = np.concatenate(tables.answers(counts)), np.random.default_rng(0)
    for _ in range(_ROUNDS):
        if not len(far := np.argwhere(np.abs(values - sums.mean) >= 1)):
            break
        _improve(values, sums, links, rng.permutation(far), rng)
    return values[: len(counts), : counts.shape[1]]


@kernel
def _improve(
    values: NDArray, sums: Sums, links: Links, far: NDArray, rng: np.random.Generator
) -> None:
    for index in range(len(far)):
        row, query = far[index, 0], far[index, 1]
        for _ in range(_TRIES):
            error = values[row, query] - sums.mean[row, query]
            if abs(error) < 1:
                break
            step = -1 if error > 0 else 1
            unit = _pick(links.units_of_row, row, rng)
            category = _pick(links.categories_of_query, query, rng)
            if not _towards_mean(values, sums, unit, category, step):
                continue
            # The other corners of a 2 x 2 cycle, from cells that share a sum with the first.
            neighbour = _pick(links.units_of_row, _pick(links.rows_of_unit, unit, rng), rng)
            shared = _pick(links.queries_of_category, category, rng)
            other = _pick(links.categories_of_query, shared, rng)
            across, down = (unit, other, -step), (neighbour, category, -step)
            first, opposite = (unit, category, step), (neighbour, other, step)
            if rng.random() < 0.5:
                across, down = down, across
            _keep_best_prefix(values, sums, links, (first, across, down, opposite))


@inlined
def _keep_best_prefix(values: NDArray, sums: Sums, links: Links, moves: tuple) -> None:
    """Make the moves in turn, then take back those after the point where the loss was least."""
    change, best, made, kept = 0.0, -1e-9, 0, 0
    for unit, category, step in moves:
        if not _towards_mean(values, sums, unit, category, step):
            break
        change += _move(values, sums, links, unit, category, step)
        made += 1
        if change < best:
            best, kept = change, made
    for number in range(kept, made):
        unit, category, step = moves[number]
        _move(values, sums, links, unit, category, -step)


@inlined
def _move(values: NDArray, sums: Sums, links: Links, unit: int, category: int, step: int) -> float:
    """Change one cell, and return the change in the loss."""
    rows, queries, change = links.rows_of_unit, links.queries_of_category, 0.0
    for r in range(rows.starts[unit], rows.starts[unit + 1]):
        for q in range(queries.starts[category], queries.starts[category + 1]):
            cell = rows.items[r], queries.items[q]
            mean, least, greatest = sums.mean[cell], sums.least[cell], sums.greatest[cell]
            change -= _loss(values[cell], mean, least, greatest)
            values[cell] += step
            change += _loss(values[cell], mean, least, greatest)
    return change


@inlined
def _loss(value: int, mean: float, least: float, greatest: float) -> float:
    error = abs(value - mean)
    return (
        error**2 + _FAR * error * (error >= 1) + _BROKEN * max(least - value, value - greatest, 0)
    )


@inlined
def _towards_mean(values: NDArray, sums: Sums, unit: int, category: int, step: int) -> bool:
    return (sums.mean[unit, category] - values[unit, category]) * step > 0


@inlined
def _pick(lists: Lists, number: int, rng: np.random.Generator) -> int:
    start, stop = lists.starts[number], lists.starts[number + 1]
    return lists.items[start + int(rng.random() * (stop - start))]
