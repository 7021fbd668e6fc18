"""The HTML reports, as a browser shows them."""

import base64
import html
import json
import re
import shutil
import subprocess
from xml.etree.ElementTree import fromstring

import pytest
from assessed import label_sample, own_map, spoiled, strips, truth_and_map
from support import RSCLASS, run, run_json, write_raster

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
AWKWARD = {1: "<script>alert(1)</script>", 2: "$\\oops$ & 森林\x07", 3: "_" + "long " * 30}

# Added to a copy of the page, to say what the browser made of it.
PROBE = """<script>addEventListener("load", () => { document.body.dataset.seen = JSON.stringify({
  images: [...document.images].map(image => image.naturalWidth),
  scripts: document.scripts.length,
  fetched: performance.getEntriesByType("resource").length,
  overflow: document.documentElement.scrollWidth - innerWidth,
  text: document.body.innerText,
})})</script>"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    truth, values = truth_and_map((40, 60))
    values[:2] = 0
    mapped = own_map(folder / "map.tif", values, AWKWARD)
    other = own_map(folder / "other.tif", spoiled(truth, 0.6, 3), AWKWARD)
    write_raster(folder / "truth.tif", truth)
    run("sample", mapped, "-o", folder / "s.gpkg", "-n", 120)
    reference = label_sample(folder / "s.gpkg", mapped, truth, folder / "done.gpkg")
    command = ["accuracy", "map.tif", "-l", "done.gpkg", "--report", "accuracy.html"]
    subprocess.run([*RSCLASS, *command], cwd=folder, check=True, capture_output=True)
    run("compare", mapped, other, "-l", reference, "--report", folder / "compare.html")
    return folder


def drawings(page):
    found = re.findall(
        r'src="data:image/svg\+xml;base64,([^"]*)"', page.read_text(encoding="utf-8")
    )
    return [fromstring(base64.b64decode(html.unescape(data))) for data in found]


def test_the_page_holds_the_figures_and_the_command(folder):
    page = (folder / "accuracy.html").read_text(encoding="utf-8")
    found = run_json("accuracy", folder / "map.tif", "-l", folder / "done.gpkg")
    assert f"<strong>{found['overall_accuracy']:.1%}</strong>" in page
    assert f"± {found['classes'][0]['area_ha_ci95']:,.2f}" in page
    assert "rsclass accuracy map.tif -l done.gpkg --report accuracy.html" in page
    assert "% of the mapped area)." in page  # the largest error's share, which is not of its class
    assert "<script" not in page
    areas = "".join(drawings(folder / "accuracy.html")[1].itertext())
    assert AWKWARD[1] in areas and "$\\oops$ & 森林" in areas


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")
@pytest.mark.parametrize(("name", "images", "width"), [("accuracy", 4, 500), ("compare", 5, 1200)])
def test_a_browser_shows_it_whole(folder, tmp_path, name, images, width):
    page = (folder / f"{name}.html").read_text(encoding="utf-8")
    (tmp_path / "page.html").write_text(page.replace("</body>", PROBE), encoding="utf-8")
    options = "--headless --no-sandbox --disable-gpu --disable-background-networking --dump-dom"
    own = [f"--user-data-dir={tmp_path / 'profile'}", f"--window-size={width},900"]
    command = [CHROMIUM, *options.split(), *own, (tmp_path / "page.html").as_uri()]
    shown = subprocess.run(command, check=True, capture_output=True, encoding="utf-8", timeout=90)
    seen = json.loads(html.unescape(re.search(r'data-seen="([^"]*)"', shown.stdout)[1]))
    assert len(seen["images"]) == images and min(seen["images"]) > 100
    assert (seen["scripts"], seen["fetched"]) == (1, 0)
    assert seen["overflow"] <= 0
    assert AWKWARD[1] in seen["text"]


@pytest.mark.parametrize(("kind", "plots"), [("raster", 3), ("polygons", 3), ("matrix", 1)])
def test_a_reference_with_no_design_gets_no_areas(folder, tmp_path, kind, plots):
    (tmp_path / "matrix.csv").write_text("map,a,b\na,4,1\nb,0,0\n")
    inputs = {
        "raster": [folder / "map.tif", "-l", folder / "truth.tif"],
        "polygons": [folder / "map.tif", "-l", strips(tmp_path / "p.gpkg", 9, cover=[1, 2] * 3)],
        "matrix": [tmp_path / "matrix.csv"],
    }
    run("accuracy", *inputs[kind], "--report", tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert len(drawings(tmp_path / "a.html")) == plots
    assert "no areas are estimated" in page and "<h2>Areas" not in page
