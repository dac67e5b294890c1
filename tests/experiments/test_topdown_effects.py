import numpy as np
import pandas as pd
import pytest
from trees import blank_tables, tree

from nestcount.experiments.figures.methods import draw_topdown_effects
from nestcount.experiments.tables import topdown_table
from nestcount.experiments.topdown_effects import topdown_effects
from nestcount.study.errors import NestcountError
from nestcount.validation.scoring import select

TABLES = blank_tables(tree(np.arange(60) // 6), 4)
DESIGN = {
    "subtract": {"c0": "c2", "c1": "c3"},
    "subtotals": {"adult": ["c2", "c3"], "child": ["c0", "c1"]},
    "scales": [0.1, 3],
    "replicates": 2,
}
# Everyone, then the adults among them. Every second block is empty.
COUNTS = np.tile([[0, 0, 0, 0], [70, 60, 40, 30]], (30, 1))


@pytest.fixture(scope="module")
def effects():
    return topdown_effects(TABLES, COUNTS, **DESIGN)


def test_without_noise_every_variant_finds_the_truth(effects):
    quiet = select(effects, scale=0.1)
    assert len(quiet[["least_squares", "rounder"]].drop_duplicates()) == 3
    assert (quiet["value"] == 0).all()


def test_totals_are_of_exclusive_cells_and_the_empty_gain_what_the_rest_lose(effects):
    biases = select(effects, scale=3, level="block", cells="total", metric="bias")
    by_size = biases.groupby("true_count")["value"].mean()
    assert set(by_size.index) == {"all", "0", "100 or more"}
    assert by_size["100 or more"] < 0 < by_size["0"]
    detail = select(effects, level="block", cells="detail")
    assert set(detail["true_count"]) == {"all", "0", "10 to 99"}


def test_the_figure_and_table_come_from_the_saved_file(effects, tmp_path):
    effects.to_csv(tmp_path / "effects.csv", index=False)
    saved = pd.read_csv(tmp_path / "effects.csv")
    draw_topdown_effects(saved, tmp_path / "effects.png")
    assert (tmp_path / "effects.png").read_bytes().startswith(b"\x89PNG")
    cell = {"level": "block", "cells": "total", "true_count": "0", "metric": "bias"}
    bias = select(effects, scale=3, least_squares="one_pass", **cell)["value"].mean()
    assert f"of 0 | One pass, basic rounder | 0.00 | {bias:.2f} ±" in topdown_table(saved)


def test_a_part_larger_than_its_whole_is_refused():
    with pytest.raises(NestcountError, match="block '000001', 'c0' is less than 'c2'"):
        topdown_effects(TABLES, COUNTS[:, ::-1], **DESIGN)
