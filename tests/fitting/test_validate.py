"""Validation with a stand-in for the sampler whose posterior is exact, and with the real one."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from made_up_fits import RARE, exact_draws, full_tables, store_fit

from nestcount.fitting import validate
from nestcount.fitting.run import fit_study
from nestcount.fitting.validate import validate_fit
from nestcount.noise.spec import parse_noise
from nestcount.sampler.settings import Settings
from nestcount.store.posterior import Posterior
from nestcount.study.areas import Areas
from nestcount.study.errors import NestcountError
from nestcount.study.queries import Queries
from nestcount.study.tables import Bounds, Study, Tables
from nestcount.study.variables import TIME, Population, Variable
from nestcount.validation import heldout
from nestcount.validation.checks import predictive_checks
from nestcount.validation.mocks import make_mock

RATES, BLOCKS = [0.8, 9], 300
SETTINGS = Settings(noise="gaussian:2")


def exact_fit(study, settings, path, *_, **__):
    law, rng = parse_noise(settings.noise).default, np.random.default_rng(settings.seed)
    draws = exact_draws(study.tables, law, RATES, rng)
    return store_fit(path, study, settings, draws)


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    truth = np.random.default_rng(0).poisson(RATES, (BLOCKS, 2))
    study = make_mock(Study(full_tables(BLOCKS)), truth, SETTINGS.noise, 0)
    return exact_fit(study, SETTINGS, tmp_path_factory.mktemp("fit") / "fit.nc")


def values(scores):
    return scores.set_index(["method", "level", "category", "metric"])["value"]


def test_the_scores_are_those_of_a_known_posterior(fit, tmp_path, monkeypatch):
    monkeypatch.setattr(validate, "fit_study", exact_fit)
    scores = validate_fit(fit, tmp_path, progress=False)
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "validation.csv"), scores, check_dtype=False
    )
    assert [file.name for file in tmp_path.iterdir()] == ["validation.csv"]
    found, cells = values(scores), 2 * 2 * BLOCKS
    ours = found["bayes"]["block"]
    rmse = found[:, "block", "all", "rmse"]
    assert set(rmse.index) == {"bayes", "published", "raking", "topdown_multipass"}
    assert rmse["published"] == pytest.approx(2, abs=4 * 2 / (2 * cells) ** 0.5)
    assert rmse["bayes"] ** 2 == pytest.approx(np.mean(ours[[RARE, "common"]][:, "rmse"] ** 2))
    assert ours[RARE, "rmse"] < RATES[0] ** 0.5
    assert ours["all", "pit_coverage"] == pytest.approx(0.95, abs=4 * (0.95 * 0.05 / cells) ** 0.5)
    # The stand-in has only its prior for a hidden row.
    hidden = ours[RARE, "held_out_cells"]
    assert hidden == BLOCKS / 5
    expected = (4 + RATES[0]) ** 0.5
    assert ours[RARE, "held_out_rmse"] == pytest.approx(expected, rel=4 / (2 * hidden) ** 0.5)
    assert len(found[:, "block", "all", "held_out_rmse"]) == 3
    assert found["bayes"]["all"]["all"][["converged", "held_out_converged"]].tolist() == [1, 1]
    assert found["bayes", "all", "all", "rehearsal_applies"] == 0
    for trial in ("", "held_out_"):
        assert ours["all", f"{trial}coverage"] > ours["all", f"{trial}pit_coverage"]


def test_an_interrupted_run_does_only_the_refits_that_are_left(fit, tmp_path, monkeypatch):
    refits = []

    def stopping_once(study, settings, path, *_, **__):
        refits.append(path.stem)
        if len(refits) == 2:
            raise KeyboardInterrupt
        exact_fit(study, settings, path)

    monkeypatch.setattr(validate, "fit_study", stopping_once)
    monkeypatch.setattr(validate, "ESTIMATORS", ())
    with pytest.raises(KeyboardInterrupt):
        validate_fit(fit, tmp_path, progress=False)
    assert not (tmp_path / "validation.csv").exists()
    resumed = validate_fit(fit, tmp_path, progress=False)
    unbroken = validate_fit(fit, tmp_path, progress=False)
    assert refits[:4] == ["mock1", "mock2", "mock2", "held_out"]
    pd.testing.assert_series_equal(
        *(values(run).drop("seconds", level="metric") for run in (resumed, unbroken))
    )


def test_a_large_study_is_tested_on_a_sample_and_without_private_bounds(fit, tmp_path, monkeypatch):
    refitted = []

    def noting(study, *arguments, **_):
        refitted.append(study.tables)
        exact_fit(study, *arguments)

    monkeypatch.setattr(validate, "fit_study", noting)
    monkeypatch.setattr(validate, "ESTIMATORS", ())
    monkeypatch.setattr(heldout, "MOST_UNITS", 100)
    cells, zeros = np.arange(BLOCKS), np.zeros(BLOCKS, dtype=int)
    cases, caps = (Bounds(0, cells, zeros, zeros, zeros + most) for most in (np.inf, 99))
    bounded = replace(fit.study.tables, bounds=(cases, caps, caps._replace(private=True)))
    monkeypatch.setattr(fit, "study", Study(bounded))
    found = values(validate_fit(fit, tmp_path, progress=False, replicates=1))
    assert 100 <= found["bayes", "all", "all", "areas"] == len(refitted[0].areas) < 130
    assert found["bayes", "block", "all", "coverage"] > 0.9
    assert [[one.at_most.max() for one in tables.bounds] for tables in refitted] == [[99], [99]]


def test_nothing_is_scored_across_times_and_no_blank_is_given_away(tmp_path, monkeypatch):
    names, settings = ["2020 | a", "2021 | a"], Settings(noise="threshold:2,lowest=1")
    totals = {"2020 | Total": names[:1], "2021 | Total": names[1:]}
    queries = Queries.of(names, totals, [Variable(TIME, ("2020", "2021"), np.arange(2))])
    areas = full_tables(60).areas
    blank = [np.full((len(level), len(queries)), np.nan) for level in areas.levels]
    blank[0][:, :2] = 0
    people = Population(np.full((1, 60, 2), 100.0), np.arange(2))
    like = Study(Tables(areas, queries, tuple(blank), population=people))
    study = make_mock(like, np.random.default_rng(0).poisson(RATES, (60, 2)), settings.noise, 0)
    fit, refits = exact_fit(study, settings, tmp_path / "fit.nc"), []
    monkeypatch.setattr(validate, "fit_study", lambda *x, **_: refits.append(exact_fit(*x)))
    scores = validate_fit(fit, tmp_path, progress=False)
    assert set(scores["category"]) == {"all", *names, *totals}
    assert set(scores.loc[scores["method"] == "published", "category"]) == {"all", names[1]}
    assert set(predictive_checks(fit)["category"]) == set(names)
    # Mocks under this law are the real tables, so only the hidden rows need a refit.
    assert [refit.study.tables.population.counts.shape for refit in refits] == [(1, 60, 2)]


def test_a_point_estimate_is_refused(fit, tmp_path):
    fit_study(fit.study, replace(SETTINGS, method="least_squares"), tmp_path / "fit.nc")
    with pytest.raises(NestcountError, match="least_squares makes none"):
        validate_fit(Posterior(tmp_path / "fit.nc"), tmp_path)


def test_crossing_areas_unpublished_categories_and_bounds_with_short_refits(tmp_path, capsys):
    block = np.arange(40)
    areas = Areas.from_frame(
        pd.DataFrame({"block": block + 100, "ward": block // 4}),
        crossing=pd.DataFrame({"postcode": pd.Series(block % 7).astype(str).where(block > 2)}),
    )
    queries = Queries.of(["a", "b", "c"], {"a or b": ["a", "b"]})
    blank = [np.zeros((len(level), len(queries))) for level in areas.levels]
    blank[0][:, :2] = np.nan
    empty = Bounds(0, np.array([0]), np.array([2]), np.zeros(1), np.zeros(1))
    truth = np.random.default_rng(0).poisson(4, (40, 3))
    truth[0, 2] = 0
    study = make_mock(Study(Tables(areas, queries, tuple(blank), (), (empty,))), truth, "abs", 0)
    settings = Settings(noise="abs", chains=2, warmup=10, max_draws=25, mesh_nodes=20)
    fit_study(study, settings, tmp_path / "fit.nc", progress=False)
    fit = Posterior(tmp_path / "fit.nc")

    checked = predictive_checks(fit).groupby("level")["category"].nunique()
    assert checked.to_dict() == {"block": 3, "ward": 5, "postcode": 5}
    found = values(validate_fit(fit, tmp_path, replicates=1))
    assert {"bayes", "raking"} <= set(found[:, "block", "a", "rmse"].index)
    assert ("published", "block", "a", "rmse") not in found
    assert ("published", "block", "all", "rmse") not in found
    assert found["published", "postcode", "all", "rmse"] > 0
    assert found["bayes"]["all"]["all"][["converged", "held_out_converged"]].tolist() == [0, 0]
    assert "Refit 3 of 3: a rehearsal, with ward as" in capsys.readouterr().err
    assert found["bayes", "ward", "a", "rehearsal_cells"] == 10
    assert set(found[:, "ward", "all", "rehearsal_rmse"].index) == {"bayes", "raking"}
