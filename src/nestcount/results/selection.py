"""Matching the names and ids that users give to a study's categories, times and areas."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nestcount.readers.times import canonical
from nestcount.readers.words import clean, fold
from nestcount.store.posterior import Posterior
from nestcount.study.areas import Areas
from nestcount.study.draws import SUMMARIES
from nestcount.study.errors import NestcountError, unknown_name
from nestcount.study.queries import TOTAL, Queries
from nestcount.study.tables import Tables
from nestcount.study.variables import CATEGORY, SEPARATOR, TIME, Variable

Names = str | Sequence[str]
Categories = Names | Mapping[str, Names] | None

_SPAN = " to "
_OTHER_COLUMNS = {"level", "area", "name", "published", "population", "count", *SUMMARIES}


class Groups(NamedTuple):
    """Sums of categories. `matrix[group, category]` marks each one's, and `labels` has its row.

    The labels' columns are `category`, `time` and the variables, as far as each applies.
    """

    labels: pd.DataFrame
    matrix: NDArray

    @property
    def names(self) -> list[str]:
        """Each group's labels as one, with the time first."""
        columns = sorted(self.labels, key=lambda name: name != TIME)
        return [SEPARATOR.join(row) or TOTAL for row in self.labels[columns].to_numpy()]

    def take(self, rows: NDArray) -> Self:
        return type(self)(self.labels.iloc[rows].reset_index(drop=True), self.matrix[rows])

    def split(self, variable: Variable) -> Self:
        """A group for each value of the variable that each group holds."""
        group, category = np.nonzero(self.matrix)
        pairs = np.column_stack([group, variable.of_category[category]])
        group, value = np.unique(pairs, axis=0).T
        labels, matrix = self.take(group)
        labels[column_of(variable)] = [variable.values[number] for number in value]
        return type(self)(labels, matrix & (variable.of_category == value[:, None]))


class CategoryNames:
    """All that names a set of a fit's categories, in any letter case.

    That is a category or subtotal, a published label, a variable's value, one of the user's `own`
    groups, or several of these joined by `SEPARATOR`. A name without a time holds at every time,
    or only at `time` if that is given.
    """

    def __init__(
        self, posterior: Posterior, own: Mapping[str, Names] | None = None, time: str | None = None
    ) -> None:
        self.posterior, self.queries = posterior, posterior.tables.queries
        self.time, times = time, self.queries.time
        self._known = dict(zip(self.queries.names, self.queries.matrix, strict=True))
        timeless: dict[str, NDArray] = {}
        for query in np.flatnonzero(self.queries.time_of_query >= 0) if times else ():
            name = without_time(self.queries, self.queries.names[query])
            timeless[name] = timeless.get(name, False) | self.queries.matrix[query]
        self._known |= timeless
        self._period: NDArray | bool = True
        self._known |= {name: self._union(name, group) for name, group in (own or {}).items()}
        if times and time:
            self._period = times.of_category == time_number(self.queries, time)

    def spelling(self, name: object) -> str:
        text = clean(str(name))
        if text in self._known or text in self._others:
            return text
        if SEPARATOR in text:
            with suppress(NestcountError):
                return SEPARATOR.join(map(self.spelling, text.split(SEPARATOR)))
        for known in (*self._known, *self._others):
            if fold(known) == fold(text):
                return known
        raise unknown_name("category", text, [*self._known, *self._others])

    def knows(self, name: object) -> bool:
        with suppress(NestcountError):
            return bool(self.spelling(name))
        return False

    def members(self, name: str) -> NDArray:
        name = name if name in self._known else self.spelling(name)
        if name in self._known:
            return self._known[name] & self._period
        if name in self._others:
            return self._others[name] & self._period
        return np.logical_and.reduce([self.members(part) for part in name.split(SEPARATOR)])

    def groups(self, categories: Names | Mapping[str, Names]) -> Groups:
        """A group for each name, or each entry of a mapping, whatever times it holds."""
        categories = _as_mapping(categories)
        if not categories:
            raise NestcountError("Name at least one category.")
        matrix = np.array([self._union(*entry) for entry in categories.items()])
        return Groups(pd.DataFrame({CATEGORY: list(map(str, categories))}), matrix)

    def is_dated(self, name: str) -> bool:
        """Whether the name itself says which times it counts."""
        time = self.queries.time
        single = time is not None and np.ptp(time.of_category[self.members(name)]) == 0
        return single or without_time(self.queries, name) != name

    def _union(self, name: str, group: Names) -> NDArray:
        counted = np.sum([self.members(member) for member in listed(group)], axis=0)
        if not counted.any():
            raise NestcountError(f"{name!r} holds nothing here. It needs at least one category.")
        for category in np.flatnonzero(counted > 1):
            twice = self.queries.names[category]
            raise NestcountError(f"The group {name!r} counts {twice!r} twice.")
        return counted > 0

    @cached_property
    def _others(self) -> dict[str, NDArray]:
        values = [
            (value, one.of_category == number)
            for one in self.queries.variables
            for number, value in enumerate(one.values)
        ]
        shared = pd.Index([value for value, _ in values]).duplicated(keep=False)
        others = {value: own for (value, own), no in zip(values, shared, strict=True) if not no}
        categories = pd.Index(self.queries.categories)
        for label, members in self.posterior.study.labels.items():
            others[label] = categories.isin(members)
        return others


