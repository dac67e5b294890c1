"""Creating and opening the netCDF-4 files that hold a study or a posterior."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import h5netcdf
import h5py
import numpy as np
from numpy.typing import NDArray

from nestcount.data.errors import NestcountError
from nestcount.io.atomic import replacing

FORMAT_VERSION = 1
COMPRESSED = {"compression": "gzip", "compression_opts": 1, "shuffle": True, "fletcher32": True}


@contextmanager
def creating(path: str | Path, supersedes: Sequence[Path] = ()) -> Iterator[h5py.File]:
    """A new file, which gets its name once it is complete."""
    with replacing(path, supersedes) as partial, h5py.File(partial, "w", track_order=True) as file:
        file.attrs["format_version"] = FORMAT_VERSION
        yield file


def open_file(path: str | Path, group: str) -> h5py.File:
    """Open a file that must hold `group`, in a format that this release knows."""
    if not Path(path).is_file():
        raise NestcountError(f"There is no file {path}.")
    try:
        file = h5py.File(path)
    except OSError as error:
        raise NestcountError(f"{path} is damaged, or is not a nestcount file: {error}") from error
    version = np.asarray(file.attrs.get("format_version")).item()
    if version == FORMAT_VERSION and group in file:
        return file
    file.close()
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise NestcountError(
            f"{path} has format version {version}, and this release reads version "
            f"{FORMAT_VERSION}. Upgrade nestcount to open it."
        )
    raise NestcountError(f"{path} does not hold a nestcount {group}.")


def add_array(group: h5netcdf.Group, name: str, axes: tuple[str, ...], array: NDArray) -> None:
    for axis, size in zip(axes, array.shape, strict=True):
        if axis not in group.dimensions:
            group.dimensions[axis] = size
    filters = {} if array.dtype.hasobject else COMPRESSED
    group.create_variable(name, axes, array.dtype, data=array, **filters)


def add_text(group: h5netcdf.Group, name: str, axis: str, texts: Iterable[str]) -> None:
    add_array(group, name, (axis,), np.array(list(texts), dtype=h5py.string_dtype()))
