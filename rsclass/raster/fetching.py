"""Requests to servers: many at once, tried again while they may yet succeed, and explained."""

import base64
import os
import random
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass, field
from http.client import HTTPException, responses
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

from rasterio._env import catch_errors, del_gdal_config, set_gdal_config

from rsclass import __version__
from rsclass.credentials import redacted
from rsclass.errors import ImageError
from rsclass.gdal_errors import GDAL_ERRORS, first_cause
from rsclass.raster import vsi
from rsclass.waiting import result_of

Item = TypeVar("Item")
Result = TypeVar("Result")

TIMEOUT_SECONDS = 30
CONNECTIONS = 64  # they mostly wait, so their number does not follow the cores
BACK_OFF_SECONDS = (0.25, 1, 4)

# GDAL by itself tries nothing twice and waits for ever. In the environment, these also serve the
# sources of a VRT, sidecars and vector files.
for _name, _value in {
    "GDAL_HTTP_MAX_RETRY": "4",
    "GDAL_HTTP_RETRY_DELAY": "0.2",
    "GDAL_HTTP_CONNECTTIMEOUT": "15",
    "GDAL_HTTP_LOW_SPEED_TIME": str(TIMEOUT_SECONDS),
    "GDAL_HTTP_LOW_SPEED_LIMIT": "1",
}.items():
    os.environ.setdefault(_name, _value)

# GDAL would ask for the folder's listing, or for a dozen sidecars in turn.
NO_SIDECARS = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR"}
_FEW_SIDECARS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",
    "CPL_VSIL_CURL_ALLOWED_EXTENSIONS": ".tif,.tiff,.aux.xml,.msk,.tfw,.tifw,.wld",
}

pool = ThreadPoolExecutor(CONNECTIONS, "rsclass-fetch")
# For headers that GDAL has fetched. Each thread that reads a CRS opens PROJ's database anew.
parser = ThreadPoolExecutor(1, "rsclass-parse")
_backlog: set[Future[Any]] = set()


class Unavailable(ImageError):
    """The server has no such file, or does not hand it to this user."""


@dataclass(frozen=True)
class Link:
    """Where a file is, and what it takes to open it."""

    address: str = field(repr=False)  # may hold a credential
    settings: Mapping[str, str] = field(default_factory=dict)  # GDAL's
    # Adds a token to the address; a new one, if told the signed address that was just refused.
    sign: Callable[[str, str | None], str] | None = None
    if_denied: str = "The link may have expired, or need an account. Get a new one."


def plain_link(address: str) -> Link:
    """The link to a raster of which only the address is known."""
    # GDAL would add a sidecar's ending to the token.
    if "?" in unquote(address.removeprefix("/vsicurl?")):
        return Link(address, NO_SIDECARS)
    is_tiff = address.startswith(("http", "/vsicurl/")) and address.lower().endswith(
        (".tif", ".tiff")
    )
    return Link(address, _FEW_SIDECARS if is_tiff else {})


def persistently(
    link: Link,
    work: Callable[[str], Result],
    *,
    is_sound: bool = True,
    offsets: Sequence[int] = (),
) -> Result:
    """`work` with the link's GDAL path, on a thread of a pool, where settings hold for it alone.

    GDAL seldom tells why a read failed, so the server is then asked for the bytes at `offsets`.
    A failure that it does not explain is the file's own, and is raised as it came: after every
    attempt if the file `is_sound` as far as is known, or else after the second.
    """
    status, address = 0, link.address
    for attempt, wait in enumerate((*BACK_OFF_SECONDS, None)):
        if link.sign:
            address = link.sign(link.address, address if status in (401, 403) else None)
        path = vsi.gdal_path(address)
        with _configured(link.settings), catch_errors():
            try:
                return work(path)
            except (*GDAL_ERRORS, OSError) as error:
                told = _server_fault_in(first_cause(error))
                cause = told or _server_fault(vsi.outer_file(path), offsets)
                if told or not (cause and offsets):  # a refused read leaves nothing behind
                    vsi.forget(path)
                if not cause and (wait is None or (attempt and not is_sound)):
                    raise
        status = int(found[1]) if (found := re.match(r"HTTP (\d+)", cause)) else 0
        is_final = status in (400, 404, 410) or (status in (401, 403) and not link.sign)
        if (is_final and (told or not offsets)) or wait is None:
            break
        if cause or is_sound:
            time.sleep(wait * random.uniform(0.75, 1.25))
    failure = f"Cannot fetch {vsi.outer_file(address).removeprefix('/vsicurl/')} ({cause})."
    if status in (401, 403):
        raise Unavailable(f"{failure} {link.if_denied}")
    if is_final:
        raise Unavailable(f"{failure} Check the address.")
    raise ImageError(f"{failure} It was tried several times. Check the connection, and run again.")


