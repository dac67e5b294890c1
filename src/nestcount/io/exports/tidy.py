"""Write a table as tidy CSV, which `read_export` reads back."""

from typing import TextIO

import numpy as np

from nestcount.data.tables import HIDDEN
from nestcount.io.exports.export import COUNT, Export
from nestcount.io.exports.words import guard_formula

_BATCH = 200_000


def write_tidy(export: Export, stream: TextIO, totals: bool = False) -> None:
    """A column per variable, then `count`: empty if unknown, "np" if the agency withheld it."""
    cells = export.select(totals)
    cells = cells.assign(
        **{name: cells[name].cat.rename_categories(guard_formula) for name in export.variables}
    )
    cells.head(0).rename(columns=guard_formula).to_csv(stream, index=False, lineterminator="\n")
    for start in range(0, len(cells), _BATCH):
        batch = cells.iloc[start : start + _BATCH]
        counts = batch[COUNT].to_numpy()
        text = np.where(np.isfinite(counts), counts, 0).astype(np.int64).astype(object)
        text[np.isnan(counts)] = ""
        text[counts == HIDDEN] = "np"
        batch.assign(**{COUNT: text}).to_csv(stream, header=False, index=False, lineterminator="\n")
