"""Giving every table the same columns: the categories, their subtotals and the total."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nestcount.assembly.area_table import AreaTable
from nestcount.assembly.checks.sums import laws_in
from nestcount.assembly.labels.categories import Categories
from nestcount.assembly.labels.category_file import read_overrides, with_overrides
from nestcount.assembly.labels.explanation import (
    refusal_of_doubt,
    refusal_with_remedies,
    relation_notes,
)
from nestcount.assembly.labels.inference import infer_categories, require_one_counting
from nestcount.assembly.labels.published import (
    Column,
    Labels,
    UnrelatedLabels,
    gather_columns,
    grouped,
    label_names,
)
from nestcount.assembly.labels.selection import Times, choose_times, every_time, span_name
from nestcount.noise.scheme import Noise
from nestcount.study.queries import TOTAL, Queries
from nestcount.study.tables import HIDDEN
from nestcount.study.variables import CATEGORY, SEPARATOR, TIME, Variable


class Columns(NamedTuple):
    """Each of `tables` has a column per query. `labels` gives each published label's categories.

    Where columns of one file disagree about one query, the file gives several tables. `times` are
    those that the tables show, if any, and `filters` the variables that have a single value.
    """

    queries: Queries
    tables: list[AreaTable]
    labels: Labels
    times: Times = ()
    filters: Sequence[Variable] = ()


def relate_columns(
    tables: Sequence[AreaTable],
    notes: list[str],
    *,
    noise: Noise,
    overrides: Path | pd.DataFrame | None = None,
    time: Sequence[str] = (),
) -> Columns:
    """The tables come back in order, without any that has none of the chosen times."""
    tables = choose_times(_declared_alike(tables), time, notes)
    columns = gather_columns(tables, laws_in(noise))
    found = _understood(columns, overrides)
    notes += relation_notes(found)
    times = every_time(tables) or [""]
    if times[1:]:
        notes.append(f"The {len(times):,} times, {span_name(tuple(times))}, are kept apart.")
    queries, query_of, labels = _queries(found, times)
    by_table = grouped(columns, lambda column: column.table)
    arranged = [x for table in tables for x in _arranged(by_table[table], query_of, queries)]
    return Columns(queries, arranged, labels, tuple(filter(None, times)), found.filters)


def _declared_alike(tables: Sequence[AreaTable]) -> list[AreaTable]:
    """A file whose headings another file explains takes that one's variables."""
    explained = {
        table.aliases[label]: (table.variables, parts)
        for table in tables
        for label, parts in zip(table.column_labels(), table.values.columns, strict=True)
        if label in table.aliases and not table.time
    }
    result = []
    for table in tables:
        found = [explained[label] for label in table.column_labels() if label in explained]
        if not table.aliases and not table.time and len(found) == table.values.shape[1]:
            labels = pd.Index([parts for _, parts in found], tupleize_cols=False)
            frames = {name: x.set_axis(labels, axis=1) for name, x in table.frames().items()}
            table = replace(table, variables=found[0][0], **frames)
        result.append(table)
    return result


def _understood(columns: Sequence[Column], overrides: Path | pd.DataFrame | None) -> Categories:
    given = {} if overrides is None else read_overrides(overrides, columns)
    try:
        require_one_counting(columns)
        found = with_overrides(columns, given) if given else infer_categories(columns)
    except UnrelatedLabels as refusal:
        raise refusal_with_remedies(refusal, columns, given) from None
    if found.doubts:
        raise refusal_of_doubt(found, columns)
    return found


def _queries(found: Categories, times: list[str]) -> tuple[Queries, dict[Column, int], Labels]:
    """The queries, each column's, and each label's categories. Every time has every subtotal."""

    def dated(when: Times, name: str) -> str:
        return f"{span_name(when)}{SEPARATOR}{name}" if times[1:] else name

    def held(when: Times, members: frozenset[int]) -> tuple[str, ...]:
        return tuple(dated((x,), found.names[at]) for x in when for at in sorted(members))

    everyone, label_of = frozenset(range(len(found.names))), label_names(found.members)
    names = {frozenset([number]): name for number, name in enumerate(found.names)}
    names.setdefault(everyone, TOTAL)
    for column, members in found.members.items():
        names.setdefault(members, label_of[column])
    sums = {own: name for own, name in names.items() if 1 < len(own) < len(everyone)}
    sums |= {everyone: TOTAL} if times[1:] else {}
    subtotals = {dated((x,), name): held((x,), own) for x in times for own, name in sums.items()}
    headings, labels = {}, {}
    for column, members in found.members.items():
        own = held(column.times, members)
        headings[column] = dated(column.times, names[members])
        if column.times[1:]:
            if len(own) == len(times) * len(everyone):
                headings[column] = TOTAL
            else:
                subtotals[headings[column]] = own
        labels[dated(column.times, label_of[column])] = own
    for column in (column for column in found.members if column.alias):
        labels.setdefault(column.alias or "", labels[dated(column.times, label_of[column])])
    queries = Queries.of(held(tuple(times), everyone), subtotals, _variables(found, times))
    numbers = {name: number for number, name in enumerate(queries.names)}
    return queries, {column: numbers[name] for column, name in headings.items()}, labels


def _variables(found: Categories, times: list[str]) -> Sequence[Variable]:
    if not times[1:]:
        return found.variables
    own = found.variables or [Variable.of(CATEGORY, found.names)]
    time = Variable(TIME, tuple(times), np.repeat(np.arange(len(times)), len(found.names)))
    return [time, *(replace(x, of_category=np.tile(x.of_category, len(times))) for x in own)]


def _arranged(
    columns: list[Column], query_of: Mapping[Column, int], queries: Queries
) -> list[AreaTable]:
    """A column that repeats a query fills its gaps. Where it differs, it is another reading."""
    table = columns[0].table
    row = np.full(len(columns), np.nan) if table.total_row is None else table.total_row
    cells = {name: np.vstack([frame, row]) for name, frame in table.frames().items()}
    shape = len(table.values) + 1, len(queries)
    readings: list[dict[str, NDArray]] = []
    for column in columns:
        own, query = cells["values"][:, column.position], query_of[column]
        left = ~np.isnan(own)
        for number in count():
            if number == len(readings):
                readings.append({name: np.full(shape, np.nan) for name in cells})
            known = readings[number]["values"][:, query]
            free = left & (np.isnan(known) | (known == HIDDEN) & (own != HIDDEN))
            left &= ~free & (own != known) & (own != HIDDEN)
            for name, source in cells.items():
                readings[number][name][free, query] = source[free, column.position]
            if not left.any():
                break
    index, names = table.values.index, pd.Index(queries.names)
    return [
        replace(
            table,
            total_row=None if np.isnan(each["values"][-1]).all() else each["values"][-1],
            **{name: pd.DataFrame(array[:-1], index, names) for name, array in each.items()},
        )
        for each in readings
    ]
