"""A stored fit on a square grid, whose rows are wards and whose columns are postcodes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoSeries
from made_up_fits import store_fit

import nestcount
from nestcount.sampler.settings import Settings
from nestcount.study.areas import Areas
from nestcount.study.queries import Queries
from nestcount.study.tables import Study, Tables

SIDE = 6
UNITS = "ward \u00d7 postcode"
AGES = ("0-14", "15-84", "85+")
CATEGORIES = tuple(f"{sex} {age}" for sex in "FM" for age in AGES)
GROUPINGS = {
    **{sex: [f"{sex} {age}" for age in AGES] for sex in "FM"},
    **{age: [f"{sex} {age}" for sex in "FM"] for age in AGES},
}


def grid_study(side=SIDE, bounds=()):
    """Squares of 100 m. No postcode holds the last column, and wards publish only groupings."""
    row, column = np.divmod(np.arange(side**2), side)
    wards, postcodes = [f"w{n:02}" for n in row], [f"p{n:02}" for n in column]
    ids = [f"{ward} | {postcode}" for ward, postcode in zip(wards, postcodes, strict=True)]
    nesting = pd.DataFrame({UNITS: ids, "ward": wards, "town": [f"t{n // 3:02}" for n in row]})
    crossing = pd.DataFrame({"(post)code": postcodes}).where(column[:, None] < side - 1)
    areas = Areas.from_frame(nesting, crossing=crossing)
    areas = areas.with_place_names({"ward": {"w00": "Harbour", "w01": "Hill"}})
    queries = Queries.of(CATEGORIES, GROUPINGS)
    values = tuple(np.full((len(level), len(queries)), np.nan) for level in areas.levels)
    values[1][:, len(CATEGORIES) :] = 50
    squares = shapely.box(100 * column, 100 * row, 100 * column + 100, 100 * row + 100)
    tables = replace(Tables(areas, queries, values), bounds=bounds)
    return Study(tables, GeoSeries(squares, crs=32750), credit="Made-up data.")


def poisson_draws(side=SIDE):
    rng = np.random.default_rng(0)
    rates = rng.uniform(0.5, 2, (side**2, 6)) * [20, 70, 2, 20, 70, 1]
    return rng.poisson(rates, (2, 50, side**2, 6)).astype(np.int32)


def grid_fit(folder, draws, **stored):
    study = grid_study(round(draws.shape[2] ** 0.5))
    settings = Settings(noise="abs", chains=2, focus=("M 85+",))
    store_fit(folder / "posterior.nc", study, settings, draws, **stored).close()
    return nestcount.load(folder)
