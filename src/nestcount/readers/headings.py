"""What a heading says that its column holds: codes, names, areas, counts or other numbers."""

import re
from collections.abc import Collection, Iterable
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

from nestcount.readers import standards
from nestcount.readers.words import fold

LAND_USE = "land use"
_MEASURE = re.compile(
    r"(lon|long|longitude|lng|lat|latitude|x|y|easting|northing|objectid|fid|globalid"
    r"|weight|ratio|population|residential|dwellings|addresses|households)$"
    r"|shape_|area[ _(]+(sq|km|ha)|ratio_"
)
_SETTLEMENT = re.compile("suburb|locality|neighbou?rhood|town|village|place|ward|parish|district")
# As in `SA1_CODE_2021`, `LSOA11CD` and `GEOID20`.
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)|(?<=[a-z_])\d\d(?=cd$|nmw?$|$)", re.IGNORECASE)


class Holds(Enum):
    UNSAID = 0
    CODES = 1
    NAMES = 2


class Heading(NamedTuple):
    """ "Zone code" and "Zone label" have one `stem`, the name of the variable that they share."""

    stem: str
    holds: Holds


_PART = r"(.*?)(?:^|[ _.-]+|(?<=\d)|(?-i:(?<=[a-z])(?=[A-Z])))(?:{})([ _]?(?:20)?\d\d)?"
_CODES = re.compile(_PART.format("codes?|cd|id|geoid|fips|mnemonic|maincode"), re.IGNORECASE)
_NAMES = re.compile(_PART.format("names?|nm|labels?|description"), re.IGNORECASE)
_PLACE = (
    r"areas?|zones?|datazone|regions?|geography|geo|count(y|ies)|districts?|wards?|parish(es)?"
    r"|towns?|city|shires?|boroughs?|municipality|provinces?|state|tracts?|blocks?|block ?groups?"
    r"|mesh ?block|suburbs?|localit(y|ies)|settlements?|neighbou?rhoods?|villages?|communes?"
    r"|authorit(y|ies)|constituenc(y|ies)|boards?|post ?codes?|sectors?|subdivisions?|zcta"
    r"|zip(code)?|[lm]?s?oas?|lad|[lu]tla|dz|sdz|da|ct|csd|gemeinden?|kreise?|bezirke?|ags|ars"
    r"|(cod|lib)geo|regio|kommune|gemeente|comune|municipio"
    r"|(state|county)(fp|a)|(tract|blkgrp|block)(ce|a)|fips(tate|cty)"
)
_QUALIFIER = (
    r"census|lower|middle|upper|layer|tier|super|output|local|government|council|civil|data"
    r"|intermediate|electoral|parliamentary|scottish|westminster|united|kingdom|uk|health|administrative"
    r"|statistical|dissemination|territorial|small|geographic|national|regional|la|unit|v"
)
_AREA_WORDS = re.compile(rf"(({_QUALIFIER}|{_PLACE}) )*")
_AREA_WORD = re.compile(rf"\b({_PLACE})\b")
_NOT_ALONE = {"sector", "sectors", "board", "boards", "health sector", "government sector"}
_UNMISTAKABLE = re.compile(
    r"\b(zone|region|geograph\w+|county|district|ward|parish|town|shire|municipality|province"
    r"|tract|constituency|locality|settlement|postcode|local authority|output area)s?\b",
    re.IGNORECASE,
)
_ANOTHER_PLACE = re.compile(r"\b(of (?!(usual )?residence$)|ago|birth|type|size|previous)", re.I)

