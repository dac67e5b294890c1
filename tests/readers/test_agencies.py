import re

import numpy as np
import pandas as pd
import pytest
from agency_files import NOMIS, SAMPLES, SETTINGS, rows_of
from made_up_exports import SA1, SEX, Table, cells_of, save_csv, save_xlsx, save_zip

from nestcount.assembly import assemble
from nestcount.readers import read_export, read_exports
from nestcount.readers.export import IMPOSSIBLE
from nestcount.readers.standards import level_in_words
from nestcount.study.errors import NestcountError
from nestcount.study.tables import HIDDEN


def saved(text, path):
    path.write_text(text, encoding="utf-8")
    return path


SAVERS = {
    "as downloaded": lambda text, folder: saved(text, folder / "a.csv"),
    "tabs": lambda text, folder: save_csv(
        rows_of(text), folder / "a.csv", delimiter="\t", padded=True, encoding="utf-8-sig"
    ),
    "title": lambda text, folder: saved(f"My copy\n\n{text}\nSource: a census\n", folder / "a.csv"),
    "workbook": lambda text, folder: save_xlsx({"Data": rows_of(text)}, folder / "a.xlsx"),
}


@pytest.mark.parametrize("save", SAVERS.values(), ids=SAVERS)
@pytest.mark.parametrize("sample", SAMPLES.values(), ids=SAMPLES)
def test_every_agencys_form_gives_the_same_table(sample, save, tmp_path):
    (export,) = read_exports(save(sample.text, tmp_path))
    assert export.geographies == (sample.level,)
    (other,) = set(export.variables) - {sample.level}
    cells = export.select(totals=False).set_index([sample.level, other])["count"]
    keys = [(area, label) for area in sample.ids for label in sample.labels]
    assert cells.to_dict() == dict(zip(keys, sample.counts, strict=True))
    assert export.place_names.get(sample.level, {}).get(sample.ids[0]) == sample.name
    assert (export.agency, export.noise) == (sample.agency, sample.noise)
    assert export.credit.startswith(sample.agency)
    assert export.additive_totals == (sample.noise == "learn")


@pytest.mark.parametrize("name", ["datapack", "nomis_bulk", "censusmapper", "zensus_regional"])
def test_an_agencys_columns_may_come_in_any_order(name, tmp_path):
    rows = rows_of(SAMPLES[name].text)
    usual = read_export(save_csv(rows, tmp_path / "a.csv"))
    turned = read_export(save_csv([row[::-1] for row in rows], tmp_path / "a.csv"))
    assert (cells_of(turned), turned.geographies) == (cells_of(usual), usual.geographies)


@pytest.mark.parametrize("code", ["-999.0", "\u2212999"])
def test_a_hiding_code_survives_a_spreadsheet_and_an_empty_column_of_names(code, tmp_path):
    text = re.sub("Elm|Fir", "", SAMPLES["new_zealand_wide"].text.replace("-999", code))
    assert list(read_export(saved(text, tmp_path / "a.csv")).cells["count"]) == [30, HIDDEN, 0, 18]


@pytest.mark.parametrize(
    ("codes", "levels"),
    [
        (("E10900001", "E06900001"), ["UTLA"]),
        (("E12900001", "W92900001"), ["region"]),
        (("E10900001", "E07900001"), ["county", "LAD"]),
    ],
)
def test_british_codes_show_their_levels(codes, levels, tmp_path):
    text = SAMPLES["nomis_bulk"].text.replace("E01900001", codes[0]).replace("E01900002", codes[1])
    assert [export.variables[0] for export in read_exports(saved(text, tmp_path / "a"))] == levels


def test_only_the_2021_census_has_the_ons_law(tmp_path):
    export = read_export(saved(SAMPLES["nomis_bulk"].text.replace("2021", "2011"), tmp_path / "a"))
    assert (export.noise, export.additive_totals) == (None, False)


