"""The class names and colours of another program's raster, from the file or those beside it."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, fromstring

import rasterio.shutil
from rasterio.io import MemoryFile

from rsclass.gdal_errors import GDAL_ERRORS
from rsclass.legend.colours import hex_colour
from rsclass.raster.file import Raster
from rsclass.schemes.styles import (
    Categories,
    attribute_categories,
    category,
    read_colour_table,
    read_qgis_style,
)
from rsclass.tables import Table, read_table

# What GDAL's usage codes say that a column of an attribute table holds.
_USAGES = {"2": "class name", "3": "value", "5": "value", "6": "red", "7": "green", "8": "blue"}


def read_categories(raster: Raster) -> tuple[Categories, list[str]]:
    """By pixel value, and the files beside the raster that were read."""
    path = raster.full_path
    sources, files = _known_to_gdal(path), []
    for sidecar, read in (
        (Path(path).with_suffix(".clr"), read_colour_table),
        (Path(f"{path}.vat.dbf"), lambda file: attribute_categories(read_table(file))),
        (Path(f"{path}.qml"), lambda file: read_qgis_style(file)[1]),
        (Path(path).with_suffix(".qml"), _raster_style),
    ):
        if sidecar.is_file():
            sources.append(read(sidecar))
            files.append(str(sidecar))
    found: Categories = {}
    for value, (name, colour) in (entry for source in sources for entry in source.items()):
        earlier = found.get(value, ("", None))
        found[value] = name or earlier[0], colour or earlier[1]
    return found, files


def _raster_style(path: Path) -> Categories:
    field, categories = read_qgis_style(path)
    return {} if field else categories  # it belongs to a vector file of the same name


def _known_to_gdal(path: str) -> list[Categories]:
    # rasterio has no call for these, but a VRT copy spells them out whatever the format.
    try:
        with MemoryFile(ext=".vrt") as copy:
            rasterio.shutil.copy(path, copy.name, driver="VRT")
            band = fromstring(copy.read()).find("VRTRasterBand")
    except (*GDAL_ERRORS, ParseError):
        band = None
    if band is None:
        return []
    names, palette = band.iterfind("CategoryNames/Category"), band.iterfind("ColorTable/Entry")
    return [
        dict(category(str(value), item.text or "", None) for value, item in enumerate(names)),
        {
            value: ("", hex_colour(*(entry.attrib[part] for part in ("c1", "c2", "c3"))))
            for value, entry in enumerate(palette)
        },
        *(_attribute_table(table, path) for table in band.iter("GDALRasterAttributeTable")),
    ]


def _attribute_table(table: Element, path: str) -> Categories:
    header = [
        _USAGES.get(field.findtext("Usage", ""), field.findtext("Name", ""))
        for field in table.iter("FieldDefn")
    ]
    rows = [[(cell.text or "").strip() for cell in row] for row in table.iter("Row")]
    if "value" not in map(str.lower, header):
        first, step = float(table.get("Row0Min", 0)), float(table.get("BinSize", 1))
        header, rows = (
            [*header, "value"],
            [[*r, f"{first + n * step:.0f}"] for n, r in enumerate(rows)],
        )
    return attribute_categories(Table(path, header, rows, list(range(1, len(rows) + 1))))
