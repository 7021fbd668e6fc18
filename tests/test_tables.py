import csv
import io
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsclass import limits
from rsclass.errors import LabelError, LimitError, RsclassError
from rsclass.tables import read_table, write_table


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def read(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "class,area\nforêt,1250.5\nwater,-2\n",
        "\ufeffclass,area\r\nforêt,1250.5\r\nwater,-2",
        "class,area\rforêt,1250.5\rwater,-2\r",
        "class;area\nforêt;1250,5\nwater;-2\n",
        "sep=;\nclass;area\nforêt;1.250,5\nwater;\u22122\n",
        "class\tarea\nforêt\t1\u00a0250,5\nwater\t-2\n",
        'class,area\nforêt,"1,250.5"\nwater,-2\n',
        'class,area\nforêt,"1250,5"\nwater,-2\n',
        "Areas in 2020\n\nclass,area\nforêt,1250.5\n\n,\nwater,-2\n\n",
        "Areas, by class;;\n;;\nclass;area;\nforêt;1250,5;\nwater;-2;\n",
        ' CLASS , Area\n "forêt", 1.2505e3 \nwater , -2\n',
        "class,area\nforêt,1250.5\nclass,area\nwater,-2\n",
    ],
)
def test_tables_as_spreadsheets_save_them(read, text):
    table = read(text)
    assert table.column("class") == ["forêt", "water"]
    assert table.numbers("area").tolist() == [1250.5, -2]


def test_error_matrix_with_an_empty_corner_under_a_title(read):
    table = read("Errors,,\n,1,2\n1,5,0\n2,1,7\n")
    assert table.header == ["", "1", "2"]
    assert table.numbers(2).tolist() == [0, 7]


def test_lines_count_blank_rows_and_cells_of_several_lines(read):
    assert read('a,b\n\n"x\ny",1\nz,2\n').lines == [3, 5]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,b\nx,1.234\n", 1.234),
        ("a;b\nx;1,234\ny;0,5\n", 1.234),
        ("a;b\nx;1,234\ny;0.5\n", 1234),
        ("a;b;c\nx;1.234;2,5\n", 1234),
    ],
)
def test_other_cells_settle_the_decimal_mark(read, text, expected):
    assert read(text).numbers("b")[0] == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a;b\nx;7\ny;1,234\n", "line 3: '1,234' in the column 'b' may mean 1234 or 1.234"),
        ("a;b\nx;1.234\n", "line 2: '1.234'"),
        ('a,b\nx,"1,234"\n', "line 2: '1,234'"),
        ("a,b\nx,1\ny,1O\n", "line 3: '1O' in the column 'b' is not a number"),
        ("a,b\nx,1_0\n", "not a number"),
        ("a,b\nx,1e999\n", "not a number"),
        ("a,b\nx,\n", "line 2: the empty cell"),
        ("a,b\nx,1,5\ny,2,5\n", "line 2: there are 3 cells, but line 1 names 2"),
        ('a,b\n"x,1\ny,2\n', "line 2: a quotation mark"),
        ("1,2\n3,4\n", "names every column"),
        ("a,c\nx,1\n", "no column 'b'.*a, c"),
        ("b,b\nx,1\n", "several columns named 'b'"),
        ("\n,\n", "is empty"),
        ("a,b\nforêt,1\n".encode("cp1252"), "not UTF-8"),
        ("a,b\nx,1\n".encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(LabelError, match=message):
        read(content).numbers("b")


def test_blanks_on_request(read):
    numbers = read("a,b\nx,\ny,NA\nz,3\n").numbers("b", blanks=True)
    np.testing.assert_array_equal(numbers, [np.nan, np.nan, 3])


def test_missing_file_and_size_limit(read, tmp_path, monkeypatch):
    with pytest.raises(LabelError, match="does not exist"):
        read_table(tmp_path / "absent.csv")
    monkeypatch.setattr(limits, "TABLE_BYTES", 5)
    with pytest.raises(LimitError, match="limit is 5"):
        read("a,b\n1,2\n")


def test_text_never_becomes_a_formula(read, tmp_path):
    words = ["=1+1", "+A1", "-A1", "@SUM(A1)", "'=quoted", "\t=1"]
    write_table(path := tmp_path / "out.csv", ["=name", "value"], [[word, -1.5] for word in words])
    written = list(csv.reader(io.StringIO(path.read_text("utf-8"))))
    assert all(name.startswith("'") for name, _ in written)
    assert {value for _, value in written[1:]} == {"-1.5"}
    assert read(path.read_bytes()).column("=name") == [word.strip() for word in words]


@given(
    st.lists(
        st.tuples(
            st.text("ab,;|\t\"'=-+@\n é1.", max_size=8).map(str.strip),
            st.floats(allow_nan=False, allow_infinity=False),
        ),
        max_size=6,
    )
)
def test_what_is_written_reads_back(read, tmp_path, rows):
    write_table(path := tmp_path / "out.csv", ["name", "value"], rows)
    table = read(path.read_bytes())
    assert list(zip(table.column("name"), table.numbers("value"), strict=True)) == rows


@given(st.text('ab019,;\t".e-\n\r \0', max_size=40) | st.binary(max_size=30))
def test_any_bytes_give_a_table_or_a_clear_error(read, content):
    with suppress(RsclassError):
        table = read(content)
        assert all(len(row) == len(table.header) for row in table.rows)
        assert np.isfinite(table.numbers(0)).all()
