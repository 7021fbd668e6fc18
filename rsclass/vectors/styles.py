"""The styles that QGIS gives a layer when it opens it."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, SubElement, parse, tostring

import numpy as np
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from rsclass.legend import LandClass
from rsclass.markup import printable
from rsclass.staging import STYLE_GENERATOR, PathLike


def style_by_class(
    staged: Path, output: PathLike, field: str, classes: Iterable[LandClass]
) -> None:
    """Fill the polygons of `staged`, which will become `output`, by the class id in `field`."""
    style = Element("qgis", version="3.22", styleCategories="Symbology", generator=STYLE_GENERATOR)
    renderer = SubElement(style, "renderer-v2", type="categorizedSymbol", attr=field)
    categories, symbols = SubElement(renderer, "categories"), SubElement(renderer, "symbols")
    for number, item in enumerate(classes):
        entry = {"value": str(item.id), "label": printable(item.name), "symbol": str(number)}
        SubElement(categories, "category", entry, render="true")
        symbol = SubElement(symbols, "symbol", type="fill", name=str(number), alpha="1")
        fill = SubElement(symbol, "layer", {"class": "SimpleFill"}, enabled="1")
        settings = SubElement(fill, "Option", type="Map")
        colour = ",".join(map(str, (*item.rgb, 255)))
        for name, value in {"color": colour, "style": "solid", "outline_style": "no"}.items():
            SubElement(settings, "Option", name=name, value=value, type="QString")
    if staged.suffix.lower() == ".gpkg":
        embed_style(staged, staged.stem, tostring(style, encoding="unicode"))
    else:
        # map.shp shares map.qml with map.tif, and QGIS reads from it what suits each.
        with suppress(OSError, ParseError):
            style.extend(parse(Path(output).with_suffix(".qml")).findall("pipe"))
        staged.with_suffix(".qml").write_bytes(tostring(style, encoding="utf-8"))


def embed_style(package: Path, layer: str, qml: str) -> None:
    """Make `qml` the default style of a GeoPackage's layer."""
    row = {
        "f_table_catalog": "",
        "f_table_schema": "",
        "f_table_name": layer,
        "f_geometry_column": pyogrio.read_info(str(package), layer=layer)["geometry_name"],
        "styleName": layer,
        "styleQML": qml,
        "styleSLD": "",
        "useAsDefault": True,
        "description": "",
        "update_time": "",
    }
    cells = [np.array([cell], object if isinstance(cell, str) else bool) for cell in row.values()]
    try:
        pyogrio.raw.write(str(package), None, cells, list(row), layer="layer_styles", driver="GPKG")
    except (DataSourceError, DataLayerError) as error:
        raise OSError(str(error)) from error
