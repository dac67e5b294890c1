"""SDMX-CSV, as the ABS, Stats NZ and Eurostat write it, and the CSV of the older .Stat sites.
Eurostat's TSV is the same table, turned.

A dimension is a column of codes, a column of "code: label", or a column of each, side by side.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nestcount.readers.agencies import australia, new_zealand
from nestcount.readers.export import TOTAL, Publisher, Role
from nestcount.readers.grid import Grid
from nestcount.readers.headings import may_name_areas, names_areas
from nestcount.readers.keys import determines
from nestcount.readers.table import NOT_A_SURVEY, Column, Table

_ADMINISTRATIVE = re.compile(
    r"DATAFLOW|STRUCTURE.*|ACTION|SERIES_KEY|OBS_KEY|LAST UPDATE|FREQ(UENCY)?|UNIT(_\w+| CODE)?"
    r"|POWERCODE.*|REFERENCE PERIOD.*|REGION_?TYPE"
)
_AREAS = re.compile(r"REGION|REF_AREA|GEO|ASGS.*|LGA.*|.*_GEO_.*|AREA.*|ITTER\d+|LOCATION|COU")
_TIMES = re.compile(r"TIME(_PERIOD)?|(CEN\d+_)?YEAR(_[A-Z]*_?\d+)*")
_TOTAL_CODES = ("_T", "TOT", "TOTAL", "TT")
_TOTAL_NAME = re.compile(r"total( - .*)?", re.IGNORECASE)
_PERCENT = re.compile(r"PC|PT|PCT|PERCENT|PC_.*|PT_.*|RT|.*RATE.*|RATIO|YR|YEARS|AUD|NZD|EUR")


# The union, the euro area and the like.
_GROUPS_OF_COUNTRIES = re.compile(r"(EU|EA|EEA|EFTA)(\d.*|_.*)?|DE_TOT|FX")


def recognise(grid: Grid) -> Table | None:
    if grid.reach[0] and grid.find_header(r"\w+(,\w+)+\\(time(_period)?|geo)") == 0:
        grid = _from_tsv(grid)
    header = grid.find_header(r"dataflow|structure(\[.*\])?", "obs_value(:.*)?")
    older = header is None
    if (header := grid.find_header("value", "flag codes", "flags") if older else header) is None:
        return None
    table = Table.under(grid.with_signs({":": np.nan}), header)
    parts = _older_components(table) if older else _components(table)
    if older and not parts:
        return None
    if "OBS_VALUE" not in parts:
        raise table.error(
            "a column of codes lacks its column of names. Use the file as downloaded."
        )
    counts, table.long = table.declare(parts["OBS_VALUE"], Role.COUNT), True
    table.publisher = _older_publisher(parts) if older else _publisher(parts)
    in_new_zealand = table.publisher.agency == new_zealand.STATS_NZ.agency
    if in_new_zealand:
        table.read_signs({x: y for x, y in new_zealand.SIGNS.items() if x.startswith("-")})
    for flags in filter(None, map(parts.get, ("OBS_STATUS", "OBS_FLAG", "CONF_STATUS"))):
        # A flag beside a published 0 only qualifies it.
        flags.put(counts.values == 0, "")
        counts.hide_where_flagged(flags, guess=False)

    dimensions = {
        id: part
        for id, part in parts.items()
        if part.position < counts.position and not _ADMINISTRATIVE.fullmatch(id)
    }
    areas = [part for id, part in dimensions.items() if _AREAS.fullmatch(id)]
    areas += [
        x for test in (names_areas, may_name_areas) for x in dimensions.values() if test(x.name)
    ]
    table.kinds_of_area = parts.get("REGION_TYPE") or parts.get("REGIONTYPE")
    for id, part in dimensions.items():
        if part in areas[:1]:
            _declare_areas(table, part, in_new_zealand)
        elif _TIMES.fullmatch(id):
            table.declare(part, Role.TIME, part.name, part.names)
        elif areas and (id == "STATE" or _describes(part, areas[0])):
            continue
        elif id != "MEASURE" or part.size > 1:
            table.declare(part, Role.VARIABLE, part.name, part.names)
            part.respell(dict.fromkeys(_totals(part, counts, in_new_zealand)[:1], TOTAL))
    _only_counts(table, parts)
    table.ignore(table.columns)
    return table


def _describes(part: Column, areas: Column) -> bool:
    """Whether a dimension only gives each area's level or country."""
    return 1 < part.size < areas.size and determines(areas.codes, part.codes)


def _from_tsv(grid: Grid) -> Grid:
    """The first cell names the dimensions, of which the last runs across. Flags follow values."""
    corner, *across = grid.words[grid.codes[0]]

    def rows() -> Iterator[list[str]]:
        yield ["DATAFLOW", *re.split(r"[,\\]", corner), "OBS_VALUE", "OBS_FLAG"]
        for row in range(1, len(grid)):
            key, *cells = grid.words[grid.codes[row]]
            if key.count(",") != corner.count(","):
                raise grid.error(row, f"{key!r} does not fit {corner!r}. Correct or delete it.")
            for label, cell in zip(across, cells, strict=True):
                value, _, flags = cell.partition(" ")
                yield ["ESTAT", *key.split(","), label, value, "c" * ("c" in flags.lower())]

    lines = np.append(grid.lines[0], grid.lines[1:].repeat(len(across)))
    return replace(Grid.from_rows(grid.name, rows()), lines=lines)


