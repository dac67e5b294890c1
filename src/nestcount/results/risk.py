"""Smoothed rates from a fit with a population, and change between two times."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nestcount.results.cases import Numbers, read_weights, require_positive
from nestcount.results.estimates import NEUTRAL, QUANTITY, cell_labels, region_summary
from nestcount.results.regions import Regions, gathered, region_draws, require_draws
from nestcount.results.selection import CategoryNames, Groups, Names, choose_groups, time_number
from nestcount.results.withholding import blank, withholding
from nestcount.store.posterior import Posterior
from nestcount.study.draws import INTERVAL, summarise_real, summed_draws
from nestcount.study.errors import NestcountError, unknown_name
from nestcount.study.variables import TIME

# Where nobody is at risk in one stratum of a standard, its cells' risks count equally.
_NOBODY = 1e-9


class Risks:
    """The risks of `groups[group, category]`, or their directly standardised risks.

    A risk is the events expected over those at risk. Categories that share a population, such as
    causes of death, count it once.
    """

    def __init__(
        self, posterior: Posterior, groups: NDArray, standard: Numbers | None = None
    ) -> None:
        require_draws(posterior)
        population = posterior.tables.population
        if population is None or posterior.risk is None:
            raise NestcountError(
                "Risk needs a fit of events with --population. For your own cases over this fit's "
                "counts, use rates or standardised_ratio."
            )
        self._draws, self._areas = posterior.risk, posterior.tables.areas
        self._people, self._stratum = population.counts.mean(axis=0), population.stratum
        strata, weights = np.ones((1, groups.shape[1]), bool), np.ones(1)
        if standard is not None:
            (_, strata), weights = read_weights(CategoryNames(posterior), standard, "standard")
        group, stratum = np.nonzero(csr_array(groups) @ (strata.T * weights))
        self._cells = groups[group] & strata[stratum]
        sums = np.bincount(group, weights[stratum], len(groups))
        entries = weights[stratum] / sums[group], (np.arange(len(group)), group)
        self._weights = csr_array(entries, shape=(len(group), len(groups)))
        cell, category = np.nonzero(self._cells)
        entries = np.ones(len(cell)), (self._stratum[category], cell)
        self._at_risk = csr_array(entries, shape=(self._people.shape[1], len(group))).sign()
        if (self._at_risk @ self._weights.sign()).max() > 1:
            raise NestcountError(
                "The population is not divided as the standard is. Give a standard by the "
                "population's own variables, or fit again with a finer population."
            )

    def population(self, regions: Regions) -> NDArray:
        """Those at risk, as `[region, group]`."""
        return regions.finest(self._areas) @ self._people @ self._at_risk @ self._weights.sign()

    def summary(self, regions: Regions) -> NDArray:
        """`[region, group, 6]`: population, mean, median, lower, upper and `p_exceeds`."""
        found = gathered((rows, _compared(x, self._overall)) for rows, x in self.draws(regions))
        return np.dstack([self.population(regions), found])

    @cached_property
    def _overall(self) -> NDArray:
        return next(self.draws(Regions.of_levels(self._areas)[-1]))[1]

    def draws(self, regions: Regions) -> Iterator[tuple[NDArray, NDArray]]:
        """Yield some regions' numbers and their `risk[draw, region, group]`; NaN for nobody's."""
        members, people = regions.finest(self._areas), self._people + _NOBODY
        at_risk, peopled = members @ people @ self._at_risk, self.population(regions) > 0
        for rows, events in summed_draws(
            self._draws, members, self._cells, people[:, self._stratum]
        ):
            rates = (events / at_risk[rows].clip(min=_NOBODY**2)).reshape(-1, events.shape[3])
            risks = (rates @ self._weights).reshape(-1, *peopled[rows].shape)
            yield rows, np.where(peopled[rows], risks, np.nan)


def change_summary(
    posterior: Posterior, regions: Regions, groups: NDArray, pairs: NDArray, of: str
) -> tuple[NDArray, NDArray]:
    """`[region, pair, 5]`: mean, median, lower, upper and `p_increase`, and which are withheld.

    `pairs[2, pair]` numbers the groups at the start and at the end.
    """
    start, end = pairs
    if of == "risk":
        batches = Risks(posterior, groups).draws(regions)
        found = gathered((rows, _compared(x[..., end] / x[..., start], 1)) for rows, x in batches)
        return found, np.zeros(found.shape[:2], bool)
    if of != "count":
        raise unknown_name("quantity", of, ["count", "risk"])
    if posterior.outcome is None:
        points = region_summary(posterior, regions, groups)[0]
        found = (points[:, end] - points[:, start]) * [1, np.nan, np.nan, np.nan, np.nan]
    else:
        found = gathered(
            (rows, _compared(np.concatenate(x[..., end] - x[..., start]), 0))
            for rows, x in region_draws(posterior, regions, groups)
        )
    ends = withholding(posterior).regions(regions, groups)
    withheld = ends[:, start] | ends[:, end]
    found[withheld] = np.nan
    return found, withheld


def risk(
    posterior: Posterior,
    regions: Regions,
    variables: Names = (),
    per: float = 1000,
    standard: Numbers | None = None,
) -> pd.DataFrame:
    require_positive(per)
    groups = choose_groups(posterior, None, variables or ())
    frame = cell_labels(regions, groups).drop(columns="level")
    found = Risks(posterior, groups.matrix, standard).summary(regions) * [1, per, per, per, per, 1]
    frame[["population", *INTERVAL, "p_exceeds"]] = found.reshape(len(frame), -1)
    frame.attrs[QUANTITY] = f"{'Risk' if standard is None else 'Standardised risk'} per {per:,.10g}"
    return frame


def change(
    posterior: Posterior,
    regions: Regions,
    start: object,
    end: object,
    variables: Names = (),
    of: str = "count",
) -> pd.DataFrame:
    queries = posterior.tables.queries
    numbers = [time_number(queries, time) for time in (start, end)]
    assert queries.time is not None
    start, end = (queries.time.values[number] for number in numbers)
    if start == end:
        raise NestcountError(f"A change needs two different times, and both are {start}.")
    groups = choose_groups(posterior, None, variables or ())
    groups = groups.take(np.flatnonzero(groups.labels[TIME].isin([start, end])))
    timeless = Groups(groups.labels.drop(columns=TIME), groups.matrix)
    rows = pd.DataFrame({"name": timeless.names, TIME: groups.labels[TIME]}).reset_index()
    both = rows[rows[TIME] == start].merge(rows[rows[TIME] == end], on="name")
    if both.empty:
        raise NestcountError(f"{start} and {end} share no values of these variables. Keep fewer.")
    pairs = both[["index_x", "index_y"]].to_numpy().T
    found, withheld = change_summary(posterior, regions, groups.matrix, pairs, of)
    frame = cell_labels(regions, timeless.take(pairs[0])).drop(columns="level")
    frame[[*INTERVAL, "p_increase"]] = found.reshape(len(frame), -1)
    words = (
        f"Risk in {end} over that in {start}" if of == "risk" else f"Change from {start} to {end}"
    )
    frame.attrs |= {QUANTITY: words, NEUTRAL: int(of == "risk")}
    return blank(frame, withheld, [])


def _compared(samples: NDArray, level: NDArray | float) -> NDArray:
    """The interval of `samples[draw, region, group]`, and the chance of being above `level`."""
    summary, above = summarise_real(samples), (samples > level).mean(axis=0)
    return np.dstack([summary, np.where(np.isnan(summary[..., 0]), np.nan, above)])
