"""Rates and standardised ratios of known cases over uncertain denominators.

In each draw of the denominators, chance in the cases has the gamma limits of Fay and Feuer (1997).
For a plain count, those are the exact Poisson limits.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray
from scipy.special import expit, gammaincinv, gammaln, ndtr, ndtri

from nestcount.readers.words import some
from nestcount.results.cases import Cases, Numbers, read_weights, require_positive
from nestcount.results.estimates import NEUTRAL, QUANTITY, published
from nestcount.results.regions import Regions, gathered, region_draws
from nestcount.results.selection import Groups, Names, one_group
from nestcount.results.withholding import blank, withholding
from nestcount.study.draws import INTERVAL, QUANTILES, summarise_real
from nestcount.study.errors import NestcountError, caution, unknown_name
from nestcount.study.queries import TOTAL

# Evenly spaced quantiles stand in for random gamma numbers. Of this many, two fall on the limits.
_SAMPLES, _TAIL = 1020, 25
_SCORES = ndtri((np.arange(_SAMPLES) + 0.5) / _SAMPLES)
_NODES = ndtri(QUANTILES[2]) * np.arange(-34, 35) / 20
# Multiples of the golden ratio pair those quantiles evenly with the draws.
_PAIRING = np.arange(_SAMPLES) * (np.sqrt(5) - 1) / 2 % 1
# The 99% point of the likelihood ratio for zero inflation, which lies on a boundary.
_IMPLAUSIBLE = 5.41
# Areas in which so many cases are expected would seldom have none among them.
_SOME_CASES = 3

# From a region's `cases[stratum]` and `records[draw, stratum]`: what one case of each stratum adds
# to its rate, in each draw, and the cases in those strata.
Steps = Callable[[NDArray, NDArray], tuple[NDArray, NDArray]]


def rates(
    cases: Cases,
    category: Names | None,
    per: float,
    threshold: float | None,
    case_variation: bool,
    unlisted: str | None,
) -> pd.DataFrame:
    """A row for each region and denominator that the cases list, in their order."""
    require_positive(per)
    posterior = cases.names.posterior
    if cases.labels and category is None:
        groups, labels = cases.labels, np.arange(len(cases.labels.matrix))
    else:
        groups = cases.names.groups(one_group(TOTAL if category is None else category))
        labels = _place_labels(cases.strata, groups) if cases.labels else np.zeros(1, int)
    listed = cases.listed
    if unlisted == "zero":
        listed = np.vstack([listed, np.argwhere(_left_out(cases)[:, None] & (labels >= 0))])
    listing, region = cases.gather.T.tocsr()[listed[:, 0]].nonzero()
    group = labels[listed[listing, 1]]
    pairs = pd.DataFrame({"region": region, "group": group})[group >= 0].drop_duplicates()
    if pairs.empty:
        raise NestcountError("None of the cases are in these regions and categories.")
    row, kept = pd.factorize(pairs["region"].to_numpy())
    regions, group = cases.regions.take(kept), pairs["group"].to_numpy()
    if unlisted or (cases.gather[kept] @ _left_out(cases)).any():
        cases = _completed(cases, unlisted)
    counts = cases.gather[kept] @ _add_columns(cases.counts, labels, len(groups.matrix))
    limit = np.inf if threshold is None else threshold

    def summary(own: NDArray, records: NDArray) -> NDArray:
        p_zero = (records == 0).mean(axis=0)
        steps = per / np.where(records > 0, records, np.where((p_zero == 1) & (own > 0), 1, np.nan))
        found = [_interval(steps[:, [n]], own[[n]], limit, case_variation) for n in range(len(own))]
        return np.array([[*x[:4], p, x[4]] for x, p in zip(found, p_zero, strict=True)])

    found = _each_region(cases, regions, counts, groups.matrix, summary)[row, group]
    frame = pd.DataFrame(
        {
            "level": regions.name,
            "area": list(regions.ids[row]),
            "category": list(np.array(groups.names, object)[group]),
            "cases": counts[row, group],
            "published_denominator": published(posterior.tables, regions, groups.matrix)[
                row, group
            ],
        }
    )
    columns = [*INTERVAL, "p_zero_denominator", "p_exceeds"][: 5 if threshold is None else 6]
    frame[columns] = found[:, : len(columns)]
    frame.attrs[QUANTITY] = f"Cases per {per:,.10g}"
    return blank(frame, withholding(posterior).regions(regions, groups.matrix)[row, group], columns)


def standardised_ratio(
    cases: Cases, reference: Numbers | None, unlisted: str | None
) -> pd.DataFrame:
    """Cases over those expected at the reference's rates."""
    labels, given = cases.strata, None
    if reference is not None:
        given = read_weights(cases.names, reference, "reference")
        missing = labels.matrix @ ~given[0].matrix.any(axis=0)
        if cases.labels and missing.any():
            raise _not_covered(labels, missing, "reference")
    cases = _completed(cases, unlisted)
    strata, rates = (
        (given[0], given[1][None]) if given else (labels, _own_rates(cases, labels, cases.counts))
    )

    def steps(own: NDArray, records: NDArray) -> tuple[NDArray, NDArray]:
        expected = (records * rates).sum(axis=1)
        if own.sum() > 0 and not records.any():
            expected = np.broadcast_to(rates.mean(axis=1), expected.shape)  # Cases need a record.
        return 1 / np.where(expected > 0, expected, np.nan)[:, None], own.sum(keepdims=True)

    frame = _standardised(cases, labels, cases.counts, strata, rates, steps, 1.0)
    frame.attrs |= {QUANTITY: "Standardised ratio", NEUTRAL: 1}
    return frame


