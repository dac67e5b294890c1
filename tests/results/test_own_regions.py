from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from grid_fit import CATEGORIES, GROUPINGS, SIDE, UNITS, grid_study
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up_fits import store_fit

import nestcount
from nestcount import NestcountError
from nestcount.results.regions import SHARE_ERROR, Scatter
from nestcount.sampler.settings import Settings
from nestcount.study.queries import Queries
from nestcount.study.tables import ROW_WEIGHT
from nestcount.study.variables import variables_of

pytestmark = pytest.mark.filterwarnings("error::nestcount.study.errors.NestcountWarning")

SHARES = [("w00", "a", 1), ("w01", "a", 0.3), ("w01", "b", 0.7), ("w02", "b", 0.5)]
SHARES += [(ward, "c", 1) for ward in ("w03", "w04", "w05")]
NATIONAL = """\
WARD_CODE_2021,WARD_NAME_2021,LGA_CODE_2022,LGA_NAME_2022,RATIO_FROM_TO,QUALITY,NULL_FLAG
w00,Harbour,a,Ash,1,Good,0
w01,Hill,a,Ash,0.3,Good,0
w01,Hill,b,Birch,0.7,Good,0
w02,,b,Birch,0.5,Good,0
w02,,,,0.5,Good,1
w03,,c,Cedar,1,Good,0
w04,,c,Cedar,1,Good,0
w05,,c,Cedar,0.9999999,Good,0
x01,Far,c,Cedar,1,Good,0
x02,Further,d,Dogwood,1,Good,0
"""


def correspondence(rows=SHARES):
    return pd.DataFrame(rows, columns=["ward", "LGA", "share"])


def boxes(**corners):
    shapes = [shapely.box(*each) for each in corners.values()]
    return gpd.GeoDataFrame({"zone": list(corners)}, geometry=shapes, crs=32750)


def test_a_crossing_level_has_estimates_and_shapes(grid, grid_draws):
    table = grid.estimates()
    rows = table.query("level == '(post)code'").reset_index(drop=True)
    pd.testing.assert_frame_equal(rows, grid.estimates("(post)code"))
    aged = grid_draws[:, :, 2::SIDE][..., [2, 5]].sum(axis=(2, 3))
    row = rows.query("area == 'p02' and category == '85+'").squeeze()
    assert (row["mean"], row["upper"]) == pytest.approx((aged.mean(), np.sort(aged, None)[97]))
    shapes = grid.shapes("(post)code")
    assert len(shapes) == SIDE - 1
    assert shapes["p02"].bounds == pytest.approx((200, 0, 300, 600))


def test_place_names_come_last_and_only_if_there_are_some(grid, result):
    table = grid.estimates()
    assert table.columns[-1] == "name"
    assert set(table.query("area == 'w01'")["name"]) == {"Hill"}
    assert set(table.query("level != 'ward'")["name"]) == {""}
    assert "name" not in result.estimates("town")


def test_overlapping_regions_are_noted(grid):
    pairs = pd.DataFrame([("w00", "a"), ("w00", "b"), ("w01", "b")])
    with pytest.warns(UserWarning, match="'w00'.*must not be added up") as caught:
        grid.estimates(pairs)
    assert caught[0].filename == __file__


def test_names_with_stray_spaces_are_one_region(grid):
    messy = grid.estimates({"w00": "Far North", "w01": " Far  North\u00a0", "w02": " "})
    pd.testing.assert_frame_equal(messy, grid.estimates({"w00": "Far North", "w01": "Far North"}))
    with pytest.warns(UserWarning, match="kept apart"):
        grid.estimates({"w00": "North", "w01": "north"})


def test_a_share_of_an_area_scatters_as_its_records_do_between_areas(tmp_path):
    rng, side = np.random.default_rng(0), 30
    # The oldest of both sexes cluster together, with a concentration of 2 x 4 between neighbours.
    means = np.tile([400.0, 400, 20, 400, 400, 20], (side**2, 1))
    means[:, 2::3] *= rng.gamma(4, 1 / 4, (side**2, 1))
    truth = rng.poisson(means).astype(np.int32)
    study, variables = grid_study(side), variables_of([x.replace(" ", " | ") for x in CATEGORIES])
    queries = Queries.of(CATEGORIES, GROUPINGS, variables)
    study = replace(study, tables=replace(study.tables, queries=queries))
    draws = np.broadcast_to(truth, (2, 25, *truth.shape))
    with store_fit(tmp_path / "posterior.nc", study, Settings(), draws) as posterior:
        scatter = Scatter.of(posterior, None)
    assert list(scatter.value) == [0, 1, 2, 0, 1, 2]
    assert scatter.of_value[2] == pytest.approx(1 / 9, rel=4 * np.sqrt(2 / side**2))
    assert scatter.of_value[:2].max() < 0.002

    size, mix = 10_000, np.array([0, 0, 0.1])
    exact = scatter._replace(of_value=mix, of_category=mix[scatter.value] / 2)
    (part,) = exact.divide(np.full((1, size, 6), 50), np.array([0.3]), rng)
    by_age, error = part[0, :, :3] + part[0, :, 3:], SHARE_ERROR**2 * (0.3**2 + 0.7**2)
    own = mix * (2 / 3) ** 2
    correlation = 1 - (1 - own) * (1 / (1 + error) + own.sum() / 9)
    variance = 100 * 0.3 * 0.7 * (1 + 99 * correlation)
    assert (abs(by_age.mean(axis=0) - 30) < 4 * np.sqrt(variance / size)).all()
    np.testing.assert_allclose(by_age.var(axis=0), variance, rtol=4 * np.sqrt(2 / size))


