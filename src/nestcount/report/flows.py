"""Gathering what the page of a fit of flows shows."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nestcount.report.methods import write_methods
from nestcount.report.page import packed_columns, write_page
from nestcount.report.places import Geography, outline_points, packed_geography
from nestcount.report.trust import review_checks, summarise_convergence
from nestcount.results.flows import describe_left_out
from nestcount.results.trips import restored, trip_lengths
from nestcount.store.posterior import Posterior
from nestcount.study.areas import REGION, Areas, Level
from nestcount.study.flows import SIDES, is_pseudo, named_levels

# The page holds the largest flows, up to this many.
MOST_FLOWS = 400_000
ANYWHERE = -1


class ShownFlows(NamedTuple):
    """The `rows` of `flows.parquet` that fit in the page, and the size that they exceed if any do
    not. Each place's total is kept, however small, and so is the row of a withheld flow."""

    rows: pd.DataFrame
    least: float | None

    @classmethod
    def of(cls, flows: pd.DataFrame) -> Self:
        if len(flows) <= MOST_FLOWS:
            return cls(flows, None)
        means = flows["mean"].to_numpy()
        least = float(-np.partition(-means, MOST_FLOWS)[MOST_FLOWS])
        totals = (flows["origin_level"] == REGION) | (flows["destination_level"] == REGION)
        return cls(flows[totals | flows["withheld"] | (means > least)], least)


def write_flow_report(
    posterior: Posterior,
    flows: ShownFlows,
    checks: pd.DataFrame,
    draws: Sequence[csr_array],
    path: Path,
) -> None:
    """`checks` is the frame of `checks.csv`, and `draws` a spread of the draws."""
    tables = posterior.flow_tables
    sides = tables.sides
    levels = _levels_of_both(sides)
    numbers = [
        sorted([one.name for one in levels].index(level.name) for level in named_levels(side))
        for side in sides
    ]
    xy = [np.full((len(side), 2), np.nan) if side.xy is None else side.xy for side in sides]
    outlines = outline_points(levels, np.vstack(xy)) if sides[0].xy is not None else None
    kept, least = flows
    review = review_checks(checks)
    finest = [Geography(side.levels[0]) for side in sides]
    write_page(
        "flows.html",
        path,
        posterior,
        levels=levels,
        outlines=outlines,
        sides=finest,
        sums=restored(tables, draws).to_dict("records"),
        lengths=trip_lengths(tables, draws),
        left_out=describe_left_out(kept),
        withheld=int(kept["withheld"].sum()),
        intervals=True,
        convergence=summarise_convergence(posterior),
        review=review,
        validation=None,
        methods=write_methods(
            posterior,
            f"the flows from {finest[0].counted} to {finest[1].counted}",
            review,
        ),
        payload={
            "geography": packed_geography(levels, outlines, localities=False),
            "levels": dict(zip(("from", "to"), numbers, strict=True)),
            "origin_units": len(sides[0]),
            "hub": _busiest(sides[0], kept, levels),
            "least": least,
            "flows": packed_columns(
                {end: _places(kept, end, levels) for end in SIDES}
                | {x: kept[x].astype(float) for x in ("published", "mean", "lower", "upper")}
                | {"withheld": kept["withheld"], "unconverged": ~kept["converged"]}
            ),
        },
    )


def _levels_of_both(sides: Sequence[Areas]) -> list[Geography]:
    """A level for each name on either side, finest first. The origins' units come first."""
    levels = []
    for name in dict.fromkeys(level.name for side in sides for level in named_levels(side)):
        own = [side.levels[side.index(name)] for side in sides if name in side.names]
        ids = [side.nesting().get(name, pd.Series(np.nan, range(len(side)))) for side in sides]
        of_unit, distinct = pd.factorize(np.hstack(ids))
        named = (zip(x.ids, x.names, strict=True) for x in own if x.names is not None)
        names = {id_: place for pairs in named for id_, place in pairs if place}
        places = np.array([names.get(id_, "") for id_ in distinct], dtype=object)
        levels.append(Geography(Level(name, distinct, of_unit, places)))
    return sorted(levels, key=len, reverse=True)


def _places(flows: pd.DataFrame, end: str, levels: list[Geography]) -> NDArray:
    """The number of the place at one end of each flow, counted through the levels."""
    numbers, first = np.full(len(flows), ANYWHERE), 0
    for one in levels:
        own = (flows[f"{end}_level"] == one.name).to_numpy(bool)
        numbers[own] = first + pd.Index(one.level.ids).get_indexer(flows.loc[own, end])
        first += len(one)
    return numbers


def _busiest(origins: Areas, flows: pd.DataFrame, levels: list[Geography]) -> dict[str, int]:
    """The real origin with the most trips, where the page opens."""
    finest = origins.levels[0]
    totals = flows[(flows["origin_level"] == finest.name) & (flows["destination_level"] == REGION)]
    trips = totals.set_index("origin")["mean"].reindex(finest.ids).fillna(0).to_numpy()
    level = [one.name for one in levels].index(finest.name)
    unit = np.where(is_pseudo(origins), -1, trips).argmax()
    return {"level": level, "area": int(levels[level].level.of_finest[unit])}
