"""Rows that are no areas of their table's level: totals, parents, and those to `--drop`."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nestcount.assembly.area_table import AreaTable
from nestcount.assembly.geography.codes import standard_level
from nestcount.assembly.geography.gazetteer import Gazetteer, paths
from nestcount.assembly.geography.row_sums import Family, RowSums
from nestcount.assembly.geography.units import lies_within
from nestcount.assembly.labels.selection import patterns_without_labels
from nestcount.assembly.labels.vocabulary import TOTALS, words_of
from nestcount.noise.law import Law
from nestcount.readers import standards
from nestcount.readers.agencies.united_kingdom import larger_areas
from nestcount.readers.headings import holds_names, names_areas
from nestcount.readers.words import code_in, counted, fold, matches, option, some, usual_codes
from nestcount.study.errors import NestcountError

# Logs of odds that some rows are sums of others.
_DOUBTFUL = 2.5
_SETTLED = 7.0
# Against a parent whose id looks like its children's: one for many rows, and any other.
_ALIKE_TOTAL, _ALIKE_PARENT = 3.0, 10.0
# Against a total that is neither the first row nor the last.
_AMID = 2.0
# By which one reading of the rows must beat another.
_MARGIN = 4.0


def by_level(
    table: AreaTable,
    gazetteer: Gazetteer | None,
    laws: Sequence[Law],
    drop: Sequence[str],
    notes: list[str],
) -> list[AreaTable]:
    """A table for each level among the rows, finest first, or a refusal if that is in doubt.

    The areas file, the codes or the order of rows propose parents, and the numbers confirm.
    """
    official = len(usual_codes(table.labels)) == len(table.labels) and standard_level(table)
    if len(table.labels) < 2 or (official and table.agency):
        return [table]
    sums = RowSums(table, laws)
    level = gazetteer.level_for(table) if gazetteer else None
    if gazetteer and level and (parts := _by_gazetteer(table, gazetteer, level, sums)):
        return _noted(table, parts, notes)
    families, settled = _by_codes(sums), True
    if not families:
        families, settled = _by_order(sums)
    parents = np.isin(range(len(sums)), [family.parent for family in families])
    listed = np.zeros(len(sums), dtype=bool)
    if gazetteer and level:
        listed = gazetteer.find(level, sums.labels).notna().to_numpy()
    if (totals := _total_rows(table) & ~listed & ~(parents & settled)).any():
        return by_level(_without(table, totals, notes), gazetteer, laws, drop, notes)
    if families and settled and (not level or (listed != parents).all()):
        return _noted(table, _taken_apart(table, families), notes)
    if level:
        # The file's areas are areas, unless the numbers say otherwise. Other rows are left out.
        parents &= listed & settled
    elif not parents.any():
        parents = sums.block_of_parents()
    if not parents.any():
        return [table]
    # The user may know the parents better than small counts show them.
    dropped = _matched(table, drop, gazetteer).any(axis=0)
    if (dropped & parents).any():
        dropped &= parents | (sums.sizes > np.median(sums.sizes))
        return by_level(_without(table, dropped, notes), gazetteer, laws, drop, notes)
    labels = table.values.index[parents]
    peers = "" if level else "If these are areas, give an areas file (--areas) that lists them. "
    raise NestcountError(
        f"{table.at(labels[0])}: {some(labels, 10)} may be the sum of other rows, and so counted "
        f"twice. {peers}To leave them out, add: {' '.join(option('--drop', x) for x in labels)}"
    )


def without_rows(
    tables: Sequence[AreaTable],
    patterns: Sequence[str],
    published: Sequence[AreaTable],
    gazetteer: Gazetteer | None,
    notes: list[str],
) -> list[AreaTable]:
    """Blank the rows that the patterns match. Their areas stay, unobserved.

    Each pattern must match a row, or a label of the tables as they were `published`.
    """
    if not patterns:
        return list(tables)
    kept, used = [], ~np.isin(patterns, patterns_without_labels(patterns, published))
    for table in tables:
        hits = _matched(table, patterns, gazetteer)
        used, dropped = used | hits.any(axis=1), hits.any(axis=0)
        if dropped.any():
            notes.append(
                f"Dropped {counted(dropped.sum(), 'row')} of {table.name} "
                f"({some(table.values.index[dropped], 10)}). Their areas are still estimated."
            )
            left = table.rows(~dropped).frames()
            blanked = {name: x.reindex(table.labels) for name, x in left.items()}
            table = replace(replace(table, **blanked), population=table.population)
        kept.append(table)
    for table in () if used.all() else published:
        used |= _matched(table, patterns, gazetteer).any(axis=1)
    if not used.all():
        raise NestcountError(
            f"--drop {some(np.array(patterns)[~used])} matches no label and no row of the tables. "
            "Give a label that `nestcount read FILE --labels` shows, or an area id such as "
            f"{tables[0].labels[0]}."
        )
    return kept


def _matched(table: AreaTable, patterns: Sequence[str], gazetteer: Gazetteer | None) -> NDArray:
    """`[pattern, row]`. A pattern matches an id, or is a name, or the table's header and an id."""
    areas, given = table.area_columns(), table.place_names.get(table.header, {})
    ids = {x: {x, code_in(x) or x, standards.split_prefix(x)[1]} for x in table.labels}
    names = {x: {f"{table.header} {x}", given.get(x, x)} for x in table.labels}
    for label, path in paths([areas[column] for column in areas]).items():
        names[label].add(path)
    if gazetteer and (level := gazetteer.level_for(table)):
        found = gazetteer.find(level, table.labels).dropna()
        for label, area in found.items():
            ids[label].add(area)
        for column in filter(holds_names, gazetteer.levels[level]):
            known = pd.Series(gazetteer.rows[column].to_numpy(), gazetteer.ids(level)).dropna()
            for label, name in found.map(known[~known.index.duplicated()]).dropna().items():
                names[label].add(name)
    hits = [
        fold(pattern) in map(fold, names[x]) or any(matches(own, pattern) for own in ids[x])
        for pattern in patterns
        for x in table.labels
    ]
    return np.array(hits, dtype=bool).reshape(len(patterns), len(ids))


