"""Read tables from a file or a frame."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from nestcount.readers import agencies, footnotes, roles, times
from nestcount.readers.agencies import australia
from nestcount.readers.cells import long_cells, variable_names
from nestcount.readers.export import CATEGORY, COUNT, PLACES, TOTAL, Export, Role
from nestcount.readers.grid import Grid
from nestcount.readers.headings import AT_RISK, words
from nestcount.readers.keys import exported_areas
from nestcount.readers.layouts import find_flat, find_stacked, mentions_tablebuilder
from nestcount.readers.sources import read_grids
from nestcount.readers.table import Table
from nestcount.readers.words import first_spellings, fold, matches
from nestcount.study.errors import NestcountError, unknown_name
from nestcount.study.tables import HIDDEN

Source: TypeAlias = str | Path | pd.DataFrame | Grid
Roles: TypeAlias = Mapping[str, str] | None
_MOST_LISTED = 12


def read_export(source: Source, sheet: str | None = None, column: Roles = None) -> Export:
    """Read an agency's export or a plain table, from CSV, xlsx, zip, Parquet or a frame.

    `sheet` names a sheet of a workbook, or a file in a zip, where the choice is not plain.
    `column` maps headings, or patterns for them, to their roles.
    """
    name, tables = _find_tables(source, sheet)
    if len(tables) > 1:
        raise _several(name, tables, "Choose one with --sheet.")
    export = _export(name, tables[0], source, column)
    refuse_unknown_columns(column, [export])
    parts = _by_level(export, tables[0].levels)
    return parts[0] if len(parts) == 1 else export


def read_exports(
    source: Source, sheet: str | None = None, column: Roles = None, at_risk: bool = False
) -> list[Export]:
    """Every table that a source holds for a fit: one for each file, sheet and level of areas.

    `sheet` may be a shell pattern. Without it, all must be levels or parts of one table.
    """
    name, tables = _find_tables(source, sheet)
    exports = [
        _export(table.grid.name if len(tables) > 1 else name, table, source, column, at_risk)
        for table in tables
    ]
    if sheet is None and not _are_one_table(exports):
        raise _several(name, tables, 'Choose with --sheet, by name or by a pattern with "*".')
    pairs = zip(exports, tables, strict=True)
    return [part for export, table in pairs for part in _by_level(export, table.levels)]


def read_population(source: Source, column: Roles = None) -> list[Export]:
    """Tables of those at risk. A column of populations is the count, and need not be whole."""
    # A role such as population=ignore is meant for the events' file.
    others = {
        name: role
        for name, role in (column or {}).items()
        if roles.role_named(role) != Role.IGNORE or not AT_RISK.fullmatch(words(name.strip("*")))
    }
    if isinstance(source, pd.DataFrame):
        source = Grid.from_frame("The population", source)
    return read_exports(source, None, others, at_risk=True)


def refuse_unknown_columns(column: Roles, exports: Sequence[Export]) -> None:
    """Each name or pattern that is given a role must match a column of some file."""
    known = [name for export in exports for name in (*export.roles, *export.variables)]
    # Headings that were all times have left no variable of this name.
    known += [CATEGORY] * any(export.time for export in exports)
    for pattern in column or {}:
        if not any(matches(name, pattern) for name in known):
            raise unknown_name("column", pattern, known)


def implied_laws(exports: Sequence[Export]) -> dict[str, Export]:
    """The laws that files imply, each with a file that does.

    One file may show more of a law than another, such as that its zeros are never hidden.
    """
    laws = {export.noise: export for export in exports if export.noise}
    return {x: y for x, y in laws.items() if not any(law.startswith(f"{x},") for law in laws)}


def _find_tables(source: Source, sheet: str | None) -> tuple[str, list[Table]]:
    if isinstance(source, pd.DataFrame):
        source = Grid.from_frame("The data frame", source)
    name = source.name if isinstance(source, Grid) else str(source)
    grids = [source] if isinstance(source, Grid) else read_grids(Path(source), sheet)
    tables = _choose([grid for grid in grids if len(grid)])
    if not tables:
        raise NestcountError(
            f"{name} holds no table of counts. It needs a header row, then rows with an area id "
            "first and its counts after it, separated by commas, semicolons or tabs."
        )
    for table in tables:
        if table.choose:
            table.choose(sheet)
    if len(tables) < len(grids):
        tables[0].notes.append(f"of {len(grids)} sheets or files, {_parts(name, tables)} was read.")
    if len(tables) > 1 and _are_wafers(tables):
        tables[0].wafers += [x for table in tables[1:] for x in (table, *table.wafers)]
        return name, tables[:1]
    return name, tables


def _choose(grids: list[Grid]) -> list[Table]:
    """An agency's own layout beats an edited export, which beats a plain table."""
    tables, others = [], []
    for grid in grids:
        if table := agencies.recognise(grid):
            tables.append(table)
            continue
        grid, publisher = agencies.attribute(grid)
        if grid.has_values.any() and (table := find_stacked(grid)):
            table.publisher = publisher
            tables.append(table)
        elif grid.has_values.any():
            others.append((grid, publisher))
    edited = [pair for pair in others if mentions_tablebuilder(pair[0])]
    for grid, publisher in [] if tables else edited or others:
        tables.append(find_flat(grid))
        tables[-1].publisher = publisher
    return tables


