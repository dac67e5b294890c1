"""Which categories of a population are at risk of each category of events."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from math import inf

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
from nestcount.assembly.labels.terms import Band, Term, read_terms
from nestcount.assembly.labels.vocabulary import COMMONPLACE, topic_of
from nestcount.noise.spec import parse_noise
from nestcount.readers import headings
from nestcount.readers.times import canonical, years_of
from nestcount.readers.words import UNSTATED, some
from nestcount.study.errors import NestcountError
from nestcount.study.variables import CATEGORY, SEPARATOR, TIME, Variable

_SEX = re.compile(r"(?i:(?<![a-z])(?:(?:fe)?males?|(?:wo)?men)(?![a-z]))|(?<![^_|])[MF](?![^_|])")
# From here up, the last of a list of ages includes all who are older. So may a list of bands.
_OLD, _ELDERLY = 80, 60


def strata(
    events: Columns, population: Columns, notes: list[str]
) -> tuple[sparse.csr_array, NDArray]:
    """The population's categories in each stratum, and each of the events' categories' stratum.

    Finer values are added up, and so are variables that the events lack. Categories share a
    stratum where the population lacks one of their variables.
    """
    size, people = len(events.queries.categories), len(population.queries.categories)
    # For each variable in common, and each of the events' categories, the values at risk.
    wanted: dict[Variable, list[frozenset[int]]] = {}
    if time := population.queries.time:
        used = _times_at_risk(events.times, time.values, notes).values()
        at_risk = [frozenset(map(time.values.index, own)) for own in used]
        when = events.queries.time.of_category if events.queries.time else [0] * size
        wanted[time] = [at_risk[value] for value in when]
    ours = _variables(events)
    lacking, summed = [x.name for x in ours if x.values[1:]], []
    for theirs in (x for x in _variables(population) if x.values[1:] or _of_people(x)):
        if same := _counterpart(theirs, ours):
            at_risk = _at_risk(same, theirs)
            wanted[theirs] = [at_risk[value] for value in same.of_category]
            lacking = [name for name in lacking if name != same.name]
        elif theirs.values[1:]:
            summed.append(theirs.name)
    if lacking:
        notes.append(
            f"The population lacks the events' {some(lacking)}, so categories that differ only in "
            "that have the same people at risk." + f" Its {some(summed)} is added up." * any(summed)
        )
    keys = list(zip(*wanted.values(), strict=True)) or [()] * size
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    rows = []
    for key in numbers:
        inside = [np.isin(x.of_category, list(own)) for x, own in zip(wanted, key, strict=True)]
        rows.append(sparse.csr_array([reduce(np.logical_and, inside, np.ones(people))]))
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
    used = _times_at_risk(events.times, own, notes) if own[1:] else {}
    chosen = [when for each in used.values() for when in each]
    found = relate_columns(tables, [], noise=parse_noise(f"minimal:{LOOSE_SIGMA}"), time=chosen)
    members, stratum = strata(events, found, notes)
    if len(own) == 1 and events.times not in ((), tuple(own)):
        notes.append(f"The population is that of {own[0]}, and is used for {some(events.times)}.")
    result = []
    for parts in grouped(found.tables, lambda table: frozenset(table.labels)).values():
        frame = reduce(pd.DataFrame.combine_first, (part.values for part in parts))
        counts = frame.loc[parts[0].labels, list(found.queries.categories)].to_numpy()
        sums = (members @ np.where(np.isfinite(counts), counts, np.nan).T).T
        values = pd.DataFrame(sums, parts[0].values.index)
        bare = replace(parts[0], total_row=None, at_least=None, at_most=None, population=None)
        result.append(replace(bare, values=values))
    return result, stratum


def _times_at_risk(
    ours: Sequence[str], theirs: Sequence[str], notes: list[str]
) -> dict[str, list[str]]:
    """For each of the events' times, the population's: the same, or else those of its years."""
    if not ours:
        raise NestcountError(
            f"The population has several times ({some(theirs, 12)}), and the events do not show "
            f"theirs. Say which it is with --time FILE={theirs[-1]}."
        )
    by_year = grouped(theirs, lambda time: "".join(years_of(time)))
    by_name = {canonical(time.replace("-", "/")): time for time in theirs} | {x: x for x in theirs}
    found = {}
    for time in ours:
        same = by_name.get(time) or by_name.get(canonical(time.replace("-", "/")) or time)
        near = [by_year.get(year, []) for year in years_of(canonical(time) or "")]
        # `2018-2019` may be one year or two, and `2009-11` a month or three years.
        plain = 2 != len(near) == len(years_of(ours[-1])) and all(len(x) == 1 for x in near)
        found[time] = [same] if same else [x[0] for x in near if plain]
    if missing := [time for time, own in found.items() if not own]:
        raise NestcountError(
            f"The population has no counts for {some(missing)}, only for {some(theirs, 12)}. Add "
            "rows for those times, or pick the others with --time."
        )
    for time in [time for time in ours if found[time] != [time]][:1]:
        notes.append(
            f"Times are matched by year: {time} has the population of {some(found[time])}."
        )
    return found


def _variables(columns: Columns) -> list[Variable]:
    """Those that divide the categories, then those with one value. A sex may show only in names."""
    names, filters = columns.queries.categories, list(columns.filters)
    found = [x for x in columns.queries.variables if x.name != TIME and x.values[1:]]
    sexes = {tuple(_SEX.findall(name.replace(SEPARATOR, "|"))) for name in names}
    filters += [Variable.of("sex", own) for own in sexes if len(sexes) == len(own) == 1]
    return found + [replace(x, of_category=np.zeros(len(names), int)) for x in filters]


def _of_people(variable: Variable) -> bool:
    return bool(headings.OF_PEOPLE.fullmatch(headings.words(variable.name)))


def _terms(variable: Variable, other: Variable) -> list[Term]:
    """Numbers such as 0, 5, 15 start their bands. A lone value is read beside the other's."""
    values = variable.values
    read = read_terms(values if values[1:] else (*values, *other.values)).terms
    terms = [read[value] for value in values]
    bands = sorted(x.band for x in terms if x.band and x.band.stop == x.band.start + 1)
    if len(bands) < 2 or len(bands) < sum(bool(term.band) for term in terms):
        return terms
    starts = [band.start for band in bands]
    spaced = len(starts) > 2 and all(start == 1 or start % 5 == 0 for start in starts)
    lifelong = starts[-1] >= _OLD or (spaced and starts[0] == 0 and starts[-1] >= _ELDERLY)
    if lifelong:
        stops = [*(starts[1:] if spaced else (band.stop for band in bands[:-1])), inf]
        wider = {x: Band(x.start, stop) for x, stop in zip(bands, stops, strict=True)}
        return [x._replace(band=wider[x.band]) if x.band else x for x in terms]
    # Otherwise they may number the groups, or have no known end, and match only the same numbers.
    vague = spaced or re.search(r"(?i)gro?u?p|band", variable.name)
    return [Term((x,)) for x in values] if vague and set(values) != set(other.values) else terms


def _counterpart(theirs: Variable, ours: Sequence[Variable]) -> Variable | None:
    """The events' variable that is the same as one of the population's."""
    topic = topic_of(theirs.name) - {CATEGORY}

    def likeness(variable: Variable) -> int:
        own, terms = _terms(variable, theirs), _terms(theirs, variable)
        branches = {x.path[0] for x in terms if x.path and not COMMONPLACE.fullmatch(x.path[0])}
        about = topic_of(variable.name) - {CATEGORY}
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
        if unnamed.values[1:] and theirs.values[1:]:
            raise _unmatched(unnamed.values, theirs)
    return None


def _at_risk(ours: Variable, theirs: Variable) -> list[frozenset[int]]:
    """For each of the events' values, those of the population that it adds up."""
    terms, own = _terms(theirs, ours), dict(zip(ours.values, _terms(ours, theirs), strict=True))
    found = {value: _within(term, terms) for value, term in own.items()}
    if REMAINDER in found and not found[REMAINDER]:
        found[REMAINDER] = frozenset(range(len(terms))).difference(*found.values())
    if missing := [x for x in found if not (found[x] or UNSTATED.search(x))]:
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
