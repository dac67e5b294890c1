"""The part that each column plays in a table with a single header row."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from nestcount.readers import editing, measures
from nestcount.readers.area_variables import find_areas
from nestcount.readers.code_pairs import Variable, pair_up
from nestcount.readers.column_kinds import Column, holds_labels, other_numbers
from nestcount.readers.export import CATEGORY, COUNT, TOTAL
from nestcount.readers.form import Form
from nestcount.readers.headings import Holds, is_date, names_areas, parse
from nestcount.readers.layout import Block, Layout
from nestcount.readers.words import distinct_names

_COUNTS = (COUNT, "observation", "obs_value")
_COUNTS_IF_REPEATED = ("value", "n", "freq", "anzahl", "wert")


def assign_roles(form: Form, columns: list[Column], branded: bool) -> Layout:
    """`columns` are all those that have a heading. `branded` means that TableBuilder made them."""
    columns = _areas_first(form, columns)
    grid, first = form.grid, columns[0]
    header, rows = first.header, first.rows
    if first.heading.casefold() in (*_COUNTS, TOTAL.casefold()):
        raise grid.error(header, f"the first column is {first.heading!r}. Put the area ids first.")
    labels, values, long = _labels_and_values(columns)
    if not values:
        raise grid.error(header, "no column under this header holds counts.")
    if ids := _ids_after_counts(labels, values):
        raise grid.error(
            header,
            f"the first column, {first.heading!r}, seems to hold counts, and {ids.heading!r} the "
            "area ids. Put the area ids first.",
        )
    branded = branded or (long and first.heading.casefold() == "counting")

    notes: list[str] = []
    areas: list[Variable] = []
    if branded:
        variables = [Variable(column.heading, column) for column in labels]
    else:
        values = values if long else _counts_among(values, notes)
        variables, areas = _variables(form, labels, long, notes)
        if form.areas and not areas:
            raise grid.error(header, f"the column of area ids, {form.areas!r}, is empty.")
    keyed = variables[0].codes.is_unique and not branded
    long = long or (len(values) == 1 and len(variables) > 1 and not keyed)
    block = Block(
        rows,
        range(header, header if long else header + 1),
        np.array([column.position for column in values]),
    )
    layout = Layout(
        grid,
        header,
        {variable.codes.position: variable.name or "area" for variable in variables},
        () if long else (CATEGORY,),
        (block,),
        from_tablebuilder=branded,
        notes=tuple(notes),
        geographies=tuple(variable.name or "area" for variable in areas),
        place_names={one.name: names for one in areas if (names := _names(form, one))},
        implied=tuple(variable.name for variable in variables[1:] if keyed and not long),
    )
    classes = [variable for variable in variables if variable not in (areas or variables[:1])]
    return layout if branded else _without_summaries(_spelt_out(layout, classes), classes)


def _areas_first(form: Form, columns: list[Column]) -> list[Column]:
    """Where an agency's headings say which columns hold ids and counts, their order is free."""
    if not form.areas:
        return columns

    def rank(column: Column) -> int:
        heading = parse(column.heading)
        if form.areas in (column.heading, heading.stem):
            return {Holds.CODES: 0, Holds.UNSAID: 1, Holds.NAMES: 2}[heading.holds]
        return 4 if column.heading.casefold() in _COUNTS and column is columns[0] else 3

    return sorted(columns, key=rank)


def _names(form: Form, variable: Variable) -> Mapping[str, str]:
    return variable.spelt_out() or (form.names if variable.name == form.areas else {})


def _labels_and_values(columns: list[Column]) -> tuple[list[Column], list[Column], bool]:
    """A long table has one column of counts, and all that comes before it is labels."""
    first, *others = columns
    values = [column for column in others if not holds_labels(column, first)]
    words = _COUNTS if first.is_unique else _COUNTS + _COUNTS_IF_REPEATED
    counts = [column for column in values if column.heading.casefold() in words]
    if counts and all(
        measures.is_summary(column.heading) for column in values[values.index(counts[-1]) + 1 :]
    ):
        return columns[: columns.index(counts[-1])], counts[-1:], True
    return [column for column in columns if column not in values], values, False


