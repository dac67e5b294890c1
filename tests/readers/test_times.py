import calendar

import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_exports import SA1, SEX, Table, cells_of, save_csv

from nestcount.assembly import assemble
from nestcount.readers import read_export
from nestcount.readers.times import canonical
from nestcount.study.errors import NestcountError


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        ("2021", ["C21", "2021 Census", "Census 2021", "X2021", "2021 (provisional)", "mid-2021"]),
        (
            "2031-03",
            ["March 2031", "Mar., 2031", "2031/03", "2031M03", "Mar-31", "203103 (Mar-31)"],
        ),
        ("2031-Q1", ["2031 Q1", "Q1 2031", "2031-Q1"]),
        ("2019-20", ["2019/20", "FY 2019-20", "201920", "2019/2020", "SY 2019 - 20"]),
        ("2019-20-Q2", ["2019/20 Q2", "Q2 2019-20"]),
        ("2020", ["2020 [note 3]", "2020p", "FYE 2020"]),
        ("2023-04-01", ["01APR2023", "01-Apr-23", "As at 1 April 2023", "2023-04-01T00:00:00Z"]),
        ("2011-2015", ["2011 to 2015", "2011\u20132015"]),
        ("2022-05-15", ["15.05.2022", "15 May 2022", "20220515", "2022-05-15 00:00:00"]),
        (None, ["10-14", "2021-13-01", "3000", "Male", "2015-2011", "$2000"]),
    ],
)
def test_a_time_has_one_name(name, spellings):
    assert {canonical(text) for text in spellings} == {name}


@given(st.lists(st.dates(), min_size=2, max_size=5))
def test_names_are_stable_and_sort_as_their_times_do(dates):
    months = sorted((1900 + date.year % 200, date.month) for date in dates)
    names = [canonical(f"{calendar.month_name[month]} {year}") for year, month in months]
    assert names == sorted(names) == list(map(canonical, names))


@pytest.mark.parametrize(
    "text",
    [
        "area,year,sex,n / A,2021,M,3 / A,2021,F,4 / A,2016,M,1 / A,2016,F,2",
        "år,area,M,F / 2021,A,3,4 / 2016,A,1,2 / 2021,B,, / 2016,B,,",
        "area,sex,2021,2016 / A,M,3,1 / A,F,4,2",
        "area,C21_M,C21_F,C16_M,C16_F / A,3,4,1,2",
        "area,M (2016),M (2021),F (2016),F (2021) / A,1,3,2,4",
        "area,2016 Census: M,2016 Census: F,2021 Census: M,2021 Census: F / A,1,2,3,4",
        "area,name,value / A,M_2016,1 / A,F_2016,2 / A,M_2021,3 / A,F_2021,4",
        ",2016,,2021, / area,M,F,M,F / A,1,2,3,4 / B,1,2,3,4",
        ",M,M,F,F / area,2016,2021,2016,2021 / A,1,3,2,4 / B,1,3,2,4",
    ],
)
def test_times_are_found_wherever_they_are(text, read):
    export = read(text)
    (sex,) = set(export.variables) - {"area", export.time}
    cells = export.cells[export.cells["area"] == "A"].set_index([export.time, sex])["count"]
    assert [cells[time, x] for time in ("2016", "2021") for x in "MF"] == [1, 2, 3, 4]
    assert list(export.cells[export.time].cat.categories) == ["2016", "2021"]


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("year,month,area,n / 2020,10,A,3 / 2020,9,A,4", ["2020-09", "2020-10"]),
        ("area,date,n / A,01/02/2020,3 / A,01/01/2020,4", ["2020-01-01", "2020-02-01"]),
        ("area,date,n / A,02/13/2020,3 / A,01/02/2020,4", ["2020-01-02", "2020-02-13"]),
        ("area,2020,2019,Total / A,1,2,3", ["2019", "2020", "Total"]),
        ("area,week,n / A,1,3 / A,2,4 / B,1,5 / B,2,6", ["1", "2"]),
        ("area,year,n / A,2020.0,3 / A,2019.0,4", ["2019", "2020"]),
        ("area,period,n / A,Spring,3 / A,Autumn,4", ["Spring", "Autumn"]),
    ],
)
def test_times_rise(text, times, read):
    export = read(text)
    assert list(export.cells[export.time].cat.categories) == times


def test_dates_that_could_be_either_way_round_are_refused(read):
    with pytest.raises(NestcountError, match="which is the day"):
        read("area,date,n / A,01/02/2020,3 / A,03/01/2020,4")


@pytest.mark.parametrize(
    "text",
    [
        "area,Year of arrival,count / A,2019,3 / A,2020,4",
        "area,Before 2000,2000,2001 / A,1,2,3",
        "area,Built 2000,Built 2001 / A,1,2",
        "area,industry,count / A,2011,3 / A,2012,4",
        "area,year,count / A,Year 7,3 / A,Year 8,4",
        "area,2000,2001,2150 / A,1,2,3",
        "area,Rent per week,count / A,$1800-$1999,3 / A,$2000 plus,4",
        "area,Build period,count / A,1900-1918,3 / A,Unknown,4",
        "postcode,a,b / 2000,1,2 / 2001,3,4",
    ],
)
def test_years_that_class_records_are_no_times(text, read):
    export = read(text)
    assert (export.time, export.date) == ("", "")


def test_years_among_other_columns_are_never_added_to_them(read, remedies):
    text = "area,2016,2021,gain,loss / A,5,6,2,1"
    gain, loss, _ = remedies(lambda: read(text))
    assert cells_of(read(text, gain | loss)) == {("A", "2016"): 5, ("A", "2021"): 6}


def test_the_user_says_what_is_a_time(read):
    assert read("area,wave,n / A,1,3 / A,2,4", {"wave": "time"}).time == "wave"
    assert read("area,2019,2020 / A,1,2", {"category": "variable"}).time == ""


@pytest.mark.parametrize(
    ("text", "date"),
    [
        ("Deaths by county, 2019 /  / county,M,F / A,1,2", "2019"),
        ("county,Year,M,F / A,2019,1,2", "2019"),
        ("county,M,F / A,1,2 /  / Source: Census 2021", "2021"),
        ("Exported on 3 May 2024 /  / county,M,F / A,1,2", ""),
        ("Change from 2016 to 2021 /  / county,M,F / A,1,2", ""),
    ],
)
def test_one_time_is_the_files_date(text, date, read):
    export = read(text)
    assert (export.date, cells_of(export)) == (date, {("A", "M"): 1, ("A", "F"): 2})


def test_wafers_may_be_times(tmp_path):
    table = Table(SA1, SEX, wafers={"Month": ["May 2020", "April 2020"]})
    export = read_export(save_csv(table.export(), tmp_path / "a.csv"))
    assert list(export.cells["Month"].cat.categories) == ["2020-04", "2020-05"]
    roles = {"Month": "time", "SA1 (UR)": "area", "SEXP Sex": "variable", "Male": "count"}
    assert export.roles.items() >= roles.items()


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("area,pop11,pop21 / A,1,2", ["2011", "2021"]),
        ("area,POP90,POP00 / A,1,2", ["1990", "2000"]),
        ("area,Jan,Feb / A,1,2", ["Jan", "Feb"]),
        ("area,19/20,20/21 / A,1,2", ["19/20", "20/21"]),
        ("area,yr,n / A,11,1 / A,21,2", ["11", "21"]),
        ("area,quarter,n / A,Q1,1 / A,Q2,2", ["Q1", "Q2"]),
        ("area,age18,age19 / A,1,2", []),
        ("area,c01,c02 / A,1,2", []),
    ],
)
def test_times_without_a_full_year(text, times, read):
    export = read(text)
    assert (list(export.cells[export.time].cat.categories) if export.time else []) == times


def test_moments_without_dates_are_refused_with_both_readings(read, remedies):
    text = "area,Before,After / A,1,2"
    dated, added = (read(text, column) for column in remedies(lambda: read(text)))
    assert list(dated.cells[dated.time].cat.categories) == ["Before", "After"]
    assert (added.time, len(added.cells)) == ("", 2)


@pytest.mark.parametrize(
    ("headings", "cells"),
    [("m11,f11,m21,f21", ("A", "2021", "f")), ("d_2011,b_2011,x_2021,z_2021", ("A", "z_2021"))],
)
def test_what_may_be_years_is_refused_with_both_readings(headings, cells, read, remedies):
    text = f"area,{headings} / A,1,2,3,4"
    dated, added = (read(text, column) for column in remedies(lambda: read(text)))
    assert cells_of(dated)[cells] == 4
    assert (added.time, len(added.cells)) == ("", 4)


@pytest.mark.parametrize("wide", [True, False])
@pytest.mark.parametrize(
    ("labels", "times"),
    [
        (["Jan-Mar 2021", "Apr-Jun 2021", "Oct-Dec 2020"], [2, 0, 1]),
        (["Jul 2020-Jun 2021", "Jul 2019-Jun 2020"], [1, 0]),
        (["Spring 2022", "Summer 2022", "Autumn 2021"], [2, 0, 1]),
        (["janvier 2021", "février 2021"], [0, 1]),
        (["2021K1", "2021K2"], [0, 1]),
        (["1/22/20", "1/23/20"], ("2020-01-22", "2020-01-23")),
        (["w/e 14/01/2021", "w/e 07/01/2021"], ("2021-01-07", "2021-01-14")),
    ],
)
def test_times_of_any_spelling_are_kept_apart(labels, times, wide, tmp_path):
    rows = [f"{area},{label},5" for area in "AB" for label in labels]
    rows = ["area,Reporting period,count", *rows]
    if wide:
        rows = [",".join(["area", *labels]), *(area + ",5" * len(labels) for area in "AB")]
    (tmp_path / "a.csv").write_text("\n".join(rows), encoding="utf-8")
    found = assemble([tmp_path / "a.csv"], noise="exact").tables.queries.time.values
    assert found == tuple(labels[x] if isinstance(x, int) else x for x in times)


def test_an_unknown_year_does_not_let_the_others_be_added(read):
    assert read("area,Year,n / A,2019,3 / A,2020,4 / A,Unknown,1").time == "Year"
