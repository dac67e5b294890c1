"""Finest areas where nobody lives, such as parks and water: zero inflation (Lambert 1992).

Areas known not to be zoned for homes are left out. Their wide nugget already allows for zeros, and
the data could not tell the two apart.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

# The beta prior on the chance of being vacant.
VACANT_WEIGHT, SETTLED_WEIGHT = 1.0, 4.0


class Vacancy:
    """`settled` is 0 for a vacant area and 1 for the others, and multiplies the Poisson mean."""

    def __init__(self, stratum: NDArray, settled: NDArray) -> None:
        self.eligible, self.settled = np.flatnonzero(stratum == 0), settled
        self.chance = np.array(0.5)

    def start(self, totals: NDArray, rng: np.random.Generator) -> None:
        empty = self._empty(totals)
        self.settled[empty] = rng.random(len(empty)) < rng.random()

    def update(self, totals: NDArray, log_means: NDArray, rng: np.random.Generator) -> None:
        empty = self._empty(totals)
        vacant = len(empty) - self.settled[empty].sum()
        chance = rng.beta(VACANT_WEIGHT + vacant, SETTLED_WEIGHT + len(self.eligible) - vacant)
        settled_but_empty = (1 - chance) * np.exp(-np.exp(log_means[empty]))
        self.settled[empty] = rng.random(len(empty)) * (chance + settled_but_empty) >= chance
        self.chance[...] = chance

    def state(self) -> Mapping[str, NDArray]:
        return {"settled": self.settled, "chance": self.chance}

    def _empty(self, totals: NDArray) -> NDArray:
        return self.eligible[totals[self.eligible] == 0]
