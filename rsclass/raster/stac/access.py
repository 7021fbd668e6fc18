"""What each catalogue's links take to be opened."""

import os
import re
import threading
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

from rasterio.env import get_gdal_config

from rsclass.errors import ImageError
from rsclass.raster import vsi
from rsclass.raster.fetching import NO_SIDECARS, Link
from rsclass.raster.products.base import beside

_PLANETARY_COMPUTER, _AZURE = "planetarycomputer.microsoft.com", ".blob.core.windows.net"
_OPEN_BUCKETS = {"dea-public-data": "ap-southeast-2", "sentinel-cogs": "us-west-2"}
_COPERNICUS_BUCKET, _COPERNICUS_HOST = "eodata", "eodata.dataspace.copernicus.eu"
_KEYS = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
_REQUESTER_PAYS = (
    f"To read it from AWS at your own cost, set {_KEYS}, and AWS_REQUEST_PAYER=requester."
)

_signing = threading.Lock()


def asset_link(asset: Mapping[str, Any], item: Mapping[str, Any], document: str) -> Link:
    """The link to an asset of `item`, which was read from `document`."""
    href = asset["href"].removeprefix("file://")
    href = href[1:] if re.match(r"/[A-Za-z]:", href) else href
    if href.startswith("/") and document.startswith("http"):
        href = urljoin(document, href)
    elif not (vsi.is_virtual(href) or Path(href).is_absolute()):
        href = beside(document, href)
    on_s3 = asset.get("alternate", {}).get("s3", {}).get("href")
    if on_s3 and get_gdal_config("AWS_REQUEST_PAYER"):
        href = on_s3
    address = urlsplit(href)
    if address.scheme == "s3":
        return _s3_link(href, address.netloc, address.path)
    if address.netloc.endswith(_AZURE) and _is_from_planetary_computer(item):
        # A token that was saved with the item has most likely expired.
        return Link(href.partition("?")[0], NO_SIDECARS, _sign)
    link = partial(Link, href, NO_SIDECARS)
    return link(if_denied=f"It needs a login. {_REQUESTER_PAYS}") if on_s3 else link()


def _s3_link(href: str, bucket: str, key: str) -> Link:
    if region := _OPEN_BUCKETS.get(bucket):
        return Link(f"https://{bucket}.s3.{region}.amazonaws.com{key}", NO_SIDECARS)
    settings, remedy = {}, _REQUESTER_PAYS
    if bucket == _COPERNICUS_BUCKET:
        settings = {"AWS_S3_ENDPOINT": _COPERNICUS_HOST, "AWS_VIRTUAL_HOSTING": "FALSE"}
        remedy = f"Set {_KEYS} to the S3 keys of your Copernicus Data Space account."
    if not _has_aws_keys():
        settings["AWS_NO_SIGN_REQUEST"] = "YES"
    unset = {name: value for name, value in settings.items() if get_gdal_config(name) is None}
    return Link(href, NO_SIDECARS | unset, if_denied=remedy)


def _has_aws_keys() -> bool:
    names = "AWS_SECRET_ACCESS_KEY", "AWS_PROFILE", "AWS_WEB_IDENTITY_TOKEN_FILE"
    return any(map(get_gdal_config, names)) or os.path.exists(os.path.expanduser("~/.aws"))  # noqa: PTH110, PTH111


def _is_from_planetary_computer(item: Mapping[str, Any]) -> bool:
    links = *item.get("links", ()), *item["assets"].values()
    return any(_PLANETARY_COMPUTER in link["href"] for link in links)


def _sign(address: str, refused: str | None) -> str:
    """The library keeps a token for each container, and replaces it before it expires."""
    try:
        from planetary_computer import sas
    except ImportError:
        raise ImageError(
            'Planetary Computer\'s links must be signed. Run: pip install "rsclass[stac]"'
        ) from None
    with _signing:
        try:
            if refused == sas.sign_url(address):
                sas.TOKEN_CACHE.clear()
            return str(sas.sign_url(address))
        except (OSError, ValueError) as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            cause = f"HTTP {status}" if status else error
            raise ImageError(
                f"Planetary Computer gave no token for {address} ({cause}). Try again later."
            ) from None
