"""Times, however a file spells or places them, under names that sort in rising order."""

import calendar
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from nestcount.readers import headings
from nestcount.readers.export import CATEGORY, TOTAL, Export, Role
from nestcount.readers.words import UNSTATED, is_total, some
from nestcount.study.errors import NestcountError
from nestcount.study.variables import TIME

_YEAR = r"(?:1[89]|20)\d\d"
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_FORMS = [
    re.compile(form.format(y=f"(?P<year>{_YEAR})", m=f"(?P<month>{_MONTH})", s="[ ./,_-]*"), re.I)
    for form in (
        r"[xy]?{y}(?: a|jj00)?",
        r"c(?P<short>\d\d)",
        r"{y} ?(?:(?P<slash>/)|[-\u2013_]|to)? ?(?P<end>(?:19|20)\d\d|\d\d)(?: \w+ years?)?",
        r"{y}(?:[ ./-]|[ -]?m)?(?P<month>\d\d)(?: \(.*\))?",
        r"{y}[ ./_-](?P<month>\d)",
        r"(?P<month>\d\d?)[./-]{y}",
        r"{y}[ -]?w(?:eek )?(?P<week>\d\d?)(?: ending .*)?",
        r"{y}{s}{m}",
        r"{m}{s}{y}",
        r"(?:(?P<day>\d\d?)[ -]?)?{m}[ -](?P<short>\d\d)",
        r"{y}[./-]?(?P<month>\d\d?)[./-]?(?P<day>\d\d?)",
        r"(?P<day>\d\d?)(?:st|nd|rd|th)?{s}{m}{s}{y}",
        r"{m}{s}(?P<day>\d\d?)[ ./,_-]+{y}",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.{y}",
    )
]
_QUARTER = re.compile(r"[ ./_-]*q(?:uarter |tr ?)?([1-4])(?:[ ./,_-]+|$)", re.IGNORECASE)
_SLASHED = re.compile(rf"(\d\d?)[/-](\d\d?)[/-]({_YEAR}|(?<=/)\d\d)")
# What surrounds a time: words that introduce it, midnight, and marks of footnotes.
_TRIMMINGS = re.compile(
    r"^([cz]ensus |mid[ -]|(year|week) (end\w+ )?|[acfs]ye? ?|as (at|of) |w/[ce] )| census$"
    r"|[ t](0?0:00.*|12:00:00 am)"
    r"| ?(\((provisional|partial|revised|note|[pr]\))[^)]*\)?|\[[^]]*\]|\*+$)|(?<=\d{4})[pr]$",
    re.IGNORECASE,
)
# With a year, these alone make a time of any spelling, such as `Jul 2019-Jun 2020`.
_CALENDAR = re.compile(
    rf"{_MONTH}|spring|summer|autumn|fall|winter|term|year|quarter|week|end(ed|ing)|to|[hkqst]|kw"
    r"|janvier|février|mars|avril|mai|jui\w+|août|\w+(em|o)bre|januar|februar|märz|ju[nl]io?|oktober"
    r"|dezember|enero|febrero|marzo|abril|mayo|agosto"
)
_WITHIN = re.compile(
    rf"(?<![a-z\d])C\d\d(?![a-z\d])|(?<![\d$£€])(?:(?<![a-z])(?:{_MONTH})[ _.-]?|Q[1-4][ _-])?"
    rf"{_YEAR}(?:[/-](?:{_YEAR}|\d\d)(?![\d-]))?(?:[ _-]?Q[1-4])?(?!\d)",
    re.IGNORECASE,
)
_PLAINLY_TIME = re.compile(r"date|(time )?period|month|week|qtr")
# Times that are told only by their place in a year or a series, under a heading that says so.
_SERIES = re.compile(r"(\w+ )?(yr|fy)|quarter|wave|census|(financial|fiscal|calendar|census) year")
_IN_SERIES = re.compile(r"[a-z]{0,4} ?\d\d?([/-]\d\d)?", re.IGNORECASE)
_PERIOD = re.compile(
    rf"{_MONTH}|(week|wk|wave|month|quarter|qtr|fy)[ _]?\d\d?|q[1-4]|\d\d/\d\d", re.IGNORECASE
)
# Pairs of labels that name times but no dates.
_MOMENTS = ({"before", "after"}, {"pre", "post"}, {"previous", "current"}, {"baseline", "followup"})
_SHORT_YEAR = re.compile(r"(\D*)([0-35-9]\d)(\D*)")
_DATED_WORDS = re.compile(r"((tot(al)?|pop(ulation)?|census|hh|households|dwellings) ?)+")
_OF_SIZES = re.compile(r"age|(?<![a-z])(y|yrs?|years?|under|over|plus|to|lt|ge)(?![a-z])|[-+<>$%]")
_MOST_SHORT_YEARS = 6
_UNNAMED = re.compile(rf"{CATEGORY}|wafer|variable( \d+)?|name|key|column")
# When a person arrived or a house was built is a class of those counted at one time.
_OF_A_RECORD = re.compile(
    r"arriv|birth\b|born|buil[dt]|construct|marri|moved|cohort|immigra|entry|entered|\bago\b"
)
_OF_CODES = re.compile(r"industr|occupa|digit|naics|sic|soc\b|class|income|rent|post|zip")
_YEAR_AS_CLASS = re.compile(
    rf"(arriv\w*|built|born|constructed|moved|before|after|pre|post|prior to)( in)? ?{_YEAR}"
    rf"|{_YEAR} (or|and) (later|earlier|before|after)"
)
_CENSUS = re.compile(
    rf"({_YEAR}) Census|[CZ]ensus(?: of Population(?: and Housing)?)?,? ({_YEAR})", re.IGNORECASE
)
_OF_THE_FILE = re.compile(
    r"export|generat|download|creat|print|extract|saved|retriev|copyright|©|\(c\)|publish|release"
    r"|updat|boundar|version|edition|report|\d[/.-]\d+[/.-]\d",
    re.IGNORECASE,
)


