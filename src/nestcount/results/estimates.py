"""Tables of estimates: counts with intervals, exceedance probabilities and covariates' effects."""

import re
from collections.abc import Sequence
from functools import partial
from typing import cast
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import ndtri

from nestcount.results.regions import (
    Regions,
    gathered,
    region_draws,
    require_draws,
    same_queries,
    table_cells,
)
from nestcount.results.selection import Groups, all_groups
from nestcount.results.withholding import Determined, Withholding, blank, withholding
from nestcount.sampler.outcome import Outcome
from nestcount.store.posterior import Posterior
from nestcount.study.areas import Areas
from nestcount.study.draws import (
    INTERVAL,
    QUANTILES,
    SUMMARIES,
    summarise,
    summarise_real,
    walk_levels,
)
from nestcount.study.errors import NestcountError
from nestcount.study.queries import TOTAL
from nestcount.study.tables import HIDDEN, Tables
from nestcount.study.variables import TIME

# Entries in a frame's `attrs`: which regions its rows are, what it measures, and the value of that
# which means no difference.
REGIONS, QUANTITY, NEUTRAL = "nestcount_regions", "nestcount_quantity", "nestcount_neutral"

# `summary[region, group, SUMMARIES]`, which is NaN where `withheld[region, group]`.
Summary = tuple[NDArray, NDArray]
_LAST: WeakKeyDictionary[Posterior, tuple[NDArray, list[Summary]]] = WeakKeyDictionary()


def estimates(posterior: Posterior, groups: Groups | None = None) -> pd.DataFrame:
    """The rows of `estimates.csv`, by level, area and group. What a method lacks is left empty."""
    tables = posterior.tables
    matrix = (groups or all_groups(tables.queries)).matrix
    return _all_levels(tables, posterior.outcome, groups, level_summaries(posterior, matrix))


def point_estimates(
    tables: Tables, counts: NDArray, sd: list[NDArray] | None, noise: str
) -> pd.DataFrame:
    """The same for a point estimate that is not stored."""
    matrix = all_groups(tables.queries).matrix
    rule, levels = Withholding(tables, Determined(tables, noise)), Regions.of_levels(tables.areas)
    summaries = [_point_summary(rule, counts, sd, x, matrix) for x in levels]
    return _all_levels(tables, None, None, summaries)


def region_estimates(posterior: Posterior, regions: Regions, groups: Groups | None) -> pd.DataFrame:
    summary = region_summary(
        posterior, regions, (groups or all_groups(posterior.tables.queries)).matrix
    )
    return _frame(posterior.tables, posterior.outcome, regions, groups, summary)


def level_summaries(posterior: Posterior, groups: NDArray) -> list[Summary]:
    """For `groups[group, category]` at every level and the root, in one pass over the draws.

    The last answer is kept, since a fit's table and its page ask for the same.
    """
    if posterior not in _LAST or not np.array_equal(_LAST[posterior][0], groups):
        _LAST[posterior] = groups, _level_summaries(posterior, groups)
    return _LAST[posterior][1]


def _level_summaries(posterior: Posterior, groups: NDArray) -> list[Summary]:
    tables, levels = posterior.tables, posterior.tables.areas.levels
    if posterior.outcome is None:
        return [region_summary(posterior, x, groups) for x in Regions.of_levels(tables.areas)]
    summaries = [np.empty((len(level), len(groups), len(SUMMARIES))) for level in levels]
    for level, first, values in walk_levels(posterior.counts, tables, groups):
        summaries[level][first : first + values.shape[2]] = summarise(values)
    return [
        _emptied(
            one, withholding(posterior).sums(level.members, groups, one[..., 2] == one[..., 3])
        )
        for level, one in zip(levels, summaries, strict=True)
    ]


def region_summary(posterior: Posterior, regions: Regions, groups: NDArray) -> Summary:
    if posterior.outcome is None:
        point = posterior.draw(0, 0), posterior.sd
        return _point_summary(withholding(posterior), *point, regions, groups)
    summary = gathered((rows, summarise(x)) for rows, x in region_draws(posterior, regions, groups))
    return _emptied(summary, withholding(posterior).regions(regions, groups))


def exceedance(
    posterior: Posterior, regions: Regions, threshold: float, parts: Groups, wholes: Groups | None
) -> pd.DataFrame:
    """The probability that each part, or its share of its whole, is above the threshold."""
    if wholes and not parts.labels.filter([TIME]).equals(wholes.labels.filter([TIME])):
        raise NestcountError("The category and share_of must be of the same times.")
    matrix = np.vstack([parts.matrix, wholes.matrix]) if wholes else parts.matrix
    size = len(parts.matrix)

    def probability(values: NDArray) -> NDArray:
        divisor = np.where(values[..., size:] > 0, values[..., size:], np.inf) if wholes else 1
        return (values[..., :size] / divisor > threshold).mean(axis=(0, 1))

    found = gathered((rows, probability(x)) for rows, x in region_draws(posterior, regions, matrix))
    frame = cell_labels(regions, parts).assign(p_exceeds=found.ravel())
    frame.attrs[QUANTITY] = f"Probability of exceeding {threshold:g}"
    withheld = withholding(posterior).regions(regions, matrix).reshape(len(found), -1, size)
    return blank(frame, withheld.any(axis=1), ["p_exceeds"])