def all_groups(queries: Queries) -> Groups:
    """The study's categories and subtotals, with any that add up several times."""
    if queries.time is None:
        return Groups(pd.DataFrame({CATEGORY: queries.names}), queries.matrix)
    labels = [
        (without_time(queries, name), time_label(queries, members))
        for name, members in zip(queries.names, queries.matrix, strict=True)
    ]
    groups = Groups(pd.DataFrame(labels, columns=[CATEGORY, TIME]), queries.matrix)
    # Where time is the only variable, each category is also its time's total.
    return groups.take(np.flatnonzero(~groups.labels.duplicated()))


def choose_groups(
    posterior: Posterior, categories: Categories = None, variables: Names | None = None
) -> Groups:
    """The named categories or groups, split by time and by the variables.

    Times stay together only in a group whose members each name their own.
    """
    queries = posterior.tables.queries
    if categories is None and variables is None:
        return all_groups(queries)
    names, wanted = (
        CategoryNames(posterior),
        _as_mapping(TOTAL if categories is None else categories),
    )
    groups = names.groups(wanted)
    if queries.time:
        parts = []
        for number, (name, members) in enumerate(wanted.items()):
            one = groups.take(np.array([number]))
            one.labels[CATEGORY] = without_time(queries, name)
            if all(map(names.is_dated, listed(members))):
                one.labels[TIME] = time_label(queries, one.matrix[0])
            parts.append(one if TIME in one.labels else one.split(queries.time))
        labels, matrices = zip(*parts, strict=True)
        groups = Groups(pd.concat(labels, ignore_index=True), np.concatenate(matrices))
    if categories is None:
        del groups.labels[CATEGORY]
    for variable in choose_variables(queries, variables or ()):
        groups = groups.split(variable)
    return groups


def choose_variables(queries: Queries, names: Names) -> list[Variable]:
    """The named variables, but for time, which is always kept."""
    known = {fold(one.name): one for one in queries.variables}
    for name in listed(names):
        if fold(name) not in known:
            raise NestcountError(
                f"Unknown variable {name!r}. This fit has "
                f"{', '.join(repr(one.name) for one in queries.variables)}."
            )
    chosen = dict.fromkeys(known[fold(name)] for name in listed(names))
    return [one for one in chosen if one.name != TIME]


def column_of(variable: Variable) -> str:
    return f"{variable.name} (variable)" if variable.name in _OTHER_COLUMNS else variable.name


def label_columns(queries: Queries, columns: Iterable[str]) -> list[str]:
    """Those of a frame's columns that say what each row counts."""
    return [x for x in columns if x in (CATEGORY, *map(column_of, queries.variables))]


def time_number(queries: Queries, time: object) -> int:
    if queries.time is None:
        raise NestcountError("This needs a fit of several times, and this one has only one.")
    times, text = [fold(value) for value in queries.time.values], fold(str(time))
    text = text if text in times else fold(canonical(text) or text)
    if text not in times:
        raise NestcountError(
            f"Unknown time {time!r}. The fit has {', '.join(queries.time.values)}."
        )
    return times.index(text)


def time_label(queries: Queries, members: NDArray) -> str:
    """The time of some categories, or their span, as in `2011 to 2019`."""
    assert queries.time is not None
    numbers = np.unique(queries.time.of_category[members])
    times = [queries.time.values[number] for number in numbers]
    unbroken = len(times) == np.ptp(numbers) + 1 > 1
    return f"{times[0]}{_SPAN}{times[-1]}" if unbroken else " + ".join(times)