def test_two_dots_are_impossible_only_in_a_datapack(tmp_path):
    body = "_1_Fam,_1_Total\n80101100101,..,4\n80101100102,..,5\n"
    pack = read_export(saved(f"SA1_CODE_2021,Size{body}", tmp_path / "a.csv"))
    assert list(pack.cells["count"]) == [IMPOSSIBLE, 4, IMPOSSIBLE, 5]
    assert list(pack.tidy()["count"]) == [0, 4, 0, 5]
    assert read_export(saved(f"area,Size{body}", tmp_path / "a.csv")).cells["count"][0] == HIDDEN


@pytest.fixture
def pack(tmp_path):
    files = [saved("Read me, 2 times", tmp_path / "Readme.txt")]
    for table, label in (("G04A", "Age_0_P"), ("G04B", "Tot_P"), ("G34", "Total_dwelings")):
        for level, area in (("SA1", "80101100101"), ("SA2", "801011001")):
            path = tmp_path / f"2021Census_{table}_ACT_{level}.csv"
            files.append(saved(f"{level}_CODE_2021,{label}\n{area},7\n", path))
    return files


def test_a_datapack_is_read_one_table_at_a_time(pack, tmp_path):
    whole = save_zip(pack, tmp_path / "whole.zip")
    with pytest.raises(NestcountError, match=r'several tables: G04, G34\..*--sheet "\*G04\*"'):
        read_exports(whole)
    for exports in (read_exports(whole, "*g04*"), read_exports(save_zip(pack[:5], tmp_path / "z"))):
        assert [export.name[-13:-9] for export in exports] == ["_ACT"] * 4
        assert [export.tidy()["category"][0] for export in exports[::2]] == ["Age_0_P", "Tot_P"]
    assert read_export(whole, "*G34*SA2*").geographies == ("SA2_CODE_2021",)
    with pytest.raises(NestcountError, match="several tables"):
        read_export(whole, "*G34*")


def test_a_zip_is_taken_whole_only_if_it_holds_one_table(tmp_path):
    texts = ["ward,a,b\n11,1,2\n12,3,4\n", "town,a,b\n1,4,6\n", "town,c,d\n1,4,6\n"]
    wards, towns, other = (saved(text, tmp_path / f"{n}.csv") for n, text in enumerate(texts))
    again = saved(texts[0], tmp_path / "again.csv")
    assert len(read_exports(save_zip([wards, towns], tmp_path / "a.zip"))) == 2
    for files in ([wards, other], [wards, again]):
        with pytest.raises(NestcountError, match=r"several tables: .*0\.csv.*--sheet"):
            read_exports(save_zip(files, tmp_path / "a.zip"))


def test_levels_that_share_a_file_are_parted(tmp_path):
    text = SAMPLES["us_survey"].text + "0400000US09,Oak,30,1,30,1\n0100000US,All,31,1,32,1\n"
    counties, states = read_exports(saved(text, tmp_path / "a.csv"))
    assert list(counties.tidy()["county"].unique()) == ["09001", "09003"]
    assert list(states.tidy(totals=True)["state"].unique()) == ["09", "Total"]
    assert list(states.lines) == [5, 5, 6, 6]
    assert "survey" in states.notes[0]


@pytest.mark.parametrize(
    ("field", "plain"),
    [
        ("C18_5_9_years_Male", "5 to 9 years | Male"),
        ("Census_2018_Age_5_year_groups_by_sex_02_5_to_9_years_1_Male_CURP", "5 to 9 years | Male"),
        ("C18_Age5year_10_14_years", "10 to 14 years | Total"),
        ("Census_2018_Age_broad_groups_1_Under_15_years_CURP", "0 to 14 years | Total"),
        ("C18_Over85_Female", "85 years and over | Female"),
        ("Census_2018_Age_5_year_groups_18_85_years_and_over_CURP", "85 years and over | Total"),
        ("Census_2018_Sex_2_Female_CURP", "Total | Female"),
        ("C18_Total_Female", "Total | Female"),
        ("C18_Male_Female_Total", "Total | Total"),
        ("C18_Birthplace_Total", "Total"),
        ("C18_Birthplace_Total_stated", "Birthplace Total stated"),
    ],
)
def test_new_zealands_field_names_are_spelt_plainly(field, plain):
    frame = pd.DataFrame({"SA12018_V1_00": ["7000001"], "C18_Other": [-998], field: [3]})
    export = read_export(frame)
    assert export.plain_labels[field] == plain
    assert np.array_equal(export.cells["count"], [np.nan, 3], equal_nan=True)


