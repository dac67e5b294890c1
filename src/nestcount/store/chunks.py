"""Draws as compressed chunks. Each chain compresses its own, with a faster deflate than HDF5's.

A chunk of counts or risks is what HDF5's shuffle and deflate filters would make of it.

A chunk of flows holds one segment's draws of a run of origins. It is a zlib stream of LEB128
numbers: how many pairs each origin has in each draw, then each pair's destination less the last
one's in its row, then each pair's count.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, product
from typing import NamedTuple, Self

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from nestcount.numerics.compiled import inlined, kernel
from nestcount.sampler.segments import DRAWS_PER_SEGMENT
from nestcount.study.draws import Draws, areas_per_chunk
from nestcount.study.errors import NestcountError
from nestcount.study.flows import FlowTables

FLOAT = np.dtype("<f4")


class Chunk(NamedTuple):
    """`corner` is where it starts in the variable `name[chain, draw, area, category]`."""

    name: str
    corner: tuple[int, ...]
    content: bytes


class Grid(NamedTuple):
    """How a segment of draws is cut into chunks, each of which holds a run of areas.

    A part of a split fit has `padding` blank areas before its own. Its chunks then line up with
    those of the whole study, and can be copied there as they are.
    """

    areas: int
    categories: int
    padding: int = 0

    @property
    def width(self) -> int:
        return min(self.padding + self.areas, areas_per_chunk(self.categories))

    @property
    def chunk(self) -> tuple[int, int, int]:
        return DRAWS_PER_SEGMENT, self.width, self.categories

    @property
    def columns(self) -> range:
        """The numbers of one segment's chunks."""
        return _covering(range(self.padding + self.areas), self.width)

    def corner(self, chain: int, segment: int, column: int) -> tuple[int, int, int, int]:
        return chain, segment * DRAWS_PER_SEGMENT, column * self.width, 0

    def compress(self, values: NDArray, dtype: np.dtype) -> list[bytes]:
        """Cut `values[draw, area, category]` into chunks, and fill the last with zeros."""
        chunks = []
        for start in range(-self.padding, values.shape[1], self.width):
            own, blank = values[:, max(0, start) : start + self.width], max(0, -start)
            block = np.zeros(self.chunk, dtype)
            block[:, blank : blank + own.shape[1]] = own
            planes = block.view(np.uint8).reshape(-1, dtype.itemsize).T
            chunks.append(isal_zlib.compress(np.ascontiguousarray(planes), 1))
        return chunks

    def decompress(self, chunk: bytes) -> NDArray:
        """As int32, which for floats holds their bits."""
        planes = np.frombuffer(inflated(chunk), np.uint8).reshape(-1, *self.chunk)
        values = planes[-1].astype(np.int32)
        for plane in planes[-2::-1]:
            values <<= 8
            values |= plane
        return values


def inflated(chunk: bytes) -> bytes:
    try:
        return isal_zlib.decompress(chunk)
    except isal_zlib.error as error:  # type: ignore[misc]
        raise NestcountError(
            "The stored draws are damaged. Restore the file from a copy, or fit again."
        ) from error


def narrowest_type(values: NDArray) -> np.dtype:
    if values.dtype.kind == "f":
        return FLOAT
    return np.dtype("<i2" if values.max() <= np.iinfo(np.int16).max else "<i4")


