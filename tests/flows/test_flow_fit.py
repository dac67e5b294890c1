import gc
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from commuter_town import AREAS, BLOCKS, COARSE, FINE, KM, TRUTH, matrix, tidy
from scipy.optimize import nnls
from scipy.sparse import csr_array
from typer.testing import CliRunner

import nestcount
from nestcount.assembly.flows.pipeline import assemble_flows
from nestcount.cli import app
from nestcount.experiments.flows import (
    PUBLISHED,
    gravity_guess,
    least_squares_around,
    mean_trip,
    mock_flows,
    publish_flows,
    restored_under_coarse,
    score_flows,
)
from nestcount.fitting.run import fit_study
from nestcount.results.flows import describe_left_out
from nestcount.sampler.cell_diagnostics import RHAT
from nestcount.sampler.flows.chain import FlowChain
from nestcount.sampler.flows.convergence import BlockFigures
from nestcount.sampler.flows.problem import FlowProblem
from nestcount.sampler.settings import Settings
from nestcount.store.chunks import DenseFlowDraws, FlowGrid, SparseDraws
from nestcount.study.flow_draws import sums_between
from nestcount.study.queries import Queries
from nestcount.validation.metrics import covered_by_pit, randomised_pit


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flows")
    tidy(FINE).to_csv(folder / "fine.csv", index=False)
    COARSE.T.to_csv(folder / "coarse.csv", index_label="tract")
    AREAS.to_csv(folder / "areas.csv", index=False)
    tables = [folder / "fine.csv", folder / "coarse.csv"]
    options = ["--areas", folder / "areas.csv", "--origin", "coarse.csv=columns", "--cores", 1]
    options += ["--noise", "abs"]
    run = CliRunner().invoke(app, list(map(str, ["flows", *tables, *options, "--out", folder])))
    assert run.exit_code == 0, run.output
    return folder


@pytest.fixture(scope="module")
def result(folder):
    with nestcount.load(folder) as fitted:
        yield fitted


def test_the_fit_converges_and_beats_the_published_table(result):
    assert result.converged
    scores = score_flows(result._posterior, TRUTH, seed=0).set_index("flows").loc["block to block"]
    assert scores["bayes"] < 0.9 * scores["published"]
    assert abs(scores["coverage"] - 0.95) < 4 * np.sqrt(0.95 * 0.05 / TRUTH.size)
    trip = mean_trip(result._posterior, TRUTH).iloc[0]
    assert trip["true"] == pytest.approx((KM * TRUTH).sum() / TRUTH.sum(), rel=0.01)
    assert abs(trip["mean"] - trip["true"]) < trip["upper"] - trip["lower"]
    sums = restored_under_coarse(result._posterior).set_index("flows").loc["tract to tract"]
    assert (sums["published"], sums["finest"]) == (COARSE.values.sum(), FINE.values[:-1, :-1].sum())


@pytest.mark.parametrize(
    ("pairs", "said"), [(0, "Every pair from a to b is listed."), (1200, "there are 1,200, which")]
)
def test_the_pairs_left_out_are_counted_only_if_there_are_any(pairs, said):
    flows = pd.DataFrame()
    flows.attrs["left_out"] = {"a to b": {"pairs": pairs, "records": pairs / 400}}
    assert said in describe_left_out(flows)


def test_every_pair_of_levels_is_written_and_adds_up(folder, result):
    flows = pd.read_parquet(folder / "flows.parquet")
    columns = "origin_level destination_level origin destination published mean median lower upper"
    assert list(flows) == [*columns.split(), "p_nonzero", "converged", "withheld"]
    assert flows["converged"].all() and not flows["withheld"].any()
    blocks = flows.groupby(["origin_level", "destination_level"])
    left_out = flows.attrs["left_out"]
    sums = [own["mean"].sum() + left_out[" to ".join(name)]["records"] for name, own in blocks]
    assert sums == pytest.approx([flows["mean"].iloc[-1]] * 9)
    assert blocks.get_group(("block", "tract"))["published"].isna().all()
    coarse = blocks.get_group(("tract", "tract")).reset_index(drop=True)
    assert coarse["published"].tolist() == COARSE.values.ravel().tolist()
    pd.testing.assert_frame_equal(coarse, result.flows("tract", "tract"))


