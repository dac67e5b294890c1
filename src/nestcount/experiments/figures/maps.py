"""The paper's two maps: means beside published counts, and draws beside the intervals' width."""

from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoSeries
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from nestcount.experiments.figures.style import figure_file
from nestcount.experiments.wording import convergence_warning, method_label
from nestcount.results.plots import Window, choropleth
from nestcount.results.shapes import level_shapes
from nestcount.store.posterior import Posterior
from nestcount.study.errors import NestcountError
from nestcount.study.tables import Study
from nestcount.validation.scoring import select

COUNT_COLOURS = "magma_r"
MOST_OUTLINED = 200  # With more areas in view, their outlines would hide their colours.
KM_PER_DEGREE = 111.2
NO_SHAPES = "The study has no shapes: each square is a finest area, in the order of the nesting."


class Atlas:
    """A fit's shapes inside a window of longitudes and latitudes, or everywhere."""

    def __init__(
        self, posterior: Posterior, window: Window | None = None, caveat: str = ""
    ) -> None:
        self.posterior, self.caveat = posterior, caveat
        self.study = study = posterior.study
        if study.geometry is None:
            self.shapes, self.window = level_shapes(Study(study.tables, _grid(study))), None
        else:
            self.shapes = level_shapes(study)
            self.window = None if window is None else _projected(window, study.geometry)
        if not self._visible(study.tables.areas.names[0]).any():
            raise NestcountError(f"No area lies in the map window {window} (W, S, E, N).")
        self.has_gaps = False

    def draw(
        self, panels: list[Axes], level: str, layers: list[NDArray], label: str, colours: str
    ) -> None:
        """Map a layer on each panel, on one scale that a few large values cannot wash out."""
        seen = np.array(layers, dtype=float)[:, self._visible(level)]
        known = np.isfinite(seen)
        self.has_gaps |= not known.all()
        top = max(1, np.ceil(np.quantile(seen[known], 0.995)))
        for panel, layer in zip(panels, layers, strict=True):
            shapes = self.shapes[level]
            scale = choropleth(panel, shapes, layer, Normalize(0, top), colours, self.window)
            if seen.shape[1] <= MOST_OUTLINED:
                panel.collections[-1].set(edgecolor="white", linewidth=0.3)
        panels[0].figure.colorbar(
            scale,
            ax=panels,
            location="bottom",
            label=label,
            aspect=22 * len({panel.get_position().x0 for panel in panels}),
            shrink=0.85,
            pad=0.02,
            extend="max" if seen[known].max() > top else "neither",
            ticks=MaxNLocator(6, integer=True),
        )

    def scale_bar(self, panel: Axes) -> None:
        """A round distance under the panel, of at most a third of its width."""
        crs = None if self.study.geometry is None else self.study.geometry.crs
        if crs is None:
            return
        if crs.is_geographic:
            km_per_unit = KM_PER_DEGREE * np.cos(np.radians(np.mean(panel.get_ylim())))
        else:
            km_per_unit = crs.axis_info[0].unit_conversion_factor / 1000
        width = np.ptp(panel.get_xlim()) * km_per_unit
        power = 10 ** np.floor(np.log10(width / 3))
        km = max(step * power for step in (1, 2, 5) if step * power <= width / 3)
        place: dict[str, Any] = {"transform": panel.transAxes, "clip_on": False, "color": "black"}
        panel.add_line(Line2D([0, km / width], [-0.03, -0.03], solid_capstyle="butt", **place))
        panel.text(km / width + 0.02, -0.03, f"{km:g} km", va="center", fontsize=6.5, **place)

    def credit(self, figure: Figure) -> None:
        sentences = [
            convergence_warning(self.posterior.outcome),
            NO_SHAPES if self.study.geometry is None else self.caveat,
            "Grey: no published value." if self.has_gaps else "",
            "Estimates are modelled, not official statistics.",
            self.study.credit,
        ]
        figure.supxlabel(fill(" ".join(filter(None, sentences)), 160), fontsize=6)
        self.has_gaps = False

    def _visible(self, level: str) -> NDArray:
        shapes = self.shapes[level]
        seen = (
            shapes.notna() if self.window is None else shapes.intersects(shapely.box(*self.window))
        )
        return seen.to_numpy()


def _projected(window: Window, shapes: GeoSeries) -> Window:
    box = GeoSeries([shapely.box(*window)], crs="EPSG:4326")
    return tuple(box.to_crs(shapes.crs or box.crs).total_bounds)


def _grid(study: Study) -> GeoSeries:
    count = len(study.tables.areas)
    row, column = np.divmod(np.arange(count), int(np.ceil(np.sqrt(count))))
    return GeoSeries(shapely.box(column, -row - 1, column + 1, -row))


def draw_reconstruction(atlas: Atlas, estimates: pd.DataFrame, focus: str, path: Path) -> None:
    posterior = atlas.posterior
    levels = estimates["level"].unique()
    title = f"{focus}: estimated ({method_label(posterior.settings.method).lower()}) and published"
    with figure_file(path, 6, title) as figure:
        columns = figure.subplots(2, len(levels), squeeze=False).T
        for level, panels in zip(levels, columns, strict=True):
            cells = select(estimates, level=level, category=focus)
            layers = [cells["mean"].to_numpy(), cells["published"].to_numpy()]
            atlas.draw(list(panels), level, layers, f"Count per {level}", COUNT_COLOURS)
            panels[0].set_title(f"{level}: posterior mean")
            panels[1].set_title(f"{level}: published")
        atlas.scale_bar(columns[0, 1])
        atlas.credit(figure)


def draw_worlds(atlas: Atlas, estimates: pd.DataFrame, focus: str, path: Path) -> None:
    posterior = atlas.posterior
    tables = posterior.study.tables
    query, level = tables.queries.index(focus), tables.areas.names[0]
    chains, length = posterior.counts.shape[:2]
    draws = [posterior.draw(0, length // 2), posterior.draw(chains - 1, length - 1)]
    cells = select(estimates, level=level, category=focus)
    width = (cells["upper"] - cells["lower"]).to_numpy()
    title = f"{focus}: two possible worlds ({method_label(posterior.settings.method).lower()})"
    with figure_file(path, 3.6, title) as figure:
        first, second, spread = figure.subplots(1, 3)
        layers = [tables.queries.answer(counts)[:, query] for counts in draws]
        atlas.draw([first, second], level, layers, f"Count per {level}", COUNT_COLOURS)
        atlas.draw([spread], level, [width], "Upper less lower bound", "YlGnBu")
        first.set_title("One posterior draw")
        second.set_title("Another draw")
        spread.set_title("Width of the 95% interval")
        atlas.scale_bar(first)
        atlas.credit(figure)
