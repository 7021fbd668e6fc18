"""ENVI's regions of interest, as it saves them in XML: a named, coloured region for each class."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, fromstring

import numpy as np
import shapely
from rasterio.crs import CRS

from rsclass.credentials import file_name
from rsclass.errors import LabelError
from rsclass.vectors.layer import FeatureNames, Layer


def is_regions(path: Path) -> bool:
    if path.suffix.lower() != ".xml" or not path.is_file():
        return False
    with path.open("rb") as stream:
        return b"<RegionsOfInterest" in stream.read(1024)


def read_regions(path: str) -> Layer:
    root = fromstring(Path(path).read_bytes())
    found = [(r, shape) for r in root.iter("Region") for shape in _shapes(r, path)]
    systems = {(element.text or "none").strip() for element in root.iter("CoordSysStr")}
    if len(systems) > 1:
        raise LabelError(f"The regions of {path} differ in CRS. Export them to a shapefile.")
    crs = next((CRS.from_wkt(wkt) for wkt in systems if wkt.lower() != "none"), None)
    attributes = {
        heading: np.array([region.get(key) for region, _ in found], object)
        for heading, key in (("class", "name"), ("colour", "color"))
    }
    features = FeatureNames(path, "feature", np.arange(1, len(found) + 1))
    geometries = np.array([shape for _, shape in found], object)
    return Layer(Path(file_name(path)).stem, features, geometries, crs, attributes, [path])


def _shapes(region: Element, path: str) -> Iterator[shapely.Geometry]:
    for part in (
        part for kind in region for part in (kind if kind.tag == "GeometryDef" else [kind])
    ):
        rings = [
            np.array((element.text or "").split(), float).reshape(-1, 2)
            for element in part.iter("Coordinates")
        ]
        if part.tag == "Polygon" and rings:
            yield shapely.Polygon(rings[0], rings[1:])
        elif part.tag == "Point" and rings:
            yield from shapely.MultiPoint(np.vstack(rings)).geoms
        elif part.tag != "CoordSysStr":
            raise LabelError(
                f"The region '{region.get('name')}' of {path} holds a {part.tag}, and only "
                "polygons and points are read. In ENVI, export the regions to a shapefile."
            )
