"""Tables, read as people and spreadsheets save them, and written as CSV that is safe in those."""

import csv
import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import numpy as np

from rsclass import limits
from rsclass.errors import LabelError, suggest
from rsclass.legend import name_key
from rsclass.staging import PathLike
from rsclass.staging.endings import require_ending
from rsclass.tables.sheets import SHEET_SUFFIXES, read_sheet

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *SHEET_SUFFIXES)

QGIS_NULL = "{2839923C-8B7D-419E-B84B-CA2FE9B80EC7}"  # the choice of no value in a form's list
# How R, databases, spreadsheets and QGIS spell an empty cell.
BLANKS = frozenset(("", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", QGIS_NULL))

_DELIMITERS = "\t;,|"
_OPENING_ROWS = 100  # that settle the delimiter and the header
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([, '])\d{3}(\1\d{3})*(\.\d*)?", re.ASCII)
_TOTAL = re.compile(r"((row|column|grand) )?(totals?|sum)|all")
_REMARKS = re.compile(r"(remark|note|comment|description)s?")
# Headings of x and y, the likeliest first, without their spaces, punctuation and units.
_COORDINATES = (
    ("x", "y"),
    ("east(ing)?|utme(ast(ing)?)?", "north(ing)?|utmn(orth(ing)?)?"),
    tuple(
        f"(point|location|center|centre|coord|utm|map|pos){a}|{a}(coord(inate)?|utm|pos)"
        for a in "xy"
    ),
    (r"lon|long|lng|longitude?", r"lat|latitude?"),
    (r"(decimal|center|centre|gps)lon(g|gitude)?", r"(decimal|center|centre|gps)lat(itude)?"),
)
_SWAP_MARKS = str.maketrans(".,", ",.")
_TYPOGRAPHY = str.maketrans("\u2212\u00a0\u202f\u2019", "-  '")

_Record = tuple[int, list[str]]  # the line on which a row starts, and its cells


@dataclass(frozen=True)
class Table:
    """Cells are text without outer spaces, and every row is as long as the header."""

    path: str
    header: list[str]
    rows: list[list[str]]
    lines: list[int]  # where each row starts in the file
    delimiter: str = ","

    def find(self, *names: str) -> int | None:
        """The position of the first of `names` that heads a column, in any case or spacing."""
        keys = self._keys
        for name in names:
            if self.header.count(name) == 1:
                return self.header.index(name)
            if keys.count(_heading_key(name)) > 1:
                raise LabelError(f"{self.path} has several columns named '{name}'. Keep one.")
            if _heading_key(name) in keys:
                return keys.index(_heading_key(name))
        return None

    def position(self, column: str | int) -> int:
        found = column if isinstance(column, int) else self.find(column)
        if found is None:
            hint = suggest(str(column), self.header)
            raise LabelError(f"{self.path} has no column '{column}'. {hint}")
        return found

    def column(self, column: str | int) -> list[str]:
        """The cells of a column, given by its name or its position from 0."""
        position = self.position(column)
        return [row[position] for row in self.rows]

    def numbers(self, column: str | int, *, blanks: bool = False) -> np.ndarray:
        """A column as finite float64. With `blanks`, empty cells are allowed, and give NaN."""
        position = self.position(column)
        cells = self.column(position)
        if (plain := self._plain_numbers(cells)) is not None:
            return plain
        readings = [_readings(cell) for cell in cells]
        marks = _proven_marks(readings)
        values = np.full(len(cells), np.nan)
        for row, (cell, (point, comma)) in enumerate(zip(cells, readings, strict=True)):
            if point is None and comma is None:
                if not (blanks and cell in BLANKS):
                    raise self._bad_cell(row, position, "is not a number. Correct it")
            elif point is None or comma is None or point == comma:
                values[row] = comma if point is None else point
            else:
                mark = (
                    marks or self._marks or ("." if self.delimiter == "," and "." in cell else "")
                )
                if len(mark) != 1:
                    remedy = "Save the table with no thousands separators and with decimal points"
                    problem = f"may mean {point:.15g} or {comma:.15g}. {remedy}, comma-separated"
                    raise self._bad_cell(row, position, problem)
                values[row] = point if mark == "." else comma
        return values

    def coordinate_columns(self) -> tuple[int, int] | None:
        """The positions of x and y, or of longitude and latitude."""
        headings = list(map(_bare, self.header))
        for patterns in _COORDINATES:
            xs, ys = ([p for p, h in enumerate(headings) if re.fullmatch(n, h)] for n in patterns)
            if xs and ys:
                return self.position(self.header[xs[0]]), self.position(self.header[ys[0]])
        return None

    def require_rows(self) -> None:
        if not self.rows:
            raise LabelError(f"{self.path} has no rows below its header. Fill it in.")

    def take(self, rows: Sequence[int]) -> "Table":
        return replace(self, rows=[self.rows[i] for i in rows], lines=[self.lines[i] for i in rows])

    def is_remarks(self, position: int) -> bool:
        """Its heading must say so, or else mistyped numbers could pass for remarks."""
        if not position or not _REMARKS.fullmatch(name_key(self.header[position])):
            return False
        cells = list(filter(None, self.column(position)))
        return 2 * sum(map(is_number, cells)) <= len(cells)

    def _plain_numbers(self, cells: list[str]) -> np.ndarray | None:
        """The quick way, for columns that leave no doubt."""
        allowed = r"[0-9eE+\-.]*" if self.delimiter == "," else r"[0-9eE+\-]*"
        if not re.fullmatch(allowed, "".join(cells)):
            return None
        try:
            values = np.array(cells, np.float64)
        except ValueError:
            return None
        return values if np.isfinite(values).all() else None

    @cached_property
    def _keys(self) -> list[str]:
        return list(map(_heading_key, self.header))

    @cached_property
    def _marks(self) -> str:
        return _proven_marks(map(_readings, chain.from_iterable(self.rows)))

    def _bad_cell(self, row: int, position: int, problem: str) -> LabelError:
        cell, heading = self.rows[row][position], self.header[position]
        value = f"'{cell[:60]}'" if cell else "the empty cell"
        return LabelError(
            f"{self.path}, line {self.lines[row]}: {value} in the column '{heading}' {problem}."
        )


def is_table(path: PathLike) -> bool:
    return Path(path).suffix.lower() in TABLE_SUFFIXES


def is_coordinate(heading: str) -> bool:
    return any(re.fullmatch(name, _bare(heading)) for pair in _COORDINATES for name in pair)


def _heading_key(heading: str) -> str:
    return name_key(heading).replace(" ", "_")


def _bare(heading: str) -> str:
    return re.sub(r"[(\[].*|[ _](dd|deg|m|wgs_?84)$|[\W_]", "", name_key(heading))


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return _readings(cell) != (None, None)


def is_total(name: str) -> bool:
    """Whether a row or column of this name adds up the others."""
    return bool(_TOTAL.fullmatch(name_key(name)))


def read_table(path: PathLike, sheet: str | None = None, *, opening_only: bool = False) -> Table:
    """Read a table whose first full row names the columns; titles above it are skipped."""
    return _tabulate(os.fspath(path), *read_rows(path, sheet, opening_only=opening_only))


def read_rows(
    path: PathLike, sheet: str | None = None, *, opening_only: bool = False
) -> tuple[list[_Record], str]:
    """The rows that hold anything, and their delimiter."""
    name = os.fspath(path)
    if Path(path).suffix.lower() in (*SHEET_SUFFIXES, ".dbf") and Path(path).is_file():
        return [(n, cells) for n, row in read_sheet(name, sheet) if (cells := _trimmed(row))], ","
    csv.field_size_limit(2**31 - 1)  # one cell may hold a whole polygon
    try:
        size = Path(path).stat().st_size
        limits.require_within(size, limits.TABLE_BYTES, f"bytes in {name}", "Use fewer rows.")
        with Path(path).open(encoding="utf-8-sig", newline="") as stream:
            opening = list(islice(stream, _OPENING_ROWS))
            if any("\0" in line for line in opening):
                raise UnicodeError
            delimiter = max(_DELIMITERS, key=lambda mark: _regularity(opening, mark))
            if not _regularity(opening, delimiter):
                delimiter = ","
            records = _records(chain(opening, stream), delimiter, name)
            kept = list(islice(records, _OPENING_ROWS if opening_only else None))
    except FileNotFoundError as error:
        raise LabelError(f"{name} does not exist. Check the name.") from error
    except OSError as error:
        raise LabelError(f"Cannot read {name}: {error.strerror}.") from error
    except UnicodeError as error:
        raise LabelError(f"{name} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    return kept, delimiter


def write_table(path: PathLike, header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV. Numbers keep every digit, None is empty, and text never becomes a formula."""
    require_ending(path, "CSV")
    with Path(path).open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerows(map(guarded, row) for row in chain([header], rows))


def guarded(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    # The csv module leaves a lone carriage return unquoted, where it would start a new row.
    cell = re.sub(r"\r\n?", "\n", cell)
    return f"'{cell}" if _FORMULA.match(cell) and not _PLAIN.fullmatch(cell) else cell


def _unguarded(cell: str) -> str:
    return cell[1:].strip() if cell[:1] == "'" and _FORMULA.match(cell) else cell


def _regularity(lines: list[str], delimiter: str) -> int:
    """How many of the lines `delimiter` cuts into the same number of cells."""
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _records(lines: Iterable[str], delimiter: str, path: str) -> Iterator[_Record]:
    """The rows that hold anything, without their trailing empty cells."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if cells := _trimmed(row):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise LabelError(
            f"{path}, line {line}: a quotation mark is never closed at the end of its cell. "
            "Close it, or remove it."
        ) from error


def _trimmed(row: list[str]) -> list[str]:
    cells = [_unguarded(cell.strip()) for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _tabulate(path: str, records: list[_Record], delimiter: str) -> Table:
    if not records:
        raise LabelError(f"{path} is empty. Check that it was saved.")
    widths = Counter(len(cells) for _, cells in records[:_OPENING_ROWS])
    usual = max(widths, key=lambda width: (width > 1, widths[width], width))
    start = next(i for i, (_, cells) in enumerate(records) if len(cells) >= usual)
    if start and _is_short_header(records[start - 1][1], records[start][1]):
        start -= 1
    line, header = records[start]
    if all(map(is_number, header)):
        raise LabelError(
            f"{path}, line {line}: found numbers where the columns' names should be. "
            "Put a row above them that names every column."
        )
    body = [record for record in records[start + 1 :] if record[1] != header]
    for line, cells in body:
        if len(cells) > len(header):
            raise LabelError(
                f"{path}, line {line}: there are {len(cells)} cells, but line {records[start][0]} "
                f"names {len(header)} columns. Name every column, and put quotation marks around "
                f"cells that hold {delimiter!r}."
            )
        cells.extend([""] * (len(header) - len(cells)))
    return Table(path, header, [cells for _, cells in body], [line for line, _ in body], delimiter)


def _is_short_header(row: list[str], below: list[str]) -> bool:
    """Whether a row is no title, but the header of rows that have too many cells."""
    is_data = bool(below[0]) and 2 * sum(map(is_number, below)) >= len(below)
    return is_data and len(row) > 1 and not any(map(is_number, row))


def _readings(cell: str) -> tuple[float | None, float | None]:
    """A cell's value if the decimal mark is a point, and if it is a comma."""
    cell = cell.translate(_TYPOGRAPHY)
    return _with_point(cell), _with_point(cell.translate(_SWAP_MARKS))


def _with_point(cell: str) -> float | None:
    if grouped := _GROUPED.fullmatch(cell):
        cell = cell.replace(grouped[1], "")
    return value if _PLAIN.fullmatch(cell) and math.isfinite(value := float(cell)) else None


def _proven_marks(readings: Iterable[tuple[float | None, float | None]]) -> str:
    """The decimal marks of the cells that can be read only one way."""
    ways = {(point is not None, comma is not None) for point, comma in readings}
    return "".join(
        mark for mark, way in ((".", (True, False)), (",", (False, True))) if way in ways
    )
