"""A STAC catalogue on this computer, which can be slow, fail, and let its tokens expire.

with Catalogue(folder) as catalogue:
    catalogue.add_item("2024-05-01", {"blue": blue, "red": red}, scl=scl)
    run("search", "--catalog", catalogue.url, "--collection", COLLECTION, ...)
"""

import json
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import numpy as np
import rasterio
import shapely
from rasterio.warp import transform_bounds
from support import write_raster

from benchmarks.http_server import FileServer

COLLECTION = "sentinel-2-l2a"
# Earth Search's names for Sentinel-2's assets.
NUMBERS = {
    "coastal": "B01",
    "blue": "B02",
    "green": "B03",
    "red": "B04",
    "rededge1": "B05",
    "nir": "B08",
    "nir08": "B8A",
    "swir16": "B11",
    "swir22": "B12",
}
COG = "image/tiff; application=geotiff; profile=cloud-optimized"


class Catalogue(FileServer):
    def __init__(self, folder, delay=0.0, page_size=3):
        super().__init__(folder, delay)
        self.items, self.page_size = [], page_size
        self.fault = lambda request: None  # gives a status with which to fail
        self.token = None  # that files need in their query, if any
        self.tokens_given = 0
        self.requests = []

    def add_item(self, day, bands, *, scl=None, units=(1e-4, -0.1), name=None, cloud=0, **profile):
        """Write an item's files. `bands` holds the stored values by the keys of NUMBERS."""
        name = name or f"S2A_{day}_L2A"
        (self.folder / name).mkdir(parents=True)
        assets = {}
        for key, values in {**bands, **({} if scl is None else {"scl": scl})}.items():
            number = NUMBERS.get(key, key.upper())
            path = write_raster(self.folder / name / f"{number}.tif", np.asarray(values), **profile)
            assets[key] = {"href": f"{self.url}/{name}/{path.name}", "type": COG, "roles": ["data"]}
            if key != "scl":
                assets[key]["eo:bands"] = [{"name": number, "common_name": key}]
                assets[key]["raster:bands"] = [{"nodata": 0, "scale": units[0], "offset": units[1]}]
        with rasterio.open(path) as dataset:
            bbox = transform_bounds(dataset.crs, 4326, *dataset.bounds)
        properties = {"datetime": f"{day}T10:00:00Z", "platform": "sentinel-2a"}
        item = {
            "type": "Feature",
            "stac_version": "1.0.0",
            "id": name,
            "collection": COLLECTION,
            "bbox": list(bbox),
            "geometry": shapely.box(*bbox).__geo_interface__,
            "properties": properties | {"eo:cloud_cover": cloud},
            "assets": assets,
            "links": [],
        }
        self.items.append(item)
        return item

    def save(self, path, items=None):
        path.write_text(json.dumps({"type": "FeatureCollection", "features": items or self.items}))
        return path

    def answer(self, request):
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        query = {key: value for key, [value] in parse_qs(urlsplit(request.path).query).items()}
        self.requests.append((request.command, request.name))
        if status := self.fault(request):
            request.reply(status)
        elif document := self.document(request, json.loads(body) if body else query):
            request.reply(200, json.dumps(document).encode())
        elif self.token and query.get("sig") != self.token:
            request.reply(403)
        else:
            super().answer(request)

    def document(self, request, query):
        if request.name == "":
            return self.landing_page()
        if request.name == "search":
            return self.page(query, request.command)
        if request.name.startswith("token/"):  # as Planetary Computer gives them
            self.tokens_given += 1
            expiry = (datetime.now(UTC) + timedelta(minutes=45)).isoformat()
            return {"msft:expiry": expiry, "token": f"sp=rl&sig={self.token}"}
        named = (
            i for i in self.items if request.name == f"collections/{COLLECTION}/items/{i['id']}"
        )
        return next(named, None)

    def landing_page(self):
        classes = "core", "item-search", "item-search#query"
        search = {"rel": "search", "type": "application/geo+json", "href": f"{self.url}/search"}
        return {
            "type": "Catalog",
            "id": "test",
            "stac_version": "1.0.0",
            "description": "For tests",
            "conformsTo": [f"https://api.stacspec.org/v1.0.0/{name}" for name in classes],
            "links": [search | {"method": "GET"}, search | {"method": "POST"}],
        }

    def page(self, query, method):
        """It ignores any filter on clouds, as some catalogues do."""
        found = self.items
        if method == "POST":
            start, end = query["datetime"].split("/")
            area = shapely.box(*query["bbox"])
            found = [
                item
                for item in found
                if item.get("collection") in query["collections"]
                and start <= item["properties"]["datetime"] <= end
                and area.intersects(shapely.box(*item["bbox"]))
            ]
        first = int(query.get("next", 0))
        after = first + self.page_size
        link = {"rel": "next", "href": f"{self.url}/search?next={after}"}
        if method == "POST":
            link |= {
                "href": f"{self.url}/search",
                "method": "POST",
                "body": query | {"next": after},
            }
        links = [link] if found[after:] else []
        return {"type": "FeatureCollection", "features": found[first:after], "links": links}
