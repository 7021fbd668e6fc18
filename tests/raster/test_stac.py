"""STAC items as images. Every link here leads to the test's own server."""

import json
import pickle
import re
from urllib.parse import urlsplit

import numpy as np
import pytest
from catalogue import COLLECTION
from image_files import NODATA, classify, grid, read_scene, train
from rasterio.env import get_gdal_config
from support import (
    DATA,
    needs_data,
    read_raster,
    refusal,
    run,
    run_json,
    synthetic_scene,
    write_raster,
)

from rsclass.raster.opening import open_dates, open_scene
from rsclass.raster.options import ImageOptions
from rsclass.raster.stac import access

SPECTRA, TRUTH = synthetic_scene(bands=3, shape=(120, 160))
COUNTS = SPECTRA * 20
CLOUDY = np.indices(TRUTH.shape)[0] >= 90
SCL = np.where(CLOUDY, 9, 4).astype("uint8")
KEYS = ["blue", "red", "nir"]


def add(server, day="2024-05-01", columns=slice(0, None), added=1000, **options):
    bands = dict(zip(KEYS, COUNTS[..., columns] + np.uint16(added), strict=True))
    options |= grid(30, 30 * columns.start)
    return server.add_item(day, bands, scl=SCL[:, columns], units=(1e-4, -added / 1e4), **options)


def saved(server, document):
    (path := server.folder / "items.json").write_text(json.dumps(document))
    return path


def assert_reflectance(image):
    values, valid = read_scene(image)
    np.testing.assert_array_equal(valid, ~CLOUDY)
    np.testing.assert_allclose(values[:, valid], COUNTS[:, valid] / 10_000, atol=1e-12)


@pytest.mark.parametrize("form", ["item", "list", "collection", "url", "api", "relative", "bom"])
def test_an_item_gives_bands_units_and_a_cloud_mask(server, form):
    item = add(server)
    if form in ("relative", "url"):
        item = json.loads(json.dumps(item).replace(server.url, "" if form == "url" else "."))
    documents = {"list": [item], "collection": {"type": "FeatureCollection", "features": [item]}}
    path = saved(server, documents.get(form, item))
    if form == "bom":
        path.write_text(path.read_text(), encoding="utf-16")
    api = f"{server.url}/collections/{COLLECTION}/items/{item['id']}"
    image = {"url": f"{server.url}/items.json", "api": api}.get(form, path)
    assert_reflectance(image)
    assert [b["name"] for b in run_json("info", image)["bands"]] == ["B2 blue", "B4 red", "B8 nir"]


def without_units(item, **properties):
    item["properties"] |= properties
    for asset in item["assets"].values():
        asset.pop("raster:bands", None)
    return item


@pytest.mark.parametrize(("baseline", "added"), [("02.12", 0), ("04.00", 1000), ("05.00", 1000)])
def test_the_processing_baseline_gives_an_undeclared_offset_whatever_the_date(
    server, baseline, added
):
    item = without_units(
        add(server, "2019-05-01", added=added), **{"s2:processing_baseline": baseline}
    )
    assert_reflectance(saved(server, item))


def test_an_offset_that_was_already_applied_is_not_applied_again(server):
    item = server.add_item("2024-05-01", dict(zip(KEYS, COUNTS, strict=True)), scl=SCL)
    item["properties"]["earthsearch:boa_offset_applied"] = True
    assert_reflectance(saved(server, item))


def test_stac_1_1_with_each_band_in_several_sizes(server):
    item = without_units(add(server))
    assets = {"SCL_20m": item["assets"].pop("scl")}
    for asset in item["assets"].values():
        [band] = asset.pop("eo:bands")
        asset |= {"bands": [{"name": band["name"]}], "raster:scale": 1e-4, "raster:offset": -0.1}
        assets[f"{band['name']}_60m"] = asset | {"href": f"{server.url}/absent.tif"}
        assets[f"{band['name']}_10m"] = asset
    assert_reflectance(saved(server, item | {"assets": assets}))


