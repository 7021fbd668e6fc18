import csv

import numpy as np
import shapely

from rsclass.vectors.writing import write_layer


def test_no_heading_or_cell_of_a_csv_layer_is_a_formula(tmp_path):
    columns = {"=1+1": np.array(["@SUM(A1)"], object)}
    write_layer(tmp_path / "a.csv", columns, np.array([shapely.Point(1, 2)]), None)
    with (tmp_path / "a.csv").open() as stream:
        assert [row[1] for row in csv.reader(stream)] == ["'=1+1", "'@SUM(A1)"]
