"""Drawing a validation sample, and assessing with it."""

from xml.etree.ElementTree import fromstring

import numpy as np
import pyogrio
import pytest
from affine import Affine
from assessed import (
    NAMES,
    by_name,
    label_sample,
    own_map,
    points,
    read_sample,
    spoiled,
    truth_and_map,
)
from pytest import approx
from scipy.stats import chisquare
from support import refusal, run, run_json, write_raster

TRUTH, MAPPED = truth_and_map()
PIXELS = np.bincount(MAPPED.ravel())[1:]


@pytest.fixture
def mapped(tmp_path):
    return own_map(tmp_path / "map.tif", MAPPED)


def draw(mapped, *options, name="s.gpkg"):
    summary = run_json("sample", mapped, "-o", mapped.parent / name, *options)
    return summary, read_sample(mapped.parent / name, mapped)


def labelled(mapped, name="done.gpkg", truth=TRUTH, **edit):
    return label_sample(mapped.parent / "s.gpkg", mapped, truth, mapped.parent / name, **edit)


def keep(choose):
    return lambda sample: {key: values[choose(sample)] for key, values in sample.items()}


def test_points_lie_on_their_strata_and_await_labels(mapped):
    summary, sample = draw(mapped, "-n", 90, "--allocation", "equal")
    assert by_name(summary, "points") == {"forest": 30, "water": 30, "town": 30}
    under = MAPPED[sample["row"], sample["column"]]
    assert [NAMES[value] for value in under] == sample["stratum"].tolist()
    assert sample["stratum_ha"] == approx(PIXELS[under - 1] * 0.09)
    assert set(sample["reference"]) == {None}
    assert len(set(under[:15])) == 3  # shuffled
    assert "is empty" in refusal("accuracy", mapped, "-l", mapped.parent / "s.gpkg")


def test_qgis_is_offered_the_classes_and_not_the_maps_answer(tmp_path):
    mapped = own_map(tmp_path / "m.tif", MAPPED, {1: 'a<"b', 2: "água", 3: "c&d"})
    draw(mapped, "-n", 9)
    styles = pyogrio.raw.read(str(tmp_path / "s.gpkg"), layer="layer_styles", columns=["styleQML"])
    style = fromstring(styles[3][0][0])
    offered = [item.get("value") for item in style.iterfind(".//Option[@type='QString']")]
    assert offered[1:] == ['a<"b', "água", "c&d"]
    assert style.find(".//field[@name='mapped']/editWidget").get("type") == "Hidden"


def test_allocations(tmp_path):
    mapped = own_map(tmp_path / "m.tif", np.repeat([1, 2, 3], [8000, 1970, 30]).reshape(100, 100))

    def allotted(*options):
        return list(by_name(draw(mapped, "--overwrite", *options)[0], "points").values())

    assert allotted("-n", 1000, "--allocation", "proportional") == [800, 197, 3]
    assert allotted("-n", 200, "--minimum", 50) == [120, 50, 30]
    assert allotted("-n", 300, "--allocation", "equal") == [135, 135, 30]
    assert allotted("-n", 10_000) == [8000, 1970, 30]


@pytest.mark.parametrize("allocation", ["minimum", "proportional", "equal"])
def test_the_size_just_reaches_the_standard_error(mapped, allocation):
    guesses = "--expected-accuracy", "water=0.6", "--expected-accuracy", "0.9"
    summary, _ = draw(mapped, "--standard-error", 0.025, "--allocation", allocation, *guesses)
    counts = np.array(list(by_name(summary, "points").values()))
    error = np.sqrt(((PIXELS / PIXELS.sum()) ** 2 * [0.09, 0.24, 0.09] / counts).sum())
    assert 0.0247 < error <= 0.025


def test_a_random_sample_has_the_textbook_size(mapped):
    assert draw(mapped, "--design", "random")[0]["points"] == round(0.8 * 0.2 / 0.02**2)


