"""The shapes of levels and regions, and the regions that users give as polygons."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoSeries
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nestcount.assembly.geography.areas_file import AreasFile
from nestcount.readers.words import fold, some
from nestcount.results.region_choice import geographies, place_names, row_shares
from nestcount.results.regions import Pieces, Regions, marks
from nestcount.study.areas import Level
from nestcount.study.errors import NestcountError, caution
from nestcount.study.tables import ROW_WEIGHT, Study

CRACK_WIDTH = 1e-4  # As a share of a shape's own width.


def level_shapes(study: Study, only: int | None = None) -> dict[str, GeoSeries]:
    """Valid shapes for every level but the root, indexed by id; None where one is missing.

    With `only`, the levels after that one are left out.
    """
    levels, units = (
        study.tables.areas.levels[:-1][: None if only is None else only + 1],
        unit_shapes(study),
    )
    shapes = [units.to_numpy()]
    for level in levels[1:]:
        # The largest areas that nest in a level are the quickest to merge.
        for below in reversed(range(len(shapes))):
            if (holders := levels[below].within(level)) is not None:
                break
        assert holders is not None  # The units nest in every level.
        shapes.append(merged(shapes[below], Level(level.name, level.ids, holders).members))
    return {
        level.name: GeoSeries(own, pd.Index(level.ids, name=level.name), units.crs)
        for level, own in zip(levels, shapes, strict=True)
    }


def unit_shapes(study: Study) -> GeoSeries:
    if study.geometry is None:
        raise NestcountError("This study has no shapes. Give a boundary file as its areas.")
    return GeoSeries(mended(np.array(study.geometry, dtype=object)), crs=study.geometry.crs)


def merged(shapes: NDArray, members: csr_array) -> NDArray:
    """A shape for each row of `members[whole, part]`."""
    parts = (shapes[members.indices[a:b]] for a, b in pairwise(members.indptr))
    return mended(_sealed(np.array([shapely.union_all(each) for each in parts])))


def mended(shapes: NDArray) -> NDArray:
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    shapes[shapely.is_empty(shapes)] = None
    return shapes


def _sealed(shapes: NDArray) -> NDArray:
    """Close the hairline cracks that remain where neighbours do not share their corners."""
    solid = shapely.area(shapes) > 0
    width = CRACK_WIDTH * np.sqrt(shapely.area(shapes[solid]))
    grown = shapely.buffer(shapes[solid], width, join_style="mitre")
    shapes[solid] = shapely.buffer(grown, -width, join_style="mitre")
    return shapes


def centres(shapes: GeoSeries) -> NDArray:
    """The middle of each shape's bounding box, as `[area, 2]`; NaN where there is no shape."""
    return shapes.bounds.to_numpy().reshape(-1, 2, 2).mean(axis=1)


def region_shapes(study: Study, regions: Regions) -> GeoSeries:
    """An area that a correspondence divides is drawn in the region with the most of it."""
    if regions.shapes is not None:
        return regions.shapes().loc[regions.ids]
    level = study.tables.areas.levels[regions.level]
    by_level = level_shapes(study, regions.level)
    if level.name not in by_level:
        raise NestcountError(f"Only the levels {', '.join(by_level)} have shapes.")
    parts = by_level[level.name]
    if regions.ids is level.ids:
        return parts
    shares = regions.shares.tocoo()
    region, area = shares.coords
    pairs = pd.Series(shares.data)
    drawn = pairs.isin([1]) | pairs.index.isin(pairs.groupby(area).idxmax())
    drawn |= ~np.isin(region, region[drawn])
    if regions.pieces is not None:
        caution(
            f"The regions' shapes are approximate: each is made of whole areas of {level.name}. "
            "For true borders, join the table to your own boundaries."
        )
    shapes = merged(parts.to_numpy(), marks(region[drawn], area[drawn], shares.shape))
    return GeoSeries(shapes, pd.Index(regions.ids, name=regions.name), parts.crs)


