"""The count kernel against the posterior of tiny trees, enumerated state by state.

Thousands of copies of a tree run side by side from one start, so their last states are independent
draws, and Pearson's statistic has a known standard error.
"""

from typing import NamedTuple

import numpy as np
import pytest
from scipy.stats import dirichlet_multinomial, poisson
from trees import blank_tables, tree

from nestcount.noise.spec import parse_noise
from nestcount.prior.random_bits import new_seed
from nestcount.prior.rates import Rates
from nestcount.sampler.counts import Counts
from nestcount.sampler.likelihood import Likelihood
from nestcount.sampler.moves.birth import births
from nestcount.sampler.moves.cycle import cycles
from nestcount.sampler.moves.swap import swaps
from nestcount.sampler.moves.transfer import transfers
from nestcount.sampler.moves.vacate import TOTALS, vacate
from nestcount.sampler.sweep import Sweep

COPIES, SWEEPS, LARGEST = 3000, 250, 8
CONCENTRATION = 3.0
_ = np.nan


class Tiny(NamedTuple):
    """Category 0 is a focus, and an urn splits the rest. `shown` is by block, group and tract."""

    groups: list
    subtotals: dict
    rates: list
    shares: list
    start: list
    shown: list

    def tables(self, copies):
        tracts = np.repeat(np.arange(copies), len(self.groups))
        areas = tree(2 * tracts + np.tile(self.groups, copies), tracts)
        return blank_tables(areas, len(self.start[0]), self.subtotals)


# Suppressed cells, an absent cell, and a parent shown as 0 above a child shown as 4.
DEEP = Tiny(
    groups=[0, 0, 1],
    subtotals={},
    rates=[[1.2, 0.5], [0.4, 1.1], [0.8, 0.3]],
    shares=[1.0],
    start=[[2, 1], [0, 2], [1, 0]],
    shown=[[[4, 0, 3], [0, _, 0], [0, 0, 0]], [[0, 3, 5], [3, 0, _]], [[3, 0, 6]]],
)
# An urn, a subtotal, and a level with nothing published.
WIDE = Tiny(
    groups=[0, 0],
    subtotals={"pair": ["c0", "c1"]},
    rates=[[0.7, 1.5], [0.3, 1.0]],
    shares=[0.7, 0.3],
    start=[[1, 2, 0], [0, 1, 2]],
    shown=[[[0, 3, 0, 4, 0], [0, _, 3, 0, 5]], [[_] * 5], [[0, 4, 0, 3, 7]]],
)


def posterior(tiny, shown, noise, vacancy=0.0):
    """Every state `[state, block, category]` that has a probability, and that probability."""
    shape, tables = np.shape(tiny.start), tiny.tables(1)
    states = np.indices([LARGEST + 1] * np.prod(shape), dtype=np.int8).reshape(np.prod(shape), -1)
    states = states.T.reshape(-1, *shape)
    rest = states[..., 1:].sum(axis=-1)
    logs = poisson.logpmf(np.stack([states[..., 0], rest], axis=-1), tiny.rates).sum(axis=(1, 2))
    plausible = logs > -30
    states, rest, logs = states[plausible], rest[plausible], logs[plausible]
    weights = CONCENTRATION * np.array(tiny.shares)
    logs += dirichlet_multinomial.logpmf(states[..., 1:], weights, rest).sum(axis=1)
    empty = np.log1p(vacancy / (1 - vacancy) * np.exp(np.sum(tiny.rates, axis=1)))
    logs += (states.sum(axis=-1) == 0) @ empty
    for answers, table, laws in zip(
        tables.answers(states), shown, noise.laws(tables), strict=False
    ):
        for (area, query), value in np.ndenumerate(table):
            logs += laws[query].log_pmf(value, np.arange(60))[answers[:, area, query]]
    return states[np.isfinite(logs)], np.exp(logs[np.isfinite(logs)])


