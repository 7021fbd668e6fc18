import numpy as np
import pytest
from PIL import Image
from support import write_raster

from rsclass.api.smooth import smooth


def test_names_in_other_scripts_and_with_dollars_are_drawn(tmp_path):
    """Letters that a font lacks would all be one box."""
    source = write_raster(tmp_path / "map.tif", np.arange(1, 5, dtype="uint8").reshape(2, 2))
    pictures = set()
    for name in (
        "лес",
        "луг",
        "\N{MATHEMATICAL SCRIPT CAPITAL A}",
        "\N{MATHEMATICAL SCRIPT CAPITAL C}",
        "$a^$",
    ):
        smooth(source, tmp_path / f"{name}.tif", majority=3, quicklook=tmp_path / f"{name}.png")
        pictures.add(Image.open(tmp_path / f"{name}.png").tobytes())
    assert len(pictures) == 5


@pytest.mark.parametrize("shape", [(1, 3000), (40, 25)])
def test_any_shape_and_many_classes_fit_in_the_picture(tmp_path, shape):
    ids = np.arange(shape[0] * shape[1], dtype="uint16").reshape(shape) // 25 + 1
    source = write_raster(tmp_path / "map.tif", ids)
    smooth(source, tmp_path / "out.tif", sieve=2, quicklook=tmp_path / "out.png")
    picture = np.asarray(Image.open(tmp_path / "out.png").convert("RGB"))
    assert (picture[[0, -1]] == 255).all() and (picture[:, [0, -1]] == 255).all()
    assert len(np.unique(picture[:, :500].reshape(-1, 3), axis=0)) > 30
