"""Requests to servers: many at once, tried again while they may yet succeed, and explained."""

import os
import random
import re
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field
from http.client import responses
from typing import TypeVar

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from rsclass.credentials import redacted
from rsclass.errors import ImageError
from rsclass.raster import vsi
from rsclass.waiting import result_of

Item = TypeVar("Item")
Result = TypeVar("Result")

GDAL_ERRORS = (RasterioError, CPLE_BaseError)

TIMEOUT_SECONDS = 30
CONNECTIONS = 32  # they mostly wait, so their number does not follow the cores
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


class Unavailable(ImageError):
    """The server has no such file, or does not hand it to this user."""


@dataclass(frozen=True)
class Link:
    """Where a file is, and what it takes to open it."""

    address: str = field(repr=False)  # may hold a credential
    settings: Mapping[str, str] = field(default_factory=dict)  # GDAL's
    # Gives the address with a token; told True, with a new one.
    sign: Callable[[str, bool], str] | None = None
    if_denied: str = "The link may have expired, or need an account. Get a new one."


def plain_link(address: str) -> Link:
    """The link to a raster of which only the address is known."""
    is_tiff = address.startswith(("http", "/vsicurl/")) and address.lower().endswith(
        (".tif", ".tiff")
    )
    return Link(address, _FEW_SIDECARS if is_tiff else {})


def persistently(link: Link, work: Callable[[str], Result], *, is_sound: bool = True) -> Result:
    """`work` with the link's GDAL path, on a thread of `pool`, where settings hold for it alone.

    A failure that the server does not explain is the file's own, and is raised as it came: after
    every attempt if the file `is_sound` as far as is known, or else after the second.
    """
    status = 0
    for attempt, wait in enumerate((*BACK_OFF_SECONDS, None)):
        renewed = status in (401, 403)
        path = vsi.gdal_path(link.sign(link.address, renewed) if link.sign else link.address)
        with rasterio.Env(**link.settings):
            try:
                return work(path)
            except (*GDAL_ERRORS, OSError) as error:
                vsi.forget(path)
                cause = _server_fault_in(first_cause(error)) or _server_fault(path)
                if not cause and (wait is None or (attempt and not is_sound)):
                    raise
        status = int(found[1]) if (found := re.match(r"HTTP (\d+)", cause)) else 0
        is_final = status in (400, 404, 410) or (status in (401, 403) and not link.sign)
        if is_final or wait is None:
            break
        if cause or is_sound:
            time.sleep(wait * random.uniform(0.75, 1.25))
    failure = f"Cannot fetch {link.address} ({cause})."
    if status in (401, 403):
        raise Unavailable(f"{failure} {link.if_denied}")
    if is_final:
        raise Unavailable(f"{failure} Check the address.")
    raise ImageError(f"{failure} It was tried several times. Check the connection, and run again.")


def fetch(link: Link, work: Callable[[str], Result], *, is_sound: bool = True) -> Result:
    """`work` with the path of a file, which may be local too."""
    if not vsi.is_remote(link.address):
        return work(link.address)
    return result_of(pool.submit(persistently, link, work, is_sound=is_sound))


def side_by_side(job: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`job` of each item, for jobs that wait for `fetch`."""
    waiting = ThreadPoolExecutor(CONNECTIONS)
    try:
        return list(
            map(result_of, [waiting.submit(copy_context().run, job, item) for item in items])
        )
    finally:
        waiting.shutdown(wait=False, cancel_futures=True)


def first_cause(error: BaseException) -> str:
    """GDAL chains its errors; the earliest says what went wrong."""
    while error.__cause__ is not None:
        error = error.__cause__
    return str(error).strip().rstrip(".")


def _server_fault(path: str) -> str:
    """What the server says now, if it does not offer the file. A failed read seldom tells."""
    try:
        vsi.size_of(vsi.outer_file(path))
    except OSError as error:
        vsi.forget(path)
        return _server_fault_in(str(error))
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
