from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from made_up_fits import store_fit
from trees import blank_tables, tree

from nestcount.noise.spec import for_levels, parse_noise
from nestcount.sampler.settings import Settings
from nestcount.study.tables import Bounds, Study
from nestcount.study.variables import Population
from nestcount.validation.heldout import rehearse, restrict, score_held_out
from nestcount.validation.scoring import held_out_rows

LAW = "gaussian:2"
NOISE = parse_noise(LAW)


def banded(*parents, counts=None):
    """Blocks show the band c0 + c1, and c2. Larger areas show the categories and the Total."""
    rng, like = np.random.default_rng(0), blank_tables(tree(*parents), 3, {"band": ["c0", "c1"]})
    like.values[0][:, [0, 1, 4]] = like.values[-1][:] = np.nan
    for table in like.values[1:]:
        table[:, 3] = np.nan
    counts = rng.poisson(20, (len(like.areas), 3)) if counts is None else counts
    return NOISE.publish(counts, like, rng), counts, NOISE, rng


def columns(table):
    return np.flatnonzero(~np.isnan(table).all(axis=0)).tolist()


def test_the_middle_level_keeps_only_what_the_finest_shows():
    wards = np.arange(60) // 3
    tables, counts, *rest = banded(wards, (wards + 3) // 4)
    seen, full = rehearse(tables, counts, *rest)
    assert seen.areas.names == ("level1", "level2", "Region")
    assert columns(seen.values[0]) == [2, 3]
    np.testing.assert_array_equal(seen.values[0][:, 2], tables.values[1][:, 2])
    assert abs(seen.values[0][:, 3] - tables.answers(counts)[1][:, 3]).max() < 10
    np.testing.assert_array_equal(seen.values[1], tables.values[2])
    assert not columns(seen.values[2])
    # The Total follows from the cells that are kept, and an only child's parent gives it away.
    assert columns(full.values[0]) == [0, 1, 2, 3]
    assert np.isnan(full.values[0]).all(axis=1).tolist() == [True] + [False] * 19


def test_with_two_levels_the_whole_study_shows_the_detail():
    tables, counts, *rest = banded(np.arange(60) // 3)
    seen, _ = rehearse(tables, counts, *rest)
    assert columns(seen.values[1]) == [0, 1]
    assert seen.values[1][0, :2] == pytest.approx(counts.sum(axis=0)[:2], abs=10)


def test_there_is_no_rehearsal_with_few_areas_or_nothing_unpublished():
    assert rehearse(*banded(np.arange(60) // 10)) is None
    tables, *rest = banded(np.arange(60) // 3)
    tables.values[0][:, 0] = 20
    assert rehearse(tables, *rest) is None


@pytest.mark.parametrize("assumed", [4, 400], ids=["honest", "overconfident"])
def test_a_rehearsal_catches_intervals_that_are_too_narrow(tmp_path, assumed):
    rng, wards = np.random.default_rng(1), 400
    first = rng.binomial(100, rng.beta(4, 4, wards))
    counts = np.c_[first, 100 - first, first * 0]
    counts = np.stack([counts // 2, counts - counts // 2], axis=1).reshape(-1, 3)
    seen, full = rehearse(*banded(np.arange(2 * wards) // 2, counts=counts))
    drawn = rng.binomial(100, rng.beta(assumed, assumed, (2, 200, wards)))
    draws = np.stack([drawn, 100 - drawn, drawn * 0], axis=-1).astype("i4")
    fit = store_fit(tmp_path / "fit.nc", Study(seen), Settings(noise=LAW), draws)
    cells = score_held_out(fit, full, "level1", 0).assign(zeros="modelled")
    rows = held_out_rows(cells, "rehearsal", less_noise=True).query("category == 'c0'")
    scores = rows.set_index("metric")["value"]
    assert (abs(scores["rehearsal_coverage"] - 0.95) < 4 * 0.011) == (assumed == 4)
    assert (scores["rehearsal_interval_score"] < 100) == (assumed == 4)
    own = cells[cells["category"] == "c0"]
    with_noise = ((own["mean"] - own["published"]) ** 2).mean()
    assert with_noise - scores["rehearsal_rmse"] ** 2 == pytest.approx(4, abs=0.1)


def test_a_coarser_study_gathers_its_units_attributes():
    covariates = pd.DataFrame({"height": [1.0, 2, 6, 5], "use": ["farm", "home", "home", "park"]})
    areas = tree(
        [0, 0, 0, 1], covariates=covariates, xy=np.arange(8).reshape(4, 2), residential=[0, 1, 1, 0]
    )
    empty = Bounds(0, np.array([0, 3]), np.array([1, 1]), np.zeros(2), np.zeros(2))
    people = Population(np.arange(8.0).reshape(2, 4, 1), np.zeros(2, int))
    tables = replace(blank_tables(areas, 2), bounds=(empty,), population=people)
    coarse = restrict(tables, 1, np.arange(2))
    assert coarse.areas.covariates.to_dict("list") == {"height": [3, 5], "use": ["home", "park"]}
    assert coarse.areas.xy.tolist() == [[2, 3], [6, 7]]
    assert coarse.areas.residential.tolist() == [True, False]
    assert coarse.population.counts[..., 0].tolist() == [[3, 3], [15, 7]]
    assert [(one.area.tolist(), one.query.tolist()) for one in coarse.bounds] == [([1], [1])]
    part = restrict(tables, 0, np.array([3]))
    assert [np.isnan(table).all() for table in part.values] == [False, False, True]
    assert part.bounds[0].area.tolist() == [0]


def test_a_refit_keeps_only_the_overrides_of_its_own_levels():
    text = "abs; block/*=exact; */Total=gaussian:1;tract/a=exact"
    assert for_levels(text, ["tract", "Region"]) == "abs; */Total=gaussian:1;tract/a=exact"
