import html
import re
import subprocess

import numpy as np
from fields import field_scene
from support import RSCLASS, read_raster, run, run_json, write_raster

from rsclass import settings
from rsclass.api.train import train
from rsclass.report import preview


def headings(page):
    return re.findall(r"<h2>(.*?)</h2>", page.read_text("utf-8"))


def test_the_page_holds_the_score_the_map_and_the_command(tmp_path):
    (image, labels), page = field_scene(tmp_path, wrong=[7]), tmp_path / "r.html"
    arguments = ["train", image, "-l", labels, "-o", tmp_path / "m.rsc", "--overwrite"]
    subprocess.run([*RSCLASS, *arguments, "--report", page], check=True, capture_output=True)
    result, text = run_json(*arguments, "--cv", 5), page.read_text("utf-8")
    assert f"<strong>{result['validation']['overall_accuracy']:.1%}</strong>" in text
    assert result["suspects"][0]["group"] in html.unescape(text)
    assert re.search(r"<pre>rsclass train .* --report ", text)
    assert {"Map", "Validation", "Would more samples help?", "Signatures"} <= set(headings(page))
    assert set(re.findall(r'(?:src|href)="(\w+)', text)) == {"data"}


def test_a_table_has_no_map_and_its_names_stay_text(tmp_path):
    names = {"<script>x</script>": 0, "$a_{$": 50}
    rows = [f"{name},{level + i % 3},{i}" for name, level in names.items() for i in range(9)]
    (table := tmp_path / "t.csv").write_text("\n".join(["class,<b>red,nir", *rows]))
    run("train", table, "-o", tmp_path / "m.rsc", "--report", page := tmp_path / "r.html")
    text = page.read_text("utf-8")
    assert "Map" not in headings(page)
    assert "&lt;script&gt;x" in text and "<script" not in text and "<b>" not in text


def test_too_few_polygons_give_a_page_that_says_so(tmp_path):
    (image, labels), page = field_scene(tmp_path, rows=1, columns=3), tmp_path / "r.html"
    result = run("train", image, "-l", labels, "-o", tmp_path / "m.rsc", "--report", page)
    assert "no validation" in result.stderr
    assert "This model is not validated" in page.read_text("utf-8")


def test_the_preview_is_the_map_thinned(tmp_path, monkeypatch):
    monkeypatch.setattr(preview, "_PREVIEW_SIDE", 10)
    image, labels = field_scene(tmp_path)
    values = read_raster(image)
    values[:, :16, :16] = np.nan
    result = train(write_raster(image, values), labels, tmp_path / "m.rsc")
    run("classify", image, "--model", tmp_path / "m.rsc", "-o", tmp_path / "map.tif")
    with settings.using(tile_size=16):
        picture = preview.preview(result.origin.sources[0], result.model)
    colours = {item.id: [*item.rgb, 255] for item in result.model.legend} | {255: [0, 0, 0, 0]}
    thinned = read_raster(tmp_path / "map.tif")[::3, ::3]
    assert picture.tolist() == [[colours[code] for code in row] for row in thinned]
