"""The moves of the counts against the posterior of tiny studies, enumerated state by state.

Thousands of copies of a study run side by side from one start, so their last states are independent
draws, and Pearson's statistic has a known standard error.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest, nbinom, poisson
from trees import blank_tables

from nestcount.noise.limits import cell_limits
from nestcount.noise.spec import parse_noise
from nestcount.numerics.random_bits import new_seed
from nestcount.prior.interface import Rates
from nestcount.sampler.likelihood import Likelihood
from nestcount.sampler.margins import Margins
from nestcount.sampler.moves import lines
from nestcount.sampler.moves.windows import births, swaps, transfers
from nestcount.sampler.sweep import MovePlan, Sweep, sharply_published
from nestcount.study.areas import Areas
from nestcount.study.tables import Bounds

COPIES, SWEEPS, LARGEST = 2000, 50, 8
ZERO_WEIGHTS = np.array([1.6, 1.0, 0.7])
_ = np.nan


class Tiny(NamedTuple):
    """`shown` is by block, group, tract and any wards. A bound is level, area, query and limits."""

    groups: list
    means: list
    dispersions: list
    start: list
    shown: list
    subtotals: dict | None = None
    wards: list | None = None
    bounds: tuple = ()

    def tables(self, copies, shown=None):
        copy = np.repeat(np.arange(copies), len(self.groups))
        ids = {"block": np.arange(len(copy)), "level1": 2 * copy + np.tile(self.groups, copies)}
        wards = self.wards and pd.DataFrame({"ward": 2 * copy + np.tile(self.wards, copies)})
        nesting = pd.DataFrame(ids | {"level2": copy}).map("{:06d}".format)
        areas = Areas.from_frame(nesting, crossing=wards)
        blank = blank_tables(areas, len(self.start[0]), self.subtotals)
        values = [np.tile(table, (copies, 1)) for table in shown or self.shown]
        bounds = [
            Bounds(
                level,
                area + np.arange(copies) * len(self.shown[level]),
                *(np.full(copies, x) for x in rest),
            )
            for level, area, *rest in self.bounds
        ]
        return replace(blank.with_values([*values, blank.values[-1] * _]), bounds=tuple(bounds))


# Suppressed cells, an absent cell, and a parent shown as 0 above a child shown as 4.
DEEP = Tiny(
    groups=[0, 0, 1],
    means=[[1.2, 0.5], [0.04, 1.1], [0.8, 0.3]],
    dispersions=[0, 0.3],
    start=[[2, 1], [0, 2], [1, 0]],
    shown=[[[4, 0, 3], [0, _, 0], [0, 0, 0]], [[0, 3, 5], [3, 0, _]], [[3, 0, 6]]],
)
# Subtotals that overlap, a level with nothing published, a structural zero and a lower bound.
WIDE = Tiny(
    groups=[0, 0],
    means=[[0.7, 1.0, 0.5], [0.3, 0.7, 0.3]],
    dispersions=[0.2, 0, 0.4],
    start=[[1, 2, 0], [0, 1, 2]],
    shown=[[[0, 3, _, 4, 0, 0], [_, _, 3, 0, 3, 5]], [[_] * 6], [[0, 4, 0, 3, _, 7]]],
    subtotals={"low": ["c0", "c1"], "high": ["c1", "c2"]},
    bounds=((0, 1, 0, 0, 0), (1, 0, 4, 3, np.inf)),
)
# Pieces that no table shows, of groups crossed by wards.
CROSSING = Tiny(
    groups=[0, 0, 1, 1],
    means=[[1.5], [0.8], [0.6], [1.2]],
    dispersions=[0.25],
    start=[[2], [1], [1], [2]],
    shown=[[[_, _]] * 4, [[4, _], [3, _]], [[_, _]], [[5, _], [0, _]]],
    wards=[0, 1, 0, 1],
    bounds=((0, 3, 0, 1, 3),),
)
TINIES = {"deep": DEEP, "wide": WIDE, "crossing": CROSSING}


def posterior(tiny, noise, shown=None):
    """Every state `[state, block, category]` that has a probability, and that probability."""
    shape, tables = np.shape(tiny.start), tiny.tables(1, shown)
    states = np.indices([LARGEST + 1] * np.prod(shape), dtype=np.int8).reshape(np.prod(shape), -1)
    states, logs, counts = states.T.reshape(-1, *shape), 0.0, np.arange(60)
    for (block, category), mean in np.ndenumerate(tiny.means):
        spread = tiny.dispersions[category]
        prior = nbinom(1 / spread, 1 / (1 + spread * mean)) if spread else poisson(mean)
        weighted = prior.logpmf(counts) + (counts == 0) * np.log(ZERO_WEIGHTS[category])
        logs = logs + weighted[states[:, block, category]]
    states, logs = states[logs > -22], logs[logs > -22]
    answers = tables.answers(states)
    for sums, table, laws in zip(answers, tables.values, noise.laws(tables), strict=True):
        for (area, query), value in np.ndenumerate(table):
            logs += laws[query].log_pmf(value, counts)[sums[:, area, query]]
    for level, area, query, least, most in tiny.bounds:
        logs[
            answers[level][:, area, query].clip(least, most) != answers[level][:, area, query]
        ] = -np.inf
    return states[np.isfinite(logs)], np.exp(logs[np.isfinite(logs)])


def last_states(tiny, noise, move, shown=None, power=1.0, sweeps=SWEEPS):
    rng, tables = np.random.default_rng(1), tiny.tables(COPIES, shown)
    start, means = (np.tile(table, (COPIES, 1)) for table in (tiny.start, tiny.means))
    dispersions = np.array([tiny.dispersions], dtype=float)
    strata, weights = np.zeros(len(start), np.uint32), ZERO_WEIGHTS[: start.shape[1]]
    rates = Rates(means / (1 + means * dispersions), dispersions, strata, weights)
    margins = Margins.of(tables, noise)
    likelihood = Likelihood(margins, start.astype(np.int32))
    likelihood.counts.weights[:] **= power
    likelihood.counts.log_weights[:] *= power
    sweep = Sweep(
        MovePlan(
            tables,
            margins,
            cell_limits(tables, noise),
            start * 1.0,
            sharply_published(tables, noise),
        ),
        likelihood.counts,
    )
    for _ in range(sweeps):
        move(sweep, rates, rng)
    assert not likelihood.impossible_cells()
    return sweep.counts.values.reshape(COPIES, *np.shape(tiny.start))


def discrepancy(draws, states, weights):
    """Pearson's statistic in standard errors, with the rare states pooled."""
    code = (LARGEST + 9) ** np.arange(states[0].size)
    expected = len(draws) * weights / weights.sum()
    common = expected >= 8
    seen = draws.reshape(len(draws), -1) @ code
    observed = (seen[:, None] == states[common].reshape(common.sum(), -1) @ code).sum(axis=0)
    observed = np.r_[observed, len(draws) - observed.sum()]
    expected = np.r_[expected[common], max(expected[~common].sum(), 0.5)]
    assert common.sum() > 1, "a posterior with one likely state tests nothing"
    statistic = ((observed - expected) ** 2 / expected).sum()
    return (statistic - common.sum()) / np.sqrt(2 * common.sum())


