import numpy as np
import pyogrio
import pytest
import rasterio
from affine import Affine
from scipy import linalg, ndimage
from sklearn.metrics import cohen_kappa_score, confusion_matrix
from support import DATA, SAMPLE, needs_data, read_raster, refusal, run, run_json, write_raster

import rsclass
from rsclass.methods.irmad import MAD

NAMES = ["blue", "green", "red", "nir", "swir1", "swir2"]


def named_map(path, ids, names):
    table = path.with_suffix(".csv")
    table.write_text("from,to,name\n" + "".join(f"{i},{i},{n}\n" for i, n in names.items()))
    plain = write_raster(path.with_name("ids.tif"), np.uint8(ids), nodata=255)
    rsclass.smooth(plain, path, recode=table)
    return path


@pytest.fixture
def maps(tmp_path):
    random = np.random.default_rng(0)
    before = random.choice([1, 2, 3], (530, 40))
    after = np.where(
        random.random(before.shape) < 0.2, random.choice([2, 3, 4], before.shape), before
    )
    before[0], after[:, 0] = 255, 255
    names = {1: "forest", 2: "crops", 3: "water"}
    paths = named_map(tmp_path / "a.tif", before, names)
    return paths, named_map(tmp_path / "b.tif", after, names | {4: "<built>"}), before, after


def test_two_maps(maps, tmp_path):
    *paths, before, after = maps
    output, page = tmp_path / "change.tif", tmp_path / "change.html"
    document = run_json("change", *paths, "-o", output, "--report", page)
    both = (before < 255) & (after < 255)
    expected = confusion_matrix(before[both], after[both])
    assert document["row_ids"] == document["column_ids"] == [1, 2, 3, 4]
    assert document["matrix"] == expected.tolist()
    assert np.allclose(document["matrix_ha"], expected * 0.09)
    crops = document["balance"][1]
    assert crops["gain_pixels"] == np.count_nonzero(both & (before != 2) & (after == 2))
    assert crops["loss_pixels"] == np.count_nonzero(both & (before == 2) & (after != 2))
    assert crops["net_ha"] == pytest.approx(crops["after_ha"] - crops["before_ha"])
    assert np.array_equal(read_raster(output), np.where(both, before * 100 + after, 65535))
    names = {item["id"]: item["name"] for item in document["classes"]}
    assert (names[101], names[104]) == ("stable forest", "forest to <built>")
    assert "forest to &lt;built&gt;" in page.read_text("utf-8")


def test_the_loss_of_a_class_is_estimated_in_three_commands(maps, tmp_path):
    *paths, before, after = maps
    output, points = tmp_path / "change.tif", tmp_path / "points.gpkg"
    assert "rsclass sample" in run("change", *paths, "-o", output).stdout
    run("sample", output, "-o", points, "-n", 600)
    header, _, wkb, cells = pyogrio.raw.read(points, layer="sample")
    columns = dict(zip(header["fields"], cells, strict=True))
    columns["reference"] = columns["mapped"]
    labelled = tmp_path / "labelled.gpkg"
    options = {"geometry_type": "Point", "crs": header["crs"]}
    pyogrio.raw.write(labelled, wkb, list(columns.values()), list(columns), **options)
    classes = run_json("accuracy", output, "-l", labelled, "--level", 1)["classes"]
    [lost] = [item for item in classes if item["name"] == "forest lost"]
    true = np.count_nonzero((before == 1) & (after > 1) & (after < 255)) * 0.09
    assert lost["area_ha"] == pytest.approx(true)


def test_ids_under_other_names_are_refused_or_paired_by_name(tmp_path):
    before = named_map(tmp_path / "a.tif", [[1, 2, 2]], {1: "forest", 2: "water"})
    after = named_map(tmp_path / "b.tif", [[2, 1, 2]], {1: "water", 2: "Forest"})
    command = "change", before, after, "-o", tmp_path / "change.tif"
    assert "--match name" in refusal(*command)
    assert run_json(*command, "--match", "name")["matrix"] == [[1, 0], [1, 1]]
    other = named_map(tmp_path / "b2.tif", [[10, 20, 20]], {10: "trees", 20: "lake"})
    assert "no class in common" in refusal("change", before, other, "-o", tmp_path / "c.tif")


