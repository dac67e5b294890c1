"""A verdict on the posterior predictive checks."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from scipy.stats import binom, norm

LIMIT_SD = 2.5
GROSS_SD = 5


@dataclass(frozen=True)
class Review:
    """Of the checks `made`, chance alone would rarely fail more than `by_chance`."""

    made: int
    misses: list[Any]
    by_chance: int
    gross: bool
    limit: float = LIMIT_SD

    @property
    def passed(self) -> int:
        return self.made - len(self.misses)

    @property
    def acceptable(self) -> bool:
        return len(self.misses) <= self.by_chance and not self.gross


def review_checks(checks: pd.DataFrame) -> Review:
    """A check that matches with no spread, such as of an empty category, is not counted."""
    gap = (checks["published"] - checks["replicated_mean"]).abs()
    spread = checks["replicated_sd"]
    made = int(((gap > 0) | (spread > 0)).sum())
    # The statistics are whole numbers, so a gap of one is never gross, however small the spread.
    misses = checks.assign(
        severity=gap / spread.clip(lower=1), feature=checks["statistic"].map(_feature)
    )[gap > LIMIT_SD * spread]
    return Review(
        made,
        list(misses.sort_values("severity", ascending=False).itertuples()),
        int(binom.ppf(0.975, made, 2 * norm.sf(LIMIT_SD))),
        bool((misses["severity"] > GROSS_SD).any()),
    )


def _feature(statistic: str) -> str:
    return statistic
