"""Where what was fetched or inflated is kept for the run."""

import shutil
import tempfile
import threading
from functools import cached_property
from typing import IO

import numpy as np

from rsclass.errors import ImageError

MOST_BYTES = 8 << 30


class Spool:
    """One temporary file for the process. When it is full, the oldest bytes give way."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._written = 0

    @cached_property
    def _capacity(self) -> int:
        return min(MOST_BYTES, free_space() // 4)

    @cached_property
    def _file(self) -> IO[bytes]:
        return tempfile.TemporaryFile(prefix="rsclass-")

    def holds(self, position: int) -> bool:
        return self._written - position <= self._capacity

    def write(self, values: np.ndarray) -> int:
        with self._lock:
            try:
                if values.nbytes >= self._capacity:
                    raise OSError("it is full")
                # A gap ends each lap, so positions that adjoin do so in the file too.
                if self._written % self._capacity + values.nbytes >= self._capacity:
                    self._written += -self._written % self._capacity
                position, self._written = self._written, self._written + values.nbytes
                self._file.seek(position % self._capacity)
                self._file.write(values.data)
                self._file.flush()
            except OSError as error:
                raise no_space(error) from error
        return position

    def read(self, position: int, out: np.ndarray) -> bool:
        """Fill `out` from one write or several in a row, unless they have given way."""
        with self._lock:
            if not self.holds(position):
                return False
            self._file.seek(position % self._capacity)
            self._file.readinto(out.data)  # type: ignore[attr-defined]
        return True


def free_space() -> int:
    return shutil.disk_usage(tempfile.gettempdir()).free


def no_space(error: OSError) -> ImageError:
    return ImageError(
        f"Cannot keep pixels in {tempfile.gettempdir()} ({error}). "
        "Free some space, or set TMPDIR to another folder."
    )


spool = Spool()