def test_other_programs_maps_on_other_grids(tmp_path):
    ids = np.random.default_rng(1).choice(np.int16([-3, 41, 30000]), (20, 20))
    before = write_raster(tmp_path / "a.tif", ids)
    finer = {"transform": Affine(10, 0, 500_000, 0, -10, 5_000_000)}
    after = write_raster(tmp_path / "b.tif", ids.repeat(3, 0).repeat(3, 1)[:30], **finer)
    document = rsclass.change(before, after, tmp_path / "change.tif").to_json()
    assert document["matrix"] == np.diag(np.unique(ids[:10], return_counts=True)[1]).tolist()


def test_many_classes_keep_only_the_transitions_that_occur(tmp_path):
    ids = np.arange(1, 41, dtype="uint8")[None]
    paths = write_raster(tmp_path / "a.tif", ids), write_raster(tmp_path / "b.tif", ids[:, ::-1])
    result = rsclass.change(*paths, tmp_path / "change.tif")
    assert np.array_equal(result.matrix, np.eye(40)[::-1])
    assert len(result.areas.codes.legend) == 40


@pytest.fixture(scope="module")
def scene():
    return read_raster(SAMPLE / "olinda.tif")[:, :200, :230].astype("float32")


def later(scene, noise=1.5, seed=0):
    """Under other light, and with noise."""
    random = np.random.default_rng(seed)
    gains, offsets = np.linspace(0.7, 1.4, len(scene)), np.linspace(30, -5, len(scene))
    noisy = scene + random.normal(0, noise, scene.shape)
    return (noisy * gains[:, None, None] + offsets[:, None, None]).astype("float32")


def with_change(scene):
    truth = np.zeros(scene.shape[1:], bool)
    truth[20:50, 30:70] = truth[120:126, 100:108] = truth[160, 20:150] = True
    cleared = np.float32([120, 110, 130, 70, 170, 150])[:, None, None]
    return np.where(truth, cleared + scene / 20, scene), truth


def detect(folder, before, after, *options, names=(None, None)):
    first = write_raster(folder / "a.tif", before, names=names[0])
    second = write_raster(folder / "b.tif", after, names=names[1])
    document = run_json("change", first, second, "-o", folder / "c.tif", "--overwrite", *options)
    return read_raster(folder / "c.tif"), document


def test_mad_is_canonical_correlation(scene):
    pixels = np.vstack([scene, later(scene, 6)]).reshape(12, -1).astype(float)
    mad, c = MAD.fit(pixels, np.ones(pixels.shape[1]), np.zeros(12)), np.cov(pixels)
    squares = linalg.eigvalsh(c[:6, 6:] @ linalg.solve(c[6:, 6:], c[6:, :6]), c[:6, :6])
    assert mad.correlations == pytest.approx(np.sqrt(squares))
    variates = mad.weights @ (pixels - mad.means[:, None])
    assert np.allclose(np.cov(variates), np.eye(6), atol=1e-3)
    assert np.allclose(mad.magnitude(pixels), np.linalg.norm(variates, axis=0), atol=1e-4)


@pytest.mark.parametrize("noise", [0, 1.5])
def test_patches_and_lines_keep_their_outlines(scene, tmp_path, noise):
    changed, truth = with_change(scene)
    found, _ = detect(tmp_path, scene, later(changed, noise))
    assert np.count_nonzero(found != truth + 1) < 0.02 * truth.sum()


@pytest.mark.parametrize("noise", [0, 0.3, 3])
def test_no_change_is_found_where_there_is_none(scene, tmp_path, noise):
    found, _ = detect(tmp_path, scene, later(scene, noise))
    assert np.mean(found == 2) < 0.005


@pytest.mark.parametrize("shift", [(0.6, -0.3), (0, 1)])
def test_a_shift_between_the_images_is_no_change(scene, tmp_path, shift):
    changed, truth = with_change(scene)
    moved = ndimage.shift(later(changed), (0, *np.negative(shift)), mode="nearest")
    found, document = detect(tmp_path, scene, moved)
    assert document["shift_pixels"] == pytest.approx(shift, abs=0.1)
    assert np.mean(found[~ndimage.binary_dilation(truth, iterations=2)] == 2) < 0.01


