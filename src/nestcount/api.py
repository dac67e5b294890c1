"""The functions that `nestcount` offers: frames or files in, frames out.

Each imports what it needs when it runs, so that reading a file does not wait for the sampler.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import pandas as pd

from nestcount.fitting import inputs
from nestcount.fitting.inputs import Names, Pairs, Source, Sources, Times
from nestcount.prior.scales import Prior
from nestcount.sampler.settings import Settings

if TYPE_CHECKING:
    from nestcount.fitting.result import Result
    from nestcount.results.flows import FlowResult
    from nestcount.study.tables import Study


def read(
    source: Source,
    *,
    sheet: str | None = None,
    totals: bool = False,
    labels: bool = False,
    column: Pairs | None = None,
) -> pd.DataFrame:
    """Read an agency's export or a plain table as a tidy frame.

    Parameters
    ----------
    source
        A CSV, xlsx, zip or Parquet file, or a frame.
    sheet
        The sheet of a workbook, or the file in a zip, where there are several.
    totals
        Keep the rows of totals, labelled `Total`.
    labels
        Return each label and what it is taken for, instead. Its `attrs["roles"]` gives each
        column's role, and `attrs["variables"]` each variable's values.
    column
        As for `fit`.

    Returns
    -------
    DataFrame
        A column per variable, then `count`, which is missing where the cell was hidden or empty.

    Examples
    --------
    >>> nestcount.read("example/SA1.csv").columns[-1]
    'count'
    """
    from nestcount.readers import read_export

    export = read_export(inputs.source(source), sheet, inputs.pairs(column or {}, "column"))
    if labels:
        from nestcount.assembly.labels.explanation import describe_labels

        frame = describe_labels(export)
    else:
        frame = export.tidy(totals)
    frame.attrs["notes"] = export.notes
    return frame


def fit(
    tables: Sources,
    areas: Sources | None = None,
    *,
    out: str | Path | None = None,
    focus: Names = (),
    covariates: Names = (),
    noise: str | None = None,
    method: str = Settings.method,
    seed: int = Settings.seed,
    max_draws: int = Settings.max_draws,
    cores: int | None = None,
    force: bool = False,
    progress: bool = True,
    sheet: str | None = None,
    where: Pairs | None = None,
    classes: Pairs | None = None,
    weight: str | None = None,
    keep: Names = (),
    drop: Names = (),
    categories: Source | None = None,
    bounds: Source | None = None,
    split_by: str | None = None,
    column: Pairs | None = None,
    time: Times = (),
    population: Source | Result | None = None,
    prior: Prior | None = None,
    dry_run: bool = False,
) -> Result | None:
    """Estimate the counts behind noisy or suppressed tables about one population.

    Parameters
    ----------
    tables
        Exports, plain files or frames, in any order. Their ids show their levels.
    areas
        A boundary file, or a table or frame with a row per finest area and a column per level.
        Several are joined on the ids that they share.
    out
        The folder for the results, where an interrupted fit resumes and one that stopped at a lower
        `max_draws` continues. Without one, the draws stay in a temporary file while in use.
    focus
        Categories, usually rare, that get a regression of their own in `bayes_paper`.
    covariates
        Columns of `areas` that may predict the counts.
    noise
        The noise law, such as `abs`, `round:3` or `threshold:10`. It is needed unless the files
        show which agency made them.
    method
        `bayes`, `bayes_paper`, or a method of `point_estimate`.
    seed
        The same seed gives the same draws.
    max_draws
        The cap on each chain's draws. Sampling stops earlier once it converges.
    cores
        How many chains run at once, by default all that can. It does not change the draws.
    force
        Replace a finished result in `out`, or a checkpoint that cannot be resumed.
    progress
        Print the notes on the input, the time left and the verdict to standard error.
    sheet
        The sheet to read from each workbook, or the file from each zip. It may be a pattern.
    where
        Keep only the rows of `areas` that have these values in these columns.
    classes
        Categorical covariates by name, each from an export that crosses areas with classes.
    weight
        A column of `areas` with each row's size, which guides how a split area's records divide.
    keep, drop
        Shell-style patterns: use only the labels that match `keep`, then set aside the labels and
        the areas' rows that match `drop`.
    categories
        Rows of `label, category`, which say what those published labels include.
    bounds
        Rows of `area, category, at_least, at_most`, which every estimate obeys. Cases, and bounds
        with only an `at_least`, shape the fit but are not stored in it.
    split_by
        A level, or a column of `areas`. Each of its values is fitted on its own, then joined.
    column
        The role of each column that matches a name or pattern: `area`, `name`, `variable`, `time`,
        `count`, `population` or `ignore`.
    time
        The times to use, by default all. `"FILE=2016"`, or a dict from tables' names or
        positions to times, dates a table that does not show its time.
    population
        Those at risk of the events that the tables count: a table, or another fit or its folder.
        The result then has a `risk`.
    prior
        The scales of the default prior.
    dry_run
        Read and check the input, write `categories.csv`, and stop.

    Returns
    -------
    Result
        The fit, whose `converged` says whether to trust it. After a dry run, None.

    Raises
    ------
    NestcountError
        If the input is wrong or ambiguous. The message gives the cause and the remedy.

    Examples
    --------
    >>> tables = ["example/MB.csv", "example/SA1.csv", "example/SA2.csv"]
    >>> rounded = nestcount.fit(tables, "example/boundaries.zip", method="topdown_multipass")
    >>> rounded.levels
    ('MB', 'SA1', 'SA2')
    """
    arguments = dict(locals())
    from nestcount.assembly import assemble

    settings = Settings(
        method,
        noise or "",
        tuple(dict.fromkeys(inputs.names(focus))),
        seed,
        max_draws=max_draws,
        prior=prior or Prior(),
        split_by=split_by or "",
    )
    study = inputs.assembler(assemble, **arguments)
    options = {"cores": cores, "progress": progress, "force": force, "dry_run": dry_run}
    return _fit(study, settings, out, categories_file=categories, **options)


def fit_flows(
    tables: Sources,
    areas: Sources | None = None,
    *,
    out: str | Path | None = None,
    origin: Pairs | None = None,
    noise: str | None = None,
    seed: int = Settings.seed,
    max_draws: int = Settings.max_draws,
    cores: int | None = None,
    force: bool = False,
    progress: bool = True,
    sheet: str | None = None,
    where: Pairs | None = None,
    keep: Names = (),
    drop: Names = (),
    bounds: Source | None = None,
    column: Pairs | None = None,
    dry_run: bool = False,
) -> FlowResult | None:
    """Estimate the flows between places behind noisy tables of them.

    Parameters
    ----------
    tables
        Matrices or lists of flows, at any mix of levels, with any totals.
    origin
        For each table that does not show which side is the origin, by its file's name or its
        position from 0: `rows`, `columns` or a column's heading.
    keep
        The one label to fit, where a table also divides its flows by something else.
    drop
        Shell-style patterns for places whose cells are set aside. `Total` sets aside the totals.
    bounds
        Rows of `origin, destination, at_least, at_most`, which every draw obeys.
    column
        As for `fit`, with the roles `origin` and `destination` too.
    areas, out, noise, seed, max_draws, cores, force, progress, sheet, where, dry_run
        As for `fit`.

    Returns
    -------
    FlowResult
        The fit. After a dry run, None.

    Examples
    --------
    >>> import pandas as pd
    >>> trips = pd.DataFrame({"origin": [*"aab"], "destination": [*"abb"], "count": [9, 4, 7]})
    >>> nestcount.fit_flows(trips, noise="abs", dry_run=True)
    """
    arguments = dict(locals())
    from nestcount.assembly.flows.pipeline import assemble_flows
    from nestcount.prior.flow.state import FLOW_WARMUP

    settings = Settings(noise=noise or "", seed=seed, max_draws=max_draws, warmup=FLOW_WARMUP)
    study = inputs.assembler(assemble_flows, **arguments)
    return _fit(study, settings, out, cores=cores, progress=progress, force=force, dry_run=dry_run)


def load(path: str | Path) -> Result | FlowResult:
    """Open a finished fit. It warns if the fit did not converge.

    Parameters
    ----------
    path
        The fit's folder, or its `posterior.nc` wherever that has been moved.

    Returns
    -------
    Result or FlowResult
        It reads the draws from the file as they are needed.

    Examples
    --------
    >>> nestcount.load("fit").categories[0]
    'One family household'
    """
    from nestcount.study.errors import caution

    result = _open(path)
    if (outcome := result._posterior.outcome) and not outcome.converged:
        caution(f"The fit in {path} has not converged. {outcome.advice}")
    return result


def point_estimate(
    tables: Sources,
    areas: Sources | None = None,
    *,
    method: str = "topdown_multipass",
    noise: str | None = None,
    zeros: str | None = None,
    passes: Sequence[Sequence[str]] | None = None,
    structural_zeros: pd.DataFrame | Sequence[tuple[str, str]] | None = None,
    sheet: str | None = None,
    where: Pairs | None = None,
    weight: str | None = None,
    keep: Names = (),
    drop: Names = (),
    categories: Source | None = None,
    bounds: Source | None = None,
    split_by: str | None = None,
    column: Pairs | None = None,
    time: Times = (),
    population: Source | Result | None = None,
) -> pd.DataFrame:
    """Make one table that adds up, by TopDown, least squares or raking.

    Parameters
    ----------
    tables, areas, sheet, where, weight, keep, drop, categories, bounds, split_by, column, time, \
