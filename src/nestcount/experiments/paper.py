"""Our figures about a real fit, beside the paper's."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nestcount.experiments.wording import (
    markdown_table,
    mean_of,
    method_label,
    noise_label,
    number,
    unconverged_fits,
    unconverged_refits,
)
from nestcount.store.posterior import Posterior
from nestcount.study.queries import TOTAL
from nestcount.study.tables import Tables
from nestcount.validation.metrics import ALL
from nestcount.validation.scoring import select

FAR_FROM_ZERO = 10
WIDTH_QUANTILES = {"interval_width_median": 0.5, "interval_width_90th_percentile": 0.9}


class Fact(NamedTuple):
    fact: str
    level: str
    category: str
    value: float


def fit_facts(posterior: Posterior, estimates: pd.DataFrame) -> pd.DataFrame:
    """A row per fact. For the variance explained, `category` names the regression."""
    facts = [*table_facts(posterior.study.tables), *_estimate_facts(estimates)]
    for name, trace in posterior.traces.items():
        regression, _, quantity = name.partition("_")
        if quantity.startswith("explained") and trace.ndim == 2:
            facts.append(Fact(quantity, ALL, regression, trace.mean()))
    frame = pd.DataFrame([*facts, Fact("seconds", ALL, ALL, posterior.seconds)])
    frame.insert(0, "method", posterior.settings.method)
    return frame.assign(converged=posterior.converged)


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


def _estimate_facts(estimates: pd.DataFrame) -> Iterator[Fact]:
    for (level, category), cells in estimates.groupby(["level", "category"], sort=False):
        yield Fact("estimated_sum", level, category, cells["mean"].sum())
        for fact, share in WIDTH_QUANTILES.items():
            width = np.quantile(cells["upper"] - cells["lower"], share, method="inverted_cdf")
            yield Fact(fact, level, category, width)
        empty = cells.loc[cells["published"] == 0, "mean"]
        if category == TOTAL and len(empty):
            yield Fact("published_empty", level, TOTAL, len(empty))
            yield Fact("mean_where_published_empty", level, TOTAL, empty.mean())


METHODS = ("bayes_paper", "bayes")
REGRESSIONS = {"total": "totals", "focus1": "the focus share"}
NOTE = (
    "Counts, coverage, AUC and widths are for {focus}. Figures from mocks are means over "
    "{replicates} replicate(s). The noise scale is sd(row sum - total) / √(categories + 1), over "
    "rows whose cells are all {far} or more. The variance explained is var(covariates) / "
    "var(covariates + field) on the link scale."
)


class Row(NamedTuple):
    """`values` has the paper's figure, then each of our models'."""

    figure: str
    level: str
    values: list[str]


def paper_table(
    metrics: pd.DataFrame,
    facts: pd.DataFrame,
    focus: str,
    paper: Mapping[str, Any],
    brief: bool = False,
) -> str:
    """Each figure as the paper reports it, then from each of our models.

    In brief, it has only the figures that the paper reports, each with its levels in one row.
    """
    methods = [method for method in METHODS if method in set(facts["method"])]
    rows = [*_fact_rows(facts, methods, focus, paper), *_mock_rows(metrics, methods, focus, paper)]
    if brief:
        reported = (row for row in rows if row.values[0] or not paper)
        rows = [_in_one(list(same)) for _, same in groupby(reported, lambda row: row.figure)]
    columns = ["Cameron (2024)", *(f"Ours: {method_label(m).lower()}" for m in methods)]
    first = 0 if paper else 1
    note = NOTE.format(focus=focus, replicates=metrics["replicate"].nunique(), far=FAR_FROM_ZERO)
    return markdown_table(
        ["Figure", "Level", *columns[first:]],
        ([row.figure, row.level, *row.values[first:]] for row in rows),
        note,
        f"{unconverged_fits(facts)} {unconverged_refits(metrics)}".strip(),
    )


def _in_one(rows: list[Row]) -> Row:
    columns = zip(*([row.level, *row.values] for row in rows), strict=True)
    level, *values = map(" / ".join, columns)
    return Row(rows[0].figure, level, values)


def _fact_rows(
    facts: pd.DataFrame, methods: list[str], focus: str, paper: Mapping[str, Any]
) -> Iterator[Row]:
    def row(label: str, reported: object, form: str, **wanted: str) -> Iterator[Row]:
        found = select(facts, **wanted)
        if len(found):
            ours = (select(found, method=method)["value"].mean() for method in methods)
            yield Row(
                label, wanted.get("level", ""), [str(reported), *(number(x, form) for x in ours)]
            )

    levels = list(select(facts, fact="estimated_sum")["level"].unique())
    finest = {"level": levels[0], "category": focus}
    for level in levels:
        total = paper.get("published_sum", {}).get(level)
        label, reported = "Published sum", "" if total is None else f"{total:,}"
        yield from row(label, reported, ",.0f", fact="published_sum", level=level, category=focus)
    yield from row("Estimated sum", "", ",.0f", fact="estimated_sum", **finest)
    scales = select(facts, fact="noise_scale")["level"]
    scale = {"fact": "noise_scale", "level": scales.iloc[-1] if len(scales) else ""}
    yield from row("Noise scale", paper.get("noise_scale", ""), ".2f", **scale)
    for regression, subject in REGRESSIONS.items():
        share = paper.get("explained", {}).get(regression)
        label = f"Variance explained by covariates, {subject}"
        reported = "" if share is None else f"{share:.0%}"
        yield from row(label, reported, ".0%", fact="explained", category=regression)
        label += ", counting the nugget"
        yield from row(label, "", ".0%", fact="explained_with_nugget", category=regression)
    label, reported = "Width of the 95% interval", paper.get("interval_width", "")
    yield from row(f"{label}, median", reported, ".0f", fact="interval_width_median", **finest)
    widest = {"fact": "interval_width_90th_percentile", **finest}
    yield from row(f"{label}, 90th percentile", "", ".0f", **widest)
    label = "Areas with a published total of 0"
    yield from row(label, "", ",.0f", fact="published_empty", level=levels[0])
    label = "Mean estimated total in those areas"
    yield from row(label, "", ".2f", fact="mean_where_published_empty", level=levels[0])


def _mock_rows(
    metrics: pd.DataFrame, methods: list[str], focus: str, paper: Mapping[str, Any]
) -> Iterator[Row]:
    def ours(scores: pd.DataFrame, **wanted: str) -> list[str]:
        columns = (select(scores, method=method, **wanted)["value"] for method in methods)
        return [mean_of(values, ".3f") for values in columns]

    for noise, scores in select(metrics, category=focus).groupby("noise", sort=False):
        levels = select(scores, metric="coverage")["level"].unique()
        for level in levels:
            reported = paper.get("coverage", {}).get(noise, {}).get(level, "")
            label = f"Coverage of 95% intervals, {noise_label(str(noise))}"
            yield Row(label, level, [str(reported), *ours(scores, metric="coverage", level=level)])
        for level in levels[:1]:
            reported = paper.get("auc", {}).get(noise, "")
            label = f"AUC for at least one, {noise_label(str(noise))}"
            yield Row(label, level, [str(reported), *ours(scores, metric="auc", level=level)])
