"""A GDAL virtual raster that shows GeoTIFF parts as one file."""

from collections.abc import Mapping
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent, parse

import rasterio
from rasterio.dtypes import dtype_rev, typename_fwd
from rasterio.windows import Window

from rsclass.grid import Grid


def write_vrt(path: Path, grid: Grid, parts: Mapping[Path, Window]) -> None:
    """The parts lie below the VRT's folder, and agree in bands, tags and colours.

    Class names in a sidecar of `path` move inside, since GDAL reads no sidecar of a VRT.
    """
    root = Element("VRTDataset", rasterXSize=str(grid.width), rasterYSize=str(grid.height))
    if grid.crs:
        SubElement(root, "SRS").text = grid.crs.to_wkt()
    if grid.is_georeferenced:
        SubElement(root, "GeoTransform").text = ", ".join(map(repr, grid.transform.to_gdal()))
    with rasterio.open(next(iter(parts))) as first:
        tags = SubElement(root, "Metadata")
        for key, value in first.tags().items():
            SubElement(tags, "MDI", key=key).text = value
        for index in first.indexes:
            band = _band(first, index)
            band.extend(_source(path, part, window, index) for part, window in parts.items())
            root.append(band)
    if (sidecar := path.with_name(path.name + ".aux.xml")).exists():
        band.extend(parse(sidecar).findall("PAMRasterBand/*"))
        sidecar.unlink()
    indent(root)
    ElementTree(root).write(path, encoding="utf-8")


def _band(dataset: rasterio.DatasetReader, index: int) -> Element:
    kind = typename_fwd[dtype_rev[dataset.dtypes[0]]]
    band = Element("VRTRasterBand", dataType=kind, band=str(index))
    SubElement(band, "Description").text = dataset.descriptions[index - 1]
    SubElement(band, "NoDataValue").text = repr(dataset.nodata)
    if (scale := dataset.scales[index - 1]) != 1:
        SubElement(band, "Scale").text = repr(scale)
    if dataset.colorinterp[index - 1].name == "palette":
        SubElement(band, "ColorInterp").text = "Palette"
        table, colours = SubElement(band, "ColorTable"), list(dataset.colormap(index).values())
        # A GeoTIFF fills its table up with black, to 65,536 entries for two bytes.
        used = max((code for code, colour in enumerate(colours) if any(colour[:3])), default=0)
        for colour in colours[: max(used + 1, 256)]:
            SubElement(table, "Entry", {f"c{n}": str(level) for n, level in enumerate(colour, 1)})
    return band


def _source(vrt: Path, part: Path, window: Window, index: int) -> Element:
    source = Element("SimpleSource")
    name = part.relative_to(vrt.parent).as_posix()
    SubElement(source, "SourceFilename", relativeToVRT="1").text = name
    SubElement(source, "SourceBand").text = str(index)
    size = {"xSize": str(window.width), "ySize": str(window.height)}
    SubElement(source, "SrcRect", size, xOff="0", yOff="0")
    SubElement(source, "DstRect", size, xOff=str(window.col_off), yOff=str(window.row_off))
    return source
