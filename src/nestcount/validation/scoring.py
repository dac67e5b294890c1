"""Every score of one method on one mock, and their means over the mocks."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from nestcount.estimators.measurements import ZEROS
from nestcount.estimators.methods import estimate
from nestcount.noise.scheme import Noise
from nestcount.store.posterior import Posterior
from nestcount.study.draws import Draws, summarise, walk_levels
from nestcount.study.errors import NestcountError
from nestcount.study.tables import HIDDEN, Tables
from nestcount.validation.metrics import (
    ALL,
    NOMINAL,
    Score,
    clusters,
    covered_by_pit,
    interval_score,
    interval_scores,
    point_scores,
    randomised_pit,
)

PUBLISHED = "published"
CELL = ["noise", "method", "level", "category"]
COLUMNS = ["replicate", *CELL, "metric"]

# The metrics that have a best value, and those that go along with one of them.
IDEAL = {
    **dict.fromkeys(["rmse", "bias", "bias_zero", "bias_small", "interval_score", "seconds"], 0),
    **dict.fromkeys(["auc", "converged", "applies"], 1),
    "coverage": NOMINAL,
}
FOLLOWS = {
    "roc": "auc",
    "squared_error": "rmse",
    "interval_width": "coverage",
    "pit_coverage": "coverage",
    "pit_coverage_residual": "coverage",
    "pit_distance": "coverage",
    "pit_density": "coverage",
}
KEYS = ["method", "level", "category", "metric"]
# A mean over categories of these is also their value over all the cells.
POOLED = ["rmse", "bias", "coverage", "pit_coverage", "interval_width", "interval_score"]


class Guess(NamedTuple):
    """What a method says of one level, as `[area, query]`. NaN where it says nothing."""

    mean: NDArray
    lower_upper_pit: NDArray | None = None


def score_posterior(
    posterior: Posterior, truth: NDArray, seed: int, curves: bool = True
) -> pd.DataFrame:
    """Score a Bayesian refit against `truth[area, category]`, and say whether it converged."""
    tables = posterior.study.tables
    guesses = summarise_draws(posterior.counts, tables, truth, np.random.default_rng(seed))
    facts = {"seconds": posterior.seconds, "converged": float(posterior.converged)}
    return _score(guesses, tables, truth, facts, curves).assign(zeros="modelled")


def score_rival(
    tables: Tables,
    truth: NDArray,
    method: str,
    noise: Noise,
    seed: int,
    say: Callable[[str], None] = print,
    curves: bool = True,
) -> pd.DataFrame:
    """Run and score a point estimator with each treatment of zeros, or score the tables as is.

    One that refuses the tables has only the score `applies`, which is 0, and its reason is said.
    """
    if method == PUBLISHED:
        guesses = [Guess(np.where(table == HIDDEN, 0, table)) for table in tables.values]
        return _score(guesses, tables, truth, {"seconds": 0}, curves).assign(zeros="face")
    rng = np.random.default_rng(seed)
    frames = []
    for zeros in treatments_of_zeros(tables, noise):
        started = time.process_time()
        try:
            found = estimate(tables, noise, method, zeros)
        except NestcountError as error:
            say(f"Leaving out {method}. {error}")
            return _score([], tables, truth, {"applies": 0}, curves).assign(zeros=zeros)
        facts = {"seconds": time.process_time() - started}
        means = tables.answers(found.counts)
        if found.sd is None:
            guesses = [Guess(mean) for mean in means]
        else:
            levels = zip(means, found.sd, tables.answers(truth), strict=True)
            guesses = [normal_guess(*level, rng) for level in levels]
        frames.append(_score(guesses, tables, truth, facts, curves).assign(zeros=zeros))
    return pd.concat(frames, ignore_index=True)


def treatments_of_zeros(tables: Tables, noise: Noise) -> Sequence[str]:
    """They differ only under a law that suppresses small counts."""
    laws = {law for level in noise.laws(tables) for law in level}
    return ZEROS if any(law.suppresses for law in laws) else ZEROS[:1]


def summarise_draws(
    draws: Draws, tables: Tables, truth: NDArray, rng: np.random.Generator
) -> list[Guess]:
    """Each level's posterior means, intervals and PIT values, in one pass over the draws."""
    answers = tables.answers(truth)
    summaries = [np.empty((5, *answer.shape)) for answer in answers]
    for level, first, values in walk_levels(draws, tables):
        areas = slice(first, first + values.shape[2])
        mean, _, lower, upper, _ = np.moveaxis(summarise(values), -1, 0)
        true = answers[level][areas]
        below, equal = (cells.mean(axis=(0, 1)) for cells in (values < true, values == true))
        summaries[level][:, areas] = mean, lower, upper, below, equal
    return [
        Guess(mean, np.array([lower, upper, randomised_pit(below, equal, rng)]))
        for mean, lower, upper, below, equal in summaries
    ]


def normal_guess(mean: NDArray, sd: NDArray, true: NDArray, rng: np.random.Generator) -> Guess:
    """A normal estimate's intervals, and its PIT values once rounded to whole counts."""
    sd = np.maximum(sd, 1e-4)  # Exact cells have none, but do have rounding errors.
    below, through = (ndtr((true + half - mean) / sd) for half in (-0.5, 0.5))
    lower, upper = (mean + sign * ndtri((1 + NOMINAL) / 2) * sd for sign in (-1, 1))
    return Guess(mean, np.array([lower, upper, randomised_pit(below, through - below, rng)]))


