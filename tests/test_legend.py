"""The colours that classes get when the labels give none."""

import pytest

from rsclass.legend import Legend


def is_blue(item):
    red, green, blue = item.rgb
    return blue > green > red


def test_only_water_is_blue():
    names = ["dryout", "river", *(f"type {number}" for number in range(60))]
    legend = Legend.build((number, name, None) for number, name in enumerate(names, 1))
    assert [item.name for item in legend if is_blue(item)] == ["river"]
    assert len({item.colour for item in legend}) == len(names)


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
        ("non-forest", "other"),
        ("MixedForest", "forest"),
        ("NatNonForest", "other"),
        ("nonforest", "other"),
        ("season", "other"),
    ],
)
def test_colours_suit_the_names(name, like):
    assert Legend.build([(1, name, None)])[0].colour == Legend.build([(1, like, None)])[0].colour
