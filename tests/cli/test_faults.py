"""Signals, full disks, permissions and limits, met by the real process."""

import ctypes
import os
import shutil
import signal
import subprocess
import zipfile

import numpy as np
import pytest
from image_files import classify, train, virtual_image
from support import ROOT, RSCLASS, read_raster, refusal, run, synthetic_scene, write_raster

from rsclass import limits
from rsclass.staging import Staging

IMAGE, TRUTH = synthetic_scene()
TILED = {"tiled": True, "blockxsize": 256, "blockysize": 256}


class Job:
    """A model, and a folder that holds an earlier map of its image."""

    def __init__(self, folder):
        self.image = write_raster(folder / "image.tif", IMAGE)
        self.model = train(folder, self.image, TRUTH)
        self.out = folder / "out"
        self.out.mkdir()
        run(*self.command(self.image, "--probabilities", self.out / "scores.tif"))
        self.earlier = self.files()

    def command(self, image, *options):
        output = "-o", self.out / "map.tif", "--overwrite", "-q"
        return list(map(str, ["classify", image, "--model", self.model, *output, *options]))

    def files(self, pattern="*"):
        return {p.name: (p.stat().st_mtime_ns, p.read_bytes()) for p in self.out.glob(pattern)}

    def failure(self, command, prepare=None):
        """The one line that a failing run prints. It must leave the folder as it was."""
        done = subprocess.run(
            [*RSCLASS, *map(str, command)], capture_output=True, text=True, preexec_fn=prepare
        )
        assert (done.returncode, done.stdout) == (1, "")
        assert done.stderr.startswith("Error: ") and done.stderr.count("\n") == 1, done.stderr
        assert self.files() == self.earlier
        return done.stderr


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


def limited(kind, amount):
    import resource  # which Windows lacks

    return lambda: resource.setrlimit(getattr(resource, kind), (amount, amount))


def obey_permissions():
    """Root ignores permissions unless it gives up CAP_DAC_OVERRIDE, as a child of ours can."""
    if os.geteuid() == 0:
        drop_capability, dac_override = 24, 1
        assert ctypes.CDLL(None).prctl(drop_capability, dac_override, 0, 0, 0) == 0


