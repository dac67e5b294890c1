"""The errors and warnings that users are meant to read."""

import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from inspect import currentframe
from pathlib import Path


class NestcountError(ValueError):
    """A problem with the input or the settings. The message names the cause and the remedy."""


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> NestcountError:
    """The error for a mistyped name, with the nearest valid one."""
    by_folded = {option.casefold(): option for option in valid}
    nearest = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0)
    hint = f"Did you mean {by_folded[nearest[0]]!r}?" if nearest else "There are none to choose."
    return NestcountError(f"Unknown {kind} {name!r}. {hint}")


class NestcountWarning(UserWarning):
    """Something to know before using an answer."""


def caution(message: str) -> None:
    """Warn, pointing at the user's own line."""
    frame, depth, package = currentframe(), 1, Path(__file__).parents[1]
    while frame and Path(frame.f_code.co_filename).is_relative_to(package):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, NestcountWarning, stacklevel=depth)
