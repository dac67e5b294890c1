"""What every kind of result does: open and close its file, describe itself, and summarise."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nestcount.results.withholding import Withholding, blank
from nestcount.store.posterior import Posterior
from nestcount.study.draws import INTERVAL, summarise_real
from nestcount.study.errors import NestcountError
from nestcount.study.tables import Tables


class StoredFit:
    def __init__(self, path: str | Path) -> None:
        self._posterior = Posterior(path)

    def __repr__(self) -> str:
        return describe(self._posterior)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def converged(self) -> bool | None:
        """Whether the chains met the convergence standard; None for a point estimate."""
        outcome = self._posterior.outcome
        return outcome.converged if outcome else None

    def close(self) -> None:
        """Close `posterior.nc`, so that another fit can replace it. `with` does the same."""
        self._posterior.close()


class Probe(NamedTuple):
    """What tests a user's function for giving away withheld counts.

    `counts` is a draw of the rule's own table, and `as_draw` gives it the form that users see.
    """

    rule: Withholding
    counts: NDArray
    as_draw: Callable[[NDArray], Any]


def summarise_function(
    function: Callable[[Any], object], draws: Iterable, probe: Probe | None = None
) -> pd.DataFrame:
    """`mean, median, lower, upper, draws`, with a row for each number that the function returns."""
    values = _evaluate(function, draws)
    frame = pd.DataFrame(summarise_real(values.to_numpy()), values.columns, INTERVAL)
    frame["draws"] = values.count().to_numpy()
    if probe is None or not probe.rule.count:
        return frame
    tables = probe.rule.probes(probe.counts)
    values = _evaluate(function, map(probe.as_draw, tables)).reindex(columns=frame.index)
    exact = (frame["lower"] == frame["upper"]).to_numpy()
    return blank(frame, exact & probe.rule.follows(values.to_numpy(), tables), INTERVAL)


def _evaluate(function: Callable[[Any], object], draws: Iterable) -> pd.DataFrame:
    """A row per draw. The function may return a number, an array, a dict, a Series or a frame."""
    rows = []
    for value in map(function, draws):
        if isinstance(value, pd.DataFrame):
            value = value.stack(list(range(value.columns.nlevels)), future_stack=True)
        numbers = value if isinstance(value, Mapping | pd.Series) else np.asarray(value).ravel()
        try:
            rows.append(pd.Series(numbers, dtype=float))
        except (TypeError, ValueError) as error:
            raise NestcountError(f"The function must return numbers: {error}") from error
    if all(row.index.equals(rows[0].index) for row in rows):
        return pd.DataFrame(np.array(rows), columns=rows[0].index)
    return pd.concat(rows, axis=1, ignore_index=True).T


def describe_tables(tables: Tables) -> str:
    sizes = ", ".join(f"{len(level):,} {level.name}" for level in tables.areas.levels[:-1])
    return f"Areas: {sizes}. Categories: {len(tables.queries.categories):,}."


def verdict(posterior: Posterior) -> str:
    if posterior.outcome:
        return f"{posterior.outcome.verdict}\n{posterior.outcome.advice}".strip()
    intervals = "normal 95% intervals" if posterior.sd else "no intervals"
    return f"These are point estimates, in the column mean, with {intervals}."


def describe(posterior: Posterior) -> str:
    """Which model was fitted, and whether to trust the draws."""
    settings, outcome = posterior.settings, posterior.outcome
    heading = f"Method: {settings.method}. Noise: {settings.noise}."
    if outcome is None:
        return f"{heading}\n{verdict(posterior)}"
    chains, draws = posterior.counts.shape[:2]
    lines = [f"{heading} Draws: {chains} chains of {draws:,}.", *outcome.model, outcome.verdict]
    if not outcome.converged:
        lines.append(f"WARNING: the fit has not converged. {outcome.advice}")
    return "\n".join(lines)
