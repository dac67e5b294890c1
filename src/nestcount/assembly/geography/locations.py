"""Where the finest areas are: their shapes, and their centres on a plane."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nestcount.assembly.geography.areas_file import AreasFile
from nestcount.readers.words import Kind, counted, some
from nestcount.study.errors import NestcountError

if TYPE_CHECKING:
    from geopandas import GeoSeries

_DEGREES = "EPSG:4326"


class Locations(NamedTuple):
    """The centre and shape of each unit, and the shapes of the file's rows if they are finer."""

    xy: NDArray | None = None
    shapes: "GeoSeries | None" = None
    finer: "GeoSeries | None" = None


def locate(
    file: AreasFile, ids: pd.Series, covariates: Sequence[str], notes: list[str]
) -> Locations:
    """`ids` gives each row's unit. The units come in the order of their first rows."""
    shapes = None if file.shapes is None else _in_known_system(file, file.shapes(file.rows.index))
    centres = _given_centres(file)
    if centres is None and shapes is not None:
        centres = _centroids(shapes)
    if centres is not None and not np.isnan(centres).all():
        points = _on_plane(centres)
    elif (projected := _projected_centres(file, covariates, notes)) is not None:
        points = projected
    else:
        notes.append(f"{file.name} has neither shapes nor lon and lat, so locations are unknown.")
        return Locations()
    xy = pd.DataFrame(points).groupby(ids.to_numpy(), sort=False).mean()
    if len(lost := xy.index[xy[0].isna()]):
        notes.append(
            f"{file.name} has no geometry for {counted(len(lost), f'{ids.name} area')} "
            f"({some(lost)}), or none that can be read. They are estimated without a location, "
            "and not mapped."
        )
    if shapes is None or not shapes.geom_type.str.contains("Polygon|Collection").any():
        return Locations(xy.to_numpy())
    if "approx" in f"{file.name.rpartition('/')[2]} {file.layer}".casefold():
        notes.append(f"The shapes in {file.name} are approximate.")
    outlines = shapes.bounds.assign(size=shapes.count_coordinates()).dropna()
    own = outlines.assign(id=ids).drop_duplicates()
    if file.origins and len(own) > len(outlines.drop_duplicates()):
        notes.append(
            f"Each piece of a split area is drawn as the whole of it, so the shapes of {ids.name} "
            "areas, and of the areas that split them, are approximate."
        )
    if ids.is_unique:
        return Locations(xy.to_numpy(), shapes.set_axis(xy.index))
    valid = shapes.make_valid()
    merged = valid.to_frame("geometry").dissolve(ids.to_numpy(), sort=False).geometry
    finer = None if own["id"].is_unique else valid
    return Locations(xy.to_numpy(), merged.mask(merged.is_empty).set_axis(xy.index), finer)


def _in_known_system(file: AreasFile, shapes: "GeoSeries") -> "GeoSeries":
    shapes = shapes.mask(shapes.is_empty)
    if shapes.crs is None:
        shapes = shapes.set_crs(_DEGREES)
    if shapes.crs.is_geographic and (abs(shapes.total_bounds) > [360, 90, 360, 90]).any():
        raise NestcountError(
            f"{file.name} has coordinates that are not degrees, and does not say what they are. "
            "Give it a coordinate system (a shapefile needs its .prj file)."
        )
    return shapes


def _centroids(shapes: "GeoSeries") -> NDArray:
    """A shape cut in two by the antimeridian is put together first, east of it."""
    import shapely

    outlines = shapes.to_numpy().copy()
    if shapes.crs.is_geographic:
        cut = (shapes.bounds["maxx"] - shapes.bounds["minx"] > 180).to_numpy()
        outlines[cut] = shapely.transform(outlines[cut], lambda xy: xy + (xy < 0) * [360, 0])
    centres = type(shapes)(shapely.centroid(outlines), crs=shapes.crs).to_crs(_DEGREES)
    return centres.bounds[["minx", "miny"]].to_numpy()


def _given_centres(file: AreasFile) -> NDArray | None:
    columns = file.find("lon", "longitude", "long", "lng"), file.find("lat", "latitude")
    degrees = []
    for column, limit in zip(columns, (360, 90), strict=True):
        if column is None:
            return None
        degrees.append(file.numbers(column))
        for row in file.rows.index[degrees[-1].abs() > limit]:
            raise file.error(
                row, column, "is not in degrees. Are lon and lat swapped, or projected?"
            )
    return _complete(degrees)


def _projected_centres(
    file: AreasFile, covariates: Sequence[str], notes: list[str]
) -> NDArray | None:
    """Columns such as x and y say nothing of their units, so their size has to."""
    columns = [c for c in (file.find("x", "easting"), file.find("y", "northing")) if c]
    if len(columns) < 2 or set(columns) & set(map(file.find, covariates)):
        return None
    if any(file.interpret(column)[0].isin([Kind.TEXT, Kind.UNCLEAR]).any() for column in columns):
        return None
    xy = _complete([file.numbers(column) for column in columns])
    if np.isnan(xy).all():
        return None
    degrees = not (abs(xy) > [180, 90]).any()
    units = "degrees of longitude and latitude" if degrees else "metres on a plane"
    notes.append(f"The columns {some(columns)} of {file.name} are taken as locations, in {units}.")
    return _on_plane(xy) if degrees else (xy - np.nanmean(xy, axis=0)) / 1000


def _complete(coordinates: list[pd.Series]) -> NDArray:
    """A row for each point, which is all NaN if either coordinate is missing."""
    points = np.column_stack(coordinates)
    return np.where(np.isnan(points).any(axis=1, keepdims=True), np.nan, points)


def _on_plane(degrees: NDArray) -> NDArray:
    """Azimuthal equidistant kilometres: lengths 2,000 km from the middle are out by under 2%."""
    from pyproj import Proj

    lon, lat = degrees.T
    middle = np.angle(np.nanmean(np.exp(1j * np.radians(lon))), deg=True)
    plane = Proj(proj="aeqd", lon_0=middle, lat_0=np.nanmean(lat), ellps="WGS84")
    return np.where(
        np.isnan(degrees), np.nan, np.column_stack(plane(lon.tolist(), lat.tolist())) / 1000
    )
