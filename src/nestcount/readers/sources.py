"""From a file to the grids in it: one for CSV or Parquet, several for a workbook or a zip."""

import csv
import gzip
import io
import re
import warnings
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path, PurePosixPath
from posixpath import basename
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from nestcount.readers.agencies.australia import refuse_whole_pack
from nestcount.readers.export import COUNT
from nestcount.readers.grid import Grid, check_size
from nestcount.readers.words import as_text, fold, matches
from nestcount.study.errors import NestcountError, unknown_name

_SEPARATORS = ",;\t|"
_SAMPLE = 100_000
_MOST_LINE_BYTES = 32_000_000
_MOST_WORKBOOK_BYTES = 3_000_000_000
_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx", ".parquet"}
_NOTES = re.compile(
    r"metadata|_meta\.|read_?me|table-notes|beschreibung|codebook|starting_row", re.IGNORECASE
)
# zipfile raises RuntimeError for a password or a compression method that it lacks. Arrow's errors
# derive from these too.
_DAMAGE = (BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError, ValueError)


def read_grids(path: Path, sheet: str | None) -> list[Grid]:
    """`sheet` picks sheets of a workbook, or files in a zip, by name or by shell pattern."""
    try:
        opener: Callable[..., Any] = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rb") as stream:
            return _read(str(path), stream, path.stat().st_size, sheet, unzip=True)
    except NestcountError:
        raise
    except _DAMAGE as error:
        raise _damaged(str(path), error) from error
    except OSError as error:
        raise NestcountError(f"Cannot read {path}: {error.strerror or error}.") from error


def _damaged(name: str, error: Exception) -> NestcountError:
    return NestcountError(f"{name} is damaged or cut short ({error}). Download or save it again.")


def _read(name: str, stream: IO[bytes], size: int, sheet: str | None, unzip: bool) -> list[Grid]:
    check_size(name, size, "bytes")
    start = stream.read(_SAMPLE)
    stream.seek(0)
    if start.startswith(b"PAR1"):
        return [_read_parquet(name, stream)]
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        archive = ZipFile(stream)
        if "xl/workbook.xml" in archive.namelist():
            return _read_workbook(name, stream, archive, sheet)
        if unzip:
            return _read_zip(name, archive, sheet)
    if b"\0" in start:
        raise NestcountError(
            f"{name} is not UTF-8 text, xlsx, zip or Parquet (it may be UTF-16, or an old .xls). "
            'Save it as "CSV UTF-8" or xlsx.'
        )
    # Excel's older encodings spoil the footer's copyright sign. Spoilt labels are refused later.
    text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace", newline="")
    sample = text.read(_SAMPLE)
    separator = _separator(sample)
    stream.seek(0)
    _scan_text(name, stream, separator, sample)
    text.seek(0)
    # Spaces before a field are an indent, unless they come before its quotation mark.
    rows = _csv_rows(name, text, separator, bool(re.search(rf'[{separator}] +"', sample)))
    return [Grid.from_rows(name, rows, separator == ";")]


def _separator(sample: str) -> str:
    """The one that most often comes before a number, then the most frequent."""

    def score(separator: str) -> tuple[int, int]:
        rows = csv.reader(io.StringIO(sample, newline=""), delimiter=separator)
        fields = [field for row in rows for field in row[1:]]
        return sum(bool(re.fullmatch(r" *-?\d[\d.,]* *", field)) for field in fields), len(fields)

    # Below a header without bars, they join the values in a label, as in `0 | Male`.
    first = sample.partition("\n")[0]
    in_labels = "|" not in first and re.search("[,;\t]", first) and not re.search(r"\S\|", sample)
    return max(_SEPARATORS.replace("|", "") if in_labels else _SEPARATORS, key=score)


def _csv_rows(name: str, text: Iterable[str], separator: str, spaced: bool) -> Iterator[list[str]]:
    reader = csv.reader(text, delimiter=separator, skipinitialspace=spaced)
    swallowed_row = re.compile(rf"[{separator}]\d+[{separator}]*[\r\n]")
    line = 0
    try:
        for row in reader:
            if reader.line_num > line + 1 and any(map(swallowed_row.search, row)):
                raise csv.Error("it swallows the rows below")
            line = reader.line_num
            yield row
    except csv.Error as error:
        raise NestcountError(
            f"{name}, row {line + 1}: a quotation mark seems not to be closed ({error})."
        ) from error


def _read_parquet(name: str, stream: IO[bytes]) -> Grid:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(stream)
    rows, columns = file.metadata.num_rows, file.metadata.num_columns
    is_list = COUNT in map(str.casefold, file.schema_arrow.names)
    check_size(name, rows if is_list else rows * (columns - 1), "cells")
    check_size(name, rows * columns, "fields")
    return Grid.from_frame(name, file.read().to_pandas(strings_to_categorical=True))


