"""Variables, several times, risk and change, on made-up draws of deaths by year, age and cause."""

from itertools import product

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from made_up_fits import store_fit
from matplotlib import pyplot

import nestcount
from nestcount import NestcountError
from nestcount.results.exporting import export_fit
from nestcount.sampler.settings import Settings
from nestcount.study.areas import Areas
from nestcount.study.queries import Queries
from nestcount.study.tables import HIDDEN, Study, Tables
from nestcount.study.variables import Population, Variable

pytestmark = pytest.mark.filterwarnings("ignore:.*the agency hid")

VARIABLES = {"time": ("2016", "2021"), "age": ("young", "old"), "cause": ("heart", "lung", "other")}
COUNTIES, SHAPE = 8, (2, 2, 3)
_rng = np.random.default_rng(0)
PEOPLE = _rng.uniform(500, 2000, (COUNTIES, 2, 2, 1))
RISK = (_rng.gamma(20, 0.0005, (100, COUNTIES, *SHAPE)) * [[1], [4]]).astype(np.float32)
DEATHS = _rng.poisson(RISK * PEOPLE).astype(np.int32)
DEATHS[:, 0, 0, 0, 0] = 3


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    cells = list(product(*VARIABLES.values()))
    names = [" | ".join(cell) for cell in cells]
    totals = {
        f"{year} | Total": [x for x in names if x.startswith(year)] for year in ("2016", "2021")
    }
    queries = Queries.of(names, totals, map(Variable.of, VARIABLES, zip(*cells, strict=True)))
    number = np.arange(COUNTIES)
    areas = Areas.from_frame(
        pd.DataFrame({"county": [f"c{n}" for n in number], "state": [f"s{n // 4}" for n in number]})
    )
    values = [np.full((len(level), len(queries)), np.nan) for level in areas.levels]
    values[0][0, 0], values[1][0, -3:] = HIDDEN, [500, 600, 1100]
    population = Population(PEOPLE.reshape(1, COUNTIES, 4), np.repeat(np.arange(4), 3))
    squares = gpd.GeoSeries(
        shapely.box(number % 4, number // 4, number % 4 + 1, number // 4 + 1), crs=32750
    )
    labels = {"Hrt_Y": tuple(x for x in names if x.endswith("young | heart"))}
    study = Study(
        Tables(areas, queries, tuple(values), population=population), squares, labels=labels
    )
    folder, shape = tmp_path_factory.mktemp("times"), (2, 50, COUNTIES, -1)
    store_fit(
        folder / "posterior.nc", study, Settings(), DEATHS.reshape(shape), risk=RISK.reshape(shape)
    ).close()
    return nestcount.load(folder)


def test_times_are_added_only_where_that_was_published_or_is_asked_for(fit):
    assert fit.variables == VARIABLES
    assert "age (2): young; old" in repr(fit) and "risk()" in repr(fit)
    totals = fit.estimates().query("category == 'Total'")
    assert list(totals.query("time == '2016 to 2021'")["published"]) == [1100]
    assert len(totals) == 2 * (COUNTIES + 2) + 1
    by_year = fit.estimates("county", "Total")
    np.testing.assert_allclose(by_year["mean"], DEATHS.sum(axis=(3, 4)).mean(axis=0).ravel())
    both = fit.estimates("county", {"both": ["2016 | Total", "2021 | Total"]})
    np.testing.assert_allclose(both["mean"], DEATHS.sum(axis=(2, 3, 4)).mean(axis=0))
    assert list(fit.to_xarray("state", "old")["category"]) == ["2016 | old", "2021 | old"]
    assert list(fit.exceedance(0.3, "lung", share_of="Total")["time"][:2]) == ["2016", "2021"]


def test_a_category_has_many_names(fit):
    expected = DEATHS[:, 4:, :, 0, 0].sum(axis=1).mean(axis=0)
    for name in ("young | heart", "Heart | YOUNG", "Hrt_Y"):
        np.testing.assert_allclose(fit.estimates("state", name)["mean"][2:], expected)
    assert list(fit.estimates("state", "2021 | Hrt_Y")["time"]) == ["2021", "2021"]


def test_variables_are_kept_as_columns_or_axes(fit, tmp_path):
    table = fit.estimates("county", variables=["cause"])
    assert list(table)[:5] == ["level", "area", "time", "cause", "published"]
    np.testing.assert_allclose(table["mean"], DEATHS.sum(axis=3).mean(axis=0).ravel())
    assert list(fit.estimates("state", variables=[])["published"][:2]) == [500, 600]

    counts = fit.to_xarray(variables=["cause", "age"])
    assert counts.dims == ("chain", "draw", "area", "time", "cause", "age")
    np.testing.assert_array_equal(np.concatenate(counts.to_numpy()), DEATHS.swapaxes(3, 4))
    export_fit(fit, tmp_path / "d.nc", "draws", variables=["cause", "age"])
    xr.testing.assert_equal(xr.load_dataarray(tmp_path / "d.nc"), counts)
    fit.export_draws(tmp_path / "d.parquet", variables=["cause", "age"])
    rows = pd.read_parquet(tmp_path / "d.parquet").set_index(list(counts.dims))["count"]
    assert rows.to_dict() == counts.to_series().to_dict()

    whole = fit.whole_numbers(variables="age")
    assert whole.columns.names == ["time", "age"]
    np.testing.assert_array_equal(
        whole, fit.whole_numbers().to_numpy().reshape(-1, 4, 3).sum(axis=2)
    )
    assert abs(whole["2021"].sum(axis=1) - DEATHS[:, :, 1].sum(axis=(2, 3)).mean(axis=0)).max() < 1


def test_risks_are_added_up_by_their_populations(fit):
    events = (RISK * PEOPLE).sum(axis=(3, 4))
    risks, overall = (
        1000 * events / PEOPLE.sum(axis=(2, 3)),
        1000 * events.sum(1) / PEOPLE.sum(axis=(0, 2, 3)),
    )
    table = fit.risk()
    assert list(table) == [
        "area",
        "time",
        "population",
        "mean",
        "median",
        "lower",
        "upper",
        "p_exceeds",
    ]
    np.testing.assert_allclose(table["population"], PEOPLE.sum(axis=2).ravel(), rtol=1e-6)
    np.testing.assert_allclose(table["upper"], np.sort(risks, axis=0)[97].ravel(), rtol=1e-5)
    np.testing.assert_allclose(table["p_exceeds"], (risks > overall[:, None]).mean(axis=0).ravel())
    finest = fit.risk(variables=["age", "cause"], per=1)
    np.testing.assert_allclose(finest["mean"], RISK.mean(axis=0).ravel(), rtol=1e-5)


def test_a_standardised_risk_weighs_each_age(fit):
    table = fit.risk("county", "cause", 1, standard={"young": 3, "old": 1})
    expected = np.average(RISK, axis=3, weights=[3, 1]).mean(axis=0)
    np.testing.assert_allclose(table["mean"], expected.ravel(), rtol=1e-5)


def test_a_time_may_be_spelt_as_in_the_file(fit):
    pd.testing.assert_frame_equal(fit.change("C16", "2021 Census"), fit.change(2016, 2021))


def test_change_is_taken_within_each_draw(fit):
    table, steps = fit.change(2016, 2021), np.diff(DEATHS.sum(axis=(3, 4)))[..., 0]
    assert list(table) == ["area", "mean", "median", "lower", "upper", "p_increase"]
    np.testing.assert_allclose(table["lower"], np.sort(steps, axis=0)[2])
    np.testing.assert_allclose(table["p_increase"], (steps > 0).mean(axis=0))
    ratios = fit.change("2021", "2016", variables=["age", "cause"], of="risk")
    np.testing.assert_allclose(
        ratios["mean"], (RISK[:, :, 0] / RISK[:, :, 1]).mean(axis=0).ravel(), rtol=1e-5
    )
    finest = fit.change(2016, 2021, variables=["age", "cause"])
    assert (
        list(finest.index[finest["mean"].isna()]) == list(finest.index[finest["withheld"]]) == [0]
    )


def test_cases_are_matched_to_their_own_time(fit):
    rows = list(product(["s0", "s1"], (2016, 2021), VARIABLES["age"], VARIABLES["cause"]))
    cases = pd.DataFrame(rows, columns=["State", "Year", "Age", "Cause"]).assign(
        n=np.arange(24) % 5
    )
    table = fit.standardised_ratio(cases)
    assert list(table["time"]) == ["2016", "2016", "2021", "2021"]
    sums = table.groupby("time")[["cases", "expected"]].sum()
    np.testing.assert_allclose(sums["expected"], cases.groupby("Year")["n"].sum())
    row = fit.rates(pd.DataFrame({"area": ["s1"], "time": 2021, "cases": 9}), per=1).squeeze()
    assert row["mean"] == pytest.approx((9 / DEATHS[:, 4:, 1].sum(axis=(1, 2, 3))).mean())
    assert fit.rates({("s1", "2021 | Total"): 9}, per=1)["mean"].item() == row["mean"]


def test_risk_and_change_are_drawn_and_exported(fit, tmp_path):
    pyplot.switch_backend("agg")
    figure = fit.plot_map(fit.risk())
    assert [axes.get_title() for axes in figure.axes[:2]] == ["2016", "2021"]
    assert figure.axes[2].get_ylabel() == "Risk per 1,000"
    changes = fit.change(2016, 2021, "state")
    drawn = fit.plot_intervals(changes).axes[0].lines[0].get_xdata()
    np.testing.assert_array_equal(drawn, np.sort(changes["mean"]))
    pyplot.close("all")
    export_fit(fit, tmp_path / "r.gpkg", "risk", variables=["age"])
    expected = fit.risk(variables="age").query("time == '2021' and age == 'old'")["mean"]
    np.testing.assert_allclose(gpd.read_file(tmp_path / "r.gpkg")["2021_old_mean"], expected)
    export_fit(fit, tmp_path / "c.parquet", "change", by="state")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "c.parquet"), changes)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda r: r.estimates(variables="sex"), "This fit has 'time', 'age', 'cause'"),
        (lambda r: r.change(2011, 2021), "The fit has 2016, 2021"),
        (lambda r: r.change(2021, 2021), "two different times"),
        (lambda r: r.change(2016, 2021, of="risks"), "Did you mean 'risk'"),
        (lambda r: r.risk(standard={"heart": 1, "lung": 1}), "not divided as the standard is"),
        (lambda r: r.rates({"s0": 1}), "a column called time"),
        (lambda r: r.plot_map(r.estimates("county")), "up to 12 panels"),
    ],
)
def test_mistakes_are_named(fit, ask, message):
    with pytest.raises(NestcountError, match=message):
        ask(fit)


def test_a_fit_of_one_time_without_a_population_says_what_it_lacks(result):
    with pytest.raises(NestcountError, match="--population"):
        result.risk()
    with pytest.raises(NestcountError, match="several times"):
        result.change(2016, 2021)