def with_shapes(
    study: Study, frame: pd.DataFrame, regions: Regions | None
) -> tuple[pd.DataFrame, Mapping[str, GeoSeries]]:
    """The frame with the columns `level` and `area`, and the shapes of each of its levels."""
    shapes = {regions.name: region_shapes(study, regions)} if regions else level_shapes(study)
    if "area" not in frame and frame.index.name in shapes:
        is_summary = "draws" in frame and "mean" in frame
        frame = frame.assign(level=frame.index.name, area=frame.index)
        frame = frame.assign(category="value") if is_summary else frame
    if "area" in frame and "level" not in frame:
        fitting = [name for name, own in shapes.items() if frame["area"].isin(own.index).all()]
        frame = frame.assign(level=fitting[0]) if len(fitting) == 1 else frame
    if not {"level", "area"} <= set(frame) or frame.empty or not _covered(frame, shapes):
        raise NestcountError(
            f"A map needs rows for areas of {', '.join(shapes)}, which have shapes. Give "
            "this frame's regions as `by`, or export it as CSV and join it to your own boundaries."
        )
    return frame, shapes


def _covered(frame: pd.DataFrame, shapes: Mapping[str, GeoSeries]) -> bool:
    by_level = frame.groupby("level")["area"]
    return all(level in shapes and ids.isin(shapes[level].index).all() for level, ids in by_level)


_ROW_NUMBERS = ("fid", "objectid", "gid", "ogc_fid")
_SLIVER = 1e-6  # As a share of an area.
_MOSTLY_INSIDE = 0.95


def from_polygons(study: Study, file: AreasFile) -> Regions:
    """An area that a border cuts is divided by the weights of its rows in the areas file, such as
    dwellings, and within a row by ground."""
    level = study.tables.areas.levels[0]
    ground, unit_of, weights = _ground(study)
    polygons, names = _polygons(file, ground)
    shapes, outlines, part = ground.to_numpy(), polygons.to_numpy(), row_shares(unit_of, weights)
    shapely.prepare(outlines)
    region, row = shapely.STRtree(shapes).query(outlines, predicate="intersects")
    entire = shapely.covers(outlines[region], shapes[row]) | (shapely.area(shapes[row]) == 0)
    around: dict[int, list[int]] = defaultdict(list)
    crossing: dict[int, list[int]] = defaultdict(list)
    for number, own, inside in zip(region.tolist(), row.tolist(), entire, strict=True):
        (around if inside else crossing)[own].append(number)
    # Each unit's share that lies in each set of regions, and the ground that each region holds.
    shares: dict[tuple[int, tuple[int, ...]], float] = defaultdict(float)
    covered = np.zeros(len(outlines))
    for own in np.unique(row).tolist():
        for share, holders in _faces(shapes[own], outlines, crossing[own]):
            if (share > _SLIVER) and (holders := tuple(sorted([*holders, *around[own]]))):
                shares[unit_of[own], holders] += share * part[own]
                covered[list(holders)] += share * shapes[own].area
    whole = [
        (x, unit) for (unit, each), share in shares.items() if share > 1 - _SLIVER for x in each
    ]
    cut = sorted((*key, share) for key, share in shares.items() if share <= 1 - _SLIVER)
    pieces = None
    if cut:
        held = _marked(
            [(x, n) for n, piece in enumerate(cut) for x in piece[1]], (len(outlines), len(cut))
        )
        units, _, parts = zip(*cut, strict=True)
        pieces = Pieces(
            np.array(units), np.array(parts), held, np.bincount(unit_of, weights, len(level))
        )
    ids, matrix = polygons.index.to_numpy(object), _marked(whole, (len(outlines), len(level)))
    regions = Regions(str(polygons.index.name), ids, 0, matrix, pieces, names, lambda: polygons)
    reached = np.flatnonzero(regions.shares.sum(axis=1) > 0)
    if not len(reached):
        raise NestcountError(
            f"{file.name} has no polygon over this study. Check its place and coordinate system."
        )
    covered /= shapely.area(outlines)
    if len(beyond := reached[covered[reached] < _MOSTLY_INSIDE]):
        caution(
            f"The regions {some(ids[beyond])} reach beyond the study's shapes. Only their parts "
            "inside it are counted."
        )
    if len(shapeless := np.delete(level.ids, unit_of)):
        caution(f"No region counts {level.name} {some(shapeless)}: no shape is known.")
    return regions.take(reached)