def test_draws_regions_and_functions_agree(result):
    west = dict.fromkeys(BLOCKS[::4], "west")
    row = result.flows(west, "tract").iloc[2]
    draws = [matrix.toarray() for matrix in result.matrices()]
    assert row["mean"] == pytest.approx(np.mean([x[::4, 8:12].sum() for x in draws]))
    assert result.labels(west, "tract")[1][2] == row["destination"]
    stay = result.summarise(lambda x: {"stay": x.trace()}, max_draws=None)
    assert stay.loc["stay", "mean"] == pytest.approx(np.mean([x.trace() for x in draws]))
    edges = result.edges(max_draws=2).query("draw == 0")
    square = edges.pivot_table("count", "origin", "destination", "sum", 0, observed=False)
    assert (square.loc[BLOCKS, BLOCKS].to_numpy() == draws[0]).all()


@pytest.mark.parametrize("width", [1, 3, 7])
def test_stored_draws_come_back_whole_by_origin_and_by_draw(width):
    rng = np.random.default_rng(width)
    counts = rng.integers(0, 10**6, (2, 50, 7, 300)) * (rng.random((2, 50, 7, 300)) < 0.02)
    grid, segments = FlowGrid(7, 300, width), counts.astype(np.int32).reshape(2, 2, 25, 7, 300)
    chunks = [[grid.compress(list(map(csr_array, x)), None) for x in chain] for chain in segments]
    sparse = SparseDraws(2, 50, grid, lambda c, s, columns: [chunks[c][s][n] for n in columns])
    flat, numbers = counts.reshape(100, 7, 300), np.array([0, 3, 30, 99])
    rows, columns = (csr_array(rng.random((4, n)) < 0.6, dtype=int) for n in (7, 300))
    for draws in (sparse, DenseFlowDraws(counts.astype(np.int32))):
        assert np.array_equal([x.toarray() for x in draws.matrices(numbers)], flat[numbers])
        assert np.array_equal(
            [draws.from_origin(n).toarray() for n in range(7)], flat.swapaxes(0, 1)
        )
        sums = dict(sums_between(draws, rows, columns))
        expected = rows.toarray() @ counts @ columns.toarray().T
        assert np.array_equal(np.stack([sums[n] for n in range(4)], axis=2), expected)


def test_a_hidden_flow_that_the_totals_determine_is_withheld(tmp_path):
    frame = matrix(TRUTH[:8, :8] + 10, BLOCKS[:8], totals=True, noise="exact").astype(object)
    frame.iloc[0, 0] = frame.iloc[4:6, 4:6] = "x"
    cells = frame.stack().rename_axis(["origin", "destination"]).reset_index(name="count")
    options = {"noise": "exact", "max_draws": 25, "progress": False, "cores": 1, "out": tmp_path}
    with nestcount.fit_flows(cells, AREAS, **options) as fitted:
        flows = pd.read_parquet(tmp_path / "flows.parquet").set_index(["origin", "destination"])
        assert flows.loc[[("b00", "b00"), ("t0", "t0"), ("b00", "t0")], "withheld"].all()
        assert flows.loc[flows["withheld"], "mean"].isna().all() and not flows["converged"].all()
        assert flows.loc[[("b04", "b04"), ("b01", "t0"), ("b00", "Total")], "mean"].notna().all()
        assert fitted.flows({"b00": "x"}, {"b00": "y", "b01": "y"})["withheld"].all()
        found = fitted.summarise(lambda x: {"secret": x[0, 0], "open": x[1, 1]})
        assert found["mean"].isna().tolist() == [True, False]
        with pytest.warns(UserWarning, match="Do not publish"):
            fitted.matrices()


