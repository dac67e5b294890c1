"""The flow prior and its moves, against plain densities, enumeration and Geweke's (2004) test."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from nestcount.noise.spec import parse_law
from nestcount.prior.flow import state
from nestcount.prior.flow.gravity import FlowScales, Gravity
from nestcount.prior.flow.pairs import UNLISTED, Occupied, expected_trips
from nestcount.prior.flow.scores import DENSITY, GRADIENT, Weighed
from nestcount.prior.flow.terms import KINDS, FlowTerms, count_law, draw_flows
from nestcount.prior.flow.updates import Updates
from nestcount.sampler.flows.chain import FlowChain
from nestcount.sampler.flows.problem import FlowProblem
from nestcount.sampler.settings import Settings
from nestcount.study.areas import Areas
from nestcount.study.flows import ELSEWHERE, PSEUDO, FlowTables, Sheet

SCALES = FlowScales(0.5, 0.3, 0.5, 4.0, (0.8, 0.8, 0.8), (1.0, 0.6))
# It publishes small counts as 0, and has no record keys, which the likelihood only approximates.
LAW = "minimal"
EVERY_BLOCK, NO_TOTALS = list(product(range(3), repeat=2)), [(0, 0), (1, 1)]


def side(places, tracts):
    xy = np.array([[np.nan if x == ELSEWHERE else n * n / 2, 0] for n, x in enumerate(places)])
    pseudo = pd.DataFrame({PSEUDO: np.isnan(xy[:, 0]) * 1.0})
    return Areas.from_frame(pd.DataFrame({"block": places, "tract": tracts}), pseudo, xy)


VILLAGE = FlowTables.between(*[side([*"abcd", ELSEWHERE], [*"ssnn", ELSEWHERE])] * 2)
GRAVITY = Gravity(VILLAGE, SCALES)


def chain_at(counts, blank, blocks, rng, law=LAW, noise=None):
    """On tables published from these counts. Only totals count the flows from and to elsewhere."""
    sheets = []
    for block in (blank.block(*levels) for levels in blocks):
        known = np.outer(block.origins.ids != ELSEWHERE, block.destinations.ids != ELSEWHERE)
        values = parse_law(law).simulate(block.sum(counts), rng)
        sheets.append(Sheet.of(block, np.where(known, values, np.nan)))
    tables = replace(blank, sheets=tuple(sheets))
    problem = FlowProblem.of_flows(tables, Settings(noise=noise or law), SCALES)
    chain, flat = FlowChain(problem, rng), counts.ravel().astype(np.int32)
    others = np.setdiff1d(np.flatnonzero(flat), problem.listed.pairs)
    chain.prior.occupied = Occupied(others, flat[others])
    chain.observe(problem, flat[problem.listed.pairs, None])
    return chain


def drawn_village(rng, blocks=EVERY_BLOCK, law=LAW):
    """An exact draw of the terms, the counts and the tables."""
    terms = FlowTerms.zeros(GRAVITY)
    counts = draw_flows(GRAVITY, terms, rng)
    chain = chain_at(counts, VILLAGE, blocks, rng, law)
    for own, drawn in zip(chain.prior.terms, terms, strict=True):
        own[:] = drawn
    chain.prior.write_rates()
    return chain, counts


def means_of(prior):
    return stats.nbinom.mean(*count_law(prior.gravity, prior.terms))


def groups_of(gravity, by):
    origins, destinations = np.indices((5, 5))
    areas = gravity.homes[origins] * (gravity.works.max() + 1) + gravity.works[destinations]
    return (origins, destinations, areas, gravity.kinds(origins, destinations))[by]


@pytest.mark.parametrize("by", range(4))
def test_the_sums_over_runs_and_the_scores_match_the_plain_law(by):
    chain, counts = drawn_village(rng := np.random.default_rng(by))
    prior, gravity = chain.prior, chain.prior.gravity
    means, groups = means_of(prior), groups_of(gravity, by)
    sums = expected_trips(gravity.runs, prior.factors, by)
    assert sums == pytest.approx(np.bincount(groups.ravel(), means.ravel(), len(sums)))

    order = np.argsort(counts.ravel() == 0, kind="stable")
    fields = [x.ravel()[order] for x in (*np.indices((5, 5), np.uint32), groups_of(gravity, KINDS))]
    pairs = Weighed(*fields, counts.ravel()[order], means.ravel()[order], int((counts > 0).sum()))
    updates = Updates(gravity, prior.terms, prior.factors, gravity.runs, pairs, rng)
    own, dark = updates.groups(by)
    assert dark == pytest.approx(0, abs=1e-9)

    def plain(steps):
        shapes, moved = prior.shapes[:, None], means * np.exp(steps[groups])
        chances = stats.nbinom.pmf(counts, shapes, shapes / (shapes + moved))
        logs = np.log(chances - (counts == 0) * np.exp(-moved))
        return np.bincount(groups.ravel(), logs.ravel(), len(steps))

    steps = rng.normal(size=len(dark))
    before, after = updates.scores(own, 0 * steps), updates.scores(own, steps)
    assert (after - before)[:, DENSITY] == pytest.approx(plain(steps) - plain(0 * steps))
    slope = (plain(steps + 1e-4) - plain(steps - 1e-4)) / 2e-4
    assert after[:, GRADIENT] == pytest.approx(slope, rel=1e-3, abs=1e-4)


def test_a_visit_takes_every_held_pair_and_each_empty_one_by_its_chance():
    chain, counts = drawn_village(rng := np.random.default_rng(3), NO_TOTALS)
    prior, times, visits = chain.prior, np.zeros((5, 5)), 2000
    prior.terms.coefficients[0] -= 2
    prior.write_rates()
    for _ in range(visits):
        visited = prior.visit(prior.whole, chain.counts.values, prior.occupied, rng)
        times[visited.origins, visited.destinations] += 1
    assert (visited.counts == counts[visited.origins, visited.destinations]).all()
    assert visited.means == pytest.approx(means_of(prior)[visited.origins, visited.destinations])
    chances = np.where(counts > 0, 1, -np.expm1(-state.VISITS_PER_TRIP * means_of(prior)))
    chances.flat[chain.problem.listed.pairs] = 1
    assert (chances < 0.9).sum() > 2 and (visited.units == UNLISTED).any()
    assert (abs(times - visits * chances) <= 4 * np.sqrt(visits * chances * (1 - chances))).all()


def test_recentring_moves_the_terms_that_effects_can_mimic_and_changes_no_mean():
    chain, _ = drawn_village(rng := np.random.default_rng(0))
    prior = chain.prior
    before, coefficients = means_of(prior), prior.terms.coefficients.copy()
    visited = prior.visit(prior.whole, chain.counts.values, prior.occupied, rng)
    prior.updates(prior.whole, visited, rng).recentre()
    assert means_of(prior) == pytest.approx(before)
    moved = np.array(prior.gravity.terms)[prior.terms.coefficients != coefficients]
    unlocated = "origin with no location", "destination with no location"
    assert list(moved) == ["intercept", *unlocated, "own tract"]


def test_coefficients_far_from_their_mode_still_move():
    places = side([f"p{n:02}" for n in range(12)], np.arange(12) // 3)
    rng, blank = np.random.default_rng(0), FlowTables.between(places, places)
    chain = chain_at(rng.poisson(3000, (12, 12)), blank, [(0, 0)], rng)
    prior, counts = chain.prior, chain.counts.values
    prior.start(counts, rng)
    prior.terms.log_shapes[:] = 8
    prior.terms.coefficients[0] -= 0.5
    prior.write_rates()
    updates = prior.updates(prior.whole, prior.visit(prior.whole, counts, prior.occupied, rng), rng)
    assert np.mean([updates.coefficients() for _ in range(10)]) > 0.5


@pytest.mark.parametrize(
    ("law", "blocks", "unlisted"),
    [
        (LAW, [(0, 0), (0, 2), (2, 0), (2, 2)], 3),
        (LAW, [(0, 2), (2, 0)], 2),
        ("round:3", EVERY_BLOCK, 0),
    ],
)
def test_the_moves_draw_from_the_enumerated_posterior(law, blocks, unlisted):
    blank, rng = FlowTables.between(*[side([*"ab"], [*"sn"])] * 2), np.random.default_rng(4)
    chain = chain_at(np.array([[7, 0], [0, 0]]), blank, blocks, rng, law, f"independent:{law}")
    prior = chain.prior
    assert 4 - len(chain.problem.listed.pairs) >= unlisted
    prior.terms.coefficients[0], prior.terms.origins[1], prior.terms.log_shapes[:] = 0.3, -1, 1
    prior.write_rates()
    states = np.array(list(product(range(16), repeat=4))).reshape(-1, 2, 2)
    logs = stats.nbinom.logpmf(states, *count_law(prior.gravity, prior.terms)).sum(axis=(1, 2))
    for sheet in chain.problem.flows.sheets:
        sums = sheet.block.destinations.sum(sheet.block.origins.sum(states, axis=1), axis=2)
        logs += parse_law(law).log_pmf(sheet.dense(), sums).sum(axis=(1, 2))
    chances = np.exp(logs - logs.max()) / np.exp(logs - logs.max()).sum()

    def features(x):
        x = x.reshape(-1, 4)
        return np.column_stack([x, x == 0, x[:, :1] * x[:, 1:]])

    draws, moves = [], [x for x in chain.moves if x.name not in ("prior", "small places")]
    for _ in range(2000):
        for move in moves:
            move.step(rng, False)
        draws.append(chain.draw().toarray())
    batches = features(np.array(draws)).reshape(40, 50, -1).mean(axis=1)
    z = (batches.mean(axis=0) - chances @ features(states)) / (stats.sem(batches) + 1e-3)
    assert abs(z).max() < 4


def drifts(runs, blocks, law=LAW):
    """Each run starts from an exact draw of the posterior, so its drifts have mean 0."""
    rng, ends = np.random.default_rng(0), []

    def measure(chain):
        terms, counts = chain.prior.terms, chain.draw().toarray()
        effects = (f(x) for x in terms[:3] for f in (np.mean, np.std, lambda x: x.flat[1]))
        sums = counts.sum(), counts[0].sum(), counts[1, 1], (counts == 0).sum(), (counts == 1).sum()
        return [*effects, *np.concatenate(terms[3:]), *sums]

    for _ in range(runs):
        chain, _ = drawn_village(rng, blocks, law)
        ends.append(measure(chain))
        for _ in range(3):
            chain.step()
        ends.append(measure(chain))
    ranks = pd.DataFrame(ends).rank(pct=True).to_numpy() - 0.5
    before, after = ranks[::2], ranks[1::2]
    changes = np.hstack([after - before, after**2 - before**2])
    return changes.mean(axis=0) / stats.sem(changes), (before != after).mean(axis=0)


@pytest.mark.parametrize("runs", [60, pytest.param(1500, marks=pytest.mark.verify)])
@pytest.mark.parametrize("blocks", [EVERY_BLOCK, NO_TOTALS], ids=["totals", "no totals"])
def test_the_gibbs_loop_keeps_the_prior(runs, blocks, monkeypatch):
    monkeypatch.setattr("nestcount.sampler.flows.problem.SMALL", 1)  # so that a few get turns
    z, moved = drifts(runs, blocks)
    assert abs(z).max() < 4
    assert moved.min() > 0.3


def test_a_wrong_sum_over_the_empty_pairs_is_caught(monkeypatch):
    wrong = lambda *arguments: 1.5 * expected_trips(*arguments)  # noqa: E731
    monkeypatch.setattr("nestcount.prior.flow.updates.expected_trips", wrong)
    assert abs(drifts(40, NO_TOTALS)[0]).max() > 4


def test_small_places_get_turns_and_a_restored_chain_has_the_same_sums():
    places = side([f"p{n:02}" for n in range(12)], np.arange(12) // 3)
    rng, counts = np.random.default_rng(0), np.full((12, 12), 20)
    counts[0] = counts[:, 5] = 1
    chain = chain_at(counts, FlowTables.between(places, places), NO_TOTALS, rng)
    chain.prior.start(chain.counts.values, rng)
    turns = [move for move in chain.moves if move.name == "small places"]
    for by, place, move in zip(range(2), (0, 5), turns, strict=True):
        before, sizes = chain.draw().toarray(), chain.prior.terms[by].copy()
        move.step(rng, False)
        assert np.flatnonzero((chain.draw().toarray() != before).any(axis=1 - by)).tolist() == [
            place
        ]
        assert np.flatnonzero(chain.prior.terms[by] != sizes).tolist() == [place]
    chain.step()
    other = FlowChain(chain.problem, np.random.default_rng(1))
    other.restore(chain.checkpoint())
    published = ~np.isnan(chain.problem.margins.values)
    assert len(other.prior.occupied.counts)
    assert (other.counts.slots == chain.counts.slots)[published].all()


def test_a_learned_law_reads_the_unlisted_pairs_too():
    rng = np.random.default_rng(0)
    chain = chain_at(rng.poisson(1.5, (5, 5)), VILLAGE, NO_TOTALS, rng, "abs", "learn")
    chain.start()
    chain.step()
    cells = sum(chain.likelihood.occupancy(rows).sum() for rows in chain.law.rows)
    assert len(chain.problem.listed.pairs) < 25
    assert cells == 4 * 4 + 2 * 2