@pytest.mark.linux
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_in_mid_write_leaves_the_earlier_output(tmp_path, job, name):
    huge = virtual_image(tmp_path / "huge.vrt", 60_000, 5)
    command = job.command(huge, "--probabilities", job.out / "scores.tif", "--progress", "json")
    with subprocess.Popen(
        [*RSCLASS, *command],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert any('"Classifying", "done": 3' in line for line in process.stderr)
        process.send_signal(signal.Signals[name])
        last_words = [line for line in process.stderr if not line.startswith("{")]
    assert process.returncode == -signal.Signals[name]
    if name == "SIGKILL":
        assert job.files("[!.]*") == job.earlier
        run(*command[:1], job.image, *command[2:])
        assert job.files().keys() == job.earlier.keys()  # the next run clears what was left
    else:
        assert last_words == ["Stopped. No unfinished file is left.\n"]
        assert job.files() == job.earlier


@pytest.mark.linux
@pytest.mark.parametrize(
    ("room", "options"),
    [
        (500, []),
        (20_000, ["-j", "1"]),
        (1_000_000, ["--probabilities", "scores.tif"]),
        (1_000_000, ["--cog", "--co", "COMPRESS=NONE"]),  # only the final copy is too large
    ],
)
def test_a_full_disk_is_one_error(tmp_path, job, monkeypatch, room, options):
    monkeypatch.chdir(job.out)
    image = write_raster(tmp_path / "large.tif", synthetic_scene(shape=(600, 1100))[0], **TILED)
    # The kernels that this image needs must reach their cache while there is room.
    warm_up = "-o", tmp_path / "warm.tif", "--probabilities", tmp_path / "warm-scores.tif"
    for outputs in (warm_up[:2], warm_up):
        run("classify", image, "--model", job.model, "--overwrite", *outputs)
    message = job.failure(job.command(image, *options), limited("RLIMIT_FSIZE", room))
    assert "map.tif: File too large. Free some space" in message


@pytest.mark.linux
def test_a_full_disk_keeps_the_earlier_model(tmp_path, job):
    command = "train", job.image, "-l", tmp_path / "truth.tif", "-o", job.out / "map.tif", "-q"
    message = job.failure([*command, "--overwrite"], limited("RLIMIT_FSIZE", 1000))
    assert "Free some space" in message


@pytest.mark.linux
def test_an_unwritable_folder_is_one_error(job):
    job.out.chmod(0o555)
    assert "map.tif: Permission denied" in job.failure(job.command(job.image), obey_permissions)
    job.out.chmod(0o755)


@pytest.mark.parametrize(
    "profile", [TILED, {}, {**TILED, "compress": "deflate"}, {"compress": "lzw"}]
)
def test_an_unreadable_late_tile_is_one_error(tmp_path, job, profile):
    image = write_raster(tmp_path / "late.tif", np.tile(IMAGE, (1, 32, 11))[..., :768], **profile)
    content = image.read_bytes()
    image.write_bytes(content[:-900] + b"\xff" * 900 * ("compress" in profile))
    assert "late.tif is truncated or damaged" in job.failure(job.command(image, "--trust-units"))


def test_eight_cold_starts_at_once(tmp_path, job):
    expected, _ = classify(job.image, job.model)
    cold = os.environ | {"RSCLASS_CACHE_DIR": str(tmp_path / "cache")}
    command = [*RSCLASS, "classify", job.image, "--model", job.model, "--trust-units", "-o"]
    maps = [tmp_path / f"{number}.tif" for number in range(9)]
    processes = [subprocess.Popen([*command, path], env=cold) for path in maps[:8]]
    assert [process.wait() for process in processes] == [0] * 8
    warm = subprocess.run([*command, maps[8]], env=cold, capture_output=True, check=True)
    assert b"Compiling" not in warm.stderr and b"Warning" not in warm.stderr
    assert all(np.array_equal(read_raster(path), expected) for path in maps)


@pytest.mark.linux
def test_a_read_only_install_with_no_writable_cache(tmp_path, job):
    expected = read_raster(job.out / "map.tif")
    install = tmp_path / "install"
    shutil.copytree(ROOT / "rsclass", install / "rsclass", ignore=shutil.ignore_patterns("*.pyc"))
    folders = [install, *(path for path in install.rglob("*") if path.is_dir())]
    for folder in folders:
        folder.chmod(0o555)
    done = subprocess.run(
        [*RSCLASS, *job.command(job.image, "--trust-units")],
        cwd=install,
        env=os.environ | {"HOME": str(install), "RSCLASS_CACHE_DIR": str(install / "cache")},
        preexec_fn=obey_permissions,
        capture_output=True,
        text=True,
    )
    for folder in folders:
        folder.chmod(0o755)
    assert done.returncode == 0 and "Set RSCLASS_CACHE_DIR" in done.stderr
    assert job.files()["map.tif"][0] > job.earlier["map.tif"][0]
    np.testing.assert_array_equal(read_raster(job.out / "map.tif"), expected)


@pytest.mark.linux
@pytest.mark.parametrize(
    "excess", ["bands", "pixels", "classes", "manifest.json", "learner/huge.npy"]
)
def test_past_a_limit_is_refused_under_a_memory_cap(tmp_path, job, excess):
    command = job.command(job.image)
    if excess == "bands":
        command = job.command(virtual_image(tmp_path / "deep.vrt", 5000, limits.BANDS + 1))
    elif excess == "pixels":
        command = job.command(virtual_image(tmp_path / "wide.vrt", 2**31 - 1, 5))
    elif excess == "classes":
        labels = write_raster(
            tmp_path / "ids.tif", np.arange(48 * 70, dtype="int16").reshape(48, 70)
        )
        command = ["train", job.image, "-l", labels, "-o", job.out / "model.rsc", "-q"]
    else:
        with zipfile.ZipFile(job.model, "w") as archive:
            for name in {"manifest.json", excess}:
                archive.writestr(name, "{}")
            archive.getinfo(excess).file_size = limits.MODEL_BYTES + 1
    assert "limit" in job.failure([*command, "-j", "2"], limited("RLIMIT_DATA", 600 << 20))


def test_abandoned_files_are_cleared_without_listing_the_folder(tmp_path, monkeypatch):
    output = tmp_path / "map.tif"
    for _ in range(2):
        killed = Staging([output], overwrite=True).__enter__()
        killed.path(output).write_text("half")
    for left in tmp_path.iterdir():
        os.utime(left, (0, 0))
    listed = []

    def noting(function):
        return lambda path: listed.append(str(path)) or function(path)

    for name in ("scandir", "listdir"):
        monkeypatch.setattr(os, name, noting(getattr(os, name)))
    with Staging([output], overwrite=True) as staging:
        staging.path(output).write_text("whole")
    assert listed and str(tmp_path) not in listed
    assert [path.read_text() for path in tmp_path.iterdir()] == ["whole"]


def test_an_empty_scene_is_named_when_it_is_read_with_a_halo(tmp_path):
    image, truth = synthetic_scene()
    model = train(tmp_path, write_raster(tmp_path / "a.tif", image), truth, "--features", "mean=3")
    empty = write_raster(tmp_path / "empty.tif", image * 0, nodata=0)
    message = refusal("classify", empty, "--model", model, "-o", tmp_path / "map.tif")
    assert message.startswith(f"{empty} has no pixel")


@pytest.mark.linux
@pytest.mark.parametrize("stream", [1, 2])
def test_a_closed_stream_is_no_failure(stream):
    done = subprocess.run([*RSCLASS, "--version"], preexec_fn=lambda: os.close(stream))
    assert done.returncode == 0
