"""Users' cases and standards, as files, frames or mappings, matched to regions and categories."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nestcount.readers.words import fold, is_total, some
from nestcount.results.region_choice import read_file
from nestcount.results.regions import Regions, marks
from nestcount.results.selection import (
    CategoryNames,
    Groups,
    Names,
    as_lookup,
    level_of,
    respelt,
    time_number,
)
from nestcount.store.posterior import Posterior
from nestcount.study.areas import Areas
from nestcount.study.errors import NestcountError
from nestcount.study.queries import TOTAL, Queries
from nestcount.study.variables import SEPARATOR, TIME

if TYPE_CHECKING:
    from nestcount.assembly.geography.areas_file import AreasFile

Numbers: TypeAlias = str | Path | Mapping | pd.Series | pd.DataFrame
GroupsByName: TypeAlias = Mapping[str, Names] | None

_THOUSANDS_OR_PART = r"[1-9]\d{0,2}\.\d{3}"


@dataclass(frozen=True, eq=False)
class Cases:
    """`counts[area, label]` at one time, for every one of the `areas` that they were counted in.

    A count is NaN if it is unknown, and 0 if it is not among the `listed` pairs of an area and a
    label. `labels` is None if the cases have no categories. `gather[region, area]` adds the counts
    up to `regions`, which are those asked for. `names` finds categories at the cases' time.
    """

    areas: Regions
    labels: Groups | None
    counts: NDArray
    listed: NDArray
    regions: Regions
    gather: csr_array
    names: CategoryNames

    @property
    def strata(self) -> Groups:
        """The labels, which must not overlap, or else the total."""
        strata = self.labels or self.names.groups(TOTAL)
        require_apart(self.names.queries, strata, "the cases")
        return strata


def read_cases(
    posterior: Posterior, source: Numbers, regions: Regions | None, categories: GroupsByName = None
) -> list[Cases]:
    """The cases of each time that they list."""
    areas, queries = posterior.tables.areas, posterior.tables.queries
    rows = _rows(source, queries)
    ids = rows.index.rename(_only_level(rows["level"])) if "level" in rows else rows.index
    if regions is None or not ids.isin(regions.ids).all():
        ids = respelt(areas, ids)
    if regions is not None and len(ids) and _are_regions(areas, regions, ids):
        own = regions
    else:
        own = Regions.of_level(areas, level_of(areas, ids, "cases"))
    regions = regions or own
    gather, found = _gather(areas, own, regions), []
    for time, part in _by_time(rows.set_axis(ids), queries):
        names = CategoryNames(posterior, categories, time)
        labels, label = None, np.zeros(len(part), int)
        if "category" in part:
            labels, label = _named_groups(names, part["category"])
        listed = np.column_stack([own.rows(part.index), label])
        for row in np.flatnonzero(pd.DataFrame(listed).duplicated()):
            within = f" for {labels.names[label[row]]!r}" if labels else ""
            raise NestcountError(
                f"The cases list {part.index[row]!r} more than once{within}. Add its rows up first."
            )
        counts = np.zeros((len(own.ids), label.max() + 1))
        message = "The cases in {!r} are {}, which is not a count."
        counts[*listed.T] = _numbers(part["cases"], message)
        found.append(Cases(own, labels, counts, listed, regions, gather, names))
    return found


def read_weights(names: CategoryNames, source: Numbers, what: str) -> tuple[Groups, NDArray]:
    """A number for each of some categories, which must not overlap."""
    if isinstance(source, str | Path):
        file = read_file(source)
        column = file.find("weight", "rate") or file.rows.columns[-1]
        source = file.rows.assign(**{column: _counts(file, column)})
        others = [name for name in file.rows if name != column]
        variables = [file.find(one.name) for one in names.queries.variables if one.name != TIME]
        label = file.find("category") or next(iter(others), column)
        labels = [x for x in variables if x in others] or [label]
        labels = others if source.dropna(how="all").duplicated(labels).any() else labels
        source = source.dropna(how="all").set_index(labels)[column]
    if not isinstance(source, pd.DataFrame) and (keyed := pd.Series(source)).index.nlevels > 1:
        source = keyed.set_axis([SEPARATOR.join(map(str, key)) for key in keyed.index])
    series = as_lookup(source, what)
    if series.empty:
        raise NestcountError(f"The {what} is empty.")
    # A table of weights may end with their sum.
    series = series if len(series) < 3 else series[[not is_total(str(x)) for x in series.index]]
    message = f"The {what} gives {{!r}} {{}}, which is not a number from 0 up."
    numbers = _numbers(series.astype(object).fillna("nothing"), message)
    if not numbers.any():
        raise NestcountError(f"The {what} is 0 for every category.")
    named = what != "standard" or all(map(names.knows, series.index)) or series.index.has_duplicates
    if not named and (members := _regrouped(list(map(str, series.index)), names)):
        keys = [" + ".join(own) for own in members]
        groups = names.groups(dict(zip(keys, members, strict=True)))
        numbers = np.bincount(pd.Series(keys).factorize()[0], numbers)
        number = np.arange(len(numbers))
    else:
        groups, number = _named_groups(names, series.index.to_series())
    require_apart(names.queries, groups.take(number), f"the {what}")
    return groups, numbers


def _regrouped(labels: list[str], names: CategoryNames) -> list[list[str]]:
    """Each of a standard's labels as the fit's, where its bands, alone or by sex, are others."""
    queries, parts = names.queries, [label.split(SEPARATOR) for label in labels]
    choices = [*(one.values for one in queries.variables), queries.names[len(queries.categories) :]]
    for at, values in product(range(min(map(len, parts))), choices):
        if bands := _shared_bands(list(dict.fromkeys(own[at] for own in parts)), values):
            return [
                [SEPARATOR.join([y, *x[:at], *x[at + 1 :]]) for y in bands[x[at]]] for x in parts
            ]
    if all(re.search(r"\d", label) for label in labels):
        raise NestcountError(
            f"The standard's bands ({some(labels)}) do not line up with the fit's. They may be "
            "finer or broader, but must cover the same range, and may not straddle one."
        )
    return []


def _shared_bands(labels: list[str], values: Sequence[str]) -> dict[str, list[str]]:
    """For each of a standard's bands, the values that hold it or that it holds.

    There are none unless every label is matched, and no two bands straddle each other.
    """
    from nestcount.assembly.labels.terms import find_band, settled  # Slow to import.

    def series(texts: Sequence[str]) -> list[tuple[float, float, int]]:
        found = {n: x.band for n, text in enumerate(texts) if (x := find_band(fold(text)))}
        bands = settled(list(found.values()))
        return sorted((x.start, x.stop, n) for n, x in zip(found, bands, strict=True))

    theirs, ours, shared = series(labels), series(values), dict[str, list[str]]()
    edges = [{edge for band in side for edge in band[:2]} for side in (theirs, ours)]
    for start, stop in pairwise(sorted(edges[0] & edges[1])):
        sides = [[x for x in side if start <= x[0] and x[1] <= stop] for side in (theirs, ours)]
        tiled = all([start, *(x[1] for x in own)] == [*(x[0] for x in own), stop] for own in sides)
        if tiled and min(map(len, sides)) == 1:
            shared |= {labels[x[2]]: [values[y[2]] for y in sides[1]] for x in sides[0]}
    return shared if len(shared) == len(labels) else {}


def require_apart(queries: Queries, groups: Groups, what: str) -> None:
    for category in np.flatnonzero(groups.matrix.sum(axis=0) > 1):
        first, second = np.flatnonzero(groups.matrix[:, category])[:2]
        raise NestcountError(
            f"In {what}, {groups.names[first]!r} and {groups.names[second]!r} both count "
            f"{queries.names[category]!r}. Keep categories that do not overlap."
        )


def require_positive(per: float) -> None:
    if not 0 < per < np.inf:
        raise NestcountError(f"A rate cannot be per {per}. Give a number above 0, such as 1000.")


def _named_groups(names: CategoryNames, labels: pd.Series) -> tuple[Groups, NDArray]:
    """The distinct groups that labels name, and each label's number."""
    try:
        spellings = {label: names.spelling(label) for label in labels.unique()}
    except NestcountError as error:
        raise NestcountError(
            f"{error} To use a band that the tables lack, define it as a group of their categories."
        ) from None
    number, distinct = pd.factorize(labels.map(spellings))
    return names.groups(list(distinct)), number


