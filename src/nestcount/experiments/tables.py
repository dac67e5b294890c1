"""The Markdown tables of the races, the checks on a real fit, and the trials."""

from collections.abc import Mapping, Sequence

import pandas as pd
from scipy.stats import chisquare

from nestcount.experiments.figures.methods import rank_histogram
from nestcount.experiments.standings import DEFAULT, PAPER, has_enough_replicates, overall
from nestcount.experiments.topdown_effects import ANY_COUNT, VARIANTS
from nestcount.experiments.wording import (
    ARM_LABELS,
    GAIN_LABELS,
    STATISTIC_LABELS,
    markdown_table,
    mean_of,
    method_label,
    not_converged,
    number,
    plain,
    unconverged_arms,
    unconverged_fits,
    unconverged_refits,
    variant_label,
    with_error,
)
from nestcount.validation.checks import Z_LIMIT, z_scores
from nestcount.validation.scoring import select

RACE_NOTE = (
    "Changes are in the default model's RMSE over {replicates} replicate(s), so less is better. "
    "The best rival is the published table or point estimator with the lowest. Coverage is that of "
    "the default model's 95% intervals, by the randomised PIT. After ± is the standard error, "
    "paired for a change, from the spread among {independent}."
)
COSTS = {
    "bias": ("Bias", "+.3f"),
    "rmse": ("RMSE", ".3f"),
    "coverage": ("Coverage of 95% intervals", ".3f"),
    "pit_coverage": ("Coverage by randomised PIT", ".3f"),
    "auc": ("AUC", ".3f"),
}
COST_NOTE = (
    "{focus}; means over {replicates} replicate(s). The paper's model always assumes minimal "
    "noise, and the default model is given the mock's law, if it has one. Under minimal noise the "
    "two share their law, so that difference is due to their priors."
)


def race_table(metrics: pd.DataFrame, results: pd.DataFrame) -> str:
    """Every category at every level, from `race`."""
    rows = [
        [
            *(row.noise, row.level, row.category, f"{row.rmse:.3f}"),
            f"{row.rival_rmse:.3f} ({method_label(row.rival)})",
            with_error(row.change, row.error, "+.1%"),
            with_error(row.coverage, row.coverage_error, ".1%"),
        ]
        for row in results.itertuples()
    ]
    header = ["Noise", "Level", "Category", "Default model's RMSE", "Best rival's", "Change"]
    return markdown_table([*header, "Coverage"], rows, *_race_notes(metrics))


def race_summary(
    metrics: pd.DataFrame, curves: pd.DataFrame, results: pd.DataFrame, categories: Sequence[str]
) -> str:
    """A row per noise and level, with the categories that do worst."""
    rows = []
    for row in overall(curves, categories).itertuples():
        own = select(results, noise=row.noise, level=row.level)
        own = own[own["category"].isin(categories)]
        worst = own.sort_values("change", na_position="first").iloc[-1]
        ends = own.sort_values("coverage").iloc[[0, -1]].itertuples()
        rows.append(
            [
                *(row.noise, row.level, with_error(row.change, row.error, "+.1%")),
                f"{with_error(worst['change'], worst['error'], '+.1%')} ({worst['category']})",
                with_error(row.raking_change, row.raking_error, "+.1%"),
                " to ".join(with_error(end.coverage, end.coverage_error, ".1%") for end in ends),
            ]
        )
    header = [
        *("Noise", "Level", "Against each category's best rival (geometric mean)"),
        *("Worst category", "Against raking (all cells)", "Coverage, lowest to highest category"),
    ]
    return markdown_table(header, rows, *_race_notes(metrics))


def _race_notes(metrics: pd.DataFrame) -> tuple[str, str]:
    independent = "replicates" if has_enough_replicates(metrics) else "clusters of areas"
    note = RACE_NOTE.format(replicates=metrics["replicate"].nunique(), independent=independent)
    return note, unconverged_refits(select(metrics, method=DEFAULT))


