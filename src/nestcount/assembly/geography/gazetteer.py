"""Looking up a table's areas, by code or by name, among the rows of an areas file."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import pandas as pd
from numpy.typing import NDArray

from nestcount.readers import standards
from nestcount.readers.export import CATEGORY, Export
from nestcount.readers.headings import (
    are_rivals,
    edition,
    holds_names,
    is_measure,
    names_areas,
    rival_editions,
    stem,
)
from nestcount.readers.words import code_in, fold, some
from nestcount.study.areas import REGION, Level
from nestcount.study.errors import NestcountError
from nestcount.study.queries import TOTAL

if TYPE_CHECKING:
    from nestcount.assembly.area_table import AreaTable

AMBIGUOUS = "\0"
# Some areas share a name, but a name shared by many belongs to a larger place.
_OWN_NAMES = 0.8
_DECIMAL = re.compile(r"\d+\.\d+")


class Placed(NamedTuple):
    """`ids` gives each of the table's labels the id of its area, or is missing if it has none."""

    table: "AreaTable"
    level: str
    ids: pd.Series

    def positions(self, level: Level) -> NDArray:
        """Where each of the table's rows lies in its level, or -1 outside the study."""
        return pd.Index(level.ids, dtype=object).get_indexer(self.ids)


@dataclass(frozen=True, eq=False)
class Gazetteer:
    """`rows` has a text column for each of `levels[name]`: the id, then any other names for it.

    The levels in `guessed` were worked out from the tables, so their areas may hold more than
    the rows show. Where the file has an official level on two years' boundaries, each official
    level's name ends in its year.
    """

    name: str
    rows: pd.DataFrame
    levels: dict[str, list[str]]
    guessed: frozenset[str] = frozenset()
    _lookups: dict[str, dict[str, str]] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, rows: pd.DataFrame) -> Self:
        """Any column may be a level, since only the tables' ids show which ones are."""
        levels = standards.level_columns(rows.columns)
        taken = {*levels, *(column for columns in levels.values() for column in columns)}
        if rival_editions(taken):
            dated: dict[str, list[str]] = {}
            for level, column in ((x, column) for x in levels for column in levels[x]):
                dated.setdefault(f"{level} {edition(column)}", []).append(column)
            levels = dated
        others = [c for c in rows if c not in taken and not (levels and standards.is_attribute(c))]
        groups = _with_name_columns(rows, others)
        return cls(name, rows, levels | {level_name(x): group for x, group in groups.items()})

    @cached_property
    def rivals(self) -> set[str]:
        return rival_editions(self.levels)

    def ids(self, level: str) -> pd.Series:
        return self.rows[self.levels[level][0]]

    def with_level(self, level: str, *ids: pd.Series, guessed: bool = False) -> "Gazetteer":
        """Add a level, or give one new ids. It still answers to its old ones."""
        old = self.levels.get(level, [])
        new = {f"{level}\0{len(old) + number}": each for number, each in enumerate(ids)}
        return Gazetteer(
            self.name,
            self.rows.assign(**{column: each.astype(object) for column, each in new.items()}),
            self.levels | {level: [*new, *old]},
            self.guessed | ({level} if guessed else set()),
        )

    def renamed(self, level: str, name: str) -> "Gazetteer":
        levels = {name if old == level else old: columns for old, columns in self.levels.items()}
        guessed = frozenset(name if old == level else old for old in self.guessed)
        return Gazetteer(self.name, self.rows, levels, guessed)

    def told_apart(self, level: str, parents: Sequence[str]) -> "Gazetteer":
        """Areas of one name in different parents become different areas, known by their paths."""
        columns = [self.rows[self.levels[x][-1]] for x in (level, *parents)]
        ids = [self.rows[self._first_given(x)] for x in (level, *parents)]
        full = paths(ids)
        shared = full.groupby(ids[0]).transform("nunique") > 1
        return self.with_level(level, ids[0].mask(shared, full), full, paths(columns))

    def find(self, level: str, labels: Sequence[str]) -> pd.Series:
        """The id for each label: missing if unknown, `AMBIGUOUS` if several areas share it."""
        known = self._lookup(level)
        found = [
            known.get(x) or known.get(fold(x)) or known.get(_loose(code_in(x) or ""))
            for x in labels
        ]
        return pd.Series(found, index=labels, dtype=object)

    def level_called(self, header: str) -> str | None:
        """The level that a header or one of the file's columns stands for."""
        for level, columns in self.levels.items():
            if fold(header) in map(fold, (level, *columns)):
                return level
        named = standards.geography_named(header)
        official = named, f"{named} {edition(header)}"
        return next((x for x in self.levels if stem(x) == stem(header) or x in official), None)

    def level_of(self, header: str, labels: Sequence[str], date: str = "") -> str | None:
        """The level that holds most of the labels. The header, then the date, settles a tie."""
        return next(iter(self._best_levels(header, labels, date)), None)

    def level_for(self, table: "AreaTable", sure: bool = False) -> str | None:
        """To be `sure`, refuse a table that fits two levels which divide the ground differently."""
        labels = table.labels if table.own is None else list(table.own.unique())
        levels = self._best_levels(table.header, labels, table.date)
        for other in levels[1:] if sure else ():
            both = pd.DataFrame({x: self.ids(x) for x in (levels[0], other)}).dropna()
            if len(both.drop_duplicates()) > both[other].nunique():
                raise NestcountError(
                    f"The areas of {table.name} ({some(labels)}) fit both {levels[0]!r} and "
                    f"{other!r} in {self.name}, which divide the ground differently. Give the "
                    "table's column of areas the name of the one that is meant."
                )
        return next(iter(levels), None)

    def _best_levels(self, header: str, labels: Sequence[str], date: str) -> list[str]:
        if called := self.level_called(header):
            known = self.find(called, labels).notna()
            if known.mean() > 0.5 or (known.any() and called == standards.geography_named(header)):
                return [called]
        ranks = {}
        for level in (x for x in self.levels if self._may_be(x, header)):
            if hits := self.find(level, labels).count():
                dated = bool(edition(level)) and edition(level) == (edition(header) or date)
                # Areas numbered from 1 at every level match best where they leave fewest unmatched.
                ranks[level] = hits, dated, not is_measure(level), -self.ids(level).nunique()
        return [level for level in ranks if ranks[level] == max(ranks.values())]

    def _may_be(self, level: str, header: str) -> bool:
        """Ids recur on another year's boundaries, and names in geographies that cross."""
        official, named = level.partition(" ")[0], standards.geography_named(header)
        other = official in standards.NESTED or named not in (None, official)
        if (
            other
            and standards.crosses_levels(header)
            and official == standards.geography_named(level)
        ):
            return False
        return not are_rivals(level, header, self.rivals)

    def _first_given(self, level: str) -> str:
        return next((x for x in self.levels[level] if "\0" not in x), self.levels[level][-1])

    def _lookup(self, level: str) -> dict[str, str]:
        """A name as written beats a loose spelling of another."""
        if level not in self._lookups:
            columns = self.levels[level]
            areas = self.rows[columns].drop_duplicates().dropna(subset=columns[0])
            official = level.partition(" ")[0]
            exact: dict[str, str] = {}
            loose: dict[str, str] = {}
            for area, *others in areas.itertuples(index=False):
                for name in {area, standards.short_code(official, area), *filter(pd.notna, others)}:
                    for known, key in ((exact, fold(name)), (loose, _loose(name))):
                        known[key] = area if known.get(key, area) == area else AMBIGUOUS
            self._lookups[level] = loose | exact
        return self._lookups[level]


