"""Noise laws as users type them, such as `gaussian:3;tract/*=gaussian:1;*/Total=exact`."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from nestcount.noise import mechanisms
from nestcount.noise.families import ABS_FAMILY
from nestcount.noise.law import Law
from nestcount.noise.scheme import Noise
from nestcount.study.errors import NestcountError, unknown_name
from nestcount.study.tables import HIDDEN

# Record-level noise, which only mocks can have, since it is no law.
RECORD = "record"
_BUILDERS: dict[str, Callable[..., Law]] = {
    "abs": lambda: ABS_FAMILY.typical_law("abs"),
    "abs_2011": lambda: replace(ABS_FAMILY.typical_law("abs_2011"), additive=True),
    "learn": lambda: ABS_FAMILY.typical_law("learn"),
    "minimal": mechanisms.minimal,
    "cellkey": mechanisms.cell_key,
    "ptable": mechanisms.ptable,
    "round": mechanisms.random_rounding,
    "nearest": mechanisms.nearest,
    "statsnz": mechanisms.stats_nz,
    "statcan": mechanisms.statistics_canada,
    "statcan_sample": mechanisms.statistics_canada_sample,
    "gaussian": mechanisms.discrete_gaussian,
    "geometric": mechanisms.two_sided_geometric,
    "threshold": mechanisms.threshold,
    "exact": mechanisms.exact,
}
_TRUTH = {"true": True, "t": True, "yes": True, "1": True}
_TRUTH |= {"false": False, "f": False, "no": False, "0": False}
# For each type of argument, how a message shows it and how it is read.
_READERS: dict[type, tuple[str, Callable[[str], object]]] = {
    int: ("INTEGER", int),
    float: ("NUMBER", float),
    bool: ("true|false", lambda text: _TRUTH[text.strip().lower()]),
}


def parse_noise(text: str) -> Noise:
    """A law, then any overrides, each `;LEVEL/CATEGORY=LAW` with `*` for any.

    Before it all, `keyed:` changes no fit, but makes mocks with true record keys. `independent:`
    gives every cell noise of its own, in mocks and in fits.
    """
    prefix, _, plain = text.partition(":")
    prefix = prefix.strip().lower()
    first, *rest = (plain if prefix in ("keyed", "independent") else text).strip(" ;").split(";")
    overrides = {}
    for part in rest:
        level, slash, remainder = part.partition("/")
        query, equals, law_text = remainder.partition("=")
        if not (slash and equals):
            raise NestcountError(f"Write the noise override {part!r} as LEVEL/CATEGORY=LAW.")
        law = parse_law(law_text)
        if law.name == "learn":
            raise NestcountError("Only the first law can be learned, not an override.")
        overrides[_name_or_any(level), _name_or_any(query)] = law
    default = parse_law(first)
    if prefix == "keyed" and not default.keyed:
        raise NestcountError(f"The law {default.name} uses no record keys. Leave out 'keyed:'.")
    if prefix == "independent":
        default = replace(default, keyed=False)
        overrides = {cells: replace(law, keyed=False) for cells, law in overrides.items()}
    return Noise(default, overrides, default.name == "learn", record_keys=prefix == "keyed")


def for_levels(text: str, levels: Collection[str]) -> str:
    """A law's text without the overrides for any other level."""
    first, *rest = text.strip(" ;").split(";")
    return ";".join([first, *(x for x in rest if x.partition("/")[0].strip() in ("*", *levels))])


def parse_law(text: str) -> Law:
    """`NAME` or `NAME:ARGUMENTS`, with arguments by position or name, between commas."""
    name, _, arguments = (part.strip() for part in text.partition(":"))
    name = name.lower()
    if name not in _BUILDERS:
        raise unknown_name("noise law", name, _BUILDERS)
    if name == "ptable":
        return mechanisms.ptable(arguments)
    signature = inspect.signature(_BUILDERS[name])
    parameters = {key.lower(): value for key, value in signature.parameters.items()}
    values = {}
    try:
        for position, argument in enumerate(arguments.split(",") if arguments else []):
            key, _, value = argument.rpartition("=")
            parameter = parameters[key.strip().lower() or list(parameters)[position]]
            values[parameter.name] = _READERS[parameter.annotation][1](value)
        signature.bind(**values)
    except (LookupError, TypeError, ValueError) as error:
        usage = ",".join(f"{x.name}={_READERS[x.annotation][0]}" for x in parameters.values())
        form = f"{name}:{usage}" if usage else name
        raise NestcountError(f"Cannot read the noise law {text!r}. Write it as {form}.") from error
    return _BUILDERS[name](**values)


def laws_allowing(values: NDArray) -> list[str]:
    """Laws that could have published these cells, the likeliest first, as `--noise` takes them.

    Capitals stand for arguments that the values do not show.
    """
    shown, unbounded = np.unique(values[np.isfinite(values)]), ["gaussian:SCALE", "geometric:SCALE"]
    positive, hidden = shown[shown > 0].astype(np.int64), bool((values == HIDDEN).any())
    if (shown < 0).any():
        return unbounded
    least = int(positive[0]) if len(positive) else 0
    if len(positive) > 2 and (base := int(np.gcd.reduce(positive))) > 1:
        named = {3: ["statsnz"], 5: ["statcan"] if least == base else ["statcan_sample", "statcan"]}
        below = f",below={least - base // 2 if least > base else 'N'}" if hidden else ""
        return [f"round:{base}", f"nearest:{base}{below}", *named.get(base, [])]
    hiding = [f"threshold:{least}{',lowest=1' * (0 in shown)}"] if hidden and least > 1 else []
    gapped = ["abs", "cellkey:D,V,js=2"] if least >= mechanisms.SMALLEST_SHOWN else []
    return [*hiding, *gapped, "exact", "learn", "cellkey:D,V", *unbounded]


def _name_or_any(text: str) -> str | None:
    return None if text.strip() == "*" else text.strip()
