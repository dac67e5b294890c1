"""Figures of a real fit's checks: predictive checks, held-out rows, the learned law, traces."""

from math import ceil
from pathlib import Path
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import FixedLocator
from numpy.typing import NDArray

from nestcount.experiments.figures.style import (
    BAND,
    GUIDE,
    METHOD_COLOURS,
    figure_file,
    in_order,
    method_legend,
    pit_panel,
)
from nestcount.experiments.standings import ALL_CELLS, compare_held_out
from nestcount.experiments.wording import (
    ARM_LABELS,
    GAIN_LABELS,
    STATISTIC_LABELS,
    convergence_warning,
    method_label,
    unconverged_arms,
    unconverged_fits,
)
from nestcount.noise.mechanisms import minimal
from nestcount.store.posterior import Posterior
from nestcount.study.draws import QUANTILES
from nestcount.validation.checks import HISTOGRAM, SMALL_VALUES, Z_LIMIT, z_scores
from nestcount.validation.metrics import PIT_BINS
from nestcount.validation.mocks import law_draws
from nestcount.validation.scoring import select

BAR = "#c4c4c4"
TICKS = np.array([Z_LIMIT, 10, 30, 100, 1000])


def draw_checks(checks: pd.DataFrame, focus: str, path: Path) -> None:
    checks = checks.assign(z=z_scores)
    levels = checks["level"].unique()
    with figure_file(
        path,
        4.8,
        "Published tables against tables replicated from the fit",
        unconverged_fits(checks),
    ) as figure:
        top, bottom = figure.subfigures(2, 1, squeeze=False)[:, 0]
        top.suptitle(f"{focus}: small values (replicates as mean ± 2 sd)", fontsize=8)
        bottom.suptitle(
            f"Every category and total (the focus is a diamond; the band is ± {Z_LIMIT} sd)",
            fontsize=8,
        )
        histograms = top.subplots(1, len(levels), squeeze=False)[0]
        gaps = bottom.subplots(1, len(levels), sharey=True, squeeze=False)[0]
        for level, histogram, gap in zip(levels, histograms, gaps, strict=True):
            _histogram(histogram, select(checks, level=level, category=focus))
            _gaps(gap, select(checks, level=level), focus)
            histogram.set(title=level, xlabel="Value shown")
            gap.set_title(level)
        histograms[0].set_ylabel("Cells")
        histograms[0].legend(handles=[Patch(color=BAR, label="Published")])
        gaps[0].set_ylabel("Published less replicated, in sd")
        method_legend(figure, checks["method"])


def _histogram(panel: Axes, checks: pd.DataFrame) -> None:
    """Zeros would dwarf the rest, and the non-zero count already checks them."""
    values = np.array(SMALL_VALUES[1:])
    if checks.empty:
        panel.text(0.5, 0.5, "Not published", ha="center", transform=panel.transAxes)
    for rank, method in enumerate(in_order(checks["method"])):
        own = select(checks, method=method).set_index("statistic").loc[list(HISTOGRAM[1:])]
        panel.bar(values, own["published"], color=BAR, linewidth=0)
        panel.errorbar(
            values + 0.3 * (rank - (checks["method"].nunique() - 1) / 2),
            own["replicated_mean"],
            2 * own["replicated_sd"],
            fmt="o",
            markersize=2.5,
            linewidth=0.9,
            color=METHOD_COLOURS[method],
        )
    panel.set(xticks=values, ylim=(0, None))


