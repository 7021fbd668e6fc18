"""An item's bands, units and cloud mask, however its catalogue spells them."""

import datetime
import itertools
import logging
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from rsclass.bands import Band
from rsclass.bands.names import band_colour, band_number, is_ancillary
from rsclass.bands.sensors import SENSORS, sensor_named_in
from rsclass.credentials import file_name
from rsclass.grid import Bounds
from rsclass.raster.products.base import BandFile, Flags, Product, conversion, sensor_band
from rsclass.raster.stac.access import asset_link

log = logging.getLogger(__name__)

Json = Mapping[str, Any]

_RASTER = re.compile(r"tiff|jp2|\.(tif|vrt|img)$", re.IGNORECASE)
_NO_DATA_ROLES = {"visual", "overview", "thumbnail", "metadata", "cloud", "snow-ice", "data-mask"}
_PICTURES = ("visual", "overview", "rendered_preview")
_FIRST_OFFSET_DAY = datetime.date(2022, 1, 25)


def read_item(item: Json, document: str, area: Bounds | None) -> Product:
    properties = item["properties"]
    moment = properties.get("datetime") or properties.get("start_datetime")
    date = datetime.date.fromisoformat(moment[:10]) if moment else None
    sensor = _sensor(item)
    rasters = dict(sorted(filter(_is_raster, item["assets"].items()), key=_preference))
    found: dict[str | None, BandFile] = {}
    for key, asset in rasters.items():
        if _is_measurement(key, asset):
            link = asset_link(asset, item, document)
            for index, fields in _layers(asset):
                band = _band(key, fields, sensor, is_alone=index in (None, 0))
                file = BandFile(link, band, None, None, "uif", 1 if index == 0 else index)
                found.setdefault(band.name, _with_units(file, fields, item, date))
    # Beside spectral bands, the other assets are angles, probabilities and the like.
    bands = [f for f in found.values() if f.band.colour or f.band.wavelength] or [*found.values()]
    if sensor and all(file.band.sensor for file in bands):
        bands.sort(key=lambda file: list(SENSORS[sensor]).index(str(file.band.number)))
    kind = f"{item.get('collection')} {sensor}"
    flags = _flags(rasters, item, document)
    return Product(f"STAC item {item['id']}", kind, date, bands, document, flags, area=area)


def _sensor(item: Json) -> str | None:
    properties = item["properties"]
    platform = f"{properties.get('platform')} {properties.get('constellation')}"
    satellite = re.search(r"(?i)landsat.?([1-5])", platform)
    if satellite and ("mss" in str(properties.get("instruments")).lower() or satellite[1] < "4"):
        return sensor_named_in(f"LM{satellite[1]}")
    return sensor_named_in(platform) or sensor_named_in(item["id"])


def _is_raster(entry: tuple[str, Json]) -> bool:
    asset = entry[1]
    return any(_RASTER.search(text) for text in (asset.get("type") or "", file_name(asset["href"])))


def _preference(entry: tuple[str, Json]) -> tuple[bool, bool, int]:
    """Of one band's assets: a GeoTIFF, corrected for terrain (NBART), in the finest pixels."""
    key, asset = entry
    metres = re.search(r"_(\d+)m$", key)
    return "jp2" in (asset.get("type") or ""), "nbar_" in key, int(metres[1]) if metres else 0


def _is_measurement(key: str, asset: Json) -> bool:
    is_other = _NO_DATA_ROLES.intersection(asset.get("roles") or ()) or key in _PICTURES
    return not (is_other or is_ancillary(key))


def _layers(asset: Json) -> Iterator[tuple[int | None, Json]]:
    """Each band's index and fields, in STAC 1.0 or 1.1. 0 is an only band, None an unlisted one."""
    lists = (asset.get(key) or [] for key in ("eo:bands", "raster:bands", "bands"))
    layers = list(itertools.zip_longest(*lists, fillvalue={}))
    for number, parts in enumerate(layers or [()], 1):
        merged = (
            pair for part in (asset, *parts) if isinstance(part, dict) for pair in part.items()
        )
        fields = {re.sub(r"^(eo|raster):", "", name): value for name, value in merged}
        yield number if layers[1:] else 0 if layers else None, fields


