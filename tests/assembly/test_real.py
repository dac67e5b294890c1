import numpy as np
import pandas as pd
import pyogrio
import pytest
from small_town import noted, published

from nestcount.assembly import assemble
from nestcount.assembly.pipeline import read_truth
from nestcount.readers import standards
from nestcount.study.errors import NestcountError


def sizes(study):
    return [len(level) for level in study.tables.areas.levels[:-1]]


def test_perth(reference):
    folder = reference / "data/perth"
    study = assemble(
        [folder / f"{level}_by_HCFMD.csv" for level in ("SA2", "MB", "SA1")],
        folder / "MB_2021_PERTH_APPROXIMATE_SHP.zip",
        where={"GCC_CODE21": "5GPER"},
        class_tables={"IRSAD": folder / "SA1_IRSADs.csv"},
    )
    focus = study.tables.queries.index("Multiple family household")
    assert sizes(study) == [27_112, 4_822, 185]
    assert [table[:, focus].sum() for table in study.tables.values] == [7000, 11870, 12653, 12692]
    assert study.tables.areas.covariates.nunique().to_dict() == {"IRSAD": 11, "land use": 10}
    assert noted(study, "are approximate")
    assert not noted(study, "cannot explain")


def test_melbourne(reference):
    study = assemble(sorted((reference / "data/melbourne").glob("*.zip")))
    assert sizes(study) == [1937, 57]
    assert len(study.tables.queries.categories) == 112
    parents = published(study, "SA2")
    assert list(parents.index[parents.isna().all(axis=1)]) == ["21127", "21131"]
    assert not noted(study, "cannot explain")


def test_the_act_keeps_its_two_pseudo_areas(reference):
    path = reference / "data/act/MB_2021_ACT.gpkg"
    blocks = pyogrio.read_dataframe(path, columns=["MB_CODE_2021", "Person"], read_geometry=False)
    study = assemble([blocks], path)
    assert sizes(study) == [6662]
    assert study.geometry.isna().sum() == np.isnan(study.tables.areas.xy[:, 0]).sum() == 2


def test_tasmania_by_sa1_sa2_and_postcode(reference):
    folder = reference / "data/tasmania"
    tables = [folder / f"2021Census_G34_TAS_{level}.csv" for level in ("POA", "SA1", "SA2")]
    study = assemble(tables, folder / "sa1_postcode_pairs_TAS.csv")
    areas = study.tables.areas
    assert areas.names == ("SA1 \N{MULTIPLICATION SIGN} POA", "SA1", "SA2", "POA", "Region")
    assert sizes(study) == [1618, 1482, 101, 117]
    assert areas.levels[0].ids[0] == "60101100101 | POA7030"
    assert not noted(study, "cannot explain")


@pytest.mark.verify
def test_the_act_by_postcode_and_suburb(reference):
    pack = reference / "data/act/datapack"
    levels = "SA1", "SA2", "STE", "POA", "SAL"
    tables = [pack / f"2021Census_G34_ACT_{level}.csv" for level in levels]
    areas = [reference / "data/act/MB_2021_ACT.gpkg", *sorted(pack.glob("*_derived.csv"))]
    with pytest.raises(NestcountError, match=r"add: --drop POA2618 --drop POA2620$"):
        assemble(tables, areas)
    study = assemble(tables, areas, drop=["POA2618", "POA2620"])
    assert sizes(study) == [1241, 1229, 136, 1, 136, 26]
    assert study.tables.areas.levels[2].names[0] == "Aranda"


@pytest.mark.verify
def test_suppressed_ages_in_the_act_fall_short_without_a_flag(reference):
    pack = reference / "data/act/datapack"
    study = assemble(
        [x for end in ("SA1", "SA2", "STE") for x in pack.glob(f"*G04?_ACT_{end}.csv")]
    )
    assert published(study, "SA1")[list(study.tables.queries.categories)].sum(axis=None) == 413_528
    assert not noted(study, "cannot explain")


