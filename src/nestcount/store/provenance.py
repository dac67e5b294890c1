"""What a fit was made from, to record with it and to tell whether it can be resumed."""

import hashlib
import hmac
import json
import os
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cache, partial
from importlib.metadata import version
from itertools import chain
from platform import python_version
from typing import Any, NamedTuple, Self

import numpy as np
from cattrs import structure
from platformdirs import user_data_path

from nestcount.noise.spec import parse_noise
from nestcount.numerics.sources import source_hash
from nestcount.sampler.settings import Settings
from nestcount.store.chunks import FlowGrid, Grid
from nestcount.study.flows import FlowTables
from nestcount.study.tables import Bounds, Study, Tables

_LIBRARIES = ("nestcount", "numpy", "scipy", "numba", "pandas", "clarabel")
# These decide how many draws are kept, but not what any of them is.
_LENGTHS = ("min_draws", "max_draws")


class Origin(NamedTuple):
    """What a fit was made from. `padding` is that of a part's `Grid`."""

    study: Study
    settings: Settings
    fingerprint: Mapping[str, str]
    padding: int = 0

    @classmethod
    def of(cls, study: Study, settings: Settings) -> Self:
        return cls(study, settings, fingerprint(study.tables, settings))

    @property
    def grid(self) -> Any:
        """A `Grid` or, for flows, a `FlowGrid`."""
        if isinstance(tables := self.study.tables, FlowTables):
            return FlowGrid.of(tables)
        return Grid(len(tables.areas), len(tables.queries.categories), self.padding)


@cache
def versions() -> dict[str, str]:
    return {"python": python_version()} | {name: version(name) for name in _LIBRARIES}


def fingerprint(tables: Tables, settings: Settings) -> dict[str, str]:
    """Everything that decides the draws, under names that a message can show."""
    areas, queries, noise = tables.areas, tables.queries, parse_noise(settings.noise)
    terms = (numbers.astype(np.int64) for numbers in queries.members.nonzero())
    variables = [vars(one).values() for one in queries.variables]
    laws = [noise.default, *noise.overrides.values()]
    # By way of their types, so that a scale of 2 and one of 2.0 are the same.
    chosen = asdict(structure(asdict(settings), Settings))
    return {
        **{name: json.dumps(value) for name, value in chosen.items() if name not in _LENGTHS},
        "tables": digest(*tables.values, *chain(*tables.rereadings)),
        "bounds": _bounds(tables.bounds),
        "categories": digest(json.dumps(queries.names), *terms, *chain(*variables)),
        "population": digest(*tables.population or ()),
        "areas": digest(areas.nesting().to_csv(), areas.xy, areas.residential, areas.share),
        **_flows(tables),
        "covariates": digest(areas.covariates.to_csv(), areas.covariates.dtypes),
        # The text of a law can name a file, whose contents may have changed.
        "noise probabilities": digest(*(law.log_table for law in laws)),
        "software versions": json.dumps(versions()),
        "nestcount's code": source_hash("nestcount.fitting.run"),
    }


def _bounds(bounds: Sequence[Bounds]) -> str:
    """A plain hash of cases could be undone by trying likely ones, so theirs needs a secret key."""
    plain = digest(*chain(*bounds))
    if not any(each.private for each in bounds):
        return plain
    return hmac.new(_secret(), plain.encode(), "sha256").hexdigest()


@cache
def _secret() -> bytes:
    """The user's own key, kept apart from all fits. If it cannot be kept, it lasts for one run."""
    path, fresh = user_data_path("nestcount") / "secret", secrets.token_bytes(32)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "xb", opener=partial(os.open, mode=0o600)) as file:
            file.write(fresh)
    with suppress(OSError):
        return path.read_bytes() or fresh
    return fresh


def _flows(tables: Tables) -> dict[str, str]:
    if not isinstance(tables, FlowTables):
        return {}
    side = tables.destinations
    return {
        "tables": digest(*chain(*((sheet.block.levels, *sheet[1:]) for sheet in tables.sheets))),
        "destinations": digest(side.nesting().to_csv(), side.xy, side.covariates.to_csv()),
    }


def differences(stored: Mapping[str, str], current: Mapping[str, str]) -> str:
    """The parts in which two fingerprints differ, for a message; empty if there are none."""
    return ", ".join(name for name in current if stored.get(name) != current[name])


def digest(*parts: object) -> str:
    """The SHA-256 of some bytes, arrays of numbers, and other things as they print."""
    hashed = hashlib.sha256()
    for part in parts:
        content = part.tobytes() if isinstance(part, np.ndarray) else part
        hashed.update(content if isinstance(content, bytes) else str(content).encode())
    return hashed.hexdigest()
