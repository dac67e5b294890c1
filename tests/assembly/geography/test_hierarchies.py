import re

import numpy as np
import pandas as pd
import pytest
from crossed_town import CATEGORIES, counts, lookup, pieces
from small_town import assemble, noted, published, shapes, table, town

from nestcount.noise.spec import parse_noise
from nestcount.study.errors import NestcountError

BLOCKS, TRACTS = counts("block"), counts("tract")


def sizes(study):
    return [len(level) for level in study.tables.areas.levels[:-1]]


def nested_rows(law, rng):
    """A county's row, then each district's before those of its wards. One district has one ward."""
    districts = [rng.poisson(rng.gamma(4, 50, (n, 4))) for n in (3, 1, 5, 2, 4)]
    rows = {"Aldshire": sum(wards.sum(axis=0) for wards in districts)}
    for name, wards in zip("ABCDE", districts, strict=True):
        rows[f"{name} District"] = wards.sum(axis=0)
        rows |= {f"{name} {side}": ward for side, ward in zip("VWXYZ", wards, strict=False)}
    true = pd.DataFrame(rows, ["Gas", "Wood", "Coal", "Oil"]).T.rename_axis("area")
    return true.apply(parse_noise(law).default.simulate, rng=rng)


@pytest.mark.parametrize("law", ["exact", "abs", "round:5"])
@pytest.mark.parametrize("step", [1, -1], ids=["parents first", "parents last"])
def test_rows_that_sum_their_neighbours_are_levels(law, step):
    study = assemble([nested_rows(law, np.random.default_rng(0))[::step]], noise=law)
    nesting = study.tables.areas.nesting()
    assert sizes(study) == [15, 5, 1]
    assert (nesting.iloc[:, 0].str[0] == nesting.iloc[:, 1].str[0]).all()


def test_empty_rows_stay_with_the_run_that_they_are_in():
    rows = nested_rows("exact", np.random.default_rng(1))
    empty = pd.DataFrame(0, ["A Lake", "A Moor", "A Wood"], rows.columns)
    rows = pd.concat([rows[:2], empty[:1], rows[2:3], empty[1:2], rows[3:5], empty[2:], rows[5:]])
    nesting = assemble([rows.rename_axis("area")], noise="exact").tables.areas.nesting()
    assert set(nesting.set_index("area").loc[empty.index].iloc[:, 0]) == {"A District"}


def test_the_row_for_everywhere_may_come_anywhere():
    rows = pd.concat([BLOCKS[:2], BLOCKS.sum().to_frame("Aldshire").T, BLOCKS[2:]])
    assert sizes(assemble([rows.rename_axis("area")])) == [6, 1]


@pytest.mark.parametrize("areas", [None, shapes()], ids=["codes", "areas"])
def test_parents_codes_may_be_among_their_childrens_in_any_order(areas):
    rows = pd.concat([table("SA1_CODE21"), table("SA2_CODE21")]).sample(frac=1, random_state=0)
    study = assemble([rows.rename_axis("code")], areas)
    assert study.tables.areas.names == ("SA1", "SA2", "Region")
    assert np.array_equal(published(study, "SA2").iloc[:, :3], table("SA2_CODE21"))


def test_the_areas_file_shows_which_rows_are_parents():
    rows = pd.concat([BLOCKS, TRACTS]).sample(frac=1, random_state=0).rename_axis("area")
    study = assemble([rows], lookup())
    assert np.array_equal(published(study, "tract")[CATEGORIES], TRACTS)


@pytest.mark.parametrize("columns", [1, 2, 8])
@pytest.mark.parametrize("law", ["exact", "abs"])
def test_chance_sums_make_no_parents(columns, law):
    rng = np.random.default_rng(columns)
    true = rng.poisson(rng.gamma(1, 20, (250, 1)) * rng.gamma(5, 0.2, (250, columns)))
    names = ["".join(rng.choice(list("abcdefgh"), 8)) for _ in true]
    for ids in (names, range(1, 251)):
        rows = pd.DataFrame(true, pd.Index(ids, name="area"), list("abcdefgh"[:columns]))
        noisy = rows.apply(parse_noise(law).default.simulate, rng=rng)
        assert sizes(assemble([noisy], noise=law)) == [250]


