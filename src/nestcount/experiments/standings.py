"""Paired comparisons: of the default model with its rivals on mocks, and of arms on hidden rows."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nestcount.study.errors import NestcountError
from nestcount.validation.metrics import clustered_error, distance_from_uniform
from nestcount.validation.scoring import select

DEFAULT, PAPER, RAKING = "bayes", "bayes_paper", "raking"
CELL = ["noise", "level", "category"]
# With fewer, errors come from the spread among clusters of areas.
FEWEST_REPLICATES = 5


def has_enough_replicates(scores: pd.DataFrame) -> bool:
    return scores["replicate"].nunique() >= FEWEST_REPLICATES


def race(metrics: pd.DataFrame, curves: pd.DataFrame) -> pd.DataFrame:
    """By noise, level and category: the RMSE against the best rival's, and the PIT coverage."""
    rows = []
    for key, parts, rival in _contests(curves):
        ours, theirs = parts[DEFAULT].to_numpy(), parts[rival].to_numpy()
        rows.append((*key, rival, *np.sqrt([ours.sum(), theirs.sum()]), *rmse_change(ours, theirs)))
    results = pd.DataFrame(rows, columns=[*CELL, "rival", "rmse", "rival_rmse", "change", "error"])
    return results.join(_coverage(metrics, curves), on=CELL)


def overall(curves: pd.DataFrame, categories: Sequence[str]) -> pd.DataFrame:
    """By noise and level, two changes in RMSE over all the categories, each with its error.

    `change` is the geometric mean against each one's best rival, without those that either method
    gets exactly right. `raking_change` is against raking, with the categories' cells pooled.
    """
    contests: dict[tuple, list[tuple[pd.DataFrame, str]]] = {}
    for key, parts, rival in _contests(curves[curves["category"].isin(categories)]):
        contests.setdefault(key[:2], []).append((parts, rival))
    rows = []
    for key, each in contests.items():
        ours = np.array([parts[DEFAULT] for parts, _ in each])
        best = np.array([parts[rival] for parts, rival in each])
        defined = ours.any(axis=1) & best.any(axis=1)
        raking = np.nan, np.nan
        if all(RAKING in parts for parts, _ in each):
            raked = np.sum([parts[RAKING] for parts, _ in each], axis=0)
            raking = rmse_change(ours.sum(axis=0), raked)
        rows.append((*key, *rmse_change(ours[defined], best[defined]), *raking))
    changes = ["change", "error", "raking_change", "raking_error"]
    return pd.DataFrame(rows, columns=[*CELL[:2], *changes])


def rmse_change(ours: NDArray, theirs: NDArray) -> tuple[float, float]:
    """The ratio of RMSEs less 1, and its standard error by the delta method.

    The last axis holds independent parts of a mean squared error. Rows give a geometric mean.
    """
    if not ours.any() or not theirs.any():
        return (-1.0 if theirs.any() else np.nan), np.nan
    both = np.array([np.atleast_2d(ours), np.atleast_2d(theirs)])
    means = both.mean(axis=-1, keepdims=True)
    ratio = np.exp(np.log(means[0] / means[1]).mean() / 2)
    influence = ratio / 2 * np.subtract(*(both / means)).mean(axis=0)
    return ratio - 1, clustered_error(influence, np.arange(len(influence)))


def _contests(curves: pd.DataFrame) -> Iterator[tuple[tuple, pd.DataFrame, str]]:
    """Each cell's best rival, and the independent parts of each method's mean squared error."""
    errors, replicates = select(curves, metric="squared_error"), curves["replicate"].nunique()
    independent = "replicate" if has_enough_replicates(curves) else "x"
    for key, own in errors.groupby(CELL, sort=False):
        own = own[own.groupby("method")["replicate"].transform("nunique") == replicates]
        parts = own.groupby([independent, "method"])["value"].sum().unstack(fill_value=0)
        rivals = parts.drop(columns=[DEFAULT, PAPER], errors="ignore")
        if DEFAULT in parts and not rivals.empty:
            yield key, parts / replicates, rivals.sum().idxmin()


def _coverage(metrics: pd.DataFrame, curves: pd.DataFrame) -> pd.DataFrame:
    each = select(metrics, method=DEFAULT, metric="pit_coverage").groupby(CELL)["value"]
    error = each.sem()
    if not has_enough_replicates(metrics):
        residuals = select(curves, method=DEFAULT, metric="pit_coverage_residual")
        parts = residuals.groupby([*CELL, "x"])["value"].mean().groupby(CELL)
        error = parts.std() * np.sqrt(parts.size())
    return pd.DataFrame({"coverage": each.mean(), "coverage_error": error})


# The start of each gain's column names, and the arms whose difference it is.
GAINS = {
    "prior_": ("bayes_minimal", "bayes_paper"),
    "law_": ("bayes", "bayes_minimal"),
    "": ("bayes", "bayes_paper"),
}
ALL_CELLS = "All cells"


def compare_held_out(cells: pd.DataFrame, focus: str) -> pd.DataFrame:
    """By level, for the focus category and for all cells: each arm's scores, and the gains.

    Scores are means per cell. A gain is paired, and its error is clustered by a coarse level.
    """
    rows = []
    for level, everything in cells.groupby("level", sort=False):
        in_focus = everything[everything["category"] == focus]
        for subset, chosen in ((focus, in_focus), (ALL_CELLS, everything)):
            if len(chosen):
                rows.append({"level": level, "category": subset, **_compare(chosen)})
    return pd.DataFrame(rows)


def _compare(cells: pd.DataFrame) -> dict[str, float]:
    paired = cells.pivot(
        index=["cluster", "area", "category"], columns="method", values="log_score"
    )
    if paired.isna().any(axis=None):
        raise NestcountError(f"{' and '.join(paired)} must be scored on the same hidden cells.")
    cluster = paired.index.get_level_values("cluster").to_numpy()
    summary: dict[str, float] = {"cells": len(paired)}
    for name, (changed, base) in GAINS.items():
        if changed in paired and base in paired:
            gain = (paired[changed] - paired[base]).to_numpy()
            summary[f"{name}difference"] = gain.mean()
            summary[f"{name}standard_error"] = clustered_error(gain, cluster)
    for arm, own in cells.groupby("method"):
        summary[f"log_score_{arm}"] = own["log_score"].mean()
        summary[f"pit_distance_{arm}"] = distance_from_uniform(own["pit"].to_numpy())
        summary[f"in_tail_{arm}"] = own["in_tail"].sum()
        summary[f"converged_{arm}"] = own["converged"].all()
    return summary
