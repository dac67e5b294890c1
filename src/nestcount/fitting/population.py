"""A stored fit as the population of another."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nestcount.results.withholding import withholding
from nestcount.store.folder import posterior_in
from nestcount.store.posterior import Posterior
from nestcount.study.errors import NestcountError
from nestcount.study.tables import Study
from nestcount.study.variables import Population

# So many of its draws carry its uncertainty.
DRAWS = 40
# A population is shown beside its risk, so a withheld count becomes the middle of a band this wide.
_BAND = 10


def population_source(path: Path) -> Path | Study:
    """A table stays a path, for the readers."""
    return population_study(path) if path.is_dir() or path.suffix == ".nc" else path


def population_study(path: Path) -> Study:
    """A stored fit's study, with some of its draws as the population, and notes for the new fit."""
    with Posterior(posterior_in(path)) as stored:
        if stored.holds_flows:
            raise NestcountError(f"{path} is a fit of flows, which cannot be a population.")
        counts = np.concatenate([x for _, x in stored.batches(DRAWS)]).clip(min=0).astype(float)
        notes = []
        if stored.outcome is None:
            notes.append("The population is a point estimate, so it is taken as known.")
        elif not stored.outcome.converged:
            notes.append("The population's fit has NOT CONVERGED, so the risks may be off too.")
        if withholding(stored).count:
            _blur_withheld(counts, stored)
            notes.append(f"The population's withheld counts are used to within {_BAND // 2}.")
        tables = replace(stored.tables, population=Population(counts, np.arange(counts.shape[2])))
        return replace(stored.study, tables=tables, notes=tuple(notes))


def _blur_withheld(counts: NDArray, stored: Posterior) -> None:
    levels, queries = stored.tables.areas.levels, stored.tables.queries
    for level, withheld in reversed(list(zip(levels, withholding(stored).cells, strict=True))):
        for area, query in np.argwhere(withheld)[::-1]:
            units = level.members[[area]].indices
            cells = np.s_[:, units[:, None], queries.categories_of(query)]
            if total := counts[cells].sum() / len(counts):
                counts[cells] *= (total // _BAND + 0.5) * _BAND / total
