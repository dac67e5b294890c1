"""What the benchmarks say of a fit."""

import numpy as np
import pandas as pd
from commands import Run

import nestcount
from nestcount.validation.checks import z_scores
from nestcount.validation.metrics import covered_by_pit, randomised_pit


def cost(run: Run, study: str) -> tuple[str, ...]:
    result = run.result()
    if isinstance(result, nestcount.FlowResult):
        size = len(result.origins), len(result.destinations)
    else:
        size = result.estimates(result.levels[0], "Total")["area"].nunique(), len(result.categories)
    spent = run.draws(), f"{run.cpu:,.0f} s", f"{run.gigabytes:.2f} GB"
    return "cost", run.folder.name, study, *(f"{n:,}" for n in size), *spent


def findings(run: Run, also: str = "") -> tuple[str, ...]:
    result = run.result()
    sums = result.estimates(categories="Total").groupby("level")["mean"].sum()
    np.testing.assert_allclose(sums, sums.iloc[0], rtol=1e-5)
    table = pd.read_csv(run.folder / "checks.csv").query("statistic in ('sum', 'nonzero')")
    passed = f"{(z_scores(table).abs() <= 3).sum():,} of {len(table):,}"
    return "findings", run.folder.name, f"{sums.iloc[0]:,.1f}", passed, also


def against_truth(run: Run, raked: Run, truth: pd.DataFrame, draws: int) -> tuple[str, ...]:
    """The finest cells' RMSE and coverage, a draw at a time so that a country fits in memory."""
    total, below, equal = np.zeros((3, *truth.shape))
    used = 0
    for draw in run.result().draws(draws):
        error = (draw.loc[truth.index, truth.columns] - truth).to_numpy()
        total, below, equal = total + error, below + (error < 0), equal + (error == 0)
        used += 1
    pit = randomised_pit(below / used, equal / used, np.random.default_rng(0))
    theirs = next(raked.result().draws(1)).loc[truth.index, truth.columns] - truth
    errors = (f"{np.sqrt((x**2).mean()):.2f}" for x in (total / used, theirs.to_numpy()))
    return "mocks", run.folder.name, *errors, f"{covered_by_pit(pit).mean():.1%}"


def gap(new: nestcount.Result, old: nestcount.Result) -> float:
    """The root mean square change in the finest cells' means."""
    return _gap(_finest(new), _finest(old))


def change(new: nestcount.Result, old: nestcount.Result) -> str:
    before = _finest(old)
    width = (before["upper"] - before["lower"]).mean()
    return f"{_gap(_finest(new), before):.2f}, where intervals average {width:.1f} wide"


def _gap(new: pd.DataFrame, old: pd.DataFrame) -> float:
    both = new.merge(old, on=["area", "category"])
    return np.sqrt(((both["mean_x"] - both["mean_y"]) ** 2).mean())


def _finest(result: nestcount.Result) -> pd.DataFrame:
    return result.estimates(result.levels[0], result.categories)
