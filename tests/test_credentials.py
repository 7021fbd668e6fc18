"""No token, password or key reaches an output or a message."""

import json
import logging
import subprocess
import traceback
import zipfile
from urllib.parse import quote

import pytest
import shapely
from support import RSCLASS, read_raster, run, write_raster, write_scene

import rsclass
from rsclass.credentials import file_name, redacted

SECRET = "Zq7SECRET"
TOKEN = f"{SECRET}a/b{SECRET}%3D"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"See https://h/a.tif?sp=r&sig={TOKEN}.", "See https://h/a.tif."),
        (f"(https://h/get?{SECRET * 2})", "(https://h/get)"),
        (f"a.tif?token={SECRET}: gone", "a.tif: gone"),
        (f"ftp://me:p@{SECRET}@h/a.tif", "ftp://h/a.tif"),
        (
            f"/vsizip/{{/vsicurl/http://h/a.zip?sig={TOKEN}}}/b",
            "/vsizip/{/vsicurl/http://h/a.zip}/b",
        ),
        (
            f"/vsicurl?cookie={SECRET}&url=http%3A%2F%2Fu%3A{SECRET}%40h%2Fa.tif%3Fsig%3D{SECRET}"
            f"&header.Authorization=Bearer {SECRET} fails",
            "/vsicurl/http://h/a.tif fails",
        ),
        (f"PG:dbname=a password='{SECRET} b' table=c", "PG:dbname=a password=*** table=c"),
        (f"<AWSAccessKeyId>AKIA{SECRET}</AWSAccessKeyId>", "<AWSAccessKeyId>***</AWSAccessKeyId>"),
        ("https://h/s/q8Xw3LkT0bZr5Nd/a.tif is gone", "https://h/s/***r5Nd/a.tif is gone"),
        (f"http://h/{'3fa9c01d' * 4}-{'b7e2' * 8}:getPixels", "http://h/***c01d-***b7e2:getPixels"),
        ("https://h/d/aZ3k_q8Xw3LkT0bZr5Nd-7hQp2x/a", "https://h/d/***_***r5Nd-***/a"),
        (
            "https://h/2024-03-01_10300100D5F3A200_B8A_20m.tif",
            "https://h/2024-03-01_***A200_B8A_20m.tif",
        ),
        ("/vsicurl/http://h/123e4567-e89b-42d3-a456-426614174000/a", "/vsicurl/http://h/***4000/a"),
        (json.dumps([f"http://h/a?sig={TOKEN}", "b@c"]), '["http://h/a", "b@c"]'),
    ],
)
def test_credentials_are_cut_out(monkeypatch, text, expected):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", f"AKIA{SECRET}")
    assert redacted(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        *("B?.tif", "Forest?x=1", "Is it a.tif? Yes", "https://h/a@2x.tif"),
        "https://d1x2y3z4a5b6c7d8.example.org/LandCoverAnnual2020v2/LC82320662019208LGN00_B4.TIF",
        "https://h/S2A_MSIL2A_20220601T100031_N0400_R122_T33TVM_20220601T171902.SAFE",
        "data/q8Xw3LkT0bZr5Nd/a.tif",
    ],
)
def test_other_text_stays(text):
    assert redacted(text) == text


def test_a_slash_in_a_token_does_not_start_the_name():
    assert file_name(f"https://h/a.tif?sig={TOKEN}") == "a.tif"


def address(server, form, name):
    signed = f"{server.url}/{name}?sp=r&sig={TOKEN}"
    return {
        "signed": signed,
        "login": f"{server.url}/{name}".replace("://", f"://me:{SECRET}@"),
        "options": f"/vsicurl?cookie=a{SECRET}&url={quote(signed, safe='')}",
    }[form]


def everything_in(folder):
    for path in folder.iterdir():
        yield path.name.encode() + path.read_bytes()
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                yield from map(archive.read, archive.namelist())