def assert_share(part, whole, share):
    """Within four standard errors."""
    errors = np.ravel(part - share * whole)
    assert abs(errors.mean()) < 4 * errors.std() / np.sqrt(errors.size)


@pytest.fixture(scope="module")
def finer(tmp_path_factory, grid_draws):
    """Each unit is a western lot with 9 dwellings and an eastern one with 1."""
    study, unit = grid_study(), np.repeat(np.arange(SIDE**2), 2)
    x, y = 100 * (unit % SIDE) + [0, 50] * SIDE**2, 100 * (unit // SIDE)
    columns = {"Lot": [f"lot{n}" for n in range(len(unit))], "half": np.where(y < 300, "S", "N")}
    shapes = shapely.box(x, y, x + 50, y + 100)
    lookup = gpd.GeoDataFrame(
        {**columns, ROW_WEIGHT: [9.0, 1.0] * SIDE**2}, unit, geometry=shapes, crs=32750
    )
    folder = tmp_path_factory.mktemp("finer")
    store_fit(
        folder / "posterior.nc", replace(study, lookup=lookup), Settings(), grid_draws
    ).close()
    return nestcount.load(folder)


def test_any_column_of_the_areas_file_gives_regions(finer, grid_draws):
    halves, towns = (finer.estimates(by)["mean"] for by in ("half", "town"))
    np.testing.assert_array_equal(halves, towns)
    lots = finer.to_xarray("lot", "Total").squeeze()
    np.testing.assert_array_equal(lots.sum("area"), grid_draws.sum(axis=(2, 3)))
    assert_share(lots.sel(area="lot2"), grid_draws[:, :, 1].sum(axis=-1), 0.9)
    assert finer.shapes("Lot")["lot3"].bounds == pytest.approx((150, 0, 200, 100))
    with pytest.raises(NestcountError, match="Did you mean 'half'"):
        finer.estimates("halves")


def test_polygons_divide_areas_by_their_dwellings(finer, grid_draws):
    counts = finer.to_xarray(boxes(west=(0, 0, 75, 600)), "Total").squeeze()
    assert_share(counts, grid_draws[:, :, ::SIDE].sum(axis=(2, 3)), 0.95)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(
    weights=st.lists(st.lists(st.integers(0, 3), min_size=3, max_size=3).filter(any), min_size=6),
    slab=st.sampled_from([1, 4_000_000]),
)
def test_divided_records_add_up_and_fall_the_same_way_each_time(grid, grid_draws, weights, slab):
    table = correspondence(
        (f"w{ward:02}", name, weight / sum(own))
        for ward, own in enumerate(weights[:6])
        for name, weight in zip("abc", own, strict=True)
    )
    counts = grid.to_xarray(table)
    np.testing.assert_array_equal(counts.sum("area"), grid_draws.sum(axis=2))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("nestcount.study.draws.VALUES_PER_SLAB", slab)
        again = grid.estimates(table[::-1], "85+").set_index("area")
    aged = counts.sel(category=["F 85+", "M 85+"], area=list(again.index)).sum("category")
    np.testing.assert_allclose(again["mean"], aged.mean(["chain", "draw"]))


def test_a_national_correspondence_as_published(grid, tmp_path):
    (tmp_path / "c.csv").write_text(NATIONAL)
    clean = grid.estimates(correspondence(), "F")
    assert clean["published"].isna().all()
    frame = pd.read_csv(tmp_path / "c.csv")
    for by in (str(tmp_path / "c.csv"), frame, frame.iloc[:, ::-1]):
        with pytest.warns(UserWarning, match="regions 'c' also hold.*'x01'"):
            table = grid.estimates(by, "F")
        assert list(table["name"]) == ["Ash", "Birch", "Cedar"]
        pd.testing.assert_frame_equal(table.iloc[:, 1:-1], clean.iloc[:, 1:-1])


def test_percentages_and_areas_that_are_not_listed(grid):
    table = correspondence()
    percent = table.assign(share=[f"{100 * x:g}%" for x in table["share"]])
    pd.testing.assert_frame_equal(grid.estimates(percent), grid.estimates(table))
    with pytest.warns(UserWarning, match="does not list ward 'w05'"):
        grid.estimates(table[:-1])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (correspondence([("w00", "a", 0.7), ("w00", "b", 0.6)]), "add up to 1.3"),
        (correspondence([("w00", "a", 250)]), "'250'.*not a share"),
        (correspondence([("w00", "a", -0.1)]), "not a share"),
        (correspondence([("w00", "a", None)]), "not a share"),
        (correspondence([("w00", "a", "most")]), "not a number"),
        (correspondence([("a", "w00", 0.4), ("a", "w01", 0.6)]), "runs the other way"),
        (correspondence([("x", "a", 1)]), "not areas of this study"),
        (pd.DataFrame([["w00", "a", "b", "c"]], columns=list("wxyz")), "Cannot tell the regions"),
        (boxes(far=(5000, 5000, 6000, 6000)), "no polygon over this study"),
        (boxes(a=(0, 0, 9, 9)).set_crs(None, allow_override=True), "no coordinate system"),
        (boxes(a=(0, 0, 9, 9)).centroid, "has no polygons"),
        ("missing.csv", "no such file"),
    ],
)
def test_regions_that_cannot_be_used_are_explained(grid, table, message):
    with pytest.raises(NestcountError, match=message):
        grid.estimates(table)


