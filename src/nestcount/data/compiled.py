"""The Numba settings that every kernel shares."""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "nogil": True}
# Enough freedom to vectorise sums. It can fold `isfinite` away, so callers make that test.
_KERNEL_MATH = {"contract", "reassoc", "nsz"}
# Loops in small functions have a few turns each. Vectorised, they take twice as long.
_INLINED_MATH = _KERNEL_MATH - {"reassoc"}


@cache
def _cache_folder() -> str:
    """Numba misses edits to callees in other files, so key its cache by every kernel's source."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    digest = hashlib.sha256(b"".join(text for text in sources if b"data.compiled " in text))
    root = os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("nestcount")
    return str(Path(root) / digest.hexdigest()[:16])


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk and releases the GIL."""
    config: Any = numba.config
    users_folder, config.CACHE_DIR = config.CACHE_DIR, _cache_folder()
    try:
        return cast(Function, numba.njit(cache=True, fastmath=_KERNEL_MATH, **_OPTIONS)(function))
    finally:
        config.CACHE_DIR = users_folder


def inlined(function: Function) -> Function:
    """Compile a small function into the kernels that call it."""
    return cast(
        Function, numba.njit(forceinline=True, fastmath=_INLINED_MATH, **_OPTIONS)(function)
    )
