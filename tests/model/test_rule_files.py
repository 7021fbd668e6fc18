"""The priors and regions files."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from image_files import train
from support import synthetic_scene, write_raster

from rsclass.errors import RsclassError
from rsclass.methods.options import Rules
from rsclass.model.file import read_model
from rsclass.model.rule_files import class_priors, with_rules

TRIANGLE = [[0, 0], [9, 0], [0, 9]]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder, (image, truth) = tmp_path_factory.mktemp("model"), synthetic_scene(classes=2, bands=2)
    return read_model(
        train(folder, write_raster(folder / "a.tif", image, names=["B3", "B4"]), truth)
    )


def priors(model, folder, text):
    (folder / "priors.csv").write_text(text, encoding="utf-8")
    return class_priors(with_rules(model, Rules(priors=folder / "priors.csv")))


def regions(model, folder, document):
    (folder / "regions.json").write_text(json.dumps(document))
    return with_rules(model, Rules(regions=folder / "regions.json")).signatures


@pytest.mark.parametrize(
    "text",
    [
        "class,prior\n1,0.25\n2,0.75\n",
        "id,share\n2,3\n\n1,1\n",
        "\ufeffclass;prior\r\n1;0,25\r\n2;0,75\r\n",
        "prior,class\n2,1\n6,2\n",
        "id,name,prior\n1,a,25\n2,b,75\n",
        "class,prior\n1.0,1\n2.0,3\n",
        "class,prior\n1,0.5e308\n2,1.5e308\n",
    ],
)
def test_priors_as_people_write_them(model, tmp_path, text):
    np.testing.assert_allclose(priors(model, tmp_path, text), [0.25, 0.75])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("class,prior\n1,1\n", "leave out class 2"),
        ("class,prior\n1,1\n2,0\n", "above 0"),
        ("class,prior\n1,1\n2,1\n2,1\n", "one number"),
        ("class,prior\n1,1\n3,1\n", "There is no class '"),
        ("class,prior\n1,1\n2,many\n", "not a number"),
        ("a,b,c\n1,1,1\n2,1,1\n", "columns"),
    ],
)
def test_bad_priors_are_refused_by_name(model, tmp_path, text, cause):
    with pytest.raises(RsclassError, match=cause) as caught:
        priors(model, tmp_path, text)
    assert "priors.csv" in str(caught.value)


@given(st.text('12,;.\n\n-e "', max_size=16))
def test_any_priors_sum_to_one_or_are_refused(model, tmp_path, text):
    try:
        assert priors(model, tmp_path, f"class,prior\n1,2\n{text}").sum() == pytest.approx(1)
    except RsclassError as error:
        assert "priors.csv" in str(error)


def test_regions_name_bands_by_name_or_number(model, tmp_path):
    region = {"class": 2, "bands": ["B04", 1], "polygon": TRIANGLE}
    first, second = regions(model, tmp_path, {"regions": [region]})
    assert not first.regions and second.regions[0].bands == (1, 0)
    assert sorted(second.regions[0].vertices.tolist()) == sorted(TRIANGLE)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"class": "sea"}, "There is no class '"),
        ({"bands": [1, 3]}, "not one of"),
        ({"bands": [1, "B3"]}, "two different bands"),
        ({"bands": "12"}, "two different bands"),
        ({"polygon": [[0, 0], [1, 1], [0, 1], [1, 0]]}, "not valid"),
        ({"polygon": TRIANGLE[:2]}, "three or more"),
    ],
)
def test_bad_regions_are_refused_by_name(model, tmp_path, change, cause):
    region = {"class": 1, "bands": [1, 2], "polygon": TRIANGLE} | change
    with pytest.raises(RsclassError, match=f"regions.json.*{cause}"):
        regions(model, tmp_path, {"regions": [region]})


ANY_JSON = st.recursive(st.none() | st.integers() | st.floats() | st.text(max_size=2), st.lists)
CORNERS = st.lists(st.tuples(*[st.integers(0, 9) | st.floats()] * 2), min_size=3, max_size=6)


@given(st.sampled_from(["class", "bands", "polygon"]), ANY_JSON, CORNERS)
def test_any_regions_are_polygons_or_refused(model, tmp_path, key, value, corners):
    for change in ({key: value}, {"polygon": corners}):
        region = {"class": 1, "bands": [1, 2], "polygon": TRIANGLE} | change
        try:
            found = [r for s in regions(model, tmp_path, {"regions": [region]}) for r in s.regions]
        except RsclassError as error:
            assert "regions.json" in str(error)
        else:
            assert found and all(len(piece.vertices) >= 3 for piece in found)
