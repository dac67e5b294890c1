"""A user's own study, by config alone, killed under Snakemake."""

import os
import shutil
import signal
import time

import numpy as np
import pandas as pd

from nestcount.store.posterior import Posterior

FIT = "results/mine/fits/bayes/posterior.nc"
STUDY = {"tables": ["blocks.csv", "towns.csv"], "areas": "areas.csv", "focus": ["a"]}
CONFIG = {
    "study": "mine",
    "studies": {"mine": STUDY | {"noise": "gaussian:2"}},
    # Too few draws to converge, so that the fit always runs to its cap.
    "sampler": {"chains": 2, "warmup": 25, "max_draws": 150},
}


def write_inputs(folder):
    rng = np.random.default_rng(0)
    blocks = pd.DataFrame(rng.poisson([2, 20], (1500, 2)), columns=["a", "b"]).rename("b{}".format)
    towns = pd.Series([f"t{number // 20}" for number in range(len(blocks))], blocks.index)
    blocks.to_csv(folder / "blocks.csv", index_label="block")
    blocks.groupby(towns).sum().to_csv(folder / "towns.csv", index_label="town")
    towns.rename("town").to_csv(folder / "areas.csv", index_label="block")


def has_saved_draws(project):
    """A chain's second segment comes after the state that counts its first."""
    return any((project.folder / FIT).with_suffix(".unfinished").glob("*/chain*.1"))


def test_a_killed_fit_resumes_to_the_draws_of_an_unbroken_one(project):
    write_inputs(project.folder)
    output = project.folder / FIT
    terminal = project.run(FIT, config=CONFIG)
    unbroken = Posterior(output.replace(project.folder / "unbroken.nc"))
    assert not unbroken.outcome.converged
    assert unbroken.outcome.verdict in terminal
    # It was kept so that a higher cap could continue it.
    shutil.rmtree(output.with_suffix(".unfinished"))

    process = project.start(FIT, config=CONFIG)
    while not has_saved_draws(project):
        assert process.poll() is None, process.communicate()[0]
        time.sleep(0.005)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    assert not output.exists()

    project.run(FIT, "--nolock", "--rerun-incomplete", config=CONFIG)
    assert "Resuming from" in (project.folder / "results/logs/mine/fit_bayes.log").read_text()
    np.testing.assert_array_equal(Posterior(output).counts[:, :, :], unbroken.counts[:, :, :])
    assert not has_saved_draws(project)
