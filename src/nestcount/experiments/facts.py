"""The figures about a real fit that the paper also reports."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from nestcount.data.draws import walk_levels
from nestcount.data.queries import TOTAL
from nestcount.data.tables import Tables
from nestcount.experiments.scoring import ALL
from nestcount.io.posterior import Posterior
from nestcount.io.summaries import summarise

FAR_FROM_ZERO = 10
WIDTH_QUANTILES = {"interval_width_median": 0.5, "interval_width_90th_percentile": 0.9}


class Fact(NamedTuple):
    fact: str
    level: str
    category: str
    value: float


def fit_facts(posterior: Posterior) -> pd.DataFrame:
    """A row per fact. For the variance explained, `category` names the regression."""
    facts = [*table_facts(posterior.study.tables), *_draw_facts(posterior)]
    for name, trace in posterior.traces.items():
        regression, _, quantity = name.partition("_")
        if quantity.startswith("explained"):
            facts.append(Fact(quantity, ALL, regression, trace.mean()))
    frame = pd.DataFrame([*facts, Fact("seconds", ALL, ALL, posterior.seconds)])
    frame.insert(0, "method", posterior.settings.method)
    return frame


def table_facts(tables: Tables) -> Iterator[Fact]:
    """Published sums, and the noise scale: sd(row sum - total) / sqrt(categories + 1)."""
    categories = len(tables.queries.categories)
    for level, table in zip(tables.areas.names[:-1], tables.values, strict=False):
        for category, column in zip(tables.queries.names, table.T, strict=True):
            if np.isfinite(column).any():
                yield Fact("published_sum", level, category, column[np.isfinite(column)].sum())
        rows = table[(table[:, [*range(categories), -1]] >= FAR_FROM_ZERO).all(axis=1)]
        if len(rows) > 1:
            gaps = rows[:, :categories].sum(axis=1) - rows[:, -1]
            yield Fact("noise_scale", level, ALL, gaps.std(ddof=1) / np.sqrt(categories + 1))
            yield Fact("noise_scale_rows", level, ALL, len(rows))


def _draw_facts(posterior: Posterior) -> Iterator[Fact]:
    tables = posterior.study.tables
    means, widths = ([np.empty(table.shape) for table in tables.values] for _ in range(2))
    sums = np.zeros((len(means), *posterior.counts.shape[:2], len(tables.queries)), dtype=int)
    for level, first, values in walk_levels(posterior.counts, tables):
        areas = slice(first, first + values.shape[2])
        mean, _, lower, upper, _ = np.moveaxis(summarise(values), -1, 0)
        means[level][areas], widths[level][areas] = mean, upper - lower
        sums[level] += values.sum(axis=2)
    yield Fact("largest_gap_between_levels", ALL, ALL, np.ptp(sums, axis=0).max())
    for level, name in enumerate(tables.areas.names[:-1]):
        for query, category in enumerate(tables.queries.names):
            yield Fact("estimated_sum", name, category, means[level][:, query].sum())
            for fact, share in WIDTH_QUANTILES.items():
                width = np.quantile(widths[level][:, query], share, method="inverted_cdf")
                yield Fact(fact, name, category, width)
        empty = tables.values[level][:, -1] == 0
        if empty.any():
            yield Fact("published_empty", name, TOTAL, empty.sum())
            yield Fact("mean_where_published_empty", name, TOTAL, means[level][empty, -1].mean())
