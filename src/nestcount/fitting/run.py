"""Fitting a study by any method, to a `posterior.nc` that appears only when it is whole."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from enum import Enum, auto
from pathlib import Path
from time import monotonic
from typing import NamedTuple, TypeVar

from nestcount.assembly.splitting import part_names, split_study, study_part
from nestcount.estimators.methods import estimate
from nestcount.fitting.parts import part_origin, stored_part, write_joined
from nestcount.noise.spec import parse_noise
from nestcount.sampler.outcome import Progress
from nestcount.sampler.segments import DRAWS_PER_SEGMENT
from nestcount.sampler.settings import SAMPLERS, Settings
from nestcount.store.checkpoint import (
    Checkpoint,
    UnusableCheckpoint,
    checkpoint_folder,
    claim,
    discard_checkpoint,
)
from nestcount.store.posterior import Posterior
from nestcount.store.posterior_writer import write_draws, write_point
from nestcount.store.provenance import Origin
from nestcount.study.errors import NestcountError
from nestcount.study.tables import Study

_SECONDS_BETWEEN_LINES = 15


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


class Pace:
    """The time left at the pace of this run, which may have resumed part of the way through."""

    def __init__(self) -> None:
        self._starts: dict[str, tuple[float, int]] = {}

    def describe(self, progress: Progress, now: float) -> str:
        stage, done, expected = progress
        if stage not in self._starts or self._starts[stage][1] == done:
            self._starts[stage] = now, done
        started, done_before = self._starts[stage]
        text = f"{stage}: {done:,} of {expected:,} steps" if done else stage
        if not done_before < done < expected:
            return text
        left = (now - started) / (done - done_before) * (expected - done)
        return f"{text}, about {timedelta(seconds=round(left))} left"


@contextmanager
def showing_progress() -> Iterator[Callable[[Progress], None]]:
    pace = Pace()
    if not sys.stderr.isatty():
        printed: dict[str, tuple[float, str]] = {}

        def print_line(progress: Progress) -> None:
            now = monotonic()
            text = pace.describe(progress, now)
            then, said = printed.get(progress.stage, (float("-inf"), ""))
            if now - then >= _SECONDS_BETWEEN_LINES and text != said:
                printed[progress.stage] = now, text
                say(text)

        yield print_line
        return
    import rich.progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = (
        rich.progress.BarColumn(),
        rich.progress.TextColumn("{task.description}", markup=False),
    )
    with rich.progress.Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda progress: bar.update(
            task,
            completed=progress.done,
            total=progress.expected,
            description=pace.describe(progress, monotonic()),
        )


Opened = TypeVar("Opened")


class Run(NamedTuple):
    """How to go about a fit. None of it changes the draws."""

    cores: int = 1
    progress: bool = True
    discard_unusable: bool = False
    supersedes: Sequence[Path] = ()

    def say(self, message: str) -> None:
        if self.progress:
            say(message)


class Standing(Enum):
    """A file holds this very fit, its first draws, or neither."""

    DONE = auto()
    SHORT = auto()
    OTHER = auto()


def cores_to_use(asked: int | None) -> int:
    if asked is not None and asked < 1:
        raise NestcountError("The number of cores must be at least 1.")
    return asked or os.cpu_count() or 1


def fit_study(
    study: Study,
    settings: Settings,
    path: str | Path,
    cores: int = 1,
    progress: bool = True,
    *,
    discard_unusable: bool = False,
) -> None:
    """Write a fit to `path`, doing only the work that earlier runs left.

    It resumes the checkpoint beside `path`. It keeps this very fit if `path` holds it, and
    continues it if it stopped at a lower cap. A checkpoint that is damaged or from another fit is
    refused or, with `discard_unusable`, discarded with a message.
    """
    origin, run = Origin.of(study, settings), Run(cores, progress, discard_unusable)
    complete(origin, Path(path), standing(Path(path), origin), run)


def fit_part(
    study: Study, settings: Settings, number: int, path: Path, cores: int = 1, progress: bool = True
) -> None:
    """Fit one part of a split study, counted from 0, as a job of its own."""
    name, run = part_names(study, settings.split_by)[number], Run(cores, progress, True)
    run.say(f"{settings.split_by} {name}")
    origin = part_origin(Origin.of(study, settings), study_part(study, settings.split_by, name))
    complete(origin, path, standing(path, origin), run)


def join_parts(study: Study, settings: Settings, paths: Sequence[Path], path: Path) -> None:
    """Join the fits of all the parts, given in order. They are left as they are."""
    _join(Origin.of(study, settings), paths, path, Run())


def standing(path: Path, origin: Origin) -> Standing:
    try:
        with Posterior(path) as stored:
            same = stored.fingerprint == origin.fingerprint
    except NestcountError:
        same = False
    if not same:
        return Standing.OTHER
    if stored.outcome is None:
        return Standing.DONE
    wanted, segments = origin.settings, stored.outcome.segments
    cap, old_cap = (one.max_draws // DRAWS_PER_SEGMENT for one in (wanted, stored.settings))
    if segments > cap:
        return Standing.OTHER
    too_few = segments < min(cap, wanted.min_draws // DRAWS_PER_SEGMENT)
    capped = not stored.outcome.converged and old_cap < cap
    return Standing.SHORT if too_few or capped else Standing.DONE


def complete(origin: Origin, path: Path, found: Standing, run: Run) -> None:
    """Bring `path` from what was found there to the fit that `origin` asks for."""
    settings = origin.settings
    if found is Standing.DONE:
        pass
    elif settings.split_by:
        _fit_in_parts(origin, path, run)
    elif settings.method in SAMPLERS:
        _sample(origin, path, run, resumes_path=found is Standing.SHORT)
    else:
        _solve(origin, path, run)
    if not (settings.split_by and _may_go_on(path)):
        discard_checkpoint(checkpoint_folder(path))


def _sample(origin: Origin, path: Path, run: Run, resumes_path: bool) -> None:
    """The chains' state is stored with the draws if a higher cap would run them on."""
    from nestcount.sampler.run import sample  # Slow to import, and only the samplers need it.

    settings, folder = origin.settings, checkpoint_folder(path)
    checkpoint = _usable(
        lambda: Checkpoint(folder, origin.fingerprint, settings.chains, origin.grid), folder, run
    )
    if resumes_path:
        with Posterior(path) as stored:
            checkpoint.adopt(stored.cells, stored.traces, stored.states(), stored.seconds)
    if checkpoint.draws:
        source = path if resumes_path else folder
        run.say(f"Resuming from the {checkpoint.draws:,} draws in {source}.")
    with showing_progress() if run.progress else nullcontext() as on_progress:
        outcome = sample(origin.study.tables, settings, checkpoint, run.cores, on_progress)
    final = outcome.converged and outcome.segments * DRAWS_PER_SEGMENT >= settings.min_draws
    states = [] if final else checkpoint.states(outcome.segments)
    write_draws(path, origin, checkpoint, outcome, run.supersedes, states)


