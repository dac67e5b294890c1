from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from small_town import noted

from nestcount.assembly import assemble
from nestcount.assembly.splitting import split_study
from nestcount.study.errors import NestcountError
from nestcount.study.variables import Population

BANDS = {"0-19": "0-39", "20-39": "0-39", "40-64": "40+", "65+": "40+"}
AS_COLUMN = {"column": {"people": "population"}}


def people():
    """Twelve blocks in four tracts, by four ages, two sexes and two years."""
    blocks = [f"{tract}{block}0" for tract in (31, 42, 53, 64) for block in range(1, 4)]
    axes = {"block": blocks, "age": BANDS, "sex": ["Male", "Female"], "year": [2020, 2021]}
    rows = pd.MultiIndex.from_product(map(list, axes.values()), names=list(axes)).to_frame(False)
    return rows.assign(count=np.random.default_rng(0).integers(50, 400, len(rows)))


def by_tract(*variables):
    rows = people().assign(tract=lambda x: x["block"].str[:2], age=lambda x: x["age"].map(BANDS))
    return rows.groupby(["tract", *variables])["count"].sum()


def events(*variables):
    return (by_tract(*variables) // 97).reset_index()


def at_risk(study):
    tables = study.tables
    counts = tables.population.counts[0][:, tables.population.stratum]
    return pd.DataFrame(counts, tables.areas.levels[0].ids, tables.queries.categories)


def lookup():
    return people()[["block"]].drop_duplicates().assign(tract=lambda x: x["block"].str[:2])


@pytest.mark.parametrize("areas", [None, lookup()], ids=["codes", "areas"])
def test_a_finer_population_is_added_up_to_the_events(areas):
    study = assemble([events("age", "year")], areas, noise="exact", population=people())
    for (tract, age, year), expected in by_tract("age", "year").items():
        assert at_risk(study).loc[tract, f"{year} | {age}"] == expected


def test_categories_share_a_population_that_lacks_their_variables():
    totals = by_tract()
    study = assemble([events("age", "year")], noise="exact", population=totals.reset_index())
    assert study.tables.population.counts.shape == (1, 4, 1)
    assert noted(study, f"{totals.sum():,} at risk in 2020")
    assert (at_risk(study).to_numpy() == totals.to_numpy()[:, None]).all()


def test_another_fit_gives_each_of_its_draws():
    fitted = assemble([people().query("year == 2021")], lookup(), noise="exact")
    cells = fitted.tables.values[0][:, :8]
    draws = Population(np.stack([cells, 2 * cells]), np.arange(8))
    fitted = replace(fitted, tables=replace(fitted.tables, population=draws))
    study = assemble([events("age")], noise="exact", population=fitted)
    expected = by_tract("age", "year").xs(2021, level="year").unstack().to_numpy()
    assert np.array_equal(study.tables.population.counts, [expected, 2 * expected])


def test_a_column_that_repeats_for_each_cause_is_one_population():
    rows = events("age").assign(people=by_tract("age").to_numpy())
    rows = pd.concat([rows.assign(cause="Heart"), rows.assign(cause="Stroke", count=3)])
    study = assemble(
        [rows[["tract", "age", "cause", "count", "people"]]], noise="exact", **AS_COLUMN
    )
    assert np.array_equal(study.tables.population.counts[0], by_tract("age").unstack())


def test_a_part_keeps_its_own_population():
    options = {"noise": "exact", "population": people(), "split_by": "side"}
    study = assemble([events("year")], lookup().assign(side=list("aaabbbbbbbbb")), **options)
    _, second, units = list(split_study(study, "side"))[1]
    assert np.array_equal(at_risk(second), at_risk(study).iloc[units])
    assert list(second.lookup.index) == list(np.repeat(range(3), 3))


def test_events_where_nobody_is_at_risk_are_kept_without_a_rate():
    empty = by_tract().mask(lambda x: x.index == "42", 0).reset_index()
    study = assemble([events("age")], noise="exact", population=empty)
    assert (at_risk(study).loc["42"] == 0).all()
    assert noted(study, "'42'", "no rate")


@pytest.mark.parametrize(
    ("tables", "population", "message"),
    [
        ([events("age")], by_tract().drop("53").reset_index(), "'53'.* has events, but"),
        ([people().query("year == 2021")], by_tract().reset_index(), "same areas or smaller"),
    ],
)
def test_refusals(tables, population, message):
    with pytest.raises(NestcountError, match=message):
        assemble(tables, lookup(), noise="exact", population=population)


def test_a_fit_of_part_of_an_area_is_no_population_for_it():
    fitted = assemble([people().query("year == 2021")[8:]], noise="exact")
    draws = Population(fitted.tables.values[0][None, :, :8], np.arange(8))
    fitted = replace(fitted, tables=replace(fitted.tables, population=draws))
    with pytest.raises(NestcountError, match=r"'31'.* has events, but"):
        assemble([events("age")], lookup(), noise="exact", population=fitted)


def test_gaps_in_a_column_are_in_proportion_to_the_rest_of_the_area():
    rows = events("age").assign(people=np.outer([100, 200, 300, 400], [3, 1]).ravel()).drop(5)
    study = assemble([rows], noise="exact", **AS_COLUMN)
    assert list(at_risk(study).loc["53"]) == pytest.approx([900, 300], rel=1e-3)


def test_a_gap_is_as_uncertain_as_the_known_cells_show():
    rows = events("age", "sex").assign(people=by_tract("age", "sex").to_numpy())
    counts = assemble([rows.drop(5)], noise="exact", **AS_COLUMN).tables.population.counts
    (gap,) = counts[:, np.ptp(counts, axis=0) > 0].T
    assert gap.min() < rows["people"][5] < gap.max()


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("variables", [["year"], ["age", "year"], ["year", "age"]], ids=str)
def test_a_table_without_areas_is_a_margin(variables, wide):
    rows = events("age", "year").rename(columns={"count": "deaths"})
    margin = rows.groupby(variables)["deaths"].sum().reset_index()
    if wide:
        rows = rows.pivot_table("deaths", ["tract", "year"], "age").reset_index()
    tables = assemble([rows, margin], noise="exact", population=people()).tables
    assert (len(tables.areas), len(tables.queries.categories)) == (4, 4)
    assert sorted(tables.values[1][np.isfinite(tables.values[1])]) == sorted(margin["deaths"])


@pytest.mark.parametrize("by", ["age", "tract"])
def test_a_lone_column_of_events_is_no_category(by):
    rows = events("age").rename(columns={"count": "deaths"})
    margin = rows.groupby(by)["deaths"].sum().reset_index()
    assert assemble([rows, margin], noise="exact").tables.queries.categories == ("0-39", "40+")


def test_a_margin_alone_is_refused():
    margin = pd.DataFrame({"age": ["0-39", "40+"], "Elm": [4, 5], "Fir": [6, 9]})
    with pytest.raises(NestcountError, match='--column "category=area"'):
        assemble([margin], noise="exact")
    tables = assemble([margin], noise="exact", column={"category": "area"}).tables
    assert list(tables.areas.levels[0].ids) == ["Elm", "Fir"]


def test_the_same_bands_are_one_variable_under_any_name():
    rows = people().query("year == 2021 and sex == 'Male'")[["block", "age", "count"]]
    margin = rows.groupby("age")["count"].sum().rename_axis("stratum").reset_index()
    population = rows.rename(columns={"age": "cohort"})
    study = assemble([rows, margin], noise="exact", population=population)
    assert np.array_equal(at_risk(study).to_numpy().ravel(), rows["count"])


@pytest.mark.parametrize("whole", [["male", "female"], ["age_0_14", "age_15_plus"]])
def test_everyone_beside_another_count_is_refused(whole):
    rows = pd.DataFrame(by_tract("age", "sex").to_numpy().reshape(4, 4)[:, :3], list("ABCD"))
    with pytest.raises(NestcountError, match="seem to count everyone"):
        assemble([rows.set_axis([*whole, "employed"], axis=1)], noise="exact")
    study = assemble([rows.set_axis([*whole, "unknown"], axis=1)], noise="exact")
    assert len(study.tables.queries.categories) == 3


def crossed(count="count", **variables):
    """Three areas, in which each cell's count is 100 more than its place in the area."""
    axes = {"area": list("ABC"), **variables}
    rows = pd.MultiIndex.from_product(map(list, axes.values()), names=list(axes)).to_frame(False)
    return rows.assign(**{count: 100 + rows.groupby("area").cumcount()})


def first_area(events, population, **options):
    study = assemble([events], noise="exact", population=population, **options)
    return at_risk(study).iloc[0].tolist()


SEXES, AGES = ["Male", "Female"], ["0-14", "15-64", "65+"]


@pytest.mark.parametrize(
    ("given", "keep", "expected"),
    [
        (crossed("deaths", sex=["Female"], age=AGES), [], [103, 104, 105]),
        (crossed("deaths", sex=SEXES, age=["65 and over"]), [], [102, 105]),
        (crossed("deaths", sex=["F"], age=["Under 65"]), [], [207]),
        (crossed("deaths", sex=["Both"], age=["All ages"]), [], [615]),
        (crossed(sex=SEXES, age=AGES), ["Male*"], [100, 101, 102]),
        (crossed(category=["M_0_14", "M_15_64", "F_0_14", "F_15_64"]), ["F*"], [103, 104]),
        (crossed(sex=[*SEXES, "Unknown"]), [], [303, 312, 0]),
    ],
)
def test_only_those_of_the_events_sex_and_age_are_at_risk(given, keep, expected):
    assert first_area(given, crossed(sex=SEXES, age=AGES), keep=keep) == expected


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"sex": SEXES}, {"sex": ["Female"], "age": AGES}),
        ({"age": AGES}, {"sex": SEXES, "age": ["65+"]}),
        ({"agegroup": [1, 2, 3]}, {"age": range(91)}),
        ({"age": [15, 20, 25]}, {"age": range(91)}),
    ],
)
def test_a_population_of_other_people_is_refused(ours, theirs):
    with pytest.raises(NestcountError, match="nobody at risk"):
        first_area(crossed(**ours), crossed(**theirs))


