from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up_fits import store_fit
from scipy import sparse
from scipy.optimize import milp

import nestcount
from nestcount.noise.limits import cell_limits
from nestcount.noise.spec import parse_noise
from nestcount.results.exporting import export_fit
from nestcount.results.withholding import Determined, Withholding
from nestcount.sampler.settings import Settings
from nestcount.store.posterior_writer import Origin, write_point
from nestcount.study.areas import Areas
from nestcount.study.queries import Queries
from nestcount.study.tables import HIDDEN, Bounds, Study, Tables

LAW = "threshold:5"
SUMMARIES = ["mean", "median", "lower", "upper", "p_nonzero"]
# The totals pin the 3 and the 4. The other small counts lie on a cycle, and can shift round it.
TRUTH = np.array(
    [[3, 20, 30, 9], [10, 2, 2, 9], [12, 2, 2, 9], [11, 21, 31, 9], [8, 7, 6, 4], [9, 9, 9, 9]]
)
CYCLE = np.zeros_like(TRUTH)
CYCLE[1:3, 1:3] = [[1, -1], [-1, 1]]


def published(truth, per_tract):
    """Counts under 5 are marked `<5`, by block and by tract."""
    number = np.arange(len(truth))
    nesting = {
        "block": [f"b{n:02}" for n in number],
        "tract": [f"t{n // per_tract}" for n in number],
    }
    areas, queries = Areas.from_frame(pd.DataFrame(nesting)), Queries.of("abcde"[: truth.shape[1]])
    tables = Tables(areas, queries, tuple(np.zeros((len(x), len(queries))) for x in areas.levels))
    tables = tables.with_values(np.where(true < 5, HIDDEN, true) for true in tables.answers(truth))
    marks = [np.nonzero(values == HIDDEN) for values in tables.values]
    bounds = (Bounds(n, *at, 0.0 * at[0], 4.0 + 0 * at[0], True) for n, at in enumerate(marks[:2]))
    return replace(tables.without_region_row(), bounds=tuple(bounds))


@pytest.fixture(scope="module")
def bayes(tmp_path_factory):
    folder, shifts = tmp_path_factory.mktemp("bayes"), np.resize([-2, -1, 0, 1, 2], (2, 50, 1, 1))
    draws = (TRUTH + shifts * CYCLE).astype(np.int32)
    store_fit(
        folder / "posterior.nc", Study(published(TRUTH, 4)), Settings(noise=LAW), draws
    ).close()
    return nestcount.load(folder)


@pytest.fixture(scope="module")
def raked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("raked")
    origin = Origin(Study(published(TRUTH, 4)), Settings(method="raking", noise=LAW), {})
    write_point(folder / "posterior.nc", origin, TRUTH + 0.3 * CYCLE, None, 0)
    return nestcount.load(folder)


@pytest.fixture(params=["bayes", "raked"])
def fit(request):
    return request.getfixturevalue(request.param)


def test_only_the_hidden_cells_that_are_pinned_are_withheld(fit):
    table = fit.estimates()
    withheld = table[table["withheld"]]
    assert list(withheld["area"] + withheld["category"]) == ["b00a", "b04d"]
    assert withheld[SUMMARIES].isna().all(axis=None)
    assert table.loc[~table["withheld"], "mean"].notna().all()
    pd.testing.assert_frame_equal(fit.estimates("block"), table.query("level == 'block'"))


@pytest.mark.parametrize(
    ("blocks", "categories", "withheld"),
    [
        ([0], "a", True),
        ([0, 3], "a", True),  # It and a published cell.
        ([0], "ab", True),
        ([0, 1, 2, 3, 5], "a", False),  # Its tract's published cell, and another.
        ([0, 1, 2, 3, 4], "d", True),
        ([0, 4], "abcd", False),  # Two published totals.
        ([0, 1], "ab", False),  # It is lost in an uncertain cell.
        ([1, 2, 3], "a", False),
        ([1], "bc", True),  # An exact count of hidden records alone.
        ([1], "abc", False),  # The total less a published cell, which tells of no hidden one.
    ],
)
def test_a_sum_is_withheld_if_it_gives_a_cell_away(fit, blocks, categories, withheld):
    row = fit.estimates({f"b{n:02}": "mine" for n in blocks}, {"x": list(categories)}).squeeze()
    assert row["withheld"] == withheld == np.isnan(row["mean"])