def canonical(text: str) -> str | None:
    """A time's name, such as 2021, 2019-20, 2031-Q1, 2031-03 or 2031-03-31. None for other text."""
    text = re.sub(r"^([12])[ ,.](?=\d{3}$)", r"\1", _trimmed(text))
    if quarter := _QUARTER.search(text):
        year_name = canonical(text.replace(quarter[0], ""))
        return year_name and f"{year_name}-Q{quarter[1]}"
    for match in filter(None, (form.fullmatch(text) for form in _FORMS)):
        parts = match.groupdict()
        year = _full_year(parts.get("year") or parts["short"])
        if end := parts.get("end"):
            end = end[2:] if parts["slash"] and int(end) == year + 1 else end
            if int(end) == (year + 1) % 100 or int(end) > (
                year if end[2:] else max(12, year % 100)
            ):
                return f"{year}-{end}"
        elif text_month := parts.get("month"):
            name = text_month[:3].casefold()
            month = _MONTHS.index(name) + 1 if name in _MONTHS else int(name)
            day = int(parts.get("day") or 1)
            if 1 <= month <= 12 and 1 <= day <= calendar.monthrange(year, month)[1]:
                return f"{year}-{month:02}" + f"-{day:02}" * bool(parts.get("day"))
        else:
            return f"{year}-W{int(parts['week']):02}" if "week" in parts else str(year)
    return None


def years_of(time: str) -> list[str]:
    """The years that a time pools, as `2018-20` does, or else the one in which it starts."""
    if span := re.fullmatch(rf"({_YEAR})-({_YEAR}|1[3-9]|[2-9]\d)", time):
        first, last = int(span[1]), _full_year(span[2])
        if last > first + (len(span[2]) == 2):
            return list(map(str, range(first, last + 1)))
    return re.findall(_YEAR, time)[:1]


