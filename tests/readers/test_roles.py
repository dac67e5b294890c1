import pytest
from made_up_exports import SA1, SEX, Table, cells_of, save_csv

from nestcount.readers import read_export, read_population
from nestcount.study.errors import NestcountError
from nestcount.study.tables import HIDDEN


@pytest.mark.parametrize(
    "text",
    [
        "year,zone,Own,Rent / 2030,01,1,2 / 2030,02,3,4",
        "zone,year,Own,Rent / 01,2030,1,2 / 02,2030,3,4",
        "zone,Own,%,Rent,% / 01,1,33.3,2,66.7 / 02,3,42.9,4,57.1",
        "zone,Own,Median age,Rent,Area (sq km),Mean size / 01,1,35,2,7,2 / 02,3,41,4,1,3",
        "zone,Own,Rent,vacancy_rate / 01,1,2,0.5 / 02,3,4,1",
        "zone,tenure,count / 01,Own,1 / 01,Rent,2 / 01,Median rent,9.5 / 02,Own,3 / 02,Rent,4",
        "zone,tenure,count / 01,Own,1 / ,Rent,2 / 02,Own,3 / ,Rent,4",
        "zone,name,tenure,count / 01,Elm,Own,1 / 01,Elm,Rent,2 / 02,Elm,Own,3 / 02,Elm,Rent,4",
        "zone_nm,zone_cd,kind_cd,kind_nm,Observation / Elm,01,7,Own,1 / Elm,01,8,Rent,2 / "
        "Fir,02,7,Own,3 / Fir,02,8,Rent,4",
        "OBJECTID,zone,county_code,TRACTCE,ALAND,Own,Rent / 1,01,7,10,90,1,2 / 2,02,7,20,80,3,4",
        "zone,tenure,cases,rate,lower,upper / 01,Own,1,9,2,20 / 01,Rent,2,9,2,20 / "
        "02,Own,3,8,2,20 / 02,Rent,4,7,2,20",
        "zone,tenure,estimate,moe / 01,Own,1,5 / 01,Rent,2,5 / 02,Own,3,6 / 02,Rent,4,7",
        "zone,soil,tenure,Value,Flag / 01,clay,Own,1, / 01,clay,Rent,2,p / 02,sand,Own,3, / "
        "02,sand,Rent,4,",
        "zone,tenure,unit,n / 01,Own,Count,1 / 01,Own,Rate,0.5 / 01,Rent,Count,2 / "
        "02,Own,Count,3 / 02,Rent,Count,4",
        "tenure,zone,count / Own,01,1 / Rent,01,2 / Own,02,3 / Rent,02,4",
        "zone,called,tenure,n / 01,Elm,Own,1 / 01,Elm,Rent,2 / 02,Fir,Own,3 / 02,Fir,Rent,4",
    ],
)
def test_descriptions_and_other_numbers_are_not_categories(text, read):
    export = read(text)
    assert cells_of(export) == {
        ("01", "Own"): 1,
        ("01", "Rent"): 2,
        ("02", "Own"): 3,
        ("02", "Rent"): 4,
    }
    assert export.geographies == ("zone",)


@pytest.mark.parametrize(
    "headings",
    [
        "Below median income,Average",
        "Means of travel,50% to 60%",
        "Higher rate,High density",
        "City,Town",
        "Has ID,Zip code unknown",
    ],
)
def test_categories_that_sound_like_something_else_are_kept(headings, read):
    export = read(f"area,{headings} / 01,120,250 / 02,340,470")
    assert list(export.tidy()["category"][:2]) == headings.split(",")


def test_nine_digit_counts_are_not_ids(read):
    export = read("country,Male,Female / A,720000000,690000000 / B,160000000,170000000")
    assert export.tidy()["count"].sum() == 1_740_000_000
    export = read("id,parent,Male / 80101100101,801011001,5 / 80101100201,801011002,6")
    assert export.tidy()["count"].sum() == 11


