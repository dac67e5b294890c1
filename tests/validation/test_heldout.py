from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from made_up_fits import RARE, full_tables, store_fit
from scipy.stats import kstest, norm
from trees import blank_tables

from nestcount.noise.spec import parse_noise
from nestcount.sampler.settings import Settings
from nestcount.study.areas import Areas
from nestcount.study.errors import NestcountError
from nestcount.study.tables import Measurement, Study
from nestcount.validation.heldout import TAIL_WEIGHT, hide_rows, score_held_out


def absent_rows(study, level):
    return np.isnan(study.tables.values[level]).all(axis=1)


def score(tmp_path, full, draws, noise="minimal"):
    unseen = Study(full.with_values([full.values[0] * np.nan, *full.values[1:]]))
    fit = store_fit(tmp_path / "fit.nc", unseen, Settings(noise=noise), draws.astype("i4"))
    return score_held_out(fit, full, "block", seed=0)


@pytest.mark.parametrize(("level", "index", "rows"), [("block", 0, 6), ("ward", 1, 2)])
def test_a_fifth_of_rows_are_hidden_with_their_repeats_and_nothing_else(level, index, rows):
    study, alone = Study(full_tables(28)), []
    for seed in range(30):
        hidden = hide_rows(study, level, seed)
        assert absent_rows(hidden, index).sum() == rows
        alone.append(absent_rows(hidden, index)[0])
        other = absent_rows(hidden, 1 - index)
        assert other[0] == alone[-1]
        assert not other[1:].any()
        assert not absent_rows(hidden, 2).any()
    assert 0 < sum(alone) < 30


def test_too_few_rows_or_a_mistyped_level_are_refused():
    with pytest.raises(NestcountError, match="too few"):
        hide_rows(Study(full_tables(28)), "town", 0)
    with pytest.raises(NestcountError, match="Did you mean 'ward'"):
        hide_rows(Study(full_tables(28)), "wards", 0)


def test_probabilities_are_averaged_and_a_far_value_costs_only_a_polynomial_tail(tmp_path):
    full = full_tables(3)
    finest = np.full((3, 3), np.nan)
    finest[:, 0] = 7, 106, 206
    draws = np.zeros((2, 25, 3, 2))
    draws[0], draws[1] = 4, 8
    cells = score(tmp_path, full.with_values([finest, *full.values[1:]]), draws)
    near, far, twice_as_far = np.exp(cells["log_score"])
    by_hand = np.mean(norm.cdf(7.5, [4, 8], 2) - norm.cdf(6.5, [4, 8], 2))
    assert near == pytest.approx(by_hand, rel=TAIL_WEIGHT)
    assert far / twice_as_far == pytest.approx(4, rel=0.01)
    assert list(cells["in_tail"]) == [False, True, True]


def test_the_pit_of_a_correct_prediction_is_uniform(tmp_path):
    rng = np.random.default_rng(0)
    full = parse_noise("minimal").publish(rng.poisson(3, (1500, 2)), full_tables(1500), rng)
    cells = score(tmp_path, full, rng.poisson(3, (2, 50, 1500, 2)))
    assert kstest(cells.loc[cells["category"] == RARE, "pit"], "uniform").pvalue > 0.001


def test_a_crossing_area_and_a_rereading_of_a_hidden_row_are_hidden_too():
    block = np.arange(20)
    # Most postcodes have the blocks of one ward.
    crossing = pd.DataFrame({"postcode": (block // 2).clip(max=8).astype(str)})[::-1]
    crossing.iloc[[0, -1]] = "split"
    nesting = pd.DataFrame({"block": block + 10, "ward": block // 2})
    full = blank_tables(Areas.from_frame(nesting, crossing=crossing), 1)
    full = replace(full, rereadings=(Measurement(1, full.values[1]),))
    wards, postcodes = (full.areas.levels[n].members.toarray().tolist() for n in (1, 2))
    seen = 0
    for seed in range(10):
        hidden = hide_rows(Study(full), "ward", seed)
        gone = [wards[n] for n in np.flatnonzero(absent_rows(hidden, 1))]
        assert absent_rows(hidden, 2).tolist() == [units in gone for units in postcodes]
        np.testing.assert_array_equal(hidden.tables.rereadings[0].values, hidden.tables.values[1])
        seen += absent_rows(hidden, 2).sum()
    assert 0 < seen < 20


def test_predictions_are_given_that_a_cell_was_shown(tmp_path):
    rng = np.random.default_rng(0)
    full = parse_noise("threshold:3").publish(rng.poisson(2, (1500, 2)), full_tables(1500), rng)
    cells = score(tmp_path, full, rng.poisson(2, (2, 50, 1500, 2)), "threshold:3")
    assert kstest(cells.loc[cells["category"] == RARE, "pit"], "uniform").pvalue > 0.001
