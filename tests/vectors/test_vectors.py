import pickle
import tracemalloc
import zipfile
from contextlib import suppress

import numpy as np
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from label_files import (
    GRID,
    box,
    boxes,
    labels_of,
    noise,
    on_map,
    point,
    write_geojson,
    write_raster,
    write_vector,
)
from rasterio.crs import CRS
from rasterio.features import rasterize
from rasterio.windows import Window
from support import SAMPLE, refusal

from rsclass import limits
from rsclass.errors import LabelError, LimitError, RsclassError
from rsclass.grid import Grid
from rsclass.raster.engine import Tiling
from rsclass.raster.opening import open_scene
from rsclass.raster.options import ImageOptions
from rsclass.vectors import is_vector, open_region, shapes
from rsclass.vectors.shapes import Shapes

ROWS, COLUMNS = np.indices((GRID.height, GRID.width)) + 0.5


def covered(path, grid=GRID):
    return open_region(path, grid).covers(grid, grid.window)


@pytest.mark.parametrize("seed", range(8))
def test_polygons_cover_what_gdal_and_geos_say(seed, monkeypatch):
    monkeypatch.setattr(shapes, "_BATCH", 50)
    corners = np.random.default_rng(seed).uniform(-10, 60, (3, 7, 2))
    polygons = shapely.make_valid(shapely.polygons(corners), method="structure")
    burner = Shapes.of(polygons)
    ours = burner.covers(GRID.window)
    assert (ours == rasterize(polygons, ours.shape)).all()
    assert (ours == shapely.contains_xy(shapely.union_all(polygons), COLUMNS, ROWS)).all()
    pixels, features = np.concatenate(list(burner.polygon_pixels(GRID.window)), axis=1)
    for feature, polygon in enumerate(polygons):
        inside = np.flatnonzero(shapely.contains_xy(polygon, COLUMNS, ROWS))
        assert sorted(pixels[features == feature]) == inside.tolist()


# Corners on half pixels, so that edges run through centres.
corners = st.lists(
    st.tuples(*[st.integers(-6, 100).map(lambda n: n / 2)] * 2), min_size=3, max_size=8
)


@given(corners, st.integers(7, 30), st.integers(7, 30))
def test_no_cut_changes_a_pixel(ring, height, width):
    burner = Shapes.of(np.array([shapely.Polygon([*ring, ring[0]])]))
    whole = burner.covers(GRID.window)
    for window in Tiling(GRID, height, width).windows:
        assert (burner.covers(window) == whole[window.toslices()]).all()
        assert burner.touches(window) or not whole[window.toslices()].any()


def test_neighbours_share_no_pixel_and_leave_no_gap():
    ring = [(0.5, 0.5), (20.5, 0.5), (20.5, 20.5), (0.5, 20.5)]
    fan = [shapely.Polygon([ring[i - 1], ring[i], (10.5, 10.5)]) for i in range(4)]
    times = sum(Shapes.of(np.array([part])).covers(GRID.window).astype(int) for part in fan)
    assert (times.max(), times.sum()) == (1, 400)


def test_batches_of_features_change_nothing(tmp_path, monkeypatch):
    mixed = [point(3, 9), box(900, 0, 905, 5), None, *boxes(4), point(7, 5), point(8, 9)]
    files = [
        write_vector(tmp_path / f"{name}.gpkg", own, {"class": np.arange(len(own)) % 2})
        for name, own in {"a": mixed[1:2], "b": mixed[1:], "c": mixed}.items()
    ]
    whole = labels_of(files)
    monkeypatch.setattr(shapes, "_BATCH_VERTICES", 1)
    batched = labels_of(files)
    np.testing.assert_equal(vars(batched.shapes), vars(whole.shapes))
    assert batched.shapes.point_features.tolist() == [7, 16, 8, 9, 17]
    assert batched.fingerprint == whole.fingerprint