def _trimmed(text: str) -> str:
    return _TRIMMINGS.sub("", text.strip())


def _is_time(label: str, headed: bool) -> bool:
    """Under a heading of dates, any text with a year in it is one."""
    text = _trimmed(label).casefold()
    if canonical(text) or _SLASHED.fullmatch(text):
        return True
    words = re.findall(r"[^\W\d_]+", text)
    dated = re.search(rf"(?<!\d){_YEAR}(?!\d)", text) and not _YEAR_AS_CLASS.search(text)
    return bool(dated and (headed or (words and all(map(_CALENDAR.fullmatch, words)))))


def lists_times(heading: str, labels: Collection[str]) -> bool:
    """Whether a variable says when the counts were made. Some codes look like years."""
    name = headings.words(headings.parse(heading).stem)
    labels = [label for label in labels if label and not _adds_up(label)]
    labels = [x for x in labels if not (UNSTATED.match(x) and headings.is_date(name))]
    if not labels or _OF_A_RECORD.search(name):
        return False
    if _PLAINLY_TIME.fullmatch(name) and not any(_YEAR_AS_CLASS.search(x.lower()) for x in labels):
        return True
    if name == "year" and all(map(str.isdecimal, labels)):
        return True
    if _SERIES.fullmatch(name) and all(map(_IN_SERIES.fullmatch, labels)):
        return True
    if (_UNNAMED.fullmatch(name) or headings.is_date(name)) and all(map(_PERIOD.fullmatch, labels)):
        return len(labels) > 1
    if not all(_is_time(label, headings.is_date(name)) for label in labels):
        return False
    if headings.is_date(name):
        return True
    coded = headings.parse(heading).holds == headings.Holds.CODES or _OF_CODES.search(name)
    years = all(re.search(rf"(?<!\d){_YEAR}(?!\d)|(\D{{3}}|/\d+/)\d\d$", label) for label in labels)
    return years and not coded and not headings.names_areas(heading)


def date_in(title: Sequence[str], footer: Sequence[str], plain: bool) -> str:
    """The one time that a title or a source line gives the table, if any."""
    for name, _, value in (line.partition(",") for line in title):
        if headings.is_date(name.strip(" :")) and lists_times(name, [value]):
            return canonical(value) or ""
    sources = [line for line in footer if re.match(r"(?i)(data ?)?(source|set)", line)]
    years = {"".join(x) for line in (*title, *sources) for x in _CENSUS.findall(line)}
    if not years and plain:
        lines = [x for x in title if not _OF_THE_FILE.search(x) and not _OF_A_RECORD.search(x)]
        years = {canonical(time) or "" for line in lines for time in _WITHIN.findall(line)}
    return years.pop() if len(years) == 1 else ""


def with_times(export: Export, roles: Mapping[str, Role]) -> Export:
    """Find the variable of times, or the times within labels. `roles` are those already known."""
    free = [x for x in export.variables if x not in roles and x not in export.geographies]
    labels = {name: export.cells[name].cat.categories for name in export.variables}
    free = [name for name in free if not _are_numbered(labels[name])]
    found = [name for name in labels if roles.get(name) == Role.TIME or name == export.time]
    labels = {name: labels[name].tolist() for name in (*free, *found)}
    found = found or [name for name in free if lists_times(name, labels[name])]
    if len(found) > 1:
        raise NestcountError(
            f"{export.name} has several variables of times: {some(found)}. Say which one is "
            f'not, as in --column "{found[-1]}=variable".'
        )
    if found == [CATEGORY] and (times := _short_years(labels[CATEGORY])):
        return _parted(export, CATEGORY, times)
    if found:
        return _dated(export, found[0], _names(export, labels[found[0]]))
    for name in free:
        if times := _within(export, name, labels[name]):
            return _parted(export, name, times)
    return _by_short_years(export, labels[CATEGORY]) if CATEGORY in free else export


