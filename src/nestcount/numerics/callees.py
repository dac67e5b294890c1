"""Compiling the functions that only kernels call.

Numba would optimise each and make machine code for it, once for every constant that it is called
with, and then do both again in each caller. Here that happens only in the kernel.
"""

from collections.abc import Callable
from typing import Any

from numba.core import codegen, compiler, registry, types


class Callee(registry.CPUDispatcher):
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
