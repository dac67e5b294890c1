"""The US Census Bureau: downloads from data.census.gov, its API, and the extracts of NHGIS."""

import re

import numpy as np

from nestcount.readers.export import CATEGORY, TOTAL, Publisher, Role
from nestcount.readers.grid import Grid
from nestcount.readers.table import SURVEY, Column, Table, left_out
from nestcount.study.tables import HIDDEN
from nestcount.study.variables import SEPARATOR

BUREAU = Publisher("US Census Bureau", "US Census Bureau")
# The summary level, a variant and a component, then the GEOID.
_PREFIXED = re.compile(r"(\d{3})\w{2,4}US(\w*)")
_LEVELS = {
    "040": "state",
    "050": "county",
    "060": "county subdivision",
    "100": "block",
    "140": "tract",
    "150": "block group",
    "160": "place",
    "860": "ZCTA",
}
# The API gives a GEOID in pieces of these widths.
_PIECES = {
    "state": 2,
    "county": 3,
    "county subdivision": 5,
    "place": 5,
    "congressional district": 2,
    "public use microdata area": 5,
    "tract": 6,
    "block group": 1,
    "block": 4,
    "zip code tabulation area": 5,
}
_NOT_COUNTS = r"(.*!!)?(annotation of|margin of error|percent margin).*"
_NOT_COUNT_IDS = r"\w+_\d+(P?(M|MA|EA|NA)|PE|P)|\w+ERR|POPGROUP.*|ucgid|sumlevel|geocomp"
_VARIABLE = r"[A-Z]+\d+[A-Z]?_(C\d\d_)?\d{3,4}[EN]|[PH](CT)?\d{3}[A-Z]?\d{3}"
# NHGIS's time series end in a year instead.
_LINE = re.compile(r"(?!\w{3}[A-Z]{2}(?:19|20)\d\d$)([A-Z][A-Z\d]+?)_?(\d{3}|(?<=_)\d{4})[EN]?")
_DETAILED = re.compile(r"([BCPH]|[PH]CT)\d+[A-Z]?_|[PH](CT)?\d{3}[A-Z]?\d{3}$", re.IGNORECASE)
# The survey's best-known tables of medians and means, which nothing else shows to be so.
_MEDIANS = r"B(01002|19013|19049|19083|19113|19301|20002|25010|25035|2505[789]|25064|2507[1678])\w+"
_SIGNS = {"(X)": np.nan, "-": np.nan, "N": HIDDEN} | {f"-{n * 9}": np.nan for n in "689"}
_NHGIS_TABLE = r"(?!POP100)[A-Z][A-Z\d]{2,3}E?\d{3}|(?=.?.?\d)[A-Z][A-Z\d]{2}[A-Z]{2}(\d{3,4})?"


def recognise(grid: Grid) -> Table | None:
    if (row := grid.find_header(r"Label \(Grouping\)")) is not None:
        raise grid.error(
            row,
            "this is data.census.gov's table as shown on screen, which has no area ids. "
            "Download the table as a ZIP instead.",
        )
    table = _nhgis(grid) or _download(grid) or _api(grid) or _tidycensus(grid)
    if table is None:
        return None
    table.ignore(table.matching(f"{_NOT_COUNTS}|{_NOT_COUNT_IDS}"))
    if medians := [column for column in table.matching(_MEDIANS) if not column.role]:
        table.ignore(medians)
        table.notes.append(left_out(column.heading for column in medians))
    table.notes += [SURVEY] * bool(table.find(r"Estimate!!.*|\w+_\d+E|\w{3,4}E\d{3}"))
    labels = [word for column in table.having(Role.VARIABLE) for word in column.distinct]
    table.plain_labels = _by_table(labels or [x.classes[CATEGORY] for x in table.having(None)])
    return table


def _by_table(labels: list[str]) -> dict[str, str]:
    """An id is a table and a line. Each table is a variable, and most start with their total."""
    lines = {x: match.groups() for x in labels if (match := _LINE.fullmatch(x.upper()))}
    totals = {x for x, (table, line) in lines.items() if int(line) == 1 and _DETAILED.match(x)}
    tables = list(dict.fromkeys(table for table, _ in lines.values()))
    if len(tables) < 2:
        return dict.fromkeys(totals, TOTAL)
    return {
        label: SEPARATOR.join(label if x == own and label not in totals else TOTAL for x in tables)
        for label, (own, _) in lines.items()
    }


