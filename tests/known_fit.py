"""A stored fit whose draws are also at hand as an array, to check answers against."""

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoSeries
from made_up_fits import store_fit

from nestcount.sampler.settings import Settings
from nestcount.study.areas import Areas
from nestcount.study.queries import Queries
from nestcount.study.tables import Study, Tables

BLOCKS = 400
CATEGORIES = ("rare", "common", "=1+1")


def known_fit(folder):
    """Blocks 0001... in wards of 7 and towns of 70. Block 0001 is empty in every draw."""
    rng = np.random.default_rng(0)
    number = np.arange(BLOCKS)
    nesting = pd.DataFrame(
        {
            "block": [f"{n + 1:04}" for n in number],
            "ward": [f"w{n // 7:02}" for n in number],
            "town": [f"t{n // 70}" for n in number],
        }
    )
    areas, queries = Areas.from_frame(nesting), Queries.of(CATEGORIES)
    draws = rng.poisson([0.5, 30, 3], (2, 50, BLOCKS, 3)).astype(np.int32)
    draws[:, :, 0] = 0
    blank = Tables(areas, queries, tuple(np.zeros((len(one), 4)) for one in areas.levels))
    tables = blank.with_values(np.where(true < 3, 0, true) for true in blank.answers(draws[0, 0]))
    squares = GeoSeries(shapely.box(number * 100, 0, number * 100 + 100, 100), crs=32750)
    store_fit(
        folder / "posterior.nc", Study(tables, squares), Settings(noise="abs", chains=2), draws
    )
    return draws.reshape(-1, BLOCKS, 3)
