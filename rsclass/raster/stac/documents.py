"""Find the items in a file or at an address."""

import json
import logging
import re
from typing import Any
from urllib.parse import urljoin

from rsclass import limits
from rsclass.credentials import redacted
from rsclass.errors import ImageError, cause_of
from rsclass.raster import vsi
from rsclass.raster.fetching import Link, download, fetch
from rsclass.raster.products.base import Product, is_present
from rsclass.raster.stac.items import read_item

log = logging.getLogger(__name__)

AREA_KEY = "rsclass:area"  # where `search` records what was asked for

_API_PATH = re.compile(r"https?://.*/(items(/(?![^/]*\.\w{2,4}$)[^/]+)?|search)/?")


def may_be_stac(path: str) -> bool:
    if _API_PATH.fullmatch(plain := redacted(path)):
        return True
    return plain.lower().endswith((".json", ".geojson")) and (
        vsi.is_remote(path) or is_present(path)
    )


def read_items(path: str, *, is_required: bool = True) -> list[Product] | None:
    """Each item of an item, a collection of items or a list of them. None for other JSON.

    Unless the file `is_required`, one that is no JSON, or is a catalogue, is passed over too.
    """
    try:
        page = _read(path)
        if isinstance(page, dict) and page.get("type") in ("Catalog", "Collection"):
            raise ImageError(
                f"{path} is a catalogue or collection. Find its items with rsclass search."
            )
        items = list(_items_in(page))
        if not any("assets" in item for item in items):
            return None
    except (TypeError, AttributeError):
        return None
    except ImageError:
        if is_required:
            raise
        return None
    area = page.get(AREA_KEY) if isinstance(page, dict) else None
    try:
        items += _later_items(page, path)
        west, south, east, north = map(float, area or (0, 0, 0, 0))
        found = [
            read_item(item, path, (west, south, east, north) if area else None) for item in items
        ]
    except (TypeError, AttributeError, LookupError, ValueError) as error:
        raise ImageError(
            f"{path} holds a damaged STAC item ({cause_of(error)}). Save it again."
        ) from None
    return list({product.name: product for product in found}.values())


def _items_in(page: Any) -> list[Any]:
    return page if isinstance(page, list) else page.get("features", [page])


def _later_items(page: Any, path: str) -> list[Any]:
    items: list[Any] = []
    seen = {path}
    while isinstance(page, dict) and page.get("features"):
        link = next((link for link in page.get("links", ()) if link["rel"] == "next"), None)
        if link is None:
            break
        if not vsi.is_remote(path):
            log.warning(
                f"{path} may be only the first page of a search. Save them all with rsclass search."
            )
            break
        if link.get("method", "GET") != "GET" or (path := urljoin(path, link["href"])) in seen:
            raise ImageError(
                f"Cannot turn to the next page of {path}. Save its items with rsclass search."
            )
        seen.add(path)
        items += _items_in(page := _read(path))
        limits.require_within(len(items), limits.ITEMS, f"items at {path}", "Narrow the search.")
    return items


def _read(path: str) -> Any:
    def read(found: str) -> bytes:
        if found.startswith("/vsicurl/http"):
            return download(found.removeprefix("/vsicurl/"), limits.VECTOR_BYTES + 1)
        return vsi.read_bytes(found, limits.VECTOR_BYTES + 1)

    try:
        content = fetch(Link(path), read)
        what = f"or more bytes in {path}"
        limits.require_within(len(content), limits.VECTOR_BYTES, what, "Narrow the search.")
        return json.loads(content)
    except (OSError, ValueError, RecursionError) as error:
        raise ImageError(
            f"Cannot read STAC items from {path} ({error}). Save them again."
        ) from None