def _gaps(panel: Axes, checks: pd.DataFrame, focus: str) -> None:
    methods = in_order(checks["method"])
    # A check that no replicate varies on, yet fails, is drawn as far out as the worst other one.
    edge = max(2 * Z_LIMIT, checks["z"].abs().replace(np.inf, 0).max())
    for place, statistic in enumerate(STATISTIC_LABELS):
        for rank, method in enumerate(methods):
            own = select(checks, method=method, statistic=statistic)
            centre = place + 0.4 * (rank - (len(methods) - 1) / 2)
            x, z = centre + np.linspace(-0.12, 0.12, len(own)), own["z"].clip(-edge, edge)
            chosen = (own["category"] == focus).to_numpy()
            colour = METHOD_COLOURS[method]
            panel.plot(x[~chosen], z[~chosen], "o", markersize=2.5, alpha=0.7, color=colour)
            panel.plot(x[chosen], z[chosen], "D", markersize=4, color=colour, mec="black", mew=0.5)
    panel.axhspan(-Z_LIMIT, Z_LIMIT, color=BAND, linewidth=0, zorder=0)
    panel.set_yscale("symlog", linthresh=Z_LIMIT)
    panel.yaxis.set_major_formatter("{x:g}")
    panel.yaxis.set_major_locator(FixedLocator([0, *TICKS, *-TICKS]))
    panel.set_xticks(range(len(STATISTIC_LABELS)), STATISTIC_LABELS.values())
    panel.set_xlim(-0.5, len(STATISTIC_LABELS) - 0.5)


FOCUS = "Focus category"


def draw_held_out(cells: pd.DataFrame, focus: str, path: Path) -> None:
    comparison = compare_held_out(cells, focus)
    levels = cells["level"].unique()
    title = f"Predicting hidden rows (the focus category is {focus})"
    with figure_file(path, 0.8 + 1.8 * len(levels), title, unconverged_arms(comparison)) as figure:
        grid = figure.subplots(len(levels), 3, squeeze=False)
        for level, (gains, *panels) in zip(levels, grid, strict=True):
            _gain_panel(gains, select(comparison, level=level))
            gains.set_title(f"{level} rows: gain over the paper's model")
            hidden = select(cells, level=level)
            subsets = {FOCUS: select(hidden, category=focus), ALL_CELLS: hidden}
            for panel, (name, subset) in zip(panels, subsets.items(), strict=True):
                densities = {
                    method: np.histogram(pit, PIT_BINS, range=(0, 1), density=True)[0]
                    for method, pit in subset.groupby("method")["pit"]
                }
                pit_panel(panel, pd.DataFrame(densities))
                panel.set(title=f"{level} rows: {name.lower()}", ylim=(0, None))
        method_legend(figure, cells["method"], ARM_LABELS)


def _gain_panel(panel: Axes, comparison: pd.DataFrame) -> None:
    gains = {
        name: label for name, label in GAIN_LABELS.items() if f"{name}difference" in comparison
    }
    if not gains:
        panel.text(0.5, 0.5, "Only one model was run", ha="center", transform=panel.transAxes)
        panel.set_axis_off()
        return
    for _, row in comparison.iterrows():
        whole = row["category"] == ALL_CELLS
        panel.errorbar(
            [row[f"{name}difference"] for name in gains],
            np.arange(len(gains)) + (0.12 if whole else -0.12),
            xerr=[2 * row[f"{name}standard_error"] for name in gains],
            fmt="s" if whole else "o",
            color=GUIDE if whole else "black",
            markersize=3,
            label=ALL_CELLS if whole else "Focus",
        )
    panel.axvline(0, color=GUIDE, linestyle=":", linewidth=0.8)
    panel.set_yticks(range(len(gains)), gains.values())
    panel.set(xlabel="Log score per cell, ± 2 se", ylim=(len(gains) - 0.5, -1.1))
    panel.legend(loc="upper center", ncols=2, handlelength=1, columnspacing=1, borderaxespad=0)
    panel.locator_params("x", nbins=4)


TRUE = np.arange(1, 11)
SHOWN_ROWS = (1, 2, 3, 4, 5, 10)
PUBLISHED = np.arange(31)
DRAWS = 400
LEARNED, ASSUMED = METHOD_COLOURS["bayes"], METHOD_COLOURS["bayes_paper"]


