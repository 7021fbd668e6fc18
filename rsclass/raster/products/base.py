"""What the readers of each mission's products, and of STAC items, share."""

import datetime
import math
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote
from xml.etree.ElementTree import ParseError

from rsclass import limits
from rsclass.bands import Band
from rsclass.bands.sensors import SENSORS
from rsclass.errors import ImageError, cause_of
from rsclass.grid import Bounds
from rsclass.raster import vsi
from rsclass.raster.fetching import NO_SIDECARS, Link, Unavailable, fetch

Conversion = tuple[float, float]  # scale and offset

# These see the air or heat, or repeat the others in finer pixels.
_NOT_LAND = ("coastal", "pan", "cirrus", "vapour", "thermal")


@dataclass(frozen=True)
class BandFile:
    link: Link
    band: Band
    conversion: Conversion | None  # None where the metadata gives none
    nodata: float | None = 0  # unless the file declares another
    # The kinds of type that those two hold for. Missions store unsigned counts, so a file of any
    # other type has been converted since.
    kinds: str = "u"
    index: int | None = 1  # None: all that the file has
    is_measured: bool = True

    @property
    def sees_land(self) -> bool:
        return self.is_measured and self.band.colour not in _NOT_LAND


@dataclass(frozen=True)
class Flags:
    """The file that marks cloud and shadow."""

    link: Link
    preset: str
    fill: int


@dataclass(frozen=True)
class Product:
    """One acquisition of one place. None of its rasters has been opened."""

    name: str
    kind: str  # those of one kind and day are mosaicked
    date: datetime.date | None
    bands: list[BandFile]
    metadata: str | None
    flags: Flags | None
    files: tuple[str, ...] = ()  # which no output may replace
    area: Bounds | None = None  # in degrees: the part that the user asked for


def sensor_band(sensor: str, number: str) -> Band:
    return Band(f"{number} {SENSORS[sensor][number.partition('_')[0]][0]}", sensor=sensor)


def beside(path: str, name: str) -> str:
    """The file `name`, which may start with ../, seen from the folder of `path`.

    An address keeps its token, which as a rule opens the whole folder.
    """
    if not vsi.is_virtual(path):
        folder = Path(path).absolute().parent if name.startswith("..") else Path(path).parent
        return os.path.normpath(folder / name)
    if given := re.fullmatch(r"(/vsicurl\?(?:.*&)?url=)([^&]*)(.*)", path):
        return given[1] + quote(beside(unquote(given[2]), name), safe="") + given[3]
    address, mark, token = (path, "", "") if "}/" in path else path.partition("?")
    parts = address.split("/")[:-1]
    for part in name.split("/"):
        parts = parts[:-1] if part == ".." else parts if part == "." else [*parts, part]
    return "/".join(parts) + mark + token


def first_present(paths: Iterable[str]) -> str | None:
    return next(filter(is_present, dict.fromkeys(paths)), None)


def is_present(path: str) -> bool:
    """A server that fails is an error, or the file's units or cloud mask would be lost unseen."""
    if not vsi.is_virtual(path):
        return Path(path).is_file()
    try:
        fetch(Link(path, NO_SIDECARS), vsi.size_of, is_sound=False)
    except (Unavailable, OSError):
        return False
    return True


@contextmanager
def reading_metadata(path: str) -> Iterator[bytes]:
    """The file's content. Whatever goes wrong in making sense of it is blamed on the file."""
    try:
        content = fetch(
            Link(path, NO_SIDECARS), lambda found: vsi.read_bytes(found, limits.MANIFEST_BYTES + 1)
        )
        what = f"or more bytes in {path}"
        limits.require_within(len(content), limits.MANIFEST_BYTES, what, "Download it again.")
        yield content
    except (OSError, ParseError, ValueError, LookupError, ArithmeticError) as error:
        raise ImageError(
            f"Cannot read the product's units from {path} ({cause_of(error)}). Download it again."
        ) from None


def conversion(scale: float, offset: float) -> Conversion:
    if not (0 < scale < math.inf and math.isfinite(offset)):
        raise ValueError(f"it gives a scale of {scale} and an offset of {offset}")
    return scale, offset