def _total_rows(table: AreaTable) -> NDArray:
    """Rows such as `All wards`, or with a region's code, or whose only cell has its own column."""
    worded = np.zeros(len(table.labels), dtype=bool)
    for row, label in enumerate(table.labels):
        if not label.isdecimal() and (words := words_of(label)):
            everywhere = words[0] == "all" and (len(words) == 1 or names_areas(" ".join(words[1:])))
            worded[row] = everywhere or not (TOTALS - {"tot"}).isdisjoint(words)
    values = table.values.to_numpy(float)
    given, counts = ~np.isnan(values), np.where(np.isfinite(values), values, 0)
    apart = (given.sum(axis=1) == 1) & ~(given & (given.sum(axis=0) > 1)).any(axis=1)
    above = counts.max(axis=1) >= counts[~apart].sum(axis=0).max(initial=0)
    large = counts.sum(axis=1) >= np.median(counts.sum(axis=1))
    coded = np.isin(table.labels, larger_areas(table.labels))
    return coded | (worded & large & ~worded.all()) | (apart & above & (apart.sum() == 1))


def _without(table: AreaTable, totals: NDArray, notes: list[str]) -> AreaTable:
    notes.append(
        f"Left out {counted(totals.sum(), 'row')} of {table.name} "
        f"({some(table.values.index[totals])}): a total of other rows is no area."
    )
    rest = _rows(table, np.flatnonzero(~totals).tolist(), table.header)
    return rest.columns(rest.values.notna().any().to_numpy() | table.values.isna().all().to_numpy())


def _by_gazetteer(
    table: AreaTable, gazetteer: Gazetteer, level: str, sums: RowSums
) -> list[AreaTable]:
    """Rows that the table's own level lacks may be at other levels of the areas file."""
    found = {level: gazetteer.find(level, sums.labels).reset_index(drop=True).dropna()}
    rest = pd.RangeIndex(len(sums)).difference(found[level].index)
    while labels := [sums.labels[n] for n in rest]:
        other = gazetteer.level_of("", labels, table.date)
        if other is None or other in found:
            break
        found[other] = gazetteer.find(other, labels).set_axis(rest).dropna()
        rest = rest.difference(found[other].index)
    ids = pd.DataFrame({name: gazetteer.ids(name) for name in found})
    finest, *coarser = sorted(found, key=lambda name: -ids[name].nunique())
    levels = [finest]
    for name in (name for name in coarser if lies_within(ids, finest, name)):
        holders = found[finest].map(ids.drop_duplicates(finest).set_index(finest)[name])
        children = holders.groupby(holders).groups
        pairs = [(row, list(children[x])) for row, x in found[name].items() if x in children]
        if pairs and np.mean([not sums.exceed(*pair) for pair in pairs]) > 0.5:
            levels.append(name)
    if len(levels) == 1 or level not in levels:
        return []
    parts = [_rows(table, list(found[name].index), name) for name in levels[1:]]
    taken = {row for name in levels[1:] for row in found[name].index}
    return [_rows(table, [n for n in range(len(sums)) if n not in taken], finest), *parts]


