"""GDAL's own programs."""

import shutil

from benchmarks.peers import Job, Peer
from benchmarks.process import Command, run


def version() -> str | None:
    installed = shutil.which("gdalinfo") and shutil.which("gdal_sieve.py")
    return run(["gdalinfo", "--version"]).split()[1].rstrip(",") if installed else None


def prepare(job: Job) -> Command:
    if job.task == "polygons":
        # Or it would wait for the disk after each polygon. The count is for the agreement.
        quick = "OGR_SQLITE_SYNCHRONOUS=OFF OGR_SQLITE_JOURNAL=OFF"
        line = f'{quick} gdal_polygonize.py -q "$0" "$1" && ogrinfo -so -al "$1" | grep Count'
        return ["sh", "-c", line, job.images[0], job.output]
    return ["gdal_sieve.py", "-q", "-4", "-st", *job.options["--sieve"], job.images[0], job.output]


GDAL = Peer("GDAL", version, prepare)
