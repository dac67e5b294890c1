"""Trials against real truths. Each takes its truth's path, a generator and its settings, and
returns one replicate's figures by name."""

import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import optimize, special, stats

import nestcount
from nestcount.assembly.pipeline import read_truth
from nestcount.experiments.ingest import lay_out
from nestcount.fitting.run import fit_study
from nestcount.noise.spec import parse_law, parse_noise
from nestcount.sampler.settings import Settings
from nestcount.store.posterior import Posterior
from nestcount.study.areas import REGION
from nestcount.study.queries import TOTAL
from nestcount.validation.metrics import covered_by_pit, randomised_pit
from nestcount.validation.mocks import make_mock
from nestcount.validation.scoring import score_posterior, score_rival

Sums = Mapping[str, Sequence[str]]


def bands(
    truth: Path, rng: np.random.Generator, levels: list[str], noise: str, bands: Sums
) -> dict[str, float]:
    """The finest level publishes only bands of the columns, and the others publish the columns."""
    categories = [column for own in bands.values() for column in own]
    sums = {name: own for name, own in bands.items() if len(own) > 1}
    shown = [name if name in sums else own[0] for name, own in bands.items()]
    return _race(truth, rng, levels, noise, categories, sums, {levels[0]: shown})


def cross(
    truth: Path,
    rng: np.random.Generator,
    levels: list[str],
    noise: str,
    categories: Sums,
    subgroup: str,
    crossed_at: list[str],
    tracts: int,
) -> dict[str, float]:
    """Every level publishes the categories and a subgroup, and only some publish their cross.

    Each category adds up some columns, and the table has a column SUBGROUP_COLUMN for each.
    Only the first `tracts` of the coarsest level are used, since these fits are slow.
    """
    table = pd.read_csv(truth, dtype=dict.fromkeys(levels, str))
    table = table[table[levels[-1]].rank(method="dense") <= tracts].reset_index(drop=True)
    inside, rest = ([f"{part}_{name}" for name in categories] for part in (subgroup, "rest"))
    for own, first, second in zip(categories.values(), inside, rest, strict=True):
        table[first] = table[[f"{subgroup}_{column}" for column in own]].sum(axis=1)
        table[second] = table[list(own)].sum(axis=1) - table[first]
    sums = {name: pair for name, *pair in zip(categories, inside, rest, strict=True)}
    sums[subgroup] = inside
    publishes = {x: [*sums, *(inside + rest) * (x in crossed_at)] for x in levels}
    return _race(table, rng, levels, noise, inside + rest, sums, publishes)


def _race(
    truth: Path | pd.DataFrame,
    rng: np.random.Generator,
    levels: list[str],
    noise: str,
    categories: list[str],
    sums: Sums,
    publishes: Sums,
) -> dict[str, float]:
    """Scores of the finest unpublished cells. Raking keeps its better treatment of zeros."""
    study, counts = read_truth(truth, levels, categories)
    shown = {level: [*own, TOTAL] for level, own in publishes.items()}
    shown[REGION] = []
    seed = int(rng.integers(2**62))
    mock = make_mock(lay_out(study, counts, categories, sums, shown), counts, noise, seed)
    with TemporaryDirectory() as folder:
        path = Path(folder, "posterior.nc")
        fit_study(mock, Settings(noise=noise, seed=seed + 1), path, progress=False)
        with Posterior(path) as posterior:
            ours = score_posterior(posterior, counts, seed, curves=False)
    raked = score_rival(mock.tables, counts, "raking", parse_noise(noise), seed, curves=False)

    unseen = [name for name in categories if name not in publishes[levels[0]]]
    facts = ours.set_index("metric")["value"]
    finest, rival = (
        scores[(scores["level"] == levels[0]) & scores["category"].isin(unseen)].pivot_table(
            "value", ["zeros", "category"], "metric"
        )
        for scores in (ours, raked)
    )
    errors = [(one["rmse"] ** 2).groupby("zeros").mean().min() ** 0.5 for one in (finest, rival)]
    return {
        "RMSE over raking's": errors[0] / errors[1],
        "Interval score": finest["interval_score"].mean(),
        "Coverage": finest["coverage"].mean(),
        "Randomised coverage": finest["pit_coverage"].mean(),
        **{f"Coverage of {name}": value for (_, name), value in finest["coverage"].items()},
        "CPU seconds": facts["seconds"],
        "Converged": facts["converged"],
    }


