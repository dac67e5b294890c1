"""Integer counts that add up at every level, from noisy census tables.

Examples
--------
>>> import nestcount
>>> nestcount.write_example("example")
>>> tables = ["example/MB.csv", "example/SA1.csv", "example/SA2.csv"]
>>> result = nestcount.fit(tables, "example/boundaries.zip", out="fit", max_draws=100)
>>> list(result.estimates("SA2"))[:9]
['level', 'area', 'category', 'published', 'mean', 'median', 'lower', 'upper', 'p_nonzero']
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nestcount.api import fit, fit_flows, load, point_estimate, read
    from nestcount.example.town import write_example
    from nestcount.fitting.result import Result
    from nestcount.prior.scales import Prior
    from nestcount.results.flows import FlowResult
    from nestcount.study.errors import NestcountError

__all__ = [
    "FlowResult",
    "NestcountError",
    "Prior",
    "Result",
    "fit",
    "fit_flows",
    "load",
    "point_estimate",
    "read",
    "write_example",
]

_HOMES = {
    "FlowResult": "results.flows",
    "NestcountError": "study.errors",
    "Prior": "prior.scales",
    "Result": "fitting.result",
    "write_example": "example.town",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command answers --help without the scientific stack."""
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