def standardised_rate(
    cases: Cases, standard: Numbers, per: float, unlisted: str | None
) -> pd.DataFrame:
    """The rate that each region would have if its population were the standard."""
    require_positive(per)
    strata, weights = read_weights(cases.names, standard, "standard")
    weights, stratum = per * weights / weights.sum(), _place_labels(cases.strata, strata)
    if (stratum < 0).any():
        raise _not_covered(cases.strata, stratum < 0, "standard")
    cases = _completed(cases, unlisted)
    counts = _add_columns(cases.counts, stratum, len(weights))
    rates, empty = _own_rates(cases, strata, counts), []

    def steps(own: NDArray, records: NDArray) -> tuple[NDArray, NDArray]:
        at_risk = np.maximum(records, own > 0)
        empty.append(((at_risk == 0) @ weights).mean() > 0.05 * per and at_risk.any())
        nobody = np.where(at_risk.any(axis=1, keepdims=True), np.inf, np.nan)
        return weights / np.where(at_risk > 0, at_risk, nobody), own

    frame = _standardised(cases, strata, counts, strata, rates, steps, rates @ weights)
    if any(empty):
        caution(
            f"In {sum(empty):,} of the {len(empty):,} areas, categories with over 5% of the "
            "standard's weight are empty. They add nothing, so those rates are too low. Use "
            "broader categories, larger areas or the standardised ratio."
        )
    frame.attrs[QUANTITY] = f"Standardised rate per {per:,.10g}"
    return frame


def _standardised(
    cases: Cases,
    labels: Groups,
    counts: NDArray,
    strata: Groups,
    rates: NDArray,
    steps: Steps,
    threshold: NDArray | float,
) -> pd.DataFrame:
    """`counts[area, label]` are the cases, and `rates[draw, stratum]` give those expected."""
    regions, counts = cases.regions, cases.gather @ counts
    both = strata.matrix if labels is strata else np.vstack([labels.matrix, strata.matrix])

    def summary(own: NDArray, records: NDArray) -> NDArray:
        records = records[:, -len(strata.matrix) :]
        expected = (records * rates).sum() / len(records)
        return np.append(expected, _interval(*steps(own, records), threshold))

    columns = ["expected", *INTERVAL, "p_exceeds"]
    frame = pd.DataFrame({"area": list(regions.ids), "cases": counts.sum(axis=1)})
    frame[columns] = _each_region(cases, regions, counts, both, summary)
    withheld = withholding(cases.names.posterior).regions(regions, strata.matrix)
    return blank(frame, withheld.any(axis=1), columns)


