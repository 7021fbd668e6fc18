import warnings

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.features import shapes
from scipy import ndimage
from support import UTM, refusal, run, run_json, write_raster

import rsclass
from rsclass.api import polygons as module
from rsclass.vectors import shapefile

NODATA = 255


def speckled(seed, shape=(40, 53), classes=3, blur=0.0):
    noise = ndimage.gaussian_filter(
        np.random.default_rng(seed).random((classes, *shape)), (0, blur, blur)
    )
    ids = noise.argmax(axis=0).astype("uint8") + 2
    ids[noise.max(axis=0) < np.quantile(noise.max(axis=0), 0.05)] = NODATA
    return ids


def read(path):
    header, _, wkb, columns = pyogrio.raw.read(path, layer=0)
    return shapely.from_wkb(wkb), dict(zip(header["fields"], columns, strict=True)), header


def traced(folder, ids, *options, name="out.gpkg", **profile):
    path = write_raster(folder / "map.tif", ids, **{"nodata": NODATA, **profile})
    run("polygons", path, "-o", folder / name, "--overwrite", *options)
    return read(folder / name)


def outlines(geometries, ids):
    return sorted(
        zip(ids, shapely.to_wkt(shapely.normalize(shapely.simplify(geometries, 0))), strict=True)
    )


@pytest.mark.parametrize(("classes", "blur"), [(2, 0), (3, 0), (2, 0.7), (5, 1.5)])
@pytest.mark.parametrize("seed", [0, 1])
def test_polygons_are_valid_and_are_gdals(tmp_path, seed, classes, blur):
    ids = speckled(seed, classes=classes, blur=blur)
    geometries, columns, _ = traced(tmp_path, ids)
    theirs = list(shapes(ids, ids != NODATA, transform=UTM["transform"]))
    expected = [shapely.geometry.shape(shape) for shape, _ in theirs]
    assert shapely.is_valid(geometries).all()
    assert shapely.coverage_is_valid(geometries)
    assert shapely.is_ccw(shapely.get_exterior_ring(geometries)).all()
    assert outlines(geometries, columns["class_id"]) == outlines(expected, [v for _, v in theirs])
    assert np.allclose(columns["area_ha"], shapely.area(geometries) / 1e4)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1)])
def test_a_map_of_one_class_is_one_rectangle(tmp_path, shape):
    [polygon], columns, _ = traced(tmp_path, np.full(shape, 7, "uint8"))
    assert len(polygon.exterior.coords) == 5
    assert (columns["class_id"], columns["area_ha"]) == (7, pytest.approx(0.09 * np.prod(shape)))


def test_strips_leave_no_trace(tmp_path, monkeypatch):
    ids = speckled(2, classes=2, blur=0.6)
    whole = traced(tmp_path, ids)
    monkeypatch.setattr(module, "_READ_PIXELS", 3 * ids.shape[1])
    monkeypatch.setattr(module, "_TRACED_PIXELS", 1)
    assert shapely.to_wkb(traced(tmp_path, ids)[0]).tolist() == shapely.to_wkb(whole[0]).tolist()


@pytest.mark.parametrize("size", ["0.5ha", "6"])
def test_min_area_leaves_out_the_small_ones_and_no_others(tmp_path, size):
    ids = speckled(3, classes=2)
    every, columns, _ = traced(tmp_path, ids)
    large, _, _ = traced(tmp_path, ids, "--min-area", size)
    assert large.tolist() == every[columns["area_ha"] >= 0.5].tolist()
    output = tmp_path / "none.gpkg"
    assert "Lower --min-area" in refusal(
        "polygons", tmp_path / "map.tif", "-o", output, "--min-area", "900ha"
    )
    assert not output.exists()


def test_the_sieves_unit_holds_in_the_polygons(tmp_path):
    ids = speckled(4, blur=1)
    path = write_raster(tmp_path / "map.tif", np.where(ids == NODATA, 2, ids))
    rsclass.smooth(path, tmp_path / "clean.tif", sieve="0.5ha")
    rsclass.polygons(tmp_path / "clean.tif", tmp_path / "out.gpkg")
    assert read(tmp_path / "out.gpkg")[1]["area_ha"].min() >= 0.5


def test_areas_in_degrees_are_those_of_the_map(tmp_path):
    grid = {"crs": "EPSG:4326", "transform": Affine(0.1, 0, 10, 0, -0.1, 70)}
    _, columns, _ = traced(tmp_path, speckled(5), **grid)
    for item in run_json("areas", tmp_path / "map.tif")["classes"]:
        own = columns["area_ha"][columns["class_id"] == item["id"]]
        assert own.sum() == pytest.approx(item["area_ha"])


