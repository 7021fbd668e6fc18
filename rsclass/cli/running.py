"""What every command does around its work: messages, progress, signals and output."""

import json
import logging
import os
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from itertools import islice
from types import FrameType
from typing import Any

import click

from rsclass import settings
from rsclass.cli.sections import printing, section
from rsclass.credentials import redacted
from rsclass.markup import printable

_BAR_AFTER_SECONDS = 0.7
_STATUS_CONTROL_C_EXIT = 0xC000013A - 2**32

_SHARED = (
    click.option(
        "-j",
        "--threads",
        type=click.IntRange(1, 1024),
        metavar="N",
        help="Threads to use.  [default: all cores]",
    ),
    click.option("--json", "as_json", is_flag=True, help="Print one JSON document."),
    click.option(
        "--progress",
        type=click.Choice(["auto", "json", "none"]),
        default="auto",
        show_default=True,
        help="On stderr: a bar if it is a terminal, a line of JSON per step, or nothing.",
    ),
    click.option("-v", "--verbose", count=True, help="Say more."),
    click.option("-q", "--quiet", count=True, help="Drop notes and progress; twice, warnings too."),
)


def running(work: Callable[..., None]) -> Callable[..., None]:
    """Add the shared options to a command, and apply them."""

    @wraps(work)
    def run(
        threads: int | None, as_json: bool, progress: str, verbose: int, quiet: int, **options: Any
    ) -> None:
        context = click.get_current_context()
        context.meta["json"] = as_json
        with (
            _prompt_exit(own_process=context.obj == "process"),
            _messages(logging.INFO + 10 * (quiet - verbose)),
            _progress("none" if quiet and progress == "auto" else progress) as report,
            settings.using(threads=threads, progress=report),
        ):
            work(**options)

    return section("Running", _SHARED)(run)


def show(document: Any, parts: Callable[[Any], Iterable[Any]]) -> None:
    """Print a result: `document` as JSON, or the rich renderables that `parts` makes of it."""
    if click.get_current_context().meta["json"]:
        pieces = json.JSONEncoder(indent=2, allow_nan=False).iterencode(document)
        with printing():
            while text := "".join(islice(pieces, 100_000)):  # the whole could take gigabytes
                click.echo(redacted(text), nl=False)
            click.echo()
        return
    from rich.console import Console

    # In a pipe or a log, a table takes the width that it needs.
    console = Console(width=None if sys.stdout and sys.stdout.isatty() else 4000, highlight=False)
    with printing():
        for index, part in enumerate(parts(document)):
            with console.capture() as capture:
                console.print(part)
            lines = (line.rstrip() for line in redacted(capture.get()).splitlines())
            click.echo("\n".join(["", *lines] if index else lines))


def echo(text: str) -> None:
    with printing():
        click.echo(text)


class _Messages(logging.Handler):
    """Says each thing once, however many scenes it is true of."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        label = "Warning" if record.levelno >= logging.WARNING else "Note"
        if (line := f"{label}: {printable(record.getMessage())}") not in self._said:
            self._said.add(line)
            print(line, file=sys.stderr)


@contextmanager
def _messages(level: int) -> Iterator[None]:
    logger, handler = logging.getLogger("rsclass"), _Messages()
    logger.setLevel(max(level, logging.DEBUG))
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)


@contextmanager
def _progress(style: str) -> Iterator[settings.ProgressCallback | None]:
    if style == "json":
        yield lambda task, done, total: print(
            json.dumps({"task": task, "done": done, "total": total}), file=sys.stderr, flush=True
        )
    elif style == "auto" and sys.stderr.isatty():
        bar = _ProgressBar()
        try:
            yield bar.report
        finally:
            bar.close()
    else:
        yield None


class _ProgressBar:
    """Appears only once the work has lasted a while, and goes when each task ends."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._display: Any = None
        self._task: Any = None

    def report(self, task: str, done: int, total: int) -> None:
        if done >= total:
            self.close()
        elif self._display is not None:
            self._display.update(self._task, description=task, completed=done, total=total)
        elif time.monotonic() - self._started > _BAR_AFTER_SECONDS:
            from rich.console import Console
            from rich.progress import Progress

            self._display = Progress(
                console=Console(stderr=True), transient=True, redirect_stdout=False
            )
            self._task = self._display.add_task(task, completed=done, total=total)
            self._display.start()

    def close(self) -> None:
        if self._display is not None:
            self._display.stop()
            self._display = None


@contextmanager
def _prompt_exit(*, own_process: bool) -> Iterator[None]:
    """On Ctrl-C or SIGTERM, let the staged files go, then die without waiting for any thread."""
    if not own_process:
        yield
        return
    received = signal.SIGINT

    def interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal received
        received = signal.Signals(number)
        raise KeyboardInterrupt

    signal.signal(getattr(signal, "SIGBREAK", signal.SIGTERM), interrupt)  # Windows has Ctrl-Break
    try:
        yield
    except KeyboardInterrupt:
        print("Stopped. No unfinished file is left.", file=sys.stderr, flush=True)
        # Dying of the signal tells a shell loop or Make to stop as well.
        if os.name == "nt":
            os._exit(_STATUS_CONTROL_C_EXIT)
        signal.signal(received, signal.SIG_DFL)
        signal.raise_signal(received)
        os._exit(128 + received)
