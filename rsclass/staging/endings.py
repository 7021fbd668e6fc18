"""An output's name must not promise another format than it holds."""

import os
from pathlib import PurePath

from rsclass.errors import OutputError

_FORMATS = {
    "CSV": (".csv",),
    "GeoTIFF": (".tif", ".tiff"),
    "HTML": (".html", ".htm"),
    "JSON": (".json", ".geojson"),
    "PNG": (".png",),
}
# An ending that names no format, such as a Makefile's .part, promises nothing.
_PROMISES = frozenset(
    ".csv .docx .geojson .gpkg .htm .html .img .jp2 .jpeg .jpg .json .nc .pdf .png .qml .rsc "
    ".shp .svg .tif .tiff .vrt .xls .xlsx".split()
)


def usual_ending(file_format: str) -> str:
    return _FORMATS[file_format][0]


def require_ending(path: str | os.PathLike[str], file_format: str) -> None:
    path = PurePath(path)
    if path.suffix.lower() in _PROMISES.difference(_FORMATS[file_format]):
        remedy = f"Give it a name that ends in {usual_ending(file_format)}"
        raise OutputError(f"{path.name} would be {file_format}. {remedy}.")