def likelihood_cost_table(metrics: pd.DataFrame, focus: str, brief: bool = False) -> str:
    """What the paper's model loses to the default one. In brief: the finest level's RMSE."""
    rows = []
    scores = select(metrics, category=focus)
    if brief:
        scores = select(scores, level=scores["level"].iloc[0], metric="rmse")
    for (noise, level), cell in scores.groupby(["noise", "level"], sort=False):
        for metric, (label, form) in COSTS.items():
            both = select(cell, metric=metric).pivot_table("value", "replicate", "method")
            if PAPER in both and DEFAULT in both:
                means = (number(both[method].mean(), form) for method in (PAPER, DEFAULT))
                gap = mean_of(both[PAPER] - both[DEFAULT], "+.3f")
                rows.append([noise, level, label, *means, gap])
    header = ["Noise", "Level", "Score", method_label(PAPER), method_label(DEFAULT), "Difference"]
    note = COST_NOTE.format(focus=focus, replicates=metrics["replicate"].nunique())
    return markdown_table(header, rows, note, unconverged_refits(metrics))


SIGNIFICANCE = 0.05
TOPDOWN_NOTE = (
    "Columns are the scale of the noise. Means over {replicates} replicate(s), ± their standard "
    "error. Within a replicate, the three variants share their noisy tables."
)
RANKS_NOTE = (
    "Pearson's test that the simulated truth's rank among the draws is uniform, on the bins of the "
    "rank plots. With an exact sampler, about one p-value in 20 is below 0.05."
)


def topdown_table(effects: pd.DataFrame) -> str:
    """The bias of empty areas' totals, and the error in the totals of each level."""
    totals = select(effects, cells="total")
    levels, scales = effects["level"].unique()[:-1], sorted(set(effects["scale"]))
    errors = select(totals, metric="mean_absolute_error", true_count=ANY_COUNT)
    empty = select(totals, metric="bias", level=levels[0], true_count="0")
    measures = {
        f"Bias of a {levels[0]} total of 0": empty,
        **{f"Mean absolute error, {level} totals": select(errors, level=level) for level in levels},
    }
    rows = []
    for measure, scores in measures.items():
        for fitting, rounding in VARIANTS if len(scores) else ():
            by_scale = select(scores, least_squares=fitting, rounder=rounding).groupby("scale")
            cells = (with_error(own.mean(), own.sem(), ".2f") for _, own in by_scale["value"])
            rows.append([measure, variant_label(fitting, rounding), *cells])
    note = TOPDOWN_NOTE.format(replicates=effects["replicate"].nunique())
    return markdown_table(["Measure", "Variant", *(f"{scale:g}" for scale in scales)], rows, note)


def ranks_table(ranks: pd.DataFrame) -> str:
    """Simulation-based calibration, from the columns that `draw_ranks` takes."""
    sizes = ranks.groupby("parameter").size()
    rows = [[name, sizes[name], f"{p:.3f}"] for name, p in _p_values(ranks).items()]
    return markdown_table(["Parameter", "Replicates", "p-value"], rows, RANKS_NOTE)


def ranks_summary(ranks: pd.DataFrame) -> str:
    """The verdict of simulation-based calibration, allowing for the number of tests."""
    p = _p_values(ranks)
    adjusted, uneven = min(1, p.min() * len(p)), (p < SIGNIFICANCE).sum()
    return (
        f"Simulation-based calibration {'passes' if adjusted >= SIGNIFICANCE else 'FAILS'}. Over "
        f"{ranks['replicate'].nunique()} simulated studies, the ranks of {uneven} "
        f"of {len(p)} quantities are uneven at the {SIGNIFICANCE:.0%} level, where chance alone "
        f"gives {SIGNIFICANCE * len(p):.1f}. The smallest p-value is {p.min():.2g}, for "
        f"{plain(p.idxmin())}: {adjusted:.2g} after Bonferroni's correction.\n"
    )


def _p_values(ranks: pd.DataFrame) -> pd.Series:
    values = {}
    for parameter, own in ranks.groupby("parameter", sort=False):
        _, counts, chances = rank_histogram(own["rank"].to_numpy(), own["draws"].to_numpy())
        values[parameter] = chisquare(counts, len(own) * chances).pvalue
    return pd.Series(values)


CHECKS_NOTE = (
    "Mean ± sd of the tables that each model would publish. In brackets: how many sd the published "
    "value lies above that mean. The last two rows cover the sums and non-zero counts of every "
    "level, category and total."
)
HELD_OUT_NOTE = (
    "A fifth of the level's rows are hidden. Log scores are means per hidden cell, and higher is "
    "better. The gain from the prior compares the two priors under the minimal law. The gain from "
    "the law compares, under the default prior, a law learned without those rows with the minimal "
    "one. Gains are paired, ± a standard error from the spread among clusters of areas."
)


