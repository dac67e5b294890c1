"""Any file of flows, as a list of pairs. The readers of tables read it, once its ends are known."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nestcount.readers.agencies.united_kingdom import CENSUS_2021, ONS
from nestcount.readers.agencies.united_states import BUREAU
from nestcount.readers.export import CATEGORY, COUNT, TOTAL, Export, Publisher, Role
from nestcount.readers.grid import Grid
from nestcount.readers.headings import Holds, is_date, parse
from nestcount.readers.layouts import mentions_tablebuilder
from nestcount.readers.reader import read_exports
from nestcount.readers.roles import chosen_role
from nestcount.readers.sources import read_grids
from nestcount.readers.words import Kind, fold, matches
from nestcount.study.errors import NestcountError

MARGIN = -1
ENDS = (Role.ORIGIN, Role.DESTINATION)
_HEADER_ROWS, _WIDEST_LIST = 30, 100

_END_WORDS = (
    re.compile(
        r"\b(ur|origins?|orig|homes?|residence|residential|resid(es|ing)|lives?)\b|^(h|o|from)\b"
    ),
    re.compile(r"\b(pow|destinations?|dest|work|works|workplaces?)\b|^(w|d|to)\b"),
)
_FILLERS = ("of", "at", "in", "code", "usual", "address")
# These speak of work, but describe the trip or the worker.
_NOT_A_PLACE = re.compile(r"categories|method|indicator|travel|distance|hours|\bmode\b|mainly")
_PSEUDO = re.compile(
    r"migratory|no usual address|no fixed|offshore|outside (the )?(australia|uk)|undefined"
    r"|\b(at|from) home\b|not stated|^(od000000[1-4]|8{9}|9{9})$"
)
_NO_TRIP = re.compile(r"(pow )?not applicable|does not apply|-8")
_TOTAL = re.compile(r"((column|row|grand) )?totals?")
_COUNTS = re.compile(
    r"counts?|s000|all categories.*|all|obs_value|observation|value|total|n|flows?|trips|jobs"
    r"|workers|commuters|persons|people"
)
# The 2021 Census of England and Wales lists those with no journey under their own home's code.
_INDICATOR = re.compile(r"place of work indicator.*", re.IGNORECASE)
_INDICATED = {"1": "Mainly at home, or no fixed place", "-8": "Does not apply"}


@dataclass(frozen=True, eq=False)
class FlowList:
    """`ends[side, cell]` indexes `labels[side]`, or is `MARGIN`. The origins are side 0.

    With `has_pairs`, every pair of the labels that is not listed was left out of the file or,
    if it `shows_zeros`, is 0. `export` has the listed cells, and `headers` names its variable for
    each side. `stated` says that the user named the origin, and `offered` has the labels among
    which its population was chosen.
    """

    export: Export
    headers: tuple[str, ...]
    labels: tuple[NDArray, ...]
    ends: NDArray
    has_pairs: bool
    shows_zeros: bool
    stated: bool
    offered: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.export.name

    @property
    def counts(self) -> NDArray:
        return self.export.cells[COUNT].to_numpy()

    def has_margin(self, side: int) -> bool:
        """Whether some cell adds up this side's places."""
        return bool((self.ends[side] == MARGIN).any())

    def describe(self, cell: int) -> str:
        origin, destination = (
            [*x, TOTAL][n] for x, n in zip(self.labels, self.ends[:, cell], strict=True)
        )
        return f"{self.name}, row {self.export.lines[cell]} (from {origin!r} to {destination!r})"

    def take(self, cells: NDArray) -> Self:
        return replace(self, export=self.export.take(cells), ends=self.ends[:, cells])

    def transposed(self) -> Self:
        turned = self.headers[::-1], self.labels[::-1], self.ends[::-1]
        return replace(self, headers=turned[0], labels=turned[1], ends=turned[2])


def read_flows(
    source: Path | pd.DataFrame,
    name: str,
    origin: str = "",
    sheet: str | None = None,
    column: Mapping[str, str] | None = None,
    keep: Sequence[str] = (),
) -> list[FlowList]:
    """`origin` is `rows`, `columns` or a heading. `keep` chooses among other variables' labels, or
    among columns of counts. `name` is for a frame."""
    is_frame = isinstance(source, pd.DataFrame)
    grids = [Grid.from_frame(name, source)] if is_frame else read_grids(Path(source), sheet)
    if not is_frame and len(grids) == 1:
        grids = [replace(grids[0], name=str(source))]
    # The codes across a matrix are places, however much they look like years.
    column = {CATEGORY: Role.VARIABLE} | dict(column or {})
    lists = [(grid, roles) for grid in grids if (roles := _roles(grid, origin, column, keep))]
    exports = [_attributed(x) for grid, roles in lists for x in read_exports(grid, None, roles)]
    exports = exports or read_exports(source if grids[1:] else grids[0], sheet, column)
    del grids, lists
    return [_flow_list(export, origin, column, keep) for export in exports]


