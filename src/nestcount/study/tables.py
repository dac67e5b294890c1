"""What the agency published about a population, what else is known of it, and its source."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from geopandas import GeoSeries
    from pandas import DataFrame

    from nestcount.study.areas import Areas
    from nestcount.study.queries import Queries
    from nestcount.study.variables import Population

# A cell that the agency blanked out. Unlike an absent cell (NaN), it can say that a count is small.
HIDDEN = -np.inf


class Measurement(NamedTuple):
    """`values[area, query]` of one level: a published number, NaN if absent, or `HIDDEN`."""

    level: int
    values: NDArray


class Bounds(NamedTuple):
    """Known limits on some sums at one level, an entry each. No upper limit is infinite.

    `published` limits are the agency's own: marks such as `<5`, and impossible cells. `private`
    ones, such as cases, shape the fit and are neither stored nor named.
    """

    level: int
    area: NDArray
    query: NDArray
    at_least: NDArray
    at_most: NDArray
    published: bool = False
    private: bool = False

    def impose(self, least: NDArray, most: NDArray) -> None:
        """Tighten its level's limits `[area, query]`, in place."""
        np.maximum.at(least, (self.area, self.query), self.at_least)
        np.minimum.at(most, (self.area, self.query), self.at_most)


@dataclass(frozen=True, eq=False)
class Tables:
    """`values[level][area, query]` is a published number, NaN if absent, or `HIDDEN`.

    There is an array for every level of `areas`. The root's holds the region's Total row.
    `rereadings` holds cells that were published once more, with noise of their own. With a
    `population`, the counts are events.
    """

    areas: "Areas"
    queries: "Queries"
    values: tuple[NDArray, ...]
    rereadings: tuple[Measurement, ...] = ()
    bounds: tuple[Bounds, ...] = ()
    population: "Population | None" = None

    def __post_init__(self) -> None:
        expected = [(len(level), len(self.queries)) for level in self.areas.levels]
        if [table.shape for table in self.values] != expected:
            raise ValueError(f"The tables must have the shapes {expected}.")

    @property
    def measurements(self) -> list[Measurement]:
        """All that was published, without the levels that have nothing."""
        every = [*(Measurement(*each) for each in enumerate(self.values)), *self.rereadings]
        return [each for each in every if not np.isnan(each.values).all()]

    def with_values(self, values: Iterable[NDArray]) -> Self:
        return replace(self, values=tuple(np.asarray(table, dtype=float) for table in values))

    def answers(self, counts: NDArray) -> list[NDArray]:
        """What each cell would show without noise, given `counts[..., area, category]`."""
        finest = self.queries.answer(counts)
        return [level.sum(finest, axis=-2) for level in self.areas.levels]

    def without_region_row(self) -> Self:
        return self.with_values([*self.values[:-1], np.full_like(self.values[-1], np.nan)])

    def describe_cell(self, level: int, area: int, query: int) -> str:
        tier = self.areas.levels[level]
        return f"{tier.name} {tier.ids[area]!r}, {self.queries.names[query]!r}"


# The column of a lookup that gives each row's size, in any unit.
ROW_WEIGHT = "row weight"
# The note that is all that a stored fit keeps of its private bounds.
PRIVATE_BOUNDS = "Some least counts were given. They shape the fit, and are not stored."


@dataclass(frozen=True, eq=False)
class Study:
    """Everything that a fit and its report need.

    `geometry` follows the finest areas, with None for an area that has no shape. `noise` names the
    law of the tables: the user's, or the one that they show. `notes` tells the user, a sentence
    each, what was assumed or left out. `input_hashes` maps each file's name to its SHA-256.
    `labels` maps each published label to the categories that it adds up, and `counting` says in
    the agency's words what a record is, if the files do. `lookup` has the rows and columns of the
    areas file that lie in the study, indexed by the number of the unit that holds each. A unit may
    hold several. It has their shapes only if they are finer than the units, and a column
    `ROW_WEIGHT` only if something tells their sizes.
    """

    tables: Tables
    geometry: "GeoSeries | None" = None
    noise: str | None = None
    notes: tuple[str, ...] = ()
    credit: str = ""
    input_hashes: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    counting: str = ""
    lookup: "DataFrame | None" = None

    @property
    def shape_notes(self) -> list[str]:
        """The notes that every map must carry."""
        return [note for note in self.notes if note.endswith(" are approximate.")]
