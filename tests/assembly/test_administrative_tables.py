"""Made-up tables in the layouts of health, school and regional statistics."""

from itertools import product

import numpy as np
import pytest

from nestcount.assembly import assemble
from nestcount.study.errors import NestcountError

COUNTS = np.random.default_rng(1).integers(20, 400, (6, 3))
CELLS = list(product(range(6), range(3)))
NAMES = ["Ashby", "Brill", "Corby", "Deal", "Ely", "Frome"]
CODES = [f"E0600000{n}" for n in range(1, 7)]
REGIONS = [COUNTS[:3].sum(axis=0), COUNTS[3:].sum(axis=0)]


@pytest.fixture
def study(tmp_path):
    def study(header, rows, **options):
        lines = [header, *(",".join(map(str, row)) for row in rows)]
        (tmp_path / "a.csv").write_text("\n".join(lines))
        return assemble([tmp_path / "a.csv"], **{"noise": "exact"} | options).tables

    return study


def cells(tables):
    return tables.values[0][:, : len(tables.queries.categories)].tolist()


@pytest.mark.parametrize(
    ("header", "row", "labels"),
    [
        ("AreaCode,Age,DeathCount,CrudeRate,LowerCI", "{code},{x},{n},{m},{m}", "abc"),
        ("area,age,cases,rollingSum", "{code},{x},{n},{m}", "abc"),
        ("area,age,observed,SMR", "{code},{x},{n},1.{m}", "abc"),
        ("area,age,Category,Value,Count,Sortable", "{code},{x},,{m}.5,{n},2021", "abc"),
        ("v4_0,geography,single-year-of-age", "{n},{code},{x}", ["0", "1", "2+"]),
        ("county,cases,age", "{name},{n},{x}", ["Under.40", "40.59", "60+"]),
        ("PUBLICATION,ONS_CODE,POSTCODE,AGE,PATIENTS", "LIST,{code},,{x},{n}", "abc"),
        ("NIVGEO,CODGEO,AGE,NB", "COM,0100{area},{x},{n}", "abc"),
        ("County,Strata,Strata_Name,Count", "{name},Age,{x},{n}", ["0-14", "15-64", "65+"]),
    ],
)
def test_the_counts_and_the_areas_are_found(header, row, labels, study):
    def line(area, at):
        n = COUNTS[area, at]
        ids = {"area": area, "code": CODES[area], "name": NAMES[area]}
        return [row.format(**ids, x=labels[at], n=n, m=3 * n + area)]

    assert cells(study(header, [line(*cell) for cell in CELLS])) == COUNTS.tolist()


def test_a_first_column_of_one_value_is_not_taken_for_the_areas(study):
    rows = [("LIST", NAMES[area], "abc"[at], COUNTS[area, at]) for area, at in CELLS]
    with pytest.raises(NestcountError, match="NAME=area"):
        study("PUBLICATION,practice,kind,count", rows)
    tables = study("PUBLICATION,practice,kind,count", rows, column={"practice": "area"})
    assert cells(tables) == COUNTS.tolist()


def test_regions_are_known_by_their_codes_wherever_they_stand(study):
    rows = [("E92000001", *COUNTS.sum(axis=0)), ("E12000001", *REGIONS[0])]
    rows += [("E12000002", *REGIONS[1]), *zip(CODES, *COUNTS.T, strict=True)]
    assert cells(study("Code,a,b,c", rows)) == COUNTS.tolist()


def test_a_county_without_its_districts_is_an_area(study):
    rows = zip([*CODES[:5], "E10000001"], *COUNTS.T, strict=True)
    assert cells(study("Code,a,b,c", rows)) == COUNTS.tolist()


def test_named_regions_listed_apart_are_refused(study):
    rows = [("North", *REGIONS[0]), ("South", *REGIONS[1]), *zip(NAMES, *COUNTS.T, strict=True)]
    with pytest.raises(NestcountError, match="--drop North --drop South"):
        study("area,a,b,c", rows)
    assert cells(study("area,a,b,c", rows, drop=["North", "South"])) == COUNTS.tolist()


