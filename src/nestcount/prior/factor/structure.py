"""Which terms the default prior has for a study. All chains share this."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array, vstack

from nestcount.prior.factor import linear
from nestcount.prior.factor.deserted import deserted_units, with_class
from nestcount.prior.factor.effects import Nesting
from nestcount.prior.factor.geographies import CLASSES, Geography, geographies, strata
from nestcount.prior.factor.imputation import Imputer
from nestcount.prior.factor.linear import Linear
from nestcount.prior.factor.times import Times
from nestcount.prior.factor.visibility import Visibility
from nestcount.prior.predictors import Covariates
from nestcount.prior.scales import FactorScales
from nestcount.study.tables import HIDDEN, Tables
from nestcount.study.variables import SEPARATOR, TIME

_SMALL, _FEW, _UNSEEN = 5, 0.01, 0.02
# A scarce category has some records, but fewer than this, and than there are sites.
_SCARCE = 3000
# A grouping with more of the records than this varies as the size does, and has no effects. Nor has
# one with fewer than both of the next, in all and for each site. Its commonest category would
# explain its clusters as well, in a second mode.
_MOST, _LEAST, _LEAST_PER_SITE = 0.85, 250, 0.25
# Fewer areas than this cannot show how a split follows covariates and location. Such terms would
# roam their prior, and slowly take the unpublished counts with them. Its scatter stands in.
_LEAST_EXAMPLES = 50
_NO_LOG_SD = -12.0
_USUAL_SHARE, _LEAST_SHARE = 0.1, 0.005
SIZE = "size"


@dataclass(frozen=True, eq=False)
class Structure:
    """The log mean of a cell adds up the terms of every component that it is part of.

    The components are the size, which all categories share; the groupings; and then the
    categories. Those before the categories are the `shared` ones, and `members` is
    `[component, category]`. Each has an effect in every area of every geography, but that a
    category's effect at a site is integrated out, which leaves a negative binomial count.

    A tier is a kind of term: the areas of one geography or stratum, or a kind of coefficient.
    `records` is a guess at each component's total, and `unseen[category, site]` marks the cells
    in which no table shows any.
    """

    scales: FactorScales
    times: Times
    names: list[str]
    members: csr_array
    geographies: list[Geography]
    covariates: Covariates
    linear: Linear
    visibility: Visibility
    imputer: Imputer
    may_be_vacant: NDArray
    weighs_zero: NDArray
    records: NDArray
    unseen: NDArray

    @classmethod
    def of(
        cls, tables: Tables, scales: FactorScales, sharp: NDArray, typical: NDArray, variance: float
    ) -> Self:
        """`typical` is a guess at the counts, and `variance` that of the noise.

        Only a site whose own row is `sharp` enough to tell a vacant one from a populous one may be
        vacant, since any other would have two modes. Units not zoned for homes are left to their
        own wide sd. Only a category whose counts are sometimes small, but not always 0, weighs
        zero. Events have neither, since their population says where nobody lives.
        """
        areas, times, people = tables.areas, Times.of(tables.queries), tables.population is None
        visibility, guess = Visibility.of(tables, *strata(areas)), times.fold(typical)
        names, groupings = _groupings(tables, times, visibility, guess)
        members = vstack([groupings, eye_array(len(guess))], format="csr")

        candidates = _shows_total(tables, times, sharp) & (strata(areas)[0] == 0) & people
        deserted = deserted_units(
            areas, candidates.all(axis=0), typical.sum(axis=1) / len(candidates)
        )
        varied = np.minimum((guess < _SMALL).mean(axis=1), (guess > 1).mean(axis=1)) > _FEW
        # Where 0 is hidden with the other small counts, a weight on it would take them all.
        cells = times.fold(tables.values[0][:, : typical.shape[1]])
        varied &= (cells == 0).any(axis=1) | (cells != HIDDEN).all(axis=1)
        covariates = Covariates.of(with_class(areas, deserted))
        return cls(
            scales,
            times,
            [*names, *times.names],
            members,
            geographies(areas, covariates, times),
            covariates,
            Linear.of(areas, covariates, times.trends(), scales),
            visibility,
            Imputer.of(tables, times, visibility, typical, variance, scales),
            (candidates & ~deserted).ravel(),
            visibility.in_some_units[times.columns].any(axis=0) & varied & people,
            members @ guess.sum(axis=1),
            guess < _UNSEEN,
        )

    @cached_property
    def members_of_category(self) -> csr_array:
        return self.members.T.tocsr()

    @property
    def categories(self) -> int:
        return self.members.shape[1]

    @property
    def shared(self) -> int:
        return len(self.names) - self.categories

    @property
    def stratum(self) -> NDArray:
        """Each site's, which is also its tier."""
        return self.geographies[0].tier

    @property
    def strata(self) -> int:
        return len(self.geographies[0].names)

    @cached_property
    def tiers(self) -> list[str]:
        return [*(name for each in self.geographies for name in each.names), *linear.TIERS]

    @property
    def intercept(self) -> int:
        """Its tier, which the other coefficients' follow."""
        return len(self.tiers) - len(linear.TIERS)

    @cached_property
    def tier_of_column(self) -> NDArray:
        return self.intercept + self.linear.kinds

    @cached_property
    def in_linear_tier(self) -> NDArray:
        """`[tier, column]`."""
        return (self.tier_of_column == np.arange(len(self.tiers))[:, None]) * 1.0

    @cached_property
    def stretchable(self) -> NDArray:
        """The coefficients' tiers that may have learned sds, or failing those the intercept's."""
        return np.unique(self.tier_of_column[int(self.linear.size > 1) :])

    @cached_property
    def kinds(self) -> NDArray:
        """1 for a category, and 0 for a shared component."""
        return (np.arange(len(self.names)) >= self.shared).astype(int)

    @cached_property
    def heavy(self) -> NDArray:
        """The components whose effects in units have heavy tails."""
        return np.arange(len(self.names) if self.scales.heavy_parts else 1)

    @cached_property
    def scarce(self) -> NDArray:
        """The categories whose few records say little of their sds."""
        own = self.records[self.shared :]
        few = (own > 1) & (own < min(_SCARCE, len(self.stratum)))
        return np.flatnonzero(few & self.exists[self.intercept, self.shared :])

    @cached_property
    def explained(self) -> NDArray:
        """Marks the components whose covariate effects and field the tables can show."""
        visibility, columns = self.visibility, self.times.columns
        enough = visibility.in_some_units | (visibility.examples >= _LEAST_EXAMPLES)
        return np.r_[np.ones(self.shared, dtype=bool), enough[columns].any(axis=0)]

    @cached_property
    def exists(self) -> NDArray:
        """`[tier, component]`. A category has no terms that no table could show, since the counts
        could only mislead them. If none shows it at all, its groupings have coefficients."""
        columns, exists = self.times.columns, np.ones((len(self.tiers), len(self.names)), bool)
        shown = self.visibility.anywhere[columns].any(axis=0)
        regressed = np.r_[True, (self.members @ ~shown > 0)[1 : self.shared], shown]
        exists[self.intercept :] = regressed & self.in_linear_tier[self.intercept :].any(
            axis=1, keepdims=True
        )
        for each in self.geographies[1:]:
            if each.level == CLASSES:
                exists[each.tiers] = regressed & self.explained
            else:
                visible = (
                    self.visibility.by_level[each.level]
                    if each.level
                    else self.visibility.in_some_units
                )
                exists[each.tiers, self.shared :] = visible[columns].any(axis=0)
        return exists

    @cached_property
    def regressed(self) -> NDArray:
        """The components that have coefficients."""
        return np.flatnonzero(self.exists[self.intercept])

    @cached_property
    def learned(self) -> NDArray:
        """`[tier, component]`: the sds that are sampled."""
        learned, visibility, columns = self.exists.copy(), self.visibility, self.times.columns
        own = learned[:, self.shared :]
        own[: self.strata] = visibility.in_units[:, columns].any(axis=1)
        learned[self.intercept :] &= self.explained
        learned[self.intercept] = False
        return learned

    @cached_property
    def pooled(self) -> NDArray:
        """`[tier, component]`: the sds that learn from each other."""
        return self.learned & (np.arange(len(self.names)) > 0)

    @cached_property
    def spreads(self) -> NDArray:
        return np.where(self.pooled, self.scales.residual_spread, self.scales.unpooled_spread)

    @cached_property
    def centres(self) -> NDArray:
        """`[tier, component]`: the centre of each log sd's prior, or its fixed value."""
        scales, centres = self.scales, np.zeros(self.exists.shape)
        for columns, own in ((np.s_[:], scales.parts), (0, scales.size)):
            for each in self.geographies:
                usual = {0: own.unit, CLASSES: own.covariates}.get(each.level, own.level)
                centres[each.tiers, columns] = usual + scales.transient * each.transient
            trend = own.level + scales.transient / 2
            for tier, value in enumerate((own.covariates, own.field, trend), self.intercept + 1):
                centres[tier, columns] = value
        shares = (self.records[1:] / (self.records[0] + 1e-9)).clip(min=_LEAST_SHARE)
        centres[:, 1:] -= scales.rarity * np.log(shares / _USUAL_SHARE)
        centres[self.intercept] = np.log(scales.category_intercept_sd)
        centres[self.intercept, 0] = np.log(scales.total_intercept.sd)
        centres[self.intercept + 1 :, ~self.explained] = _NO_LOG_SD
        dispersions = np.s_[: self.strata, self.shared :]
        centres[dispersions] = (centres[dispersions] + scales.gamma_excess) * self.learned[
            dispersions
        ]
        return centres

    @cached_property
    def term_counts(self) -> NDArray:
        """`[tier, component]`: how many terms each sd has. A dispersion has none."""
        counts = self.exists * self.in_linear_tier.sum(axis=1, keepdims=True)
        for each in self.geographies:
            counts[each.tiers] = self.exists[each.tiers] * each.in_tier.sum(axis=1, keepdims=True)
        counts[: self.strata, self.shared :] = 0
        return counts

    def components(self, number: int) -> NDArray:
        """Those that have effects in a geography."""
        exists = self.exists[self.geographies[number].tier[0]]
        return np.flatnonzero(exists if number else exists[: self.shared])

    @cached_property
    def sums(self) -> list[tuple[int, NDArray]]:
        """Shared components, each with the largest smaller ones that together make it up."""
        return list(_sums(self.members[: self.shared].toarray() > 0))

    def sums_among(self, components: NDArray) -> list[tuple[int, NDArray]]:
        """Those that use no other components. The size is also the sum of the categories."""
        every = [*self.sums, (0, np.arange(self.shared, len(self.names)))]
        own = {(n, *x): (n, x) for n, x in every if np.isin([n, *x], components).all()}
        return list(own.values())

    @cached_property
    def regressed_sums(self) -> list[tuple[int, NDArray]]:
        return self.sums_among(self.regressed)

    @cached_property
    def centring(self) -> list[tuple[int, NDArray]]:
        """The geographies whose effects can make up for an intercept, and masks of whose."""
        every = np.arange(len(self.names))
        return [
            (number, np.isin(every, self.components(number)) & self.exists[self.intercept])
            for number, each in enumerate(self.geographies)
            if (each.loading == 1).all() and each.of_site.max() < len(each.tier)
        ]

    @cached_property
    def nestings(self) -> list[tuple[int, int, Nesting]]:
        """Each geography with itself, for components and their parts, and with a finer one."""
        found = []
        for number, each in enumerate(self.geographies):
            own, size = self.components(number), len(each.tier)
            sums = self.sums_among(own)
            found.append((number, number, sums, np.arange(size, dtype=np.uint32), np.ones(size)))
            alike = [
                (n, np.array([n]))
                for n in np.intersect1d(own, self.components(each.finer))
                if number
            ]
            found.append((number, each.finer, alike, each.holder, each.holder_loading))
        return [
            (coarse, fine, _nesting(sums, holder, loading))
            for coarse, fine, sums, holder, loading in found
            if sums
        ]


