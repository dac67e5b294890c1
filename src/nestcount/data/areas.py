"""Nested areas, held in tree order so that every area is a run of finest areas."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nestcount.data.errors import NestcountError, unknown_name

REGION = "Region"


@dataclass(frozen=True, eq=False)
class Level:
    """Area `j` of a level holds the finest areas `starts[j]:starts[j + 1]`."""

    name: str
    ids: NDArray
    starts: NDArray

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def of_finest(self) -> NDArray:
        """For each finest area, the index of the area of this level that holds it."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.starts))

    def sum(self, finest: NDArray, axis: int = 0) -> NDArray:
        """Add values of the finest areas up to this level."""
        wide = np.result_type(finest.dtype, np.int64)
        return np.add.reduceat(finest, self.starts[:-1], axis=axis, dtype=wide)


@dataclass(frozen=True, eq=False)
class Areas:
    """A tree of areas and what is known about its finest ones.

    `levels` runs from the finest to the root, which is one area at a level called `Region`.
    `xy` is in kilometres on a plane, NaN where unknown. `covariates` has a row per finest area:
    float columns are numeric, all others categorical. `residential` marks the areas zoned for
    homes, whose counts vary less than the others'.
    """

    levels: tuple[Level, ...]
    covariates: pd.DataFrame
    xy: NDArray | None = None
    residential: NDArray | None = None

    @classmethod
    def from_frame(
        cls,
        nesting: pd.DataFrame,
        covariates: pd.DataFrame | None = None,
        xy: NDArray | None = None,
        residential: NDArray | None = None,
    ) -> Self:
        """Build the tree from a row per finest area and a column of ids per level, finest first.

        The other arguments follow the rows of `nesting`. All are sorted into tree order.
        """
        ids = nesting.astype(str).reset_index(drop=True)
        _require_tree(ids)
        ids = ids.sort_values(list(ids.columns[::-1]))
        order = ids.index.to_numpy()
        ids[REGION] = "Total"
        if covariates is None:
            covariates = pd.DataFrame(index=range(len(ids)))
        return cls(
            tuple(_level(str(name), ids[name].to_numpy(dtype=object)) for name in ids),
            covariates.iloc[order].reset_index(drop=True),
            None if xy is None else np.asarray(xy, dtype=float)[order],
            None if residential is None else np.asarray(residential, dtype=bool)[order],
        )

    def __len__(self) -> int:
        return len(self.levels[0])

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(level.name for level in self.levels)

    def index(self, level: str) -> int:
        if level not in self.names:
            raise unknown_name("level", level, self.names)
        return self.names.index(level)

    def parents(self, level: int) -> NDArray:
        """For each area of a level, the index of its parent at the next."""
        return self.levels[level + 1].of_finest[self.levels[level].starts[:-1]]

    def child_starts(self, level: int) -> NDArray:
        """Area `j` of a level has the children `result[j]:result[j + 1]` at the level below."""
        return np.searchsorted(self.levels[level - 1].starts, self.levels[level].starts)

    def nesting(self) -> pd.DataFrame:
        """A row per finest area and a column of ids per level, without the root."""
        return pd.DataFrame({level.name: level.ids[level.of_finest] for level in self.levels[:-1]})


def _level(name: str, ids: NDArray) -> Level:
    starts = np.flatnonzero(np.r_[True, ids[1:] != ids[:-1], True])
    return Level(name, ids[starts[:-1]], starts)


def _require_tree(ids: pd.DataFrame) -> None:
    names: Sequence[str] = list(ids.columns)
    if ids.empty:
        raise NestcountError("There are no areas.")
    if REGION in names:
        raise NestcountError(f"The level name {REGION!r} is kept for the whole study. Rename it.")
    for name in names:
        if ids[name].isna().any():
            raise NestcountError(f"{ids[name].isna().sum()} areas have no {name} id.")
    repeated = ids.loc[ids[names[0]].duplicated(), names[0]]
    if len(repeated):
        raise NestcountError(f"{names[0]} {repeated.iloc[0]!r} is listed more than once.")
    for child, parent in pairwise(names[1:]):
        pairs = ids[[child, parent]].drop_duplicates()
        split = pairs.loc[pairs[child].duplicated(), child]
        if len(split):
            raise NestcountError(
                f"The levels do not nest: {child} {split.iloc[0]!r} lies in more than one {parent}."
            )