def _by_codes(sums: RowSums) -> list[Family]:
    """A code that begins other codes is their parent, unless areas are simply numbered."""
    codes = (x if re.fullmatch("[A-Z]+", x) else code_in(x) for x in sums.labels)
    rows = {code: row for row, code in enumerate(codes) if code}
    widths = sorted({len(code) for code in rows}, reverse=True)
    numbers = (float(re.sub(r"\D", "", code) or "inf") for code in rows)
    if len(widths) < 2 or max(numbers) <= 2 * len(rows):
        return []
    children: dict[int, list[int]] = {}
    for code, row in rows.items():
        above = (rows[code[:n]] for n in widths if n < len(code) and code[:n] in rows)
        if (parent := next(above, None)) is not None:
            children.setdefault(parent, []).append(row)
    families = [sums.family(*pair) for pair in children.items()]
    placed = {row for family in families for row in family.children}
    orderly = all(row in placed for code, row in rows.items() if len(code) == widths[0])
    if orderly and np.mean([not sums.exceed(*pair) for pair in children.items()]) > 0.8:
        return families
    confirmed = [family.evidence for family in families if family.evidence > -np.inf]
    return families if 2 * len(confirmed) > len(families) and sum(confirmed) > _SETTLED else []


def _by_order(sums: RowSums) -> tuple[list[Family], bool]:
    """The families that the order of rows shows, and whether they are beyond doubt."""

    def evidence(families: list[Family]) -> float:
        alike = sums.alike and not all(sums.stands_out(x.parent) for x in families)
        total = len(families[0].children) == len(sums) - 1 > 2
        amid = total and 0 < families[0].parent < len(sums) - 1
        against = alike * (_ALIKE_TOTAL if total else _ALIKE_PARENT) + amid * _AMID
        return sums.evidence(families) - against

    def suspicion(families: list[Family]) -> float:
        return evidence(families) + sums.contrast(families)

    patterns = sums.patterns()
    # Beside a few true families there may be many chance ones.
    for least in (0, _DOUBTFUL, _SETTLED + np.log(len(sums))):
        patterns += [[x for x in pattern if x.evidence > least] for pattern in patterns[:2]]
    best = max(filter(None, patterns), key=suspicion, default=[])
    if not best or suspicion(best) < _DOUBTFUL:
        return [], False
    lone = len(sums) - len({row for x in best for row in (x.parent, *x.children)})
    each = min(x.evidence for x in best) > (_SETTLED + np.log(len(sums)) if lone else 0)
    rivals = (x for x in patterns[:4] if not {y.parent for y in x} >= {y.parent for y in best})
    margin = evidence(best) - max(map(evidence, filter(None, rivals)), default=-np.inf)
    return best, each and evidence(best) > _SETTLED and margin > _MARGIN


def _taken_apart(table: AreaTable, families: list[Family]) -> list[AreaTable]:
    """A row's level is the height of its family tree. Each table lists its areas' parents."""
    parent_of = {child: family.parent for family in families for child in family.children}
    lines = [[row] for row in range(len(table.labels))]
    heights = np.zeros(len(lines), dtype=int)
    for line in lines:
        while line[-1] in parent_of:
            line.append(parent_of[line[-1]])
        heights[line] = np.maximum(heights[line], np.arange(len(line)))
    headers = [table.header, *(f"{table.header} level {n + 2}" for n in range(heights.max()))]
    labels, tables = table.labels, []
    for height, header in enumerate(headers):
        rows = np.flatnonzero(heights == height).tolist()
        part = _rows(table, rows, header)
        above = [{headers[heights[x]]: labels[x] for x in lines[row][1:]} for row in rows]
        columns = pd.DataFrame(above, part.labels, headers[height + 1 :], dtype=object)
        parents = {name: columns[name].astype("category") for name in columns}
        tables.append(replace(part, parents=parents | part.parents))
    return tables


def _rows(table: AreaTable, rows: list[int], header: str) -> AreaTable:
    """A Total row beside parents and children may count both, so it is not kept."""
    table = table.rows(table.values.index[rows])
    labels = table.values.index
    return replace(
        table,
        header=header,
        total_row=None,
        parents={name: x[x.index.isin(labels)] for name, x in table.parents.items()},
        place_names={**table.place_names, header: table.place_names.get(table.header, {})},
        own=None if table.own is None else table.own[labels],
    )


def _noted(table: AreaTable, parts: list[AreaTable], notes: list[str]) -> list[AreaTable]:
    parents = [label for part in parts[1:] for label in part.labels]
    notes.append(
        f"{table.name} lists parents among their children. Read as sums of other rows, at coarser "
        f"levels: {some(parents)}."
    )
    return parts