def _score(
    guesses: list[Guess], tables: Tables, truth: NDArray, facts: dict[str, float], curves: bool
) -> pd.DataFrame:
    rows = [(ALL, ALL, *Score(*fact)) for fact in facts.items()]
    for level, (guess, answers) in enumerate(
        zip(guesses[:-1], tables.answers(truth), strict=False)
    ):
        cluster = clusters(tables.areas, level) if curves else None
        published = ~np.isnan(tables.values[level]).all(axis=0)
        for query in np.flatnonzero(published | (tables.queries.time_of_query >= 0)).tolist():
            names = tables.areas.names[level], tables.queries.names[query]
            scores = _score_column(guess, query, answers[:, query], cluster)
            rows += [(*names, *score) for score in scores]
    return pd.DataFrame(rows, columns=["level", "category", *Score._fields])


def _score_column(
    guess: Guess, query: int, true: NDArray, cluster: NDArray | None
) -> Iterator[Score]:
    known = ~np.isnan(guess.mean[:, query])
    if not known.any():
        return
    cluster = None if cluster is None else cluster[known]
    yield from point_scores(guess.mean[known, query], true[known], cluster)
    if guess.lower_upper_pit is not None:
        lower, upper, pit = guess.lower_upper_pit[:, known, query]
        yield from interval_scores(lower, upper, pit, true[known], cluster)


def pool_scores(
    scores: Mapping[tuple[int, str, str], pd.DataFrame],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows of `metrics.csv`, and the curves, from scores keyed by replicate, noise and method.

    A rival is scored with both treatments of zeros. For each metric it keeps the one whose mean
    over the replicates is better, so no single setting of it would do as well as is shown.
    """
    rows = pd.concat(scores, names=["replicate", "noise", "method", "row"]).reset_index()
    rows["judge"] = rows["metric"].replace(FOLLOWS)
    means = rows[rows["metric"].isin(IDEAL)].groupby([*CELL, "judge", "zeros"])["value"].mean()
    trials = means.reset_index()
    trials["loss"] = (trials.pop("value") - trials["judge"].map(IDEAL)).abs()
    best = trials.sort_values("loss", kind="stable").drop_duplicates([*CELL, "judge"])
    rows = rows.merge(best, on=[*CELL, "judge", "zeros"])
    single = rows["x"].isna()
    return (
        rows.loc[single, [*COLUMNS, "value"]].reset_index(drop=True),
        rows.loc[~single, [*COLUMNS, "x", "value"]].reset_index(drop=True),
    )


def select(frame: pd.DataFrame, **wanted: object) -> pd.DataFrame:
    """The rows whose columns have the given values."""
    for column, value in wanted.items():
        frame = frame[frame[column] == value]
    return frame


def mock_rows(mocks: Sequence[pd.DataFrame], categories: Sequence[str]) -> pd.DataFrame:
    """Each score over all the mocks, and over all of a level's categories where it has them all."""
    metrics, _ = pool_scores(
        {
            (number, "", str(method)): own.drop(columns="method")
            for number, scores in enumerate(mocks)
            for method, own in scores.groupby("method", sort=False)
        }
    )
    metrics.loc[metrics["metric"] == "rmse", "value"] **= 2
    each = metrics.groupby(KEYS, sort=False)["value"].mean().reset_index()
    cells = each[each["category"].isin(categories) & each["metric"].isin(POOLED)]
    groups = cells.assign(category=ALL).groupby(KEYS, sort=False)["value"]
    together = groups.mean()[groups.size() == len(categories)].reset_index()
    rows = pd.concat([together, each], ignore_index=True)
    rows.loc[rows["metric"] == "rmse", "value"] **= 0.5
    return rows


def held_out_rows(cells: pd.DataFrame, trial: str, less_noise: bool = False) -> pd.DataFrame:
    """Scores named after the `trial`, from each method's predictions of some held-out cells.

    A rival keeps its better treatment of zeros. With `less_noise`, an error leaves out the variance
    of the published values' own noise, and so estimates the error about the true counts.
    """
    both = pd.concat([cells.assign(category=ALL), cells], ignore_index=True)
    both["square"] = (both["mean"] - both["published"]) ** 2 - less_noise * both["noise_variance"]
    squares = both.groupby([*KEYS[:3], "zeros"], sort=False)["square"].mean().clip(lower=0)
    ours = both.dropna(subset="pit")
    lower, upper, published = ours[["lower", "upper", "published"]].to_numpy().T
    means = {
        "coverage": (lower <= published) & (published <= upper),
        "pit_coverage": covered_by_pit(ours["pit"].to_numpy()),
        "interval_score": interval_score(lower, upper, published),
        "log_score": ours["log_score"],
    }
    groups = ours.assign(**means).groupby(KEYS[:3], sort=False)
    scores = {
        "rmse": np.sqrt(squares.groupby(KEYS[:3], sort=False).min()),
        **{name: groups[name].mean() for name in means},
        "cells": groups.size(),
        "converged": ours.assign(level=ALL, category=ALL).groupby(KEYS[:3])["converged"].first(),
    }
    named = {f"{trial}_{name}": one.astype(float) for name, one in scores.items()}
    return pd.concat(named, names=["metric"]).rename("value").reset_index()[[*KEYS, "value"]]
