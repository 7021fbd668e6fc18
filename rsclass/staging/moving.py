"""Rename a set of files: all of them, or none."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

from rsclass.errors import OutputError
from rsclass.staging import holders

Move = tuple[Path, Path]

# A virus scanner or an indexer holds a new file for a moment.
_SECONDS_BETWEEN_TRIES = (0.02, 0.1, 0.4, 1)


def move_all(moves: Sequence[Move]) -> None:
    """The last move is the one that counts: until it is made, a failure undoes the others."""
    try:
        for source, target in moves:
            _move(source, target)
    except BaseException:
        if os.path.lexists(moves[-1][0]):
            for source, target in reversed(moves):
                if os.path.lexists(target) and not os.path.lexists(source):
                    _move(target, source)
        raise


def require_replaceable(path: Path) -> None:
    """Windows will not rename an open file, even to its own name. Elsewhere this does nothing."""
    if os.name == "nt" and path.exists():
        _move(path, path)


def _move(source: Path, target: Path) -> None:
    for seconds in (*_SECONDS_BETWEEN_TRIES, None):
        try:
            source.replace(target)
            return
        except PermissionError as error:
            if os.name != "nt":
                raise
            if seconds is None:
                # Of the two, the staged or set-aside copy lies deeper.
                held = min(source, target, key=lambda path: len(path.parts))
                raise OutputError(
                    f"Cannot replace {held}: another program has it open, or it is read-only. "
                    "Close it there (in QGIS, remove its layer), or choose another name."
                ) from error
            holders.release()
            time.sleep(seconds)
