"""Figures of the methods themselves: ranks from simulation-based calibration, and TopDown."""

from math import ceil
from pathlib import Path
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator
from numpy.typing import NDArray
from scipy.stats import binom

from nestcount.experiments.figures.style import BAND, GUIDE, METHOD_COLOURS, figure_file
from nestcount.experiments.topdown_effects import ANY_COUNT, TRUE_COUNTS, VARIANTS
from nestcount.experiments.wording import variant_label
from nestcount.validation.scoring import select

COLUMNS = 4
MOST_BINS = 20
REPLICATES_PER_BIN = 10
BAND_LEVEL = 0.95


def draw_ranks(ranks: pd.DataFrame, path: Path) -> None:
    """From the columns `parameter`, `replicate`, `rank` and `draws`, with ranks in `0..draws`."""
    groups = ranks.groupby("parameter", sort=False)
    rows, columns = ceil(len(groups) / COLUMNS), min(len(groups), COLUMNS)
    title = (
        "Rank of the simulated truth among the posterior draws. With an exact sampler, all of a "
        f"panel's bars end inside the grey band at least {BAND_LEVEL:.0%} of the time."
    )
    with figure_file(path, 0.9 + 1.3 * rows, title) as figure:
        for position, (parameter, own) in enumerate(groups, start=1):
            edges, counts, chance = rank_histogram(own["rank"].to_numpy(), own["draws"].to_numpy())
            lower, upper = binom.interval(1 - (1 - BAND_LEVEL) / len(counts), len(own), chance)
            panel = figure.add_subplot(rows, columns, position)
            panel.stairs(upper, edges, baseline=lower, fill=True, color=BAND)
            panel.stairs(len(own) * chance, edges, baseline=None, color=GUIDE, linestyle=":")
            panel.stairs(counts, edges, color="C0", linewidth=1.1)
            panel.set(xlim=(0, 1), xticks=[0, 0.5, 1], ylim=(0, None))
            panel.set_title(fill(str(parameter).replace("[", " ["), 32), fontsize=7)
        figure.supxlabel("Rank, as a share of the draws")
        figure.supylabel("Replicates")


def rank_histogram(rank: NDArray, draws: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Bin edges, counts, and each bin's exact chance, since bins may hold unequally many ranks."""
    bins = min(MOST_BINS, max(2, len(rank) // REPLICATES_PER_BIN), draws.min() + 1)
    chances = [np.bincount(np.arange(n + 1) * bins // (n + 1)) / (n + 1) for n in draws]
    counts = np.bincount(rank * bins // (draws + 1), minlength=bins)
    return np.linspace(0, 1, bins + 1), counts, np.mean(chances, axis=0)


COLOURS = (METHOD_COLOURS["topdown_basic"], GUIDE, METHOD_COLOURS["topdown_multipass"])


def draw_topdown_effects(effects: pd.DataFrame, path: Path) -> None:
    totals = select(effects, cells="total")
    levels = effects["level"].unique()[:-1]  # The root is a single area.
    biases = select(totals, metric="bias", level=levels[0])
    errors = select(totals, metric="mean_absolute_error", true_count=ANY_COUNT)
    sizes = [size for size in TRUE_COUNTS if size in set(biases["true_count"]) - {ANY_COUNT}]
    title = "TopDown under discrete Gaussian noise (mean and range of replicates)"
    with figure_file(path, 4.9, title) as figure:
        top, bottom = figure.subfigures(2, 1, squeeze=False)[:, 0]
        top.suptitle(f"Bias of {levels[0]} totals", fontsize=8, fontweight="bold")
        bottom.suptitle("Error in totals", fontsize=8, fontweight="bold")
        upper = top.subplots(1, len(sizes), sharey=True, squeeze=False)[0]
        for size, panel in zip(sizes, upper, strict=True):
            _lines(panel, select(biases, true_count=size), f"True total {size}")
            panel.axhline(0, color=GUIDE, linestyle=":", linewidth=0.8)
        lower = bottom.subplots(1, len(levels), sharey=True, squeeze=False)[0]
        for level, panel in zip(levels, lower, strict=True):
            _lines(panel, select(errors, level=level), level)
        upper[0].set_ylabel("Mean of estimate less truth")
        lower[0].set(ylabel="Mean absolute error", ylim=(0, None))
        figure.legend(*lower[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)


def _lines(panel: Axes, scores: pd.DataFrame, title: str) -> None:
    for (fitting, rounding), colour, marker in zip(VARIANTS, COLOURS, "os^", strict=True):
        values = select(scores, least_squares=fitting, rounder=rounding).groupby("scale")["value"]
        mean, label = values.mean(), variant_label(fitting, rounding)
        panel.plot(mean, marker=marker, markersize=2.5, color=colour, label=label)
        panel.fill_between(mean.index, values.min(), values.max(), color=colour, alpha=0.2, lw=0)
    panel.set(xscale="log", title=title, xlabel="Scale of the noise")
    ticks = sorted(set(scores["scale"]))[::2]
    panel.set_xticks(ticks, [f"{scale:g}" for scale in ticks])
    panel.xaxis.set_minor_locator(NullLocator())
