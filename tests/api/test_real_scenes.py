"""Every public scene goes through the four main commands as it is."""

import pytest
from support import DATA, needs_data, run, run_json

# The image, the training labels with their options, the reference, and the least accuracy.
# Where the reference is the training labels, the accuracy only shows that the map is in place.
SCENES = {
    "chiapas-landsat7": ("*1999*.gtif", "training_data.zip --field id", "*data.gtif", 0.95),
    "gewata-landsat7": ("", "trainingPoly.csv --field Class", None, 0.8),
    "indian-pines": ("indian_pines.bsq", "indian_pines_gt.tif", None, 0.9),
    "jasper-ridge": ("jasper.img", "dominant_class.tif", None, 0.85),
    "nc-landsat7": ("lsat7_*", "landsat96_polygons.shp", "landsat96_points.shp", 0.4),
    "para-sentinel2": ("sen2.tif", "training_polygons.geojson", None, 0.95),
    "rondonia-landsat8": ("LC08*", "endmembers.shp --field class", None, 0.95),
    "slovenia-sentinel2": (
        "scene_3.tif",
        "LULC.gpkg --field LULC_ID",
        "lulc.tif --zero unlabelled",
        0.75,
    ),
    "statlog-landsat": ("pixels.tif", "labels_train.tif", "labels_test.tif", 0.85),
}


@needs_data
@pytest.mark.parametrize("name", SCENES)
def test_cluster_train_classify_and_assess(tmp_path, name):
    image, labels, reference, least = SCENES[name]
    image, model, output = DATA / name / image, tmp_path / "model.rsc", tmp_path / "map.tif"

    def labelled(text):
        file, *options = text.split()
        return "-l", DATA / name / file, *options

    clusters = run_json("cluster", image, "-o", tmp_path / "clusters.tif")
    assert 5 <= len(clusters["classes"]) <= 20
    run("train", image, *labelled(labels), "-o", model)
    result = run("classify", image, "--model", model, "-o", output)
    assert "Warning" not in result.stderr
    assert run_json("accuracy", output, *labelled(reference or labels))["overall_accuracy"] > least