@dataclass(frozen=True)
class ChunkedDraws:
    """`values[chain, draw, area, category]` as int32 or float32, decompressed when sliced.

    `fetch(chain, segment, columns)` gives the compressed chunks with the numbers in a range.
    """

    chains: int
    length: int
    grid: Grid
    stored_as: np.dtype
    fetch: Callable[[int, int, range], Iterable[bytes]]

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return self.chains, self.length, self.grid.areas, self.grid.categories

    def __getitem__(self, key: tuple[slice, slice, slice], /) -> NDArray:
        grid = self.grid
        chains, draws = range(self.chains)[key[0]], range(self.length)[key[1]]
        areas = range(grid.padding, grid.padding + grid.areas)[key[2]]
        length, width, categories = grid.chunk
        segments, columns = _covering(draws, length), _covering(areas, width)
        blocks = np.empty(
            (len(chains), len(segments), length, len(columns), width, categories), np.int32
        )
        for row, chain in enumerate(chains):
            for block, segment in zip(blocks[row], segments, strict=True):
                for place, chunk in enumerate(self.fetch(chain, segment, columns)):
                    block[:, place] = grid.decompress(chunk)
        values = blocks.reshape(
            len(chains), len(segments) * length, len(columns) * width, categories
        )[:, _within(draws, length), _within(areas, width)]
        return values.view(np.float32) if self.stored_as == FLOAT else values


