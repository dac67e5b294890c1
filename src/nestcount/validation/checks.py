"""Posterior predictive checks: would the fitted model publish tables like the real ones?

Given a draw, a column's cells hold different records and get independent noise. So each statistic's
mean and variance follow from the law, and no table has to be simulated.
"""

from collections.abc import Mapping
from math import lcm

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nestcount.noise.law import Law
from nestcount.noise.listed_pairs import sheet_laws
from nestcount.numerics.compiled import kernel
from nestcount.store.posterior import Posterior
from nestcount.study.draws import walk_levels
from nestcount.study.flows import Sheet, entries
from nestcount.study.tables import HIDDEN, Tables
from nestcount.validation.mocks import ThinnedDraws, noise_of_draws, without_unexplained_blanks

DRAWS = 100
Z_LIMIT = 2.5
SMALL_VALUES = range(9)
HISTOGRAM = tuple(f"showing_{value}" for value in SMALL_VALUES)
STATISTICS = ("sum", "nonzero", *HISTOGRAM, "hidden")


def predictive_checks(posterior: Posterior) -> pd.DataFrame:
    """Statistics of each level and category, as published and as the draws would publish them."""
    draws = ThinnedDraws(posterior.counts, DRAWS)
    noises = noise_of_draws(posterior, draws.numbers)
    tables = without_unexplained_blanks(posterior.study.tables.without_region_row(), noises[0])
    of_noise = {noise: noise.laws(tables) for noise in set(noises)}
    laws = np.array([of_noise[noise] for noise in noises], dtype=object)
    mean, variance = _replicate(draws, tables, laws)
    names = [[posterior.settings.method], tables.areas.names, tables.queries.names, STATISTICS]
    checks = pd.DataFrame(
        {
            "published": np.array([column_statistics(table) for table in tables.values]).ravel(),
            "replicated_mean": mean.ravel().round(3),
            "replicated_sd": np.sqrt(variance).ravel().round(3),
        },
        pd.MultiIndex.from_product(names, names=["method", "level", "category", "statistic"]),
    )
    present = np.array([~np.isnan(table).all(axis=0) for table in tables.values])
    hides = np.array([[bool(law.hides) for law in level] for level in laws[0]])
    applies = hides[..., None] | (np.array(STATISTICS) != "hidden")
    return checks[(present[..., None] & applies).ravel()].reset_index()


def z_scores(checks: pd.DataFrame) -> pd.Series:
    """How many predictive standard deviations each published value lies above its replicates."""
    return ((checks["published"] - checks["replicated_mean"]) / checks["replicated_sd"]).fillna(0)


def column_statistics(table: NDArray) -> NDArray:
    """`[query, statistic]`. Absent cells count for nothing, hidden ones only as hidden."""
    columns = np.ascontiguousarray(table.T, dtype=np.float64)
    shown = np.isfinite(columns)
    tests = [shown & (columns != 0), *(columns == value for value in (*SMALL_VALUES, HIDDEN))]
    tallies = (np.count_nonzero(test, axis=1) for test in tests)
    return np.column_stack([columns.sum(axis=1, where=shown), *tallies])


def _replicate(draws: ThinnedDraws, tables: Tables, laws: NDArray) -> tuple[NDArray, NDArray]:
    """Each `[level, query, statistic]`'s mean and variance, given `laws[draw, level, query]`."""
    which, distinct = pd.factorize(laws.ravel())
    which = which.reshape(laws.shape)
    # From `start` on, every law treats counts that are `period` apart alike.
    start = max(_repeats_from(law) + law.reach for law in distinct) + len(SMALL_VALUES)
    period = lcm(*(law.period for law in distinct))
    moments = np.array([cell_moments(law, np.arange(start + period)) for law in distinct])
    sums = np.zeros((len(tables.values), len(laws), len(tables.queries), moments.shape[-1]))
    for level, first, values in walk_levels(draws, tables):
        present = ~np.isnan(tables.values[level][first : first + values.shape[2]])
        if present.any():
            counts = np.ascontiguousarray(values[0], dtype=np.int64)
            _add_moments(sums[level], counts, present, which[:, level].copy(), moments, start)
    means, variances = np.split(sums, 2, axis=-1)
    return means.mean(axis=1), variances.mean(axis=1) + means.var(axis=1, ddof=1)


