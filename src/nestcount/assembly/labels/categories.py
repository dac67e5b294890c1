"""The categories: the combinations of the variables' finest values that the labels tell apart."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import prod

from nestcount.assembly.labels.hierarchy import Hierarchy
from nestcount.assembly.labels.published import Column, Doubt, UnrelatedLabels, grouped
from nestcount.assembly.labels.terms import SEX_TERMS, WHOLE
from nestcount.assembly.labels.vocabulary import counts_everyone, sounds_total
from nestcount.readers.words import counted, fold, some
from nestcount.study.variables import SEPARATOR, TIME, Variable, distinct_names, name_for

ONLY_CATEGORY = "Count"
# The value of a category that no label divides by the variable.
_ANY = "Any"
_MOST_CATEGORIES = 50_000

# A leaf of each variable, by its place in their order.
_Cell = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Categories:
    """`members[column]` numbers the categories that a column adds up, whatever its time.

    `filters` are the variables that have one value throughout, as in a table of women.
    """

    names: list[str]
    members: Mapping[Column, frozenset[int]]
    variables: tuple[Variable, ...]
    notes: Sequence[str] = field(default_factory=list)
    doubts: Sequence[Doubt] = field(default_factory=list)
    filters: Sequence[Variable] = ()

    def of(self, column: Column) -> tuple[str, ...]:
        return tuple(self.names[category] for category in sorted(self.members[column]))


def cross(trees: Sequence[Hierarchy], columns: Sequence[Column]) -> Categories:
    orders = [_in_order(tree) for tree in trees]
    places = [{leaf: place for place, leaf in enumerate(order)} for order in orders]
    labels = grouped(columns, lambda x: tuple(tree.variable.value_of.get(x) for tree in trees))
    holders: dict[_Cell, list[int]] = {}
    for number, label in enumerate(labels):
        for cell in _cells(trees, places, label):
            holders.setdefault(cell, []).append(number)
    # Cells that every label takes or leaves together are one category.
    pieces = grouped(sorted(holders), lambda cell: tuple(holders[cell]))
    inside: list[list[int]] = [[] for _ in labels]
    for category, numbers in enumerate(pieces):
        for number in numbers:
            inside[number].append(category)
    sets = zip(labels.values(), map(frozenset, inside), strict=True)
    unordered = {column: own for same, own in sets for column in same}
    members = {column: unordered[column] for column in columns}
    texts = [
        [tree.texts[leaf] for leaf in order] for tree, order in zip(trees, orders, strict=True)
    ]
    values = {
        tree: [_value(own, {cell[at] for cell in cells}) for cells in pieces.values()]
        for at, (tree, own) in enumerate(zip(trees, texts, strict=True))
        if own[1:]
    }
    names = _names(len(pieces), list(values.values()), members)
    titles = distinct_names([_title(tree) for tree in values])
    variables = [
        _variable(title, own, texts[trees.index(tree)])
        for title, (tree, own) in zip(titles, values.items(), strict=True)
    ]
    notes = _notes(trees)
    if missing := prod(map(len, orders)) - len(holders):
        notes.append(
            f"No label covers {counted(missing, 'combination')} of the variables' values, so the "
            "study leaves them out. If the table goes on in another file, give that too."
        )
    filters = [Variable.of(_title(x), y) for x, y in zip(trees, texts, strict=True) if len(y) == 1]
    return Categories(names, members, tuple(variables), notes, filters=filters)


def _in_order(tree: Hierarchy) -> list[int]:
    """The leaves in the files' order, except that bands rise."""
    count = len(tree.terms)

    def place(leaf: int) -> float:
        if leaf < len(tree.sizes):
            return leaf
        first = min(tree.holders[leaf], default=count)
        return first if tree.terms[leaf].band else max(tree.leaves.get(first, [count])) + 0.5

    order = sorted(tree.holders, key=place)
    banded = [place for place, leaf in enumerate(order) if tree.terms[leaf].band]
    for slots in grouped(banded, lambda place: tree.terms[order[place]].path).values():
        rising = sorted((order[place] for place in slots), key=lambda x: tree.terms[x].band or ())
        for slot, leaf in zip(slots, rising, strict=True):
            order[slot] = leaf
    return order


def _cells(
    trees: Sequence[Hierarchy], places: list[dict[int, int]], values: Sequence[int | None]
) -> Iterator[_Cell]:
    sides = [
        own.values()
        if value is None or tree.terms[value] == WHOLE
        else [own[x] for x in tree.leaves[value]]
        for tree, own, value in zip(trees, places, values, strict=True)
    ]
    if prod(map(len, sides)) > _MOST_CATEGORIES:
        largest = max(trees, key=lambda tree: len(tree.holders))
        raise UnrelatedLabels(
            f"Crossing all the tables' variables gives over {_MOST_CATEGORIES:,} categories.",
            unwanted=largest.variable.columns_with(set(largest.values)),
        )
    return product(*sides)


def _value(texts: list[str], places: set[int]) -> str:
    return _ANY if len(places) == len(texts) else " or ".join(texts[at] for at in sorted(places))


def _title(tree: Hierarchy) -> str:
    """The file's name for the variable, or else what its values suggest."""
    if name := tree.variable.name:
        return f"{name} (variable)" if name == TIME else name
    terms = [tree.terms[leaf] for leaf in tree.holders]
    topic = frozenset().union(*(facet.topic for facet in tree.variable.facets))
    if SEX_TERMS.keys() == set(terms):
        return "sex"
    if "age" in topic or (not topic and name_for([str(term.band) for term in terms]) == "age"):
        return "age"
    return name_for([tree.texts[leaf] for leaf in tree.holders])


def _variable(name: str, of_category: list[str], leaves: list[str]) -> Variable:
    used = set(of_category)
    return Variable.of(name, of_category, [x for x in (*leaves, *of_category) if x in used])


def _names(
    count: int, values: list[list[str]], members: Mapping[Column, frozenset[int]]
) -> list[str]:
    """A category takes the name of a label that holds it alone, or else of its values."""
    names: dict[int, str] = {}
    alone = [column for column, own in members.items() if len(own) == 1]
    for column in sorted(alone, key=lambda column: sum(map(sounds_total, column.parts))):
        if not all(map(counts_everyone, column.parts)):
            names.setdefault(min(members[column]), column.name)
    taken, found = {fold(column.name) for column in members}, set()
    for category in range(count):
        joined = SEPARATOR.join(own[category] for own in values) or ONLY_CATEGORY
        name = names.get(category)
        if name is None or name in found:
            name = joined
            while fold(name) in taken or name in found:
                name += " (unpublished)"
        names[category] = name
        found.add(name)
    return [names[category] for category in range(count)]


def _notes(trees: Sequence[Hierarchy]) -> list[str]:
    found = [tree.texts[value] for tree in trees for value in tree.by_numbers]
    note = (
        f"In every area, within the noise, the numbers show {some(found)} to be the sum of other "
        "columns: a total or subtotal, not a category. If that is wrong, say so with --categories."
    )
    return [note] * bool(found) + [each for tree in trees for each in tree.notes]
