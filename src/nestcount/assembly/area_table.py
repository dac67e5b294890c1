"""One export as a table with a row per area, whichever way it was laid out."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nestcount.assembly.geography.gazetteer import Gazetteer, geographies_of, paths
from nestcount.readers import standards
from nestcount.readers.export import Export
from nestcount.readers.words import counted
from nestcount.study.errors import NestcountError
from nestcount.study.queries import TOTAL
from nestcount.study.variables import SEPARATOR

# The frames that have an entry for each cell.
PER_CELL = ("values", "at_least", "at_most", "population")


@dataclass(frozen=True, eq=False)
class AreaTable:
    """`values` has a row per area label, and a column per tuple of labels of `variables`.

    `header` is the geography variable, and `lines` gives each area's first row in the file.
    `parents` holds, for each coarser geography in the export, finest first, the label that each
    area falls under; the labels on offer are its categories. Where areas share a name, the labels
    are paths such as `Millbrook, Aldshire`, and `own` has the name alone. `place_names[variable]`
    names the areas of a geography.

    `at_least` and `at_most` hold the ranges that marks such as `<5` state, and `population` the
    numbers at risk. They are laid out like `values`, with NaN elsewhere. `time` names the variable
    that lists times, and `date` is the time of a table that has only one. `set_aside` lists the
    study's labels that the user did not keep. The other fields are those of `Export`.
    """

    name: str
    header: str
    variables: tuple[str, ...]
    values: pd.DataFrame
    lines: pd.Series
    total_row: NDArray | None
    from_tablebuilder: bool
    parents: dict[str, pd.Series] = field(default_factory=dict)
    additive_totals: bool = False
    counting: str = ""
    agency: str = ""
    place_names: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    plain_labels: Mapping[str, str] = field(default_factory=dict)
    own: pd.Series | None = None
    at_least: pd.DataFrame | None = None
    at_most: pd.DataFrame | None = None
    population: pd.DataFrame | None = None
    time: str = ""
    date: str = ""
    table: str = ""
    aliases: Mapping[str, str] = field(default_factory=dict)
    set_aside: tuple[str, ...] = ()

    @property
    def labels(self) -> list[str]:
        return list(self.values.index)

    def column_labels(self) -> list[str]:
        return [SEPARATOR.join(parts) for parts in self.values.columns]

    def timeless_labels(self) -> list[tuple[str, ...]]:
        """Each column's values of the variables, but for its time."""
        at = self.variables.index(self.time) if self.time else len(self.variables) + 1
        return [parts[:at] + parts[at + 1 :] for parts in self.values.columns]

    def at(self, label: str) -> str:
        return f"{self.name}, row {self.lines[label]}"

    def rows(self, chosen: NDArray | pd.Series | pd.Index | list[str]) -> Self:
        """Only some areas, given by a mask or by their labels."""
        return replace(self, **{name: x.loc[chosen] for name, x in self.frames().items()})

    def columns(self, chosen: NDArray) -> Self:
        """Only some columns, given by a mask or by their numbers."""
        frames = {name: x.iloc[:, chosen] for name, x in self.frames().items()}
        row = None if self.total_row is None else self.total_row[chosen]
        return replace(self, total_row=row, **frames)

    def frames(self) -> dict[str, Any]:
        return {name: x for name in PER_CELL if (x := getattr(self, name)) is not None}

    def area_columns(self) -> pd.DataFrame:
        """A row per label, and a column per geography, finest first."""
        index = self.values.index
        own = pd.Series(index, index) if self.own is None else self.own
        columns = {self.header: own, **self.parents}
        return pd.DataFrame({name: x.astype(object).reindex(index) for name, x in columns.items()})


def area_tables(export: Export, gazetteer: Gazetteer | None, notes: list[str]) -> list[AreaTable]:
    """A table for each geography that has rows of its own, finest first."""
    geographies = geographies_of(export, gazetteer)
    export = replace(export, geographies=tuple(geographies))
    cells = export.cells.assign(_line=np.asarray(export.lines), _cell=np.arange(len(export.cells)))
    # Many countries have states.
    official = (x for x in geographies if standards.geography_named(x) != "State")
    crossed = not export.plain or (
        any(map(standards.is_geography, official)) and not export.implied
    )
    if crossed or len(geographies) == 1:
        return [_crossed(export, cells, notes)]
    totals = (cells[geographies] == TOTAL).to_numpy()
    tables = []
    for depth in range(len(geographies)):
        own = totals[:, :depth].all(axis=1) & ~totals[:, depth:].any(axis=1)
        if own.any():
            rows = cells[own | totals.all(axis=1)]
            tables.append(_listed(export, rows, geographies[depth:], notes))
    return tables or [_table(export, cells[totals.all(axis=1)], geographies[0], notes)]


def _crossed(export: Export, cells: pd.DataFrame, notes: list[str]) -> AreaTable:
    """Each area may be listed under every parent, with zeros under all but its own."""
    geography, *coarser = export.geographies
    parents = {}
    for variable in coarser:
        parents[variable] = _parents(export.name, cells, geography, variable)
        cells = _own_cells(cells, geography, variable, parents[variable])
        notes.append(
            f"{export.name} crosses {geography} with {variable}: both are read as geography, "
            f"and only the counts by {geography} are used."
        )
    return replace(_table(export, cells, geography, notes), parents=parents)


