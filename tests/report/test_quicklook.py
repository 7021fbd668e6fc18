import logging
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib import font_manager
from PIL import Image
from support import write_raster

from rsclass.api.smooth import smooth
from rsclass.report.fonts import fonts_for

FONTS = Path(matplotlib.get_data_path(), "fonts", "ttf")
SCRIPT_A = "\N{MATHEMATICAL SCRIPT CAPITAL A}"


@pytest.fixture
def installed(monkeypatch, tmp_path, caplog):
    """A damaged font, and one with the script letters that DejaVu Sans lacks."""
    (damaged := tmp_path / "a.ttf").write_text("no font")
    files = [str(damaged), str(FONTS / "STIXGeneral.ttf")]
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: files)
    caplog.set_level(logging.INFO, "rsclass")


def test_a_letter_gets_an_installed_font_that_has_it(installed, caplog):
    fonts = fonts_for(["wood", "forêt", "лес", f"type {SCRIPT_A}"])
    assert fonts.pop(SCRIPT_A).stem == "STIXGeneral"
    assert {path.stem for path in fonts.values()} == {"DejaVuSans"}
    assert not caplog.records


def test_letters_that_no_font_has_get_one_note(installed, caplog):
    fonts_for(["森林", "水域", "wood"])
    (note,) = caplog.messages
    assert "森林" in note and "水域" in note and "wood" not in note


@pytest.mark.parametrize("shape", [(1, 3000), (40, 25)])
def test_any_shape_and_many_classes_fit_in_the_picture(tmp_path, shape):
    ids = np.arange(shape[0] * shape[1], dtype="uint16").reshape(shape) // 25 + 1
    source = write_raster(tmp_path / "map.tif", ids)
    smooth(source, tmp_path / "out.tif", sieve=2, quicklook=tmp_path / "out.png")
    picture = np.asarray(Image.open(tmp_path / "out.png"))
    assert (picture[[0, -1]] == 255).all() and (picture[:, [0, -1]] == 255).all()
    assert len(np.unique(picture[:, :500].reshape(-1, 3), axis=0)) > 30
