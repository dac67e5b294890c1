"""Each table's variables, as it declares them or as its labels show, matched across the tables."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import pairwise, permutations
from math import inf

from nestcount.assembly.labels.published import Column, grouped
from nestcount.assembly.labels.terms import SEX_TERMS, WHOLE, Term, plain, read_terms
from nestcount.assembly.labels.vocabulary import (
    COMMONPLACE,
    FEMALE,
    MALE,
    PERSONS,
    counts_everyone,
    sounds_total,
    topic_of,
)
from nestcount.readers.crosses import crossed_values
from nestcount.readers.export import CATEGORY, TOTAL
from nestcount.readers.words import fold
from nestcount.study.variables import SEPARATOR, SEXES

# Two variables are steps of one hierarchy if this share of the values have a single parent.
_NESTED = 0.85
_WORD = re.compile(r"[^\W_]+")
_EDGES = " _-,;.()"
_LETTERS = {"m": SEXES[0], "f": SEXES[1], "p": TOTAL, "t": TOTAL}

# For each variable, its name and each label's value.
_Layout = list[tuple[str, list[str]]]
# Two sets of bands cut the population at the same places if their shares are this close.
_SAME_SHARE = 0.02
_NEARLY_SAME_TEXT = 0.85
_MOST_COMPARED = 200
# A stray spelling is in no more than one row in this many.
_STRAY = 10


@dataclass(frozen=True, eq=False)
class Facet:
    """One variable as some tables give it. If it is `alone`, they give no other."""

    name: str
    texts: Mapping[Column, str]
    terms: Mapping[Column, Term]
    names: Mapping[Term, str]
    topic: frozenset[str]
    alone: bool


def read_facets(columns: Sequence[Column], worded: bool) -> list[Facet]:
    """Unless `worded`, a label is not taken apart into more variables than its file declares."""
    parents = {plain(part) for column in columns for part in column.parts}
    facets = []
    for pool in _pools(columns):
        spelt = _spelt_alike(pool)
        labels = {parts: at for at, parts in enumerate(dict.fromkeys(spelt.values()))}
        layout = _nested(_declared(pool[0], list(labels)))
        if worded and len(layout) == 1 and not pool[0].table.from_tablebuilder:
            parts = _crossed(layout[0][1])
            layout = [("", part) for part in parts] if parts[1:] else layout
        for name, values in layout:
            texts = {column: values[labels[parts]] for column, parts in spelt.items()}
            facets.append(facet_of(name, texts, len(layout) == 1, parents))
    return [facet for facet in facets if set(facet.names) != {WHOLE}]


def facet_of(
    name: str, texts: Mapping[Column, str], alone: bool, parents: Collection[str] = ()
) -> Facet:
    terms, names, heading, around_bands = read_terms(dict.fromkeys(texts.values()), parents)
    if len(names) == 1 and next(iter(names)).total:
        terms, names = dict.fromkeys(terms, WHOLE), {WHOLE: TOTAL}
    name = name or (heading if topic_of(heading) else "")
    own = {column: terms[text] for column, text in texts.items()}
    return Facet(name, texts, own, names, topic_of(name, around_bands), alone)


def _declares(column: Column) -> bool:
    return column.variables not in ((), (CATEGORY,)) and not column.table.plain_labels


def _pools(columns: Sequence[Column]) -> list[list[Column]]:
    """Tables that are read together: they have the same variables, or are parts of one table."""
    pools: list[tuple[list[Column], set[str]]] = []
    for own in grouped(columns, lambda column: column.table).values():
        labels = {fold(column.name) for column in own}
        for pool, known in pools:
            if _belong_together(pool, known, own, labels):
                pool += own
                known |= labels
                break
        else:
            pools.append((own, labels))
    return [pool for pool, _ in pools]


def _belong_together(
    pool: list[Column], known: set[str], own: list[Column], labels: set[str]
) -> bool:
    first, other = pool[0], own[0]
    if _declares(first) or _declares(other):
        return first.variables == other.variables and _declares(first) and _declares(other)
    if first.table.table and other.table.table:
        return first.table.table == other.table.table
    if shared := known & labels:
        telling = (x for x in shared if not COMMONPLACE.fullmatch(x) and not counts_everyone(x))
        return any(telling) or shared in (known, labels)
    return (first.block, first.times) == (other.block, other.times)


def _spelt_alike(pool: list[Column]) -> dict[Column, tuple[str, ...]]:
    """Each column's values. One table may abbreviate its labels anew for each time."""
    if _declares(pool[0]):
        return {column: column.parts for column in pool}
    models = {column: column for column in pool}
    series = list(grouped(pool, lambda column: (column.block, column.times)).values())
    if pool[0].table.table and pool[0].table.time and not pool[0].table.set_aside:
        for own in (own for own in series if len(own) == len(series[0])):
            models |= dict(zip(own, series[0], strict=True))
    return {column: tuple(model.plain_name.split(SEPARATOR)) for column, model in models.items()}


