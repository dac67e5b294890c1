"""The whole Gibbs loop against the joint distribution of parameters and tables (Geweke 2004).

Drawing tables from the counts and running a cycle, in turn, must leave the prior as it is. Each run
starts from an exact draw of the prior, so runs are independent and their drifts have mean 0.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from toy_studies import PAPER_SETTINGS, PROPER_PAPER, tangle, with_bounds_from, years

from nestcount.experiments.sbc import SCALES, draw_counts, quantities, village
from nestcount.prior.factor import pooling
from nestcount.prior.factor.structure import Structure
from nestcount.prior.paper.plain import draw_paper_prior
from nestcount.sampler.chain import Chain
from nestcount.sampler.margins import Margins
from nestcount.sampler.problem import Problem

RUNS = 150
STEPS = 3
# The studies give some 500 drifts. By chance, one would pass 4 standard errors in 5% of seeds.
LIMIT = 4.5


def hidden_terms(prior):
    """Mean squares of the terms that no fit reports, in units of their sds."""
    terms = prior.terms
    found = {
        "coefficients": (terms.coefficients**2 * terms.coefficient_precisions()).mean(),
        "weights": np.log(terms.effects[0].weights).mean(),
        "pooled": terms.by_tier[0] + terms.by_kind[1] + terms.by_component[-1],
        "settled": terms.settled.mean(),
    }
    for number, geography in enumerate(prior.structure.geographies):
        squares = terms.effects[number].values[:, :-1] ** 2 * terms.effect_precisions(number)
        own = prior.structure.components(number)
        found |= {f"{geography.names[0]} {n}": squares[n].mean() for n in (*own[:2], own[-1])}
    return found


def drifts(blank, paper, runs, spoil=lambda chain: None):
    """Each quantity's drift in location and in spread, in standard errors, and its memory."""
    rng = np.random.default_rng(0)
    settings = PAPER_SETTINGS if paper else replace(PAPER_SETTINGS, method="bayes", focus=())
    problem = Problem.of(blank, settings, PROPER_PAPER if paper else SCALES)
    chain = Chain(problem, rng)
    chain.start()
    for _ in range(30):
        chain.warm_up(30)
    for regression in chain.prior.regressions.values() if paper else ():
        regression.log_angle[...] = -1.2
    labels, first, last = chain.labels(), [], []

    def measure(counts):
        found = quantities(chain.parameters(), labels, counts)
        return found if paper else found | hidden_terms(chain.prior)

    for _ in range(runs):
        counts = (draw_paper_prior if paper else draw_counts)(chain.prior, rng)
        first.append(measure(counts))
        for _ in range(STEPS):
            tables = problem.noise.publish(counts, blank, rng)
            if not blank.areas.nested:
                tables = with_bounds_from(counts, tables)
            margins = Margins.of(tables, problem.noise)
            plan = problem.plan if blank.areas.nested else plan_for(problem, margins)
            chain.observe(replace(problem, tables=tables, margins=margins, plan=plan), counts)
            spoil(chain)
            # An imputation is taken as given, so only the moves between two must be exact.
            for move in (each for each in chain.moves if each.name != "imputation"):
                move.step(rng, False)
        last.append(measure(counts))
    for number, effects in enumerate([] if paper else chain.prior.terms.effects):
        absent = np.delete(effects.values, chain.prior.structure.components(number), axis=0)
        assert not absent.any(), "a term that the prior lacks has moved"
    ranks = pd.DataFrame(first + last).rank(pct=True) - 0.5
    before, after = ranks[:runs], ranks[runs:].reset_index(drop=True)
    changes = pd.concat([after - before, (after**2 - before**2).add_suffix(", spread")], axis=1)
    return changes.mean() / changes.sem(), before.corrwith(after)


def plan_for(problem, margins):
    """The same moves, told of the bounds' margins too."""
    every = np.arange(len(margins.each), dtype=np.uint32)
    for partners in (problem.plan.siblings, problem.plan.kindred):
        partners[:] = [each._replace(margins=every) for each in partners]
    return problem.plan


def with_absent_rows():
    blank = village(4)
    blank.values[0][[0, 1, 2, 5]] = np.nan
    return blank


@pytest.mark.parametrize("runs", [RUNS, pytest.param(3000, marks=pytest.mark.verify)])
@pytest.mark.parametrize(
    ("blank", "paper"),
    [
        (village(4), False),
        (tangle(), False),
        (years(False), False),
        (years(True), False),
        (with_absent_rows(), True),
    ],
    ids=["nested", "crossing, overlapping and bounded", "times", "events", "paper"],
)
def test_the_gibbs_loop_keeps_the_prior(blank, paper, runs, monkeypatch):
    # So that the rounds for scarce categories are taken too.
    last_two = property(lambda self: np.arange(self.categories)[-2:])
    monkeypatch.setattr(Structure, "scarce", last_two)
    z, memory = drifts(blank, paper, runs)
    assert z.abs().max() < LIMIT, z.abs().idxmax()
    assert memory.filter(regex="sd|range|concentration").max() < 0.97, "a parameter hardly moves"


def favour_high_counts(chain):
    counts = chain.counts
    counts.log_weights[:] += 0.1 * (np.arange(len(counts.weights)) % 113)
    counts.weights[:] = np.exp(counts.log_weights)


def test_a_wrong_likelihood_ratio_is_caught():
    z, _ = drifts(tangle(), False, 80, favour_high_counts)
    assert z.abs().max() > LIMIT


def test_a_wrong_prior_ratio_is_caught(monkeypatch):
    right = pooling.sums_of_squares
    monkeypatch.setattr(pooling, "sums_of_squares", lambda terms: 1.5 * right(terms))
    z, _ = drifts(village(4), False, RUNS)
    assert z.abs().max() > LIMIT