@pytest.mark.parametrize(
    ("text", "geographies"),
    [
        ("shire,place,a,b / A,Mill,1,2 / A,Fern,1,2 / B,Mill,1,2 / B,Oak,1,2", ("place", "shire")),
        ("lan,socken,a,b / A,Mill,1,2 / A,Fern,1,2 / B,Elm,1,2 / B,Oak,1,2", ("socken", "lan")),
        ("county,town,a,b / A,Mill,1,2 / A,Fern,1,2", ("town", "county")),
        ("state,county,a,b / 01,101,1,2 / 01,103,1,2 / 02,205,1,2", ("county", "state")),
        ("ward,sex,a,b / A,M,1,2 / A,F,1,2 / B,M,1,2 / B,F,1,2", ("ward",)),
        ("ward,region,count / A,N,1 / A,S,2 / B,N,1 / B,S,2", ("ward",)),
        ("ward,job,count / A,cook,1 / A,vet,2 / B,judge,1", ("ward",)),
        ("sex,lsoa,count / M,E01900001,1 / F,E01900001,2 / M,E01900002,1", ("lsoa",)),
        ("STATE,zipcode,a,b / AL,35004,1,2 / AL,35005,1,2", ("zipcode", "STATE")),
        ("thing,a,b / x,1,2 / y,3,4", ("thing",)),
    ],
)
def test_several_columns_of_areas_are_told_from_crossed_variables(text, geographies, read):
    assert read(text).geographies == geographies


def test_parents_beside_unique_ids_are_kept_for_a_fit_but_not_printed(read):
    export = read("town,county,soil,a / Mill,A,clay,1 / Fern,A,clay,2 / Oak,B,sand,3")
    assert export.geographies == ("town", "county")
    assert list(export.tidy().columns) == ["town", "category", "count"]
    assert "'soil'" in export.notes[0]


def test_classes_that_share_a_name_stay_apart(read):
    export = read("area,job code,job label,count / A,1,Other,5 / A,2,Other,6 / A,3,Cook,7")
    assert list(export.tidy()["job"]) == ["Other (1)", "Other (2)", "Cook"]


@pytest.mark.parametrize("top", [",M,,F, / area,a,b,a,b", ",M,M,F,F / ,a,b,a,b"])
def test_two_rows_of_headings_are_two_variables(top, read):
    export = read(f"{top} / 01,1,2,3,4 / 02,5,6,7,8")
    assert [key[1:] for key in cells_of(export)][:4] == [(x, y) for x in "MF" for y in "ab"]
    assert list(export.tidy()["count"]) == list(range(1, 9))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("county,town,a / A,Mill,1 / A,Fern,2 / ,Elm,3 / B,Oak,4", "row 4: a label is missing"),
        ("area,a,a / ,1,2 / 02,3,4 / 03,5,6", "row [12]: "),
        ("area,a,b,Total / 1,71.4,28.6,100 / 2,57.1,42.9,100 / 3,12.5,87.5,100", "row 2: '71.4'"),
        ("area,a,b,c / 1,5,6,1.234 / 2,5,6,2.345 / 3,5,6,3.456", "row 2: '1.234'"),
        ("Visits ('000) / area,a / 1,5 / 2,6", "row 1: .*in thousands"),
        ("area,Weighted persons / 1,5 / 2,6", "row 1: .*weighted survey estimates"),
    ],
)
def test_what_is_doubtful_is_refused(text, message, read):
    with pytest.raises(NestcountError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("unit", "kind"),
    [
        ("Weighted persons", "weighted survey estimates"),
        ("Person weight", "weighted survey estimates"),
        ("Trips (000)", "survey estimates in thousands"),
        ("Mean of weekly award", "medians, averages"),
    ],
)
def test_the_title_shows_whole_numbers_not_to_be_counts(unit, kind, tmp_path):
    lines = Table(SA1, SEX).export()
    lines[4] = [f"Counting: {unit}"]
    with pytest.raises(NestcountError, match=f"row 5: .*{kind}") as refusal:
        read_export(save_csv(lines, tmp_path / "a.csv"))
    assert "again" not in str(refusal.value)


def test_numbers_that_tell_rows_apart_are_a_variable(read):
    export = read("area,rooms,homes / A,1,5 / A,2,6 / A,3+,9 / B,1,5 / B,2,16 / B,3+,12")
    assert export.roles == {"area": "area", "rooms": "variable", "homes": "count"}


