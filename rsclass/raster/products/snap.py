"""SNAP's BEAM-DIMAP products: NAME.dim, and an ENVI file for each band in NAME.data."""

import re
from xml.etree.ElementTree import Element, fromstring

from rsclass.bands import Band
from rsclass.bands.names import is_ancillary
from rsclass.bands.sensors import sensor_named_in
from rsclass.credentials import file_name
from rsclass.dates import find_date
from rsclass.errors import ImageError
from rsclass.raster.fetching import Link
from rsclass.raster.products.base import (
    BandFile,
    Flags,
    Product,
    beside,
    conversion,
    is_present,
    reading_metadata,
)


def is_snap(path: str) -> bool:
    """SPOT's DIMAP files have the same ending, and GDAL reads those."""
    if not (file_name(path).lower().endswith(".dim") and is_present(path)):
        return False
    with reading_metadata(path) as content:
        return b"BEAM-DATAMODEL" in content


def read_product(path: str) -> Product:
    with reading_metadata(path) as content:
        root = fromstring(content)
        name = root.findtext("Dataset_Id/DATASET_NAME") or file_name(path)
        described = {e.findtext("BAND_INDEX"): e for e in root.iter("Spectral_Band_Info")}
        # Virtual bands are formulas, and have no file.
        stored = [
            (described.get(file.findtext("BAND_INDEX"), Element("")), header.attrib["href"])
            for file in root.iter("Data_File")
            for header in file.iter("DATA_FILE_PATH")
        ]
        has_spectrum = any(_wavelength(info) for info, _ in stored)
        bands = [_band_file(path, name, info, href, has_spectrum) for info, href in stored]
    scl = next((file for file in bands if file.band.name == "quality_scene_classification"), None)
    flags = Flags(scl.link, "scl", fill=0) if scl else None
    return Product(f"SNAP product {name}", "SNAP", find_date(name), bands, path, flags)


def _band_file(path: str, product: str, info: Element, href: str, has_spectrum: bool) -> BandFile:
    stem = re.sub(r"\.hdr$", "", href.replace("\\", "/"))
    name = info.findtext("BAND_NAME") or file_name(stem)
    if info.findtext("LOG10_SCALED") == "true":
        raise ImageError(f"{path} stores logarithms in {name}. Export it from SNAP as a GeoTIFF.")
    scale, offset = info.findtext("SCALING_FACTOR", "1"), info.findtext("SCALING_OFFSET", "0")
    has_nodata = info.findtext("NO_DATA_VALUE_USED") == "true"
    is_flag = is_ancillary(name, may_be_picture=False) or info.find("FLAG_CODING_NAME") is not None
    return BandFile(
        Link(beside(path, f"{stem}.img")),
        Band(name, sensor=sensor_named_in(product), wavelength=_wavelength(info)),
        conversion(float(scale), float(offset)),
        nodata=float(info.findtext("NO_DATA_VALUE", "0")) if has_nodata else None,
        kinds="uif",
        is_measured=bool(_wavelength(info)) if has_spectrum else not is_flag,
    )


def _wavelength(info: Element) -> float | None:
    return float(info.findtext("BAND_WAVELEN") or 0) / 1000 or None
