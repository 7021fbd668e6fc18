"""Run a function over many items on a Dask cluster, and deliver the results in order."""

import io
import logging
import os
import pickle
import re
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

from rsclass import __version__, settings
from rsclass.errors import SchedulerError
from rsclass.raster.file import Raster
from rsclass.staging import PathLike

try:
    import cloudpickle
    import distributed
except ImportError as error:
    raise SchedulerError('--scheduler needs Dask. Run: pip install "rsclass[dask]"') from error

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")

_RECOUNT_SECONDS = 1.0
# What GDAL may have in front of a file's name: an archive's prefix, or a driver's.
_WRAPPED = re.compile(r'(/vsi(?:zip|tar|gzip)/\{?|(?:zip|tar)://|[A-Z]\w+:"?|)(.*)', re.DOTALL)


def on_cluster(
    address: str,
    job: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    batch: int = 1,
    ahead: int = 2,
) -> Generator[Result, None, None]:
    """`job` of each item. A task takes up to `batch` items, and `ahead` tasks wait per thread."""
    with _connected(address) as client, _installed(client, job) as name:
        in_flight: deque[Any] = deque()
        sent, threads, counted = 0, 0, -_RECOUNT_SECONDS
        while sent < len(items) or in_flight:
            # Workers come and go, above all under a batch queue.
            if time.monotonic() - counted > _RECOUNT_SECONDS:
                threads, counted = _thread_count(client), time.monotonic()
            while sent < len(items) and len(in_flight) <= ahead * threads:
                # Tasks shrink towards the end, so that the workers finish together.
                size = min(batch, max((len(items) - sent) // (2 * threads), 1))
                task = _Task(name, items[sent : sent + size])
                in_flight.append(client.submit(task, key=f"{name}-{sent}"))
                sent += size
            results, messages = in_flight.popleft().result()
            for level, message in messages:
                log.log(level, message)
            yield from results


def absolute(path: PathLike) -> str:
    """A name for the same file from any working folder."""
    match = _WRAPPED.fullmatch(name := os.fspath(path))
    assert match
    prefix, rest = ("", name) if Path(name).exists() else match.groups()
    if "://" in rest or rest.startswith(("/", "vsi") if prefix else "/"):
        return name
    return prefix + os.path.join(Path.cwd(), rest)  # noqa: PTH118


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SchedulerError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Check that it is running, "
            "and give the address that it printed, such as tcp://127.0.0.1:8786."
        ) from error
    try:
        yield client
    except distributed.KilledWorker as error:
        raise SchedulerError(
            f"Several workers of {address} died on the same task. Their logs say why: most often "
            "they need more memory."
        ) from error
    except Exception as error:
        # A client that has lost its scheduler fails in another way at each call.
        lost = isinstance(error, CancelledError | distributed.comm.CommClosedError)
        if lost or client.status != "running":
            raise SchedulerError(f"Lost the Dask scheduler at {address}. Run again.") from error
        raise
    finally:
        # Closing cuts short any attempt to reconnect, and Dask would log that with a traceback.
        dask_log = logging.getLogger("distributed.client")
        level = dask_log.level
        dask_log.setLevel(logging.CRITICAL)
        client.close()
        dask_log.setLevel(level)


def _thread_count(client: Any) -> int:
    if not (threads := sum(client.nthreads().values())):
        log.info("The scheduler has no worker. Waiting for one.")
        client.wait_for_workers(1)
    return threads or 1


@contextmanager
def _installed(client: Any, job: Callable[..., Any]) -> Iterator[str]:
    """The scheduler hands a plugin once to each worker, also to those that join or restart."""
    name = f"rsclass-{uuid.uuid4().hex}"
    content = io.BytesIO()
    _Pickler(content).dump(job)
    try:
        try:
            client.register_plugin(_HeldJob(content.getvalue()), name=name)
        except ImportError as error:
            raise SchedulerError(
                f"The cluster lacks a package ({error}). Start its scheduler and workers from "
                f"an environment with rsclass {__version__}."
            ) from error
        yield name
    finally:
        if client.status == "running":
            with suppress(OSError, KeyError, ValueError):
                client.unregister_worker_plugin(name)


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Raster):
            state = value.__getstate__() | {"path": absolute(value.path)}
            return object.__new__, (type(value),), state
        return super().reducer_override(value)


class _HeldJob(distributed.WorkerPlugin):
    def __init__(self, content: bytes) -> None:
        self.content, self.version = content, __version__

    @cached_property
    def job(self) -> Callable[[Any], Any]:
        if self.version != __version__:
            raise SchedulerError(
                f"A worker has rsclass {__version__}, and this is {self.version}. "
                "Install the same version everywhere."
            )
        return pickle.loads(self.content)


class _Task:
    """An object, since Dask would search a list of arguments for keys of its own."""

    def __init__(self, name: str, items: Sequence[Any]) -> None:
        self.name, self.items = name, items

    def __call__(self) -> tuple[list[Any], list[tuple[int, str]]]:
        job = cast(_HeldJob, distributed.get_worker().plugins[self.name]).job
        # Dask's threads already fill the worker's cores.
        with _Relay() as relay, settings.using(threads=1):
            return [job(item) for item in self.items], relay.messages


class _Relay(logging.Handler):
    """Keeps this thread's notes and warnings for the user, who does not see a worker's log."""

    def __enter__(self) -> "_Relay":
        self.messages: list[tuple[int, str]] = []
        self._thread = threading.get_ident()
        logging.getLogger("rsclass").setLevel(logging.INFO)
        logging.getLogger("rsclass").addHandler(self)
        return self

    def __exit__(self, *exception: object) -> None:
        logging.getLogger("rsclass").removeHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.messages.append((record.levelno, record.getMessage()))
