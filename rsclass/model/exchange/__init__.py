"""Signatures in other tools' files. Each format is a module here, with `read` and maybe `write`."""

import os
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from rsclass import limits
from rsclass.errors import LabelError, ModelError, OptionError, cause_of, suggest
from rsclass.model.model import Model
from rsclass.staging import PathLike

# Each format's module, its name in messages, and the endings of its files.
_FORMATS = {
    "json": ("readable", "a JSON signature file", (".json",)),
    "grass": ("grass", "a GRASS 8 signature file", (".sig", "")),
    "saga": ("saga", "a SAGA statistics file", (".xml",)),
    "arcgis": ("arcgis", "an ArcGIS signature file", (".gsg",)),
    "envi": ("envi", "an ENVI spectral library", (".sli", ".hdr", ".lib")),
    "csv": ("spectra", "a table of spectra", (".csv", ".tsv", ".txt")),
}
_MOST_BYTES = 1 << 28


def format_of(path: PathLike, asked: str | None) -> str:
    if asked is not None and asked not in _FORMATS:
        raise OptionError(f"There is no format '{asked}'. {suggest(asked, _FORMATS)}")
    by_ending = (name for name, row in _FORMATS.items() if Path(path).suffix.lower() in row[2])
    if (name := asked or next(by_ending, None)) is None:
        endings = ", ".join(f"{row[2][0]} ({name})" for name, row in _FORMATS.items())
        raise OptionError(
            f"The name of {path} does not show its format. End it in one of {endings}."
        )
    return name


def read_signatures(path: PathLike, file_format: str | None = None) -> Model:
    name = format_of(path, file_format)
    try:
        size = Path(path).stat().st_size
        limits.require_within(size, _MOST_BYTES, f"bytes in {path}", "Keep fewer signatures.")
        return _module(name).read(Path(path))
    except OSError as error:
        raise ModelError(
            f"Cannot read {error.filename or path}: {error.strerror}. Check the name."
        ) from error
    except UnicodeError as error:
        raise ModelError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (
        *(ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError),
        *(SyntaxError, ModelError, LabelError, OptionError),
    ) as error:
        if str(error).startswith(os.fspath(Path(path))):
            raise ModelError(str(error)) from error
        raise ModelError(
            f"Cannot read {path} as {_FORMATS[name][1]}: {cause_of(error)}."
        ) from error


def write_signatures(
    model: Model, path: Path, file_format: str, band_names: Sequence[str] = ()
) -> None:
    if not hasattr(module := _module(file_format), "write"):
        raise OptionError(
            f"rsclass reads the {file_format} format, but does not write it. Choose csv or json."
        )
    module.write(model, path, list(band_names) or model.variables)


def files_of(path: PathLike) -> list[Path]:
    """Everything that reading `path` may open."""
    file = Path(path)
    return [
        file,
        Path(f"{file}.hdr"),
        *(file.parent / f"{file.stem}{e}" for e in ("", ".hdr", ".sli")),
    ]


def _module(name: str) -> Any:
    return import_module(f"{__name__}.{_FORMATS[name][0]}")
