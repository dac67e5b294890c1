"""The generated city's areas: their nesting and names, and their shapes.

Shapes are cut on a plan where the coast and the river are straight, then bent. The plan is one unit
deep whatever the number of blocks. The sea is at x < 0 and the river runs along y = 0. Straight
edges keep every piece convex while streets are cut, so none falls apart.
"""

from itertools import product
from math import isqrt

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoSeries
from numpy.random import Generator
from numpy.typing import NDArray

from nestcount.study.errors import NestcountError

# Enough for a suburb on each bank; few enough for an SA1's two digits within its SA2.
MIN_BLOCKS, MAX_BLOCKS = 50, 10_000
SA1S_PER_SINGLE_BLOCK = 30
CITY_NAME = "Demo City"
BANKS = ("North", "South")
_STEMS = ("Wattle", "Quoll", "Tern", "Banksia", "Ibis", "Sheoak", "Plover", "Wren", "Dunnart")
_ENDINGS = ("mere", "holme", "wick", "stead", " Rise", " Crossing", " Green", " Hollow")


def area_counts(blocks: int) -> dict[str, int]:
    """The number of areas by level. Integer arithmetic makes it the same on every platform."""
    if not MIN_BLOCKS <= blocks <= MAX_BLOCKS:
        raise NestcountError(
            f"The demo city takes {MIN_BLOCKS} to {MAX_BLOCKS:,} blocks, not {blocks:,}."
        )
    return {"MB": blocks, "SA1": 2 * blocks // 11, "SA2": (isqrt(blocks) + 1) // 3}


def make_nesting(blocks: int, rng: Generator) -> pd.DataFrame:
    """A row per block in tree order, with codes and names under the ABS column names."""
    _, sa1s, sa2s = area_counts(blocks).values()
    singles = 1 + sa1s // SA1S_PER_SINGLE_BLOCK
    sizes = np.r_[np.ones(singles, int), _share_out(blocks - singles, sa1s - singles, 2, rng)]
    sa1 = np.repeat(np.arange(sa1s), rng.permutation(sizes))
    sa2 = np.repeat(np.arange(sa2s), _share_out(sa1s, sa2s, sa1s // (2 * sa2s), rng))[sa1]
    bank = 2 * sa2 // sa2s
    within_sa2 = sa1 - sa1[np.searchsorted(sa2, sa2)]
    names = rng.permutation([stem + ending for stem, ending in product(_STEMS, _ENDINGS)])
    # No real SA4 has the code 950, so no code here can be taken for a real area's.
    sa3_codes = [f"950{side + 1:02}" for side in bank]
    sa2_codes = [f"{code}{1001 + area}" for code, area in zip(sa3_codes, sa2, strict=True)]
    return pd.DataFrame(
        {
            "MB_CODE21": [f"9{500_001 + block}0000" for block in range(blocks)],
            "SA1_CODE21": [f"{c}{n + 1:02}" for c, n in zip(sa2_codes, within_sa2, strict=True)],
            "SA2_CODE21": sa2_codes,
            "SA2_NAME21": names[sa2],
            "SA3_CODE21": sa3_codes,
            "SA3_NAME21": [f"{CITY_NAME} - {BANKS[side]}" for side in bank],
            "SA4_CODE21": "950",
            "SA4_NAME21": CITY_NAME,
            "GCC_CODE21": "9DEMO",
            "GCC_NAME21": f"Greater {CITY_NAME}",
            "STE_CODE21": "9",
        }
    )


def _share_out(children: int, parents: int, least: int, rng: Generator) -> NDArray:
    """Random family sizes of at least `least` that add up to `children`."""
    return least + rng.multinomial(children - least * parents, np.full(parents, 1 / parents))


CENTRE = np.array([0.27, 0.035])
_HALF_WIDTH_AT_MOUTH, _HALF_WIDTH_INLAND = 0.026, 0.004


def banks() -> list[shapely.Polygon]:
    """The land north of the river, and the land south of it."""
    turn = np.linspace(0, np.pi / 2, 9)
    edge = np.c_[np.cos(turn), _HALF_WIDTH_INLAND + 0.75 * np.sin(turn)]
    north = np.vstack([[0, _HALF_WIDTH_AT_MOUTH], edge])
    return [shapely.Polygon(north), shapely.Polygon(north * [1, -1])]


def from_centre(xy: NDArray) -> NDArray:
    return np.hypot(*(xy - CENTRE).T)


def block_density(xy: NDArray) -> NDArray:
    """Relative number of blocks per unit area: highest at the centre, lowest among the farms."""
    distance = from_centre(xy)
    return np.exp(-distance / 0.3 - (distance / 0.68) ** 6) + 0.012


def bend(xy: NDArray) -> NDArray:
    """Give the river meanders, the coast bays, the fringe lobes and the streets curves.

    Each step slides points along a line by an amount that varies too slowly along that line for
    points to pass each other, so polygons that tile still tile.
    """
    x, y = xy.T
    hills = 0.05 * np.sin(9 * np.arctan2(y, x) + 1) + 0.025 * np.sin(23 * np.arctan2(y, x))
    x, y = xy.T * (1 + hills * (x**2 + (y / 0.75) ** 2) ** 3)
    meanders = 0.05 * np.sin(11 * x + 2.4) + 0.018 * np.sin(27 * x) * np.minimum(2 * x, 1)
    y = y + meanders * np.exp(-((y / 0.17) ** 2)) + 0.03 * np.sin(5 * x + 3 * y)
    bays = 0.05 * np.sin(6 * y + 1.2) + 0.016 * np.sin(19 * y) + 0.005 * np.sin(47 * y)
    x = x + bays * np.exp(-x / 0.16) + 0.035 * x * np.sin(10 * y)
    return np.c_[x, y]


def smooth_field(xy: NDArray, scale: float, rng: Generator) -> NDArray:
    """A sum of random waves, standardised over `xy`, that is alike within about `scale`."""
    waves = 60
    phases = xy @ rng.normal(0, 1 / scale, (2, waves)) + rng.uniform(0, 2 * np.pi, waves)
    field = np.cos(phases).sum(axis=1)
    return (field - field.mean()) / field.std()


# Open sea in the Great Australian Bight, so that no map can be taken for a real place.
_LOCAL_KILOMETRES = "+proj=tmerc +lon_0=131 +lat_0=-34 +ellps=GRS80 +units=km"
GDA2020 = "EPSG:7844"
_PLAN_KM2_PER_BLOCK = 0.06
_PROBES = np.random.default_rng(0).random((150, 2))


def cut_blocks(nesting: pd.DataFrame, rng: Generator) -> NDArray:
    """A convex polygon on the plan for each row of `nesting`."""
    sizes = nesting.groupby(["SA3_CODE21", "SA2_CODE21", "SA1_CODE21"]).size()
    blocks = []
    for land, (_, bank) in zip(banks(), sizes.groupby(level=0), strict=True):
        suburbs = [suburb.to_numpy() for _, suburb in bank.groupby(level=1)]
        outlines = _divide(land, np.array([suburb.sum() for suburb in suburbs]), 0, 0.25, rng)
        for outline, suburb in zip(outlines, suburbs, strict=True):
            grid = rng.normal(0, 0.3)
            # A block that is an SA1 by itself is a large one, such as a reserve.
            sa1s = _divide(outline, np.maximum(suburb, 4), grid, 0.05, rng)
            for sa1, size in zip(sa1s, suburb, strict=True):
                blocks += _divide(sa1, rng.lognormal(0, 0.35, size), grid, 0.03, rng)
    return np.array(blocks)


def place_on_earth(plan: NDArray) -> GeoSeries:
    """Bend the plan, scale it to the number of blocks, and give it longitudes and latitudes."""
    curved = shapely.segmentize(_with_junctions(plan), 0.012)
    kilometres = np.sqrt(_PLAN_KM2_PER_BLOCK * len(plan))
    # Rounding makes neighbours agree to the last bit on the points they share.
    shapes = shapely.transform(curved, lambda xy: kilometres * bend(xy.round(7)))
    return GeoSeries(shapes, crs=_LOCAL_KILOMETRES).to_crs(GDA2020)


def _divide(
    land: shapely.Polygon, shares: NDArray, grid: float, wobble: float, rng: Generator
) -> list[shapely.Polygon]:
    """Halve convex land, again and again, along streets within about `wobble` of the angle `grid`.

    Each cut crosses the longer side, which keeps pieces compact, and leaves each part its share
    of the block density.
    """
    if len(shares) == 1:
        return [land]
    angle = rng.normal(grid, wobble)
    axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    corners = shapely.get_coordinates(land) @ axes.T
    low, extent = corners.min(axis=0), np.ptp(corners, axis=0)
    probes = (low + extent * _PROBES) @ axes
    probes = probes[shapely.contains_xy(land, probes)]
    along, across = axes if extent[0] > extent[1] else axes[::-1]
    half = len(shares) // 2
    position = probes @ along
    order = position.argsort()
    mass = block_density(probes)[order].cumsum()
    street = along * np.interp(shares[:half].sum() / shares.sum(), mass / mass[-1], position[order])
    box = np.array([across, across - along, -across - along, -across]) * 5
    before, after = shapely.intersection(land, shapely.polygons([street + box, street - box]))
    return [
        *_divide(before, shares[:half], grid, wobble, rng),
        *_divide(after, shares[half:], grid, wobble, rng),
    ]


def _with_junctions(plan: NDArray) -> NDArray:
    """Add a corner wherever a side street meets a block's edge, or bending would open gaps."""
    tolerance = 1e-10
    corners = shapely.points(shapely.get_coordinates(plan))
    block, corner = shapely.STRtree(corners).query(plan, "dwithin", distance=tolerance)
    nearby = shapely.multipoints(corners[corner], indices=block)
    return shapely.remove_repeated_points(shapely.snap(plan, nearby, tolerance), tolerance)
