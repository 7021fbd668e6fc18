"""A real scheduler and real worker processes on loopback, working in another folder."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import shapely
from seasons import BANDS, TRUTH, cloudy_values, days_from, write_dates
from support import (
    UTM,
    read_raster,
    refusal,
    run,
    run_json,
    synthetic_scene,
    write_raster,
    write_scene,
)

from rsclass import SchedulerError, classify, settings
from rsclass.errors import ImageError

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")

from rsclass.raster.remote import absolute, on_cluster  # noqa: E402

# One cluster serves the whole file.
pytestmark = pytest.mark.xdist_group("dask")

CLASSIFY = ("classify", "--model", "model.rsc")


class Cluster:
    def __init__(self, folder):
        self.folder, self.workers = folder, []
        self.local = distributed.LocalCluster(
            n_workers=0,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        )
        self.address = self.local.scheduler_address
        self.client = distributed.Client(self.address, set_as_default=False)

    def add_worker(self):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", self.address]
        options = "--host 127.0.0.1 --nthreads 1 --no-nanny --no-dashboard"
        options += " --dashboard-address 127.0.0.1:0"
        self.workers.append(subprocess.Popen([*command, *options.split()], cwd=self.folder))

    def fill(self):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) < 2:
            self.add_worker()
        self.client.wait_for_workers(2, timeout=60)

    def kill_worker(self):
        self.workers[0].kill()
        self.workers[0].wait()

    def close(self):
        for worker in self.workers:
            worker.kill()
            worker.wait()
        self.client.close()
        self.local.close()


@pytest.fixture(scope="module")
def running_cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workers")
    # A worker that took a relative path as it came would find this, and give another map.
    write_raster(folder / "image.tif", synthetic_scene(seed=1)[0])
    cluster = Cluster(folder)
    yield cluster
    cluster.close()


@pytest.fixture
def cluster(running_cluster):
    running_cluster.fill()
    return running_cluster


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_scene(tmp_path)
    write_raster("mask.tif", (np.indices((48, 70)).sum(axis=0) > 40).astype("uint8"))
    run("train", "image.tif", "-l", "labels.tif", "-o", "model.rsc")


def test_tiles_on_a_cluster_give_the_local_outputs(cluster):
    def classified(name, *more):
        outputs = "-o", f"{name}.tif", "--probabilities", f"{name}-p.tif"
        return run_json(*CLASSIFY, "image.tif", "--mask", "mask.tif", *outputs, *more)

    with settings.using(tile_size=16):
        assert classified("far", "--scheduler", cluster.address) == classified("near")
    assert np.array_equal(read_raster("far.tif"), read_raster("near.tif"))
    assert np.array_equal(read_raster("far-p.tif"), read_raster("near-p.tif"), equal_nan=True)


def test_a_series_travels(cluster):
    days = days_from("2024-03-01", 6)
    values = cloudy_values(days)
    write_dates(Path("dates"), days[:3], values[:3])
    names = [f"{band}_{day}" for day in days[3:] for band in BANDS]
    write_raster("dates/later.tif", values[3:].reshape(6, *TRUTH.shape), names=names, nodata=0)
    labels = write_raster("crops.tif", TRUTH, nodata=0)
    run("train", "dates", "--series", "-l", labels, "-o", "model.rsc", "--overwrite")
    for command in CLASSIFY, ("composite",):
        with settings.using(tile_size=16):
            run(*command, "dates", "-o", "far.tif", "--overwrite", "--scheduler", cluster.address)
        run(*command, "dates", "-o", "near.tif", "--overwrite")
        assert np.array_equal(read_raster("far.tif"), read_raster("near.tif"))


def test_a_series_on_a_server_travels(cluster, server):
    days = days_from("2024-03-01", 6)
    paths = write_dates(server.folder / "dates", days, cloudy_values(days))
    urls = [f"{server.url}/dates/{Path(path).name}" for path in paths]
    with settings.using(tile_size=16):
        run("composite", *urls, "-o", "far.tif", "--scheduler", cluster.address)
    run("composite", *paths, "-o", "near.tif")
    assert np.array_equal(read_raster("far.tif"), read_raster("near.tif"))


@pytest.mark.parametrize("context", ["--context", "--no-context"])
def test_parcels_travel(cluster, context):
    boxes = [shapely.box(2, 20, 35, 40), shapely.box(30, 5, 80, 30)]  # in pixels, over many tiles
    fields = [shapely.affinity.affine_transform(b, UTM["transform"].to_shapely()) for b in boxes]
    kind = {"geometry_type": "Polygon", "crs": UTM["crs"]}
    pyogrio.raw.write("fields.gpkg", shapely.to_wkb(fields), [], [], **kind)

    def classified(name, *more):
        outputs = "-o", f"{name}.tif", "--save-parcels", f"{name}.gpkg"
        run(*CLASSIFY, "image.tif", context, "--parcels", "fields.gpkg", *outputs, *more)
        columns = pyogrio.raw.read(f"{name}.gpkg", layer=0)[3]
        return read_raster(f"{name}.tif").tolist(), [column.tolist() for column in columns]

    near = classified("near")
    with settings.using(tile_size=16):
        assert classified("far", "--scheduler", cluster.address) == near
    assert near[1][-1] == [33 * 20, 40 * 25]


@pytest.mark.parametrize(
    "options",
    [
        "-m forest -p trees=10 --context",
        "-m vote -p members=knn,svm,mlp,boost,bayes -p mlp.epochs=5 -p boost.rounds=5",
        "-m parallelepiped --features texture=5,raster=height.tif",
    ],
)
def test_every_kind_of_model_travels(cluster, options):
    write_raster("height.tif", np.indices((48, 70), "float32").prod(axis=0))
    run(
        "train", "image.tif", "-l", "labels.tif", "-o", "model.rsc", "--overwrite", *options.split()
    )
    given = ["--feature-raster", "height=height.tif"] * ("height" in options)
    run(*CLASSIFY, "image.tif", "-o", "near.tif", *given)
    for output in ("-o far.tif", "-o far.vrt", "--each --out-dir far"):
        run(*CLASSIFY, "image.tif", *output.split(), *given, "--scheduler", cluster.address)
    for path in ("far.tif", "far.vrt", "far/image.tif"):
        assert np.array_equal(read_raster(path), read_raster("near.tif"))


def test_scenes_on_a_cluster_give_the_local_maps_and_failures(cluster):
    write_raster("named.tif", synthetic_scene()[0][:, ::-1], names="abcde")
    each = *CLASSIFY, "--mask", "mask.tif", "--each", "image.tif", "absent.tif", "named.tif"
    run(*each, "--out-dir", "near", status=1)
    result = run(*each, "--out-dir", "far", "--scheduler", cluster.address, status=1)
    assert "1 of 3 scenes failed" in result.stderr
    assert "Note: Bands matched by position" in result.stderr
    for name in ("image.tif", "named.tif"):
        assert np.array_equal(read_raster(f"far/{name}"), read_raster(f"near/{name}"))
    again = run(*each, "--out-dir", "far", "--scheduler", cluster.address, status=1)
    assert again.stderr.count("already exists") == 2


def test_the_job_reaches_each_worker_once_and_then_leaves(cluster):
    arrivals = Path("arrivals").absolute()

    def arrive():
        with arrivals.open("a") as file:
            file.write(f"{os.getpid()}\n")
        return lambda item: (time.sleep(0.01), item, os.getpid())[1:]

    class Job:
        def __reduce__(self):
            return arrive, ()

    items, workers = zip(*on_cluster(cluster.address, Job(), range(40), batch=3), strict=True)
    assert items == tuple(range(40))
    assert sorted(map(int, arrivals.read_text().split())) == sorted(set(workers))
    assert set(workers) == {worker.pid for worker in cluster.workers}
    held = cluster.client.run(lambda dask_worker: list(dask_worker.plugins))
    assert "rsclass" not in str(held)


def test_the_work_in_flight_is_bounded(cluster):
    started = Path("started").absolute()
    started.mkdir()
    results = on_cluster(cluster.address, lambda item: (started / str(item)).touch(), range(16))
    for taken, _ in enumerate(results, 1):
        time.sleep(0.03)
        assert len(list(started.iterdir())) <= taken + 2 * len(cluster.workers)


def test_an_error_on_a_worker_arrives_as_itself(cluster):
    def fail(item):
        raise ImageError("a.tif is damaged.")

    with pytest.raises(ImageError, match=r"a\.tif is damaged"):
        list(on_cluster(cluster.address, fail, range(5)))


@pytest.mark.parametrize("output", ["far.tif", "far.vrt"])
def test_a_worker_killed_in_mid_run_changes_nothing(cluster, output):
    def kill(task, done, total):
        if task == "Classifying" and done == 2:
            assert total > 30
            cluster.kill_worker()

    classify("image.tif", "model.rsc", "near.tif")
    with settings.using(scheduler=cluster.address, tile_size=2, progress=kill):
        classify("image.tif", "model.rsc", output)
    assert cluster.workers[0].poll() is not None
    assert not list(Path().rglob("*.partial"))
    assert np.array_equal(read_raster(output), read_raster("near.tif"))


def test_a_worker_that_joins_late_gets_the_job(cluster):
    results = on_cluster(cluster.address, lambda item: os.getpid(), range(30))
    next(results)
    cluster.kill_worker()
    cluster.fill()
    assert cluster.workers[-1].pid in set(results)


def test_a_lost_scheduler_is_explained(tmp_path):
    own = Cluster(tmp_path)
    try:
        own.add_worker()
        results = on_cluster(own.address, abs, range(50))
        next(results)
    finally:
        own.close()
    with pytest.raises(SchedulerError, match="Lost the Dask scheduler"):
        list(results)


def test_an_absent_scheduler_is_explained():
    with socket.socket() as ours, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        message = refusal(*CLASSIFY, "image.tif", "-o", "map.tif", "--scheduler", address)
    assert f"Cannot reach a Dask scheduler at {address}" in message
    assert not list(Path().glob("*map*"))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("a.tif", "HERE/a.tif"),
        ("/data/a.tif", "/data/a.tif"),
        ("/vsizip/a.zip/b.tif", "/vsizip/HERE/a.zip/b.tif"),
        ("/vsizip//data/a.zip/b.tif", "/vsizip//data/a.zip/b.tif"),
        ('NETCDF:"a.nc":red', 'NETCDF:"HERE/a.nc":red'),
        ("/vsizip/vsis3/bucket/a.zip", "/vsizip/vsis3/bucket/a.zip"),
        ("s3://bucket/a.tif", "s3://bucket/a.tif"),
    ],
)
def test_names_that_hold_from_any_folder(given, expected):
    assert absolute(given) == expected.replace("HERE/", f"{Path.cwd()}{os.sep}")


def test_change_areas_and_polygons_are_the_same_on_a_cluster(cluster):
    image = synthetic_scene(shape=(48, 600))[0]
    write_raster("a.tif", image)
    write_raster("b.tif", np.dstack([image[..., :500], image[..., :100]]) + image[:, ::-1] // 9)

    def deliver(name, *options):
        options += ("--overwrite",)
        documents = [
            run_json("change", "a.tif", "b.tif", "-o", name, "--normalised", "n.tif", *options),
            run_json("polygons", name, "-o", "zones.gpkg", *options),
            run_json("areas", name, "--zones", "zones.gpkg", *options),
            run_json("change", name, name, "-o", "same.tif", *options),
        ]
        return documents, read_raster(name).tobytes(), read_raster("n.tif").tobytes()

    assert deliver("there.tif", "--scheduler", cluster.address) == deliver("here.tif")
