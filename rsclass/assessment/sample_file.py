"""Write points as a GeoPackage that is ready to label in QGIS."""

from collections.abc import Mapping
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from rsclass.assessment import recorded_design as recorded
from rsclass.assessment.crosstab import UNCLASSIFIED
from rsclass.assessment.design import Strata
from rsclass.assessment.drawing import Draw
from rsclass.errors import OutputError
from rsclass.grid import Grid
from rsclass.labels.columns import NOTES, REFERENCE, Column
from rsclass.legend import Legend, name_key
from rsclass.markup import printable
from rsclass.staging import PathLike
from rsclass.tables import BLANKS, QGIS_NULL, is_number
from rsclass.vectors.styles import embed_style
from rsclass.vectors.writing import write_layer

_LAYER = "sample"


def write_sample(
    path: Path,
    grid: Grid,
    legend: Legend,
    draw: Draw,
    design: str,
    strata: Strata,
    members: np.ndarray,
) -> None:
    """`members` gives each point's stratum."""
    count = len(members)
    hectares = None if strata.hectares is None else strata.hectares[members]
    optional = {recorded.HECTARES: hectares, recorded.PIXEL_AREA: draw.hectares}
    assert strata.pixels is not None
    columns = {
        "mapped": np.array([*class_labels(legend), UNCLASSIFIED], object)[draw.classes],
        recorded.STRATUM: np.array(strata.names, object)[members],
        recorded.PIXELS: strata.pixels[members],
        **{name: values for name, values in optional.items() if values is not None},
        recorded.DRAWN: np.bincount(members)[members],
        recorded.DESIGN: np.full(count, design, object),
        recorded.SAMPLE_SIZE: np.full(count, count),
    }
    write_form(path, grid, legend, draw.rows, draw.columns, columns)


def write_form(
    path: Path,
    grid: Grid,
    legend: Legend,
    rows: np.ndarray,
    pixel_columns: np.ndarray,
    hidden: Mapping[str, np.ndarray],
) -> None:
    """A point on each pixel, with empty fields for the analyst before the `hidden` ones."""
    columns = {REFERENCE: np.full(len(rows), None), NOTES: np.full(len(rows), None), **hidden}
    xs, ys = grid.coordinates(rows + 0.5, pixel_columns + 0.5)
    if not grid.is_georeferenced:
        ys = -ys  # where QGIS draws such a raster
    write_layer(path, columns, shapely.points(xs, ys), grid.crs, _LAYER)
    embed_style(path, _LAYER, _labelling_style(legend, list(columns)))


def require_unlabelled_form(output: PathLike) -> None:
    """A Makefile passes --overwrite whenever the map changes, and labelling takes days."""
    if Path(output).suffix.lower() != ".gpkg":
        raise OutputError(f"The points are a GeoPackage, so {output} must end in .gpkg.")
    if Path(output).exists() and (labelled := _count_labelled(Path(output))):
        raise OutputError(
            f"{output} holds {labelled:,} reference labels, which new points would destroy. "
            "Choose another name, or move it away first."
        )


def _count_labelled(path: Path) -> int:
    """How many points of an earlier sample have a reference; 0 for any other file."""
    try:
        _, _, _, found = pyogrio.raw.read(
            str(path), layer=_LAYER, columns=[REFERENCE], read_geometry=False
        )
    except (DataSourceError, DataLayerError, ValueError):
        return 0
    return sum(bool(text) for values in found for text in Column(REFERENCE, values).texts)


def class_labels(legend: Legend) -> list[str]:
    """What stands for each class in the file: its name, or its id where names do not tell."""
    telling = len(set(map(name_key, legend.names)) - {UNCLASSIFIED}) == len(legend)
    named = telling and not any(name in BLANKS or is_number(name) for name in legend.names)
    return legend.names if named else [str(class_id) for class_id in legend.ids]


def _labelling_style(legend: Legend, columns: list[str]) -> str:
    """A list of classes to choose from. The map's answer is hidden, lest it sway the analyst."""
    style = Element("qgis", version="3.22", styleCategories="Fields|Forms|AttributeTable")
    fields = SubElement(style, "fieldConfiguration")
    table = SubElement(SubElement(style, "attributetableconfig"), "columns")
    for name in columns:
        kind = {REFERENCE: "ValueMap", NOTES: "TextEdit"}.get(name, "Hidden")
        widget = SubElement(SubElement(fields, "field", name=name), "editWidget", type=kind)
        hidden = str(int(kind == "Hidden"))
        SubElement(table, "column", name=name, type="field", hidden=hidden, width="-1")
        if name == REFERENCE:
            settings = SubElement(SubElement(widget, "config"), "Option", type="Map")
            choices = SubElement(settings, "Option", type="List", name="map")
            offered = zip(legend.names, class_labels(legend), strict=True)
            for shown, stored in [("(not labelled)", QGIS_NULL), *offered]:
                entry = {"name": printable(shown), "value": printable(stored)}
                SubElement(
                    SubElement(choices, "Option", type="Map"), "Option", entry, type="QString"
                )
    return tostring(style, encoding="unicode")
