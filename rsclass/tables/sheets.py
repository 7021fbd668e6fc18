"""Workbooks and dBASE files, which GDAL reads."""

import re
import zipfile
from pathlib import Path
from typing import Any

from rsclass import limits
from rsclass.errors import LabelError, listed, suggest
from rsclass.legend import name_key
from rsclass.staging import PathLike

SHEET_SUFFIXES = (".xlsx", ".xlsm", ".ods", ".xls")


def gdal_path(path: PathLike) -> str:
    """The name under which pyogrio opens that very file: it takes "!" and ";" for a URL's parts."""
    name = str(Path(path).absolute())
    return f"/vsisubfile/0_0,{name}" if re.search("[!;]", name) else name


def read_sheet(path: str, sheet: str | None) -> list[tuple[int, list[str]]]:
    """Each row's number, and its cells as text."""
    import pyogrio

    if path.lower().endswith(".xls"):
        raise LabelError(f"{path} is in Excel's old format. Save it as .xlsx or 'CSV UTF-8'.")
    is_dbase, dataset = path.lower().endswith(".dbf"), gdal_path(path)
    options = {} if is_dbase else {"HEADERS": "DISABLE", "FIELD_TYPES": "STRING"}
    try:
        size = Path(path).stat().st_size
        if not is_dbase:
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
        limits.require_within(size, limits.TABLE_BYTES, f"bytes in {path}", "Use fewer rows.")
        names = pyogrio.list_layers(dataset)[:, 0]
        about = {n: pyogrio.read_info(dataset, layer=n, **options) for n in names}
        filled = [n for n in names if about[n]["features"] and len(about[n]["fields"]) > 1]
        chosen = [n for n in filled if sheet is None or name_key(n) == name_key(sheet)]
        if not filled:
            raise LabelError(f"{path} has no sheet with a table. Check that it was saved.")
        if sheet is not None and not chosen:
            raise LabelError(f"{path} has no sheet '{sheet}'. {suggest(sheet, filled)}")
        if len(chosen) > 1:
            raise LabelError(
                f"{path} has several sheets: {listed(chosen)}. Save one as a file of its own or, "
                "for labels, choose it with --layer."
            )
        encoding = undeclared_encoding(about[chosen[0]])
        header, lines, _, columns = pyogrio.raw.read(
            dataset, layer=chosen[0], encoding=encoding, return_fids=True, **options
        )
    except UnicodeError as error:
        raise not_utf8(path) from error
    except (RuntimeError, OSError, zipfile.BadZipFile) as error:
        raise LabelError(f"{path} is damaged ({error}). Save it as 'CSV UTF-8'.") from error
    rows = [["" if c is None else str(c) for c in row] for row in zip(*columns, strict=True)]
    # GDAL may take a later sheet's first row for names, whatever it is told, or else makes some up.
    first = [name if is_dbase else re.sub(r"^Field\d+$", "", name) for name in header["fields"]]
    return [(1, first), *zip(lines.tolist(), rows, strict=True)]


def undeclared_encoding(about: dict[str, Any]) -> str | None:
    """UTF-8 for a shapefile that declares none, which pyogrio would read as Latin-1."""
    return "UTF-8" if about["driver"] == "ESRI Shapefile" and about["encoding"] != "UTF-8" else None


def not_utf8(source: str) -> LabelError:
    remedy = "Export it as UTF-8"
    if source.lower().endswith((".shp", ".dbf", ".zip", ".shz")):
        remedy = "Beside its .dbf, put a .cpg file that names the encoding, such as 1252"
    return LabelError(f"The text in {source} is not UTF-8. {remedy}.")