def test_many_polygons_take_little_more_memory_than_their_edges(tmp_path):
    circles = [point(9, 9).buffer(60, quad_segs=25)] * 5000
    path = write_vector(tmp_path / "a.gpkg", circles, {"class": np.arange(5000) % 2})
    labels_of(path)  # for its imports
    tracemalloc.start()
    try:
        labels_of(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 32 * shapely.get_num_coordinates(circles).sum()


def test_region_serves_crops_and_windows_beyond_the_grid(tmp_path):
    region = open_region(write_vector(tmp_path / "a.gpkg", [box(-2, -3, 12, 8)]), GRID)
    region = pickle.loads(pickle.dumps(region))
    crop = GRID.crop(Window(10, 5, 20, 20))
    assert np.argwhere(region.covers(crop, crop.window)).max(axis=0).tolist() == [2, 1]
    assert region.covers(GRID, Window(-5, -5, 70, 70)).sum() == 14 * 11


def test_polygons_as_mask_and_exclude(tmp_path):
    image = write_raster(tmp_path / "image.tif", noise())
    keep = write_vector(tmp_path / "keep.shp", [box(0, 0, 10, 10)])
    drop = write_geojson(tmp_path / "drop.geojson", [box(5, 5, 20, 20, "EPSG:4326")], [{}])
    scene = open_scene(image, ImageOptions(mask=keep, exclude=drop))
    assert scene.read(GRID.window).valid_count == 75
    assert str(tmp_path / "keep.dbf") in scene.files


def test_rotated_grid(tmp_path):
    grid = Grid(40, 50, GRID.transform @ Affine.rotation(25), GRID.crs)
    path = write_vector(tmp_path / "a.gpkg", [box(3, 9, 25, 30)])
    inside = shapely.contains_xy(box(3, 9, 25, 30), *(grid.transform @ (COLUMNS, ROWS)))
    assert (covered(path, grid) == inside).all()


def test_features_of_the_whole_world_do_not_fold_onto_the_image(tmp_path):
    world = write_vector(
        tmp_path / "world.gpkg", [shapely.box(-180, -90, 180, 90)], crs="EPSG:4326"
    )
    assert covered(world).all()
    far = [
        shapely.box(100, -5, 110, 5),
        shapely.box(-170, 40, -160, 50),
        box(0, 0, 2, 2, "EPSG:4326"),
    ]
    assert covered(write_vector(tmp_path / "far.gpkg", far, crs="EPSG:4326")).sum() == 4


def test_local_features_on_an_image_of_the_world(tmp_path):
    world = Grid(180, 360, Affine(1, 0, -180, 0, -1, 90), CRS.from_epsg(4326))
    square = on_map(shapely.box(194, 44, 196, 46), "EPSG:32633", world)
    assert covered(write_vector(tmp_path / "a.gpkg", [square]), world).sum() == 4


def test_geojson_features_that_gdal_passes_over_are_counted(tmp_path, caplog):
    path = write_geojson(tmp_path / "a.geojson", boxes(3), [{}] * 3)
    path.write_text(path.read_text().replace('"Feature"', '"feature"', 1))
    assert covered(path).sum() == 8
    assert "3 geometries, but only 2 are read" in caplog.text


def test_image_across_the_antimeridian(tmp_path):
    grid = Grid(40, 50, Affine(1000, 0, 795_000, 0, -1000, 8_150_000), CRS.from_epsg(32760))
    sides = [on_map(shapely.box(x, 0, x + 5, 4), "EPSG:4326", grid) for x in (0, 45)]
    assert sides[0].centroid.x > 0 > sides[1].centroid.x
    assert covered(write_vector(tmp_path / "a.gpkg", sides, crs="EPSG:4326"), grid).sum() == 40


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize("sign", [1, -1])
def test_image_without_georeferencing(tmp_path, sign):
    path = write_vector(tmp_path / "a.shp", [shapely.box(1, 2 * sign, 4, 4 * sign)], crs=None)
    found = covered(path, Grid(40, 50, Affine.identity(), None))
    assert found.sum() == found[2:4, 1:4].sum() == 6


def test_layers_are_chosen_and_never_assumed(tmp_path):
    path = tmp_path / "a.gpkg"
    for count, layer in enumerate(["first", "second"], 1):
        write_vector(path, boxes(count), layer=layer)
    assert covered(f"{path}|layername=Second").sum() == 8
    with pytest.raises(LabelError, match="2 layers: first, second"):
        covered(path)
    with pytest.raises(LabelError, match="Did you mean 'second'"):
        covered(f"{path}|layername=secnod")
    with pytest.raises(LabelError, match=r"only \|layername= is read"):
        covered(f"{path}|layername=first|subset=fid=1")


def test_points_are_no_region(tmp_path):
    with pytest.raises(LabelError, match="has no polygons"):
        covered(write_vector(tmp_path / "a.gpkg", [point(1, 1)]))


def test_is_vector(tmp_path):
    odd = write_vector(tmp_path / "a.data", boxes(1), driver="GeoJSON")
    assert is_vector(odd)
    assert not is_vector(write_raster(tmp_path / "a.tif", noise()))
    assert not is_vector(tmp_path / "absent.tif")


def test_size_limit_counts_what_an_archive_unpacks_to(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "VECTOR_BYTES", 10_000)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.geojson", " " * 20_000)
    write_vector(tmp_path / "a.shp", boxes(1))
    (tmp_path / "a.dbf").write_bytes(bytes(20_000))
    for path in (tmp_path / "a.zip", f"/vsizip/{tmp_path}/a.zip/a.geojson", tmp_path / "a.shp"):
        with pytest.raises(LimitError, match="limit is 10,000"):
            covered(path)


@pytest.mark.parametrize("name", ["a.shp", "a.dbf", "a.shx", "a.gpkg", "a.geojson", "a.kml"])
def test_truncated_files_are_refused(tmp_path, name):
    damaged = tmp_path / name
    path = damaged.with_suffix(".shp") if name[2:] in ("dbf", "shx") else damaged
    write_vector(path, boxes(20), {"class": ["forest"] * 20})
    damaged.write_bytes(damaged.read_bytes()[: damaged.stat().st_size * 2 // 3])
    with pytest.raises(LabelError, match=path.name):
        covered(path)


def test_shapefile_without_its_index(tmp_path):
    path = write_vector(tmp_path / "a.shp", boxes(1))
    path.with_suffix(".shx").unlink()
    with pytest.raises(LabelError, match=r"no \.shx"):
        covered(path)


@pytest.mark.parametrize("suffix", [".shp", ".gpkg", ".geojson", ".kml", ".zip", ".csv"])
def test_damaged_files_give_pixels_or_a_clear_error(tmp_path, suffix):
    path = tmp_path / ("a.shp.zip" if suffix == ".zip" else f"a{suffix}")
    options = {"layer_options": {"GEOMETRY": "AS_WKT"}} if suffix == ".csv" else {}
    options |= {"driver": "ESRI Shapefile"} if suffix == ".zip" else {}
    sound = write_vector(path, boxes(3), {"class": list("abc")}, **options).read_bytes()
    assert covered(path).sum() == 12
    random = np.random.default_rng(0)
    for _ in range(30):
        content = np.frombuffer(sound, np.uint8).copy()
        places = random.integers(len(content), size=1 + len(content) // 2000)
        content[places] = (
            random.choice(content, len(places)) if random.random() < 0.5 else random.integers(256)
        )
        path.write_bytes(content.tobytes())
        with suppress(RsclassError):
            assert covered(path).shape == (40, 50)


def test_info_says_that_a_file_holds_vectors():
    message = refusal("info", SAMPLE / "training.geojson")
    assert "holds vectors, and info takes an image, a map or a model" in message
