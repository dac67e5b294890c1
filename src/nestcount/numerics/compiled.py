"""The Numba settings that every kernel shares. Numba is imported only when one first runs."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}
# Enough freedom to vectorise sums. It can fold `isfinite` away, so callers make that test.
_KERNEL_MATH = {"contract", "reassoc", "nsz"}
# Loops in small functions have a few turns each. Vectorised, they take twice as long.
_INLINED_MATH = _KERNEL_MATH - {"reassoc"}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk and releases the GIL."""
    return cast(Function, _Deferred(function, True, fastmath=_KERNEL_MATH))


def internal(function: Function) -> Function:
    """Compile a function for kernels to call. It counts no references, which is quicker to compile
    and to run, so it may neither make arrays nor return any."""
    return cast(Function, _Deferred(function, False, fastmath=_KERNEL_MATH))


def inlined(function: Function) -> Function:
    """As `internal`, for a small function that is copied into its callers."""
    return cast(Function, _Deferred(function, False, forceinline=True, fastmath=_INLINED_MATH))


class _Deferred:
    """Stands in for Numba's dispatcher, to Python and to other kernels, and makes it on demand."""

    def __init__(self, function: Callable, is_kernel: bool, **options: Any) -> None:
        self.py_func, self.targetoptions, self._is_kernel = function, options | _OPTIONS, is_kernel

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.dispatcher(*arguments, **named)

    @cached_property
    def dispatcher(self) -> Any:
        import numba

        from nestcount.numerics.compiler import KernelCache

        options: dict[str, Any] = self.targetoptions | {"_nrt": True}
        compiled: Any = numba.njit(**options)(self.py_func)
        if self._is_kernel and not numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            compiled._cache = KernelCache(self.py_func)
        return compiled

    @cached_property
    def _numba_type_(self) -> Any:
        from nestcount.numerics.compiler import Callee

        # The type holds its dispatcher weakly.
        self._callee = (
            self.dispatcher if self._is_kernel else Callee(self.py_func, self.targetoptions)
        )
        return self._callee._numba_type_