@pytest.mark.verify
@pytest.mark.parametrize(
    ("law", "blocks"),
    [
        ("round:3", PUBLISHED),
        ("threshold:3,lowest=1", PUBLISHED),
        ("cellkey:D=5,V=3", PUBLISHED[:3]),
    ],
)
def test_fits_under_other_laws_converge_and_cover_the_truth(law, blocks, tmp_path):
    rng, truth = np.random.default_rng(0), TRUTH[:12, :12]
    study = assemble_flows(
        [tidy(pd.DataFrame(truth + 1, *[BLOCKS[:12]] * 2))], [AREAS], noise="exact"
    )
    mock = replace(study, tables=publish_flows(truth, study.tables, blocks, law, rng))
    fit_study(mock, Settings(noise=law), tmp_path / "posterior.nc", progress=False)
    with nestcount.load(tmp_path) as fitted:
        assert fitted.converged, fitted._posterior.outcome.verdict
        draws = np.array([x.toarray() for _, x in fitted._posterior.networks(200)])
    covered = covered_by_pit(randomised_pit((draws < truth).mean(0), (draws == truth).mean(0), rng))
    assert covered.mean() > 0.95 - 4 * np.sqrt(0.95 * 0.05 / truth.size)


def test_memory_follows_the_pairs_that_hold_someone(tmp_path):
    rng, ids = np.random.default_rng(0), np.array([f"p{n}" for n in range(6000)])
    ends = {"origin": np.tile(ids, 2), "destination": np.r_[ids, np.roll(ids, 1)]}
    trips = pd.DataFrame(ends | {"count": rng.integers(3, 40, 12_000)})
    tables = assemble_flows([trips], noise="abs").tables
    chain = FlowChain(FlowProblem.of_flows(tables, Settings(noise="abs")), rng)
    chain.start()
    chain.step()
    tracemalloc.start()
    FlowChain(FlowProblem.of_flows(tables, Settings(noise="abs")), rng).restore(chain.checkpoint())
    chain.step()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(ids) ** 2, "under a byte a pair"
    assert 12_000 <= chain.draw().nnz < 100_000


