"""What larger areas teach of the cells that are not published for the smallest."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from trees import blank_tables, tree

from nestcount.noise.spec import parse_noise
from nestcount.prior.factor.splits import SURVIVAL, TAYLOR_POWER
from nestcount.sampler.problem import Problem
from nestcount.sampler.run import sample
from nestcount.sampler.segments import MemoryStore
from nestcount.sampler.settings import Settings
from nestcount.study.areas import Areas

LAW = "gaussian:1"


def published(counts, blank):
    return parse_noise(LAW).publish(counts, blank, np.random.default_rng(1))


def broad_and_fine(slope, blocks=1200, scatter=0.0):
    """The share of c0 in the band c0 + c1 rises with that band's share of the block."""
    rng, block = np.random.default_rng(0), np.arange(blocks)
    band = expit(rng.normal(0, 0.6, blocks // 4).repeat(4) + rng.normal(0, 0.4, blocks))
    split = expit(slope * np.log(2 * band) + rng.normal(0, scatter, blocks))
    counts = rng.poisson(300 * np.column_stack([band * split, band * (1 - split), 1 - band]))
    blank = blank_tables(tree(block // 4, block // 40), 3, {"band": ["c0", "c1"]})
    blank.values[0][:, :2] = np.nan
    return published(counts, blank), counts, split


def structure_of(tables):
    return Problem.of(tables, Settings(noise=LAW)).new_prior().structure


def log_odds_drawn(tables, draws=100):
    imputer = structure_of(tables).imputer
    return np.array([np.subtract(*imputer.draw(seed).offsets[:2]) for seed in range(draws)])


def draws_of(tables, draws):
    store = MemoryStore()
    outcome = sample(tables, Settings(noise=LAW, chains=2, warmup=30, max_draws=draws), store)
    return np.concatenate(store.counts(outcome.segments))


@pytest.mark.parametrize("slope", [0, 1.5])
def test_the_published_mix_predicts_a_split_only_if_larger_areas_show_that_it_does(slope):
    tables, _, split = broad_and_fine(slope)
    true = np.log(split / (1 - split)).reshape(-1, 4)
    true = (true - true.mean(axis=1, keepdims=True)).ravel()
    predicted = log_odds_drawn(tables).mean(axis=0).reshape(-1, 4)
    predicted = (predicted - predicted.mean(axis=1, keepdims=True)).ravel()
    assert np.std(predicted * sum(SURVIVAL) / SURVIVAL[0] - true) < 0.02 + 0.4 * np.std(true)


def test_slopes_are_less_certain_with_fewer_larger_areas():
    many, few = (log_odds_drawn(broad_and_fine(0, n)[0]).std(axis=0).mean() for n in (1200, 40))
    assert few > 3 * many > 0


def test_splits_that_scatter_more_among_larger_areas_get_smaller_and_uncertain_shapes():
    imputers = [structure_of(broad_and_fine(0, scatter=x)[0]).imputer for x in (0, 1)]
    steady, varied = (
        np.array([np.median(x.draw(n).shapes[0]) for n in range(20)]) for x in imputers
    )
    assert varied.max() < steady.min()
    assert np.log(varied).std() > 0.15


@pytest.mark.parametrize(("blocks", "learned"), [(80, False), (240, True)])
def test_only_many_larger_areas_teach_how_a_split_follows_location(blocks, learned):
    tables, _, _ = broad_and_fine(1.5, blocks)
    places = np.random.default_rng(0).random((blocks, 2))
    structure = structure_of(replace(tables, areas=replace(tables.areas, xy=places)))
    own = structure.learned[structure.tiers.index("field"), structure.shared :]
    assert own.tolist() == [learned, learned, True]


def test_an_institution_is_placed_in_the_block_whose_band_shows_it():
    rng, block = np.random.default_rng(0), np.arange(200)
    counts = rng.poisson([12, 30, 15, 40], (200, 4))
    counts[[7, 95], [0, 2]] += 130
    blank = blank_tables(tree(block // 10), 4, {"a": ["c0", "c1"], "b": ["c2", "c3"]})
    blank.values[0][:, :4] = np.nan
    found = draws_of(published(counts, blank), 75)[:, [7, 95], [0, 2]]
    assert (abs(found.mean(axis=0) - counts[[7, 95], [0, 2]]) < 3 * found.std(axis=0)).all()
    assert (found.mean(axis=0) > 100).all()


def test_an_association_that_no_table_shows_is_uncertain():
    """Every block has the same margins, and an odds ratio of 5."""
    counts = np.random.default_rng(0).poisson([45, 20, 20, 45], (120, 4))
    margins = {"a": ["c0", "c1"], "b": ["c2", "c3"], "x": ["c0", "c2"], "y": ["c1", "c3"]}
    blank = blank_tables(tree(np.arange(120) // 10), 4, margins)
    for table in blank.values:
        table[:, :4] = np.nan
    totals = draws_of(published(counts, blank), 200)[..., 0].sum(axis=1)
    lower, upper = np.quantile(totals, [0.025, 0.975])
    assert lower < counts.sum() / 4 < counts[:, 0].sum() < upper


PIECE = np.arange(800)
GROUP, WARD = PIECE // 2, (PIECE + 1) // 40


def split_of_pieces(mix):
    areas = Areas.from_frame(
        pd.DataFrame({"piece": PIECE, "group": GROUP}).map("{:03d}".format),
        crossing=pd.DataFrame({"ward": WARD.astype(str)}),
        share=np.full(len(PIECE), 0.5),
    )
    blank = blank_tables(areas, 2)
    blank.values[0][:] = np.nan
    counts = np.random.default_rng(0).poisson(1000 * np.column_stack([mix, 1 - mix]))
    (split,) = structure_of(published(counts, blank)).imputer.splits
    return split


def test_pieces_scatter_as_neighbouring_areas_do_and_not_as_the_whole_region_does():
    mix = expit(np.random.default_rng(0).normal(0, 1, len(PIECE)))
    by_ward, by_group = (np.median(split_of_pieces(mix[x]).shapes) for x in (WARD, GROUP))
    assert by_ward > 5 * by_group


@pytest.mark.parametrize("share", [0.5, 0.9])
def test_a_piece_s_categories_scatter_no_more_than_its_mix_does(share):
    """Whatever one of two categories gains the other loses, so both have the same variance."""
    mix = np.random.default_rng(0).normal(share, 0.03, len(PIECE))[GROUP]
    split = split_of_pieces(mix)
    # A group's variance, at half its size, and then halved since its pieces are more alike.
    expected = (2000 * 0.03) ** 2 * 0.5 ** (1 + TAYLOR_POWER) / 2
    found = np.median(split.means**2 / split.shapes, axis=0)
    assert found == pytest.approx([expected] * 2, rel=4 * np.sqrt(2 / len(set(GROUP))))
