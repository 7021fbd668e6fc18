"""Features in a table: points as two columns, or any geometry as WKT or GeoJSON."""

import re
from pathlib import Path

import numpy as np
import shapely
from rasterio.crs import CRS
from rasterio.env import Env

from rsclass.credentials import file_name
from rsclass.errors import LabelError, listed
from rsclass.tables import BLANKS, Table, read_table
from rsclass.vectors.layer import LONGITUDE_LATITUDE, FeatureNames, Layer

_GEOMETRY = ("wkt", ".geo", "geometry", "geom", "the_geom", "wkt_geom", "sample_geom")


def geometry_columns(table: Table) -> tuple[int, ...]:
    """The position of the column of geometries, or those of x and y, or none."""
    named = [position for name in _GEOMETRY if (position := table.find(name)) is not None]
    # Such a column may only say "points", or be empty.
    filled = [p for p in named if any(re.search(r"[(\[]\s*-?\d", row[p]) for row in table.rows)]
    return tuple(filled[:1]) or table.coordinate_columns() or tuple(named[:1])


def read_delimited(path: str, sheet: str | None = None) -> Layer:
    table = read_table(path, sheet)
    columns = geometry_columns(table)
    if not columns:
        raise LabelError(
            f"{path} has no geometry: its columns are {listed(table.header)}. "
            "Name two of them X and Y (or longitude and latitude), or one WKT."
        )
    geometries = (
        _parse_geometries(table, *columns) if len(columns) == 1 else _points(table, *columns)
    )
    projection = Path(path).with_suffix(".prj")
    files = [path]
    crs = _stated_crs(table, columns[0])
    if projection.is_file():
        crs, files = _read_projection(projection), [path, str(projection)]
    attributes = {
        heading: np.array(table.column(heading), object)
        for position, heading in enumerate(table.header)
        if heading and position not in columns
    }
    features = FeatureNames(path, "line", np.array(table.lines))
    return Layer(Path(file_name(path)).stem, features, geometries, crs, attributes, files)


def _points(table: Table, x: int, y: int) -> np.ndarray:
    xs, ys = table.numbers(x, blanks=True), table.numbers(y, blanks=True)
    points = np.full(len(xs), None)
    known = np.isfinite(xs) & np.isfinite(ys)
    points[known] = shapely.points(xs[known], ys[known])
    return points


def _stated_crs(table: Table, column: int) -> CRS | None:
    """Collect Earth has a column for it, and Earth Engine a member of the geometry."""
    position = table.find("location_srs")
    cells = table.column(column if position is None else position)
    codes = {code for cell in cells for code in re.findall(r"(?i)EPSG:+(\d+)", cell)}
    if not codes:
        in_degrees = re.search(r"lon|lng|\.geo", table.header[column].lower())
        return LONGITUDE_LATITUDE if in_degrees else None
    code, *others = sorted(codes)
    if others:
        raise LabelError(
            f"The rows of {table.path} differ in CRS: EPSG {listed(sorted(codes))}. "
            "Save each CRS's rows as a file of their own."
        )
    try:
        with Env():
            return CRS.from_epsg(code)
    except ValueError as error:
        raise LabelError(f"{table.path} names the unknown CRS EPSG:{code}. Correct it.") from error


def _parse_geometries(table: Table, column: int) -> np.ndarray:
    cells = np.array([None if cell in BLANKS else cell for cell in table.column(column)], object)
    is_json = next(filter(None, cells), "").startswith("{")
    with np.errstate(all="ignore"):
        try:
            if is_json:
                geometries = shapely.from_geojson(cells, on_invalid="ignore")
            else:
                geometries = shapely.from_wkt(cells, on_invalid="fix")
        except NotImplementedError as error:
            raise LabelError(f"{table.path} holds curves. Save it as a GeoPackage.") from error
    for line, cell, geometry in zip(table.lines, cells, geometries, strict=True):
        if cell is not None and geometry is None:
            start = re.sub(r"(?s)(?<=.{40}).+", "...", cell)
            raise LabelError(
                f"{table.path}, line {line}: '{start}' is not a whole geometry. "
                "A spreadsheet may have cut it short; export it again."
            )
    return shapely.force_2d(geometries)


def _read_projection(path: Path) -> CRS:
    try:
        with Env():
            return CRS.from_wkt(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise LabelError(f"{path} does not hold a CRS as WKT. Mend or remove it.") from error