@contextmanager
def _configured(settings: Mapping[str, str]) -> Iterator[None]:
    """For this thread. rasterio.Env would search for GDAL's data files at every block."""
    for name, value in settings.items():
        set_gdal_config(name, value)
    try:
        yield
    finally:
        for name in settings:
            del_gdal_config(name)


def fetch(
    link: Link, work: Callable[[str], Result], *, is_sound: bool = True, on: Executor = pool
) -> Result:
    """`work` with the path of a file, which may be local too."""
    if not vsi.is_remote(link.address):
        return work(link.address)
    return result_of(on.submit(persistently, link, work, is_sound=is_sound))


def enqueue(work: Callable[..., Result], *arguments: Any) -> Future[Result]:
    """A request for pixels. Wait for it with `awaited`, since it may be cancelled."""
    _backlog.add(request := pool.submit(work, *arguments))
    request.add_done_callback(_backlog.discard)
    return request


def awaited(request: Callable[[], Iterable[Future[Result]]]) -> list[Result]:
    """The results of what `request` enqueues.

    A failure cancels the backlog, which would try a dead server for minutes after the job has
    ended. Whoever still needs part of it asks again.
    """
    while True:
        try:
            return list(map(result_of, request()))
        except CancelledError:
            continue
        except BaseException:
            for waiting in _backlog.copy():
                waiting.cancel()
            raise


def side_by_side(job: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`job` of each item, for jobs that wait for `fetch`."""
    waiting = ThreadPoolExecutor(CONNECTIONS)
    try:
        return list(
            map(result_of, [waiting.submit(copy_context().run, job, item) for item in items])
        )
    finally:
        waiting.shutdown(wait=False, cancel_futures=True)


def download(address: str, most: int, start: int | None = None) -> bytes:
    """Up to `most` bytes of a reply. GDAL asks only for ranges, which an API does not serve."""
    from urllib.request import Request, urlopen

    parts = urlsplit(address)
    user, _, host = parts.netloc.rpartition("@")
    request = Request(parts._replace(netloc=host).geturl())
    request.add_header("User-Agent", f"rsclass/{__version__}")
    if start is not None:
        request.add_header("Range", f"bytes={start}-{start + most - 1}")
    if user:
        login = base64.b64encode(unquote(user).encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {login}")
    try:
        with urlopen(request, timeout=TIMEOUT_SECONDS) as reply:
            return bytes(reply.read(most))
    except (HTTPException, ValueError) as error:
        raise OSError(f"the request failed: {error!r}") from None


def _server_fault(path: str, offsets: Sequence[int]) -> str:
    try:
        if path.startswith("/vsicurl/http"):
            for offset in offsets or [0]:
                download(path.removeprefix("/vsicurl/"), 1, offset)
        else:
            vsi.forget(path)
            vsi.size_of(path)
    except OSError as error:
        # 416: the file ends sooner than its header says.
        return "" if getattr(error, "code", 0) == 416 else _server_fault_in(str(error))
    return ""


def _server_fault_in(message: str) -> str:
    message = redacted(message)
    if found := re.search(
        r"(?:HTTP \w+ code[^=]*?: |response_code=|HTTP Error )([45]\d\d)", message
    ):
        return f"HTTP {found[1]} {responses.get(int(found[1]), '')}".strip()
    if re.search(
        r"(?i)access.?denied|access key|request signature|_ACCESS_KEY|token has|credentials",
        message,
    ):
        return "HTTP 403 Forbidden"
    if re.search(r"(?i)specified (key|bucket|blob) does not exist", message):
        return "HTTP 404 Not Found"
    found = re.search(r"(?:CURL error: |<urlopen error )([^>]*)", message)
    return found[1] if found else ""
