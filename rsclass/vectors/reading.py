"""From a vector file's name to its layers."""

import json
import logging
import os
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import ParseError, fromstring

import numpy as np
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from rasterio.crs import CRS

from rsclass import limits
from rsclass.errors import LabelError, listed, suggest
from rsclass.legend import name_key
from rsclass.staging import PathLike
from rsclass.tables import is_table
from rsclass.tables.sheets import gdal_path, not_utf8, undeclared_encoding
from rsclass.vectors.delimited import read_delimited
from rsclass.vectors.envi import is_regions, read_regions
from rsclass.vectors.layer import FeatureNames, Layer

log = logging.getLogger(__name__)

_SUFFIXES = (".shp", ".gpkg", ".geojson", ".json", ".geojsonl", ".kml", ".gml", ".fgb", ".gpx")
_BUNDLES = (".zip", ".scp", ".scpx")  # of other files; the last two are SCP's training input
_ARCHIVES = (*_BUNDLES, ".kmz", ".shz")
_SHAPEFILE_PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg")
# GDAL gives every KML layer these columns, which say how to draw it.
_KML_DISPLAY = "timestamp begin end altitudeMode tessellate extrude visibility drawOrder icon"


@dataclass(frozen=True)
class _Entry:
    """A layer that has not been read yet."""

    dataset: str  # as GDAL opens it
    name: str


def is_vector(path: PathLike) -> bool:
    """Whether the name is that of a vector file, sound or not, or GDAL finds features in it."""
    file, layer = split_layer(path)
    if layer or is_table(file) or Path(file).suffix.lower() in _SUFFIXES + _ARCHIVES:
        return True
    return is_regions(Path(file)) or has_layers(file)


def has_layers(file: str) -> bool:
    try:
        return os.path.exists(_on_disk(file)) and bool(_entries(file))  # noqa: PTH110
    except LabelError:
        return False


def split_layer(path: PathLike) -> tuple[str, str | None]:
    """The file and the layer in QGIS's spelling, `file.gpkg|layername=roads`."""
    name = os.fspath(path)
    file, _, layer = name.partition("|layername=")
    if "|" in layer or ("|" in file and not os.path.lexists(file)):
        raise LabelError(
            f"{name} has a filter or an option of QGIS, and only |layername= is read. "
            "Export the layer to a file of its own."
        )
    return file, layer or None


def read_layers(
    path: PathLike, layer: str | None = None, *, every: bool = False, remedy: str = ""
) -> list[Layer]:
    """The layer named, or the only one, or with `every` all of them.

    `remedy` adds the caller's own ways to choose among several.
    """
    file, named = split_layer(path)
    layer = named or layer
    files = _files_of(file)
    if is_table(file):
        return [read_delimited(file, layer)]
    if is_regions(Path(file)):
        with _explained(file):
            return [read_regions(file)]
    entries = _entries(file)
    names = [entry.name for entry in entries]
    if not entries:
        raise LabelError(f"{file} holds no layer of points or polygons. Check the name.")
    if layer is not None:
        entries = [entry for entry in entries if entry.name == layer] or [
            entry for entry in entries if name_key(entry.name) == name_key(layer)
        ]
        if not entries:
            raise LabelError(f"{file} has no layer '{layer}'. {suggest(layer, names)}")
    if len(entries) > 1 and not every:
        raise LabelError(
            f"{file} has {len(entries)} layers: {listed(entry.name for entry in entries)}. "
            f"Choose one as '{file}|layername=NAME'{remedy}."
        )
    layers = [
        _read(entry, f"layer {entry.name} of {file}" if names[1:] else file, files)
        for entry in entries
    ]
    if file.lower().endswith(".scpx"):
        _add_macroclasses(file, layers[0].attributes)
    return layers


def _add_macroclasses(file: str, attributes: dict[str, np.ndarray]) -> None:
    """SCP 8 keeps the classes' names and colours beside their polygons."""
    with _explained(file), zipfile.ZipFile(file) as archive:
        for member in (name for name in archive.namelist() if name.endswith("macroclasses.xml")):
            known = {e.get("id"): e.attrib for e in fromstring(archive.read(member))}
            rows = [known.get(str(i), {}) for i in attributes.get("macroclass_id", ())]
            for heading, key in (("macroclass_name", "name"), ("colour", "color")) if rows else ():
                attributes[heading] = np.array([row.get(key) for row in rows], object)


def _on_disk(file: str) -> Path:
    """The file itself, or the archive that a /vsizip/ path leads into."""
    if not file.startswith("/vsizip/"):
        return Path(file)
    inner = Path(file.removeprefix("/vsizip/"))
    return next((part for part in (inner, *inner.parents) if part.is_file()), inner)


def _files_of(file: str) -> list[str]:
    """The files that make up a data set, once it is known to exist and to be within the limit."""
    path = _on_disk(file)
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name too long)
        raise LabelError(f"{file} does not exist. Check the name.")
    parts = [path]
    with _explained(file):
        if path.is_dir():
            parts += [part for part in path.iterdir() if part.is_file()]
        elif path.suffix.lower() in _SHAPEFILE_PARTS:
            endings = (case for part in _SHAPEFILE_PARTS for case in (part, part.upper()))
            found = {
                e.lower(): path.with_suffix(e) for e in endings if path.with_suffix(e).exists()
            }
            _check_shapefile(file, found)
            parts = list(found.values())
        size = sum(part.stat().st_size for part in parts)
        if path.suffix.lower() in _ARCHIVES:
            with zipfile.ZipFile(path) as archive:
                size = max(size, sum(member.file_size for member in archive.infolist()))
    remedy = "Keep only the features that lie on the image."
    limits.require_within(size, limits.VECTOR_BYTES, f"bytes of data in {file}", remedy)
    return [str(part) for part in parts]


