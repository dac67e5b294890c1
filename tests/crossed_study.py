"""Studies with everything that format versions 2 and 3 added."""

from dataclasses import replace

import numpy as np
import pandas as pd

from nestcount.study.areas import Areas
from nestcount.study.queries import Queries
from nestcount.study.tables import HIDDEN, ROW_WEIGHT, Bounds, Measurement, Study, Tables
from nestcount.study.variables import Population, Variable


def crossed_study():
    """Four pieces in two wards. Postcode p crosses them, and no postcode holds the last piece."""
    nesting = pd.DataFrame({"ward \u00d7 postcode": list("abcd"), "ward": ["01", "01", "02", "02"]})
    crossing = pd.DataFrame({"postcode": ["p", "q", "p", None]})
    areas = Areas.from_frame(nesting, crossing=crossing, share=[0.25, 0.75, 0.5, 0.5])
    areas = areas.with_place_names({"ward": {"01": "Ōtaki"}})
    queries = Queries.of(["young", "old"])
    wards, postcodes = np.array([[9, 4, 12], [6, HIDDEN, 9]]), np.array([[7.0, 3, 9], [5, 3, 8]])
    values = np.full((4, 3), np.nan), wards, postcodes, np.full((1, 3), np.nan)
    bounds = Bounds(2, np.array([0, 1]), np.array([1, 2]), np.array([2, 0]), np.array([np.inf, 9]))
    tables = Tables(areas, queries, values, (Measurement(1, wards + 1),), (bounds,))
    return Study(tables, labels={"Anyone": ("young", "old")}, counting="Persons")


def study_of_events():
    """Deaths in three blocks at two times, of which one count is hidden."""
    nesting = pd.DataFrame({"block": list("abc"), "ward": list("xxy")})
    times, sexes = ["2016", "2016", "2021", "2021"], ["Male", "Female"] * 2
    names = [f"{time} | {sex}" for time, sex in zip(times, sexes, strict=True)]
    totals = {"2016 | Total": names[:2], "2021 | Total": names[2:]}
    queries = Queries.of(names, totals, [Variable.of("time", times), Variable.of("sex", sexes)])
    values = [np.full((rows, len(queries)), np.nan) for rows in (3, 2, 1)]
    values[0][:, :4] = [[12, 9, 15, 11], [HIDDEN, 7, 8, 6], [30, 22, 28, 25]]
    mark = Bounds(0, np.array([1]), np.array([0]), np.array([1.0]), np.array([4.0]), published=True)
    people = Population(
        np.array([[[900.0, 950], [400, 420], [2000, 2100]]]), np.array([0, 0, 1, 1])
    )
    tables = Tables(Areas.from_frame(nesting), queries, tuple(values), (), (mark,), people)
    lookup = pd.DataFrame({"street": list("pqrs"), ROW_WEIGHT: [1.0, 3, 1, 1]}, index=[0, 0, 1, 2])
    return Study(tables, noise="threshold:5", lookup=lookup)


def assert_same_study(ours, theirs):
    apart = {"tables": 0, "geometry": 0, "lookup": 0}
    assert vars(replace(ours, **apart)) == vars(replace(theirs, **apart))
    np.testing.assert_equal(_arrays(ours.tables), _arrays(theirs.tables))


def _arrays(tables):
    levels = [(one.name, one.ids, one.of_finest, one.names) for one in tables.areas.levels]
    published = tables.values, tables.rereadings, tables.bounds
    queries = tables.queries.names, tables.queries.matrix, [*map(vars, tables.queries.variables)]
    return levels, tables.areas.share, queries, published, tables.population
