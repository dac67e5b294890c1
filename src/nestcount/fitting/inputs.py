"""The forms in which users may give their input, turned into the ones that assembly takes."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from nestcount.study.errors import NestcountError

if TYPE_CHECKING:
    from nestcount.study.tables import Study

Names: TypeAlias = str | Sequence[str]
Pairs: TypeAlias = Mapping[Any, Any] | Names
Source: TypeAlias = str | Path | pd.DataFrame
Sources: TypeAlias = Source | Sequence[Source]
Times: TypeAlias = str | int | Sequence[str | int] | Mapping[Any, str | int]

_PAIRS = {
    "where": "COLUMN=VALUE",
    "classes": "NAME=FILE",
    "origin": "FILE=SIDE",
    "column": "NAME=ROLE",
}


def assembler(
    function: Callable[..., "Study"], tables: Sources, **options: Any
) -> Callable[[], "Study"]:
    """`function`, ready to call with those of the options that it takes and are not None."""
    sources = _sources(tables)
    plain: dict[str, Callable[[Any], Any]] = {
        **{name: partial(pairs, option=name) for name in _PAIRS},
        **dict.fromkeys(["covariates", "keep", "drop"], names),
        **dict.fromkeys(["categories", "bounds"], source),
        "areas": _sources,
        "time": partial(_times, tables=sources),
        "population": _population,
    }
    taken = {*signature(function).parameters, *plain}
    given = {name: value for name, value in options.items() if name in taken and value is not None}
    given |= {name: plain[name](given[name]) for name in plain if name in given}
    if "classes" in given:
        given["class_tables"] = {name: source(x) for name, x in given.pop("classes").items()}
    return partial(function, sources, **given)


def names(given: Names) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def pairs(given: Pairs, option: str) -> Mapping[Any, Any]:
    """A dict, or texts as they are typed after the option."""
    if isinstance(given, Mapping):
        return given
    found = {}
    for text in names(given):
        # A role has no = of its own, and a heading may.
        split = text.rpartition if option == "column" else text.partition
        name, _, value = (part.strip() for part in split("="))
        if not (name and value) or name in found:
            form = f"--{option} {_PAIRS[option]}"
            raise NestcountError(f"Cannot use {text!r}. Write {form}, once for each name.")
        found[name] = value
    return found


def source(given: Source) -> Path | pd.DataFrame:
    try:
        return given if isinstance(given, pd.DataFrame) else Path(given)
    except TypeError:
        raise NestcountError(f"Give a file or a DataFrame, not {type(given).__name__}.") from None


def _sources(given: Sources) -> list[Path | pd.DataFrame]:
    several = pd.api.types.is_list_like(given) and not isinstance(given, pd.DataFrame | Mapping)
    return list(map(source, given if several else [given]))  # type: ignore[arg-type, list-item]


def _times(given: Any, tables: Sequence[Path | pd.DataFrame]) -> list[str]:
    """A dict dates tables by their names or their positions."""
    if not isinstance(given, Mapping):
        return [str(time) for time in (given if pd.api.types.is_list_like(given) else [given])]
    named = {n: x if isinstance(x, Path) else f"Table {n + 1}" for n, x in enumerate(tables)}
    return [f"{named.get(table, table)}={time}" for table, time in given.items()]


def _population(given: Any) -> "Path | pd.DataFrame | Study":
    from nestcount.fitting.population import population_source
    from nestcount.results.stored_fit import StoredFit

    found = given._posterior.path if isinstance(given, StoredFit) else source(given)
    return population_source(found) if isinstance(found, Path) else found
