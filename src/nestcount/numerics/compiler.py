"""Where Numba's own ways are replaced: its cache on disk, and how it compiles callees."""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import caching, codegen, compiler, registry, serialize, types
from platformdirs import user_cache_path

from nestcount.numerics.sources import source_hash


class KernelCache(caching.NullCache):
    """A file for each kernel and signature, named by all the code and constants that it uses.

    Numba's own cache misses edits to callees and constants in other files, and falls back to
    writing in the package. Here, a folder that cannot be written only means compiling again.
    """

    def __init__(self, function: Callable) -> None:
        self.function = function

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            stored = pickle.loads(self._path(sig, target_context.codegen()).read_bytes())
            return compiler.CompileResult._rebuild(target_context, *stored)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:
            return
        path = self._path(sig, cres.codegen)
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=path.parent) as folder:
                (whole := Path(folder, path.name)).write_bytes(serialize.dumps(cres._reduce()))
                whole.replace(path)

    def _path(self, sig: Any, codegen: Any) -> Path:
        versions = (
            sys.version,
            numba.__version__,
            np.__version__,
            source_hash("nestcount.numerics.compiled"),
        )
        facts = [*versions, codegen.magic_tuple(), *_layout(sig), *_uses(self.function, set())]
        name = hashlib.sha256(repr(facts).encode()).hexdigest()[:20]
        root = os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("nestcount")
        return Path(root) / "kernels" / f"{self.function.__name__}-{name}.pickle"


def _layout(types: Any) -> Iterator[object]:
    """Argument types, with the homes and fields of named tuples, which their names leave out."""
    for one in types:
        yield str(one)
        if hasattr(one, "instance_class") and hasattr(one, "fields"):
            yield one.instance_class.__module__, one.fields
        if isinstance(one, numba.types.BaseTuple):
            yield from _layout(one)


def _uses(value: Any, seen: set[int]) -> Iterator[object]:
    """All that compiling a global value depends on."""
    if hasattr(value, "py_func"):
        yield sorted(value.targetoptions)
        value = value.py_func
    home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    if isinstance(value, np.ndarray):
        yield value.dtype.str, value.shape, value.tobytes()
    elif not home:
        yield repr(value)
    elif not home.startswith("nestcount"):
        yield home, getattr(value, "__name__", repr(value))
    elif hasattr(value, "_fields"):
        yield home, value._fields, None if isinstance(value, type) else repr(value)
    elif not hasattr(value, "__code__"):
        yield home, source_hash(home)
    elif id(value) not in seen:
        seen.add(id(value))
        yield home, value.__qualname__, value.__defaults__
        yield from _code(value.__code__, value.__globals__, seen)


def _code(code: CodeType, known: dict[str, Any], seen: set[int]) -> Iterator[object]:
    yield code.co_code, code.co_names, code.co_varnames
    for constant in code.co_consts:
        yield from _code(constant, known, seen) if isinstance(constant, CodeType) else [constant]
    for name in code.co_names:
        if name in known:
            yield from _uses(known[name], seen)


class Callee(registry.CPUDispatcher):
    """A function that only kernels call.

    Numba would optimise it and make machine code for it, once for every constant that it is called
    with, and then do both again in each caller. Here that happens only in the kernel.
    """

    def __init__(self, function: Callable, options: dict[str, Any]) -> None:
        options = options | {"nopython": True, "no_cpython_wrapper": True, "_nrt": False}
        super().__init__(function, targetoptions=options, pipeline_class=_Compiler)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        return super().get_call_template([types.unliteral(one) for one in args], kws)


class _Compiler(compiler.Compiler):
    def __init__(self, typing: Any, target: Any, _: Any, *others: Any) -> None:
        super().__init__(typing, target, _LinkedOnly(target.codegen(), "callee"), *others)


class _LinkedOnly(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_specific(self) -> None:
        """Once callers have their copy, LLVM is told that the code is to be found elsewhere."""
        self._finalized = True
        self._get_module_for_linking()
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_specific()