def _components(table: Table) -> dict[str, Column]:
    """Each column of codes by its id, with its title as its name, and its column of names."""
    columns, parts = table.columns, {}
    side_by_side = table.find("structure_name")
    start = (
        columns.index(table.find("action") or side_by_side) + 1 if side_by_side else len(columns)
    )
    for column in columns[:start]:
        id, _, title = column.heading.partition(": ")
        column.name, parts[id.upper()] = title or id, column
        split = {x: re.split(": ?" if title else ": ", x, maxsplit=1) for x in column.distinct}
        if pairs := {word: pair for word, pair in split.items() if len(pair) == 2}:
            column.names = column.like(column.words)
            column.names.respell({word: pair[1] for word, pair in pairs.items()})
            column.respell({word: pair[0] for word, pair in pairs.items()})
    return parts | _pairs(columns[start:])


def _pairs(columns: list[Column]) -> dict[str, Column]:
    for codes, names in zip(columns[::2], columns[1::2], strict=False):
        codes.name, codes.names = names.heading, names
    return {column.heading.upper(): column for column in columns[::2]}


def _older_components(table: Table) -> dict[str, Column]:
    """Nothing, unless codes and names take turns up to the units or the value."""
    end = table.columns.index(table["unit code|(?-i:Unit)|powercode.*|reference period.*|value"])
    parts = _pairs(table.columns[:end])
    if end % 2 or not all(x.names and determines(x.codes, x.names.codes) for x in parts.values()):
        return {}
    others = {column.heading.upper(): column for column in table.columns[end:]}
    return parts | others | {"OBS_VALUE": table["value"], "OBS_FLAG": table["flag codes"]}


def _publisher(parts: dict[str, Column]) -> Publisher:
    """A dataflow is named AGENCY:ID(VERSION). Only census flows have the agency's census law."""
    flow = parts.get("STRUCTURE_ID") or parts.get("DATAFLOW") or next(iter(parts.values()))
    agency, _, id = flow.words[0].partition(":")
    if agency == "ABS":
        census = re.match(r"(?:ABS_)?C(?:ENSUS20)?(\d\d)_", id)
        return australia.ABS._replace(
            noise=australia.census_law(f"20{census[1]}") if census else None
        )
    if agency == "STATSNZ":
        return new_zealand.STATS_NZ._replace(noise="statsnz" if id.startswith("CEN") else None)
    name = "Eurostat" if agency == "ESTAT" else agency
    return Publisher(name, name)


def _older_publisher(parts: dict[str, Column]) -> Publisher:
    if not any(re.match(r"ASGS|LGA_20", id) for id in parts):
        return Publisher()
    years = [x.distinct for x in parts.values() if x.name.casefold() == "census year"]
    return australia.ABS._replace(noise=australia.census_law(max(years[0])) if years else None)


def _totals(part: Column, counts: Column, in_new_zealand: bool) -> list[str]:
    """The codes that add up a dimension. Stats NZ's are all nines, and may have no label."""
    names = part.beside(part.names) if part.names else dict.fromkeys(part.distinct, "")
    totals = [x for x in names if x in _TOTAL_CODES or (x, names[x]) == ("T", "")]
    named = [code for code in names if _TOTAL_NAME.fullmatch(names[code])]
    if totals or len(named) == 1 or (named and in_new_zealand):
        return totals or sorted(named, key=lambda code: (-code.count("9"), code))
    nines = [code for code in names if in_new_zealand and not names[code] and set(code) == {"9"}]
    # Nines also stand for those not elsewhere included, who are few.
    sums = np.bincount(part.codes, np.where(counts.values > 0, counts.values, 0))
    largest = set(part.table.grid.words[np.flatnonzero(sums >= 0.9 * sums.max())])
    return sorted((code for code in nines if code in largest and code != "9"), key=len)[::-1]


def _declare_areas(table: Table, part: Column, in_new_zealand: bool) -> None:
    """The whole country, among other areas, is their Total. It may be listed for each level."""
    table.declare(part, Role.AREA, part.name, part.names)
    groups = part.is_in(_GROUPS_OF_COUNTRIES.fullmatch)
    if table.publisher.agency == "Eurostat" and groups.any() and not groups.all():
        table.notes.append("groups of countries were left out, since they repeat their members.")
        table.keep_rows(~groups)
    if part.size > 1:
        whole, *again = _totals(part, table.having(Role.COUNT)[0], in_new_zealand) or ["AUS"]
        table.keep_rows(~part.is_in(again.__contains__))
        part.respell({whole: TOTAL})
    if in_new_zealand:
        table.levels = {id: new_zealand.LEVEL_OF_WIDTH.get(len(id), "") for id in part.distinct}


def _only_counts(table: Table, parts: dict[str, Column]) -> None:
    units = next(filter(None, map(parts.get, ("UNIT_MEASURE", "UNIT CODE", "UNIT"))), None)
    powers = parts.get("UNIT_MULT") or parts.get("POWERCODE CODE")
    scaled = powers.is_in(lambda power: power not in ("", "0")) if powers else np.array([False])
    if units:
        scaled = scaled | units.is_in(lambda unit: unit.startswith(("THS", "MIO")))
    if scaled.any():
        cause = "the figures are estimates in thousands or another multiple, not counts."
        raise table.error(f"{cause} {NOT_A_SURVEY}", int(scaled.argmax()))
    if units:
        table.leave_out(units.is_in(_PERCENT.fullmatch), filter(_PERCENT.fullmatch, units.distinct))
