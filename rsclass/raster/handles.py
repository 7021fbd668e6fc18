"""Open files that wait for their next read, and leave the process half of its descriptors."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from weakref import WeakSet

_open: WeakSet[Any] = WeakSet()  # of all files


class Handles:
    """Those of one file. Each serves one thread at a time."""

    def __init__(self) -> None:
        self._idle: list[Any] = []

    @contextmanager
    def lend(self, open_another: Callable[[], Any]) -> Iterator[Any]:
        try:
            handle = self._idle.pop()
        except IndexError:
            _open.add(handle := open_another())
        try:
            yield handle
        finally:
            # Windows has no such limit.
            if sys.platform != "win32" and 0 < os.sysconf("SC_OPEN_MAX") < 2 * len(_open):
                _close(handle)
            else:
                self._idle.append(handle)

    def release(self) -> None:
        with suppress(IndexError):
            while self._idle:
                _close(self._idle.pop())


def _close(handle: Any) -> None:
    _open.discard(handle)
    handle.close()
