"""Comparing labels as people type them, and quoting them in messages."""

import re
from collections.abc import Iterable

_CODE_FIRST = re.compile(r"(\d\w*)(?:$|[\s:,]|-\D)")
_CODE_LAST = re.compile(r"[(\[](\d\w*)[)\]]$")


def fold(label: str) -> str:
    """A label without its letter case and spacing."""
    return " ".join(label.split()).casefold()


def code_in(label: str) -> str | None:
    """The code in `101021007`, `101021007 Braidwood` or `Braidwood (101021007)`."""
    match = _CODE_LAST.search(label) or _CODE_FIRST.match(label)
    return match[1] if match else None


def some(labels: Iterable[str], most: int = 3) -> str:
    """The first few labels, and how many more there are."""
    labels = list(labels)
    shown = ", ".join(repr(str(label)) for label in labels[:most])
    return shown + (f" and {len(labels) - most:,} more" if len(labels) > most else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
