"""Write a layer in the format that its file's name asks for."""

import logging
import shutil
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from rasterio.crs import CRS

from rsclass.errors import OutputError, listed
from rsclass.staging import PathLike
from rsclass.tables import guarded

log = logging.getLogger(__name__)

GEOMETRY = "geometry"  # the key of the WKB among a batch's columns

# Where GDAL has several drivers for an ending, these do not hold the whole layer in memory.
_DRIVERS = {".json": "GeoJSON", ".kml": "KML", ".gml": "GML", ".gdb": "OpenFileGDB"}
_DATASET_OPTIONS = {"GPKG": {"VERSION": "1.2"}}  # older QGIS complains of later ones
_LAYER_OPTIONS = {
    "CSV": {"GEOMETRY": "AS_WKT"},
    "ESRI Shapefile": {"ENCODING": "UTF-8", "2GB_LIMIT": "YES"},
    "FlatGeobuf": {"SPATIAL_INDEX": "NO"},  # which is built in memory
}
_KINDS = shapely.GeometryType
_WITHOUT_GEOMETRY = ("XLSX", "ODS")
# A GeoPackage's spatial index is built at the end, in this much memory and then on disk. Built in a
# thread, it would fall behind the features, and its queue would grow with them.
_INDEX = {"OGR_GPKG_MAX_RAM_USAGE_RTREE": 80 << 20, "OGR_GPKG_ALLOW_THREADED_RTREE": False}


def vector_driver(path: PathLike) -> str:
    """Call it before the work, to refuse a name that is no vector format's."""
    try:
        driver = _DRIVERS.get(Path(path).suffix.lower()) or pyogrio.detect_write_driver(str(path))
    except ValueError:
        driver = None
    if driver is None or driver in _WITHOUT_GEOMETRY:
        raise OutputError(
            f"The ending of {path} is not that of a vector format. "
            "End it in .gpkg, .shp, .geojson, .fgb or .kml."
        )
    return driver


def unused_name(name: str, taken: Iterable[str]) -> str:
    """`name` for a column, with a number after it if need be. Formats ignore letter case."""
    keys = {other.casefold() for other in taken}
    names = chain([name], (f"{name}_{number}" for number in count(2)))
    return next(name for name in names if name.casefold() not in keys)


def write_layer(
    path: Path,
    columns: Mapping[str, np.ndarray],
    geometries: np.ndarray | None = None,
    crs: CRS | None = None,
    name: str | None = None,
) -> None:
    """A masked cell, None or NaN is a null. The layer's `name` is by default the file's."""
    headings = list(_as_text(path, np.array(list(columns), object)))
    cells, masks = _cells_and_masks(path, columns)
    with _writing(path, crs, columns) as options:
        options["layer"] = name or path.stem
        if geometries is not None:
            kinds = set(shapely.get_type_id(geometries).tolist()) - {_KINDS.MISSING}
            several = kinds <= {_KINDS.POLYGON, _KINDS.MULTIPOLYGON} and kinds != {_KINDS.POLYGON}
            names = {(_KINDS.POLYGON,): "Polygon", (_KINDS.POINT,): "Point"}
            single = names.get(tuple(kinds), "Unknown")
            options["geometry_type"] = "MultiPolygon" if several else single
            options["promote_to_multi"] = several
        wkb = None if geometries is None else shapely.to_wkb(geometries)
        pyogrio.raw.write(str(path), wkb, cells, headings, masks, **options)


def write_workbook(path: Path, columns: Mapping[str, np.ndarray], sheet: str) -> None:
    """For Excel, which reads a CSV's accents and decimals by the computer's language."""
    cells, masks = _cells_and_masks(path, columns)
    # GDAL takes the first ".xlsx" in a path for the archive, and a staged file's folder has one.
    with TemporaryDirectory() as folder:
        book = Path(folder, "book.xlsx")
        try:
            pyogrio.raw.write(str(book), None, cells, list(columns), masks, layer=sheet)
        except (DataSourceError, DataLayerError) as error:
            raise OutputError(f"Cannot write {path.name}: {error}. Write a .csv.") from error
        shutil.copyfile(book, path)


