import pytest
from label_files import labels_of, point

from rsclass.errors import LabelError


@pytest.mark.parametrize(
    ("place", "remedy"),
    [(lambda x, y: (y, x), "x and y are swapped"), (lambda x, y: (x + 9, y), "Check its CRS")],
)
def test_labels_that_miss_the_image_get_the_one_remedy_that_fits(tmp_path, place, remedy):
    on_image = point(3.5, 4.5, crs="EPSG:4326")
    (path := tmp_path / "a.csv").write_text(
        "lon,lat,class\n{},{},a\n".format(*place(on_image.x, on_image.y))
    )
    with pytest.raises(LabelError, match=f"does not overlap.*{remedy}"):
        labels_of(path)
