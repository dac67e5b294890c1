"""A file or frame with a row per area, held as text whatever its format, and its rows' sizes."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nestcount.readers import standards
from nestcount.readers.boundaries import Boundaries
from nestcount.readers.grid import Grid
from nestcount.readers.headings import LAND_USE, spelling
from nestcount.readers.sources import read_grids
from nestcount.readers.words import Kind, as_text, clean, counted, interpret
from nestcount.study.errors import NestcountError, unknown_name

if TYPE_CHECKING:
    from geopandas import GeoSeries

# No thousands separator comes after a lone 0, or before more or fewer than three digits.
_DECIMAL_COMMA = re.compile(r"^-?0,|\d{4},|,(\d{1,2}|\d{4,})$")
_THOUSANDS_POINTS = re.compile(r"-?[1-9]\d{0,2}(\.\d{3})+(,\d+)?")
# Spreadsheets shorten numbers of 11 digits or more, which here can only be codes.
_ROUNDED_CODE = re.compile(r"\d([.,]\d{1,5})?E\+1\d")
TRUTH = {"true": 1, "yes": 1, "y": 1, "1": 1, "false": 0, "no": 0, "n": 0, "0": 0}
# Of an even share. A piece with no addresses may still hold someone.
LEAST_SHARE = 0.002
# The size of a row against one that is zoned for homes: on land that has hardly any, and on other.
_UNINHABITED, _MIXED = 0.02, 0.3
_EMPTY_LAND = "park|water|transport|industr|education"
_HOMES = re.compile(
    r"((n|no|num|number|total|private|residential) (of )?)*"
    r"(dwellings?|address(es)?|households|homes|housing( units)?)( count| points)?( ?\d+)?"
)


class Origin(NamedTuple):
    """A file that joined rows came from, and the number that each had there."""

    file: "AreasFile"
    rows: pd.Series


@dataclass(frozen=True, eq=False)
class AreasFile:
    """`rows` is indexed by row number, with blanks missing. `shapes` loads some rows' geometry.

    `weights` gives each row's size if they differ, and `weighed_by` the column that says so.
    Files that were joined have the `origins` of each column.
    """

    name: str
    rows: pd.DataFrame
    shapes: "Callable[[pd.Index], GeoSeries] | None" = None
    layer: str = ""
    decimal_comma: bool = False
    weights: pd.Series | None = None
    weighed_by: str = ""
    origins: Mapping[str, list[Origin]] = field(default_factory=dict)

    def sizes(self) -> pd.Series:
        index = self.rows.index
        return pd.Series(1.0, index) if self.weights is None else self.weights.loc[index]

    def find(self, *names: str) -> str | None:
        """The first of these columns that the file has, however it is spelt."""
        columns = {spelling(column): column for column in self.rows}
        return next((columns[key] for key in map(spelling, names) if key in columns), None)

    def column(self, name: str) -> str:
        if found := name if name in self.rows else self.find(name):
            return found
        raise NestcountError(f"{self.name}: {unknown_name('column', name, self.rows.columns)}")

    def numbers(self, column: str) -> pd.Series:
        """A column as floats, missing where it is blank. Any other text is refused."""
        kinds, values = self.interpret(column)
        for row in kinds.index[kinds.isin([Kind.TEXT, Kind.UNCLEAR])]:
            raise self.error(row, column, "is not a number. Correct it, or leave the cell empty.")
        return values.where(np.isfinite(values))

    def counts(self, column: str, optional: bool = False) -> NDArray:
        """A column of whole numbers. If they are `optional`, a blank is NaN."""
        kinds, values = self.interpret(column)
        whole = (kinds == Kind.NUMBER) & values.between(0, 2**31 - 1) & (values % 1 == 0)
        whole &= ~self.rows[column].fillna("").str.fullmatch(r"[1-9]\d{0,2}\.000")
        for row in kinds.index[~(whole | (optional & kinds.isin([Kind.BLANK, Kind.ABSENT])))]:
            ending = "or leave it empty" if optional else "0 or more, in digits"
            raise self.error(row, column, f"is not a count. Write a whole number, {ending}.")
        return values.to_numpy(float)

    def interpret(self, column: str) -> tuple[pd.Series, pd.Series]:
        """The kind of each cell in a column, and its value if it is a number."""
        codes, words = pd.factorize(self.rows[column].fillna(""))
        source = self.origins[column][0].file if column in self.origins else self
        comma = source.decimal_comma or any(map(_DECIMAL_COMMA.search, words))
        dotted = [word for word in words if "." in word]
        if dotted and all(map(_THOUSANDS_POINTS.fullmatch, dotted)) and source._shows_commas():
            words = [word.replace(".", "") for word in words]
        # Unlike a count, a measurement may well be written 1.000.
        cells = np.array([interpret(word.removesuffix(".000"), comma) for word in words])[codes]
        return pd.Series(cells[:, 0], self.rows.index), pd.Series(cells[:, 1], self.rows.index)

    def _shows_commas(self) -> bool:
        """Whether some number has a decimal comma, so that a point must group thousands."""
        words = (word for column in self.rows for word in self.rows[column].dropna().unique())
        numbers = (word for word in words if re.fullmatch(r"-?[\d.]+,\d+", word))
        return any(map(_DECIMAL_COMMA.search, numbers))

    def error(self, row: int, column: str, cause: str) -> NestcountError:
        value = self.rows[column].fillna("")[row]
        return NestcountError(f"{self.at(row, column)}: {value!r} in column {column!r} {cause}")

    def at(self, row: int, column: str) -> str:
        for file, rows in self.origins.get(column, ()):
            if row in rows:
                return file.at(rows[row], column)
        return f"{self.name}, row {row}"

    def select(self, where: Mapping[str, str]) -> "AreasFile":
        """The rows whose columns have these values, as text, as numbers or as truth values."""
        rows = self.rows
        for name, value in where.items():
            column = self.rows[self.column(name)]
            words = column.dropna().unique()
            wanted = [value] if value in words else [x for x in words if _same_value(x, value)]
            rows = rows[column[rows.index].isin(wanted)]
        if rows.empty:
            asked = " and ".join(f"{column} = {value!r}" for column, value in where.items())
            raise NestcountError(f"{self.name} has no areas{f' with {asked}' if where else ''}.")
        return replace(self, rows=rows)


def read_areas(
    source: Path | pd.DataFrame, where: Mapping[str, str] | None = None, name: str = ""
) -> AreasFile:
    """Read the rows that have the values in `where`, for those of its columns that the file has."""
    where = where or {}
    file = (
        _from_frame(name or "The areas frame", source)
        if isinstance(source, pd.DataFrame)
        else _from_path(Path(source), where)
    )
    return file.select({column: value for column, value in where.items() if file.find(column)})


def _same_value(word: str, wanted: str) -> bool:
    if word.casefold() in TRUTH and wanted.casefold() in TRUTH:
        return TRUTH[word.casefold()] == TRUTH[wanted.casefold()]
    return interpret(word, False)[1] == interpret(wanted, False)[1] > -np.inf


def _from_path(path: Path, where: Mapping[str, str]) -> AreasFile:
    if not path.is_file():
        raise NestcountError(f"Cannot read {path}: there is no such file.")
    if boundaries := Boundaries.find(path):
        return _from_boundaries(boundaries, where)
    if path.suffix.lower().endswith("parquet"):
        return _from_parquet(path)
    return _from_grid(max(read_grids(path, None), key=len))


def _from_parquet(path: Path) -> AreasFile:
    import geopandas as gpd
    import pyarrow.parquet
    from shapely.errors import ShapelyError

    try:
        spatial = b"geo" in (pyarrow.parquet.read_schema(path).metadata or {})
        return _from_frame(str(path), (gpd if spatial else pd).read_parquet(path))
    except (OSError, ValueError, EOFError, ShapelyError) as error:
        raise NestcountError(f"{path} is damaged or cut short ({error}).") from error


def _from_boundaries(boundaries: Boundaries, where: Mapping[str, str]) -> AreasFile:
    name = str(boundaries.path)
    header = AreasFile(name, pd.DataFrame(columns=boundaries.columns))
    known = {header.column(name): value for name, value in where.items() if header.find(name)}
    rows = _as_text(boundaries.attributes(known))
    return AreasFile(name, rows, lambda x: boundaries.shapes(x).set_axis(x), boundaries.layer)


def _from_frame(name: str, frame: pd.DataFrame) -> AreasFile:
    """Rows are numbered as in a CSV of the frame: the header is row 1."""
    frame = frame.reset_index(drop=all(n is None or n in frame for n in frame.index.names))
    frame = frame.set_axis(frame.index + 2)
    refuse_repeated_columns(name, frame.columns.astype(str))
    attributes = _as_text(pd.DataFrame(frame).loc[:, frame.dtypes != "geometry"])
    if getattr(frame, "active_geometry_name", None) in frame:
        return AreasFile(name, attributes, frame.geometry.loc.__getitem__)
    return AreasFile(name, attributes)


def _from_grid(grid: Grid) -> AreasFile:
    """The header is the first row that is as full as most, which passes over any title."""
    if not len(grid):
        raise NestcountError(f"{grid.name} is empty.")
    filled = (grid.codes > 0).sum(axis=1)
    header = int((filled >= np.median(filled)).argmax())
    columns = grid.filled(header)
    names = pd.Index(grid.words[grid.codes[header, columns]])
    refuse_repeated_columns(grid.name, names)
    for row in np.flatnonzero(grid.reach[header:] > grid.reach[header]):
        raise grid.error(header + int(row), "there are more cells than the header has names.")
    rounded = np.array([bool(_ROUNDED_CODE.fullmatch(word)) for word in grid.words])
    for row, column in np.argwhere(rounded[grid.codes]):
        raise grid.error(
            row,
            f"{grid.words[grid.codes[row, column]]!r} is in scientific notation: a spreadsheet has "
            "rounded a code. Use the original file, or save the ids as text.",
        )
    spoilt = np.array(["\ufffd" in word for word in grid.words])[grid.codes].any(axis=1)
    for row in header + np.flatnonzero((spoilt & (filled > 1))[header:]):
        raise grid.error(int(row), 'the row is not UTF-8 text. Save the file as "CSV UTF-8".')
    words = np.array([None, *grid.words[1:]], dtype=object)[grid.codes[header + 1 :, columns]]
    rows = pd.DataFrame(words, grid.lines[header + 1 :], names, dtype=object)
    return AreasFile(grid.name, rows, decimal_comma=grid.decimal_comma)


def _as_text(frame: pd.DataFrame) -> pd.DataFrame:
    columns = {}
    for name, column in frame.items():
        codes, values = pd.factorize(
            column.map(as_text, na_action="ignore") if column.dtype == object else column
        )
        words = [clean(as_text(value)) or None for value in values]
        columns[str(name)] = np.array([*words, None], dtype=object)[codes]
    return pd.DataFrame(columns, frame.index, dtype=object)


def refuse_repeated_columns(name: str, columns: pd.Index) -> None:
    for column in columns[columns.duplicated()]:
        raise NestcountError(f"{name} has two columns called {column!r}. Rename one of them.")


def weighed(file: AreasFile) -> AreasFile:
    """The file with each row's size from its dwellings, addresses or land use, if it has any."""
    for column in (x for x in file.rows if _HOMES.fullmatch(spelling(x))):
        with suppress(NestcountError):
            sizes = file.numbers(column)
            if sizes.min() >= 0 and sizes.sum() > 0:
                return replace(file, weights=sizes, weighed_by=column)
    if (homes := read_residential(file)) is None:
        return file
    column = file.find("residential", LAND_USE) or ""
    empty = file.rows[column].fillna("").str.contains(_EMPTY_LAND, case=False)
    sizes = homes.clip(lower=np.where(empty, _UNINHABITED, _MIXED))
    return replace(file, weights=sizes, weighed_by=column)