def _check_shapefile(file: str, parts: dict[str, Path]) -> None:
    if missing := [ending for ending in (".shp", ".shx") if ending not in parts]:
        raise LabelError(f"{file} has no {missing[0]} file beside it. Copy all of its files.")
    # GDAL reads the missing end of a shapefile as features without geometry.
    with parts[".shp"].open("rb") as stream:
        promised = 2 * int.from_bytes(stream.read(28)[24:], "big")
    if parts[".shp"].stat().st_size < promised:
        raise LabelError(f"{file} is truncated. Export it again.")


def _entries(file: str) -> list[_Entry]:
    with _explained(file):
        datasets = [file if file.startswith("/vsizip/") else gdal_path(file)]
        if Path(file).suffix.lower() in _BUNDLES:
            with zipfile.ZipFile(_on_disk(file)) as archive:
                members = [name for name in archive.namelist() if _is_dataset(name)]
            datasets = [
                f"/vsizip/{{{_on_disk(file).absolute()}}}/{name}" for name in sorted(members)
            ]
        return [
            _Entry(dataset, name)
            for dataset in datasets
            for name, geometry_type in pyogrio.list_layers(dataset)
            if geometry_type is not None
        ]


def _is_dataset(member: str) -> bool:
    path = PurePosixPath(member)
    # macOS adds a "._name" twin of each file to an archive.
    return path.suffix.lower() in _SUFFIXES and not path.name.startswith("._")


def _read(entry: _Entry, source: str, files: list[str]) -> Layer:
    with _explained(source):
        about = pyogrio.read_info(entry.dataset, layer=entry.name)
        header, ids, shapes, columns = pyogrio.raw.read(
            entry.dataset,
            layer=entry.name,
            force_2d=True,
            return_fids=True,
            encoding=undeclared_encoding(about),
        )
        crs = CRS.from_user_input(header["crs"]) if header["crs"] else None
        geometries, attributes = _parsed(shapes), dict(zip(header["fields"], columns, strict=True))
        if inexact := [
            name
            for name, kind in zip(header["fields"], header["dtypes"], strict=True)
            if kind.startswith(("int", "bool", "list")) and attributes[name].dtype.kind in "fO"
        ]:
            attributes |= _exact_columns(entry, inexact, undeclared_encoding(about))
    if len(geometries) < about["features"]:
        raise LabelError(
            f"{source} is truncated: {len(geometries):,} of its {about['features']:,} features can "
            "be read. Export it again."
        )
    if about["driver"] == "GeoJSON" and "geometry" not in header["fields"]:
        _check_geojson(entry.dataset, len(geometries), source)
    if crs is not None and not (crs.is_geographic or crs.is_projected):
        crs = None  # GeoPackage's way to say that there is none
    if "KML" in about["driver"]:
        attributes = _kml_attributes(attributes)
    numbers = ids if about["driver"] == "GPKG" else np.arange(1, len(ids) + 1)
    features = FeatureNames(source, "feature", numbers)
    return Layer(entry.name, features, geometries, crs, attributes, files)


def _exact_columns(entry: _Entry, names: list[str], encoding: str | None) -> dict[str, np.ndarray]:
    """Beside a null, NumPy makes floats of whole numbers, and rounds long ids into one another."""
    from arro3.core import Table

    options = {"columns": names, "read_geometry": False, "encoding": encoding}
    with pyogrio.raw.open_arrow(entry.dataset, layer=entry.name, **options) as (_, stream):
        table = Table.from_arrow(stream)
    return {
        name: np.array(
            [
                json.dumps(v, ensure_ascii=False) if isinstance(v, list) else v
                for v in table[name].to_pylist()
            ],
            object,
        )
        for name in names
    }


def _parsed(shapes: np.ndarray) -> np.ndarray:
    """From WKB, which is freed on the way: pyogrio holds the array until garbage is collected."""
    geometries = np.empty_like(shapes)
    for start in range(0, len(shapes), 1024):
        rows = slice(start, start + 1024)
        geometries[rows], shapes[rows] = shapely.from_wkb(shapes[rows], on_invalid="fix"), None
    return geometries


def _kml_attributes(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    kept = {name: values for name, values in columns.items() if name not in _KML_DISPLAY.split()}
    # Recent GDAL puts each placemark's XML id first, and calls the user's own id column "id2".
    if next(iter(kept), None) == "id":
        del kept["id"]
        kept = {"id" if name == "id2" else name: values for name, values in kept.items()}
    return kept


def _check_geojson(dataset: str, features: int, source: str) -> None:
    """GDAL passes over a feature whose "type" is not exactly "Feature", without a word."""
    if Path(dataset).is_file():
        written = len(re.findall(rb'"geometry"\s*:', Path(dataset).read_bytes()))
        if written > features:
            log.warning(
                f"{source} has {written:,} geometries, but only {features:,} are read. "
                'Check that each feature has "type": "Feature".'
            )


@contextmanager
def _explained(source: str) -> Iterator[None]:
    """Turn the libraries' failures into one message, and their warnings into debugging lines."""
    with warnings.catch_warnings(record=True) as remarks:
        warnings.simplefilter("always")
        try:
            yield
        except UnicodeError as error:
            raise not_utf8(source) from error
        except (
            DataSourceError,
            DataLayerError,
            zipfile.BadZipFile,
            NotImplementedError,
            OSError,
            ParseError,
            ValueError,
        ) as error:
            cause = str(error).partition("; It might help")[0].strip().rstrip(".")
            raise LabelError(
                f"{source} cannot be read as points or polygons: {cause}. Export it again."
            ) from error
    for remark in remarks:
        log.debug(f"{source}: {remark.message}")
