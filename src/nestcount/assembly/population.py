"""Those at risk of a study's events: from a table, a column of the events' file, or another fit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from nestcount.assembly.area_table import area_tables
from nestcount.assembly.geography import rows
from nestcount.assembly.geography.areas_file import shares
from nestcount.assembly.geography.codes import parent_codes
from nestcount.assembly.geography.gazetteer import Gazetteer, Placed
from nestcount.assembly.geography.units import Hierarchy, Layout, lies_within
from nestcount.assembly.labels.columns import Columns
from nestcount.assembly.labels.strata import population_columns, strata
from nestcount.noise.spec import parse_law
from nestcount.readers import Export, standards
from nestcount.readers.headings import edition, rival_editions
from nestcount.readers.words import counted, some
from nestcount.study.errors import NestcountError
from nestcount.study.queries import Queries
from nestcount.study.tables import HIDDEN, Study, Tables
from nestcount.study.variables import TIME, Population

# Under this law a population's rows are compared, as its own is not known.
_ROUGH_LAW = "gaussian:2"
# Draws of each gap in a population, and the variance of its log where no known cells show it.
_IMPUTATIONS, _UNKNOWN_VARIANCE = 40, 0.25


class AtRisk(NamedTuple):
    """`counts[draw, row, stratum]` of one source, and its rows' `ids`, finest level first."""

    name: str
    ids: pd.DataFrame
    counts: NDArray
    stratum: NDArray
    date: str = ""
    # Whether an area without a row has nobody, rather than lying outside a fit.
    complete: bool = True


def from_fit(study: Study, events: Columns, notes: list[str]) -> list[AtRisk]:
    """Another fit's draws, in the events' strata."""
    tables = study.tables
    members, stratum = strata(events, Columns(tables.queries, [], {}), notes)
    assert tables.population is not None
    notes += study.notes
    counts = np.stack([draw @ members.T for draw in tables.population.counts])
    return [AtRisk("The population's fit", tables.areas.nesting(), counts, stratum, complete=False)]


def from_tables(
    exports: Sequence[Export],
    events: Columns,
    gazetteer: Gazetteer | None,
    time: Sequence[str],
    notes: list[str],
) -> list[AtRisk]:
    """The population in the events' strata, at each level that it has, finest first."""
    given, laws = [], [parse_law(_ROUGH_LAW)]
    for table in (x for export in exports for x in area_tables(export, gazetteer, [])):
        # A hidden population is too small to have a rate, and a negative one is a code.
        values = table.values.replace(HIDDEN, 0)
        table = replace(table, values=values.mask(values < 0))
        given += rows.by_level(table, gazetteer, laws, (), notes)
    found, stratum = population_columns(events, given, notes, time)
    return [
        AtRisk(x.name, x.area_columns(), x.values.to_numpy(float)[None], stratum, x.date)
        for x in sorted(found, key=lambda table: -len(table.labels))
    ]


def from_columns(tables: Tables, placed: Sequence[Placed], notes: list[str]) -> list[AtRisk]:
    """The population that the events' own files give, at each level, finest first."""
    given = [part for part in placed if part.table.population is not None]
    if not given:
        return []
    frames: dict[str, pd.DataFrame] = {}
    for table, level, ids in sorted(given, key=lambda part: tables.areas.index(part.level)):
        own = pd.DataFrame(table.population).set_axis(ids).loc[ids.notna().to_numpy()]
        frames[level] = frames.get(level, own).combine_first(own)[own.columns]
    # Each year's boundaries have their own. Any other coarser level only repeats the finest.
    rivals = rival_editions(frames)
    levels = [x for number, x in enumerate(frames) if not number or edition(x) in rivals]
    stacked = np.vstack([frames[level].to_numpy(float) for level in levels])
    columns, stratum = _strata(stacked, tables.queries)
    if len(columns) < len(stratum):
        notes.append("The population is not given by category, so some share their people at risk.")
    name = given[0].table.name
    counts = {x: _imputed(frames[x].to_numpy(float)[:, columns], name, notes) for x in levels}
    return [AtRisk(name, frames[x].index.to_frame(name=x), counts[x], stratum) for x in levels]