def _are_numbered(labels: Iterable[str]) -> bool:
    """`C16` and `C21` are censuses, but `C01` and `C02` are codes."""
    numbers = {
        int(x) for label in labels for x in re.findall(r"(?i)(?<![^\W_])c(\d\d)(?!\d)", label)
    }
    return any(number + 1 in numbers for number in numbers)


def _short_years(labels: list[str]) -> list[tuple[str, str]]:
    """Each label's year and its other words, if labels such as `m11, f11, m21, f21` have years."""
    found = [match for label in labels if (match := _SHORT_YEAR.fullmatch(label))]
    if not found or len(found) < len(labels):
        return []
    parts = [(str(_full_year(x[2])), (x[1] + x[3]).replace("__", "_").strip(" _.")) for x in found]
    years, rests = map(set, zip(*parts, strict=True))
    return parts if len(years) > 1 and len(years) * len(rests) == len(set(parts)) else []


def _by_short_years(export: Export, labels: list[str]) -> Export:
    """Two digits may be a year, an age or a code. `pop11, pop21` can only be censuses."""
    dated = [label for label in labels if _SHORT_YEAR.fullmatch(label)]
    for pair in () if export.agency else _MOMENTS:
        if len(moments := [label for label in labels if label.casefold() in pair]) > 1:
            raise _may_be_times(export, moments, labels)
    if export.agency or not (parts := _short_years(dated)):
        return export
    years, rests = sorted({int(x) for x, _ in parts}), {headings.words(x) for _, x in parts}
    if len(years) > _MOST_SHORT_YEARS or any(not x or _OF_SIZES.search(x) for x in rests):
        return export
    apart = np.diff(years).min() >= 4
    counted = any(_DATED_WORDS.fullmatch(x) or headings.EVENTS.search(x) for x in rests)
    if apart and counted and dated == labels:
        return _parted(export, CATEGORY, parts)
    if not (apart or counted or (len(rests) > 1 and years[0] > 2012)):
        return export
    raise _may_be_times(export, dated, labels)


def _may_be_times(export: Export, dated: list[str], labels: list[str]) -> NestcountError:
    ignoring = "".join(f' --column "{x}=ignore"' for x in labels if x not in dated)
    return NestcountError(
        f"{export.name}: {some(dated)} may be for different years. If so, give --column "
        f'"{CATEGORY}=time"{ignoring}. If not, give --column "{CATEGORY}=variable".'
    )


def _full_year(digits: str) -> int:
    return int(digits) if digits[2:] else 1950 + (int(digits) + 50) % 100


def _adds_up(label: str) -> bool:
    return is_total(label) or bool(re.fullmatch(r"(?i)all( \w+)?", label))


def _names(export: Export, labels: list[str]) -> list[str]:
    """Where dates could have the day or the month first, the day is the part that never changes."""
    slashed = {x: match for x in labels if (match := _SLASHED.fullmatch(_trimmed(x)))}
    dates = [match.groups() for match in slashed.values()]
    readings = [
        [canonical(f"{_full_year(x[2])}-{x[1 - day]}-{x[day]}") for x in dates] for day in (0, 1)
    ]
    possible = [day for day in (0, 1) if all(readings[day])]
    steady = [day for day in possible if len({date[day] for date in dates}) == 1]
    if not possible or (len(possible) > 1 and not steady and readings[0] != readings[1]):
        raise NestcountError(
            f"{export.name}: it is unclear which is the day and which the month in "
            f"{some(slashed)}. Write dates as in 2031-03-25."
        )
    read = dict(zip(slashed, readings[(steady or possible)[0]], strict=True))
    return [TOTAL if _adds_up(x) else read.get(x) or canonical(x) or x for x in labels]


