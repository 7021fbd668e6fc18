"""Searching a catalogue, which runs on this computer."""

import json
import re

import numpy as np
import pytest
import shapely
from catalogue import COLLECTION
from image_files import grid, read_scene
from rasterio.warp import transform_bounds
from support import DATA, needs_data, refusal, run, run_json, write_raster

import rsclass

VALUES = np.arange(1, 100 * 100 + 1, dtype="uint16").reshape(100, 100)
WHOLE = transform_bounds(32633, 4326, 500_000, 4_997_000, 503_000, 5_000_000)


def arguments(server, *more, area=("--bbox", *WHOLE), **changes):
    given = {
        "catalog": server.url,
        "collection": COLLECTION,
        "start": "2024-02-01",
        "end": "2024-09-01",
    }
    pairs = [part for name, value in (given | changes).items() for part in (f"--{name}", value)]
    return "search", *pairs, *area, "-o", server.folder / "items.json", *more


def add_year(server):
    for month in range(12, 0, -1):
        server.add_item(f"2024-{month:02}-01", {"red": VALUES}, cloud=90 * (month == 5))
    server.add_item("2024-06-06", {"red": VALUES}, **grid(30, 90_000))


def test_all_pages_are_saved_in_order_with_both_days_included(server):
    add_year(server)
    found = run_json(*arguments(server, "--max-cloud", 50))
    days = [f"2024-{month:02}-01" for month in (2, 3, 4, 6, 7, 8, 9)]
    assert (found["items"], found["dates"]) == (7, days)
    items = json.loads((server.folder / "items.json").read_text())["features"]
    assert [item["properties"]["datetime"][:10] for item in items] == days
    assert not server.sent
    assert "--overwrite" in refusal(*arguments(server))


@pytest.mark.parametrize("kind", ["vector", "raster"])
def test_the_image_is_cropped_to_the_area(server, kind):
    server.add_item("2024-05-01", {"red": VALUES}, units=(1, 0))
    aoi = write_raster(server.folder / "aoi.tif", VALUES[:20, :30], **grid(30, 300, 600))
    if kind == "vector":
        box = transform_bounds(32633, 4326, 500_300, 4_998_800, 501_200, 4_999_400)
        (aoi := server.folder / "aoi.geojson").write_text(shapely.to_geojson(shapely.box(*box)))
    run(*arguments(server, area=("--aoi", aoi)))
    [values], valid = read_scene(server.folder / "items.json")
    assert valid.all() and set(VALUES[20:40, 10:40].flat) <= set(values.flat)
    assert values.shape[0] <= 22 and values.shape[1] <= 32


def test_an_area_that_lacks_a_tile_is_said(server):
    server.add_item("2024-05-01", {"red": VALUES})
    server.add_item("2024-05-01", {"red": VALUES}, name="far", **grid(30, 6000))
    run(*arguments(server, area=("--bbox", 14, 44, 16, 46)))
    assert "No tile covers 33" in run("info", server.folder / "items.json").stderr


def test_links_are_saved_unsigned_and_whole(server):
    item = server.add_item("2024-05-01", {"red": VALUES, "nir": VALUES})
    red, nir = (item["assets"][key]["href"] for key in ("red", "nir"))
    item["assets"]["red"]["href"] += "?sp=r&sig=secret"
    item["assets"]["nir"]["href"] = nir.removeprefix(server.url)
    output, dates = server.folder / "a.json", {"start": "2024-05-01", "end": "2024-05-01"}
    rsclass.search(output, catalog=server.url, collection=COLLECTION, bbox=WHOLE, **dates)
    [saved] = json.loads(output.read_text())["features"]
    assert [asset["href"] for asset in saved["assets"].values()] == [red, nir]


def test_a_busy_catalogue_is_asked_again(server):
    add_year(server)
    server.fault = lambda request: 503 if len(server.requests) % 2 else None
    assert run_json(*arguments(server))["items"] == 8


def test_a_page_that_never_comes_leaves_no_file(server):
    add_year(server)
    server.fault = lambda request: 503 if len(server.requests) > 2 else None
    assert f"{server.url} (HTTP 503" in refusal(*arguments(server))
    assert not (server.folder / "items.json").exists()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"catalog": "earthsearch"}, "Did you mean 'earth-search'"),
        ({"collection": "other"}, "no item of 'other'"),
        ({"start": "1 May"}, "--start takes a date"),
        ({"start": "2025-01-01"}, "is before --start"),
        ({"area": ()}, "either --aoi or --bbox"),
        ({"area": ("--bbox", 500_000, 0, 600_000, 1)}, "in degrees"),
        ({"area": ("--bbox", 16, 44, 14, 46)}, "wrong way round"),
    ],
)
def test_bad_requests(server, changes, cause):
    assert cause in refusal(*arguments(server, **changes))


@pytest.mark.parametrize("text", ["<html>Hello</html>", "{}", "[]"])
def test_an_address_that_is_no_catalogue(server, text):
    (server.folder / "page").write_text(text)
    assert "STAC API" in refusal(*arguments(server, catalog=f"{server.url}/page"))


@needs_data
@pytest.mark.parametrize("root", ["earth-search", "planetary-computer", "cdse"])
def test_recorded_landing_pages_and_paging(server, root):
    def recorded(name):
        text = (DATA / "stac-json" / f"{name}.json").read_text(encoding="utf-8")
        # The standards' names are addresses too, but are never requested.
        others = r'\b[a-z0-9]+://(?!api\.stacspec\.org/v1\.0\.0[^"]*/(core|item-search))[^/"]*'
        return json.loads(re.sub(others, server.url, text))

    pages = [recorded("earth-search/search-page1"), recorded("earth-search/search-page2")]
    landing, replies = recorded(f"{root}/root"), iter([*pages, {"features": []}])
    server.document = lambda request, _: next(replies) if "search" in request.name else landing
    assert run_json(*arguments(server))["items"] == 20
