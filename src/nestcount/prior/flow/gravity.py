"""What the flow prior knows of each pair of places before it sees any count."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nestcount.study.areas import Areas, Level
from nestcount.study.flows import NO_AREA, PSEUDO, FlowTables, is_pseudo, named_levels

# Added to every distance, so that trips within one place have a logarithm.
NEAR_KM = 0.25
BANDS_PER_DOUBLING = 6
# Of the tables' levels, and of the geographies above them.
MOST_OWN_AREAS, MOST_LARGER_AREAS = 3, 4
# Each pair of larger areas has an effect, empty or not, so areas with more pairs are passed over.
MOST_AREA_PAIRS = 12_000_000
# The bands start with those of pairs that lack the origin's location, the destination's, or both.
UNLOCATED = ("origin with no location", "destination with no location", "neither with a location")
_PAIRS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class FlowScales:
    """Sds of the normal priors. The precisions of the origins', destinations' and pairs' effects
    are gamma, with `precision_shape` and `precision_rates`."""

    intercept: float = 5.0
    decay: float = 1.0
    own_area: float = 2.0
    precision_shape: float = 1.5
    precision_rates: tuple[float, float, float] = (1.0, 1.0, 0.1)
    log_shape: tuple[float, float] = (1.0, 1.5)


class Runs(NamedTuple):
    """Pairs of places, run-length encoded. Those of `origins[n]` are the runs `starts[n]` to
    `starts[n + 1]`. A run's destinations, `firsts` to `stops`, share a kind and a larger area."""

    origins: NDArray
    starts: NDArray
    firsts: NDArray
    stops: NDArray
    kinds: NDArray


class PairTerms(NamedTuple):
    """The `terms` that are the same throughout each pair of larger areas, where their values are
    `design[kinds[pair]]`. `products` are their cross products over those pairs."""

    terms: NDArray
    kinds: NDArray
    design: NDArray
    products: NDArray