def _solve(origin: Origin, path: Path, run: Run) -> None:
    started, settings = time.process_time(), origin.settings
    point = estimate(origin.study.tables, parse_noise(settings.noise), settings.method)
    write_point(path, origin, point.counts, point.sd, time.process_time() - started, run.supersedes)


def _fit_in_parts(origin: Origin, path: Path, run: Run) -> None:
    """The parts wait in the checkpoint's folder, which stays while a higher cap could use them."""
    folder, study, split_by = checkpoint_folder(path), origin.study, origin.settings.split_by
    _usable(lambda: claim(folder, origin.fingerprint), folder, run)
    paths = [folder / f"part{n + 1}.nc" for n in range(len(part_names(study, split_by)))]
    for number, part in enumerate(split_study(study, split_by)):
        run.say(f"Part {number + 1} of {len(paths)}: {part.name}.")
        own = part_origin(origin, part)
        complete(own, paths[number], standing(paths[number], own), run._replace(supersedes=()))
    _join(origin, paths, path, run)


def _join(origin: Origin, paths: Sequence[Path], path: Path, run: Run) -> None:
    parts = []
    for source, part in zip(
        paths, split_study(origin.study, origin.settings.split_by), strict=True
    ):
        if standing(source, part_origin(origin, part)) is not Standing.DONE:
            raise NestcountError(
                f"{source} is not this fit's part {part.name}. Fit that part again."
            )
        parts.append(stored_part(part, source))
    run.say(f"Joining {len(parts)} parts.")
    for note in write_joined(origin, parts, path, run.supersedes):
        run.say(f"Note: {note}")


def _may_go_on(path: Path) -> bool:
    with Posterior(path) as stored:
        return not stored.converged


def _usable(attempt: Callable[[], Opened], folder: Path, run: Run) -> Opened:
    """Open a checkpoint. One that is unusable is refused, or discarded with a message."""
    try:
        return attempt()
    except UnusableCheckpoint as error:
        if not run.discard_unusable:
            raise NestcountError(f"{error} Use --force to discard it and start again.") from error
        run.say(f"{error} Discarding it and starting again.")
    discard_checkpoint(folder)
    return attempt()
