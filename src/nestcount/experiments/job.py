"""A job of the workflow: where its words go, and fits that outlive its failure."""

import shutil
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

from cattrs import structure

from nestcount.sampler.settings import Settings
from nestcount.store.folder import replacing
from nestcount.store.posterior import Posterior
from nestcount.study.errors import NestcountError
from nestcount.study.tables import Study

# The `snakemake` object that a script is given.
Job = Any


@contextmanager
def logged(job: Job) -> Iterator[Job]:
    """Send output to the log. Bad input or a full disk ends the job with a message alone."""
    with (
        Path(job.log[0]).open("w", encoding="utf-8", buffering=1) as file,
        redirect_stdout(file),
        redirect_stderr(file),
    ):
        try:
            yield job
        except (NestcountError, OSError) as error:
            announce(f"\n{error}\n")
            sys.exit(1)
        except Exception:
            traceback.print_exc()
            raise


def announce(message: str) -> None:
    print(message, file=sys.__stderr__)
    print(message)


def settings_of(job: Job, study: Study) -> Settings:
    """Where the config names no law, it is the one that the study's tables showed."""
    settings = structure(job.params.settings, Settings)
    return replace(settings, noise=settings.noise or study.noise or "")


@contextmanager
def resumable(job: Job) -> Iterator[Path]:
    """Yield a path that Snakemake does not know, and make the fit written there the job's output.

    A killed job finds its checkpoint beside that path. A fit that has not converged stays there
    too, so that a higher cap continues it.
    """
    output = Path(job.output[0])
    result = output.with_suffix(".unfinished") / output.name
    yield result
    with Posterior(result) as fit:
        outcome = fit.outcome
    assert outcome is not None, "The workflow's fits are sampled."
    if outcome.converged:
        result.replace(output)
        shutil.rmtree(result.parent)
    else:
        with replacing(output) as partial:
            shutil.copyfile(result, partial)
    announce(f"{output}: {outcome.verdict}")