def _ids_after_counts(labels: list[Column], values: list[Column]) -> Column | None:
    """A column that tells the rows apart, where the first holds numbers that cannot."""
    first, *others = labels
    headed = parse(first.heading).holds != Holds.UNSAID or names_areas(first.heading)
    if headed or is_date(first.heading) or first.is_unique or not first.holds_only_numbers:
        return None
    later = [column for column in others if column.position > values[0].position]
    return next((column for column in later if column.is_unique and not column.is_coordinate), None)


def _counts_among(values: list[Column], notes: list[str]) -> list[Column]:
    others = other_numbers(values)
    names = [column.heading for column in others]
    if len(others) == len(values):
        raise values[0].grid.error(values[0].header, measures.only_summaries(names))
    notes += [measures.left_out(names)] if others else []
    return [column for column in values if column not in others]


def _variables(
    form: Form, labels: list[Column], long: bool, notes: list[str]
) -> tuple[list[Variable], list[Variable]]:
    """The table's variables, and those of them that list areas, finest first."""
    while len(labels) > 1 and labels[0].size == 1 and is_date(labels[0].heading):
        labels = labels[1:]
    first = labels[0]
    variables = [
        replace(one, name=form.areas) if one.name == f"{form.areas} code" else one
        for one in pair_up(labels)
    ]
    if variables[0].names is first and first.is_unique and not long and form.header is None:
        # A plain table's first column is its ids, though they be names.
        ids, codes = Variable(first.heading, first), variables[0].codes
        variables[:1] = [ids, Variable(codes.heading, codes)]
    areas = _areas(form, variables, long)
    if long or not (areas or variables)[0].codes.is_unique:
        return variables, areas
    kept = areas or variables[:1]
    notes += [
        f"the column {one.codes.heading!r} holds no counts and was ignored."
        for one in variables
        if one not in kept
    ]
    return [one for one in variables if one in kept], areas


def _areas(form: Form, variables: list[Variable], long: bool) -> list[Variable]:
    first, *others = variables
    others = [one for one in others if one.codes.codes.all() and not one.codes.is_coordinate]
    if first.codes.is_unique and not long:
        # Any column follows from unique ids, so only its heading can show it to be their parents.
        others = [one for one in others if names_areas(one.codes.heading)]
        others = [one for one in others if 1 < one.codes.size < first.codes.size]
    named = {one.name: one for one in [first, *others] if not is_date(one.name)}
    labels = {name: one.codes.labels for name, one in named.items()}
    return [named[name] for name in find_areas(labels, form.areas, not long)] if named else []


def _spelt_out(layout: Layout, classes: list[Variable]) -> Layout:
    """Classes go by their names, with their codes where two share a name."""
    grid = layout.grid
    for variable in classes:
        if names := distinct_names(variable.spelt_out()):
            grid = editing.respelt(grid, layout.top, variable.codes.position, names)
    return replace(layout, grid=grid)


def _without_summaries(layout: Layout, classes: list[Variable]) -> Layout:
    """A long table has medians among its rows, as a wide one has among its columns."""
    grid, block = layout.grid, layout.blocks[0]
    unwanted, names = np.zeros(len(grid), dtype=bool), []
    for variable in classes:
        codes = grid.codes[block.rows, variable.codes.position]
        summaries = [code for code in np.unique(codes) if measures.is_summary(grid.words[code])]
        unwanted[block.rows] |= np.isin(codes, summaries)
        names += list(grid.words[summaries])
    if not names:
        return layout
    if unwanted[block.rows].all():
        raise grid.error(layout.top, measures.only_summaries(names))
    rows = slice(block.rows.start, block.rows.stop - int(unwanted.sum()))
    return replace(
        layout,
        grid=grid.take(~unwanted),
        blocks=(replace(block, rows=rows),),
        notes=(*layout.notes, measures.left_out(names)),
    )