def test_censusmapper_shows_its_total_and_its_law():
    total = "v_CA16_9: Total - Tenure of private households - 25% sample data"
    export = read_export(pd.DataFrame({"GeoUID": ["59150001"], total: [10], "v_CA16_10: Own": [0]}))
    assert export.plain_labels == {total: "Total", "v_CA16_10: Own": "Own"}
    assert export.noise == "statcan_sample"


def test_only_an_export_that_may_be_the_abss_goes_without_an_agency(tmp_path):
    found = []
    for title in ("Australian Bureau of Statistics", "SuperWEB2(tm)", "Census"):
        lines = [[title], *Table(SA1, SEX).export(footer="split")[1:]]
        export = read_export(save_csv(lines, tmp_path / "a.csv"))
        found.append((export.agency, export.noise, export.counting))
    assert found == [
        ("Australian Bureau of Statistics", "abs", "Persons"),
        ("Some agency", None, "Persons"),
        ("", "abs", "Persons"),
    ]


def test_german_signs_and_thousands_need_no_title(tmp_path):
    export = read_export(saved("Kreis;Gas;Insgesamt\n01;\u2013;1.250\n02;(7);.\n", tmp_path / "a"))
    assert list(cells_of(export).values()) == [0, 1250, 7, HIDDEN]


def test_a_page_of_the_nomis_api_is_noted(tmp_path):
    text = SAMPLES["nomis_api"].text.replace(",8\n", ",30000\n")
    assert "8 of the query's 30,000" in read_export(saved(text, tmp_path / "a.csv")).notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SA1_CODE_2021,Median_age_persons,Average_household_size\n8,35,2.5\n", "row 1: .*medians"),
        (f"{NOMIS}{SETTINGS}Area,n\nElm,5\n" * 2, "row 11: a second table"),
        (SAMPLES["sdmx_names"].text.replace(",Tenure,", ","), "row 1: .*lacks its column of names"),
        ("SA1_CODE_2021,Tot_M,Tot_F\n,5,6\n,7,8\n", "row 2: a label is missing"),
        (SAMPLES["sdmx_codes"].text.replace("NR", "THS"), "row 2: .*in thousands"),
        (SAMPLES["sdmx_codes"].text.replace("NR", "PC"), "row 1: .*percentages"),
        (SAMPLES["zensus_database"].text.replace("Anzahl", "qm"), "row 1: .*not counts"),
        ('Label (Grouping),Elm\nTotal:,"1,250"\nOwned,30\n', "row 1: .*as a ZIP"),
    ],
)
def test_refusals(text, message, tmp_path):
    with pytest.raises(NestcountError, match=message):
        read_export(saved(text, tmp_path / "a.csv"))


def test_levels_in_words():
    names = ["OA21CD", "DAUID", "SA22018_V1_00", "paddock"]
    words = ["Output Area", "Dissemination Area", "Statistical Area 2", None]
    assert list(map(level_in_words, names)) == words


@pytest.mark.parametrize(
    ("title", "additive", "noise"),
    [
        ("Data Source: 2011 Census, TableBuilder", None, "abs_2011"),
        ("Data Source: 2011 Census, TableBuilder", False, "abs"),
        ("Made with TableBuilder", True, "abs_2011"),
        ("Data Source: 2021 Census, TableBuilder", None, "abs"),
    ],
)
def test_the_abss_law_follows_the_year_and_the_totals(title, additive, noise, read):
    total = {None: "", True: ",12", False: ",14"}[additive]
    rows = " / ".join(f"Area {n},3,4,5{total}" for n in range(20))
    assert read(f"{title} /  / Tenure,a,b,c{total and ',Total'} / SA2 (EN) / {rows}").noise == noise


