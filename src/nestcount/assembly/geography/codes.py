"""The tables' levels and how they nest, from their own codes and headers alone."""

import re
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from nestcount.assembly.area_table import AreaTable
from nestcount.assembly.geography.gazetteer import Gazetteer, Placed, level_name
from nestcount.readers import standards
from nestcount.readers.headings import edition, stem
from nestcount.readers.standards import NESTED
from nestcount.readers.words import code_in, counted, fold, some, usual_codes
from nestcount.study.errors import NestcountError

NO_FILE = "the tables"
REMEDY = "Give an areas file (--areas) with a column for each level"
# A letter and two digits for the kind of area, then its number.
_KIND_CODE = re.compile(r"([A-Z]\d\d)\d{6}")
_SAME_SUM = 0.01
# Official codes of this length have too strict a form to be met by chance.
_TELLING_WIDTH = 9


def code_width(table: AreaTable) -> int:
    """The usual length of the table's codes, or 0 if it gives names."""
    return len(next(iter(usual_codes(table.labels)), ""))


def standard_level(table: AreaTable, presumed: bool = False) -> str | None:
    """The table's official level, if its codes have that form."""
    presumed = presumed or table.from_tablebuilder
    coding = standards.coding(table.header, usual_codes(table.labels), table.agency, presumed)
    return coding.level if coding else None


def are_standard(tables: Sequence[AreaTable]) -> bool:
    """Some table has official codes: by its header, or where that is silent by their long form."""
    silent = any(stem(table.header) in ("id", "code", "area") for table in tables)
    levels = (standard_level(x, silent and code_width(x) == _TELLING_WIDTH) for x in tables)
    # Many countries have states.
    return any(level in NESTED[:-1] for level in levels)


def level_names(tables: Sequence[AreaTable]) -> list[str]:
    """Official names if every table has one, by its codes or its header. Otherwise the headers."""
    for table in tables:
        if standards.crosses_levels(table.header) and not all(_alike(table, x) for x in tables):
            raise NestcountError(
                f"{table.at(table.labels[0])}: {table.header} areas cut across the other tables' "
                f"levels. {REMEDY}, or leave this table out."
            )
    presumed = are_standard(tables)
    standard = [standard_level(table, presumed) for table in tables]
    names = [str(level) for level in standard] if all(standard) else _by_headers(tables)
    for (name, first), (other, second) in combinations(zip(names, tables, strict=True), 2):
        if name == other:
            _refuse_two_levels(first, second)
    return names


def nest_by_codes(tables: Sequence[AreaTable], notes: list[str]) -> tuple[Gazetteer, list[Placed]]:
    """A gazetteer with a row for each area of the finest tables, and the tables placed in it."""
    levels = level_names(tables)
    placed = [as_listed(table, level) for table, level in zip(tables, levels, strict=True)]
    refuse_two_editions(placed, guessed=True)
    finest, *coarser = order = _finest_first(placed)
    fine = [part for part in placed if part.level == finest]
    rows = pd.DataFrame({finest: pd.concat(part.ids for part in fine).unique()})
    for level in coarser:
        mine = [part for part in placed if part.level == level]
        ids = parent_ids(rows, level, placed, notes)
        if ids is None:
            table = mine[0].table
            raise NestcountError(
                f"{table.at(table.labels[0])}: cannot tell which {finest} areas "
                f"({some(rows[finest], 2)}) lie in these {level} areas ({some(table.labels, 2)}). "
                f"{REMEDY}, or use tables of one region whose codes nest. If both tables are at "
                "one level, give their columns of ids the same header."
            )
        rows[level] = ids
    _refuse_orphans(rows, fine)
    if coarser:
        notes.append(
            f"With no areas file, the levels ({', '.join(order)}) are nested by their codes, and "
            f"the {finest} areas listed are assumed to be all that their parents hold."
        )
    columns = {level: [level] for level in order}
    return Gazetteer(NO_FILE, rows.dropna(), columns, frozenset(order)), placed