def test_the_rest_of_a_published_sum_is_withheld_too():
    tables = published(TRUTH, 4)
    tables.values[0][0, 1] = np.nan  # Total - a - c - d, and so known exactly.
    cells = Withholding(tables, Determined(tables, LAW)).cells[0]
    assert np.argwhere(cells).tolist() == [[0, 0], [0, 1], [4, 3]]


@pytest.mark.filterwarnings("ignore::nestcount.study.errors.NestcountWarning")
def test_a_share_of_a_withheld_cell_is_withheld(fit):
    shares = pd.DataFrame(
        [("b00", "x", 0.5), ("b03", "x", 1), ("b05", "y", 0.5)], columns=["block", "zone", "share"]
    )
    assert list(fit.estimates(shares, "a")["withheld"]) == [True, False]


def test_nothing_that_is_worked_out_from_a_withheld_cell_is_given(bayes):
    cases = pd.DataFrame({"area": bayes.areas["block"], "category": "a", "cases": 1})
    for table in [
        bayes.rates(cases, threshold=1),
        bayes.standardised_ratio(cases),
        bayes.standardised_rate(cases, {"a": 1}),
        bayes.exceedance(2, "a"),
        bayes.exceedance(0.1, "b", share_of="a"),
        bayes.summarise(lambda table: table["a"] / 1000),
        bayes.summarise(lambda table: table["a"] == 3),
    ]:
        assert list(table["withheld"]) == [True] + 5 * [False]
        numbers = table.select_dtypes(float).drop(columns="cases", errors="ignore")
        assert numbers.iloc[0].isna().all() and numbers.iloc[-1].notna().all()
    assert "withheld" not in bayes.summarise(lambda table: table.sum(axis=1))
    assert len(bayes.plot_intervals("a").axes[0].lines[0].get_xdata()) == 5


def test_tables_that_must_add_up_say_what_they_hold(bayes, tmp_path):
    for what, name in [("whole_numbers", "w.csv"), ("draws", "d.parquet"), ("draws", "d.nc")]:
        (note,) = export_fit(bayes, tmp_path / name, what)
        assert "agency hid and the estimates withhold (2 in" in note
    assert xr.load_dataarray(tmp_path / "d.nc").attrs["withheld"] == note


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(2, 4), st.sampled_from([1.5, 4, 7]))
def test_the_cells_found_are_those_that_an_integer_program_pins(seed, per_tract, mean):
    truth = np.random.default_rng(seed).negative_binomial(1, 1 / (1 + mean), (4, 4))
    tables = published(truth, per_tract)
    levels, values = tables.areas.levels[:2], np.concatenate(tables.values[:2]).ravel()
    sums = sparse.kron(sparse.vstack([x.members for x in levels]), tables.queries.matrix, "csr")
    limits = sums, values.clip(0), np.where(values == HIDDEN, 4, values)
    found = np.concatenate(Withholding(tables, Determined(tables, LAW)).cells[:2]).ravel()
    for cell, terms in enumerate(sums.toarray()):
        ends = (milp(x * terms, constraints=limits, integrality=1).fun for x in (1, -1))
        if values[cell] == HIDDEN:
            assert found[cell] == (abs(sum(ends)) < 0.5)


def test_a_large_study_has_more_pinned_cells_than_passing_limits_on_finds():
    rng = np.random.default_rng(0)
    tables = published(rng.poisson(rng.gamma(2, 0.5, (3000, 5)) * [20, 8, 4, 2, 0.5]), 3)
    least, most = cell_limits(tables, parse_noise(LAW))
    plain = (least == most) & (tables.values[0][:, :-1] == HIDDEN)
    found = Withholding(tables, Determined(tables, LAW)).cells[0][:, :-1]
    assert (found >= plain).all()
    assert plain.sum() < found.sum() < 1.2 * plain.sum()


@pytest.mark.parametrize("method", ["raking", "least_squares"])
def test_a_whole_study_with_small_counts_hidden(reference, method):
    case = reference / "cases/small_counts_hidden"
    files = [case / "block.csv", case / "tract.csv"]
    table = nestcount.point_estimate(files, case / "areas.csv", method=method, noise=LAW)
    hidden = table.query("level == 'block' and published.isna() and category != 'Total'")
    assert (len(hidden), hidden["withheld"].sum()) == (190, 74)