def all_moves(sweep, rates, rng):
    sweep.run(rates, rng, tune=True)


def line_moves(sweep, rates, rng):
    for rows, columns in sweep.plan.families:
        moves = 3 * COPIES // len(sweep.plan.families)
        lines.line_moves(sweep.counts, rates, sweep.line, rows, columns, moves, new_seed(rng))


# Each move, what it can never change, and the studies to try it on.
MOVES = {
    "births": (
        lambda s, r, rng: births(s.counts, r, np.arange(s.counts.values.shape[1]), new_seed(rng)),
        lambda x: 0 * x[..., 0],
        TINIES,
    ),
    "transfers between units": (
        lambda s, r, rng: transfers(s.counts, r, s.plan.siblings[0], new_seed(rng)),
        lambda x: np.concatenate([x[..., :2, :].sum(axis=-2), x.sum(axis=-2)], axis=-1),
        TINIES,
    ),
    "transfers between categories": (
        lambda s, r, rng: swaps(s.counts, r, s.plan.kindred[0], new_seed(rng)),
        lambda x: x.sum(axis=-1),
        ["deep", "wide"],
    ),
    "lines": (line_moves, lambda x: 0 * x[..., 0], ["crossing"]),
    "all": (all_moves, lambda x: 0 * x[..., 0], TINIES),
}


