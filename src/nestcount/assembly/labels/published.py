"""The columns of all the tables, each with its label, its times and the numbers under it."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from nestcount.assembly.area_table import AreaTable
from nestcount.assembly.checks.sums import Spans
from nestcount.assembly.labels.selection import Times, span_name, times_of
from nestcount.noise.law import Law
from nestcount.readers.export import CATEGORY, TOTAL
from nestcount.readers.words import fold
from nestcount.study.errors import NestcountError
from nestcount.study.variables import SEPARATOR

# More than these add nothing to what the numbers say about the labels.
_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 4000, 400_000, 200

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")

Labels = Mapping[str, tuple[str, ...]]


@dataclass(frozen=True, eq=False)
class Column:
    """One published column. `parts` are its values of `variables`, which leave out the time.

    `spans` and `shown` have an entry for each of `areas`, a sample of the table's rows. Tables of
    the same areas have the same sample, and the same number `block`.
    """

    table: AreaTable
    position: int
    label: str
    variables: tuple[str, ...]
    parts: tuple[str, ...]
    times: Times
    block: int
    areas: pd.Index
    spans: Spans
    shown: np.ndarray

    @property
    def name(self) -> str:
        return SEPARATOR.join(self.parts)

    @property
    def plain_name(self) -> str:
        return self.table.plain_labels.get(self.name, self.name)

    @property
    def qualified(self) -> str:
        """Its name where another variable has a value spelt alike, such as `Other`."""
        named = SEPARATOR.join(name for name in self.variables if name != CATEGORY)
        return f"{named or PurePath(self.table.name).stem}: {self.name}"

    @property
    def alias(self) -> str | None:
        """Its heading in the file, if the reader gave it readable values instead."""
        return self.table.aliases.get(self.label)

    def spellings(self) -> set[str]:
        """Every name by which a user may mean it."""
        names = {self.name, self.qualified}
        dated = {f"{span_name(self.times)}{SEPARATOR}{name}" for name in names}
        return {*names, *dated, self.label, self.alias or self.label}

    def place(self, row: int) -> str:
        return f"{self.table.at(self.areas[row])} ({self.areas[row]!r})"


def gather_columns(tables: Sequence[AreaTable], laws: Sequence[Law]) -> list[Column]:
    """The most detailed tables come first, whatever the order of the files."""
    blocks = [
        sorted(block, key=_rank)
        for block in grouped(tables, lambda x: frozenset(x.labels)).values()
    ]
    blocks.sort(key=lambda block: (-_width(block), -len(block[0].values), min(block[0].labels)))
    times = times_of(tables)
    columns = []
    for number, block in enumerate(blocks):
        rows = block[0].values.index.sort_values()
        most = np.clip(_MOST_CELLS // _width(block), _FEWEST_ROWS, _MOST_ROWS)
        areas = rows[:: -(-len(rows) // most)]
        for table in block:
            cells = {name: x.loc[areas].to_numpy(float).T for name, x in table.frames().items()}
            marks = np.dstack([cells["at_least"], cells["at_most"]]) if "at_most" in cells else None
            spans, shown = Spans.of(cells["values"], laws, marks), ~np.isnan(cells["values"])
            variables = tuple(name for name in table.variables if name != table.time)
            labels = zip(table.column_labels(), table.timeless_labels(), times[table], strict=True)
            for at, (label, own, when) in enumerate(labels):
                meaning = label, variables, own or (TOTAL,), when
                columns.append(Column(table, at, *meaning, number, areas, spans.at(at), shown[at]))
    return columns


def label_names(members: Mapping[Column, frozenset[int]]) -> dict[Column, str]:
    """Each column's name, qualified if another column of that name holds other categories."""
    alike = grouped(members, lambda column: fold(column.name))
    clashes = {name for name, own in alike.items() if len({members[x] for x in own}) > 1}
    return {x: x.qualified if fold(x.name) in clashes else x.name for x in members}


def stacked(columns: Iterable[Column]) -> Spans:
    """The spans of columns of one block, as `[column, area]`."""
    return Spans(*map(np.array, zip(*(column.spans for column in columns), strict=True)))


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def cover(target: Set[int], inside: Mapping[Key, Set[int]]) -> tuple[list[Key], bool]:
    """Few disjoint sets of those `inside` the target, and whether they fill it."""
    attempts = []
    for sign in (-1, 1):
        chosen, taken = [], set[int]()
        for key in sorted(inside, key=lambda key: sign * len(inside[key])):
            if taken.isdisjoint(inside[key]):
                chosen.append(key)
                taken |= inside[key]
        if len(taken) == len(target):
            return chosen, True
        attempts.append(chosen)
    return attempts[0], False


def _width(tables: Sequence[AreaTable]) -> int:
    return sum(table.values.shape[1] for table in tables)


def _rank(table: AreaTable) -> tuple[str, list[str]]:
    """The parts of a table are named in order. A frame's name only gives its place in a list."""
    return re.sub(r"^Table \d+", "", table.name), table.column_labels()


class UnrelatedLabels(NestcountError):
    """`template` has rows of label and category, to fill in and give as `--categories`.

    The fault would go with the `unwanted` columns, if there are any.
    """

    def __init__(
        self,
        message: str,
        template: pd.DataFrame | None = None,
        unwanted: Collection["Column"] = (),
    ) -> None:
        super().__init__(message)
        self.template = categories_frame({}) if template is None else template
        self.unwanted = unwanted


class Doubt(NamedTuple):
    """Why the categories that were found may be wrong, and the columns that raise the doubt."""

    message: str
    unwanted: Collection["Column"] = ()


def categories_frame(labels: Labels) -> pd.DataFrame:
    """The rows of `categories.csv`. A label without categories gets a row to fill in."""
    rows = [(label, category) for label, held in labels.items() for category in held or ("",)]
    return pd.DataFrame(rows, columns=["label", "category"])
