from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from column_cases import keep_in, one_each, publish, relate, uneven_counts, values_of

from nestcount.assembly import assemble
from nestcount.assembly.labels.explanation import describe_labels
from nestcount.assembly.labels.published import UnrelatedLabels, categories_frame
from nestcount.readers import read_export
from nestcount.readers.crosses import crossed_values
from nestcount.study.errors import NestcountError
from nestcount.study.variables import variables_of

COUNTS = uneven_counts([60, 50, 40, 70, 30, 55])
ALL = range(6)
TOTAL = {"Total": ALL}
AGES = {"0-14": [0, 1], "15-64": [2, 3], "65+": [4, 5]}
SEXES = {"Male": [0, 2, 4], "Female": [1, 3, 5]}
TENURES = {"Owned": [0, 1, 2], "Rented": [3, 4, 5]}


def cross(rows, columns, pattern="{} | {}"):
    return {
        pattern.format(row, column): sorted(set(across) & set(down))
        for row, across in rows.items()
        for column, down in columns.items()
    }


def tidy(table, *variables):
    long = table.rename_axis(columns="label").stack().rename("count").reset_index()
    long[list(variables)] = long.pop("label").str.split(" | ", regex=False, expand=True)
    return long[[long.columns[0], *variables, "count"]]


def test_a_tidy_tables_columns_are_its_variables_and_bands_rise():
    ages = dict(reversed(AGES.items())) | {"All ages": ALL}
    table = tidy(publish(COUNTS, cross(SEXES | {"Persons": ALL}, ages)), "Gender", "Age group")
    queries = relate(table, round_trip=True)[0].queries
    assert values_of(queries) == {"Gender": tuple(SEXES), "Age group": tuple(AGES)}
    for category, name in enumerate(queries.categories):
        assert name == " | ".join(x.values[x.of_category[category]] for x in queries.variables)


@pytest.mark.parametrize("pattern", ["{}_{}", "{1} {0}", "{}: {}", "{} | {}"])
def test_headings_show_their_variables(pattern):
    table = publish(COUNTS, cross(AGES | TOTAL, SEXES | TOTAL, pattern))
    found = values_of(relate(table)[0].queries)
    assert found == {"age": tuple(AGES), "sex": tuple(SEXES)}


def test_a_cross_is_found_however_its_headings_are_abbreviated():
    headings = [
        "Own_Separate_house",
        "Own_Flat_apartment",
        "Own_Tot",
        "Rent_Sep_house",
        "Rnt_Flat_apart",
        "Rent_Total",
        "Tot_Separate_house",
        "Tot_Flat_apartment",
        "Tot_Tot",
    ]
    rows, columns = crossed_values(headings)
    assert rows == ["Own"] * 3 + ["Rent"] * 3 + ["Tot"] * 3
    assert columns == ["Separate_house", "Flat_apartment", "Tot"] * 3


@pytest.mark.parametrize(
    "headings",
    [
        "Own_outright Own_loan Own_Tot Rent_private Rent_social Rent_Tot",
        "Age_0_4 Age_5_9 Age_10_14 Age_15_19",
        "married employed not_married not_employed",
    ],
)
def test_a_list_is_no_cross(headings):
    assert crossed_values(headings.split()) == [headings.split()]


def test_a_saved_file_of_categories_gives_the_same_variables(tmp_path):
    table = tidy(publish(COUNTS, cross({"0": [0, 1], "1": range(2, 6)}, SEXES | TOTAL)), "a", "b")
    columns, _ = relate(table)
    categories_frame(columns.labels).to_csv(tmp_path / "categories.csv", index=False)
    again, _ = relate(table, overrides=tmp_path / "categories.csv")
    assert (
        values_of(again.queries)
        == values_of(columns.queries)
        == {"a": ("0", "1"), "b": tuple(SEXES)}
    )


