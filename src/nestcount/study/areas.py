"""The units of a study, and the geographies that gather them into areas."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from nestcount.study.errors import NestcountError, unknown_name

REGION = "Region"
OUTSIDE = -1


@dataclass(frozen=True, eq=False)
class Level:
    """One geography. `of_finest[unit]` is the area that holds each unit, or `OUTSIDE`.

    `names` gives each area's place name, or is None if none is known.
    """

    name: str
    ids: NDArray
    of_finest: NDArray
    names: NDArray | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def in_runs(self) -> bool:
        """Whether it covers the study, with each area a run of units."""
        return bool(self.of_finest[0] == 0 and np.isin(np.diff(self.of_finest), (0, 1)).all())

    @cached_property
    def starts(self) -> NDArray:
        """Area `j` of a level on the spine holds the units `starts[j]:starts[j + 1]`."""
        if not self.in_runs:
            raise ValueError(f"The areas of {self.name} are not runs of units.")
        return np.searchsorted(self.of_finest, np.arange(len(self) + 1))

    @cached_property
    def members(self) -> sparse.csr_array:
        """`[area, unit]`: 1 where the area holds the unit."""
        units = np.flatnonzero(self.of_finest != OUTSIDE)
        entries = np.ones(len(units), dtype=np.int64), (self.of_finest[units], units)
        return sparse.csr_array(entries, shape=(len(self), len(self.of_finest)))

    @cached_property
    def firsts(self) -> NDArray:
        """Each area's first unit."""
        return self.members.indices[self.members.indptr[:-1]]

    def same_as(self, regions: sparse.csr_array) -> tuple[NDArray, NDArray]:
        """Which of `regions[region, unit]` have just the units of one area, and those areas."""
        shared = (regions @ self.members.T).tocoo()
        region, area = np.array(shared.coords, np.int64)
        sizes = regions.sum(axis=1)[region], np.diff(self.members.indptr)[area]
        same = (shared.data == sizes[0]) & (shared.data == sizes[1])
        return region[same], area[same]

    def sum(self, finest: NDArray, axis: int = 0) -> NDArray:
        """Add values of the units up to this level."""
        if not self.in_runs:
            finest = np.take(finest, self.members.indices, axis=axis)
        wide = np.result_type(finest.dtype, np.int64)
        return np.add.reduceat(finest, self.members.indptr[:-1], axis=axis, dtype=wide)

    def at_units(self, values: NDArray, outside: float = 0) -> NDArray:
        """Each unit's row of `values[area, ...]`, or `outside` where no area holds the unit."""
        after = [(0, 1)] + [(0, 0)] * (values.ndim - 1)
        return np.pad(values, after, constant_values=outside)[self.of_finest]

    def within(self, other: "Level") -> NDArray | None:
        """For each area, the one of `other` that holds it or `OUTSIDE`; None if any is split."""
        holders = other.of_finest[self.members.indices]
        first = other.of_finest[self.firsts]
        return first if (holders == np.repeat(first, np.diff(self.members.indptr))).all() else None


@dataclass(frozen=True, eq=False)
class Areas:
    """A study's geographies, and what is known about its units.

    `levels` starts with the units and ends with the whole study, one area at a level called
    `Region`. Between them come the nested levels, finest first, then any that cross those. The
    nested ones form the `spine`, and the units are sorted so that its areas are runs of them.

    `xy` is in kilometres on a plane, NaN where unknown. `covariates` has a row per unit: float
    columns are numeric, all others categorical. `residential` marks the units zoned for homes,
    whose counts vary less than the others'. `share` is the part of its area, at the next level
    of the spine, that each unit is expected to hold; it is None unless geographies cross.
    """

    levels: tuple[Level, ...]
    covariates: pd.DataFrame
    xy: NDArray | None = None
    residential: NDArray | None = None
    share: NDArray | None = None

    @classmethod
    def from_frame(
        cls,
        nesting: pd.DataFrame,
        covariates: pd.DataFrame | None = None,
        xy: NDArray | None = None,
        residential: NDArray | None = None,
        *,
        crossing: pd.DataFrame | None = None,
        share: NDArray | None = None,
    ) -> Self:
        """Build it from a row per unit and a column of ids per nested level, finest first.

        `crossing` has a column of ids for each other geography, missing where it does not reach.
        All arguments follow the rows of `nesting`, and are sorted into the spine's order.
        """
        ids = nesting.astype(str).reset_index(drop=True)
        _require_tree(ids)
        ids = ids.sort_values(list(ids.columns[::-1]))
        order = ids.index.to_numpy()
        if crossing is not None:
            ids = ids.join(crossing.reset_index(drop=True))
        ids[REGION] = "Total"
        if covariates is None:
            covariates = pd.DataFrame(index=range(len(ids)))
        return cls(
            tuple(_level(str(name), ids[name], sort=name not in nesting) for name in ids),
            covariates.iloc[order].reset_index(drop=True),
            None if xy is None else np.asarray(xy, dtype=float)[order],
            None if residential is None else np.asarray(residential, dtype=bool)[order],
            None if share is None else np.asarray(share, dtype=float)[order],
        )

    def __len__(self) -> int:
        return len(self.levels[0])

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(level.name for level in self.levels)

    @cached_property
    def spine(self) -> tuple[int, ...]:
        """The numbers of the nested levels, from the units to the whole study."""
        chain = [0]
        for number, level in enumerate(self.levels[1:], 1):
            if level.in_runs and self.levels[chain[-1]].within(level) is not None:
                chain.append(number)
        return tuple(chain)

    @property
    def nested(self) -> bool:
        return len(self.spine) == len(self.levels)

    def along_spine(self) -> Self:
        return replace(self, levels=tuple(self.levels[number] for number in self.spine))

    def with_place_names(self, names: Mapping[str, Mapping[str, str]]) -> Self:
        """`names[level][id]` is an area's name. Areas that have none get an empty one."""
        levels = (
            replace(one, names=np.array([names[one.name].get(x, "") for x in one.ids], object))
            if names.get(one.name)
            else one
            for one in self.levels
        )
        return replace(self, levels=tuple(levels))

    def index(self, level: str) -> int:
        if level not in self.names:
            raise unknown_name("level", level, self.names)
        return self.names.index(level)

    def parents(self, level: int) -> NDArray:
        """For each area of a level on the spine, the index of its parent at the next one."""
        above = self.spine[self.spine.index(level) + 1]
        return self.levels[above].of_finest[self.levels[level].starts[:-1]]

    def child_starts(self, level: int) -> NDArray:
        """Area `j` of a level on the spine has the children `result[j]:result[j + 1]` below it."""
        below = self.spine[self.spine.index(level) - 1]
        return np.searchsorted(self.levels[below].starts, self.levels[level].starts)

    def nesting(self) -> pd.DataFrame:
        """A row per unit and a column of ids per level, without the root."""
        return pd.DataFrame(
            {one.name: np.append(one.ids, [np.nan])[one.of_finest] for one in self.levels[:-1]}
        )


def _level(name: str, ids: pd.Series, sort: bool) -> Level:
    of_finest, distinct = pd.factorize(ids, sort=sort)
    return Level(name, distinct.astype(str).to_numpy(dtype=object), of_finest.astype(np.int32))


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
