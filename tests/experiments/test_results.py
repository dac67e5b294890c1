"""Figures and tables from a small experiment with no shapes, and a label that looks like markup."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import shapely
from geopandas import GeoSeries
from made_up_fits import RARE, exact_draws, full_tables, store_fit
from matplotlib.figure import Figure
from matplotlib.text import Text

from nestcount.experiments.config import ARMS
from nestcount.experiments.figures.checks import draw_checks, draw_held_out, draw_law, draw_traces
from nestcount.experiments.figures.maps import Atlas, draw_reconstruction, draw_worlds
from nestcount.experiments.figures.methods import draw_ranks, rank_histogram
from nestcount.experiments.figures.race import draw_calibration, draw_gains, draw_race, draw_roc
from nestcount.experiments.paper import fit_facts, paper_table
from nestcount.experiments.standings import compare_held_out, race
from nestcount.experiments.tables import (
    checks_table,
    held_out_table,
    likelihood_cost_table,
    preset_table,
    race_summary,
    race_table,
    ranks_summary,
    ranks_table,
)
from nestcount.noise.families import ABS_FAMILY
from nestcount.noise.mechanisms import minimal
from nestcount.noise.spec import parse_noise
from nestcount.results.estimates import estimates
from nestcount.sampler.settings import Settings
from nestcount.study.errors import NestcountError
from nestcount.study.tables import Study
from nestcount.validation.checks import predictive_checks
from nestcount.validation.heldout import hide_rows, score_held_out
from nestcount.validation.mocks import make_mock, preset_values
from nestcount.validation.scoring import pool_scores, score_posterior, score_rival, select

RATES = [0.8, 9]
RANKS = pd.DataFrame({"parameter": "sd", "replicate": range(40), "rank": range(40), "draws": 39})


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("run"), np.random.default_rng(0)
    truth = rng.poisson(RATES, (90, 2))
    mock = make_mock(Study(full_tables(90)), truth, "minimal", 0)
    hidden = hide_rows(mock, "ward", 0)
    traces = {
        "noise": np.tile(ABS_FAMILY.typical, (2, 25, 1)),
        "total_explained": rng.random((2, 25)),
    }
    fits, scores = [], {}
    for arm, (method, noise) in ARMS.items():
        draws = exact_draws(mock.tables, minimal(), RATES, rng, length=25)
        path, settings = folder / f"{arm}.nc", Settings(method, noise)
        fits.append(
            store_fit(path, hidden, settings, draws, traces, {"noise": list(ABS_FAMILY.names)})
        )
        scores[0, "minimal", method] = score_posterior(fits[-1], truth, 0)
    for method in ("published", "least_squares"):
        scores[0, "minimal", method] = score_rival(
            mock.tables, truth, method, parse_noise("minimal"), 0
        )
    metrics, curves = pool_scores(scores)
    cells = [
        score_held_out(fit, mock.tables, "ward", 0).assign(method=fit.path.stem) for fit in fits
    ]
    return SimpleNamespace(
        fit=fits[0],
        estimates=estimates(fits[0]),
        metrics=metrics,
        curves=curves,
        facts=pd.concat(fit_facts(fit, estimates(fit)) for fit in fits[::2]),
        checks=pd.concat(map(predictive_checks, fits[::2])).assign(converged=True),
        cells=pd.concat(cells),
    )


@pytest.fixture
def words(monkeypatch):
    """The text on the figures that a test saves, which are drawn coarsely to save time."""
    found, save = [], Figure.savefig

    def saving(figure, path, **options):
        save(figure, path, dpi=40, **options)
        texts = figure.findobj(Text)
        assert not any(text.get_parse_math() for text in texts if "$" in text.get_text())
        found.extend(" ".join(text.get_text().split()) for text in texts)

    monkeypatch.setattr(Figure, "savefig", saving)
    return found


@pytest.mark.parametrize(
    ("draw", "expected"),
    [
        (
            lambda run, path: draw_reconstruction(Atlas(run.fit), run.estimates, RARE, path),
            "Grey: no published value",
        ),
        (
            lambda run, path: draw_worlds(Atlas(run.fit), run.estimates, RARE, path),
            "The study has no shapes",
        ),
        (lambda run, path: draw_traces(run.fit, path), "noise [scale]"),
        (lambda run, path: draw_law(run.fit, path), "True count 1"),
        (lambda run, path: draw_roc(run.metrics, run.curves, RARE, path), "Least squares"),
        (lambda run, path: draw_calibration(run.metrics, run.curves, RARE, path), "town"),
        (lambda run, path: draw_race(run.metrics, RARE, path), "RMSE, ward"),
        (lambda run, path: draw_gains(run.metrics, race(run.metrics, run.curves), path), "common"),
        (lambda run, path: draw_checks(run.checks, RARE, path), RARE),
        (lambda run, path: draw_held_out(run.cells, RARE, path), "ward rows: all cells"),
        (lambda run, path: draw_ranks(RANKS, path), "Replicates"),
    ],
)
def test_every_figure_copes_with_any_study(run, words, tmp_path, draw, expected):
    draw(run, tmp_path / "figure.png")
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")
    assert any(expected in text for text in words)


def test_a_map_has_its_caveat_and_credit_and_a_window_in_degrees(words, tmp_path):
    west = np.arange(6) * 100.0 + 390_000
    shapes = GeoSeries(shapely.box(west, 6_464_000, west + 100, 6_464_100), crs=7850)
    study = Study(full_tables(6), shapes, credit="Source: an agency.")
    fit = store_fit(
        tmp_path / "fit.nc", study, Settings(noise="abs"), np.ones((2, 25, 6, 2), dtype="i4")
    )
    atlas = Atlas(fit, (115.8, -32, 115.9, -31.9), "Rough shapes.")
    draw_worlds(atlas, estimates(fit), RARE, tmp_path / "map.png")
    assert any(text.startswith("Rough shapes.") and text.endswith("an agency.") for text in words)
    with pytest.raises(NestcountError, match="No area lies in the map window"):
        Atlas(fit, (0, 0, 1, 1))


def test_the_papers_figures_stand_beside_ours(run):
    ours = select(run.metrics, method="bayes_paper", level="block", category=RARE, metric="auc")
    auc = f"{ours['value'].item():.3f}"
    table = paper_table(run.metrics, run.facts, RARE, {"auc": {"minimal": 0.123}})
    assert f"minimal noise | block | 0.123 | {auc} |" in table
    assert f"minimal noise | block | {auc} |" in paper_table(run.metrics, run.facts, RARE, {})


def test_labels_do_not_break_the_tables(run):
    tables = [
        race_table(run.metrics, race(run.metrics, run.curves)),
        checks_table(run.checks, RARE),
        held_out_table(compare_held_out(run.cells, RARE)),
        likelihood_cost_table(run.metrics, RARE),
        preset_table(preset_values(run.fit)),
    ]
    for table in tables:
        rows = [line.replace("\\|", "") for line in table.splitlines() if line.startswith("|")]
        assert len(rows) > 3
        assert len({row.count("|") for row in rows}) == 1
    assert all(r"\$650-\$799 \<b\>\|\$33,800" in table for table in tables[:3])


def test_every_score_of_every_method_survives_pooling(run):
    for metric in ("seconds", "rmse", "bias_zero", "bias_small", "auc"):
        assert select(run.metrics, metric=metric)["method"].nunique() == 4
    assert select(run.metrics, metric="coverage")["method"].nunique() == 3


def test_the_race_is_against_the_rival_with_the_lowest_rmse(run):
    cell = {"level": "block", "category": RARE}
    rmse = select(run.metrics, metric="rmse", **cell).set_index("method")["value"]
    rivals = rmse[["published", "least_squares"]]
    row = select(race(run.metrics, run.curves), **cell).iloc[0]
    assert row["rival"] == rivals.idxmin()
    assert row["change"] == pytest.approx(rmse["bayes"] / rivals.min() - 1)


def test_whatever_rests_on_an_unconverged_fit_says_so(run, words, tmp_path):
    def tables(metrics, facts, checks, cells, preset):
        results = race(metrics, run.curves)
        return [
            race_table(metrics, results),
            race_summary(metrics, run.curves, results, [RARE, "common"]),
            likelihood_cost_table(metrics, RARE, brief=True),
            paper_table(metrics, run.facts, RARE, {}),
            paper_table(run.metrics, facts, RARE, {}, brief=True),
            checks_table(checks, RARE),
            held_out_table(compare_held_out(cells, RARE)),
            preset_table(preset),
        ]

    frames = run.facts, run.checks, run.cells, preset_values(run.fit)
    assert not any("CONVERGED" in table for table in tables(run.metrics, *frames))
    metrics = run.metrics.assign(
        value=run.metrics["value"] * (run.metrics["metric"] != "converged")
    )
    stuck = [frame.assign(converged=False) for frame in frames]
    assert all(table.startswith("**NOT CONVERGED") for table in tables(metrics, *stuck))
    draw_roc(metrics, run.curves, RARE, tmp_path / "figure.png")
    assert any("default model on 1 of 1 mocks" in text for text in words)


def test_rank_bins_of_unequal_size_get_their_exact_chances():
    _, counts, chances = rank_histogram(np.tile(np.arange(11), 3), np.full(33, 10))
    assert list(counts) == [12, 12, 9]
    np.testing.assert_allclose(chances * 33, counts)


def test_only_uneven_ranks_get_a_small_p_value():
    assert "| sd | 40 | 1.000 |" in ranks_table(RANKS)
    assert "| sd | 40 | 0.000 |" in ranks_table(RANKS.assign(rank=RANKS["rank"] // 2))
    assert "calibration passes. Over 40" in ranks_summary(RANKS)
    assert "calibration FAILS" in ranks_summary(RANKS.assign(rank=RANKS["rank"] // 2))
