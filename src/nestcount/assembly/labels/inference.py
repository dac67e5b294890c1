"""From the columns' labels to the variables and their categories, confirmed by the numbers."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from pathlib import PurePath
from typing import NamedTuple

from nestcount.assembly.area_table import AreaTable
from nestcount.assembly.checks.sums import FAR_BEYOND_NOISE, Gap
from nestcount.assembly.labels.categories import Categories, cross
from nestcount.assembly.labels.hierarchy import Hierarchy, tallies_of
from nestcount.assembly.labels.published import (
    Column,
    Doubt,
    UnrelatedLabels,
    cover,
    grouped,
    stacked,
)
from nestcount.assembly.labels.terms import SEX_TERMS, WHOLE
from nestcount.assembly.labels.totals import Totalled
from nestcount.assembly.labels.variables import (
    Classification,
    Facet,
    facet_of,
    match_facets,
    read_facets,
)
from nestcount.assembly.labels.vocabulary import (
    THE_REST,
    TOTALS,
    UNNAMED,
    sounds_total,
    unit_named,
    unit_of,
    words_of,
)
from nestcount.readers.export import TOTAL
from nestcount.readers.words import option, some
from nestcount.study.errors import NestcountError

# Beyond this many labels, a search without their wording's help finds sums by chance.
_MOST_READ_WHOLE = 120
# Separate ways to add up one label, such as by age and by sex.
_WAYS_TRIED = 3

Members = Mapping[Column, frozenset[int]]


def infer_categories(columns: Sequence[Column]) -> Categories:
    """Where the numbers refute the cross-table that labels suggest, each is tried as one value."""
    try:
        return _infer(columns, worded=True)
    except UnrelatedLabels:
        require_one_unit(columns)
        if len({column.name for column in columns}) <= _MOST_READ_WHOLE:
            with suppress(UnrelatedLabels):
                return _infer(columns, worded=False)
        raise


def _infer(columns: Sequence[Column], worded: bool) -> Categories:
    variables = _related(read_facets(columns, worded), columns)
    if any(each.apart for each in variables):
        variables = _related([x for each in variables for x in _facets_apart(each)], columns)
    for each in (x for x in variables if x.apart):
        raise _unrelated(*(_columns_within(each.tree, leaves) for leaves in each.apart[:2]))
    variables = _nested_variables_joined(variables, columns)
    if not variables or not all(each.confirmed for each in variables):
        if not worded:
            raise UnrelatedLabels("No total shows that the labels are distinct.")
        require_one_unit(columns)
    unconfirmed = [each.tree for each in variables if not each.confirmed]
    checks = _distinct_values, _several_units, _files_side_by_side
    doubts = [doubt for check in checks for tree in unconfirmed for doubt in check(tree)]
    _require_distinct_variables(variables)
    found = cross([each.tree for each in variables], columns)
    confirm(found.members)
    doubts += [doubt for each in variables for doubt in (*_slips(each.tree.variable), *each.doubts)]
    return replace(found, doubts=doubts)


def _related(facets: Sequence[Facet], columns: Sequence[Column]) -> list[Totalled]:
    variables = match_facets(facets)
    return [_relate(one, [x for x in variables if x is not one], columns) for one in variables]


def _relate(
    variable: Classification, others: Sequence[Classification], columns: Sequence[Column]
) -> Totalled:
    """Another table gives the total if it has nothing else, or if this has just one value."""
    if WHOLE not in variable.terms:
        is_filter = len(variable.terms) == 1 and not variable.facets[0].alone
        beside = [x for x in columns if x.block in variable.blocks and x not in variable.value_of]
        totals = [x for x in beside if is_filter or not any(x in y.value_of for y in others)]
        if totals:
            total = facet_of("", dict.fromkeys(totals, TOTAL), alone=False)
            variable = Classification([*variable.facets, total])
    return Totalled(Hierarchy(variable, tallies_of(variable.value_of, others)))


def _facets_apart(each: Totalled) -> list[Facet]:
    """A facet for each of the variables that one turned out to hold. They share its total."""
    tree = each.tree
    if not each.apart:
        return tree.variable.facets
    group_of = {x: at for at, leaves in enumerate(each.apart) for x in tree.within(leaves)}
    facets = []
    for facet in tree.variable.facets:
        values = {column: tree.variable.value_of[column] for column in facet.texts}
        totals = {column: TOTAL for column, value in values.items() if value == each.top}
        parts = {x: group_of.get(value) for x, value in values.items() if x not in totals}
        groups = grouped(parts, parts.__getitem__)
        for own in groups.values():
            texts = {column: facet.texts[column] for column in own} | totals
            facets.append(facet_of("" if len(groups) > 1 else facet.name, texts, alone=False))
    return [facet for facet in facets if set(facet.names) != {WHOLE}]


def _nested_variables_joined(
    variables: list[Totalled], columns: Sequence[Column]
) -> list[Totalled]:
    """Of two one-way tables of the same areas, one may turn out to add up the other's values."""
    one_way = [x for x in variables if all(facet.alone for facet in x.tree.variable.facets)]
    for one, other in combinations(one_way, 2):
        if one.tree.variable.blocks & other.tree.variable.blocks:
            rest = [x for x in variables if x not in (one, other)]
            both = Classification(one.tree.variable.facets + other.tree.variable.facets)
            with suppress(UnrelatedLabels):
                joined = _relate(both, [x.tree.variable for x in rest], columns)
                if joined.confirmed and joined.tree.by_numbers:
                    return _nested_variables_joined([joined, *rest], columns)
    return variables