def towns():
    names = {"B1": "Millbrook", "B2": "Fernby", "B3": "Millbrook", "B4": "Oakden"}
    frame = pieces()[:5].assign(town=lambda x: x["block"].map(names), county=lambda x: x["tract"])
    return frame, counts(["county", "town"], frame).reset_index(), counts("county", frame)


@pytest.mark.parametrize("with_file", [True, False])
def test_one_name_in_two_parents_is_two_areas(with_file):
    frame, by_town, by_county = towns()
    study = assemble(
        [by_town, by_county], frame[["town", "county"]].drop_duplicates() if with_file else None
    )
    expected = {"Fernby": 67, "Millbrook, T1": 101, "Millbrook, T2": 81, "Oakden": 149}
    assert published(study, "town")["Owned"].to_dict() == expected
    assert study.tables.areas.nested


def test_subtotal_rows_beside_area_columns_are_the_parents_rows():
    _, by_town, by_county = towns()
    rows = pd.concat([by_town, by_county.reset_index().assign(town="Total")])
    assert np.array_equal(published(assemble([rows]), "county")[CATEGORIES], by_county)


def test_numbers_that_start_again_in_each_parent_are_different_areas():
    wards = pd.DataFrame(
        {"district": list("AABB"), "ward": ["w1", "w2"] * 2, "Owned": [5, 6, 7, 8]}
    )
    study = assemble([wards.assign(Rented=9)])
    assert list(published(study, "ward").index) == ["w1, A", "w2, A", "w1, B", "w2, B"]


@pytest.mark.parametrize(
    ("skipped", "stand_in"), [(["B5", "B6"], "South"), (["B3", "B4"], "rest of North")]
)
def test_a_branch_may_skip_a_level(skipped, stand_in):
    frame = pieces().assign(county=lambda x: np.where(x["tract"] == "T3", "South", "North"))
    frame.loc[frame["block"].isin(skipped), "tract"] = None
    levels = ["block", "tract", "county"]
    given = [counts(level, frame) for level in levels]
    areas = assemble(given, frame[levels].drop_duplicates()).tables.areas
    assert areas.nested
    assert set(areas.nesting().query("block in @skipped")["tract"]) == {stand_in}


def test_a_branch_may_skip_the_finest_level():
    frame = pieces()
    frame.loc[frame["tract"] == "T3", "block"] = None
    study = assemble([counts("block", frame), TRACTS], frame[["block", "tract"]].drop([3, 6]))
    assert list(published(study, "block").index) == ["B1", "B2", "B3", "B4", "T3"]


@pytest.mark.parametrize(
    ("fine", "coarse"),
    [
        (("lsoa", "X0190000"), ("msoa", "X0290000")),
        (("code", "X0190000"), ("code", "X0290000")),
        (("Gemeinde", "09162000"), ("Verband", "09162500")),
        (("Gemeinde", "10162100"), ("Verband", "10162500")),
        (("code", "09162000"), ("code", "09162500")),
    ],
)
def test_two_levels_with_codes_of_nine_characters_are_never_merged(fine, coarse):
    given = [
        rows.rename(lambda area, start=start: start + area[1]).rename_axis(header)
        for rows, (header, start) in ((BLOCKS, fine), (TRACTS, coarse))
    ]
    with pytest.raises(NestcountError, match="--areas"):
        assemble(given)


def test_ids_match_though_a_spreadsheet_trimmed_their_decimals():
    ids = {"T1": "933.00", "T2": "933.10", "T3": "933.01"}
    trimmed = lookup("block", "tract").drop(3).replace({"T1": "933", "T2": "933.1", "T3": "933.01"})
    study = assemble([BLOCKS, TRACTS.rename(ids)], trimmed)
    assert published(study, "tract")["Owned"].notna().all()


