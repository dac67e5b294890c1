"""The user's files: reading them, and saying which a study was made from."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from nestcount.assembly.geography.areas_file import AreasFile, read_areas, refuse_repeated_columns
from nestcount.assembly.labels.vocabulary import words_of
from nestcount.readers import Export, read_exports, refuse_unknown_columns, standards
from nestcount.readers.export import CATEGORY, STUDY, TOTAL, Role
from nestcount.readers.headings import (
    CLASSES,
    edition,
    names_areas,
    names_counts,
    rival_editions,
    words,
)
from nestcount.readers.words import fold, matches, option, some
from nestcount.study.errors import NestcountError

Source: TypeAlias = Path | pd.DataFrame
Sources: TypeAlias = Sequence[object]


def read_tables(
    sources: Sequence[Source],
    sheet: str | None,
    column: Mapping[str, str] | None,
    beside: Sequence[Export] = (),
) -> list[Export]:
    """Every table in the files. Frames are named by position. `column` also serves `beside`."""
    if not len(sources):
        raise NestcountError("There are no tables. Give at least one.")
    exports = [
        replace(export, name=f"Table {number}") if isinstance(source, pd.DataFrame) else export
        for number, source in enumerate(sources, start=1)
        for export in read_exports(source, sheet, column)
    ]
    refuse_unknown_columns(column, [*exports, *beside])
    placed = [name for name, role in (column or {}).items() if fold(role) == Role.AREA]
    exports = [x.for_whole_study() if _is_margin(x, exports, placed) else x for x in exports]
    if all(export.geographies == (STUDY,) for export in exports):
        first = exports[0]
        options = (option("--column", f"{name}=area") for name in first.variables[:0:-1])
        raise NestcountError(
            f"{first.name} lists no areas. Give a table by area too, or say which variable lists "
            f"them, with {' or '.join(options)}"
        )
    return [_dated(_without_unit(export, exports), exports) for export in exports]


def _is_margin(export: Export, others: Sequence[Export], placed: Sequence[str]) -> bool:
    """Whether what might be a table's areas is a variable of another table, by name or values."""
    first = (export.geographies or export.variables)[0]
    if matches(first, *placed):
        return False
    labels = _labels(export, export.variables)
    own = _labels(export, [first])
    for other in (x for x in others if x.geographies and x is not export):
        asked = [name for name in other.variables if name not in other.geographies]
        named = {*map(fold, export.geographies or export.variables)} <= {*map(fold, asked)}
        listed = 2 * len(own & _labels(other, asked)) > len(own) and not names_areas(first)
        if (named or listed) and 2 * len(labels & _labels(other, other.geographies)) <= len(own):
            return True
    return export.plain and first != CATEGORY and bool(CLASSES.fullmatch(words(first)))


def _without_unit(export: Export, others: Sequence[Export]) -> Export:
    """A lone column such as `deaths` is no category beside a table that divides the deaths."""
    if CATEGORY not in export.variables or len(own := _labels(export, [CATEGORY])) != 1:
        return export
    (heading,) = own
    for other in others:
        asked = [x for x in other.variables if x not in (*other.geographies, other.time)]
        labels = _labels(other, asked)
        counted = any(fold(x) == heading and y == Role.COUNT for x, y in other.roles.items())
        if heading not in labels and (counted or (len(labels) > 1 and names_counts(heading))):
            variables = tuple(name for name in export.variables if name != CATEGORY)
            return replace(export, cells=export.cells.drop(columns=CATEGORY), variables=variables)
    return export


def _labels(export: Export, variables: Iterable[str]) -> set[str]:
    return {fold(x) for name in variables for x in export.cells[name].cat.categories if x != TOTAL}


def _dated(export: Export, others: Sequence[Export]) -> Export:
    """Beside another year's boundaries, a file named for the year of its own is of that time."""
    rivals = rival_editions(header for other in others for header in other.geographies)
    years = {edition(header) for header in export.geographies} & rivals
    named = [year for year in years if year in Path(export.name).name]
    return replace(export, date=named[0]) if named and not (export.time or export.date) else export


def read_user_rows(source: Path | pd.DataFrame, kind: str, needed: Sequence[str]) -> AreasFile:
    """Headings such as `At least` become `at_least`, and empty rows are passed over."""
    file = read_areas(source)
    if isinstance(source, pd.DataFrame):
        file = replace(file, name=f"The {kind} frame")
    rows = file.rows.dropna(how="all").rename(columns=lambda name: "_".join(words_of(name)))
    refuse_repeated_columns(file.name, rows.columns)
    if missing := [name for name in needed if name not in rows]:
        raise NestcountError(
            f"{file.name} has no column called {missing[0]!r}, only {some(file.rows.columns)}. "
            f"The header of a {kind} file is {','.join(needed)}."
        )
    return replace(file, rows=rows)


def credit(exports: Sequence[Export], file: AreasFile | None) -> str:
    credits = [export.credit for export in exports]
    if file is not None:
        agencies = [export.agency for export in exports]
        credits.append(standards.boundary_credit(file.rows.columns, file.layer, agencies))
    return " ".join(own.rstrip(".") + "." for own in dict.fromkeys(credits) if own)


def input_hashes(sources: Sources) -> dict[str, str]:
    hashes = {}
    for path, name in _short_names(sources).items():
        with path.open("rb") as stream:
            hashes[name] = hashlib.file_digest(stream, "sha256").hexdigest()
    return hashes


def said_once(notes: Iterable[str], sources: Sources, names: Iterable[str] = ()) -> tuple[str, ...]:
    """The notes without repeats, even those that differ only in which of the tables they name.

    They travel with results, so they lose the folders in which the inputs were kept.
    """
    names = sorted(set(names), key=len, reverse=True)
    alike: dict[str, dict[str, str]] = {}
    for note in notes:
        name = next((name for name in names if name in note), "\0")
        alike.setdefault(note.replace(name, "\0", 1), {})[name] = note
    said = []
    for first, *others in (list(own.items()) for own in alike.values()):
        more = f" The same holds for {some(name for name, _ in others)}." if others else ""
        said.append(first[1] + more)
    for path, name in _short_names(sources).items():
        said = [note.replace(str(path), name) for note in said]
    return tuple(said)


def _short_names(sources: Sources) -> dict[Path, str]:
    """Each file's name, or its path where two share a name."""
    paths = {Path(source): None for source in sources if isinstance(source, str | Path)}
    names = [path.name for path in paths]
    return {path: path.name if names.count(path.name) == 1 else str(path) for path in paths}
