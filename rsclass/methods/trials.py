"""Run many independent fits on the threads that the settings allow."""

import logging
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from typing import TypeVar

from threadpoolctl import threadpool_limits

from rsclass import settings
from rsclass.waiting import result_of

Job = TypeVar("Job")
Result = TypeVar("Result")


class _Fitting:
    """While any fit runs, the libraries' warnings are hidden and BLAS has one thread.

    A limit on epochs is a setting here, and BLAS threads only spin on matrices this small. Both
    belong to the process, so fits side by side share one change of them.
    """

    def __init__(self) -> None:
        self._lock, self._fits, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._fits:
                # Recorded, because the library's own threads reset the filters.
                self._undo.enter_context(warnings.catch_warnings(record=True, action="ignore"))
                self._undo.enter_context(threadpool_limits(1, "blas"))
            self._fits += 1

    def __exit__(self, *failure: object) -> None:
        with self._lock:
            self._fits -= 1
            if not self._fits:
                self._undo.close()


fitting = _Fitting()


def run_trials(work: Callable[[Job], Result], jobs: Sequence[Job], task: str) -> list[Result]:
    """The results in the order of `jobs`. Each job has one thread, so none depends on the count."""
    outer = settings.current()

    def alone(job: Job) -> Result:
        with settings.using(threads=1, progress=None):
            return work(job)

    results: list[Result] = []
    pool = ThreadPoolExecutor(outer.workers)
    with fitting, hushed("rsclass"):
        try:
            outer.report(task, 0, len(jobs))
            for future in [pool.submit(copy_context().run, alone, job) for job in jobs]:
                results.append(result_of(future))
                outer.report(task, len(results), len(jobs))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
    return results


@contextmanager
def hushed(name: str) -> Iterator[None]:
    """Drop a logger's notes and warnings, for work that is not the user's final model."""
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
