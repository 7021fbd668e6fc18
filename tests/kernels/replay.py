"""Every kernel on another processor, against this one's answers. `make test-arm` runs both halves.

As a pytest plugin, this keeps a real call of each kernel in the folder that RSCLASS_CALLS names.
As a program, it repeats those calls, or the ones named, and compares every array afterwards.
"""

import os
import pickle
import pkgutil
import platform
import sys
from importlib import import_module
from pathlib import Path

import numpy as np

from rsclass import kernels
from rsclass.kernels.loader import Kernel

# The largest call up to this size is kept, as an empty one would prove nothing.
MOST_BYTES = 4 << 20


def name_of(kernel):
    return f"{kernel.__module__}.{kernel.__name__}"


def arrays_in(arguments):
    if isinstance(arguments, tuple | list):
        return [array for member in arguments for array in arrays_in(member)]
    return [arguments] if isinstance(arguments, np.ndarray) else []


def pytest_configure():
    folder, call, ranks = Path(os.environ["RSCLASS_CALLS"]), Kernel.__call__, {}

    def recorded(kernel, *args, **kwargs):
        name, arrays = name_of(kernel), arrays_in([*args, *kwargs.values()])
        size = sum(array.nbytes for array in arrays)
        if (rank := size if size <= MOST_BYTES else -size) <= ranks.get(name, -np.inf):
            return call(kernel, *args, **kwargs)
        ranks[name], before = rank, pickle.dumps((kernel, args, kwargs))
        call(kernel, *args, **kwargs)
        (folder / name).write_bytes(pickle.dumps((before, arrays)))

    folder.mkdir(parents=True, exist_ok=True)
    Kernel.__call__ = recorded


def verdict(path):
    if not path.exists():
        return "no test called it"
    before, expected = pickle.loads(path.read_bytes())
    kernel, args, kwargs = pickle.loads(before)
    kernel(*args, **kwargs)
    pairs = zip(arrays_in([*args, *kwargs.values()]), expected, strict=True)
    for number, (ours, theirs) in enumerate(pairs):
        # Sums may be reordered to suit a processor's vectors.
        slack = 100 * np.finfo(ours.dtype).eps if ours.dtype.kind == "f" else 0
        if not (
            alike := np.isclose(ours, theirs, slack, 0, equal_nan=True) if slack else ours == theirs
        ).all():
            return f"array {number} differs in {np.count_nonzero(~alike)} of {alike.size} entries"
    return "same"


if __name__ == "__main__":
    modules = pkgutil.iter_modules(kernels.__path__, "rsclass.kernels.")
    members = [value for module in modules for value in vars(import_module(module.name)).values()]
    failed = False
    for name in sys.argv[1:] or sorted({name_of(m) for m in members if isinstance(m, Kernel)}):
        result = verdict(Path(os.environ["RSCLASS_CALLS"], name))
        print(f"{name} on {platform.machine()}: {result}", flush=True)
        failed |= result != "same"
    sys.exit(failed)