def geography_in(heading: str) -> str:
    """What is left of `SA2 (UR)`, `h_geocode` or `home tract` without the end of the trip."""
    words = re.split(r"[\s_()]+", heading)
    kept = [x for x in words if x and _end_named(x) is None and fold(x) not in _FILLERS]
    return "_".join(kept) if "_" in heading else " ".join(kept)


def is_pseudo_place(label: str) -> bool:
    return bool(_PSEUDO.search(fold(label)))


def _end_named(heading: str) -> int | None:
    """The end of a trip that a heading names, if it names just one."""
    words = re.sub(r"[\W_]+", " ", fold(heading)).strip()
    found = [end for end, pattern in enumerate(_END_WORDS) if pattern.search(words)]
    return found[0] if len(found) == 1 and not _NOT_A_PLACE.search(words) else None


def _roles(grid: Grid, stated: str, column: Mapping[str, str], keep: Sequence[str]) -> dict | None:
    """Those of a list's columns, or None for a matrix. Codes are often numbers, so only the
    headings can tell."""
    if grid.codes.shape[1] > _WIDEST_LIST or mentions_tablebuilder(grid):
        return None
    for header in range(min(_HEADER_ROWS, len(grid) - 1)):
        headings = {word: n for n, word in enumerate(grid.words[grid.codes[header]]) if word}
        roles = {x: role for x in headings if (role := chosen_role(x, column))}
        free = [x for x in headings if x not in roles]
        counts = [x for x in roles if roles[x] == Role.COUNT]
        counts = counts or [x for x in free if matches(x, *keep)]
        counts = (counts or [x for x in free if _COUNTS.fullmatch(fold(x))])[:1]
        free = [x for x in free if x not in counts]
        if len(ends := _ends(free, roles, stated, bool(counts))) < 2:
            continue
        body = pd.DataFrame(
            grid.codes[header + 1 :, list(headings.values())], columns=list(headings)
        )
        body = body[body[ends[1]] > 0]
        if body.duplicated(ends).any():  # Larger areas may stand before the places.
            finer = _ends(sorted(free, key=lambda x: -body[x].nunique()), roles, stated, True)
            ends = ends if body.duplicated(finer).any() else finer
        rest = [x for x in free if x not in ends and parse(x).holds != Holds.NAMES]
        numbers = [x for x in rest if (grid.kinds[body[x]] != Kind.TEXT).all() and not is_date(x)]
        if not counts and len(counts := [x for x in numbers if _end_named(x) is None]) > 1:
            remedy = f'Choose one, as in --keep "{counts[0]}".'
            raise grid.error(header, f"several columns may hold the flows. {remedy}")
        # Where no pair recurs, a further column of numbers cannot be a variable.
        ignored = [x for x in rest if _end_named(x) is not None]
        ignored += [] if body.duplicated(ends).any() else numbers
        roles |= dict.fromkeys(ignored, Role.IGNORE) | dict(zip(ends, ENDS, strict=True))
        for indicator in filter(_INDICATOR.fullmatch, free):
            roles[indicator] = Role.VARIABLE if indicator in rest else Role.IGNORE
        return roles | dict.fromkeys(counts, Role.COUNT)
    return None


def _ends(headings: list[str], roles: Mapping[str, str], stated: str, counted: bool) -> list[str]:
    """The columns of origins and of destinations, of codes if there are both codes and names.

    One alone is enough if just one other column could be the other end.
    """
    headings = sorted(headings, key=lambda x: parse(x).holds == Holds.NAMES)
    ends = {end: x for x in reversed(headings) if (end := _end_named(x)) is not None}
    said = dict(enumerate(x for x in headings if fold(x) == fold(stated)))
    said |= {ENDS.index(Role(role)): x for x, role in roles.items() if role in ENDS}
    named = [x for x in ends.values() if x not in said.values()]
    ends = said or ends
    if len(ends) == 1:
        rest = (named if said else []) or [x for x in headings if x not in ends.values()] * counted
        if len(rest) == 1 or (rest and _publisher(headings).agency):
            ends[1 - next(iter(ends))] = rest[0]
    return [ends[end] for end in sorted(ends)]


def _publisher(headings: Sequence[str]) -> Publisher:
    """Who made a list, where its headings show it."""
    folded = {fold(heading) for heading in headings}
    if {"w_geocode", "h_geocode"} <= folded:
        credit = "US Census Bureau, LEHD Origin-Destination Employment Statistics"
        return BUREAU._replace(credit=credit)
    if any(heading.endswith(" of workplace code") for heading in folded):
        return CENSUS_2021
    return ONS if {"area of residence", "area of workplace"} <= folded else Publisher()


def _attributed(export: Export) -> Export:
    """With its publisher, and with those who make no journey moved to places of their own."""
    for indicator in filter(_INDICATOR.fullmatch, export.variables):
        work = next(x for x in export.geographies if _end_named(x) == 1)
        moved = export.cells[indicator].astype(object).map(_INDICATED)
        cells = export.cells.assign(
            **{work: pd.Categorical(moved.fillna(export.cells[work].astype(object)))}
        )
        variables = tuple(x for x in export.variables if x != indicator)
        export = replace(export, cells=cells.drop(columns=indicator), variables=variables)
    if not (publisher := _publisher(list(export.roles))).agency:
        return export
    return replace(export, **publisher._asdict())


