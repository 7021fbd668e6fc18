"""The colours that classes get when the labels give none."""

from itertools import combinations

import numpy as np
import pytest
from skimage.color import deltaE_ciede2000, rgb2lab

from rsclass.legend import Legend


def is_blue(item):
    red, green, blue = item.rgb
    return blue > green > red


def test_only_water_is_blue():
    names = ["dryout", "river", *(f"type {number}" for number in range(60))]
    legend = Legend.build((number, name, None) for number, name in enumerate(names, 1))
    assert [item.name for item in legend if is_blue(item)] == ["river"]
    assert len({item.colour for item in legend}) == len(names)


@pytest.mark.parametrize(
    "names",
    [
        "crop1 crop2 crop3 crop4 crop5 crop6 crop7 crop8",
        "savanna fallow forest pasture soy_corn soy_cotton soy_fallow soy_millet sunflower",
        "red_soil grey_soil damp_soil dark_soil cotton stubble",
        "mixed_forest conifers deciduous_forest unknown grass industry town village water",
    ],
)
def test_classes_of_one_kind_are_told_apart(names):
    legend = Legend.build((number, name, None) for number, name in enumerate(names.split(), 1))
    lab = rgb2lab(np.array([item.rgb for item in legend]) / 255)
    assert min(deltaE_ciede2000(*pair) for pair in combinations(lab, 2)) > 11


def test_a_cover_keeps_its_colour_after_many_other_classes():
    names = [*(f"crop {number}" for number in range(30)), "forest"]
    legend = Legend.build((number, name, None) for number, name in enumerate(names, 1))
    assert legend[30].colour == Legend.build([(1, "forest", None)])[0].colour


def test_clusters_take_every_hue():
    assert is_blue(Legend.build([(1, "cluster 1", None)], clusters=True)[0])


@pytest.mark.parametrize(
    ("name", "like"),
    [
        ("Água", "water"),
        ("水体", "water"),
        ("Nadelwald", "forest"),
        ("Forêt", "forest"),
        ("Built_up", "urban"),
        ("Buildings", "urban"),
        ("Soy_Corn", "cropland"),
        ("flooded forest", "wetland"),
        ("Meadows", "grass"),
        ("non-forest", "anything"),
        ("MixedForest", "forest"),
        ("NatNonForest", "anything"),
        ("nonforest", "anything"),
        ("season", "anything"),
    ],
)
def test_colours_suit_the_names(name, like):
    assert Legend.build([(1, name, None)])[0].colour == Legend.build([(1, like, None)])[0].colour
