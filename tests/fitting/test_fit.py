"""Tables of every shape fit, from frames, and the result says which model they got."""

import gc
import tempfile

import numpy as np
import pandas as pd
import pytest
from command_line import RESULT_FILES, contents
from trees import blank_tables, tree

import nestcount
from nestcount.fitting.fit import prepare
from nestcount.noise.spec import parse_law
from nestcount.sampler.settings import Settings
from nestcount.study.tables import Study

LEVELS = ["block", "ward", "town", "county", "state"]


def made_up(blocks=48, rates=(20, 6, 1), levels=3, totals=True, located=True, noise="abs"):
    """Published tables, areas and true counts. Each area above the blocks has three children."""
    rng = np.random.default_rng(0)
    areas = pd.DataFrame(
        {
            name: [f"{name[0]}{n // 3**depth:03}" for n in range(blocks)]
            for depth, name in enumerate(LEVELS[:levels])
        }
    )
    if located:
        areas["lon"], areas["lat"] = rng.random((2, blocks)) / 10
    areas["slope"], areas["zone"] = rng.normal(size=blocks), rng.choice(["hill", "vale"], blocks)
    busy = np.exp(0.5 * areas["slope"].to_numpy())
    true = pd.DataFrame(rng.poisson(np.outer(busy, rates)), areas["block"]).add_prefix("kind ")
    shown = true.assign(Total=true.sum(axis=1)) if totals else true
    tables = []
    for level in LEVELS[:levels]:
        sums = shown.groupby(areas[level].to_numpy()).sum().rename_axis(level)
        noisy = parse_law(noise).simulate(sums.to_numpy(), rng)
        table = pd.DataFrame(np.where(np.isfinite(noisy), noisy, np.nan), sums.index, sums.columns)
        tables.append(table.reset_index())
    return tables, areas, true


SHAPES = {
    "no coordinates": ({"located": False}, {}),
    "no totals": ({"totals": False}, {"focus": "kind 2"}),
    "one category": ({"rates": [4], "totals": False}, {}),
    "one category as the focus": ({"rates": [4]}, {"focus": "kind 0"}),
    "a hundred categories": ({"rates": np.geomspace(10, 0.02, 100)}, {}),
    "empty categories": ({"rates": [20, 0, 3, 0]}, {"focus": "kind 1"}),
    "nothing anywhere": ({"rates": [0, 0]}, {}),
    "every category a focus": ({}, {"focus": ["kind 2", "kind 1", "kind 0"]}),
    "one level": ({"levels": 1}, {}),
    "two levels": ({"levels": 2}, {}),
    "five levels": ({"levels": 5, "blocks": 162}, {}),
    "two blocks": ({"levels": 2, "blocks": 2}, {}),
    "large counts": ({"rates": [40_000, 500, 2], "blocks": 4}, {}),
    "covariates": ({}, {"covariates": ["slope", "zone"], "focus": "kind 2"}),
    "the paper's prior": ({}, {"method": "bayes_paper", "focus": "kind 2"}),
    "negative values": ({"noise": "gaussian:2"}, {"noise": "gaussian:2"}),
    "rounding": ({"noise": "round:5"}, {"noise": "round:5"}),
    "a learned law": ({}, {"noise": "learn"}),
}


@pytest.mark.parametrize(("shape", "options"), SHAPES.values(), ids=SHAPES)
def test_intervals_cover_the_counts_whatever_the_tables_shape(tmp_path, shape, options):
    tables, areas, true = made_up(**shape)
    options = {"noise": "abs"} | options
    result = nestcount.fit(tables, areas, out=tmp_path, max_draws=50, progress=False, **options)
    assert set(contents(tmp_path)) == RESULT_FILES
    assert result.levels == tuple(LEVELS[: len(tables)])
    cells = result.estimates("block", list(true)).set_index(["area", "category"])
    counts = true.stack().reindex(cells.index)
    covered = counts.between(cells["lower"], cells["upper"])
    assert covered.mean() >= 0.95 - 3 * np.sqrt(0.95 * 0.05 / len(cells))
    assert np.sqrt(((cells["mean"] - counts) ** 2).mean()) < 3  # The noise has an sd near 2.


def test_a_fit_without_a_folder_is_quiet_and_leaves_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    tables, areas, _ = made_up()
    result = nestcount.fit(tables, areas, noise="abs", method="topdown_basic", progress=False)
    assert next(result.draws()).shape == (48, 3)
    assert capsys.readouterr() == ("", "")
    del result
    gc.collect()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("function", [nestcount.fit, nestcount.point_estimate])
def test_no_law_is_assumed_for_plain_tables(function):
    with pytest.raises(nestcount.NestcountError, match="--noise"):
        function(*made_up()[:2])


def test_each_note_is_said_once():
    study = Study(blank_tables(tree([0, 0, 1]), 2), notes=("This.", "That.", "This."))
    assert prepare(lambda: study, Settings(noise="abs"))[0].notes == ("This.", "That.")


def test_a_point_method_serves_an_agency_whose_law_must_be_learned():
    study = Study(blank_tables(tree([0, 0, 1]), 2), noise="learn")
    assert "a typical law" in prepare(lambda: study, Settings("raking", ""))[0].notes[0]
    assert prepare(lambda: study, Settings("bayes", ""))[0].notes == ()


def test_a_structural_zero_empties_every_block_of_its_area():
    tables, areas, _ = made_up()
    table = nestcount.point_estimate(
        tables, areas, noise="abs", structural_zeros=[("w001", "kind 1")]
    )
    blocks = table.query("level == 'block' and category == 'kind 1'").set_index("area")["mean"]
    assert list(blocks["b002":"b006"] == 0) == [False, True, True, True, False]
