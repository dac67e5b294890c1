"""The United Kingdom: the ONS and Nomis, Scotland's Census, NISRA and Stat-Xplore."""

import re
from collections import Counter

import numpy as np

from nestcount.readers import times
from nestcount.readers.export import CATEGORY, COUNT, Publisher, Role
from nestcount.readers.grid import Grid
from nestcount.readers.headings import is_summary, parse
from nestcount.readers.layouts import mentions_tablebuilder
from nestcount.readers.table import Column, Table
from nestcount.study.tables import HIDDEN

ONS, SCOTLAND, NISRA, DWP = (
    Publisher(name, f"{name}, Open Government Licence v3.0")
    for name in (
        "Office for National Statistics",
        "National Records of Scotland",
        "Northern Ireland Statistics and Research Agency",
        "Department for Work and Pensions",
    )
)
# Earlier censuses and Nomis's other sources are protected in other ways.
CENSUS_2021 = ONS._replace(noise="learn", additive_totals=True)
_SIGNS = {"-": np.nan, "!": HIDDEN, "#": HIDDEN, "~": HIDDEN}
# Stat-Xplore calls such a cell nil or negligible.
_NEGLIGIBLE = (0, 4)

# The first three characters of an area's code give its level.
_CODE = r"[EWSNK]\d{8}"
_PREFIXES = {
    "OA": "E00 W00 S00",
    "LSOA": "E01 W01",
    "MSOA": "E02 W02",
    "parish": "E04 W04 S35",
    "ward": "E05 W05 S13 N08",
    "LAD": "E06 E07 E08 E09 W06 S12 N09",
    "county": "E10 E11",
    "region": "E12",
    "constituency": "E14 W07 S14 N05 N06",
    "DZ": "S01 N20",
    "IZ": "S02",
    "SDZ": "N21",
    "DEA": "N10",
    "country": "E92 W92 S92 N92",
    "countries": "K02 K03 K04",
}
_LEVELS = {prefix: level for level, prefixes in _PREFIXES.items() for prefix in prefixes.split()}
_RANKS = {"LAD": 1, "county": 2, "region": 3, "country": 4, "countries": 5}
# Counties have districts of their own kinds, and stand beside the others.
_HOLDS = {"E10": "E07", "E11": "E08"}

_AREAS = "geography"
_BOILERPLATE = re.compile(r"; measures: Value|Rural Urban: Total; |; Rural Urban: Total", re.I)
_BULK_FILE = re.compile(r"census2021-([a-z]{2}\d{3}[a-z]?)-", re.IGNORECASE)
_API_EXTRAS = r".*_(type|typecode|sortorder)|(obs|record)_.*|urn|measures.*|date.*|geography.*"
_STAMP = "[from Nomis on"
_CODE_AND_NAME = re.compile(rf"(?:\w+:)?({_CODE})(?: : (.*))?")


def recognise(grid: Grid) -> Table | None:
    table = _bulk(grid) or _api(grid) or _custom(grid) or _query(grid) or _scottish(grid)
    for ids in table.having(Role.AREA) if table else ():
        ids.table.levels = _levels(ids.distinct)
    return table


def attribute(grid: Grid) -> tuple[Grid, Publisher] | None:
    """Scotland's Census and Stat-Xplore run the software behind TableBuilder."""
    if re.search(rf"(?i)Scotland.s Census|{SCOTLAND.agency}", grid.margins):
        return grid.with_signs({"-": 0}), SCOTLAND
    if re.search(rf"(?i)Stat-?Xplore|{DWP.agency}", grid.margins):
        return grid.with_signs({"-": 0, "..": _NEGLIGIBLE}), DWP
    return (grid.with_signs(_SIGNS), ONS) if _STAMP in grid.margins else None


def _levels(codes: list[str]) -> dict[str, str]:
    """Each code's level, or nothing unless all are known."""
    codes = list(filter(re.compile(_CODE).fullmatch, codes))
    prefixes = {code[:3] for code in codes}
    if not prefixes <= set(_LEVELS):
        return {}
    names = dict(_LEVELS)
    if prefixes & {"E10", "E11"} and "E07" not in prefixes:
        # Upper-tier authorities are the counties, and the districts that are in none.
        names |= {prefix: "UTLA" for prefix in names if names[prefix] in ("county", "LAD")}
    if "E12" in prefixes and "E92" not in prefixes:
        names["W92"] = "region"
    return {code: names[code[:3]] for code in codes}