def test_larger_areas_may_leave_the_columns_of_smaller_ones_blank(study):
    rows = [("National", "", "", "", "", "abc"[at], COUNTS[:, at].sum()) for at in range(3)]
    for region, at in product(range(2), range(3)):
        rows += [("Regional", f"E1200000{region}", "", "", "", "abc"[at], REGIONS[region][at])]
    for area, at in CELLS:
        ids = f"E1200000{area // 3}", 801 + area, CODES[area], NAMES[area]
        rows += [("Local authority", *ids, "abc"[at], COUNTS[area, at])]
    tables = study("geographic_level,region_code,old_la_code,la_code,la_name,phase,n", rows)
    assert cells(tables) == COUNTS.tolist()
    assert tables.values[1][:, :3].tolist() == np.array(REGIONS).tolist()


def test_a_dimension_that_gives_each_areas_level_is_no_variable(study):
    rows = [("X:Y(1)", "TL2", "AT11", "abc"[at], COUNTS[:, at].sum()) for at in range(3)]
    rows += [("X:Y(1)", "TL3", f"AT11{x + 1}", "abc"[at], COUNTS[x, at]) for x, at in CELLS]
    assert (
        cells(study("DATAFLOW,TERRITORIAL_LEVEL,REF_AREA,AGE,OBS_VALUE", rows)) == COUNTS.tolist()
    )


def test_nhgis_time_series(study):
    rows = [(f"G27000{n}0", *COUNTS[n, :2], *COUNTS[n, 1:]) for n in range(6)]
    tables = study("NHGISCODE,A08AA2000,A08AB2000,A08AA2010,A08AB2010", rows)
    assert cells(tables) == COUNTS[:, [0, 1, 1, 2]].tolist()


@pytest.fixture
def wonder(study):
    def wonder(
        grouping, values, heading="Deaths,Population", people=9000, counts=COUNTS, **options
    ):
        header = ",".join(f"{name},{name} Code" for name in ["State", *grouping.split(",")])
        rows = [("", NAMES[x], f"0{x + 1}", values[at], counts[x, at], people) for x, at in CELLS]
        return study(f"Notes,{header},{heading}", [*rows, ["---"]], noise=None, **options)

    return wonder


@pytest.mark.parametrize(
    ("grouping", "value", "times"),
    [
        ("Month", "x{0},2020/0{0}", ("2020-01", "2020-02", "2020-03")),
        ("MMWR Week", "x{0},2020/0{0}", ("2020-W01", "2020-W02", "2020-W03")),
        ("Year,Month", "2020,2020,x{0},{0}", ("2020-01", "2020-02", "2020-03")),
    ],
)
def test_wonders_months_and_weeks_have_no_population(grouping, value, times, wonder):
    tables = wonder(grouping, [value.format(n) for n in (1, 2, 3)], people="Not Applicable")
    assert (tables.queries.time.values, tables.population) == (times, None)
    assert cells(tables) == COUNTS.tolist()


@pytest.mark.parametrize("heading", ["Births,Female Population", "Deaths,Births"])
def test_wonders_other_populations(heading, wonder):
    tables = wonder("Race", ["a,1", "b,2", "c,3"], heading)
    assert (cells(tables), tables.population.counts.sum()) == (COUNTS.tolist(), 6 * 9000)


@pytest.mark.parametrize(
    ("grouping", "values"),
    [
        ("ICD-10 113 Cause List", ["#Lungs (J40-J47),a", "One (J43),b", "Two (J45-J46),c"]),
        ("Cancer Sites", ["All Sites Combined,0", "One,21071", "Two,21100"]),
        ("Cancer Sites", ["System,21010-21130", "One,21071", "Two,21041-21052"]),
    ],
)
def test_wonders_causes_are_not_added_to_their_parts(grouping, values, wonder):
    tables = wonder(grouping, values, counts=np.column_stack([COUNTS.sum(axis=1), COUNTS[:, 1:]]))
    assert tables.values[0][:, -1].tolist() == COUNTS.sum(axis=1).tolist()
    assert [row[:2] for row in cells(tables)] == COUNTS[:, 1:].tolist()


def test_wonders_multiple_causes_overlap(wonder):
    causes = "Multiple Cause of death", ["Heroin,T40.1", "Methadone,T40.3", "Cocaine,T40.5"]
    with pytest.raises(NestcountError, match="several answers"):
        wonder(*causes)
    assert cells(wonder(*causes, keep=["Methadone"])) == COUNTS[:, 1:2].tolist()
