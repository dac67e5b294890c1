import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from grid_fit import CATEGORIES, SIDE, UNITS, grid_fit
from matplotlib import pyplot

import nestcount
from nestcount import NestcountError
from nestcount.results.exporting import export_fit
from nestcount.sampler.outcome import LevelDiagnostic

SCATTERED = {"w05": "a", "w00": "b", "w03": "c", "w01": "a"}


def test_draws_as_an_array(grid, grid_draws):
    counts = grid.to_xarray()
    np.testing.assert_array_equal(counts, grid_draws)
    assert list(counts["area"]) == list(grid.areas[UNITS])
    assert tuple(counts["category"]) == CATEGORIES
    np.testing.assert_array_equal(grid.to_xarray(variables=[]), grid_draws.sum(axis=3))
    women = grid.to_xarray("(post)code", ["F", "Total"]).sel(area="p01", category="F")
    np.testing.assert_array_equal(women, grid_draws[:, :, 1::SIDE, :3].sum(axis=(2, 3)))


def test_a_large_array_is_read_only_where_it_is_selected(grid, monkeypatch):
    loaded = grid.to_xarray("ward")
    monkeypatch.setattr("nestcount.results.bulk_draws.VALUES_IN_MEMORY", 10)
    lazy = grid.to_xarray("ward")
    for key in [{"area": [4, 1], "category": 2}, {"draw": slice(None, None, -7), "chain": 1}]:
        xr.testing.assert_identical(lazy.isel(key).copy(), loaded.isel(key))
    assert not lazy.variable._in_memory
    assert lazy.sum() == loaded.sum()


@pytest.mark.parametrize("slab", [1, 4_000_000])
def test_draws_go_to_parquet_and_netcdf(grid, tmp_path, monkeypatch, slab):
    counts = grid.to_xarray(SCATTERED, ["F", "85+"])
    monkeypatch.setattr("nestcount.study.draws.VALUES_PER_SLAB", slab)
    grid.export_draws(tmp_path / "d.nc", SCATTERED, ["F", "85+"])
    xr.testing.assert_equal(xr.load_dataarray(tmp_path / "d.nc"), counts)
    grid.export_draws(tmp_path / "d.parquet", SCATTERED, ["F", "85+"], max_draws=20)
    rows = pd.read_parquet(tmp_path / "d.parquet").set_index(list(counts.dims))["count"]
    assert rows.to_dict() == counts[:, ::5].to_series().to_dict()


def test_draws_never_replace_the_fit(grid):
    with pytest.raises(NestcountError, match="holds the fit itself"):
        grid.export_draws(grid._posterior.path)


def test_effects_name_their_category_and_scale(grid, grid_draws, tmp_path):
    trace = np.random.default_rng(0).normal([0, 5], 1, (2, 50, 2))
    labels = {
        "total_effect": ["mean", "slope"],
        "category_effect": ["F 85+ ~ mean", "F 85+ ~ slope"],
        "focus1_effect": ["mean", "slope"],
        "total_nugget_sd": ["residential", "other"],
    }
    fit = grid_fit(tmp_path, grid_draws, traces=dict.fromkeys(labels, trace), labels=labels)
    slopes = fit.effects().query("term == 'slope'")
    assert list(slopes["category"]) == ["Total", "F 85+", "M 85+"]
    assert slopes["scale"].iloc[2] == "log odds"
    np.testing.assert_allclose(slopes[["mean", "p_positive"]], 3 * [[trace[..., 1].mean(), 1]])
    assert grid.effects().empty


def test_the_figures_show_the_estimates(grid):
    pyplot.switch_backend("agg")
    table = grid.estimates("ward", "F").sort_values("mean")
    figure = grid.plot_intervals("F", "ward")
    axes = figure.axes[0]
    ends = np.array(axes.collections[0].get_segments())[..., 0]
    np.testing.assert_array_equal(ends, table[["lower", "upper"]])
    assert {"Hill", "w02"} < {label.get_text() for label in axes.get_yticklabels()}
    assert figure.get_suptitle() == "F, by ward"

    figure = grid.plot_map("F", "ward")
    assert len(np.unique(figure.axes[0].collections[0].get_facecolors(), axis=0)) > 3
    assert figure.axes[1].get_ylim()[1] == table["mean"].max()
    assert "Made-up data." in figure.get_supxlabel()
    pyplot.close("all")