@pytest.fixture(scope="module")
def enumerated():
    return {name: posterior(tiny, parse_noise("minimal")) for name, tiny in TINIES.items()}


@pytest.mark.parametrize("power", [1, 0.2], ids=["right", "wrong"])
@pytest.mark.parametrize(("name", "study"), [(n, study) for n in MOVES for study in MOVES[n][2]])
def test_each_move_samples_what_it_can_reach_unless_its_ratio_is_wrong(
    enumerated, name, study, power
):
    tiny, (states, weights), (move, invariant, _) = TINIES[study], enumerated[study], MOVES[name]
    reachable = (invariant(states) == invariant(np.array(tiny.start))).all(axis=1)
    draws = last_states(tiny, parse_noise("minimal"), move, power=power)
    assert (discrepancy(draws, states[reachable], weights[reachable]) < 4) == (power == 1)


LAWS = [
    "nearest:3",
    "nearest:5,below=4",
    "abs",
    "cellkey:D=3,V=2,js=2",
    "cellkey:D=1,V=0.5",
    "ptable:{ptable}",
    "round:3",
    "round:5",
    "gaussian:1.5;level1/*=gaussian:0.7",
    "geometric:4",
    "threshold:4",
    "threshold:4,1;level2/*=minimal",
    "minimal;*/Total=exact",
    "minimal;*/Total=exact;level2/*=exact",
]
# Changes of 2 alone, so that a step of 1 always lands on an impossible count.
PTABLE = "i;j;p\n0;0;1\n1;1;0.6\n1;3;0.4\n2;0;0.3\n2;2;0.4\n2;4;0.3\n"


@pytest.mark.parametrize("law", LAWS)
def test_a_sweep_samples_the_posterior_under_every_law(tmp_path, law):
    (tmp_path / "law.csv").write_text(PTABLE)
    noise = parse_noise(law.format(ptable=tmp_path / "law.csv"))
    blank = DEEP.tables(1, [np.zeros_like(table) for table in DEEP.shown])
    shown = list(noise.publish(np.array(DEEP.start), blank, np.random.default_rng(3)).values[:-1])
    shown[1][0, 1] = np.nan
    draws = last_states(DEEP, noise, all_moves, shown, sweeps=80)
    assert discrepancy(draws, *posterior(DEEP, noise, shown)) < 4


def test_exact_sums_of_crossing_geographies_are_kept_and_explored():
    noise, shown = parse_noise("exact"), [[[_, _]] * 4, [[3, _]] * 2, [[_, _]], [[3, _]] * 2]
    draws = last_states(CROSSING, noise, all_moves, shown)
    assert discrepancy(draws, *posterior(CROSSING, noise, shown)) < 4


def test_a_line_too_long_to_weigh_whole_is_sampled_on_a_lattice():
    tiny = CROSSING._replace(
        means=[[900.0], [400.0], [300.0], [800.0]], start=[[5000]] * 4, bounds=()
    )
    shown = [[[_, _]] * 4, [[10_000, _]] * 2, [[_, _]], [[10_000, _]] * 2]
    draws = last_states(tiny, parse_noise("exact"), all_moves, shown, sweeps=30)[:, 0, 0]
    first = np.arange(10_001)
    cells = first, first[::-1], first[::-1], first
    logs = sum(nbinom.logpmf(x, 4, 4 / (4 + m)) for x, (m,) in zip(cells, tiny.means, strict=True))
    ranks = np.cumsum(np.exp(logs - logs.max())) / np.exp(logs - logs.max()).sum()
    assert kstest(ranks[draws], "uniform").statistic < 2 / np.sqrt(COPIES)
