import numpy as np
import pytest
from made_up_fits import RARE, exact_draws, full_tables, store_fit

from nestcount.noise.families import ABS_FAMILY
from nestcount.noise.spec import parse_noise
from nestcount.sampler.settings import Settings
from nestcount.study.tables import HIDDEN, Study
from nestcount.validation.checks import predictive_checks, z_scores
from nestcount.validation.mocks import preset_values
from nestcount.validation.scoring import select

RATES = [0.7, 8]


def check(tmp_path, tables, noise, draws, traces=None):
    fit = store_fit(tmp_path / "fit.nc", Study(tables), Settings(noise=noise), draws, traces)
    return predictive_checks(fit)


@pytest.mark.parametrize(("assumed", "passes"), [("abs", True), ("minimal", False)])
def test_only_the_law_that_made_the_tables_passes(tmp_path, assumed, passes):
    rng = np.random.default_rng(0)
    tables = parse_noise("abs").publish(rng.poisson(RATES, (3000, 2)), full_tables(3000), rng)
    draws = exact_draws(tables, parse_noise(assumed).default, RATES, rng, length=25)
    checks = select(check(tmp_path, tables, assumed, draws), level="block", category=RARE)
    assert (z_scores(checks).abs().max() < 3.5) == passes


@pytest.mark.parametrize(
    ("noise", "expected"),
    [
        ("threshold:3", {"sum": 9, "nonzero": 2, "showing_4": 1, "showing_0": 0, "hidden": 1}),
        ("exact", {"sum": 9, "nonzero": 2, "showing_2": 0, "showing_5": 1}),
    ],
)
def test_absent_and_hidden_cells_are_not_replicated_as_numbers(tmp_path, noise, expected):
    tables = full_tables(4, ["only"])
    finest = np.array([[4, HIDDEN, np.nan, 5], [np.nan] * 4]).T
    tables = tables.with_values([finest, *(table * np.nan for table in tables.values[1:])])
    draws = np.tile(np.array([4, 2, 7, 5], dtype=np.int32)[:, None], (2, 25, 1, 1))
    checks = check(tmp_path, tables, noise, draws)
    assert set(zip(checks["level"], checks["category"], strict=True)) == {("block", "only")}
    assert ("hidden" in set(checks["statistic"])) == ("hidden" in expected)
    found = checks.set_index("statistic").loc[list(expected)]
    assert found["published"].to_dict() == found["replicated_mean"].to_dict() == expected
    assert not z_scores(checks).any()


@pytest.mark.parametrize("noise", ["abs", "round:3;ward/*=gaussian:4", "threshold:4"])
def test_the_moments_are_those_of_simulated_tables(tmp_path, noise):
    rng, tables, trials = np.random.default_rng(0), full_tables(30), 8
    draws = rng.poisson([1.5, 400], (2, 25, 30, 2)).astype(np.int32)
    checks = select(check(tmp_path, tables, noise, draws), level="ward")
    every = np.repeat(draws.reshape(-1, 30, 2), trials, axis=0)
    shown = np.array([parse_noise(noise).publish(one, tables, rng).values[1] for one in every])
    simulated = {
        "sum": np.where(shown == HIDDEN, 0, shown),
        "nonzero": (shown != 0) & (shown != HIDDEN),
        "showing_6": shown == 6,
    }
    for statistic, cells in simulated.items():
        own, sums = select(checks, statistic=statistic), cells.sum(axis=1)
        error = own["replicated_sd"] / len(sums) ** 0.5 + 1e-9
        assert (abs(sums.mean(axis=0) - own["replicated_mean"]) <= 4 * error).all()
        assert (abs(sums.std(axis=0) - own["replicated_sd"]) <= 4 * error).all()


def test_each_draw_is_replicated_under_its_own_learned_law(tmp_path):
    # Chain 0 has true 1s and chain 1 true 2s, and each one's law never shows those.
    draws = np.ones((2, 25, 50, 2), dtype=np.int32) * np.int32([1, 2])[:, None, None, None]
    laws = np.repeat([[[2.0, 0.5, 1, 0, 0, 1]], [[3.0, 0.5, 1, 0, 1, 0]]], 25, axis=1)
    settings = Settings(noise="learn")
    fit = store_fit(
        tmp_path / "fit.nc",
        Study(full_tables(50)),
        settings,
        draws,
        {"noise": laws},
        {"noise": list(ABS_FAMILY.names)},
    )
    nonzero = select(predictive_checks(fit), level="block", statistic="nonzero")
    assert list(nonzero["replicated_mean"] > 0) == [False, False, True]
    assert preset_values(fit).iloc[0].tolist() == ["scale", 2.5, 2, 3, True]
