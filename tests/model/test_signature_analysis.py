from dataclasses import replace
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import integrate, stats
from support import SAMPLE, read_raster, refusal, run, run_json, write_raster, write_scene

from rsclass import settings
from rsclass.api.signatures import band_subsets, separability
from rsclass.api.train import train
from rsclass.bands.band import Band, with_sensor
from rsclass.errors import ModelError
from rsclass.legend import Legend
from rsclass.methods.signatures import Signature
from rsclass.model import separability as measures
from rsclass.model.model import Model, ModelBand
from rsclass.raster.opening import open_scene
from rsclass.raster.overview import read_overview
from rsclass.report.signature_plots import _composites, signature_figures


def gaussians(means, covariances):
    bands = len(means[0])
    signatures = (
        Signature(owner, np.array(mean, float), 1000, np.array(covariance, float))
        for owner, (mean, covariance) in enumerate(zip(means, covariances, strict=True))
    )
    legend = Legend.build((i + 1, None, None) for i in range(len(means)))
    return Model(tuple(ModelBand(None, b) for b in range(bands)), bands, legend, tuple(signatures))


def random_gaussians(classes, bands):
    random = np.random.default_rng(bands)
    roots = random.normal(size=(classes, bands, 3 * bands))
    return gaussians(random.normal(0, 3, (classes, bands)), roots @ roots.transpose(0, 2, 1))


def test_the_worked_example():
    (pair,) = separability(gaussians([[0], [2]], [[[1]], [[1]]])).to_json()["pairs"]
    assert (pair["divergence"], pair["bhattacharyya"]) == pytest.approx((4, 0.5))
    assert pair["jeffries_matusita"] == pytest.approx(0.7869, abs=1e-4)
    assert pair["transformed_divergence"] == pytest.approx(0.7869, abs=1e-4)
    assert pair["rating"] == "very poor"


def test_measures_equal_their_integrals():
    means, covariances = [[0, 0], [1.5, -1]], [[[1, 0.6], [0.6, 2]], [[0.7, -0.3], [-0.3, 1]]]
    axis = np.linspace(-14, 14, 401)
    points = np.dstack(np.meshgrid(axis, axis))
    p, q = (
        stats.multivariate_normal(*own).pdf(points) for own in zip(means, covariances, strict=True)
    )

    def integral(values):
        return integrate.trapezoid(integrate.trapezoid(values, axis), axis)

    (pair,) = separability(gaussians(means, covariances)).to_json()["pairs"]
    assert pair["jeffries_matusita"] == pytest.approx(integral((np.sqrt(p) - np.sqrt(q)) ** 2))
    assert pair["divergence"] == pytest.approx(integral((p - q) * np.log(p / q)))


def test_the_worst_pair_is_first_in_any_units():
    model = random_gaussians(5, 4)
    unit = np.array([1e-6, 1, 1e6, 3])
    rescaled = gaussians(
        [s.mean * unit for s in model.signatures],
        [s.covariance * np.outer(unit, unit) for s in model.signatures],
    )
    ours, theirs = (
        [pair["jeffries_matusita"] for pair in separability(own).to_json()["pairs"]]
        for own in (model, rescaled)
    )
    assert len(ours) == 10
    assert ours == sorted(ours)
    assert ours == pytest.approx(theirs)


def test_separability_takes_a_range_of_bands_as_other_commands_do():
    model = random_gaussians(2, 5)
    assert separability(model, bands=["1", "3-5"]) == separability(model, bands=list("1345"))
    assert separability(model, bands=["3..5"]) == separability(model, bands=list("345"))


def test_separability_needs_two_gaussians():
    model = random_gaussians(2, 2)
    bare = tuple(replace(signature, covariance=None) for signature in model.signatures)
    with pytest.raises(ModelError, match="no covariances"):
        separability(replace(model, signatures=bare))
    with pytest.raises(ModelError, match="two classes"):
        separability(random_gaussians(1, 2))


@pytest.mark.parametrize(("by", "summary"), [("average", np.mean), ("minimum", np.min)])
def test_the_best_subset_is_the_best_of_all(by, summary):
    model = random_gaussians(4, 6)

    def score(bands):
        pairs = separability(model, bands=[str(band) for band in bands]).to_json()["pairs"]
        return summary([pair["jeffries_matusita"] for pair in pairs])

    best = max(combinations(range(1, 7), 3), key=score)
    found = band_subsets(model, size=3, top=1, by=by).to_json()["subsets"][-1]
    assert found["bands"] == [f"band {band}" for band in best]
    assert (found[by], found["exhaustive"]) == (pytest.approx(score(best)), True)


def test_many_bands_are_searched_by_growing(monkeypatch):
    monkeypatch.setattr(measures, "_EXHAUSTIVE_WORK", 5000)
    means = np.zeros((4, 40))
    means[[1, 2, 3], [7, 21, 33]] = 4
    found = band_subsets(gaussians(means, [np.eye(40)] * 4), size=3, top=1).to_json()["subsets"][-1]
    assert (found["bands"], found["exhaustive"]) == (["band 8", "band 22", "band 34"], False)


