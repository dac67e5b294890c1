"""A study's levels and places: as a reader would name them, and as the page draws them."""

import json
import re
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from nestcount.assembly.geography.units import LEVEL_JOIN
from nestcount.readers.standards import level_in_words
from nestcount.readers.words import counted
from nestcount.report.page import packed
from nestcount.study.areas import Areas, Level
from nestcount.study.tables import Study

if TYPE_CHECKING:
    from geopandas import GeoSeries

_WORD = re.compile(r"[^\W\d_]{3}")
_CODE = re.compile(r"\w*\d{3}\w*")
# A typical finest area is this many grid steps across, which decides the detail that is kept.
STEPS_PER_AREA = 100
FEW_CORNERS = 8
SPACINGS_SAMPLED = 1000
POLYGONS = (shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON)


@dataclass(frozen=True)
class Geography:
    """A level below the whole study. One that `crosses` is not among the nested levels."""

    level: Level
    crosses: bool = False

    def __len__(self) -> int:
        return len(self.level)

    @property
    def name(self) -> str:
        return self.level.name

    @property
    def is_pieces(self) -> bool:
        return LEVEL_JOIN in self.name

    @property
    def words(self) -> str:
        return f"piece of {self.name}" if self.is_pieces else level_in_words(self.name) or self.name

    @property
    def title(self) -> str:
        """Such as `Mesh Block (MB)`."""
        return self.name if self.words == self.name else f"{self.words} ({self.name})"

    @property
    def counted(self) -> str:
        if self.is_pieces:
            return f"{counted(len(self), 'piece')} where areas overlap ({self.name})"
        return counted(len(self), f"{self.title} area")

    @cached_property
    def places(self) -> list[str]:
        """Each area's place name: its id if that is no mere code, and otherwise maybe empty."""
        names = [""] * len(self) if self.level.names is None else self.level.names.tolist()
        if self.is_pieces:
            return names
        pairs = zip(names, self.level.ids, strict=True)
        return [_if_words(id_) if name in ("", id_) else name for name, id_ in pairs]

    @property
    def is_named(self) -> bool:
        return any(self.places)


@dataclass(frozen=True)
class Outlines:
    """Shapes or points on a grid of integers, within `bounds`.

    `levels[level][area]` lists an area's rings: none if it is missing, one for a point.
    A ring is `x, y` and then a step `dx, dy` to each further corner, with y running south.
    `spacing` is the usual distance between neighbours at each level, in grid steps.
    """

    points: bool
    levels: list[list[list[list[int]]]]
    spacing: list[float]
    bounds: dict[str, float]
    km_per_step: float | None


def geographies(areas: Areas) -> list[Geography]:
    return [Geography(level, n not in areas.spine) for n, level in enumerate(areas.levels[:-1])]


def largest_places(levels: list[Geography], totals: list[NDArray]) -> list[str]:
    """The places of the coarsest level that names several, by `totals[level][area]`."""
    named = [n for n, level in enumerate(levels) if len(set(level.places) - {""}) > 1]
    if not named:
        return []
    coarsest = min(named, key=lambda n: len(levels[n]))
    by_name = pd.Series(totals[coarsest]).groupby(np.array(levels[coarsest].places)).sum()
    return [place for place in by_name.sort_values(ascending=False).index if place]


def packed_geography(levels: list[Geography], outlines: Outlines | None, localities: bool) -> str:
    """For `scripts/geography.js`. With `localities`, finest areas of one name form a place."""
    names = np.array(levels[0].places, dtype=object)
    shared = pd.Series(names).groupby(names).indices if localities else {}
    geography: dict[str, Any] = {
        "levels": [
            {
                "name": one.name,
                "words": one.words,
                "ids": one.level.ids.tolist(),
                "places": one.places,
                "of_unit": one.level.of_finest.tolist(),
            }
            for one in levels
        ],
        "localities": [
            (name, own.tolist()) for name, own in shared.items() if name and own.size > 1
        ],
        "outlines": outlines and vars(outlines),
    }
    return packed(json.dumps(geography, separators=(",", ":")).encode())


