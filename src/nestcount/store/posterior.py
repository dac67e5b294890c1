"""Reading `posterior.nc` without holding its draws in memory."""

import io
import json
import os
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np
from cattrs import structure
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nestcount.sampler.outcome import Outcome
from nestcount.sampler.segments import COUNTS, DRAWS_PER_SEGMENT, PER_CELL, RISK
from nestcount.sampler.settings import Settings
from nestcount.store.chunks import ChunkedDraws, DenseFlowDraws, FlowGrid, Grid, SparseDraws
from nestcount.store.netcdf import open_file, read_study, read_tables
from nestcount.study.draws import Draws, areas_per_slab
from nestcount.study.errors import NestcountError
from nestcount.study.flow_draws import FlowDraws
from nestcount.study.flows import FlowTables
from nestcount.study.tables import Study, Tables


class Posterior:
    """A stored fit. A point estimate has one chain of one draw, and no `outcome`.

    The file stays open until `close`. Until then, Windows lets no other fit replace it.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._handle = open_file(path, "posterior")
        self._opened, attributes = self.path.stat(), self._file.attrs
        self.settings = structure(json.loads(attributes["settings"]), Settings)
        outcome = attributes.get("outcome")
        self.outcome = structure(json.loads(outcome), Outcome) if outcome else None
        self.seconds = float(attributes["cpu_seconds"].item())
        self.fingerprint: dict[str, str] = json.loads(attributes["fingerprint"])
        self.versions: dict[str, str] = json.loads(attributes["versions"])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._handle.close()
        vars(self).pop("cells", None)

    @property
    def converged(self) -> bool:
        """False only if there are chains, and they fell short of the standard."""
        return self.outcome is None or self.outcome.converged

    @property
    def replaced(self) -> bool:
        """Whether `path` has come to name another file since this one was opened."""
        return self.path.exists() and not os.path.samestat(self._opened, self.path.stat())

    @property
    def holds_flows(self) -> bool:
        return "study/destinations" in self._file

    @property
    def _file(self) -> h5py.File:
        if not self._handle:
            raise NestcountError(f"{self.path} has been closed. Load it again.")
        return self._handle

    @cached_property
    def tables(self) -> Tables:
        """The study's tables, without the cost of reading its shapes."""
        return read_tables(self._file["study"])

    @cached_property
    def study(self) -> Study:
        return read_study(self._file["study"], self.tables)

    @property
    def counts(self) -> Draws:
        return self.cells[COUNTS]

    @property
    def risk(self) -> Draws | None:
        """The underlying rate per head in each cell, if the study has a population."""
        return self.cells.get(RISK)

    @property
    def flow_tables(self) -> FlowTables:
        if not isinstance(self.tables, FlowTables):
            raise NestcountError(f"{self.path} holds counts by category, not flows.")
        return self.tables

    @property
    def flows(self) -> FlowDraws:
        """The draws of a fit of flows."""
        return self.cells[COUNTS] if "flows" in self._file else DenseFlowDraws(self.counts)

    @cached_property
    def cells(self) -> dict[str, Any]:
        """The counts and any risk, by name."""
        if "flows" in self._file:
            return {COUNTS: _sparse_draws(self._file["flows"])}
        return {name: self._draws(name) for name in self.dtypes}

    @property
    def dtypes(self) -> dict[str, np.dtype]:
        """The types that `cells` are stored as."""
        group = self._file["posterior"]
        return {name: group[name].dtype for name in PER_CELL if name in group}

    @cached_property
    def traces(self) -> dict[str, NDArray]:
        """Each parameter as `[chain, draw, ...]`."""
        group = self._file["posterior"]
        return {
            name: one[:] for name, one in group.items() if one.ndim > 1 and name not in PER_CELL
        }

    def chunks(self, name: str, chain: int, segment: int, columns: range) -> Iterator[bytes]:
        """Some of a segment's chunks, still compressed."""
        return _fetch(self._file["posterior"][name], chain, segment, columns)

    def _draws(self, name: str) -> Draws:
        dataset = self._file["posterior"][name]
        if self.outcome is None:
            return dataset[:]
        chains, length, areas, categories = dataset.shape
        padding = np.asarray(dataset.attrs.get("padding", 0)).item()
        grid = Grid(areas - padding, categories, padding)
        layout = dataset.chunks, dataset.shuffle, dataset.compression, dataset.fletcher32
        if layout != ((1, *grid.chunk), True, "gzip", False):
            return dataset  # Repacked by another tool: HDF5 reads it, more slowly.
        return ChunkedDraws(chains, length, grid, dataset.dtype, partial(_fetch, dataset))

    @cached_property
    def sd(self) -> list[NDArray] | None:
        """Standard errors `[level][area, query]`, from a point estimator that has them."""
        if "errors" not in self._file:
            return None
        return np.split(self._file["errors/sd"][:], np.cumsum(self._file["study/rows"])[:-1])

    def states(self) -> list[dict[str, NDArray]]:
        """Each chain's last state, if the fit was stored so that it can go on."""
        if "chains" not in self._file:
            return []
        archives = (self._file[f"chains/state{n}"][:] for n in range(self.settings.chains))
        return [dict(np.load(io.BytesIO(archive))) for archive in archives]

    def draw(self, chain: int, draw: int) -> NDArray:
        """One draw's `counts[area, category]`."""
        return self.counts[chain : chain + 1, draw : draw + 1, :][0, 0].copy()

    def batches(self, max_draws: int | None = None) -> Iterator[tuple[NDArray, NDArray]]:
        """Yield draws' numbers, counted through the chains, and `counts[draw, area, category]`.

        `max_draws` picks that many, evenly spaced through all the chains.
        """
        (chains, length, areas, categories), wanted = self.counts.shape, self._spread(max_draws)
        width = areas_per_slab(DRAWS_PER_SEGMENT, categories)
        for chain, start in product(range(chains), range(0, length, DRAWS_PER_SEGMENT)):
            stop, first = min(start + DRAWS_PER_SEGMENT, length), chain * length + start
            if len(numbers := wanted[(wanted >= first) & (wanted < chain * length + stop)]):
                slabs = [
                    self.counts[chain : chain + 1, start:stop, n : n + width][0, numbers - first]
                    for n in range(0, areas, width)
                ]
                yield numbers, np.concatenate(slabs, axis=1)

    def networks(self, max_draws: int | None) -> Iterator[tuple[int, csr_array]]:
        """For flows, each such draw's number and its sparse `counts[origin, destination]`."""
        numbers = self._spread(max_draws)
        return zip(numbers.tolist(), self.flows.matrices(numbers), strict=True)

    def _spread(self, max_draws: int | None) -> NDArray:
        """The numbers of so many draws, evenly spaced through all the chains."""
        if max_draws is not None and max_draws < 1:
            raise NestcountError("max_draws must be at least 1.")
        total = int(np.prod(self.counts.shape[:2]))
        kept = min(max_draws or total, total)
        return np.arange(kept) * total // kept


def _sparse_draws(group: h5py.Group) -> SparseDraws:
    content, offsets = group["content"], group["offsets"][:]

    def fetch(chain: int, segment: int, columns: range) -> list[bytes]:
        ends = offsets[chain, segment, columns.start : columns.stop + 1]
        return np.split(content[chain, segment, ends[0] : ends[-1]], ends[1:-1] - ends[0])  # type: ignore[return-value]

    grid = FlowGrid(*(group.attrs[name].item() for name in FlowGrid._fields))
    return SparseDraws(len(offsets), offsets.shape[1] * DRAWS_PER_SEGMENT, grid, fetch)


def _fetch(dataset: h5py.Dataset, chain: int, segment: int, columns: range) -> Iterator[bytes]:
    width, read = dataset.chunks[2], dataset.id.read_direct_chunk
    return (read((chain, segment * DRAWS_PER_SEGMENT, n * width, 0))[1] for n in columns)
