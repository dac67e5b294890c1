"""Every answer of a result as a file, from options that need no Python."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from nestcount.results.cases import read_cases
from nestcount.results.estimates import cell_labels, with_names, without_unpublished_times
from nestcount.results.regions import Regions
from nestcount.results.result import Result, require_table_suffix
from nestcount.results.selection import CategoryNames, Groups, choose_groups
from nestcount.store.table_files import write_table
from nestcount.study.draws import add_groups
from nestcount.study.errors import NestcountError, NestcountWarning, unknown_name
from nestcount.study.queries import TOTAL
from nestcount.study.variables import SEPARATOR

_PLACES = ("by", "regions")
_CELLS = (*_PLACES, "categories", "variables")
_RATES = (*_PLACES, "categories", "unlisted")
# For each thing to export, the options that it needs and the others that it takes.
OPTIONS = {
    "estimates": ((), _CELLS),
    "whole_numbers": ((), _CELLS),
    "draws": ((), (*_CELLS, "max_draws")),
    "effects": ((), ()),
    "risk": ((), (*_PLACES, "variables", "per", "standard")),
    "change": ((), (*_PLACES, "variables", "start", "end", "of")),
    "rates": (("cases",), (*_RATES, "per", "threshold", "case_variation")),
    "standardised_ratio": (("cases",), (*_RATES, "reference")),
    "standardised_rate": (("cases", "standard"), (*_RATES, "per")),
    "bounds": (("cases",), ("by", "categories")),
}
_FLAGS = {"categories": "category", "variables": "variable"}


def export_fit(result: Result, path: Path, what: str = "estimates", **given: Any) -> list[str]:
    """Write one of `OPTIONS`, and return the notes to show. `NAME=A+B` is a group of categories."""
    what = what.lower().replace("-", "_")
    options = {name: value for name, value in given.items() if value not in (None, (), [])}
    _check(what, options)
    if what != "draws":
        require_table_suffix(path)
    if "regions" in options:
        options["by"] = options.pop("regions")
    if "categories" in options:
        options["categories"] = _groups(CategoryNames(result._posterior), options["categories"])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", NestcountWarning)
        if what == "draws":
            result.export_draws(path, **options)
        elif what == "bounds":
            write_table(_bounds(result, **options), path)
        else:
            result.export(path, _frame(result, what, options))
    return list(dict.fromkeys(str(x.message) for x in caught if x.category is NestcountWarning))


def _check(what: str, options: dict[str, Any]) -> None:
    if what not in OPTIONS:
        raise unknown_name("thing to export", what, OPTIONS)
    needed, taken = OPTIONS[what]
    for name in needed:
        if name not in options:
            raise NestcountError(f"--what {what} needs --{name} FILE.")
    for name in sorted(set(options) - {*needed, *taken}):
        uses = [each for each, names in OPTIONS.items() if name in names[0] + names[1]]
        raise NestcountError(
            f"--{_FLAGS.get(name, name).replace('_', '-')} does not apply to {what}. It goes with "
            f"--what {' or '.join(uses)}."
        )
    if "by" in options and "regions" in options:
        raise NestcountError("Give either --by or --regions, not both.")


def _frame(result: Result, what: str, options: dict[str, Any]) -> pd.DataFrame:
    if what == "whole_numbers":
        return _whole_number_rows(result, **options)
    if what == "rates" and (groups := options.pop("categories", None)):
        options["category"] = [name for members in groups.values() for name in members]
    if what == "change":
        times = result.variables.get("time", [""])
        options = {"start": times[0], "end": times[-1]} | options
    return getattr(result, what)(**options)


def _whole_number_rows(
    result: Result, by: Any = None, categories: Any = None, variables: Any = None
) -> pd.DataFrame:
    """The table of whole numbers, with a row for each cell of some regions or of every level."""
    tables, groups = result._tables, choose_groups(result._posterior, categories, variables)
    regions = None if by is None else result._regions(by)
    if regions is not None and regions.pieces is not None:
        raise NestcountError(
            "Whole numbers are given for whole areas, and these regions divide some. Export their "
            "estimates, or give each area to one region."
        )
    counts, frames = add_groups(result.whole_numbers().to_numpy(), csr_array(groups.matrix)), []
    for each in [regions] if regions else Regions.of_levels(tables.areas)[:-1]:
        frame = cell_labels(each, groups)
        frame["count"] = (each.finest(tables.areas) @ counts).astype(np.int64).ravel()
        frame = with_names(frame, tables.areas, each.names)
        if categories is None:
            frame = without_unpublished_times(frame, tables, each, groups)
        frames.append(frame)
    return result._tagged(pd.concat(frames, ignore_index=True), regions)


def _bounds(result: Result, cases: Path, by: Any = None, categories: Any = None) -> pd.DataFrame:
    """The file for `--bounds` which says that each case is a different record."""
    named = [name for members in (categories or {}).values() for name in members]
    frames = []
    for own in read_cases(result._posterior, cases, result._regions(by) if by else None):
        if named and (own.labels or len(named) > 1):
            raise NestcountError(
                "Bounds take their categories from the cases, or from one --category."
            )
        labels, matrix = own.labels or own.names.groups(named or TOTAL)
        dated = own.names.time + SEPARATOR + labels if own.names.time else labels
        frame = cell_labels(own.areas, Groups(dated, matrix))
        frames.append(frame.assign(at_least=np.ceil(own.counts.ravel()), at_most=np.nan))
    return pd.concat(frames).query("at_least > 0")


def _groups(names: CategoryNames, texts: Sequence[str]) -> dict[str, list[str]]:
    """Labels may hold = and + themselves, as 85+ does, so the study's own are looked for first."""
    groups = {}
    for text in texts:
        name, equals, members = text.partition("=")
        if not equals or names.knows(text):
            groups[names.spelling(text)] = [names.spelling(text)]
        else:
            groups[name.strip()] = _members(names, members.split("+"))
    return groups


def _members(names: CategoryNames, parts: list[str]) -> list[str]:
    if not parts:
        return []
    longest = range(len(parts), 1, -1)
    stop = next((n for n in longest if names.knows("+".join(parts[:n]))), 1)
    return [names.spelling("+".join(parts[:stop])), *_members(names, parts[stop:])]