def plain_item(server, name, layers, **properties):
    assets = {key: {"href": f"{server.url}/{key}.tif"} for key in layers}
    for key, values in layers.items():
        write_raster(server.folder / f"{key}.tif", values)
    properties["datetime"] = "2020-01-14T17:05:46Z"
    return {"type": "Feature", "id": name, "properties": properties, "assets": assets}


def test_landsat_level_2_needs_no_declared_units(server):
    flags = np.where(CLOUDY, 22280, 21824).astype("uint16")
    layers = {"nir08": COUNTS[2], "red": COUNTS[1], "qa_pixel": flags, "qa_radsat": flags}
    item = plain_item(server, "LE07_L2SP_044033_20200114_SR", layers, platform="LANDSAT_7")
    scene = open_scene(saved(server, item))
    assert [(b.name, b.scale, b.offset) for b in scene.bands] == [
        ("B3 red", 2.75e-5, -0.2),
        ("B4 nir", 2.75e-5, -0.2),
    ]
    np.testing.assert_array_equal(scene.read(scene.grid.window).valid, ~CLOUDY)


def test_digital_earth_australia_has_its_own_codes(server):
    fmask = np.where(CLOUDY, 2 + TRUTH % 2, np.array([1, 4, 5])[TRUTH % 3]).astype("uint8")
    layers = dict(
        zip(["nbart_blue", "nbart_red", "nbart_nir"], COUNTS.astype("int16"), strict=True)
    )
    layers |= {"oa_fmask": fmask, "oa_solar_zenith": COUNTS[0]}
    assert_reflectance(saved(server, plain_item(server, "2aa6", layers, platform="landsat-8")))


def test_any_other_item_gives_its_assets_as_stored(server):
    item = plain_item(server, "radar", {"vv": COUNTS[0], "stack": COUNTS[1:]})
    scene = open_scene(saved(server, item))
    assert [band.name for band in scene.bands] == ["vv", "stack_1", "stack_2"]
    np.testing.assert_array_equal(scene.read(scene.grid.window).values, COUNTS)


@pytest.mark.parametrize("added", [1000, 0])
def test_the_items_of_one_day_are_mosaicked_each_in_its_own_units(server, added):
    add(server, columns=slice(0, 90), name="west")
    add(server, columns=slice(80, 160), name="east", added=added)
    assert_reflectance(server.save(server.folder / "items.json"))


@pytest.mark.parametrize("asset", ["red", "scl"])
def test_a_tile_that_lacks_a_band_or_its_mask_leaves_no_gap(server, asset):
    add(server, columns=slice(0, 90), name="west")
    del add(server, columns=slice(80, 160), name="east")["assets"][asset]
    assert "item east has no" in refusal("info", server.save(server.folder / "items.json"))


def test_a_file_that_the_server_lacks_is_no_gap(server):
    add(server, columns=slice(0, 90), name="west")
    add(server, columns=slice(80, 160), name="east")
    (server.folder / "east/B04.tif").unlink()
    message = refusal("info", server.save(server.folder / "items.json"))
    assert f"{server.url}/east/B04.tif (HTTP 404" in message


def test_several_dates_are_a_series_and_only_those_wanted_are_opened(server):
    items = [add(server, f"2024-0{month}-01", added=1000 * (month > 5)) for month in range(3, 9)]
    assert "6 dates" in refusal("info", server.save(server.folder / "items.json"))
    start, end = np.array(["2024-05-01", "2024-07-01"], "M8[D]").tolist()
    images, _ = open_dates(f"{server.url}/search", ImageOptions(), start, end)  # in two pages
    assert [image.bands[0].offset for image in images] == [0, -0.1, -0.1]
    opened = {name.partition("/")[0] for _, name in server.requests} - {"search"}
    assert opened == {item["id"] for item in items[2:5]}


