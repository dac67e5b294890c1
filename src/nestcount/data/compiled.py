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

# Enough freedom to vectorise sums. It can fold `isfinite` away, so callers make that test.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"contract", "reassoc", "nsz"},
    "error_model": "numpy",
    "nogil": True,
}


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
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    finally:
        config.CACHE_DIR = users_folder


def inlined(function: Function) -> Function:
    """Compile a small function into the kernels that call it."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))