def as_listed(table: AreaTable, level: str) -> Placed:
    """The table at a level whose ids are its own."""
    return Placed(table, level, pd.Series({x: _id(level, x) for x in table.labels}, dtype=object))


def parent_ids(
    rows: pd.DataFrame, level: str, placed: Sequence[Placed], notes: list[str]
) -> pd.Series | None:
    """Each row's area at `level`: the id that this level's tables use, or failing that a code.

    `rows` has a column of ids for each finer level. None if nothing ties them to the tables' areas.
    """
    mine = [part for part in placed if part.level == level]
    listed = pd.concat(part.ids for part in mine)
    by_code = {}
    for area in listed:
        code = code_in(area) or standards.code_of_name(level, area) or area
        by_code[code] = by_code[standards.short_code(level, code)] = area
    codes = parent_codes(rows, level, code_width(mine[0].table))
    by_name = {fold(area): area for area in listed}
    ids = codes.map(by_code).astype(object)
    for part in placed:
        for header, parents in part.table.parents.items():
            if part.level in rows and level in (standards.geography_named(header), header):
                names = _tied_names(part, parents, rows[part.level], codes, notes)
                names = names.map(lambda x: by_name.get(fold(_id(level, x)), x), na_action="ignore")
                ids = ids.fillna(names)
    if ids.isin(listed).any():
        return ids.fillna(codes)
    # One area that no code places, such as a state by name, is all the ground if its counts agree.
    whole = listed.nunique() == 1 and not (code_in(listed.iloc[0]) and codes.notna().any())
    return pd.Series(listed.iloc[0], rows.index, dtype=object) if whole else None


def parent_codes(rows: pd.DataFrame, level: str, width: int) -> pd.Series:
    """Official codes follow their standard. Any other code begins with its parent's."""
    codes = pd.Series(None, index=rows.index, dtype=object)
    for below in rows:
        areas = rows[below].dropna().unique()
        if below in NESTED and level in NESTED:
            parents = {area: standards.parent_code(below, area, level) for area in areas}
        else:
            own = {area: code_in(area) or "" for area in areas}
            parents = {area: code[:width] or None for area, code in own.items() if code[width:]}
        codes = codes.fillna(rows[below].map(parents).astype(object))
    return codes


def refuse_two_editions(placed: Sequence[Placed], guessed: bool) -> None:
    """One id may mean different ground in two years, so a change of boundaries needs a lookup."""
    for first, second in combinations(placed, 2):
        years = [edition(x.table.header) or x.table.date * guessed for x in (first, second)]
        if first.level != second.level or not all(years) or years[0] == years[1]:
            continue
        mine, theirs = (set(x.ids.fillna(x.ids.index.to_series())) for x in (first, second))
        if mine - theirs and theirs - mine:
            raise NestcountError(
                f"{first.table.name} ({years[0]}) and {second.table.name} ({years[1]}) list "
                f"different areas ({some(sorted(mine ^ theirs))}), so the boundaries may have "
                "changed. Give an areas file (--areas) with a row for each pair of areas that "
                f"overlap, and a column for each year, such as area_{min(years)} and "
                f"area_{max(years)}. If none overlap, one column that lists them all will do."
            )


def _id(level: str, label: str) -> str:
    return (code_in(label) or label) if level in NESTED else label


def _finest_first(placed: Sequence[Placed]) -> list[str]:
    tables = {part.level: part.table for part in placed}
    if set(tables) <= set(NESTED):
        return sorted(tables, key=NESTED.index)
    sizes = {x: sum(len(part.ids) for part in placed if part.level == x) for x in tables}
    return sorted(tables, key=lambda x: (sizes[x] == 1, -code_width(tables[x]), -sizes[x]))