@pytest.mark.parametrize("form", ["signed", "login", "options"])
def test_a_whole_job_leaks_nothing(server, form, caplog):
    caplog.set_level(logging.DEBUG)
    write_raster(server.folder / "dem.tif", read_raster(write_scene(server.folder)[0])[0] // 3)
    box = shapely.box(14.9, 45.1, 15.1, 45.2)
    (server.folder / "area.geojson").write_text(shapely.to_geojson(box))
    (out := server.folder / "out").mkdir()
    image, labels, dem, remote_map = (
        address(server, form, f"{name}.tif") for name in ("image", "labels", "dem", "out/map")
    )
    model, extra = out / "model.rsc", ("--feature-raster", f"dem={dem}")
    features = "--features", f"raster={dem}"
    commands = [
        ("train", image, "-l", labels, "--zero", "unlabelled", *features, "-o", model),
        ("classify", image, "--model", model, *extra, "--mask", dem, "-o", out / "map.tif"),
        ("cluster", image, "-o", out / "clusters.tif", "--save-model", out / "clusters.rsc"),
        ("smooth", remote_map, "--majority", 3, "-o", out / "smooth.tif"),
        ("accuracy", remote_map, "-l", labels, "--zero", "unlabelled", "--report", out / "a.html"),
        ("sample", remote_map, "-o", out / "sample.gpkg"),
        ("areas", remote_map, "-o", out / "areas.csv"),
        ("polygons", remote_map, "-o", out / "polygons.gpkg"),
        ("change", remote_map, remote_map, "-o", out / "change.tif"),
        ("info", image),
    ]
    said = [run(*command, "-vv", "--json").output for command in commands]
    said += [run("info", image).output, run("smooth", image, image, "-o", "a.tif", status=2).output]
    assert SECRET not in "".join(said) + caplog.text
    assert not any(SECRET.encode() in content for content in everything_in(out))


@pytest.mark.parametrize("form", ["signed", "login", "options"])
def test_a_batch_names_its_maps_and_failures_without_the_token(server, form):
    image, labels = write_scene(server.folder)
    run("train", image, "-l", labels, "-o", model := server.folder / "a.rsc")
    scenes, out = (
        [address(server, form, n) for n in ("image.tif", "gone.tif")],
        server.folder / "out",
    )
    done = run("classify", "--each", *scenes, "--model", model, "--out-dir", out, status=1)
    assert [path.name for path in out.glob("*.tif")] == ["image.tif"]
    assert "gone.tif" in done.stderr and SECRET not in done.output


def test_files_with_one_id_in_their_names_stay_apart(server):
    image, labels = write_scene(server.folder)
    run("train", image, "-l", labels, "-o", model := server.folder / "a.rsc")
    names = [f"10300100D5F3A200_{kind}_2024.tif" for kind in ("scene", "clouds")]
    write_raster(server.folder / names[0], values := read_raster(image))
    write_raster(server.folder / names[1], values[0] * 0)
    scene, clouds = (f"{server.url}/{name}" for name in names)
    out = server.folder / "out"
    run("classify", "--each", scene, "--exclude", clouds, "--model", model, "--out-dir", out)
    assert [path.name for path in out.glob("*.tif")] == ["A200_scene_2024.tif"]


def test_a_report_quotes_the_command_without_its_token(server):
    labels, report = write_scene(server.folder)[1], server.folder / "report.html"
    command = "train", address(server, "signed", "image.tif"), "-l", labels, "--zero", "unlabelled"
    subprocess.run(
        [*RSCLASS, *command, "-o", server.folder / "a.rsc", "--report", report],
        check=True,
        capture_output=True,
    )
    page = report.read_text(encoding="utf-8")
    assert f"rsclass train {server.url}/image.tif" in page and SECRET not in page


@pytest.mark.parametrize("status", [403, 503, None])
@pytest.mark.parametrize("form", ["signed", "login", "options"])
@pytest.mark.parametrize("name", ["a.tif", "a.json"])
def test_a_failure_leaks_nothing(server, form, status, name, caplog, capfd):
    (server.folder / name).write_text("<html>Please log in</html>")
    server.fault = lambda request: status
    with pytest.raises(rsclass.RsclassError) as caught:
        rsclass.info(address(server, form, name))
    told = "".join(traceback.format_exception(caught.value))
    assert name in told and SECRET not in told + caplog.text + capfd.readouterr().err
