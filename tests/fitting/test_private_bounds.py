"""Cases shape a fit, and a change in them is noticed, but nothing that it leaves tells of them."""

import hashlib
import shutil

import h5py
import pandas as pd
import pytest
from command_line import contents, run, write_tables

from nestcount.store import provenance
from nestcount.store.posterior import Posterior

CASES = "area,category,cases\n007,Boat,6\n031,Boat,5\n"


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("private")
    (folder / "clinic.csv").write_text(CASES)
    command = [*write_tables(folder, located=False), "--bounds", folder / "clinic.csv"]
    assert run(*command, "--max-draws", 25, "--out", folder / "out").exit_code == 0
    return command, folder


def test_cases_shape_the_fit_and_are_neither_stored_nor_named(fit):
    out = fit[1] / "out"
    with Posterior(out / "posterior.nc") as stored:
        blocks = pd.Index(stored.tables.areas.levels[0].ids).get_indexer(["007", "031"])
        assert (stored.counts[:, :, :][:, :, blocks, 2] >= [6, 5]).all()
        assert stored.tables.bounds == ()
    with h5py.File(out / "posterior.nc") as file:
        assert "bounds" not in file["study"]
    for content in contents(out).values():
        assert b"clinic" not in content
        assert hashlib.sha256(CASES.encode()).hexdigest()[:8].encode() not in content


def test_the_right_guess_at_the_cases_cannot_be_confirmed_without_the_key(
    fit, tmp_path, monkeypatch
):
    command, folder = fit
    monkeypatch.setattr(provenance, "_secret", lambda: b"another user's")
    run(*command, "--method", "raking", "--out", tmp_path)
    theirs, ours = (Posterior(x / "posterior.nc").fingerprint for x in (tmp_path, folder / "out"))
    assert (theirs["tables"], theirs["bounds"] == ours["bounds"]) == (ours["tables"], False)


def test_a_fit_goes_on_only_with_the_same_cases(fit, tmp_path):
    (*command, cases), folder = fit
    out = shutil.copytree(folder / "out", tmp_path / "out")
    pd.read_csv(cases, dtype=str).assign(cases=[6, 4]).to_csv(tmp_path / "new.csv", index=False)
    refused = run(*command, tmp_path / "new.csv", "--max-draws", 50, "--out", out)
    assert (refused.exit_code, "differs in: bounds." in refused.stderr) == (1, True)
    provenance._secret.cache_clear()  # As in a new process.
    assert "Resuming from the 100" in run(*command, cases, "--max-draws", 50, "--out", out).stderr