LEAST_SHOWN, MARK = 10, "Suppressed"
NOISE = f"threshold:{LEAST_SHOWN},lowest=1"
COLUMNS = {"county": "area", "year": "time", "deaths": "count"}
# Excess is sought at the cut that flags this share of the other counties.
FALSE_ALARMS = 0.05


def thinning(folder: Path, rng: np.random.Generator, kept: float) -> dict[str, float]:
    """Publish a random part of the deaths by county and year, and predict the others."""
    truth = (
        _truth(folder).groupby(["county", "year"], as_index=False)[["deaths", "population"]].sum()
    )
    seen = truth.assign(deaths=rng.binomial(truth["deaths"], kept))
    result, facts = _fit(folder, [_hide(seen[[*COLUMNS]])], truth.drop(columns="deaths"))
    seen_deaths, unseen, people = (
        x.to_numpy().reshape(truth["county"].nunique(), -1)
        for x in (seen["deaths"], truth["deaths"] - seen["deaths"], truth["population"])
    )
    assert result._posterior.risk is not None
    means = result._posterior.risk[:, :, :].reshape(-1, *people.shape) * people * (1 - kept) / kept
    lower, upper = np.quantile(rng.poisson(means), [0.025, 0.975], axis=0)
    rival = pooled_empirical_bayes(seen_deaths, people) * (1 - kept) / kept
    return {
        "Deviance over pooled empirical Bayes's": _deviance(unseen, means.mean(axis=0))
        / _deviance(unseen, rival),
        "Coverage": np.mean((lower <= unseen) & (unseen <= upper)),
        **facts,
    }


def hidden(folder: Path, rng: np.random.Generator) -> dict[str, float]:
    """Hide the small cells and county totals, beside the state's exact table."""
    truth = _truth(folder)
    tables, people = _published(truth), truth.drop(columns="deaths")
    result, facts = _fit(folder, tables, people, seed=int(rng.integers(2**62)))
    raked, _ = _fit(folder, tables, people, method="raking")
    # The draws, since the estimates leave out the cells that they withhold.
    true = truth["deaths"].to_numpy().reshape(len(result.areas), -1)
    draws, rival = (x._posterior.counts[:, :, :].reshape(-1, *true.shape) for x in (result, raked))
    small = (true > 0) & (true < LEAST_SHOWN)
    ours, theirs = (np.mean((x.mean(axis=0) - true)[small] ** 2) for x in (draws, rival))
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=0, method="inverted_cdf")
    covered = ((lower <= true) & (true <= upper))[small].mean()
    return {"RMSE over raking's": np.sqrt(ours / theirs), "Coverage": covered, **facts}


