"""Apply one model to many scenes, going on past those that fail."""

import os
import threading
from collections import deque
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unicodedata import normalize

from rsclass import settings
from rsclass.api.classify import Classifier, Outputs, given, renamed
from rsclass.api.model_inputs import open_for
from rsclass.api.scenes import SceneRow, read_scene_list
from rsclass.credentials import redacted
from rsclass.errors import OptionError, OutputError, RsclassError
from rsclass.methods.options import Rules
from rsclass.model.inspection import Inspected
from rsclass.model.model import Model
from rsclass.raster.maps import ClassAreas
from rsclass.raster.options import ExtraOutputs, ImageOptions, OutputFormat, expand_paths
from rsclass.series.options import DateLike
from rsclass.staging import PathLike, make_folder
from rsclass.staging.inputs import files_behind
from rsclass.waiting import result_of

# Up to this size a scene has too few tiles to keep the cores busy, so several run at once.
_SMALL_PIXELS = 1 << 22
# Scenes differ in size, and their results are tiny, so many may wait behind a slow one.
_SCENES_AHEAD = 16

Outcome = ClassAreas | RsclassError


@dataclass(frozen=True)
class SceneResult:
    """Either `areas` or `error` is set."""

    image: str
    output: str
    areas: ClassAreas | None = None
    error: str | None = None

    def to_json(self) -> dict[str, Any]:
        areas = self.areas.to_json() if self.areas else {}
        return {"image": self.image, "output": self.output, "error": self.error, **areas}


@dataclass(frozen=True)
class BatchResult:
    scenes: list[SceneResult]  # in the order given

    @property
    def failures(self) -> list[SceneResult]:
        return [scene for scene in self.scenes if scene.error is not None]

    def to_json(self) -> dict[str, Any]:
        return {"scenes": [scene.to_json() for scene in self.scenes], "failed": len(self.failures)}


def classify_each(
    scenes: PathLike | Sequence[PathLike | SceneRow],
    model: Model | PathLike,
    out_dir: PathLike | None = None,
    *,
    start: DateLike | None = None,
    method: str | None = None,
    parameters: Mapping[str, object] | None = None,
    rules: Rules | None = None,
    reading: ImageOptions | None = None,
    extras: ExtraOutputs | None = None,
    output_format: OutputFormat | None = None,
    overwrite: bool = False,
) -> BatchResult:
    """Write a map of each scene. A scene that fails is reported in the result, not raised.

    `scenes` is a list of images, patterns or `SceneRow`s, or the path of a CSV list. A scene with
    no output of its own goes to ``out_dir/NAME.tif``. In the paths of `extras`, ``{name}`` stands
    for the map's name without its ending.
    """
    reading, extras = reading or ImageOptions(), extras or ExtraOutputs()
    output_format = output_format or OutputFormat()
    classifier = Classifier.prepare(model, method, parameters, rules, given(extras))
    jobs = []
    for row in _rows(scenes, out_dir):
        output = row.output or _output_for(row.image, out_dir)
        outputs = Outputs(output, _named(extras, output), output_format, overwrite)
        masked = replace(reading, mask=row.mask or reading.mask)
        jobs.append(
            _Job(redacted(os.fspath(row.image)), expand_paths(row.image), masked, outputs, start)
        )
    lists = [scenes] if isinstance(scenes, str | os.PathLike) else []
    _refuse_clashes(jobs, [*classifier.files, *lists])
    if out_dir is not None:
        make_folder(out_dir)

    running, results = settings.current(), []
    running.report("Scenes", 0, len(jobs))
    with closing((_remotely if running.scheduler else _locally)(classifier, jobs)) as outcomes:
        for job, outcome in zip(jobs, outcomes, strict=True):
            result = SceneResult(job.name, os.fspath(job.outputs.map))
            if isinstance(outcome, RsclassError):
                results.append(replace(result, error=str(outcome)))
            else:
                results.append(replace(result, areas=outcome))
            running.report("Scenes", len(results), len(jobs))
    return BatchResult(results)


@dataclass(frozen=True)
class _Job:
    name: str  # as the user wrote it, less any token
    files: list[str]
    reading: ImageOptions
    outputs: Outputs
    start: DateLike | None

    def open(self, classifier: Classifier) -> Inspected | RsclassError:
        try:
            return open_for(classifier.model, self.files, self.reading, self.start)
        except RsclassError as error:
            return error

    def finish(self, classifier: Classifier, opened: Inspected | RsclassError) -> Outcome:
        if isinstance(opened, RsclassError):
            return opened
        try:
            return classifier.write(opened, self.outputs)
        except RsclassError as error:
            return error


def _rows(
    scenes: PathLike | Sequence[PathLike | SceneRow], out_dir: PathLike | None
) -> list[SceneRow]:
    if isinstance(scenes, str | os.PathLike):
        return read_scene_list(scenes, out_dir=out_dir)
    if not scenes:
        raise OptionError("No scene was given. Name one image or more.")
    return [
        row
        for item in scenes
        for row in ([item] if isinstance(item, SceneRow) else map(SceneRow, expand_paths(item)))
    ]


