"""Published flows between places, held sparsely: a pair that is not listed was published as 0."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nestcount.study.areas import OUTSIDE, Areas, Level
from nestcount.study.queries import Queries
from nestcount.study.tables import Tables

# The pseudo-place that stands for all places outside the study, where a total counts them.
ELSEWHERE = "Elsewhere"
# The covariate that marks pseudo-places, on either side.
PSEUDO = "pseudo"
# Any other covariate of a side numbers the larger areas of some geography, alike on both sides.
NO_AREA = -1
SIDES = ("origin", "destination")


class Block(NamedTuple):
    """The flows from one level of origins to one of destinations, whose numbers are `levels`.

    Its cells are numbered row by row. Those of the finest block are the pairs of places.
    """

    levels: tuple[int, int]
    origins: Level
    destinations: Level

    @property
    def name(self) -> str:
        return f"{self.origins.name} to {self.destinations.name}"

    @property
    def ends(self) -> tuple[Level, Level]:
        return self.origins, self.destinations

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.origins), len(self.destinations)

    def sum(self, counts: csr_array) -> csr_array:
        return self.origins.members @ counts @ self.destinations.members.T

    def cells_of(self, pairs: NDArray) -> NDArray:
        """The cell that holds each pair of places, or `OUTSIDE`."""
        origin, destination = np.divmod(pairs, len(self.destinations.of_finest))
        row, column = self.origins.of_finest[origin], self.destinations.of_finest[destination]
        cells = row.astype(np.int64) * self.shape[1] + column
        return np.where((row == OUTSIDE) | (column == OUTSIDE), OUTSIDE, cells)

    def pairs_in(self, cells: NDArray) -> NDArray:
        marked = self.matrix(cells, np.ones(len(cells), dtype=bool))
        return entries(self.origins.members.T @ marked @ self.destinations.members)[0]

    def matrix(self, cells: NDArray, values: NDArray) -> csr_array:
        return csr_array((values, np.divmod(cells, self.shape[1])), shape=self.shape)

    def describe(self, cell: int) -> str:
        row, column = divmod(int(cell), self.shape[1])
        return f"{self.origins.ids[row]} to {self.destinations.ids[column]}"


class Sheet(NamedTuple):
    """One published table of a block. It says nothing outside its `rows` and `columns` (masks).

    Within them, `cells` lists in order those that are not 0, and `values` has each one's number,
    NaN if it is absent, or `HIDDEN`.
    """

    block: Block
    rows: NDArray
    columns: NDArray
    cells: NDArray
    values: NDArray

    @classmethod
    def of(cls, block: Block, table: NDArray) -> Self:
        """From a dense table, with NaN for what was not published."""
        rows, columns = (~np.isnan(table).all(axis=axis) for axis in (1, 0))
        cells = np.flatnonzero((table != 0) & np.outer(rows, columns))
        return cls(block, rows, columns, cells, table.ravel()[cells].astype(float))

    @property
    def size(self) -> int:
        """How many cells it publishes, with the zeros and the hidden ones."""
        return int(self.rows.sum()) * int(self.columns.sum()) - int(np.isnan(self.values).sum())

    def at(self, cells: NDArray) -> NDArray:
        """The values of any cells of the block."""
        row, column = np.divmod(cells, len(self.columns))
        unlisted = np.where(self.rows[row] & self.columns[column] & (cells != OUTSIDE), 0, np.nan)
        place = find(self.cells, cells)
        return np.where(place < 0, unlisted, np.append(self.values, 0)[place])

    def dense(self) -> NDArray:
        table = np.where(np.outer(self.rows, self.columns), 0, np.nan)
        table.flat[self.cells] = self.values
        return table

    def shown(self) -> csr_array:
        """The published numbers, with 0 for all else."""
        finite = np.isfinite(self.values)
        return self.block.matrix(self.cells[finite], self.values[finite])


@dataclass(frozen=True, eq=False)
class FlowTables(Tables):
    """All that was published is in `sheets`, finest first. Both sides' `xy` are on one plane.

    `areas` are the origins, and the queries name the levels of `destinations`, so that a noise law
    can be chosen for each block. `values` is blank. The `query` of a bound numbers a destination
    area through all levels in turn.
    """

    destinations: Areas = field(kw_only=True)
    sheets: tuple[Sheet, ...] = field(default=(), kw_only=True)

    @classmethod
    def between(cls, origins: Areas, destinations: Areas) -> Self:
        queries = Queries.of(destinations.names[:-1])
        blank = tuple(np.full((len(level), len(queries)), np.nan) for level in origins.levels)
        return cls(origins, queries, blank, destinations=destinations)

    def with_table(self, level: int, values: NDArray) -> Self:
        """With more sheets, from a dense table with a column for each query of a bound."""
        parts = enumerate(np.hsplit(values, self.first_queries[1:-1]))
        more = (Sheet.of(self.block(level, n), x) for n, x in parts if not np.isnan(x).all())
        sheets = sorted([*self.sheets, *more], key=lambda sheet: sheet.block.levels)
        return replace(self, sheets=tuple(sheets))

    @property
    def sides(self) -> tuple[Areas, Areas]:
        return self.areas, self.destinations

    @property
    def first_queries(self) -> NDArray:
        """Where each level of destinations starts among the queries of bounds."""
        return np.cumsum([0, *map(len, self.destinations.levels)])

    def block(self, origins: int = 0, destinations: int = 0) -> Block:
        levels = self.areas.levels[origins], self.destinations.levels[destinations]
        return Block((origins, destinations), *levels)

    def blocks(self) -> Iterator[Block]:
        for levels in product(*(range(len(side.levels)) for side in self.sides)):
            yield self.block(*levels)

    def sheets_of(self, block: Block) -> list[Sheet]:
        return [sheet for sheet in self.sheets if sheet.block.levels == block.levels]

    def published(self, block: Block, cells: NDArray) -> NDArray:
        """What the first table that has each cell says of it."""
        values = np.full(len(cells), np.nan)
        for sheet in self.sheets_of(block):
            values = np.where(np.isnan(values), sheet.at(cells), values)
        return values

    def distances(self, origins: NDArray, destinations: NDArray) -> NDArray:
        """Straight-line kilometres between places, NaN where unknown. The numbers broadcast."""
        if self.areas.xy is None or self.destinations.xy is None:
            return np.full(np.broadcast_shapes(np.shape(origins), np.shape(destinations)), np.nan)
        (x, y), (to_x, to_y) = self.areas.xy.T, self.destinations.xy.T
        return np.hypot(x[origins] - to_x[destinations], y[origins] - to_y[destinations])


def entries(matrix: csr_array) -> tuple[NDArray, NDArray]:
    """The numbers of a sparse matrix's stored cells, in order, and their values."""
    cells = matrix.tocsr().sorted_indices().tocoo()
    return cells.row.astype(np.int64) * matrix.shape[1] + cells.col, cells.data


def find(ordered: NDArray, wanted: NDArray) -> NDArray:
    """The place of each wanted number among some in order, or -1."""
    place = np.searchsorted(ordered, wanted)
    return np.where((place < len(ordered)) & (np.append(ordered, 0)[place] == wanted), place, -1)


def is_pseudo(side: Areas) -> NDArray:
    marks = side.covariates.get(PSEUDO)
    return np.zeros(len(side), dtype=bool) if marks is None else marks.to_numpy() > 0


def named_levels(side: Areas) -> list[Level]:
    """The places, and the geographies above them. Any other level is the reach of some total."""
    return [side.levels[0], *(level for level in side.levels[1:] if len(level) > 1)]