def _band(key: str, fields: Json, sensor: str | None, *, is_alone: bool) -> Band:
    name, common = fields.get("name") or "", fields.get("common_name") or ""
    clues = [name, key, file_name(fields["href"])] if is_alone else [name]
    colour = next(filter(None, map(band_colour, [*clues[1:2], common, name])), None)
    table = SENSORS.get(sensor or "", {})
    numbers = itertools.chain(
        map(band_number, clues),
        (number for number, (known, _) in table.items() if known == colour),
        (
            number
            for number, (known, _) in table.items()
            if (known, colour) == ("nir", "narrow nir")
        ),
    )
    if sensor and (number := next((number for number in numbers if number in table), None)):
        return sensor_band(sensor, number)
    wavelength = float(fields.get("center_wavelength") or 0) or None
    own_name = key if is_alone else name or common or key
    return Band(own_name, number=band_number(name), colour=colour, wavelength=wavelength)


def _with_units(file: BandFile, fields: Json, item: Json, date: datetime.date | None) -> BandFile:
    """As declared, or else as the mission encodes them."""
    properties, sensor = item["properties"], file.band.sensor or ""
    names = f"{item['id']} {item.get('collection')} {file_name(fields['href'])}"
    # Earth Search takes the offset off the pixels, and goes on declaring it.
    is_applied = any(k.endswith(":boa_offset_applied") and v for k, v in properties.items())
    if fields.get("scale") is not None or fields.get("offset") is not None:
        offset = 0.0 if is_applied and "jp2" not in names else float(fields.get("offset") or 0)
        file = replace(file, conversion=conversion(float(fields.get("scale") or 1), offset))
        file = replace(file, nodata=0 if sensor == "Sentinel-2" else None)
    elif "nbar" in names or properties.get("odc:producer") == "ga.gov.au":
        file = replace(file, conversion=(1e-4, 0.0), nodata=-999, kinds="i")
    elif sensor == "Sentinel-2" and re.search(r"(?i)L2A|L1C", names):
        has_offset = not is_applied and _has_offset(item, fields["href"], date)
        file = replace(file, conversion=(1e-4, -0.1 if has_offset else 0.0), nodata=0, kinds="u")
    elif "Landsat" in sensor and re.search(r"L2S[PR]|c2.?l2", names):
        units = (0.00341802, 149.0) if file.band.colour == "thermal" else (2.75e-5, -0.2)
        file = replace(file, conversion=units, nodata=0, kinds="u")
    return file if fields.get("nodata") is None else replace(file, nodata=float(fields["nodata"]))


def _has_offset(item: Json, href: str, date: datetime.date | None) -> bool:
    """The processing baseline tells, and the date does not: old scenes were processed again."""
    for key, value in item["properties"].items():
        if key.endswith(":processing_baseline"):
            return float(value) >= 4
    if named := re.search(r"_N(0\d)\d\d_", f"{item['id']} {href}"):
        return int(named[1]) >= 4
    if date is None or date >= _FIRST_OFFSET_DAY:
        log.warning(
            "Some items give no offset and no processing baseline, and are read with no offset. "
            "If their values have Sentinel-2's 1,000 added, give --scale 0.0001 --offset -0.1."
        )
    return False


def _flags(rasters: Mapping[str, Json], item: Json, document: str) -> Flags | None:
    is_hls = "hls" in f"{item['id']} {item.get('collection')}".lower()
    known = (
        (r"scl(_\d+m|-jp2)?", "scl", 0),
        ("qa_pixel", "qa-pixel", 1),
        ("fmask", "hls", 255) if is_hls else ("oa_fmask", "python-fmask", 0),
    )
    for (key, asset), (pattern, preset, fill) in itertools.product(rasters.items(), known):
        if re.fullmatch(pattern, key, re.IGNORECASE):
            return Flags(asset_link(asset, item, document), preset, fill)
    return None
