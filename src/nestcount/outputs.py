"""What users get from a fit: the folder of results, exports, and an account in words."""

from pathlib import Path

import pandas as pd

from nestcount.data.errors import NestcountError
from nestcount.data.study import Study
from nestcount.experiments.checks import predictive_checks
from nestcount.fitting import SAMPLERS, checked_origin, checkpoint_folder, fit_study
from nestcount.io.checkpoint import discard_checkpoint
from nestcount.io.estimates import estimates
from nestcount.io.posterior import Posterior
from nestcount.io.table_files import write_geopackage, write_table
from nestcount.progress import say
from nestcount.report.maps import level_shapes
from nestcount.report.page import write_report
from nestcount.sampler.settings import Settings

POSTERIOR, ESTIMATES, CHECKS, REPORT = "posterior.nc", "estimates.csv", "checks.csv", "report.html"
_SUMMARY_FILES = (REPORT, CHECKS, ESTIMATES)
_EXPORTS = (".csv", ".parquet", ".gpkg")


def refuse_finished(folder: Path) -> None:
    """The report is written last, so it marks a finished result."""
    if (folder / REPORT).exists():
        raise _taken(folder)


def fit_to_folder(
    study: Study, settings: Settings, folder: Path, cores: int, progress: bool, force: bool
) -> None:
    """Write all of a fit's files, doing only the work that an interrupted run left."""
    path, summaries = folder / POSTERIOR, [folder / name for name in _SUMMARY_FILES]
    if not (folder / REPORT).exists() and _holds(path, study, settings):
        discard_checkpoint(checkpoint_folder(path))
    elif not force and any(file.exists() for file in [path, *summaries]):
        raise _taken(folder)
    else:
        fit_study(
            study, settings, path, cores, progress, discard_unusable=force, supersedes=summaries
        )
    if progress:
        say(f"Summarising {path}.")
    posterior = Posterior(path)
    table = estimates(posterior)
    write_table(table, folder / ESTIMATES)
    checks = None
    if settings.method in SAMPLERS:
        checks = predictive_checks(posterior, settings.seed)
        write_table(checks, folder / CHECKS)
    write_report(posterior, table, checks, folder / REPORT)


def export(posterior: Posterior, path: Path, frame: pd.DataFrame | None) -> None:
    if path.suffix.lower() not in _EXPORTS:
        raise NestcountError(f"Cannot export to {path}. End its name in {', '.join(_EXPORTS)}.")
    shapes = level_shapes(posterior.study) if path.suffix.lower() == ".gpkg" else None
    frame = estimates(posterior) if frame is None else frame
    if shapes is not None and frame.index.name in shapes:
        frame = frame.assign(level=frame.index.name, area=frame.index, category="value")
    if shapes is None:
        # `Result.summarise` keeps its labels in the index; the other frames have only row numbers.
        write_table(frame if "area" in frame else frame.reset_index(), path)
    elif {"level", "area", "category"} <= set(frame) and _has_shapes(frame, shapes):
        write_geopackage(frame, shapes, path)
    else:
        raise NestcountError(
            f"A GeoPackage needs rows for areas of {', '.join(shapes)}, the levels that have "
            "shapes. Export this frame as CSV, and join it to your own boundaries."
        )


def describe_study(study: Study) -> str:
    areas, categories = study.tables.areas, study.tables.queries.categories
    sizes = ", ".join(f"{len(level):,} {level.name}" for level in areas.levels[:-1])
    notes = (f"Note: {note}" for note in study.notes)
    return "\n".join([f"Areas: {sizes}. Categories: {len(categories)}.", *notes])


def describe(posterior: Posterior) -> str:
    """Which model was fitted, and whether to trust the draws."""
    settings, outcome = posterior.settings, posterior.outcome
    heading = f"Method: {settings.method}. Noise: {settings.noise}."
    if outcome is None:
        intervals = "normal 95% intervals" if posterior.sd else "no intervals"
        return f"{heading}\nThese are point estimates, in the column mean, with {intervals}."
    chains, draws = posterior.counts.shape[:2]
    lines = [f"{heading} Draws: {chains} chains of {draws:,}.", *outcome.model, outcome.verdict]
    if not outcome.converged:
        lines.append("WARNING: the fit has not converged. Fit again with a higher --max-draws.")
    return "\n".join(lines)


def _holds(path: Path, study: Study, settings: Settings) -> bool:
    """Whether `path` is the posterior of this very fit."""
    wanted = checked_origin(study, settings).fingerprint
    try:
        return Posterior(path).fingerprint == wanted
    except NestcountError:
        return False


def _taken(folder: Path) -> NestcountError:
    return NestcountError(
        f"{folder} already holds a result. Choose another folder, or use --force to replace it."
    )


def _has_shapes(frame: pd.DataFrame, shapes: dict[str, pd.Series]) -> bool:
    by_level = frame.groupby("level")["area"]
    return len(frame) > 0 and all(
        level in shapes and ids.isin(shapes[level].index).all() for level, ids in by_level
    )
