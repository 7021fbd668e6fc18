import pickle

import numpy as np
import pytest
import rasterio
from affine import Affine
from label_files import GRID, burnt, classes_of, labels_of, noise, write_raster
from rasterio import warp
from rasterio.crs import CRS
from rasterio.windows import Window
from skimage.measure import label

from rsclass.errors import ImageError, LabelError, LimitError
from rsclass.grid import Grid
from rsclass.labels.patches import find_pieces, join_pieces
from rsclass.labels.raster import label_raster
from rsclass.legend import Legend
from rsclass.raster.engine import Tiling
from rsclass.raster.file import Raster
from rsclass.raster.maps import MapCodes, create_map
from rsclass.raster.options import OutputFormat

IDS = np.random.default_rng(0).choice([0, 1, 5, 100], (40, 50), p=[0.7, 0.1, 0.1, 0.1])


@pytest.mark.parametrize(
    "dtype", ["uint8", "int8", "int16", "uint16", "int32", "uint64", "float32"]
)
@pytest.mark.parametrize("nodata", [None, 0])
def test_zero_around_sparse_labels_is_unlabelled(tmp_path, dtype, nodata):
    labels = labels_of(write_raster(tmp_path / "a.tif", IDS.astype(dtype), nodata=nodata))
    labels = pickle.loads(pickle.dumps(labels))
    assert labels.legend.ids == [1, 5, 100]
    expected = np.where(IDS == 0, -1, IDS)
    assert (burnt(labels) == expected).all()
    dense = labels.positions(Window(10, 30, 20, 15))
    assert dense.dtype == np.uint16
    assert (np.array([*labels.legend.ids, -1])[dense[:10]] == expected[30:, 10:30]).all()
    assert (dense[10:] == len(labels.legend)).all()


@pytest.mark.parametrize(("dtype", "odd"), [("int16", -7), ("int32", 70_000), ("float64", 1e9)])
def test_negative_and_large_ids(tmp_path, dtype, odd):
    ids = np.where(IDS == 5, odd, IDS)
    labels = labels_of(write_raster(tmp_path / "a.tif", ids.astype(dtype)))
    assert (burnt(labels) == np.where(ids == 0, -1, ids)).all()


def test_undeclared_nan_is_unlabelled(tmp_path):
    labels = labels_of(write_raster(tmp_path / "a.tif", np.where(IDS == 5, np.nan, IDS)))
    assert labels.legend.ids == [1, 100]


def test_a_coarser_shifted_grid(tmp_path):
    coarse = Grid(10, 10, GRID.transform @ Affine.translation(4, 6) @ Affine.scale(3), GRID.crs)
    labels = labels_of(write_raster(tmp_path / "a.tif", IDS[:10, :10].astype("f4") + 1, coarse))
    expected = np.full((40, 50), -1)
    expected[6:36, 4:34] = IDS[:10, :10].repeat(3, 0).repeat(3, 1) + 1
    assert (burnt(labels) == expected).all()


def test_another_crs(tmp_path):
    degrees = Grid(40, 50, Affine(0.00061, 0, 14.9951, 0, -0.00043, 45.1563), CRS.from_epsg(4326))
    labels = labels_of(write_raster(tmp_path / "a.tif", IDS.astype("u1") + 1, degrees))
    rows, columns = np.indices((40, 50)).reshape(2, -1) + 0.5
    places = warp.transform(GRID.crs, degrees.crs, *(GRID.transform @ (columns, rows)))
    columns, rows = np.array(~degrees.transform @ tuple(np.array(places)), int)
    assert (burnt(labels).ravel() == IDS[rows, columns] + 1).mean() > 0.998


CATEGORIES = "<CategoryNames><Category/><Category>água</Category></CategoryNames>"
TABLE = (
    '<GDALRasterAttributeTable><FieldDefn index="0"><Name>V</Name><Type>0</Type><Usage>5</Usage>'
    '</FieldDefn><FieldDefn index="1"><Name>N</Name><Type>2</Type><Usage>2</Usage></FieldDefn>'
    '<Row index="0"><F>1</F><F>água</F></Row></GDALRasterAttributeTable>'
)


@pytest.mark.parametrize("names", [CATEGORIES, TABLE])
def test_names_from_a_sidecar_and_colours_from_the_palette(tmp_path, names):
    path = write_raster(tmp_path / "a.tif", IDS.astype("u1"))
    with rasterio.open(path, "r+") as dataset:
        dataset.write_colormap(1, {1: (0, 0, 255), 5: (1, 2, 3), 100: (9, 9, 9)})
    sidecar = f'<PAMDataset><PAMRasterBand band="1">{names}</PAMRasterBand></PAMDataset>'
    (tmp_path / "a.tif.aux.xml").write_text(sidecar, "utf-8")
    labels = labels_of(path)
    assert classes_of(labels) == {1: "água", 5: "5", 100: "100"}
    assert labels.legend[0].colour == "#0000ff"