def _output_for(image: PathLike, out_dir: PathLike | None) -> Path:
    if out_dir is None:
        raise OptionError(f"{image} has no output. Fill in the column 'output', or give --out-dir.")
    plain = redacted(os.fspath(image)).replace("***", "")  # which is no wildcard
    path = Path(os.path.abspath(plain))  # noqa: PTH100 - a link keeps its own name
    # The bands june/B*.tif are the scene "june".
    while not path.exists() and set(path.name) & set("*?["):
        path = path.parent
    name = path.name.removesuffix(".SAFE") if path.is_dir() else path.stem
    return Path(out_dir, f"{name}.tif")


def _named(extras: ExtraOutputs, output: PathLike) -> ExtraOutputs:
    return renamed(extras, lambda path: os.fspath(path).replace("{name}", Path(output).stem))


def _refuse_clashes(jobs: Sequence[_Job], shared_inputs: Sequence[PathLike]) -> None:
    """One scene's output must be neither another's output nor anyone's input."""
    named = (p for job in jobs for p in (*job.files, *job.reading.masks, *job.reading.excludes))
    names = [*named, *shared_inputs]
    inputs = {_identity(path) for path in (*names, *files_behind(names))}
    writers: dict[str, _Job] = {}
    for job in jobs:
        for output in job.outputs.paths:
            if (key := _identity(output)) in inputs:
                raise OutputError(f"{output} is an input of this command. Write somewhere else.")
            if (other := writers.setdefault(key, job)) is not job:
                remedy = (
                    "Name each output in a list for --scenes"
                    if output is job.outputs.map
                    else "Put {name} in that option's path"
                )
                raise OutputError(
                    f"{other.name} and {job.name} would both be written to {output}. {remedy}."
                )


def _identity(path: PathLike) -> str:
    """Names that differ only in case or in accents' encoding are one file on Windows or macOS."""
    return normalize("NFC", os.path.realpath(path)).casefold()


def _locally(classifier: Classifier, jobs: Sequence[_Job]) -> Generator[Outcome, None, None]:
    """Small scenes take a thread each; a large one has all the threads to itself."""
    running, stopping = settings.current(), threading.Event()

    def stop_if_asked(task: str, done: int, total: int) -> None:
        if stopping.is_set():
            raise CancelledError

    def alone(job: _Job, opened: Inspected | RsclassError) -> Outcome:
        with settings.using(threads=1, tile_size=running.tile_size, progress=stop_if_asked):
            return job.finish(classifier, opened)

    pool = ThreadPoolExecutor(running.workers, "rsclass-scene")
    in_flight: deque[Future[Outcome]] = deque()
    try:
        for number, job in enumerate(jobs, 1):
            opened = job.open(classifier)
            large = isinstance(opened, Inspected) and (
                opened.scene.grid.height * opened.scene.grid.width > _SMALL_PIXELS or len(jobs) == 1
            )
            while len(in_flight) > (0 if large else 2 * running.workers):
                yield result_of(in_flight.popleft())
            if not large:
                in_flight.append(pool.submit(alone, job, opened))
                continue
            with settings.using(progress=_prefixed(f"Scene {number} of {len(jobs)}: ")):
                outcome = job.finish(classifier, opened)
            yield outcome
        while in_flight:
            yield result_of(in_flight.popleft())
    finally:
        # After Ctrl-C, each scene under way stops at its next tile and removes its staged files.
        stopping.set()
        pool.shutdown(cancel_futures=True)


def _prefixed(prefix: str) -> settings.ProgressCallback:
    report = settings.current().report
    return lambda task, done, total: report(prefix + task, done, total)


def _remotely(classifier: Classifier, jobs: Sequence[_Job]) -> Generator[Outcome, None, None]:
    """Each scene is opened, classified and written by one worker."""
    from rsclass.raster.remote import absolute, on_cluster

    def anchored(job: _Job) -> _Job:
        mask, exclude = (list(map(absolute, p)) for p in (job.reading.masks, job.reading.excludes))
        reading = replace(job.reading, mask=mask, exclude=exclude)
        # A scene is run again if its worker dies, perhaps just after the map has appeared.
        outputs = replace(
            job.outputs,
            map=absolute(job.outputs.map),
            extras=renamed(job.outputs.extras, absolute),
            overwrite=job.outputs.overwrite or _replaces_nothing(job.outputs),
        )
        return _Job(job.name, [absolute(path) for path in job.files], reading, outputs, job.start)

    address = settings.current().scheduler
    assert address
    model, files = classifier.model, [absolute(path) for path in classifier.files]
    rasters = {name: absolute(path) for name, path in (model.rules.feature_rasters or {}).items()}
    model = replace(model, rules=replace(model.rules, feature_rasters=rasters))
    work = _WholeScene(Classifier(model, classifier.chain, [*files]))
    yield from on_cluster(address, work, [anchored(job) for job in jobs], ahead=_SCENES_AHEAD)


def _replaces_nothing(outputs: Outputs) -> bool:
    paths = [Path(path) for path in outputs.paths]
    beside = (path.with_suffix(ending) for path in paths for ending in (".qml", ".parts"))
    return not any(path.exists() for path in (*paths, *beside))


@dataclass(frozen=True)
class _WholeScene:
    classifier: Classifier

    def __call__(self, job: _Job) -> Outcome:
        return job.finish(self.classifier, job.open(self.classifier))