def cell_labels(regions: Regions, groups: Groups) -> pd.DataFrame:
    """`level`, `area` and the groups' labels, with a row for each group in each region."""
    region, group = np.divmod(np.arange(len(regions.ids) * len(groups.matrix)), len(groups.matrix))
    labels = {name: column.array.take(group) for name, column in groups.labels.items()}
    return pd.DataFrame(
        {"level": regions.name, "area": pd.Index(regions.ids).take(region), **labels}
    )


def with_names(frame: pd.DataFrame, areas: Areas, names: NDArray | None) -> pd.DataFrame:
    """Add the place names of a frame's areas, if these or any of the study's have names."""
    if names is not None:
        return frame.assign(name=np.repeat(names, len(frame) // len(names)))
    named = any(level.names is not None for level in areas.levels)
    return frame.assign(name="") if named else frame


def published(tables: Tables, regions: Regions, groups: NDArray) -> NDArray:
    """The agency's number for each `[region, group]`, or NaN unless it shows that very cell."""
    values = table_cells(tables, regions, groups, tables.values)
    return np.where(np.isfinite(values), values, np.nan)


def _point_summary(
    rule: Withholding, counts: NDArray, sd: list[NDArray] | None, regions: Regions, groups: NDArray
) -> Summary:
    """The point is the `mean`. Only the study's own cells have standard errors, for an interval."""
    tables = rule.tables
    summary = np.full((len(regions.ids), len(groups), len(SUMMARIES)), np.nan)
    summary[..., 0] = point = regions.finest(tables.areas) @ counts @ csr_array(groups).T
    if sd:
        cells = partial(table_cells, tables, regions, groups)
        summary[..., 2:4] = point[..., None] + cells(sd)[..., None] * ndtri(QUANTILES[1:])
        if (hidden := cells(tables.values) == HIDDEN).any():
            limits = zip(*cast(Determined, rule.fixed).limits, strict=True)
            least, most = (cells(each)[hidden, None] for each in limits)
            summary[hidden, 2:4] = summary[hidden, 2:4].clip(least, most)
    return _emptied(summary, rule.regions(regions, groups))


def _emptied(summary: NDArray, withheld: NDArray) -> Summary:
    summary[withheld] = np.nan
    return summary, withheld


def _all_levels(
    tables: Tables, outcome: Outcome | None, groups: Groups | None, summaries: Sequence[Summary]
) -> pd.DataFrame:
    levels = zip(Regions.of_levels(tables.areas)[:-1], summaries, strict=False)
    frames = [_frame(tables, outcome, regions, groups, summary) for regions, summary in levels]
    return pd.concat(frames, ignore_index=True)


def _frame(
    tables: Tables, outcome: Outcome | None, regions: Regions, groups: Groups | None, found: Summary
) -> pd.DataFrame:
    chosen = groups or all_groups(tables.queries)
    frame = cell_labels(regions, chosen)
    frame["published"] = published(tables, regions, chosen.matrix).ravel()
    frame[list(SUMMARIES)] = found[0].reshape(len(frame), -1)
    if outcome:
        passed = converged_groups(tables, outcome, tables.areas.names[regions.level], chosen.matrix)
        frame["converged"] = np.tile(passed, len(regions.ids))
    else:
        frame["converged"] = pd.Series(pd.NA, frame.index, "boolean")
    frame = with_names(frame.assign(withheld=found[1].ravel()), tables.areas, regions.names)
    frame.attrs[QUANTITY] = "Estimated count"
    return frame if groups else without_unpublished_times(frame, tables, regions, chosen)


def without_unpublished_times(
    frame: pd.DataFrame, tables: Tables, regions: Regions, groups: Groups
) -> pd.DataFrame:
    """Drop the rows of `cell_labels` that add up several times, unless a table has that cell."""
    if tables.queries.time is None:
        return frame
    absent = np.isnan(table_cells(tables, regions, groups.matrix, tables.values)).ravel()
    return frame[frame[TIME].isin(tables.queries.time.values) | ~absent].reset_index(drop=True)


def converged_groups(tables: Tables, outcome: Outcome, level: str, groups: NDArray) -> NDArray:
    """Each group's verdict at a level. One that is no query needs all its categories to pass."""
    passed = np.array([outcome.converged_cells(level, name) for name in tables.queries.names])
    query = same_queries(tables, groups)
    return np.where(query >= 0, passed[query], ~groups[:, ~passed[: groups.shape[1]]].any(axis=1))


def effects(posterior: Posterior) -> pd.DataFrame:
    require_draws(posterior)
    assert posterior.outcome is not None
    rows = []
    for name in sorted(posterior.traces, key=lambda name: name != "total_effect"):
        draws = posterior.traces[name]
        for label, values in zip(posterior.outcome.labels.get(name, ()), draws.T, strict=False):
            if cell := _meaning(posterior, name, label):
                rows.append([*cell, *summarise_real(values.ravel()), (values > 0).mean()])
    return pd.DataFrame(rows, columns=["category", "term", "scale", *INTERVAL, "p_positive"])


def _meaning(posterior: Posterior, name: str, label: str) -> tuple[str, str, str] | None:
    """The category, term and scale of one entry of a trace, if that is an effect."""
    if name == "total_effect":
        return TOTAL, label, "log count"
    if focus := re.fullmatch(r"focus(\d+)_effect", name):
        return posterior.settings.focus[int(focus[1]) - 1], label, "log odds"
    if name == "category_effect":
        category, _, term = label.rpartition(" ~ ")
        return category, term, "log share"
    return None