def _tidycensus(grid: Grid) -> Table | None:
    """The R package's long form, in which variables go by their ids unless the user named them."""
    if (header := grid.find_header("geoid", "variable", "estimate|value")) is None:
        return None
    table = Table.under(grid.with_signs(_SIGNS), header, BUREAU)
    table.declare(table["geoid"], Role.AREA, names=table.find("name"))
    variables = table.declare(table["variable"], Role.VARIABLE)
    medians = [word for word in variables.distinct if re.fullmatch(_MEDIANS, word)]
    table.leave_out(variables.is_in(medians.__contains__), medians)
    table.declare(table["estimate|value"], Role.COUNT)
    table.ignore(table.matching("summary_.*|geometry"))
    table.long = True
    return table


def _declare_prefixed(table: Table, ids: Column, names: Column | None) -> bool:
    """`1400000US36087010101` is the tract `36087010101`."""
    found = list(filter(None, map(_PREFIXED.fullmatch, ids.distinct)))
    if found:
        bare = {match[0]: match[2] or (TOTAL if len(found) > 1 else "US") for match in found}
        ids.respell(bare)
        table.declare(ids, Role.AREA, "GEOID", names)
        table.levels = {bare[x[0]]: _LEVELS.get(x[1], f"summary level {x[1]}") for x in found}
    return bool(found)


def _download(grid: Grid) -> Table | None:
    """A row of variable ids, a row of their labels, or both."""
    header = grid.find_header("geography|id", "geographic area name")
    if (header := grid.find_header("geo_id") if header is None else header) is None:
        return None
    table = Table.under(grid.with_signs(_SIGNS), header, BUREAU)
    names = table.find("name|geographic area name")
    if not _declare_prefixed(table, table["geo_id|geography|id"], names):
        return None
    table.ignore(table.matching("|".join(_PIECES)))
    for column in table.having(None):
        column.classes = {CATEGORY: re.sub(r"^(Estimate|Count)?!! ?", "", column.heading)}
    if years := re.findall(r"(?:DECENNIAL\D+|ACS\w+?Y)(20\d\d)\.", grid.name):
        table.date = years[-1]
    return table


def _api(grid: Grid) -> Table | None:
    """The variables, then the pieces of each area's id, perhaps without their leading zeros."""
    pieces = "|".join(name.replace(" ", "[ ._]") for name in _PIECES)
    if (header := grid.find_header(pieces)) is None or not grid.has_values.any():
        return None
    first = grid.words[grid.codes[header, grid.filled(header)[0]]]
    renamed = first == "NAME" and grid.find_header("(?-i:state)") == header
    if grid.find_header(_VARIABLE) != header and not renamed:
        return None
    table = Table.under(grid.with_signs(_SIGNS), header, BUREAU)
    found = {name: x for name in _PIECES if (x := table.find(name.replace(" ", "[ ._]")))}
    if not all(grid.digits[column.codes].all() for column in found.values()):
        return None
    table.ignore(found.values())
    level, ids = list(found.items())[-1]
    if level == "zip code tabulation area":
        level, found = "ZCTA", {level: ids}
    elif level == "block":
        found.pop("block group", None)  # it is the block's first digit
    padded = [[word.zfill(_PIECES[name]) for word in x.words] for name, x in found.items()]
    ids.codes = table.codes_of(list(map("".join, zip(*padded, strict=True))))
    table.declare(ids, Role.AREA, level, table.find("name"))
    return table


def _nhgis(grid: Grid) -> Table | None:
    """Dozens of columns place each area, and then come the tables. A second row may label them."""
    if (header := grid.find_header("gisjoin|nhgiscode", _NHGIS_TABLE)) is None:
        return None
    labelled = grid.find_header("gis join match code.*|nhgis integrated.*") == header + 1
    rows = grid.body(header + 1 + labelled, len(grid), 0)
    credit = f"{BUREAU.credit}, by way of IPUMS NHGIS"
    table = Table.under(grid.with_signs(_SIGNS), header, BUREAU._replace(credit=credit), rows)
    names = table.find("name|name_e|areaname")
    if not any(_declare_prefixed(table, ids, names) for ids in table.matching("geo_?id")):
        ids = [x for x in table.matching("tl_geo_id|geocode|nhgiscode") if x.codes.all()]
        table.declare(ids[0] if ids else table["gisjoin|nhgiscode"], Role.AREA, names=names)
    for column in table.matching("year|datayear"):
        table.declare(column, Role.TIME)
    counts = table.matching(_NHGIS_TABLE)
    errors = {re.sub(r"E(?=\d{3}$)", "M", x.heading.upper()) for x in table.matching(r"\w+E\d{3}")}
    counts = [column for column in counts if column.heading.upper() not in errors]
    table.ignore(set(table.columns) - set(counts))
    labels = [grid.words[grid.codes[header + 1, x.position]] for x in counts] if labelled else []
    if all(labels) and len(set(labels)) == len(counts):
        for column, label in zip(counts, labels, strict=True):
            column.classes = {CATEGORY: label.removeprefix("Estimates: ")}
    return table
