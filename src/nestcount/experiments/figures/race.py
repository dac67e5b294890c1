"""Figures of every method on the same mocks: errors, gains, ROC curves and calibration."""

from pathlib import Path
from textwrap import shorten

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from nestcount.experiments.figures.style import (
    BAND,
    GUIDE,
    METHOD_COLOURS,
    NOISE_MARKERS,
    figure_file,
    in_order,
    method_legend,
    pit_panel,
)
from nestcount.experiments.standings import DEFAULT
from nestcount.experiments.wording import method_label, noise_label, unconverged_refits
from nestcount.study.queries import TOTAL
from nestcount.validation.metrics import LARGEST_SMALL_COUNT, NOMINAL
from nestcount.validation.scoring import select

COLUMNS = 4


def draw_race(metrics: pd.DataFrame, focus: str, path: Path) -> None:
    levels = select(metrics, category=focus)["level"].unique()
    finest = select(metrics, level=levels[0], category=focus)
    panels = {
        **{
            f"RMSE, {level}": select(metrics, metric="rmse", level=level, category=focus)
            for level in levels
        },
        f"AUC, {levels[0]}": select(finest, metric="auc"),
        f"Bias at true 0, {levels[0]}": select(finest, metric="bias_zero"),
        f"Bias at 1 to {LARGEST_SMALL_COUNT}, {levels[0]}": select(finest, metric="bias_small"),
        f"Bias of totals, {levels[0]}": select(
            metrics, metric="bias", level=levels[0], category=TOTAL
        ),
        "CPU seconds": select(metrics, metric="seconds"),
    }
    panels = {title: scores for title, scores in panels.items() if len(scores)}
    methods, noises = (
        in_order(select(metrics, metric="rmse")["method"]),
        list(metrics["noise"].unique()),
    )
    rows = -(-len(panels) // COLUMNS)
    title = f"{focus}: every method on the same mocks (mean and range of replicates)"
    height = 0.8 + rows * (0.6 + 0.25 * len(methods))
    with figure_file(path, height, title, unconverged_refits(metrics)) as figure:
        for index, (name, scores) in enumerate(panels.items()):
            panel = figure.add_subplot(rows, COLUMNS, index + 1)
            _dots(panel, scores, methods, noises)
            panel.set(title=name, xlabel="", ylabel="")
            panel.tick_params(left=False, labelleft=index % COLUMNS == 0)
            if name.startswith("Bias"):
                panel.axvline(0, color=GUIDE, linestyle=":", linewidth=0.8)
        handles, labels = figure.axes[0].get_legend_handles_labels()
        figure.legend(handles, map(noise_label, labels), loc="outside lower center", ncols=4)


def _dots(panel: Axes, scores: pd.DataFrame, methods: list[str], noises: list[str]) -> None:
    sns.pointplot(
        scores,
        x="value",
        y="method",
        hue="noise",
        order=methods,
        hue_order=noises,
        palette=sns.color_palette("Dark2", len(noises)),  # The usual colours stand for methods.
        markers=[NOISE_MARKERS[index % len(NOISE_MARKERS)] for index in range(len(noises))],
        errorbar=("pi", 100),
        dodge=0.5 if len(noises) > 1 else False,
        linestyle="none",
        markersize=2.2,
        markeredgewidth=0.6,
        err_kws={"linewidth": 0.9},
        ax=panel,
    )
    panel.legend().remove()
    for row in range(0, len(methods), 2):
        panel.axhspan(row - 0.5, row + 0.5, color=BAND, alpha=0.5, linewidth=0, zorder=0)
    panel.set_yticks(range(len(methods)), [method_label(method) for method in methods])
    panel.set_ylim(len(methods) - 0.5, -0.5)
    panel.xaxis.set_major_locator(MaxNLocator(4))


# Each row of panels: its column of `race`, that column's error, its label and its guide line.
PANELS = [
    ("change", "error", "RMSE against best rival's", 0),
    ("coverage", "coverage_error", "Coverage of 95% intervals", NOMINAL),
]


def draw_gains(metrics: pd.DataFrame, results: pd.DataFrame, path: Path) -> None:
    """From `race`."""
    noises, levels, categories = (list(results[c].unique()) for c in ("noise", "level", "category"))
    title = (
        "The default model in each category, ± 2 standard errors (left of 0% it beats every rival)"
    )
    warning = unconverged_refits(select(metrics, method=DEFAULT))
    with figure_file(path, min(2 + 0.3 * len(categories), 60), title, warning) as figure:
        if results.empty:
            figure.text(0.5, 0.5, "The default model was not run.", ha="center")
            return
        grid = figure.subplots(len(PANELS), len(levels), sharey=True, squeeze=False)
        for (column, error, label, guide), panels in zip(PANELS, grid, strict=True):
            for level, panel in zip(levels, panels, strict=True):
                for rank, colour in enumerate(sns.color_palette("Dark2", len(noises))):
                    own = select(results, level=level, noise=noises[rank])
                    shift = 0.6 * (rank - (len(noises) - 1) / 2) / len(noises)
                    panel.errorbar(
                        own[column],
                        own["category"].map(categories.index) + shift,
                        xerr=2 * own[error].fillna(0),
                        fmt=NOISE_MARKERS[rank % len(NOISE_MARKERS)],
                        color=colour,
                        markersize=2.5,
                        linewidth=0.8,
                        label=noise_label(noises[rank]),
                    )
                for row in range(0, len(categories), 2):
                    panel.axhspan(row - 0.5, row + 0.5, color=BAND, alpha=0.5, lw=0, zorder=0)
                panel.axvline(guide, color=GUIDE, linestyle=":", linewidth=0.8)
                panel.xaxis.set(major_locator=MaxNLocator(4, steps=[1, 2, 5]))
                panel.xaxis.set_major_formatter(lambda x, _: f"{100 * x:.4g}%")
                panel.set(title=level, xlabel=label, ylim=(len(categories) - 0.5, -0.5))
                panel.tick_params(left=False)
        panel.set_yticks(np.arange(len(categories)), [shorten(name, 40) for name in categories])
        figure.legend(*panel.get_legend_handles_labels(), loc="outside lower center", ncols=4)


def draw_roc(metrics: pd.DataFrame, curves: pd.DataFrame, focus: str, path: Path) -> None:
    level = select(metrics, category=focus)["level"].iloc[0]
    cell = {"level": level, "category": focus}
    noises = metrics["noise"].unique()
    title = f"{focus}: finding each {level} with at least one (mean and range of replicates)"
    with figure_file(path, 3.4, title, unconverged_refits(metrics)) as figure:
        panels = figure.subplots(1, len(noises), sharey=True, squeeze=False)[0]
        for noise, panel in zip(noises, panels, strict=True):
            points = select(curves, metric="roc", noise=noise, **cell)
            for rank, method in enumerate(in_order(points["method"])):
                rates = select(points, method=method).pivot_table("value", "x", "replicate")
                auc = select(metrics, metric="auc", noise=noise, method=method, **cell)["value"]
                look = {"color": METHOD_COLOURS[method], "zorder": 10 - rank}
                x, y = np.r_[0, rates.index], np.r_[0, rates.mean(axis=1)]
                panel.plot(x, y, linewidth=1, label=f"{auc.mean():.3f}", clip_on=False, **look)
                low, high = rates.min(axis=1), rates.max(axis=1)
                panel.fill_between(rates.index, low, high, alpha=0.2, linewidth=0, **look)
            if len(points):
                panel.legend(title="AUC", loc="lower right", handlelength=1, labelspacing=0.1)
            else:
                panel.text(0.5, 0.9, "Undefined: all areas or none have one", ha="center")
            panel.axline((0, 0), slope=1, color=GUIDE, linestyle=":", linewidth=0.7)
            panel.set(title=noise_label(noise), xlabel="False positive rate", aspect=1)
            panel.set(xlim=(0, 1), ylim=(0, 1))
        panels[0].set_ylabel("True positive rate")
        method_legend(figure, select(metrics, **cell)["method"])


def draw_calibration(metrics: pd.DataFrame, curves: pd.DataFrame, focus: str, path: Path) -> None:
    coverage = select(metrics, metric="coverage", category=focus)
    densities = select(curves, metric="pit_density", category=focus)
    noises, levels = coverage["noise"].unique(), list(coverage["level"].unique())
    title = f"{focus}: coverage (a dot per replicate) and calibration (flat is ideal)"
    with figure_file(path, 0.9 + 1.6 * len(noises), title, unconverged_refits(metrics)) as figure:
        grid = figure.subplots(len(noises), 1 + len(levels), sharey="col", squeeze=False)
        for noise, (left, *panels) in zip(noises, grid, strict=True):
            _coverage_panel(left, select(coverage, noise=noise), levels)
            left.set_title(noise_label(noise), fontweight="bold")
            for level, panel in zip(levels, panels, strict=True):
                points = select(densities, noise=noise, level=level)
                pit_panel(panel, points.pivot_table("value", "x", "method"))
                panel.set_title(level)
        for panel in grid[0, 1:]:
            panel.set_ylim(bottom=0)
        method_legend(figure, coverage["method"])


def _coverage_panel(panel: Axes, coverage: pd.DataFrame, levels: list[str]) -> None:
    methods = in_order(coverage["method"])
    shifts = 0.2 * (np.arange(len(methods)) - (len(methods) - 1) / 2)
    for method, shift in zip(methods, shifts, strict=True):
        own = select(coverage, method=method)
        x = own["level"].map(levels.index) + shift
        panel.plot(x, own["value"], "o", markersize=3, alpha=0.8, color=METHOD_COLOURS[method])
    panel.axhline(NOMINAL, color=GUIDE, linestyle=":", linewidth=0.8)
    panel.set_xticks(range(len(levels)), levels)
    panel.set(ylabel="Coverage of 95% intervals", xlim=(-0.5, len(levels) - 0.5))
