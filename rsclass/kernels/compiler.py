"""Compile a kernel with numba into machine code that needs no numba to run."""

import itertools
import sys
from functools import cache
from types import FunctionType, SimpleNamespace
from typing import Any, cast

import numba
import numpy as np
from llvmlite import binding as llvm
from llvmlite import ir
from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from rsclass.kernels.intrinsics import WORD, contiguous_array
from rsclass.kernels.loader import (
    CHECK_BOUNDS,
    ENTRY_SYMBOL,
    OBJECT_HEADER,
    Intrinsic,
    Jitted,
    Kind,
    target_machine,
)


class _PlainLibrary(JITCodeLibrary):
    """Only collects LLVM's code. numba's own would optimise each helper and make machine code of
    it, and then again within each caller, which is half the time of compiling."""

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def _optimize_functions(self, ll_module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _PlainCompiler(Compiler):
    def __init__(self, typing: Any, target: Any, _: Any, *more: Any) -> None:
        super().__init__(typing, target, _PlainLibrary(target.codegen(), "kernel"), *more)


# Without numba's runtime there is no allocation and no reference counting to link against.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "boundscheck": CHECK_BOUNDS,
    "error_model": "numpy",
    "forceinline": True,
    "no_cfunc_wrapper": True,
    "no_cpython_wrapper": True,
    "pipeline_class": _PlainCompiler,
}
_SCALARS = {"int": types.int64, "float": types.float64, "none": types.none}
_C_LIBRARY = {"exp", "expm1", "log", "log1p", "pow", "sqrt", "tanh", "asin", "acos", "fabs"}


def compile_kernel(kernel: Jitted, arguments: Kind) -> bytes:
    function, kinds = _for_numba(kernel), tuple(_numba_type(arguments))
    function.compile(kinds)
    module = llvm.parse_assembly(str(_entry(function.overloads[kinds])))
    module.link_in(function.overloads[kinds].library._get_module_for_linking(), preserve=True)
    # With one entry point, LLVM can see that the code which reports errors to Python is dead.
    for definition in [*module.functions, *module.global_variables]:
        if definition.name != ENTRY_SYMBOL and not definition.is_declaration:
            definition.linkage = "internal"
    machine = target_machine()
    _optimise(module, machine)
    needed = {f.name for f in module.functions if f.is_declaration and "llvm." not in f.name}
    if needed - _C_LIBRARY:
        raise TypeError(f"it would allocate or call Python ({', '.join(sorted(needed))})")
    return machine.emit_object(module)


def _optimise(module: Any, machine: Any) -> None:
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization, tuning.slp_vectorization = True, False
    # These loops are short and already wide: unrolling them only adds remainders and compile time.
    llvm.set_option("", "-unroll-runtime=false")
    try:
        for _ in range(2):  # after one round, some kernels take twice as long
            builder = llvm.create_pass_builder(machine, tuning)
            builder.getModulePassManager().run(module, builder)
    finally:
        llvm.set_option("", "-unroll-runtime=true")


@cache
def _for_numba(marked: Jitted | Intrinsic) -> Any:
    """What a mark stands for. A function is copied, with its marked globals replaced likewise."""
    if isinstance(marked, Intrinsic):
        return getattr(sys.modules["rsclass.kernels.intrinsics"], marked.name)
    function = marked.function
    names = dict(function.__globals__)
    for name in function.__code__.co_names:
        if isinstance(names.get(name), Jitted | Intrinsic):
            names[name] = _for_numba(names[name])
    # numba passes every argument by position.
    code = function.__code__
    code = code.replace(co_argcount=code.co_argcount + code.co_kwonlyargcount, co_kwonlyargcount=0)
    copy = FunctionType(code, names, argdefs=function.__defaults__)
    return numba.njit(**_OPTIONS)(copy)


def _numba_type(kind: Any) -> Any:
    if isinstance(kind, str):
        return _SCALARS[kind]
    if isinstance(kind[0], np.dtype):
        return types.Array(numba.from_dtype(kind[0]), kind[1], "C")
    return types.BaseTuple.from_types([_numba_type(member) for member in kind[1]], kind[0])


def _entry(compiled: Any) -> ir.Module:
    """A C function that undoes the loader's packing, calls a kernel, and says if it raised."""
    context, signature = compiled.target_context, compiled.signature
    module = context.create_module("entry")
    entry = ir.Function(module, ir.FunctionType(WORD, [WORD]), ENTRY_SYMBOL)
    builder = ir.IRBuilder(entry.append_basic_block())

    def read(address: Any, index: int) -> Any:
        return builder.load(
            builder.gep(builder.inttoptr(address, WORD.as_pointer()), [WORD(index)])
        )

    words = (read(entry.args[0], index) for index in itertools.count())

    def value(kind: Any) -> Any:
        if kind == types.none:
            return context.get_dummy_value()
        if isinstance(kind, types.BaseTuple):
            return context.make_tuple(builder, kind, list(map(value, cast(Any, kind))))
        if isinstance(kind, types.Array):
            # NumPy's C interface fixes the fields' order: data, nd, dimensions.
            fields, pointer = next(words), context.get_data_type(kind.dtype).as_pointer()
            data = builder.inttoptr(read(fields, OBJECT_HEADER), pointer)
            shape = [read(read(fields, OBJECT_HEADER + 2), axis) for axis in range(kind.ndim)]
            return contiguous_array(context, builder, kind, data, shape)
        return builder.bitcast(next(words), context.get_value_type(kind))

    values = list(map(value, signature.args))
    status, _ = context.call_internal_no_propagate(builder, compiled.fndesc, signature, values)
    builder.ret(builder.zext(status.is_error, WORD))
    return module
