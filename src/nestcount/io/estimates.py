"""The table of estimates: a row for each cell at each level."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from nestcount.data.draws import walk_levels
from nestcount.io.posterior import Posterior
from nestcount.io.summaries import QUANTILES, SUMMARIES, summarise


def estimates(posterior: Posterior) -> pd.DataFrame:
    """The rows of `estimates.csv`, by level, area and query. What a method lacks is left empty."""
    tables = posterior.study.tables
    summaries = _of_point(posterior) if posterior.outcome is None else _of_draws(posterior)
    frames = [
        cell_frame(level.name, level.ids, tables.queries.names, published, summary)
        for level, published, summary in zip(
            tables.areas.levels, tables.values, summaries, strict=True
        )
    ]
    return pd.concat(frames[:-1], ignore_index=True)


def cell_frame(
    level: str, ids: NDArray, queries: Sequence[str], published: NDArray, summary: NDArray
) -> pd.DataFrame:
    """One level's rows, from `published[area, query]` and `summary[area, query, summary]`."""
    cells = pd.MultiIndex.from_product([[level], ids, queries], names=["level", "area", "category"])
    frame = cells.to_frame(index=False)
    frame["published"] = np.where(np.isfinite(published), published, np.nan).ravel()
    frame[list(SUMMARIES)] = summary.reshape(len(frame), -1)
    return frame


def point_summary(point: NDArray, sd: NDArray | float = np.nan) -> NDArray:
    """A point estimate is the `mean`; with standard errors it has a normal interval."""
    lower, upper = (point + ndtri(share) * sd for share in QUANTILES[1:])
    empty = np.full(point.shape, np.nan)
    return np.stack([point, empty, lower, upper, empty], axis=-1)


def _of_draws(posterior: Posterior) -> list[NDArray]:
    tables = posterior.study.tables
    summaries = [np.empty((*table.shape, len(SUMMARIES))) for table in tables.values]
    for level, first, values in walk_levels(posterior.counts, tables):
        summaries[level][first : first + values.shape[2]] = summarise(values)
    return summaries


def _of_point(posterior: Posterior) -> list[NDArray]:
    answers = posterior.study.tables.answers(posterior.draw(0, 0))
    return [
        point_summary(answer, posterior.sd[level] if posterior.sd else np.nan)
        for level, answer in enumerate(answers)
    ]
