"""What the report says about a fit, read in a real browser."""

from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from report_pages import CONVERGED, COUNTS, checks_at, made_up_fit, report_of, town

import nestcount
from nestcount.report.check_summary import review_checks
from nestcount.sampler.outcome import LevelDiagnostic, ParameterDiagnostic


def test_it_opens_with_what_where_what_was_hidden_and_how_far_to_trust_it(report):
    assert report.text("h1") == "Greater Town: Estimated counts by block"
    assert "Households About 464 in all, in 2 categories: common and rare." in (
        report.text("#what")
    )
    assert report.texts("#where li") == ["9 block areas", "3 level1 areas"]
    assert "Places include North Southbank and St Mary's Café." in report.text("#where")
    assert "39% of “rare” lies in such block cells: 5 of 12" in report.text("#what-hid")
    assert report.texts("#trust .good") == [
        "The fit settled (converged)",
        "40 of 40 checks against the tables passed",
    ]
    assert report.texts(".bad, .warning, #caveat, #validation") == []


@pytest.mark.parametrize(
    ("verdict", "shortfalls"),
    [
        (
            "NOT CONVERGED in 2 parts. In a: NOT CONVERGED at the cap: 'x' falls short.",
            ("In a: 'x' falls short", "In b: 'y' falls short"),
        ),
        (
            "NOT CONVERGED at the cap: 'Men: 85+' falls short.",
            ("'Men: 85+' falls short", "'Women: 85+' falls short"),
        ),
    ],
)
def test_the_warning_lists_just_what_the_verdict_leaves_out(
    open_report, tmp_path, verdict, shortfalls
):
    outcome = replace(CONVERGED, converged=False, verdict=verdict, shortfalls=shortfalls)
    fit = made_up_fit(tmp_path, town(), outcome=outcome)
    report = open_report(report_of(fit, checks_at([0.5] * 40)))
    assert report.texts("header .warning li") == [shortfalls[1]]


def test_a_fit_that_failed_says_so_at_the_top_and_in_its_methods(open_report, tmp_path):
    outcome = replace(
        CONVERGED,
        converged=False,
        verdict="NOT CONVERGED at the cap.",
        shortfalls=("for 'rare' by block, 1 of 9 areas fall short",),
        parameters=(*CONVERGED.parameters, ParameterDiagnostic("stuck", np.nan, np.nan)),
        levels=(LevelDiagnostic("block", 18, 11, 30),),
        model=("Share of rare (focus1): a binomial regression.",),
    )
    fit = made_up_fit(tmp_path, town(), outcome=outcome)
    report = open_report(report_of(fit, checks_at([0.5] * 39 + [9])))
    for words in ("did not converge", outcome.verdict, *outcome.shortfalls):
        assert words in report.text("header .warning")
    assert report.texts("header .good") == []
    assert report.texts("#diagnostics tbody tr") == [
        "block cells that vary 18 11 Fell short",
        "Model parameters 2 1 Fell short",
    ]
    assert "misses some features" in report.text("#checks")
    assert report.texts(".misses tbody tr") == ["rare block: cells showing 3 190 100 ± 10.0"]
    methods = report.text("#methods")
    assert f"did not reach the convergence standard: {outcome.shortfalls[0]}." in methods
    assert "rare by block, cells showing 3 (190 published, 100 ± 10.0 replicated)" in methods
    assert "Share of rare: a binomial regression." in methods
    assert "This fit did not converge." in report.words_of_image()


@pytest.mark.parametrize(
    ("z_scores", "acceptable"),
    [([0] * 999 + [3.5], True), ([0] * 900 + [3.5] * 100, False), ([0] * 999 + [-8], False)],
)
def test_checks_may_miss_by_chance_but_not_often_or_grossly(z_scores, acceptable):
    assert review_checks(checks_at(z_scores)).acceptable == acceptable


def test_checks_that_could_not_miss_are_not_counted_as_passed():
    assert review_checks(pd.concat([checks_at([1]), checks_at([0] * 5, sd=0.0)])).made == 1


def test_a_map_of_approximate_shapes_says_so(open_report, tmp_path):
    study, boundaries = town(), tmp_path / "BLOCKS_APPROXIMATE.gpkg"
    nesting = study.tables.areas.nesting().assign(level1=np.repeat(["a", "b", "c"], 3))
    gpd.GeoDataFrame(nesting, geometry=study.geometry).to_file(boundaries)
    table = nesting[["block"]].assign(homes=COUNTS[:, 0])
    nestcount.fit(table, boundaries, method="least_squares", out=tmp_path / "fit", progress=False)
    report = open_report(tmp_path / "fit" / "report.html")
    assert report.text("#map #caveat") == "Shapes are approximate"
    for part in ("figcaption", "#methods"):
        assert report.text(part).count(boundaries.name) == 1
    assert boundaries.name in report.words_of_image()


def test_the_zeros_and_the_other_cells_count_as_one_check():
    assert review_checks(checks_at([4, -4]).assign(statistic=["showing_0", "nonzero"])).made == 1
