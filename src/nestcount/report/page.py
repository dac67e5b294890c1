"""What either page is made with: its templates, their filters, and packing for its script."""

import base64
import gzip
import math
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import ArrayLike

from nestcount.readers.words import counted
from nestcount.store.folder import replacing
from nestcount.store.posterior import Posterior
from nestcount.study.areas import REGION

SCRIPTS = "scripts/"
_LOADER = PackageLoader(__package__)


def write_page(template: str, path: Path, posterior: Posterior, **context: Any) -> None:
    """Fill in a template that extends `shell.html`."""
    templates = _templates()
    # An import map lets the scripts stay modules, though they all live in the one file.
    modules = {
        name.removeprefix(SCRIPTS): _script_address(name, _LOADER.get_source(templates, name)[0])
        for name in templates.list_templates(extensions=["js"])
    }
    names = posterior.study.tables.areas.levels[-1].names
    page = templates.get_template(template).render(
        modules=modules,
        study=posterior.study,
        study_name="" if names is None else names[0],
        whole=REGION,
        settings=posterior.settings,
        outcome=posterior.outcome,
        version=posterior.versions["nestcount"],
        **context,
    )
    with replacing(path) as temporary:
        temporary.write_text(page, encoding="utf-8")


def packed(content: bytes) -> str:
    """For `unpack` in `scripts/payload.js`."""
    return base64.b64encode(gzip.compress(content, compresslevel=2, mtime=0)).decode()


def packed_columns(columns: Mapping[str, ArrayLike]) -> dict[str, Any]:
    """Columns of one length, in thousandths, for `unpackColumns` in `scripts/payload.js`.

    They are cut short, since the page rounds, and twice would turn 14.746 into 14.8. Whole doubles
    keep the marks of absent and blanked cells, and compress well once like bytes stand together.
    """
    values = np.array(list(columns.values()), dtype=float)
    thousandths = np.trunc(np.round(1000 * values, 4)).astype("<f8", copy=False)
    planes = thousandths.reshape(-1, 1).view(np.uint8).T
    return {"names": list(columns), "numbers": packed(planes.tobytes())}


def amount(number: float) -> str:
    """An estimate, with the digits that `scripts/numbers.js` gives it."""
    steps = 100 if abs(number) < 1 else 10 if abs(number) < 100 else 1
    return f"{math.floor(number * steps + 0.5) / steps:,.15g}"


def count(number: float) -> str:
    return f"{number:z,.0f}"


def percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:z.0%}"


def upper_first(text: str) -> str:
    return text[:1].upper() + text[1:]


def listed(items: Sequence[str], most: int | None = None) -> str:
    """`a, b and c`. Semicolons part items that hold commas. Past `most`, items are only counted."""
    items = list(items)
    if most is not None and len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most:,} more"]
    if len(items) > 2 and any(", " in item or " and " in item for item in items):
        return "; ".join([*items[:-1], f"and {items[-1]}"])
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


@cache
def _templates() -> Environment:
    """Compiling them is most of a small page's time, so a process does it once."""
    templates = Environment(
        loader=_LOADER,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (amount, count, counted, listed, percent, upper_first)
    templates.filters |= {one.__name__: one for one in filters}
    return templates


def _script_address(name: str, source: str) -> str:
    named = f"{source}//# sourceURL={name}\n"
    return f"data:text/javascript;base64,{base64.b64encode(named.encode()).decode()}"