class Gravity:
    """Pairs of one kind are alike in distance and in the areas that their ends share.

    `design[kind, term]` times the coefficients is a kind's log mean. The first term is 1.
    `homes` and `works` give each place's larger area, and `stratum` is 1 for a pseudo-origin.
    `indicators[side]` maps each term that is 1 for all the flows of some places, and 0 for the
    others, to those places.
    """

    def __init__(self, tables: FlowTables, scales: FlowScales) -> None:
        origins, destinations = tables.sides
        self.tables, self.scales = tables, scales
        self.stratum = is_pseudo(origins).astype(np.uint8)
        self._unlocated = _unlocated(origins), _unlocated(destinations)
        shared = _shared_levels(origins, destinations)[:MOST_OWN_AREAS]
        self._own_areas = {a.name: (_own_area(origins, a, b), b.of_finest) for a, b in shared}
        self._own_areas |= _larger_areas(origins, destinations)[-MOST_LARGER_AREAS:]

        pair = _paired_levels(origins, destinations, shared)
        self.paired = (pair[0].name, pair[1].name) if pair else None
        self.homes, self.works = (
            pd.factorize(level.of_finest)[0].astype(np.uint32)
            for level in pair or (origins.levels[-1], destinations.levels[-1])
        )
        self.runs = self.runs_between(np.arange(len(origins)), np.arange(len(destinations)))
        terms = self._terms(list(self._own_areas))
        self.terms, self.sds = list(terms), np.array([sd for _, sd in terms.values()])
        self.design = np.column_stack([column for column, _ in terms.values()]).astype(float)
        self.indicators = [
            {0: np.arange(len(lacking))}
            | ({self.terms.index(name): np.flatnonzero(lacking)} if name in terms else {})
            for name, lacking in zip(UNLOCATED, self._unlocated, strict=False)
        ]

    def kinds(self, origins: NDArray, destinations: NDArray) -> NDArray:
        """The band of distance, then a bit for each level of own area. The numbers broadcast."""
        homes, works = self._unlocated
        kinds = np.zeros(np.broadcast_shapes(origins.shape, destinations.shape), np.uint16)
        if not (homes.all() or works.all()):
            km = self.tables.distances(origins, destinations)
            known = len(UNLOCATED) + BANDS_PER_DOUBLING * np.log2(1 + km / NEAR_KM)
            kinds[:] = np.where(np.isnan(km), homes[origins] + 2 * works[destinations] - 1, known)
        for own, area in reversed(self._own_areas.values()):
            kinds = 2 * kinds + (own[origins] == area[destinations])
        return kinds

    @cached_property
    def untotalled(self) -> list[NDArray]:
        """For each side, whether each place lacks a published total."""
        tables, (top, far) = self.tables, (len(side.levels) - 1 for side in self.tables.sides)
        totals = zip((tables.block(0, far), tables.block(top, 0)), tables.sides, strict=True)
        return [np.isnan(tables.published(x, np.arange(len(side)))) for x, side in totals]

    @cached_property
    def pair_terms(self) -> PairTerms:
        firsts = [np.unique(areas, return_index=True)[1] for areas in (self.homes, self.works)]
        terms, kinds = [0], np.zeros([len(first) for first in firsts], np.uint8)
        for name, (own, area) in self._own_areas.items():
            home, work = own[firsts[0]], area[firsts[1]]
            if np.array_equal(home[self.homes], own, True) and (work[self.works] == area).all():
                kinds |= (home[:, None] == work).view(np.uint8) << len(terms) - 1
                terms.append(self.terms.index(f"own {name}"))
        flags = 2 * np.arange(1 << len(terms) - 1)[:, None] + 1
        design = flags >> np.arange(len(terms)) & 1
        sizes = np.bincount(kinds.ravel(), minlength=len(design))
        return PairTerms(np.array(terms), kinds.ravel(), design, design.T * sizes @ design)

    def runs_between(self, origins: NDArray, destinations: NDArray) -> Runs:
        apart = (np.diff(destinations) > 1) | (np.diff(self.works[destinations]) != 0)
        parts, height = [], max(1, _PAIRS_AT_ONCE // len(destinations))
        for rows in np.split(origins, range(height, len(origins), height)):
            kinds = self.kinds(rows[:, None], destinations)
            breaks = apart | (kinds[:, 1:] != kinds[:, :-1])
            begins, ends = (
                np.pad(breaks, ((0, 0), x), constant_values=1) for x in ((1, 0), (0, 1))
            )
            places = np.broadcast_to(destinations.astype(np.int32), kinds.shape)
            parts.append((begins.sum(axis=1), places[begins], places[ends] + 1, kinds[begins]))
        lengths, *runs = map(np.concatenate, zip(*parts, strict=True))
        return Runs(origins.astype(np.int64), np.r_[0, lengths.cumsum()], *runs)

    def _terms(self, own_levels: list[str]) -> dict[str, tuple[NDArray, float]]:
        """Each term's column of the design, and the sd of its coefficient."""
        bits, scales = len(own_levels), self.scales
        band, flags = np.divmod(
            np.arange((int(self.runs.kinds.max()) >> bits) + 1 << bits), 1 << bits
        )
        terms: dict[str, tuple[NDArray, float]] = {
            "intercept": (np.ones(len(band)), scales.intercept)
        }
        if band.any():
            for side, lacking in enumerate(self._unlocated):
                if lacking.any():
                    terms[UNLOCATED[side]] = np.isin(band, (side, 2)), scales.intercept
            if all(lacking.any() for lacking in self._unlocated):
                terms[UNLOCATED[2]] = band == 2, scales.intercept
            doublings = (band - len(UNLOCATED) + 0.5) / BANDS_PER_DOUBLING
            for knot in range(int(np.ceil(doublings.max()))):
                near, far = NEAR_KM * (2**knot - 1), NEAR_KM * (2 ** (knot + 1) - 1)
                terms[f"{near:g} to {far:g} km"] = (doublings - knot).clip(0, 1), scales.decay
        for bit, name in enumerate(own_levels):
            terms[f"own {name}"] = (flags >> bit) & 1, scales.own_area
        return terms


def _unlocated(side: Areas) -> NDArray:
    return np.ones(len(side), dtype=bool) if side.xy is None else np.isnan(side.xy).any(axis=1)


def _own_area(origins: Areas, home: Level, work: Level) -> NDArray:
    """Each origin's own area among the destinations', or a number that none has."""
    own = home.at_units(pd.Index(work.ids).get_indexer(home.ids), outside=-1)
    return np.where((own < 0) | is_pseudo(origins), len(work), own)


def _larger_areas(origins: Areas, destinations: Areas) -> list[tuple[str, tuple[NDArray, NDArray]]]:
    """The geographies of no table in which some origin and destination share an area."""
    found = []
    for name in (x for x in origins.covariates if x != PSEUDO):
        own, area = (side.covariates[name].to_numpy() for side in (origins, destinations))
        own = np.where(own == NO_AREA, np.nan, own)
        if np.isin(own, area).any():
            found.append((name, (own, area)))
    return found


def _shared_levels(origins: Areas, destinations: Areas) -> list[tuple[Level, Level]]:
    works = {level.name: level for level in named_levels(destinations)}
    return [(home, works[home.name]) for home in named_levels(origins) if home.name in works]


def _paired_levels(
    origins: Areas, destinations: Areas, shared: list[tuple[Level, Level]]
) -> tuple[Level, Level] | None:
    """The smallest areas whose pairs hold several pairs of places, of one geography if possible."""
    next_up = tuple(named_levels(side)[:2][-1] for side in (origins, destinations))
    limit = min(len(origins) * len(destinations), MOST_AREA_PAIRS)
    return next(((a, b) for a, b in [*shared, next_up] if len(a) * len(b) < limit), None)
