"""Held-out validation: leave out some published cells, refit, and predict them.

The cells are a fifth of a level's rows or, in a rehearsal, the detail of the same job one level up.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

from nestcount.noise.scheme import Noise, by_law, possible_counts
from nestcount.store.posterior import Posterior
from nestcount.study.areas import Areas, Level
from nestcount.study.draws import walk_levels
from nestcount.study.errors import NestcountError
from nestcount.study.tables import HIDDEN, Bounds, Measurement, Study, Tables
from nestcount.validation.metrics import NOMINAL, clusters, randomised_pit
from nestcount.validation.mocks import ThinnedDraws, noise_of_draws

HIDDEN_SHARE = 0.2

# Every fit is scored on about as many draws. The next draw would fall outside all of them with a
# chance of about 1 / (DRAWS + 1), so that is the weight of the heavy tail which stands in for it.
DRAWS = 400
TAIL_WEIGHT = 1 / (DRAWS + 1)


def rows_to_hide(tables: Tables, level: int) -> int:
    return round(HIDDEN_SHARE * len(_published_rows(tables, level)))


def hide_rows(study: Study, level: str, seed: int) -> Study:
    """Remove a random fifth of a level's published rows, and every row that repeats one of them.

    An area of another geography that has the same units has the same records.
    """
    tables = study.tables
    index = tables.areas.index(level)
    published, size = _published_rows(tables, index), rows_to_hide(tables, index)
    if size == 0:
        raise NestcountError(f"{level} has {len(published)} published rows: too few to hold out.")
    chosen = np.random.default_rng(seed).choice(published, size, replace=False)
    regions = tables.areas.levels[index].members[chosen]
    hidden = [np.isin(range(len(x)), x.same_as(regions)[1]) for x in tables.areas.levels]
    return Study(without_cells(tables, [rows[:, None] for rows in hidden]))


def without_cells(tables: Tables, cells: list[NDArray]) -> Tables:
    """Make the `[level][area, query]` absent, in every reading and with their marks' ranges."""
    cells = [np.broadcast_to(x, table.shape) for x, table in zip(cells, tables.values, strict=True)]

    def hide(level: int, table: NDArray) -> NDArray:
        return np.where(cells[level], np.nan, table)

    def left(one: Bounds) -> Bounds:
        marked = cells[one.level] & (tables.values[one.level] == HIDDEN)
        return some_bounds(one, ~marked[one.area, one.query])

    return replace(
        tables,
        values=tuple(hide(*each) for each in enumerate(tables.values)),
        rereadings=tuple(each._replace(values=hide(*each)) for each in tables.rereadings),
        bounds=tuple(map(left, tables.bounds)),
    )


def some_bounds(bounds: Bounds, kept: NDArray) -> Bounds:
    fields = "area", "query", "at_least", "at_most"
    return bounds._replace(**{name: getattr(bounds, name)[kept] for name in fields})


def _published_rows(tables: Tables, level: int) -> NDArray:
    return np.flatnonzero(np.isfinite(tables.values[level]).any(axis=1))


def unseen_cells(seen: Tables, full: Tables, level: int) -> NDArray:
    return np.isnan(seen.values[level]) & np.isfinite(full.values[level])


def score_held_out(posterior: Posterior, full: Tables, level: str, seed: int) -> pd.DataFrame:
    """The mean count, 95% interval, log score and PIT of each cell that the fit did not see.

    The prediction is the noise law averaged over the draws, mixed with a little of a Cauchy
    distribution with the same centre and scale. `in_tail` marks the cells that mostly rest on it.
    Only cells that show a number are scored, so the prediction is given that it shows one.
    """
    index = full.areas.index(level)
    unseen = unseen_cells(posterior.study.tables, full, index)
    area, query = np.nonzero(unseen)
    published = full.values[index][unseen]
    rng = np.random.default_rng(seed)
    mass, below, centre, scale, ends, noise = _predict(posterior, index, unseen, published, rng)
    tail_below = _cauchy_cdf((published - 0.5 - centre) / scale)
    tail_mass = TAIL_WEIGHT * (_cauchy_cdf((published + 0.5 - centre) / scale) - tail_below)
    mass = (1 - TAIL_WEIGHT) * mass + tail_mass
    below = (1 - TAIL_WEIGHT) * below + TAIL_WEIGHT * tail_below
    return pd.DataFrame(
        {
            "method": posterior.settings.method,
            "level": level,
            "area": full.areas.levels[index].ids[area],
            "category": np.array(full.queries.names)[query],
            "cluster": clusters(full.areas, index)[area],
            "published": published,
            "mean": centre,
            "lower": ends[0],
            "upper": ends[1],
            "noise_variance": noise,
            "log_score": np.log(mass),
            "pit": randomised_pit(below, mass, rng),
            "in_tail": tail_mass > mass / 2,
            "converged": posterior.converged,
        }
    )


