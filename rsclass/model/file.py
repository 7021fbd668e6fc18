"""The .rsc file: a zip of one JSON manifest and plain .npy arrays. Loading never runs code."""

import io
import json
import math
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from rsclass import limits
from rsclass.credentials import redacted
from rsclass.errors import LabelError, ModelError, OptionError, cause_of
from rsclass.methods.base import require
from rsclass.model.migration import migrate
from rsclass.model.model import Model
from rsclass.model.schema import FORMAT, VERSION, from_manifest, to_manifest
from rsclass.staging import PathLike

_MANIFEST = "manifest.json"
# What the zip, JSON and .npy readers raise on damage, and our own values on the wrong types.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, SyntaxError, TokenError),
    *(ValueError, TypeError, LookupError, AttributeError, OverflowError),
    *(ModelError, LabelError, OptionError),
)


def write_model(model: Model, path: Path) -> None:
    """The same model always gives the same bytes."""
    manifest, arrays = to_manifest(model)
    text = redacted(json.dumps(manifest, indent=1, allow_nan=False))
    _require_within_limits(
        len(text), sum(array.nbytes + 128 for array in arrays.values()), path.name
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), text, zipfile.ZIP_DEFLATED)
        for name, array in arrays.items():
            content = io.BytesIO()
            np.lib.format.write_array(content, np.ascontiguousarray(array), (1, 0), False)
            # Covariances hardly shrink, and those of many bands take a while to try.
            packing = zipfile.ZIP_STORED if name.startswith("signatures/") else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(name), content.getvalue(), packing, 1)


def read_model(path: PathLike) -> Model:
    """A model whose parts are known to agree, or a `ModelError`."""
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise ModelError(
            f"Cannot read the model {path}: {error.strerror}. Check the name."
        ) from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            entries = archive.infolist()
            sizes = archive.getinfo(_MANIFEST).file_size, sum(item.file_size for item in entries)
            _require_within_limits(*sizes, path)
            manifest = _parse(_read(archive, _MANIFEST))
            require(manifest["format"] == FORMAT, "it is another kind of file")
            if manifest["version"] in (1, VERSION):
                names = [item.filename for item in entries if item.filename != _MANIFEST]
                arrays = {name: _array(_read(archive, name)) for name in names}
                if manifest["version"] == 1:
                    migrate(manifest, arrays)
                return from_manifest(manifest, arrays)
    except _DAMAGE as error:
        raise ModelError(
            f"{path} is damaged or is not an rsclass model ({cause_of(error)}). "
            "Make one with rsclass train."
        ) from error
    raise ModelError(
        f"{path} has format version {manifest['version']}, and this rsclass reads up to "
        f"{VERSION}. Upgrade rsclass."
    )


def is_model(path: PathLike) -> bool:
    """Whether the file is named as a model, sound or not, or holds a model's manifest."""
    if Path(path).suffix.lower() == ".rsc":
        return True
    try:
        with zipfile.ZipFile(path) as archive:
            return _MANIFEST in archive.namelist()
    except _DAMAGE:
        return False


def _require_within_limits(manifest_bytes: int, array_bytes: int, path: PathLike) -> None:
    remedy = "Train with fewer trees, pixels or classes."
    limits.require_within(
        manifest_bytes, limits.MANIFEST_BYTES, f"bytes of metadata in {path}", remedy
    )
    limits.require_within(array_bytes, limits.MODEL_BYTES, f"bytes of data in {path}", remedy)


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    entry = archive.getinfo(name)
    require(entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), "odd compression")
    # Asking for the declared size keeps an entry that understates it from filling memory.
    with archive.open(entry) as stream:
        return stream.read(entry.file_size + 1)


def _parse(content: bytes) -> Any:
    """JSON with only such numbers as kernels take and `--json` can print."""

    def finite(text: str) -> float:
        require(math.isfinite(number := float(text)), "a number is not finite")
        return number

    def whole(text: str) -> int:
        require(abs(number := int(text)) < 2**63, "a number is too large")
        return number

    return json.loads(content, parse_float=finite, parse_constant=finite, parse_int=whole)


def _array(content: bytes) -> np.ndarray:
    """A view on the bytes, so that a false header cannot ask for memory."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
    require(dtype.kind in "iuf" and not fortran_order, "an array does not hold plain numbers")
    return np.frombuffer(content, dtype, offset=stream.tell()).reshape(shape)
