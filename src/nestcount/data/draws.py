"""Reading draws of the counts a slab of areas at a time, so that memory stays bounded."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from nestcount.data.tables import Tables

# Stores compress this many values of one draw together; slabs hold whole multiples of them.
CELLS_PER_CHUNK = 512
VALUES_PER_SLAB = 4_000_000


class Draws(Protocol):
    """`counts[chain, draw, area, category]`: a NumPy array, an HDF5 dataset or their like."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, key: tuple[slice, slice, slice], /) -> NDArray: ...


class Slab(NamedTuple):
    """`values[chain, draw, area, query]` for the areas of `level` from `first` on."""

    level: int
    first: int
    values: NDArray


def areas_per_chunk(categories: int) -> int:
    return max(1, CELLS_PER_CHUNK // categories)


def walk_levels(draws: Draws, tables: Tables) -> Iterator[Slab]:
    """Yield all draws of every cell once, at every level, reading each stored count once."""
    chains, length, areas, categories = draws.shape
    chunk = areas_per_chunk(categories)
    width = chunk * max(1, VALUES_PER_SLAB // (chains * length * categories * chunk))
    levels = tables.areas.levels
    child_starts = [tables.areas.child_starts(level) for level in range(1, len(levels))]
    open_sums: list[NDArray | int] = [0] * len(child_starts)
    for start in range(0, areas, width):
        first = start
        values = tables.queries.answer(draws[:, :, start : start + width])
        yield Slab(0, first, values)
        for below, starts in enumerate(child_starts):
            stop = first + values.shape[2]
            parent = int(np.searchsorted(starts, first, side="right")) - 1
            cuts = starts[parent : np.searchsorted(starts, stop)]
            sums = np.add.reduceat(values, np.maximum(cuts - first, 0), axis=2)
            sums[:, :, 0] += open_sums[below]
            complete = starts[parent + len(cuts)] == stop
            open_sums[below] = 0 if complete else sums[:, :, -1].copy()
            first, values = parent, sums if complete else sums[:, :, :-1]
            if values.shape[2] == 0:
                break
            yield Slab(below + 1, first, values)
