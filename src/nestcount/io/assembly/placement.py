"""Tables whose rows are tied to the areas of a level."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from nestcount.data.errors import NestcountError
from nestcount.io.assembly.area_table import AreaTable
from nestcount.io.assembly.gazetteer import AMBIGUOUS, Gazetteer
from nestcount.io.assembly.labels import some


class Placed(NamedTuple):
    """`ids` gives each of the table's labels the id of its area, or is missing if it has none."""

    table: AreaTable
    level: str
    ids: pd.Series


def place(table: AreaTable, gazetteer: Gazetteer) -> Placed:
    level = gazetteer.level_of(table.header, table.labels)
    _refuse_lost_zeros(table, gazetteer, level)
    if level is None:
        raise NestcountError(
            f"{table.at(table.labels[0])}: none of the table's areas ({some(table.labels)}) is in "
            f"{gazetteer.name}. Check that it has this level, for the same region and year."
        )
    ids = gazetteer.find(level, table.labels)
    for label in ids.index[ids == AMBIGUOUS]:
        raise NestcountError(
            f"{table.at(label)}: more than one {level} in {gazetteer.name} is called {label!r}. "
            "Export the table with codes instead of names."
        )
    return Placed(table, level, ids)


def refuse_duplicates(placed: Sequence[Placed]) -> None:
    """No cell may be given twice, in one file or across the files of a level."""
    seen: dict[tuple[str, str], list[tuple[AreaTable, str]]] = {}
    for table, level, ids in placed:
        for label, area in ids.dropna().items():
            for other, other_label in seen.setdefault((level, area), []):
                both = table.values.loc[label].notna() & other.values.loc[other_label].notna()
                if both.any():
                    raise NestcountError(
                        f"{table.at(label)}: duplicate area. {level} {label!r} is already in "
                        f"{other.at(other_label)}. Give each area once."
                    )
            seen[level, area].append((table, label))


def _refuse_lost_zeros(table: AreaTable, gazetteer: Gazetteer, level: str | None) -> None:
    """A spreadsheet strips leading zeros, after which some areas match and others silently don't."""
    labels = table.labels
    if level is not None:
        found = gazetteer.find(level, labels)
        labels = list(found.index[found.isna()])
    stripped = {label.lstrip("0"): label for label in labels if label.isdigit()}
    for name in [level] if level else gazetteer.levels:
        for area in gazetteer.ids(name).dropna().unique() if stripped else ():
            if label := stripped.get(area.lstrip("0")):
                raise NestcountError(
                    f"{table.at(label)}: area {label!r} is {area!r} in {gazetteer.name}. One of "
                    "the files has lost its leading zeros. Save its ids as text."
                )
