"""The columns that `--time`, `--keep` and `--drop` select, and the time of each."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path, PurePath

import numpy as np

from nestcount.assembly.area_table import AreaTable
from nestcount.assembly.labels.vocabulary import sounds_total
from nestcount.readers.export import TOTAL
from nestcount.readers.times import canonical, years_of
from nestcount.readers.words import counted, matches, option, some
from nestcount.study.errors import NestcountError, unknown_name
from nestcount.study.variables import SEPARATOR

# One time, or those that a published sum adds up. Where no table shows a time, it is "".
Times = tuple[str, ...]


def choose_times(
    tables: Sequence[AreaTable], options: Sequence[str], notes: list[str]
) -> list[AreaTable]:
    """The tables, dated by each `FILE=VALUE` among the options, with only the times in the rest."""
    tables = list(tables)
    for each in (each for each in options if "=" in each):
        tables = _dated(tables, each)
    every = every_time(tables)
    wanted = {x if x in every else _spelt(x) for x in options if "=" not in x}
    if not wanted:
        return tables
    for stranger in sorted(wanted - set(every)):
        shown = f"Their times are {some(every, 12)}." if every else "They show no time."
        raise NestcountError(
            f"--time {stranger} is not a time of the tables. {shown} To say when a file's counts "
            f"were made, give --time FILE={stranger}."
        )
    chosen = []
    for table in tables:
        used = np.array([wanted.issuperset(own) for own in _own_times(table, every)])
        if used.any():
            chosen.append(table.columns(used))
        else:
            notes.append(f"{table.name} is not used: it has no counts for the chosen times alone.")
    return chosen


def times_of(tables: Sequence[AreaTable]) -> dict[AreaTable, list[Times]]:
    """Each column's times. A table that shows none belongs to the others' only one."""
    every = every_time(tables)
    for table in (x for x in tables if every[1:] and not (x.time or x.date)):
        file = PurePath(table.name).name
        raise NestcountError(
            f"{table.name} does not show its time, and the other tables have several "
            f"({some(every, 6)}). Give {option('--time', f'{file}={every[-1]}')} to say which it "
            f"is, or {option('--time', f'{file}={TOTAL}')} if it adds them all up."
        )
    return {
        table: [own or tuple(every or [""]) for own in _own_times(table, every)] for table in tables
    }


def span_name(times: Times) -> str:
    return f"{times[0]} to {times[-1]}" if times[1:] else times[0]


def every_time(tables: Sequence[AreaTable]) -> list[str]:
    """`Week 9` comes before `Week 10`. Times in words, such as seasons, keep their order."""
    texts = dict.fromkeys(x for table in tables for x in _texts(table) if x not in ("", TOTAL))
    times = [text for text in texts if _meant(text, texts) == (text,)]
    keys = {x: canonical(x) or "".join(years_of(x)) or x for x in times}
    if all(re.search(r"\d", time) for time in times):
        times.sort(key=lambda time: re.sub(r"\d+", lambda digits: digits[0].zfill(12), keys[time]))
    return times


def times_apart(options: Sequence[str], population: object) -> tuple[list[str], list[str]]:
    """The `--time` options for the tables, and those that date the population's file."""
    dating = [
        x for x in options if isinstance(population, Path) and _dates_file(x, str(population))
    ]
    return [each for each in options if each not in dating], dating


def _dates_file(given: str, name: str) -> bool:
    """Whether a `--time` is `FILE=VALUE` for this file, or for the zip that holds it."""
    file, zipped = given.rpartition("=")[0], name.split(" [")[0]
    names = {name, zipped, PurePath(name).name, PurePath(zipped).name}
    return bool(file) and any(PurePath(x) == PurePath(file) or fnmatch(x, file) for x in names)


