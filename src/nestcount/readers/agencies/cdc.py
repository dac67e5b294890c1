"""The US Centers for Disease Control and Prevention: exports from CDC WONDER."""

import re

import numpy as np
import pandas as pd

from nestcount.readers import times
from nestcount.readers.export import IMPOSSIBLE, TOTAL, Publisher, Role
from nestcount.readers.grid import Grid
from nestcount.readers.keys import groups_of
from nestcount.readers.table import Column, Table

CDC = Publisher(
    "CDC WONDER",
    "CDC WONDER, US Centers for Disease Control and Prevention, whose terms forbid publishing "
    "the counts that it suppresses",
)
_COUNTS = "deaths|births|count|cases|case count|fetal deaths|infant deaths"
_AREAS = re.compile(
    r"((residence|occurrence) )?(count(y|ies)|states?( and puerto rico)?|msa|(census |hhs )?"
    r"(region|division))( of (residence|occurrence))?",
    re.IGNORECASE,
)
_CAUSES = re.compile(r"([A-Z]\d\d(?:\.\d)?)(?:- ?\*?([A-Z]\d\d(?:\.\d)?))?")
_SITES = re.compile(r"(\d{5})(?:-(\d{5}))?")
_RULE = re.compile(r"suppressed (?:when|if)[^.]*?(?:less|fewer) than (\d\d?)\b")


def recognise(grid: Grid) -> Table | None:
    """A column of names and one of codes for each grouping, then the counts and their rates."""
    header = grid.find_header(".+ code", f"{_COUNTS}|population")
    if header is None:
        return None
    rules = np.flatnonzero(grid.codes[:, 0] == grid.with_words(["---"])[1][0])
    if not len(rules) and grid.find_header("notes", "population|.*rate") != header:
        return None
    end = next((int(row) for row in rules if row > header), None)
    grid = grid.with_signs(
        {"Missing": np.nan, "Not Available": np.nan, "Not Applicable": IMPOSSIBLE}
    )
    table = Table.under(grid, header, CDC, range(header + 1, end) if end else None)
    groups = _declare_groups(table)
    if not groups:
        return None
    footer = " ".join(table.footer)
    counts = table.declare(table.find(_COUNTS) or table["population"], Role.COUNT)
    table.long, table.counting = True, counts.heading.replace("Count", "Cases")
    # Infants' deaths are per birth. Months and places of death have no population.
    for column in table.matching("(total |female )?population|births"):
        if not table.having(Role.POPULATION) and np.isfinite(column.values).any():
            column.role = column.role or Role.POPULATION
    if table.find("(mcd - |multiple cause).* code"):
        table.counting += " (multiple responses)"
    table.ignore(table.columns)
    _read_query(table, footer)
    if counts.heading.casefold() != "population":
        _read_suppression(table, counts, footer)
    return table


def _declare_groups(table: Table) -> list[Column]:
    """A row of totals leaves blank the groupings that it adds up."""
    groups = []
    for codes in table.matching(".+ code"):
        name = codes.heading[: -len(" code")]
        if not (names := table.find(re.escape(name))):
            continue
        codes.put((codes.codes == 0) & (names.codes == 0), TOTAL)
        role = Role.VARIABLE
        if _AREAS.fullmatch(name):
            role, width = Role.AREA, 5 if "count" in name.casefold() else 2
            codes.respell(lambda code, width=width: code.zfill(width * code.isdecimal()))  # type: ignore[misc]
        elif name.startswith("Yearly") or times.lists_times(name, codes.distinct):
            role = Role.TIME
            if "week" in name.casefold():
                codes.respell(lambda code: code.replace("/", "-W"))
        elif re.search("(?i)cause list|cancer sites", name):
            _nest_causes(codes, names)
        groups.append(table.declare(codes, role, name, names))
    # A year's total over its months would pass for one more time.
    totals = [column.is_in(TOTAL.__eq__) for column in table.having(Role.TIME)]
    if len(totals) > 1:
        table.keep_rows(np.all(totals, axis=0) | ~np.any(totals, axis=0))
    return groups


