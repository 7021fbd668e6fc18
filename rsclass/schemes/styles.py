"""Classes' names and colours, in the styles and colour tables that other programs save."""

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, fromstring

from rsclass import limits
from rsclass.errors import LabelError
from rsclass.legend import parse_id
from rsclass.legend.colours import hex_colour, parse_colour
from rsclass.tables import Table, is_number

Categories = dict[int | str, tuple[str, str | None]]  # each value's name, or "", and its colour

_COLOUR_LINE = re.compile(
    r"\s*(-?\d+(?:\.0*)?)[\s,]+(\d+)[\s,:]+(\d+)[\s,:]+(\d+)(?:[\s,:]+\d+(?![^\s,]))?(?:[\s,]+(.*))?"
)
# The likeliest heading of the names in a raster's attribute table, then the next.
_NAME_HEADINGS = (r"class.?name|cover|land.?use|lulc", r"class|name|label|categ|legend|descr|type")


def read_qgis_style(path: Path) -> tuple[str | None, Categories]:
    """The field that a .qml styles features by, or None for a raster's, and its categories."""
    try:
        root = fromstring(_text(path))
    except ParseError as error:
        raise LabelError(f"{path} is not a QGIS style ({error}). Mend or remove it.") from error
    renderer = root.find("renderer-v2[@type='categorizedSymbol']")
    if renderer is None:
        # A ramp's stops are values of a measurement, unless it shows exact values alone.
        ramps = root.findall(".//colorrampshader")
        stops = [s for r in ramps if r.get("colorRampType") == "EXACT" or _is_worded(r) for s in r]
        entries = [(e, e.get("color")) for e in (*root.iter("paletteEntry"), *stops)]
    else:
        symbols = {s.get("name"): _symbol_colour(s) for s in renderer.iterfind("symbols/symbol")}
        entries = [(e, symbols.get(e.get("symbol"))) for e in renderer.iter("category")]
    categories = dict(
        category(entry.attrib["value"], entry.get("label", ""), colour)
        for entry, colour in entries
        if entry.get("value")
    )
    return None if renderer is None else renderer.get("attr"), categories


def read_colour_table(path: Path) -> Categories:
    """Lines of "value red green blue [alpha] [name]", as GDAL, GRASS, OTB, QGIS and ArcGIS have.

    A file with any other line that is not a comment or one of their keywords gives none.
    """
    lines = (line for line in _text(path).splitlines() if line.strip())
    rows = [
        _COLOUR_LINE.fullmatch(line)
        for line in lines
        if not re.match(r"\s*(#|%|nv\b|default\b|INTERPOLATION:)", line)
    ]
    if not all(rows):
        return {}
    return dict(category(r[1], r[5] or "", hex_colour(r[2], r[3], r[4])) for r in rows if r)


def attribute_categories(table: Table) -> Categories:
    """From a raster's attribute table. With no column of values, its rows count from 0."""
    words = [p for p in range(len(table.header)) if _are_words(table.column(p))]
    likely = (p for h in _NAME_HEADINGS for p in words if re.search(h, table.header[p].lower()))
    name, value = next(likely, words[0] if len(words) == 1 else None), table.find("value")
    channels = [table.find(channel) for channel in ("red", "green", "blue")]
    colours: Sequence[str | None] = [None] * len(table.rows)
    if None not in channels:
        levels = [table.numbers(p, blanks=True).tolist() for p in channels if p is not None]
        scale = 255 if all(level <= 1 for column in levels for level in column) else 1
        colours = [
            hex_colour(*(round(scale * level) for level in rgb)) if sum(rgb) >= 0 else None
            for rgb in zip(*levels, strict=True)
        ]
    return dict(
        category(str(n) if value is None else row[value], "" if name is None else row[name], colour)
        for n, (row, colour) in enumerate(zip(table.rows, colours, strict=True))
    )


def category(
    value: str, label: str, colour: str | None
) -> tuple[int | str, tuple[str, str | None]]:
    """A label that repeats the value is no name, and "3 - forest" names forest."""
    class_id = parse_id(value)
    name = re.sub(rf"^{class_id}\s+-\s+", "", label.strip())
    try:
        colour = parse_colour(colour) if colour else None
    except LabelError:  # a form that QGIS alone knows
        colour = None
    return value if class_id is None else class_id, ("" if is_number(name) else name, colour)


def _text(path: Path) -> str:
    try:
        limits.require_within(
            path.stat().st_size, limits.TABLE_BYTES, f"bytes in {path}", "Check the name."
        )
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise LabelError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise LabelError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def _symbol_colour(symbol: Element) -> str | None:
    """QGIS writes "red,green,blue,alpha" and more, as an Option or, before 3.26, a prop."""
    written = (
        e.get("value") or e.get("v")
        for e in symbol.iter()
        if "color" in (e.get("name"), e.get("k"))
    )
    return ",".join(next(filter(None, written), "").split(",")[:3]) or None


def _is_worded(ramp: Element) -> bool:
    return _are_words([stop.get("label", "") for stop in ramp])


def _are_words(cells: list[str]) -> bool:
    return any(
        re.search(r"[^\W\d_]", cell) and not is_number(cell) and cell[0] != "#" for cell in cells
    )
