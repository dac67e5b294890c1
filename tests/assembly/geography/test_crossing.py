from itertools import permutations

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from crossed_town import CATEGORIES, counts, lookup, pieces, tables
from hypothesis import given, settings
from hypothesis import strategies as st
from small_town import assemble, noted, published, shapes, table, town

from nestcount.assembly.geography.units import LEVEL_JOIN
from nestcount.study.errors import NestcountError
from nestcount.study.tables import ROW_WEIGHT

UNITS = f"block{LEVEL_JOIN}postcode"


def shares(study):
    areas = study.tables.areas
    return dict(zip(areas.levels[0].ids, areas.share, strict=True))


def test_the_units_are_the_pieces_and_every_geography_keeps_its_rows():
    study = assemble(tables(), lookup())
    areas = study.tables.areas
    assert areas.names == (UNITS, "block", "tract", "postcode", "Region")
    assert areas.spine == (0, 1, 2, 4)
    assert list(areas.levels[0].ids[2:4]) == ["B3 | P1", "B3 | P2"]
    assert list(areas.share) == [1, 1, 0.25, 0.75, 1, 1, 1]
    for level in ("block", "tract", "postcode"):
        assert np.array_equal(published(study, level)[CATEGORIES], counts(level))


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3), min_size=2, max_size=12))
def test_any_three_geographies_add_up_from_the_units(rows):
    frame = pd.DataFrame(rows, columns=["a", "b", "c"]).astype(str)
    frame = frame.apply(lambda ids: ids.name + ids)
    people = frame.assign(Owned=7, Rented=np.arange(len(frame)))
    study = assemble([counts(level, people) for level in frame], frame, noise="exact")
    areas = study.tables.areas
    units = areas.nesting()[list(frame)].join(counts(list(frame), people), on=list(frame))
    assert len(areas) == len(frame.drop_duplicates())
    for level in frame:
        sums = areas.levels[areas.index(level)].sum(units[CATEGORIES].to_numpy())
        assert np.array_equal(sums, published(study, level)[CATEGORIES])


def test_weights_divide_a_split_area_and_size_its_whole():
    study = assemble(tables(), lookup(), weight="Addresses")
    assert shares(study)["B3 | P1"] == 0.25
    sizes = np.exp(study.tables.areas.covariates["log Addresses"])
    assert list(sizes) == pytest.approx([140, 90, 120, 120, 200, 45, 150])


def test_a_piece_with_no_weight_keeps_a_small_share():
    study = assemble(tables(), lookup().replace(30, 0), weight="addresses")
    assert 0 < shares(study)["B3 | P1"] < 0.01


def test_where_nothing_crosses_a_weight_is_only_a_covariate():
    areas = assemble(tables()[1:], lookup(), weight="addresses").tables.areas
    assert areas.nested
    assert areas.share is None
    assert np.exp(areas.covariates["log addresses"][2]) == pytest.approx(120)


def test_rows_of_addresses_weigh_by_their_number():
    addresses = lookup("block", "tract", "postcode").iloc[[0, 1, 2, 3, 3, 3, 4, 5, 6]]
    assert shares(assemble(tables(), addresses))["B3 | P2"] == 0.75


def test_files_are_joined_in_any_order_by_name_or_by_their_ids():
    frame = pieces().assign(block="Block " + pieces()["block"])
    files = [
        frame[["block", "tract"]].drop_duplicates().rename(columns={"block": "BLOCK"}),
        frame[["block", "postcode", "addresses"]].rename(columns={"block": "origin"}),
        pd.DataFrame({"tract": ["T1", "T2", "T3"], "slope": [1, 2, 3]}),
    ]
    by_level = [counts(level, frame) for level in ("block", "tract", "postcode")]
    for order in permutations(files):
        study = assemble(by_level, order, ["slope"], weight="addresses")
        assert shares(study)["Block B3 | P1"] == 0.25
        assert list(study.tables.areas.covariates["slope"]) == [1, 1, 2, 2, 2, 3, 3]


def test_files_that_both_list_the_pieces_are_joined_piece_by_piece():
    files = lookup("block", "tract", "postcode"), lookup("block", "postcode", "addresses")
    assert shares(assemble(tables(), files, weight="addresses"))["B3 | P1"] == 0.25


def test_two_geographies_that_split_one_area_are_taken_to_meet():
    wards = lookup("block", "addresses").assign(ward=list("xxxyxyy"))
    by_ward = counts("ward", pieces().assign(ward=wards["ward"]))
    study = assemble([*tables(), by_ward], [lookup(), wards], weight="addresses")
    split = [share for unit, share in shares(study).items() if unit.startswith("B3")]
    assert sorted(split) == pytest.approx([1 / 16, 3 / 16, 3 / 16, 9 / 16])


def test_files_with_the_same_columns_cover_different_ground():
    study = assemble(tables(), [lookup()[:4], lookup()[3:]], weight="addresses")
    assert shares(study) == shares(assemble(tables(), lookup(), weight="addresses"))


def test_shapes_come_from_whichever_file_has_them():
    blocks = lookup("block", "tract").drop_duplicates()
    west = np.arange(6) / 100
    drawn = gpd.GeoDataFrame(blocks, geometry=shapely.box(west, 0, west + 0.01, 0.01), crs=4326)
    study = assemble(tables(), [lookup("block", "postcode"), drawn])
    assert list(study.geometry.bounds["minx"]) == pytest.approx(west[[0, 1, 2, 2, 3, 4, 5]])
    assert noted(study, "drawn as the whole")


def test_a_datapack_keeps_its_own_names_and_prefixes():
    sa1 = table("SA1_CODE21")
    postcodes = np.where(np.arange(54) < 20, "6000", "6001")
    by_postcode = town().groupby("POA" + postcodes)[list(sa1)].sum().rename_axis("POA_CODE_2021")
    pairs = pd.DataFrame({"sa1_code": town()["SA1_CODE21"], "postcode": postcodes})
    given = [sa1.rename_axis("SA1_CODE_2021"), table("SA2_CODE21"), by_postcode]
    areas = assemble(given, pairs).tables.areas
    assert areas.names == (f"SA1{LEVEL_JOIN}POA", "SA1", "SA2", "POA", "Region")
    assert areas.levels[0].ids[0] == "50201102101 | POA6000"


def test_a_geography_may_cover_part_of_the_study():
    frame = pieces().replace("P2", None)
    study = assemble([counts("postcode", frame), *tables()[1:]], frame.drop(columns=CATEGORIES))
    areas = study.tables.areas
    assert list(areas.levels[areas.index("postcode")].of_finest) == [0, 0, 0, -1, -1, -1, -1]
    assert areas.levels[0].ids[3] == "B3 | no postcode"


def test_a_row_known_to_reach_outside_the_study_is_left_out():
    study = assemble([counts("block")[:4], counts("postcode")], lookup())
    assert list(study.tables.areas.levels[1].ids) == ["B1", "B2", "B3", "B4"]
    assert published(study, "postcode")["Owned"].isna().to_dict() == {"P1": False, "P2": True}
    assert noted(study, "'P2'", "reach outside")


def test_a_table_finer_than_the_areas_file_joins_it_by_its_codes():
    sa2 = table("SA2_CODE21")
    councils = pd.DataFrame({"SA2_CODE21": sa2.index, "council": list("xxyyyz")})
    by_council = sa2.groupby(councils["council"].to_numpy()).sum().rename_axis("council")
    areas = assemble([table("SA1_CODE21"), by_council], councils).tables.areas
    assert areas.names == ("SA1", "council", "Region")
    assert list(areas.parents(0)) == [0] * 6 + [1] * 9 + [2] * 3


@pytest.mark.parametrize(
    ("areas", "weight", "message"),
    [
        ([lookup(), pd.DataFrame({"ward": ["W1"]})], None, "frame 2.*shares no ids"),
        (lookup(), "adresses", "Did you mean 'addresses'"),
        (lookup().replace(30, -1), "addresses", "row 4: '-1'.*negative"),
        (lookup().assign(addresses=0), "addresses", "no weight"),
        (None, "addresses", "needs an areas file"),
    ],
)
def test_refusals(areas, weight, message):
    with pytest.raises(NestcountError, match=message):
        assemble(tables(), areas, weight=weight)


def test_a_slip_in_a_joined_file_is_traced_to_its_own_row():
    slopes = pd.DataFrame({"tract": ["T3", "T2", "T1"], "slope": ["1", "2", "3o"]})
    with pytest.raises(NestcountError, match="Areas frame 2, row 4: '3o'"):
        assemble(tables(), [lookup(), slopes], ["slope"])


@pytest.mark.parametrize("key", ["SA1_CODE21", "suburb"])
def test_a_lookup_that_names_suburbs_is_accepted_beside_the_boundaries(key):
    suburbs = town()[["SA1_CODE21"]].assign(suburb=town()["SA2_NAME21"].str.upper())
    suburbs.loc[8, "suburb"] = "BIRCH"
    suburbs = suburbs.assign(ward=suburbs["suburb"].str[0])[[*{key, "suburb"}, "ward"]]
    given = [table("MB_CODE21"), table("SA1_CODE21"), table("SA2_NAME21")]
    study = assemble(given, [shapes(), suburbs.drop_duplicates()], noise="exact")
    assert [len(level) for level in study.tables.areas.levels] == [54, 18, 6, 1]
    assert all(np.isfinite(values).any(axis=1).all() for values in study.tables.values[:3])
    assert set(study.lookup["suburb"].str.title()) == set(town()["SA2_NAME21"])


def test_the_lookup_has_the_files_rows_by_unit_and_their_shapes_only_if_finer():
    study = assemble([table("SA1_CODE21")], shapes()[::-1])
    assert list(study.tables.areas.levels[0].ids[study.lookup.index]) == list(town()["SA1_CODE21"])
    assert study.lookup.geometry.total_bounds == pytest.approx(study.geometry.total_bounds)
    homes = study.lookup["MB_CAT21"] == "Residential"
    assert study.lookup[ROW_WEIGHT][homes].min() > study.lookup[ROW_WEIGHT][~homes].max()
    assert "geometry" not in assemble([table("MB_CODE21")], shapes()).lookup


def test_dwellings_weigh_pieces_but_never_the_areas_whose_total_they_are():
    blocks = shapes().assign(Dwelling=np.arange(1, 55), zone=np.where(np.arange(54) < 1, "a", "b"))
    given = [table("SA1_CODE21"), town().groupby(blocks["zone"])[list(table("MB_CODE21"))].sum()]
    assert assemble(given, blocks).tables.areas.share[0] == pytest.approx(1 / 6)
    areas = assemble([*given, table("MB_CODE21")], blocks).tables.areas
    assert areas.share[0] == pytest.approx(1 / 3)
    assert list(areas.covariates) == ["land use"]