def _each_region(
    cases: Cases,
    regions: Regions,
    counts: NDArray,
    groups: NDArray,
    summary: Callable[[NDArray, NDArray], NDArray],
) -> NDArray:
    """Summarise each region's `counts[group]` and `records[draw, group]`. Warn of too few."""
    short: list[tuple[NDArray, Any]] = []
    batches = []
    for rows, values in region_draws(cases.names.posterior, regions, groups):
        # NumPy is several times faster with each cell's draws side by side in memory.
        records = values.reshape(-1, *values.shape[2:]).transpose(1, 2, 0).astype(float, "C").mT
        short.append((rows, (counts[rows, None] > records[..., : counts.shape[1]]).any(axis=2)))
        batches.append((rows, np.array([*map(summary, counts[rows], records)])))
    if (lacking := gathered(short)).any():
        caution(
            f"{lacking.any(axis=0).mean():.1%} of the draws have more cases than people (or "
            f"whatever the tables count) somewhere: in {some(regions.ids[lacking.any(axis=1)])}. "
            "If each can be a case only once, give the cases to the fit as --bounds and fit "
            "again; nestcount export --what bounds makes that file from any table of cases. If "
            "cases can recur, nothing is wrong."
        )
    return gathered(batches)


def _interval(
    steps: NDArray, cases: NDArray, threshold: NDArray | float, chance: bool = True
) -> NDArray:
    """The mean, median, limits and chance of exceeding, of `steps[draw, stratum] @ cases`.

    Draws with a missing step are set aside. The mean and median are of the rate as it was counted.
    """
    rate = steps @ cases
    draws = np.argsort(rate)[: np.isfinite(rate).sum()]
    if not len(draws):
        return np.full(5, np.nan)
    threshold = np.broadcast_to(threshold, rate.shape)[draws]
    rate = rate[draws]
    if not chance:
        return np.append(summarise_real(rate), (rate > threshold).mean())
    paired = (_PAIRING * len(rate)).astype(int)
    variance, largest = (steps**2 @ cases)[draws], steps.max(axis=1)[draws]
    low = rate[paired] * _gamma(rate, variance)
    high = (rate + largest)[paired] * _gamma(rate + largest, variance + largest**2)
    limits = np.partition(low, _TAIL)[_TAIL], np.partition(high, -_TAIL - 1)[-_TAIL - 1]
    return np.array(
        [rate.mean(), rate[(len(rate) - 1) // 2], *limits, (low > threshold[paired]).mean()]
    )


def _gamma(mean: NDArray, variance: NDArray) -> NDArray | float:
    """Quantiles of the gamma that has these moments' average shape, and a mean of 1."""
    return _unit_gamma(float(f"{np.mean(mean**2 / variance):.4g}")) if variance.all() else 0.0


@lru_cache(maxsize=512)
def _unit_gamma(shape: float) -> NDArray:
    return np.interp(_SCORES, _NODES, gammaincinv(shape, ndtr(_NODES))) / shape


def _left_out(cases: Cases) -> NDArray:
    return np.bincount(cases.listed[:, 0], minlength=len(cases.counts)) == 0


def _completed(cases: Cases, unlisted: str | None) -> Cases:
    """Settle what the areas that are left out have. By default it is 0, if that is plausible."""
    if unlisted not in (None, "zero", "unknown"):
        raise unknown_name("value of unlisted", unlisted, ["zero", "unknown"])
    absent = _left_out(cases)
    if unlisted == "unknown":
        return replace(cases, counts=np.where(absent[:, None], np.nan, cases.counts))
    if unlisted is None and absent.any():
        words = f"The cases do not list {cases.areas.name} {some(cases.areas.ids[absent])}"
        if not _plausibly_none(cases, absent):
            raise NestcountError(
                f"{words}, and it is not plausible that so many people had none. If their cases "
                'are not known, give unlisted="unknown" (--unlisted unknown). If they truly had '
                'none, give unlisted="zero" (--unlisted zero).'
            )
        caution(f'{words}, which are taken to have none. If not known, give unlisted="unknown".')
    return cases


def _plausibly_none(cases: Cases, absent: NDArray) -> bool:
    """A test for more zeros than a negative binomial gives, with risks that vary up to 100%."""
    groups = (cases.labels or cases.names.groups(TOTAL)).matrix
    batches = region_draws(cases.names.posterior, cases.areas, groups)
    known = np.isfinite(cases.counts).all(axis=1)
    people = gathered((rows, x.mean(axis=(0, 1))) for rows, x in batches)[known]
    counts, absent = cases.counts[known], absent[known]
    expected = people @ (counts.sum(axis=0) / people[~absent].sum(axis=0).clip(min=1))
    total = counts.sum(axis=1)
    if (total[~absent] == 0).any():
        return expected[absent].sum() < _SOME_CASES  # A list that has zeros would have had these.

    def deviance(point: NDArray) -> float:
        mean, shape, gone = (expected + 1e-3) * np.exp(point[0]), np.exp(point[1]), expit(point[2])
        zero = -shape * np.log1p(mean / shape)
        others = gammaln(total + shape) - gammaln(shape) - total * np.log1p(shape / mean)
        own = np.log1p(-gone) + zero + others
        return -2 * np.where(absent, np.logaddexp(np.log(gone), own), own).sum()

    plain, inflated = (
        scipy.optimize.minimize(
            deviance, [0, 2, min(most, 0)], bounds=[(-12, 3), (0, 7), (-25, most)]
        ).fun
        for most in (-25, 12)
    )
    return plain - inflated < _IMPLAUSIBLE


def _own_rates(cases: Cases, strata: Groups, counts: NDArray) -> NDArray:
    """`[draw, stratum]`: cases per record, over the areas whose cases are known."""
    known = np.flatnonzero(np.isfinite(counts).all(axis=1))
    if not len(known):
        raise NestcountError("Every area has an empty count of cases. Write 0 where there is none.")
    batches = region_draws(cases.names.posterior, cases.areas.take(known), strata.matrix)
    records = np.reshape(sum(values.sum(axis=2) for _, values in batches), (-1, counts.shape[1]))
    return np.asfortranarray(counts[known].sum(axis=0) / records.clip(min=1))


def _place_labels(labels: Groups, groups: Groups) -> NDArray:
    """The group that holds each label, or -1 if none has any of it."""
    shared = labels.matrix.astype(float) @ groups.matrix.T
    for label, group in np.argwhere((shared > 0) & (shared < labels.matrix.sum(1, keepdims=True))):
        raise NestcountError(
            f"The cases in {labels.names[label]!r} cannot be divided between "
            f"{groups.names[group]!r} and the rest. Use categories at least as broad as the cases'."
        )
    return np.where(shared.any(axis=1), shared.argmax(axis=1), -1)


def _add_columns(counts: NDArray, group_of: NDArray, groups: int) -> NDArray:
    return np.column_stack([counts[:, group_of == group].sum(axis=1) for group in range(groups)])


def _not_covered(labels: Groups, missing: NDArray, what: str) -> NestcountError:
    return NestcountError(
        f"The {what} does not cover {some(np.array(labels.names)[missing])}, which the cases have. "
        f"Add them to the {what}, or leave those rows out of the cases."
    )
