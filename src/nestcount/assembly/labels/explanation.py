"""Telling the user what each label was taken for, or how to go on after a refusal.

A remedy is an option that was tried first, or a file to fill in.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

import pandas as pd

from nestcount.assembly.area_table import AreaTable, area_tables
from nestcount.assembly.geography.gazetteer import geographies_of
from nestcount.assembly.labels.categories import ONLY_CATEGORY, Categories
from nestcount.assembly.labels.category_file import Held
from nestcount.assembly.labels.hierarchy import REMAINDER
from nestcount.assembly.labels.inference import infer_categories, require_one_counting
from nestcount.assembly.labels.published import (
    Column,
    UnrelatedLabels,
    categories_frame,
    gather_columns,
    grouped,
    label_names,
)
from nestcount.assembly.labels.selection import every_time
from nestcount.assembly.labels.terms import SEX_TERMS
from nestcount.assembly.labels.variables import read_facets
from nestcount.noise.mechanisms import minimal
from nestcount.readers.export import TOTAL, Export
from nestcount.readers.words import counted, fold, option, some
from nestcount.study.errors import NestcountError
from nestcount.study.variables import SEPARATOR, TIME

# Where the user names no law, allow for one that is wide and hides small counts.
LOOSE_SIGMA = 2.5
_BREAK = re.compile(r" \| |: |[_ ]")
_MOST_NARROWINGS, _FEW_PATTERNS, _MOST_PATTERNS = 4, 4, 30


def relation_notes(found: Categories) -> list[str]:
    if found.names == [ONLY_CATEGORY]:
        return [f"The tables have no categories, so there is one, called {ONLY_CATEGORY!r}."]
    notes = list(found.notes)
    if found.variables[1:]:
        sizes = (f"{each.name} ({len(each.values):,})" for each in found.variables)
        notes.append(f"The {len(found.names):,} categories are {' by '.join(sizes)}.")
    unsaid = (x for x in found.members if not any(part.endswith(TOTAL) for part in x.parts))
    sums = {column.name: column for column in unsaid if len(found.members[column]) > 1}
    totals = [name for name, x in sums.items() if len(found.members[x]) == len(found.names)]
    if totals:
        notes.append(f"Taken for the total of all the categories: {some(totals)}.")
    if subtotals := [name for name in sums if name not in totals]:
        notes.append(
            f"Taken for sums of categories: {some(subtotals)}. For example, {subtotals[0]!r} adds "
            f"up {some(found.of(sums[subtotals[0]]))}. See categories.csv for them all."
        )
    shown = {min(own) for own in found.members.values() if len(own) == 1}
    unseen = [name for number, name in enumerate(found.names) if number not in shown]
    if remainders := [name for name in unseen if REMAINDER in name]:
        notes.append(
            "The labels do not add up to all that their total counts. The rest is estimated as "
            f"{some(remainders)}. If columns were deleted by mistake, restore them."
        )
    if pieces := [name for name in unseen if REMAINDER not in name]:
        notes.append(
            f"No table publishes {len(pieces):,} of the {len(found.names):,} categories on its own "
            f"({some(pieces)}). They are estimated from the sums that include them."
        )
    return notes + _lacking(found, shown) + _repeats(found)


def _lacking(found: Categories, shown: set[int]) -> list[str]:
    notes = []
    for columns in grouped(found.members, lambda column: column.block).values():
        parts = [own for x in columns if len(own := found.members[x]) < len(found.names)]
        if parts and (lacking := sorted(shown.difference(*parts))):
            files = " with ".join(dict.fromkeys(column.table.name for column in columns))
            names = some(found.names[number] for number in lacking)
            notes.append(f"{files} lacks {names}: unobserved there, not zero.")
    return notes


def _repeats(found: Categories) -> list[str]:
    alike = grouped(found.members, lambda x: (x.table, x.times, found.members[x])).values()
    repeats = {column.name: own[0].name for own in alike for column in own[1:]}
    return [
        f"Taken for the same records as another label: {counted(len(repeats), 'label')}, such as "
        f"{name!r} for {other!r}."
        for name, other in list(repeats.items())[:1]
    ]


def describe_labels(export: Export) -> pd.DataFrame:
    """A row per label.

    `attrs` has the `roles` of the file's columns, the values of its `variables`, and if the labels
    cannot be related, a `note` that says why.
    """
    tables = _tables(export)
    columns = gather_columns(tables, [minimal(LOOSE_SIGMA)])
    terms = [facet.terms for facet in read_facets(columns, worded=True)]
    first = [own[0] for own in grouped(columns, lambda column: column.label).values()]
    own = [[each[column] for each in terms if column in each] for column in first]
    frame = pd.DataFrame({"label": [column.label for column in first], "taken_for": "unclear"})
    frame["band"] = [", ".join(str(term.band) for term in x if term.band) for x in own]
    frame["sex"] = [", ".join(SEX_TERMS[term] for term in x if term in SEX_TERMS) for x in own]
    frame["includes"] = ""
    times = every_time(tables)
    frame.attrs = {"roles": dict(export.roles), "variables": {TIME: times} if times[1:] else {}}
    try:
        found = infer_categories(columns)
    except UnrelatedLabels as refusal:
        frame.attrs["note"] = str(refusal_with_remedies(refusal, columns, {}))
        return frame
    if found.doubts:
        frame.attrs["note"] = str(refusal_of_doubt(found, columns))
    frame.attrs["variables"] |= {each.name: list(each.values) for each in found.variables}
    frame["taken_for"] = [_kind(column, found) for column in first]
    frame["includes"] = ["" if found.of(x) == (x.name,) else some(found.of(x)) for x in first]
    return frame


def _tables(export: Export) -> list[AreaTable]:
    """A table without a geography cannot be fitted, but it has labels all the same."""
    try:
        geographies_of(export, None)
    except NestcountError:
        export = export.for_whole_study()
    return area_tables(export, None, [])


def _kind(column: Column, found: Categories) -> str:
    own = found.of(column)
    if own == (column.name,) and not column.times[1:]:
        return "category"
    if len(own) == len(found.names):
        return "total"
    return "subtotal" if own[1:] or column.times[1:] else "repeat"


def refusal_with_remedies(
    refusal: UnrelatedLabels, columns: Sequence[Column], given: Held
) -> UnrelatedLabels:
    """The template has what is clear from the tables that are not at fault."""
    at_fault = {column.table for column in refusal.unwanted}
    clear = [column for column in columns if column.table not in at_fault]
    held = {}
    with suppress(UnrelatedLabels):
        if clear and at_fault:
            found = infer_categories(clear)
            held = {x: found.of(x) for x in clear if len(found.members[x]) < len(found.names)}
    held |= given
    rows: dict[str, tuple[str, ...]] = {}
    for column in columns:
        rows[column.name] = rows.get(column.name) or held.get(column, ())
    remedy = "list the categories that each label includes in a file, and give it as --categories."
    pick = _picking(columns, refusal.unwanted)
    return UnrelatedLabels(f"{refusal} {pick or 'To go on,'} {remedy}", categories_frame(rows))


def refusal_of_doubt(found: Categories, columns: Sequence[Column]) -> UnrelatedLabels:
    """The template holds the doubtful reading, so that the user can vouch for it."""
    doubt, names = found.doubts[0], label_names(found.members)
    condition = "the labels are exclusive after all" if doubt.unwanted else "they are the same"
    return UnrelatedLabels(
        f"{doubt.message} {_picking(columns, doubt.unwanted) or 'Or'}, if {condition}, give the "
        "file of categories, as it stands, as --categories.",
        categories_frame({names[column]: found.of(column) for column in columns}),
    )


def _picking(columns: Sequence[Column], unwanted: Collection[Column]) -> str:
    """Options that set aside these columns, and any others that then stand in the way."""
    kept = list(columns)
    for _ in range(_MOST_NARROWINGS):
        labels = {column.label for column in unwanted}
        kept = [column for column in kept if column.label not in labels]
        if not labels or not kept:
            break
        try:
            require_one_counting(kept)
            if not (doubts := infer_categories(kept).doubts):
                return _options(columns, kept)
            unwanted = doubts[0].unwanted
        except UnrelatedLabels as refusal:
            unwanted = refusal.unwanted
    return ""


def _options(columns: Sequence[Column], kept: Sequence[Column]) -> str:
    wanted = dict.fromkeys(column.label for column in kept)
    earlier = columns[0].table.set_aside
    others = {*earlier, *(column.label for column in columns)} - wanted.keys()
    patterns = _patterns_for(list(wanted), others, _FEW_PATTERNS)
    if not patterns and not earlier and all(column.alias for column in columns):
        headings = [column.alias or "" for column in kept]
        rest = {column.alias or "" for column in columns} - set(headings)
        patterns = _patterns_for(headings, rest, _MOST_PATTERNS)
    if not (patterns := patterns or _patterns_for(list(wanted), others, _MOST_PATTERNS)):
        return ""
    options = " ".join(option("--keep", each) for each in patterns)
    instead = ", in place of your own choice of labels" if earlier else ""
    return f"Pick labels that can be fitted together{instead}, for example with {options} or else"


def _patterns_for(wanted: Sequence[str], unwanted: Iterable[str], most: int) -> list[str]:
    """At most so many patterns that match all the labels wanted and no others, if there are any."""
    others, patterns = list(map(fold, unwanted)), list[str]()
    left = {fold(label): label for label in wanted}
    while left and len(patterns) < most:
        label = next(iter(left.values()))
        options = [
            (list(_holding(left, *pieces)), "*".join(pieces).replace("**", "*"))
            for pieces in _pieces(label)
            if not any(_holding(others, *pieces))
        ]
        matched, pattern = max(
            [([fold(label)], label), *options], key=lambda x: (len(x[0]), len(x[1].strip("*")))
        )
        patterns.append(pattern.replace("[", "?") if "*" in pattern else pattern)
        for key in matched:
            del left[key]
    return [] if left else patterns


def _pieces(label: str) -> list[tuple[str, str, str]]:
    """The label's start and end, or some of its middle, cut between words."""
    starts = [*(found.start() for found in _BREAK.finditer(label)), len(label)]
    ends = [0, *(found.end() for found in _BREAK.finditer(label))]
    outer = [(label[:a], "", label[b:]) for a in ends for b in starts if a < b]
    return outer + [("", label[a:b], "") for a in starts for b in ends if a < b - len(SEPARATOR)]


def _holding(labels: Iterable[str], start: str, middle: str, end: str) -> Iterator[str]:
    start, middle, end = (fold(f"|{text}|")[1:-1] for text in (start, middle, end))
    return (x for x in labels if x.startswith(start) and x.endswith(end) and middle in x)
