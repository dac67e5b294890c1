"""What a title and a footer say about a table: its unit, its source, its marks and its rounding."""

import re

import numpy as np
import pandas as pd

from nestcount.readers import headings
from nestcount.readers.cells import PERCENTAGES
from nestcount.readers.export import COUNT, IMPOSSIBLE, Export, Role
from nestcount.readers.table import NOT_A_SURVEY, Table, only_summaries
from nestcount.readers.words import NO_FIGURE, RANGE, Kind, Range, stated_range
from nestcount.study.tables import HIDDEN

_PERCENTAGE = re.compile(r"percentages? ?[:,] ?(row|column|total|wafer)", re.IGNORECASE)
_UNIT = re.compile(r"(?:counting|units?|default summation) ?[:,]+ ?(.+)", re.IGNORECASE)
_CREDIT = re.compile(r"data ?source|dataset|source|copyright|©|\(c\)|.*licensed", re.IGNORECASE)
_THOUSANDS = re.compile(
    r"(\(|(?<![$£€\d])['\u2019])000'?s?\b|\b000s\b|\((in )?thousands?\)|\bin thousands\b"
    r"|^thousands\b",
    re.IGNORECASE,
)
_WEIGHTED = re.compile(
    r"\bweighted\b|\b(person|household|family|survey|sampl\w+)s?( level)? weights?\b", re.IGNORECASE
)

# These are matched against sentences in small letters.
_NUMBERS = "zero one two three four five six seven eight nine ten eleven".split()  # noqa: SIM905
_HIDING = re.compile(
    r"suppress|withh[eo]ld|hidden|mask|replaced|redact|confidential|disclos"
    r"|not (shown|published|reported|displayed|presented)"
)
_SECOND_CELLS = re.compile(
    r"secondary|complementary|consequential|(next|second)[ -](smallest|lowest)|differencing"
    r"|subtraction|(further|additional|other|larger) (\w+ )?(cells?|values?|counts?|figures?"
    r"|numbers?|suppression)\b[^.]*(suppress|hidden|withh|mask|appl)"
)
_OF_COUNTS = re.compile(r"\b(counts?|numbers?|values?|figures?|cells?|totals?|data)\b")
_OF_OTHERS = re.compile(r"\b(rates?|percent\w*|proportions?|averages?|medians?|means?|amounts?)\b")
_NOT_OF_COUNTS = re.compile(r"(population|denominator|residents|\baged?\b)[^,;]*$")
_ROUNDING = re.compile(
    r"(?P<random>random(?:ly)? )?round(?:ed|ing) (?:\w+ ){0,4}?"
    r"(?:nearest|multiples? of|base) (?:multiple of )?(?P<base>\d+)\b(?![.,]\d|%)"
)
_SHOWN_AS = re.compile(
    r"(.*)\b(?:shown|displayed|presented|represented|recorded|replaced|rounded|set)(?: up| down)? "
    r"(?:as|to|with|by) (?:a )?\W?(\d)\b(?![.,]\d)"
)
_LARGEST_RULE = 100


def refuse_other_measures(table: Table) -> None:
    """Rounded percentages and estimates pass for counts, so the title block has to be believed."""
    grid = table.grid
    for row, text in enumerate(table.title):
        if _PERCENTAGE.match(text):
            raise grid.error(row, f"the table holds percentages ({text!r}). {PERCENTAGES}")
        unit = _UNIT.fullmatch(text)
        if unit or (not table.from_tablebuilder and _THOUSANDS.search(text)):
            _refuse_estimates(table, row, text)
        if unit and headings.is_summary(unit[1]):
            raise grid.error(row, only_summaries([unit[1]]))
    names = [column.heading for column in table.having(Role.COUNT)]
    if not table.stacked and all(_THOUSANDS.search(x) or _WEIGHTED.search(x) for x in names):
        _refuse_estimates(table, table.header, names[0])


def refuse_truncation(table: Table) -> None:
    last = (table.wafers or [table])[-1]
    if table.stacked and not table.footer:
        ends = [column.position for column in last.columns[-1:]]
        if not len(last.rows) or not table.grid.codes[-1, ends].all():
            cause = "the file ends in the middle of the table. Download it again."
            raise table.grid.error(-1, cause)


def counting(table: Table) -> str:
    """What a record is, if the layout or the title block says."""
    units = filter(None, map(_UNIT.fullmatch, table.title))
    return table.counting or next((unit[1] for unit in units), "")


def credit(table: Table) -> str:
    """The publisher's own credit, then what the footer adds."""
    lines = [text.replace("\ufffd", "©").rstrip(".") for text in table.footer]
    return ". ".join(filter(None, [table.publisher.credit, *filter(_CREDIT.match, lines)]))


def notes(table: Table, export: Export) -> list[str]:
    found, footer = list(table.notes), table.footer
    if footer and not table.from_tablebuilder and not table.publisher.agency:
        line = table.grid.lines[table.end]
        found.append(f"the footer starts at row {line} ({footer[0][:60]!r}).")
    if table.from_tablebuilder and table.title and not footer:
        found.append("the export has a title but no footer. Check that it was not cut short.")
    counts = export.cells[COUNT].to_numpy()
    ranged = 0 if export.ranges is None else np.count_nonzero(export.ranges[:, 0] >= 0)
    for number, text in (
        (np.isnan(counts).sum(), "empty cells ({:,}) are taken as unknown, not as zero."),
        (ranged, "hidden cells ({:,}) are kept within the range that the file gives."),
        ((counts == HIDDEN).sum() - ranged, "hidden cells ({:,}) are not taken as zero."),
        (
            (counts == IMPOSSIBLE).sum(),
            "cells marked as impossible ({:,}) are taken as exactly zero.",
        ),
    ):
        found += [text.format(number)] * bool(number)
    return list(dict.fromkeys(found))