def test_code_and_name_columns_are_one_level_whose_names_reach_the_study():
    names = {"T1": "Alder", "T2": "Birch", "T3": "Cedar"}
    areas = lookup("block", "tract").drop(3).rename(columns={"tract": "TR21CD"})
    areas = areas.assign(TR21NM=areas["TR21CD"].map(names), city_name="Port City")
    for tracts in (TRACTS, TRACTS.rename(names)):
        blocks, level, root = assemble([BLOCKS, tracts], areas).tables.areas.levels
        assert dict(zip(level.ids, level.names, strict=True)) == names
        assert (blocks.names, list(root.names)) == (None, ["Port City"])


def test_units_take_the_name_of_a_place_that_is_no_level():
    study = assemble([table("MB_CODE21")], shapes())
    assert list(study.tables.areas.levels[0].names) == list(town()["SA2_NAME21"])


def test_names_beside_codes_in_a_table_are_kept():
    rows = table("SA2_CODE21").rename(lambda code: f"{code} Place {chr(64 + int(code[-1]))}")
    study = assemble([rows])
    assert study.tables.areas.levels[0].names[0] == "Place A"
    assert not noted(study, "parent")


WARDS = pd.DataFrame(
    {"Owned": [81, 64, 30, 47, 19, 55], "Rented": [58, 70, 49, 36, 28, 22]},
    pd.Index([str(201 + n) for n in range(6)], name="area"),
)


@pytest.mark.parametrize("label", ["999", "0", "200", "All wards", "Grand total", "Aldshire"])
@pytest.mark.parametrize("step", [1, -1])
def test_a_row_for_all_is_never_an_area(label, step):
    rows = pd.concat([WARDS, (WARDS.sum() + np.array([2, -3])).to_frame(label).T])[::step]
    assert sizes(assemble([rows.rename_axis("area")], noise="gaussian:2"))[0] == 6


def test_a_row_for_all_is_found_beside_hidden_cells():
    rows = pd.concat([WARDS, WARDS.sum().to_frame("9999").T]).rename_axis("area").astype(object)
    rows.loc["205"] = rows.loc["206", "Rented"] = "x"
    assert sizes(assemble([rows], noise="threshold:20"))[0] == 6


@pytest.mark.parametrize("labels", [("All areas", "All"), ("Everywhere", "Any tenure")])
def test_a_tidy_tables_grand_total_is_no_area_and_no_category(labels):
    rows = WARDS.rename_axis(columns="tenure").stack().rename("count").reset_index()
    rows.loc[len(rows)] = *labels, WARDS.sum(axis=None)
    tables = assemble([rows], noise="gaussian:2").tables
    assert (len(tables.areas), tables.queries.categories) == (6, tuple(WARDS))


def test_a_parent_may_have_one_child():
    names = ["Upper District", "Ash", "Beck", "Cove", "Far District", "Dale"]
    values = [WARDS[:3].sum() + 3, *WARDS[:3].to_numpy(), WARDS.iloc[3] - 2, WARDS.iloc[3]]
    rows = pd.DataFrame(np.array(values), pd.Index(names, name="area"), WARDS.columns)
    assert sizes(assemble([rows], noise="gaussian:2")) == [4, 2]


def test_a_row_in_doubt_is_refused_and_either_remedy_works():
    rows = pd.DataFrame({"area": ["Ash", "Beck", "Cove", "Dale"], "n": [41, 65, 52, 160]})
    with pytest.raises(NestcountError, match=r"'Dale' may be the sum.*--areas.*--drop Dale$"):
        assemble([rows], noise="gaussian:2")
    assert sizes(assemble([rows], noise="gaussian:2", drop=["Dale"])) == [3]
    assert sizes(assemble([rows], rows[["area"]], noise="gaussian:2")) == [4]


