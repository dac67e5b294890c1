import numpy as np
import pandas as pd
import pytest
from column_cases import keep_in, one_each, overlaps, publish, relate, uneven_counts

from nestcount.assembly.labels.explanation import describe_labels
from nestcount.assembly.labels.published import UnrelatedLabels
from nestcount.readers import read_export
from nestcount.study.errors import NestcountError

COUNTS = uneven_counts([60, 50, 40, 70, 30, 55])
ALL = range(6)
AGES = {"0-14": [0, 1], "15-64": [2, 3], "65+": [4, 5]}
SEXES = {"Male": [0, 2, 4], "Female": [1, 3, 5]}
YEARS = one_each("0-4", "5-14", "15-29", "30-64", "65-79", "80+")
TENURES = {"Outright": [0, 1], "Mortgage": [2], "Private": [3], "Social": [4, 5]}
BROAD = {"Owned": [0, 1, 2], "Rented": [3, 4, 5]}
TOTAL = {"Total": ALL}


def crossed(pattern, rows, columns):
    return {
        pattern.format(row, column): sorted(set(across) & set(down))
        for row, across in rows.items()
        for column, down in columns.items()
    }


LETTERS = {"M": [0, 2, 4], "F": [1, 3, 5], "P": ALL}
NESTED = {
    "Owned: Outright": [0, 1],
    "Owned: Loan": [2],
    "Rented: Private": [3],
    "Rented: Social": [4, 5],
}
# Each case lists its tables. The last is of the coarser areas, unless it is the only one.
RELATED = {
    "broad and fine bands": [AGES | TOTAL, YEARS | TOTAL],
    "bands without totals": [YEARS, AGES],
    "bands worded differently": [
        {"Aged 14 years and under": [0, 1], "Aged 15 to 64 years": [2, 3], "Over 64": [4, 5]},
        {f"pop_{label}": members for label, members in YEARS.items()},
    ],
    "bands that do not nest": [AGES, {"0-29": [0, 1, 2], "30+": [3, 4, 5]}],
    "bands that overlap in one table": [AGES | {"30+": [3, 4, 5]} | TOTAL],
    "some bands only": [{"65+": [4, 5]} | TOTAL, YEARS | TOTAL],
    "some bands, worded differently": [
        {"Elderly 65+": [4, 5]} | TOTAL,
        {f"Age {x}": m for x, m in YEARS.items()} | TOTAL,
    ],
    "bands beside a word": [
        {"0-14": [0, 1], "15+": [2, 3, 4], "Not stated": [5]} | TOTAL,
        one_each("0-4", "5-14", "15-29", "30-64", "65+", "Not stated") | TOTAL,
    ],
    "a word that adds up bands": [YEARS | {"Children": [0, 1]} | TOTAL],
    "a word that adds up bands, without a total": [YEARS | {"Children": [0, 1]}],
    "age in one table and sex in another": [AGES | TOTAL, SEXES | TOTAL],
    "age and sex of the same areas": [AGES, SEXES, AGES],
    "age and sex in one file": [AGES | SEXES | TOTAL],
    "margins of a cross": [AGES, SEXES, crossed("{} | {}", SEXES, AGES)],
    "a cross and one margin": [crossed("{} | {}", AGES, SEXES), SEXES],
    "a cross of words and one margin": [
        crossed("{} | {}", BROAD, {"House": [0, 3], "Flat": [1, 2, 4, 5]}),
        BROAD | TOTAL,
    ],
    "letters for sex": [
        crossed("{}_{}", {"Own": [0, 1], "Rent": [2, 3, 4, 5], "Tot": ALL}, LETTERS)
    ],
    "letters first": [
        crossed("{}_{}", LETTERS, {"0_14": [0, 1], "15_ov": [2, 3, 4, 5], "Tot": ALL})
    ],
    "persons for both sexes": [
        crossed(
            "{} {}",
            {"Employed": [0, 1], "Retired": [2, 3, 4, 5]},
            {"Males": [0, 2, 4], "Females": [1, 3, 5], "Persons": ALL},
        )
    ],
    "a third sex": [{"Male": [0, 2], "Female": [1, 3, 5], "Another term": [4]} | TOTAL],
    "a cross of words in one header": [
        crossed(
            "{}_{}",
            {"Own": [0, 1, 2], "Rent": [3, 4, 5], "Tot": ALL},
            {"House": [0, 3], "Flat": [1, 2, 4, 5], "Tot": ALL},
        )
    ],
    "colons": [NESTED, BROAD],
    "named subtotals": [
        {
            "All homes": ALL,
            "Owned: Total": [0, 1, 2],
            "Owned: Outright": [0, 1],
            "Owned: Loan": [2],
            "Rented": [3, 4, 5],
        }
    ],
    "a variable's name at one level only": [
        {f"Tenure: {x}": m for x, m in (NESTED | BROAD | TOTAL).items()},
        BROAD,
    ],
    "exclamation marks": [
        {"Total:": ALL, "Total:!!Male:": [0, 2, 4], "Total:!!Female:": [1, 3, 5]}
        | crossed(
            "Total:!!{}:!!{} years",
            SEXES,
            {"Under 15": [0, 1], "15 to 64": [2, 3], "65 to 99": [4, 5]},
        )
    ],
    "bands under one branch": [
        {"Owned": [0, 1, 2], "Rented: $0-99": [3], "Rented: $100+": [4, 5]} | TOTAL,
        BROAD,
    ],
    "a table of totals alone": [TOTAL, TENURES],
    "totals alone, by another name": [{"All households": ALL}, TENURES | TOTAL],
    "one table in two files": [
        {"Outright": [0, 1], "Mortgage": [2]},
        {"Private": [3], "Social": [4, 5]},
        TENURES,
    ],
    "detail and summary of the same areas": [TENURES, BROAD, BROAD],
    "two named variables": [
        {f"Tenure: {x}": m for x, m in BROAD.items()},
        {"Type: House": [0, 3], "Type: Flat": [1, 2, 4, 5]},
    ],
    "two variables of the same areas": [BROAD, {"House": [0, 3], "Flat": [1, 2, 4, 5]}, BROAD],
    "two numeric variables": [
        {"1 person": [0, 1, 2], "2+ persons": [3, 4, 5]},
        {"0 cars": [0, 3], "1 car": [1, 4], "2+ cars": [2, 5]},
    ],
    "a total in an unknown tongue": [TENURES | {"Kaikki": ALL}],
    "subtotals in an unknown tongue": [
        {"Omistus": [0, 1, 2], "a": [0, 1], "b": [2], "Vuokra": [3, 4, 5], "c": [3], "d": [4, 5]}
    ],
    "numbers that are no bands": [
        one_each("c_1_1", "c_1_2", "c_1_3", "c_2_1", "c_2_2", "c_2_3") | TOTAL
    ],
    "a grid without a total": [one_each("c_1_1", "c_1_2", "c_1_3", "c_2_1", "c_2_2", "c_2_3")],
    "signed numbers": [one_each("+2 or more", "+1", "0", "-1", "-2 or less", "None")],
    "a category called total": [{"Total loss": [0], "Some loss": [1, 2], "No loss": [3, 4, 5]}],
    "a category called all": [one_each("All day", "Morning", "Evening", "All other", "x", "y")],
    "a remainder": [{"English": [0, 1], "French": [2]} | TOTAL, {"English": [0, 1]} | TOTAL],
    "a remainder by sex": [crossed("{}_{}", {"Ill": [0, 1], "Tot": ALL}, LETTERS)],
    "a part of the label before": [
        {"Foreign": [0, 1, 2], "of which: EU": [0, 1], "National": [3, 4, 5]}
    ],
    "fine and broad bands in one table, worded apart": [
        {f"five_{x}": m for x, m in YEARS.items()} | {f"wide_{x}": m for x, m in AGES.items()}
    ],
    "detail and summary of the same areas, with totals": [TENURES | TOTAL, BROAD | TOTAL, BROAD],
    "sexes and ages with one prefix": [
        {f"POP_{x}": m for x, m in (TOTAL | {"M": [0, 2, 4], "F": [1, 3, 5]} | AGES).items()}
    ],
    "a remainder in a branch": [BROAD | {"Owned: Outright": [0, 1]} | TOTAL],
    "a branch that is a category": [
        {"Other": [0, 1, 2], "Other: named": [3], "Owned": [4, 5]} | TOTAL
    ],
}


