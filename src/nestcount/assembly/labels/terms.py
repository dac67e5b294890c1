"""What the wording of one variable's values says: a hierarchy, bands of a number, and totals."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from math import inf
from typing import NamedTuple

from nestcount.assembly.labels.vocabulary import (
    FEMALE,
    MALE,
    OF_WHICH,
    PERSONS,
    TOTALS,
    counts_everyone,
    sounds_total,
    stem_of,
    words_of,
)
from nestcount.readers.words import fold
from nestcount.study.variables import SEXES

_N = r"(?<![\w.])(\d+)(?![\w]|\.\d)"
_UNIT = r"(?: (?!and |or |to )[^\W\d]+){0,2}?"
_UNDER = r"(?:under|less than|fewer than|below|unter|moins de|menos de|lt|<)"
_MORE = r"(?:over|more|older|above|up|upwards|greater|mehr|älter|plus|más)"
_LESS = r"(?:under|less|fewer|younger|below)"
# Each pattern, and the band that its numbers give.
_SPELLINGS = (
    (rf"{_N}{_UNIT} (?:to|and|bis|-) {_UNDER} {_N}", lambda a, b: Band(a, b)),
    (rf"{_N}(?: years?)? (?:to|-|through|bis|à|a) {_N}", lambda a, b: Band(a, b + 1, "end")),
    (rf"{_N}{_UNIT} (?:and|or|und|et|y|o|&) {_MORE}\b", lambda a: Band(a, inf)),
    (rf"{_N}{_UNIT} (?:and|or|&) {_LESS}\b", lambda a: Band(0, a + 1)),
    (rf"{_N} (?:and|or|&) {_N}", lambda a, b: Band(a, b + 1) if b == a + 1 else None),
    (rf"(?:<=|≤|\bup to) {_N}", lambda a: Band(0, a + 1)),
    (rf"(?<!\w){_UNDER} {_N}", lambda a: Band(0, a)),
    (rf"(?:>=|≥|\bat least|\bge) {_N}", lambda a: Band(a, inf)),
    (rf"(?<!\w)(?:over|more than|above|über|>) {_N}", lambda a: Band(a, inf, "start")),
    (rf"{_N}(?: y\w*)? (?:\+|(?:plus|over|ov|more|mo)\b)", lambda a: Band(a, inf)),
)
_PAIR = re.compile(rf"{_N} (?={_N})")
_SINGLE = re.compile(_N)
_SIGNED = re.compile(r"(^|[^\W\d] )[-+]\d")
_GLUED = re.compile(
    r"\b(aged?|over|under|y|ge|lt)(?=\d)|(?<=\d)(to|or|ov|over|mo|plus|yrs?|years?|km)(?=\d|\b)"
)
_NUMERALS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_SPELT = re.compile(rf"({'|'.join(_NUMERALS)})((?: or more)?(?: \w+)?)")
_STEP = re.compile(r":(?!\d)|!!| \| ")
_PUNCTUATION = re.compile(r"[_.,;\"()*]|(?<=[^\W\d])[-/](?=\D)")
# One table has `Not stated` for what is `Tenure not stated` in another.
_NOT_STATED = "not stated"
_PADDED = re.compile(r"\d_0\d\d$")
_FALLING_PAIR = re.compile(r"(?<![^\W_])(\d+)[_ ](\d+)$")

Path = tuple[str, ...]


class Band(NamedTuple):
    """From `start` up to but not including `stop`. Its neighbours settle a `doubtful` edge."""

    start: float
    stop: float
    doubtful: str = ""

    def __str__(self) -> str:
        if self.stop == inf:
            return f"{self.start:.0f}+"
        return f"{self.start:.0f}" + (f"-{self.stop - 1:.0f}" if self.stop > self.start + 1 else "")


class Found(NamedTuple):
    """A band, and the text around it. A `lone` number may be a code rather than a band."""

    band: Band
    rest: str
    lone: bool = False


def find_band(folded: str) -> Found | None:
    if _SIGNED.search(folded) or not (re.search(r"\d", folded) or folded.startswith(_NUMERALS)):
        return None
    text = _spaced(folded)
    for pattern, make in _SPELLINGS:
        match = re.search(pattern, text)
        band = make(*map(int, match.groups())) if match else None
        if match and band and band.start < band.stop:
            # A number just before the band is its place in the list.
            before = re.sub(r"\b\d+ $", "", text[: match.start()])
            units = re.sub(rf"\d+|\b(?:{_UNDER}|{_MORE}|{_LESS}|ov|mo|than)\b", "", match[0])
            return Found(band, f"{before} {units} {text[match.end() :]}")
    for match in reversed(list(_PAIR.finditer(text))):
        if int(match[1]) < int(match[2]):
            band = Band(int(match[1]), int(match[2]) + 1, "end")
            return Found(band, text[: match.start()] + text[match.end(2) :], lone=True)
    for match in reversed(list(_SINGLE.finditer(text))):
        band = Band(int(match[1]), int(match[1]) + 1)
        return Found(band, text[: match.start()] + text[match.end() :], lone=True)
    return None


def settled(series: Sequence[Band]) -> list[Band]:
    """`0-5` stops short of 5 beside `5-10`, and `over 85` starts at 85 beside `80-84`."""
    starts, stops = {band.start for band in series}, {band.stop for band in series}
    wide = {x.start for x in series if x.stop > x.start + 1 and x.doubtful != "start"}
    bands = []
    for start, stop, doubtful in series:
        touches = doubtful == "end" and start < stop - 1 and stop - 1 in wide and stop not in starts
        bands.append(Band(start + (doubtful == "start" and start not in stops), stop - touches))
    return bands


def _spaced(text: str) -> str:
    if spelt := _SPELT.fullmatch(text):
        text = f"{_NUMERALS.index(spelt[1]) + 1}{spelt[2]}"
    text = re.sub(r"(?<=\d),(?=\d{3}\b)|[$£€]", "", text).replace("_", " ")
    text = _GLUED.sub(lambda match: f" {match[0]} ", text)
    return " ".join(re.sub(r"([<>]=?|[-+≤≥()])", r" \1 ", text).split())


class Term(NamedTuple):
    """A value, whatever its spelling. `Owned: Total` has the path `("owned",)`, and is a total.

    A band's path ends with the words around it, unless its variable has one series of bands.
    """

    path: Path
    band: Band | None = None
    total: bool = False


WHOLE = Term((), total=True)
SEX_TERMS = {Term((sex.casefold(),)): sex for sex in SEXES}


class Wording(NamedTuple):
    """Each text's term, each term's readable name, and the words that surround the bands."""

    terms: dict[str, Term]
    names: dict[Term, str]
    heading: str
    around_bands: str


def read_terms(texts: Iterable[str], parents: Collection[str] = ()) -> Wording:
    """A start that all share, as in `Tenure: Owned`, names the variable, unless it is a parent."""
    steps: dict[str, Path] = {}
    parent: Path = ()
    for text in texts:
        part = OF_WHICH.match(text)
        parent = parent if part else _steps(text)
        steps[text] = (*parent, text[part.end() :]) if part and text[part.end() :] else parent
    worded = [own for text, own in steps.items() if own and not counts_everyone(text)]
    first = {plain(own[0]) if own[1:] else "" for own in worded}
    heading = ""
    if len(worded) > 1 and len(first) == 1 and first.isdisjoint({"", *parents, *TOTALS}):
        heading = worded[0][0]
        steps = {text: own[1:] if own[1:] else own for text, own in steps.items()}
    forks = _forks(steps.values())
    kept = {text: _kept(own, "!!" in text or own[:1] in forks) for text, own in steps.items()}
    terms = {text: Term(tuple(map(plain, own)), None, total) for text, (own, total) in kept.items()}
    bands = _bands({text: own for text, (own, total) in kept.items() if own and not total})
    terms |= {text: term for text, (term, _) in bands.items()} | _sexes(terms)
    unstated = [x for x, term in terms.items() if term.path and term.path[0].endswith(_NOT_STATED)]
    terms |= {text: Term((_NOT_STATED,)) for text in unstated if not unstated[1:]}
    names: dict[Term, str] = {}
    for text, term in terms.items():
        shown = kept[text][0] if "!!" in text else steps[text]
        name = text if shown in ((), _steps(text)) else ": ".join(shown)
        if re.search(r"_|^\d+[a-z]+$", name):
            words = name if re.search(r"\d[^\W_]*[A-Z]", name) else name.replace("_", " ")
            name = str(term.band) if term.band and not term.path else words
        names.setdefault(term, name if name.isalpha() and name[1:] else SEX_TERMS.get(term, name))
    around = " ".join(dict.fromkeys(found.rest for _, found in bands.values()))
    return Wording(terms, names, heading, around)


def plain(text: str) -> str:
    """A text without its letter case, spacing and punctuation."""
    return " ".join(_PUNCTUATION.sub(" ", fold(text).replace("'", "")).split())


def _steps(text: str) -> Path:
    return tuple(step.strip() for step in _STEP.split(text) if plain(step))


def _forks(paths: Iterable[Path]) -> set[Path]:
    """The first steps from which several others branch."""
    below: dict[Path, set[str]] = defaultdict(set)
    for path in paths:
        below[path[:1]].update(path[1:2])
    return {start for start, steps in below.items() if len(steps) > 1}


def _kept(steps: Path, under_total: bool) -> tuple[Path, bool]:
    """A total ends the path, as in `Total: All homes`, unless the others branch from it."""
    if under_total and steps[1:] and counts_everyone(steps[0]):
        steps = steps[1:]
    for depth, step in enumerate(steps):
        if counts_everyone(step):
            return steps[:depth], True
    return steps, not steps or sounds_total(steps[-1])


def _sexes(terms: dict[str, Term]) -> dict[str, Term]:
    """Beside a male and a female, `Persons` adds them up."""
    spellings = [MALE | {"m"}, FEMALE | {"f"}, PERSONS | {"p", "t", "both"}]
    meanings = dict(zip([*SEX_TERMS, WHOLE], spellings, strict=True))
    found = {}
    for text, term in terms.items():
        words = (
            set(words_of(re.sub(r"^[12] (?=[mfw])", "", " ".join(term.path)))) - TOTALS - {"sex"}
        )
        words = words - PERSONS or words
        for sex in (sex for sex, spelt in meanings.items() if words and words <= spelt):
            found[text] = sex
    return found if SEX_TERMS.keys() <= set(found.values()) else {}


def _bands(paths: dict[str, Path]) -> dict[str, tuple[Term, Found]]:
    """The bands that belong to a series: the same words around other numbers."""
    found = {text: band for text, path in paths.items() if (band := find_band(fold(path[-1])))}
    # Beside `c_2_1`, `c_1_2` is a place in a grid, and `B03002_002` is a code.
    pairs = (pair for text in found if found[text].lone and (pair := _FALLING_PAIR.search(text)))
    if any(int(pair[1]) >= int(pair[2]) for pair in pairs) or any(map(_PADDED.search, found)):
        found = {text: band for text, band in found.items() if not band.lone}
    series = defaultdict(list)
    for text, band in found.items():
        series[*map(plain, paths[text][:-1]), stem_of(band.rest)].append(text)
    mostly = 2 * len(found) >= len(paths)
    if mostly and (len(series) == 1 or _in_one_series(series, found)):
        series = defaultdict(list, {(*next(iter(series))[:-1], ""): list(found)})
    terms: dict[str, tuple[Term, Found]] = {}
    for path, texts in series.items():
        if texts[1:] or (mostly and not found[texts[0]].lone):
            own = tuple(filter(None, path))
            bands = settled([found[text].band for text in texts])
            terms |= {x: (Term(own, band), found[x]) for x, band in zip(texts, bands, strict=True)}
    return terms


def _in_one_series(series: dict[Path, list[str]], found: dict[str, Found]) -> bool:
    """`Children 0-14` and `Adults 15+` are worded apart, but one follows the other."""
    bands = sorted(each.band for each in found.values())
    follow = all(
        0 <= one.stop - other.start <= bool(one.doubtful) for one, other in pairwise(bands)
    )
    return follow and len({path[:-1] for path in series}) == 1
