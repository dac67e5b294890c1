"""The folder that holds a fit in progress.

HDF5 can be ruined by a kill while it appends, so each chain's segment is a NumPy archive of its
own, written once, with zip's checksums. A chain's state is written after its segment and counts the
segments, which makes that write the moment at which a segment exists.
"""

import json
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from nestcount.sampler.segments import COUNTS, DRAWS_PER_SEGMENT, PER_CELL, RISK, Arrays
from nestcount.store.chunks import Chunk, ChunkedDraws, FlowGrid, Grid, SparseDraws, narrowest_type
from nestcount.store.folder import replacing
from nestcount.store.provenance import differences
from nestcount.study.errors import NestcountError


class UnusableCheckpoint(NestcountError):
    """The checkpoint is damaged, or belongs to another fit."""


class _Segment(NamedTuple):
    """Chunk `j` of a name is the bytes `offsets[name][j]:offsets[name][j + 1]` of the file."""

    offsets: Arrays
    dtypes: Mapping[str, np.dtype]
    traces: Arrays


class Checkpoint:
    """A `sampler.segments.Store` on disk. Opening one verifies everything that it holds."""

    def __init__(self, folder: Path, fingerprint: Mapping[str, str], chains: int, grid: Any):
        """`grid` is a `Grid` or, for flows, a `FlowGrid`."""
        self.folder, self.grid = folder, grid
        self._segments: list[list[_Segment]] = [[] for _ in range(chains)]
        claim(folder, fingerprint)
        self._earlier_seconds = max(map(self._verify, range(chains)))
        self._opened = time.process_time()

    @property
    def seconds(self) -> float:
        """The CPU time of the fit so far, including the runs that it resumes."""
        return self._earlier_seconds + time.process_time() - self._opened

    @property
    def draws(self) -> int:
        """How many draws all the chains hold together."""
        return DRAWS_PER_SEGMENT * sum(map(len, self._segments))

    def save(self, chain: int, segment: int, draws: Arrays, state: Arrays) -> None:
        self._save_segment(chain, segment, draws)
        self._save_state(chain, segment + 1, state)

    def save_warmup(self, chain: int, state: Arrays) -> None:
        self._save_state(chain, 0, state)

    def adopt(
        self, cells: Mapping[str, Any], traces: Arrays, states: Sequence[Arrays], seconds: float
    ) -> None:
        """Catch up with a finished run of the same chains, so that they can go on from its end."""
        self._earlier_seconds = max(self._earlier_seconds, seconds)
        segments = cells[COUNTS].shape[1] // DRAWS_PER_SEGMENT
        for chain, state in enumerate(states):
            for segment in range(len(self._segments[chain]), segments):
                span = slice(segment * DRAWS_PER_SEGMENT, (segment + 1) * DRAWS_PER_SEGMENT)
                draws = {name: _segment_of(one, chain, span) for name, one in cells.items()}
                draws |= {name: trace[chain, span] for name, trace in traces.items()}
                self._save_segment(chain, segment, draws)
            if len(self._segments[chain]) == segments:
                self._save_state(chain, segments, state)

    def resume(self, chain: int) -> tuple[int, Arrays | None]:
        if not self._path(chain).exists():
            return 0, None
        with _open_archive(self._path(chain)) as saved:
            return int(saved["progress"][0]), _unpacked(saved["state"])

    def states(self, segments: int) -> list[Arrays]:
        """Each chain's state after that many segments; none if the chains have gone further."""
        saved = [self.resume(chain) for chain in range(len(self._segments))]
        states = [state for count, state in saved if count == segments and state]
        return states if len(states) == len(saved) else []

    def counts(self, segments: int) -> Any:
        return self._cells(COUNTS, segments)

    def risk(self, segments: int) -> ChunkedDraws:
        return self._cells(RISK, segments)

    def traces(self, segments: int) -> Arrays:
        kept = [chain[:segments] for chain in self._segments]
        return {
            name: np.stack([np.concatenate([one.traces[name] for one in chain]) for chain in kept])
            for name in kept[0][0].traces
        }

    def dtypes(self, segments: int) -> dict[str, np.dtype]:
        """The narrowest types that hold the counts, and any risk, of the first segments."""
        kept = [one.dtypes for chain in self._segments for one in chain[:segments]]
        return {name: np.result_type(*{one[name] for one in kept}) for name in kept[0]}

    def chunks(self, segments: int) -> Iterator[Chunk]:
        """The first segments of every chain, verified, and compressed as `dtypes` says."""
        dtypes, grid = self.dtypes(segments), self.grid
        for chain, segment in np.ndindex(len(self._segments), segments):
            with _open_archive(self._path(chain, segment)):
                chunks = {name: self._fetch(name, chain, segment, grid.columns) for name in dtypes}
            for name, dtype in dtypes.items():
                if self._segments[chain][segment].dtypes[name] != dtype:
                    narrow = map(grid.decompress, chunks[name])
                    unpadded = Grid(grid.width, grid.categories)
                    chunks[name] = [unpadded.compress(block, dtype)[0] for block in narrow]
                for column, content in enumerate(chunks[name]):
                    yield Chunk(name, grid.corner(chain, segment, column), content)

    def _cells(self, name: str, segments: int) -> Any:
        shape = len(self._segments), segments * DRAWS_PER_SEGMENT
        fetch = partial(self._fetch, name)
        if isinstance(self.grid, FlowGrid):
            return SparseDraws(*shape, self.grid, fetch)
        return ChunkedDraws(*shape, self.grid, self.dtypes(segments)[name], fetch)

    def _fetch(self, name: str, chain: int, segment: int, columns: range) -> list[bytes]:
        offsets = self._segments[chain][segment].offsets[name][columns.start : columns.stop + 1]
        with self._path(chain, segment).open("rb") as file:
            file.seek(offsets[0])
            return [file.read(stop - start) for start, stop in pairwise(offsets.tolist())]

    def _path(self, chain: int, segment: int | None = None) -> Path:
        return self.folder / f"chain{chain}.{'state' if segment is None else segment}"

    def _save_segment(self, chain: int, segment: int, draws: Arrays) -> None:
        index = {name: values for name, values in draws.items() if name not in PER_CELL}
        chunks: list[bytes] = []
        for name in filter(draws.__contains__, PER_CELL):
            sparse, before = isinstance(self.grid, FlowGrid), sum(map(len, chunks))
            dtype = np.dtype("<i4") if sparse else narrowest_type(draws[name])
            chunks += (own := self.grid.compress(draws[name], dtype))
            index[name] = np.cumsum([before, *map(len, own)])
            index[f"{name} dtype"] = np.array(dtype.str)
        path, content = self._path(chain, segment), np.frombuffer(b"".join(chunks), np.uint8)
        _write_archive(path, chunks=content, index=_packed(index))
        self._segments[chain][segment:] = [_read_segment(path)]

    def _save_state(self, chain: int, segments: int, state: Arrays) -> None:
        _write_archive(self._path(chain), progress=[segments, self.seconds], state=_packed(state))

    def _verify(self, chain: int) -> float:
        """Index a chain's segments, and return the CPU time at its last save."""
        if not self._path(chain).exists():
            return 0.0
        with _open_archive(self._path(chain)) as saved:
            segments, seconds = saved["progress"]
        self._segments[chain] = [_read_segment(self._path(chain, n)) for n in range(int(segments))]
        return float(seconds)


