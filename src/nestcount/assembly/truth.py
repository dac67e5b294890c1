"""A study whose truth is a user's own noise-free table."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nestcount.assembly.geography.areas_file import AreasFile, read_areas
from nestcount.assembly.geography.attributes import build_areas, refuse_repeated_rows
from nestcount.assembly.geography.units import Hierarchy, require_nested
from nestcount.assembly.inputs import input_hashes, said_once
from nestcount.assembly.phrases import level_name
from nestcount.study.errors import NestcountError
from nestcount.study.queries import Queries
from nestcount.study.tables import Study, Tables


def read_truth(
    path: Path | pd.DataFrame,
    levels: Sequence[str],
    categories: Sequence[str],
    covariates: Sequence[str] = (),
) -> tuple[Study, NDArray]:
    """A study with every cell present and exact, and its `counts[area, category]`.

    The table is an areas file with a column of counts for each category. `levels` names its
    columns of ids, in any order.
    """
    if not levels:
        raise NestcountError("There are no levels. Name at least one column of area ids.")
    queries = Queries.of(categories)
    file = read_areas(path)
    rows = pd.DataFrame({level_name(level): file.rows[file.column(level)] for level in levels})
    rows = rows[sorted(rows, key=lambda level: -rows[level].nunique())]
    require_nested(file.name, rows)
    refuse_repeated_rows(file.name, rows.iloc[:, 0])
    notes: list[str] = []
    areas, geometry, _ = build_areas(Hierarchy(rows, rows[[]]), file, covariates, {}, notes)

    order = pd.Index(rows.iloc[:, 0]).get_indexer(areas.levels[0].ids)
    counts = np.column_stack([_counts(file, file.column(name)) for name in categories])[order]
    values = tuple(level.sum(queries.answer(counts)).astype(float) for level in areas.levels)
    tables = Tables(areas, queries, values)
    return Study(
        tables, geometry, "exact", said_once(notes, [path]), "", input_hashes([path])
    ), counts


def _counts(file: AreasFile, column: str) -> NDArray:
    values = file.numbers(column)
    whole = values.between(0, np.iinfo(np.int32).max) & (values % 1 == 0)
    for row in values.index[~whole | file.rows[column].str.fullmatch(r"[1-9]\d{0,2}\.000")]:
        raise file.error(row, column, "is not a count. Write a whole number, 0 or more, in digits.")
    return values.to_numpy(dtype=np.int32)
