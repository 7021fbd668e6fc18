"""Dates decoded a whole block at a time, and kept on disk until their tiles have been read.

A year of one block of 1024 pixels is about 800 MB, so a tile is a small part of it. Read tile by
tile, each block of each file would be decoded eight times or more.
"""

import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np
from rasterio.windows import Window

from rsclass.grid import blocks_under, overlap, slices_within
from rsclass.raster.spool import free_space, no_space
from rsclass.staging import holders

_IDLE_BYTES = 2 << 30  # of slabs that a halo or a later tile may come back to

# Fills (bands, rows, columns) with a window of a date, given by number, and says where it is valid.
ReadDate = Callable[[int, Window, np.ndarray], np.ndarray]


@dataclass
class _Slab:
    """Every date of one window. The file holds each date's bands, and then its validity."""

    window: Window
    file: IO[bytes]
    decoding: list[threading.Lock]  # one for each date
    unserved: int  # pixels. Windows that do not overlap bring this to exactly 0
    readers: int = 0
    starts: dict[int, int | None] = field(default_factory=dict)  # None if no pixel is valid
    seeking: threading.Lock = field(default_factory=threading.Lock)

    def write(self, day: int, values: np.ndarray, valid: np.ndarray) -> None:
        start = day * (values.nbytes + valid.nbytes) if valid.any() else None
        if start is not None:
            with self.seeking:
                try:
                    self.file.seek(start)
                    self.file.writelines([values.data, valid.data])
                    self.file.flush()
                except OSError as error:
                    raise no_space(error) from error
        self.starts[day] = start

    def read(self, day: int, window: Window, values: np.ndarray, valid: np.ndarray) -> None:
        """Fill the part of `window` that the slab holds."""
        if (start := self.starts[day]) is None:
            return
        shared, (height, width) = overlap(self.window, window), self.shape
        assert shared
        rows, columns = slices_within(shared, self.window)
        part = slices_within(shared, window)
        for target in (*values[:, *part], valid[part]):
            is_direct = shared.width == width and target.flags.c_contiguous
            lines = target if is_direct else np.empty((shared.height, width), target.dtype)
            with self.seeking:
                self.file.seek(start + rows.start * width * target.itemsize)
                self.file.readinto(lines.data)  # type: ignore[attr-defined]
            if not is_direct:
                target[:] = lines[:, columns]
            start += height * width * target.itemsize

    @property
    def shape(self) -> tuple[int, int]:
        return self.window.height, self.window.width


class Slabs:
    """Threads that need one slab share its dates among them. It pickles as an empty one."""

    def __init__(
        self, extent: Window, first: Window, dates: int, bands: int, dtype: np.dtype
    ) -> None:
        """Slabs of the size of `first`, and in line with it, cover `extent`."""
        self._extent, self._first, self._dates, self._bands = extent, first, dates, bands
        self._dtype = dtype
        self._bytes = first.height * first.width * dates * (bands * dtype.itemsize + 1)
        self._lock = threading.Lock()
        self._slabs: dict[Window, _Slab] = {}  # the oldest first
        self._spare: list[IO[bytes]] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Slabs, (self._extent, self._first, self._dates, self._bands, self._dtype)

    def under(self, window: Window) -> list[Window]:
        parts = (overlap(each, self._extent) for each in blocks_under(window, self._first))
        return [part for part in parts if part and overlap(part, window)]

    @contextmanager
    def reading(self, window: Window, decode: ReadDate) -> Iterator[ReadDate]:
        """What reads `window`: `decode` itself if that cuts no slab, or the disk has no room."""
        parts = self.under(window)
        is_whole = all(overlap(part, window) == part for part in parts)
        slabs = [] if is_whole else self._claim(parts)

        def read(day: int, window: Window, values: np.ndarray) -> np.ndarray:
            valid = np.zeros(values.shape[1:], bool)
            for slab in slabs:
                slab.read(day, window, values, valid)
            return valid

        try:
            for slab in slabs:
                self._load(slab, decode)
            yield read if slabs else decode
        finally:
            with self._lock:
                for slab in slabs:
                    shared = overlap(slab.window, window)
                    assert shared
                    slab.readers -= 1
                    slab.unserved -= shared.height * shared.width
                    if not (slab.unserved or slab.readers):
                        self._drop(slab)

    def release(self) -> None:
        with self._lock:
            for slab in self._idle():
                self._drop(slab)
            while self._spare:
                self._spare.pop().close()

    __del__ = release

    def _claim(self, parts: list[Window]) -> list[_Slab]:
        holders.register(self)
        with self._lock:
            new = [part for part in parts if part not in self._slabs]
            idle = [slab for slab in self._idle() if slab.window not in parts]
            kept = max(min(_IDLE_BYTES, free_space() // 4) // self._bytes, 1) if new else len(idle)
            for slab in idle[: max(len(idle) - kept, 0)]:
                self._drop(slab)
            if (lacking := len(new) - len(self._spare)) > 0:
                # Slabs that are being decoded have yet to take their room.
                lacking += sum(len(slab.starts) < self._dates for slab in self._slabs.values())
                if lacking * self._bytes > free_space() // 2:
                    return []
            for part in parts:
                slab = self._new(part) if part in new else self._slabs.pop(part)
                self._slabs[part] = slab
                slab.readers += 1
            return [self._slabs[part] for part in parts]

    def _new(self, window: Window) -> _Slab:
        # The pages of a file that is used again are still in the system's cache.
        file = self._spare.pop() if self._spare else tempfile.TemporaryFile(prefix="rsclass-")  # noqa: SIM115
        locks = [threading.Lock() for _ in range(self._dates)]
        return _Slab(window, file, locks, window.height * window.width)

    def _idle(self) -> list[_Slab]:
        return [slab for slab in self._slabs.values() if not slab.readers]

    def _drop(self, slab: _Slab) -> None:
        self._spare.append(self._slabs.pop(slab.window).file)

    def _load(self, slab: _Slab, decode: ReadDate) -> None:
        if len(slab.starts) == self._dates:
            return
        values = np.empty((self._bands, *slab.shape), self._dtype)
        # Leave till last what another thread is decoding.
        for wait in (False, True):
            for day, decoding in enumerate(slab.decoding):
                if day not in slab.starts and decoding.acquire(wait):
                    try:
                        if day not in slab.starts:
                            slab.write(day, values, decode(day, slab.window, values))
                    finally:
                        decoding.release()