def _are_wafers(tables: list[Table]) -> bool:
    """A workbook gives each wafer a sheet."""
    blocks = [block for table in tables for block in (table, *table.wafers)]
    firsts = [x.columns[0] for x in blocks if x.stacked and x.columns[0].position < 0]
    wafers = {word for column in firsts for word in column.distinct}
    return len(wafers) == len(blocks) and len({tuple(variable_names(x)) for x in tables}) == 1


def _export(
    name: str, table: Table, source: Source, column: Roles, at_risk: bool = False
) -> Export:
    chosen = {heading: roles.role_named(role) for heading, role in (column or {}).items()}
    if roles.has_areas_across(table, chosen):
        chosen[CATEGORY] = Role.AREA
    blocks = [table, *table.wafers]
    footnotes.refuse_truncation(table)
    sentences = [] if table.publisher.noise else footnotes.sentences(table)
    for block in blocks:
        footnotes.read_legend(block, sentences)
        roles.assign(block, chosen, at_risk)
        footnotes.read_rules(block, sentences)
    footnotes.refuse_other_measures(table)
    export = long_cells(name, blocks, whole=not at_risk)
    variables = export.variables
    if table.kinds_of_area and table.areas:
        table.kinds_of_area.respell(lambda kind: f"level {kind}" if kind.isdecimal() else kind)
        table.levels = table.areas[0].beside(table.kinds_of_area)

    known = _known_roles(table, variables, chosen)
    labels = {x: export.cells[x].cat.categories.tolist() for x in variables if x not in known}
    areas = [x.name for x in table.areas] or [x for x in known if known[x] in PLACES]
    wide = table.areas and table.areas[0].is_unique and not table.long
    export = replace(
        export,
        **table.publisher._replace(credit=footnotes.credit(table))._asdict(),
        geographies=tuple(x for x in areas or exported_areas(labels) if x in variables),
        place_names=table.place_names(),
        counting=footnotes.counting(table),
        plain_labels=table.plain_labels,
        implied=tuple(areas[1:]) if wide else (),
        date=table.date or times.date_in(table.title, table.footer, not table.from_tablebuilder),
        table=table.key,
    )
    export = _with_population_rows(export, chosen)
    export = times.with_times(australia.with_variables(australia.with_law(export), source), known)
    notes = tuple(f"{name}: {note}" for note in footnotes.notes(table, export))
    return replace(
        export,
        notes=(*notes, *export.notes),
        roles=_roles(table, export, variables) | dict(export.roles),
    )


def _with_population_rows(export: Export, chosen: Mapping[str, Role]) -> Export:
    """A long table may list its population as one more label, beside its events."""
    wanted = [name for name, role in chosen.items() if role == Role.POPULATION]
    for name in export.variables if wanted and export.population is None else ():
        labels = [x for x in export.cells[name].cat.categories if fold(x) in map(fold, wanted)]
        people = export.cells[name].isin(labels[:1]).to_numpy()
        if people.any() and not people.all():
            others = [other for other in export.variables if other != name]
            rows = export.cells.groupby(others, observed=True).ngroup().to_numpy()
            sizes = np.full(rows.max() + 1, np.nan)
            sizes[rows[people]] = export.cells[COUNT][people].replace(HIDDEN, np.nan)
            role = {labels[0]: str(Role.POPULATION)}
            return replace(export, population=sizes[rows], roles=role).take(~people)
    return export


