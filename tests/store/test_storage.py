from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from crossed_study import assert_same_study, crossed_study, study_of_events
from geopandas import GeoSeries
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up_fits import store_fit
from trees import blank_tables, tree

from nestcount.sampler.settings import Settings
from nestcount.store.checkpoint import Checkpoint, UnusableCheckpoint
from nestcount.store.chunks import Grid
from nestcount.store.folder import replacing
from nestcount.store.netcdf import load_study, save_study
from nestcount.store.posterior import Posterior
from nestcount.store.table_files import write_table
from nestcount.study.errors import NestcountError
from nestcount.study.flows import FlowTables
from nestcount.study.tables import HIDDEN, Study

AREAS = 600


@pytest.fixture(scope="module")
def draws():
    """One segment needs 32 bits, so the others must be widened to match."""
    counts = np.random.default_rng(0).poisson(300, (2, 75, AREAS, 2)).astype(np.int32)
    counts[1, 30, 500, 1] = 70_000
    return counts


@pytest.fixture(scope="module")
def posterior(tmp_path_factory, draws):
    study = Study(blank_tables(tree(np.arange(AREAS) // 9), 2))
    traces = {"spread": draws[:, :, 0, 0] / 7, "slopes": draws[:, :, 1] / 7}
    path = tmp_path_factory.mktemp("fit") / "posterior.nc"
    return store_fit(
        path, study, Settings(noise="abs", chains=2), draws, traces, {"slopes": ["a", "b"]}
    )


@pytest.fixture
def copy(posterior, tmp_path):
    (tmp_path / "copy.nc").write_bytes(posterior.path.read_bytes())
    return tmp_path / "copy.nc"


def test_xarray_reads_the_draws_with_their_labels(posterior, draws):
    with xr.open_dataset(posterior.path, group="posterior") as data:
        assert data["counts"].dims == ("chain", "draw", "area", "category")
        np.testing.assert_array_equal(data["counts"], draws)
        assert data["counts"].sel(chain=1, draw=30, area="000500", category="c1") == 70_000
        np.testing.assert_array_equal(data["slopes"].sel(slopes_label="b"), draws[:, :, 1, 1] / 7)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.tuples(*(st.tuples(st.integers(0, n - 1), st.integers(1, n)) for n in (2, 75, AREAS))))
def test_any_slab_reads_back_as_it_was_drawn(posterior, draws, spans):
    key = tuple(slice(start, start + length) for start, length in spans)
    np.testing.assert_array_equal(posterior.counts[key], draws[key])


def test_draws_that_another_tool_repacked_still_read(copy, draws):
    with h5py.File(copy, "a") as file:
        del file["posterior/counts"]
        file["posterior/counts"] = draws
    np.testing.assert_array_equal(Posterior(copy).draw(1, 30), draws[1, 30])


def test_a_later_format_asks_for_an_upgrade(copy):
    with h5py.File(copy, "a") as file:
        file.attrs["format_version"] = 4
    with pytest.raises(NestcountError, match="Upgrade nestcount"):
        Posterior(copy)


def test_a_truncated_posterior_is_refused(copy):
    copy.write_bytes(copy.read_bytes()[:-100])
    with pytest.raises(NestcountError, match="damaged"):
        Posterior(copy)


def test_damaged_draws_are_not_read_as_counts(copy):
    with h5py.File(copy) as file:
        chunk = file["posterior/counts"].id.get_chunk_info(0)
    content = bytearray(copy.read_bytes())
    content[chunk.byte_offset + chunk.size // 2] ^= 0xFF
    copy.write_bytes(content)
    with pytest.raises(NestcountError, match="damaged"):
        Posterior(copy).draw(0, 0)


def test_a_study_comes_back_as_it_was_saved(tmp_path):
    covariates = pd.DataFrame(
        {"slope": [0.5, np.nan, 2], "use": ["é", "b", "b"], "rank": pd.Categorical([3, 1, 3])}
    )
    xy = np.array([[0, 1], [np.nan, np.nan], [2, 3]])
    areas = tree([0, 0, 1], covariates=covariates, xy=xy, residential=[True, False, True])
    tables = blank_tables(areas, 3, {"some": ["c0", "c2"]})
    tables.values[0][0, :3] = np.nan, HIDDEN, -4
    shapes = GeoSeries([shapely.box(0, 0, 1, 1), None, shapely.box(1, 0, 2, 1)], crs=7844)
    study = Study(tables, shapes, "abs", ("A note.",), "© Somebody", {"a.csv": "00ff"})
    save_study(study, tmp_path / "study.nc")
    loaded = load_study(tmp_path / "study.nc")

    assert vars(replace(loaded, tables=0, geometry=0)) == vars(replace(study, tables=0, geometry=0))
    assert (list(loaded.geometry), loaded.geometry.crs) == (list(shapes), shapes.crs)
    np.testing.assert_equal(loaded.tables.values, tables.values)
    np.testing.assert_equal(loaded.tables.queries.matrix, tables.queries.matrix)
    np.testing.assert_equal(loaded.tables.areas.xy, xy)
    np.testing.assert_equal(loaded.tables.areas.residential, areas.residential)
    pd.testing.assert_frame_equal(loaded.tables.areas.nesting(), areas.nesting())
    pd.testing.assert_frame_equal(loaded.tables.areas.covariates, covariates)
    with pytest.raises(NestcountError, match="does not hold a nestcount posterior"):
        Posterior(tmp_path / "study.nc")


def test_crossing_geographies_bounds_and_words_come_back_too(tmp_path):
    study = crossed_study()
    save_study(study, tmp_path / "study.nc")
    assert_same_study(load_study(tmp_path / "study.nc"), study)
    with xr.open_dataset(tmp_path / "study.nc", group="study") as data:
        assert list(data["start"]) == [0, 1, 2, 3, 0, 2, 0, 1, 0]


def test_variables_populations_and_lookups_come_back_too(tmp_path):
    save_study(study := study_of_events(), tmp_path / "study.nc")
    assert_same_study(loaded := load_study(tmp_path / "study.nc"), study)
    pd.testing.assert_frame_equal(loaded.lookup, study.lookup)


def test_the_risk_is_stored_beside_the_counts(tmp_path, draws):
    study = Study(blank_tables(tree(np.arange(AREAS) // 9), 2))
    risk = (draws / 7e5).astype(np.float32)
    fit = store_fit(tmp_path / "fit.nc", study, Settings(noise="abs"), draws, risk=risk)
    np.testing.assert_array_equal(fit.risk[1:, 20:30, 250:260], risk[1:, 20:30, 250:260])
    assert fit.traces == {}
    with xr.open_dataset(fit.path, group="posterior") as data:
        assert data["risk"].dims == data["counts"].dims
        np.testing.assert_array_equal(data["risk"], risk)


def test_flows_between_unlike_areas_open_as_one_tree(tmp_path):
    origins, destinations = (
        tree(parents, covariates=pd.DataFrame({"jobs": parents}), xy=np.ones((len(parents), 2)))
        for parents in ([0, 0, 1], [0, 0, 1, 1, 2])
    )
    save_study(Study(FlowTables.between(origins, destinations)), tmp_path / "study.nc")
    with xr.open_datatree(tmp_path / "study.nc") as opened:
        assert opened["study/xy"].shape == (3, 2)
        assert opened["study/destinations/xy"].shape == (5, 2)
    loaded = load_study(tmp_path / "study.nc").tables.destinations
    pd.testing.assert_frame_equal(loaded.nesting(), destinations.nesting())


def test_a_closed_posterior_says_so(copy):
    with Posterior(copy) as posterior:
        posterior.draw(0, 0)
    h5py.File(copy, "a").close()  # HDF5 refuses this while the file is open for reading.
    with pytest.raises(NestcountError, match="has been closed"):
        posterior.draw(0, 0)


def open_checkpoint(folder, seed="0"):
    return Checkpoint(folder, {"seed": seed, "tables": "same"}, 2, Grid(AREAS, 2))


@pytest.fixture
def saved(tmp_path, draws):
    checkpoint = open_checkpoint(tmp_path)
    checkpoint.save(0, 0, {"counts": draws[0, :25], "spread": np.ones(25)}, {"step": np.array(25)})
    checkpoint.save_warmup(1, {"step": np.array(-5)})
    return tmp_path


def test_a_segment_exists_only_once_its_chains_state_counts_it(saved):
    (saved / "chain0.1").write_bytes(b"a segment whose state was never saved")
    checkpoint = open_checkpoint(saved)
    assert [checkpoint.resume(chain) for chain in (0, 1)] == [(1, {"step": 25}), (0, {"step": -5})]


@pytest.mark.parametrize("name", ["fingerprint", "chain0.0", "chain0.state", "chain1.state"])
@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-1], lambda b: b[:99] + bytes([b[99] ^ 1]) + b[100:]]
)
def test_damage_to_any_file_of_a_checkpoint_is_found(saved, name, damage):
    (saved / name).write_bytes(damage((saved / name).read_bytes()))
    with pytest.raises(UnusableCheckpoint, match=f"{name} is damaged"):
        open_checkpoint(saved)


def test_a_checkpoint_of_another_fit_says_what_differs(saved):
    with pytest.raises(UnusableCheckpoint, match=r"differs in: seed\.$"):
        open_checkpoint(saved, seed="1")


def test_old_files_go_only_when_their_replacement_is_whole(tmp_path):
    old, derived = tmp_path / "old", tmp_path / "derived"
    old.write_text("old")
    derived.touch()
    with pytest.raises(KeyboardInterrupt), replacing(old, [derived]) as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert (old.read_text(), set(tmp_path.iterdir())) == ("old", {old, derived})
    with replacing(old, [derived]) as partial:
        partial.write_text("new")
    assert (old.read_text(), set(tmp_path.iterdir())) == ("new", {old})


def test_only_labels_that_a_spreadsheet_would_run_are_marked(tmp_path):
    labels = ["=A1", " @SUM(A1)", "+cmd", "-2+3", "-9", "-", "007", "a=b"]
    write_table(pd.DataFrame({"=x": labels, "count": -1}), tmp_path / "t.csv")
    written = pd.read_csv(tmp_path / "t.csv")
    assert list(written["'=x"]) == [f"'{label}" for label in labels[:4]] + labels[4:]
    assert (written["count"] == -1).all()