def checks_table(checks: pd.DataFrame, focus: str) -> str:
    """The focus category's published sums and non-zero counts beside each model's replicates."""
    main = checks[checks["statistic"].isin(STATISTIC_LABELS)].assign(z=z_scores)
    methods = list(main["method"].unique())
    rows = []
    by_check = select(main, category=focus).groupby(["level", "statistic"], sort=False)
    for (level, statistic), check in by_check:
        replicates = [
            f"{with_error(row.replicated_mean, row.replicated_sd, ',.0f')} ({row.z:+.1f})"
            for row in check.set_index("method").loc[methods].itertuples()
        ]
        published = f"{check['published'].iloc[0]:,.0f}"
        rows.append([f"{STATISTIC_LABELS[statistic]}, {level}", published, *replicates])
    passed = (select(main, method=method)["z"].abs() <= Z_LIMIT for method in methods)
    rows.append([f"Checks within {Z_LIMIT} sd", "", *(f"{p.sum()} of {len(p)}" for p in passed)])
    worst = (select(main, method=m).sort_values("z", key=abs).iloc[-1] for m in methods)
    gaps = (f"{w['z']:+.1f} sd ({w['category']}, {w['level']}, {w['statistic']})" for w in worst)
    rows.append(["Largest gap", "", *gaps])
    header = [focus, "Published", *map(method_label, methods)]
    return markdown_table(header, rows, CHECKS_NOTE, unconverged_fits(checks))


def held_out_table(comparison: pd.DataFrame) -> str:
    """From `compare_held_out`: the plainest arm's log score, and what each change adds to it."""
    base = [arm for arm in ARM_LABELS if f"log_score_{arm}" in comparison][-1]
    gains = [name for name in GAIN_LABELS if f"{name}difference" in comparison]
    rows = [
        [
            *(
                row["level"],
                row["category"],
                f"{row['cells']:,}",
                f"{row[f'log_score_{base}']:.3f}",
            ),
            *(with_error(row[f"{g}difference"], row[f"{g}standard_error"], "+.4f") for g in gains),
        ]
        for row in comparison.to_dict("records")
    ]
    header = ["Hidden rows", "Category", "Cells", f"Log score: {ARM_LABELS[base].lower()}"]
    header += [f"Gain {GAIN_LABELS[name].lower()}" for name in gains]
    return markdown_table(header, rows, HELD_OUT_NOTE, unconverged_arms(comparison))


def preset_table(preset: pd.DataFrame) -> str:
    """From `preset_values`."""
    rows = [
        [row.parameter, f"{row.median:.3f}", f"{row.lower:.3f} to {row.upper:.3f}"]
        for row in preset.itertuples()
    ]
    warning = not_converged([] if preset["converged"].all() else ["the fit that learned the law"])
    return markdown_table(["Parameter", "Posterior median", "95% interval"], rows, warning=warning)


# Figures whose names start thus are for one category each, and a table shows the lowest.
_BY_CATEGORY = "Coverage of "
_PERCENT = ("Coverage", "Randomised", "Flagged", "Found")


def trial_table(figures: Mapping[str, pd.DataFrame]) -> str:
    """A row for each trial, from its `[replicate, figure]`. Only fits that converged count."""
    rows = {}
    for name, every in figures.items():
        own = every[every["Converged"] > 0].drop(columns="Converged")
        each = own.filter(regex=f"^{_BY_CATEGORY}")
        cells = {x: _mean(own[x], x) for x in own if x not in each and len(own)}
        if each.size:
            cells["Lowest category's coverage"] = _mean(each[each.mean().idxmin()], _BY_CATEGORY)
        rows[name.replace("_", " ").capitalize()] = cells | {
            "Converged": f"{len(own)} of {len(every)}"
        }
    table = pd.DataFrame(rows.values(), list(rows)).fillna("")
    return markdown_table(["Trial", *table], table.reset_index().to_numpy().tolist())


def _mean(values: pd.Series, name: str) -> str:
    if name.startswith(_PERCENT):
        return mean_of(values, ".1%")
    return f"{values.mean():,.0f}" if name.startswith("CPU") else mean_of(values, ".3f")