def level_name(header: str) -> str:
    """A column's own name, unless that is kept for the whole study."""
    return header.lower() if header == REGION else header


def paths(columns: Sequence[pd.Series]) -> pd.Series:
    """Each area followed by those that hold it: `Millbrook, Aldshire`."""
    joined = columns[0].astype(object)
    for parents in columns[1:]:
        both = joined.notna() & parents.notna()
        joined = joined.mask(both, joined[both] + ", " + parents[both].astype(object))
    return joined


def geographies_of(export: Export, gazetteer: Gazetteer | None) -> list[str]:
    """The variables that are geography, finest first."""
    labels = {
        name: [label for label in export.cells[name].unique() if label != TOTAL]
        for name in export.variables
    }
    found = list(export.geographies or export.variables[: export.plain])
    if not found and gazetteer is not None:
        found = [name for name in labels if _mostly_known(gazetteer, name, labels[name])]
        found = sorted(found, key=lambda name: -len(labels[name]))[:1]
    marked = [name for name in labels if standards.marks_place(name)]
    found = found or sorted(marked, key=lambda name: -len(labels[name]))
    if not found:
        raise NestcountError(
            f"{export.name}, row {min(export.lines)}: the table has no geography. None of its "
            f"variables ({some(labels)}) lists areas. Export it again with an area variable such "
            "as SA1, or give an areas file that holds its areas."
        )
    if not export.plain or export.agency:
        return found
    others = [name for name in labels if name not in (*found, CATEGORY)]
    further = [name for name in others if _is_level(gazetteer, name, labels[name])]
    if not further:
        return found
    found += further
    if len(export.select(totals=False)[found].drop_duplicates()) <= max(
        len(labels[x]) for x in found
    ):
        return sorted(found, key=lambda name: -len(labels[name]))
    # Where names or numbers recur in each parent, only the order of columns shows the nesting.
    return sorted(found, key=export.variables.index, reverse=True)


def _is_level(gazetteer: Gazetteer | None, header: str, labels: list[str]) -> bool:
    level = gazetteer.level_called(header) if gazetteer else None
    if gazetteer and level and gazetteer.find(level, labels).notna().all():
        return True
    return names_areas(header) and not standards.is_geography(header)


def _mostly_known(gazetteer: Gazetteer, header: str, labels: list[str]) -> bool:
    level = gazetteer.level_of(header, labels)
    if level is None:
        return False
    known = gazetteer.find(level, labels).count()
    return known > max(1, min(len(labels), gazetteer.ids(level).nunique()) / 2)


def _loose(code: str) -> str:
    """A code without its prefix, or the zeros that a spreadsheet strips after a decimal point."""
    if code.isdigit():
        return code
    if _DECIMAL.fullmatch(code):
        return code.rstrip("0").removesuffix(".")
    return fold(standards.split_prefix(code)[1])


def _with_name_columns(rows: pd.DataFrame, columns: list[str]) -> dict[str, list[str]]:
    """Each column of ids, followed by the columns that name the same areas."""
    groups = {column: [column] for column in columns}
    for names in filter(holds_names, columns):
        for codes in _neighbours(columns, names):
            if stem(codes) == stem(names) or _name_alike(rows[codes], rows[names]):
                groups[codes] += groups.pop(names)
                break
    return groups


def _neighbours(columns: list[str], names: str) -> Iterator[str]:
    place = columns.index(names)
    alike = [column for column in columns if stem(column) == stem(names)]
    beside = columns[max(place - 1, 0) : place + 2] if not alike[1:] else []
    return (x for x in alike + beside if not holds_names(x) and not is_measure(x))


def _name_alike(codes: pd.Series, names: pd.Series) -> bool:
    pairs = pd.DataFrame({"code": codes, "name": names}).dropna().drop_duplicates()
    return pairs["code"].is_unique and pairs["name"].nunique() > _OWN_NAMES * len(pairs)