def _flow_list(
    export: Export, stated: str, column: Mapping[str, str], keep: Sequence[str]
) -> FlowList:
    places, said = _oriented(export, stated, column)
    export, offered = _one_population(export, places, keep)
    counts, notes, labels = export.cells[COUNT].to_numpy(), list(export.notes), []
    ends, wanted = np.full((2, len(counts)), MARGIN, np.int32), np.ones(len(counts), dtype=bool)
    for side, variable in enumerate(places):
        own = (
            export.cells[variable].array
            if variable
            else pd.Categorical.from_codes(ends[side] + 1, [TOTAL])
        )
        words, used = np.asarray(own.categories, dtype=object), np.zeros(len(own.categories), bool)
        used[own.codes] = True
        void = np.array([bool(_NO_TRIP.fullmatch(fold(word))) for word in words]) & used
        real = used & ~void & ~np.array([bool(_TOTAL.fullmatch(fold(word))) for word in words])
        labels.append(words[real])
        ends[side] = np.where(real, real.cumsum() - 1, MARGIN).astype(np.int32)[own.codes]
        if void.any():
            wanted &= ends[side] != MARGIN
            notes.append(
                f"{export.name}: {words[void][0]!r} is left out, since those people make no trip."
                + " So are the totals that count them." * bool((used & ~void & ~real).any())
            )
    if not wanted.any():
        raise NestcountError(f"{export.name} holds no flows.")
    pairs = (ends != MARGIN).all(axis=0)
    headers = tuple("" if variable == CATEGORY else variable for variable in places)
    export = replace(export, notes=tuple(notes))
    zeros = pairs & (counts == 0)
    flows = FlowList(export, headers, tuple(labels), ends, pairs.any(), zeros.any(), said, offered)
    return flows.take(wanted & ~zeros)


def _oriented(export: Export, stated: str, column: Mapping[str, str]) -> tuple[list[str], bool]:
    """The variables that list the origins and the destinations, and whether the user said which.

    A table of totals lacks one of them.
    """
    variables = [x for x in export.variables if x not in (*export.implied, export.time)]
    given = {x: role for x in variables if (role := chosen_role(x, column)) in ENDS}
    named = [
        x for x in variables if x in (*export.geographies, *given) or _end_named(x) is not None
    ]
    places = next((x for x in (list(export.geographies), named) if len(x) == 2), variables[-2:])
    if len(export.cells[places[-1]].cat.categories) == 1 and places[-1] == CATEGORY:
        places = places[:-1]
    places = [*places, ""][:2]
    options = {"rows": places[0], "columns": places[1]} | {fold(x): x for x in places if x}
    roles = [given.get(x) or export.roles.get(x) for x in places]
    ends = [ENDS.index(Role(role)) if role in ENDS else None for role in roles]
    ends = ends if ends[0] != ends[1] else [_end_named(x) for x in places]
    if fold(stated) in options:
        return (places if options[fold(stated)] == places[0] else places[::-1]), True
    if (not stated or set(roles) == set(ENDS)) and ends[0] != ends[1]:
        return (places if ends[0] == 0 or ends[1] == 1 else places[::-1]), bool(given)
    choices = ["rows", "columns"] if places[1] in (CATEGORY, "") else places
    remedies = " or ".join(f'--origin "{Path(export.name).name}={x}"' for x in choices)
    cause = f"has no side called {stated!r}" if stated else "does not show which side is home"
    raise NestcountError(f"{export.name} {cause}. Say which is the origin, with {remedies}.")


def _one_population(export: Export, places: list[str], keep: Sequence[str]) -> tuple[Export, tuple]:
    """The cells under one label of every other variable, and all the labels that were on offer.

    By default that label is the total, but never the total of several times.
    """
    offered = [
        x for x, role in export.roles.items() if role == Role.COUNT and CATEGORY not in places
    ]
    for variable in [x for x in export.variables if x not in (*places, *export.implied)]:
        labels = list(export.cells[variable].cat.categories)
        offered += labels
        kept = [x for x in labels if matches(x, *keep)]
        totals = [x for x in labels if _TOTAL.fullmatch(fold(x)) and variable != export.time]
        if len(kept := kept or totals or labels) != 1:
            raise NestcountError(
                f"{export.name} divides its flows by {variable!r}, and one of those is fitted at a "
                f'time. Choose one label, as in --keep "{labels[0]}".'
            )
        if len(labels) > 1:
            note = f"{export.name}: of {variable!r}, only {kept[0]!r} is used."
            export = export.take((export.cells[variable] == kept[0]).to_numpy())
            date = kept[0] if variable == export.time else export.date
            export = replace(export, notes=(*export.notes, note), date=date)
    return export, tuple(offered)
