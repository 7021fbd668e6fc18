"""Write many polygons as a shapefile, which GDAL does a feature at a time and five times slower.

The layout is that of ESRI's Shapefile Technical Description (1998), with a dBASE III table.
"""

import struct
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rasterio.crs import CRS

from rsclass.errors import OutputError
from rsclass.kernels.shapefile import POLYGON, to_records
from rsclass.vectors.writing import write_layer

_MOST_BYTES = 2**31 - 1  # of each file
_HEADER_BYTES = 100
_RECORD_GROWTH = 43  # bytes that a record has beyond its WKB
_LONGEST_TEXT = 254


class Field(NamedTuple):
    kind: bytes  # N for a number, C for text
    width: int
    decimals: int = 0

    @classmethod
    def holding(cls, values: Sequence[int] | Sequence[str]) -> "Field":
        """As wide as GDAL's default, or wider."""
        longest = max(len(str(value).encode()) for value in values)
        if isinstance(values[0], str):
            return cls(b"C", min(max(longest, 80), _LONGEST_TEXT))
        return cls(b"N", max(longest, 9))

    def cells(self, values: Iterable[str | float | None]) -> np.ndarray:
        return np.array([self._cell(value) for value in values], f"S{self.width}")

    def _cell(self, value: str | float | None) -> bytes:
        if value is None:
            return b"*" * self.width
        if isinstance(value, str):  # cut between letters
            return value.encode()[: self.width].decode(errors="ignore").encode().ljust(self.width)
        return f"{value:{self.width}.{self.decimals}f}"[: self.width].encode()


REAL = Field(b"N", 24, 15)


class Batch(NamedTuple):
    wkb: np.ndarray  # polygons, little-endian and end to end
    offsets: np.ndarray
    cells: Sequence[np.ndarray]  # a column for each field, from `Field.cells`


def write_shapefile(
    path: Path,
    batches: Iterable[Batch],
    fields: Mapping[str, Field],
    crs: CRS | None,
    *,
    is_clockwise: bool,
) -> None:
    """The outer rings all run one way, and the holes the other."""
    write_layer(path, {}, np.empty(0, object), crs)  # for the .prj and the .cpg
    count, extent = 0, np.array([np.inf, np.inf, -np.inf, -np.inf])
    with (
        path.open("wb") as shapes,
        path.with_suffix(".shx").open("wb") as index,
        path.with_suffix(".dbf").open("wb") as table,
    ):
        shapes.seek(_HEADER_BYTES)
        index.seek(_HEADER_BYTES)
        table.write(_table_header(fields, 0))
        for wkb, offsets, cells in batches:
            size = len(offsets) - 1
            records = np.empty(len(wkb) + _RECORD_GROWTH * size, np.uint8)
            starts = np.zeros(size + 1, np.int64)
            to_records(wkb, offsets, not is_clockwise, count + 1, records, starts, extent)
            rows = np.rec.fromarrays([np.full(size, b" "), *cells])  # a blank: not deleted
            if max(shapes.tell() + len(records), table.tell() + rows.nbytes) >= _MOST_BYTES:
                raise OutputError(
                    f"Cannot write {path.name}: a shapefile holds at most 2 GB. Write a .gpkg."
                )
            entries = np.column_stack([shapes.tell() + starts[:-1], np.diff(starts) - 8])
            index.write((entries // 2).astype(">i4").tobytes())  # in words of two bytes
            shapes.write(records.data)
            table.write(rows.tobytes())
            count += size
        table.write(b"\x1a")
        table.seek(0)
        table.write(_table_header(fields, count))
        for file in (shapes, index):
            header = struct.pack(">i20xi", 9994, file.tell() // 2)
            file.seek(0)
            file.write(header + struct.pack("<2i4d32x", 1000, POLYGON, *extent))


def _table_header(fields: Mapping[str, Field], count: int) -> bytes:
    today, row = date.today(), 1 + sum(field.width for field in fields.values())
    sizes = count, 32 * len(fields) + 33, row
    header = struct.pack("<4BI2H20x", 3, today.year - 1900, today.month, today.day, *sizes)
    columns = (struct.pack("<11sc4x2B14x", name.encode(), *own) for name, own in fields.items())
    return header + b"".join(columns) + b"\r"