def _listed(export: Export, cells: pd.DataFrame, levels: list[str], notes: list[str]) -> AreaTable:
    """Each area is listed beside its parents, so one name beside two parents is two areas."""
    geography, *coarser = levels
    groups = cells.groupby(levels, observed=True, sort=False).ngroup().to_numpy()
    areas = cells[levels].iloc[np.unique(groups, return_index=True)[1]].astype(object)
    labels = own = areas[geography]
    if not own.is_unique:
        labels = paths([areas[name] for name in levels]).mask(own == TOTAL, TOTAL)
    areas = areas.set_axis(labels.to_numpy())
    cells = cells.assign(**{geography: labels.to_numpy()[groups]})
    table = _table(export, cells, geography, notes)
    areas = areas.loc[table.labels]
    parents = {name: areas[name].astype("category") for name in coarser}
    return replace(table, parents=parents, own=None if own.is_unique else areas[geography])


def _table(export: Export, cells: pd.DataFrame, geography: str, notes: list[str]) -> AreaTable:
    variables = tuple(name for name in export.variables if name not in export.geographies)
    rows, labels = pd.factorize(cells[geography].astype(object))
    columns, queries = _columns(cells, variables)
    _refuse_repeats(export.name, cells, geography, rows * len(queries) + columns)

    # TableBuilder leaves out a cell of a listed area only when told to drop rows of zeros.
    values = np.full((len(labels), len(queries)), 0 if export.from_tablebuilder else np.nan, float)
    values[rows, columns] = cells["count"]
    areas = np.asarray(labels != TOTAL)
    detailed = np.array([TOTAL not in query or not variables for query in queries])
    if absent := int(areas.sum() * detailed.sum() - (areas[rows] & detailed[columns]).sum()):
        reading = (
            "published zeros, dropped as all-zero rows" if export.from_tablebuilder else "unknown"
        )
        notes.append(
            f"{export.name} lacks {counted(absent, 'cell')} of its areas, read as {reading}."
        )
    if not areas.any():
        raise NestcountError(f"{export.name} has a Total row but no areas.")

    def frame(every: NDArray) -> pd.DataFrame:
        return pd.DataFrame(every[areas], labels[areas], pd.Index(queries, tupleize_cols=False))

    def beside(per_cell: NDArray | None) -> pd.DataFrame | None:
        if per_cell is None:
            return None
        every = np.full(values.shape, np.nan)
        every[rows, columns] = per_cell[cells["_cell"]]
        return frame(every)

    least, most = (None, None) if export.ranges is None else export.ranges.T
    return AreaTable(
        export.name,
        geography,
        variables,
        frame(values),
        cells["_line"].groupby(rows).min().set_axis(labels),
        None if areas.all() else values[~areas][0],
        export.from_tablebuilder,
        additive_totals=export.additive_totals,
        counting=export.counting,
        agency=export.agency,
        place_names=export.place_names,
        plain_labels=export.plain_labels,
        at_least=beside(least),
        at_most=beside(most),
        population=beside(export.population),
        time=export.time,
        date=export.date,
        table=export.table,
        aliases=export.aliases,
    )


def _parents(name: str, cells: pd.DataFrame, fine: str, coarse: str) -> pd.Series:
    used = cells[(cells["count"] > 0) & (cells[fine] != TOTAL) & (cells[coarse] != TOTAL)]
    pairs = used.drop_duplicates([fine, coarse])
    for _, cell in pairs[pairs[fine].duplicated()].iterrows():
        raise NestcountError(
            f"{name}, row {cell['_line']}: {fine} {cell[fine]!r} has counts in more than one "
            f"{coarse}, so the two geographies do not nest. Export the table with one of them."
        )
    offered = [label for label in cells[coarse].unique() if label != TOTAL]
    return pd.Series(pd.Categorical(list(pairs[coarse]), offered), index=list(pairs[fine]))


def _own_cells(cells: pd.DataFrame, fine: str, coarse: str, parents: pd.Series) -> pd.DataFrame:
    """Each area's cells under its own parent, or for an empty area under the first one listed."""
    listed = cells[[fine, coarse]].drop_duplicates(fine)
    own = dict(zip(listed[fine], listed[coarse], strict=True)) | parents.to_dict() | {TOTAL: TOTAL}
    labels = cells[coarse].cat
    wanted = labels.categories.get_indexer([own.get(area) for area in cells[fine].cat.categories])
    return cells[labels.codes.to_numpy() == wanted[cells[fine].cat.codes]]


def _columns(cells: pd.DataFrame, variables: tuple[str, ...]) -> tuple[NDArray, list[tuple]]:
    if not variables:
        return np.zeros(len(cells), dtype=int), [(TOTAL,)]
    columns = cells.groupby(list(variables), observed=True, sort=False).ngroup().to_numpy()
    firsts = cells[list(variables)].iloc[np.unique(columns, return_index=True)[1]]
    return columns, list(firsts.itertuples(index=False, name=None))


def _refuse_repeats(name: str, cells: pd.DataFrame, geography: str, places: NDArray) -> None:
    for again in np.flatnonzero(pd.Series(places).duplicated())[:1]:
        first, second = cells.iloc[np.argmax(places == places[again])], cells.iloc[again]
        raise NestcountError(
            f"{name}, row {second['_line']}: duplicate area. {second[geography]!r} is already on "
            f"row {first['_line']}. Keep one of them, or use codes if two areas share a name."
        )
