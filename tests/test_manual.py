"""The tutorial, the reference and the docstrings' examples run as they are written."""

import doctest
import inspect
import re
import shlex
from functools import wraps
from pathlib import Path

import geopandas as gpd
import matplotlib
import numpy as np
import pandas as pd
import pytest
import typer
from command_line import run
from manual_pages import DOCS, code_blocks

import nestcount
from nestcount.cli import NOT_CONVERGED, app
from nestcount.fitting.fit import METHODS
from nestcount.noise.spec import _BUILDERS

MEMBERS = {
    name: member
    for kind in reversed(nestcount.Result.__mro__)
    for name, member in vars(kind).items()
    if not name.startswith("_")
}


def run_blocks(page, statuses=(0,)):
    names = {}
    for language, code in code_blocks(page):
        if language == "python":
            exec(code, names)
        else:
            assert not set(code) & set("\\'$%"), "Not every shell would run this."
            program, *arguments = shlex.split(code)
            done = run(*arguments)
            assert (program, done.exit_code in statuses) == ("nestcount", True), done.stderr
    return names


@pytest.fixture
def few_draws(monkeypatch):
    fit = nestcount.fit

    @wraps(fit)
    def fit_briefly(*arguments, **options):
        return fit(*arguments, **options | {"max_draws": 25})

    monkeypatch.setattr(nestcount, "fit", fit_briefly)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")


def test_the_tutorial_goes_from_tables_to_a_map_of_rates(few_draws):
    names = run_blocks("tutorial.md", (0, NOT_CONVERGED))
    assert len(names["result"].categories) == 9
    assert {"coverage", "held_out_rmse"} <= set(pd.read_csv("fit/validation.csv")["metric"])
    for picture in (DOCS / "images").iterdir():
        assert Path(picture.name.removeprefix("tutorial-")).exists()
    assert list(names["deaths"].variables["time"]) == ["2021", "2022", "2023"]
    assert len(names["change"]) == len(names["result"].areas)
    assert gpd.read_file("ratios.gpkg").geometry.notna().sum() == len(names["ratios"])
    sums = names["rare"].groupby("level")[["published", "mean"]].sum()
    np.testing.assert_allclose(sums["mean"], sums["mean"]["SA2"])
    assert sums["published"]["MB"] < 0.8 * sums["mean"]["MB"]

    opened = run_blocks("reference.md")
    np.testing.assert_array_equal(opened["fit"].posterior["counts"], opened["counts"])
    totals = names["result"].estimates("SA2", "Total")["mean"]
    np.testing.assert_allclose(opened["counts"].sum(["area", "category"]).mean(), totals.sum())


@pytest.mark.verify
def test_the_tutorial_converges_and_finds_what_it_says():
    names = run_blocks("tutorial.md")
    assert all(names[fit].converged for fit in ("result", "deaths", "households"))
    east = names["result"].shapes("SA1").representative_point().x.rank(pct=True)
    crude, rates, ratios = (names[n].set_index("area") for n in ("crude", "rates", "ratios"))
    coast = east.index[east < 0.2]
    assert crude["mean"][coast].median() > 1.2 * crude["mean"].median()
    assert rates["mean"][coast].median() < 1.1 * rates["mean"].median()
    assert (east[ratios["p_exceeds"].nlargest(3).index] > 0.8).all()
    change = names["change"].set_index("area")["mean"]
    raised = east.nlargest(6).index
    assert change[raised].median() > change.drop(raised).quantile(0.75)
    scores = pd.read_csv("fit/validation.csv").query("level == 'SA1' and category == 'all'")
    scores = scores.set_index(["metric", "method"])["value"]
    assert scores["coverage", "bayes"] > 0.9
    assert scores["rmse", "bayes"] < 1.05 * scores["rmse", "raking"]


def test_the_examples_in_the_docstrings(few_draws):
    names, runner = {}, doctest.DocTestRunner()
    public = [getattr(nestcount, name) for name in nestcount.__all__]
    for thing in [nestcount, *public, *filter(callable, MEMBERS.values())]:
        examples = doctest.DocTestParser().get_doctest(thing.__doc__ or "", names, "", "", 0)
        runner.run(examples, clear_globs=False)
        names = examples.globs
    assert runner.tries > 20
    assert runner.failures == 0


def test_the_reference_names_the_whole_interface():
    commands = typer.main.get_command(app).commands
    names = [
        *(f"nestcount {name}" for name in commands),
        *(o for c in commands.values() for p in c.params for o in p.opts if o.startswith("--")),
        *(f"`{name}" for name in [*nestcount.__all__, *METHODS]),
        *(f"`{name}" for name in MEMBERS),
        *(name.replace("_", "-") for name in inspect.signature(nestcount.fit).parameters),
    ]
    text = (DOCS / "reference.md").read_text(encoding="utf-8")
    assert [name for name in names if name not in text] == []
    laws = (DOCS / "noise.md").read_text(encoding="utf-8")
    assert [name for name in _BUILDERS if f"`{name}" not in laws] == []


def test_the_help_names_every_method():
    assert [name for name in METHODS if name not in run("fit", "--help").stdout] == []


def test_the_manual_gives_only_options_that_its_commands_have():
    commands = typer.main.get_command(app).commands
    lines = [
        shlex.split(line, comments=True)[1:]
        for page in [DOCS.parent / "README.md", *DOCS.rglob("*.md")]
        for language, code in code_blocks(page)
        for line in code.splitlines()
        if language == "sh" and line.startswith("nestcount ")
    ]
    assert len(lines) > 20
    for name, *words in lines:
        options = {option for parameter in commands[name].params for option in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= options


def test_the_bibliography_has_every_work_that_is_cited():
    files = [*DOCS.rglob("*.md"), *Path(nestcount.__file__).parent.rglob("*.py")]
    text = " ".join(" ".join(file.read_text("utf-8").split()) for file in files)
    cited = set(re.findall(r"([A-Z][\w-]+(?: and [A-Z]\w+| et al\.)) \(?(\d{4})\)", text))
    listed = (DOCS / "bibliography.md").read_text("utf-8")
    assert len(cited) > 10
    assert [work for work in cited if "{} ({})".format(*work) not in listed] == []
