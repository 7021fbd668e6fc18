"""Run many independent fits on the threads that the settings allow."""

import logging
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import copy_context
from typing import TypeVar

from threadpoolctl import threadpool_limits

from rsclass import settings
from rsclass.waiting import result_of

Job = TypeVar("Job")
Result = TypeVar("Result")


class _Shared:
    """A change to the whole process, which lasts until the last thread inside it has left."""

    def __init__(self, change: Callable[[ExitStack], None]) -> None:
        self._change, self._lock, self._users, self._undo = change, threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._change(self._undo)
            self._users += 1

    def __exit__(self, *failure: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


@_Shared
def fitting(undo: ExitStack) -> None:
    """Hide the libraries' warnings, since a limit on epochs is a setting here, and give BLAS one
    thread, since more only spin on matrices this small."""
    # Recorded, because the library's own threads reset the filters.
    undo.enter_context(warnings.catch_warnings(record=True, action="ignore"))
    undo.enter_context(threadpool_limits(1, "blas"))


@_Shared
def hushed(undo: ExitStack) -> None:
    """Drop our notes and warnings, for work that is not the user's final model."""
    logger = logging.getLogger("rsclass")
    undo.callback(logger.setLevel, logger.level)
    logger.setLevel(logging.ERROR)


def run_trials(work: Callable[[Job], Result], jobs: Sequence[Job], task: str) -> list[Result]:
    """The results in the order of `jobs`. No result may depend on its number of threads.

    A job has one thread, but those of the last wave share out the threads that would be idle.
    """
    outer = settings.current()
    last_wave = len(jobs) % outer.workers

    def run(number: int) -> Result:
        is_last = number >= len(jobs) - last_wave
        with settings.using(
            threads=-(-outer.workers // last_wave) if is_last else 1, progress=None
        ):
            return work(jobs[number])

    results: list[Result] = []
    pool = ThreadPoolExecutor(outer.workers)
    with fitting, hushed:
        try:
            outer.report(task, 0, len(jobs))
            # Only the main thread must stay free, to notice Ctrl-C.
            if outer.workers == 1 and threading.current_thread() is not threading.main_thread():
                done = map(run, range(len(jobs)))
            else:
                futures = [pool.submit(copy_context().run, run, at) for at in range(len(jobs))]
                done = map(result_of, futures)
            for result in done:
                results.append(result)
                outer.report(task, len(results), len(jobs))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
    return results