def _repeats_from(law: Law) -> int:
    return max(len(law.log_table), law.hides.stop)


def cell_moments(law: Law, true: NDArray) -> NDArray:
    """For each true count, the mean of what its cell adds to each statistic, then the variance."""
    chances = np.exp(law.log_pmf([*SMALL_VALUES, HIDDEN], true[:, None]))
    chances[:, -1] *= bool(law.hides)
    chances = np.column_stack([1 - chances[:, 0] - chances[:, -1], chances]).clip(0, 1)

    start = _repeats_from(law)
    own = np.arange(start + law.period)[:, None]
    values = own + np.arange(-law.reach, law.reach + 1)
    shown = np.exp(law.log_pmf(values, own))
    mean = (shown * values).sum(axis=1)
    variance = (shown * (values - mean[:, None]) ** 2).sum(axis=1)
    variance += np.exp(law.log_pmf(HIDDEN, own[:, 0])) * bool(law.hides) * mean**2
    like = np.minimum(true, start + (true - start) % law.period)
    return np.column_stack(
        [mean[like] + true - like, chances, variance[like], chances * (1 - chances)]
    )


@kernel
def _add_moments(
    sums: NDArray, counts: NDArray, present: NDArray, law: NDArray, moments: NDArray, start: int
) -> None:
    period = moments.shape[1] - start
    for draw, area, query in np.ndindex(counts.shape):
        if present[area, query]:
            count = counts[draw, area, query]
            like = count if count < start else start + (count - start) % period
            number = law[draw, query]
            for moment in range(moments.shape[2]):
                sums[draw, query, moment] += moments[number, like, moment]
            sums[draw, query, 0] += count - like


def flow_checks(posterior: Posterior, draws: Mapping[int, csr_array]) -> pd.DataFrame:
    """In the columns of `checks.csv`: `level` is the origins', and `category` the destinations'."""
    tables, noises = posterior.flow_tables, noise_of_draws(posterior, list(draws))
    laws, frames = {noise: sheet_laws(tables, noise) for noise in set(noises)}, []
    for number, sheet in enumerate(tables.sheets):
        block, hides = sheet.block, bool(laws[noises[0]][number].hides)
        if not hides:
            sheet = sheet._replace(values=np.where(sheet.values == HIDDEN, np.nan, sheet.values))
        moments = [
            _moments(sheet, block.sum(draw), laws[noise][number])
            for draw, noise in zip(draws.values(), noises, strict=True)
        ]
        zeros = sheet.size - np.count_nonzero(~np.isnan(sheet.values))
        listed, zero = (column_statistics(x[:, None])[0] for x in (sheet.values, np.zeros(1)))
        means, variances = np.split(np.array(moments), 2, axis=1)
        columns = {
            "method": posterior.settings.method,
            "level": block.origins.name,
            "category": f"to {block.destinations.name}",
            "statistic": STATISTICS,
            "published": listed + zeros * zero,
            "replicated_mean": means.mean(axis=0).round(3),
            "replicated_sd": np.sqrt(variances.mean(axis=0) + means.var(axis=0, ddof=1)).round(3),
        }
        frames.append(pd.DataFrame(columns).iloc[: None if hides else -1])
    return pd.concat(frames, ignore_index=True)


def _moments(sheet: Sheet, sums: csr_array, law: Law) -> NDArray:
    cells, counts = entries(sums)
    true, tally = np.unique(counts[~np.isnan(sheet.at(cells))], return_counts=True)
    return np.r_[sheet.size - tally.sum(), tally] @ cell_moments(law, np.r_[0, true])