def test_a_closed_result_says_so(folder, draws):
    with nestcount.load(folder) as result:
        counts = result.to_xarray("town")
    assert counts.sum() == draws.sum()
    with pytest.raises(NestcountError, match="has been closed"):
        result.estimates("town")


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cases.csv").write_text("ward,category,cases\nw00,85+,2\nw01,0-14,3\nw01,85+,0\n")
    (tmp_path / "weights.csv").write_text("category,weight\n0-14,0.2\n85+,0.1\n")
    (tmp_path / "regions.csv").write_text("town,side\nt00,south\nt01,north\n")
    return tmp_path


def written(grid, files, what, **options):
    notes = export_fit(grid, files / "out.parquet", what, **options)
    return pd.read_parquet(files / "out.parquet"), notes


@pytest.mark.filterwarnings("ignore::nestcount.study.errors.NestcountWarning")
def test_every_answer_can_be_exported_from_options(grid, files):
    cases, weights, regions = "cases.csv", "weights.csv", "regions.csv"
    for what, options, expected in [
        (
            "estimates",
            {"regions": regions, "categories": ["ends=85++0-14", "F"]},
            grid.estimates(regions, {"ends": ["85+", "0-14"], "F": "F"}),
        ),
        (
            "rates",
            {"cases": cases, "per": 10, "case_variation": False, "threshold": 1},
            grid.rates(cases, per=10, case_variation=False, threshold=1),
        ),
        (
            "standardised_rate",
            {"cases": cases, "standard": weights, "by": "town", "unlisted": "zero"},
            grid.standardised_rate(cases, {"0-14": 2, "85+": 1}, by="town", unlisted="zero"),
        ),
        (
            "standardised-ratio",
            {"cases": cases, "reference": weights, "unlisted": "unknown"},
            grid.standardised_ratio(cases, reference={"0-14": 0.2, "85+": 0.1}, unlisted="unknown"),
        ),
    ]:
        table, _ = written(grid, files, what, **options)
        pd.testing.assert_frame_equal(table, expected)


def test_all_that_leaves_a_fit_that_did_not_converge_is_marked(grid_draws, files):
    levels = LevelDiagnostic("ward", 9, 5, 10, ("F 85+",)), LevelDiagnostic("town", 9, 9, 999, ())
    with pytest.warns(UserWarning, match="converge"):
        fit = grid_fit(files, grid_draws, converged=False, levels=levels)
        table, notes = written(fit, files, "whole_numbers")
        fit.export_draws("d.nc")
        fit.export_draws("d.parquet", "town")
        fit.export("e.gpkg", fit.estimates("ward"))
    assert "not converged" in notes[0]
    for frame in (table, pd.read_parquet("d.parquet"), gpd.read_file("e.gpkg")):
        assert not frame["converged"].any()
    assert xr.load_dataarray("d.nc").attrs["converged"] == "False"
    assert "not converged" in fit.plot_map().get_suptitle()
    assert set(fit.estimates("ward").query("not converged")["category"]) == {"F 85+"}
    assert fit.estimates("town")["converged"].all()
    own = fit.estimates({"w00": "a"}, {"x": ["F 85+", "M 0-14"], "y": ["M 85+", "M 0-14"]})
    assert list(own["converged"]) == [False, True]


def test_whole_numbers_and_bounds_from_options(grid, files):
    table, _ = written(grid, files, "whole_numbers", categories=["Total"])
    totals = table.groupby("level")["count"].sum()
    assert set(totals[[UNITS, "ward", "town"]]) == {grid.whole_numbers().sum(axis=None)}
    export_fit(grid, files / "sides.gpkg", "whole_numbers", regions="regions.csv")
    assert gpd.read_file(files / "sides.gpkg")["Total_count"].sum() == totals["town"]

    export_fit(grid, files / "bounds.csv", "bounds", cases="cases.csv")
    lines = ["level,area,category,at_least,at_most", "ward,w00,85+,2,", "ward,w01,0-14,3,"]
    assert (files / "bounds.csv").read_text().splitlines() == lines


@pytest.mark.parametrize(
    ("what", "options", "message"),
    [
        ("rate", {}, "Did you mean 'rates'"),
        ("rates", {}, "needs --cases"),
        ("estimates", {"cases": "cases.csv"}, "--cases does not apply"),
        ("estimates", {"by": "ward", "regions": "regions.csv"}, "not both"),
        ("estimates", {"categories": ["x=F+Q"]}, "Unknown category 'Q'"),
        ("draws", {"max_draws": 1}, "at least 2"),
    ],
)
def test_options_that_do_not_fit_are_named(grid, files, what, options, message):
    with pytest.raises(NestcountError, match=message):
        written(grid, files, what, **options)
    assert not (files / "out.parquet").exists()