population
        As for `fit`.
    method
        `topdown_multipass` and `topdown_basic` give non-negative integers, `least_squares` reals
        with intervals, and `nonnegative_least_squares`, `raking` and `empirical_bayes` reals.
    noise
        The noise law, whose variances weight the cells. Cells that it calls `exact` are invariants.
    zeros
        Take a 0 that may be suppressed at `face` value, or as a more `uncertain` measurement.
    passes
        For `topdown_multipass`, the categories and totals that each pass settles.
    structural_zeros
        Cells known to be empty, as pairs of an area's id and a category; ids are of one level.

    Returns
    -------
    DataFrame
        The columns of `estimates.csv`, with the estimate in `mean`.

    Examples
    --------
    >>> import pandas as pd
    >>> blocks = pd.DataFrame({"block": ["a", "b"], "homes": [-2, 13]})
    >>> tracts = pd.DataFrame({"tract": ["t"], "homes": [10]})
    >>> areas = pd.DataFrame({"block": ["a", "b"], "tract": ["t", "t"]})
    >>> table = nestcount.point_estimate([blocks, tracts], areas, noise="gaussian:2;tract/*=exact")
    >>> table.query("category == 'homes'")["mean"].tolist()
    [0.0, 10.0, 10.0]
    """
    arguments = dict(locals())
    from nestcount.assembly import assemble
    from nestcount.fitting.fit import estimate_table

    study = inputs.assembler(assemble, **arguments)
    settings = Settings(method, noise or "", split_by=split_by or "")
    options: dict[str, Any] = {"passes": passes} | ({} if zeros is None else {"zeros": zeros})
    return estimate_table(study, settings, structural_zeros, **options)


def _fit(
    study: Callable[[], Study], settings: Settings, out: str | Path | None, **options: Any
) -> Any:
    """Without `out`, a temporary folder lasts for as long as its result is in use."""
    from nestcount.fitting.fit import fit_folder

    with ExitStack() as held:
        folder = Path(held.enter_context(TemporaryDirectory("-nestcount")) if out is None else out)
        fit_folder(study, settings, folder, temporary=out is None, **options)
        if options["dry_run"]:
            return None
        result = _open(folder)
        if out is None:
            held.callback(result._posterior.close)
            weakref.finalize(result, held.pop_all().close)
    return result


def _open(path: str | Path) -> Result | FlowResult:
    from nestcount.store.folder import posterior_in
    from nestcount.store.posterior import Posterior

    with Posterior(posterior_in(path)) as stored:
        if stored.holds_flows:
            from nestcount.results.flows import FlowResult

            return FlowResult(stored.path)
    from nestcount.fitting.result import Result

    return Result(stored.path)