def _require_distinct_variables(variables: Sequence[Totalled]) -> None:
    dividing = [
        x.tree for x in variables if len(x.tree.holders) > 1 or x.tree.variable.facets[0].alone
    ]
    for one, other in combinations(dividing, 2):
        together = one.variable.blocks & other.variable.blocks
        if not together and not one.variable.differs_plainly_from(other.variable):
            raise _unrelated(*(x.variable.columns_with(set(x.values)) for x in (one, other)))


def _distinct_values(tree: Hierarchy) -> Iterator[Doubt]:
    """Two leaves are known to be distinct if they are bands, or if some table has both."""
    tables = grouped(tree.variable.value_of, lambda column: (column.block, column.times)).values()
    reaches = {
        frozenset(tree.union({tree.variable.value_of[x] for x in own} - {tree.whole}))
        for own in tables
    }
    for one, other in combinations(sorted(reaches, key=sorted), 2):
        sides = [x - y for x, y in ((one, other), (other, one))]
        worded = not all(tree.terms[leaf].band for leaf in one ^ other)
        if all(sides) and worded and not any(one ^ other <= reach for reach in reaches):
            first, second = (_columns_within(tree, side) for side in sides)
            if first[0].table is not second[0].table:
                raise _unrelated(first, second)
            yield Doubt(
                f"{first[0].table.name} never has {first[0].name!r} and {second[0].name!r} at the "
                "same time, so they may be the same records under two names.",
                second,
            )


def _several_units(tree: Hierarchy) -> Iterator[Doubt]:
    """Headings such as `total_pop` and `housing_units`, unless an agency made them one table."""
    plain = [x for x in tree.variable.value_of if not (x.table.table or x.table.from_tablebuilder)]
    units = grouped(plain, lambda column: unit_named(column.name))
    unsaid = units.pop(None, [])
    if len(units) > 1:
        (unit, (one, *_)), (second, (other, *_)), *_ = units.items()
        others = [column for own in list(units.values())[1:] for column in own]
        yield Doubt(
            f"{one.table.name}: the labels may count different things: {one.label!r} counts "
            f"{unit}, and {other.label!r} counts {second}. A fit is about one population.",
            others if sounds_total(one.name) else others + unsaid,
        )