@pytest.mark.parametrize("ages", [AGES, [0, 15, 65]])
@pytest.mark.parametrize("wide", [False, True])
def test_single_years_of_age_fill_any_bands(ages, wide):
    people = crossed(sex="MF", age=range(91))
    sums = people.query("area == 'A'").groupby(["sex", pd.cut(people["age"], [-1, 14, 64, 90])])
    if wide:
        labels = people.assign(label=people["sex"] + people["age"].astype(str))
        people = labels.pivot_table("count", "area", "label", sort=False).astype(int).reset_index()
    assert first_area(crossed(sex="FM", age=ages), people) == sums["count"].sum().tolist()


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        (["2018/19", "2019/20"], [2018, 2019, 2020], [100, 101]),
        (["2019/20", "2020/21"], ["2018-2019", "2019-2020", "2020-2021"], [101, 102]),
        ([2019, 2020], ["2018-06-30", "2019-06-30", "2020-06-30"], [101, 102]),
        (["2019-11", "2019-12", "2020-01"], [2019, 2020], [100, 100, 101]),
        (["2017-19", "2018-20"], [2017, 2018, 2019, 2020], [303, 306]),
        (["2018-2019"], [2018, 2019], None),
        (["Jan 2018-Dec 2020"], [2018, 2019, 2020], None),
    ],
)
def test_times_are_matched_by_their_years(ours, theirs, expected):
    given, people = crossed(year=ours), crossed(year=theirs)
    if expected:
        assert first_area(given, people) == expected
    else:
        with pytest.raises(NestcountError, match="no counts for"):
            first_area(given, people)


def test_a_role_may_be_for_the_population_alone():
    people = crossed("denom").assign(homes=[41, 42, 45])
    assert first_area(crossed(sex=SEXES), people, column={"denom": "population"}) == [100, 100]


def test_slips_in_a_column_of_populations():
    def study(first):
        rows = crossed(sex=SEXES).assign(people=[first, *map(str, range(901, 906))])
        return assemble([rows], noise="exact", **AS_COLUMN)

    assert noted(study("-999"), "has no population in 1 cell")
    with pytest.raises(NestcountError, match="'9oo' in column 4 is not a count"):
        study("9oo")
    thousands = assemble([crossed().assign(people=[1.234, 2.5, 3.1])], noise="exact", **AS_COLUMN)
    assert noted(thousands, "more events than people")


def test_populations_in_another_order_than_their_counts_are_refused():
    rows = pd.DataFrame([["A", 1, 2, 30, 40]], columns=["area", "n_m", "n_f", "pop_f", "pop_m"])
    with pytest.raises(NestcountError, match="same order"):
        assemble([rows], noise="exact", column={"pop*": "population"})
