"""Draws of the counts: reading them by slabs of areas, in bounded memory, and their summaries."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nestcount.numerics.compiled import kernel
from nestcount.study.areas import Areas
from nestcount.study.tables import Tables

# Stores compress this many values of one draw together; slabs hold whole multiples of them.
CELLS_PER_CHUNK = 512
VALUES_PER_SLAB = 4_000_000
_VALUES_IN_CACHE = 32_768


class Draws(Protocol):
    """`counts[chain, draw, area, category]`: a NumPy array, an HDF5 dataset or their like."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, key: tuple[slice, slice, slice], /) -> NDArray: ...


class Slab(NamedTuple):
    """`values[chain, draw, area, query]` for the areas of `level` from `first` on."""

    level: int
    first: int
    values: NDArray


def areas_per_chunk(categories: int) -> int:
    return max(1, CELLS_PER_CHUNK // categories)


def areas_per_slab(draws: int, categories: int) -> int:
    chunk = areas_per_chunk(categories)
    return chunk * max(1, VALUES_PER_SLAB // (draws * categories * chunk))


def walk_levels(draws: Draws, tables: Tables, groups: NDArray | None = None) -> Iterator[Slab]:
    """Yield all draws of every cell once, at every level.

    With `groups[group, category]`, those stand in for the tables' queries.
    """
    areas, queries = tables.areas, tables.queries
    plain = len(queries) == len(queries.categories) + 1
    if groups is None or (plain and np.array_equal(groups, queries.matrix)):
        groups = queries.matrix
        yield from _walk_spine(draws, areas, queries.answer)
    else:
        # Many groups are quickest to add up after the areas are.
        terms = csr_array(groups)
        for slab in _walk_spine(draws, areas, lambda counts: counts.astype(np.int64)):
            yield slab._replace(values=add_groups(slab.values, terms))
    for number in sorted(set(range(len(areas.levels))) - set(areas.spine)):
        for batch, values in summed_draws(draws, areas.levels[number].members, groups):
            yield from (Slab(number, area, values[:, :, [n]]) for n, area in enumerate(batch))


def add_groups(counts: NDArray, groups: csr_array) -> NDArray:
    """Turn a last axis of categories into one of `groups[group, category]`."""
    rows = counts.reshape(-1, counts.shape[-1])
    sums = np.empty((len(rows), groups.shape[0]), np.int64)
    terms, step = groups.astype(np.int64), max(64, _VALUES_IN_CACHE // sum(groups.shape))
    for start in range(0, len(rows), step):
        sums[start : start + step] = (terms @ rows[start : start + step].T).T
    return sums.reshape(*counts.shape[:-1], -1)


def _walk_spine(draws: Draws, areas: Areas, answer: Callable[[NDArray], NDArray]) -> Iterator[Slab]:
    """Reads each stored count once."""
    chains, length, units, categories = draws.shape
    width = areas_per_slab(chains * length, categories)
    upper = areas.spine[1:]
    child_starts = [areas.child_starts(level) for level in upper]
    open_sums: list[NDArray | int] = [0] * len(child_starts)
    for start in range(0, units, width):
        first = start
        values = answer(draws[:, :, start : start + width])
        yield Slab(0, first, values)
        for below, starts in enumerate(child_starts):
            stop = first + values.shape[2]
            parent = int(np.searchsorted(starts, first, side="right")) - 1
            cuts = starts[parent : np.searchsorted(starts, stop)]
            sums = _sum_runs(values, np.r_[np.maximum(cuts, first), stop] - first)
            sums[:, :, 0] += open_sums[below]
            complete = starts[parent + len(cuts)] == stop
            open_sums[below] = 0 if complete else sums[:, :, -1].copy()
            first, values = parent, sums if complete else sums[:, :, :-1]
            if values.shape[2] == 0:
                break
            yield Slab(upper[below], first, values)


def summed_draws(
    draws: Draws, members: csr_array, groups: NDArray, weights: NDArray | None = None
) -> Iterator[tuple[NDArray, NDArray]]:
    """Yield some regions' numbers and their `values[chain, draw, region, group]`, until all have.

    `members` is `[region, finest area]` and `groups` is `[group, category]`. With
    `weights[area, category]` the sums are weighted, and real, and `members` may hold shares.
    """
    chains, length, _, categories = draws.shape
    width = areas_per_slab(chains * length, categories)
    kind, terms = np.int64 if weights is None else float, np.argwhere(groups).astype(np.uint64)
    for batch in region_batches(members, chains * length * len(groups)):
        pairs = members[batch].tocoo()
        (region, area), share = pairs.coords, pairs.data.astype(kind)
        sums = np.zeros((chains, length, len(batch), len(groups)), kind)
        for slab in np.unique(area // width):
            inside = area // width == slab
            first, stop = int(area[inside].min()), int(area[inside].max()) + 1
            counts = draws[:, :, first:stop]
            counts = counts if weights is None else counts * weights[first:stop]
            places = np.column_stack([region[inside], area[inside] - first]).astype(np.uint64)
            _add(sums, np.ascontiguousarray(counts), places, share[inside], terms)
        yield batch, sums


def region_batches(members: csr_array, values_each: int) -> list[NDArray]:
    """Regions in the order of their first areas, so that compact ones read each count once."""
    order = np.argsort(
        np.append(members.sorted_indices().indices, 0)[members.indptr[:-1]], kind="stable"
    )
    at_once = max(1, VALUES_PER_SLAB // values_each)
    return np.split(order, range(at_once, len(order), at_once))


@kernel
def _sum_runs(values: NDArray, ends: NDArray) -> NDArray:
    """As `np.add.reduceat` over the areas, which is several times slower on an inner axis."""
    chains, length, _, queries = values.shape
    sums = np.zeros((chains, length, len(ends) - 1, queries), np.int64)
    for chain, draw, run in np.ndindex(sums.shape[:3]):
        target = sums[chain, draw, run]
        for area in range(ends[run], ends[run + 1]):
            source = values[chain, draw, area]
            for query in range(queries):
                target[query] += source[query]
    return sums


@kernel
def _add(sums: NDArray, counts: NDArray, places: NDArray, shares: NDArray, terms: NDArray) -> None:
    for chain, draw in np.ndindex(counts.shape[:2]):
        target, source = sums[chain, draw], counts[chain, draw]
        for term in range(len(terms)):
            group, category = terms[term, 0], terms[term, 1]
            for pair in range(len(places)):
                target[places[pair, 0], group] += shares[pair] * source[places[pair, 1], category]


SUMMARIES = ("mean", "median", "lower", "upper", "p_nonzero")
INTERVAL = list(SUMMARIES[:4])
QUANTILES = (0.5, 0.025, 0.975)

# The histograms of this many cells stay in the processor's cache.
_CELLS_PER_BLOCK = 256


def summarise(values: NDArray) -> NDArray:
    """Turn `values[chain, draw, ...]` into `[..., summary]`, in the order of `SUMMARIES`.

    A quantile is the least value with at least that share of the draws at or below it. The values
    are whole numbers, so it comes from a histogram of each cell rather than a sort.
    """
    draws = values.shape[0] * values.shape[1]
    ranks = np.quantile(np.arange(1, draws + 1), QUANTILES, method="inverted_cdf")
    cells = np.ascontiguousarray(values).reshape(draws, -1)
    return _summarise(cells, ranks).reshape(*values.shape[2:], len(SUMMARIES))


def summarise_real(samples: NDArray) -> NDArray:
    """Turn `samples[draw, ...]` into their mean, median, lower and upper. NaN is set aside."""
    defined = np.count_nonzero(~np.isnan(samples), axis=0)
    mean = np.nansum(samples, axis=0) / np.where(defined > 0, defined, np.nan)
    # NaN sorts last, which leaves each cell's defined samples in order at the start.
    ordered = np.moveaxis(samples, 0, -1).copy()
    ordered.sort()
    ranks = np.ceil(np.multiply.outer(defined, QUANTILES)).astype(int)
    return np.concatenate([mean[..., None], np.take_along_axis(ordered, ranks - 1, -1)], axis=-1)


@kernel
def _summarise(values: NDArray, ranks: NDArray) -> NDArray:
    draws, cells = values.shape
    low, high = values[0].copy(), values[0].copy()
    for row in values:
        for cell in range(cells):
            low[cell] = min(low[cell], row[cell])
            high[cell] = max(high[cell], row[cell])
    result = np.empty((cells, len(ranks) + 2))
    origins = np.empty(_CELLS_PER_BLOCK, np.int64)
    for first in range(0, cells, _CELLS_PER_BLOCK):
        size, bins = min(_CELLS_PER_BLOCK, cells - first), 0
        for cell in range(size):
            origins[cell] = bins - low[first + cell]
            bins += high[first + cell] - low[first + cell] + 1
        histogram = np.zeros(bins, np.int32)
        for draw in range(draws):
            row = values[draw, first : first + size]
            for cell in range(size):
                histogram[np.uint64(origins[cell] + row[cell])] += 1
        for cell in range(first, first + size):
            seen, total, zeros = 0, 0, 0
            for value in range(low[cell], high[cell] + 1):
                count = histogram[origins[cell - first] + value]
                for index in range(len(ranks)):
                    if seen < ranks[index] <= seen + count:
                        result[cell, 1 + index] = value
                seen += count
                total += count * value
                zeros += count * (value == 0)
            result[cell, 0] = total / draws
            result[cell, -1] = (draws - zeros) / draws
    return result