def _declared(column: Column, labels: list[tuple[str, ...]]) -> _Layout:
    """A label with too few parts, as `Male` beside `0-4 | Male`, adds up the variables it omits."""
    count = max(map(len, labels))
    full = [parts for parts in labels if len(parts) == count]
    places = {fold(text): at for parts in full for at, text in enumerate(parts)}
    values = [[TOTAL] * len(labels) for _ in range(count)]
    for number, parts in enumerate(labels):
        found = [places.get(fold(text), at) for at, text in enumerate(parts)]
        fits = len(set(found)) == len(parts) < count
        for at, text in zip(found if fits else range(count), parts, strict=False):
            values[at][number] = text
    names = column.variables if _declares(column) else ("",) * count
    return [
        ("" if name == CATEGORY else name, own) for name, own in zip(names, values, strict=True)
    ]


def _nested(layout: _Layout) -> _Layout:
    """Columns such as `division` and `industry` make one variable, with values `A: B`."""
    for (at, (name, outer)), (below, (_, inner)) in permutations(enumerate(layout), 2):
        pairs = {(a, b) for a, b in zip(outer, inner, strict=True) if not counts_everyone(b)}
        uses = Counter(
            b for _, b in pairs if not (COMMONPLACE.fullmatch(fold(b)) or sounds_total(b))
        )
        parents = {a for a, _ in pairs}
        nested = list(uses.values()).count(1) > _NESTED * len(uses) and len(parents) > 1
        if nested and not any(map(counts_everyone, parents)):
            paths = [
                a if counts_everyone(b) else f"{a}: {b}" for a, b in zip(outer, inner, strict=True)
            ]
            joined = [*layout[:at], (name, paths), *layout[at + 1 :]]
            return _nested(joined[:below] + joined[below + 1 :])
    return layout


def _crossed(texts: list[str]) -> list[list[str]]:
    """The variables of a cross-table whose labels are single texts, such as `Owned_M`."""
    if {"m0", "f0"} <= {fold(text[:2]) for text in texts}:
        texts = [re.sub(r"(?i)^([mf])(?=\d)", r"\1_", text) for text in texts]
    labels = list(dict.fromkeys(texts))
    found = crossed_values(labels)
    if not found[1:] and (cells := [x for x in labels if not counts_everyone(x)]) != labels:
        labels, found = cells, crossed_values(cells)
    parts = [dict(zip(labels, values, strict=True)) for values in found]
    return [x for part in parts for x in _sexes_apart([part.get(text) or TOTAL for text in texts])]


