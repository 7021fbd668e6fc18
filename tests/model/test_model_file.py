"""The .rsc format: old files keep opening, and damaged ones never crash."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from support import read_raster, refusal, run

from rsclass.cli import cli
from rsclass.errors import RsclassError
from rsclass.methods.learners import FAMILIES
from rsclass.model.file import read_model, write_model

FROZEN = Path(__file__).with_name("frozen")
IMAGE = FROZEN / "image.tif"
MODELS = sorted(path.stem for path in FROZEN.glob("*.rsc"))
ODD_VALUES = (
    *(None, True, 0, 1, -1, 2, 3, 255, 65536, 2**31, 2**70, 10**400, 0.5, -1e300, 1e-300),
    *(float("nan"), float("inf"), "", "x", "\ud800", "knn", "[/]", [], [0], [[]], {}, {"x": 1}),
)


def entries_of(name):
    with zipfile.ZipFile(FROZEN / f"{name}.rsc") as archive:
        return {entry: archive.read(entry) for entry in archive.namelist()}


def zipped(path, entries):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return path


def npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def is_refused_or_maps(model):
    """Any exception but our own comes through, and fails the test."""
    output = model.with_name("map.tif")
    scored = "--overwrite", "--confidence", model.with_name("confidence.tif")
    for command in (("info", model), ("classify", IMAGE, "--model", model, "-o", output, *scored)):
        result = CliRunner().invoke(cli, list(map(str, command)), catch_exceptions=False)
        assert result.stderr.count("Error: ") == result.exit_code
    if result.exit_code == 0:
        legend = read_model(model).legend
        codes = np.unique(read_raster(output))
        top = np.iinfo(codes.dtype).max
        assert set(codes.tolist()) <= {*legend.ids, 0, top - 1, top}


@pytest.mark.parametrize("name", MODELS)
def test_format_version_1_keeps_its_labels(tmp_path, name):
    run("classify", IMAGE, "--model", FROZEN / f"{name}.rsc", "-o", tmp_path / "map.tif")
    assert np.array_equal(read_raster(tmp_path / "map.tif"), np.loadtxt(FROZEN / f"{name}.txt"))


def test_every_family_has_a_frozen_model():
    learners = [read_model(FROZEN / f"{name}.rsc").learner for name in MODELS]
    for learner in learners:
        learners += learner.members if learner else []
    assert {learner and learner.family for learner in learners} == {None, *FAMILIES}


@pytest.mark.parametrize("name", MODELS)
def test_reading_and_writing_changes_nothing(tmp_path, name):
    write_model(read_model(FROZEN / f"{name}.rsc"), tmp_path / "once.rsc")
    write_model(read_model(tmp_path / "once.rsc"), tmp_path / "twice.rsc")
    assert (tmp_path / "once.rsc").read_bytes() == (tmp_path / "twice.rsc").read_bytes()


def test_other_files_are_refused_by_name(tmp_path):
    entries = entries_of("knn")
    newer = json.dumps(json.loads(entries["manifest.json"]) | {"version": 3})
    pickled = npy(np.array([print], object))
    for path, cause in {
        tmp_path / "absent.rsc": "No such file",
        IMAGE: "not an rsclass model",
        zipped(tmp_path / "newer.rsc", entries | {"manifest.json": newer}): "Upgrade",
        zipped(tmp_path / "deep.rsc", entries | {"manifest.json": "[" * 100_000}): "damaged",
        zipped(tmp_path / "pickle.rsc", entries | {"signatures/0/mean.npy": pickled}): "numbers",
    }.items():
        message = refusal("classify", IMAGE, "--model", path, "-o", tmp_path / "map.tif")
        assert path.name in message and cause in message


@settings(max_examples=300)
@given(share=st.floats(0, 1), junk=st.binary(max_size=4), cut=st.booleans())
def test_damaged_bytes_are_noticed_or_harmless(tmp_path, share, junk, cut):
    content = (FROZEN / "forest.rsc").read_bytes()
    at, path = int(share * len(content)), tmp_path / "model.rsc"
    path.write_bytes(content[:at] + junk + (b"" if cut else content[at + len(junk) :]))
    try:
        write_model(read_model(path), tmp_path / "found.rsc")
    except RsclassError as error:
        assert "model.rsc" in str(error)
    else:
        write_model(read_model(FROZEN / "forest.rsc"), path)
        assert (tmp_path / "found.rsc").read_bytes() == path.read_bytes()


def with_odd_manifest(entries, random):
    manifest = json.loads(entries["manifest.json"])
    holder, key = manifest, random.choice(list(manifest))
    while isinstance(holder[key], dict | list) and holder[key] and random.random() < 0.85:
        holder = holder[key]
        key = random.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
    if random.random() < 0.1:
        del holder[key]
    else:
        holder[key] = random.choice(ODD_VALUES)
    return entries | {"manifest.json": json.dumps(manifest)}


def with_odd_array(entries, random):
    arrays = [name for name in entries if name.endswith(".npy")]
    name = random.choice([name for name in arrays if name.startswith("learner")] or arrays)
    array = np.load(io.BytesIO(entries[name]))
    if random.random() < 0.3 or not array.size:
        others = array[:-1], array[:0], array[..., :0], array[::-1], array.T, array[None]
        array = random.choice([*others, array * 0, np.tile(array, 2), array.astype(">f4")])
    else:
        whole = array.dtype.kind != "f"
        ends = np.iinfo(array.dtype) if whole else np.finfo(array.dtype)
        odd = [-1, 0, 1, 3, len(array), 30_000] + ([] if whole else [1e-320, 1e30, np.nan])
        value = random.choice([ends.min, ends.max, *np.array(odd).astype(array.dtype)])
        array.flat[random.randrange(array.size)] = value
    return entries | {name: npy(array)}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("damage", [with_odd_manifest, with_odd_array])
@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=15)
@given(random=st.randoms(use_true_random=True))
def test_a_model_whose_parts_disagree_never_crashes(tmp_path, name, damage, random):
    is_refused_or_maps(zipped(tmp_path / "model.rsc", damage(entries_of(name), random)))