def test_with_no_georeferencing_rows_go_down_and_there_is_no_area(tmp_path):
    ids = np.full((2, 3), 4, "uint8")
    [polygon], columns, _ = traced(tmp_path, ids, crs=None, transform=None)
    assert polygon.bounds == (0, -2, 3, 0)
    assert np.isnan(columns["area_ha"]).all()


@pytest.mark.parametrize("ending", ["gpkg", "shp", "geojson", "fgb", "sqlite", "gml", "gdb"])
def test_formats_keep_names_and_are_styled(tmp_path, ending):
    name = 'Forêt <dense> & "old"'
    (tmp_path / "names.csv").write_text(
        'from,to,name,colour\n2,2,"Forêt <dense> & ""old""",#102030\n3,3,b,\n', "utf-8"
    )
    write_raster(tmp_path / "ids.tif", np.array([[2, 3, 2]], "uint8"))
    rsclass.smooth(tmp_path / "ids.tif", tmp_path / "map.tif", recode=tmp_path / "names.csv")
    result = rsclass.polygons(tmp_path / "map.tif", output := tmp_path / f"map.{ending}")
    _, columns, header = read(output)
    assert columns["class_name"].tolist() == [name, "b", name]
    assert header["crs"] == UTM["crs"]
    assert [item["polygons"] for item in result.to_json()["classes"]] == [2, 1]
    if ending == "gpkg":
        [style] = pyogrio.raw.read(output, layer="layer_styles", columns=["styleQML"])[3][0]
    else:
        style = (tmp_path / "map.qml").read_text("utf-8")
        assert "paletteEntry" in style  # the raster's own
    assert 'value="16,32,48,255"' in style


@pytest.mark.parametrize(
    "profile",
    [
        {},
        {"crs": "EPSG:4326", "transform": Affine(0.001, 0.0002, 14, 0.0001, 0.001, 45)},
        {"crs": None, "transform": None},
    ],
)
def test_a_shapefile_is_the_one_that_gdal_writes(tmp_path, monkeypatch, profile):
    monkeypatch.setattr(module, "_TRACED_PIXELS", 500)
    ids, options = speckled(0, blur=0.7), ("--min-area", 2)
    shapes, columns, header = traced(tmp_path, ids, *options, **profile)
    theirs = tmp_path / "theirs.shp"
    kind = {"geometry_type": "Polygon", "crs": header["crs"], "encoding": "UTF-8"}
    with warnings.catch_warnings(action="ignore"):  # of the missing CRS
        pyogrio.raw.write(theirs, shapely.to_wkb(shapes), [*columns.values()], [*columns], **kind)
    traced(tmp_path, ids, *options, name="ours.shp", **profile)
    for ending in (".shp", ".shx", ".dbf", ".cpg", *[".prj"] * bool(header["crs"])):
        ours, expected = (p.with_suffix(ending).read_bytes() for p in (tmp_path / "ours", theirs))
        skipped = 4 if ending == ".dbf" else 0  # the date
        assert ours[skipped:] == expected[skipped:], ending


def test_a_shapefile_that_would_be_too_large_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(shapefile, "_MOST_BYTES", 10_000)
    path = write_raster(tmp_path / "map.tif", speckled(0))
    assert "2 GB. Write a .gpkg" in refusal("polygons", path, "-o", tmp_path / "out.shp")
    assert not list(tmp_path.glob("*out*"))


def test_geojson_in_a_crs_with_no_code_is_in_degrees(tmp_path):
    crs = "+proj=tmerc +lon_0=14.3 +x_0=500000 +ellps=GRS80"
    [polygon], _, _ = traced(tmp_path, np.full((2, 2), 3, "uint8"), name="out.geojson", crs=crs)
    assert polygon.bounds[0] == pytest.approx(14.3)


def test_a_damaged_map_is_named_and_leaves_nothing(tmp_path):
    path = write_raster(tmp_path / "ids.tif", speckled(6, (600, 600)), nodata=NODATA)
    rsclass.smooth(path, damaged := tmp_path / "map.tif", majority=3)
    with rasterio.open(damaged) as dataset:
        start = int(dataset.get_tag_item("BLOCK_OFFSET_1_1", "TIFF", 1))
    with damaged.open("r+b") as file:
        file.seek(start)
        file.write(bytes(20))
    assert "truncated or damaged" in refusal("polygons", damaged, "-o", tmp_path / "out.gpkg")
    assert not list(tmp_path.glob("*out*"))


@pytest.mark.parametrize("name", ["out.tif", "out.xlsx", "out"])
def test_a_name_of_no_vector_format_is_refused(tmp_path, name):
    path = write_raster(tmp_path / "map.tif", speckled(0))
    assert "End it in .gpkg" in refusal("polygons", path, "-o", tmp_path / name)