def tables_of(cases):
    last = len(cases) - 1
    return [publish(COUNTS, x, coarse=0 < n == last, seed=n) for n, x in enumerate(cases)]


@pytest.mark.parametrize("name", RELATED)
def test_categories_are_the_common_refinement(name):
    truth = {label: members for case in RELATED[name] for label, members in case.items()}
    columns, _ = relate(*tables_of(RELATED[name]), round_trip=True)
    assert overlaps(columns.labels) == overlaps(truth)
    assert len(columns.queries.categories) == len(overlaps(truth))


def test_pieces_that_nobody_published_are_named_and_noted():
    columns, notes = relate(*tables_of([AGES, SEXES]))
    assert columns.labels["65+"] == ("65+ | Male", "65+ | Female")
    assert "No table publishes 6 of the 6 categories" in notes
    columns, _ = relate(*tables_of(RELATED["bands that do not nest"]))
    assert columns.queries.categories == ("0-14", "15-29", "30-64", "65+")
    columns, notes = relate(*tables_of(RELATED["a remainder"]))
    assert columns.queries.categories == ("English", "French", "Remainder")
    assert "estimated as 'Remainder'" in notes
    assert "lacks 'French'" in notes


def test_each_table_keeps_its_values_under_the_shared_queries():
    fine, coarse = tables_of([AGES | {"All people": ALL}, YEARS])
    (queries, (first, second), *_), _ = relate(fine, coarse)
    assert list(first.values) == list(second.values) == list(queries.names)
    assert np.array_equal(first.values[[*AGES, "Total"]], fine)
    assert first.values[list(YEARS)].isna().all(axis=None)
    assert np.array_equal(second.values[list(YEARS)], coarse)


