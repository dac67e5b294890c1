"""Words that suggest what a label means. The numbers have the last say."""

import re
from itertools import takewhile

from nestcount.readers.words import fold
from nestcount.study.variables import SEPARATOR


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


MALE = _words("male males men männlich männer hommes masculin hombres mannen maschi")
FEMALE = _words("female females women weiblich frauen femmes féminin mujeres vrouwen femmine")
PERSONS = _words("persons people psns ps population pop residents")
TOTALS = _words(
    "total totals tot subtotal insgesamt gesamt zusammen summe ensemble totaal totale totalt "
    "yhteensä razem ogółem celkem összesen ukupno kokku toplam всего итого 合計 総数"
)
AGES = _words("age aged ages agegrp agegroup ageband agecat alter âge edad leeftijd")
YEARS = _words("y yr yrs year years jahre jahren ans años jaar")
# Values that many variables have, so that they do not show two to be the same.
COMMONPLACE = re.compile(
    r"others?|none|unknown|yes|no|\d+|n/?[as]|(not|does not) \w+( \w+)?|overseas visitor"
)
# Values that may stand beside both sexes, or beside all ages.
THE_REST = re.compile(
    r"other|un(known|k\b|spec|state|determ|bekannt)|(?<![a-z])(no[nt]|n/?[as]|[xu]|ohne)(?![a-z])"
    r"|nonbin|missing|diver|gender|sex|trans|indeterm|prefer|declin|refus|visitor",
    re.IGNORECASE,
)
# Names of variables that say nothing of their subject.
UNNAMED = re.compile(r"|category|variable|measure|indicator|label|name|key|item|group|class|type")
# Codes that agencies give to totals, and to other things.
MAY_BE_TOTAL = re.compile(r"9{2,}|t")
# Part of the label before.
OF_WHICH = re.compile(r"\W*(of (which|whom)|darunter|davon|dont|waarvan)\b\W*", re.IGNORECASE)
SEVERAL_ANSWERS = re.compile(
    r"(multi(ple)?|total)[ _-]?(respons|answer)|all that apply|or in (any )?combination"
    r"|mehrfach(nennung|antwort)|réponses multiples",
    re.IGNORECASE,
)

_POPULATIONS = {
    "persons": PERSONS,
    "dwellings or households": _words("dwellings dwgs ds households hh hhs homes"),
    "families": _words("families"),
}
_EVENTS = _words("deaths births cases tests admissions claims jobs businesses vehicles")
_EVENTS |= _words("establishments firms employment")
# These name what a label counts only if nothing else in it does. `est` is often an estimate.
_THINGS = {
    "persons": _words("totpop totalpop poptotal inhabitants einwohner pupils teachers patients"),
    "dwellings or households": _words("units hu housing addresses haushalte wohnungen"),
    "employment": _words("emp employees emplvl"),
    "establishments": _words("est estab estabs"),
    "money": _words("ap qp payann payqtr payroll wages receipts rcptot revenue turnover gdp"),
    **{x: _words(x) for x in ("buildings", "schools", "hospitals", "beds", "farms", "crashes")},
}
# After one of these, a noun describes a class, as in `2 persons` or `Living in households`.
_DESCRIBES = re.compile(r"\d+|no|non|with(out)?|in|on|per|by|one|two|three|four|five|six|more")
_UNITS = {word: unit for unit, words in _POPULATIONS.items() for word in words}
_OF_EVERYONE = _words("all both usual categories ages sexes genders p count number of responses")
_FILLER = AGES | YEARS | PERSONS | _words("person old of in to and or the up at least bis und")
_NO_TOPIC = (
    _FILLER
    | MALE
    | FEMALE
    | TOTALS
    | _words("num number count estimate value group groups band bands level und älter unter")
)


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", fold(text))


def stem_of(text: str) -> str:
    """What is left of a label once its band is taken out, however the band was worded."""
    words = (word.removesuffix("s") for word in words_of(text) if word not in _FILLER)
    return " ".join(dict.fromkeys(words))


def topic_of(*texts: str) -> frozenset[str]:
    """The words that say what a variable is about."""
    words = {run for text in texts for run in re.findall(r"[^\W\d_]+", fold(text))}
    found = {word.removesuffix("s") for word in words - _NO_TOPIC if len(word) > 2}
    found |= {"age"} if words & AGES or (words & YEARS and not found) else set()
    found |= {"person"} if words & (PERSONS | {"person"}) and not found else set()
    return frozenset("sex" if word in ("gender", "sexp", "geschlecht") else word for word in found)


def counts_everyone(text: str) -> bool:
    """Such as `Total`, `Tot_P`, `All households` or `Both sexes`."""
    words = set(words_of(text))
    said = words & TOTALS or "all" in words or words == {"both", "sexes"}
    return bool(said) and words <= TOTALS | _OF_EVERYONE | _UNITS.keys()


def sounds_total(text: str) -> bool:
    """Such as `Owned_Tot`, `Total stated`, `All household spaces` or `Population`."""
    match words_of(text):
        case [word] if word in _UNITS or word == "count":
            return True
        case ["all", second, *_] if {second, f"{second}s"} & (_OF_EVERYONE | _UNITS.keys()):
            return True
        case words:
            return not TOTALS.isdisjoint(words) or counts_everyone(text)


def unit_named(label: str) -> str | None:
    """The kind of thing that a label says that it counts, such as `housing_units` does."""
    if SEPARATOR in label:
        # `Persons` beside `Admissions` is both sexes.
        parts = sorted(label.split(SEPARATOR), key=lambda part: fold(part) != "persons")
        return next(filter(None, map(unit_named, parts[::-1])), None)
    opening = takewhile(lambda word: not _DESCRIBES.fullmatch(word), words_of(label))
    words = [word.rstrip("0123456789") for word in opening]
    last = (unit for unit, names in _THINGS.items() if names.intersection(words[-1:]))
    return next(filter(None, map(unit_of, reversed(words))), None) or next(last, None)


def unit_of(word: str) -> str | None:
    """The kind of record that a plural noun names."""
    return word if word in _EVENTS else _UNITS.get(word)