def checkpoint_folder(posterior: Path) -> Path:
    return posterior.with_suffix(".checkpoint")


def claim(folder: Path, fingerprint: Mapping[str, str]) -> None:
    """Mark a new folder as this fit's, or refuse one that is another's."""
    path = folder / "fingerprint"
    if not any(folder.glob("[!.]*")):
        _write_archive(path, json=json.dumps(fingerprint))
    with _open_archive(path) as saved:
        changed = differences(json.loads(str(saved["json"])), fingerprint)
    if changed:
        raise UnusableCheckpoint(
            f"The checkpoint in {folder} is from a fit that differs in: {changed}."
        )


def discard_checkpoint(folder: Path) -> None:
    """Rename before deleting: a kill must not leave half a checkpoint, which looks damaged."""
    doomed = folder.with_name(f".{folder.name}.discarded")
    shutil.rmtree(doomed, ignore_errors=True)
    if folder.exists():
        shutil.rmtree(folder.rename(doomed))


def _segment_of(draws: Any, chain: int, span: slice) -> Any:
    if isinstance(draws, SparseDraws):
        return list(draws.matrices(chain * draws.shape[1] + np.arange(span.start, span.stop)))
    return draws[chain : chain + 1, span, :][0]


def _read_segment(path: Path) -> _Segment:
    with _open_archive(path) as archive:
        # `savez` stores its arrays as they are, in order: the chunks end where the index starts.
        index, end = _unpacked(archive["index"]), archive.zip.infolist()[1].header_offset
    offsets = {name: index.pop(name) for name in PER_CELL if name in index}
    dtypes = {name: np.dtype(str(index.pop(f"{name} dtype"))) for name in offsets}
    start = end - max(own[-1] for own in offsets.values())
    return _Segment({name: own + start for name, own in offsets.items()}, dtypes, index)


def _packed(arrays: Arrays) -> NDArray:
    """One record with a field for each array. In a small fit, each member of an archive counts."""
    given = {name: np.asarray(array) for name, array in arrays.items()}
    fields = [(name, array.dtype, array.shape) for name, array in given.items()]
    return np.array(tuple(given.values()), fields)


def _unpacked(record: NDArray) -> dict[str, NDArray]:
    return {name: record[name].copy() for name in record.dtype.names or ()}


def _write_archive(path: Path, **members: Any) -> None:
    with replacing(path) as unfinished, unfinished.open("wb") as file:
        np.savez(file, **members)


@contextmanager
def _open_archive(path: Path) -> Iterator[Any]:
    """An archive whose members all match their checksums."""
    with ExitStack() as stack:
        try:
            file = stack.enter_context(path.open("rb"))
            archive: Any = stack.enter_context(NpzFile(file, max_header_size=2**16))
            whole = archive.zip.testzip() is None
        except (BadZipFile, EOFError, OSError, RuntimeError, UnicodeError):
            whole = False
        if not whole:
            raise UnusableCheckpoint(f"The checkpoint file {path} is damaged or missing.")
        yield archive