# The patterns below are matched against a heading's `words`.
_DATE = re.compile(
    r"(?!.*(\d|\bper) )(.* )?(years?|yr|fy|date|time|period|month|quarter|qtr|week|census|jahr|zeit"
    r"|stichtag|ann[ée]e|a[ñn]o)( (of|end\w*) .*)?|(data|ref|time)(year|date|period)"
)
COUNTS = re.compile(r"count|observation|obs value|v4 \d")
# These name the one column of counts only where areas repeat.
VALUES = re.compile(r"value|n|freq(uency)?|number|estimate|anzahl|wert|valeur|valor")
EVENTS = re.compile(
    r"\b(deaths?|cases|events|births|admissions|discharges|hospitali[sz]ations|incidents|crimes"
    r"|offences|diagnoses|infections|claimants|observed|numerator)\b"
)
AT_RISK = re.compile(
    r"(.* )?(pop|population|denominator|at risk|exposure|person years|pyears|pyrs) ?(\d.*|\w+)?"
)
ERRORS = re.compile(r"\b(moe|^margin$|margins? of error|std ?err(or)?|standard error|rse)\b")
FLAGS = re.compile(
    r"(.* )?(flags?|symbols?|annotations?|disclosure|suppress\w+|(obs|conf|data|value) status"
    r"|qualifiers?|\w*qf)( codes?)?"
)
YES_OR_NO = re.compile(
    r"(is|has|in) .+|.*\b(flag|dummy|indicator|ind|yn|urban|rural|metro|coastal|remote|capital"
    r"|treat(ed|ment)|eligible|deprived|residential|border)\b.*"
)
REMARKS = re.compile(r"(.* )?((foot)?notes?|remarks?|comments?)")
OF_PEOPLE = re.compile(r"(sex|gender|age(grp|group|band|cat)?|race|ethnic\w*)( \w+)?")
CLASSES = re.compile(
    rf"{OF_PEOPLE.pattern}|(cause|tenure|indicator|measure|variable|category)( \w+)?"
)
LEVELS = re.compile(r"(area|geo|geography|geographic|region) ?(type|level)|summary level|sum ?lev")
ALWAYS_CODES = re.compile(
    r"(census )?tract|block group|post ?code|zip( ?code)?|zcta\d?|\w* ?fips|(state|county) ?fp\d*"
    r"|(tract|blkgrp|block)ce\d*|(region|division|state|county|tract|blkgrp|block|place)a"
    r"|fips(tate|cty)|sum ?lev|year|(create|extract|update)d? ?date"
)
ROW_NUMBERS = re.compile(r"object ?id|[fg]id|index|row( number| id)?|unnamed: 0")
SERIALS = re.compile(r"(.* )?(no|nr|num|level|table|version|edition|seq|order)")
SUMS = re.compile(r"(.* )?(tot|total|sum|all)( .*)?")
BOOKKEEPING = re.compile(
    r"measures?|units?|statistic|source|dataset|version|frequency|time identifier|country.*"
    r"|counting|(default )?summation.*"
)
COORDINATES = re.compile(r"lon|lng|lat|longitude|latitude|(x|y) coord\w*|easting|northing")
_SUMMARY = re.compile(
    r"\bmedians?\b|\b(mean|average|avg) [^\W\d]|(^|: )(per ?cent(age)?|percnt|pct|proportion)\b"
    r"|^%|\(%\)|[^\d ] ?%$|[^\d] (percent|pct)$|\b(sq km|sqkm|km2|hectares)\)?$(?<!\d hectares)"
    r"|^(durchschnitt|anteil)|^(shape (area|leng)|aland|awater|intptl|area ?(land|wate?r|ha$))"
    r"|\bdensity$(?<!high density)(?<!low density)"
    r"(?<!medium density)|\bas a (proportion|percentage)"
    r"|^total .*(wages|amount|cost|expenditure)$"
    r"|^med ?(inc|age|rent|hh|val|home)|^rates?$|\brates? per\b|\bper (10+|1,000|100,000|capita)\b"
    r"|\b(crude|adjusted|standardi[sz]ed|death|mortality|birth|incidence|prevalence|participation"
    r"|(un)?employment) rates?\b|\bconfidence (interval|limit|level)|^[lu]c[il]$"
    rf"|\b(lower|upper) (\d+%? )?(ci|cl|confidence)\b|\bci (lower|upper)\b|{ERRORS.pattern}"
)
# "Below median income" and "50% of median" are classes of people.
_COMPARISON = re.compile(
    r"\b(above|below|than|under|over|of|to) (the |area )?(median|mean|average)"
)
MEASUREMENTS = re.compile(
    r"%|\b(mean|average|rate|ratio|share|fraction|per|percent|index|score|area|density|km|x|y"
    r"|long|rank|decile|quintile|expected|lower|upper|se|sd|cv|ci|error|wages|pay|amount|cost"
    r"|rolling|cum(ulative)?|s[im]r|e?asr|dsr)\b"
)
# These show a measurement as the whole of a heading, or at one end of it.
_MEASURED = re.compile(
    r"area|elevation|altitude|rank|score|decile|quintile|perc .+|.+ (perc|ratio|mean|avg)"
    r"|s?imd ?(\d{4})? ?(rank|score|decile|quintile)?"
)
# These may as well name a class, as "House share" does.
MAYBE_MEASURED = re.compile(
    r"(.+) (pc|prop|share|rate|score|index|rank|decile|quintile|lower|upper|se|sd|cv|amount)"
    r"|(?:pc|prop|share) (.+)|income|wages|payroll|price|distance|cluster"
)


