"""Which class of one legend is which class of another."""

import pytest

from rsclass.errors import LabelError
from rsclass.legend import Legend
from rsclass.legend.matching import match, merge


def legend(*classes, ids_given=True):
    return Legend.build(((number, name, None) for number, name in classes), ids_given=ids_given)


KNOWN = legend((1, "water"), (2, None), (7, "Forest"))


def test_given_ids_decide_and_lend_their_names():
    other = legend((2, "crops"), (7, None), (9, "sand"))
    merged, first, second = merge(KNOWN, other, match(KNOWN, other).require_agreement("a", "b"))
    assert list(map(str, merged)) == ["1 (water)", "2 (crops)", "7 (Forest)", "9 (sand)"]
    assert (first, second) == ([0, 1, 2], [1, 2, 3])


def test_text_goes_by_name_or_by_the_number_typed():
    other = legend((1, "FOREST "), (2, "sand"), (3, "2"), ids_given=False)
    merged, _, second = merge(KNOWN, other, match(KNOWN, other))
    assert [str(merged[position]) for position in second] == ["7 (Forest)", "8 (sand)", "2"]


@pytest.mark.parametrize(
    ("other", "conflict"),
    [((1, "forest"), "1 is 'water' and 'forest'"), ((3, "water"), "'water' is 1 and 3")],
)
def test_ids_and_names_that_disagree_are_refused_unless_one_is_trusted(other, conflict):
    with pytest.raises(LabelError, match=conflict):
        match(KNOWN, legend(other)).require_agreement("a", "b")
    assert not match(KNOWN, legend(other), "id").conflicts
    assert match(KNOWN, legend(other), "name").partners[0].name.lower() == other[1]


def test_a_legend_remembers_that_its_ids_were_not_given():
    text = legend((1, "a"), (2, "b"), ids_given=False)
    assert not Legend.from_json(text.take([1]).to_json()).ids_given
