"""How many trips the published tables lost, and how long the trips are."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nestcount.study.draws import INTERVAL, summarise_real
from nestcount.study.flows import FlowTables, Sheet, entries, find
from nestcount.study.tables import HIDDEN

BAND_EDGES = np.array([0, 2, 5, 10, 20, 40, 80, np.inf])
# A hidden cell that has one value in this share of some draws may be one that is withheld.
_FIXED = 0.85


class TripLengths(NamedTuple):
    """Straight-line kilometres, over the finest pairs that were published and have a distance.

    Both frames have the columns of `intervals`. `mean` has one row, and `bands` counts trips.
    """

    mean: pd.DataFrame
    bands: pd.DataFrame


def intervals(draws: NDArray, published: NDArray | float) -> pd.DataFrame:
    """A row for each column of `draws[draw, quantity]`."""
    summaries = zip(INTERVAL, summarise_real(draws.astype(float)).T, strict=True)
    return pd.DataFrame({"published": published, **dict(summaries)})


def restored(tables: FlowTables, draws: Iterable[csr_array]) -> pd.DataFrame:
    """For each table, the sum of its cells, and under `in_zeros` of those shown as 0 or blank.

    Hidden cells that could be withheld are in neither.
    """
    frames, draws = [], list(draws)
    for sheet in tables.sheets:
        block, sums, sheet = sheet.block, [], _without_secrets(sheet, draws)
        for cells, counts in (entries(block.sum(draw)) for draw in draws):
            shown = sheet.at(cells)
            sums.append([counts[~np.isnan(shown)].sum(), counts[shown <= 0].sum()])
        every, in_zeros = np.array(sums).T
        frame = intervals(every[:, None], sheet.shown().sum())
        levels = {"origin_level": block.origins.name, "destination_level": block.destinations.name}
        frames.append(frame.assign(in_zeros=in_zeros.mean(), **levels))
    return pd.concat(frames, ignore_index=True)


def trip_lengths(tables: FlowTables, draws: Iterable[csr_array]) -> TripLengths | None:
    """None without locations. If the finest pairs were never published, it covers all of them."""
    if any(side.xy is None for side in tables.sides):
        return None
    draws = list(draws)
    sheet = next((_without_secrets(x, draws) for x in tables.sheets_of(tables.block())), None)

    def measure(matrix: csr_array) -> NDArray:
        pairs, trips = entries(matrix)
        km = tables.distances(*np.divmod(pairs, matrix.shape[1]))
        used = ~np.isnan(km if sheet is None else km + sheet.at(pairs))
        km, trips = km[used], trips[used]
        mean = km @ trips / trips.sum() if trips.sum() > 0 else np.nan
        return np.r_[mean, np.histogram(km, BAND_EDGES, weights=trips)[0]]

    found = np.array([measure(draw) for draw in draws])
    if np.isnan(found[:, 0]).any():
        return None
    frame = intervals(found, np.nan if sheet is None else measure(sheet.shown()))
    bands = frame[1:].assign(from_km=BAND_EDGES[:-1], to_km=BAND_EDGES[1:])
    return TripLengths(frame[:1], bands[bands["upper"] > 0].reset_index(drop=True))


def _without_secrets(sheet: Sheet, draws: list[csr_array]) -> Sheet:
    hidden = sheet.values == HIDDEN
    if not hidden.any() or len(draws) < 2:
        return sheet
    sums = (entries(sheet.block.sum(draw)) for draw in draws)
    found = np.array(
        [np.append(counts, 0)[find(cells, sheet.cells[hidden])] for cells, counts in sums]
    )
    hidden[hidden] = (found == np.median(found, axis=0)).mean(axis=0) >= _FIXED
    return sheet._replace(values=np.where(hidden, np.nan, sheet.values))
