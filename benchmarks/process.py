"""Run whole processes and measure them."""

import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

Command = Sequence[str | Path]

RETRIES = 2
SECONDS_PER_RUN = 0.8  # repeats stop once they have taken this for each run allowed
DISK_BYTES_PER_SECOND = 5e6  # a run that read more did not find its files in the page cache


class CommandFailed(Exception):
    pass


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_mb: float
    runs: int
    stdout: str


def run(command: Command, **variables: str) -> str:
    """Run a command with extra environment variables, and return what it printed."""
    environment = os.environ | variables
    # Without cached bytecode, imports take three times as long as they do for a user.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        words, said = " ".join(map(str, command)), (done.stdout + done.stderr)[-1000:]
        raise CommandFailed(f"exit status {done.returncode} from {words}\n{said}")
    return done.stdout


def measure(
    command: Command,
    reset: Callable[[], None],
    inputs: Sequence[Path] = (),
    cache: Path | None = None,
    runs: int = 3,
    **variables: str,
) -> Timing:
    """The best time and the worst peak memory of a few runs, or of one if it is slow.

    A run does not count if it added to the `cache` of kernels, or waited for the disk.
    """
    times: list[float] = []
    peaks: list[float] = []
    spoiled = 0
    stopwatch = [sys.executable, "-I", "-S", str(Path(__file__).with_name("stopwatch.py"))]
    while len(times) < runs and sum(times) < runs * SECONDS_PER_RUN:
        reset()
        if not times:
            _load_into_page_cache(inputs)
        kernels = _listing(cache)
        with TemporaryDirectory() as folder:
            report = Path(folder, "report")
            stdout = run([*stopwatch, report, *command], **variables)
            seconds, peak, from_disk = map(float, report.read_text().split())
        if from_disk > seconds * DISK_BYTES_PER_SECOND or _listing(cache) != kernels:
            spoiled += 1
            fate = "run again" if spoiled <= RETRIES else "counted nonetheless"
            note = f"compiled, or read {from_disk / 1e6:.0f} MB from disk, in {seconds:.1f} s"
            print(f"  {note}: {fate}", file=sys.stderr)
            if spoiled <= RETRIES:
                continue
        times.append(seconds)
        peaks.append(peak / 1e6)
    return Timing(round(min(times), 3), round(max(peaks)), len(times), stdout)


def _listing(folder: Path | None) -> set[Path]:
    return set(folder.rglob("*")) if folder else set()


def _load_into_page_cache(paths: Sequence[Path]) -> None:
    buffer = bytearray(1 << 20)
    for path in paths:
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass
