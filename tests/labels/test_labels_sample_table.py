from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from label_files import classes_of, counts

from rsclass.errors import LabelError, OptionError, RsclassError
from rsclass.labels.options import LabelOptions
from rsclass.labels.sample_table import is_sample_table, read_sample_table, write_sample_table
from rsclass.legend import Legend
from rsclass.samples import Samples

PLAIN = "red,nir,swir,class\n1,2,3,7\n4,5,6,2\n1,8,9,7\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("samples") / "a.csv"

    def read(text, bands=(), cap=None, seed=0, **options):
        path.write_text(text, "utf-8")
        return read_sample_table(path, LabelOptions(**options), bands, cap=cap, seed=seed)

    return read


def test_a_plain_table(read):
    training, bands = read(PLAIN)
    assert bands == ["red", "nir", "swir"]
    assert counts(training) == {2: 1, 7: 2}
    assert training.values.tolist() == [[1, 2, 3], [4, 5, 6], [1, 8, 9]]
    assert training.group_names[training.groups[1]].startswith("line 3 of")


@pytest.mark.parametrize(
    "text",
    [
        "kind,red,nir\nb,1,2\na,3,4\nb,5,6\n",
        ",plot_id,X,Y,date,red,nir,Label\n0,1,5,5,2020-01-01,1,2,b\n1,1,5,6,2020-01-01,3,4,a\n"
        "2,2,5,7,2020-01-02,5,6,b\n",
        "red;nir;id;name\n1,0;2;2;b\n3;4;1;a\n5;6;2;b\n",
    ],
)
def test_only_measurements_are_bands(read, text):
    training, bands = read(text)
    assert bands == ["red", "nir"]
    assert classes_of(training) == {1: "a", 2: "b"}
    assert training.values.tolist() == [[1, 2], [3, 4], [5, 6]]


@pytest.mark.parametrize("bands", [("SWIR", "red", "nir"), ("3", "1-2"), ("3", "1..2")])
def test_bands_by_name_or_number(read, bands):
    training, names = read(PLAIN, bands)
    assert names == ["swir", "red", "nir"]
    assert training.values[0].tolist() == [3, 1, 2]


def test_a_saved_table_may_gain_remarks_but_never_loses_a_band(read):
    saved = "class,class_name,colour,group,group_name,scene,x,y,red,nir,Remarks\n"
    saved += "1,a,#000000,0,,0,,,1,{},checked\n"
    assert read(saved.format(2))[1] == ["red", "nir"]
    with pytest.raises(LabelError, match="'l2' in the column 'nir'"):
        read(saved.format("l2"))


def test_a_group_column(read):
    training, _ = read("b1,class,group\n1,a,p\n2,a,q\n3,a,p\n4,a,\n")
    assert training.groups.tolist() == [0, 1, 0, 2]


def test_rows_with_gaps_are_skipped_and_said(read, caplog):
    training, _ = read(PLAIN + "1,,3,9\n1,2,3,\n")
    assert counts(training) == {2: 1, 7: 2}
    assert training.empty_classes.ids == [9]
    assert "line 5" in caplog.text
    assert "Skipped 1 of 5 labels" in caplog.text


def test_the_cap_leaves_the_moments_whole(read):
    text = "b1,class\n" + "".join(f"{i},{i % 2}\n" for i in range(200))
    first, again, other = (read(text, cap=10, seed=seed)[0] for seed in (1, 1, 2))
    assert counts(first) == {0: 100, 1: 100}
    assert np.bincount(first.classes).tolist() == [10, 10]
    assert (first.values == again.values).all()
    assert (first.values != other.values).any()


@pytest.mark.parametrize(
    ("text", "options", "error", "message"),
    [
        (PLAIN + "1,2O,3,7\n", {}, LabelError, "line 5: '2O'"),
        ("a,b,c\n1,2,3\n", {}, LabelError, "--field"),
        ("1,2,crop\n3,4,crop\n5,6,water\n", {}, LabelError, "names every column"),
        ("x,y,class\n1,2,3\n", {}, LabelError, "give the image too"),
        ("b1,class\n", {}, LabelError, "no rows"),
        (PLAIN, {"bands": ["4"]}, OptionError, "has 3 bands"),
        (PLAIN, {"bands": ["1", "red"]}, OptionError, "twice"),
        (PLAIN, {"bands": ["class"]}, OptionError, "holds the class"),
    ],
)
def test_refusals(read, text, options, error, message):
    with pytest.raises(error, match=message):
        read(text, **options)


@pytest.mark.parametrize("located", [True, False])
def test_round_trip(tmp_path, located):
    random = np.random.default_rng(0)
    names = ["=cmd()", None, 'for"êt, dense', "12", "NA"]
    samples = Samples(
        Legend.build(zip([-3, 0, 5, 300, 301], names, [None] * 5, strict=True)),
        random.normal(size=(10, 4)) * [1e-9, 1, 1e3, 1e12],
        np.arange(10) % 5,
        np.arange(10) % 5 * 7,
        {7 * i: f"@feature {i}; of a.shp" for i in range(5)},
        random.normal(size=(10, 2)) * 1e6 if located else None,
        np.arange(10) // 5,
        np.ones(5),
        Legend(()),
    )
    bands = ["x", "class", "-1", "x"]
    write_sample_table(tmp_path / "a.csv", samples, bands)
    training, read_bands = read_sample_table(tmp_path / "a.csv", LabelOptions(), cap=None, seed=0)
    assert is_sample_table(tmp_path / "a.csv")
    assert read_bands == bands
    assert training.legend == samples.legend
    for name in ("values", "classes", "groups", "group_names", "coordinates", "scenes"):
        np.testing.assert_equal(getattr(training, name), getattr(samples, name))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (PLAIN, True),
        ("x,y,class,b1,b2\n1,2,3,4,5\n", True),
        ("x,y,id,class\n1,2,3,a\n", False),
        ("WKT,OBJECTID,Class\nPOINT (1 2),1,a\n", False),
    ],
)
def test_is_sample_table(tmp_path, text, expected):
    (tmp_path / "a.csv").write_text(text)
    assert is_sample_table(tmp_path / "a.csv") is expected
    assert not is_sample_table(tmp_path / "a.tif")


OURS = "class,class_name,colour,group,group_name,scene,x,y,b1"
headings = st.sampled_from(["class", "id", "name", "b1", "b2", "group", "x", "y", "colour", ""])
cells = st.sampled_from(["", "1", "1", "2", "-1", "0.5", "1e300", "a", "NA", '"1,234"', "#ffffff"])


@given(st.just(OURS) | st.lists(headings, min_size=2, max_size=4).map(",".join), st.data())
def test_any_table_gives_samples_or_a_clear_error(read, header, data):
    row = st.tuples(*[cells] * len(header.split(","))).map(",".join)
    with suppress(RsclassError):
        training, bands = read("\n".join([header, *data.draw(st.lists(row, max_size=4))]))
        assert training.values.shape == (sum(counts(training).values()), len(bands))
        assert all(np.isfinite(part.covariance).all() for part in training.moments)


def test_a_row_of_totals_is_no_class(tmp_path):
    (path := tmp_path / "a.csv").write_text("class,b1,b2\na,1,2\nb,3,5\nb,4,6\nTotal,8,13\n")
    samples, _ = read_sample_table(path, cap=None, seed=0)
    assert (samples.legend.names, len(samples)) == (["a", "b"], 3)