def _by_time(rows: pd.DataFrame, queries: Queries) -> list[tuple[str | None, pd.DataFrame]]:
    if queries.time is None:
        return [(None, rows)]
    if TIME not in rows:
        parts = rows.get("category", rows["cases"]).astype(str).str.partition(SEPARATOR)
        if "category" not in rows or not parts[0].isin(queries.time.values).all():
            raise NestcountError(
                f"The fit has the times {some(queries.time.values)}, which are never added "
                "together. Give the cases a column called time."
            )
        rows = rows.assign(
            time=parts[0].to_numpy(), category=parts[2].replace("", TOTAL).to_numpy()
        )
    numbers = rows[TIME].map({time: time_number(queries, time) for time in rows[TIME].unique()})
    return [
        (queries.time.values[number], part) for number, part in rows.groupby(numbers.to_numpy())
    ]


def _are_regions(areas: Areas, regions: Regions, ids: pd.Index) -> bool:
    """Whether ids are meant as the regions, and not as the areas of a level to add up."""
    found = ids.isin(regions.ids).sum()
    rivals = [level for level in areas.levels if level.ids is not regions.ids]
    named = [level for level in rivals if level.name == ids.name != regions.name]
    if any(ids.isin(level.ids).all() for level in named):
        return False
    return all(ids.isin(level.ids).sum() <= found for level in rivals)