def outline_study(study: Study) -> Outlines | None:
    """Use polygons if there are any, else coordinates."""
    areas, geometry = study.tables.areas, study.geometry
    if geometry is not None and np.isin(shapely.get_type_id(geometry), POLYGONS).any():
        # GeoPandas is slow to import, and a study without shapes has no need of it.
        from nestcount.results.shapes import level_shapes

        on_plane = level_shapes(replace(study, geometry=_in_kilometres(geometry)))
        return _on_grid(
            [one.to_numpy() for one in on_plane.values()], False, geometry.crs is not None
        )
    return outline_points(geographies(areas), areas.xy)


def outline_points(levels: list[Geography], xy: NDArray | None) -> Outlines | None:
    """A dot for each area, at the middle of its units."""
    if xy is None or not np.isfinite(xy).any():
        return None
    return _on_grid([_middles(one.level, xy) for one in levels], True, True)


def _if_words(label: str) -> str:
    return label if _WORD.search(_CODE.sub("", label)) else ""


def _in_kilometres(shapes: "GeoSeries") -> "GeoSeries":
    """Project about the study's own middle, so that north is up and the scale bar holds."""
    if shapes.crs is None:
        return shapes
    x, y, *_ = np.nanquantile(shapes.bounds, 0.5, axis=0, method="nearest")
    middle = shapes.from_xy([x], [y], crs=shapes.crs).to_crs(4326).iloc[0]
    return shapes.to_crs(f"+proj=laea +lon_0={middle.x} +lat_0={middle.y} +datum=WGS84 +units=km")


def _middles(level: Level, xy: NDArray) -> NDArray:
    placed = np.isfinite(xy).all(axis=1, keepdims=True)
    members = level.sum(placed)
    middles = level.sum(np.where(placed, xy, 0)) / members.clip(min=1)
    return np.where(members[:, 0] > 0, shapely.points(middles), np.array(None))


def _on_grid(levels: list[NDArray], points: bool, in_km: bool) -> Outlines:
    spacing = np.array([_spacing(shapes) for shapes in levels])
    step = spacing[0] / STEPS_PER_AREA
    west, south, east, north = shapely.total_bounds(np.hstack(levels))
    on_grid = [
        shapely.transform(x, lambda xy: (xy - [west, north]) / [step, -step]) for x in levels
    ]
    return Outlines(
        points,
        [_rings(shapes, points) for shapes in on_grid],
        (spacing / step).tolist(),
        {"left": 0, "top": 0, "right": (east - west) / step, "bottom": (north - south) / step},
        step if in_km else None,
    )


def _spacing(shapes: NDArray) -> float:
    """The median distance from an area's middle to the nearest other one."""
    bounds = shapely.bounds(shapes[~shapely.is_missing(shapes)])
    middles = shapely.points((bounds[:, :2] + bounds[:, 2:]) / 2)
    sample = middles[:: 1 + len(middles) // SPACINGS_SAMPLED]
    _, gaps = shapely.STRtree(middles).query_nearest(
        sample, exclusive=True, return_distance=True, all_matches=False
    )
    if len(gaps):
        return float(np.median(gaps))
    return float((bounds[:, 2] - bounds[:, 0]).max(initial=0)) or 1.0


def _rings(shapes: NDArray, points: bool) -> list[list[list[int]]]:
    detailed = shapely.get_num_coordinates(shapes) > FEW_CORNERS
    shapes[detailed] = shapely.simplify(shapes[detailed], 1)
    rings, owners = shapely.get_parts(shapes, return_index=True)
    if not points:
        rings, parts = shapely.get_rings(rings, return_index=True)
        owners = owners[parts]
    corners = np.rint(shapely.get_coordinates(rings)).astype(int)
    sizes = shapely.get_num_coordinates(rings)
    starts = np.cumsum(sizes) - sizes
    steps = np.diff(corners, axis=0, prepend=0)
    steps[starts] = corners[starts]
    by_area: list[list[list[int]]] = [[] for _ in range(len(shapes))]
    flat, ends = steps.ravel().tolist(), (2 * np.r_[0, starts + sizes]).tolist()
    for owner, (start, end) in zip(owners.tolist(), pairwise(ends), strict=True):
        by_area[owner].append(flat[start:end])
    return by_area