@lru_cache(maxsize=2**16)
def words(heading: str) -> str:
    """A heading in small letters, with spaces between its words, even in `CrudeRate`."""
    spaced = re.sub(r"[_.]|(?<=[A-Za-z])-|(?<=[a-z])(?=[A-Z])", " ", heading.replace("!!", ": "))
    return " ".join(spaced.casefold().split())


def parse(heading: str) -> Heading:
    for pattern, holds in ((_CODES, Holds.CODES), (_NAMES, Holds.NAMES)):
        if match := pattern.fullmatch(heading):
            return Heading(match[1] + (match[2] or ""), holds)
    return Heading(heading, Holds.UNSAID)


def is_date(heading: str) -> bool:
    """Whether a heading may be that of times. Only the values can settle it."""
    return bool(_DATE.fullmatch(words(parse(heading).stem)))


def names_areas(heading: str) -> bool:
    """ "Civil Parish 2022" does. "Floor area" and "Region of birth" have words that say not."""
    text = " ".join(re.findall(r"[^\W\d_]+", words(parse(heading).stem)))
    plainly = _AREA_WORDS.fullmatch(f"{text} ") and _AREA_WORD.search(text)
    return standards.is_geography(heading) or bool(plainly and text not in _NOT_ALONE)


def may_name_areas(heading: str) -> bool:
    """ "Magisterial district" may, though no list has all such names."""
    return bool(_UNMISTAKABLE.search(heading)) and not _ANOTHER_PLACE.search(heading)


def names_counts(heading: str) -> bool:
    """Whether a heading says that its column holds counts, as "deaths" or "n" does."""
    text = words(heading)
    return bool(COUNTS.fullmatch(text) or VALUES.fullmatch(text) or EVENTS.search(text))


def is_measurement(heading: str, others: Collection[str]) -> bool:
    """Whether a column is such as `elevation`, or `owned_share` beside `owned`.

    `others` holds the `words` of all the headings of numbers.
    """
    text = words(heading)
    derived = MAYBE_MEASURED.fullmatch(text)
    return bool(_MEASURED.fullmatch(text) or (derived and (derived[1] or derived[3]) in others))


def is_summary(label: str) -> bool:
    """Whether a label plainly names a median, share, rate or error, whatever its numbers."""
    text = words(label)
    return bool(_SUMMARY.search(text)) and not _COMPARISON.search(text)


def stem(header: str) -> str:
    """What `ward_code`, `Ward name` and `ward` have in common."""
    return re.sub(r"[\W_]+", "", fold(parse(header).stem)) or fold(header)


def edition(header: str) -> str:
    """The year of the boundaries that a header names, if it names one."""
    year = match[0] if (match := _YEAR.search(header)) else ""
    return f"20{year}" if len(year) == 2 else year


def rival_editions(columns: Iterable[str]) -> set[str]:
    """The years that give one geography several columns, whose ids may differ in meaning."""
    years: dict[str, set[str]] = {}
    for column in filter(edition, columns):
        geography = standards.geography_named(column) or stem(_YEAR.sub("", column))
        years.setdefault(geography, set()).add(edition(column))
    return {year for own in years.values() if len(own) > 1 for year in own}


def are_rivals(first: str, second: str, rivals: set[str]) -> bool:
    """Whether two headers are of different years among the `rival_editions`."""
    return len({edition(first), edition(second)} & rivals) == 2


def spelling(column: str) -> str:
    """What is left of a column's name without its case and its file format's style."""
    if standards.is_land_use(column):
        return LAND_USE
    for level in standards.level_columns([column]):
        if kind := re.search(r"_(code|name)", fold(column)):
            return level + kind[0] + edition(column)
    return fold(column.replace("_", " "))


def holds_names(header: str) -> bool:
    return parse(header).holds == Holds.NAMES or fold(header).endswith(("name", "nm", "nmw"))


def is_measure(header: str) -> bool:
    """Whether a column describes or numbers a file's rows, and so identifies no area."""
    return bool(_MEASURE.match(fold(header))) or standards.is_attribute(header)


def is_settlement(header: str) -> bool:
    return bool(_SETTLEMENT.fullmatch(stem(header)))