def our_map(path, legend):
    codes, positions = MapCodes.of(legend), np.arange(2000).reshape(40, 50) % 4
    with create_map(path, Tiling(GRID, 48, 64), OutputFormat(), codes, None, {}) as writer:
        writer.write(GRID.window, codes.encode(positions, GRID.window, None))
    return path


@pytest.mark.parametrize("first", [0, 9, 70_000])
def test_our_own_map_leaves_unclassified_unlabelled(tmp_path, first):
    legend = Legend.build([(first, "crop", "#123456"), (4, "water", None)])
    labels = labels_of(our_map(tmp_path / "a.tif", legend))
    assert set(labels.legend) == set(legend)
    assert burnt(labels)[0, :4].tolist() == [first, 4, -1, -1]


def test_our_own_map_with_a_value_painted_in(tmp_path):
    path = our_map(tmp_path / "a.tif", Legend.build([(1, None, None), (2, None, None)]))
    with rasterio.open(path, "r+") as dataset:
        dataset.write(np.full((1, 1, 1), 9, np.uint8), window=Window(0, 0, 1, 1))
    with pytest.raises(LabelError, match="value 9, which is not in its legend"):
        burnt(labels_of(path))


def test_unnamed_clusters_are_refused(tmp_path):
    legend = Legend.build([(1, None, None), (2, None, None)], clusters=True)
    with pytest.raises(LabelError, match="clusters"):
        labels_of(our_map(tmp_path / "a.tif", legend))


@pytest.mark.parametrize(
    ("values", "error", "message"),
    [
        (noise(), LabelError, "3 bands"),
        (noise()[0], LimitError, "different values"),
        (IDS / 2, LabelError, "value 0.5"),
        (np.zeros((40, 50), "u1"), LabelError, "no labels"),
    ],
)
def test_rasters_that_are_not_labels(tmp_path, values, error, message):
    with pytest.raises(error, match=message):
        labels_of(write_raster(tmp_path / "a.tif", values))


@pytest.mark.parametrize("layout", [{"tiled": True}, {"blockysize": 7}, {"blockysize": 1100}])
@pytest.mark.parametrize("extra", [{}, {"nodata": 0, "sparse_ok": True}])
def test_repeated_and_empty_blocks_lose_no_label(tmp_path, layout, extra):
    ids = np.zeros((1100, 1700), "u1")
    ids[5, 7] = ids[5, 519] = ids[517, 1031] = 1
    ids[1099, 1699], ids[1023:1025, 511] = 2, 3
    own = Grid(*ids.shape, GRID.transform @ Affine.translation(30, -4), GRID.crs)
    grid = Grid(1200, 1800, GRID.transform, GRID.crs)
    path = write_raster(tmp_path / "a.tif", ids, own, compress="deflate", **layout, **extra)
    labels = label_raster(Raster(path), grid)
    assert labels.legend.ids == [1, 2, 3]
    assert all(labels.touches(Window(c + 30, r - 4, 1, 1)) for r, c in np.argwhere(ids))
    assert not (layout.get("tiled") and labels.touches(Window(1600, 600, 50, 50)))


def test_labels_in_one_tall_strip(tmp_path):
    ids = np.zeros((2100, 1000), "u1")  # GDAL splits a strip of over 2,000 rows of bytes
    ids[5, 7], ids[1100, 7], ids[1700, 7] = 1, 2, 3
    grid = Grid(*ids.shape, GRID.transform, GRID.crs)
    path = write_raster(tmp_path / "a.tif", ids, grid, compress="lzw", blockysize=len(ids))
    assert label_raster(Raster(path), grid).legend.ids == [1, 2, 3]


@pytest.mark.parametrize("side", [3, 16, 64])
@pytest.mark.parametrize("seed", range(4))
def test_patches_are_those_of_scikit_image(tmp_path, side, seed):
    ids = np.random.default_rng(seed).choice(3, (40, 50), p=[0.3, 0.4, 0.3]).astype("u1")
    labels = labels_of(write_raster(tmp_path / "a.tif", ids, nodata=0))
    windows, expected = Tiling(GRID, side, side).windows, label(ids, connectivity=2)
    parts, seams = zip(*(find_pieces(labels, window) for window in windows), strict=True)
    found = join_pieces(np.concatenate([part.groups for part in parts]), list(seams))
    pairs = zip(windows, parts, strict=True)
    truth = np.concatenate([expected[w.toslices()].ravel()[part.pixels] for w, part in pairs])
    assert len(set(zip(found, truth, strict=True))) == len(set(found)) == expected.max()


def test_a_raster_elsewhere(tmp_path):
    path = write_raster(tmp_path / "a.tif", IDS.astype("u1"), GRID.crop(Window(900, 0, 50, 40)))
    with pytest.raises(ImageError, match="does not overlap"):
        labels_of(path)