def _read_zip(name: str, archive: ZipFile, sheet: str | None) -> list[Grid]:
    members = {
        member.filename: member
        for member in archive.infolist()
        if (path := PurePosixPath(member.filename)).suffix.lower() in _TABLE_SUFFIXES
        and not path.name.startswith((".", "~$"))
    }
    if not members:
        raise NestcountError(f"{name} holds no CSV, xlsx or Parquet file.")
    if sheet is not None and len(_without_notes(members)) > 1:
        chosen, sheet = _choose(name, "file", sheet, members), None
    else:
        chosen = _without_notes(members)
        refuse_whole_pack(name, chosen)
    members = {inner: members[inner] for inner in chosen}
    size = sum(member.file_size for member in members.values())
    check_size(name, size, "bytes")
    grids = []
    for inner, member in members.items():
        with archive.open(member) as stream:
            grids += _read(f"{name} [{inner}]", stream, member.file_size, sheet, unzip=False)
    return grids


def _read_workbook(name: str, stream: IO[bytes], archive: ZipFile, sheet: str | None) -> list[Grid]:
    import openpyxl

    _scan_workbook(name, archive)
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            pages = {page.title: page for page in book.worksheets}
            titles = [title for title, page in pages.items() if page.sheet_state == "visible"]
            if sheet is not None:
                titles = _choose(name, "sheet", sheet, pages)
            return [
                Grid.from_rows(f"{name} [{title}]", _sheet_rows(pages[title])) for title in titles
            ]
    except NestcountError:
        raise
    except Exception as error:  # openpyxl has no error class of its own for a malformed workbook
        raise _damaged(name, error) from error


def _sheet_rows(page: Any) -> Iterator[list[str]]:
    page.reset_dimensions()  # TableBuilder declares only the first few rows
    for row in page.iter_rows():
        yield [_shown(cell) for cell in row]


def _shown(cell: Any) -> str:
    """A format such as 0000 is how a spreadsheet keeps the leading zeros of a numeric code."""
    text = as_text(cell.value)
    if text.isdecimal() and not cell.number_format.strip("0"):
        return text.zfill(len(cell.number_format))
    return text


def _choose(name: str, kind: str, wanted: str, valid: Collection[str]) -> list[str]:
    """The one with this name, or else all that match it as a shell pattern, folders aside."""
    exact = [x for x in valid if fold(wanted) in (fold(x), fold(basename(x)))]
    matching = [x for x in valid if matches(x, wanted) or matches(basename(x), wanted)]
    if not exact and not matching:
        raise NestcountError(f"{name}: {unknown_name(kind, wanted, valid)}")
    return exact or _without_notes(matching)


def _without_notes(names: Collection[str]) -> list[str]:
    """Downloads come with documents about their tables."""
    return [name for name in names if not _NOTES.search(name)] or list(names)


def _scan_text(name: str, stream: IO[bytes], separator: str, sample: str) -> None:
    """Counting separators takes a small fraction of the time that parsing does."""
    # A list has one cell to a row, though its labels may be numbers too.
    is_list = re.search(rf'[{separator}"]count"?[{separator}]*[\r\n]', sample, re.IGNORECASE)
    size = rows = fields = numbers = 0
    for chunk in _chunks(stream):
        ends = chunk.count(b"\n") or chunk.count(b"\r")
        if not ends:
            check_size(name, len(chunk), "bytes in one row", _MOST_LINE_BYTES - 1)
        size += len(chunk)
        check_size(name, size, "bytes")
        codes = np.frombuffer(chunk, np.uint8)
        breaks = codes[:-1] == ord(separator)
        rows += ends
        fields += int(np.count_nonzero(breaks))
        if not is_list:
            digits = (codes[1:] >= ord("0")) & (codes[1:] <= ord("9"))
            numbers += int(np.count_nonzero(breaks & digits))
        check_size(name, max(rows, numbers), "cells")
        check_size(name, rows + fields, "fields")


def _scan_workbook(name: str, archive: ZipFile) -> None:
    size = sum(member.file_size for member in archive.infolist())
    check_size(name, size, "bytes when unpacked", _MOST_WORKBOOK_BYTES)
    cells = 0
    for member in archive.infolist():
        if member.filename.startswith("xl/worksheets/"):
            with archive.open(member) as stream:
                for chunk in _chunks(stream):
                    cells += chunk.count(b"</c>")
                    check_size(name, cells, "cells")


def _chunks(stream: IO[bytes]) -> Iterator[bytes]:
    while chunk := stream.read(_MOST_LINE_BYTES):
        yield chunk