def test_a_wide_calm_sea_does_not_make_the_land_change(scene, tmp_path):
    sea = np.random.default_rng(1).normal(20, 0.3, (2, 6, 200, 500)).astype("float32")
    changed, truth = with_change(scene)
    pair = np.dstack([scene, sea[0]]), np.dstack([later(changed, 4), later(sea[1], 0)])
    found, _ = detect(tmp_path, *pair)
    assert cohen_kappa_score(found[:, :230].ravel(), truth.ravel() + 1) > 0.9


def test_magnitude_normalised_and_report(scene, tmp_path):
    changed, truth = with_change(scene)
    before = scene.copy()
    before[:, -9:] = np.nan
    magnitude, normalised, page = (tmp_path / name for name in ("m.tif", "n.tif", "r.html"))
    extras = "--magnitude", magnitude, "--normalised", normalised, "--report", page
    after = later(changed, 0.3)[::-1]
    found, document = detect(tmp_path, before, after, *extras, names=(NAMES, NAMES[::-1]))
    assert np.array_equal(found == 255, np.isnan(before[0]))
    assert np.array_equal(found == 255, np.isnan(read_raster(magnitude)))
    assert read_raster(magnitude)[truth].min() > document["threshold"]
    assert np.abs(read_raster(normalised) - changed).mean() < 0.3
    with rasterio.open(normalised) as dataset:
        assert list(dataset.descriptions) == NAMES
    assert page.read_text("utf-8").count("<img") == 2
    assert (detect(tmp_path, scene, later(changed), "--threshold", 1e4)[0] == 1).all()


@pytest.mark.parametrize("shift", [0, 0.7])
def test_any_tile_size_gives_the_same_pixels(scene, tmp_path, shift):
    pair = scene, later(ndimage.shift(with_change(scene)[0], (0, shift, 0), mode="nearest"), 5)
    results = []
    for side, threads in ((None, 2), (37, 1)):
        with rsclass.using(tile_size=side):
            found, _ = detect(tmp_path, *pair, "--magnitude", tmp_path / "m.tif", "-j", threads)
        results.append([found, read_raster(tmp_path / "m.tif")])
    assert np.array_equal(*results)


def test_bands_that_cannot_be_compared_are_left_out(scene, tmp_path):
    changed, truth = with_change(scene)
    before = scene.copy()
    before[0], before[1] = 7, np.nan
    found, document = detect(tmp_path, before, later(changed)[:5], names=(NAMES, NAMES[:5]))
    assert [band["after"] for band in document["bands"]] == ["blue", *NAMES[2:5]]
    assert np.count_nonzero(found != truth + 1) < 0.02 * truth.sum()


def test_refusals(maps, scene, tmp_path):
    image, output = write_raster(tmp_path / "image.tif", scene), ("-o", tmp_path / "c.tif")
    fewer = write_raster(tmp_path / "fewer.tif", scene[:4])
    tiny = write_raster(tmp_path / "tiny.tif", scene[:, :5, :5])
    assert "two maps or two images" in refusal("change", maps[0], image, *output)
    assert "second image has 4" in refusal("change", image, fewer, *output)
    assert "too few" in refusal("change", tiny, tiny, *output)
    assert "--magnitude is for two images" in refusal(
        "change", *maps[:2], *output, "--magnitude", tmp_path / "m.tif"
    )
    rsclass.cluster(image, clusters := tmp_path / "clusters.tif")
    assert "spectral clusters" in refusal("change", clusters, clusters, *output)


@needs_data
def test_taizhou(tmp_path):
    before, after = sorted((DATA / "taizhou-change").glob("taizhou*.tif"))
    rsclass.change(before, after, tmp_path / "change.tif")
    truth = read_raster(DATA / "taizhou-change" / "truth.tif")
    assert (
        cohen_kappa_score(read_raster(tmp_path / "change.tif")[truth > 0], truth[truth > 0]) > 0.95
    )