def with_population(
    tables: Tables, sources: Sequence[AtRisk], layout: Layout, notes: list[str]
) -> Tables:
    """The tables with a population for each unit."""
    if not sources:
        return tables
    name, _, first, stratum, *_ = sources[0]
    units = pd.Index(tables.areas.levels[0].ids, dtype=object)
    counts = np.full((max(len(x.counts) for x in sources), len(units), first.shape[2]), np.nan)
    file, gazetteer, _, hierarchy, *_ = layout
    sizes = pd.Series(1.0, gazetteer.rows.index) if file is None else file.sizes()
    if hierarchy.in_pieces:
        gazetteer = gazetteer.with_level(str(hierarchy.units.name), hierarchy.units)
    divisions = [_division(x, gazetteer, hierarchy, sizes, units, notes) for x in sources]
    for source, division in zip(sources, divisions, strict=True):
        if division is not None:
            own = np.stack([division @ draw for draw in source.counts])
            own[:, np.diff(division.indptr) == 0] = np.nan
            counts = np.where(np.isnan(counts), own, counts)
    if all(division is None for division in divisions):
        raise NestcountError(
            f"{name} has areas ({some(sources[0].ids.iloc[:, 0])}) not known to lie within those "
            f"of the events ({some(units)}). Give a population for the same areas or smaller ones, "
            "with an areas file (--areas) that has a column for both."
        )
    _check_missing(tables, np.isnan(counts[0]), stratum, name)
    population = Population(np.nan_to_num(counts), stratum)
    first_time = tables.queries.time_of_query[: len(stratum)] == 0
    people = population.counts.mean(axis=0)[:, np.unique(stratum[first_time])].sum()
    when = "" if tables.queries.time is None else f" in {tables.queries.time.values[0]}"
    notes.append(f"The counts are events. {name} puts {people:,.0f} at risk{when}.")
    _note_events_without_people(tables, population, notes)
    return replace(tables, population=population)


def _strata(population: NDArray, queries: Queries) -> tuple[NDArray, NDArray]:
    """Each stratum's query, and each category's stratum, given `population[area, query]`.

    A category takes the smallest query that holds it and has a population. Values of a variable
    share theirs if it is the same for each in every area, as it is for causes of death.
    """
    known, size = ~np.isnan(population).all(axis=0), len(queries.categories)
    query = np.where(known[:size], np.arange(size), -1)
    for each in size + np.argsort(queries.members.sum(axis=1)[size:], kind="stable"):
        if known[each] and (query[own := queries.categories_of(each)] < 0).all():
            query[own] = each
    _, kind = np.unique(np.nan_to_num(population, nan=-1), axis=1, return_inverse=True)
    cells = pd.DataFrame({x.name: x.of_category for x in queries.variables}).assign(**{"": 0})
    for variable in (x.name for x in queries.variables if x.name != TIME):
        others = cells.drop(columns=variable)
        groups = others.groupby(list(others)).ngroup()
        kinds = pd.Series(kind.ravel()[query]).where(query >= 0).groupby(groups)
        if kinds.nunique().max() == 1 and kinds.count().max() > 1:
            cells, query = others, pd.Series(query).groupby(groups).transform("max").to_numpy()
    stratum, columns = pd.factorize(np.where(query < 0, np.arange(size), query))
    return columns, stratum


def _imputed(counts: NDArray, name: str, notes: list[str]) -> NDArray:
    """`[draw, area, stratum]`. A gap is drawn around the area's size times the stratum's share.

    The draws are log-normal, and scatter as the known cells do around the same product.
    """
    given = ~np.isnan(counts)
    if not (gaps := ~given & given.any(axis=0) & given.any(axis=1, keepdims=True)).any():
        return counts[None]
    notes.append(
        f"{name} has no population in {counted(gaps.sum(), 'cell')}. It is estimated from the rest "
        "of the area's, and the intervals of risks allow for the error in that."
    )
    shown, sizes = np.nan_to_num(counts), np.ones(len(counts))
    for _ in range(20):
        parts = shown.sum(axis=0) / (sizes @ given).clip(1e-9)
        sizes = shown.sum(axis=1) / (given @ parts).clip(1e-9)
    expected, known = np.outer(sizes, parts), shown > 0
    errors = np.log(shown[known] / expected[known])
    freedom = known.sum() - known.any(axis=0).sum() - known.any(axis=1).sum() + 1
    variance = (errors**2).sum() / freedom if freedom > 0 else _UNKNOWN_VARIANCE
    # The area's size is itself estimated, from its known cells.
    spread = np.sqrt(variance * (1 + 1 / known.sum(axis=1).clip(1)))[np.nonzero(gaps)[0]]
    normal = np.random.default_rng(0).standard_normal((_IMPUTATIONS, len(spread)))
    factors, draws = np.exp(spread * normal), np.repeat(counts[None], _IMPUTATIONS, axis=0)
    draws[:, gaps] = expected[gaps] * factors / factors.mean(axis=0)
    return draws