def test_polygons_divide_areas_by_their_ground(grid, grid_draws, tmp_path):
    zones = boxes(west=(0, 0, 125, 600), east=(125, 0, 600, 600))
    counts = grid.to_xarray(zones, "Total").squeeze()
    np.testing.assert_array_equal(counts.sum("area"), grid_draws.sum(axis=(2, 3)))
    first, second = (grid_draws[:, :, column::SIDE].sum(axis=(2, 3)) for column in (0, 1))
    assert_share(counts.sel(area="west") - first, second, 1 / 4)

    zones.to_crs(32751).to_file(tmp_path / "zones.gpkg")
    moved = grid.estimates(tmp_path / "zones.gpkg", "Total")
    errors = moved["mean"] - counts.mean(["chain", "draw"]).to_numpy()
    assert (abs(errors) < 4 * counts.std(["chain", "draw"]).to_numpy() * np.sqrt(2 / 100)).all()


def test_polygons_that_follow_borders_divide_nothing(grid):
    by_shape = grid.estimates(grid.shapes("town"), "Total")
    pd.testing.assert_frame_equal(by_shape, grid.estimates("town", "Total"))


def test_a_record_in_a_small_polygon_is_in_the_larger_one_around_it(grid):
    zones = boxes(small=(0, 0, 40, 40), large=(-50, 0, 45, 45))
    beyond = pytest.warns(UserWarning, match="'large' reach beyond")
    with beyond, pytest.warns(UserWarning, match="must not be added up"):
        counts = grid.to_xarray(zones)
    assert (counts.sel(area="small") <= counts.sel(area="large")).all()
    assert counts.sel(area="small").sum() > 0


def test_levels_with_punctuation_and_own_regions_go_to_a_geopackage(grid, tmp_path):
    path = tmp_path / "e.gpkg"
    grid.export(path)
    assert list(gpd.list_layers(path)["name"]) == [UNITS, "ward", "town", "level (post)code"]
    assert gpd.read_file(path, layer="ward")["name"][1] == "Hill"

    table = grid.estimates(pd.Series({"w00": "w01", "w01": "w01"}, name="ward"), "F")
    grid.export(path, table)
    layer = gpd.read_file(path, layer="ward").squeeze()
    assert layer.geometry.bounds == pytest.approx((0, 0, 600, 200))
    assert layer["F_mean"] == table["mean"].item()

    zones = boxes(west=(0, 0, 125, 600))
    grid.export(path, grid.standardised_ratio({"west": 3}, by=zones))
    assert gpd.read_file(path, layer="zone")["cases"].tolist() == [3]
    grid.export(path, pd.DataFrame({"area": ["west"], "x": [1], "X": [2], "fid": [3]}), by=zones)
    layer = gpd.read_file(path, layer="zone")
    assert (layer.area.item(), *layer.iloc[0, :4]) == (pytest.approx(75_000), "west", 1, 2, 3)

    with pytest.warns(UserWarning, match="approximate"):
        grid.export(path, by=correspondence())
    assert gpd.read_file(path, layer="LGA").geometry[1].bounds == pytest.approx((0, 100, 600, 300))
