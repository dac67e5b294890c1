"""What larger areas show of the cells that nobody published for the smallest.

Where many are aged 15 to 29, more of them are 20 to 24: an area's published mix predicts its
splits. The *teacher*, the finest level that shows the splits, gives the slopes, by comparing areas
that share a parent. It also shows how far each category scatters, and the sums that both levels
publish show how much of that scatter is left in the smaller areas.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from nestcount.prior.factor.visibility import Visibility
from nestcount.prior.scales import FactorScales
from nestcount.study.areas import Level
from nestcount.study.tables import Tables

MOST_PREDICTORS = 6
SLOPE_SD = 0.7
# A slope among larger areas holds only in part among smaller ones. That part is beta with these.
SURVIVAL = 3, 1
# A small area's mix is steadied by this many records with its teacher's.
_STEADYING = 20
# A count's variance is its mean times (1 + excess), and the excess grows as this power of the mean.
TAYLOR_POWER = 0.5
# With no evidence, the excess at a mean of 1. It is worth so many areas.
USUAL_EXCESS, _USUAL_AREAS, _LEAST_EXCESS = 0.25, 3, 0.05
# Pieces of one area are more alike than neighbouring areas. In Rockland and Leicester, intervals
# still cover with less than this share of those areas' excess.
PIECE_EXCESS = 0.5
# Of the log excess that the units have, over what the larger areas imply.
EXCESS_SD = 0.3
# A unit whose published sum is far above its neighbours' is odd in its splits too, as under a
# multivariate Student's t on this many degrees of freedom.
ODDITY_TAILS = 4
# Of each category's log mean where nothing shows it, for the whole study and in each larger area.
ASSOCIATION_SD, LOCAL_ASSOCIATION_SD, _ASSOCIATION_TAILS = 0.6, 0.25, 4
_CROSSED_CYCLES, _REGRESSION_STEPS, _TINY = 8, 3, 1e-9


class Sums(NamedTuple):
    """`matrix[sum, category]`: the smallest sums that one level publishes, which cover them all."""

    matrix: NDArray
    cycles: int

    @classmethod
    def of(cls, published: NDArray) -> Self:
        own = np.unique(published[published.any(axis=1)], axis=0)
        rows = sparse.csr_array(own, dtype=float)
        holds = (rows @ rows.T).toarray() == own.sum(axis=1)
        least = own[holds.sum(axis=1) == 1]
        kinds = np.unique(np.vstack([own, np.ones(own.shape[1])]), axis=1, return_inverse=True)[
            1
        ].ravel()
        rest = ~least.any(axis=0)
        matrix = np.vstack([least, (kinds == np.unique(kinds[rest])[:, None]) & rest]) * 1.0
        return cls(matrix, _CROSSED_CYCLES if matrix.sum(axis=0).max() > 1 else 1)

    def add(self, counts: NDArray) -> NDArray:
        return counts @ self.matrix.T + _TINY

    def spread(self, by_sum: NDArray) -> NDArray:
        """For each category, the mean over the sums that hold it."""
        return by_sum @ (self.matrix / self.matrix.sum(axis=0))

    def rake(self, seed: NDArray, sums: NDArray) -> NDArray:
        """Scale each row to have these sums, by generalised iterative scaling."""
        for _ in range(self.cycles):
            seed = seed * np.exp(self.spread(np.log(sums / self.add(seed))))
        return seed

    def freedom(self, means: NDArray) -> NDArray:
        """The share of each cell's variance that is left once the sums are known."""
        left = np.ones(means.shape)
        for own in self.matrix > 0:
            left[:, own] *= 1 - means[:, own] / (means[:, own].sum(axis=1, keepdims=True) + _TINY)
        return left


class Family(NamedTuple):
    """The areas of a level as children of a coarser one's. Those outside it are siblings too."""

    holder: NDArray
    members: sparse.csr_array

    @classmethod
    def of(cls, children: Level, parents: Level) -> Self:
        firsts = children.members.indices[children.members.indptr[:-1]]
        holder = np.unique(parents.of_finest[firsts], return_inverse=True)[1]
        return cls(
            holder, sparse.csr_array((np.ones(len(holder)), (holder, np.arange(len(holder)))))
        )

    def total(self, values: NDArray) -> NDArray:
        """For each area, the sum over it and its siblings."""
        return (self.members @ values)[self.holder] + _TINY


