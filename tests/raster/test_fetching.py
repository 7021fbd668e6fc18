"""Rasters and products on a server, which may be slow or fail."""

import itertools
import shutil
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from urllib.parse import quote

import numpy as np
import pytest
import rasterio.shutil
from catalogue import Catalogue
from image_files import classify, read_scene, train
from product_files import OLI, landsat, sentinel2
from support import refusal, run, synthetic_scene, write_raster

import rsclass
from rsclass.raster import fetched_bytes, fetching, spool
from rsclass.raster.fetching import Link
from rsclass.raster.file import Raster

IMAGE, TRUTH = synthetic_scene(bands=3, shape=(768, 1024))
TILED = {"tiled": True, "blockxsize": 256, "blockysize": 256, "compress": "deflate"}


def assert_scenes_equal(found, expected):
    np.testing.assert_array_equal(found[1], expected[1])
    np.testing.assert_array_equal(found[0][:, found[1]], expected[0][:, found[1]])


def is_for_pixels(request):
    return not request.headers.get("Range", "bytes=0-").startswith("bytes=0-")


@pytest.mark.parametrize(
    "layout",
    [TILED, TILED | {"interleave": "band"}, {}, {"driver": "ENVI"}, {"driver": "JP2OpenJPEG"}],
)
def test_a_window_of_a_remote_file_equals_the_local_one(server, layout):
    name = "a.tif" if "driver" not in layout else "a.img" if "ENVI" in str(layout) else "a.jp2"
    path = write_raster(server.folder / name, IMAGE, **layout)
    options = {"bounds": (503_000, 4_990_000, 520_010, 4_997_000), "bands": ("3", "1")}
    assert_scenes_equal(read_scene(f"{server.url}/{name}", **options), read_scene(path, **options))


