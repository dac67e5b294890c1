"""How far to trust a fit: its convergence, its predictive checks and its validation."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtr, ndtr

from nestcount.assembly.splitting import split_level
from nestcount.readers.words import counted
from nestcount.report.page import count, listed
from nestcount.sampler.outcome import LevelDiagnostic
from nestcount.store.posterior import Posterior
from nestcount.study.areas import REGION, Level
from nestcount.validation.checks import HISTOGRAM, Z_LIMIT, z_scores
from nestcount.validation.metrics import ALL

GROSS_SD = 5
FEATURES = {
    "sum": "sum of the cells",
    "nonzero": "cells that are not 0",
    "hidden": "cells blanked out",
    **{name: f"cells {name.replace('_', ' ')}" for name in HISTOGRAM},
}
OURS = "This model"
RIVALS = {"published": "the published table", "raking": "raking", "topdown_multipass": "TopDown"}
SOUND_COVERAGE = 0.9
LEVEL_WITH = 0.005
# With fewer cells than this, a category's coverage says little.
ENOUGH_CELLS = 30


class Convergence(NamedTuple):
    """The verdict on the counts or risks of each level, over all the `parts` of a split fit."""

    converged: bool
    levels: list[tuple[str, LevelDiagnostic]]
    parts: Level | None


@dataclass(frozen=True)
class Review:
    """Of the checks `made`, chance alone would rarely fail more than `by_chance`."""

    made: int
    misses: list[Any]
    by_chance: int
    gross: bool
    limit: float = Z_LIMIT

    @property
    def passed(self) -> int:
        return self.made - len(self.misses)

    @property
    def acceptable(self) -> bool:
        return len(self.misses) <= self.by_chance and not self.gross


@dataclass(frozen=True)
class Comparison:
    """Each method's error, and the model's other `scores`, named without their trial's prefix."""

    level: str
    category: str
    errors: dict[str, float]
    scores: dict[str, float]

    @property
    def pooled(self) -> bool:
        return self.category == ALL

    @property
    def best(self) -> float:
        return min(self.errors.values())

    @property
    def covers(self) -> bool:
        """Intervals on small counts cover too much, so the randomised figure must hold too."""
        return all(self.scores.get(x, 1) >= SOUND_COVERAGE for x in ("coverage", "pit_coverage"))

    @property
    def reassures(self) -> bool:
        return self.covers and self.errors[OURS] <= self.best * (1 + LEVEL_WITH)

    @property
    def cells(self) -> str:
        number = f"{count(self.scores['cells'])} " if "cells" in self.scores else ""
        return f"{number}{self.level} cells{'' if self.pooled else f' of {self.category}'}"

    def in_words(self, answer: str) -> str:
        ours = self.errors[OURS]
        margins = [
            f"{_margin(ours, error)} that of {rival} ({error:,.2f})"
            for rival, error in self.errors.items()
            if rival != OURS
        ]
        words = f"{ours:,.2f}{': ' if margins else ''}{listed(margins)}."
        if "coverage" in self.scores:
            words += (
                f" Its 95% intervals held the {answer} {self.scores['coverage']:.1%} of the time."
            )
        return words


@dataclass(frozen=True)
class Validation:
    """The comparisons of each trial. Those that pool the categories come first."""

    rehearsal: list[Comparison]
    mocks: list[Comparison]
    held_out: list[Comparison]
    replicates: int
    converged: bool
    inapplicable: list[str]

    @property
    def leading_mocks(self) -> list[Comparison]:
        """The finest level's and, if no table gives that, the first that has a table to beat."""
        with_table = [one for one in self.mocks if RIVALS["published"] in one.errors]
        return self.mocks[:1] + [one for one in with_table[:1] if one is not self.mocks[0]]

    @property
    def least_covered(self) -> Comparison | None:
        """The rehearsal's category whose intervals held least often."""
        judged = [
            one
            for one in self.rehearsal
            if not one.pooled and one.scores.get("cells", 0) >= ENOUGH_CELLS
        ]
        return min(judged, key=lambda one: one.scores["coverage"], default=None)

    @property
    def reassures(self) -> bool:
        judged = self.rehearsal[:1] + self.leading_mocks + self.held_out[:1]
        covered = (worst := self.least_covered) is None or _within_chance(worst)
        return self.converged and covered and all(one.reassures for one in judged)

    @property
    def findings(self) -> list[str]:
        sentences = [
            f"In a rehearsal one level up, with the detail of {one.cells} held out, the model's "
            f"error (root mean square) was {one.in_words('published value')}"
            for one in self.rehearsal[:1]
        ]
        if worst := self.least_covered:
            coverage = worst.scores["coverage"]
            sentences[0] += f" They held least often for {worst.category}: {coverage:.1%}."
        sentences += [
            f"On {counted(self.replicates, 'set')} of mock tables with a known truth, the model's "
            f"error (root mean square) in {one.cells} was {one.in_words('truth')}"
            for one in self.leading_mocks
        ]
        return sentences + [
            f"In predicting {one.cells} that were published but set aside, its error was "
            f"{one.in_words('published value')}"
            for one in self.held_out[:1]
        ]


