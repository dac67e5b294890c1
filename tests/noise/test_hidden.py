from dataclasses import replace

import numpy as np
import pytest
from offices import LAW, publish, town
from topdown_cases import NAN, family, flat

from nestcount.estimators.methods import METHODS, estimate
from nestcount.noise.hidden import has_second_cells, hidden_ranges
from nestcount.noise.limits import cell_limits
from nestcount.noise.spec import parse_noise
from nestcount.sampler.likelihood import Likelihood, log_weight
from nestcount.sampler.log_joint import log_likelihood
from nestcount.sampler.margins import Margins
from nestcount.study.errors import NestcountError
from nestcount.study.tables import HIDDEN, Bounds, Study
from nestcount.validation.mocks import make_mock

NOISE, ROUNDED = parse_noise(LAW), "nearest:5,below=8"
OFFICES = {
    "row": {},
    "row and column": {"columns": True},
    "column": {"rows": False, "columns": True},
    "random": {"columns": True, "choice": "random"},
}


def marked(tables, *ranges):
    """Each range is an area, a query, and the least and greatest count, of a finest cell."""
    area, query, least, most = np.transpose(ranges)
    bounds = Bounds(0, area.astype(int), query.astype(int), least, most, published=True)
    return replace(tables, bounds=(bounds,))


@pytest.mark.parametrize("law", [LAW, "threshold:5", ROUNDED])
@pytest.mark.parametrize("office", OFFICES.values(), ids=OFFICES)
def test_the_limits_hold_the_truth_however_second_cells_were_chosen(office, law):
    for seed in range(3):
        counts, like = town(seed, means=(40, 25, 12, 9, 9 if seed else 1))
        least, most = cell_limits(publish(counts, like, law, **office), parse_noise(law))
        assert (counts == counts.clip(least, most)).all()


@pytest.mark.parametrize("law", [LAW, "threshold:5", ROUNDED])
@pytest.mark.parametrize("means", [(60, 40, 28, 7), (50, 2, 2), (9, 9), (3, 3, 3), (30, 20, 20)])
def test_tables_without_second_cells_keep_the_range_of_their_law(means, law):
    for seed in range(5):
        tables = publish(*town(seed, means, per_tract=2 + 2 * seed), law, rows=False)
        assert not has_second_cells(tables, parse_noise(law))


def test_pairs_of_blanks_show_second_cells_where_no_sum_does():
    counts, like = town(0, means=(60, 28, 14))
    like.values[0][:, -1] = like.values[1][:] = NAN
    assert has_second_cells(publish(counts, like), NOISE)
    assert not has_second_cells(publish(counts, like, rows=False), NOISE)


def test_a_zero_can_be_a_second_cell_only_where_a_sum_shows_one():
    rows = [[20, HIDDEN, HIDDEN, 50], [20, HIDDEN, HIDDEN, 25]]
    assert cell_limits(family(rows, [NAN] * 4), NOISE)[:, 1, 1].tolist() == [1, 4]
    rows[0][-1] = 21
    assert cell_limits(family(rows, [NAN] * 4), NOISE)[:, 1, 1].tolist() == [0, 5]


def test_a_lone_blank_protects_nothing_so_its_total_is_still_refused():
    with pytest.raises(NestcountError, match="No counts could have given"):
        cell_limits(family([[20, HIDDEN, 50], [20, 30, 50]], [NAN] * 3), NOISE)


@pytest.mark.parametrize("law", ["exact", "threshold:5", "threshold:3,1", "gaussian:2", ROUNDED])
@pytest.mark.parametrize("method", METHODS)
def test_a_mark_with_a_range_is_obeyed_under_every_law_and_method(method, law):
    tables = family([[HIDDEN, 20, 30], [HIDDEN, 20, 60], [HIDDEN, 20, NAN]], [NAN] * 3)
    tables = marked(tables, (0, 0, 0, 10), (1, 0, 10, np.inf), (2, 0, 50, np.inf))
    counts = estimate(tables, parse_noise(law), method).counts[:, 0]
    assert counts == pytest.approx(counts.clip([0, 10, 50], [10, np.inf, np.inf]), abs=1e-4)
    assert counts[1] > 20
    least, most = cell_limits(tables, parse_noise(law))[:, :, 0]
    assert (most[0], least[2], most[2]) == (10, 50, np.inf)


def test_a_marked_cell_is_never_a_second_cell_but_the_blank_beside_it_may_be():
    tables = marked(family([[HIDDEN, HIDDEN, 20, 60]], [NAN] * 4), (0, 0, 0, 9))
    assert cell_limits(tables, NOISE)[:, 0, :2].tolist() == [[1, 31], [9, 39]]


def test_the_compiled_likelihood_is_the_plain_one():
    rng = np.random.default_rng(0)
    counts, like = town(0, blocks=20)
    for rows in (True, False):
        tables = publish(counts, like, rows=rows)
        tables.values[0][10:, -1], tables.values[1][:, :2] = NAN, NAN
        tables.values[0][-2:, 0] = HIDDEN
        tables = marked(tables, (18, 0, 10, np.inf), (19, 0, 20, 200))
        noise = parse_noise(f"{LAW};level1/*=gaussian:30")
        assert has_second_cells(tables, noise) == rows
        for reach in (1, 2, 15, 300):
            trial = counts.copy()
            trial[10:] += (tables.values[0][10:, :4] == HIDDEN) * rng.integers(0, reach, (10, 4))
            own = Likelihood(Margins.of(tables, noise), trial.astype(np.int32)).counts
            compiled = sum(log_weight(own, slot, 0) for slot in range(len(own.slots)))
            plain = log_likelihood(tables, noise, trial)
            assert max(compiled, -1e20) == pytest.approx(max(plain, -1e20))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("office", OFFICES.values(), ids=OFFICES)
def test_point_estimates_keep_the_shown_cells_and_find_the_second_ones(office, method):
    counts, like = town(1, blocks=40)
    tables = publish(counts, like, **office)
    found = estimate(tables, NOISE, method).counts
    shown = np.isfinite(flat(tables.values))
    assert flat(tables.answers(found))[shown] == pytest.approx(flat(tables.values)[shown], abs=1e-3)
    hidden = tables.values[0][:, :4] == HIDDEN
    assert found[hidden].min() > 1 - 1e-3
    assert (
        abs(found - counts)[hidden].mean()
        < 0.6 * abs(counts[hidden].mean() - counts)[hidden].mean() + 1
    )


def test_a_mock_hides_the_same_second_cells_and_marks():
    counts, like = town(2)
    tables = publish(counts, like, columns=True)
    tables.values[0][0, 0] = HIDDEN
    tables = marked(tables, (0, 0, 10, np.inf))
    mock = make_mock(Study(tables), counts, NOISE, 0).tables
    np.testing.assert_array_equal(flat(mock.values), flat(tables.values))
    assert hidden_ranges(mock, NOISE)[0].least[0, 0] == 10