def test_two_labels_for_the_same_records_are_one_query():
    table = publish(COUNTS, AGES | TOTAL)
    columns, notes = relate(table.assign(**{"Aged 65 and over": table["65+"]}))
    assert columns.queries.names == (*AGES, "Total")
    assert "the same records as another label" in notes


def test_two_variables_may_each_have_a_label_for_the_rest():
    tidy = [
        table.rename_axis(columns=name).stack().rename("count").reset_index()
        for name, table in zip(
            ["tenure", "religion"],
            tables_of(
                [{"Owned": [0, 1, 2], "Other": [3, 4, 5]}, {"Jain": [0, 3], "Other": [1, 2, 4, 5]}]
            ),
            strict=True,
        )
    ]
    columns, _ = relate(*tidy, round_trip=True)
    assert list(columns.labels) == ["Owned", "tenure: Other", "Jain", "religion: Other"]
    assert len(columns.queries.categories) == 4


REFUSED = {
    "labels in less detail": ([TENURES, BROAD], "do not show how they are related"),
    "words for bands": ([YEARS, {"Young": [0, 1, 2], "Old": [3, 4, 5]}], "do not show how"),
    "a renamed label": (
        [BROAD | TOTAL, {"Owned": [0, 1, 2], "Let": [3, 4, 5]} | TOTAL],
        "lacks 'Rented'.*adds 'Let'",
    ),
    "a noun that may be the total": ([{"Residents": [0, 1, 2, 3, 5], "Visitors": [4]}], "unclear"),
    "one unexplained column": ([TENURES, {"n": ALL}], "do not show how"),
    "several answers": (
        [{"English": [0, 1, 2, 3], "Maori": [2, 3, 4], "None": [5]} | TOTAL],
        "overlap.*--keep",
    ),
    "a total of part": ([BROAD | {"Total homes": ALL, "Flats": [0, 3]}], "overlap.*--keep"),
    "dwellings and persons": (
        [{"Flat_Dwellings": [0], "Flat_Persons": [0, 1]}],
        "count different things.*--keep",
    ),
    "two universes": (
        [{"Population": ALL, "Dwellings": [0, 1], "English": [0]}],
        "count different things",
    ),
    "two totals of the same areas": (
        [BROAD | TOTAL, {"Male": [0], "Female": [1], "Total": [0, 1]}, BROAD],
        "count different things|overlap",
    ),
    "ages and sexes of other people": (
        [AGES, {"Male": [0], "Female": [1]}, AGES],
        "count different things",
    ),
    "a band that is not its parts": (
        [YEARS | {"0-14": [0, 1, 2]}],
        "'0-14' is taken to add up",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_labels_that_cannot_be_related_are_refused(name):
    cases, message = REFUSED[name]
    with pytest.raises(UnrelatedLabels, match=message) as refusal:
        relate(*tables_of(cases))
    assert set(refusal.value.template["label"]) == {label for case in cases for label in case}


def headed(*labels, start=0):
    return publish(COUNTS[:, start:], one_each(*labels))


@pytest.mark.parametrize(
    ("tables", "kept"),
    [
        ([headed("emp", "ap", "est", "small")], ["emp"]),
        ([headed("1 | emp", "1 | est", "2 | emp", "2 | est")], ["1 | emp", "2 | emp"]),
        ([headed("POP20", "HOUSING20")], ["POP20"]),
        (
            [publish(COUNTS, {"total_pop": ALL, "Irish": [0], "housing_units": [1]})],
            ["Irish", "Remainder"],
        ),
        ([headed("Owned", "Rented"), headed("Car", "Bus", start=3)], ["Car", "Bus"]),
        ([headed("0-14", "15-64"), headed("1 car", "2 cars", start=3)], ["0-14", "15-64"]),
        ([headed("Male", "Female", "Other"), headed("Car", start=3)], ["Car"]),
    ],
)
def test_what_may_count_different_things_is_refused_and_either_remedy_works(tables, kept):
    with pytest.raises(UnrelatedLabels, match="different things") as refusal:
        relate(*tables)
    assert list(relate(*tables, keep=keep_in(refusal.value))[0].queries.categories) == kept
    vouched, _ = relate(*tables, overrides=refusal.value.template)
    assert set(vouched.labels) == {label for table in tables for label in table}


@pytest.mark.parametrize(
    "files",
    [
        [("emp", "unemp", "inactive")],
        [("Households with vehicles", "Households with no vehicles")],
        [("Male",), ("Female",)],
        [("0-14", "15-29"), ("30+", "Not stated")],
        [("Tenure: Owned", "Tenure: Rented"), ("Tenure: Shared", "Tenure: Free")],
    ],
)
def test_labels_whose_wording_shows_one_table_are_its_categories(files):
    columns, _ = relate(*(headed(*labels, start=3 * n) for n, labels in enumerate(files)))
    assert set(columns.queries.categories) == {label for labels in files for label in labels}


def test_a_stray_label_in_another_ones_only_gap_is_refused_and_can_be_merged():
    table = headed("Owned", "Rented").rename_axis(columns="tenure")
    cells = table.stack().rename("count").reset_index()
    cells.loc[2, "tenure"] = "<b>Own</b>"
    with pytest.raises(UnrelatedLabels, match="spelt in two ways") as refusal:
        relate(cells)
    columns, _ = relate(cells, overrides=refusal.value.template)
    assert np.array_equal(columns.tables[0].values[["Owned", "Rented"]], table)


def rows(**included):
    pairs = [(label, name) for label, names in included.items() for name in names.split()]
    return pd.DataFrame(pairs, columns=["label", "category"])


def test_the_template_leaves_the_broader_labels_to_fill_in(tmp_path):
    tables = tables_of([TENURES | TOTAL, BROAD | TOTAL])
    with pytest.raises(UnrelatedLabels) as refusal:
        relate(*tables)
    template = refusal.value.template
    assert list(template["category"]) == [*TENURES, "", "", ""]
    with pytest.raises(UnrelatedLabels):
        relate(*tables, overrides=template)
    with pytest.raises(UnrelatedLabels, match="'Morgage' in --categories"):
        relate(*tables, overrides=rows(Owned="Outright Morgage", Rented="Private Social"))
    filled = pd.concat([template, rows(Owned="Outright Mortgage", Rented="private SOCIAL")])
    filled.to_csv(tmp_path / "categories.csv", sep=";", index=False)
    columns, _ = relate(*tables, overrides=tmp_path / "categories.csv")
    assert overlaps(columns.labels) == overlaps(TENURES | BROAD | TOTAL)


@pytest.mark.parametrize(
    ("cases", "given", "categories"),
    [
        (
            [TENURES | TOTAL, BROAD],
            rows(Owned="Outright Mortgage", Rented="Private Social"),
            TENURES,
        ),
        (
            [YEARS, {"Young": [0, 1], "Old": [2, 3, 4, 5]}],
            rows(Young="0-4 5-14", Old="15-29 30-64 65-79 80+"),
            YEARS,
        ),
        ([BROAD | TOTAL], rows(Rented="Private Social"), ["Owned", "Private", "Social"]),
        ([BROAD | TOTAL], rows(Owned="O", Rented="R"), ["O", "R"]),
        ([BROAD, {"Own": [0, 1, 2], "Let": [3, 4, 5]}], rows(Own="Owned", Let="Rented"), BROAD),
        ([TENURES | {"Kaikki": ALL}], rows(Kaikki="Kaikki"), [*TENURES, "Kaikki"]),
        (
            [BROAD | TOTAL, {"a": [0, 3], "b": [1, 2, 4, 5]}],
            rows(Owned="oa ob", Rented="ra rb", a="oa ra", b="ob rb"),
            ["oa", "ob", "ra", "rb"],
        ),
        (
            [{"a": [0], "b": [1]} | TOTAL, {"c": [0, 1]}],
            rows(a="x", b="y", c="a b"),
            ["x", "y", "Remainder"],
        ),
    ],
)
def test_the_users_file_overrides_what_was_inferred(cases, given, categories):
    columns, _ = relate(*tables_of(cases), overrides=given, round_trip=True)
    assert columns.queries.categories == tuple(categories)
    assert columns.labels.get("Total", tuple(categories)) == tuple(categories)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (rows(Ownd="Outright"), "row 2: Unknown label 'Ownd'. Did you mean 'Owned'"),
        (rows(Owned="Outright Private", Rented="Mortgage Social"), "far beyond the noise"),
        (rows(Owned="Rented", Rented="Owned"), "include each other"),
        (pd.DataFrame({"name": ["Owned"], "category": ["Outright"]}), "no column called 'label'"),
    ],
)
def test_a_wrong_file_is_refused(given, message):
    with pytest.raises(NestcountError, match=message):
        relate(publish(COUNTS, TENURES | BROAD), overrides=given)


