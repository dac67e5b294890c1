"""Which law applies to which cells, and tables simulated under those laws."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from nestcount.noise.families import Family, family_showing
from nestcount.noise.law import Law
from nestcount.study.errors import unknown_name
from nestcount.study.tables import Measurement, Tables


@dataclass(frozen=True, eq=False)
class FlatCells:
    """Cells run table by table, the levels' own first and then the rereadings, and row by row."""

    tables: Tables
    laws_by_level: list[list[Law]]

    @cached_property
    def sheets(self) -> list[Measurement]:
        own = (Measurement(*each) for each in enumerate(self.tables.values))
        return [*own, *self.tables.rereadings]

    @cached_property
    def laws(self) -> list[Law]:
        """Each law once, however often it was typed."""
        return list({_identity(law): law for law in self._objects}.values())

    @cached_property
    def law(self) -> NDArray:
        """Each cell's place in `laws`."""
        distinct = [_identity(law) for law in self.laws]
        place = {law: distinct.index(_identity(law)) for law in self._objects}
        return self.gather(
            [np.array([place[law] for law in laws], np.int16) for laws in self.laws_by_level]
        )

    @cached_property
    def _objects(self) -> list[Law]:
        return list(dict.fromkeys(law for laws in self.laws_by_level for law in laws))

    @cached_property
    def keyed(self) -> NDArray:
        """Whether each cell has noise that its records decide."""
        return np.array([law.keyed and law.variance > 0 for law in self.laws])[self.law]

    def values(self) -> NDArray:
        return np.concatenate([sheet.values.ravel() for sheet in self.sheets], dtype=float)

    def gather(self, by_level: Sequence[NDArray]) -> NDArray:
        """Each cell's entry of arrays `[level][area, query]`, which broadcast."""
        spread = (np.broadcast_to(by_level[level], table.shape) for level, table in self.sheets)
        return np.concatenate([table.ravel() for table in spread])

    def split(self, flat: NDArray) -> list[NDArray]:
        """An array `[area, query]` for each of the `sheets`."""
        parts = np.split(flat, np.cumsum([sheet.values.size for sheet in self.sheets])[:-1])
        return [x.reshape(sheet.values.shape) for x, sheet in zip(parts, self.sheets, strict=True)]

    def with_values(self, flat: NDArray) -> Tables:
        tables, levels = self.split(flat), len(self.tables.values)
        again = zip(self.tables.rereadings, tables[levels:], strict=True)
        rereadings = tuple(Measurement(old.level, table) for old, table in again)
        return replace(self.tables, values=tuple(tables[:levels]), rereadings=rereadings)


def _identity(law: Law) -> tuple[str, bytes]:
    return law.name, law.log_table.tobytes()


@dataclass(frozen=True, eq=False)
class Noise:
    """A default law, and overrides by (level, query), where None stands for any.

    The last override that matches a cell wins. With `learn`, a fit samples the default law from
    the `family` that `for_tables` picks. Mocks of a keyed law repeat the noise of cells that have
    the same records by construction; with `record_keys`, of all cells that have the same records.
    """

    default: Law
    overrides: Mapping[tuple[str | None, str | None], Law] = field(default_factory=dict)
    learn: bool = False
    family: Family | None = None
    record_keys: bool = False

    def law(self, level: str, query: str) -> Law:
        for (only_level, only_query), law in reversed(list(self.overrides.items())):
            if only_level in (None, level) and only_query in (None, query):
                return law
        return self.default

    def laws(self, tables: Tables) -> list[list[Law]]:
        """The law for each level and query. Refuses overrides that name neither."""
        levels, queries = tables.areas.names, tables.queries.names
        for level, query in self.overrides:
            if level not in (None, *levels):
                raise unknown_name("level", str(level), levels)
            if query not in (None, *queries):
                raise unknown_name("category", str(query), queries)
        return [[self.law(level, query) for query in queries] for level in levels]

    def variances(self, tables: Tables) -> list[NDArray]:
        return [np.array([law.variance for law in laws]) for laws in self.laws(tables)]

    def cells(self, tables: Tables) -> FlatCells:
        return FlatCells(tables, self.laws(tables))

    def for_tables(self, tables: Tables) -> Self:
        """With `learn`, the `family` that suits these tables, and a `default` from it."""
        if not self.learn:
            return self
        cells = self.cells(tables)
        learned = np.array([law is self.default for law in cells.laws])[cells.law]
        family = family_showing(cells.values()[learned])
        default = replace(family.typical_law(self.default.name), keyed=self.default.keyed)
        return replace(self, default=default, family=family)

    def publish(self, counts: NDArray, like: Tables, rng: np.random.Generator) -> Tables:
        """Noisy tables of `counts[unit, category]`, with the cells that `like` has."""
        cells, answers = self.cells(like), like.answers(counts)
        values = np.empty(len(cells.law))
        for (level, _), table in zip(cells.sheets, cells.split(values), strict=True):
            for law, columns in by_law(cells.laws_by_level[level]):
                table[:, columns] = law.simulate(answers[level][:, columns], rng)
        if cells.keyed.any():
            own = cell_keys(like, counts > 0, rng) if self.record_keys else structural_keys(like)
            keys, true = cells.gather(own), cells.gather(answers)
            for number, law in enumerate(cells.laws):
                alike = np.flatnonzero(cells.keyed & (cells.law == number) & (keys != 0))
                if self.record_keys:
                    values[alike] = law.quantile(true[alike], keys[alike] / 2.0**64 % 1)
                else:
                    values[alike] = pd.Series(values[alike]).groupby(keys[alike]).transform("first")
        return cells.with_values(np.where(np.isnan(cells.values()), np.nan, values))


