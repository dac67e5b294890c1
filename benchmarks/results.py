"""Print the CPU seconds of each answer, export and page, for finished fits by category."""

import argparse
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import nestcount
from nestcount.experiments.wording import markdown_table
from nestcount.report import write_report
from nestcount.sampler.segments import DRAWS_PER_SEGMENT
from nestcount.store.checkpoint import Checkpoint
from nestcount.store.posterior import Posterior
from nestcount.store.posterior_writer import write_draws
from nestcount.store.provenance import Origin
from nestcount.study.areas import Areas
from nestcount.study.tables import Study, Tables
from nestcount.validation.checks import predictive_checks

EXPORTED_DRAWS = 100


def tiled_study(study: Study, copies: int) -> Study:
    """Copies of a study with nested levels, side by side. It has no Total row."""
    tables, numbers = study.tables, range(copies)
    nesting = pd.concat(f"{n:05}-" + tables.areas.nesting() for n in numbers)
    root = len(tables.values) - 1
    values = [np.tile(x, (copies, 1)) for x in tables.values[:root]] + [
        tables.values[root] * np.nan
    ]
    bounds = [
        x._replace(area=x.area + n * len(tables.values[x.level]))
        for x in tables.bounds
        if x.level < root
        for n in numbers
    ]
    people, shapes = tables.population, study.geometry
    people = people and people._replace(counts=np.tile(people.counts, (1, copies, 1)))
    if shapes is not None:
        size = shapes.total_bounds[2:] - shapes.total_bounds[:2]
        moved = (shapes.translate(*size * divmod(n, round(copies**0.5))) for n in numbers)
        shapes = pd.concat(moved, ignore_index=True)
    areas = Areas.from_frame(nesting)
    return Study(Tables(areas, tables.queries, tuple(values), (), tuple(bounds), people), shapes)


def write_tiled(fit: Posterior, copies: int, path: Path) -> None:
    origin = Origin(tiled_study(fit.study, copies), fit.settings, {})
    checkpoint = Checkpoint(path.with_suffix(""), {}, fit.settings.chains, origin.grid)
    for chain, segment in np.ndindex(fit.settings.chains, fit.outcome.segments):
        span = slice(segment * DRAWS_PER_SEGMENT, (segment + 1) * DRAWS_PER_SEGMENT)
        draws = {name: one[chain : chain + 1, span, :][0] for name, one in fit.cells.items()}
        draws = {name: np.tile(one, (1, copies, 1)) for name, one in draws.items()}
        draws |= {name: one[chain, span] for name, one in fit.traces.items()}
        checkpoint.save(chain, segment, draws, {})
    write_draws(path, origin, checkpoint, replace(fit.outcome, converged=True))


def steps(result: nestcount.Result, out: Path) -> dict[str, Callable[[], object]]:
    """Those that apply to the fit. As in a fit, the exports and the page follow `estimates`."""
    fit, times = result._posterior, result.variables.get("time")
    found = {"estimates": result.estimates, "whole_numbers": result.whole_numbers}
    if times:
        found["change"] = partial(result.change, times[0], times[-1])
    if fit.risk is not None:
        found["risk"] = result.risk
    elif not times:
        cases = pd.DataFrame(np.random.default_rng(0).binomial(next(result.draws(1)), 0.05))
        cases = cases.set_axis(result.areas.iloc[:, 0]).set_axis(result.categories, axis=1).stack()
        standard = dict.fromkeys(result.categories, 1)
        found["rates"] = partial(result.rates, cases.groupby(level=0).sum())
        found["standardised_ratio"] = partial(result.standardised_ratio, cases)
        found["standardised_rate"] = partial(result.standardised_rate, cases, standard)
    for suffix in [".csv", ".parquet"] + [".gpkg"] * (fit.study.geometry is not None):
        found[f"export {suffix}"] = partial(result.export, out / f"estimates{suffix}")
    for suffix in (".parquet", ".nc"):
        export = partial(result.export_draws, out / f"draws{suffix}", max_draws=EXPORTED_DRAWS)
        found[f"export {EXPORTED_DRAWS} draws {suffix}"] = export
    found["checks and page"] = lambda: write_report(fit, predictive_checks(fit), out / "page.html")
    return found


def measure(path: Path, copies: int, only: list[str]) -> dict[str, str]:
    with TemporaryDirectory() as folder:
        if copies > 1:
            with nestcount.load(path) as result:
                write_tiled(result._posterior, copies, path := Path(folder, "tiled.nc"))
        with nestcount.load(path) as result:
            chains, length, areas, categories = result._posterior.counts.shape
            column = {"Areas": f"{areas:,}", "Categories": categories, "Draws": chains * length}
            for name, step in steps(result, Path(folder)).items():
                if name.startswith(tuple(only)):
                    started = time.process_time()
                    step()
                    column[name] = f"{time.process_time() - started:.2f}"
    return column


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, epilog="The first fit pays for imports.")
    parser.add_argument("fits", nargs="+", metavar="FIT[:COPIES]", help="A folder, tiled if asked.")
    parser.add_argument("--only", nargs="+", default=[""], help="The starts of steps' names.")
    arguments, columns = parser.parse_args(), {}
    warnings.simplefilter("ignore")
    for fit in arguments.fits:
        path, _, copies = fit.partition(":")
        columns[Path(fit).name] = measure(Path(path), int(copies or 1), arguments.only)
    table = pd.DataFrame(columns.values(), list(columns)).T.fillna("")
    print(markdown_table(["CPU seconds", *table], table.reset_index().to_numpy()))