def sentences(table: Table) -> list[str]:
    """Those of the title and the footer, in small letters and with numbers in digits."""
    found = []
    for line in (*table.title, *table.footer):
        line = re.sub(r"^(?:(?:foot)?notes?[:,]+ ?)?(?:\(?\d\d?[.):,] )?", "", line.casefold())
        line = re.sub(rf"\b({'|'.join(_NUMBERS)})\b", lambda x: str(_NUMBERS.index(x[0])), line)
        found += re.split(r"(?<=\w\w|\W\d)\. (?=\D)|; ", line)
    return found


def read_legend(table: Table, sentences: list[str]) -> None:
    """Let a mark that a footnote explains, such as "- is zero", stand for what it says."""
    if not sentences:
        return
    grid = table.grid
    short = [word for word in grid.words[grid.kinds != Kind.NUMBER] if 0 < len(word) <= 2]
    signs: dict[str, float] = {}
    for sentence in sentences:
        for mark in (word for word in short if _names(sentence, word)):
            if _rule(sentence, named=True) or _HIDING.search(sentence):
                signs[mark] = HIDDEN
            elif re.search(r"\b(0|nil|none)\b(?! or neg)", sentence):
                signs.setdefault(mark, 0)
            elif NO_FIGURE.search(sentence):
                signs.setdefault(mark, np.nan)
    table.read_signs({x: y for x, y in signs.items() if x not in grid.ranges})


def read_rules(table: Table, sentences: list[str]) -> None:
    """The range of hidden counts and the rounding, where footnotes state what the numbers obey."""
    if not sentences:
        return
    for sentence in sentences:
        # Some offices print one number for all their small counts.
        if (match := _SHOWN_AS.search(sentence)) and (rule := _rule(match[1], named=True)):
            table.read_signs({match[2]: (min(rule[0], int(match[2])), rule[1])})
    grid = table.grid
    used = pd.unique(np.concatenate([x.codes for x in table.having(Role.COUNT)]))
    shown = grid.values[used][grid.kinds[used] == Kind.NUMBER]
    marks = list(grid.words[used][grid.values[used] == HIDDEN])
    vague = [mark for mark in marks if mark not in grid.ranges and not RANGE.fullmatch(mark)]
    rules = {"": {grid.ranges[mark] for mark in marks if mark.isdecimal()}}
    for sentence in sentences:
        named = [mark for mark in marks if not mark.isdecimal() and _names(sentence, mark)]
        if (rule := _rule(sentence, any(x in vague for x in named))) and not (
            (shown > 0) & (shown <= rule[1])
        ).any():
            # A table that shows its zeros hides none.
            rule = (max(rule[0], int((shown == 0).any())), rule[1])
            for mark in ["", *(named or vague[: len(vague) == 1])]:
                rules.setdefault(mark, set()).add(rule)
    if any(map(_SECOND_CELLS.search, sentences)):
        rules.clear()
    certain = {mark: next(iter(found)) for mark, found in rules.items() if len(found) == 1}
    table.read_signs({mark: rule for mark, rule in certain.items() if mark in vague})
    matches = filter(
        None, (_ROUNDING.search(x) for x in sentences if _of_counts(x.split("round")[0]))
    )
    laws = {(bool(match["random"]), int(match["base"])) for match in matches}
    if len(laws) == 1:
        (random, base), (least, most) = laws.pop(), certain.get("", (0, 0))
        if base > 1 and not (shown % base).any():
            hiding = f",below={most + 1:.0f}" if least == 1 and len(set(marks)) < 2 else ""
            law = f"round:{base}" if random else f"nearest:{base}{hiding}"
            table.publisher = table.publisher._replace(noise=law)


def _refuse_estimates(table: Table, row: int, unit: str) -> None:
    thousands = _THOUSANDS.search(unit)
    if thousands or _WEIGHTED.search(unit):
        kind = "survey estimates in thousands" if thousands else "weighted survey estimates"
        raise table.grid.error(
            row, f"the figures are {kind} ({unit!r}), not counts. {NOT_A_SURVEY}"
        )


def _names(sentence: str, mark: str) -> bool:
    """A mark opens its legend, or is quoted in it. A symbol may also stand alone, or be named."""
    word = re.escape(mark.casefold())
    alone = "" if mark.isalpha() or mark in "-\u2013" else rf"|(?<!\S){word}(?=[\s,]|\.?$)"
    alone += r"|asterisk" * (mark == "*")
    opening = rf"^{word}(?: ?[=:,]| (?:denot|indicat|mean|repres|is )" + r"| " * (
        not mark.isalpha()
    )
    quoted = rf"['\"\u2018\u201c(]{word}['\"\u2019\u201d)]"
    return bool(re.search(f"{opening})|{quoted}{alone}", sentence))


def _of_counts(subject: str) -> bool:
    """Whether the opening of a sentence speaks of counts, or at least not of rates alone."""
    first = re.split(r"\b(?:are|is|have|has|based|where|when|if)\b", subject)[0]
    return bool(_OF_COUNTS.search(first)) or not _OF_OTHERS.search(first)


def _rule(sentence: str, named: bool) -> Range | None:
    """The small counts that a sentence says are hidden."""
    for match in RANGE.finditer(sentence) if named or _HIDING.search(sentence) else ():
        before, after = sentence[: match.start()], sentence[match.end() :]
        limits = stated_range(match)
        other = _NOT_OF_COUNTS.search(before) or re.match(r"[.,]\d| ?(%|per ?cent|year)", after)
        if limits and limits[0] <= 1 and limits[1] < _LARGEST_RULE and not other:
            return limits if _of_counts(before) else None
    return None