def _files_side_by_side(tree: Hierarchy) -> Iterator[Doubt]:
    """Files of the same areas are one table's parts if their wording or a third table shows it."""
    value_of, names = tree.variable.value_of, {x.name.casefold() for x in tree.variable.facets}
    if len(names) == 1 and not UNNAMED.fullmatch(names.pop()):
        return
    files = list(grouped(value_of, lambda x: (x.block, x.times, x.table.table or x.table)).values())
    reaches = [tree.union({value_of[x] for x in own} - {tree.whole}) for own in files]
    for (one, mine), (other, theirs) in combinations(zip(files, reaches, strict=True), 2):
        own = mine ^ theirs
        series = {tree.terms[x].path for x in own if tree.terms[x].band}
        words = [x for x in own if not (tree.terms[x].band or THE_REST.search(tree.texts[x]))]
        sexes = bool(words) and all(tree.terms[x] in SEX_TERMS for x in words)
        one_scale = (len(series) == 1 and not words) or (sexes and not series)
        beside = (one[0].block, one[0].times) == (other[0].block, other[0].times)
        related = one_scale or any(own <= reach for reach in reaches)
        if beside and mine - theirs and theirs - mine and not related:
            yield Doubt(
                f"Nothing shows that {one[0].table.name} ({some(x.name for x in one)}) and "
                f"{other[0].table.name} ({some(x.name for x in other)}) are parts of one table, "
                "so they may count the same records twice, or different things.",
                _columns_within(tree, theirs - mine),
            )


def _columns_within(tree: Hierarchy, leaves: Set[int]) -> list[Column]:
    return tree.variable.columns_with(set(tree.within(leaves) or tree.values))


def _unrelated(one: Sequence[Column], other: Sequence[Column]) -> UnrelatedLabels:
    """The shorter list is taken to be the broader, and is left for the user to fill in."""
    mine, theirs = (list(dict.fromkeys(x.name for x in side)) for side in (one, other))
    return UnrelatedLabels(
        "The categories differ between the tables, and their labels do not show how they are "
        f"related: {other[0].table.name} lacks {some(mine)}, and adds {some(theirs)}, compared "
        f"with {one[0].table.name}. If these are two separate variables, put each one's name "
        "before its labels, as in 'Tenure: Owned'.",
        unwanted=other if len(theirs) <= len(mine) else one,
    )


def _slips(variable: Classification) -> list[Doubt]:
    return [
        Doubt(
            f"No area has both {one!r} and {other!r}, so they may be one label that is spelt in "
            "two ways. If they are not, give each a category of its own in --categories."
        )
        for one, other in variable.near
    ]


class Comparison(NamedTuple):
    """Two ways to add up the same records. The `parts` may be only some of them."""

    whole: list[Column]
    parts: list[Column]
    gap: Gap


def comparisons(members: Members) -> Iterator[Comparison]:
    """Each label, and everyone, against the other labels of its areas that lie within it."""
    everyone = frozenset().union(*members.values())
    for columns in grouped(members, lambda column: (column.block, column.times)).values():
        spans, places = stacked(columns), {column: at for at, column in enumerate(columns)}
        starting = grouped(columns, lambda column: min(members[column]))
        holding = grouped(columns, members.__getitem__)
        holding.setdefault(everyone, [])
        for target, same in holding.items():
            if len(target) == 1 == len(same):
                continue
            near = (column for category in target for column in starting.get(category, ()))
            inside = {x: members[x] for x in near if members[x] <= target}
            whole: list[Column] = []
            for _ in range(_WAYS_TRIED + max(len(same), 1)):
                parts, complete = cover(target, inside)
                if not parts or not (whole or complete):
                    break
                if whole:
                    one, other = (spans.at([places[x] for x in y]).sum(0) for y in (whole, parts))
                    yield Comparison(
                        whole, parts, Gap(one, other if complete else other.and_more())
                    )
                whole = whole or parts
                for column in parts:
                    del inside[column]


