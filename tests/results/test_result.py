import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known_fit import BLOCKS, CATEGORIES

from nestcount import NestcountError

SUMMARIES = ["mean", "median", "lower", "upper", "p_nonzero"]
MARKS = ["converged", "withheld"]

pytestmark = pytest.mark.filterwarnings("ignore::nestcount.study.errors.NestcountWarning")


def summary(values):
    quantiles = np.quantile(values, [0.5, 0.025, 0.975], axis=0, method="inverted_cdf")
    return np.stack([values.mean(axis=0), *quantiles, (values > 0).mean(axis=0)], axis=-1)


def test_estimates_summarise_the_summed_draws_at_every_level(result, draws):
    cells = np.concatenate([draws, draws.sum(axis=2, keepdims=True)], axis=2)
    table = result.estimates()
    assert list(table) == ["level", "area", "category", "published", *SUMMARIES, *MARKS]
    for level, size in [("block", 1), ("ward", 7), ("town", 70)]:
        sums = np.add.reduceat(cells, np.arange(0, BLOCKS, size), axis=1)
        rows = table[table["level"] == level].reset_index(drop=True)
        np.testing.assert_allclose(rows[SUMMARIES], summary(sums).reshape(-1, 5))
        pd.testing.assert_frame_equal(result.estimates(level), rows)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    pairs=st.lists(st.tuples(st.integers(0, BLOCKS - 1), st.sampled_from("abcd")), min_size=1),
    group=st.lists(st.integers(0, 2), min_size=1, unique=True),
    slab=st.sampled_from([1, 4_000_000]),
)
def test_any_regions_and_groups_are_summed_draw_by_draw(result, draws, pairs, group, slab):
    lookup = pd.DataFrame([(f"{block + 1:04}", region) for block, region in pairs])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("nestcount.study.draws.VALUES_PER_SLAB", slab)
        table = result.estimates(lookup, {"mine": [CATEGORIES[k] for k in group]})
    assert set(table["area"]) == set(lookup[1])
    for region, row in table.set_index("area")[SUMMARIES].iterrows():
        blocks = list({block for block, name in pairs if name == region})
        np.testing.assert_allclose(row, summary(draws[:, blocks][..., group].sum(axis=(1, 2))))


def test_own_regions_show_only_cells_that_were_published(result, draws):
    row = result.estimates({"w01": "north", "w02": "north", "w03": None}, "common").squeeze()
    assert (row["level"], row["area"]) == ("region", "north")
    assert np.isnan(row["published"])
    ward = {f"{block + 1:04}": "mine" for block in range(7, 14)}
    shown = result.estimates(ward, {"one": "common", "two": ["rare", "common"], "all": CATEGORIES})
    np.testing.assert_equal(
        list(shown["published"]), [draws[0, 7:14, 1].sum(), np.nan, draws[0, 7:14].sum()]
    )
    assert row["mean"] == pytest.approx(draws[:, 7:21, 1].sum(axis=1).mean())


def test_rates_use_the_draws_in_which_somebody_is_at_risk(result, draws):
    cases = pd.Series(np.arange(BLOCKS) % 3 + 1, result.areas["block"])[::-1]
    table = result.rates(cases, "rare", per=100, threshold=120, case_variation=False)
    table = table.set_index("area")
    assert (table["published_denominator"] == 0).mean() > 0.9
    assert np.isfinite(table[["mean", "median", "lower", "upper"]]).all(axis=None)
    for block in range(1, BLOCKS, 13):
        at_risk, row = draws[:, block, 0], table.loc[f"{block + 1:04}"]
        rates = 100 * (block % 3 + 1) / at_risk[at_risk > 0]
        assert list(row[SUMMARIES[:4]]) == pytest.approx(summary(rates)[:4])
        assert row["p_zero_denominator"] == pytest.approx((at_risk == 0).mean())
        assert row["p_exceeds"] == pytest.approx((rates > 120).mean())


@pytest.mark.parametrize(("cases", "rate"), [(2, 2000), (0, np.nan), (None, np.nan)])
def test_the_rate_of_an_area_that_is_empty_in_every_draw(result, cases, rate):
    row = result.rates({"0001": cases, "0002": 1}, case_variation=False).iloc[0]
    np.testing.assert_equal([row["mean"], row["upper"], row["p_zero_denominator"]], [rate, rate, 1])


def test_rates_for_your_own_regions(result, draws):
    regions = {"t0": "west", "t1": "west", "t2": "east"}
    row = result.rates({"west": 40}, ["rare", "common"], by=regions).squeeze()
    assert row["category"] == "rare + common"
    assert row["mean"] == pytest.approx((40_000 / draws[:, :140, :2].sum(axis=(1, 2))).mean())


def test_cases_as_a_spreadsheet_saves_them(result, tmp_path):
    (tmp_path / "cases.csv").write_text("Ward,Cases\n w02 ,3\n,\nw01,5\n")
    messy = result.rates(pd.read_csv(tmp_path / "cases.csv"))
    pd.testing.assert_frame_equal(messy, result.rates({"w02": 3, "w01": 5}))


def test_exceedance_of_a_count_and_of_a_share(result, draws):
    np.testing.assert_allclose(
        result.exceedance(1, "rare")["p_exceeds"], (draws[..., 0] > 1).mean(axis=0)
    )
    shares = draws[..., 0] / draws.sum(axis=2).clip(min=1)
    np.testing.assert_allclose(
        result.exceedance(0.03, "rare", share_of="Total")["p_exceeds"], (shares > 0.03).mean(axis=0)
    )