def _dated(tables: list[AreaTable], given: str) -> list[AreaTable]:
    found = [_dates_file(given, table.name) for table in tables]
    date = _spelt(given.rpartition("=")[2])
    if not any(found):
        files = some(dict.fromkeys(table.name for table in tables), 6)
        raise NestcountError(f"--time {given} names none of the tables, which are {files}.")
    for table in (x for x, named in zip(tables, found, strict=True) if named and x.time):
        raise NestcountError(f"{table.name} shows its own times. Pick one with --time {date}.")
    return [replace(x, date=date) if named else x for x, named in zip(tables, found, strict=True)]


def _spelt(text: str) -> str:
    return TOTAL if text.strip().casefold() == "total" else canonical(text) or text.strip()


def _texts(table: AreaTable) -> list[str]:
    if not table.time:
        return [table.date] * table.values.shape[1]
    return [label[table.variables.index(table.time)] for label in table.values.columns]


def _own_times(table: AreaTable, every: Sequence[str]) -> list[Times]:
    """A total adds up the times of its own table, if it lists any."""
    texts = _texts(table)
    meant = {text: _meant(text, every) for text in set(texts) - {"", TOTAL}}
    shown = {time for own in meant.values() for time in own}
    listed = [time for time in every if time in shown] or every
    meant |= {TOTAL: tuple(listed), "": ()}
    return [meant[text] for text in texts]


def _meant(text: str, others: Collection[str]) -> Times:
    """`2011-2019` adds up years that are all listed, and one census's day is in its year."""
    if (years := years_of(text))[1:] and all(x in others for x in years):
        return tuple(years)
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text) and text[:4] in others:
        alone = not any(x.startswith(f"{text[:4]}-") and x != text for x in others)
        return (text[:4],) if alone else (text,)
    return (text,)


def patterns_without_labels(patterns: Sequence[str], tables: Sequence[AreaTable]) -> list[str]:
    """Those that match no label of the tables as they were read."""
    return [each for each in patterns if not _matched(tables, [each])]


def select_labels(
    tables: Sequence[AreaTable], keep: Sequence[str], drop: Sequence[str], notes: list[str]
) -> list[AreaTable]:
    """The tables with only the labels that are kept and not dropped, if they have any."""
    every = list(dict.fromkeys(label for table in tables for label in table.column_labels()))
    for pattern in patterns_without_labels(keep, tables):
        hint = str(unknown_name("label", pattern, every)).rpartition(". Did you mean")[2]
        raise NestcountError(
            f"--keep {pattern!r} matches no label. A pattern must match a whole label, with * for "
            f"any text. Did you mean{hint}"
        )
    used = (_matched(tables, keep) if keep else set(every)) - _matched(tables, drop)
    if not used:
        raise NestcountError("No labels are left after --keep and --drop.")
    unused = tuple(label for label in every if label not in used)
    if not unused:
        return list(tables)
    totals = any(map(sounds_total, unused)) and not any(map(sounds_total, used))
    notes.append(
        f"Set aside {len(unused):,} of the {counted(len(every), 'label')} ({some(unused)})."
        + (" No total is kept, so the study counts only the labels that are." if totals else "")
    )
    chosen = []
    for table in tables:
        own = np.array([label in used for label in table.column_labels()])
        if own.any():
            chosen.append(replace(table.columns(own), set_aside=unused))
        else:
            notes.append(f"{table.name} is not used: none of its labels is kept.")
    return chosen


def _matched(tables: Sequence[AreaTable], patterns: Sequence[str]) -> set[str]:
    """A pattern means the files' own headings if it matches any. It need not name the time."""
    headings: dict[tuple[str, str], None] = {}
    labels: dict[tuple[str, str], None] = {}
    for table in tables if patterns else ():
        for label, timeless in zip(table.column_labels(), table.timeless_labels(), strict=True):
            headings[table.aliases.get(label, label), label] = None
            labels |= dict.fromkeys([(label, label), (SEPARATOR.join(timeless), label)])
    found: set[str] = set()
    for pattern in patterns:
        for names in (headings, labels):
            if own := {label for name, label in names if matches(name, pattern)}:
                found |= own
                break
    return found