def confirm(members: Members) -> None:
    for each in (*comparisons(members), *_sums_over_times(members)):
        if each.gap.holds(FAR_BEYOND_NOISE):
            continue
        row = int(abs(each.gap.scores).argmax())
        whole, parts = (some(column.label for column in side) for side in each[:2])
        first, second = each.gap.whole.low[row], each.gap.parts.low[row]
        ours, theirs = each.whole[0].table, each.parts[0].table
        if whole == parts and _labels(members, ours) == _labels(members, theirs):
            raise NestcountError(
                f"{each.whole[0].place(row)}: two tables of the same areas give {first:,.0f} and "
                f"{second:,.0f} for {whole}, so they count different things. If they are for "
                f"different times, add {_dating(ours, 1)} {_dating(theirs, 2)} to the command. "
                f"Otherwise leave out {theirs.name}."
            )
        raise UnrelatedLabels(
            f"{each.whole[0].place(row)}: {whole} is taken to "
            f"{'add up' if each.parts[1:] else 'match'} {parts}"
            + f" in {theirs.name}"
            * (theirs is not ours)
            + f", but it is {first:,.0f} against {second:,.0f}, far beyond the noise. The labels "
            "may overlap or count different things, or the law may be wrong.",
            unwanted=_at_odds(each, list(members)),
        )


def _labels(members: Members, table: AreaTable) -> set[str]:
    return {column.name for column in members if column.table is table}


def _dating(table: AreaTable, number: int) -> str:
    """A `--time` for a file, with the year in its name if it has one."""
    file = PurePath(table.name).name
    year = re.search(r"(?<!\d)(19|20)\d\d(?!\d)", file)
    return option("--time", f"{file}={year[0] if year else f'time {number}'}")


def _at_odds(failed: Comparison, columns: list[Column]) -> list[Column]:
    """The second of two tables that disagree, in two files or in one, or else the failed sum."""
    one, other = failed.whole[0], failed.parts[0]
    if (one.table.table, one.variables) != (other.table.table, other.variables):
        own = other.table.table, other.variables
        return [column for column in columns if (column.table.table, column.variables) == own]
    if failed.parts[1:] or one.table is not other.table:
        return failed.whole
    start = one.position + 1 if one.position else other.position
    return [x for x in columns if x.table is one.table and x.position >= start]


def _sums_over_times(members: Members) -> Iterator[Comparison]:
    for columns in grouped(members, lambda column: (column.block, members[column])).values():
        single = {column.times[0]: column for column in columns if not column.times[1:]}
        for whole in (column for column in columns if column.times[1:]):
            if parts := [single[time] for time in whole.times if time in single]:
                spans = stacked(parts).sum(0)
                complete = len(parts) == len(whole.times)
                yield Comparison(
                    [whole], parts, Gap(whole.spans, spans if complete else spans.and_more())
                )


def require_one_counting(columns: Sequence[Column]) -> None:
    """Refuse dwellings beside persons, where the files say what they count."""
    tables = grouped(columns, lambda column: column.table)
    units = {x: next(filter(None, map(unit_of, words_of(x.counting))), None) for x in tables}
    named = list(grouped(filter(units.get, tables), units.get).values())
    if named[1:]:
        first, second = (f"{own[0].name} counts {own[0].counting}" for own in named[:2])
        raise UnrelatedLabels(
            f"The tables count different things: {first}, and {second}. A fit is about one "
            "population.",
            unwanted=[column for own in named[1:] for table in own for column in tables[table]],
        )


def require_one_unit(columns: Sequence[Column]) -> None:
    """Refuse labels that differ only in what they count, such as `Deaths` and `Population`."""
    units, rests = {}, {}
    for column in columns:
        words = [word for word in words_of(column.plain_name) if word not in TOTALS | {"all"}]
        if nouns := [at for at, word in enumerate(words) if unit_of(word)]:
            units[column] = unit_of(words.pop(nouns[-1]))
            rests[column] = tuple(words)
    for twins in grouped(units, rests.__getitem__).values():
        if len(named := {units[column]: column for column in twins}) > 1:
            first, second = (f"{x.label!r} counts {unit}" for unit, x in list(named.items())[:2])
            kept = next(unit for unit in named if unit != "persons")
            at_risk = named["persons"].parts[-1] if "persons" in named else ""
            role = option("--column", f"{at_risk}=population")
            raise UnrelatedLabels(
                f"{twins[0].table.name}: the labels count different things: {first}, and {second}. "
                "A fit is about one population."
                + f" For rates, add {role} to the command."
                * (words_of(at_risk) == ["population"]),
                unwanted=[column for column, unit in units.items() if unit != kept],
            )