@dataclass(frozen=True, eq=False)
class Split:
    """The `categories` that share a teacher. Arrays are `[unit, category]` unless said.

    `means` is a guess at the counts, and `shapes` their gamma shapes, whose logs have the standard
    `errors[category]`. The slopes on `predictors[unit, term]` are normal, with `slopes[category,
    term]` as their mean and `roots` as their covariances' roots. `unshown` has the levels in which
    no table shows the categories' effects, each with their sds. `family` gathers the units in the
    teacher's areas, if there is a teacher.
    """

    categories: NDArray
    sums: Sums
    means: NDArray
    shapes: NDArray
    errors: NDArray
    predictors: NDArray
    slopes: NDArray
    roots: NDArray
    unshown: list[tuple[Level, NDArray]]
    family: Family | None

    def draw(self, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
        """Offsets that change no published sum, and shapes."""
        size = len(self.categories)
        slopes = self.slopes + (self.roots @ rng.standard_normal((*self.slopes.shape, 1)))[..., 0]
        offsets = self.predictors @ (rng.beta(*SURVIVAL) * slopes.T)
        for level, sds in self.unshown:
            weight = rng.chisquare(_ASSOCIATION_TAILS) / _ASSOCIATION_TAILS
            offsets += level.at_units(rng.normal(0, sds / np.sqrt(weight), (len(level), size)))
        if offsets.any():
            moved = self.means * np.exp(offsets.clip(-10, 10))
            if self.family and self.unshown:
                moved *= self.family.total(self.means) / self.family.total(moved)
            offsets = np.log(self.sums.rake(moved, self.sums.add(self.means)) / self.means)
        factors = np.exp(rng.normal(0, EXCESS_SD) + rng.normal(0, self.errors))
        return offsets, self.shapes * np.exp(offsets * (1 - TAYLOR_POWER)) / factors


def splits(
    tables: Tables,
    visibility: Visibility,
    unseen: NDArray,
    typical: NDArray,
    variance: float,
    scales: FactorScales,
) -> Iterator[Split]:
    """For the categories that are `unseen` in some units. `typical` agrees with the tables."""
    levels, teachers = tables.areas.levels, np.where(visibility.anywhere, visibility.teacher, -1)
    for number in np.unique(teachers[unseen]):
        categories = np.flatnonzero(unseen & (teachers == number))
        lesson = _Lesson(tables, visibility, typical, variance, number, categories)
        factor = np.exp(scales.split)
        unshown = [
            (level, factor * (lesson.scatter() if len(level) > 1 else np.array(ASSOCIATION_SD)))
            for level, shown in zip(levels, visibility.by_level[:, categories[0]], strict=True)
            if not shown and len(level) < len(tables.areas)
        ]
        means, share = lesson.unit_means(), tables.areas.share
        excess = lesson.unit_excess(means) * factor**2
        if share is not None and len(lesson.teacher) >= len(levels[tables.areas.spine[1]]):
            left = 1 if visibility.sums[0].any() else lesson.left_by_total(means * (1 + excess))
            excess = np.where(share[:, None] < 1, PIECE_EXCESS * left * excess, excess)
        yield Split(
            categories,
            lesson.sums,
            means,
            means / excess.clip(_LEAST_EXCESS),
            np.full(len(categories), np.sqrt(2 / (lesson.freedom + _USUAL_AREAS + 4))),
            *lesson.regression(),
            unshown,
            lesson.units if number >= 0 else None,
        )


class _Lesson:
    """What the level `number` shows of some categories. Its *pupil* is the finest level that
    publishes anything of the mix, or else the teacher itself.

    `above` has the teacher's areas in their parents, and `below` and `units` the pupil's areas and
    the units in the teacher's. `mixes` has the pupil's sums at the teacher's level and its own.
    """

    def __init__(
        self,
        tables: Tables,
        visibility: Visibility,
        typical: NDArray,
        variance: float,
        number: int,
        categories: NDArray,
    ) -> None:
        levels, members = tables.areas.levels, tables.queries.members
        self.teacher = teacher = levels[number]
        self.pupil, published = teacher, members[-1:].toarray() > 0
        for level, queries in zip(levels, visibility.sums, strict=True):
            own = members[np.flatnonzero(queries)].toarray() > 0
            if len(level) > len(self.pupil) and not own.all():
                self.pupil, published = level, own
        self.sums, self.every_sum = Sums.of(published[:, categories]), Sums.of(published)
        # Failing parents, larger areas that cross the teacher's still say which are near.
        coarser = [x for x in levels[:-1] if 2 * len(x) <= len(teacher)]
        parents = [x for x in coarser if teacher.within(x) is not None]
        self.above = Family.of(teacher, max(parents or coarser, key=len, default=levels[-1]))
        self.below, self.units = Family.of(self.pupil, teacher), Family.of(levels[0], teacher)
        self.freedom = len(teacher) - self.above.members.shape[0]

        self.variance, self.categories = variance, categories
        self.counts, self.sizes = (
            typical[:, categories] + _TINY,
            typical.sum(axis=1, keepdims=True) + 1,
        )
        self.taught = teacher.sum(self.counts)
        self.mixes = [self.every_sum.add(x.sum(typical)) for x in (teacher, self.pupil)]
        # What the slopes explain among larger areas may not hold below, so it counts as scatter.
        self.expected = _expected(np.ones(self.taught.shape), self.taught, self.sums, self.above)
        self.excess = _excess(self.taught, self.expected, self.sums, self.above, variance)

    def regression(self) -> tuple[NDArray, NDArray, NDArray]:
        """The units' predictors, the slopes on them, and the roots of the slopes' covariances."""
        taught, own = _predictors(self.mixes[0], self.above), _predictors(self.mixes[1], self.below)
        terms = MOST_PREDICTORS if self.pupil is not self.teacher and len(self.teacher) > 1 else 0
        axes = np.linalg.svd(taught, full_matrices=False)[2][:terms].T
        return self.pupil.at_units(own @ axes), *_regress(
            self.taught, taught @ axes, self.sums, self.above
        )

    def scatter(self) -> NDArray:
        """The sd of each category's log mean among the teacher's areas."""
        if not self.freedom:
            return np.array(LOCAL_ASSOCIATION_SD)
        return np.log1p(self.excess / (self.expected.mean(axis=0) + 1)) ** 0.5

    def unit_means(self) -> NDArray:
        """A unit's own row must not set its prior too low, so its neighbours' mix has a say."""
        steady = self.teacher.at_units((self.taught + 1) * self.expected / (self.expected + 1), 1)
        neighbourly = steady * self.sizes / self.units.total(self.sizes)
        return (self.sums.rake(neighbourly, self.sums.add(self.counts)) + neighbourly) / 2

    def left_by_total(self, variances: NDArray) -> NDArray:
        """The share of each variance that a known total would leave. The excess is measured so, and
        in full it would scatter the size of a piece that has no total, by its commonest part."""
        others = self.sizes - self.counts.sum(axis=1, keepdims=True)
        return 1 - variances / (variances.sum(axis=1, keepdims=True) + others)

    def unit_excess(self, means: NDArray) -> NDArray:
        power, oddity = 1.0, np.zeros(self.mixes[1].shape)
        if self.pupil is not self.teacher:
            power, oddity = _descent(self.mixes, self.above, self.below, self.variance)
        usual = self.expected.mean(axis=0) * len(self.teacher) / len(self.pupil)
        weight, prior = (
            self.freedom / (self.freedom + _USUAL_AREAS),
            USUAL_EXCESS * usual**TAYLOR_POWER,
        )
        excess = np.expm1(weight * power * np.log1p(self.excess) + (1 - weight) * np.log1p(prior))
        excess = excess * (means / usual) ** TAYLOR_POWER
        # What is odd may lie in any category of the sum, however steady that is elsewhere.
        in_sum = self.sums.spread(self.sums.add(excess * means) / self.sums.add(means))
        squares = self.pupil.at_units(self.every_sum.spread(oddity)[:, self.categories])
        return excess + squares / ODDITY_TAILS * np.maximum(excess, in_sum)


def _predictors(mix: NDArray, family: Family) -> NDArray:
    """Each area's log shares, less its family's. A floor keeps small shares from leading."""
    together, floor = family.total(mix), 0.15 / mix.shape[1]
    together /= together.sum(axis=1, keepdims=True)
    own = mix + _STEADYING * together
    return np.log((own / own.sum(axis=1, keepdims=True) + floor) / (together + floor))


def _expected(seed: NDArray, counts: NDArray, sums: Sums, family: Family) -> NDArray:
    """`seed`, raked to each area's sums and each family's categories."""
    by_family = family.total(counts + 0.5 * counts.sum(axis=0) / counts.sum())
    for _ in range(4):
        seed = sums.rake(seed * by_family / family.total(seed), sums.add(counts))
    return seed + _TINY


def _regress(
    counts: NDArray, predictors: NDArray, sums: Sums, family: Family
) -> tuple[NDArray, NDArray]:
    """Quasi-Poisson regressions within families: the slopes, and their covariances' roots."""
    terms = predictors.shape[1]
    slopes = np.zeros((counts.shape[1], terms))
    covariances = np.zeros((*slopes.shape, terms))
    expected = _expected(np.ones(counts.shape), counts, sums, family)
    for _ in range(_REGRESSION_STEPS if terms else 0):
        excess = _excess(counts, expected, sums, family, 0)
        weights = expected / (1 + excess * (expected / expected.mean(axis=0)) ** TAYLOR_POWER)
        working = predictors @ slopes.T + counts / expected - 1
        for category, weight in enumerate(weights.T[..., None]):
            centred = predictors - family.total(weight * predictors) / family.total(weight)
            precision = centred.T @ (weight * centred) + np.eye(terms) / SLOPE_SD**2
            covariances[category] = np.linalg.inv(precision)
            slopes[category] = covariances[category] @ ((weight * centred).T @ working[:, category])
        expected = _expected(np.exp((predictors @ slopes.T).clip(-10, 10)), counts, sums, family)
    return slopes, np.linalg.cholesky(covariances)


def _excess(
    counts: NDArray, expected: NDArray, sums: Sums, family: Family, variance: float
) -> NDArray:
    """Each category's excess variance at its mean count, by moments, less the noise's share."""
    plain = expected * sums.freedom(expected) * (1 - expected / family.total(expected)).clip(0)
    extra = (counts - expected) ** 2 - plain - np.minimum(variance, plain)
    per_excess = plain * (expected / expected.mean(axis=0)) ** TAYLOR_POWER
    weights = 1 / (expected + 1)
    return ((weights * extra).sum(axis=0) / ((weights * per_excess).sum(axis=0) + 1)).clip(0)


def _descent(
    mixes: list[NDArray], above: Family, below: Family, variance: float
) -> tuple[float, NDArray]:
    """From the sums that both levels publish: the power of the teacher's 1 + excess that gives the
    pupil's, and the square of each standardised residual of the pupil's that is above 0."""
    total, logs = Sums(np.ones((1, mixes[0].shape[1])), 1), []
    for mix, family in zip(mixes, (above, below), strict=True):
        expected = _expected(np.ones(mix.shape), mix, total, family)
        excess = _excess(mix, expected, total, family, variance)
        logs.append(np.log1p(excess).sum())
    spread = 1 + excess * (expected / expected.mean(axis=0)) ** TAYLOR_POWER
    squares = (mix - expected).clip(0) ** 2 / (
        expected * total.freedom(expected) * spread + variance + 1
    )
    return float(np.clip((logs[1] + 0.3) / (logs[0] + 0.5), 0.3, 1)), squares