@pytest.mark.parametrize("areas", [None, lookup("block").drop(3)], ids=["no file", "file"])
@pytest.mark.parametrize("name", [{"county": "Aldshire"}, {}], ids=["named", "no area"])
def test_a_table_for_one_unknown_area_is_for_the_whole_study(name, areas):
    cells = BLOCKS.rename_axis(columns="tenure").stack().rename("count").reset_index()
    margin = cells.assign(**name).groupby([*name, "tenure"])["count"].sum().reset_index()
    study = assemble([cells, margin], areas, noise="exact")
    assert sizes(study) == [6, 1]
    assert list(study.tables.values[1][0, :2]) == list(BLOCKS.sum())
    with pytest.raises(NestcountError, match="disagree"):
        assemble([cells, margin.assign(count=margin["count"] // 2)], areas, noise="exact")


def test_a_row_for_more_ground_than_is_listed_is_in_doubt():
    rows = pd.concat([(3 * WARDS.sum()).to_frame("Aldshire").T, WARDS]).rename_axis("area")
    with pytest.raises(NestcountError, match=r"--drop Aldshire$"):
        assemble([rows])


def test_a_total_row_counts_though_the_areas_file_lacks_it():
    rows = pd.concat([WARDS, WARDS.sum().to_frame("999").T]).rename_axis("area")
    assert sizes(assemble([rows], WARDS.index.to_frame(index=False), noise="exact")) == [6, 1]


def test_named_parents_count_though_the_areas_file_lists_only_their_children():
    rows = nested_rows("exact", np.random.default_rng(2))
    wards = pd.DataFrame({"area": [x for x in rows.index if len(x) == 3]})
    assert sizes(assemble([rows], wards, noise="exact")) == [15, 5, 1]


def small_wards(rng, number):
    return rng.poisson(12 * rng.gamma(6, 1 / 6, (number, 1)) * rng.gamma(10, 0.1, (number, 2)))


def areas_found(true, rng):
    """The rows that are read as areas under the noise, after any `--drop` that is advised."""
    names = ["".join(rng.choice(list("bcdefghk"), 8)) for _ in true]
    noisy = parse_noise("abs").default.simulate(true, rng)
    rows, drop = pd.DataFrame(noisy, pd.Index(names, name="area"), ["Gas", "Oil"]), []
    for _ in range(3):
        try:
            study = assemble([rows], noise="abs", drop=drop)
            return sorted(map(names.index, study.tables.areas.levels[0].ids))
        except NestcountError as refusal:
            drop += re.findall(r"--drop (\w+)", str(refusal))
    return []


@pytest.mark.parametrize("families", [(3, 5, 2, 4, 6), (5,), (8,)], ids=str)
def test_parents_with_ordinary_names_are_found_among_small_counts(families):
    rng, right = np.random.default_rng(0), 0
    wards = np.flatnonzero([row for size in families for row in range(size + 1)]).tolist()
    for _ in range(12):
        groups = [small_wards(rng, size) for size in families]
        true = np.vstack([rows for own in groups for rows in (own.sum(axis=0), own)])
        right += areas_found(true, rng) == wards
    assert right >= 11


def test_small_counts_are_seldom_taken_for_parents():
    rng = np.random.default_rng(0)
    kept = [areas_found(small_wards(rng, n), rng) == list(range(n)) for n in [5, 8, 25] * 8]
    assert sum(kept) >= 23


def test_nearly_empty_rows_among_large_ones_are_no_parents():
    rng = np.random.default_rng(0)
    true = rng.poisson(rng.gamma(4, 500, (300, 1)), (300, 2))
    for start in range(10, 300, 40):
        true[start : start + 3] = [[9, 7], [4, 3], [5, 4]]
    assert areas_found(true, rng) == list(range(300))


def test_codes_of_letters_begin_their_childrens():
    ids = ["XA", "XA1", "XAB", "XB", "XB0"]
    rows = pd.DataFrame({"geo": ids, "Gas": [9, 4, 5, 7, 7], "Oil": [8, 2, 6, 3, 3]})
    assert sizes(assemble([rows], noise="exact")) == [3, 2]