def _nesting(sums: list[tuple[int, NDArray]], holder: NDArray, loading: NDArray) -> Nesting:
    wholes, parts = zip(*sums, strict=True)
    starts = np.cumsum([0, *map(len, parts)])
    return Nesting(np.array(wholes), starts, np.concatenate(parts), holder, loading)


def _sums(members: NDArray) -> Iterator[tuple[int, NDArray]]:
    """The size may be made up in several ways, such as by ages and by sexes."""
    by_size = np.argsort(-members.sum(axis=1), kind="stable")
    for whole, own in enumerate(members):
        inside = [n for n in by_size[~(members[by_size] & ~own).any(axis=1)] if n not in (0, whole)]
        while True:
            left = own.copy()
            parts: list[int] = []
            for part in inside:
                if left[members[part]].all():
                    parts, left = [*parts, part], left & ~members[part]
            yield whole, np.array([*parts, *(len(members) + np.flatnonzero(left))])
            inside = [n for n in inside if not any(members[x][members[n]].all() for x in parts)]
            if whole or not inside:
                break


def _groupings(
    tables: Tables, times: Times, visibility: Visibility, guess: NDArray
) -> tuple[list[str], csr_array]:
    """The size, and the published sums of categories. Events also get each value of a variable,
    and runs of its bands."""
    queries, first, totals = tables.queries, times.columns[0], guess.sum(axis=1)
    published = np.any([~np.isnan(one.values).all(axis=0) for one in tables.measurements], axis=0)
    sums = [
        (
            queries.names[query],
            (queries.members[[query]].toarray()[0] > 0)[times.columns].any(axis=0),
        )
        for query in np.flatnonzero(published)
        if query >= len(queries.categories)
    ]
    if times.several:
        sums = [(name.split(SEPARATOR, 1)[-1], own) for name, own in sums]
    for one in queries.variables if tables.population else ():
        if one.name != TIME or not times.several:
            sums += [(name, one.of_category[first] == n) for n, name in enumerate(one.values)]
            for run in _halves([n for n, x in enumerate(one.values) if re.search(r"\d", x)]):
                name = f"{one.values[run[0]]} to {one.values[run[-1]]}"
                sums.append((name, np.isin(one.of_category[first], run)))
    never_shown = ~visibility.anywhere[times.columns].any(axis=0)
    found = {np.ones(len(first), dtype=bool).tobytes(): (SIZE, np.ones(len(first), dtype=bool))}
    for name, own in sums:
        telling = (
            min(_LEAST, _LEAST_PER_SITE * guess.shape[1]) <= own @ totals < _MOST * totals.sum()
        )
        if own.sum() > 1 and (telling or never_shown[own].any()):
            found.setdefault(own.tobytes(), (name, own))
    names, rows = zip(*found.values(), strict=True)
    return list(names), csr_array(np.array(rows) * 1.0)


def _halves(bands: list[int]) -> Iterator[list[int]]:
    """Runs of neighbouring bands, such as of ages, whose risks tend to rise and fall together."""
    for half in (bands[: len(bands) // 2], bands[len(bands) // 2 :]):
        if len(half) > 1:
            yield half
            yield from _halves(half)


def _shows_total(tables: Tables, times: Times, sharp: NDArray) -> NDArray:
    """`[time, unit]`: whether a site's own row has a sharp total, or has all its cells sharp."""
    members, shown = tables.queries.members, []
    for columns in times.columns:
        total = (members[:, columns].sum(axis=1) == len(columns)) & (
            members.sum(axis=1) == len(columns)
        )
        shown.append(sharp[:, total].any(axis=1) | sharp[:, columns].all(axis=1))
    return np.array(shown)
