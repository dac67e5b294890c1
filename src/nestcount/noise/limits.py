"""The least and greatest counts that the published values and the bounds allow."""

import numpy as np
from numpy.typing import NDArray

from nestcount.noise.hidden import hidden_ranges
from nestcount.noise.scheme import Noise, count_limits, disjoint_families
from nestcount.study.errors import NestcountError
from nestcount.study.tables import HIDDEN, Tables

# A level, an area and a query.
Cell = tuple[int, int, int]
CELLS_NAMED = 5
_ROUNDS = 12
# Stands in for "no limit" where infinities would have to be subtracted.
_UNLIMITED = 2.0**40


def require_possible_values(tables: Tables, noise: Noise) -> None:
    laws = noise.laws(tables)
    for level, values in tables.measurements:
        least, greatest = count_limits(values, laws[level])
        if cells := [(level, int(a), int(q)) for a, q in np.argwhere(least > greatest)]:
            raise NestcountError(
                f"The noise law {laws[level][cells[0][2]].name} never publishes "
                f"{name_cells(tables, cells)}. The tables probably had other noise (choose another "
                "law), or were added up or edited after publication."
            )


def sum_limits(tables: Tables, noise: Noise) -> list[NDArray]:
    """For each level, `[2, area, query]`: what each sum's own values, blanks and bounds allow."""
    laws = noise.laws(tables)
    limits = [np.stack([own.least, own.most]) for own in hidden_ranges(tables, noise)]
    for level, values in tables.measurements:
        least, greatest = count_limits(values, laws[level])
        np.maximum(limits[level][0], least, out=limits[level][0])
        np.minimum(limits[level][1], greatest, out=limits[level][1])
    for bounds in tables.bounds:
        bounds.impose(*limits[bounds.level])
    return limits


def cell_limits(tables: Tables, noise: Noise) -> NDArray:
    """`[2, unit, category]`: limits that every possible table obeys, or an error if there is none.

    Each sum's limits are passed on to its cells, and theirs back, until nothing changes. That
    finds most contradictions and most pinned cells, though not all.
    """
    limits, queries = sum_limits(tables, noise), tables.queries
    size = len(queries.categories)
    least, greatest = limits[0][:, :, :size].clip(max=_UNLIMITED)
    families = disjoint_families(queries.members, np.arange(len(queries)) >= size)
    terms = [(family, *queries.members[family].nonzero()) for family in families]
    holders = [(categories, family[place]) for family, place, categories in terms]
    for _ in range(_ROUNDS):
        width = (greatest - least).sum()
        for number, (level, (low, high)) in enumerate(
            zip(tables.areas.levels, limits, strict=True)
        ):
            sums = level.sum(queries.answer(least)), level.sum(queries.answer(greatest))
            room = np.stack([high - sums[0], sums[1] - low])
            if len(broken := np.argwhere((room < 0).any(axis=0) | (low > high))):
                cells = [(number, int(area), int(query)) for area, query in broken]
                raise contradiction(tables, cells, f"{level.name} {level.ids[cells[0][1]]!r}")
            tightest = room[..., :size]
            for own, holder in holders:
                tightest[..., own] = np.minimum(tightest[..., own], room[..., holder])
            # Units outside the geography take the row added here.
            rise, fall = np.pad(tightest, ((0, 0), (0, 1), (0, 0)), constant_values=np.inf)[
                :, level.of_finest
            ]
            least, greatest = np.maximum(least, greatest - fall), np.minimum(greatest, least + rise)
        if (greatest - least).sum() == width:
            break
    return np.stack([least, np.where(greatest > _UNLIMITED / 2, np.inf, greatest)])


def contradiction(tables: Tables, cells: list[Cell], place: str) -> NestcountError:
    causes = "The law probably allows too little noise"
    if tables.bounds:
        causes = "The bounds conflict, or the law allows too little noise"
    return NestcountError(
        f"No counts could have given these tables under the chosen noise law: within {place}, the "
        f"other cells rule out {name_cells(tables, cells)}. {causes}, or the tables come from "
        "different releases or filters, or some areas are missing."
    )


def name_cells(tables: Tables, cells: list[Cell]) -> str:
    named = [
        f"{' and '.join(_claims(tables, *cell))} ({tables.describe_cell(*cell)})"
        for cell in cells[:CELLS_NAMED]
    ]
    more = f" and {len(cells) - CELLS_NAMED:,} more" if len(cells) > CELLS_NAMED else ""
    return "; ".join(named) + more


def _claims(tables: Tables, level: int, area: int, query: int) -> list[str]:
    """All that is said of one sum."""
    values = [one.values[area, query] for one in tables.measurements if one.level == level]
    claims = ["hidden" if x == HIDDEN else f"{x:.10g}" for x in values if not np.isnan(x)]
    for bounds in (one for one in tables.bounds if one.level == level):
        own = (bounds.area == area) & (bounds.query == query)
        claims += [f"at least {x:.10g}" for x in bounds.at_least[own] if x > 0]
        claims += [f"at most {x:.10g}" for x in bounds.at_most[own] if np.isfinite(x)]
    return claims or ["any count"]