def test_bands_are_ranked_as_scipy_ranks_them(tmp_path):
    random = np.random.default_rng(0)
    classes = np.repeat([1, 2, 3], 40)
    strong = classes + random.normal(0, 0.3, 120)
    bands = {"noise": random.normal(size=120), "strong": strong, "echo": -np.exp(strong)}
    bands["weak"] = (classes == 1) + random.normal(size=120)
    path = tmp_path / "samples.csv"
    table = np.column_stack([classes, *bands.values()])
    np.savetxt(path, table, "%.12g", ",", header="class," + ",".join(bands), comments="")

    result = run_json("signatures", "rank", path)
    assert [row["band"] for row in result["bands"]][2:] == ["weak", "noise"]
    for row in result["bands"]:
        expected = stats.kruskal(*bands[row["band"]].reshape(3, -1))
        assert (row["statistic"], row["groups"]["p"]) == pytest.approx(tuple(expected))
    assert result["redundant"] == [
        {"first": "strong", "second": "echo", "spearman": pytest.approx(-1)}
    ]

    for row in run_json("signatures", "rank", path, "--pair", 3, 1)["bands"]:
        values = bands[row["band"]]
        assert row["effect"] == pytest.approx(np.mean(values[80:, None] > values[:40]))
    assert "twice" in refusal("signatures", "rank", path, "--pair", 1, 1)


def test_p_values_count_patches_and_not_pixels(tmp_path):
    image, labels = write_scene(tmp_path)
    best = run_json("signatures", "rank", image, "-l", labels)["bands"][0]
    assert best["statistic"] > 100
    assert (best["groups"]["count"], best["groups"]["significant"]) == (4, False)


def test_every_table_prints(tmp_path):
    image, labels = write_scene(tmp_path)
    run("train", image, "-l", labels, "-p", "subclasses=2", "-o", model := tmp_path / "model.rsc")
    assert "4.2" in run("signatures", "separability", model).stdout
    assert len(run_json("signatures", "separability", model)["pairs"]) == 24
    assert "Worst pair" in run("signatures", "subsets", model).stdout
    assert "Mann-Whitney" in run("signatures", "rank", image, "-l", labels, "--pair", 1, 2).stdout
    assert "from 1 to the model's 5" in refusal("signatures", "subsets", model, "--size", 6)


def test_the_feature_space_shows_the_signatures(tmp_path):
    result = train(*write_scene(tmp_path), tmp_path / "model.rsc")
    model = result.model
    figures = signature_figures(model, result.samples, result.origin.scenes[0], (3, 1))
    axes, first = figures["Feature space"].axes[0], model.signatures[0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("band 4", "band 2")
    offsets = axes.lines[1].get_xydata() - first.mean[[3, 1]]
    inverse = np.linalg.inv(first.covariance[np.ix_([3, 1], [3, 1])])
    np.testing.assert_allclose((offsets @ inverse * offsets).sum(axis=1), 4)
    assert axes.patches[0].get_xy() == pytest.approx(first.minimum[[3, 1]])
    assert axes.collections[0].get_array().sum() == pytest.approx(48 * 70, rel=0.01)
    painted = figures["Composites"].axes[0].images[1].get_array()
    assert tuple(painted[15, 0]) == (*model.legend[0].rgb, 255)
    assert not painted[20:].any()


def test_sentinel_2_is_shown_in_natural_colour_beside_its_coastal_band():
    names = "B01 B02 B03 B04 B05 B06 B07 B08 B8A B09 B10 B11 B12".split()
    bands = with_sensor([Band(name) for name in names])
    assert _composites(SimpleNamespace(used_bands=bands, season=None)) == [
        ["B04", "B03", "B02"],
        ["B11", "B08", "B04"],
    ]


def test_plots_are_written_and_not_overwritten(tmp_path):
    image, labels = SAMPLE / "olinda.tif", SAMPLE / "training.geojson"
    run("train", image, "-l", labels, "-o", tmp_path / "first.rsc")
    model = tmp_path / "model.rsc"
    run("signatures", "edit", tmp_path / "first.rsc", "--rename", 1, r"$\oops_{$ 水", "-o", model)
    run("signatures", "plot", model, image, "-l", labels, "--out-dir", tmp_path / "plots")
    written = sorted((tmp_path / "plots").iterdir())
    names = ["composites", "dendrogram", "feature-space", "histograms", "spectral-profiles"]
    assert [path.stem for path in written] == names
    assert all(read_raster(path).std() > 5 for path in written)
    assert "already exists" in refusal("signatures", "plot", model, "--out-dir", tmp_path / "plots")


def test_an_overview_keeps_every_nth_pixel_across_tiles(tmp_path):
    values = np.random.default_rng(0).uniform(1, 9, (3, 50, 70)).astype("float32")
    values[1, 9, 12] = np.nan
    with settings.using(tile_size=16):
        overview = read_overview(open_scene(write_raster(tmp_path / "a.tif", values)), [2, 0], 25)
    values[:, 9, 12] = np.nan
    np.testing.assert_array_equal(overview.values, values[[2, 0], ::3, ::3])