@pytest.mark.parametrize(
    "text",
    [
        "SA2_CODE_2021,ERP_2022_M,ERP_2022_F / 801011001,5,10",
        "SA2_CODE_2021,Age_0_M,Age_0_F / 801011001,2,10",
        "Australian Bureau of Statistics / Regional population /  / SA2,Men,Women / 801011001,5,10",
        SAMPLES["sdmx_both"].text.replace("C21_G90", "ERP_ASGS"),
    ],
)
def test_the_abss_population_estimates_have_no_law(text, read):
    export = read(text)
    assert (export.agency, export.noise) == ("Australian Bureau of Statistics", None)


@pytest.mark.parametrize(
    ("vectors", "values", "noise"),
    [
        ("v_CA21_4238: Owner,v_CA21_4239: Renter", "40,10", "statcan_sample"),
        ("v_CA21_4238: Owner,v_CA21_1: Population", "40,113", "statcan_sample"),
        ("v_CA21_14: 0 to 4,v_CA21_32: 5 to 9", "40,10", "statcan"),
        ("v_CA21_4238: Owner,v_CA21_14: 0 to 4", "40,10", None),
    ],
)
def test_canadas_long_form_has_its_own_law(vectors, values, noise, read):
    export = read(f"GeoUID,Population,{vectors} / 59150001,113,{values} / 59150002,21,x,")
    assert (export.noise, export.date) == (noise, "2021")
    assert export.ranges[-1].tolist() == [0, 39]
    assert any("Sampling error" in note for note in export.notes) == (noise == "statcan_sample")


def test_the_census_profile_is_read_a_topic_at_a_time(read, remedies):
    rows = [
        ('"Population, 2021"', 500, ""),
        ("Total - Age groups - 100% data", 500, 250),
        ("  0 to 14 years", 100, 50),
        ("    0 to 4 years", 45, 20),
        ("  15 years and over", 400, 200),
        ("Average age", 41.5, 40.1),
        ("Total - Tenure - 25% sample data", 200, ""),
        ("  Owner", 150, ""),
        ("    With a loan", 100, ""),
        ("Number of rooms", 900, ""),
    ]
    text = (
        "CENSUS_YEAR,ALT_GEO_CODE,GEO_LEVEL,CHARACTERISTIC_ID,CHARACTERISTIC_NAME,C1_COUNT_TOTAL,"
        "SYMBOL,C2_COUNT_MEN+,SYMBOL,C10_RATE_TOTAL,SYMBOL"
    )
    for number, (label, total, men) in enumerate(rows):
        text += f" / 2021,1,Tract,{number},{label},{total},,{men},{'' if men else '...'},1.5,"
        text += f" / 2021,2,Tract,{number},{label},{',x' if number else '25,'},,x,,x"
    (sheet,) = remedies(lambda: read(text))
    ages = read(text, sheet=sheet)
    assert (ages.variables, ages.noise) == (("Tract", "Age groups", "Gender"), "statcan")
    assert cells_of(ages)["1", "0 to 4 years", "Men+"] == 20
    tenure = read(text, sheet="tenure*")
    assert [key[1] for key in cells_of(tenure)][::2] == ["Total", "Owner", "Owner: With a loan"]
    assert (tenure.noise, tenure.ranges[1].tolist()) == ("statcan_sample", [0, 39])


def test_the_zensus_gives_its_finest_classification_unless_another_is_chosen(read):
    header, *_ = SAMPLES["zensus_database"].text.splitlines()
    rows = [("B", "Insgesamt", 9), ("B", "Own", 4), ("B", "Other", 5)]
    rows += [("A", "Own", 4), ("A", "Rent", 3), ("A", "Lent", 2)]
    row = "9000W;H;2022-05-15;GEOGM4;Gemeinden;01901;Elm;{0};Tenure;{1};{1};{2};Anzahl;Homes;e"
    text = " / ".join([header, *(row.format(*each) for each in rows)])
    fine = read(text)
    assert (list(fine.cells["count"]), fine.date) == ([9, 4, 3, 2], "2022")
    assert '--sheet "B"' in fine.notes[0]
    assert list(read(text, sheet="B").cells["count"]) == [9, 4, 5]


