"""Mark functions for compiling, link their machine code, and call it."""

import ctypes
import hashlib
import inspect
import math
import os
import re
import struct
import threading
from array import array
from collections.abc import Callable
from functools import cache, update_wrapper
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from rsclass.errors import KernelError
from rsclass.kernels.cache import cached

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

ENTRY_SYMBOL = "rsclass_entry"
OBJECT_HEADER = object.__basicsize__ // 8  # words, before an array's own fields
# For tests: an index outside its array then raises, instead of reaching other memory.
CHECK_BOUNDS = os.environ.get("RSCLASS_CHECK_BOUNDS") == "1"

# An argument's type: "int", "float", "none", an array's (dtype, dimensions), or a tuple's
# (class, its members' types).
Kind = str | tuple[np.dtype, int] | tuple[type, tuple["Kind", ...]]

_linking = threading.Lock()
_engines: list[Any] = []  # each owns the memory of one kernel's code


class Intrinsic(NamedTuple):
    """Stands for a name of `intrinsics`."""

    name: str


class Jitted(Generic[Parameters, Result]):
    """A function that only kernels call."""

    def __init__(self, function: Callable[Parameters, Result]) -> None:
        update_wrapper(self, function)
        self.function = function

    def __call__(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        raise TypeError(f"Only kernels can call {self.function.__name__}. Mark it with @kernel.")

    def __reduce__(self) -> str:
        return self.function.__qualname__


class Kernel(Jitted[Parameters, None]):
    """A function that Python and other kernels call."""

    def __init__(self, function: Callable[Parameters, None]) -> None:
        super().__init__(function)
        self._linked: dict[Kind, Callable[[bytes], int]] = {}
        self._parameters = inspect.signature(function)
        self._name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"

    def __call__(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> None:
        given: tuple[Any, ...] = args
        if kwargs or len(given) != len(self._parameters.parameters):
            bound = self._parameters.bind(*args, **kwargs)
            bound.apply_defaults()
            given = tuple(bound.arguments.values())
        words: list[int] = []
        kind = _pack(given, words)
        if kind not in self._linked:
            with _linking:
                if kind not in self._linked:
                    key = repr((kind, _platform(), _source_digest(self.function.__module__)))
                    self._linked[kind] = _link(cached(self._name, key, lambda: self._compile(kind)))
        if self._linked[kind](array("q", words).tobytes()):
            raise IndexError(f"The kernel {self._name} met an index or a step out of range.")

    def _compile(self, kind: Kind) -> bytes:
        try:
            from rsclass.kernels.compiler import compile_kernel

            return compile_kernel(self, kind)
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            raise KernelError(
                f"Cannot compile the kernel {self._name} with {_versions()}: {cause.rstrip('.')}. "
                "Install rsclass in a new virtual environment, so that pip picks versions that fit."
            ) from error


jit, kernel = Jitted, Kernel


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeroed scratch space that starts on a cache line, where vector loads are quickest."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(raw.data)) % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def target_machine() -> Any:
    """LLVM's description of this processor, set up for code that is loaded at run time."""
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        features=llvm.get_host_cpu_features().flatten(),
        opt=3,
        reloc="static" if target.name.startswith("x86") else "default",
        codemodel="jitdefault",
        jit=True,
    )


def _pack(arguments: tuple[Any, ...], words: list[int]) -> Kind:
    """Add to 8-byte `words` each number's bits, and the address of each array's Python object.

    The kernel finds the data and the shape there. Asking NumPy would hold the GIL for longer.
    """
    kinds: list[Kind] = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            if not (argument.flags.c_contiguous and (dtype := argument.dtype).isnative):
                raise TypeError("Kernels take C-contiguous arrays in native byte order.")
            words.append(id(argument))
            kinds.append((dtype, argument.ndim))
        elif isinstance(argument, tuple):
            kinds.append(_pack(argument, words))
        elif argument is None:
            kinds.append("none")
        elif isinstance(argument, (float, np.floating)):
            words += struct.unpack("q", struct.pack("d", argument))
            kinds.append("float")
        else:
            words.append(int(argument))
            kinds.append("int")
    return type(arguments), tuple(kinds)


def _link(code: bytes) -> Callable[[bytes], int]:
    from llvmlite import binding as llvm

    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _engines.append(engine)
    address = engine.get_function_address(ENTRY_SYMBOL)
    return ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p)(address)


@cache
def _versions() -> str:
    from importlib.metadata import version

    return f"numba {version('numba')} and llvmlite {version('llvmlite')}"


@cache
def _platform() -> tuple[object, ...]:
    """All that decides a kernel's code, besides its own source and its arguments' types."""
    from llvmlite import binding as llvm

    processor = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    compiler = _versions(), _source_digest("rsclass.kernels.compiler"), CHECK_BOUNDS
    return llvm.get_process_triple(), OBJECT_HEADER, *processor, *compiler


@cache
def _source_digest(module: str) -> str:
    """A digest of a module and of the kernels' modules that it imports, so that edits recompile."""
    spec = find_spec(module)
    assert spec and spec.origin
    source = Path(spec.origin).read_text(encoding="utf-8")
    imported = re.findall(r"^from (rsclass\.kernels\.\w+) import", source, re.MULTILINE)
    return hashlib.sha256("".join([source, *map(_source_digest, imported)]).encode()).hexdigest()