def larger_areas(codes: list[str]) -> list[str]:
    """Those of a list of codes whose kind shows that they hold others in it."""
    kinds = {x: x[:3] for x in codes if x[:3] in _LEVELS and re.fullmatch(_CODE, x)}
    listed = Counter(kinds.values())

    def holds_others(kind: str) -> bool:
        within = (x for x in listed if _RANKS.get(_LEVELS[x], 0) < _RANKS.get(_LEVELS[kind], 0))
        inside = [x for x in within if x.startswith(_HOLDS.get(kind, kind[0].strip("K")))]
        return sum(listed[x] for x in inside) > listed[kind]

    larger = set(filter(holds_others, listed))
    return [code for code, kind in kinds.items() if kind in larger]


def _bulk(grid: Grid) -> Table | None:
    if (header := grid.find_header("date", _AREAS, "geography code")) is None:
        return None
    table = Table.under(grid.with_signs(_SIGNS), header, ONS)
    table.declare(table["geography code"], Role.AREA, _AREAS, table[_AREAS])
    if (table.declare(table["date"], Role.TIME).values == 2021).all():
        table.publisher = CENSUS_2021
    for column in table.having(None):
        column.classes = {CATEGORY: (label := _BOILERPLATE.sub("", column.heading))}
        if universe := re.search(r"Total: (All [^;]*)", label):
            table.counting = table.counting or universe[1]
    table.key = "".join(_BULK_FILE.findall(grid.name)[-1:]).upper()
    return table


def _api(grid: Grid) -> Table | None:
    """Each dimension has columns X, X_NAME, X_CODE and more, of which a query may select a few."""
    if (header := grid.find_header("geography_(code|name)", "obs_value")) is None:
        return None
    table = Table.under(grid.with_signs(_SIGNS), header, ONS)
    if table.find("c2021.*"):
        table.publisher = CENSUS_2021
    if (size := table.find("record_count")) and (held := len(table.rows)) < size.values[0]:
        wanted = size.values[0]
        table.notes.append(
            f"it holds {held:,} of the query's {wanted:,.0f} records. Fetch the rest."
        )
    if measure := table.find("measures_name", "measures"):
        plain = {"Value", "20100"} & set(measure.distinct)
        others = [x for x in measure.distinct if x not in plain and (plain or is_summary(x))]
        table.leave_out(measure.is_in(others.__contains__), others)
    table.long, counts = True, table.declare(table["obs_value"], Role.COUNT)
    for flags in table.matching("obs_(status|conf)_name"):
        counts.hide_where_flagged(flags, guess=False)
    codes, names = table.find("geography_code"), table.find("geography_name")
    table.declare(codes or table["geography_name"], Role.AREA, _AREAS, names if codes else None)
    dates = table.matching("date(_name|_code)?")
    for column in ([x for x in dates if all(map(times.canonical, x.distinct))] or dates)[:1]:
        table.declare(column, Role.TIME, "Date")
    table.ignore(table.matching(_API_EXTRAS))
    for column in table.having(None):
        if column.role is None:
            stem = re.sub(r"(?i)_(name|code)$", "", column.heading)
            spellings = [re.escape(stem) + end for end in ("_name", "_code", "")]
            name = re.sub(r"(?i)^c(20\d\d)?_|_\d+[a-z]?$", "", stem).replace("_", " ").capitalize()
            labels = table.declare(table.find(*spellings) or column, Role.VARIABLE, name)
            if labels.heading.casefold().endswith("_name") and (own := table.find(*spellings[1:])):
                table.declare(own, Role.VARIABLE, name, labels)
            table.ignore(table.matching("|".join(spellings)))
    return table


