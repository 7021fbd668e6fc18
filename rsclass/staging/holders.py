"""Readers that keep files open between reads. On Windows, nobody can replace such a file."""

import threading
from typing import Protocol
from weakref import WeakSet


class Holder(Protocol):
    def release(self) -> None:
        """Let go of the files until the next read. Other threads may be reading meanwhile."""


_holders: WeakSet[Holder] = WeakSet()
_lock = threading.Lock()


def register(holder: Holder) -> None:
    with _lock:
        _holders.add(holder)


def release() -> None:
    """Close every idle file, even if a result or a traceback keeps their readers alive."""
    with _lock:
        holders = list(_holders)
    for holder in holders:
        holder.release()
