"""Which moves a sweep makes, chosen from what was published and under which laws."""

from collections.abc import Iterator, Mapping
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from nestcount.noise.hidden import hidden_ranges
from nestcount.noise.law import Law
from nestcount.noise.scheme import Noise
from nestcount.numerics.random_bits import new_seed
from nestcount.prior.interface import Move, Rates
from nestcount.sampler.likelihood import Counts
from nestcount.sampler.margins import Margins
from nestcount.sampler.moves.cycles import (
    distinct_partitions,
    joined,
)
from nestcount.sampler.moves.families import (
    among_large,
    blind_cycles,
    crossed,
    forests,
    through_gaps,
)
from nestcount.sampler.moves.lines import Line, line_moves
from nestcount.sampler.moves.windows import Partners, births, swaps, transfers
from nestcount.study.tables import HIDDEN, Tables

# Windows cross noise of up to this sd quickly enough. Under noise of less than the second, they
# seldom leave the published value.
WINDOW_SD, TIGHT_SD = 3.0, 0.7
# Line moves in a sweep, for each cell that needs them, and for each of the others.
LINES_PER_CELL, LINES_PER_EASY_CELL = 0.5, 0.005
LEAST_LINES, _ROOMY_LINES = 8, 0.05
# In a small study this many cost no more than the rest of a cycle, up to a few for each cell.
CHEAP_LINES, MOST_LINES_PER_CELL = 500, 4
_PARTNER_SLOTS = 8
_LEAST_SHARE = 0.01
# A kind of window that changes fewer of its counts than this is skipped in proportion.
_USEFUL_RATE, _LEAST_CHANCE = 0.02, 0.15
WINDOWS = "births", "near transfers", "far transfers", "swaps"
BIRTHS, NEAR, FAR, SWAPS = range(4)
# Each pass's kind, and which of that kind's extra passes it is, or 0.
_PASSES = (
    (BIRTHS, 0),
    (NEAR, 0),
    (SWAPS, 0),
    (NEAR, 1),
    (BIRTHS, 0),
    (FAR, 0),
    (SWAPS, 1),
    (NEAR, 2),
)
# The extra passes number from none at the first rate of acceptance to the second at none.
_EASY_RATE, _PASSES_IF_TIGHT = 0.48, 3


class MovePlan:
    """Depends on the tables alone, so chains share one."""

    def __init__(
        self, tables: Tables, margins: Margins, limits: NDArray, typical: NDArray, sharp: NDArray
    ) -> None:
        """`limits` holds each count's least and greatest value, `typical` a rough guess, and
        `sharp` is as `sharply_published` gives it."""
        self.tables, self.margins, size = tables, margins, typical.shape[1]
        levels = sorted({margin.level for margin in margins.each} | {len(tables.values) - 1})
        by_unit = distinct_partitions([tables.areas.levels[n].of_finest for n in levels])
        by_unit.sort(key=lambda groups: -groups.max())
        by_category = distinct_partitions(list(_category_groups(margins, size)))
        # Common categories make the better partners, since they have records to give.
        common = np.sqrt(np.minimum(typical, 2).sum(axis=0) + 1.0)
        slots = np.ceil(_PARTNER_SLOTS * size * common / common.sum()).astype(int)
        self.siblings = [Partners.within(groups, margins.rows) for groups in by_unit]
        self.kindred = [Partners.within(groups, margins.columns, slots) for groups in by_category]

        self.typical, self.sharp = typical, sharp
        self.free = free = limits[0] < limits[1]
        self.vague = free & ~sharp[:, :size]
        tight = any(map(_is_tight, margins.readings)) or any(
            (one.at_most - one.at_least < TIGHT_SD)[
                one.query >= size if one.level == 0 else ...
            ].any()
            for one in tables.bounds
        )
        self.hard = free if tight else self.vague
        hard = self.hard.sum()
        # Windows do most of the work under a law that is bounded but leaves some room.
        roomy = all(x.variance >= TIGHT_SD**2 for x in margins.readings if isinstance(x, Law))
        weight = self.vague.sum() + (hard - self.vague.sum()) * (_ROOMY_LINES if roomy else 1)
        needed = max(LINES_PER_CELL * weight, min(MOST_LINES_PER_CELL * hard, CHEAP_LINES))
        self.lines = LEAST_LINES + int(needed + LINES_PER_EASY_CELL * free.sum())
        self.unpublished_share = float((self.vague & np.isnan(tables.values[0][:, :size])).mean())
        self.families = [
            *crossed(self.hard if self.hard.any() else free, by_unit, by_category),
            *forests(self.vague if roomy else self.hard, margins, typical),
            *among_large(self.vague, typical, by_unit, by_category),
            *(through_gaps(self.hard, margins) if tight else ()),
        ]

    @cached_property
    def blind_cycles(self) -> NDArray:
        return blind_cycles(self.tables, self.free, self.sharp, self.typical)