@pytest.mark.parametrize("last", ["All areas,All", "Total,", "All,Total"])
def test_a_last_row_of_totals_is_no_area(last, read):
    export = read(f"area,tenure,count / All Saints,Own,1 / All Saints,Rent,2 / {last},3")
    assert cells_of(export)["Total", "Total"] == 3
    assert set(export.tidy()["area"]) == {"All Saints"}


@pytest.mark.parametrize(
    ("heading", "flags"),
    [("suppressed", "1,0,0"), ("Status flag", "N,,"), ("Note", "Withheld for privacy,,")],
)
def test_a_flag_shows_a_zero_to_be_hidden(heading, flags, read):
    rows = map(",".join, zip("ABC", "005", flags.split(","), strict=True))
    export = read(" / ".join([f"area,count,{heading}", *rows]))
    assert list(export.cells["count"]) == [HIDDEN, 0, 5]


def test_the_user_overrules_headings_and_layouts(read):
    text = "n,place,code,Mean size,x1,x2 / 5,Elm,07,2,1,2 / 5,Fir,08,3,3,4"
    export = read(text, {"CODE": "area", "place": "name", "x*": "ignore", "x2": "count"})
    assert cells_of(export) == {("07", "x2"): 2, ("08", "x2"): 4}
    assert export.place_names == {"code": {"07": "Elm", "08": "Fir"}}
    assert [export.roles[name] for name in ("n", "x1", "Mean size")] == ["ignore"] * 3
    rescued = read("area,a,b,Mean size / A,1,2,3", {"Mean size": "count"})
    assert list(rescued.cells["count"]) == [1, 2, 3]
    turned = read("tenure,Elm,Fir / Own,1,2 / Rent,3,4", {"category": "area"})
    assert (turned.geographies, cells_of(turned)["Rent", "Elm"]) == (("category",), 3)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ({"tenur": "variable"}, "Unknown column 'tenur'. Did you mean 'tenure'"),
        ({"tenure": "varaible"}, "Did you mean 'variable'"),
        ({"count": "ignore"}, "no column under this header holds counts"),
    ],
)
def test_a_mistaken_role_is_refused(column, message, read):
    with pytest.raises(NestcountError, match=message):
        read("area,tenure,count / A,Own,1 / A,Rent,2", column)


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("area,age,deaths,population / A,0-4,1,900 / A,5+,2,800", [[1, 2], [1, 2]]),
        ("area,deaths_2019,deaths_2020,pop_2019,pop_2020 / A,1,2,900,800", [[1, 2], [1, 2]]),
        ("a,b,place / 5,1,Elm / 5,2,Fir", [[5, 1, 5, 2]]),
        ("area,Average stay / A,4 / B,6", [[4, 6]]),
        ("area,a,b,c / A,1,2,0.5 / B,3,4,1", [[1, 2, 3, 4]]),
        ("area,n 2016,n 2021,change / A,4,6,2", [[4, 6], [4, 6, 2]]),
    ],
)
def test_every_remedy_for_doubt_works(text, counts, read, remedies):
    options = remedies(lambda: read(text))
    assert [list(read(text, column).cells["count"]) for column in options] == counts


def test_a_population_goes_with_its_counts_or_is_read_alone(read, tmp_path):
    text = "area,deaths_2019,deaths_2020,pop_2019,pop_2020 / A,1,2,900.5,800 / B,3,4,,70"
    export = read(text, {"pop_*": "population"})
    assert export.population[[0, 1, 3]].tolist() == [900.5, 800, 70]
    (people,) = read_population(tmp_path / "a.csv", column={"pop_*": "ignore"})
    assert (cells_of(people)["A", "2019"], people.time) == (900.5, "time")


def test_a_label_may_be_the_population(read):
    text = "area,measure,n / A,Deaths,1 / A,Population,90 / B,Population,80 / B,Deaths,2"
    export = read(text, {"population": "population"})
    assert (list(export.cells["count"]), list(export.population)) == ([1, 2], [90, 80])


