import numpy as np
import pyogrio
import pytest

from rsclass.errors import LabelError
from rsclass.tables import read_table

POINTS = {"x": np.array([1.5, 2.5]), "class": np.array(["a", "b"], object)}


def workbook(path, **sheets):
    for number, (name, columns) in enumerate(sheets.items()):
        cells = list(columns.values())
        pyogrio.raw.write(str(path), None, cells, list(columns), layer=name, append=number > 0)
    return path


@pytest.mark.parametrize("ending", ["xlsx", "ods"])
def test_a_table_behind_a_sheet_of_notes_keeps_its_header(tmp_path, ending):
    notes = {"Read me": np.array(["Exported today"], object)}
    table = read_table(workbook(tmp_path / f"a.{ending}", notes=notes, points=POINTS))
    assert (table.numbers("x").tolist(), table.column("class")) == ([1.5, 2.5], ["a", "b"])


def test_a_choice_of_sheets_is_asked_for_and_checked(tmp_path):
    path = workbook(tmp_path / "a.xlsx", june=POINTS, july=POINTS)
    assert read_table(path, "July").header == ["x", "class"]
    with pytest.raises(LabelError, match="several sheets: june, july"):
        read_table(path)
    with pytest.raises(LabelError, match=r"no sheet 'may'.*june, july"):
        read_table(path, "may")