def test_a_series_fetches_no_pixels_of_a_clouded_date(server):
    noise = np.random.default_rng(0).integers(1001, 5000, (3, 300, 300), "uint16")
    for day, values, code in zip(("01", "11", "21"), noise, (4, 9, 4), strict=True):
        server.add_item(f"2024-05-{day}", {"red": values}, scl=np.full((300, 300), code, "uint8"))
    output = server.folder / "stack.tif"
    run("composite", server.save(server.folder / "a.json"), "--every", "all", "-o", output)
    np.testing.assert_allclose(read_raster(output), noise[::2].mean(axis=0), atol=0.5)
    read = {name[:14] for name, start, _ in server.sent if start and "B04" in name}
    assert read == {"S2A_2024-05-01", "S2A_2024-05-21"}


def test_a_model_of_local_reflectance_maps_an_item_also_once_pickled(server):
    local = write_raster(server.folder / "a.tif", COUNTS / 10_000, names=KEYS)
    model, item = train(server.folder, local, TRUTH), saved(server, add(server))
    expected = np.where(CLOUDY, NODATA, classify(local, model)[0])
    np.testing.assert_array_equal(classify(item, model)[0], expected)
    scene = pickle.loads(pickle.dumps(open_scene(item)))
    np.testing.assert_array_equal(scene.read(scene.grid.window).valid, ~CLOUDY)
    assert "is an input" in refusal("cluster", item, "-o", item, "--overwrite")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"type": "Feature", "assets": {"a": {}}, "id": "x"', "Cannot read STAC items"),
        (
            '{"type": "Feature", "assets": {"a": {}}, "id": "x", "properties": {}}',
            "'href' is missing",
        ),
        ('{"type": "Feature", "assets": {}, "id": "x", "properties": {}}', "has no band"),
        ('{"type": "Collection"}', "with rsclass search"),
        ("[1]", "cannot be read as a raster"),
    ],
)
def test_other_json_is_refused(tmp_path, text, cause):
    (tmp_path / "a.json").write_text(text)
    assert cause in refusal("cluster", tmp_path / "a.json", "-o", tmp_path / "map.tif")


@pytest.fixture
def signing(server, monkeypatch):
    """The server stands for Planetary Computer, its storage and its token service."""
    from planetary_computer import sas, settings

    host = urlsplit(server.url).netloc
    monkeypatch.setenv("PC_SDK_SAS_URL", f"{server.url}/token")
    monkeypatch.setattr(settings.Settings.get(), "sas_url", f"{server.url}/token")
    monkeypatch.setattr(sas, "BLOB_STORAGE_DOMAIN", host)
    monkeypatch.setattr(access, "_AZURE", host)
    monkeypatch.setattr(access, "_PLANETARY_COMPUTER", host)
    server.token = "first-token"
    return server


def test_links_are_signed_and_signed_again_when_they_expire(signing):
    item = add(signing)
    item["assets"]["red"]["href"] += "?sp=rl&sig=stale"

    def expire_after_the_headers(request):
        if not request.headers.get("Range", "bytes=0-").startswith("bytes=0-"):
            signing.token = "second-token"

    signing.fault = expire_after_the_headers
    assert_reflectance(saved(signing, item))
    assert signing.tokens_given == 2


def test_a_token_service_that_refuses_is_named(signing):
    signing.fault = lambda request: 404 if request.name.startswith("token") else None
    assert "gave no token" in refusal("info", saved(signing, add(signing)))


