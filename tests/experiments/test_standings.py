import numpy as np
import pandas as pd
import pytest
from scipy.stats import sem

from nestcount.experiments.standings import compare_held_out, overall, race, rmse_change
from nestcount.experiments.wording import mean_of, with_error
from nestcount.study.errors import NestcountError
from nestcount.validation.metrics import Score, clustered_error, interval_scores, point_scores
from nestcount.validation.scoring import pool_scores

CLUSTER = np.arange(60) // 5
PIT = np.random.default_rng(0).random((5, 60)) ** 2


def pooled(errors, replicates):
    """`errors[method][category]` is every cell's error in the first replicate, 0."""
    scores, truth = {}, np.zeros(60)
    for replicate in range(replicates):
        for method, own in errors.items():
            rows = [
                ("block", category, *score)
                for category, error in own.items()
                for score in [
                    *point_scores(truth + error * (1 + replicate), truth, CLUSTER),
                    *interval_scores(truth, truth, PIT[replicate], truth, CLUSTER),
                ]
            ]
            frame = pd.DataFrame(rows, columns=["level", "category", *Score._fields])
            scores[replicate, "abs", method] = frame.assign(zeros="face")
    return pool_scores(scores)


def test_each_category_meets_its_own_best_rival_and_sums_stay_out_of_the_mean():
    errors = {
        "bayes": {"a": 1, "b": 3, "Total": 9},
        "raking": {"a": 4, "b": 8, "Total": 1},
        "published": {"a": 5, "b": 3, "Total": 2},
    }
    metrics, curves = pooled(errors, 5)
    results = race(metrics, curves)
    assert results["rival"].tolist() == ["raking", "published", "raking"]
    np.testing.assert_allclose(results["change"], [-0.75, 0, 8], atol=1e-12)
    np.testing.assert_allclose(results["rmse"], np.array([1, 3, 9]) * 11**0.5)
    row = overall(curves, ["a", "b"]).iloc[0]
    assert (row["change"], row["raking_change"]) == pytest.approx((-0.5, (10 / 80) ** 0.5 - 1))


def test_coverage_has_an_error_from_replicates_only_if_there_are_five():
    errors, covered = {"bayes": {"a": 1}, "raking": {"a": 2}}, np.abs(PIT - 0.5) <= 0.475
    five, two = (race(*pooled(errors, n)).iloc[0] for n in (5, 2))
    assert five["coverage"] == pytest.approx(covered.mean())
    assert five["coverage_error"] == pytest.approx(sem(covered.mean(axis=1)))
    assert two["coverage_error"] == pytest.approx(clustered_error(covered[:2].mean(0), CLUSTER))


@pytest.mark.parametrize("categories", [1, 3])
def test_the_error_of_a_change_in_rmse_matches_its_spread(categories):
    rng, shape = np.random.default_rng(0), (500, categories, 150)
    ours, theirs = (rng.gamma(4, size=shape) * rng.gamma(k, size=(500, 1, 150)) for k in (6, 9))
    changes, errors = np.transpose(list(map(rmse_change, ours, theirs)))
    assert errors.mean() == pytest.approx(changes.std(), rel=4 / (2 * shape[0]) ** 0.5)


def test_an_error_is_never_shown_as_zero():
    assert with_error(0.5, 0.00004, "+.3f") == "+0.500 ± 0.00004"
    assert with_error(0.5, 0.0002, ".1%") == "50.0% ± 0.02%"
    assert with_error(1234, 0.3, ",.0f") == "1,234 ± 0.3"
    assert with_error(0.5, 0, ".1f") == mean_of(pd.Series([0.4, 0.6]), ".1f") == "0.5"
    assert mean_of(pd.Series(range(5)), ".1f") == "2.0 ± 0.7"


def test_held_out_gains_are_paired_clustered_and_split_between_prior_and_law():
    gains = np.array([0.1, 0.5, 0.3])
    paper = pd.DataFrame(
        {"level": "block", "area": range(6), "category": "a", "cluster": [0, 0, 1, 1, 2, 2]}
    ).assign(method="bayes_paper", log_score=-(np.arange(6.0) ** 2), pit=0.5, in_tail=False)
    paper["converged"] = True
    prior = paper.assign(method="bayes_minimal", log_score=paper["log_score"] + 1)
    ours = paper.assign(method="bayes", log_score=prior["log_score"] + np.repeat(gains, 2))
    row = compare_held_out(pd.concat([ours[::-1], prior, paper]), "a").iloc[0]
    assert (row["difference"], row["standard_error"]) == pytest.approx((1.3, sem(gains)))
    assert (row["prior_difference"], row["law_difference"]) == pytest.approx((1, 0.3))
    with pytest.raises(NestcountError, match="same hidden cells"):
        compare_held_out(pd.concat([ours[1:], paper]), "a")