def by_law(laws: Sequence[Law]) -> Iterator[tuple[Law, NDArray]]:
    """Each of a level's laws, with a mask of its queries."""
    return ((law, np.array([one is law for one in laws])) for law in dict.fromkeys(laws))


def count_limits(table: NDArray, laws: Sequence[Law]) -> NDArray:
    """`[2, area, query]`: the least and greatest count behind each value, by its query's law."""
    limits = np.empty((2, *table.shape))
    for law, columns in by_law(laws):
        limits[:, :, columns] = law.limits(table[:, columns])
    return limits


def disjoint_families(members: sparse.csr_array, wanted: NDArray | None = None) -> list[NDArray]:
    """The `wanted` rows of `members[query, category]`, in families that hold no category twice.

    Taking the smallest first tends to keep each variable's labels together, and puts a sum in a
    later family than its parts.
    """
    families: list[tuple[list[int], NDArray]] = []
    order = np.argsort(np.diff(members.indptr), kind="stable")
    for query in order if wanted is None else order[wanted[order]]:
        own = members.indices[members.indptr[query] : members.indptr[query + 1]]
        free = (family for family in families if not family[1][own].any())
        if (family := next(free, None)) is None:
            families.append(family := ([], np.zeros(members.shape[1], dtype=bool)))
        family[0].append(query)
        family[1][own] = True
    return [np.array(queries) for queries, _ in families]


def tilings(members: sparse.csr_array) -> Iterator[tuple[NDArray, NDArray, sparse.csr_array]]:
    """For each two families of queries: the parts, the wholes that they add up to, and
    `inside[part, whole]`. A family also adds up to itself."""
    sizes, families = members.sum(axis=1), disjoint_families(members)
    for parts, others in product(families, families):
        inside = sparse.coo_array(members[parts] @ members[others].T)
        inside.data = 1.0 * (inside.data == sizes[parts][inside.row])
        inside.eliminate_zeros()
        if (covered := sizes[parts] @ inside.tocsr() == sizes[others]).any():
            yield parts, others[covered], inside.tocsr()[:, covered]


def cell_keys(tables: Tables, occupied: NDArray, rng: np.random.Generator) -> list[NDArray]:
    """`[level][area, query]`: the sum, modulo 2^64, of a random key for each `occupied` count.

    Two cells have the same key if they add up the same occupied counts, and an empty one has 0.
    """
    keys = rng.integers(-(2**63), 2**63, occupied.shape) * occupied
    return tables.answers(keys)


def structural_keys(tables: Tables) -> list[NDArray]:
    """Keys that are equal where cells have the same records whatever the counts may be."""
    return cell_keys(tables, possible_counts(tables), np.random.default_rng(0))


def possible_counts(tables: Tables) -> NDArray:
    """`[unit, category]`: False for a count in any sum that is bounded by 0."""
    possible = np.ones((len(tables.areas), len(tables.queries.categories)), dtype=bool)
    for level, area, query, _, at_most, *_ in tables.bounds:
        if at_most.all():
            continue
        empty = np.zeros(tables.values[level].shape, dtype=bool)
        empty[area[at_most == 0], query[at_most == 0]] = True
        possible &= tables.areas.levels[level].members.T @ (empty @ tables.queries.members) == 0
    return possible
