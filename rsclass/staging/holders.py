"""Readers that keep files open between reads. On Windows, nobody can replace such a file."""

import threading
from collections.abc import Collection
from typing import Protocol
from weakref import WeakSet


class Holder(Protocol):
    files: list[str]

    def release(self) -> None:
        """Let go of the files until the next read. Other threads may be reading meanwhile."""


_holders: WeakSet[Holder] = WeakSet()
_lock = threading.Lock()


def register(holder: Holder) -> None:
    with _lock:
        _holders.add(holder)


def release(files: Collection[str] | None = None) -> None:
    """Close these files, or all, even if a result or a traceback keeps their readers alive."""
    with _lock:
        holders = list(_holders)
    for holder in holders:
        if files is None or any(file in files for file in holder.files):
            holder.release()