@pytest.mark.parametrize(("counts", "total"), [((3, 6, 9), "Total"), ((30, 60, 3), "99")])
def test_new_zealands_unlabelled_nines_are_the_total_unless_they_are_few(counts, total, read):
    rows = [f"STATSNZ:CEN23_X(1.0),117300,{x},{n}" for x, n in zip((1, 2, 99), counts, strict=True)]
    export = read(" / ".join(["DATAFLOW,CEN23_GEO_002,CEN23_AGE_003,OBS_VALUE", *rows]))
    assert list(export.cells["CEN23_AGE_003"]) == ["1", "2", total]


def test_the_qcew_counts_jobs_and_hides_what_it_does_not_disclose(tmp_path):
    text = "area_fips,own_code,industry_code,year,qtr,disclosure_code,qtrly_estabs,month3_emplvl\n"
    for quarter in (2, 1):
        for area, flag, jobs in (("01000", "", 90), ("1001", "", 30), ("01003", "N", 0)):
            text += f"{area},5,311,2020,{quarter},{flag},4,{jobs}\n"
        text += f"C1018,5,311,2020,{quarter},,4,30\n"
    state, counties = read_exports(saved(text, tmp_path / "a.csv"))
    assert list(cells_of(state)) == [("01", f"2020-Q{n}", "month3_emplvl") for n in (2, 1)]
    assert list(counties.cells["count"]) == [30, HIDDEN] * 2
    _, counties = read_exports(tmp_path / "a.csv", column={"*estabs": "count"})
    assert list(counties.cells["count"]) == [4] * 4


@pytest.mark.parametrize("long", [False, True])
def test_two_of_the_bureaus_tables_are_not_added_up(long):
    rng = np.random.default_rng(0)
    counts = {"P1_002N": 400, "P1_003N": 300, "H1_002N": 90, "H1_003N": 60}
    frame = pd.DataFrame({name: rng.poisson(mean, 9) for name, mean in counts.items()})
    ids = [f"{number:02}" for number in range(1, 10)]
    frame = frame.assign(GEOID=ids).melt("GEOID") if long else frame.assign(state=ids)
    with pytest.raises(NestcountError, match="--keep"):
        assemble([frame], noise="exact")
    assert len(assemble([frame], noise="exact", keep=["H1*"]).tables.queries.categories) == 2


@pytest.mark.parametrize(
    "rows",
    [
        [
            "freq,unit,sex,geo\\TIME_PERIOD\t2030 \t2031 ",
            "A,NR,F,XA\t12 \t14 bp",
            "A,NR,F,XB\t: \t: c",
            "A,NR,F,EU27_2020\t90 \t95 ",
            "A,NR,T,XA\t20 e\t0 ",
        ],
        [
            "unit,sex,time\\geo\tXA \tXB ",
            "NR,F,2030\t12 \t: z",
            "NR,F,2031\t14 p\t: @C",
            "NR,T,2030\t20 \t: ",
            "NR,T,2031\t0 \t: ",
        ],
    ],
    ids=["times across", "areas across"],
)
def test_eurostats_tsv_has_its_dimensions_in_one_cell_and_flags_after_values(rows, read):
    export = read("\n".join(rows))
    counts = export.cells.set_index(["geo", export.time, "sex"])["count"].dropna()
    assert counts.to_dict() == {
        ("XA", "2030", "F"): 12,
        ("XA", "2031", "F"): 14,
        ("XB", "2031", "F"): HIDDEN,
        ("XA", "2030", "Total"): 20,
        ("XA", "2031", "Total"): 0,
    }
    assert (export.agency, export.geographies) == ("Eurostat", ("geo",))
