"""The files on this disk that reading an input reaches, which no output may replace."""

import html
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

# GDAL's names wrap a path: /vsizip/a.zip/b.tif, zip://a.zip!b.tif, NETCDF:"a.nc":red, a.gpkg|layer.
_PATH_START = re.compile(r"""vsi\w+[/\\]|:/{0,3}|["{,=>]""")
_PATH_END = re.compile(r"""[/\\!:"},|?&<]|$""")
_LONGEST_PATH = 4096
_VRT_ROOT = re.compile(rb"<((OGR)?VRTData|GDALTileIndexDataset)")
_VRT_SOURCE = re.compile(
    r"<(SourceFilename|SourceDataset|SrcDataSource|IndexDataset)\b([^>]*)>([^<]+)", re.I
)
_TILE_INDEX = re.compile(r"^GTI:|\.gti\.(gpkg|fgb|parquet)$", re.I)
_RELATIVE_TO_VRT = re.compile(r"""relativeToVRT\s*=\s*["'](?!0|no|false|off)""", re.I)


def files_behind(names: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Each named file, the archive or container around it, and at any depth the sources of VRTs
    and of GDAL's tile indexes."""
    found: dict[tuple[str, str, bool], Path] = {}
    waiting = [(os.fspath(name), Path()) for name in names]
    asked = set(waiting)
    while waiting:
        name, folder = waiting.pop()
        is_index = bool(_TILE_INDEX.search(name))
        for path in _files_in_name(name, folder):
            # A VRT that is linked into two folders may have sources in both.
            key = os.path.realpath(path.parent), path.name, is_index
            if found.setdefault(key, path) is path:
                sources = set(_indexed_tiles(path) if is_index else _vrt_sources(path)) - asked
                asked |= sources
                waiting += sources
    return list(found.values())


def _files_in_name(name: str, folder: Path) -> Iterator[Path]:
    if os.path.isfile(folder / name):  # noqa: PTH113 (Path.is_file raises on a name too long)
        yield folder / name
        return
    for text in {name, unquote(name)}:
        ends = [found.start() for found in _PATH_END.finditer(text)]
        starts = {0}
        for found in _PATH_START.finditer(text):
            # Any of the slashes in zip:///data/a.zip may begin the path.
            starts.update(range(found.start() + len(found[0].rstrip("/\\")), found.end() + 1))
        for start in starts:
            paths = (folder / text[start:end] for end in ends if 0 < end - start < _LONGEST_PATH)
            yield from filter(os.path.isfile, paths)


def _vrt_sources(path: Path) -> Iterator[tuple[str, Path]]:
    """Each source, with the folder that it starts from. GDAL's own list omits many."""
    with suppress(OSError), path.open("rb") as file:
        if _VRT_ROOT.search(head := file.read(1024)):
            text = (head + file.read()).decode(errors="surrogateescape")
            for tag, attributes, name in _VRT_SOURCE.findall(text):
                source = html.unescape(name).strip()
                if tag == "IndexDataset":
                    yield from ((f"GTI:{source}", folder) for folder in (path.parent, Path()))
                is_relative = _RELATIVE_TO_VRT.search(attributes)
                for folder in (path.parent, path.resolve().parent) if is_relative else (Path(),):
                    yield source, folder


def _indexed_tiles(path: Path) -> Iterator[tuple[str, Path]]:
    """Any column of text may be the one that names them."""
    import pyogrio.errors
    import pyogrio.raw

    with suppress(pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError):
        for layer, _ in pyogrio.list_layers(path):
            for column in pyogrio.raw.read(path, layer, read_geometry=False)[3]:
                for name in {cell for cell in column if isinstance(cell, str)}:
                    yield from ((name, folder) for folder in (path.parent, Path()))
