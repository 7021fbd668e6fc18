"""Compile a kernel with numba into machine code that needs no numba to run."""

import itertools
import sys
from collections.abc import Iterator
from functools import cache
from types import FunctionType
from typing import Any, cast

import numba
import numpy as np
from llvmlite import binding as llvm
from numba import types
from numba.extending import intrinsic

from rsclass.kernels.intrinsics import WORD, contiguous_array
from rsclass.kernels.loader import (
    CHECK_BOUNDS,
    ENTRY_SYMBOL,
    Intrinsic,
    Jitted,
    Kind,
    target_machine,
)

# Without numba's runtime there is no allocation and no reference counting to link against.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "boundscheck": CHECK_BOUNDS}
_INLINED: dict[str, Any] = dict.fromkeys(
    ("forceinline", "no_cpython_wrapper", "no_cfunc_wrapper"), True
)
_SCALARS = {"int": types.int64, "float": types.float64, "none": types.none}
_C_LIBRARY = {"exp", "expm1", "log", "log1p", "pow", "sqrt", "tanh", "asin", "acos", "fabs"}


def compile_kernel(kernel: Jitted, arguments: Kind) -> bytes:
    function, unpack = _for_numba(kernel), _unpacker(_numba_type(arguments))

    def call(words: Any) -> int:
        try:
            function(*unpack(words))
        except Exception:
            return 1
        return 0

    # These loops are short and already wide: unrolling them only adds remainders and compile time.
    llvm.set_option("", "-unroll-runtime=false")
    try:
        entry = numba.cfunc(types.int64(types.CPointer(types.int64)), **_OPTIONS)(call)
    finally:
        llvm.set_option("", "-unroll-runtime=true")

    module = llvm.parse_assembly(entry.inspect_llvm())
    for definition in [*module.functions, *module.global_variables]:
        if definition.name == entry.native_name:
            definition.name = ENTRY_SYMBOL
        elif not definition.is_declaration:
            definition.linkage = "internal"

    # With one entry point, LLVM can see that the code which reports errors to Python is dead.
    machine = target_machine()
    passes = llvm.create_new_module_pass_manager()
    passes.add_ipsccp_pass()
    passes.add_simplify_cfg_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    needed = {f.name for f in module.functions if f.is_declaration and "llvm." not in f.name}
    if needed - _C_LIBRARY:
        raise TypeError(f"it would allocate or call Python ({', '.join(sorted(needed))})")
    return machine.emit_object(module)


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
    return numba.njit(**_OPTIONS, **_INLINED)(copy)


def _numba_type(kind: Any) -> Any:
    if isinstance(kind, str):
        return _SCALARS[kind]
    if isinstance(kind[0], str):
        return types.Array(numba.from_dtype(np.dtype(kind[0])), kind[1], "C")
    return types.BaseTuple.from_types([_numba_type(member) for member in kind[1]], kind[0])


def _unpacker(arguments: Any) -> Any:
    """The inverse of the loader's packing: from a pointer to words, a tuple of arguments."""

    def value(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
        if kind == types.none:
            return context.get_dummy_value()
        if isinstance(kind, types.BaseTuple):
            members = [value(context, builder, member, words) for member in cast(Any, kind)]
            return context.make_tuple(builder, kind, members)
        if isinstance(kind, types.Array):
            data = builder.inttoptr(next(words), context.get_data_type(kind.dtype).as_pointer())
            shape = [next(words) for _ in range(kind.ndim)]
            return contiguous_array(context, builder, kind, data, shape)
        return builder.bitcast(next(words), context.get_value_type(kind))

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        words = (builder.load(builder.gep(given[0], [WORD(i)])) for i in itertools.count())
        return value(context, builder, arguments, words)

    return intrinsic(lambda _, words: (arguments(words), generate))
