import numpy as np
import pytest
from made_up_fits import RARE, full_tables, store_fit

from nestcount.experiments.config import assumed_noise
from nestcount.experiments.paper import fit_facts, table_facts
from nestcount.noise.spec import parse_noise
from nestcount.results.estimates import estimates
from nestcount.sampler.settings import Settings
from nestcount.study.tables import Study
from nestcount.validation.mocks import draw_truth, make_mock
from nestcount.validation.scoring import select


@pytest.mark.parametrize("noise", ["minimal", "record", "abs"])
def test_a_mock_is_seeded_and_lacks_the_cells_that_the_study_lacks(noise):
    study, truth = Study(full_tables(60)), np.full((60, 2), 30)
    study.tables.values[0][::7, 1] = study.tables.values[-1][:] = np.nan
    mock, same, other = (make_mock(study, truth, noise, seed).tables for seed in (1, 1, 2))
    for table, real in zip(mock.values, study.tables.values, strict=True):
        np.testing.assert_array_equal(np.isnan(table), np.isnan(real))
    np.testing.assert_array_equal(mock.values[0], same.values[0])
    assert (mock.values[0][:, 0] != other.values[0][:, 0]).any()
    assert mock.values[0][:, 0].mean() == pytest.approx(30, abs=4 * 2.1 / 60**0.5)


def test_only_the_papers_model_ignores_the_mocks_law():
    assert assumed_noise("bayes_paper", "abs") == assumed_noise("bayes", "record") == "minimal"
    assert assumed_noise("bayes", "abs") == assumed_noise("topdown_basic", "abs") == "abs"


def test_the_noise_scale_is_recovered():
    counts, rng = np.full((2000, 2), 40), np.random.default_rng(0)
    tables = parse_noise("gaussian:3").publish(counts, full_tables(2000), rng)
    scale = next(fact.value for fact in table_facts(tables) if fact.fact == "noise_scale")
    assert scale == pytest.approx(3, abs=4 * 3 / (2 * 2000) ** 0.5)


def test_truths_and_facts_come_from_the_draws(tmp_path):
    tables = full_tables(4)
    tables.values[0][:3] = [3, 4, 7]
    draws = np.zeros((2, 25, 4, 2), dtype=np.int32)
    draws[1] = [2, 1]
    traces = {"total_explained": np.repeat([[0.6], [0.8]], 25, axis=1)}
    fit = store_fit(tmp_path / "fit.nc", Study(tables), Settings(noise="abs"), draws, traces)
    assert {draw_truth(fit, seed)[0].sum() for seed in range(10)} == {0, 12}

    def fact(name, **wanted):
        return select(fit_facts(fit, estimates(fit)), fact=name, **wanted)["value"].tolist()

    assert fact("published_sum", category=RARE) == [9, 0, 0]
    assert fact("estimated_sum", category=RARE) == [4, 4, 4]
    assert fact("interval_width_median", level="block") == [2, 1, 3]
    assert fact("published_empty", level="block") == [1]
    assert fact("mean_where_published_empty", level="block") == [1.5]
    assert fact("explained", category="total") == [pytest.approx(0.7)]