def summarise_convergence(posterior: Posterior) -> Convergence | None:
    if (outcome := posterior.outcome) is None:
        return None
    areas, split_by = posterior.tables.areas, posterior.settings.split_by
    parts = split_level(areas, split_by) if split_by else None
    whole = "each part" if parts else "the whole study"
    judged = {"counts": outcome.levels, "risks": outcome.risks}
    levels = [
        (f"{what} of {whole}" if one.level == REGION else f"{what} by {one.level}", one)
        for what, own in judged.items()
        for one in own
        if one.cells
    ]
    return Convergence(outcome.converged, levels, parts)


def review_checks(checks: pd.DataFrame | None) -> Review | None:
    """None without checks. One that cannot miss, such as of an empty category, is not counted."""
    if checks is None or checks.empty:
        return None
    checks = checks[checks["statistic"] != "showing_0"]  # It only mirrors "nonzero".
    gap = (checks["published"] - checks["replicated_mean"]).abs()
    spread = checks["replicated_sd"]
    made = int(((gap > 0) | (spread > 0)).sum())
    # The statistics are whole numbers, so a gap of one is never gross, however small the spread.
    misses = checks.assign(
        severity=gap / spread.clip(lower=1), feature=checks["statistic"].map(FEATURES)
    )[z_scores(checks).abs() > Z_LIMIT]
    by_chance = np.argmax(bdtr(np.arange(made + 1), made, 2 * ndtr(-Z_LIMIT)) >= 0.975)
    worst_first = list(misses.sort_values("severity", ascending=False).itertuples())
    gross = bool((misses["severity"] > GROSS_SD).any())
    return Review(made, worst_first, int(by_chance), gross) if made else None


def summarise_validation(scores: pd.DataFrame, method: str) -> Validation:
    whole = scores[scores["category"] == ALL]
    refused = scores.loc[(scores["metric"] == "applies") & (scores["value"] == 0), "method"]
    return Validation(
        _comparisons(scores, method, "rehearsal_"),
        _comparisons(scores, method, ""),
        _comparisons(scores, method, "held_out_"),
        int(whole.loc[whole["metric"] == "replicates", "value"].sum()),
        bool((whole.loc[whole["metric"].str.endswith("converged"), "value"] == 1).all()),
        [RIVALS.get(name, name) for name in refused.unique()],
    )


def _comparisons(scores: pd.DataFrame, method: str, trial: str) -> list[Comparison]:
    """`trial` is the prefix of its metrics."""
    metrics = [trial + x for x in ("rmse", "coverage", "pit_coverage", "interval_score", "cells")]
    found: dict[tuple[str, str], Comparison] = {}
    for row in scores[scores["metric"].isin(metrics)].dropna(subset="value").to_dict("records"):
        cell, metric = (str(row["level"]), str(row["category"])), row["metric"].removeprefix(trial)
        one = found.setdefault(cell, Comparison(*cell, {}, {}))
        name = OURS if row["method"] == method else RIVALS.get(row["method"], row["method"])
        if metric == "rmse":
            one.errors[name] = row["value"]
        elif name == OURS:
            one.scores[metric] = row["value"]
    return sorted((x for x in found.values() if OURS in x.errors), key=lambda x: not x.pooled)


def _within_chance(comparison: Comparison) -> bool:
    """The worst of many categories is often low by chance, so allow it three standard errors."""
    error = np.sqrt(0.95 * 0.05 / comparison.scores["cells"])
    return bool(comparison.scores["coverage"] >= min(SOUND_COVERAGE, 0.95 - 3 * error))


def _margin(ours: float, theirs: float) -> str:
    if abs(ours - theirs) <= LEVEL_WITH * theirs:
        return "level with"
    side = "below" if ours < theirs else "above"
    return f"{abs(ours / theirs - 1):.0%} {side}" if theirs > 0 else side