def _known_roles(
    table: Table, variables: Sequence[str], chosen: Mapping[str, Role]
) -> dict[str, Role]:
    """The variables whose roles are settled. One across the header is named in full, if at all."""
    across = [name for name in variables if name in table.having(Role.COUNT)[0].classes]
    known = {x: role for x in across for y, role in chosen.items() if fold(x) == fold(y)}
    for name, role in known.items():
        if role not in (*PLACES, Role.VARIABLE, Role.TIME):
            raise table.error(f"{name!r} runs across the header, so its role cannot be {role}.")
    said = [x for x in table.columns if roles.chosen_role(x.heading, chosen) == Role.VARIABLE]
    return known | {x.name: x.role for x in (*table.having(Role.TIME, *PLACES), *said) if x.role}


def _roles(table: Table, export: Export, variables: Sequence[str]) -> dict[str, str]:
    """Each column's role, and that of each variable that runs across the header."""

    def role_of(name: str) -> Role:
        if name in export.geographies:
            return Role.AREA
        timed = name == export.time or (name in variables and name not in export.variables)
        return Role.TIME if timed and (export.time or export.date) else Role.VARIABLE

    found = {
        x.heading: x.role if x.role not in (None, Role.VARIABLE) else role_of(x.name)
        for x in table.columns
    }
    names = {column.name for column in table.columns}
    across = [x for x in variables if x not in names and (table.stacked or x in export.variables)]
    return {name: str(role) for name, role in (found | {x: role_of(x) for x in across}).items()}


def _are_one_table(exports: Sequence[Export]) -> bool:
    """Whether the agency says so, or all have the same labels, for different areas or times."""
    if len(exports) == 1 or all(export.table for export in exports):
        return len({export.table for export in exports}) == 1
    labels, ids = set(), list[tuple[str, str]]()
    for export in exports:
        areas = export.geographies or export.variables[:1]
        others = [export.cells[name] for name in export.variables if name not in areas]
        labels.add(tuple(frozenset(column.cat.categories) for column in others))
        ids += [(x, export.date) for x in export.cells[areas[0]].cat.categories if x != TOTAL]
    return len(labels) == 1 and len(set(ids)) == len(ids)


def _by_level(export: Export, levels: Mapping[str, str]) -> list[Export]:
    """A table for each level, under its name. The Total row goes with that of fewest areas."""
    if not levels or not export.geographies:
        return [export]
    heading, groups = export.geographies[0], dict[str, list[str]]()
    distinct = list(dict.fromkeys(filter(None, levels.values())))
    spelt = dict(zip(distinct, first_spellings(distinct), strict=True))
    for area in export.cells[heading].cat.categories.drop(TOTAL, errors="ignore"):
        groups.setdefault(spelt.get(levels.get(area, ""), heading), []).append(area)
    if len(groups) < 2:
        return [_renamed(export, heading, next(iter(groups), heading))]
    min(groups.values(), key=len).append(TOTAL)
    parts = {x: export.take(export.cells[heading].isin(y).to_numpy()) for x, y in groups.items()}
    return [_renamed(replace(y, name=f"{y.name} [{x}]"), heading, x) for x, y in parts.items()]


def _renamed(export: Export, heading: str, level: str) -> Export:
    """Agencies head the areas of every level alike, as "geography" or "GEO_ID"."""
    if level in export.cells:
        return export
    new = {heading: level}
    return replace(
        export,
        variables=tuple(new.get(name, name) for name in export.variables),
        cells=export.cells.rename(columns=new),
        geographies=(level, *export.geographies[1:]),
        place_names={new.get(name, name): names for name, names in export.place_names.items()},
    )


def _several(name: str, tables: list[Table], remedy: str) -> NestcountError:
    return NestcountError(f"{name} holds several tables: {_parts(name, tables)}. {remedy}")


def _parts(name: str, tables: list[Table]) -> str:
    parts = [table.grid.name.removeprefix(f"{name} ") for table in tables]
    more = f" and {len(parts) - _MOST_LISTED} more" if len(parts) > _MOST_LISTED else ""
    return ", ".join(parts[:_MOST_LISTED]) + more
