"""A configured study: holding it to what the config expects, and laying out a truth's tables."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nestcount.store.netcdf import save_study
from nestcount.study.errors import NestcountError
from nestcount.study.queries import TOTAL, Queries
from nestcount.study.tables import Study, Tables


def accept_study(study: Study, expected: Mapping[str, Any], path: str, summary: str) -> None:
    """Save a study that is what the config expects, with a summary of what was read."""
    _check(study, expected)
    save_study(study, path)
    _write_summary(study, Path(summary))


def _check(study: Study, expected: Mapping[str, Any]) -> None:
    """Refuse a study that lacks a configured name, or has other numbers of areas."""
    areas, queries = study.tables.areas, study.tables.queries
    for category in [*expected.get("focus", ()), *expected.get("categories", ())]:
        queries.index(category)
    for name, wanted in expected.get("expect", {}).items():
        found = len(areas.levels[areas.index(name)])
        if found != wanted:
            raise NestcountError(
                f"The config expects {wanted:,} areas at level {name}, but the inputs have "
                f"{found:,}. Check the boundary file and `where`, or correct `expect`."
            )


def _write_summary(study: Study, path: Path) -> None:
    """Later jobs size their memory and run time by `cells`."""
    areas, categories = study.tables.areas, study.tables.queries.categories
    summary = {
        "areas": {level.name: len(level) for level in areas.levels[:-1]},
        "categories": categories,
        "cells": len(areas) * len(categories),
        "notes": study.notes,
        "input_hashes": dict(study.input_hashes),
    }
    path.write_text(json.dumps(summary, indent=2), encoding="utf-8")


def lay_out(
    study: Study,
    counts: NDArray,
    categories: Sequence[str],
    groupings: Mapping[str, Sequence[str]] | None = None,
    publishes: Mapping[str, Sequence[str]] | None = None,
) -> Study:
    """Name the columns of `counts`, add sums of them, and keep what each level publishes.

    A level that `publishes` leaves out has every category and the Total.
    """
    areas, queries = study.tables.areas, Queries.of(categories, groupings)
    chosen = {areas.index(level): labels for level, labels in (publishes or {}).items()}
    values = []
    for number, level in enumerate(areas.levels):
        shown = [queries.index(label) for label in chosen.get(number, [*categories, TOTAL])]
        sums = level.sum(queries.answer(counts))
        values.append(np.where(np.isin(np.arange(len(queries)), shown), sums, np.nan))
    return replace(study, tables=Tables(areas, queries, tuple(values)))
