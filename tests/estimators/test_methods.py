import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from topdown_cases import NAN, dense, family, flat, mock
from trees import blank_tables, tree

from nestcount.estimators import topdown
from nestcount.estimators.measurements import ZEROS
from nestcount.estimators.methods import METHODS, estimate
from nestcount.noise.spec import parse_noise
from nestcount.study.errors import NestcountError
from nestcount.study.tables import HIDDEN

TOPDOWN = METHODS[2:4]
LAWS = [
    "minimal",
    "round:3",
    "gaussian:2;*/Total=exact",
    "gaussian:2;block/Total=exact;Region/c0=exact",
    "geometric:2;level1/*=exact",
    "threshold:4",
    "exact",
]


@st.composite
def published(draw):
    """Any small tree and law, with cells or whole levels absent, and some structural zeros."""
    rng = np.random.default_rng(seed := draw(st.integers(0, 2**32)))
    parents = [np.arange(draw(st.integers(1, 10)))]
    for _ in range(draw(st.integers(1, 3))):
        parents.append(np.cumsum(rng.random(10) < 0.4)[parents[-1]] % 10)
    categories = draw(st.integers(1, 4))
    sums = {"ab": ["c0", "c1"], "bc": ["c1", "c2"]} if categories > 2 else {}
    subtotals = dict(list(sums.items())[: draw(st.integers(0, 2))])
    like = blank_tables(tree(*parents[1:]), categories, subtotals)
    noise, counts, tables = mock(like, draw(st.sampled_from(LAWS)), seed)
    values = [
        np.where(rng.random(table.shape) < draw(st.sampled_from([0, 0.3, 1])), NAN, table)
        for table in tables.values
    ]
    values[0][0, 0] = tables.values[0][0, 0]
    empty = (counts == 0) & (rng.random(counts.shape) < draw(st.sampled_from([0, 0.7])))
    return tables.with_values(values), noise, empty


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=40, deadline=None, derandomize=True)
@given(case=published(), zeros=st.sampled_from(ZEROS))
def test_results_are_counts_that_keep_every_invariant(method, case, zeros):
    tables, noise, empty = case
    counts = estimate(tables, noise, method, zeros, structural_zeros=empty).counts
    _, values, variances = dense(tables, noise)
    exact = np.isfinite(values) & (variances == 0)
    assert flat(tables.answers(counts))[exact] == pytest.approx(values[exact], abs=1e-4)
    assert counts[empty] == pytest.approx(0, abs=1e-9)
    assert np.isfinite(counts).all()
    assert method == "least_squares" or counts.min() >= 0
    assert method not in TOPDOWN or counts.dtype.kind == "i"


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("categories", [1, 112])
def test_tables_that_already_add_up_come_back_unchanged(method, categories):
    like = blank_tables(tree([0, 0, 1, 1, 1, 2], [0, 0, 0, 0, 0, 1]), categories)
    _, counts, tables = mock(like, "exact", seed=0, mean=5000)
    result = estimate(tables, parse_noise("gaussian:2"), method)
    assert result.counts == pytest.approx(counts, abs=0.01)


@pytest.mark.parametrize("method", METHODS)
def test_levels_without_tables_borrow_from_those_with_them(method):
    like = blank_tables(tree([0, 0, 1, 1, 2, 2], [0, 0, 0, 0, 1, 1]), 2)
    _, counts, tables = mock(like, "exact", seed=0, mean=20)
    values = [table.copy() for table in tables.values]
    values[0][0] = values[1][:] = values[3][:] = NAN
    result = estimate(tables.with_values(values), parse_noise("gaussian:2"), method)
    assert result.counts == pytest.approx(counts, abs=0.01)


