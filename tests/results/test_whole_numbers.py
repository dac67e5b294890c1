from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from grid_fit import SIDE, grid_fit, grid_study
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up_fits import full_tables
from scipy import sparse
from scipy.optimize import milp
from scipy.stats import random_table

import nestcount
from nestcount.results.whole_numbers import round_along_spine, stacked_members
from nestcount.sampler.settings import Settings
from nestcount.store.posterior_writer import Origin, write_point
from nestcount.study.tables import PRIVATE_BOUNDS, Bounds


def errors(tables, counts, means):
    return np.abs(np.concatenate(tables.answers(np.asarray(counts) - means)))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 70), st.integers(1, 5), st.integers(0, 99), st.sampled_from([1, 2, 10, 997]))
def test_every_nested_sum_is_rounded_up_or_down(blocks, categories, seed, steps):
    tables = full_tables(blocks, "abcde"[:categories])
    means = np.random.default_rng(seed).integers(0, 2 * steps, (blocks, categories)) / steps
    assert errors(tables, round_along_spine(tables.areas, means), means).max() < 1 - 1e-6


def test_whole_numbers_are_almost_the_nearest_whose_sums_are_rounded_too(result, draws):
    table, means = result.whole_numbers(), draws.mean(axis=0)
    pd.testing.assert_frame_equal(0 * table, 0 * next(result.draws()))
    assert errors(result._tables, table, means).max() < 1

    sums = sparse.kron(stacked_members(result._tables), result._tables.queries.matrix)
    parts = (means % 1).ravel()
    targets = (sums @ parts).round(6)
    # Between its two neighbouring whole numbers, a sum's squared error is linear.
    costs = sums.T @ (1 - 2 * (targets % 1))
    best = milp(costs, constraints=(sums, np.floor(targets), np.ceil(targets)))
    ours = np.linalg.norm(errors(result._tables, table, means))
    assert ours < 1.03 * np.linalg.norm(sums @ best.x - targets)


def test_crossing_levels_and_overlapping_groupings_stay_near_too(grid, grid_draws):
    tables, means = grid._tables, grid_draws.mean(axis=(0, 1))
    assert errors(tables, round_along_spine(tables.areas, means), means).max() > 1.5
    assert errors(tables, grid.whole_numbers(), means).max() < 1.5
    pd.testing.assert_frame_equal(grid.whole_numbers(), grid.whole_numbers())


@pytest.mark.parametrize("seed", range(3))
def test_exact_margins_that_cross_are_kept(tmp_path, seed):
    rng = np.random.default_rng(seed)
    truth = rng.poisson(1.5, (6, SIDE, SIDE))
    tables = [random_table(x.sum(1), x.sum(0), seed=rng).rvs(100) for x in truth]
    draws = np.stack(tables, axis=-1).reshape(2, 50, SIDE**2, 6).astype(np.int32)
    counts = grid_fit(tmp_path, draws).whole_numbers().to_numpy()
    for axis in (1, 2):
        np.testing.assert_array_equal(counts.T.reshape(truth.shape).sum(axis), truth.sum(axis))
    assert counts.min() >= 0
    assert np.std(counts - draws.mean(axis=(0, 1))) < 0.5


def point_fit(folder, counts, bounds=(), notes=()):
    study = replace(grid_study(bounds=bounds), notes=notes)
    origin = Origin(study, Settings(noise="abs", method="raking"), {})
    write_point(folder / "posterior.nc", origin, counts, None, 0)
    return nestcount.load(folder)


def test_a_point_estimate_is_rounded_within_its_bounds(tmp_path):
    postcodes = np.arange(SIDE - 1)
    at_least_two = Bounds(3, postcodes, 0 * postcodes, 2.0 + 0 * postcodes, np.inf + postcodes)
    counts = point_fit(tmp_path, np.full((SIDE**2, 6), 0.34), (at_least_two,)).whole_numbers()
    assert (counts.to_numpy()[:, 0].reshape(SIDE, SIDE).sum(axis=0)[:-1] >= 2).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_point_estimate_is_rounded_within_any_least_counts_that_were_not_stored(tmp_path, seed):
    point = np.random.default_rng(seed).dirichlet(np.ones(SIDE), (SIDE, 6)).transpose(2, 0, 1)
    point = 2 * point.reshape(-1, 6)  # Each postcode holds just 2 of each category.
    counts = point_fit(tmp_path, point, notes=(PRIVATE_BOUNDS,)).whole_numbers().to_numpy()
    sums, means = (np.concatenate(grid_study().tables.answers(x)) for x in (counts, point))
    assert (sums >= np.floor(means + 1e-9)).all()


def test_negative_estimates_are_refused(tmp_path):
    with pytest.raises(nestcount.NestcountError, match="negative counts"):
        point_fit(tmp_path, np.full((SIDE**2, 6), -0.3)).whole_numbers()