@pytest.mark.verify
def test_leeds_with_the_lookups(reference):
    folder = reference / "data/leeds"
    study = assemble(sorted(folder.glob("*ts017*")), sorted(folder.glob("oa21*")))
    assert sizes(study) == [2607, 488, 107, 1]
    assert study.tables.areas.levels[3].names[0] == "Leeds"
    assert not np.isnan(study.tables.areas.xy).any()


def test_wellington_names_courtenay(reference):
    folder = reference / "data/wellington"
    tables = [folder / "2018-census-individual-part-1-sa1.csv.gz", folder / "SA2_2018.csv.gz"]
    options = {"areas": folder / "sa1_concordance.csv", "keep": ["C18_Sex*", "sex | *"]}
    with pytest.raises(NestcountError, match=r"Courtenay.*1,761.*1,731.*add: --drop 251800$"):
        assemble(tables, **options)
    study = assemble(tables, drop=["Courtenay"], **options)
    assert (len(study.tables.areas), study.noise) == (1346, "statsnz")


def test_vancouver(reference):
    folder = reference / "data/vancouver"
    study = assemble(sorted(folder.glob("censusmapper*")), folder / "da_lookup.csv")
    assert sizes(study) == [462, 58]
    assert "9330059.10" in study.tables.areas.levels[1].ids


def test_rockland(reference):
    path = reference / "data/rockland/blocks.csv"
    study, counts = read_truth(path, ["block", "block_group", "tract"], ["aian", "two"])
    assert sizes(study) == [4764, 203, 65]
    assert np.array_equal(counts, pd.read_csv(path).sort_values("block")[["aian", "two"]])


def test_codes_nest_as_they_do_across_australia(reference):
    levels = ["SA2", "SA3", "SA4", "GCCSA", "State"]
    columns = [f"{level.upper()}_CODE_2021" for level in ["SA1", *levels]]
    path = reference / "data/australia/mesh_blocks_2021.csv.gz"
    rows = pd.read_csv(path, dtype=str, usecols=[*columns, "SA2_NAME_2021"])
    rows = rows.drop_duplicates("SA2_CODE_2021")
    for name, sa1, *parents in rows[["SA2_NAME_2021", *columns]].itertuples(index=False):
        assert [standards.parent_code("SA1", sa1, level) for level in levels] == parents
        assert standards.is_pseudo_area("SA1", sa1) == standards.is_pseudo_area("SA2", name)


def test_minnesota_needs_no_option_and_has_its_population(reference):
    study = assemble(sorted((reference / "data/wonder").glob("minnesota*")))
    assert sizes(study) == [87, 1]
    assert [len(variable.values) for variable in study.tables.queries.variables] == [8, 14]
    assert len(study.tables.bounds[0].area) == 6470
    state = pd.read_csv(reference / "data/wonder/minnesota_county_year.txt", sep="\t")
    assert study.tables.population.counts.sum() == state["Population"].sum()


@pytest.mark.verify
def test_a_long_list_of_uneven_totals_has_no_parents(reference):
    assert sizes(assemble([reference / "exports/2016_dzn_codes_and_names.csv"])) == [9156]


@pytest.mark.verify
def test_two_censuses_of_the_act_keep_their_own_boundaries(reference, tmp_path):
    old, *lookups = sorted((reference / "data/act/2016").glob("*.csv"))
    new = pd.read_csv(reference / "data/act/datapack/2021Census_G01_ACT_SA1.csv")
    new[["SA1_CODE_2021", *pd.read_csv(old).columns[1:]]].to_csv(tmp_path / "2021.csv", index=False)
    study = assemble([old, tmp_path / "2021.csv"], lookups)
    assert study.tables.areas.names == ("SA1 2021", "SA1 2016", "Region")
    assert (sizes(study), study.tables.queries.time.values) == ([1154, 1131], ("2016", "2021"))