def last_states(tiny, shown, noise, move, power=1.0):
    rng, blank = np.random.default_rng(1), tiny.tables(COPIES)
    values = [np.tile(table, (COPIES, 1)) for table in shown]
    tables = blank.with_values([*values, blank.values[-1] * np.nan])
    start = np.tile(tiny.start, (COPIES, 1)).astype(np.int32)
    rest = np.arange(1, start.shape[1])
    rates = Rates(
        np.tile(tiny.rates, (COPIES, 1)),
        np.r_[0, -rest],
        np.full(len(start), CONCENTRATION),
        np.array([tiny.shares]),
        np.zeros(len(start), dtype=np.uint32),
    )
    likelihood = Likelihood(tables, noise, start)
    likelihood.ratios **= power
    counts, sweep = Counts.of(start, likelihood, rest), Sweep(tables, noise, start * 1.0)
    for _ in range(SWEEPS):
        move(counts, rates, sweep, rng)
    assert not likelihood.impossible_cells()
    return counts.values.reshape(COPIES, *np.shape(tiny.start))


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


def all_moves(counts, rates, sweep, rng):
    sweep.all(counts, rates, rng)


# Each move, and what it can never change.
MOVES = {
    "births": (
        lambda c, r, s, rng: births(c, r, s.scopes[0], s.categories, new_seed(rng)),
        lambda x: 0 * x[..., 0],
    ),
    "transfers between siblings": (
        lambda c, r, s, rng: transfers(c, r, s.scopes[0], s.categories, new_seed(rng)),
        lambda x: np.concatenate([x[..., :2, :].sum(axis=-2), x.sum(axis=-2)], axis=-1),
    ),
    "transfers between cousins": (
        lambda c, r, s, rng: transfers(c, r, s.scopes[1], s.categories, new_seed(rng)),
        lambda x: x.sum(axis=-2),
    ),
    "swaps": (
        lambda c, r, s, rng: swaps(c, r, s.scopes[0], s.categories, s.partners, new_seed(rng)),
        lambda x: x.sum(axis=-1),
    ),
    "cycles": (
        lambda c, r, s, rng: [
            cycles(c, r, s.scopes[1], s.partners, s.free, 2, new_seed(rng)) for _ in range(3)
        ],
        lambda x: 0 * x[..., 0],
    ),
    "all": (all_moves, lambda x: 0 * x[..., 0]),
}


@pytest.fixture(scope="module", params=[DEEP, WIDE], ids=["deep", "wide"])
def enumerated(request):
    tiny = request.param
    return tiny, *posterior(tiny, [np.array(table) for table in tiny.shown], parse_noise("minimal"))


def move_discrepancy(enumerated, name, power):
    (tiny, states, weights), (move, invariant) = enumerated, MOVES[name]
    reachable = (invariant(states) == invariant(np.array(tiny.start))).all(axis=1)
    draws = last_states(tiny, tiny.shown, parse_noise("minimal"), move, power)
    return discrepancy(draws, states[reachable], weights[reachable])


@pytest.mark.parametrize("name", MOVES)
def test_each_move_samples_what_it_can_reach(enumerated, name):
    assert move_discrepancy(enumerated, name, power=1) < 4


@pytest.mark.parametrize("name", MOVES)
def test_a_wrong_acceptance_ratio_is_caught(enumerated, name):
    assert move_discrepancy(enumerated, name, power=0.4) > 4


@pytest.mark.parametrize("power", [1, 0.4])
@pytest.mark.parametrize("tiny", [DEEP, WIDE], ids=["deep", "wide"])
def test_vacating_samples_a_prior_with_vacant_blocks_unless_its_ratio_is_wrong(tiny, power):
    noise, blocks = parse_noise("gaussian:2"), COPIES * len(tiny.start)
    settled = np.ones(blocks)

    def move(counts, rates, sweep, rng):
        for _ in range(6):
            vacate(counts, rates, np.arange(blocks), settled, 0.3, new_seed(rng))

    states, weights = posterior(tiny, [np.array(each) for each in tiny.shown], noise, vacancy=0.3)
    reachable = (states.sum(axis=-1) < TOTALS).all(axis=1)
    draws = last_states(tiny, tiny.shown, noise, move, power)
    assert (discrepancy(draws, states[reachable], weights[reachable]) < 4) == (power == 1)


LAWS = [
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
    published = noise.publish(np.array(DEEP.start), DEEP.tables(1), np.random.default_rng(3))
    shown = [table.copy() for table in published.values[:-1]]
    shown[1][0, 1] = np.nan
    draws = last_states(DEEP, shown, noise, all_moves)
    assert discrepancy(draws, *posterior(DEEP, shown, noise)) < 4