def weighed_by(file: AreasFile, name: str) -> AreasFile:
    """The file with each row's size from the column that the user named."""
    column = file.column(name)
    weights = file.numbers(column)
    for row in weights.index[weights < 0]:
        raise file.error(row, column, "is negative, so it cannot be a weight.")
    if not weights.sum() > 0:
        raise file.error(weights.index[0], column, "is no weight, and nor is any other there.")
    return replace(file, weights=weights, weighed_by=column)


def read_residential(file: AreasFile) -> pd.Series | None:
    """1 for each row zoned for homes, by a `residential` or a land use column."""
    if column := file.find("residential"):
        flags = file.rows[column].fillna("no").str.casefold().map(TRUTH)
        for row in flags.index[flags.isna()]:
            raise file.error(row, column, "is not true or false. Correct it, or rename the column.")
        return flags.astype(float)
    if column := file.find(LAND_USE):
        homes = file.rows[column].fillna("").str.casefold() == "residential"
        return homes.astype(float) if homes.any() else None
    return None


def row_sizes(
    file: AreasFile, weight: str | None, units: pd.Series, in_pieces: bool, notes: list[str]
) -> pd.Series:
    """The size of each of the study's rows. `weight` is the column that the user named."""
    sizes = file.sizes()
    if weight is None:
        if in_pieces:
            size = f"by its {file.weighed_by!r}" if file.weighed_by else "the same"
            notes.append(
                f"With no --weight, each row of {file.name} weighs {size} as a guide to how an "
                "area's records divide."
            )
        return sizes.fillna(0)
    official = standards.level_columns(file.rows.columns)
    if standards.is_published_count(weight) and units.name in official and units.is_unique:
        raise NestcountError(
            f"{weight!r} in {file.name} cannot be the weight beside a table of the same areas: it "
            "is the same perturbed number as the census's total, which would then count twice."
        )
    if not sizes.sum() > 0:
        raise NestcountError(f"{file.name}: the weight {weight!r} is 0 or empty in this region.")
    if missing := sizes.isna().sum():
        notes.append(f"The weight {weight!r} is missing, and so 0, in {counted(missing, 'row')}.")
    return sizes.fillna(0)


def shares(weights: pd.Series, parents: pd.Series) -> pd.Series:
    """Each unit's part of its parent. Where nothing has weight, the parts are even."""
    groups = weights.groupby(parents)
    even = 1 / groups.transform("size")
    parts = (weights / groups.transform("sum")).fillna(even).clip(lower=LEAST_SHARE * even)
    return parts / parts.groupby(parents).transform("sum")


def log_sizes(weights: pd.Series) -> pd.Series:
    """A weight of 0 counts as half the smallest other."""
    return np.log(weights.clip(lower=weights[weights > 0].min() / 2))
