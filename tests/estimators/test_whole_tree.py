import tracemalloc

import numpy as np
import pytest
from scipy.linalg import null_space
from scipy.optimize import nnls
from scipy.special import ndtri
from topdown_cases import NAN, dense, family, flat, mock
from trees import blank_tables, tree

from nestcount.estimators import least_squares, methods
from nestcount.estimators.methods import estimate
from nestcount.noise.spec import parse_noise

LIKE = blank_tables(
    tree([0, 0, 0, 1, 1, 2, 2, 3, 3], [0, 0, 0, 0, 0, 1, 1, 1, 1]), 3, {"pair": ["c0", "c1"]}
)
UNEQUAL = "gaussian:3;level1/*=gaussian:1;*/Total=geometric:1"


def with_gaps(tables):
    values = [table.copy() for table in tables.values]
    values[0][1, 0] = values[0][4, -1] = values[1][2] = values[3][:] = NAN
    return tables.with_values(values)


@pytest.mark.parametrize("entries", [1, 1000])
@pytest.mark.parametrize("law", [UNEQUAL, "gaussian:2;*/Total=exact;level2/c1=exact"])
def test_least_squares_and_its_variances_match_the_dense_formula(law, entries, monkeypatch):
    monkeypatch.setattr(least_squares, "_ENTRIES_PER_BATCH", entries)
    noise, _, tables = mock(LIKE, law, seed=0)
    tables = with_gaps(tables)
    design, values, variances = dense(tables, noise)
    exact, noisy = (~np.isnan(values) & kind for kind in (variances == 0, variances > 0))
    start = np.linalg.pinv(design[exact]) @ values[exact]
    free = null_space(design[exact])
    weighted = design[noisy].T / variances[noisy]
    covariance = free @ np.linalg.inv(free.T @ weighted @ design[noisy] @ free) @ free.T
    expected = start + covariance @ weighted @ (values - design @ start)[noisy]

    result = estimate(tables, noise, "least_squares")

    assert result.counts.ravel() == pytest.approx(expected, abs=1e-4)
    assert flat(result.sd) ** 2 == pytest.approx(np.diag(design @ covariance @ design.T), abs=1e-4)


@pytest.mark.parametrize("law", [UNEQUAL, "gaussian:2;*/Total=exact;level2/c1=exact", "minimal"])
@pytest.mark.parametrize("unpublished", [0, 2])
def test_with_many_categories_the_estimates_are_the_same_and_errors_no_smaller(
    law, unpublished, monkeypatch
):
    noise, _, tables = mock(LIKE, law, seed=0)
    tables = with_gaps(tables)
    tables.values[0][:, :unpublished] = NAN
    exact = estimate(tables, noise, "least_squares")
    monkeypatch.setattr(methods, "_MOST_QUERIES_SOLVED_DIRECTLY", 0)
    linear = estimate(tables, noise, "least_squares")
    assert linear.counts == pytest.approx(exact.counts, abs=0.05)
    assert (flat(linear.sd) > 0.999 * flat(exact.sd) - 1e-3).all()
    assert np.median(flat(linear.sd) / (flat(exact.sd) + 1e-9)) < 1.25


def test_the_linear_errors_are_exact_for_whole_tables_under_one_law(monkeypatch):
    noise, _, tables = mock(blank_tables(LIKE.areas, 5), "gaussian:2", seed=0)
    exact = estimate(tables, noise, "least_squares")
    monkeypatch.setattr(methods, "_MOST_QUERIES_SOLVED_DIRECTLY", 0)
    assert flat(estimate(tables, noise, "least_squares").sd) == pytest.approx(flat(exact.sd))


@pytest.mark.parametrize("method", ["least_squares", "raking", "topdown_multipass"])
def test_memory_is_linear_in_the_categories(method):
    peaks = []
    for categories in (150, 600):
        noise, _, tables = mock(blank_tables(tree([0, 0, 1]), categories), "gaussian:2", seed=0)
        tracemalloc.start()
        estimate(tables, noise, method)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 5 * peaks[0]


def test_intervals_cover_at_their_stated_rate():
    like = blank_tables(tree(np.arange(4000) // 4), 2)
    noise, counts, tables = mock(like, "gaussian:3", seed=1)
    result = estimate(tables, noise, "least_squares")
    # One cell from each family, so that the errors are all but independent.
    covered = abs(result.counts - counts)[::4, 0] <= ndtri(0.95) * result.sd[0][::4, 0]
    assert abs(covered.mean() - 0.9) < 4 * np.sqrt(0.9 * 0.1 / len(covered))


@pytest.mark.parametrize("most_queries", [0, 100], ids=["iterative", "direct"])
@pytest.mark.parametrize("seed", range(3))
def test_nonnegative_least_squares_matches_the_dense_active_set_solution(
    seed, most_queries, monkeypatch
):
    monkeypatch.setattr(methods, "_MOST_QUERIES_SOLVED_DIRECTLY", most_queries)
    monkeypatch.setattr(least_squares, "_VAGUEST", 1e5)
    if not most_queries:
        monkeypatch.delattr(methods, "fit_passes")
    noise, _, tables = mock(LIKE, UNEQUAL, seed)
    tables = with_gaps(tables)
    design, values, variances = dense(tables, noise)
    seen = ~np.isnan(values)
    sd = np.sqrt(variances[seen])
    expected, _ = nnls(design[seen] / sd[:, None], values[seen] / sd)
    assert (expected == 0).any()
    result = estimate(tables, noise, "nonnegative_least_squares")
    assert result.counts.ravel() == pytest.approx(expected, abs=1e-3)


def test_a_cell_that_the_tables_leave_open_has_a_huge_standard_error():
    tables = family([[5, NAN], [NAN, NAN]], [NAN, NAN])
    known, unknown = estimate(tables, parse_noise("gaussian:2"), "least_squares").sd[0][:, 0]
    assert known == pytest.approx(2)
    assert unknown > 1000


def test_an_uncertain_zero_takes_more_of_a_shortfall():
    tables = family([[0, NAN], [10, NAN]], [16, NAN])
    noise = parse_noise("minimal;level1/*=exact")
    face = estimate(tables, noise, "least_squares", "face").counts.ravel()
    uncertain = estimate(tables, noise, "least_squares", "uncertain").counts.ravel()
    assert face == pytest.approx([3, 13])
    assert uncertain[0] > 4
    assert uncertain.sum() == pytest.approx(16)


def test_zeros_are_ordinary_under_a_law_that_does_not_suppress():
    tables = family([[0, NAN], [10, NAN]], [16, NAN])
    noise = parse_noise("gaussian:2;level1/*=exact")
    result = estimate(tables, noise, "least_squares", "uncertain")
    assert result.counts.ravel() == pytest.approx([3, 13])
