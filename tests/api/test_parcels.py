import numpy as np
import pyogrio
import pytest
import shapely
from rasterio.features import geometry_mask
from support import UTM, read_raster, refusal, run, write_scene

import rsclass

# In pixels. The fourth is off the image, and the fifth overlaps the first.
PARCELS = [
    shapely.affinity.affine_transform(parcel, UTM["transform"].to_shapely())
    for parcel in (
        shapely.box(2, 20, 15, 40),
        shapely.Point(35.2, 24.1).buffer(9.3),
        shapely.box(60, 30, 80, 60),
        shapely.box(200, 0, 210, 10),
        shapely.box(12, 36, 30, 44),
    )
]
INSIDE = [geometry_mask([parcel], (48, 70), UTM["transform"], invert=True) for parcel in PARCELS]


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    image, labels = write_scene(tmp_path, noise=30)
    rsclass.train(image, labels, "model.rsc")
    options = {"geometry_type": "Polygon", "crs": UTM["crs"]}
    declared = [np.array(list("abcde"), object)]
    pyogrio.raw.write("fields.gpkg", shapely.to_wkb(PARCELS), declared, ["class_name"], **options)
    return "classify", image, "--model", "model.rsc", "--overwrite"


def saved():
    header, _, _, cells = pyogrio.raw.read("out.gpkg", layer=0)
    return dict(zip(header["fields"], cells, strict=True))


@pytest.mark.parametrize("context", ["--context", "--no-context"])
def test_a_parcel_takes_the_class_of_its_mean_probabilities(command, context):
    run(*command, context, "-o", "pixels.tif", "--probabilities", "p.tif")
    extras = "--save-parcels", "out.gpkg", "--confidence", "c.tif"
    result = run(*command, context, "-o", "map.tif", "--parcels", "fields.gpkg", *extras)
    assert "get no class: 4." in result.stderr
    expected, columns = read_raster("pixels.tif"), saved()
    for at in (0, 1, 2, 4):
        means = read_raster("p.tif")[:, INSIDE[at]].mean(axis=1, dtype=float)
        expected[INSIDE[at]] = means.argmax() + 1
        assert columns["class_id"][at] == means.argmax() + 1
        assert columns["confidence"][at] == pytest.approx(means.max(), abs=1e-5)
    assert np.array_equal(read_raster("map.tif"), expected)
    assert np.allclose(read_raster("c.tif")[INSIDE[1]], columns["confidence"][1], atol=1e-5)
    assert columns["pixels"].tolist() == [inside.sum() for inside in INSIDE]
    assert columns["class_name"].tolist() == list("abcde")
    assert columns["class_name_2"][3] is None


def test_any_tile_size_gives_the_same_parcels(command):
    results = []
    for side in (None, 16):
        with rsclass.using(tile_size=side):
            rsclass.classify(
                "image.tif",
                "model.rsc",
                "map.tif",
                parcels="fields.gpkg",
                extras=rsclass.ExtraOutputs(probabilities="p.tif"),
                overwrite=True,
            )
        results.append([read_raster("map.tif"), *read_raster("p.tif")])
    assert np.array_equal(*results)


def test_an_unsure_parcel_is_unclassified_whole(command):
    options = "--parcels", "fields.gpkg", "--save-parcels", "out.gpkg", "--min-confidence", 0.6
    run(*command, "-o", "map.tif", *options)
    columns = saved()
    assert columns["confidence"][1] < 0.6 < columns["confidence"][2]
    assert columns["class_name_2"][1] == "unclassified"
    assert not read_raster("map.tif")[INSIDE[1]].any()
    assert read_raster("map.tif")[INSIDE[2]].all()


def test_refusals(command):
    command = *command, "-o", "map.tif"
    assert "--parcels FILE" in refusal(*command, "--save-parcels", "out.gpkg")
    command = *command, "--parcels", "fields.gpkg"
    assert "is an input" in refusal(*command, "--save-parcels", "fields.gpkg")
    assert "--parcels" in refusal(*command, "-m", "mindist")
    assert "--reason" in refusal(*command, "--reason", "why.tif")
