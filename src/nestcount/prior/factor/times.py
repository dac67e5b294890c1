"""Time in the default prior. A *site* is a unit at one time, and a category is the same at all."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nestcount.study.queries import Queries
from nestcount.study.variables import SEPARATOR

# A trend gets a degree for each this many times after the first, up to a parabola.
_TIMES_PER_DEGREE, _MOST_DEGREES = 2, 2
# A time's name, as the readers give it: a year, then any quarter, week, or month and day.
_DATE = re.compile(r"(\d{4})(?:-([QW]?)(\d+)(?:-(\d\d))?)?")
_PARTS_OF_A_YEAR = {"Q": 4, "W": 52, "": 12}


class Times(NamedTuple):
    """`columns[time, category]` is the study's number for a category at a time.

    Sites run through the units at the first time, then at the second. A study without times has
    one, as has a study whose times have different categories. `dates` are in years.
    """

    columns: NDArray
    names: tuple[str, ...]
    dates: NDArray

    @classmethod
    def of(cls, queries: Queries) -> Self:
        time, size = queries.time, len(queries.categories)
        columns, names, dates = np.arange(size)[None], queries.categories, np.zeros(1)
        if time is not None:
            others = [one.of_category for one in queries.variables if one is not time]
            kind = pd.MultiIndex.from_arrays([np.zeros(size), *others]).factorize()[0]
            if (kind.max() + 1) * len(time.values) == size:
                columns = np.lexsort((kind, time.of_category)).reshape(len(time.values), -1)
                names = tuple(names[k].split(SEPARATOR, 1)[-1] for k in columns[0])
                dates = _dates(time.values)
        return cls(columns, names, dates)

    @property
    def several(self) -> bool:
        return len(self.columns) > 1

    def fold(self, values: NDArray) -> NDArray:
        """From the study's `[unit, category]` to `[category, site]`."""
        return values.T[self.columns.T].reshape(self.columns.shape[1], -1)

    def unfold(self, values: NDArray) -> NDArray:
        by_column = values.reshape(self.columns.size, -1)
        return np.ascontiguousarray(by_column[np.argsort(self.columns.T.ravel())].T)

    def repeat(self, by_unit: NDArray) -> NDArray:
        """From units to sites."""
        return np.tile(by_unit, len(self.columns))

    def trends(self) -> NDArray:
        """`[time, degree]`: orthogonal polynomials, each with a mean of 0 and an sd of 1."""
        times = len(self.columns)
        degrees = min((times - 1) // _TIMES_PER_DEGREE, _MOST_DEGREES)
        powers = np.vander(self.dates - self.dates.mean(), degrees + 1, increasing=True)
        return np.linalg.qr(powers)[0][:, 1:] * np.sqrt(times)


def _dates(names: Sequence[str]) -> NDArray:
    """Times that are no dates, such as a survey's waves, are taken as evenly spaced."""
    found = [match.groups("") for match in map(_DATE.fullmatch, names) if match]
    parts = [(int(n or 1) - 1 + int(day or 0) / 31) / _PARTS_OF_A_YEAR[x] for _, x, n, day in found]
    # A suffix that is no part of a year ends a span, as in 2019-20.
    within = all(0 <= part < 1.02 for part in parts)
    dates = np.array([int(year) for year, *_ in found]) + within * np.array(parts)
    return dates if len(set(dates)) == len(names) else np.arange(len(names))
