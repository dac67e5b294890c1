"""Categories, and the sums of categories that a table publishes."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from nestcount.numerics.compiled import kernel
from nestcount.study.errors import NestcountError, unknown_name
from nestcount.study.variables import CATEGORY, TIME, Variable

TOTAL = "Total"
# For up to this many counts, compiling a kernel would cost more than it saves.
_FEW_COUNTS = 500_000


@dataclass(frozen=True, eq=False)
class Queries:
    """Each category alone, then any subtotals, then `Total`.

    `members[q, k]` is 1 if query `q` counts category `k`. It is sparse, though it may be given
    dense. Each category is one value of each of `variables`, and no two are alike in all.

    With several times, `TIME` is the first variable, and every name but the last starts with its
    time, unless it adds up several: `2021 | Male`. Each time has a subtotal `2021 | Total`. The
    last query still adds up everything, and is reported only where it was published.
    """

    names: tuple[str, ...]
    members: sparse.csr_array
    variables: tuple[Variable, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "members", sparse.csr_array(self.members, dtype=np.int64))
        if not self.variables:
            plain = Variable(CATEGORY, self.categories, np.arange(len(self.categories)))
            object.__setattr__(self, "variables", (plain,))

    @classmethod
    def of(
        cls,
        categories: Iterable[str],
        subtotals: Mapping[str, Iterable[str]] | None = None,
        variables: Iterable[Variable] = (),
    ) -> Self:
        categories, subtotals = tuple(categories), subtotals or {}
        names = (*categories, *subtotals, TOTAL)
        if not categories:
            raise NestcountError("There are no categories.")
        for repeated in (name for name, uses in Counter(names).items() if uses > 1):
            raise NestcountError(f"Two categories or totals are both called {repeated!r}.")
        numbers = {name: number for number, name in enumerate(categories)}
        try:
            sums = [sorted({numbers[name] for name in own}) for own in subtotals.values()]
        except KeyError as error:
            raise unknown_name("category", error.args[0], categories) from None
        rows = [*([number] for number in numbers.values()), *sums, list(numbers.values())]
        starts = np.cumsum([0, *map(len, rows)])
        entries = np.ones(starts[-1]), np.fromiter(chain(*rows), int), starts
        return cls(names, sparse.csr_array(entries), tuple(variables))

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def categories(self) -> tuple[str, ...]:
        return self.names[: self.members.shape[1]]

    @cached_property
    def matrix(self) -> NDArray:
        """`members` as a dense mask, whose size is the square of the number of categories."""
        return self.members.astype(bool).toarray()

    def categories_of(self, query: int) -> NDArray:
        """The numbers of the categories that a query adds up."""
        return self.members.indices[self.members.indptr[query] : self.members.indptr[query + 1]]

    @property
    def time(self) -> Variable | None:
        """The times, if there are several."""
        return next((one for one in self.variables if one.name == TIME), None)

    @cached_property
    def time_of_query(self) -> NDArray:
        """The number of each query's time: 0 without times, and -1 if it adds up several."""
        if self.time is None:
            return np.zeros(len(self), dtype=int)
        times, starts = self.time.of_category[self.members.indices], self.members.indptr[:-1]
        first, last = np.minimum.reduceat(times, starts), np.maximum.reduceat(times, starts)
        return np.where(first == last, first, -1)

    def index(self, name: str) -> int:
        if name not in self.names:
            raise unknown_name("category", name, self.names)
        return self.names.index(name)

    def answer(self, counts: NDArray) -> NDArray:
        """Turn a last axis of categories into one of queries."""
        if counts.dtype.kind == "i" and counts.size > _FEW_COUNTS:
            rows = np.ascontiguousarray(counts).reshape(-1, counts.shape[-1])
            return _with_sums(rows, *self._terms).reshape(*counts.shape[:-1], len(self))
        sums = [
            counts[..., self.categories_of(query)].sum(axis=-1, keepdims=True)
            for query in range(len(self.categories), len(self))
        ]
        return np.concatenate([counts, *sums], axis=-1)

    @cached_property
    def _terms(self) -> tuple[NDArray, NDArray]:
        """Where each sum starts in a list of all the sums' categories, and that list."""
        sums = self.members[len(self.categories) :]
        return sums.indptr.astype(np.uint32), sums.indices.astype(np.uint32)


@kernel
def _with_sums(rows: NDArray, starts: NDArray, terms: NDArray) -> NDArray:
    """Each row, then its sums. Sum `s` adds up the entries `terms[starts[s]:starts[s+1]]`."""
    size = rows.shape[1]
    result = np.empty((len(rows), size + len(starts) - 1), dtype=np.int64)
    for row in range(len(rows)):
        own, out = rows[row], result[row]
        for entry in range(size):
            out[entry] = own[entry]
        for number in range(len(starts) - 1):
            total = 0
            for term in range(starts[number], starts[number + 1]):
                total += own[terms[term]]
            out[size + number] = total
    return result
