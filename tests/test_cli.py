import hashlib
import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from command_line import RESULT_FILES, contents, run, write_tables

import nestcount
from nestcount.estimators.methods import METHODS
from nestcount.fitting.run import Pace
from nestcount.sampler.outcome import Progress


@pytest.fixture
def fit(tmp_path):
    return [*write_tables(tmp_path), "--out", tmp_path / "out"]


def test_read_prints_tidy_rows_with_totals_on_request(tmp_path):
    (tmp_path / "t.csv").write_text("block,Owned,Rented,Total\n007,5,0,6\n")
    rows = run("read", tmp_path / "t.csv").stdout.splitlines()
    assert rows[0].endswith(",count")
    assert rows[1:] == ["007,Owned,5", "007,Rented,0"]
    assert "007,Total,6" in run("read", tmp_path / "t.csv", "--totals").stdout


def test_a_fit_says_what_it_did_and_records_what_it_was_made_from(fit, tmp_path):
    done = run(*fit, "--focus", "Boat", "--covariate", "slope", "--seed", 7, "--max-draws", 25)
    assert done.exit_code == 0
    assert set(contents(tmp_path / "out")) == RESULT_FILES
    for words in ("60 block, 12 ward", "Trial run", "NOT CONVERGED", "a higher --max-draws"):
        assert words in done.stderr
    with pytest.warns(UserWarning, match="has not converged"):
        assert nestcount.load(tmp_path / "out").converged is False
    with xr.open_dataset(tmp_path / "out/posterior.nc", group="posterior") as data:
        assert (data.attrs["format_version"], data.attrs["seed"]) == (3, 7)
        assert json.loads(data.attrs["settings"])["focus"] == ["Boat"]
        assert json.loads(data.attrs["versions"])["nestcount"] == run("--version").stdout.strip()
        assert json.loads(data.attrs["input_hashes"]) == {
            name: hashlib.sha256((tmp_path / name).read_bytes()).hexdigest()
            for name in ("block.csv", "ward.csv", "areas.csv")
        }


def test_the_default_cap_exits_with_3_and_writes_the_files(fit, tmp_path, monkeypatch):
    monkeypatch.setitem(nestcount.fit.__kwdefaults__, "max_draws", 25)
    assert run(*fit).exit_code == 3
    assert set(contents(tmp_path / "out")) == RESULT_FILES
    assert not pd.read_csv(tmp_path / "out/estimates.csv")["converged"].any()


@pytest.mark.parametrize("method", METHODS)
def test_point_methods_write_one_table_that_adds_up(fit, tmp_path, method):
    assert run(*fit, "--method", method).exit_code == 0
    assert set(contents(tmp_path / "out")) == RESULT_FILES - {"checks.csv"}
    table = pd.read_csv(tmp_path / "out/estimates.csv", dtype={"area": str, "converged": "boolean"})
    sums = table.groupby(["level", "category"])["mean"].sum()
    np.testing.assert_allclose(sums["block"], sums["ward"])
    assert (table["mean"] % 1 == 0).all() == method.startswith("topdown")
    assert table["lower"].notna().all() == (method == "least_squares")

    result = nestcount.load(tmp_path / "out")
    wards = table[table["level"] == "ward"].reset_index(drop=True)
    pd.testing.assert_frame_equal(result.estimates("ward"), wards, check_dtype=False)
    assert result.estimates({"w0": "both", "w1": "both"})["lower"].isna().all()
    with pytest.raises(nestcount.NestcountError, match="needs draws"):
        result.exceedance(1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--focus", "Boats"], "Did you mean 'Boat'?"),
        (["--covariate", "slop"], "Did you mean 'slope'?"),
        (["--method", "topdown_multi"], "Did you mean 'topdown_multipass'?"),
        (["--noise", "gausian:2"], "Did you mean 'gaussian'?"),
        (["--noise", "minimal;wards/*=exact"], "Did you mean 'ward'?"),
        (["--noise", "minimal;*/Totl=exact"], "Did you mean 'Total'?"),
        (["--noise", "learn", "--method", "least_squares"], "cannot learn"),
        (["--where", "ward"], "COLUMN=VALUE"),
        (["--seed", "-1"], "seed"),
        (["--max-draws", "3"], "at least 25"),
        (["missing.csv"], "missing.csv"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(fit, tmp_path, options, message):
    done = run(*fit, *options)
    assert done.exit_code == 1
    assert message in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_finished_result_is_replaced_only_with_the_flag(fit, tmp_path):
    run(*fit, "--method", "raking")
    (tmp_path / "out/checks.csv").touch()
    before = contents(tmp_path / "out")
    refused = run(*fit, "--method", "topdown_basic")
    assert (refused.exit_code, "--force" in refused.stderr) == (1, True)
    assert run(*fit, "--force", "--focus", "Typo").exit_code == 1
    assert contents(tmp_path / "out") == before
    assert run(*fit, "--method", "topdown_basic", "--force").exit_code == 0
    assert nestcount.load(tmp_path / "out").converged is None
    assert not (tmp_path / "out/checks.csv").exists()


def test_a_users_own_file_in_the_folder_is_kept(fit, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/estimates.csv").write_text("mine")
    assert run(*fit).exit_code == 1
    assert contents(tmp_path / "out") == {"estimates.csv": b"mine"}


def test_export_overwrites_only_with_the_flag(fit, tmp_path):
    run(*fit, "--method", "least_squares")
    export, target = ["export", tmp_path / "out"], tmp_path / "mine.csv"
    target.write_text("mine")
    assert (run(*export, target).exit_code, target.read_text()) == (1, "mine")
    run(*export, target, "--force")
    assert target.read_bytes() == (tmp_path / "out/estimates.csv").read_bytes()
    assert "no shapes" in run(*export, tmp_path / "map.gpkg").stderr


def test_the_example_overwrites_nothing(tmp_path):
    (tmp_path / "cases.csv").write_text("mine")
    assert run("example", tmp_path).exit_code == 1
    assert contents(tmp_path) == {"cases.csv": b"mine"}


def test_the_time_left_follows_the_pace_since_resuming():
    pace = Pace()
    assert "left" not in pace.describe(Progress("Sampling", 500, 1000), now=0)
    assert pace.describe(Progress("Sampling", 600, 1000), now=30).endswith("about 0:02:00 left")


def test_the_time_spent_reading_a_checkpoint_is_not_taken_for_sampling():
    pace = Pace()
    for now in (0, 20):
        pace.describe(Progress("Sampling", 500, 1000), now)
    assert pace.describe(Progress("Sampling", 600, 1000), now=50).endswith("about 0:02:00 left")