def _dated(export: Export, variable: str, names: list[str]) -> Export:
    """Times that have no name of ours keep the file's order."""
    times = [name for name in dict.fromkeys(names) if name != TOTAL]
    times = sorted(times) if all(map(canonical, times)) else times
    order = pd.Index(times + [TOTAL] * (TOTAL in names))
    codes = order.get_indexer(names)[export.cells[variable].cat.codes]
    cells = export.cells.assign(**{variable: pd.Categorical.from_codes(codes, order)})
    if _UNNAMED.fullmatch(variable) and TIME not in cells:
        cells, variable = cells.rename(columns={variable: TIME}), TIME
    variables = tuple(cells.columns[:-1])
    export = replace(export, cells=cells, variables=variables, time=variable, date="")
    if len(times) > 1 or len(export.variables) == 1:
        return export
    export = export.take(codes == 0)
    cells = export.cells.drop(columns=variable)
    variables = tuple(cells.columns[:-1])
    return replace(export, cells=cells, variables=variables, time="", date="".join(times))


def _within(export: Export, variable: str, labels: list[str]) -> list[tuple[str, str]]:
    """Each label's time and its other words, if the labels are such as "Male 2016"."""
    parts: dict[str, tuple[str, str]] = {}
    for label in labels:
        found = _WITHIN.findall(label)
        if len(found) == 1 and (time := canonical(found[0])):
            rest = re.sub(
                rf"(?i)(census[ _])?\(?{re.escape(found[0])}([ _]census)?\)?( ?\[.*\])?",
                "\0",
                label,
            )
            rest = re.sub(r"(?<=.)([ _.:,|-]*)\0[ _.:,|-]*(?=\w)", r"\1", rest)
            parts[label] = time, rest.replace("\0", "").strip(" _.:,|-")
    others = [label for label in labels if label not in parts and not is_total(label)]
    rests = Counter(rest for _, rest in parts.values())
    few = len(parts) <= (len(others) if variable != CATEGORY else 0)
    if few or _OF_A_RECORD.search(headings.words(variable)) or any(map(str.isdecimal, others)):
        return []
    if any(_YEAR_AS_CLASS.search(headings.words(label)) for label in labels):
        return []
    # Bare numbers may be any codes, and an agency's table of one date has no other years.
    censuses = all(re.search(r"C\d\d", label) for label in parts)
    if (variable != CATEGORY and "" in rests) or (export.table and not censuses):
        return []
    one_time = len({time for time, _ in parts.values()}) == 1
    if one_time:
        return [] if others else list(parts.values())
    if max(rests.values()) < 2:
        if variable != CATEGORY or others or export.agency:
            return []
        raise NestcountError(
            f"{export.name} counts other things at each time: {some(parts)}. Name those of one "
            f'time, as with --column "*{_WITHIN.findall(max(parts))[0]}*=count", or, if the '
            f'years are classes that may be added up, give --column "{variable}=variable".'
        )
    if others:
        ignoring = " ".join(f'--column "{label}=ignore"' for label in others[:4])
        raise NestcountError(
            f"{export.name} has labels for several times, such as {some(parts, 2)}, and others "
            f"for none: {some(others)}. Leave those out, as with {ignoring}, or, "
            f'if the years are classes that may be added up, give --column "{variable}=variable".'
        )
    return [parts.get(label, (TOTAL, TOTAL)) for label in labels]


def _parted(export: Export, variable: str, parts: list[tuple[str, str]]) -> Export:
    """The labels of a single time stay whole, since there is nothing to match them with."""
    times, rests = map(list, zip(*parts, strict=True))
    if len(set(times)) == 1:
        return replace(export, date=times[0])
    values = pd.DataFrame({TIME: times, variable: [TOTAL if is_total(x) else x for x in rests]})
    pairs = zip(values[variable], export.cells[variable].cat.categories, strict=True)
    plain = {rest: export.plain_labels[x] for rest, x in pairs if x in export.plain_labels}
    named = values.loc[values[TIME] != TOTAL, variable].nunique() > 1
    export = replace(
        export.parted(variable, values if named else values[[TIME]]), plain_labels=plain
    )
    return _dated(export, TIME, list(export.cells[TIME].cat.categories))