def draw_law(posterior: Posterior, path: Path) -> None:
    family, values = law_draws(posterior)
    laws = [family.law(row) for row in values[:: max(1, len(values) // DRAWS)]]
    learned = np.exp([law.log_pmf(PUBLISHED, TRUE[:, None]) for law in laws])
    assumed = np.exp(minimal().log_pmf(PUBLISHED, TRUE[:, None]))
    change = PUBLISHED - TRUE[:, None]
    title = "What a true count is published as"
    with figure_file(path, 5.4, title, convergence_warning(posterior.outcome)) as figure:
        grid = figure.subplots(3, 3)
        for true, panel in zip(SHOWN_ROWS, grid[:2].flat, strict=True):
            near = np.abs(PUBLISHED - true) <= 7
            row = true - TRUE[0]
            _compare(panel, PUBLISHED[near], learned[:, row, near], assumed[row, near])
            panel.set(title=f"True count {true}", xlabel="Published value", ylabel="Probability")
            panel.set_xticks(PUBLISHED[near][:: 1 + (near.sum() > 11)])
        summaries = {
            "Chance of being shown as 0": PUBLISHED == 0,
            "Bias": change,
            "Mean squared error": change**2,
        }
        for (name, weight), panel in zip(summaries.items(), grid[2], strict=True):
            _compare(panel, TRUE, (learned * weight).sum(axis=-1), (assumed * weight).sum(axis=-1))
            panel.set(title=name, xlabel="True count", xticks=TRUE)
        figure.legend(*panel.get_legend_handles_labels(), loc="outside lower center", ncols=2)


def _compare(panel: Axes, x: NDArray, learned: NDArray, assumed: NDArray) -> None:
    median, lower, upper = np.quantile(learned, QUANTILES, axis=0)
    errors = [median - lower, upper - median]
    label = "Learned: posterior median and 95% interval"
    panel.bar(x - 0.2, median, 0.4, color=LEARNED, linewidth=0, label=label)
    panel.errorbar(x - 0.2, median, errors, fmt="none", color="black", linewidth=0.7)
    panel.bar(x + 0.2, assumed, 0.4, color=ASSUMED, linewidth=0, label="The paper's minimal law")
    panel.axhline(0, color=GUIDE, linewidth=0.5)


COLUMNS = 4
LONGEST_VECTOR = 6
MOST_PANELS = 24


def draw_traces(posterior: Posterior, path: Path) -> None:
    """The parameters with the lowest ESS. A long vector gives only its slowest entries."""
    outcome = posterior.outcome
    assert outcome is not None, "Only a sampled fit has traces."
    diagnostics = {parameter.name: parameter for parameter in outcome.parameters}

    def slowest(entries: dict[str, NDArray], most: int) -> dict[str, NDArray]:
        ranked = sorted(entries, key=lambda e: diagnostics[e].ess if e in diagnostics else np.inf)
        return {name: chains for name, chains in entries.items() if name in ranked[:most]}

    series: dict[str, NDArray] = {}
    for name, trace in posterior.traces.items():
        entries = _entries(name, trace, outcome.labels)
        series |= entries if len(entries) <= LONGEST_VECTOR else slowest(entries, COLUMNS)
    series = slowest(series, MOST_PANELS)
    rows = max(1, ceil(len(series) / COLUMNS))
    title = (
        f"{method_label(posterior.settings.method)}: traces after warm-up, a colour per chain. "
        "The slowest parameters of each kind."
    )
    with figure_file(path, 0.8 + 1.3 * rows, title, convergence_warning(outcome)) as figure:
        for position, (name, chains) in enumerate(series.items(), start=1):
            panel = figure.add_subplot(rows, COLUMNS, position)
            panel.plot(chains.T, linewidth=0.35, alpha=0.75)
            heading = fill(name.replace("[", " ["), 34)
            if found := diagnostics.get(name):
                heading += f"\nR-hat {found.rhat:.3f}, ESS {found.ess:,.0f}"
            panel.set_title(heading, fontsize=6.5)
            panel.margins(x=0)
        figure.supxlabel("Draw")


def _entries(name: str, trace: NDArray, labels: dict[str, list[str]]) -> dict[str, NDArray]:
    if trace.ndim == 2:
        return {name: trace}
    flat = trace.reshape(*trace.shape[:2], -1)
    names = labels.get(name) or range(flat.shape[2])
    return {f"{name}[{label}]": flat[..., index] for index, label in enumerate(names)}
