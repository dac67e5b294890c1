"""Risk from hidden events, and what lasts over time."""

from dataclasses import replace

import numpy as np
import pytest
from toy_studies import years
from trees import blank_tables, tree

from nestcount.noise.spec import parse_noise
from nestcount.prior.factor.times import Times
from nestcount.sampler.problem import Problem
from nestcount.sampler.run import sample
from nestcount.sampler.segments import MemoryStore
from nestcount.sampler.settings import Settings
from nestcount.study.queries import Queries
from nestcount.study.variables import TIME, Population, Variable

LAW = "threshold:10,lowest=1"


def risks(counts, blank, population):
    blank = replace(blank, population=population)
    tables, store = parse_noise(LAW).publish(counts, blank, np.random.default_rng(0)), MemoryStore()
    outcome = sample(tables, Settings(noise=LAW, chains=2, warmup=30, max_draws=100), store)
    return np.concatenate(store.risk(outcome.segments)[:, :, :])


def test_sites_fold_and_unfold():
    times, counts = Times.of(years(False).queries), np.arange(120).reshape(12, 10)
    assert times.names == ("young", "old")
    assert times.fold(counts)[1, 12 + 3] == counts[3, 3]
    assert (times.unfold(times.fold(counts)) == counts).all()


@pytest.mark.parametrize(
    ("names", "spacing"),
    [
        ("2001 2011 2016", [0, 10, 15]),
        ("1998-99 1999-00 2004-05", [0, 1, 6]),
        ("2008-09 2009-10 2011-12", [0, 1, 3]),
        ("2020-11 2020-12 2021-03", [0, 1, 4]),
        ("2020-Q3 2021-Q1 2021-Q2", [0, 2, 3]),
        ("2020-W01 2020-W02 2020-W09", [0, 1, 8]),
        ("2020-01-01 2020-01-08 2020-01-29", [0, 1, 4]),
        ("wave1 wave2 wave4", [0, 1, 2]),
    ],
)
def test_a_trend_is_linear_in_the_dates(names, spacing):
    time = Variable(TIME, tuple(names.split()), np.arange(3))
    queries = Queries.of([f"{name} | deaths" for name in time.values], variables=[time])
    (trend,) = Times.of(queries).trends().T
    assert abs(np.corrcoef(trend, spacing)[0, 1]) == pytest.approx(1)


def test_neighbouring_ages_share_effects_on_their_risks():
    ages = Variable("age", ("0-19", "20-39", "40-59", "60+"), np.arange(4))
    blank = replace(
        blank_tables(tree(np.arange(8) // 4), 4),
        queries=Queries.of(ages.values, variables=[ages]),
        population=Population(np.full((1, 8, 4), 1e3), np.arange(4)),
    )
    tables = parse_noise(LAW).publish(np.full((8, 4), 20), blank, np.random.default_rng(0))
    structure = Problem.of(tables, Settings(noise=LAW)).new_prior().structure
    assert structure.names[1 : structure.shared] == ["0-19 to 20-39", "40-59 to 60+"]


def test_a_risk_that_lasts_is_found_though_most_years_are_hidden():
    blank = years(True)
    blank.values[0][:2, :-1] = 3
    true = np.tile([0.02, 0.05], (12, 5))
    true[5] *= 2.5
    people = np.full((1, 12, 10), 150.0)
    drawn = risks(np.rint(true * people[0]).astype(int), blank, Population(people, np.arange(10)))
    by_block = drawn.mean(axis=2)
    assert (abs(by_block.mean(axis=0) - true.mean(axis=1)) < 3 * by_block.std(axis=0)).all()
    assert (by_block.argmax(axis=1) == 5).mean() > 0.95


def test_an_uncertain_population_widens_the_risk():
    """With a thousand events, chance is 3%, and the population's own error is 20%."""
    blank, rng = blank_tables(tree(np.arange(8) // 4), 1), np.random.default_rng(0)
    counts = rng.poisson(1000 * rng.lognormal(0, 0.5, (8, 1)))
    known, unsure = (
        np.log(risks(counts, blank, Population(1e4 * factors, np.arange(1)))).std(axis=0).mean()
        for factors in (np.ones((1, 8, 1)), rng.lognormal(0, 0.2, (40, 8, 1)))
    )
    assert known == pytest.approx(np.mean(counts**-0.5), rel=0.25)
    assert unsure == pytest.approx(0.2, rel=0.25)


@pytest.mark.parametrize(("lowest", "weighed"), [(0, False), (1, True)])
def test_zero_gets_a_weight_only_where_the_tables_show_it(lowest, weighed):
    law, rng = f"threshold:5,lowest={lowest}", np.random.default_rng(0)
    counts, blank = (
        rng.negative_binomial(1, 0.1, (100, 1)),
        blank_tables(tree(np.zeros(100, int)), 1),
    )
    problem = Problem.of(parse_noise(law).publish(counts, blank, rng), Settings(noise=law))
    assert problem.new_prior().structure.weighs_zero.item() == weighed