def test_the_checks_pass_and_the_page_tells_what_was_lost(folder):
    checks = pd.read_csv(folder / "checks.csv").query("replicated_sd > 0")
    gap = checks["published"] - checks["replicated_mean"]
    assert (gap.abs() < 4 * checks["replicated_sd"].clip(lower=1)).all()
    assert checks["published"].iloc[0] == (lost := FINE.values[:-1, :-1].sum())
    assert f"{lost:,}" in (folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.filterwarnings("ignore:.*converge")
def test_a_dense_fit_of_format_2_gives_what_it_gave():
    with nestcount.load(Path(__file__).with_name("format_2.nc")) as old:
        flows = old.flows()
        assert (len(flows), flows["published"].sum()) == (121, 1624)
        assert flows["mean"].sum() == pytest.approx(2988.09)
        assert [matrix.sum() for matrix in old.matrices(max_draws=3)] == [330, 334, 331]


def test_xarray_opens_the_fit(folder):
    with xr.open_datatree(folder / "posterior.nc") as opened:
        assert opened["posterior/flow_sd"].shape[0] == len(opened["flows/offsets"].load()) == 4


def test_commands_for_tables_refuse_flows(folder):
    run = CliRunner().invoke(app, ["export", str(folder), str(folder / "x.csv")])
    assert (run.exit_code, "is a fit of flows" in run.output) == (1, True)


@pytest.mark.verify
def test_a_capped_fit_without_locations_continues_exactly(tmp_path):
    def last_draw(out, max_draws):
        options = {"out": tmp_path / out, "max_draws": max_draws, "progress": False, "cores": 1}
        options["noise"] = "abs"
        with nestcount.fit_flows(tidy(FINE), AREAS[["block", "tract"]], **options) as fitted:
            assert not fitted.converged
            return list(fitted.matrices())[-1].toarray()

    last_draw("twice", 25)
    assert (last_draw("twice", 50) == last_draw("once", 50)).all()
    assert "no trip lengths" in (tmp_path / "once/report.html").read_text(encoding="utf-8")


def test_flows_are_judged_by_pair_of_levels(result):
    block, outcome = result._tables.block(), result._posterior.outcome
    assert [each.level for each in outcome.levels] == ["block", "tract", "Region"]

    def judged(cells, rhat):
        figures = np.full((5, 576, 1), 1000.0)
        figures[RHAT], figures[RHAT, cells] = 1, rhat
        return BlockFigures(block.name, figures, block, np.arange(576)).shortfall()

    assert judged(slice(4), 1.02)[0] <= 1
    assert "block to block, 28 of 576 pairs" in judged(slice(28), 1.03)[1]
    need, words = judged(73, 1.3)
    assert need > 1 and "disagree" in words and "b03 to b01" in words


def test_many_counts_are_answered_like_few():
    names = [str(n) for n in range(400)]
    queries = Queries.of(names, {"odd": names[1::2], "some": names[5:9]})
    counts = np.random.default_rng(0).integers(0, 9, (2, 700, 400), dtype=np.int32)
    assert (queries.answer(counts) == counts @ queries.matrix.T).all()


def test_the_rival_recovers_flows_published_without_noise():
    everything = pd.DataFrame(TRUTH + 1, BLOCKS, BLOCKS)
    study, truth = mock_flows(tidy(everything), AREAS, "exact", seed=0)
    found = least_squares_around(study.tables, gravity_guess(study.tables), 1e-3, 1.0)
    assert abs(found - truth).max() < 0.1
    assert (truth == TRUTH + 1).all()


def test_the_rival_reaches_the_optimum_that_a_direct_solver_finds():
    everything = pd.DataFrame(TRUTH, BLOCKS, BLOCKS)
    tables = mock_flows(tidy(everything), AREAS, "abs", seed=0)[0].tables
    guess = gravity_guess(tables)
    sds = np.sqrt(guess * (1 + guess)).ravel()
    design, targets = [np.diag(1 / sds)], [guess.ravel() / sds]
    for sheet in tables.sheets:
        block, values = sheet.block, sheet.dense()
        sums = np.kron(block.origins.members.toarray(), block.destinations.members.toarray())
        shown = np.isfinite(values).ravel()
        design.append(sums[shown] / 2)
        targets.append(values.ravel()[shown] / 2)
    direct, _ = nnls(np.vstack(design), np.concatenate(targets))
    assert (direct == 0).any()
    assert abs(least_squares_around(tables, guess, 4.0, 1.0).ravel() - direct).max() < 0.01


def test_without_locations_the_larger_areas_tell_the_prior_what_is_near(tmp_path):
    areas = AREAS[["block", "tract"]].assign(county=np.repeat(["north", "south"], 12))
    county = areas["county"].to_numpy()
    truth = np.random.default_rng(0).poisson(np.where(county[:, None] == county, 3, 0.1))
    table = tidy(matrix(truth, BLOCKS))
    with nestcount.fit_flows(table, areas, noise="abs", progress=False) as fitted:
        stored = fitted._posterior
        assert "own county" in " ".join(stored.outcome.labels["flow_effect"])
        factor = stored.traces["flow_effect"][..., -1]
        assert abs(factor.mean() - np.log(3 / 0.1)) < 4 * factor.std()
        assert factor.mean() > 4 * factor.std()
        assert set(fitted.flows()["origin_level"]) == {"block", "tract", "Region"}


@pytest.mark.parametrize("sides", [("block", "county"), ("county", "block")])
def test_a_place_that_spans_several_areas_shares_none_of_them(sides):
    sizes = {"block": 1, "tract": 2, "county": 8, "state": 24}
    areas = pd.DataFrame({x: [f"{x}{n // size}" for n in range(48)] for x, size in sizes.items()})
    pairs = pd.MultiIndex.from_product([areas[x].unique() for x in sides])
    table = pairs.to_frame(index=False, name=["origin", "destination"]).assign(count=5)
    with nestcount.fit_flows(table, areas, noise="gaussian:1", progress=False) as fitted:
        terms = " ".join(fitted._posterior.outcome.labels["flow_effect"])
    assert "own county" in terms
    assert "own state" in terms
    assert "own tract" not in terms


def test_the_chains_are_freed_without_waiting_for_the_collector():
    gc.collect()
    gc.disable()
    try:
        before = sum(type(x) is FlowChain for x in gc.get_objects())
        nestcount.fit_flows(tidy(FINE), AREAS, noise="abs", max_draws=25, progress=False).close()
        assert sum(type(x) is FlowChain for x in gc.get_objects()) == before
    finally:
        gc.enable()