def stream_polygons(
    path: Path, batches: Iterable[Mapping[str, Any]], types: Mapping[str, str], crs: CRS | None
) -> None:
    """Polygons that come in batches of columns. `types` are Arrow's, such as "int32"."""
    from arro3.core import Array, DataType, Field, RecordBatch, RecordBatchReader, Schema

    kinds = {name: getattr(DataType, kind)() for name, kind in types.items()}
    schema = Schema([Field(name, kind) for name, kind in kinds.items()])
    failures: list[BaseException] = []

    def convert(batch: Mapping[str, Any]) -> RecordBatch:
        columns = [Array(_as_text(path, batch[name]), kinds[name]) for name in kinds]
        return RecordBatch(columns, schema=schema)

    def converted() -> Iterator[RecordBatch]:
        try:
            yield from map(convert, batches)
        except BaseException as failure:
            failures.append(failure)  # GDAL would hand on only its text
            raise

    with _writing(path, crs, types) as options:
        try:
            reader = RecordBatchReader.from_batches(schema, converted())
            pyogrio.raw.write_arrow(
                reader, str(path), geometry_name=GEOMETRY, geometry_type="Polygon", **options
            )
        except RuntimeError:
            if failures:
                raise failures[0] from None
            raise


def _cells_and_masks(path: Path, columns: Mapping[str, np.ndarray]) -> tuple[list[Any], list[Any]]:
    typed = list(map(_typed, columns.values()))
    cells = [_as_text(path, np.ma.getdata(values)) for values in typed]
    return cells, list(map(np.ma.getmaskarray, typed))


def _typed(values: np.ndarray) -> np.ndarray:
    """Whole numbers among None, which pyogrio would write as text."""
    if values.dtype != object or not isinstance(
        next((v for v in values if v is not None), None), int
    ):
        return values
    known = np.not_equal(values, np.array(None))
    return np.ma.array(np.where(known, values, False).tolist(), mask=~known)


def _as_text(path: Path, cells: Any) -> Any:
    """In a CSV, text must not become a spreadsheet's formula."""
    is_text = isinstance(cells, np.ndarray) and cells.dtype == object
    is_csv = path.suffix.lower() == ".csv"
    return np.frompyfunc(guarded, 1, 1)(cells) if is_text and is_csv else cells


@contextmanager
def _writing(path: Path, crs: CRS | None, columns: Collection[str]) -> Iterator[dict[str, Any]]:
    driver = vector_driver(path)
    layer_options = _LAYER_OPTIONS.get(driver, {})
    if driver == "GPKG":  # the user's layer may have columns of these names
        names = {"FID": "fid", "GEOMETRY_NAME": "geom"}
        layer_options = {option: unused_name(name, columns) for option, name in names.items()}
    elif driver == "GeoJSON" and crs and not crs.to_authority():
        layer_options = {"RFC7946": "YES"}  # in degrees, since it can only name a CRS by its code
    pyogrio.set_gdal_config_options(_INDEX)
    with warnings.catch_warnings(record=True) as remarks:
        warnings.simplefilter("always")
        try:
            yield {
                "driver": driver,
                "layer": path.stem,
                "crs": crs.to_wkt() if crs else None,
                "dataset_options": _DATASET_OPTIONS.get(driver),
                "layer_options": layer_options,
            }
        except (DataSourceError, DataLayerError) as error:
            remedy = "Check that the disk has space" if driver == "GPKG" else "Write a .gpkg"
            cause = str(error).replace(str(path), path.name).rstrip(". ")
            raise OutputError(f"Cannot write {path.name}: {cause}. {remedy}.") from error
    for remark in remarks:
        log.debug(f"{path.name}: {remark.message}")
    if driver == "ESRI Shapefile" and (cut := [c for c in columns if len(c.encode()) > 10]):
        log.warning(
            f"A shapefile cuts names to 10 letters, as in {path.name}: {listed(cut, 5)}. "
            "Write a .gpkg to keep them."
        )