def _custom(grid: Grid) -> Table | None:
    """The ONS's and NISRA's: areas come first, and each variable has its codes and its names."""
    if (header := grid.find_header(".+ code", "observation|count")) is None:
        return None
    first = grid.words[grid.codes[header + 1, grid.filled(header)[0]]]
    if re.fullmatch(r"[EWK]\d{8}", first) and grid.find_header(".+ code", "observation") == header:
        table = Table.under(grid.with_signs(_SIGNS), header, CENSUS_2021)
        table.date = "2021"
    elif re.fullmatch(r"N\d{8}", first) and grid.find_header(".+ label", "count") == header:
        table = Table.under(grid, header, NISRA)
    else:
        return None
    ids = table.columns[0]
    stem = parse(ids.heading).stem
    table.declare(ids, Role.AREA, stem, table.find(f"{re.escape(stem)}( label)?"))
    return table


def _query(grid: Grid) -> Table | None:
    """A table built on the Nomis website: a title, its settings, then a row for each area."""
    stamp = grid.find_header(f".*{re.escape(_STAMP)}.*")
    if stamp is None or not grid.has_values.any():
        return None
    stamps = [code for code in np.unique(grid.codes[:, 0]) if _STAMP in grid.words[code]]
    for row in np.flatnonzero(np.isin(grid.codes[:, 0], stamps))[1:]:
        raise grid.error(int(row), "a second table starts here. Keep each in a file of its own.")
    if (header := _query_header(grid, stamp)) is None:
        return None
    # With percentages, a second row may say "number" and "%" under each heading.
    given, below = grid.words[grid.codes[header : header + 2]]
    if set(below) - {""} == {"number", "%"}:
        header += 1
        grid = grid.with_row(header, list(np.where(below == "%", below, given)))
    grid = grid.with_signs(_SIGNS)
    if not grid.codes[header, 1] and re.fullmatch(_CODE, grid.words[grid.codes[header + 1, 1]]):
        grid = grid.with_row(header, [given[0], "mnemonic"])
    census = re.search(r"^(TS|RM)\d{3}|counts perturbed", grid.margins, re.MULTILINE)
    table = Table.under(grid, header, CENSUS_2021 if census else ONS)
    _by_code(table, *table.columns[:2])
    return table


def _query_header(grid: Grid, stamp: int) -> int | None:
    """A setting's name ends in a colon, or in a workbook stands beside its one value."""
    reach = grid.usual_reach
    for row in range(stamp + 1, len(grid) - 1):
        name = grid.words[grid.codes[row, 0]]
        is_setting = name.endswith(":") or grid.reach[row] < min(reach, 2)
        if reach == 1 and not is_setting:
            is_setting = not (grid.after_gap[row] and grid.has_values[row + 1 : row + 4].all())
        if name and not is_setting:
            return row
    return None


def _by_code(table: Table, first: Column, second: Column | None = None) -> None:
    """Lookups go by code, which comes in the second column, or in the first as "code : name"."""
    if second and (second.heading.casefold() == "mnemonic" or _levels(second.distinct[:2])):
        table.declare(second, Role.AREA, _AREAS, first)
    elif found := {x: match for x in first.distinct if (match := _CODE_AND_NAME.fullmatch(x))}:
        names = first.like(first.words)
        names.respell({label: match[2] or "" for label, match in found.items()})
        first.respell({label: match[1] for label, match in found.items()})
        table.declare(first, Role.AREA, _AREAS, names)


def _scottish(grid: Grid) -> Table | None:
    """Bulk files give the areas' column no heading, and a list has no header at all."""
    start = grid.find_header(r"S\d{8}")
    if not start or mentions_tablebuilder(grid) or not grid.has_values.any():
        return None
    # They may have no title, but have Scotland's dash for zero.
    if "-" not in grid.words and (attribute(grid) or (grid, None))[1] != SCOTLAND:
        return None
    grid, header = grid.with_signs({"-": 0}), start - 1
    if grid.reach[header] == 0 and grid.reach[start] > 1:
        classes = [f"variable {number}" for number in range(1, grid.reach[start])]
        grid = grid.with_row(header, ["area", *classes, COUNT])
    table = Table.under(grid, header, SCOTLAND)
    table.declare(
        next((x for x in table.columns if _levels(x.distinct)), table.columns[0]), Role.AREA
    )
    return table