def test_sidecars_come_too(server):
    write_raster(server.folder / "a.tif", IMAGE[0, :20, :20])
    band = f'<PAMRasterBand band="1"><NoDataValue>{IMAGE[0, 0, 0]}</NoDataValue></PAMRasterBand>'
    (server.folder / "a.tif.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    assert not read_scene(f"{server.url}/a.tif")[1][0, 0]


def test_only_the_blocks_needed_are_fetched_and_each_once(server):
    path = write_raster(server.folder / "a.tif", IMAGE, **TILED)
    third = 500_000, 5_000_000 - 256 * 30, 500_000 + 1024 * 30, 5_000_000
    with rsclass.using(tile_size=100):
        run("cluster", f"{server.url}/a.tif", "--bounds", *third, "-o", server.folder / "map.tif")
    assert 1 <= sum(length for *_, length in server.sent) / (path.stat().st_size / 3) < 1.2


@pytest.mark.parametrize("compress", ["deflate", "lzw"])
def test_blocks_that_gave_way_on_disk_are_fetched_again(server, monkeypatch, compress):
    write_raster(server.folder / "a.tif", IMAGE, **TILED | {"compress": compress})
    monkeypatch.setattr(spool.spool, "_capacity", 2 << 20)
    np.testing.assert_array_equal(read_scene(f"{server.url}/a.tif")[0], IMAGE)


def test_bytes_are_read_across_the_end_of_the_spool(server, monkeypatch):
    content, page = np.random.default_rng(0).integers(256, size=5 << 14, dtype="uint8"), 1 << 14
    (server.folder / "a.bin").write_bytes(content)
    monkeypatch.setattr(fetched_bytes, "spool", small := spool.Spool())
    small._capacity = 4 * page
    file = fetched_bytes.FetchedBytes(Link(f"{server.url}/a.bin"), len(content))
    for start in range(0, len(content), page):
        file.read_into(start, np.empty(page, np.uint8))
    file.read_into(3 * page, found := np.zeros(2 * page, np.uint8))
    np.testing.assert_array_equal(found, content[3 * page :])


def test_a_name_that_looks_like_a_token_still_gives_its_date(server):
    names = [f"2024-0{month}-01_10300100D5F3A20{month}.tif" for month in (3, 4)]
    for name in names:
        write_raster(server.folder / name, IMAGE[:, :40, :40])
    addresses = [f"{server.url}/{name}" for name in names]
    said = run("composite", *addresses, "-o", server.folder / "stack.tif", "--json").stdout
    assert "2024-04-01" in said and "D5F3A" not in said


@pytest.mark.parametrize("compress", ["deflate", "lzw"])
def test_a_failure_ends_the_backlog_and_a_later_read_asks_again(server, monkeypatch, compress):
    write_raster(server.folder / "a.tif", IMAGE, **TILED | {"compress": compress})
    raster, before = Raster(f"{server.url}/a.tif"), len(server.sent)
    grid, failure = raster.grid, Future()
    failure.set_exception(OSError())
    with ThreadPoolExecutor(1) as pool:
        monkeypatch.setattr(fetching, "pool", pool)
        pool.submit((has_failed := threading.Event()).wait, 30)
        raster.prefetch(grid, [grid.window], [1])
        with pytest.raises(OSError):
            fetching.awaited(lambda: [failure])
        has_failed.set()
        pool.submit(int).result()
        assert len(server.sent) == before
        np.testing.assert_array_equal(raster.read_band(grid, grid.window)[0], IMAGE[0])


def test_one_thread_has_many_requests_on_their_way(server):
    names = [f"B{number}.tif" for number in range(1, 13)]
    for name in names:
        write_raster(server.folder / name, IMAGE[0, :256, :256])
    together, waiting = threading.Barrier(len(names), timeout=20), set(names)

    def wait_for_all(request):
        if is_for_pixels(request) and request.name in waiting:
            waiting.remove(request.name)
            together.wait()

    server.fault = wait_for_all
    read_scene([f"{server.url}/{name}" for name in names])
    assert not waiting and not together.broken


@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_server_that_often_fails_gives_the_same_map(server, status):
    path = write_raster(server.folder / "a.tif", IMAGE, **TILED)
    model, count = train(server.folder, path, TRUTH), itertools.count()
    server.fault = lambda request: status if next(count) % 3 == 0 else None
    np.testing.assert_array_equal(
        classify(f"{server.url}/a.tif", model)[0], classify(path, model)[0]
    )


def test_a_reply_that_breaks_off_is_asked_for_again(server):
    write_raster(server.folder / "a.tif", IMAGE, **TILED)
    send, broken = server.send_range, []

    def break_off(request, file, start, length):
        if start and len(broken) < 2:
            broken.append(start)
            length, request.close_connection = length // 2, True
        send(request, file, start, length)

    server.send_range = break_off
    np.testing.assert_array_equal(read_scene(f"{server.url}/a.tif")[0], IMAGE)
    assert broken


@pytest.mark.parametrize("status", [403, 404, 503])
@pytest.mark.parametrize("when", [is_for_pixels, bool])
def test_a_failure_names_the_address_and_the_cause_and_leaves_no_map(server, status, when):
    write_raster(server.folder / "a.tif", IMAGE, **TILED)
    server.fault = lambda request: status if when(request) else None
    message = refusal("cluster", f"{server.url}/a.tif", "-o", server.folder / "map.tif")
    assert f"{server.url}/a.tif (HTTP {status}" in message
    assert not (server.folder / "map.tif").exists()


def test_a_mosaics_missing_source_is_named(server):
    rasterio.shutil.copy(write_raster(server.folder / "a.tif", IMAGE), server.folder / "a.vrt")
    text = (vrt := server.folder / "a.vrt").read_text()
    vrt.write_text(text.replace('"1">a.tif', f'"0">/vsicurl/{server.url}/gone.tif'))
    message = refusal("cluster", vrt, "-o", server.folder / "map.tif")
    assert f"{server.url}/gone.tif (HTTP 404" in message


def test_a_server_that_has_gone_is_named(server):
    with Catalogue(server.folder) as gone:
        pass
    assert f"Cannot fetch {gone.url}/a.tif" in refusal("info", f"{gone.url}/a.tif")


def test_a_file_that_is_cut_short_on_the_server_is_refused(server):
    path = write_raster(server.folder / "a.tif", IMAGE, **TILED)
    path.write_bytes(path.read_bytes()[:-500_000])
    assert "truncated" in refusal("cluster", f"{server.url}/a.tif", "-o", server.folder / "m.tif")


@pytest.mark.parametrize("token", ["", "?sp=r&sig=a/b"])
@pytest.mark.parametrize("given", ["bands", "metadata", "folder", "archive", "options"])
@pytest.mark.parametrize("mission", ["sentinel2", "landsat"])
def test_a_product_by_address_keeps_its_units_and_cloud_mask(server, mission, given, token):
    root = sentinel2(server.folder) if mission == "sentinel2" else landsat(server.folder / OLI)
    files = [f for f in root.rglob("*_B*") if f.is_file() and "MSK" not in f.name]
    kind = "zip" if mission == "sentinel2" else "tar"
    paths = {
        "metadata": root.glob("*MT[DL]*"),
        "folder": [root],
        "archive": [server.folder / shutil.make_archive(server.folder / "a", kind, root)],
    }.get(given, files)
    server.token = token.partition("sig=")[2]
    urls = [f"{server.url}/{path.relative_to(server.folder).as_posix()}{token}" for path in paths]
    if given == "options":
        urls = [f"/vsicurl?use_head=yes&url={quote(url, safe='')}" for url in urls]
    assert_scenes_equal(read_scene(urls), read_scene(root))


@pytest.mark.parametrize("part", ["MTL", "QA_PIXEL"])
def test_units_and_masks_are_not_dropped_because_their_server_fails(server, part):
    landsat(server.folder)
    server.fault = lambda request: 503 if part in request.name else None
    message = refusal("info", f"{server.url}/{OLI}_SR_B4.TIF")
    assert part in message and "503" in message
