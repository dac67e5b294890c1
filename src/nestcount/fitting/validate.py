"""How well the model does on a user's own study: on mocks of it, and on cells held out of it."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nestcount.estimators.methods import estimate
from nestcount.fitting.run import fit_study, say
from nestcount.noise.spec import for_levels
from nestcount.numerics.sources import source_hash
from nestcount.store.folder import VALIDATION
from nestcount.store.posterior import Posterior
from nestcount.store.provenance import digest, fingerprint
from nestcount.store.table_files import write_table
from nestcount.study.errors import NestcountError
from nestcount.study.tables import HIDDEN, Study, Tables
from nestcount.validation.heldout import (
    FEWEST_TO_REHEARSE,
    hide_rows,
    rehearse,
    restrict,
    rows_to_hide,
    sample_units,
    score_held_out,
    unseen_cells,
)
from nestcount.validation.metrics import ALL
from nestcount.validation.mocks import draw_truth, make_mock, noise_of_draws
from nestcount.validation.scoring import (
    KEYS,
    PUBLISHED,
    held_out_rows,
    mock_rows,
    score_posterior,
    score_rival,
    treatments_of_zeros,
)

ESTIMATORS = ("raking", "topdown_multipass")


def validate_fit(
    posterior: Posterior,
    folder: str | Path,
    *,
    cores: int = 1,
    progress: bool = True,
    replicates: int = 2,
) -> pd.DataFrame:
    """Refit mocks, the tables less some rows, and a rehearsal, and write the scores to `folder`.

    An interrupted run keeps its finished refits, and resumes the one that it was in.
    """
    if posterior.outcome is None:
        raise NestcountError(
            f"Validation takes a fit's draws as the truth, and {posterior.settings.method} makes "
            "none. Fit with the method bayes: its validation scores raking and TopDown too."
        )
    if replicates < 1:
        raise NestcountError("The number of replicates must be at least 1.")
    unfinished = Path(folder) / "validation.unfinished"
    run = _Run(posterior, unfinished / _identity(posterior), cores, progress)
    if not posterior.converged:
        run.say("The fit has NOT CONVERGED, so its refits may not either.")
    # Fits of formats 1 and 2 hold private bounds unmarked: those with no upper limit.
    whole = posterior.study.tables
    public = (x for x in whole.bounds if x.published or np.isfinite(x.at_most).any())
    whole = replace(whole, bounds=tuple(x for x in public if not x.private))
    rng = np.random.default_rng([posterior.settings.seed, 0])
    rehearsal = rehearse(whole, *draw_truth(posterior, posterior.settings.seed), rng)
    units = sample_units(whole, rng)
    tables = whole if len(units) == len(whole.areas) else restrict(whole, 0, units)
    if tables is not whole:
        run.say(f"To save time, the tests use {len(units):,} of {len(whole.areas):,} finest areas.")
    levels = [name for n, name in enumerate(tables.areas.names[:-1]) if rows_to_hide(tables, n)]
    steps, mocks = replicates + bool(levels) + bool(rehearsal), []
    for number in range(1, replicates + 1):
        run.say(f"Refit {number} of {steps}: a mock, with one of the fit's draws as its truth.")
        mocks.append(run.once(f"mock{number}", partial(run.score_mock, tables, units, number)))
    facts, parts = {"replicates": replicates, "areas": len(units)}, []
    parts.append(mock_rows(mocks, tables.queries.categories))
    if levels:
        run.say(f"Refit {replicates + 1} of {steps}: without a fifth of the {levels[0]} rows.")
        seen = hide_rows(Study(tables), levels[0], int(rng.integers(2**32))).tables
        cells = run.once("held_out", partial(run.predict, seen, tables, levels[0], ESTIMATORS))
        parts.append(held_out_rows(cells, "held_out"))
    else:
        run.say("No level has enough published rows to hide some.")
    if rehearsal:
        level = rehearsal.full.areas.names[0]
        run.say(f"Refit {steps} of {steps}: a rehearsal, with {level} as the finest level.")
        cells = run.once("rehearsal", partial(run.predict, *rehearsal, level, ESTIMATORS[:1]))
        parts.append(held_out_rows(cells, "rehearsal", less_noise=True))
    else:
        facts["rehearsal_applies"] = 0
        run.say(
            f"There is nothing to rehearse: no larger level with {FEWEST_TO_REHEARSE} areas or "
            "more shows detail that the finest table lacks."
        )
    rows = [(posterior.settings.method, ALL, ALL, *fact) for fact in facts.items()]
    scores = pd.concat([pd.DataFrame(rows, columns=[*KEYS, "value"]), *parts], ignore_index=True)
    write_table(scores, Path(folder) / VALIDATION)
    shutil.rmtree(unfinished)
    return scores


def _identity(posterior: Posterior) -> str:
    """Work that was left by another fit, or by other code, is never taken up."""
    today = fingerprint(posterior.study.tables, posterior.settings)
    return digest(posterior.fingerprint, posterior.counts.shape, today, source_hash(__name__))[:16]


@dataclass(frozen=True)
class _Run:
    posterior: Posterior
    folder: Path
    cores: int
    progress: bool

    def say(self, message: str) -> None:
        if self.progress:
            say(message)

    def once(self, name: str, step: Callable[[Path], pd.DataFrame]) -> pd.DataFrame:
        """A step's scores. It is given a path for its refit, which goes once they are saved."""
        scores, refit = self.folder / f"{name}.parquet", self.folder / f"{name}.nc"
        if scores.exists():
            self.say("An earlier run finished this one.")
        else:
            self.folder.mkdir(parents=True, exist_ok=True)
            write_table(step(refit), scores)
        refit.unlink(missing_ok=True)
        return pd.read_parquet(scores)

    def score_mock(self, tables: Tables, units: NDArray, number: int, path: Path) -> pd.DataFrame:
        truth_seed, noise_seed, fit_seed, seed = self._seeds(number)
        counts, noise = draw_truth(self.posterior, truth_seed)
        truth = counts[units]
        # An agency's keys belong to records, which ties cells together more than the fit assumes.
        mock = make_mock(Study(tables), truth, replace(noise, record_keys=True), noise_seed).tables
        real = zip(mock.measurements, self.posterior.study.tables.measurements, strict=False)
        # Under a law without chance, a draw is published as the real tables were.
        same = all(np.array_equal(a.values, b.values, equal_nan=True) for a, b in real)
        refit = self.posterior if same else self._refit(mock, path, fit_seed)
        scores = {refit.settings.method: score_posterior(refit, truth, seed, curves=False)}
        # Scoring a blank as 0 would give away the count behind it.
        shown = mock.with_values(
            np.where((x == HIDDEN).any(axis=0), np.nan, x) for x in mock.values
        )
        for method in (PUBLISHED, *ESTIMATORS):
            own = shown if method == PUBLISHED else mock
            scores[method] = score_rival(own, truth, method, noise, seed, self.say, curves=False)
        return pd.concat(frame.assign(method=method) for method, frame in scores.items())

    def predict(
        self, seen: Tables, full: Tables, level: str, rivals: tuple[str, ...], path: Path
    ) -> pd.DataFrame:
        """Each cell of a level that only `full` has, for each method and treatment of zeros."""
        fit_seed, seed, *_ = self._seeds(0)
        refit, index = self._refit(seen, path, fit_seed), full.areas.index(level)
        ours = score_held_out(refit, full, level, seed).assign(zeros="modelled")
        cells, frames = ours[["level", "category", "published", "noise_variance"]], [ours]
        unseen, noise = unseen_cells(seen, full, index), noise_of_draws(refit, [0])[0]
        for method in rivals:
            for zeros in treatments_of_zeros(full, noise):
                try:
                    counts = estimate(seen, noise, method, zeros).counts
                except NestcountError as error:
                    self.say(f"Leaving out {method}. {error}")
                    break
                mean = full.answers(counts)[index][unseen]
                frames.append(cells.assign(method=method, zeros=zeros, mean=mean))
        return pd.concat(frames, ignore_index=True)

    def _seeds(self, step: int) -> list[int]:
        entropy = np.random.SeedSequence([self.posterior.settings.seed, 1, step])
        return entropy.generate_state(4).tolist()

    def _refit(self, tables: Tables, path: Path, seed: int) -> Posterior:
        old = self.posterior.settings
        settings = replace(
            old,
            seed=seed,
            converge="counts",
            min_draws=0,
            noise=for_levels(old.noise, tables.areas.names),
            split_by=old.split_by if len(tables.areas) == self.posterior.counts.shape[2] else "",
        )
        fit_study(Study(tables), settings, path, self.cores, self.progress, discard_unusable=True)
        refit = Posterior(path)
        if refit.outcome and not refit.outcome.converged:
            self.say(f"This refit's scores will be marked. {refit.outcome.verdict}")
        return refit
