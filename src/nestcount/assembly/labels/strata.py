"""Which categories of a population are at risk of each category of events."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from nestcount.assembly.area_table import AreaTable
from nestcount.assembly.labels.columns import Columns, relate_columns
from nestcount.assembly.labels.explanation import LOOSE_SIGMA
from nestcount.assembly.labels.hierarchy import REMAINDER
from nestcount.assembly.labels.published import grouped
from nestcount.assembly.labels.selection import choose_times, every_time
from nestcount.assembly.labels.terms import Term, read_terms
from nestcount.assembly.labels.vocabulary import COMMONPLACE, topic_of
from nestcount.noise.spec import parse_noise
from nestcount.readers.words import some
from nestcount.study.errors import NestcountError
from nestcount.study.queries import Queries
from nestcount.study.variables import CATEGORY, TIME, Variable


def strata(
    events: Queries, population: Queries, times: Sequence[str] = ()
) -> tuple[sparse.csr_array, NDArray]:
    """The population's categories in each stratum, and each of the events' categories' stratum.

    Finer values are added up, and so are variables that the events lack. Categories share a
    stratum where the population lacks one of their variables. `times` are those of the events.
    """
    # For each variable in common, and each of the events' categories, the values at risk.
    wanted: dict[Variable, list[frozenset[int]]] = {}
    if population.time:
        wanted[population.time] = _at_times(events, population.time, times)
    for theirs in (x for x in population.variables if x.name != TIME and x.values[1:]):
        ours = [x for x in events.variables if x.name != TIME and x.values[1:]]
        if same := _counterpart(theirs, ours):
            at_risk = _at_risk(same, theirs)
            wanted[theirs] = [at_risk[value] for value in same.of_category]
    keys = list(zip(*wanted.values(), strict=True)) or [()] * len(events.categories)
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    rows = []
    for key in numbers:
        inside = [np.isin(x.of_category, list(own)) for x, own in zip(wanted, key, strict=True)]
        rows.append(
            sparse.csr_array([reduce(np.logical_and, inside, np.ones(len(population.categories)))])
        )
    members = sparse.csr_array(sparse.vstack(rows), dtype=np.int64)
    return members, np.array([numbers[key] for key in keys])


def population_columns(
    events: Columns, tables: Sequence[AreaTable], notes: list[str], time: Sequence[str] = ()
) -> tuple[list[AreaTable], NDArray]:
    """A population's tables with a column per stratum, and each of the events' categories'.

    `time` may date the population's file.
    """
    tables = choose_times(tables, time, [])
    own = every_time(tables)
    chosen = [when for when in events.times if when in own] if len(own) > 1 else []
    if len(own) > 1 and len(chosen) < max(len(events.times), 1):
        raise _no_time([x for x in events.times if x not in own], own)
    found = relate_columns(tables, [], noise=parse_noise(f"minimal:{LOOSE_SIGMA}"), time=chosen)
    members, stratum = strata(events.queries, found.queries, events.times)
    if len(own) == 1 and events.times not in ((), tuple(own)):
        notes.append(f"The population is that of {own[0]}, and is used for {some(events.times)}.")
    elif members.shape[0] < len(stratum):
        notes.append(
            "The population lacks some of the events' variables, so categories that differ only "
            "in those have the same people at risk."
        )
    result = []
    for parts in grouped(found.tables, lambda table: frozenset(table.labels)).values():
        frame = reduce(pd.DataFrame.combine_first, (part.values for part in parts))
        counts = frame.loc[parts[0].labels, list(found.queries.categories)].to_numpy()
        sums = (members @ np.where(np.isfinite(counts), counts, np.nan).T).T
        values = pd.DataFrame(sums, parts[0].values.index)
        bare = replace(parts[0], total_row=None, at_least=None, at_most=None, population=None)
        result.append(replace(bare, values=values))
    return result, stratum


def _at_times(events: Queries, theirs: Variable, times: Sequence[str]) -> list[frozenset[int]]:
    ours = events.time or Variable(TIME, tuple(times), np.zeros(len(events.categories), dtype=int))
    missing = [time for time in ours.values if time not in theirs.values]
    if missing or not ours.values:
        raise _no_time(missing, theirs.values)
    return [frozenset([theirs.values.index(ours.values[value])]) for value in ours.of_category]


def _no_time(missing: Sequence[str], times: Sequence[str]) -> NestcountError:
    if missing:
        return NestcountError(
            f"The population has no counts for {some(missing)}, only for {some(times, 12)}. Pick "
            "the times that both have with --time."
        )
    return NestcountError(
        f"The population has several times ({some(times, 12)}), and the events do not show "
        f"theirs. Say which it is with --time FILE={times[-1]}."
    )


def _terms(variable: Variable) -> list[Term]:
    return list(read_terms(variable.values).terms.values())


def _counterpart(theirs: Variable, ours: Sequence[Variable]) -> Variable | None:
    """The events' variable that is the same as one of the population's."""
    terms = _terms(theirs)
    branches = {x.path[0] for x in terms if x.path and not COMMONPLACE.fullmatch(x.path[0])}
    topic = topic_of(theirs.name) - {CATEGORY}

    def likeness(variable: Variable) -> int:
        own, about = _terms(variable), topic_of(variable.name) - {CATEGORY}
        banded = all(2 * sum(bool(x.band) for x in each) > len(each) for each in (own, terms))
        shared = sum(bool(term.path) and term.path[0] in branches for term in own)
        named = bool(topic and about) and (
            topic <= about or about <= topic or "age" in topic & about
        )
        return 4 * shared + 2 * named + (banded and (own == terms or not (topic and about)))

    best = max(ours, key=likeness, default=None)
    if best is not None and likeness(best):
        return best
    for unnamed in (x for x in ours if x.name.startswith(CATEGORY) and not topic):
        raise _unmatched(unnamed.values, theirs)
    return None


def _at_risk(ours: Variable, theirs: Variable) -> list[frozenset[int]]:
    """For each of the events' values, those of the population that it adds up."""
    terms = _terms(theirs)
    found = {
        value: _within(term, terms) for value, term in zip(ours.values, _terms(ours), strict=True)
    }
    if REMAINDER in found and not found[REMAINDER]:
        found[REMAINDER] = frozenset(range(len(terms))).difference(*found.values())
    if missing := [value for value, own in found.items() if not own]:
        raise _unmatched(missing, theirs)
    return list(found.values())


def _within(term: Term, others: Sequence[Term]) -> frozenset[int]:
    if not term.band:
        return frozenset(at for at, x in enumerate(others) if x.path[: len(term.path)] == term.path)
    start, stop, _ = term.band
    bands = {x.band: at for at, x in enumerate(others) if x.band and start <= x.band.start < stop}
    edges = [(start, start), *(band[:2] for band in sorted(bands)), (stop, stop)]
    tiled = all(one[1] == other[0] for one, other in pairwise(edges))
    return frozenset(bands.values() if tiled else ())


def _unmatched(values: Sequence[str], theirs: Variable) -> NestcountError:
    return NestcountError(
        f"The population has nobody at risk of {some(values)}: its values of {theirs.name} are "
        f"{some(theirs.values, 8)}. Give a population that is at least as fine as the events, and "
        "worded like them, or set such events aside with --drop."
    )
