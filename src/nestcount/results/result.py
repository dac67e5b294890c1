"""A finished fit, and the questions that its draws can answer.

Shapes, plots, arrays and solvers are slow to import, so each is imported where it is used.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from textwrap import shorten
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nestcount.results import estimates as frames
from nestcount.results.rate_methods import RateMethods
from nestcount.results.region_choice import By
from nestcount.results.regions import Regions, require_draws
from nestcount.results.selection import Categories, Names, choose_groups, label_columns, one_group
from nestcount.results.stored_fit import Probe, describe, describe_tables, summarise_function
from nestcount.results.withholding import withholding
from nestcount.store.table_files import write_geopackage, write_table
from nestcount.study.draws import add_groups
from nestcount.study.errors import NestcountError, caution
from nestcount.study.queries import TOTAL

if TYPE_CHECKING:
    from geopandas import GeoSeries
    from matplotlib.figure import Figure
    from xarray import DataArray

    from nestcount.results.bulk_draws import Layout

_EXPORTS = (".csv", ".parquet", ".gpkg")


class Result(RateMethods):
    """A stored fit, from `nestcount.fit` or `nestcount.load`. Printing it says what was fitted.

    Each draw is a possible table that adds up. Every method works draw by draw, which keeps
    intervals right where adding up the rows of `estimates.csv` would not. Intervals are 95%.

    - Counts: `estimates`, `exceedance`, `change`, `whole_numbers`, `effects`.
    - Rates: `risk` for fitted events; `rates`, `standardised_ratio` and `standardised_rate` for
      your own cases.
    - Anything else: `summarise`, `draws`, `to_xarray`.
    - Out: `plot_map`, `plot_intervals`, `export`, `export_draws`.

    `by` is a level's name, a column of the areas file, or your own regions: a Series, dict or frame
    from the ids of one level to regions' names, with a third column for each area's share in each
    region; polygons; or a file of any of these. Regions may overlap, and need not cover the study.

    A category may be named as in `categories`, by a subtotal, by its published label, or by values
    of `variables`, as in `"Female | 0-14"`. Times are kept apart, unless a group names each one.

    A count that the agency hid is withheld if the fit knows it exactly, and so is any answer that
    would give it away. Its row is then empty, and marked in the column `withheld`.

    Examples
    --------
    >>> import nestcount
    >>> result = nestcount.load("fit")
    >>> result.levels
    ('MB', 'SA1', 'SA2')
    """

    def __repr__(self) -> str:
        variables = (
            "  " + shorten(f"{name} ({len(values):,}): {'; '.join(values)}", 96, placeholder=" ...")
            for name, values in self.variables.items()
        )
        calls = ["estimates()", "plot_map()", "export(path)"]
        calls += ["risk()"] * (self._tables.population is not None and self.converged is not None)
        calls += ["change(start, end)"] * (self._tables.queries.time is not None)
        lines = [
            f"{describe_tables(self._tables)} Variables:",
            *variables,
            describe(self._posterior),
        ]
        return "\n".join([*lines, f"Try {', '.join(calls)}, or help(result) for the rest."])

    @property
    def levels(self) -> tuple[str, ...]:
        """The names of the levels, finest first."""
        return self._tables.areas.names[:-1]

    @property
    def categories(self) -> tuple[str, ...]:
        """The names of the finest categories. With several times, each starts with its time."""
        return self._tables.queries.categories

    @property
    def variables(self) -> dict[str, tuple[str, ...]]:
        """Each variable's values, by its name. Several times are the variable `time`."""
        return {one.name: one.values for one in self._tables.queries.variables}

    @property
    def areas(self) -> pd.DataFrame:
        """A row per finest area and a column of ids per level."""
        return self._tables.areas.nesting()

    def shapes(self, level: By = None) -> "GeoSeries":
        """The shapes of a level, by default the finest, or of your own regions, indexed by id."""
        from nestcount.results.shapes import region_shapes

        return region_shapes(self._posterior.study, self._regions(level)).rename("geometry")

    def estimates(
        self, by: By = None, categories: Categories = None, variables: Names | None = None
    ) -> pd.DataFrame:
        """Estimated counts with 95% intervals.

        Parameters
        ----------
        by
            A level or your own regions. By default, every level.
        categories
            The names to keep, or a dict from a group's name to the categories that it adds up.
        variables
            The variables to keep, as a column each in place of `category`. The others are added up.

        Returns
        -------
        DataFrame
            `level, area, category`, `time` if there are several, `published, mean, median, lower,
            upper, p_nonzero, converged, withheld`, and `name` if places have names. `published` is
            empty unless the agency shows that very cell.

        Examples
        --------
        >>> sides = {sa1: "odd" if int(sa1) % 2 else "even" for sa1 in result.areas["SA1"]}
        >>> len(result.estimates(sides, {"first two": result.categories[:2]}))
        2
        """
        everything = categories is None and variables is None
        groups = None if everything else choose_groups(self._posterior, categories, variables)
        if by is None:
            return frames.estimates(self._posterior, groups)
        regions = self._regions(by)
        return self._tagged(frames.region_estimates(self._posterior, regions, groups), regions)

    def whole_numbers(self, variables: Names | None = None) -> pd.DataFrame:
        """The best single table of whole numbers: a row per finest area, a column per category.

        It obeys the bounds and the exact cells, and its sums stay near the means at every level.
        So it holds any withheld counts, and warns of them. With `variables`, the columns have a
        level for each of those and for any times, and the other variables are added up.

        Examples
        --------
        >>> result.whole_numbers().index.name
        'MB'
        """
        from nestcount.results.whole_numbers import whole_numbers

        groups = None if variables is None else choose_groups(self._posterior, None, variables)
        table = self._table(whole_numbers(self._posterior))
        withholding(self._posterior).warn("Whole numbers")
        if groups is None:
            return table
        labels = groups.labels
        columns = labels.set_index(list(labels)).index if labels.shape[1] else groups.names
        return pd.DataFrame(
            add_groups(table.to_numpy(), csr_array(groups.matrix)), table.index, columns
        )

    def effects(self) -> pd.DataFrame:
        """Each covariate's effect on the totals and on the categories, with a 95% interval.

        The columns are `category, term, scale, mean, median, lower, upper, p_positive`. A number's
        effect is for one standard deviation of it, and a class's is against the average class.
        """
        return frames.effects(self._posterior)

    def exceedance(
        self,
        threshold: float,
        category: Names = TOTAL,
        *,
        by: By = None,
        share_of: Names | None = None,
    ) -> pd.DataFrame:
        """The probability, `p_exceeds`, that each area's count is above `threshold`.

        `category` may be several, to add up. With `share_of`, it is the count's share of those
        categories that must be above it; the share of nothing is 0. `by` is the finest level by
        default.

        Examples
        --------
        >>> hot = result.exceedance(0.5, result.categories[0], by="SA1", share_of="Total")
        >>> list(hot)
        ['level', 'area', 'category', 'p_exceeds']
        """
        regions, parts = self._regions(by), choose_groups(self._posterior, one_group(category))
        wholes = choose_groups(self._posterior, one_group(share_of)) if share_of else None
        frame = frames.exceedance(self._posterior, regions, threshold, parts, wholes)
        return self._tagged(frame, regions)

    def draws(self, max_draws: int | None = None) -> Iterator[pd.DataFrame]:
        """Yield possible tables, with a row per finest area and a column per category.

        `max_draws` picks that many, evenly spaced through all the chains. Draws hold any withheld
        counts, and warn of them.
        """
        withholding(self._posterior).warn("Draws")
        return self._draws(max_draws)

    def to_xarray(
        self, by: By = None, categories: Categories = None, variables: Names | None = None
    ) -> "DataArray":
        """The draws as `counts(chain, draw, area, category)`, by default of the finest cells.

        With `variables`, each of those and any times has an axis in place of `category`. An array
        of over 100 MB stays on disk until you select from it or load it.

        Examples
        --------
        >>> result.to_xarray("SA2", "Total").dims
        ('chain', 'draw', 'area', 'category')
        """
        from nestcount.results.bulk_draws import to_xarray

        return to_xarray(self._posterior, self._regions(by), self._layout(categories, variables))

    def summarise(
        self, function: Callable[[pd.DataFrame], object], max_draws: int | None = 1000
    ) -> pd.DataFrame:
        """The mean, median and 95% interval of any function of a draw.

        Parameters
        ----------
        function
            Takes a table from `draws`, and returns a number, or numbers as an array, Series, dict
            or frame. Each gets a row, whose `draws` says in how many draws it was not missing.
            If counts are withheld, it is also called with those altered, and a number that has one
            value and follows them is withheld too.
        max_draws
            How many draws to use, since their values are held in memory. None uses all.

        Examples
        --------
        >>> empty_areas = result.summarise(lambda table: (table.sum(axis=1) == 0).sum())
        >>> list(empty_areas)
        ['mean', 'median', 'lower', 'upper', 'draws']
        """
        require_draws(self._posterior)
        probe = Probe(withholding(self._posterior), self._posterior.draw(0, 0), self._table)
        return summarise_function(function, self._draws(max_draws), probe)

    def plot_map(self, category: Names | pd.DataFrame = TOTAL, by: By = None) -> "Figure":
        """A Matplotlib map of the estimates of a category, or of several added up.

        In place of a category, give a frame from `estimates`, `risk`, `change`, `exceedance` or a
        method for rates. Its times, or other labels, get a panel each.
        """
        from nestcount.results.plots import plot_map

        return plot_map(self._posterior, *self._to_plot(category, by))

    def plot_intervals(self, category: Names | pd.DataFrame = TOTAL, by: By = None) -> "Figure":
        """A Matplotlib plot of each area's estimate and 95% interval, and its published value.

        It takes the same categories and frames as `plot_map`.
        """
        from nestcount.results.plots import plot_intervals

        return plot_intervals(self._posterior, *self._to_plot(category, by))

    def export(self, path: str | Path, frame: pd.DataFrame | None = None, *, by: By = None) -> None:
        """Write the estimates, or a frame from another method, as .csv, .parquet or .gpkg.

        A GeoPackage has a layer for each level, or one for your own regions. Give those as `by` if
        the frame has lost track of them, as after a merge. An existing file is replaced, but a
        GeoPackage keeps every layer that nestcount did not write. If the fit has not converged,
        the file has a column `converged`.

        Examples
        --------
        >>> result.export("occupied.gpkg", result.exceedance(0))
        """
        require_table_suffix(path := Path(path))
        if frame is None:
            frame, by = self.estimates(by), None
        if self._warn_unconverged() and "converged" not in frame:
            frame = frame.assign(converged=False)
        if path.suffix.lower() == ".gpkg":
            from nestcount.results.shapes import with_shapes

            frame, shapes = with_shapes(self._posterior.study, frame, self._regions_of(frame, by))
            write_geopackage(frame, label_columns(self._tables.queries, frame), shapes, path)
        else:
            # `summarise` keeps its labels in the index; the other frames have only row numbers.
            write_table(frame if {"area", "term"} & set(frame) else frame.reset_index(), path)

    def export_draws(
        self,
        path: str | Path,
        by: By = None,
        categories: Categories = None,
        variables: Names | None = None,
        *,
        max_draws: int | None = None,
    ) -> None:
        """Write the draws of `to_xarray` as .nc, or as .parquet with a row for each count.

        `max_draws` keeps at most that many, evenly spaced in each chain. The file's attributes say
        if it holds withheld counts, or if the fit has not converged.
        """
        from nestcount.results.bulk_draws import write_draws

        layout = self._layout(categories, variables)
        write_draws(self._posterior, self._regions(by), layout, Path(path), max_draws)
        self._warn_unconverged()

    def _draws(self, max_draws: int | None) -> Iterator[pd.DataFrame]:
        blank_table = self._table(np.empty((len(self._tables.areas), len(self.categories))))
        for _, batch in self._posterior.batches(max_draws):
            for counts in batch.astype(np.result_type(batch, np.int64)):
                yield pd.DataFrame(counts, *(axis.view() for axis in blank_table.axes))

    def _layout(self, categories: Categories, variables: Names | None) -> "Layout":
        from nestcount.results.bulk_draws import Layout

        if categories is None and variables is None:
            return Layout(
                {"category": list(self.categories)}, np.eye(len(self.categories), dtype=bool)
            )
        return Layout.of(
            choose_groups(self._posterior, categories, variables), variables is not None
        )

    def _to_plot(self, what: Names | pd.DataFrame, by: By) -> tuple[pd.DataFrame, Regions | None]:
        if not isinstance(what, pd.DataFrame):
            what, by = self.estimates(self.levels[0] if by is None else by, one_group(what)), None
        return what, self._regions_of(what, by)

    def _regions_of(self, frame: pd.DataFrame, by: By) -> Regions | None:
        key = frame.attrs.get(frames.REGIONS, "")
        return self._regions_used.get(key) if by is None else self._regions(by)

    def _table(self, counts: NDArray) -> pd.DataFrame:
        index = pd.Index(self._tables.areas.levels[0].ids, name=self.levels[0])
        return pd.DataFrame(counts, index, pd.Index(self.categories, name="category"))

    def _warn_unconverged(self) -> bool:
        if (outcome := self._posterior.outcome) and not outcome.converged:
            caution(f"The fit has not converged, and the file says so. {outcome.advice}")
        return self.converged is False


def require_table_suffix(path: Path) -> None:
    if path.suffix.lower() not in _EXPORTS:
        raise NestcountError(f"Cannot export to {path}. End its name in {', '.join(_EXPORTS)}.")
