"""Find items in a STAC catalogue."""

import json
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any
from urllib.parse import parse_qsl, urljoin

import numpy as np
import shapely
from rasterio.warp import transform_bounds

from rsclass import limits, settings
from rsclass.credentials import redacted, unsigned
from rsclass.errors import ImageError, OptionError, suggest
from rsclass.grid import Bounds
from rsclass.raster import fetching
from rsclass.raster.file import Raster
from rsclass.raster.stac.catalogues import CATALOGUES
from rsclass.raster.stac.documents import AREA_KEY
from rsclass.series.options import SeriesOptions
from rsclass.staging import PathLike, Staging
from rsclass.vectors import is_vector
from rsclass.vectors.reading import read_layers

_PAGE_SIZE = 100
_WRONG_SHAPE = (ValueError, LookupError, TypeError, AttributeError)

Item = dict[str, Any]


@dataclass(frozen=True)
class SearchResult:
    bbox: Bounds
    items: list[Item]  # in order of time

    def to_json(self) -> dict[str, Any]:
        dates = sorted({_moment(item)[:10] for item in self.items})
        return {"items": len(self.items), "dates": dates, "bbox": list(self.bbox)}


def search(
    output: PathLike,
    *,
    catalog: str,
    collection: str,
    start: date | str,
    end: date | str,
    aoi: PathLike | None = None,
    bbox: Sequence[float] | None = None,
    max_cloud: float | None = None,
    overwrite: bool = False,
) -> SearchResult:
    """Save the items that touch an area from `start` through `end`, with unsigned links.

    The area is the extent of the file `aoi`, or `bbox` in degrees: west, south, east, north.
    """
    address = CATALOGUES.get(catalog.lower(), catalog)
    if not address.startswith(("http://", "https://")):
        raise OptionError(f"There is no catalogue '{catalog}'. {suggest(catalog, CATALOGUES)}")
    season = SeriesOptions(start=start, end=end)
    area, inputs = _area(aoi, bbox)
    with Staging([output], inputs=inputs, overwrite=overwrite) as staging:
        found = _query(
            address, collection, area, f"{season.first_day}/{season.last_day}", max_cloud
        )
        # A catalogue may ignore the filter on clouds, and repeat an item on two pages.
        most = 100 if max_cloud is None else max_cloud
        kept = {item["id"]: item for item in found if _cloud_cover(item) <= most}
        if not kept:
            raise ImageError(
                f"{address} has no item of '{collection}' for that area and those dates"
                f"{'' if max_cloud is None else f' with at most {max_cloud:g}% cloud'}. "
                "Check the collection's name, or widen the search."
            )
        items = sorted(kept.values(), key=lambda item: (_moment(item), item["id"]))
        text = unsigned(
            json.dumps({"type": "FeatureCollection", AREA_KEY: area, "features": items})
        )
        staging.path(output).write_text(text, encoding="utf-8")
    return SearchResult(area, json.loads(text)["features"])


def _query(
    address: str, collection: str, area: Bounds, days: str, max_cloud: float | None
) -> list[Item]:
    try:
        from pystac import STACError, STACTypeError
        from pystac_client import Client, exceptions
        from pystac_client.errors import ClientTypeError
        from pystac_client.stac_api_io import StacApiIO
        from pystac_client.warnings import DoesNotConformTo
        from urllib3 import Retry
    except ImportError:
        raise OptionError('search needs pystac-client. Run: pip install "rsclass[stac]"') from None
    retry = Retry(
        5,
        backoff_factor=fetching.BACK_OFF_SECONDS[0] * 2,
        status_forcelist=(429, 500, 502, 503, 504),
        allowed_methods=None,  # a search is a POST that changes nothing
        raise_on_status=False,
    )
    root, _, key = address.partition("?")
    try:
        with warnings.catch_warnings(action="ignore"):
            client = Client.open(
                root,
                parameters=dict(parse_qsl(key)),
                stac_io=StacApiIO(max_retries=retry),
                timeout=2 * fetching.TIMEOUT_SECONDS,
            )
            can_filter = max_cloud is not None and client.conforms_to("QUERY")
            query = {"eo:cloud_cover": {"lte": max_cloud}} if can_filter else None
            request = client.search(
                collections=[collection], bbox=area, datetime=days, query=query, limit=_PAGE_SIZE
            )
            return list(_items(request.pages_as_dicts(), root))
    except exceptions.APIError as error:
        status = getattr(error, "status_code", None)
        cause = " ".join(re.sub(r"<[^>]*>", " ", redacted(str(error))).split())[:200]
        cause = f"HTTP {status} {cause}".strip() if status else cause
        remedy = "Try again later" if (status or 500) >= 500 else "Check it and the collection"
        raise ImageError(f"Cannot search {address} ({cause}). {remedy}.") from None
    except (*_WRONG_SHAPE, STACError, STACTypeError, ClientTypeError, DoesNotConformTo):
        raise ImageError(
            f"{address} does not answer as a STAC API that can be searched. Give the address of "
            "its landing page."
        ) from None


def _items(pages: Iterator[dict[str, Any]], address: str) -> Iterator[Item]:
    count = 0
    for page in pages:
        count += len(page["features"])
        limits.require_within(count, limits.ITEMS, "or more items", "Narrow the search.")
        total = page.get("numberMatched") or 0
        settings.current().report("Searching", count, max(total, count + 1))
        for item in page["features"]:
            self_links = (link["href"] for link in item.get("links", ()) if link["rel"] == "self")
            base = urljoin(address, next(self_links, ""))
            for asset in item["assets"].values():
                asset["href"] = urljoin(base, asset["href"])
            yield item
    settings.current().report("Searching", count, count)


def _area(aoi: PathLike | None, bbox: Sequence[float] | None) -> tuple[Bounds, list[str]]:
    """In degrees, with the files that it was read from."""
    files: list[str] = []
    if (aoi is None) == (bbox is None):
        raise OptionError("Give the area with either --aoi or --bbox.")
    if aoi is not None:
        if is_vector(aoi):
            [layer] = read_layers(aoi)
            crs, bbox, files = layer.crs, shapely.total_bounds(layer.geometries), layer.files
        else:
            raster = Raster(aoi)
            crs, bbox, files = raster.grid.crs, raster.grid.bounds, raster.files
        if not np.isfinite(bbox).all():
            raise OptionError(f"{aoi} has no features, so it marks no area. Check the name.")
        if crs:
            bbox = transform_bounds(crs, 4326, *bbox)
    west, south, east, north = map(float, bbox if bbox is not None else ())
    # West is the greater across the antimeridian.
    if not (max(abs(west), abs(east)) <= 180 and -90 <= south <= north <= 90):
        raise OptionError(
            f"{aoi} does not show where on Earth it lies. Give it its CRS."
            if aoi
            else "--bbox takes west, south, east and north, in degrees of longitude and latitude."
        )
    if west > east and not east < 0 < west:
        raise OptionError("--bbox has west and east the wrong way round. Give W S E N.")
    return (west, south, east, north), files


def _moment(item: Item) -> str:
    return str(item["properties"].get("datetime") or item["properties"].get("start_datetime"))


def _cloud_cover(item: Item) -> float:
    return float(item["properties"].get("eo:cloud_cover") or 0)
