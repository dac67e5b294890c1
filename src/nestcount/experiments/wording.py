"""How figures and tables write methods' names, warnings, numbers and Markdown."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from nestcount.experiments.standings import FEWEST_REPLICATES
from nestcount.noise.spec import RECORD
from nestcount.sampler.outcome import Outcome
from nestcount.validation.scoring import select

METHOD_LABELS = {
    "bayes": "Default model",
    "bayes_paper": "Paper's model",
    "bayes_minimal": "Default prior, minimal law",
    "empirical_bayes": "Empirical Bayes, raked",
    "raking": "Raking",
    "nonnegative_least_squares": "Non-negative least squares",
    "least_squares": "Least squares",
    "topdown_multipass": "TopDown, multi-pass",
    "topdown_basic": "TopDown, basic",
    "published": "Published table",
}
STATISTIC_LABELS = {"sum": "Sum", "nonzero": "Non-zero cells"}
ARM_LABELS = {
    "bayes": "Default prior, learned law",
    "bayes_minimal": "Default prior, minimal law",
    "bayes_paper": "Paper's prior, minimal law",
}
GAIN_LABELS = {"prior_": "From the prior", "law_": "From the law", "": "From both"}
STAGE_LABELS = {
    "one_pass": "One pass",
    "multipass": "Multi-pass",
    "basic": "basic rounder",
    "multi_query": "multi-query rounder",
}


def method_label(method: str) -> str:
    return METHOD_LABELS.get(method, method)


def noise_label(noise: str) -> str:
    return "record-level noise" if noise == RECORD else f"{noise} noise"


def variant_label(least_squares: str, rounder: str) -> str:
    return f"{STAGE_LABELS[least_squares]}, {STAGE_LABELS[rounder]}"


def convergence_warning(outcome: Outcome | None) -> str:
    return "" if outcome is None or outcome.converged else "The fit has NOT CONVERGED."


def not_converged(fits: Iterable[str]) -> str:
    named = "; ".join(fits)
    return named and f"NOT CONVERGED, so do not rely on these: {named}."


def unconverged_refits(metrics: pd.DataFrame) -> str:
    verdicts = select(metrics, metric="converged").groupby(["method", "noise"], sort=False)["value"]
    return not_converged(
        f"{method_label(method).lower()} on {(own == 0).sum()} of {len(own)} mocks with "
        f"{noise_label(noise)}"
        for (method, noise), own in verdicts
        if not own.all()
    )


def unconverged_fits(rows: pd.DataFrame) -> str:
    """From rows that each have their fit's `method`, and whether it `converged`."""
    methods = rows.loc[~rows["converged"], "method"].unique()
    return not_converged(f"{method_label(method).lower()} on the real tables" for method in methods)


def unconverged_arms(comparison: pd.DataFrame) -> str:
    """From `compare_held_out`."""
    return not_converged(
        f"{label.lower()}, without some {level} rows"
        for level, own in comparison.groupby("level", sort=False)
        for arm, label in ARM_LABELS.items()
        if f"converged_{arm}" in own and not own[f"converged_{arm}"].all()
    )


MISSING = "n/a"


def markdown_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], note: str = "", warning: str = ""
) -> str:
    """A table under any warning, and over the note that says how its figures were made."""
    table = "\n".join([_line(header), "|" + "---|" * len(header), *map(_line, rows)])
    return (
        "\n\n".join(filter(None, [warning and f"**{plain(warning)}**", table, plain(note)])) + "\n"
    )


def number(value: float, form: str) -> str:
    return MISSING if np.isnan(value) else format(value, form)


def with_error(value: float, error: float, form: str) -> str:
    """An error that is unknown or nil is left out. One that would round to 0 gets more digits."""
    if not error > 1e-9:
        return number(value, form)
    head, _, tail = form.lstrip("+").partition(".")
    shown = (format(error, f"{head}.{digits}{tail[-1]}") for digits in range(int(tail[:-1]), 11))
    return f"{number(value, form)} ± {next(text for text in shown if re.search('[1-9]', text))}"


def mean_of(replicates: pd.Series, form: str) -> str:
    """With its standard error, if there are enough replicates to trust one."""
    error = replicates.sem() if len(replicates) >= FEWEST_REPLICATES else np.nan
    return with_error(replicates.mean(), error, form)


def plain(text: object) -> str:
    return re.sub(r"([\\`*_|<>\[\]$&~])", r"\\\1", " ".join(str(text).split()))


def _line(cells: Sequence[object]) -> str:
    return f"| {' | '.join(map(plain, cells))} |"
