"""Whole fits of small towns."""

from dataclasses import replace

import numpy as np
import pytest
from trees import blank_tables, tree

from nestcount.experiments.sbc import DRAWS, run_sbc
from nestcount.noise.families import ABS_FAMILY
from nestcount.noise.spec import parse_law, parse_noise
from nestcount.sampler.chain import Chain
from nestcount.sampler.problem import Problem
from nestcount.sampler.run import sample
from nestcount.sampler.segments import MemoryStore
from nestcount.sampler.settings import Settings
from nestcount.study.errors import NestcountError

QUICK = Settings(noise="abs", focus=("c0",), chains=2, warmup=20, max_draws=25)


def town(noise, blocks=60, vacant=0.0, **attributes):
    rng, block = np.random.default_rng(0), np.arange(blocks)
    counts = rng.poisson([0.8, 2.5, 20], (blocks, 3)) * (rng.random((blocks, 1)) >= vacant)
    blank = blank_tables(tree(block // 3, block // 15, **attributes), 3)
    return parse_noise(noise).publish(counts, blank, rng), counts


def draws_of(tables, settings, cores=1):
    store = MemoryStore()
    segments = sample(tables, settings, store, cores).segments
    return store.counts(segments), store.traces(segments)


def test_draws_depend_on_the_seed_and_not_on_the_cores(monkeypatch):
    monkeypatch.setattr("nestcount.sampler.run.MOST_CELLS_FOR_ONE_THREAD", 0)
    tables, _ = town("abs")
    counts, _ = draws_of(tables, QUICK)
    assert (counts == draws_of(tables, QUICK, cores=2)[0]).all()
    assert (counts != draws_of(tables, replace(QUICK, seed=1))[0]).any()
    assert (counts[0] != counts[1]).any()


@pytest.mark.parametrize("method", ["bayes", "bayes_paper"])
@pytest.mark.parametrize("noise", ["abs", "learn"])
def test_a_restored_chain_goes_on_as_if_unbroken(noise, method):
    tables, _ = town("abs", vacant=0.2, xy=np.random.default_rng(0).random((60, 2)))
    problem = Problem.of(tables, replace(QUICK, method=method, noise=noise, mesh_nodes=40))
    chain, twin = (Chain(problem, np.random.default_rng(seed)) for seed in (0, 1))
    chain.start()
    for _ in range(7):
        chain.warm_up(20)
    twin.restore(chain.checkpoint())
    for each in (chain, twin):
        for _ in range(13):
            each.warm_up(20)
    for name, value in chain.checkpoint().items():
        assert np.array_equal(value, twin.checkpoint()[name]), name


def test_sampling_stops_at_the_standard_or_says_that_it_did_not():
    tables, _ = town("abs")
    short = sample(tables, QUICK, MemoryStore())
    assert not short.converged and short.verdict.startswith("NOT CONVERGED")
    full = sample(tables, Settings(noise="abs", focus=("c0",)), MemoryStore())
    assert full.converged and full.segments * 25 < Settings.max_draws
    assert all(each.converged for each in full.levels) and not full.shortfalls
    assert "by block" in short.verdict + "".join(short.shortfalls)


@pytest.mark.parametrize("noise", ["round:5", "cellkey:3,2,2", "threshold:4", "exact"])
def test_every_draw_could_have_given_the_tables(noise):
    tables, _ = town(noise)
    counts, _ = draws_of(tables, replace(QUICK, noise=noise))
    for true, shown in zip(tables.answers(counts), tables.values, strict=True):
        assert np.isfinite(parse_law(noise).log_pmf(shown, true)).all()


@pytest.mark.parametrize(
    ("noise", "level", "value", "message"),
    [
        ("minimal", 0, 2, r"never publishes 2 \(block '000001', 'c2'\)"),
        ("round:3", 1, 7, r"never publishes 7 \(level1 '000001', 'c2'\)"),
        ("round:3", 1, 300, r"No counts could have given.*level1 '000001'.*too little noise"),
        ("exact", 0, 99, r"No counts could have given.*block '000001'"),
    ],
)
def test_impossible_tables_are_refused_with_their_cells(noise, level, value, message):
    tables, _ = town(noise)
    tables.values[level][1, 2] = value
    with pytest.raises(NestcountError, match=message):
        draws_of(tables, replace(QUICK, noise=noise))


def test_the_share_of_vacant_blocks_is_recovered():
    tables, counts = town("abs", blocks=300, vacant=0.25)
    draws, traces = draws_of(tables, replace(QUICK, warmup=60))
    vacant = counts.sum(axis=1) == 0
    assert traces["vacancy"].mean() == pytest.approx(vacant.mean(), abs=traces["vacancy"].std())
    assert draws[:, :, vacant].mean() < 0.01


@pytest.mark.parametrize("noise", ["minimal", "cellkey:D=5,V=3,js=2"])
def test_a_known_law_is_learned(noise):
    tables, _ = town(noise, blocks=1500)
    settings = replace(QUICK, noise="learn", warmup=100, max_draws=400)
    laws = map(ABS_FAMILY.law, np.vstack(draws_of(tables, settings)[1]["noise"]))

    def features(law):
        return [law.variance, *np.exp(law.log_pmf(0, [1, 2, 3, 4]))]

    learned = np.array([features(law) for law in laws])
    # The laws lie on the family's edge, which a posterior can only approach from one side.
    assert (abs(learned.mean(axis=0) - features(parse_law(noise))) < 4 * learned.std(axis=0)).all()
    assert (learned.std(axis=0) < [0.2, 0.05, 0.05, 0.05, 0.05]).all()


def test_calibration_ranks_every_quantity_in_every_replicate():
    ranks = run_sbc(2, seed=0).pivot(index="parameter", columns="replicate", values="rank")
    assert {"noise[scale]", "vacancy", "sd[size ~ field]", "cells that are 0"} < set(ranks.index)
    assert ranks.isin(range(DRAWS + 1)).all(axis=None)
    assert ranks.stack().nunique() > DRAWS / 2