def test_subtotals_follow_their_members_into_the_template_and_out_of_it():
    fine = {"Local": [0, 1], "Abroad": [2, 3], "Total stated": range(4), "NS": [4, 5]} | TOTAL
    coarse = {"here": [0, 1], "away": [2, 3], "tot known": range(4), "unsaid": [4, 5]} | TOTAL
    tables = tables_of([fine, coarse])
    with pytest.raises(UnrelatedLabels) as refusal:
        relate(*tables)
    template = refusal.value.template
    assert list(template.query("label == 'Total stated'")["category"]) == ["Local", "Abroad"]
    filled = pd.concat([template, rows(here="Local", away="Abroad", unsaid="NS")])
    assert overlaps(relate(*tables, overrides=filled)[0].labels) == overlaps(fine | coarse)


def test_keep_and_drop_pick_labels():
    table = publish(COUNTS, AGES | TENURES | {"Rent [weekly]": [0]} | TOTAL)
    columns, notes = relate(table, keep=["[0-9]*", "total"], drop=["65+"])
    assert columns.queries.categories == ("0-14", "15-64", "Remainder")
    assert "Set aside 6 of the 9 labels" in notes
    columns, notes = relate(table, keep=["Rent [weekly]", "Social"])
    assert columns.queries.categories == ("Social", "Rent [weekly]")
    assert "No total is kept" in notes
    with pytest.raises(NestcountError, match=r"'Socal' matches no label.*'Social'"):
        relate(table, keep=["Socal"])
    with pytest.raises(NestcountError, match="No labels are left"):
        relate(table, drop=["*"])


def test_labels_are_described_even_if_they_cannot_be_related():
    described = describe_labels(read_export(publish(COUNTS, YEARS | AGES | TOTAL)))
    assert list(described["taken_for"]) == ["category"] * 6 + ["subtotal"] * 3 + ["total"]
    assert described["includes"][6] == "'0-4', '5-14'"
    overlapping = describe_labels(read_export(publish(COUNTS, REFUSED["several answers"][0][0])))
    assert list(overlapping["label"]) == ["English", "Maori", "None", "Total"]