def test_nested_columns_are_one_variable():
    labels = one_each("A | a", "A | b", "A | Other", "B | c", "B | d", "B | Other")
    labels |= {"A | Total": [0, 1, 2], "B | Total": [3, 4, 5], "Total | Total": ALL}
    queries = relate(tidy(publish(COUNTS, labels), "division", "industry"))[0].queries
    assert [len(x.values) for x in queries.variables] == [6]
    assert len(queries) == 9


def test_tables_that_share_a_variable_give_the_cross_in_any_order():
    counts = uneven_counts([40] * 12)
    cells = np.arange(12).reshape(3, 2, 2)
    ages = {age: cells[at].ravel() for at, age in enumerate(AGES)} | {"Total": range(12)}
    broad = {"0-64": cells[:2].ravel(), "65+": cells[2].ravel()}
    sexes = {sex: cells[:, at].ravel() for at, sex in enumerate(SEXES)}
    health = {"Asthma": cells[..., 0].ravel(), "Total": range(12)}
    tables = [
        tidy(publish(counts, cross(ages, sexes)), "age", "sex"),
        tidy(publish(counts, cross(health, broad), seed=2), "condition", "age"),
        tidy(publish(counts, cross(sexes, health), coarse=True), "sex", "condition"),
    ]
    found = [relate(*order)[0].queries for order in permutations(tables)]
    assert len({queries.names for queries in found}) == 1
    assert values_of(found[0]) == {
        "age": tuple(AGES),
        "sex": tuple(SEXES),
        "condition": ("Asthma", "Remainder"),
    }
    assert len(found[0].categories) == 12


@pytest.mark.parametrize("beside", [{}, TOTAL, {"Children": [0, 3]}])
def test_a_file_of_adults_cuts_across_one_of_races(beside):
    races = publish(COUNTS, {"White": [0, 1, 2], "Black": [3, 4, 5]} | TOTAL)
    adults = publish(COUNTS, {"Adults": [1, 2, 4, 5]} | beside, seed=2)
    assert [len(x.values) for x in relate(races, adults)[0].queries.variables] == [2, 2]


def test_a_value_that_other_counts_again_lies_within_it():
    labels = {"A: x": [0], "A: y": [1], "A: z": [2], "A: Other": [2, 3, 4], "A: Total": range(5)}
    columns, notes = relate(publish(COUNTS, labels | {"B": [5]} | TOTAL))
    assert columns.labels["A: Other"] == ("A: z", "Remainder of A: Other")
    assert "taken to include" in notes


def test_hidden_cells_of_any_size_leave_no_remainder():
    table = publish(COUNTS, one_each(*"abcdef") | TOTAL, law="exact").astype(object)
    table.iloc[::3, :2] = "np"
    assert relate(table, law="threshold:10")[0].queries.categories == tuple("abcdef")


def test_columns_that_disagree_are_both_read():
    table = publish(COUNTS, AGES | TOTAL, law="exact")
    again = table["65+"] + np.arange(len(table)) % 2
    first, second = relate(table.assign(**{"65 and over": again}), law="gaussian:2")[0].tables
    assert np.array_equal(first.values["65+"], table["65+"])
    assert second.values["65+"].dropna().equals(again[1::2].astype(float))


def test_a_label_with_a_full_stop_is_the_same_label():
    table = tidy(publish(COUNTS, TENURES), "tenure")
    table.loc[4, "tenure"] = "Owned."
    (queries, (read,), *_), _ = relate(table)
    assert queries.categories == tuple(TENURES)
    assert read.values[list(TENURES)].sum(axis=None) == table["count"].sum()


def test_a_label_that_nearly_matches_is_refused_with_a_file_that_joins_them():
    table = tidy(publish(COUNTS, {"Owned outright": [0, 1], "Rented": [2, 3]}), "tenure")
    table.loc[4, "tenure"] = "Owned outrigth"
    with pytest.raises(UnrelatedLabels, match="'Owned outrigth' and 'Owned outright'") as refusal:
        relate(table)
    assert len(relate(table, overrides=refusal.value.template)[0].queries.categories) == 2


