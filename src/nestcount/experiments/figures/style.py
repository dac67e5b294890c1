"""The look that every figure shares."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from textwrap import fill

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.rcsetup import cycler

from nestcount.experiments.wording import METHOD_LABELS
from nestcount.store.folder import replacing

PAGE_WIDTH = 7.2  # Inches: two journal columns.
GUIDE = "#777777"
BAND = "#e4e4e4"

NOISE_MARKERS = "os^Dv<>P"

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#56b4e9", "#cc79a7", "#e69f00", "#444444")
# Three of Paul Tol's make up the number.
_MORE_COLOURS = ("#44aa99", "#882255", "#999933")
METHOD_COLOURS = dict(
    zip(METHOD_LABELS, (*_COLOURS[:2], *_MORE_COLOURS, *_COLOURS[2:]), strict=True)
)

_SETTINGS = {
    "font.family": "DejaVu Sans",  # Matplotlib's own, so that figures look alike everywhere.
    "font.size": 7.5,
    "axes.titlesize": 7.5,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "lines.linewidth": 1.2,
    "axes.prop_cycle": cycler("color", _COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.linewidth": 0.6,
    "xtick.major.size": 2.5,
    "xtick.major.width": 0.6,
    "ytick.major.size": 2.5,
    "ytick.major.width": 0.6,
    "figure.titlesize": 9,
    "figure.labelsize": 8,
    "legend.frameon": False,
    "savefig.dpi": 220,
    "text.parse_math": False,  # Category names may hold dollar signs.
}


@contextmanager
def figure_file(
    path: Path | str, height: float, title: str = "", warning: str = ""
) -> Iterator[Figure]:
    """A page-wide figure, `height` inches tall, which is saved as a PNG when the block ends."""
    with mpl.rc_context(_SETTINGS):  # type: ignore[arg-type]
        figure = Figure(figsize=(PAGE_WIDTH, height), layout="constrained")
        if lines := [fill(text, 105) for text in (title, warning) if text]:
            figure.suptitle("\n".join(lines), color="#b00020" if warning else "black")
        yield figure
        with replacing(Path(path)) as temporary:
            figure.savefig(temporary, format="png")


def in_order(methods: Iterable[str]) -> list[str]:
    """The distinct methods, ours first, so that every figure lists them alike."""
    return sorted(set(methods), key=list(METHOD_COLOURS).index)


def method_legend(
    figure: Figure, methods: Iterable[str], labels: Mapping[str, str] = METHOD_LABELS
) -> None:
    handles = [
        Line2D([], [], color=METHOD_COLOURS[method], linewidth=2.5, label=labels[method])
        for method in in_order(methods)
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=min(len(handles), 4))


def pit_panel(panel: Axes, densities: pd.DataFrame) -> None:
    """Histograms of PIT values, from a row per bin and a column per method."""
    edges = np.linspace(0, 1, len(densities) + 1)
    for method in in_order(densities.columns)[::-1]:
        panel.stairs(densities[method], edges, baseline=None, color=METHOD_COLOURS[method], lw=1.1)
    panel.axhline(1, color=GUIDE, linestyle=":", linewidth=0.8)
    panel.set(xlim=(0, 1), xticks=[0, 0.5, 1], xlabel="Randomised PIT", ylabel="Density")