class Sweep:
    """One chain's moves. Warm-up shows which windows and which lines move the counts."""

    def __init__(self, plan: MovePlan, counts: Counts) -> None:
        self.plan, self.counts, self.line = plan, counts, Line.room_for(counts)
        self.squares, self.tries = np.ones((2, len(plan.families)))
        self.acceptance = np.full(len(WINDOWS), _EASY_RATE / 2)

    def moves(self, rates: Rates) -> list[Move]:
        plan = self.plan
        possible = True, bool(plan.siblings), bool(plan.siblings), bool(plan.kindred)
        return [
            Move(WINDOWS[kind], partial(self._windows, kind, extra, rates))
            for kind, extra in _PASSES
            if possible[kind]
        ] + [Move("lines", partial(self._lines, rates))] * bool(plan.families)

    def run(self, rates: Rates, rng: np.random.Generator, tune: bool = False) -> None:
        for move in self.moves(rates):
            move.step(rng, tune)

    def _windows(
        self, kind: int, extra: int, rates: Rates, rng: np.random.Generator, tune: bool
    ) -> float:
        plan, counts, own = self.plan, self.counts, self.acceptance[kind]
        if rng.random() > self._chance(kind, extra):
            return np.nan
        if kind == BIRTHS:
            rate = births(counts, rates, np.arange(counts.values.shape[1]), new_seed(rng))
        elif kind == SWAPS:
            kindred = plan.kindred[int(rng.random() * len(plan.kindred))]
            rate = swaps(counts, rates, kindred, new_seed(rng))
        else:
            # Each larger kind of group serves a third as often as the last.
            level = min(rng.geometric(2 / 3), len(plan.siblings) - 1) if kind == FAR else 0
            rate = transfers(counts, rates, plan.siblings[level], new_seed(rng))
        self.acceptance[kind] += tune * 0.2 * (rate - own)
        return rate

    def _chance(self, kind: int, extra: int) -> float:
        """That a pass is made. Extra ones are for tight tables, where each window does little."""
        own, births = self.acceptance[kind], self.acceptance[BIRTHS]
        wanted = _PASSES_IF_TIGHT * (1 - own / _EASY_RATE) - (extra - 1) if extra else 1
        if kind == SWAPS:
            # Births do the same work for less, unless the totals hold them back.
            by_births = 0 if extra else 2 * (1 - births / _EASY_RATE)
            wanted = max(own / (births + 1e-9) - 1 - extra, by_births)
        return max(min(wanted, own / _USEFUL_RATE), 0 if extra else _LEAST_CHANCE)

    def _lines(self, rates: Rates, rng: np.random.Generator, tune: bool) -> float:
        merit, moved = self.squares / self.tries, 0
        merit += _LEAST_SHARE * merit.max()
        for family, moves in enumerate(rng.multinomial(self.plan.lines, merit / merit.sum())):
            if moves:
                (rows, columns), seed = self.plan.families[family], new_seed(rng)
                squares, own = line_moves(self.counts, rates, self.line, rows, columns, moves, seed)
                moved += own
                if tune:
                    self.squares[family] = 0.98 * self.squares[family] + squares
                    self.tries[family] = 0.98 * self.tries[family] + moves
        return moved / self.plan.lines

    def state(self) -> Mapping[str, NDArray]:
        return {"squares": self.squares, "tries": self.tries, "acceptance": self.acceptance}


def sharply_published(tables: Tables, noise: Noise) -> NDArray:
    """`[unit, query]`: whether the unit's own published value leaves that sum little room."""
    sharp, by_level = np.zeros(tables.values[0].shape, dtype=bool), noise.laws(tables)
    ranges = hidden_ranges(tables, noise)
    for number, values in tables.measurements:
        level, laws = tables.areas.levels[number], by_level[number]
        if (sizes := np.diff(level.members.indptr)).min() == 1:
            narrow = np.array([law.variance <= WINDOW_SD**2 for law in laws])
            small = ranges[number].most <= 4 * WINDOW_SD
            known = np.where(values == HIDDEN, small, np.isfinite(values) & narrow)
            sharp |= level.at_units(known & (sizes == 1)[:, None])
    return sharp


def _is_tight(reading: object) -> bool:
    """Whether it can block every move of one or two cells."""
    return isinstance(reading, Law) and (
        reading.variance < TIGHT_SD**2 or (np.isinf(reading.tail_slope) and reading.reach < 4)
    )


def _category_groups(margins: Margins, size: int) -> Iterator[NDArray]:
    """Each margin's columns, and the categories that each level's margins cannot tell apart."""
    yield np.zeros(size, dtype=int)
    yield from margins.columns.T
    levels = np.array([margin.level for margin in margins.each])
    yield from (joined(list(margins.columns.T[levels == level])) for level in set(levels))