def test_every_pixel_is_equally_likely_and_the_seed_alone_decides(tmp_path):
    values = np.ones((600, 700), np.uint8)
    values[:100], values[100:110] = 255, 0
    striped = own_map(tmp_path / "a.tif", values)
    tiled = own_map(tmp_path / "b.tif", values, tiled=True, blockxsize=64, blockysize=64)
    summary, first = draw(striped, "-n", 5000, "--design", "random", "-j", 1)
    _, second = draw(tiled, "-n", 5000, "--design", "random", name="t.gpkg")
    _, third = draw(tiled, "-n", 5000, "--design", "random", "--seed", 1, name="u.gpkg")
    assert first["row"].tolist() == second["row"].tolist() != third["row"].tolist()
    assert len(set(zip(first["row"], first["column"], strict=True))) == 5000
    cells = np.histogram2d(first["row"], first["column"], 10, [(100, 600), (0, 700)])[0]
    assert cells.sum() == 5000 and chisquare(cells.ravel()).pvalue > 0.01
    assert by_name(summary, "pixels") == {"forest": 343_000, "unclassified": 7000}


@pytest.mark.filterwarnings("ignore:Normalized/laundered")
@pytest.mark.parametrize("name", ["done.gpkg", "done.geojson", "done.shp"])
def test_the_design_needs_no_option_in_any_format(mapped, name):
    draw(mapped, "-n", 150, "--allocation", "equal")
    found = run_json("accuracy", mapped, "-l", labelled(mapped, name))
    within = np.array(found["matrix"]) / 50
    assert "Warning" not in run("accuracy", mapped, "-l", mapped.parent / name).stderr
    assert (found["design"], found["estimator"], found["cautions"]) == (
        "stratified",
        "olofsson",
        [],
    )
    assert list(by_name(found, "area_ha").values()) == approx(PIXELS @ within * 0.09)
    assert list(by_name(found, "mapped_area_ha").values()) == approx(PIXELS * 0.09)


@pytest.mark.parametrize("design", ["stratified", "random"])
def test_points_from_elsewhere_take_their_design_from_the_option(tmp_path, mapped, design):
    _, sample = draw(mapped, "-n", 150, "--design", design)
    cells = list(zip(sample["row"], sample["column"], strict=True))
    bare = points(tmp_path / "bare.gpkg", cells, cover=TRUTH[sample["row"], sample["column"]])
    recorded = run_json("accuracy", mapped, "-l", labelled(mapped))
    stated = run_json("accuracy", mapped, "-l", bare, "--design", design)
    for key in ("area_ha", "area_ha_ci95"):
        assert by_name(stated, key) == approx(by_name(recorded, key))
    assert run_json("accuracy", mapped, "-l", bare)["estimator"] == "counts"


def test_a_random_sample_that_misses_a_class_is_not_stratified(tmp_path):
    values = np.ones_like(TRUTH)
    values[0, 0] = 2
    mapped = own_map(tmp_path / "m.tif", values)
    draw(mapped, "-n", 100, "--design", "random")
    found = run_json("accuracy", mapped, "-l", labelled(mapped))
    assert found["estimator"] == "simple-random"
    assert found["overall_accuracy"] == approx(np.trace(found["matrix"]) / 100)


def test_a_census_finds_the_true_areas_on_another_smaller_map(tmp_path):
    truth, mapped = TRUTH[:20, :20], own_map(tmp_path / "m.tif", MAPPED[:20, :20])
    draw(mapped, "-n", 400)
    other = spoiled(truth, 0.5, 9)[:15]
    other[:5] = 255
    reference = labelled(mapped, truth=truth)
    found = run_json("accuracy", own_map(tmp_path / "other.tif", other), "-l", reference)
    areas = np.bincount(truth[5:15].ravel())[1:] * 0.09
    assert found["estimator"] == "stehman"
    assert list(by_name(found, "area_ha").values()) == approx(areas)
    assert found["overall_accuracy"] == approx((other[5:] == truth[5:15]).mean())
    assert found["overall_accuracy_ci95"] == 0
    assert "50% as much land" in found["cautions"][1]


