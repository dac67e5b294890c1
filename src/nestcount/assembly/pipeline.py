"""From a user's files to a study."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from nestcount.assembly import inputs
from nestcount.assembly.area_table import area_tables
from nestcount.assembly.bounds import with_bounds
from nestcount.assembly.checks import derived, law, readings
from nestcount.assembly.checks.levels import check_levels
from nestcount.assembly.checks.sums import laws_in
from nestcount.assembly.geography import rows
from nestcount.assembly.geography.attributes import describe_ground
from nestcount.assembly.geography.gazetteer import Gazetteer
from nestcount.assembly.geography.join import read_all_areas
from nestcount.assembly.geography.units import lay_out
from nestcount.assembly.inputs import Source
from nestcount.assembly.labels.columns import relate_columns
from nestcount.assembly.labels.patterns import select_labels
from nestcount.assembly.labels.times import times_apart
from nestcount.assembly.population import from_columns, read_at_risk, with_population
from nestcount.assembly.splitting import note_split
from nestcount.noise.spec import parse_noise
from nestcount.study.tables import Study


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
    exports = inputs.read_tables(tables, sheet, column)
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
    by_area = derived.without_added_totals(columns.tables, columns.queries, scheme, notes)

    # The levels, and the units that they cut the ground into.
    layout = lay_out(by_area, columns.queries, file, gazetteer, split_by, notes)
    ground = describe_ground(layout, covariates, class_tables or {}, weight, notes)

    # Every cell in its place, and checked against the rest.
    published = readings.fill_tables(ground.areas, columns.queries, layout, scheme, notes)
    published = check_levels(published, layout, scheme, columns.labels, notes)
    published = readings.with_total_rows(published, layout, scheme, notes)
    law.check_spread(published, scheme, notes, assumed)
    published = derived.without_added_cells(published, scheme, notes)
    published = with_bounds(published, bounds, columns.labels, notes)
    law.require_possible(published, scheme, notes)
    if layout.split_by:
        note_split(published, layout.split_by, notes)

    # Those at risk, if the counts are events.
    if population is None:
        at_risk = from_columns(published, layout.placed, notes)
    else:
        at_risk = read_at_risk(
            population, columns, layout.gazetteer, column, population_time, notes
        )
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