def _rows(source: Numbers, queries: Queries) -> pd.DataFrame:
    """The column `cases`, and any `category`, `level` and `time`, indexed by area."""
    if isinstance(source, str | Path):
        file = read_file(source)
        column = file.find("cases") or file.rows.columns[-1]
        for row in file.rows.index[file.rows[column].fillna("").str.fullmatch(_THOUSANDS_OR_PART)]:
            raise file.error(row, column, "may be thousands or a fraction. Remove any separator.")
        source = file.rows.assign(**{column: _counts(file, column)}).dropna(how="all")
    elif not isinstance(source, pd.DataFrame):
        source = pd.Series(source)
    if source.index.nlevels > 1:
        source = source.reset_index()
    if isinstance(source, pd.Series) or source.shape[1] == 1:
        return as_lookup(source, "cases").to_frame("cases")
    frame = _with_roles(source.dropna(how="all"), queries)
    if "category" in frame and frame.columns[0] == "category" and frame.index.name:
        frame = frame.reset_index()
    roles = {fold(str(name)): name for name in frame}
    known = ("level", "category", TIME) if queries.time else ("level", "category")
    extra = {role: roles[role] for role in known if role in roles}
    if {"area", "cases"} <= set(roles) and (set(extra) - {TIME} or frame.shape[1] == 2):
        area, count = roles["area"], roles["cases"]
    else:
        rest = [name for name in frame if name not in extra.values()]
        count = roles.get("cases", rest[-1])
        area, *others = [name for name in rest if name != count] or [None]
        wordy = others and pd.to_numeric(frame[count], errors="coerce").isna().all()
        if area is None or wordy or len(others) > ("category" not in extra):
            raise NestcountError(
                "Give the cases as two columns, the ids and then the cases, or as three: area, "
                "category and cases."
            )
        extra |= {"category": others[0]} if others else {}
    for role, name in [("area", area), *extra.items()]:
        if frame[name].isna().any():
            cells = frame[frame[name].isna()].iloc[0].dropna()
            raise NestcountError(
                f"Some cases have no {role}, as in the row {some(cells)}. Fill it in, or remove it."
            )
    cases = as_lookup(frame[[area, count]], "cases").to_frame("cases")
    return cases.assign(**{role: frame[name].to_numpy() for role, name in extra.items()})


def _with_roles(frame: pd.DataFrame, queries: Queries) -> pd.DataFrame:
    """Name the column that lists the fit's times, and join its variables' columns as a category."""
    variables = {fold(one.name) for one in queries.variables} - {TIME}
    if queries.time:
        text = frame.convert_dtypes().astype(str)
        dated = [x for x in frame if fold(str(x)) in (TIME, "year", "date", "period")]
        dated += [x for x in frame.columns[:-1] if text[x].isin(queries.time.values).all()]
        for name in dated[:1]:
            frame = frame.rename(columns={name: TIME}).assign(time=text[name])
    if len(columns := [name for name in frame if fold(str(name)) in variables]) < 2:
        return frame
    first, *others = (frame[name].astype("string") for name in columns)
    frame = frame.drop(columns=columns)
    frame.insert(1, "category", first.str.cat(others, sep=SEPARATOR))
    return frame


def _counts(file: "AreasFile", column: str) -> pd.Series:
    """A hidden count, such as <5, is refused: as unknown it would drop the lowest rates."""
    numbers = file.interpret(column)[1]
    for row in numbers.index[np.isinf(numbers)]:
        raise file.error(row, column, "is not a number. Correct it, or leave the cell empty.")
    return file.numbers(column)


def _only_level(levels: pd.Series) -> str:
    if levels.nunique() > 1:
        raise NestcountError("The cases are for areas of several levels. Keep those of one.")
    return str(levels.iloc[0]) if len(levels) else TOTAL


def _numbers(values: pd.Series, message: str) -> NDArray:
    """As floats, with NaN where none was given."""
    numbers = pd.to_numeric(values.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
    wrong = values.notna().to_numpy() & ~(np.isfinite(numbers) & (numbers >= 0))
    for key, value in values[wrong].items():
        raise NestcountError(message.format(key, value))
    return numbers


def _gather(areas: Areas, own: Regions, regions: Regions) -> csr_array:
    size = len(regions.ids), len(own.ids)
    if own is regions:
        return marks(np.arange(size[0]), np.arange(size[0]), size)
    units, finest = areas.levels[own.level].members, regions.finest(areas)
    held = (finest @ units.T).tocoo()
    region, area = held.coords
    for pair in np.flatnonzero(held.data < np.diff(units.indptr)[area] - 1e-6):
        raise NestcountError(
            f"Only part of {own.name} {own.ids[area[pair]]!r} lies in {regions.name} "
            f"{regions.ids[region[pair]]!r}, and cases are not divided. Count them by "
            f"{regions.name}, or by areas that nest in it."
        )
    for row in np.flatnonzero(held.sum(axis=1) < finest.sum(axis=1) - 1e-6):
        raise NestcountError(
            f"Part of {regions.name} {regions.ids[row]!r} lies in no {own.name}, so its cases are "
            f"not known. Count them by {regions.name}, or leave that region out."
        )
    return marks(region, area, size)