def _nest_causes(codes: Column, names: Column) -> None:
    """Lists mix causes and their parts. A part is named after those whose codes span its own."""
    codes.put(names.is_in(re.compile("All .* Combined").fullmatch), TOTAL)
    spans = {
        name: [(x, f"{y or x}~") for x, y in _CAUSES.findall(name) or _SITES.findall(code)]
        for code, name in codes.beside(names).items()
    }

    def holds(whole: str, part: str) -> bool:
        inside = (any(a <= x and y <= b for a, b in spans[whole]) for x, y in spans[part])
        return bool(spans[part]) and spans[whole] != spans[part] and all(inside)

    above = {part: [whole for whole in spans if holds(whole, part)] for part in spans}
    names.respell(
        {x: ": ".join([*sorted(y, key=lambda z: len(above[z])), x]) for x, y in above.items()}
    )


def _setting(footer: str, name: str) -> str:
    """What the query asked for. A long setting runs on over several lines."""
    found = re.search(
        rf"(?:^| )(?:{name}): (.*?)(?= (?:[A-Z][\w/-]* ){{0,3}}[A-Z][\w/-]*:| ---|$)", footer
    )
    return found[1] if found else ""


def _read_query(table: Table, footer: str) -> None:
    """A table that is not grouped by place or by time shows them among its settings."""
    if not table.having(Role.AREA):
        places = re.findall(r"\((\d\d|\d{5})\)", _setting(footer, "States?"))
        level = "County" if len("".join(places)) == 5 else "State"
        table.declare(table.add(level, places if len(places) == 1 else [TOTAL]), Role.AREA)
    years = [times.canonical(x) or "" for x in _setting(footer, "Year(?:/Month)?").split("; ")]
    if not years[1:] or all(map(str.isdecimal, years)):
        running = len(years) > 1 and int(years[-1]) - int(years[0]) + 1 == len(years)
        table.date = f"{years[0]}-{years[-1]}" if running else "; ".join(years)


def _read_suppression(table: Table, counts: Column, footer: str) -> None:
    """Small counts are hidden, and the rest are exact. Zeros are hidden unless one is shown."""
    cancer = "Cancer Statistics" in footer
    below = int(rule[1]) if (rule := _RULE.search(footer)) else 16 if cancer else 10
    hidden, zeros = (
        _setting(footer, f"Show {x}") == "False" for x in ("Suppressed", "Zero Values")
    )
    if hidden or zeros:
        _restore_rows(
            table, counts, f"<{below}" if hidden and zeros else "Suppressed" if hidden else "0"
        )
    lowest = int(cancer or (counts.values == 0).any())
    counts.put(counts.is_in(lambda word: word.casefold() == "suppressed"), f"{lowest}-{below - 1}")
    table.publisher = CDC._replace(noise=f"threshold:{below}" + ",lowest=1" * lowest)
    # Some states withhold the cancers of some races and ethnicities, however many they are.
    if cancer and (people := table.find("population")) and table.find("(race|ethnicity).*"):
        states = " ".join(re.findall(r"residents of [^.;<]*", footer))
        silent = np.isinf(people.values) & (counts.words != "Not Applicable")
        for names in filter(None, (column.names for column in table.having(Role.AREA))):
            silent |= names.is_in(lambda name: name and name in states)
        counts.put(silent & ~(counts.values >= 0), "")


def _restore_rows(table: Table, counts: Column, word: str) -> None:
    """Unless asked to show them, WONDER leaves out the rows of zeros and of hidden counts."""
    sides = [side for role in (Role.AREA, Role.TIME, Role.VARIABLE) if (side := table.having(role))]
    inner = ~np.any(
        [column.is_in(TOTAL.__eq__) for side in sides for column in side if column.size > 1], axis=0
    )
    inner = np.flatnonzero(np.broadcast_to(inner, table.rows.shape))
    numbered = [pd.factorize(groups_of(side)[inner])[0] for side in sides]
    listed = np.zeros([numbers.max(initial=-1) + 1 for numbers in numbered], dtype=bool)
    listed[tuple(numbered)] = True
    missing = np.nonzero(~listed)
    size, added = len(table.rows), len(missing[0])
    if not added:
        return
    table.keep_rows(np.append(np.arange(size), np.zeros(added, dtype=int)))
    for side, numbers, wanted in zip(sides, numbered, missing, strict=True):
        like = inner[np.unique(numbers, return_index=True)[1]][wanted]
        for column in filter(None, [*side, *(column.names for column in side)]):
            column.codes[size:] = column.codes[like]
    new = np.arange(size + added) >= size
    counts.put(new, word)
    for column in table.having(Role.POPULATION):
        column.put(new, "")
    table.notes.append(
        f"the query left out {added:,} rows of small counts, which were put back. Their "
        'populations are unknown: for rates, export with "Show Zero Values" and "Show Suppressed".'
    )
