"""What all chains of a fit of flows share."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nestcount.noise.law import Law
from nestcount.noise.limits import cell_limits, require_possible_values
from nestcount.noise.listed_pairs import ListedPairs, list_pairs
from nestcount.noise.repeats import as_evidence, probable_repeats
from nestcount.noise.spec import parse_noise
from nestcount.prior.flow.gravity import FlowScales, Gravity
from nestcount.prior.flow.pairs import Part
from nestcount.prior.flow.state import FlowPrior
from nestcount.prior.interface import Move
from nestcount.sampler.flows.windows import NONE, Transfers, ZeroCells
from nestcount.sampler.margins import Margins
from nestcount.sampler.moves.cycles import Graph, distinct_partitions, graphs, singles
from nestcount.sampler.moves.windows import Partners
from nestcount.sampler.problem import Problem, typical_counts
from nestcount.sampler.settings import Settings
from nestcount.sampler.sweep import MovePlan, Sweep, sharply_published
from nestcount.study.flows import ELSEWHERE, FlowTables, find, is_pseudo

# With fewer hard cells than this share, the visits' windows renew nearly every count by themselves.
_FEW_HARD = 0.1
_RECTANGLES_PER_CELL, _LEAST_RECTANGLES, _MOST_RECTANGLES = 4, 10_000, 200_000
# A small place seems to have fewer trips than this, or is a pseudo-place, whose trips go anywhere.
SMALL = 120
MOST_ROUNDS = 8


class SmallPlaces(NamedTuple):
    """Some `places` (a mask) of the side `by`, and their pairs.

    Without a published total, such a place's size and its few trips hold each other still. Its
    flows are a small part of the network, so several `rounds` of updates on them cost little.
    """

    by: int
    places: NDArray
    part: Part
    transfers: Transfers
    rounds: int


@dataclass(frozen=True, eq=False)
class FlowProblem(Problem):
    """As a `Problem`, it is that of the listed pairs."""

    flows: FlowTables
    listed: ListedPairs
    zeros: ZeroCells
    transfers: Transfers
    small_places: list[SmallPlaces]

    @classmethod
    def of_flows(
        cls, flows: FlowTables, settings: Settings, scales: FlowScales | None = None
    ) -> Self:
        listed = list_pairs(flows, parse_noise(settings.noise))
        tables, noise = listed.tables, listed.noise
        require_possible_values(tables, noise)
        sharp = sharply_published(tables, noise)
        # Cells with the same listed pairs are no repeats if one has open pairs besides.
        tables = tables if listed.open else as_evidence(tables, noise)
        limits = cell_limits(tables, noise)
        margins = Margins.of(tables, noise, probable_repeats(tables, noise))
        typical = typical_counts(tables, margins, limits)
        plan = MovePlan(tables, margins, limits, typical, sharp)
        _add_flow_moves(plan, flows, listed.pairs, limits[0, :, 0] < limits[1, :, 0])

        margins, zeros = with_zero_cells(margins, flows, listed)
        gravity, transfers = Gravity(flows, scales or FlowScales()), _transfers(flows)
        small = list(_small_places(gravity, listed.pairs, typical[:, 0], transfers))
        prior = partial(FlowPrior, gravity, listed.pairs)
        shared = tables, noise, margins, limits, typical, plan, prior, _listed_schedule
        return cls(*shared, flows, listed, zeros, transfers, small)


def _listed_schedule(prior: FlowPrior, sweep: Sweep, _: list[Move]) -> list[Move]:
    easy = sweep.plan.hard.mean() < _FEW_HARD
    return [move for move in sweep.moves(prior.rates) if move.name == "lines" or not easy]


def with_zero_cells(
    margins: Margins, flows: FlowTables, listed: ListedPairs
) -> tuple[Margins, ZeroCells]:
    """Add a slot for each 0 of the larger tables that holds no listed pair, and one for all the
    finest table's."""
    absent = own = int(margins.firsts[1]) - 1
    rows, columns = (np.zeros((len(side), len(margins.each)), np.uint32) for side in flows.sides)
    slots, kinds, free = [np.array([absent], np.uint32)], [margins.kinds], len(margins.values)
    for number, margin in enumerate(margins.each if listed.base else ()):
        sheet, law = listed.sheets[margin.level], margin.readings[0]
        if sheet is None or not isinstance(law, Law):
            continue
        block, new = sheet.block, 1
        if sheet is listed.base and block.levels == (0, 0):
            own = free
        else:
            # The last row and column are for places outside the block.
            empty = np.pad(sheet.dense() == 0, (0, 1))
            row = block.origins.of_finest % len(empty) * np.int64(empty.shape[1])
            column = block.destinations.of_finest % empty.shape[1]
            origin, destination = np.divmod(listed.pairs, len(column))
            empty.flat[row[origin] + column[destination]] = False
            table, new = np.full(empty.size, absent, np.uint32), int(empty.sum())
            table[row[origin] + column[destination]] = margins.rows[:, number]
            table[empty.ravel()] = free + np.arange(new)
            rows[:, number], columns[:, number] = sum(map(len, slots)) + row, column
            slots.append(table)
        kinds.append(np.full(new, margins.readings.index(law), margins.kinds.dtype))
        free += new
    added = 0, free - len(margins.values)
    margins = replace(
        margins,
        values=np.pad(margins.values, added),
        kinds=np.concatenate(kinds),
        sharers=np.pad(margins.sharers, added, constant_values=1),
    )
    return margins, ZeroCells(rows, columns, np.concatenate(slots), own, absent)