def excess(folder: Path, rng: np.random.Generator, raised: int, ratio: float) -> dict[str, float]:
    """One year's population, with the state's rate by age, but for some counties' higher risk.

    The rival is `standardised_ratio`, given the published cells with those hidden taken as 5,
    and given every death as though none were hidden.
    """
    truth = _truth(folder)
    by_age = truth.groupby("age")[["deaths", "population"]].transform("sum")
    truth = truth.assign(deaths=truth["population"] * by_age["deaths"] / by_age["population"])
    truth = truth[truth["year"] == truth["year"].min()]
    counties = truth["county"].unique()
    is_raised = pd.Series(rng.permutation(len(counties)) < raised, counties)
    truth["deaths"] = rng.poisson(truth["deaths"] * np.where(is_raised[truth["county"]], ratio, 1))
    result, facts = _fit(folder, _published(truth), truth.drop(columns="deaths"))
    standard = truth.groupby("age")["population"].sum()
    ours = result.risk(standard=standard).set_index("area")["p_exceeds"]
    if not raised:
        return {"Flagged with no excess": (abs(ours - 0.5) > 0.475).mean(), **facts}
    people = truth[["county", "age", "population"]].rename(columns={"population": "count"})
    known = nestcount.fit(people, noise="exact", max_draws=25, progress=False)
    assert known is not None
    cases = truth[["county", "age", "deaths"]].set_axis(["area", "category", "cases"], axis=1)
    guessed = cases.assign(
        cases=cases["cases"].mask(cases["cases"].between(1, LEAST_SHOWN - 1), LEAST_SHOWN // 2)
    )

    def found(scores: pd.Series) -> float:
        return (scores[is_raised] > scores[~is_raised].quantile(1 - FALSE_ALARMS)).mean()

    rivals = (known.standardised_ratio(x).set_index("area")["p_exceeds"] for x in (guessed, cases))
    names = "Found", "Found by the ratio", "Found by the ratio, with nothing hidden"
    return dict(zip(names, map(found, (ours, *rivals)), strict=True)) | facts


def pooled_empirical_bayes(deaths: NDArray, people: NDArray) -> NDArray:
    """`[county, year]` means: each year's rate times one gamma risk a county, by EM on a grid of
    risks. Counts that the publication hides are censored."""
    small, risks = (deaths > 0) & (deaths < LEAST_SHOWN), np.exp(np.linspace(-2.5, 2.5, 401))
    rates = np.where(small, LEAST_SHOWN / 2, deaths).sum(axis=0) / people.sum(axis=0)
    for _ in range(10):
        means = (people * rates)[..., None] * risks
        chance = special.pdtr(LEAST_SHOWN - 1, means) - np.exp(-means) + 1e-300
        logs = np.where(
            small[..., None], np.log(chance), stats.poisson.logpmf(deaths[..., None], means)
        )
        likelihood = special.softmax(logs.sum(axis=1), axis=1)

        def joint(log_shape: float, likelihood: NDArray = likelihood) -> NDArray:
            return likelihood * special.softmax(np.exp(log_shape) * (np.log(risks) - risks))

        best = optimize.minimize_scalar(
            lambda x: -np.log(joint(x).sum(axis=1)).sum(), bounds=(0, 7)
        )
        weights = joint(best.x) / joint(best.x).sum(axis=1, keepdims=True)
        if_small = (means * special.pdtr(LEAST_SHOWN - 2, means) / chance * weights[:, None]).sum(
            axis=2
        )
        exposed = people * (weights @ risks)[:, None]
        rates = np.where(small, if_small, deaths).sum(axis=0) / exposed.sum(axis=0)
    return exposed * rates


def _truth(folder: Path) -> pd.DataFrame:
    table = pd.read_csv(folder / "truth.csv", dtype={"county": str})
    return table.sort_values(["county", "year", "age"], ignore_index=True)


def _hide(table: pd.DataFrame) -> pd.DataFrame:
    deaths = table["deaths"]
    return table.assign(deaths=deaths.astype(str).mask(deaths.between(1, LEAST_SHOWN - 1), MARK))


def _published(truth: pd.DataFrame) -> list[pd.DataFrame]:
    """The counties' cells and yearly totals, and the state's cells as the row `Total`."""
    cells = truth.drop(columns="population")
    totals = cells.groupby(["county", "year"], as_index=False)["deaths"].sum().assign(age="Total")
    state = cells.groupby(["age", "year"], as_index=False)["deaths"].sum().assign(county="Total")
    return [pd.concat([_hide(cells), _hide(totals), state.astype({"deaths": str})])]


def _fit(
    folder: Path,
    tables: list[pd.DataFrame],
    people: pd.DataFrame,
    method: str = "bayes",
    seed: int = 0,
) -> tuple[nestcount.Result, dict[str, float]]:
    started, areas = time.process_time(), folder / "counties.gpkg"
    noise = f"{NOISE};Region/*=exact"
    result = nestcount.fit(
        tables,
        areas,
        population=people,
        noise=noise,
        method=method,
        seed=seed,
        cores=1,
        progress=False,
    )
    assert result is not None
    return result, {
        "CPU seconds": time.process_time() - started,
        "Converged": float(bool(result.converged)),
    }


def _deviance(counts: NDArray, means: NDArray) -> float:
    return float(2 * special.kl_div(counts, means).mean())


YEARS = "2010", "2015"
# Who stays, the sd of a tract's and of a block's log growth, and that of the weights' error.
STAYING, TRACT_GROWTH, BLOCK_GROWTH, WEIGHT_ERROR = 0.6, 0.2, 0.3, 0.25
# This share of the areas lose their eastern blocks, a third of them, to the next in their tract.
REDRAWN, MOVED = 0.3, 1 / 3


def two_censuses(
    truth: Path,
    rng: np.random.Generator,
    levels: list[str],
    noise: str,
    categories: list[str],
    tracts: int,
) -> dict[str, float]:
    """Some `tracts` of the truth are the first census. Change is judged in the second's areas."""
    block, group, tract = levels
    blocks = pd.read_csv(truth, dtype=dict.fromkeys(levels, str))
    blocks = blocks[blocks[tract].rank(method="dense") <= tracts].reset_index(drop=True)
    first = blocks[categories].to_numpy()
    growth = rng.lognormal(0, TRACT_GROWTH, tracts)[pd.factorize(blocks[tract])[0]]
    growth *= rng.lognormal(0, BLOCK_GROWTH, len(blocks))
    second = rng.binomial(first, STAYING) + rng.poisson((1 - STAYING) * first * growth[:, None])

    following = blocks.groupby(group)[tract].first().reset_index()
    following = following.groupby(tract)[group].shift(-1).set_axis(following[group])
    redrawn = following.where(rng.random(len(following)) < REDRAWN)
    eastern = blocks.groupby(group)["lon"].rank(pct=True) > 1 - MOVED
    areas = blocks[[block]].assign(
        old="o" + blocks[group],
        new="n" + blocks[group].map(redrawn).where(eastern).fillna(blocks[group]),
        weight=(first + second).sum(axis=1) * rng.lognormal(0, WEIGHT_ERROR, len(blocks)),
    )
    tables = []
    for counts, level in ((first, "old"), (second, "new")):
        table = pd.DataFrame(counts, columns=categories).groupby(areas[level]).sum()
        table["Total"] = table.sum(axis=1)
        table[:] = parse_law(noise).simulate(table.to_numpy(), rng).astype(int)
        tables.append(table.reset_index())

    true = pd.DataFrame(second - first).groupby(areas["new"]).sum()
    dated = [table.assign(year=year) for table, year in zip(tables, YEARS, strict=True)]
    fits = [
        nestcount.fit(own, areas, weight="weight", noise=noise, cores=1, progress=False)
        for own in (dated, tables[0], tables[1])
    ]

    def draws(result: nestcount.Result | None, prefix: str = "") -> NDArray:
        assert result is not None
        array = result.to_xarray("new").sel(
            area=true.index.to_numpy(), category=[prefix + x for x in categories]
        )
        return array.to_numpy().reshape(-1, *true.shape)

    change = draws(fits[0], f"{YEARS[1]} | ") - draws(fits[0], f"{YEARS[0]} | ")
    apart = draws(fits[2]).mean(axis=0) - draws(fits[1]).mean(axis=0)
    ours, theirs = (np.mean((x - true.to_numpy()) ** 2) for x in (change.mean(axis=0), apart))
    below, equal = (x.mean(axis=0) for x in (change < true.to_numpy(), change == true.to_numpy()))
    return {
        "RMSE over two separate fits'": np.sqrt(ours / theirs),
        "Randomised coverage": covered_by_pit(randomised_pit(below, equal, rng)).mean(),
        "Converged": float(all(fit is not None and fit.converged for fit in fits)),
    }


KINDS: dict[str, Callable[..., dict[str, float]]] = {
    "bands": bands,
    "cross": cross,
    "thinning": thinning,
    "hidden": hidden,
    "excess": excess,
    "censuses": two_censuses,
}


def run_trial(kind: str, truth: Path, seed: int, **settings: Any) -> dict[str, float]:
    return KINDS[kind](truth, np.random.default_rng(seed), **settings)
