"""Outputs that appear whole or not at all."""

import errno
import os
import shutil
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import count, takewhile
from pathlib import Path
from types import TracebackType
from typing import Self

from rsclass.errors import OutputError
from rsclass.staging import holders
from rsclass.staging.inputs import files_behind
from rsclass.staging.moving import move_all, require_replaceable

PathLike = str | os.PathLike[str]

# Files that describe a raster or hold a GeoPackage's last edits, and so would spoil its successor.
_APPENDED_SIDECARS = (".aux.xml", ".ovr", ".msk", ".vat.dbf", ".vat.cpg", "-wal", "-shm")
_REPLACING_SIDECARS = {".tif": (".qml", ".tfw"), ".shp": (".cpg", ".prj", ".qix", ".sbn", ".sbx")}

_DISK_FULL = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT, errno.EIO)

STYLE_GENERATOR = "rsclass"


class Staging:
    """Write every output of a command beside its place, then move them all in.

    ``with Staging([map, table], ...) as staging`` checks the outputs before any work.
    Write each to ``staging.path(output)``; whatever else is written in that folder moves with it
    as a sidecar. The first output moves last, since Make takes it for the proof that all is done.
    """

    def __init__(
        self,
        outputs: Iterable[PathLike | None],
        *,
        inputs: Iterable[PathLike | None] = (),
        overwrite: bool,
    ) -> None:
        self._outputs = [Path(output) for output in outputs if output is not None]
        self._inputs = {os.fspath(path) for path in inputs if path is not None}
        self._folders: dict[Path, Path] = {}
        self._overwrite = overwrite
        self._started = time.time()
        if len({output.resolve() for output in self._outputs}) < len(self._outputs):
            names = ", ".join(map(str, self._outputs))
            raise OutputError(f"Two outputs have the same name ({names}). Give each its own.")
        for output in self._outputs:
            if output.exists() and not output.is_file():
                raise OutputError(f"{output} is not a regular file. Name a file to write.")
            self._refuse_input(output)
            if output.exists() and not overwrite:
                raise OutputError(f"{output} already exists. Pass --overwrite to replace it.")
            if not output.parent.is_dir():
                raise OutputError(
                    f"Cannot write {output}: there is no folder {output.parent}. Make it first."
                )
            if _is_tiff(output):
                self._refuse_foreign_style(output.with_suffix(".qml"))
            require_replaceable(output)

    def __enter__(self) -> Self:
        try:
            for output in self._outputs:
                self._folders[output] = _new_folder(output)
        except OSError as error:
            self._discard()
            raise OutputError(
                f"Cannot write {output}: {error.strerror}. Choose another folder."
            ) from error
        return self

    def path(self, output: PathLike) -> Path:
        return self._folders[Path(output)] / Path(output).name

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        holders.release()
        try:
            if error is None:
                self._publish()
        except OSError as failure:
            error = failure
        finally:
            self._discard()
        if isinstance(error, OSError) and self._outputs:
            cause = error.strerror or error
            remedy = "Free some space" if error.errno in _DISK_FULL else "Choose another folder"
            raise OutputError(f"Cannot write {self._outputs[0]}: {cause}. {remedy}.") from error

    @cached_property
    def _input_files(self) -> list[Path]:
        return files_behind(self._inputs)

    def _refuse_input(self, output: Path) -> None:
        if output.is_dir():
            folder = output.resolve()
            if any(path.resolve().is_relative_to(folder) for path in self._input_files):
                raise OutputError(f"{output} holds an input of this command. Choose another name.")
        elif output.exists() and any(map(output.samefile, self._input_files)):
            raise OutputError(f"{output} is an input of this command. Choose another name.")

    def _refuse_foreign_style(self, path: Path) -> None:
        """Ours may outlive its map, but a style that someone saved in QGIS is their work."""
        if path.suffix == ".qml" and path.is_file() and not self._overwrite:
            with path.open("rb") as file:
                if f'generator="{STYLE_GENERATOR}"'.encode() not in file.read(200):
                    raise OutputError(f"{path} already exists. Pass --overwrite to replace it.")

    def _publish(self) -> None:
        arriving = [
            (staged, output.parent / staged.name)
            for output in reversed(self._outputs)
            for staged in sorted(
                self._folders[output].iterdir(), key=lambda path: path.name == output.name
            )
        ]
        for staged, target in arriving:
            if target.is_dir() and not staged.is_dir():
                raise OutputError(f"{target} is a folder. Move it, or choose another name.")
        # Old files wait in the staging folder, from where a failure can bring them back.
        leaving = {
            sidecar: self._folders[output]
            for output in self._outputs
            if self.path(output).exists()
            for sidecar in _sidecars(output)
            if sidecar.is_file()
        } | {target: staged.parent for staged, target in arriving if os.path.lexists(target)}
        for path in leaving:
            self._refuse_input(path)
            self._refuse_foreign_style(path)
        for output in self._outputs:
            self._remove_abandoned(output)
        if arriving:
            leaving.pop(arriving[-1][1], None)  # replaced in one step, so it is never absent
            aside = [
                (path, folder / f".old{n}") for n, (path, folder) in enumerate(leaving.items())
            ]
            move_all([*aside, *arriving])

    def _remove_abandoned(self, output: Path) -> None:
        """Clear what a killed run left behind."""
        for slot in takewhile(os.path.lexists, _slots(output)):
            with suppress(OSError):
                is_ours = slot.samefile(self._folders[output].parent)
                if not is_ours and slot.stat().st_mtime < self._started:
                    shutil.rmtree(slot)

    def _discard(self) -> None:
        for folder in self._folders.values():
            shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):
                folder.parent.rmdir()


def make_folder(path: PathLike) -> None:
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(
            f"Cannot make the folder {path}: {error.strerror}. Choose another."
        ) from error


def _sidecars(output: Path) -> list[Path]:
    # map.qml belongs to map.tif, not to a map.png or map.rsc beside it.
    kind = ".tif" if _is_tiff(output) else output.suffix.lower()
    replacing = _REPLACING_SIDECARS.get(kind, ()) if output.exists() else ()
    appended = (output.with_name(output.name + ending) for ending in _APPENDED_SIDECARS)
    return [*appended, *map(output.with_suffix, replacing)]


def _is_tiff(path: Path) -> bool:
    return path.suffix.lower() in (".tif", ".tiff", ".gtif", ".gtiff")


def _slots(output: Path) -> Iterator[Path]:
    """Where runs stage an output. They are numbered, so that finding them lists no large folder."""
    # Short, since Windows allows a path only 260 letters.
    stem = f".{output.name[:16]}.{zlib.crc32(os.fsencode(output.name)):08x}"
    return (output.with_name(f"{stem}{number}.partial") for number in count())


def _new_folder(output: Path) -> Path:
    """With the usual permissions: on Windows, files from a private folder would stay private."""
    slots = _slots(output)
    while True:
        with suppress(FileExistsError):
            (slot := next(slots)).mkdir()
            # A run whose slot was cleared must not publish the files of the next to take it.
            (folder := slot / os.urandom(4).hex()).mkdir()
            return folder
