"""Small real runs, and plans, for each kind of study."""

import json
import re

import numpy as np

from nestcount.store.netcdf import load_study

nan = np.nan
TRUTH = "block,tract,a,b\n01,x,0,9\n02,x,4,30\n03,y,1,12\n04,y,0,0\n"


def test_a_noise_free_table_is_the_truth_of_its_mocks(project):
    (project.folder / "truth.csv").write_text(TRUTH)
    study = {"truth": "truth.csv", "levels": ["block", "tract"], "categories": ["a", "z"]}
    study |= {"columns": {"z": "b"}, "mocks": ["none"], "replicates": 1}
    study |= {"groupings": {"only a": ["a"]}, "publishes": {"block": ["only a", "Total"]}}
    config = {"study": "mine", "studies": {"mine": study}, "noises": {"none": "exact"}}
    project.run("mocks", config=config)
    results = project.folder / "results/mine"
    mock = load_study(results / "mocks/1/none/study.nc")
    np.testing.assert_array_equal(mock.tables.values[1], [[4, 39, nan, 43], [1, 12, nan, 13]])
    np.testing.assert_array_equal(mock.tables.values[0][1], [nan, nan, 4, 34])
    assert json.loads((results / "ingest.json").read_text())["cells"] == 8

    study["expect"] = {"tract": 3}
    message = project.run("mocks", config=config, succeeds=False)
    assert "expects 3 areas at level tract, but the inputs have 2" in message


def test_a_study_takes_the_options_of_fit_and_each_part_is_a_job(project, split_study):
    project.run("results/mine/parts.json", config=split_study)
    results = project.folder / "results/mine"
    tables = load_study(results / "study.nc").tables
    assert tables.queries.categories == ("a", "b", "c")
    assert tables.bounds[0].at_most.max() == 30
    assert "young,b" in (results / "categories.csv").read_text()
    parts = json.loads((results / "parts.json").read_text())
    assert parts == [{"name": "east", "cells": 60}, {"name": "west", "cells": 120}]

    parts[1]["cells"] = 1_000_000
    (results / "parts.json").write_text(json.dumps(parts))
    plan = project.run("refits", "--dry-run", config=split_study)
    jobs = re.findall(r"rule fit_part:.*?output: (\S+).*?mem_mb=(\d+)", plan, re.DOTALL)
    memory = {file: int(megabytes) for file, megabytes in jobs}
    real = "results/mine/parts/fits/bayes/posterior/{}.nc"
    assert 2 * memory[real.format(1)] < memory[real.format(2)]
    assert len(memory) == 2 * plan.count("rule join_parts:") == 2 * (1 + 2 * 3)
    assert "rule fit_tables:" not in plan
    assert "rule refit_mock:" not in plan


def test_the_papers_part_runs_nothing_of_ours(project):
    files = {file for _, file in project.planned("paper")}
    assert "results/demo/mocks/1/record/bayes_paper.nc" in files
    for ours in ("/bayes/", "/bayes.", "/abs/", "/learn/", "/held_out/", "/published."):
        assert not [file for file in files if ours in file]


def test_a_mistyped_category_is_refused_before_any_job(project):
    config = {"studies": {"demo": {"focus": ["Other houshold"]}}}
    assert "Did you mean 'Other household'?" in project.run(config=config, succeeds=False)
    assert not (project.folder / "results").exists()


def test_a_failed_download_is_explained_in_the_terminal(project):
    (project.folder / "t.csv").write_text("cut sho")
    source = {"urls": ["http://127.0.0.1/never-asked"], "sha256": "0" * 64}
    config = {"mirror": ".", "downloads": {"t.csv": source}}
    message = project.run("results/downloads/t.csv", config=config, succeeds=False)
    assert "Could not get t.csv" in message
    assert "make demo" in message
    assert not list((project.folder / "results/downloads").glob("*"))
