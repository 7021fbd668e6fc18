"""Wait for long compiled work in a way that Ctrl-C can end."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from typing import TypeVar

Result = TypeVar("Result")


def interruptibly(work: Callable[[], Result]) -> Result:
    """A library's compiled loop ignores Ctrl-C, but a thread that only waits for it does not."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=copy_context().run, args=[run], daemon=True).start()
    return result_of(outcome)


def result_of(future: Future[Result]) -> Result:
    """On Windows, Ctrl-C is noticed only between waits."""
    while not future.done():
        with suppress(TimeoutError):
            future.exception(timeout=0.1)
    return future.result()
