"""Whatever stops the command, running it again gives the result of an unbroken run.

Each run is a fork of this process, which spares it the imports.
"""

import errno
import multiprocessing
import os
import resource
import shutil
import signal
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest
from command_line import RESULT_FILES, contents, run, write_tables

from nestcount.cli import app
from nestcount.store.folder import locked
from nestcount.store.posterior import Posterior


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    tables = write_tables(tmp_path_factory.mktemp("tables"), located=False)
    return [*tables, "--focus", "Boat", "--max-draws", 50]


@pytest.fixture(scope="module")
def unbroken(fit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    run(*fit, "--out", folder, "--cores", 1)
    started = time.monotonic()  # Of a second run, which has nothing to compile.
    run(*fit, "--out", folder, "--cores", 1, "--force")
    return SimpleNamespace(folder=folder, seconds=time.monotonic() - started)


@pytest.fixture(scope="module")
def interrupted(fit, unbroken, tmp_path_factory):
    """A fit that got Ctrl-C after its first draws."""
    folder = tmp_path_factory.mktemp("interrupted")
    process, stderr = start(*fit, "--out", folder, "--cores", 1)
    while process.is_alive() and not (folder / "posterior.checkpoint/chain0.1").exists():
        time.sleep(0.002)
    os.kill(process.pid, signal.SIGINT)
    process.join()
    return SimpleNamespace(folder=folder, status=process.exitcode, stderr=read(stderr))


def start(*arguments, largest_file=None):
    reader, writer = os.pipe()

    def command():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.stderr = os.fdopen(writer, "w", buffering=1)
        if largest_file:
            resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
        app(list(map(str, arguments)))

    process = multiprocessing.get_context("fork").Process(target=command)
    process.start()
    os.close(writer)
    return process, reader


def read(pipe):
    with os.fdopen(pipe) as file:
        return file.read()


def assert_whole(folder, unbroken):
    """Each file of a result that is there at all is the unbroken run's."""
    for name in RESULT_FILES - {"posterior.nc"}:
        if (folder / name).exists():
            assert (folder / name).read_bytes() == (unbroken.folder / name).read_bytes()
    if (folder / "posterior.nc").exists():
        ours, theirs = (Posterior(each / "posterior.nc") for each in (folder, unbroken.folder))
        np.testing.assert_array_equal(ours.counts[:, :, :], theirs.counts[:, :, :])
        np.testing.assert_equal(ours.traces, theirs.traces)


def assert_finished(folder, unbroken):
    assert {path.name for path in folder.iterdir()} == RESULT_FILES
    assert_whole(folder, unbroken)


@pytest.mark.parametrize("times", [8, pytest.param(40, marks=pytest.mark.verify)])
def test_kills_at_random_times_change_nothing(fit, unbroken, tmp_path, times):
    rng, kills, fits = np.random.default_rng(0), 0, 0
    while kills < times:
        folder = tmp_path / str(fits)
        process, stderr = start(*fit, "--out", folder, "--cores", rng.integers(1, 4))
        process.join(rng.uniform(0, unbroken.seconds / 2))
        process.kill()
        process.join()
        said = read(stderr)
        assert process.exitcode in (0, -signal.SIGKILL), said
        kills += process.exitcode != 0
        assert_whole(folder, unbroken)
        if (folder / "report.html").exists():
            (folder / ".nestcount.lock").unlink(missing_ok=True)  # A kill may leave it, unlocked.
            assert_finished(folder, unbroken)
            fits += 1
    run(*fit, "--out", folder)
    assert_finished(folder, unbroken)


def test_ctrl_c_says_how_to_resume_and_resuming_changes_nothing(
    fit, unbroken, interrupted, tmp_path
):
    assert interrupted.status == 130
    assert interrupted.stderr.endswith("Run the same command again to resume.\n")
    shutil.copytree(interrupted.folder, tmp_path, dirs_exist_ok=True)
    assert "Resuming from the" in run(*fit, "--out", tmp_path).stderr
    assert_finished(tmp_path, unbroken)


def test_a_damaged_checkpoint_is_refused_until_forced(fit, unbroken, interrupted, tmp_path):
    shutil.copytree(interrupted.folder, tmp_path, dirs_exist_ok=True)
    os.truncate(tmp_path / "posterior.checkpoint/chain0.0", 100)
    refused = run(*fit, "--out", tmp_path)
    assert refused.exit_code == 1
    assert "chain0.0 is damaged or missing. Use --force" in refused.stderr
    run(*fit, "--out", tmp_path, "--force")
    assert_finished(tmp_path, unbroken)


def test_a_checkpoint_from_other_inputs_is_refused_and_kept(fit, interrupted):
    before = contents(interrupted.folder / "posterior.checkpoint")
    for other, part in [
        ([*fit, "--seed", 1], "seed"),
        ([*fit, "--covariate", "slope"], "covariates"),
        ([each for each in fit if not str(each).endswith("ward.csv")], "tables"),
    ]:
        refused = run(*other, "--out", interrupted.folder)
        assert refused.exit_code == 1
        assert f"differs in: {part}" in refused.stderr
    assert contents(interrupted.folder / "posterior.checkpoint") == before


@pytest.mark.parametrize(
    ("name", "room"), [("checkpoint", 0.05), ("posterior.nc", 0.7), ("posterior.nc", 0.98)]
)
def test_a_disk_that_fills_is_named_and_the_fit_resumes(fit, unbroken, tmp_path, name, room):
    """A limit on the size of files makes the system refuse writes, as a full disk does."""
    limit = int(room * (unbroken.folder / "posterior.nc").stat().st_size)
    process, stderr = start(*fit, "--out", tmp_path, largest_file=limit)
    said = read(stderr)
    process.join()
    assert process.exitcode == 1, said
    assert "Traceback" not in said
    assert name in said.splitlines()[-1]
    assert os.strerror(errno.EFBIG) in said.splitlines()[-1]
    assert list(tmp_path.iterdir()) == [tmp_path / "posterior.checkpoint"]
    run(*fit, "--out", tmp_path)
    assert_finished(tmp_path, unbroken)


def test_a_forced_fit_that_cannot_be_written_leaves_the_old_result(fit, unbroken, tmp_path):
    shutil.copytree(unbroken.folder, tmp_path, dirs_exist_ok=True)
    options = ["--method", "least_squares", "--force", "--out", tmp_path]
    process, stderr = start(*fit, *options, largest_file=10_000)
    assert "Could not write" in read(stderr)
    process.join()
    assert_finished(tmp_path, unbroken)


def test_a_fit_stopped_after_its_draws_is_not_sampled_again(fit, unbroken, tmp_path):
    shutil.copy(unbroken.folder / "posterior.nc", tmp_path)
    assert run(*fit, "--out", tmp_path, "--seed", 1).exit_code == 1
    assert "Trial run" not in run(*fit, "--out", tmp_path).stderr
    assert_finished(tmp_path, unbroken)


def test_a_second_fit_in_a_folder_gets_one_line(fit, tmp_path):
    with locked(tmp_path):
        process, stderr = start(*fit, "--out", tmp_path, "--force")
        said = read(stderr)
        process.join()
        assert [path.name for path in tmp_path.iterdir()] == [".nestcount.lock"]
    assert (process.exitcode, said.count("\n")) == (1, 1)
    assert "Another nestcount is at work" in said


def test_a_fit_that_stopped_at_the_cap_continues_under_a_higher_one(fit, unbroken, tmp_path):
    assert "NOT CONVERGED" in run(*fit, "--out", tmp_path, "--max-draws", 25).stderr
    for other in (["--max-draws", 25], ["--seed", 1]):
        assert "already holds a result" in run(*fit, "--out", tmp_path, *other).stderr
    assert "Resuming from the 100 draws" in run(*fit, "--out", tmp_path).stderr
    assert_finished(tmp_path, unbroken)
    assert "already holds a result" in run(*fit, "--out", tmp_path, "--max-draws", 25).stderr