def _cauchy_cdf(z: NDArray) -> NDArray:
    return 0.5 + np.arctan(z) / np.pi


def _predict(
    posterior: Posterior, level: int, cells: NDArray, published: NDArray, rng: np.random.Generator
) -> list[NDArray]:
    """P(the published value) and P(less than it); the prediction's centre, scale and interval; and
    the mean square of the noise in it."""
    tables, query = posterior.study.tables, np.nonzero(cells)[1]
    draws = ThinnedDraws(posterior.counts, DRAWS)
    noises = noise_of_draws(posterior, draws.numbers)
    counts = _draws_of_cells(draws, tables, level, cells)
    laws = {x: [(law, own[query]) for law, own in by_law(x.laws(tables)[level])] for x in {*noises}}
    sums, values = np.zeros((2, len(published))), np.empty(counts.shape, np.float32)
    for true, noise, value in zip(counts, noises, values, strict=True):
        for law, own in laws[noise]:
            sums[0, own] += np.exp(law.log_pmf(published[own], true[own]))
            sums[1, own] += law.cdf(published[own] - 1, true[own])
            value[own] = law.simulate(true[own], rng)
    blank = (values == HIDDEN).sum(axis=0)
    shown = np.maximum(len(counts) - blank, 1)
    squares = np.sum((values - counts) ** 2, axis=0, where=values != HIDDEN) / shown
    # Blanks sort first. A cell that no draw would show has the interval of its counts.
    values = np.sort(np.where(blank == len(counts), counts, values), axis=0)
    first, ends = blank % len(counts), np.array([[1 - NOMINAL], [1 + NOMINAL]]) / 2
    ranks = first + np.ceil(ends * (len(counts) - first)).astype(int) - 1
    rounding_variance = 1 / 12
    scale = np.sqrt(
        counts.var(axis=0) + noises[0].variances(tables)[level][query] + rounding_variance
    )
    interval = np.take_along_axis(values, ranks, axis=0).astype(float)
    return [
        sums[0] / shown,
        (sums[1] - blank) / shown,
        counts.mean(axis=0),
        scale,
        interval,
        squares,
    ]


def _draws_of_cells(draws: ThinnedDraws, tables: Tables, level: int, cells: NDArray) -> NDArray:
    """`[draw, cell]`, for the cells that a mask `[area, query]` picks."""
    before = np.r_[0, cells.sum(axis=1).cumsum()]
    counts = np.empty((draws.shape[1], before[-1]), np.int32)
    for number, first, values in walk_levels(draws, tables):
        if number == level:
            stop = first + values.shape[2]
            counts[:, before[first] : before[stop]] = values[0][:, cells[first:stop]]
    return counts


# Scores are means over cells, and this many finest areas measure them well enough.
MOST_UNITS = 4000
FEWEST_TO_REHEARSE = 10


class Rehearsal(NamedTuple):
    """A study whose units are a middle level's areas, without their detail and with it."""

    seen: Tables
    full: Tables


def rehearse(
    tables: Tables, counts: NDArray, noise: Noise, rng: np.random.Generator
) -> Rehearsal | None:
    """Take the first level that shows more than the finest table does, and hold out that detail.

    The level must keep what the finest table shows, and some larger area must show the detail.
    Where no table has those cells, they are published under the law from `counts`, a draw of the
    fit. There is no rehearsal without such a level, of enough areas.
    """
    spine, levels = tables.areas.spine, tables.areas.levels
    published = [~np.isnan(tables.values[level]).all(axis=0) for level in spine]
    finest = next((own for own in published if own.any()), published[0])
    unpublished = ~_implied(tables, finest, rng)
    for place, level in enumerate(spine[:-1]):
        detail = unpublished & np.isfinite(tables.values[level]).any(axis=0)
        if len(levels[level]) < FEWEST_TO_REHEARSE or not detail.any():
            continue
        wanted = [np.full(table.shape, np.nan) for table in tables.values]
        wanted[level][:, finest] = 0
        wanted[-1][:, detail & ~np.any(published[place + 1 :], axis=0)] = 0
        made = noise.publish(counts, replace(tables.with_values(wanted), rereadings=()), rng).values
        filled = (np.where(np.isnan(a), b, a) for a, b in zip(tables.values, made, strict=True))
        full = restrict(tables.with_values(filled), level, np.arange(len(levels[level])))
        seen = without_cells(full, [~finest, *np.zeros(len(full.values) - 1, dtype=bool)])
        # The detail of an only child shows in its parent's row.
        alone = np.diff(full.areas.levels[1].starts)[full.areas.parents(0)] == 1
        unscored = alone[:, None] | ~(detail | finest)
        return Rehearsal(
            seen, without_cells(full, [unscored, *np.zeros(len(spine) - place - 1, bool)])
        )
    return None