def _sexes_apart(texts: list[str]) -> list[list[str]]:
    """Labels that are no regular cross-table may still name a sex."""
    words = {text: list(_WORD.finditer(text)) for text in texts if _WORD.search(text)}
    found: dict[str, tuple[str, str]] = {}
    for end in (0, -1):
        lettered = {x: own[end] for x, own in words.items() if own[end][0].lower() in _LETTERS}
        if 2 * len(lettered) > len(words):
            found |= {
                x: (_without(word), _LETTERS[word[0].lower()]) for x, word in lettered.items()
            }
    for text, own in words.items():
        if len(named := [word for word in own if word[0].lower() in MALE | FEMALE]) == 1:
            found[text] = _without(named[0]), SEXES[named[0][0].lower() in FEMALE]
    male, female = ({rest for rest, own in found.values() if own == sex} for sex in SEXES)
    if all(map(counts_everyone, male & female)):
        return [texts]
    for text in words.keys() - found.keys():
        rests = (_without(word) for word in words[text] if word[0].lower() in PERSONS)
        found[text] = next((rest for rest in rests if rest in male), text), TOTAL
    rest, sexes = map(list, zip(*(found.get(text, (text, TOTAL)) for text in texts), strict=True))
    sex_is_slower = sum(a != b for a, b in pairwise(sexes)) < sum(a != b for a, b in pairwise(rest))
    return [sexes, *_crossed(rest)] if sex_is_slower else [*_crossed(rest), sexes]


def _without(word: re.Match[str]) -> str:
    sides = word.string[: word.start()].strip(_EDGES), word.string[word.end() :].strip(_EDGES)
    return ("_" if "_" in word.string else " ").join(filter(None, sides)) or TOTAL


class Classification:
    """One variable across the tables, with its values numbered.

    `value_of[column]` is missing for the columns of tables that lack the variable. `near` pairs
    the values that are taken to be one, because they seem to differ by a slip of the pen.
    """

    def __init__(self, facets: Sequence[Facet]) -> None:
        self.facets = list(facets)
        self.name = next((facet.name for facet in facets if facet.name), "")
        names = {term: name for x in reversed(facets) for term, name in x.names.items()}
        terms = {column: WHOLE for facet in facets for column in facet.terms}
        for facet in facets:
            terms |= {column: term for column, term in facet.terms.items() if term != WHOLE}
        same = dict(_misspelt(terms))
        self.near = [(names[term], names[other]) for term, other in same.items()]
        self.terms = list(dict.fromkeys(same.get(term, term) for term in terms.values()))
        self.texts = [names[term] for term in self.terms]
        numbers = {term: number for number, term in enumerate(self.terms)}
        self.value_of = {column: numbers[same.get(x, x)] for column, x in terms.items()}
        self.blocks = {column.block for column in terms}

    def columns_with(self, values: Collection[int]) -> list[Column]:
        return [column for column, value in self.value_of.items() if value in values]

    def differs_plainly_from(self, other: "Classification") -> bool:
        """Otherwise one may be the other in different words, or in less detail."""
        mine, theirs = self._topic, other._topic
        if _is_exclusive(self.terms) and _is_exclusive(other.terms):
            return True
        counted = all(any(term.band for term in x.terms) for x in (self, other))
        if counted and not (self.name and other.name) and "age" not in mine ^ theirs:
            return False
        return not (mine <= theirs or theirs <= mine)

    @property
    def _topic(self) -> frozenset[str]:
        if SEX_TERMS.keys() <= set(self.terms):
            return frozenset({"sex"})
        if _is_exclusive(self.terms):
            return frozenset().union(*(facet.topic for facet in self.facets)) or frozenset({"age"})
        return topic_of(self.name)


def match_facets(facets: Sequence[Facet]) -> list[Classification]:
    groups: list[list[Facet]] = []
    for facet in facets:
        scores = [_likeness(group, facet) for group in groups]
        if any(scores):
            groups[scores.index(max(scores))].append(facet)
        else:
            groups.append([facet])
    return list(map(Classification, groups))


def _likeness(group: list[Facet], facet: Facet) -> int:
    """No label has two values of one variable."""
    for other in group:
        if any(x != WHOLE != other.terms.get(column, WHOLE) for column, x in facet.terms.items()):
            return 0
    return max(_likeness_of_two(other, facet) for other in group)


