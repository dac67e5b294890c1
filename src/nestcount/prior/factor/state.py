"""One chain's state of the default prior, and the order of its updates."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from numpy.typing import NDArray

from nestcount.prior.factor import account, pooling
from nestcount.prior.factor.cells import BLOCK, Cells, observe, write_rates
from nestcount.prior.factor.coefficients import Coefficients
from nestcount.prior.factor.dispersion import Dispersion
from nestcount.prior.factor.effects import Randoms, interweave, update_effects
from nestcount.prior.factor.geographies import CLASSES
from nestcount.prior.factor.structure import Structure
from nestcount.prior.factor.terms import Terms
from nestcount.prior.interface import Move, Rates

START_SPREAD = 0.5
GREEDY_STEPS, SETTLING_STEPS = 4, 3
# In a study with more cells than this, the updates that matter less to the counts take turns.
FEW_CELLS = 6000
# Above the sites, interweaving moves the shared effects too, so those need fewer turns. So do sds.
SHARED_TURNS, SD_TURNS = 3, 4
MOST_DISPERSION_TRIES, CELLS_TRIED = 12, 40_000
DRAWS_PER_IMPUTATION = 2
# A grouping that clusters, as the very old do, has effects far out in their tails. Those wander.
WIDE_SD, MOST_WIDE, WIDE_ROUNDS = 0.2, 8, 3


class FactorPrior:
    def __init__(self, structure: Structure) -> None:
        self.structure, self.terms = structure, Terms.zeros(structure)
        shape, members, columns = (
            self.terms.offsets.shape,
            structure.members,
            structure.times.columns,
        )
        self.cells = Cells(
            np.ones(shape),
            np.ones(shape),
            np.ones(shape),
            np.ones(shape),
            np.ones(shape[0]),
            self.terms.settled,
            members.indptr.astype(np.int64),
            members.indices.astype(np.int64),
            columns,
            np.empty((3, BLOCK)),
        )
        self.coefficients = Coefficients(self.terms, self.cells)
        self.dispersion = Dispersion(self.terms, self.cells)
        size = shape[1] // len(columns), columns.size
        units = np.arange(size[0], dtype=np.uint32)
        self.rates = Rates(np.ones(size), np.ones(size), units, np.ones(size[1]))
        self.turn, self.draws, self.imputation = (np.array(0) for _ in range(3))
        self.categories = np.arange(shape[0])
        self.small = self.cells.counts.size <= FEW_CELLS or structure.imputer.population is not None
        self.wide = np.zeros(structure.shared, dtype=bool)
        self._take_imputation()
        self._components = [structure.components(n) for n in range(len(structure.geographies))]

    def start(self, counts: NDArray, rng: np.random.Generator) -> None:
        terms, structure = self.terms, self.structure
        spread = rng.normal(0, START_SPREAD, (len(structure.tiers), 1))
        terms.sds.logs[:] += structure.learned * spread
        folded = structure.times.fold(counts)
        terms.settled[:] = ~structure.may_be_vacant | folded.any(axis=0)
        logs = np.log((folded.sum(axis=1) + 0.5) / (np.exp(terms.offsets) @ terms.settled + 1e-9))
        terms.coefficients[0, 0] = logs.mean()
        shown = structure.exists[structure.intercept, structure.shared :]
        terms.coefficients[structure.shared :, 0] = (logs - logs.mean()) * shown
        if len(
            groupings := np.setdiff1d(structure.regressed[1:], structure.shared + self.categories)
        ):
            design = structure.members[groupings].toarray().T[~shown]
            terms.coefficients[groupings, 0] = np.linalg.lstsq(design, logs[~shown] - logs.mean())[
                0
            ]
        self.place()
        observe(self.cells, counts, self.categories)
        for step in range(GREEDY_STEPS + SETTLING_STEPS):
            if greedy := step < GREEDY_STEPS:
                self.coefficients.approach_mode()
            for number, components in reversed(list(enumerate(self._components))):
                self._update_effects(number, components, False, rng, greedy)
            self.interweave(rng, False)
        self.retune()

    def moves(self, counts: NDArray) -> list[Move]:
        """One update of the parameters, given these counts. It brings `rates` up to date."""
        return [
            Move("vacancy", partial(self._update_vacancy, counts)),
            Move("pooling", self._pool),
            Move("dispersion", self._update_dispersion),
            *[Move("wide groupings", self._update_wide)] * (len(self.wide) > 1 and not self.small),
            Move("site effects", self._update_sites),
            Move("area effects", self._update_areas),
            Move("coefficients", self._update_coefficients),
            Move("interweaving", self.interweave),
            Move("sds", self._update_sds),
        ]

    def update_scarce(self, counts: NDArray, rng: np.random.Generator, tune: bool) -> float:
        """The sds of scarce categories range widely in small steps, so they get more turns.

        It brings their rates up to date.
        """
        scarce = self.structure.scarce
        observe(self.cells, counts, scarce)
        pooling.pool(self.terms, rng)
        rates = [self.dispersion.update(scarce, 2, rng)]
        for number in range(1, len(self._components)):
            if len(own := np.intersect1d(self.structure.shared + scarce, self._components[number])):
                rates.append(self._update_effects(number, own, True, rng))
        self.coefficients.interweave(rng, self.structure.shared + scarce)
        write_rates(self.cells, self.rates, scarce)
        return _mean(rates)

    def update_sizes(self, counts: NDArray, rng: np.random.Generator, tune: bool) -> float:
        """Just the size effects of sites and units, and for events all the units' lasting ones.

        It brings `rates` up to date.
        """
        observe(self.cells, counts, self.categories)
        events, rates = self.structure.imputer.population is not None, []
        for number, each in enumerate(self.structure.geographies):
            every = bool(events and number and not each.transient)
            if each.heavy:
                components = self._components[number][: None if every else 1]
                rates.append(self._update_effects(number, components, every, rng))
        rate = _mean(rates)
        write_rates(self.cells, self.rates, self.categories)
        return rate

    def impute(self, rng: np.random.Generator, tune: bool) -> float:
        """Called before each draw, it takes up a new imputation for every few."""
        self.draws += 1
        if (self.draws - 1) % DRAWS_PER_IMPUTATION:
            return np.nan
        self.imputation[...] = rng.integers(2**62)
        self._take_imputation()
        self.place()
        return 1.0

    def retune(self) -> None:
        sds = np.exp(self.terms.sds.logs[0, 1 : len(self.wide)])
        self.wide[1:] = (sds > WIDE_SD) & (np.argsort(np.argsort(-sds)) < MOST_WIDE)
        self.dispersion.retune()
        self.coefficients.retune()
        write_rates(self.cells, self.rates, self.categories)

    def place(self) -> None:
        """Work out the cells and the rates afresh, after the terms have been set from outside."""
        terms, cells = self.terms, self.cells
        cells.shapes[:] = terms.shapes()
        cells.log_odds[:] = terms.log_means() - np.log(cells.shapes)
        cells.zero_weights[:] = np.exp(terms.log_zero_weights)
        write_rates(cells, self.rates, self.categories)

    def write_rates(self) -> None:
        self._take_imputation()
        write_rates(self.cells, self.rates, self.categories)

    def risk(self, counts: NDArray, rng: np.random.Generator) -> NDArray:
        """`[unit, category]`: a draw of each cell's Poisson mean, for each head of population."""
        cells, times = self.cells, self.structure.times
        log_rates = -np.logaddexp(0, -cells.log_odds) - self._log_population
        return times.unfold(
            rng.standard_gamma(cells.shapes + times.fold(counts)) * np.exp(log_rates)
        )

    def state(self) -> Mapping[str, NDArray]:
        cells = {name: getattr(self.cells, name) for name in ("log_odds", "shapes", "zero_weights")}
        tuned = {**self.coefficients.state(), **self.dispersion.state(), "wide": self.wide}
        counters = {"turn": self.turn, "draws": self.draws, "imputation": self.imputation}
        return self.terms.arrays() | cells | tuned | counters

    def parameters(self) -> dict[str, NDArray]:
        return account.parameters(self.terms)

    def labels(self) -> dict[str, list[str]]:
        return account.labels(self.structure)

    def describe(self) -> list[str]:
        return account.describe(self.structure)

    def _take_imputation(self) -> None:
        drawn = self.structure.imputer.draw(int(self.imputation))
        self.terms.offsets[:], self.terms.base_shapes[:], self._log_population = drawn

    def _update_vacancy(self, counts: NDArray, rng: np.random.Generator, tune: bool) -> float:
        """The chance of being vacant. Without such zero inflation (Lambert 1992), parks and water
        would widen every unit's sd. Which sites are vacant changes with their counts."""
        terms, candidates = self.terms, self.structure.may_be_vacant
        observe(self.cells, counts, self.categories)
        vacant, (some, none) = (~terms.settled).sum(), self.structure.scales.vacant_weights
        terms.vacancy[...] = rng.beta(some + vacant, none + candidates.sum() - vacant)
        return 1.0

    def _pool(self, rng: np.random.Generator, tune: bool) -> float:
        pooling.pool(self.terms, rng)
        return 1.0

    def _takes_turns(self, tune: bool) -> bool:
        """Not in warm-up, when the scales have far to go."""
        return not (self.small or tune)

    def _in_turn(self, components: NDArray, tune: bool) -> NDArray:
        """The size, and half of the others."""
        due = (components == 0) | (components % 2 == self.turn % 2)
        return components[due] if self._takes_turns(tune) else components

    def _update_dispersion(self, rng: np.random.Generator, tune: bool) -> float:
        tries = min(max(CELLS_TRIED // self.cells.counts.size, 2), MOST_DISPERSION_TRIES)
        if self._takes_turns(tune) and self.turn % 2 == 0:
            return np.nan
        return self.dispersion.update(self.categories, tries, rng)

    def _update_wide(self, rng: np.random.Generator, tune: bool) -> float:
        wide, rates = np.flatnonzero(self.wide), []
        for _ in range(WIDE_ROUNDS * self.wide.any()):
            for number in range(len(self._components)):
                if len(own := np.intersect1d(wide, self._components[number])):
                    rates.append(self._update_effects(number, own, False, rng))
            pooling.draw_weights(self.terms, wide, rng)
        return _mean(rates)

    def _update_sites(self, rng: np.random.Generator, tune: bool) -> float:
        due = self.turn % SD_TURNS < min(self.structure.shared, 2)
        components = self._in_turn(self._components[0], tune)
        return self._update_effects(0, components, due or not self._takes_turns(tune), rng)

    def _update_areas(self, rng: np.random.Generator, tune: bool) -> float:
        upper = range(1, len(self._components))
        if not (upper and self._takes_turns(tune)):
            return _mean([self._update_effects(n, self._components[n], True, rng) for n in upper])
        visit, place = divmod(int(self.turn), len(upper))
        components = self._components[upper[place]]
        if visit % SHARED_TURNS and self.structure.geographies[upper[place]].level != CLASSES:
            own = components[components >= self.structure.shared]
            components = own if len(own) else components
        return self._update_effects(upper[place], components, visit % 2 == 0, rng)

    def _update_coefficients(self, rng: np.random.Generator, tune: bool) -> float:
        own = self.coefficients
        turn, period = int(self.turn), 1 + self._takes_turns(tune)
        turns = [own.on_sites[turn % len(own.on_sites)]] if own.on_sites else []
        turns += [] if turn % period else [own.on_counts[turn // period % len(own.on_counts)]]
        turns += own.always
        if self.structure.imputer.population is not None and not own.always:
            turns = own.on_sites + own.on_counts
        rates = [own.update(each, rng) for each in turns]
        own.interweave(rng, self.structure.regressed)
        return _mean(rates)

    def interweave(self, rng: np.random.Generator, tune: bool) -> float:
        effects, rates = self.terms.effects, []
        for coarse, fine, nesting in self.structure.nestings:
            randoms = Randoms.draw(rng, len(nesting.wholes), len(effects[coarse].tier), 0)
            rates.append(
                interweave(effects[coarse], effects[fine], nesting, self.terms.sds, randoms)
            )
        return _mean(rates)

    def _update_sds(self, rng: np.random.Generator, tune: bool) -> float:
        """The last of the updates."""
        pooling.draw_weights(self.terms, self._in_turn(self.structure.heavy, tune), rng)
        rate = pooling.draw_sds(self.terms, rng)
        self.turn += 1
        write_rates(self.cells, self.rates, self.categories)
        return rate

    def _update_effects(
        self,
        number: int,
        components: NDArray,
        with_sd: bool,
        rng: np.random.Generator,
        greedy: bool = False,
    ) -> float:
        effects, tiers = self.terms.effects[number], self.structure.geographies[number].tiers
        tier = int(tiers.start + rng.random() * (tiers.stop - tiers.start)) if with_sd else -1
        randoms = Randoms.draw(rng, len(components), len(effects.tier), len(effects.tier))
        return update_effects(
            self.cells, effects, self.terms.sds, components, tier, greedy, randoms
        )


def _mean(rates: list[float]) -> float:
    tried = [rate for rate in rates if rate == rate]
    return sum(tried) / len(tried) if tried else np.nan