def wards(**columns):
    rows = zip(*columns.values(), strict=True)
    lines = (f"W{n},{31 + n % 3},{47 - n % 4}," + ",".join(map(str, x)) for n, x in enumerate(rows))
    return " / ".join([",".join(["ward,own,rent", *columns]), *lines])


VARIED = [12, 40, 7, 33, 21, 58, 9, 16]


@pytest.mark.parametrize(
    "columns",
    [
        {"own_pc": VARIED, "rent_pc": VARIED},
        {"own_se": VARIED},
        {"sex_ratio": VARIED, "elevation": VARIED, "imd_decile": VARIED},
        {"x": range(412_001, 412_009), "y": range(97_001, 97_009)},
        {"table": [101] * 8},
        {"ward_no": [2, 1, 3, 4, 5, 6, 7, 8]},
        {"district": [7, 7, 7, 12, 12, 103, 103, 103]},
        {"STATEA": [36] * 8, "COUNTYA": VARIED, "REGIONA": [""] * 8, "AREALAND": VARIED},
    ],
    ids=lambda columns: next(iter(columns)),
)
def test_whole_numbers_beside_counts_need_not_be_counts(columns, read):
    assert set(read(wards(**columns)).cells["category"]) == {"own", "rent"}


@pytest.mark.parametrize(
    ("heading", "values"),
    [
        ("house_share", VARIED),
        ("income", VARIED),
        ("fid", VARIED),
        ("urban", [0, 1, 0, 0, 1, 0, 0, 0]),
        ("zq", [0, 1] * 15),
        ("zq", [1, 2, 2] * 4),
    ],
)
def test_what_may_be_a_measurement_or_a_flag_is_refused(heading, values, read, remedies):
    text = wards(**{heading: values})
    found = [set(read(text, column).cells["category"]) for column in remedies(lambda: read(text))]
    assert found == [{"own", "rent"}, {"own", "rent", heading}]


@pytest.mark.parametrize(
    "columns", [{"boat": [0, 0, 0, 1, 0] * 6}, {"Row": VARIED * 2}, {"aqf": VARIED}], ids=str
)
def test_rare_and_oddly_named_counts_are_kept(columns, read):
    assert set(read(wards(**columns)).cells["category"]) == {"own", "rent", *columns}


@pytest.mark.parametrize("heading", ["notes", "moe", "suppressed", "lat", "cd", "score"])
def test_numbers_that_are_left_out_are_named_and_can_be_had(heading, read):
    text = wards(**{heading: VARIED})
    assert any(repr(heading) in note for note in read(text).notes)
    assert set(read(text, {heading: "count"}).cells["category"]) == {"own", "rent", heading}


def test_a_total_repeated_in_each_row_of_its_area_is_no_category(read):
    rows = (f"W{n},Own,{n},{n + x} / W{n},Rent,{x},{n + x}" for n, x in enumerate(VARIED))
    export = read(" / ".join(["ward,tenure,n,total", *rows]))
    assert (export.variables, export.roles["total"]) == (("ward", "tenure"), "ignore")


def test_events_are_not_passed_over_for_a_column_called_n(read, remedies):
    text = "area,sex,deaths,n / A,M,1,90 / A,F,2,80"
    found = [list(read(text, column).cells["count"]) for column in remedies(lambda: read(text))]
    assert found == [[1, 2], [90, 80]]


def test_a_retyped_disclosure_code_still_hides_a_zero(read):
    export = read("fips,disclosure_code,firms,jobs / 99001,N,3,0 / 99003,,4,0 / 99005,,5,60")
    assert list(export.cells["count"]) == [3, HIDDEN, 4, 0, 5, 60]


@pytest.mark.parametrize("stub", ["year / 2020 / 2021", "sex / M / F"])
def test_areas_may_run_across_the_header(stub, read):
    rows = zip(stub.split(" / "), ["Elm Ward,Fir Ward,Oak Ward", "1,2,3", "4,5,6"], strict=True)
    export = read(" / ".join(map(",".join, rows)))
    assert export.geographies == ("category",)
    assert list(export.cells.groupby("category", observed=True)["count"].sum()) == [5, 7, 9]
