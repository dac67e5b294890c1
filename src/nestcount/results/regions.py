"""The regions that an answer is given for, and their draws.

The records of an area that a border cuts are divided beta-binomially. The pieces' shares are drawn
in three nested stages, each a Dirichlet around the one before: for all records, for each value of
the variable that clusters most, and for each category.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array

from nestcount.store.posterior import Posterior
from nestcount.study.areas import Areas
from nestcount.study.draws import add_groups, region_batches, summed_draws
from nestcount.study.errors import NestcountError
from nestcount.study.tables import Tables
from nestcount.study.variables import TIME

if TYPE_CHECKING:
    from geopandas import GeoSeries

# Keeps these random numbers apart from all others that follow from the fit's seed.
_DIVISION = 0xD1


class Pieces(NamedTuple):
    """The parts of areas that regions' borders cut, sorted by area.

    A piece is expected to hold `share[piece]` of the records of `area[piece]`, and
    `holders[region, piece]` marks the regions that hold it. If the shares came from weights, such
    as dwellings or ground, `weights[unit]` has the same for every unit.
    """

    area: NDArray
    share: NDArray
    holders: csr_array
    weights: NDArray | None = None


@dataclass(frozen=True, eq=False)
class Regions:
    """`whole[region, area]` marks the areas of `level` wholly in each region. Regions may overlap.

    `names` are place names, and `shapes` makes the regions' true outlines, if those are known.
    """

    name: str
    ids: NDArray
    level: int
    whole: csr_array
    pieces: Pieces | None = None
    names: NDArray | None = None
    shapes: "Callable[[], GeoSeries] | None" = None

    @classmethod
    def of_level(cls, areas: Areas, index: int) -> Self:
        level = areas.levels[index]
        return cls(level.name, level.ids, index, eye_array(len(level)).tocsr(), names=level.names)

    @classmethod
    def of_levels(cls, areas: Areas) -> list[Self]:
        return [cls.of_level(areas, index) for index in range(len(areas.levels))]

    @cached_property
    def shares(self) -> csr_array:
        """`[region, area]`: the part of each area's records that is expected in each region."""
        if self.pieces is None:
            return self.whole
        area, share, holders, _ = self.pieces
        size = len(area), self.whole.shape[1]
        return self.whole + holders @ csr_array((share, (np.arange(len(area)), area)), shape=size)

    @property
    def key(self) -> str:
        """Tells these regions from any others, even of the same name."""
        shares, parts = self.shares, (self.name, self.level, list(self.ids))
        arrays = b"".join(each.tobytes() for each in (shares.indptr, shares.indices, shares.data))
        return hashlib.sha256(repr(parts).encode() + arrays).hexdigest()[:16]

    def counted_twice(self) -> NDArray:
        """For each area, by how much the regions' shares exceed the part of it that they cover."""
        covered = self.whole.sum(axis=0)
        if self.pieces is not None:
            area, share, holders, _ = self.pieces
            covered = covered + np.bincount(area, share * (holders.sum(axis=0) > 0), len(covered))
        return self.shares.sum(axis=0) - covered.clip(max=1)

    def finest(self, areas: Areas) -> csr_array:
        """The same as `shares`, for `[region, unit]`."""
        return self.shares @ areas.levels[self.level].members

    def rows(self, ids: pd.Index) -> NDArray:
        rows = pd.Index(self.ids).get_indexer(ids)
        if (rows < 0).any():
            raise NestcountError(f"There is no {self.name} called {ids[int(rows.argmin())]!r}.")
        return rows

    def take(self, rows: NDArray) -> Self:
        """Some of the regions. Every piece stays, so that records are divided as before."""
        pieces = self.pieces and self.pieces._replace(holders=self.pieces.holders[rows])
        return replace(
            self,
            ids=self.ids[rows],
            whole=self.whole[rows],
            pieces=pieces,
            names=None if self.names is None else self.names[rows],
        )


def marks(rows: NDArray, columns: NDArray, shape: tuple[int, int]) -> csr_array:
    """1 at each pair, even if it is listed twice."""
    return csr_array((np.ones(len(rows)), (rows, columns)), shape=shape).sign()


def same_queries(tables: Tables, groups: NDArray) -> NDArray:
    """The query that adds up just each group's categories, or -1. A published one comes first."""
    published = np.any([~np.isnan(table).all(axis=0) for table in tables.values], axis=0)
    keys = np.packbits(tables.queries.matrix, axis=1)
    if np.array_equal(groups, tables.queries.matrix):
        return np.arange(len(groups))
    query = {keys[number].tobytes(): number for number in np.argsort(published, kind="stable")}
    return np.array([query.get(key.tobytes(), -1) for key in np.packbits(groups, axis=1)])


