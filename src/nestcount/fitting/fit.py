"""A fit from top to bottom, for tables and flows alike: from the input to a folder of results."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from filecmp import cmp
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from nestcount.assembly.labels.published import UnrelatedLabels, categories_frame
from nestcount.estimators.methods import METHODS as POINT_METHODS
from nestcount.fitting.parts import estimate_parts
from nestcount.fitting.run import Run, Standing, complete, cores_to_use, say, standing
from nestcount.noise.spec import parse_noise
from nestcount.prior.scales import Prior
from nestcount.results.estimates import estimates, point_estimates
from nestcount.results.flows import all_flows, describe_flows, describe_left_out
from nestcount.results.selection import choose_cells
from nestcount.results.stored_fit import describe_tables, verdict
from nestcount.sampler.segments import DRAWS_PER_SEGMENT
from nestcount.sampler.settings import SAMPLERS, Settings
from nestcount.store import folder as files
from nestcount.store.posterior import Posterior
from nestcount.store.provenance import Origin, differences
from nestcount.store.table_files import write_csv, write_table
from nestcount.study.errors import NestcountError, unknown_name
from nestcount.study.flows import FlowTables
from nestcount.study.tables import Study

METHODS = (*SAMPLERS, *POINT_METHODS)


def fit_folder(
    assemble: Callable[[], Study],
    settings: Settings,
    folder: Path,
    *,
    cores: int | None = None,
    progress: bool = True,
    force: bool = False,
    dry_run: bool = False,
    temporary: bool = False,
    categories_file: object = None,
) -> None:
    """Fit the study that `assemble` makes, and write the results to `folder`.

    A `temporary` folder gets only the posterior. `categories_file` is what the user gave as
    `--categories`, which is never overwritten.
    """
    run = Run(cores_to_use(cores), progress, force, files.summary_files(folder))
    try:
        study, settings = prepare(assemble, settings)
    except UnrelatedLabels as error:
        where = "The frame to fill in is this error's `template`."
        if not temporary:
            where = f"The file to fill in is {_offer(error.template, folder, categories_file)}."
        raise UnrelatedLabels(f"{error} {where}", error.template) from None
    origin, path = Origin.of(study, settings), folder / files.POSTERIOR
    flows = isinstance(study.tables, FlowTables)

    with ExitStack() as held:
        if not temporary:
            held.enter_context(files.locked(folder))
        found = _claim(folder, origin, force)
        run.say(_describe_input(study, settings))
        if not dry_run:
            complete(origin, path, found, run)
        if not (temporary or flows):
            labels = categories_frame(study.labels)
            _write_categories(labels, folder / files.CATEGORIES, categories_file)
        if dry_run:
            return
        posterior = held.enter_context(Posterior(path))
        if not temporary:
            run.say("Summarising the results.")
            (_report_flows if flows else _report)(posterior, folder, run)
        run.say(verdict(posterior))


def estimate_table(
    assemble: Callable[[], Study], settings: Settings, structural_zeros: Any, **options: Any
) -> pd.DataFrame:
    """A point estimate that is not stored, with the further options of its method."""
    if settings.method not in POINT_METHODS:
        raise unknown_name("point estimator", settings.method, POINT_METHODS)
    study, settings = prepare(assemble, settings)
    say(_describe_input(study, settings))
    empty = None if structural_zeros is None else choose_cells(study.tables, structural_zeros)
    point = estimate_parts(study, settings, empty, **options)
    return point_estimates(study.tables, point.counts, point.sd, settings.noise)


def prepare(assemble: Callable[[], Study], settings: Settings) -> tuple[Study, Settings]:
    """The study, and the settings with its law. Mistakes are refused as early as they can show."""
    _check(settings)
    study = assemble()
    noise, notes = settings.noise or study.noise, list(dict.fromkeys(study.notes))
    if not noise:
        raise NestcountError("The tables do not show their noise law. Name it with --noise.")
    law, categories = parse_noise(noise), study.tables.queries.categories
    law.laws(study.tables)
    # A category may be named by any published label that holds it alone.
    alone = {label: own[0] for label, own in study.labels.items() if len(own) == 1}
    focus = tuple(name if name in categories else alone.get(name, name) for name in settings.focus)
    for name in set(focus) - set(categories):
        raise unknown_name("focus category", name, categories)
    if law.learn and settings.method not in SAMPLERS:
        notes.append(
            f"{settings.method} cannot learn the agency's noise law, so it weights the cells by a "
            "typical law of that kind."
        )
    return replace(study, notes=tuple(notes)), replace(settings, noise=noise, focus=focus)


def _describe_input(study: Study, settings: Settings) -> str:
    tables = study.tables
    sizes = describe_flows(tables) if isinstance(tables, FlowTables) else describe_tables(tables)
    notes = (f"Note: {note}" for note in study.notes)
    return "\n".join([sizes, *notes, f"Method: {settings.method}. Noise: {settings.noise}."])


def _check(settings: Settings) -> None:
    method = settings.method
    if method not in METHODS:
        raise unknown_name("method", method, METHODS)
    if not 0 <= settings.seed < 2**63:
        raise NestcountError("The seed must be a whole number from 0 to 2**63 - 1.")
    if settings.max_draws < DRAWS_PER_SEGMENT:
        raise NestcountError(f"The cap on draws must be at least {DRAWS_PER_SEGMENT}.")
    if not isinstance(settings.prior, Prior):
        raise NestcountError("The prior must be a nestcount.Prior, such as Prior(dispersion=2).")
    if method != "bayes" and replace(settings.prior, mesh=1) != Prior():
        raise NestcountError(f"The prior's scales are for the method bayes, not {method}.")
    if settings.noise and parse_noise(settings.noise).learn and method not in SAMPLERS:
        raise NestcountError(f"{method} cannot learn the noise. Name a law, such as abs.")


def _claim(folder: Path, origin: Origin, force: bool) -> Standing:
    """What of this fit the folder holds. Anything else there is replaced only by `force`.

    The report is written last, so it marks a finished result.
    """
    path, finished = folder / files.POSTERIOR, (folder / files.REPORT).exists()
    found = standing(path, origin)
    if force:
        return Standing.OTHER if finished else found
    if found is Standing.SHORT or (found is Standing.DONE and not finished):
        return found
    if any(file.exists() for file in [path, *files.summary_files(folder)]):
        raise NestcountError(
            f"{folder} already holds a result{_from_other(path, origin)}. Choose another folder, "
            "or use --force to replace it."
        )
    return found


def _from_other(path: Path, origin: Origin) -> str:
    try:
        with Posterior(path) as stored:
            changed = differences(stored.fingerprint, origin.fingerprint)
    except NestcountError:
        return ""
    return changed and f", from a fit that differs in: {changed}"


def _report(posterior: Posterior, folder: Path, run: Run) -> None:
    from nestcount.report import write_report
    from nestcount.validation.checks import predictive_checks

    table, checks = estimates(posterior), None
    write_table(table, folder / files.ESTIMATES)
    if posterior.outcome:
        checks = predictive_checks(posterior)
        write_table(checks, folder / files.CHECKS)
    write_report(posterior, checks, folder / files.REPORT)


def _report_flows(posterior: Posterior, folder: Path, run: Run) -> None:
    from nestcount.report.flows import ShownFlows, write_flow_report
    from nestcount.validation.checks import DRAWS, flow_checks

    flows = all_flows(posterior)
    write_table(flows, folder / files.FLOWS)
    run.say(describe_left_out(flows))
    shown = ShownFlows.of(flows)
    del flows  # It and the draws can each take a gigabyte.
    draws = dict(posterior.networks(DRAWS))
    checks = flow_checks(posterior, draws)
    write_table(checks, folder / files.CHECKS)
    write_flow_report(posterior, shown, checks, list(draws.values()), folder / files.REPORT)


def _write_categories(frame: pd.DataFrame, path: Path, given: object) -> None:
    """Users edit this file. It is left alone if it is the one `given`, and otherwise set aside."""
    if isinstance(given, str | Path) and path.exists() and path.samefile(given):
        return
    with files.replacing(path) as partial:
        write_csv(frame, partial)
        if path.exists() and not cmp(path, partial, shallow=False):
            names = (path.with_stem(f"{path.stem}.old{number}") for number in count(1))
            aside = path.rename(next(name for name in names if not name.exists()))
            say(f"Note: {path} held something else, which is now in {aside.name}.")


def _offer(template: pd.DataFrame, folder: Path, given: object) -> Path:
    """Write the categories to fill in. A finished result keeps its own."""
    with files.locked(folder):
        finished = (folder / files.REPORT).exists()
        path = folder / ("categories.new.csv" if finished else files.CATEGORIES)
        _write_categories(template, path, given)
    return path
