"""Maps of estimates, risks or changes, and plots of their intervals."""

import textwrap
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoSeries
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, Normalize, TwoSlopeNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from nestcount.results.estimates import NEUTRAL, QUANTITY
from nestcount.results.regions import Regions
from nestcount.results.selection import label_columns
from nestcount.results.shapes import with_shapes
from nestcount.store.posterior import Posterior
from nestcount.study.errors import NestcountError

NO_VALUE_COLOUR = "#b3b3b3"
_INK, _PUBLISHED = "#1f5c8b", "#c8502a"
_LABELLED_AREAS = 50
_MOST_PANELS = 12
# One very large area would otherwise leave all the rest in one colour.
_TOP_OF_SCALE = 0.99

Window = tuple[float, float, float, float]  # West, south, east, north, in the shapes' units.


class Panels(NamedTuple):
    """A frame's rows, parted by what they count so that each part has one row for an area."""

    title: str
    rows: dict[str, pd.DataFrame]

    def draw(self, height: float, layout: str) -> Iterator[tuple]:
        """Make a figure, and yield each panel's axes and rows."""
        across = min(len(self.rows), 2 if len(self.rows) == 4 else 3)
        down = -(-len(self.rows) // across)
        figure = pyplot.figure(figsize=(4.5 + 2.5 * across, height * down), layout=layout)
        figure.suptitle(textwrap.fill(self.title, 60), parse_math=False)
        for number, (label, rows) in enumerate(self.rows.items(), 1):
            axes = figure.add_subplot(down, across, number)
            axes.set_title(textwrap.fill(label, 30), fontsize=10, parse_math=False)
            yield axes, rows


def plot_map(posterior: Posterior, frame: pd.DataFrame, regions: Regions | None) -> Figure:
    quantity, neutral = frame.attrs.get(QUANTITY, "Estimate"), frame.attrs.get(NEUTRAL)
    frame, shapes = with_shapes(posterior.study, frame, regions)
    column = next((name for name in ("mean", "p_exceeds") if name in frame), "mean")
    panels = _panels(posterior, frame, regions, column)
    values = frame[column].dropna().to_numpy() if frame[column].notna().any() else np.zeros(1)
    if neutral is None:
        top = np.quantile(values, _TOP_OF_SCALE, method="higher") or values.max() or 1
        norm = Normalize(min(0 if "published" in frame else 0.999 * top, values.min()), top)
    else:
        reach = np.quantile(abs(values - neutral), _TOP_OF_SCALE, method="higher") or 1
        least = max(neutral - reach, 0) if neutral else -reach
        norm = TwoSlopeNorm(neutral, least, neutral + reach)
    for axes, rows in panels.draw(6.5 if len(panels.rows) == 1 else 4, "compressed"):
        own = shapes[rows["level"].iloc[0]]
        shown = rows.set_index("area")[column].reindex(own.index)
        scale = choropleth(axes, own, shown, norm, "viridis" if neutral is None else "RdBu_r")
    figure = axes.get_figure()
    beyond = int(norm(values.max()) > 1) + 2 * int(norm(values.min()) < 0)
    extend = ("neither", "max", "min", "both")[beyond]
    bar = figure.colorbar(scale, ax=figure.axes, shrink=0.7, extend=extend, label=quantity)
    bar.locator = MaxNLocator(6, steps=[1, 2, 5, 10], integer=bool(np.ptp(values) >= 2))
    notes = posterior.study.shape_notes
    if frame[column].isna().any():
        notes.append("Grey areas have no value, or one that is withheld.")
    return _captioned(figure, posterior, notes)


def plot_intervals(posterior: Posterior, frame: pd.DataFrame, regions: Regions | None) -> Figure:
    panels = _panels(posterior, frame, regions, "mean", "lower", "upper")
    most = max(map(len, panels.rows.values()))
    names = {}
    if regions is not None and regions.names is not None:
        names = {area: name for area, name in zip(regions.ids, regions.names, strict=True) if name}
    height = max(3, 1.8 + 0.22 * most) if most <= _LABELLED_AREAS else 5
    for axes, rows in panels.draw(height, "constrained"):
        _intervals(axes, rows.dropna(subset="mean").sort_values("mean", kind="stable"), names)
        axes.set_xlabel(frame.attrs.get(QUANTITY, "Estimate"))
        if NEUTRAL in frame.attrs:
            axes.axvline(frame.attrs[NEUTRAL], color="#555555", lw=0.7, zorder=0)
    figure = axes.get_figure()
    for other in figure.axes[1:]:
        other.sharex(figure.axes[0])
    figure.axes[0].autoscale(axis="x")
    figure.axes[0].legend(loc="lower right", frameon=False, markerscale=5 / _marker_size(most))
    missing = frame["mean"].isna().sum()
    notes = [f"{missing:,} without a value, or withheld, are left out."] if missing else []
    return _captioned(figure, posterior, notes)


def _intervals(axes: Axes, rows: pd.DataFrame, names: dict[str, str]) -> None:
    labelled, rank = len(rows) <= _LABELLED_AREAS, np.arange(len(rows))
    size, many = _marker_size(len(rows)), len(rows) > 1000
    if rows["lower"].notna().any():
        ends = rows["lower"], rows["upper"]
        axes.hlines(rank, *ends, "#a9c6dd", label="95% interval", lw=0.6 * size, rasterized=many)
    axes.plot(rows["mean"], rank, "o", color=_INK, ms=size, label="Estimate", rasterized=many)
    if "published" in rows and rows["published"].notna().any():
        style = "x" if labelled else "."
        shown = rows["published"]
        axes.plot(shown, rank, style, c=_PUBLISHED, ms=size, label="Published", rasterized=many)
    if labelled:
        areas = rows.get("area", rows.index)
        axes.set_yticks(rank, [names.get(area, area) for area in areas], parse_math=False)
    else:
        axes.set_ylabel(f"The {len(rows):,} areas, in order of their estimates")
    axes.set_ylim(-0.7, len(rows) - 0.3)
    axes.xaxis.set_major_locator(
        MaxNLocator("auto", steps=[1, 2, 5, 10], integer="published" in rows)
    )
    axes.spines[["top", "right"]].set_visible(False)


def _marker_size(areas: int) -> float:
    return min(5, max(1.5, 250 / max(areas, 1)))


def _panels(
    posterior: Posterior, frame: pd.DataFrame, regions: Regions | None, *needed: str
) -> Panels:
    if frame.empty or not set(needed) <= set(frame):
        raise NestcountError(f"To plot a frame, it needs rows and the columns {', '.join(needed)}.")
    keys = label_columns(posterior.tables.queries, frame) + ["level"] * ("level" in frame)
    varying = [key for key in keys if frame[key].nunique() > 1]
    parts = frame.groupby(varying, sort=False) if varying else [((), frame)]
    rows = {", ".join(map(str, labels)): part for labels, part in parts}
    repeated = "area" in frame and frame.duplicated(["area", *varying]).any()
    if len(rows) > _MOST_PANELS or repeated:
        raise NestcountError(
            f"A figure shows up to {_MOST_PANELS} panels, each with one row for an area. Give a "
            f"frame with fewer rows, chosen by {' or '.join(varying) or 'their other columns'}."
        )
    shared = {key: str(frame[key].iloc[0]) for key in keys if key not in varying}
    level = shared.pop("level", regions.name if regions else "")
    words = list(shared.values()) or [frame.attrs.get(QUANTITY, "Estimate")]
    return Panels(", ".join(words + [f"by {level}"] * bool(level)), rows)


def _captioned(figure: Figure, posterior: Posterior, notes: list[str]) -> Figure:
    if not posterior.converged:
        title = f"{figure.get_suptitle()}\nProvisional: the fit has not converged"
        figure.suptitle(title, parse_math=False)
    words = " ".join(["Estimates by nestcount.", *notes, posterior.study.credit])
    figure.supxlabel(textwrap.fill(words, 100), fontsize=7, color="#555555", parse_math=False)
    return figure


def choropleth(
    axes: Axes,
    shapes: GeoSeries,
    values: ArrayLike,
    norm: Normalize,
    cmap: Colormap | str = "viridis",
    window: Window | None = None,
) -> ScalarMappable:
    """Fill each shape by its value, grey if that is not finite. Returns what a colour bar needs."""
    numbers = np.ma.masked_invalid(np.asarray(values, dtype=float))
    norm.autoscale_None(numbers)
    scale = ScalarMappable(norm, cmap)
    scale.set_cmap(scale.get_cmap().with_extremes(bad=NO_VALUE_COLOUR))
    shown = shapes.notna() if window is None else shapes.intersects(shapely.box(*window))
    if shown.any():
        colours = scale.to_rgba(numbers[shown.to_numpy()])
        # Edges in the fill colour close the pale seams that antialiasing leaves between neighbours.
        shapes[shown].plot(
            ax=axes, color=colours, edgecolor=colours, linewidth=0.1, rasterized=True
        )
    if window is not None:
        axes.set(xlim=window[::2], ylim=window[1::2])
    axes.set_axis_off()
    return scale
