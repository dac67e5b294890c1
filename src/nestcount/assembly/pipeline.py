"""From a user's files to a study: of published tables, or of a noise-free truth."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nestcount.assembly import inputs
from nestcount.assembly.area_table import area_tables
from nestcount.assembly.bounds import with_bounds
from nestcount.assembly.checks import law, readings
from nestcount.assembly.checks.levels import check_levels
from nestcount.assembly.checks.sums import laws_in
from nestcount.assembly.geography import rows
from nestcount.assembly.geography.areas_file import read_areas
from nestcount.assembly.geography.attributes import (
    build_areas,
    describe_ground,
    refuse_repeated_rows,
)
from nestcount.assembly.geography.gazetteer import Gazetteer, level_name
from nestcount.assembly.geography.join import read_all_areas
from nestcount.assembly.geography.units import Hierarchy, lay_out, require_nested
from nestcount.assembly.inputs import Source
from nestcount.assembly.labels.columns import relate_columns
from nestcount.assembly.labels.selection import select_labels, times_apart
from nestcount.assembly.population import from_columns, from_fit, from_tables, with_population
from nestcount.assembly.splitting import note_split
from nestcount.noise.spec import parse_noise
from nestcount.readers import read_population
from nestcount.study.errors import NestcountError
from nestcount.study.queries import Queries
from nestcount.study.tables import Study, Tables


def assemble(
    tables: Sequence[Source],
    areas: Source | Sequence[Source] | None = None,
    covariates: Sequence[str] = (),
    *,
    sheet: str | None = None,
    noise: str | None = None,
    where: Mapping[str, str] | None = None,
    class_tables: Mapping[str, Path] | None = None,
    weight: str | None = None,
    keep: Sequence[str] = (),
    drop: Sequence[str] = (),
    categories: Source | None = None,
    bounds: Source | None = None,
    split_by: str | None = None,
    column: Mapping[str, str] | None = None,
    time: Sequence[str] = (),
    population: Source | Study | None = None,
) -> Study:
    """Join published tables, given in any order, into one study.

    Each of `areas` is a boundary file, or a table with a column of ids per geography. `covariates`,
    `weight` and `split_by` name their columns, and `where` picks their rows by value. Each of
    `class_tables` makes a categorical covariate. The tables are checked against each other under
    `noise`, by default the law that they show.
    """
    # The files, each as a table with a row per area.
    people = [] if isinstance(population, Study | None) else read_population(population, column)
    exports = inputs.read_tables(tables, sheet, column, people)
    notes = [note for export in exports for note in export.notes]
    areas = [areas] if isinstance(areas, str | Path | pd.DataFrame) else areas or []
    file = read_all_areas(areas, where, weight, notes)
    gazetteer = None if file is None else Gazetteer.of(file.name, file.rows)
    given = [table for export in exports for table in area_tables(export, gazetteer, notes)]
    by_area = select_labels(given, keep, drop, notes)

    # The noise law, under which all else is checked.
    name = law.choose_law(noise, exports, *law.evidence_in(by_area), notes)
    scheme, assumed = parse_noise(name), not noise
    by_area = [law.without_codes(table, scheme, notes) for table in by_area]

    # What the rows and the columns mean.
    laws = laws_in(scheme)
    by_area = [x for table in by_area for x in rows.by_level(table, gazetteer, laws, drop, notes)]
    by_area = rows.without_rows(by_area, drop, given, gazetteer, notes)
    law.check_values(map(law.Cells.of, by_area), scheme, notes, assumed)
    time, population_time = times_apart(time, population)
    columns = relate_columns(by_area, notes, noise=scheme, overrides=categories, time=time)
    by_area = readings.without_added_totals(columns.tables, columns.queries, scheme, notes)

    # The levels, and the units that they cut the ground into.
    layout = lay_out(by_area, columns.queries, file, gazetteer, split_by, notes)
    ground = describe_ground(layout, covariates, class_tables or {}, weight, notes)

    # Every cell in its place, and checked against the rest.
    published = readings.fill_tables(ground.areas, columns.queries, layout, scheme, notes)
    published = check_levels(published, layout, scheme, columns.labels, notes)
    published = readings.with_total_rows(published, layout, scheme, notes)
    law.check_spread(published, scheme, notes, assumed)
    published = readings.without_added_cells(published, scheme, notes)
    published = with_bounds(published, bounds, columns.labels, notes)
    law.require_possible(published, scheme, notes)
    if layout.split_by:
        note_split(published, layout.split_by, notes)

    # Those at risk, if the counts are events.
    if isinstance(population, Study):
        at_risk = from_fit(population, columns, notes)
    elif people:
        at_risk = from_tables(people, columns, layout.gazetteer, population_time, notes)
    else:
        at_risk = from_columns(published, layout.placed, notes)
    published = with_population(published, at_risk, layout, notes)

    sources = [*tables, *areas, *(class_tables or {}).values(), categories, population]
    sources += [] if any(each.private for each in published.bounds) else [bounds]
    return Study(
        published,
        ground.geometry,
        name,
        inputs.said_once(notes, sources, (export.name for export in exports)),
        inputs.credit(exports, layout.file),
        inputs.input_hashes(sources),
        columns.labels,
        "; ".join(dict.fromkeys(table.counting for table in by_area if table.counting)),
        ground.lookup,
    )


def read_truth(
    path: Path | pd.DataFrame,
    levels: Sequence[str],
    categories: Sequence[str],
    covariates: Sequence[str] = (),
) -> tuple[Study, NDArray]:
    """A study with every cell present and exact, and its `counts[area, category]`.

    The table is an areas file with a column of counts for each category. `levels` names its
    columns of ids, in any order.
    """
    if not levels:
        raise NestcountError("There are no levels. Name at least one column of area ids.")
    queries = Queries.of(categories)
    file = read_areas(path)
    rows = pd.DataFrame({level_name(level): file.rows[file.column(level)] for level in levels})
    rows = rows[sorted(rows, key=lambda level: -rows[level].nunique())]
    require_nested(file.name, rows)
    refuse_repeated_rows(file.name, rows.iloc[:, 0])
    notes: list[str] = []
    areas, geometry, _ = build_areas(Hierarchy(rows, rows[[]]), file, covariates, {}, notes)

    order = pd.Index(rows.iloc[:, 0]).get_indexer(areas.levels[0].ids)
    counts = np.column_stack([file.counts(file.column(x)) for x in categories])[order].astype(
        np.int32
    )
    values = tuple(level.sum(queries.answer(counts)).astype(float) for level in areas.levels)
    said, hashes = inputs.said_once(notes, [path]), inputs.input_hashes([path])
    return Study(Tables(areas, queries, values), geometry, "exact", said, "", hashes), counts