def _implied(tables: Tables, shown: NDArray, rng: np.random.Generator) -> NDArray:
    """The queries that follow from those `shown`: no change that keeps these moves them."""
    members = tables.queries.members.astype(float)
    change = rng.normal(size=members.shape[1])
    change -= scipy.sparse.linalg.lsqr(members[shown], members[shown] @ change, atol=0, btol=0)[0]
    return shown | (abs(members @ change) < 1e-7)


def sample_units(tables: Tables, rng: np.random.Generator) -> NDArray:
    """The units of random areas of the largest level with a table, up to about `MOST_UNITS`.

    All are kept if geographies cross, or if the whole study's row shows what no other does.
    """
    published = [~np.isnan(table).all(axis=0) for table in tables.values]
    if not tables.areas.nested or (published[-1] > np.any(published[:-1], axis=0)).any():
        return np.arange(len(tables.areas))
    top = tables.areas.levels[np.flatnonzero(np.any(published[:-1], axis=1))[-1]]
    order = rng.permutation(len(top))
    sizes = np.diff(top.starts)[order]
    return np.flatnonzero(np.isin(top.of_finest, order[sizes.cumsum() - sizes < MOST_UNITS]))


def restrict(tables: Tables, base: int, chosen: NDArray) -> Tables:
    """The study whose units are the `chosen` areas of a nested level, with the nested levels above.

    An area that loses some of its units loses its row and its bounds.
    """
    areas, members = tables.areas, tables.areas.levels[base].members[chosen]
    inside, firsts = members.sum(axis=0) > 0, areas.levels[base].firsts[chosen]
    numbers = {old: new for new, old in enumerate(areas.spine[areas.spine.index(base) :])}
    levels, kept, whole = [], {}, {}
    for old in numbers:
        level = areas.levels[old]
        kept[old], of_finest = np.unique(level.of_finest[firsts], return_inverse=True)
        whole[old] = level.sum(~inside) == 0
        levels.append(Level(level.name, level.ids[kept[old]], of_finest.astype(np.int32)))

    def rows(old: int, values: NDArray) -> NDArray:
        return np.where(whole[old][:, None], values, np.nan)[kept[old]]

    bounds = [some_bounds(x, whole[x.level][x.area]) for x in tables.bounds if x.level in numbers]
    bounds = [
        x._replace(level=numbers[x.level], area=np.searchsorted(kept[x.level], x.area))
        for x in bounds
    ]
    if base:
        area, query = np.nonzero(members @ possible_counts(tables) == 0)
        bounds.append(Bounds(0, area, query, *np.zeros((2, len(area)))))
    if (population := tables.population) is not None:
        population = population._replace(counts=np.stack([members @ x for x in population.counts]))
    return Tables(
        _mean_attributes(areas, members, tuple(levels), keeps_share=not base),
        tables.queries,
        tuple(rows(old, tables.values[old]) for old in numbers),
        tuple(Measurement(numbers[n], rows(n, x)) for n, x in tables.rereadings if n in numbers),
        tuple(one for one in bounds if len(one.area)),
        population,
    )


def _mean_attributes(
    areas: Areas, members: scipy.sparse.csr_array, levels: tuple[Level, ...], keeps_share: bool
) -> Areas:
    """Each new unit has the mean of its old units' numbers, and the commonest of their classes."""
    owner, unit = members.nonzero()

    def typical(column: pd.Series) -> pd.Series:
        column = column.iloc[unit].reset_index(drop=True)
        if column.dtype.kind == "f":
            return column.groupby(owner).mean()
        alike = column.groupby([owner, pd.factorize(column)[0]]).transform("size")
        return column[alike.groupby(owner).idxmax()].reset_index(drop=True)

    def gathered(values: NDArray | None) -> NDArray | None:
        if values is None:
            return None
        return pd.DataFrame(values).apply(typical).to_numpy().reshape(-1, *values.shape[1:])

    covariates = {name: typical(column) for name, column in areas.covariates.items()}
    return Areas(
        levels,
        pd.DataFrame(covariates, index=range(members.shape[0])),
        gathered(areas.xy),
        gathered(areas.residential),
        gathered(areas.share) if keeps_share else None,
    )
