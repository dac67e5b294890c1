"""What Snakemake would redo after each kind of change to a finished run."""

import re
from contextlib import contextmanager

import pytest

FITS = {"fit_tables", "refit_mock", "fit_held_out"}
SUMMARIES = {"pool_metrics", "draw_calibration", "draw_race", "tabulate_paper"}


@pytest.fixture(scope="module")
def finished(new_project, tmp_path_factory):
    """Stand-ins for the demo's outputs, which Snakemake records as if it had made them."""
    project = new_project(tmp_path_factory.mktemp("finished"), with_source=True)
    project.first_plan = project.run("--dry-run")
    for line in re.findall(r"    (?:output|benchmark): (.*)", project.first_plan):
        for name in line.split(", "):
            (project.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (project.folder / name).write_text('{"cells": 1000000}')
    project.run("--touch", "--forceall")
    return project


@contextmanager
def edited(project, name):
    path = project.folder / "src/nestcount" / name
    original = path.read_bytes()
    path.write_bytes(original + b"\n")
    try:
        yield
    finally:
        path.write_bytes(original)


def rules(jobs):
    return {rule for rule, _ in jobs}


def test_a_second_run_does_nothing(finished):
    assert "Nothing to be done" in finished.run()


def test_editing_figure_code_redraws_only_those_figures(finished):
    template = "report/templates/counts.html"
    with edited(finished, "experiments/figures/race.py"), edited(finished, template):
        assert rules(finished.planned()) == {"draw_calibration", "draw_race", "write_report"}


def test_editing_figure_settings_redraws_only_those_figures(finished):
    config = {"studies": {"demo": {"window": [131, -34.1, 131.1, -34]}}}
    assert rules(finished.planned(config=config)) == {"draw_fit"}


def test_adding_a_replicate_runs_only_it_and_the_summaries(finished):
    jobs = finished.planned(config={"studies": {"demo": {"replicates": 2}}})
    assert rules(jobs) >= {"draw_truth", "make_mock", "refit_mock", "run_rivals", *SUMMARIES}
    assert all(re.search("/(mocks|truths)/2", file) for rule, file in jobs if rule not in SUMMARIES)


@pytest.fixture(scope="module")
def after_editing_the_sampler(finished):
    with edited(finished, "sampler/run.py"):
        return finished.run("--dry-run")


def test_editing_the_sampler_refits(after_editing_the_sampler):
    redone = set(re.findall(r"rule (\w+):", after_editing_the_sampler))
    assert redone >= FITS
    assert not redone & {"generate_city", "ingest_tables"}


def test_editing_topdown_redoes_the_rivals_and_no_fit(finished):
    with edited(finished, "estimators/topdown.py"):
        redone = rules(finished.planned())
    assert "run_rivals" in redone
    assert not redone & FITS


def test_changing_a_mocks_noise_leaves_the_real_fit_and_other_mocks_alone(finished):
    jobs = finished.planned(config={"noises": {"record": "minimal:sigma=1"}})
    assert rules(jobs) >= {"make_mock", "refit_mock", *SUMMARIES}
    assert all("/mocks/1/record/" in file for rule, file in jobs if rule not in SUMMARIES)


def test_a_larger_study_asks_for_more_memory(finished, after_editing_the_sampler):
    before, after = (
        int(re.search(r"rule fit_tables:.*?mem_mb=(\d+)", plan, re.DOTALL)[1])
        for plan in (finished.first_plan, after_editing_the_sampler)
    )
    assert after > 2 * before
