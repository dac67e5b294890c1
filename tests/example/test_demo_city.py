import geopandas as gpd
import numpy as np
import pytest
import shapely

from nestcount.example.city import FOCUS, make_city
from nestcount.example.files import publish_city, write_demo_city
from nestcount.example.geography import area_counts
from nestcount.study.errors import NestcountError


@pytest.fixture(scope="module")
def city():
    return make_city()


@pytest.fixture(scope="module")
def published(city):
    return publish_city(city, np.random.default_rng(0))


def outlines(city, column):
    return city.blocks.dissolve(column).geometry


def test_area_counts_are_those_that_configs_expect():
    assert area_counts(2000) == {"MB": 2000, "SA1": 363, "SA2": 15}
    assert area_counts(150) == {"MB": 150, "SA1": 27, "SA2": 4}


@pytest.mark.parametrize("blocks", [49, 10_001])
def test_sizes_out_of_range_are_refused(blocks):
    with pytest.raises(NestcountError, match="50 to 10,000 blocks"):
        make_city(blocks)


@pytest.mark.parametrize(("blocks", "seed"), [(50, 1), (150, 0), (150, 2), (617, 3), (2000, 0)])
def test_blocks_tile_two_banks_and_nest_in_connected_areas(blocks, seed):
    city = make_city(blocks, seed)
    assert city.blocks.is_valid.all()
    for level, count in area_counts(blocks).items():
        shapes = outlines(city, f"{level}_CODE21")
        assert len(shapes) == count
        assert (shapes.geom_type == "Polygon").all()
        assert shapes.count_interior_rings().sum() == 0
    land = city.blocks.union_all()
    assert [len(bank.interiors) for bank in land.geoms] == [0, 0]
    assert land.area == pytest.approx(shapely.area(city.blocks.geometry.array).sum(), rel=1e-9)


def test_codes_have_the_shape_of_the_asgs(city):
    blocks = city.blocks
    assert blocks["MB_CODE21"].str.fullmatch(r"9\d{10}").all()
    assert blocks["SA1_CODE21"].str.fullmatch(r"9\d{10}").all()
    for level, digits in {"SA2": 9, "SA3": 5, "SA4": 3, "STE": 1}.items():
        assert (blocks["SA1_CODE21"].str[:digits] == blocks[f"{level}_CODE21"]).all()
    assert blocks["SA2_NAME21"].nunique() == blocks["SA2_CODE21"].nunique()


def test_the_city_has_the_awkward_cases_of_a_real_one(city):
    dwellings = city.counts.sum(axis=1).to_numpy()
    homes = (city.blocks["MB_CAT21"] == "Residential").to_numpy()
    alone = ~city.blocks["SA1_CODE21"].duplicated(keep=False).to_numpy()
    assert 0.15 < (dwellings == 0).mean() < 0.3
    assert (dwellings[~homes] == 0).mean() > 0.7
    assert dwellings[alone].min() == 0 < dwellings[alone].max()
    assert set(city.deciles) == set(range(11))
    assert (city.deciles == 0).mean() < 0.12


def test_the_focus_category_is_rare_and_clustered(city):
    by_sa2 = city.counts.groupby(city.blocks["SA2_CODE21"].to_numpy()).sum()
    expected = 0.015 * by_sa2.sum(axis=1)
    assert abs(by_sa2[FOCUS].sum() - expected.sum()) < 4 * np.sqrt(expected.sum())
    # Without clustering this would be chi-squared on 15 degrees of freedom: 15, give or take 5.5.
    assert ((by_sa2[FOCUS] - expected) ** 2 / expected).sum() > 15 + 6 * 5.5


def test_publication_adds_noise_and_hides_small_counts(city, published):
    cells = published["MB"].loc[city.counts.index, city.counts.columns]
    errors = (cells - city.counts).to_numpy()[city.counts.to_numpy() >= 10]
    assert 1 < errors.std() < 3
    assert abs(errors.mean()) < 4 * errors.std() / np.sqrt(errors.size)
    assert not cells.isin([1, 2]).any(axis=None)
    assert cells[FOCUS].sum() < 0.8 * city.counts[FOCUS].sum()


def test_total_rows_and_extra_ground_are_as_in_perth(city, published):
    assert published["MB"].loc["Total"].equals(published["SA1"].loc["Total"])
    sa2 = published["SA2"]
    beyond = sa2.drop([*city.blocks["SA2_NAME21"].unique(), "Total"])
    assert beyond.index.str.startswith("Migratory").tolist() == [False, False, True]
    extra = sa2.loc["Total", "Total"] - published["MB"].loc["Total", "Total"]
    assert extra == pytest.approx(beyond["Total"].sum(), abs=20)


def test_the_same_arguments_give_the_same_bytes(tmp_path):
    def write(name, seed):
        assert write_demo_city(tmp_path / name, 150, seed) == area_counts(150)
        return {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()}

    first, again, other = write("first", 0), write("again", 0), write("other", 1)
    assert set(first) == {"MB.csv", "SA1.csv", "SA2.csv", "IRSAD.csv", "boundaries.zip"}
    assert first == again
    assert all(first[name] != other[name] for name in first)


def test_boundaries_have_the_columns_and_crs_of_perths(tmp_path, reference):
    write_demo_city(tmp_path, 50)
    ours = gpd.read_file(tmp_path / "boundaries.zip")
    perth = gpd.read_file(reference / "data/perth/MB_2021_PERTH_APPROXIMATE_SHP.zip", rows=1)
    assert ours.dtypes.equals(perth.dtypes)
    assert ours.crs == perth.crs
