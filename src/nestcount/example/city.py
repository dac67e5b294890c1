"""The generated city before any noise: zoning, dwellings, deciles and kinds of household."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from numpy.random import Generator
from numpy.typing import NDArray

from nestcount.example.geography import (
    cut_blocks,
    from_centre,
    make_nesting,
    place_on_earth,
    smooth_field,
)

_AUSTRALIAN_EQUAL_AREA = "EPSG:9473"


@dataclass(frozen=True, eq=False)
class City:
    """`blocks` has the columns and CRS of the ABS Mesh Block file, in tree order.

    `counts` has the same rows, indexed by block code, and a column per category. `deciles` is
    indexed by SA1 code, with 0 for an unranked SA1.
    """

    blocks: GeoDataFrame
    counts: pd.DataFrame
    deciles: pd.Series


def make_city(blocks: int = 2000, seed: int = 0) -> City:
    """Generate a coastal city on a river, with `area_counts(blocks)` areas."""
    rng = np.random.default_rng(seed)
    frame = make_nesting(blocks, rng)
    sa1, sa1_codes = pd.factorize(frame["SA1_CODE21"])
    plan = cut_blocks(frame, rng)
    xy = shapely.get_coordinates(shapely.centroid(plan))

    uses = zone(xy, sa1, rng)
    totals = count_dwellings(xy, uses, rng)
    score = advantage(xy, sa1, rng)
    counts = split_households(xy, totals, score[sa1], rng)
    deciles = rank_in_deciles(score, np.bincount(sa1, totals))

    shapes = place_on_earth(plan)
    frame.insert(1, "MB_CAT21", uses)
    frame["AREASQKM21"] = (shapes.to_crs(_AUSTRALIAN_EQUAL_AREA).area / 1e6).round(4)
    return City(
        GeoDataFrame(frame, geometry=shapes),
        pd.DataFrame(counts, index=frame["MB_CODE21"], columns=CATEGORIES),
        pd.Series(deciles, index=sa1_codes, name="decile"),
    )


RESIDENTIAL = "Residential"


def zone(xy: NDArray, sa1: NDArray, rng: Generator) -> NDArray:
    """A Mesh Block category for each block, given its place on the plan and its SA1's index."""
    blocks = len(xy)
    sa1_xy = pd.DataFrame(xy).groupby(sa1).transform("mean").to_numpy()
    distance = from_centre(xy)
    alone = np.bincount(sa1)[sa1] == 1
    # Every third single-block SA1 stays residential, like a retirement village.
    reserve = alone & (alone.cumsum() % 3 != 1)

    def scatter() -> NDArray:
        return rng.normal(size=blocks)

    # Each use takes its share of the blocks, best suited first, from those still free.
    # Estates and large parks are scored by SA1, so that they take whole ones.
    claims = [
        ("Commercial", 0.02, -distance + 0.015 * scatter()),
        ("Primary Production", 0.016, distance + 0.02 * scatter()),
        ("Industrial", 0.035, smooth_field(sa1_xy, 0.09, rng) - 2 * (sa1_xy[:, 0] < 0.15)),
        ("Parkland", 0.02, smooth_field(sa1_xy, 0.04, rng)),
        ("Parkland", 0.025, -np.minimum(xy[:, 0] + 0.015, abs(xy[:, 1])) + 0.012 * scatter()),
        ("Parkland", 0.08, scatter()),
        ("Commercial", 0.025, smooth_field(xy, 0.03, rng) + 0.6 * scatter()),
        ("Education", 0.024, scatter()),
        ("Hospital/Medical", 0.003, -distance + 0.2 * scatter()),
    ]
    uses = np.where(reserve, "Parkland", RESIDENTIAL).astype(object)
    for use, share, suitability in claims:
        free = np.flatnonzero((uses == RESIDENTIAL) & ~alone)
        uses[free[np.argsort(-suitability[free], kind="stable")[: round(share * blocks)]]] = use
    return uses


FOCUS = "Multiple family household"
CATEGORIES = ("One family household", FOCUS, "Other household", "Not applicable")
FOCUS_SHARE = 0.015
UNRANKED = 0
_FEWEST_DWELLINGS_TO_RANK = 25
# The chance that a block has dwellings, their mean if so, and a gamma shape (lower is more varied).
_HOUSING = {
    RESIDENTIAL: (0.995, 42, 8),
    "Primary Production": (0.9, 20, 2),
    "Commercial": (0.35, 14, 1),
    "Hospital/Medical": (0.35, 18, 1),
    "Education": (0.08, 10, 0.7),
    "Industrial": (0.1, 4, 1),
    "Parkland": (0.05, 4, 0.7),
}


def count_dwellings(xy: NDArray, uses: NDArray, rng: Generator) -> NDArray:
    """Dwellings in each block, with flats near the centre."""
    chance, mean, shape = np.array([_HOUSING[use] for use in uses]).T
    crowding = np.exp(0.7 * np.exp(-from_centre(xy) / 0.13) + 0.1 * smooth_field(xy, 0.1, rng))
    expected = rng.gamma(shape, mean / shape) * crowding / crowding.mean()
    return rng.poisson(expected * (rng.random(len(xy)) < chance))


def advantage(xy: NDArray, sa1: NDArray, rng: Generator) -> NDArray:
    """A standardised socio-economic score for each SA1, highest by the sea and the river."""
    by_water = 2.5 * np.exp(-xy[:, 0] / 0.3) + 1.2 * np.exp(-abs(xy[:, 1]) / 0.12)
    score = np.bincount(sa1, by_water + 0.6 * smooth_field(xy, 0.15, rng)) / np.bincount(sa1)
    score += rng.normal(0, 0.3, len(score))
    return (score - score.mean()) / score.std()


def rank_in_deciles(score: NDArray, dwellings: NDArray) -> NDArray:
    """Decile 1 is the least advantaged. SA1s with hardly any dwellings are `UNRANKED`."""
    ranked = dwellings >= _FEWEST_DWELLINGS_TO_RANK
    deciles = np.full(len(score), UNRANKED)
    deciles[ranked] = 1 + 10 * score[ranked].argsort().argsort() // ranked.sum()
    return deciles


def split_households(xy: NDArray, dwellings: NDArray, score: NDArray, rng: Generator) -> NDArray:
    """`counts[block, category]`. The focus category clusters, more so in poorer areas."""
    blocks = len(xy)
    central = np.exp(-from_centre(xy) / 0.2)
    lean = 0.65 * smooth_field(xy, 0.09, rng) - 0.25 * score - central
    risk = np.exp(lean + rng.normal(0, 0.2, blocks))
    focus = rng.binomial(dwellings, FOCUS_SHARE * risk / np.average(risk, weights=dwellings))
    # People living alone gather in the centre, and empty holiday homes along the beach.
    other = 0.3 * np.exp(1.5 * central - 0.15 * score + rng.normal(0, 0.3, blocks))
    vacant = 0.11 * np.exp(np.exp(-xy[:, 0] / 0.06) + 0.5 * central + rng.normal(0, 0.4, blocks))
    odds = np.c_[np.ones(blocks), other, vacant]
    rest = rng.multinomial(dwellings - focus, odds / odds.sum(axis=1, keepdims=True))
    return np.insert(rest, CATEGORIES.index(FOCUS), focus, axis=1)