def _tied_names(
    part: Placed, parents: pd.Series, children: pd.Series, codes: pd.Series, notes: list[str]
) -> pd.Series:
    """Parents' names from an export that crosses both levels. Empty areas follow their siblings."""
    names = children.map(dict(zip(part.ids[parents.index], parents, strict=True))).astype(object)
    pairs = pd.DataFrame({"code": codes, "name": names}).dropna().drop_duplicates()
    for code, group in pairs[pairs["code"].duplicated(keep=False)].groupby("code"):
        label = part.ids.index[part.ids == children[group.index[1]]][0]
        raise NestcountError(
            f"{part.table.at(label)}: the codes put {label!r} in {code!r}, whose areas have "
            f"counts under different names: {some(group['name'])}. {REMEDY}."
        )
    tied = dict(zip(pairs["code"], pairs["name"], strict=True))
    open_codes = [c for c in codes[children.isin(part.ids)].dropna().unique() if c not in tied]
    open_names = [name for name in parents.cat.categories if name not in set(names)]
    if len(open_codes) == len(open_names) == 1:
        tied[open_codes[0]] = open_names[0]
    elif open_codes:
        notes.append(
            f"{part.table.name} has only zeros under {counted(len(open_codes), 'parent code')} "
            f"({some(open_codes)}), so nothing tells which of the remaining names "
            f"({some(open_names)}) is which. Rows under those names are not used."
        )
    return names.fillna(codes.map(tied))


def _refuse_orphans(rows: pd.DataFrame, fine: Sequence[Placed]) -> None:
    orphans = set(rows.iloc[:, 0][rows.isna().any(axis=1)])
    widths = {code_width(part.table) for part in fine} - {0}
    for table, level, ids in fine:
        if len(widths) > 1 and code_width(table) == min(widths):
            raise NestcountError(
                f"{table.at(table.labels[0])}: the {level} codes are shorter here than in another "
                f"table, so duplicates cannot be found. {REMEDY}, or use one kind of code."
            )
        for label in ids.index[ids.isin(orphans)]:
            if not standards.is_pseudo_area(level, label):
                raise NestcountError(
                    f"{table.at(label)}: cannot tell which larger area holds {label!r}. {REMEDY}."
                )


def _by_headers(tables: Sequence[AreaTable]) -> list[str]:
    names: list[str] = []
    for table in tables:
        name = level_name(table.header)
        if standards.crosses_levels(name) and standards.level_columns([name]):
            name = str(standards.geography_named(name))
        if name in names:
            name += f" ({code_width(table)} characters)"
        same = (known for known, other in zip(names, tables, strict=False) if _alike(table, other))
        names.append(next(same, name))
    return names


def _alike(first: AreaTable, second: AreaTable) -> bool:
    mine, theirs = set(first.labels), set(second.labels)
    if 2 * len(mine & theirs) > len(mine | theirs):
        return True
    return stem(first.header) == stem(second.header) and code_width(first) == code_width(second)


def _refuse_two_levels(first: AreaTable, second: AreaTable) -> None:
    """Different areas under one header are two parts of a level, or else the same ground twice."""
    if set(first.labels) & set(second.labels):
        return
    kinds = [
        {match[1] for label in table.labels if (match := _KIND_CODE.fullmatch(label))}
        for table in (first, second)
    ]
    letters = [{kind[0] for kind in each} for each in kinds]
    sums = pd.concat(
        [x.values[np.isfinite(x.values)].sum(min_count=1) for x in (first, second)], axis=1
    )
    one, other = sums.dropna().to_numpy().T
    sizes = sorted(len(table.labels) for table in (first, second))
    same_sums = 2 * sizes[0] <= sizes[1] and abs(one - other).sum() < _SAME_SUM * one.sum()
    if same_sums or (letters[0] & letters[1] and not kinds[0] & kinds[1]):
        raise NestcountError(
            f"{second.at(second.labels[0])}: these areas ({some(second.labels, 2)}) seem to be "
            f"at another level than those of {first.name} ({some(first.labels, 2)}), as "
            f"{'they add up to the same' if same_sums else 'their codes are of another kind'}, "
            f"but the codes do not show how they nest. {REMEDY}."
        )
