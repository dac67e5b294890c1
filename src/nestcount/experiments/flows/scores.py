"""Scoring a fit of flows: against a known truth, or by what it restores to real tables."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nestcount.experiments.flows.rival import gravity_guess, least_squares_around
from nestcount.noise.spec import parse_noise
from nestcount.results.trips import intervals, trip_lengths
from nestcount.store.posterior import Posterior
from nestcount.study.flow_draws import walk_blocks
from nestcount.study.flows import entries
from nestcount.validation.metrics import covered_by_pit, randomised_pit

DRAWS = 200
# The rival is given whichever of these turns out best, at each pair of levels.
DISPERSIONS = 2.0 ** np.arange(-3, 7)


def score_flows(posterior: Posterior, truth: NDArray, seed: int) -> pd.DataFrame:
    """A row for each pair of levels: each method's RMSE, and the coverage of the 95% intervals.

    Intervals on small integers cover more than they promise, so ties are broken at random.
    """
    tables, rng = posterior.flow_tables, np.random.default_rng(seed)
    blocks = [block for block in tables.blocks() if min(block.shape) > 1]
    true = [block.sum(truth).ravel() for block in blocks]
    found = [np.empty((3, len(own))) for own in true]
    nothing = [np.empty(0, dtype=int)] * len(blocks)
    for number, (cells, values, _) in walk_blocks(posterior.flows, blocks, nothing, 0):
        parts = values, values < true[number][cells], values == true[number][cells]
        found[number][:, cells] = [part.mean(axis=(0, 1)) for part in parts]
    variance, guess = parse_noise(posterior.settings.noise).default.variance, gravity_guess(tables)
    rivals = [least_squares_around(tables, guess, variance, x) for x in DISPERSIONS]
    scores = []
    for block, own, (mean, below, equal) in zip(blocks, true, found, strict=True):
        covered = covered_by_pit(randomised_pit(below, equal, rng))
        rival = min(_rmse(block.sum(each).ravel(), own) for each in rivals)
        scores.append(
            {
                "flows": block.name,
                "published": _rmse(tables.published(block, np.arange(len(own))), own),
                "least_squares": rival,
                "bayes": _rmse(mean, own),
                "gain": 1 - _rmse(mean, own) / rival,
                "coverage": covered.mean(),
                "coverage_of_likely_pairs": covered[mean >= 0.5].mean(),
            }
        )
    return pd.DataFrame(scores)


def mean_trip(posterior: Posterior, truth: NDArray) -> pd.DataFrame:
    """In kilometres: true, published and estimated."""
    tables = posterior.flow_tables
    fitted = trip_lengths(tables, (draw for _, draw in posterior.networks(DRAWS)))
    true = trip_lengths(tables, [csr_array(truth)])
    return fitted.mean.assign(true=true.mean["mean"]) if fitted and true else pd.DataFrame()


def restored_under_coarse(posterior: Posterior) -> pd.DataFrame:
    """The trips under each larger table's cells: by it, by the finest table, and as estimated."""
    finest, *larger = posterior.flow_tables.sheets
    draws, frames = [finest.shown(), *(draw for _, draw in posterior.networks(DRAWS))], []
    for sheet in larger:
        cells = (entries(sheet.block.sum(draw)) for draw in draws)
        fine, *sums = (trips[np.isfinite(sheet.at(own))].sum() for own, trips in cells)
        frame = intervals(np.array(sums)[:, None], sheet.shown().sum())
        frames.append(frame.assign(flows=sheet.block.name, finest=fine))
    return pd.concat(frames, ignore_index=True)


def _rmse(estimates: NDArray, truth: NDArray) -> float:
    return float(np.sqrt(((estimates - truth) ** 2).mean()))