@pytest.fixture
def bucket(server, monkeypatch):
    """The server stands for S3, so no other host is asked for a file or for keys."""
    settings = {
        "AWS_S3_ENDPOINT": urlsplit(server.url).netloc,
        "AWS_HTTPS": "NO",
        "AWS_VIRTUAL_HOSTING": "FALSE",
        "AWS_ACCESS_KEY_ID": "made-up-key-id",
        "AWS_SECRET_ACCESS_KEY": "made-up-secret",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
        assert get_gdal_config(name, normalize=False) == value
    return server


def test_assets_in_a_bucket_are_read_with_the_users_keys(bucket):
    bucket.fault = lambda r: None if "made-up-key-id" in r.headers.get("Authorization", "") else 403
    item = json.loads(json.dumps(add(bucket, name="own-bucket")).replace(f"{bucket.url}/", "s3://"))
    assert_reflectance(saved(bucket, item))


def test_a_paid_copy_is_read_only_with_consent(bucket, monkeypatch):
    item = add(bucket, name="paid-bucket")
    for key, asset in item["assets"].items():
        asset["alternate"] = {"s3": {"href": asset["href"].replace(f"{bucket.url}/", "s3://")}}
        asset["href"] = f"{bucket.url}/login/{key}.tif"
    bucket.fault = lambda request: 401 if request.name.startswith("login") else None
    assert "AWS_REQUEST_PAYER" in refusal("info", saved(bucket, item))
    monkeypatch.setenv("AWS_REQUEST_PAYER", "requester")
    assert_reflectance(saved(bucket, item))


S2 = "B2 B3 B4 B5 B6 B7 B8 B8A B11 B12"
OLI, TM = "B2 B3 B4 B5 B6 B7", "B1 B2 B3 B4 B5 B7"


@needs_data
@pytest.mark.parametrize(
    ("reply", "numbers", "red", "units"),
    [
        ("earth-search/search-page2", S2, "B04.tif", (1e-4, 0)),
        ("earth-search/s2-c1-l2a-10-items", S2, "B04.tif", (1e-4, -0.1)),
        ("earth-search/v0-s2-item", S2, "B04.tif", (1e-4, 0)),
        ("planetary-computer/s2-l2a-items", S2, "B04_10m.tif", (1e-4, -0.1)),
        ("planetary-computer/s2-l2a-35MNM-13-items", S2, "B04_10m.tif", (1e-4, 0)),
        ("planetary-computer/landsat-c2-l2-items", OLI, "SR_B4.TIF", (2.75e-5, -0.2)),
        ("cdse/s2-l2a-2026-item", S2, "B04_10m.jp2", (1e-4, -0.1)),
        ("cdse/s2-l2a-search-4-items", S2, "B04_10m.jp2", (1e-4, -0.1)),
        ("usgs/landsat7-sr-item", TM, "SR_B3.TIF", (2.75e-5, -0.2)),
        ("usgs/landsat8-sr-item", OLI, "SR_B4.TIF", (2.75e-5, -0.2)),
        ("usgs/landsat9-sr-item", OLI, "SR_B4.TIF", (2.75e-5, -0.2)),
        ("dea/landsat8-ard-item", OLI, "band04.tif", (1e-4, 0)),
    ],
)
def test_recorded_replies(server, reply, numbers, red, units):
    text = (DATA / "stac-json" / f"{reply}.json").read_text(encoding="utf-8")
    document = json.loads(re.sub(r'\b[a-z0-9]+://[^/"]*', server.url, text))
    item = document[0] if isinstance(document, list) else document.get("features", [document])[0]
    codes = {"scl": (4, 9), "qa_pixel": (21824, 22280), "oa_fmask": (5, 3)}
    for key, asset in item["assets"].items():
        path = server.folder / urlsplit(asset["href"]).path.lstrip("/")
        if path.suffix.lower() in (".tif", ".jp2"):
            path.parent.mkdir(parents=True, exist_ok=True)
            pair = codes.get(key.lower().removesuffix("_20m"), (9000, 9000))
            write_raster(path, np.array([pair], "int16" if "dea" in reply else "uint16"))
    scene = open_scene(saved(server, item))
    assert [band.number for band in scene.bands] == numbers.split()
    assert {(band.scale, band.offset) for band in scene.bands} == {units}
    assert scene.bands[2].raster.path.endswith(red) and scene.bands[2].colour == "red"
    assert str(scene.bands[0].date) == item["properties"]["datetime"][:10]
    assert scene.read(scene.grid.window).valid.tolist() == [[True, False]]
    run("info", server.folder / "items.json")