def _division(
    source: AtRisk,
    gazetteer: Gazetteer,
    hierarchy: Hierarchy,
    sizes: pd.Series,
    units: pd.Index,
    notes: list[str],
) -> sparse.csr_array | None:
    """`[unit, row]`: the part of each of the source's rows that lies in each unit."""
    if (found := _fine_enough(source, gazetteer, hierarchy)) is None:
        return None
    level, ids = found
    ground = pd.DataFrame({"id": gazetteer.ids(level), "unit": hierarchy.units, "size": sizes})
    ground["part"] = shares(ground["size"].fillna(0), ground["id"])
    ground = ground.dropna(subset=["id", "unit"])
    absent = ground[~ground["id"].isin(ids)]
    if not source.complete:
        ground = ground[~ground["unit"].isin(absent["unit"])]
    elif len(empty := absent["id"].unique()):
        notes.append(
            f"{source.name} lists nobody in {counted(len(empty), 'area')} ({some(empty)})."
        )
    pairs = ground.merge(pd.DataFrame({"id": ids.to_numpy(), "row": np.arange(len(ids))}))
    entries = pairs["part"], (units.get_indexer(pairs["unit"]), pairs["row"])
    return sparse.csr_array(entries, shape=(len(units), len(ids)))


def _fine_enough(
    source: AtRisk, gazetteer: Gazetteer, hierarchy: Hierarchy
) -> tuple[str, pd.Series] | None:
    """A level of the gazetteer that is as fine as the events', and each row's area in it."""
    ids = source.ids
    dated = [
        x for x in hierarchy.nesting if x in gazetteer.levels and edition(x) in gazetteer.rivals
    ]
    years = {edition(level): level for level in reversed(dated)}
    finest = pd.DataFrame({x: gazetteer.ids(x) for x in (*hierarchy.cutting, *years.values())})
    for header, labels in ids.items():
        if level := gazetteer.level_of(str(header), list(labels.dropna().unique()), source.date):
            both = finest.assign(**{level: gazetteer.ids(level)})
            if any(lies_within(both, level, own) for own in finest):
                return level, gazetteer.find(level, list(labels.fillna("")))
    # Smaller areas than any that is known may have codes that begin with those of the events'.
    header, level = str(ids.columns[0]), hierarchy.cutting[0]
    codes = ids.iloc[:, :1].set_axis([standards.geography_named(header) or header], axis=1)
    parents = parent_codes(codes, level, int(finest[level].str.len().max()))
    found = gazetteer.find(level, list(parents.fillna("")))
    return (level, found) if found.notna().any() else None


def _check_missing(tables: Tables, missing: NDArray, stratum: NDArray, name: str) -> None:
    """Refuse events whose population is unknown, unless it is everywhere, as for `Not stated`."""
    if missing.all():
        raise NestcountError(f"{name} gives no population for any of the study's areas.")
    missing = (missing & ~missing.all(axis=0))[:, stratum]
    for level, values in tables.measurements:
        absent = tables.areas.levels[level].sum(tables.queries.answer(~missing * 1)) == 0
        for area, query in np.argwhere(absent & _may_have_events(values))[:1]:
            raise NestcountError(
                f"{tables.describe_cell(level, area, query)} has events, but {name} gives no "
                "population for it. Add one there, which may be 0, or delete these events' rows."
            )


def _may_have_events(values: NDArray) -> NDArray:
    return (values > 0) | (values == HIDDEN)


def _note_events_without_people(tables: Tables, population: Population, notes: list[str]) -> None:
    people = tables.queries.answer(population.counts.mean(axis=0)[:, population.stratum])
    for level, values in tables.measurements:
        at_risk = tables.areas.levels[level].sum(people)
        if (values > at_risk).sum() > (values > 0).sum() / 2:
            notes.append("Most cells have more events than people. Check the population's units.")
        if len(cells := np.argwhere((at_risk == 0) & _may_have_events(values))):
            notes.append(
                f"The population is 0 or unknown in {counted(len(cells), 'cell')} that may have "
                f"events, such as {tables.describe_cell(level, *cells[0])}. Their events count "
                "toward the totals, but they have no rate."
            )
            return
