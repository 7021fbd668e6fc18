"""Zip and tar archives, which GDAL reads in place."""

import os
import tarfile
import zlib
from pathlib import Path

from rsclass.credentials import file_name
from rsclass.errors import ImageError
from rsclass.raster import vsi
from rsclass.raster.fetching import Link, fetch

_KINDS = {".zip": "zip", ".tar": "tar", ".tar.gz": "tar", ".tgz": "tar"}

# Or GDAL leaves a file of its own beside a .tar.gz.
os.environ.setdefault("CPL_VSIL_GZIP_WRITE_PROPERTIES", "NO")


def is_archive(path: str) -> bool:
    """A name that already leads into an archive, such as /vsizip/a.zip, is GDAL's to open."""
    is_there = not path.startswith(("/vsizip", "/vsitar", "zip", "tar")) and vsi.is_virtual(path)
    return _kind(path) is not None and (is_there or Path(path).is_file())


def members(archive: str) -> list[str]:
    """The GDAL path of each file in `archive`. An incomplete one might lack just its metadata."""
    is_local = not vsi.is_virtual(archive)
    whole = Path(archive).absolute() if is_local else vsi.gdal_path(archive)
    root = f"/vsi{_kind(archive)}/{{{whole}}}"
    try:
        if is_local and _kind(archive) == "tar":
            with tarfile.open(archive) as tar:
                names = [member.name.removeprefix("./") for member in tar if member.isfile()]
                if any(len(member.pax_headers.get("path", "")) > 100 for member in tar):
                    raise ImageError(f"GDAL cannot read the long names in {archive}. Unpack it.")
                # Python also takes a file that is cut between two members for whole.
                assert tar.fileobj is not None
                tar.fileobj.seek(tar.offset)
                if tar.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                    raise EOFError
        else:
            names = fetch(Link(root), vsi.list_files, is_sound=False)
    except (OSError, EOFError, tarfile.TarError, zlib.error):
        raise ImageError(
            f"The archive {archive} is truncated or damaged. Download it again."
        ) from None
    return [f"{root}/{name}" for name in names if not file_name(name).startswith(".")]


def _kind(path: str) -> str | None:
    name = file_name(path).lower()
    return next((kind for ending, kind in _KINDS.items() if name.endswith(ending)), None)