def same_cells(
    tables: Tables, members: csr_array, groups: NDArray
) -> Iterator[tuple[int, tuple, tuple]]:
    """For each level, an index of `[region, group]`, and one of the same cells in its table.

    `members[region, unit]` holds shares, and `groups` is `[group, category]`.
    """
    query = same_queries(tables, groups)
    group = np.flatnonzero(query >= 0)
    for number, level in enumerate(tables.areas.levels):
        region, area = level.same_as(members)
        yield number, np.ix_(region, group), np.ix_(area, query[group])


def table_cells(
    tables: Tables, regions: Regions, groups: NDArray, arrays: Sequence[NDArray]
) -> NDArray:
    """`arrays[level][area, query]` as `[region, group]`, and NaN where no cell is the same."""
    values = np.full((len(regions.ids), len(groups)), np.nan)
    own = regions.name != tables.areas.names[regions.level]
    for level, ours, theirs in same_cells(tables, regions.finest(tables.areas), groups):
        if level == regions.level or own:
            found = arrays[level][theirs]
            kept = np.isnan(found) | (np.isfinite(values[ours]) & (level != regions.level))
            values[ours] = np.where(kept, values[ours], found)
    return values


def require_draws(posterior: Posterior) -> None:
    if posterior.outcome is None:
        method = posterior.settings.method
        raise NestcountError(f"This needs draws, and {method} has none. Use the method bayes.")


def gathered(batches: Iterable[tuple[NDArray, NDArray]]) -> NDArray:
    """Put batches of rows, each given with its regions' numbers, in the regions' order."""
    rows, parts = zip(*batches, strict=True)
    return np.concatenate(parts)[np.argsort(np.concatenate(rows))]


def region_draws(
    posterior: Posterior, regions: Regions, groups: NDArray
) -> Iterator[tuple[NDArray, NDArray]]:
    """Yield some regions' numbers and their `values[chain, draw, region, group]`, until all have.

    `groups` is `[group, category]`.
    """
    require_draws(posterior)
    counts, pieces = posterior.counts, regions.pieces
    members = posterior.tables.areas.levels[regions.level].members
    whole = regions.whole @ members
    if pieces is None:
        yield from summed_draws(counts, whole, groups)
        return
    chains, length, _, categories = counts.shape
    scatter, terms = Scatter.of(posterior, pieces.weights), csr_array(groups)
    for batch in region_batches(regions.shares, chains * length * len(groups)):
        sums = np.zeros((chains, length, len(batch), len(groups)), np.int64)
        for rows, values in summed_draws(counts, whole[batch], groups):
            sums[:, :, rows] = values
        holders = pieces.holders[batch].tocsc()
        cut = np.unique(pieces.area[holders.nonzero()[1]])
        for rows, values in summed_draws(counts, members[cut], np.eye(categories, dtype=bool)):
            for area, records in zip(cut[rows], np.moveaxis(values, 2, 0), strict=True):
                # An area has a random stream of its own, and all its categories are divided at
                # once. So its records fall the same way whichever regions and groups are asked for.
                rng = np.random.default_rng(
                    [posterior.settings.seed, _DIVISION, regions.level, area]
                )
                first, stop = np.searchsorted(pieces.area, [area, area + 1])
                parts = scatter.divide(records, pieces.share[first:stop], rng)
                for piece, part in enumerate(parts, first):
                    if len(inside := holders.indices[slice(*holders.indptr[piece : piece + 2])]):
                        sums[:, :, inside] += add_groups(part, terms)[:, :, None]
        yield batch, sums


# No table shows how good a share is. A typical one is taken to err by at least this part of itself.
SHARE_ERROR = 0.25
_DRAWS = 4
# A category seen in few pairs of areas leans on the others, as if by this many more records.
_PRIOR_RECORDS = 5
_CORRELATIONS = 1e-6, 0.9
_TINY = 1e-9


class Scatter(NamedTuple):
    """How unevenly records lie within an area.

    `size` is for all records about the weights that gave the shares. `of_value` and `of_category`
    are about all the records, and `value[category]` numbers each category's value. Each is an
    intraclass correlation, 1 / (1 + concentration), which nearly adds up over the stages.
    """

    size: float
    of_value: NDArray
    of_category: NDArray
    value: NDArray

    @classmethod
    def of(cls, posterior: Posterior, weights: NDArray | None) -> Self:
        """Moment estimates, from how neighbouring units with one parent divide their records."""
        areas, queries = posterior.tables.areas, posterior.tables.queries
        counts = np.concatenate([batch for _, batch in posterior.batches(_DRAWS)]).astype(float)
        first = np.flatnonzero(np.diff(areas.levels[areas.spine[1]].of_finest) == 0)
        pairs = np.stack([counts[:, first], counts[:, first + 1]])
        totals, size = pairs.sum(axis=-1, keepdims=True), 0.0
        if weights is not None:
            sizes = np.stack([weights[first], weights[first + 1]])[:, None, :, None]
            size = _correlations(totals, sizes, 1).item()

        def clustering(group: NDArray) -> NDArray:
            sums = pairs @ np.eye(group.max() + 1)[group]
            return _correlations(sums, totals, 1 - sums.sum(axis=0) / totals.sum(axis=0).clip(1))

        values = [one.of_category for one in queries.variables if one.name != TIME]
        values = values or [np.zeros(counts.shape[2], int)]
        mean = counts.mean(axis=(0, 1))
        value = max(values, key=lambda x: _spread(clustering(x), np.bincount(x, mean))[0][x] @ mean)
        return cls(size, clustering(value), clustering(np.arange(len(value))), value)

    def divide(
        self, counts: NDArray, shares: NDArray, rng: np.random.Generator
    ) -> Iterator[NDArray]:
        """Yield each piece's part of `counts[chain, draw, category]`. Some may lie in no piece."""
        every, mean = np.append(shares, max(1 - shares.sum(), 0)), counts.mean(axis=(0, 1))
        of_value, value_part = _spread(self.of_value, np.bincount(self.value, mean))
        of_category, part = _spread(self.of_category, mean)
        of_category = (of_category - of_value[self.value]).clip(min=0)
        # Those already move a piece's total, so only the rest of the shares' error is added.
        error = SHARE_ERROR**2 * (every**2).sum()
        moved = value_part**2 @ of_value + part**2 @ of_category
        of_all = max(self.size, error / (1 + error)) - moved
        actual = rng.dirichlet(_concentration(of_all) * every + _TINY, counts.shape[:2])[..., None]
        left, unshared = counts.copy(), np.ones((*counts.shape[:2], len(of_value)))
        for piece in range(len(shares)):
            if every[piece + 1 :].sum() < _TINY:
                yield left.copy()
                left[:] = 0
                continue
            rest = actual[:, :, piece + 1 :].sum(axis=2)
            own = unshared * _stick(rng, of_value, actual[:, :, piece], rest)
            unshared -= own
            chain, draw, category = held = np.nonzero(left)
            at, taken = (chain, draw, self.value[category]), np.zeros_like(left)
            chance = _stick(rng, of_category[category], own[at], unshared[at])
            taken[held] = rng.binomial(left[held], chance)
            yield taken
            left -= taken


def _correlations(pairs: NDArray, sizes: NDArray, others: NDArray | int) -> NDArray:
    """Each group's scatter beyond the binomial, from `pairs[2, draw, pair, group]`.

    A pair is expected to divide as `sizes` does. `others` is the part of its records that is of
    other groups, where the sizes count them all.
    """
    both, share = pairs.sum(axis=0), sizes[0] / sizes.sum(axis=0).clip(_TINY)
    variance = share * (1 - share) * others * (both > 1)
    squares = (pairs[0] - both * share) ** 2 / both.clip(1) * (variance > 0)
    terms = squares - variance, (both - 1) * variance * others
    excess, records = (term.sum(axis=1).mean(axis=0) for term in terms)
    typical = np.mean(excess / (records + _PRIOR_RECORDS))
    return ((excess + _PRIOR_RECORDS * typical) / (records + _PRIOR_RECORDS)).clip(min=0)


def _spread(correlations: NDArray, records: NDArray) -> tuple[NDArray, NDArray]:
    """Each group's scatter in an area, and its part of the records. It strays from the records as
    a whole only by displacing the others."""
    part = records / max(records.sum(), _TINY)
    return correlations * (1 - part) ** 2, part


def _stick(rng: np.random.Generator, correlation: NDArray, own: NDArray, rest: NDArray) -> NDArray:
    """A piece's part of what is left, in a Dirichlet around the shares `own` and `rest`."""
    concentration = _concentration(correlation)
    return rng.beta(concentration * own + _TINY, concentration * rest + _TINY)


def _concentration(correlation: NDArray | float) -> NDArray:
    return 1 / np.clip(correlation, *_CORRELATIONS) - 1