def _add_flow_moves(plan: MovePlan, flows: FlowTables, pairs: NDArray, free: NDArray) -> None:
    """Trades within a row or a column, and round rectangles, which keep the sums of both."""
    levels = [
        sorted({sheet.block.levels[n] for sheet in flows.sheets} - {0} | {len(side.levels) - 1})
        for n, side in enumerate(flows.sides)
    ]
    in_column = [flows.block(level, 0).cells_of(pairs) for level in levels[0]]
    in_row = [flows.block(0, level).cells_of(pairs) for level in levels[1]]
    groups = sorted(distinct_partitions(in_column + in_row), key=lambda one: -one.max())
    plan.siblings = [Partners.within(one, plan.margins.rows) for one in groups] or plan.siblings

    hard, width = np.flatnonzero(plan.hard[:, 0]), len(flows.destinations)
    size = np.clip(_RECTANGLES_PER_CELL * len(hard), _LEAST_RECTANGLES, _MOST_RECTANGLES)
    rng = np.random.default_rng(0)
    for column, row in product(in_column, in_row) if len(hard) else ():
        corner = rng.choice(hard, size)
        below, beside = (_any_of_group(one, free, corner, rng) for one in (column, row))
        opposite = find(pairs, pairs[below] - pairs[corner] % width + pairs[beside] % width)
        corners = np.column_stack([corner, beside, below, opposite])
        whole = (opposite >= 0) & free[opposite] & (below != corner) & (beside != corner)
        whole &= (column[corner] >= 0) & (row[corner] >= 0)
        if whole.any():
            plan.families.append((_rectangles(corners[whole]), singles(np.zeros(1))))


def _any_of_group(
    groups: NDArray, free: NDArray, units: NDArray, rng: np.random.Generator
) -> NDArray:
    order = np.flatnonzero(free)[np.argsort(groups[free], kind="stable")]
    ends = (np.searchsorted(groups[order], groups[units], side) for side in ("left", "right"))
    return order[rng.integers(*ends)]


def _rectangles(corners: NDArray) -> Graph:
    """A graph whose only cycles are these, each a row of two corners above two others."""
    entry = np.arange(corners.size)
    *_, cycles = graphs(corners.ravel(), [entry // 2, entry // 4 * 2 + entry % 2])
    return cycles


def _transfers(flows: FlowTables) -> Transfers:
    """Within a row or a column, where some table has sums along it."""
    ends = (np.flatnonzero(side.levels[0].ids == ELSEWHERE) for side in flows.sides)
    origin, destination = (int(own[0]) if len(own) else NONE for own in ends)
    levels = np.array([sheet.block.levels for sheet in flows.sheets])
    whole = levels == [len(side.levels) - 1 for side in flows.sides]
    local = ((levels > 0) & ~whole).any(axis=0)
    far = whole.any(axis=0) & [origin == NONE, destination == NONE]
    ways = np.flatnonzero([*local[::-1], *far[::-1]])
    return Transfers(ways, (origin, destination))


def _small_places(
    gravity: Gravity, pairs: NDArray, typical: NDArray, transfers: Transfers
) -> Iterator[SmallPlaces]:
    """Those of each side. `ELSEWHERE` joins them, to take up what they gain or lose."""
    flows, ends = gravity.tables, np.divmod(pairs, len(gravity.works))
    for by, side in enumerate(flows.sides):
        small = is_pseudo(side) | (np.bincount(ends[by], typical, len(side)) < SMALL)
        small &= gravity.untotalled[by]
        places = small | (side.levels[0].ids == ELSEWHERE)
        if small.any() and (rounds := min(MOST_ROUNDS, len(side) // places.sum())) > 1:
            between = [np.arange(len(one)) for one in flows.sides]
            between[by], units = np.flatnonzero(places), np.flatnonzero(places[ends[by]])
            part = Part(gravity.runs_between(*between), units.astype(np.int32), pairs[units])
            own = transfers._replace(ways=transfers.ways[:0])
            yield SmallPlaces(by, places, part, own, int(rounds))
