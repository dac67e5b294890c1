"""What the text of a single cell can mean, and how messages quote it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from enum import IntEnum
from fnmatch import fnmatchcase

import numpy as np

from nestcount.study.tables import HIDDEN

Range = tuple[float, float]

_ABSENT = re.compile(r"\.|n/?a|n\.a\.|nan|null|#n/a|<na>|\[[xz]\]", re.IGNORECASE)
_BLANKED = re.compile(
    r"np|n\.p\.?|\.\.\.?|…|x|c|\*+|(<=?|≤) ?\d+|\[[cs]\]|\([ds]\)"
    r"|supp(ressed)?|withheld|confidential|masked|redacted",
    re.IGNORECASE,
)
# These may as well be labels, so they are text until they are found among counts.
NO_FIGURE = re.compile(r"missing|not (available|applicable)|no data", re.IGNORECASE)
# Labels of records whose class is not known.
UNSTATED = re.compile(r"unk(nown)?\b|missing|unspecified|not (stated|known|recorded)", re.I)
RANGE = re.compile(
    r"(?:between|from) (?P<from>\d+) (?:and|to) (?P<to>\d+)"
    r"|(?P<first>\d+)(?: ?[-\u2013] ?| to | or )(?P<last>\d+)"
    r"|(?:<=|≤|equal to or (?:less|fewer) than|less than or equal to|up to)"
    r" ?(?P<most>\d+)|(?P<fewer>\d+) (?:or|and) (?:fewer|less|under|below)"
    r"|(?:<|(?:fewer|less|lower|smaller) than|under|below) ?(?P<under>\d+)"
    r"|(?:>=|≥) ?(?P<least>\d+)|(?P<more>\d+) ?(?:\+|or more)|(?:>|more than) ?(?P<over>\d+)",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([, '\u2019]\d{3})+(\.\d+)?")
_NUMBER_LIKE = re.compile(r"[+-]?\d[\d., ]*%?|[-\u2013\u2014]")
_THOUSAND_OR_ONE = re.compile(r"[+-]?[1-9]\d{0,2}\.000")
_SWAP_MARKS = str.maketrans(",.", ".,")
_PLAIN_MARKS = str.maketrans("\u2010\u2013\u2014\u2018\u2019", "---''")
_FORMULA = re.compile(r"[=@]|[+-](?![\d .,+-]*$)")
_TOTALS = {"total", "totals", "grand total", "column total"}
_CODE_FIRST = re.compile(r"(\d\w*(?:\.\d+)?)(?:$|[\s:,]|-\D)")
_CODE_ALONE = re.compile(r"(?=.*\d)(\S+)")
_CODE_LAST = re.compile(r"[(\[](\d\w*)[)\]]$")


class Kind(IntEnum):
    """Kinds from ABSENT up can stand where a count does."""

    BLANK = 0
    TEXT = 1
    ABSENT = 2
    BLANKED = 3
    NUMBER = 4
    UNCLEAR = 5


def interpret(word: str, decimal_comma: bool) -> tuple[Kind, float]:
    """The kind of a cell, and its value if it were a count."""
    if word.isdecimal():
        return Kind.NUMBER, float(word)
    if not word:
        return Kind.BLANK, np.nan
    if _ABSENT.fullmatch(word):
        return Kind.ABSENT, np.nan
    if _BLANKED.fullmatch(word):
        return Kind.BLANKED, HIDDEN
    number = word.replace("\u2212", "-")
    if decimal_comma and "," in word:
        number = number.translate(_SWAP_MARKS)
    if _GROUPED.fullmatch(number):
        return Kind.NUMBER, float(re.sub(r"[, '\u2019]", "", number))
    if _NUMBER.fullmatch(number) and not _THOUSAND_OR_ONE.fullmatch(number):
        return Kind.NUMBER, float(number)
    return (Kind.UNCLEAR if _NUMBER_LIKE.fullmatch(number) else Kind.TEXT), np.nan


def stated_range(match: re.Match | None) -> Range | None:
    """The least and greatest count that a match of `RANGE` allows, such as `<5` or `10+`."""
    if match is None:
        return None
    given = {name: int(number) for name, number in match.groupdict().items() if number}
    if "under" in given or "over" in given:
        least, most = given.get("over", -1) + 1, given.get("under", np.inf) - 1
    else:
        least = next((given[x] for x in ("from", "first", "least", "more") if x in given), 0)
        most = next((given[x] for x in ("to", "last", "most", "fewer") if x in given), np.inf)
    return (least, most) if least <= most else None


def is_total(label: str) -> bool:
    """Whether a label says no more than that it is the total."""
    return label.casefold() in _TOTALS


def some(labels: Iterable[str], most: int = 3) -> str:
    """The first few labels in quotation marks, and how many more there are."""
    labels = list(dict.fromkeys(map(str, labels)))
    more = f" and {len(labels) - most:,} more" if len(labels) > most else ""
    return ", ".join(map(repr, labels[:most])) + more


def as_text(value: object) -> str:
    """A workbook's or a frame's value as it would be typed: codes held as floats lose the ".0"."""
    if isinstance(value, float | np.floating) and value.is_integer() and abs(float(value)) < 2**53:
        return str(int(value))
    return "" if value is None else str(value)


def fold(label: str) -> str:
    """A label without its letter case, spacing, and style of dashes and apostrophes."""
    if label.isascii() and label.isdecimal():
        return label
    if not label.isascii():
        label = unicodedata.normalize("NFKC", label).translate(_PLAIN_MARKS)
    return " ".join(label.split()).casefold()


def matches(text: str, *patterns: str) -> bool:
    """Whether a text is one of those given, or fits it as a shell pattern, in any letter case."""
    text = fold(text)
    return any(text == pattern or fnmatchcase(text, pattern) for pattern in map(fold, patterns))


def first_spellings(labels: Iterable[str]) -> list[str]:
    """Labels that `fold` alike are all spelt as the first of them is."""
    spellings: dict[str, str] = {}
    return [spellings.setdefault(fold(label), label) for label in labels]


def distinct_names(names: Mapping[str, str]) -> dict[str, str]:
    """Each code's name, followed by the code where two share a name."""
    uses = Counter(names.values())
    return {code: name if uses[name] == 1 else f"{name} ({code})" for code, name in names.items()}


