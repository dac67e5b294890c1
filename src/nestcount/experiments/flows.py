"""The trials of flows: mocks with a known truth, the rival, and the scores."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize
from scipy.sparse import csr_array, vstack

from nestcount.assembly.flows.pipeline import assemble_flows
from nestcount.noise.spec import parse_noise
from nestcount.prior.flow.gravity import FlowScales, Gravity
from nestcount.results.trips import intervals, trip_lengths
from nestcount.store.posterior import Posterior
from nestcount.study.flow_draws import walk_blocks
from nestcount.study.flows import FlowTables, entries
from nestcount.study.queries import TOTAL, Queries
from nestcount.study.tables import Study, Tables
from nestcount.validation.metrics import covered_by_pit, randomised_pit

# Levels of origins and of destinations: fine by fine, coarse by fine, coarse by coarse, margins.
PUBLISHED = ((0, 0), (1, 0), (1, 1), (0, 2), (2, 0), (2, 2))


def mock_flows(
    truth: Path | pd.DataFrame, areas: Path | pd.DataFrame, noise: str, seed: int
) -> tuple[Study, NDArray]:
    """A study published from a noise-free list of flows, and its `counts[origin, destination]`.

    The larger areas are the next in `areas`. Fine by coarse is never published.
    """
    study = assemble_flows([truth], [areas], noise="exact")
    tables = study.tables
    assert isinstance(tables, FlowTables)
    counts = tables.sheets[0].shown().toarray().astype(np.int32)
    mock = publish_flows(counts, tables, PUBLISHED, noise, np.random.default_rng(seed))
    return replace(study, tables=mock, noise=noise, notes=("These tables are simulated.",)), counts


def publish_flows(
    counts: NDArray,
    like: FlowTables,
    blocks: Iterable[tuple[int, int]],
    noise: str,
    rng: np.random.Generator,
) -> FlowTables:
    """Whole tables of these pairs of levels, between the places of `like`."""
    members, firsts = vstack([x.members for x in like.destinations.levels]), like.first_queries
    values = tuple(np.full((len(level), firsts[-1]), np.nan) for level in like.areas.levels)
    for origins, destinations in blocks:
        values[origins][:, firsts[destinations] : firsts[destinations + 1]] = 0
    names = (*map(str, range(firsts[-1] - 1)), TOTAL)
    mock = parse_noise(noise).publish(
        counts, Tables(like.areas, Queries(names, members), values), rng
    )
    flows = FlowTables.between(*like.sides)
    for level, table in mock.measurements:
        flows = flows.with_table(level, table)
    return flows


_BALANCINGS, _ITERATIONS = 30, 5000
_GAP_PER_FLOW = 1e-6


def gravity_guess(tables: FlowTables) -> NDArray:
    """Origin x destination x a factor for each band of distance, balanced to the published sums."""
    pairs = tables.sheets[0].shown().toarray().clip(0)
    kind = Gravity(tables, FlowScales()).kinds(*np.ogrid[: len(pairs), : pairs.shape[1]])
    *_, whole = tables.blocks()
    totals = tables.block(0, whole.levels[1]), tables.block(whole.levels[0], 0)
    margins = [tables.published(block, np.arange(max(block.shape))) for block in totals]
    sizes = [
        np.where(np.isfinite(x), x, pairs.sum(axis=1 - n)).clip(0.5) for n, x in enumerate(margins)
    ]
    by_kind, guess = np.bincount(kind.ravel(), pairs.ravel()) + 0.5, np.ones(pairs.shape)
    for _ in range(_BALANCINGS):
        guess *= (by_kind / np.bincount(kind.ravel(), guess.ravel()).clip(1e-9))[kind]
        guess *= (sizes[0] / guess.sum(axis=1))[:, None]
        guess *= sizes[1] / guess.sum(axis=0)
    return guess


def least_squares_around(
    tables: FlowTables, guess: NDArray, noise_variance: float, dispersion: float
) -> NDArray:
    """Each guess counts as a measurement with the variance `guess * (1 + dispersion * guess)`.

    The problem is badly conditioned in the flows, so this solves its dual, which has a multiplier
    for each cell of the larger tables and tells how far it is from the optimum.
    """
    weights = 1 / (guess * (1 + dispersion * guess))
    pulls, rows, published = weights * guess, [], []
    for sheet in tables.sheets:
        block, values = sheet.block, sheet.dense()
        shown = np.isfinite(values)
        if block.levels == (0, 0):
            weights += shown / noise_variance
            pulls += np.where(shown, values, 0) / noise_variance
        else:
            cells = sparse.kron(block.origins.members, block.destinations.members, format="csr")
            rows.append(cells[shown.ravel()] * 1.0)
            published.append(values[shown])
    centres, variances = (pulls / weights).ravel(), 1 / weights.ravel()
    if not rows:
        return centres.clip(0).reshape(guess.shape)
    sums, targets = sparse.vstack(rows, format="csr"), np.concatenate(published)
    scale = (noise_variance + sums @ variances) ** -0.5

    def flows_at(scaled: NDArray) -> NDArray:
        return (centres - variances * (sums.T @ (scaled * scale))).clip(0)

    def dual(scaled: NDArray) -> tuple[float, NDArray]:
        flows, multipliers = flows_at(scaled), scaled * scale
        value = (flows**2 / variances).sum() + noise_variance * multipliers @ multipliers
        slope = targets - sums @ flows + noise_variance * multipliers
        return value / 2 + multipliers @ targets, slope * scale

    options = {"maxiter": _ITERATIONS, "ftol": 0, "gtol": 1e-4}
    found = minimize(dual, np.zeros(len(targets)), jac=True, method="L-BFGS-B", options=options)
    duality_gap = ((found.jac / scale) ** 2).sum() / (2 * noise_variance)
    if duality_gap > _GAP_PER_FLOW * guess.size:
        raise RuntimeError(f"Least squares did not converge: its duality gap is {duality_gap:.3g}.")
    return flows_at(found.x).reshape(guess.shape)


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