def _ground(study: Study) -> tuple[GeoSeries, NDArray, NDArray]:
    """The finest shapes that the study has, the unit that each lies in, and their weights."""
    rows = study.lookup
    if rows is None or "geometry" not in rows:
        ground, rows = unit_shapes(study), pd.DataFrame(index=range(len(study.tables.areas)))
    else:
        ground = GeoSeries(mended(np.array(rows.geometry, dtype=object)), crs=rows.crs)
    weights = rows[ROW_WEIGHT].fillna(0) if ROW_WEIGHT in rows else shapely.area(ground.to_numpy())
    known = ground.notna().to_numpy()
    return ground[known], rows.index.to_numpy()[known], np.asarray(weights, float)[known]


def _polygons(file: AreasFile, like: GeoSeries) -> tuple[GeoSeries, NDArray | None]:
    """A shape for each value of the first column that tells rows apart, and their place names."""
    assert file.shapes is not None
    shapes = file.shapes(file.rows.index)
    if (shapes.crs is None) != (like.crs is None):
        lacking = file.name if shapes.crs is None else "The study"
        raise NestcountError(f"{lacking} has no coordinate system. Save its shapes with one.")
    outlines = mended(np.array(shapes.to_crs(like.crs) if like.crs else shapes, dtype=object))
    solid = shapely.area(outlines) > 0
    if not solid.any():
        raise NestcountError(f"{file.name} has no polygons. Buffer points or lines to make some.")
    rows = file.rows[solid]
    columns = [
        name
        for name in rows
        if fold(name) not in _ROW_NUMBERS and rows[name].nunique() >= min(2, len(rows))
    ] or [name for name in rows if rows[name].notna().all()]
    geography = next(iter(geographies(columns)), [])
    labels = rows[geography[0]] if geography else pd.Series(range(1, len(rows) + 1)).astype(str)
    for row in labels.index[labels.isna()]:
        raise file.error(row, geography[0], "is empty. Give every polygon its region's name.")
    region, ids = pd.factorize(labels)
    members = marks(region, np.arange(len(region)), (len(ids), len(region)))
    index = pd.Index(ids, name=geography[0] if geography else "region")
    polygons = GeoSeries(merged(outlines[solid], members), index, like.crs)
    return polygons, place_names(file.rows, geography, ids.to_numpy(object))


def _faces(
    shape: shapely.Geometry, outlines: NDArray, regions: list[int]
) -> list[tuple[float, tuple[int, ...]]]:
    """The parts that borders cut a shape into: each one's share, and the regions that hold it."""
    if not regions:
        return [(1, ())]
    faces: list[tuple[shapely.Geometry, tuple[int, ...]]] = [(shape, ())]
    for region in regions:
        # Buffering by nothing drops the lines and points where shapes only touch.
        clipped = shape.intersection(outlines[region]).buffer(0)
        faces = [
            (part.buffer(0), holders)
            for face, inside in faces
            for part, holders in [(face & clipped, (*inside, region)), (face - clipped, inside)]
            if part.area > 0
        ]
    return [(face.area / shape.area, inside) for face, inside in faces]


def _marked(pairs: list[tuple[int, int]], shape: tuple[int, int]) -> csr_array:
    rows, columns = np.array(pairs, dtype=int).reshape(-1, 2).T
    return marks(rows, columns, shape)
