"""The bytes of a remote file: asked for ahead of need, and kept on disk as they came.

The threads that wait for a server decode nothing, so they hold little and many can wait at once.
"""

import threading
from array import array
from collections.abc import Iterable
from concurrent.futures import Future
from itertools import chain, groupby, starmap

import numpy as np

from rsclass.raster import fetching, vsi
from rsclass.raster.datasets import damaged
from rsclass.raster.fetching import Link
from rsclass.raster.spool import spool

_PAGE = 16 << 10  # GDAL rounds every request to this
_REQUEST_PAGES = 64
_ABSENT = -(1 << 62)  # a position that the spool never holds


class FetchedBytes:
    def __init__(self, link: Link, size: int) -> None:
        """Nothing beyond `size` is read."""
        self._link, self._size = link, size
        self._lock = threading.Lock()
        self._positions = array("q", [_ABSENT]) * -(-size // _PAGE)  # of each page in the spool
        self._pending: dict[int, Future[None]] = {}

    def request(self, spans: Iterable[tuple[int, int]]) -> set[Future[None]]:
        """Start to fetch what is neither here nor on its way, of these offsets and sizes."""
        pages = set(chain.from_iterable(starmap(_pages, spans)))
        if spool.holds(min(map(self._positions.__getitem__, pages), default=0)):
            return set()
        with self._lock:
            absent = (page for page in sorted(pages) if not spool.holds(self._positions[page]))
            missing = [page for page in absent if not self._is_pending(page)]
            for _, pairs in groupby(enumerate(missing), lambda pair: pair[1] - pair[0]):
                run = [page for _, page in pairs]
                for part in np.array_split(run, -(-len(run) // _REQUEST_PAGES)):
                    own = range(int(part[0]), int(part[-1]) + 1)
                    self._pending |= dict.fromkeys(own, fetching.enqueue(self._fetch, own))
            return {self._pending[page] for page in pages & self._pending.keys()}

    def read_into(self, offset: int, out: np.ndarray) -> None:
        out = out.reshape(-1)
        fetching.awaited(lambda: self.request([(offset, len(out))]))
        # Pages that came in one reply lie together.
        positions = self._positions
        for shift, run in groupby(_pages(offset, len(out)), lambda at: positions[at] - at * _PAGE):
            pages = list(run)
            start = max(pages[0] * _PAGE, offset)
            part = out[start - offset : (pages[-1] + 1) * _PAGE - offset]
            if not spool.read(start + shift, part):
                self.read_into(start, part)

    def _is_pending(self, page: int) -> bool:
        return page in self._pending and not self._pending[page].cancelled()

    def _fetch(self, pages: range) -> None:
        start, stop = pages.start * _PAGE, min(pages.stop * _PAGE, self._size)
        content = np.empty(stop - start, np.uint8)

        def download(path: str) -> None:
            with vsi.File(path) as file:
                file.read_into(start, content)

        try:
            fetching.persistently(self._link, download, offsets=[start])
        except OSError as error:
            raise damaged(self._link.address, error) from None
        position = spool.write(content)
        with self._lock:
            for page in pages:
                self._positions[page] = position + page * _PAGE - start
                del self._pending[page]


def _pages(offset: int, size: int) -> range:
    return range(offset // _PAGE, -(-(offset + size) // _PAGE))