def _likeness_of_two(one: Facet, other: Facet) -> int:
    first, second = topic_of(one.name), topic_of(other.name)
    named_alike = bool(first) and first == second
    named_apart = not (first <= second or second <= first)
    mine, theirs = _branches(one.names), _branches(other.names)
    shared = {branch for branch in mine & theirs if not COMMONPLACE.fullmatch(branch)}
    if named_apart and 2 * len(shared) < min(len(mine), len(theirs)):
        shared = set()
    same_list = not named_apart and bool(mine) and mine == theirs
    if _is_banded(one.names) and _is_banded(other.names):
        return 2 * named_alike + _same_scale(one, other, named_apart)
    return 4 * len(shared) + 2 * named_alike + same_list


def _branches(terms: Iterable[Term]) -> set[str]:
    return {term.path[0] for term in terms if term.path}


def _is_banded(terms: Collection[Term]) -> bool:
    bands = sum(bool(term.band) and not term.path for term in terms)
    return 2 * bands >= len(terms) - (WHOLE in terms) and bands > 0


def _is_exclusive(terms: Collection[Term]) -> bool:
    return _is_banded(terms) or SEX_TERMS.keys() <= set(terms)


def _same_scale(one: Facet, other: Facet, named_apart: bool) -> bool:
    shared = one.topic & other.topic
    if "age" in shared or (not named_apart and (shared or not (one.topic and other.topic))):
        return True
    if len(bands := one.names.keys() - {WHOLE}) > 3 and bands == other.names.keys() - {WHOLE}:
        return True
    mine, theirs = _shares_above(one), _shares_above(other)
    gaps = [abs(mine[edge] - theirs[edge]) for edge in mine.keys() & theirs.keys()]
    return bool(gaps) and len(gaps) >= min(len(mine), len(theirs), 2) and max(gaps) < _SAME_SHARE


def _shares_above(facet: Facet) -> dict[float, float]:
    """Roughly, the share of the records at or above each edge between the bands."""
    sizes: Counter[Term] = Counter()
    for column, term in facet.terms.items():
        sizes[term] += column.spans.low.sum()
    above, edge, count = {}, inf, 0
    bands = {term.band: size for term, size in sizes.items() if term.band}
    for band in sorted(bands, key=lambda band: (-band.stop, -band.start)):
        if band.stop <= edge:
            edge, count = band.start, count + bands[band]
            above[edge] = count
    whole = max(count, sizes[WHOLE])
    return {edge: count / whole for edge, count in above.items() if edge and count < whole}


def _misspelt(terms: dict[Column, Term]) -> Iterator[tuple[Term, Term]]:
    """Values that no area has both of: spelt almost alike, or filling each other's only gaps."""
    columns = grouped(terms, terms.__getitem__)
    worded = {": ".join(term.path): term for term in columns if not (term.band or term.total)}

    def rows(text: str) -> set[tuple[int, tuple[str, ...], int]]:
        own = columns[worded[text]]
        return {(x.block, x.times, row) for x in own for row in x.shown.nonzero()[0].tolist()}

    sizes = {text: sum(x.shown.sum() for x in columns[term]) for text, term in worded.items()}
    full = max(sizes.values(), default=0)
    match sorted((text for text in sizes if sizes[text] < full), key=sizes.__getitem__):
        case [rare, usual] if _STRAY * sizes[rare] <= full == sizes[rare] + sizes[usual]:
            if rows(rare) and rows(rare).isdisjoint(rows(usual)):
                yield worded[rare], worded[usual]
                return
    for texts in grouped(worded, lambda x: (x[0], re.sub(r"[^\d+<>:-]", "", x))).values():
        if len(texts) > _MOST_COMPARED or len({_pattern(columns[worded[x]]) for x in texts}) == 1:
            continue
        for at, text in enumerate(texts):
            close = get_close_matches(text, texts[:at], cutoff=_NEARLY_SAME_TEXT)
            for other in [x for x in close if rows(x).isdisjoint(rows(text))][:1]:
                yield worded[text], worded[other]


def _pattern(columns: list[Column]) -> frozenset[tuple[int, tuple[str, ...], bytes]]:
    return frozenset((x.block, x.times, x.shown.tobytes()) for x in columns)