def test_draws_come_whole_or_spread_through_the_chains(result, draws):
    np.testing.assert_array_equal(list(result.draws()), draws)
    np.testing.assert_array_equal(list(result.draws(4)), draws[::25])


def test_any_function_of_a_draw_is_summarised(result, draws):
    number = result.summarise(lambda table: table["rare"].max())
    assert list(number.iloc[0]) == pytest.approx([*summary(draws[..., 0].max(axis=1))[:4], 100])
    shares = result.summarise(lambda table: table.div(table["rare"], axis=0)[["rare"]].iloc[1:3])
    assert shares.loc[("0002", "rare"), "draws"] == (draws[:, 1, 0] > 0).sum()
    assert (shares["mean"] == 1).all()


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda r: r.estimates("wards"), "Did you mean 'ward'"),
        (lambda r: r.estimates("ward", "Rares"), "Did you mean 'rare'"),
        (lambda r: r.estimates("ward", {"x": ["rare", "Total"]}), "counts 'rare' twice"),
        (lambda r: r.estimates("ward", {"x": []}), "at least one"),
        (lambda r: r.estimates({1: "a"}), "ids look like '0001'"),
        (lambda r: r.estimates({"w01": "a", "t0": "a"}), "from one level"),
        (lambda r: r.estimates({}), "empty"),
        (lambda r: r.rates({"w01": -1}), "not a count"),
        (lambda r: r.rates({"w01": "<5"}), "'w01' are <5"),
        (lambda r: r.rates(pd.Series([1, 2], ["w01", "w01"])), "more than once"),
        (lambda r: r.rates({"south": 1}, by={"t0": "north"}), "no region called 'south'"),
        (lambda r: r.rates(r.areas), "two columns"),
        (lambda r: r.summarise(len, 0), "at least 1"),
    ],
)
def test_mistakes_are_named(result, ask, message):
    with pytest.raises(NestcountError, match=message):
        ask(result)


def test_csv_keeps_labels_as_text_and_parquet_keeps_everything(result, tmp_path):
    table = result.estimates()
    result.export(tmp_path / "e.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "e.parquet"), table)
    result.export(tmp_path / "e.csv")
    written = pd.read_csv(tmp_path / "e.csv", dtype={"area": str})
    pd.testing.assert_frame_equal(written, table.replace("=1+1", "'=1+1"), check_dtype=False)


def test_a_geopackage_has_a_layer_of_shapes_for_each_level(result, draws, tmp_path):
    result.export(tmp_path / "e.gpkg")
    assert list(gpd.list_layers(tmp_path / "e.gpkg")["name"]) == ["block", "ward", "town"]
    ward = gpd.read_file(tmp_path / "e.gpkg", layer="ward").set_index("area")
    assert ward.crs == 32750
    assert ward.geometry["w01"].bounds == pytest.approx((700, 0, 1400, 100))
    assert ward.loc["w01", "rare_mean"] == pytest.approx(draws[:, 7:14, 0].sum(axis=1).mean())


def test_a_geopackage_keeps_the_layers_of_others(result, tmp_path):
    path, own = tmp_path / "e.gpkg", result.shapes("town").to_frame().assign(note="mine")
    for name in ("roads", "Ward"):
        own.to_file(path, layer=name)
    for categories in ("common", "rare"):
        result.export(path, result.estimates("ward", categories))
    assert sorted(gpd.list_layers(path)["name"]) == ["Ward", "roads", "ward_2"]
    assert set(gpd.read_file(path, layer="Ward")["note"]) == {"mine"}
    fields = set(gpd.read_file(path, layer="ward_2"))
    assert "rare_mean" in fields and "common_mean" not in fields


def test_a_geopackage_of_the_first_release_is_replaced_unless_it_was_added_to(result, tmp_path):
    path = tmp_path / "e.gpkg"
    fields = [f"rare_{x}" for x in ("published", "mean", "median", "lower", "upper", "p_nonzero")]
    for level, more in (("ward", []), ("town", ["income"])):
        old = result.shapes(level).rename_axis("area").reset_index()
        old.assign(**dict.fromkeys(fields + more, 1.0)).to_file(path, layer=level)
    result.export(path)
    assert sorted(gpd.list_layers(path)["name"]) == ["block", "town", "town_2", "ward"]
    assert "common_mean" in gpd.read_file(path, layer="ward")


def test_a_summary_by_area_exports_to_a_map_or_a_table(result, draws, tmp_path):
    largest = result.summarise(lambda table: table.max(axis=1))
    result.export(tmp_path / "s.gpkg", largest)
    result.export(tmp_path / "s.csv", largest)
    layer = gpd.read_file(tmp_path / "s.gpkg", layer="block")
    np.testing.assert_allclose(layer["value_mean"], draws.max(axis=2).mean(axis=0))
    assert list(pd.read_csv(tmp_path / "s.csv", dtype=str)["block"]) == list(layer["area"])


def test_exports_that_cannot_be_made_leave_nothing(result, tmp_path):
    with pytest.raises(NestcountError, match=r"\.csv, \.parquet, \.gpkg"):
        result.export(tmp_path / "e.shp")
    with pytest.raises(NestcountError, match="join it to your own boundaries"):
        result.export(tmp_path / "e.gpkg", pd.DataFrame({"area": ["west"], "mean": [1]}))
    assert not list(tmp_path.iterdir())