ILLS = {"Asthma": [0], "Cancer": [0, 1]}
PICKED = {
    "several answers": ({f"Ill (multiple responses): {x}": m for x, m in ILLS.items()} | TOTAL, 2),
    "answers beyond their total": ({"English": [0, 1, 2, 3], "Maori": [2, 3, 4, 5]} | TOTAL, 2),
    "answers by sex": (
        cross({"English": range(5), "Maori": range(1, 6)} | TOTAL, SEXES | TOTAL, "{}_{}"),
        4,
    ),
    "ages beside other things": (AGES | {"Citizens": range(5), "Students": [1]} | TOTAL, 3),
    "homes and persons": (cross(TENURES, {"dwellings": [0, 3], "persons": ALL}, "{} {}"), 2),
    "households beside people": ({"households": [0, 3]} | SEXES, 2),
    "two populations": (
        {"Age: 0-64": range(4), "Age: 65+": [4, 5], "Age: Total": ALL}
        | {"Work: Yes": [2], "Work: No": [3], "Work: Total": [2, 3]},
        2,
    ),
}


@pytest.mark.parametrize("name", PICKED)
def test_the_keep_in_a_refusal_works(name):
    labels, categories = PICKED[name]
    table = publish(COUNTS, labels)
    with pytest.raises(UnrelatedLabels) as refusal:
        relate(table)
    assert len(relate(table, keep=keep_in(refusal.value))[0].queries.categories) == categories


def test_a_population_among_the_labels_can_be_given_its_role():
    counts = publish(COUNTS, cross(SEXES, {"Deaths": [0, 1], "Population": ALL}), law="exact")
    table = tidy(counts, "sex", "measure")
    with pytest.raises(NestcountError, match="Population=population"):
        assemble([table], noise="exact")
    tables = assemble([table], noise="exact", column={"Population": "population"}).tables
    assert tables.population.counts.sum() == COUNTS.sum()


def test_answers_that_may_overlap_are_fitted_on_the_users_word():
    table = publish(COUNTS, PICKED["several answers"][0])
    with pytest.raises(UnrelatedLabels, match="may overlap") as refusal:
        relate(table)
    assert len(relate(table, overrides=refusal.value.template)[0].queries.categories) == 3


def test_a_files_variables_are_described():
    table = tidy(publish(COUNTS, cross(AGES, SEXES | TOTAL)), "age", "sex")
    described = describe_labels(read_export(table))
    assert described.attrs["variables"] == {"age": list(AGES), "sex": list(SEXES)}
    assert described.iloc[0].tolist() == ["0-14 | Male", "category", "0-14", "Male", ""]


@pytest.mark.parametrize(
    ("names", "values"),
    [
        (list(cross(AGES, SEXES)), {"age": tuple(AGES), "sex": tuple(SEXES)}),
        (["A_M", "A_F", "B_M", "B_F"], {"category": ("A", "B"), "sex": tuple(SEXES)}),
        (["a | b", "c"], {"category": ("a | b", "c")}),
    ],
)
def test_stored_names_show_their_variables(names, values):
    assert {x.name: x.values for x in variables_of(names)} == values


def test_thousands_of_categories_make_a_sparse_study():
    counts = np.random.default_rng(0).poisson(20, (4, 50, 40))
    cells = np.concatenate([counts, counts.sum(axis=2, keepdims=True)], axis=2).reshape(4, -1)
    labels = [f"job{a}x_{b}" for a in range(50) for b in (*range(40), "Tot")]
    table = pd.DataFrame(cells, pd.Index(list("ABCD"), name="area"), labels)
    queries = relate(table, law="exact")[0].queries
    assert (len(queries.categories), queries.members.nnz) == (2000, 6000)