def _covering(wanted: range, size: int) -> range:
    return range(wanted.start // size, -(-wanted.stop // size))


def _within(wanted: range, size: int) -> slice:
    first = wanted.start % size
    return slice(first, first + wanted.stop - wanted.start, wanted.step)


# A chunk's origins have about this many published pairs, unless one alone has more.
_PAIRS_PER_CHUNK = 256

# From a chain, a segment and the numbers of some of its chunks, their bytes.
Fetch = Callable[[int, int, range], Iterable[bytes]]


class FlowGrid(NamedTuple):
    """How a segment of draws is cut into chunks of `width` origins."""

    origins: int
    destinations: int
    width: int

    @classmethod
    def of(cls, tables: FlowTables) -> Self:
        origins, destinations = tables.block().shape
        listed = max(len(sheet.cells) for sheet in tables.sheets) + 1
        width = _PAIRS_PER_CHUNK * origins // listed
        return cls(origins, destinations, int(np.clip(width, 1, min(origins, 32))))

    @property
    def columns(self) -> range:
        """The numbers of one segment's chunks."""
        return range(-(-self.origins // self.width))

    def compress(self, draws: Sequence[csr_array], _: np.dtype) -> list[bytes]:
        chunks = []
        for first in range(0, self.origins, self.width):
            starts = np.array([draw.indptr[first : first + self.width + 1] for draw in draws])
            own = [
                (draw, slice(a, b)) for draw, (a, b) in zip(draws, starts[:, [0, -1]], strict=True)
            ]
            columns = np.concatenate([draw.indices[span] for draw, span in own], dtype=np.int32)
            counts = np.concatenate([draw.data[span] for draw, span in own], dtype=np.int32)
            lengths = np.diff(starts).ravel().astype(np.int32)
            chunks.append(isal_zlib.compress(_encode(lengths, columns, counts), 1))
        return chunks

    def decompress(self, column: int, chunks: Iterable[bytes]) -> csr_array:
        """One column of several segments: a row for each draw and origin, draw by draw."""
        contents = [np.frombuffer(inflated(chunk), np.uint8) for chunk in chunks]
        rows = DRAWS_PER_SEGMENT * min(self.width, self.origins - column * self.width)
        starts = np.zeros(len(contents) * rows + 1, np.int64)
        columns, counts = np.empty((2, sum(map(len, contents)) // 2), np.int32)
        for number, content in enumerate(contents):
            _decode(content, starts[number * rows : (number + 1) * rows + 1], columns, counts)
        parts = counts[: starts[-1]], columns[: starts[-1]], starts.astype(np.int32)
        return csr_array(parts, (len(starts) - 1, self.destinations))


class SparseDraws:
    """The `FlowDraws` in some chunks."""

    def __init__(self, chains: int, length: int, grid: FlowGrid, fetch: Fetch) -> None:
        self.shape, self.grid, self.fetch = (chains, length, *grid[:2]), grid, fetch
        self._segments = list(product(range(chains), range(length // DRAWS_PER_SEGMENT)))
        self._last: tuple[int, csr_array] | None = None

    def from_origin(self, origin: int) -> csr_array:
        column, place = divmod(int(origin), self.grid.width)
        if self._last is None or self._last[0] != column:
            wanted = range(column, column + 1)
            chunks = (chunk for each in self._segments for chunk in self.fetch(*each, wanted))
            self._last = column, self.grid.decompress(column, chunks)
        rows, draws = self._last[1], len(self._segments) * DRAWS_PER_SEGMENT
        height = rows.shape[0] // draws
        return rows if height == 1 else rows[np.arange(draws) * height + place]

    def matrices(self, numbers: NDArray) -> Iterator[csr_array]:
        for segment, own in groupby(numbers, lambda number: number // DRAWS_PER_SEGMENT):
            chunks = self.fetch(*self._segments[segment], self.grid.columns)
            parts = [self.grid.decompress(column, [chunk]) for column, chunk in enumerate(chunks)]
            heights = np.array([part.shape[0] for part in parts]) // DRAWS_PER_SEGMENT
            rows, origins = vstack(parts, format="csr"), np.arange(self.grid.origins)
            del parts
            firsts = origins + origins // self.grid.width * self.grid.width * (
                DRAWS_PER_SEGMENT - 1
            )
            for number in own:
                yield rows[firsts + number % DRAWS_PER_SEGMENT * np.repeat(heights, heights)]


@dataclass(frozen=True)
class DenseFlowDraws:
    """The `FlowDraws` of format version 2, which stored flows as a table of origins."""

    counts: Draws

    @property
    def shape(self) -> tuple[int, ...]:
        return self.counts.shape

    def from_origin(self, origin: int) -> csr_array:
        return csr_array(self.counts[:, :, origin : origin + 1].reshape(-1, self.shape[3]))

    def matrices(self, numbers: NDArray) -> Iterator[csr_array]:
        for segment, own in groupby(numbers, lambda number: number // DRAWS_PER_SEGMENT):
            chain, first = divmod(segment * DRAWS_PER_SEGMENT, self.shape[1])
            span, kept = (
                slice(first, first + DRAWS_PER_SEGMENT),
                np.array([*own]) % DRAWS_PER_SEGMENT,
            )
            slabs = (
                self.counts[chain : chain + 1, span, origin : origin + 64][0, kept]
                for origin in range(0, self.shape[2], 64)
            )
            for parts in zip(*([csr_array(draw) for draw in slab] for slab in slabs), strict=True):
                yield vstack(parts, format="csr")


@kernel
def _encode(lengths: NDArray, columns: NDArray, counts: NDArray) -> NDArray:
    out, size, entry = np.empty(5 * (len(lengths) + 2 * len(counts)), np.uint8), 0, 0
    for length in lengths:
        size = _put(out, size, length)
    for length in lengths:
        last = 0
        for column in columns[entry : entry + length]:
            size, last = _put(out, size, column - last), column
        entry += length
    for count in counts:
        size = _put(out, size, count)
    return out[:size]


@kernel
def _decode(content: NDArray, starts: NDArray, columns: NDArray, counts: NDArray) -> None:
    """The entries go from `starts[0]` on."""
    at = 0
    for row in range(len(starts) - 1):
        length, at = _get(content, at)
        starts[row + 1] = starts[row] + length
    for row in range(len(starts) - 1):
        column = 0
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            gap, at = _get(content, at)
            columns[entry] = column = column + gap
    for entry in range(np.uint64(starts[0]), np.uint64(starts[-1])):
        counts[entry], at = _get(content, at)


@inlined
def _put(out: NDArray, at: int, number: int) -> int:
    while number >= 128:
        out[np.uint64(at)], number, at = 128 | number & 127, number >> 7, at + 1
    out[np.uint64(at)] = number
    return at + 1


@inlined
def _get(content: NDArray, at: int) -> tuple[int, int]:
    number, shift = int(np.int64(content[np.uint64(at)] & 127)), 7
    while content[np.uint64(at)] >= 128:
        at += 1
        number |= int(np.int64(content[np.uint64(at)] & 127)) << shift
        shift += 7
    return number, at + 1