def without_time(queries: Queries, name: str) -> str:
    first, _, rest = name.partition(SEPARATOR)
    times = set(queries.time.values if queries.time else ())
    return rest or TOTAL if first in times or set(first.split(_SPAN)) <= times else name


def _as_mapping(categories: Names | Mapping[str, Names]) -> Mapping[str, Names]:
    return categories if isinstance(categories, Mapping) else {x: x for x in listed(categories)}


def one_group(names: Names) -> dict[str, Names]:
    return {" + ".join(listed(names)): names}


def listed(names: Names) -> list[str]:
    return [str(names)] if isinstance(names, str | int) else list(map(str, names))


def as_lookup(values: Mapping | pd.Series | pd.DataFrame, what: str) -> pd.Series:
    """A Series by text ids. A frame has ids and then values, or values under an index of ids."""
    if isinstance(values, pd.DataFrame):
        if values.shape[1] not in (1, 2):
            raise NestcountError(f"Give the {what} as two columns: the ids, then the {what}.")
        indexed = values.set_index(values.columns[0]) if values.shape[1] == 2 else values
        values = indexed.iloc[:, 0]
    series = pd.Series(values)
    # Empty rows in a spreadsheet make pandas read whole numbers as floats.
    series = series[series.index.notna() | series.notna()].convert_dtypes()
    ids = series.index.to_series().convert_dtypes().astype(str).map(clean, na_action="ignore")
    return series.set_axis(pd.Index(ids, name=series.index.name))


def respelt(areas: Areas, ids: pd.Index) -> pd.Index:
    """Ids as the study spells them, if they differ only in letter case or by their level's name in
    front, as 2600 does from POA2600. One that could be either of two areas stays as it is."""
    known = np.concatenate([level.ids for level in areas.levels[:-1]])
    if ids.isin(known).all():
        return ids
    meanings: dict[str, set[str]] = {}
    for level in areas.levels[:-1]:
        prefix = fold(level.name)
        for own in level.ids:
            bare = fold(own).removeprefix(prefix)
            for spelling in (bare, prefix + bare):
                meanings.setdefault(spelling, set()).add(own)
    clear = {spelling: min(own) for spelling, own in meanings.items() if len(own) == 1}
    return ids.where(ids.isin(known), [clear.get(fold(str(text)), text) for text in ids])


def level_of(areas: Areas, ids: pd.Index, what: str) -> int:
    """The level that has all of these ids. The index's name settles it if several do."""
    if ids.empty:
        raise NestcountError(f"The {what} are empty.")
    strangers = [ids[~ids.isin(level.ids)] for level in areas.levels]
    fitting = [index for index, unknown in enumerate(strangers) if unknown.empty]
    if not fitting:
        level, unknown = min(zip(areas.levels, strangers, strict=True), key=lambda x: len(x[1]))
        raise NestcountError(
            f"{len(unknown):,} of the {len(ids):,} ids in the {what} are not areas of this study, "
            f"such as {unknown[0]!r}; its {level.name} ids look like {level.ids[0]!r}. Read ids as "
            "text, take them from one level, and leave out areas beyond the study."
        )
    named = [index for index in fitting if fold(areas.names[index]) == fold(str(ids.name))]
    if len(fitting) > 1 and not named:
        raise NestcountError(
            f"The ids in the {what} could be {' or '.join(areas.names[i] for i in fitting)} ids. "
            "Name their column or index after the level."
        )
    return (named or fitting)[0]


def choose_cells(tables: Tables, pairs: pd.DataFrame | Sequence[tuple[str, str]]) -> NDArray:
    """A mask `[finest area, category]` of all that lies in these pairs of an id and a category."""
    mask = np.zeros((len(tables.areas), len(tables.queries.categories)), dtype=bool)
    if len(pairs):
        lookup = as_lookup(pd.DataFrame(pairs), "structural zeros")
        level = tables.areas.levels[level_of(tables.areas, lookup.index, "structural zeros")]
        for area, name in zip(pd.Index(level.ids).get_indexer(lookup.index), lookup, strict=True):
            inside = level.members[[area]].indices
            mask[inside] |= tables.queries.matrix[tables.queries.index(str(name))]
    return mask
