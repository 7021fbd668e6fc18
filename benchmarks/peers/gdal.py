"""GDAL's own programs."""

import shutil

from benchmarks.peers import Job, Peer
from benchmarks.process import Command, run


def version() -> str | None:
    installed = shutil.which("gdalinfo") and shutil.which("gdal_sieve.py")
    return run(["gdalinfo", "--version"]).split()[1].rstrip(",") if installed else None


def prepare(job: Job) -> Command:
    return ["gdal_sieve.py", "-q", "-4", "-st", *job.options["--sieve"], job.images[0], job.output]


GDAL = Peer("GDAL", version, prepare)
