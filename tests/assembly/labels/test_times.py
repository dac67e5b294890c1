import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from column_cases import noise_of, values_of

from nestcount.assembly.area_table import area_tables
from nestcount.assembly.labels.columns import relate_columns
from nestcount.assembly.labels.published import UnrelatedLabels, categories_frame
from nestcount.assembly.labels.strata import population_columns, strata
from nestcount.readers import read_export
from nestcount.study.errors import NestcountError

YEARS = ["2019", "2020", "2021"]


def table(name="counts.csv", date="", totals=(), **variables):
    """Exact counts by area and the variables. The one called `year` lists times."""
    index = pd.MultiIndex.from_product([list("ABCDE"), *variables.values()])
    counts = np.random.default_rng(0).integers(20, 200, len(index))
    frame = pd.Series(counts, index.set_names(["area", *variables]), name="count").reset_index()
    for variable in totals:
        others = [x for x in ("area", *variables) if x != variable]
        sums = frame.groupby(others, sort=False, as_index=False)["count"].sum()
        frame = pd.concat([frame, sums.assign(**{variable: "Total"})], ignore_index=True)
    read = area_tables(read_export(frame), None, [])[0]
    return replace(read, name=name, date=date, time="year" * ("year" in variables))


def relate(*tables, **options):
    return relate_columns(tables, [], noise=noise_of("exact"), **options)


def test_times_go_side_by_side():
    given = table(tenure=["Owned", "Rented"], year=YEARS[::-1], totals=["tenure"])
    columns = relate(given)
    queries = columns.queries
    assert values_of(queries) == {"time": tuple(YEARS), "tenure": ("Owned", "Rented")}
    assert queries.names[:2] == ("2019 | Owned", "2019 | Rented")
    assert queries.names[6:] == (*(f"{year} | Total" for year in YEARS), "Total")
    assert list(queries.time_of_query) == [0, 0, 1, 1, 2, 2, 0, 1, 2, -1]
    values = columns.tables[0].values
    assert values["2020 | Owned"].tolist() == given.values["Owned", "2020"].tolist()
    assert values["Total"].isna().all()
    again = relate(given, overrides=categories_frame(columns.labels))
    assert values_of(again.queries) == values_of(queries)


def test_a_published_sum_over_times_is_a_measurement_unless_some_are_left_out():
    given = table(year=YEARS, sex=["Male", "Female"], totals=["year", "sex"])
    columns = relate(given)
    assert columns.labels["2019 to 2021 | Male"] == tuple(f"{year} | Male" for year in YEARS)
    assert columns.tables[0].values.notna().all(axis=None)
    assert "2019 to 2021 | Male" not in relate(given, time=YEARS[1:]).labels
    given.values.iloc[:, -1] += 500
    with pytest.raises(UnrelatedLabels, match="far beyond the noise"):
        relate(given)


def test_one_time_has_no_variable_of_times():
    columns = relate(table(year=YEARS, sex=["Male", "Female"]), time=["C21"])
    assert (columns.queries.names, columns.times) == (("Male", "Female", "Total"), ("2021",))
    with pytest.raises(NestcountError, match="Their times are '2019', '2020', '2021'"):
        relate(table(year=YEARS), time=["2018"])


def test_each_time_has_the_finest_categories_of_any():
    fine = table("new.csv", "2021", age=["0-4", "5-14", "15+"])
    broad = table("old.csv", age=["0-14", "15+"])
    columns = relate(fine, broad, time=["old.csv=2016"])
    assert len(columns.queries.categories) == 6
    assert columns.labels["2016 | 0-14"] == ("2016 | 0-4", "2016 | 5-14")
    with pytest.raises(NestcountError, match="names none of the tables"):
        relate(fine, broad, time=["older.csv=2016"])


@pytest.mark.parametrize(("date", "query"), [("2021", "2021 | Count"), ("Total", "Total")])
def test_a_table_without_a_time_is_refused_until_it_is_dated(date, query):
    yearly = table(year=YEARS)
    plain = replace(table("sums.csv"), values=table().values.rename(index=str.lower))
    plain = replace(plain, lines=plain.lines.rename(index=str.lower))
    with pytest.raises(NestcountError, match=f'--time "sums.csv={date}"'):
        relate(yearly, plain)
    values = relate(yearly, plain, time=[f"sums.csv={date}"]).tables[1].values
    assert list(values.dropna(axis=1)) == [query]


def test_files_that_disagree_are_offered_dates():
    first = table("t2016.csv", tenure=["Owned", "Rented"])
    second = replace(first, name="t2021.csv", values=first.values + 50)
    with pytest.raises(NestcountError, match="different times") as refusal:
        relate(first, second)
    dates = re.findall(r'--time "(.*?)"', str(refusal.value))
    assert relate(first, second, time=dates).times == ("2016", "2021")


def at_risk(events, people):
    events, people = relate(events), relate(people)
    members, stratum = strata(events, people, [])
    names = people.queries.categories
    rows = [[names[k] for k in np.flatnonzero(row)] for row in members.toarray()]
    return {name: rows[own] for name, own in zip(events.queries.categories, stratum, strict=True)}


def test_finer_populations_are_added_up_and_causes_share_them():
    events = table(cause=["Cancer", "Stroke"], age=["Under 65", "65 and over"])
    found = at_risk(events, table(sex=["M", "F"], Age_group=["0-14", "15-64", "65+"]))
    assert found["Cancer | Under 65"] == ["M | 0-14", "M | 15-64", "F | 0-14", "F | 15-64"]
    assert found["Stroke | 65 and over"] == found["Cancer | 65 and over"] == ["M | 65+", "F | 65+"]


def test_a_population_is_matched_by_time_and_never_added_over_times():
    people = table(year=YEARS, gender=["Men", "Women"])
    found = at_risk(table(date="2020", sex=["Male", "Female"]), people)
    assert found == {"Male": ["2020 | Men"], "Female": ["2020 | Women"]}
    with pytest.raises(NestcountError, match="--time FILE=2021"):
        at_risk(table(sex=["Male", "Female"]), people)
    with pytest.raises(NestcountError, match="no counts for '2022'"):
        population_columns(relate(table(year=["2021", "2022"])), [people], [])
    (read,), stratum = population_columns(relate(table(year=YEARS[1:])), [people], [])
    assert read.values[stratum[0]].tolist() == people.values.iloc[:, 2:4].sum(axis=1).tolist()


def test_a_population_in_broader_bands_is_refused():
    with pytest.raises(NestcountError, match="nobody at risk of '0-14', '15-64'"):
        at_risk(table(age=["0-14", "15-64", "65+"]), table(age=["0-64", "65+"]))
