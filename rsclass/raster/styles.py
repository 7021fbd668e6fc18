"""The sidecars that give a map its class names in QGIS and other GDAL programs."""

from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent, parse

import numpy as np

from rsclass.legend import LandClass, Legend
from rsclass.markup import printable
from rsclass.staging import STYLE_GENERATOR

# Name, GDAL's field type and GDAL's usage code.
_FIELDS = (
    ("Value", 0, 5),
    ("Count", 1, 1),
    ("Class", 2, 2),
    ("Red", 0, 6),
    ("Green", 0, 7),
    ("Blue", 0, 8),
    ("Alpha", 0, 9),
)


def write_styles(path: Path, legend: Legend, unclassified: int, pixels: np.ndarray) -> None:
    """Write MAP.aux.xml, and the MAP.qml that QGIS before 3.30 needs."""
    rows = [(item, int(count)) for item, count in zip(legend, pixels, strict=False)]
    if pixels[len(legend)]:
        rows.append((LandClass(unclassified, "unclassified", "#000000"), int(pixels[len(legend)])))
    rows.sort(key=lambda row: row[0].id)
    sidecar = path.with_name(path.name + ".aux.xml")
    # GDAL may have put a CRS there that GeoTIFF keys cannot express.
    dataset = parse(sidecar).getroot() if sidecar.exists() else Element("PAMDataset")
    dataset.append(_gdal_band(rows))
    _save(dataset, sidecar)
    _save(_qgis_style([item for item, _ in rows]), path.with_suffix(".qml"))


def _gdal_band(rows: list[tuple[LandClass, int]]) -> Element:
    band = Element("PAMRasterBand", band="1")
    names = {item.id: printable(item.name) for item, _ in rows}
    if min(names) >= 0 and max(names) <= 0xFFFF:
        categories = SubElement(band, "CategoryNames")
        for code in range(max(names) + 1):
            SubElement(categories, "Category").text = names.get(code, "")
    table = SubElement(band, "GDALRasterAttributeTable", tableType="thematic")
    for index, field in enumerate(_FIELDS):
        definition = SubElement(table, "FieldDefn", index=str(index))
        for tag, value in zip(("Name", "Type", "Usage"), field, strict=True):
            SubElement(definition, tag).text = str(value)
    for index, (item, count) in enumerate(rows):
        row = SubElement(table, "Row", index=str(index))
        for cell in (item.id, count, names[item.id], *item.rgb, 255):
            SubElement(row, "F").text = str(cell)
    return band


def _qgis_style(classes: list[LandClass]) -> Element:
    style = Element("qgis", version="3.22", styleCategories="Symbology", generator=STYLE_GENERATOR)
    pipe = SubElement(style, "pipe")
    renderer = SubElement(pipe, "rasterrenderer", type="paletted", band="1", opacity="1")
    palette = SubElement(renderer, "colorPalette")
    for item in classes:
        entry = {"value": str(item.id), "label": printable(item.name), "color": item.colour}
        SubElement(palette, "paletteEntry", entry, alpha="255")
    return style


def _save(root: Element, path: Path) -> None:
    indent(root)
    ElementTree(root).write(path, encoding="utf-8")