def test_pixels_of_unequal_area_are_weighted(tmp_path):
    degrees = {"crs": "EPSG:4326", "transform": Affine(1, 0, 0, 0, -1, 60)}
    mapped = own_map(tmp_path / "m.tif", np.ones((60, 2)), **degrees)
    draw(mapped, "-n", 120)
    truth = np.repeat([2, 1], 60).reshape(60, 2)
    found = run_json("accuracy", mapped, "-l", labelled(mapped, truth=truth))
    assert found["overall_accuracy"] == approx(0.5 / np.sin(np.radians(60)), abs=0.003)


def test_unlabelled_deleted_and_added_points_are_declared(mapped):
    draw(mapped, "-n", 150)

    def edit(sample):
        sample["reference"][:7], sample["stratum"][7:9] = None, None
        return keep(lambda _: slice(140))(sample)

    found = run_json("accuracy", mapped, "-l", labelled(mapped, edit=edit))
    assert found["samples"] == 131
    assert found["left_out"] == {"unlabelled": 7, "deleted": 12, "added": 2}
    assert "19 of the sample's 150 points are unlabelled or deleted" in found["cautions"][-1]
    assert sum(by_name(found, "area_ha").values()) == approx(MAPPED.size * 0.09)


def unlabel_town(sample):
    return {**sample, "reference": np.where(sample["stratum"] == "town", None, sample["reference"])}


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (unlabel_town, "no labelled sample in the strata town"),
        (keep(lambda sample: sample["stratum"] != "town"), "lost every point"),
        (keep(lambda _: np.arange(-1, 150)), "Delete the copies"),
    ],
)
def test_a_broken_design_gives_only_plain_counts(mapped, edit, cause):
    draw(mapped, "-n", 150)
    reference = labelled(mapped, edit=edit)
    assert cause in refusal("accuracy", mapped, "-l", reference)
    assert run_json("accuracy", mapped, "-l", reference, "--design", "none")["design"] is None


def test_labels_survive_even_overwrite(mapped):
    draw(mapped, "-n", 30)
    reference = labelled(mapped)
    before = reference.read_bytes()
    assert "30 reference labels" in refusal("sample", mapped, "-o", reference, "--overwrite")
    assert reference.read_bytes() == before
    assert "records a stratified" in refusal(
        "accuracy", mapped, "-l", reference, "--design", "random"
    )


def test_a_map_with_no_crs_gives_areas_in_pixels(tmp_path):
    mapped = write_raster(tmp_path / "m.tif", MAPPED, crs=None, transform=Affine.identity())
    run("sample", mapped, "-o", tmp_path / "s.gpkg", "-n", 60)
    header, _, shapes, columns = pyogrio.raw.read(str(tmp_path / "s.gpkg"), layer="sample")
    fields = dict(zip(header["fields"], columns, strict=True))
    fields["reference"] = fields["mapped"]
    with pytest.warns(UserWarning, match="crs"):
        pyogrio.raw.write(
            str(tmp_path / "d.gpkg"),
            shapes,
            list(fields.values()),
            list(fields),
            geometry_type="Point",
        )
    found = run_json("accuracy", mapped, "-l", tmp_path / "d.gpkg")
    assert list(by_name(found, "area_pixels").values()) == approx(PIXELS)
    assert found["classes"][0]["area_ha"] is None
    assert "± 0 understates" in found["cautions"][-1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-n", 5], "at least 6"),
        (["-n", 60, "--minimum", 30], "at least 90"),
        (["-n", 99_999], "only 18,000"),
        (["-n", 9, "--standard-error", 0.1], "not both"),
        (["--standard-error", 2], "fraction"),
        (["--design", "random", "--allocation", "equal"], "no strata"),
        (["--expected-accuracy", "80"], "like 0.8"),
        (["--expected-accuracy", "sea=0.8"], "There is no class 'sea'"),
    ],
)
def test_bad_options(tmp_path, mapped, options, cause):
    assert cause in refusal("sample", mapped, "-o", tmp_path / "s.gpkg", *options)
    assert list(tmp_path.iterdir()) == [mapped]
