"""Reports of made-up fits, so that the page can be tested without sampling."""

from dataclasses import replace

import numpy as np
import shapely
from geopandas import GeoSeries
from trees import blank_tables, tree

from nestcount.data.queries import Queries
from nestcount.data.study import Study
from nestcount.io.checkpoint import Checkpoint
from nestcount.io.estimates import estimates
from nestcount.io.posterior import Posterior
from nestcount.io.posterior_writer import Origin, write_draws
from nestcount.report.page import write_report
from nestcount.sampler.outcome import LevelDiagnostic, Outcome, ParameterDiagnostic
from nestcount.sampler.settings import Settings
from nestcount.sampler.store import DRAWS_PER_SEGMENT

CONVERGED = Outcome(
    segments=1,
    converged=True,
    verdict="All is well.",
    parameters=(ParameterDiagnostic("spread", 1.002, 900),),
    levels=(LevelDiagnostic("block", 18, 18, 800),),
    labels={},
    model=("Counts vary about a common mean.",),
)
COUNTS = np.column_stack([10 * np.arange(1, 10), [1, 0, 0, 0, 2, 0, 0, 0, 7]])


def town(categories=("common", "rare"), xy=None, **fields):
    """Nine 1 km squares, numbered in rows from the south-west, with a row to each parent.

    The tables show `COUNTS`, except that counts below 3 are published as 0.
    """
    row, column = np.divmod(np.arange(9), 3)
    like = replace(blank_tables(tree(row, xy=xy), 2), queries=Queries.of(categories))
    tables = like.with_values(np.where(true < 3, 0, true) for true in like.answers(COUNTS))
    x, y = 500_000 + 1000 * column, 6_000_000 + 1000 * row
    squares = GeoSeries(shapely.box(x, y, x + 1000, y + 1000), crs=32750)
    return Study(tables, **{"geometry": squares} | fields)


def made_up_fit(folder, study, counts=COUNTS, outcome=CONVERGED, **settings):
    """One chain of `counts`, plus 1 in every cell in a fifth of its draws."""
    extra = np.arange(DRAWS_PER_SEGMENT) % 5 == 0
    checkpoint = Checkpoint(folder / "checkpoint", {}, (1, *counts.shape))
    checkpoint.save(0, 0, (counts + extra[:, None, None]).astype(np.int32), {}, {})
    origin = Origin(study, Settings(chains=1, **settings), {})
    write_draws(folder / "posterior.nc", origin, checkpoint, outcome)
    return Posterior(folder / "posterior.nc")


def report_of(posterior, checks=None):
    path = posterior.path.with_name("report.html")
    write_report(posterior, estimates(posterior), checks, path)
    return path