def clean(text: str) -> str:
    """Tidy the white space, and undo what other programs do to a label: '=x, ="0800" or 2021.0."""
    if text.isdecimal() and text.isascii():
        return text
    word = " ".join(unicodedata.normalize("NFC", text).split())
    if word.startswith("'") and _FORMULA.match(word, 1):
        return word[1:]
    code = re.fullmatch(r'="(\d+)"|(\d+)(?:\.0)?', word)
    return unicodedata.normalize("NFKC", code[1] or code[2]) if code else word


def code_in(label: str) -> str | None:
    """The code in `E02000001`, `101021007 Braidwood` or `Braidwood (101021007)`."""
    if label.isdecimal():
        return label
    match = _CODE_LAST.search(label) or _CODE_FIRST.match(label) or _CODE_ALONE.fullmatch(label)
    return match[1] if match else None


def usual_codes(labels: Iterable[str]) -> list[str]:
    """The labels' codes of the commonest length, or none if most labels are names."""
    codes = [code_in(label) or "" for label in labels]
    lengths = Counter(map(len, codes))
    usual = max(lengths, key=lambda length: (lengths[length], length), default=0)
    return [code for code in codes if len(code) == usual > 0]


def option(flag: str, value: str) -> str:
    """An option as it can be typed. Every shell takes double quotes, and a pattern takes `?`."""
    value = re.sub(r'["$`%!\\]', "?", value)
    return f"{flag} {value}" if re.fullmatch(r"\w[\w.-]*", value) else f'{flag} "{value}"'


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