@pytest.mark.parametrize("cells", [1, 20, 1000])
def test_each_family_gets_its_own_answer_however_many_are_solved_together(cells, monkeypatch):
    monkeypatch.setattr(topdown, "_CELLS_PER_BATCH", cells)
    _, counts, tables = mock(blank_tables(tree(np.arange(12) // 2), 2), "exact", seed=0, mean=20)
    # Siblings that are all too high by the same amount are each lowered by that amount.
    excess = tables.queries.answer(np.repeat(np.arange(12).reshape(6, 2), 2, axis=0))
    tables = tables.with_values([tables.values[0] + excess, *tables.values[1:]])
    result = estimate(tables, parse_noise("gaussian:2;level1/*=exact"), "topdown_multipass")
    assert (result.counts == counts).all()


def test_the_first_pass_decides_when_totals_and_cells_disagree():
    tables = family([[1, 1, 8], [9, 9, 12]], [10, 10, 20])
    noise = parse_noise("gaussian:2;level1/*=exact")
    totals_first = estimate(tables, noise, "topdown_multipass")
    cells_first = estimate(tables, noise, "topdown_multipass", passes=[["c0", "c1"], ["Total"]])
    assert totals_first.counts.tolist() == [[4, 4], [6, 6]]
    assert cells_first.counts.tolist() == [[1, 1], [9, 9]]


@pytest.mark.parametrize("method", METHODS)
def test_an_exact_cell_is_kept_when_it_repeats_a_noisy_one(method):
    tables = blank_tables(tree([0]), 1).with_values([[[19, NAN]], [[19, NAN]], [[25, NAN]]])
    result = estimate(tables, parse_noise("gaussian:2;level1/*=exact"), method)
    assert result.counts.item() == pytest.approx(19)


@pytest.mark.parametrize("method", METHODS)
def test_a_hidden_cell_is_taken_to_be_small_but_an_absent_one_is_not(method):
    tables = family([[HIDDEN, NAN], [NAN, NAN]], [50, NAN])
    result = estimate(tables, parse_noise("threshold:5"), method)
    assert result.counts.ravel() == pytest.approx([2, 48], abs=0.01)


@pytest.mark.parametrize("method", METHODS)
def test_a_conflict_names_its_area_and_only_the_cells_at_fault(method):
    like = blank_tables(tree([0, 0, 1, 1]), 2)
    noise, _, tables = mock(like, "gaussian:2;block/c1=exact;level1/c1=exact", seed=0)
    tables.values[1][1, 1] += 1
    with pytest.raises(NestcountError, match=r"level1 '000001', 'c1'") as error:
        estimate(tables, noise, method)
    assert "block" in str(error.value)
    assert "c0" not in str(error.value)
    assert "000000" not in str(error.value)


@pytest.mark.parametrize("method", METHODS[1:])
def test_a_structural_zero_can_make_exact_sums_infeasible(method):
    tables = family([[3, 3, 6], [2, 2, NAN]], [5, 5, NAN])
    noise = parse_noise("gaussian:2;block/Total=exact;level1/*=exact")
    with pytest.raises(NestcountError, match="counts in level1 '000000'") as error:
        estimate(tables, noise, method, structural_zeros=np.array([[0, 1], [0, 0]], dtype=bool))
    for cell in ["level1 '000000', 'c0' = 5", "'000000', 'Total' = 6", "'000000', 'c1' = 0"]:
        assert cell in str(error.value)


@pytest.mark.parametrize("method", TOPDOWN)
def test_crossing_invariants_that_only_fractions_meet_are_refused(method):
    crossing = {"ab": ["c0", "c1"], "bc": ["c1", "c2"], "ac": ["c0", "c2"]}
    tables = family([[NAN, NAN, NAN, 1, 1, 1, NAN]], [NAN] * 7, crossing)
    with pytest.raises(NestcountError, match=r"block '000000' keeps these sums, which do not nest"):
        estimate(tables, parse_noise("exact"), method)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "topdown"}, "Did you mean 'topdown_basic'"),
        ({"zeros": "Face value"}, "Did you mean 'face'"),
        ({"passes": [["Totl"], ["c0", "c1"]]}, "Did you mean 'Total'"),
        ({"passes": [["Total"], ["c0"]]}, "No pass estimates 'c1'"),
        ({"passes": ["Total", "c0", "c1"]}, "Each pass is a list"),
        ({"structural_zeros": np.zeros(2, dtype=bool)}, "a column per category"),
        ({"noise": parse_noise("exact")}, "exact never publishes -1"),
        ({"tables": family([[NAN, NAN]], [NAN, NAN])}, "no published numbers"),
        (
            {"noise": parse_noise("gaussian:1;*/c1=exact"), "structural_zeros": np.eye(2) > 0},
            "'c1' is a structural zero, but is published as exactly 4",
        ),
    ],
)
def test_bad_arguments_are_refused_with_the_cause(arguments, message):
    usual = {
        "tables": family([[-1, 2, 1], [3, 4, 7]], [2, 6, 8]),
        "noise": parse_noise("gaussian:1"),
        "method": "topdown_multipass",
    }
    with pytest.raises(NestcountError, match=message):
        estimate(**usual | arguments)
