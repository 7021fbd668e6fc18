"""Machine code kept between runs. Loading it is running it, so no one else may write it."""

import hashlib
import logging
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

log = logging.getLogger(__name__)


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("RSCLASS_CACHE_DIR") or user_cache_path("rsclass", False))


def cached(name: str, key: str, compile_code: Callable[[], bytes]) -> bytes:
    """The code stored under `key`, or else that of `compile_code`, which is then stored."""

    def digest(code: bytes = b"") -> bytes:
        return hashlib.sha256(key.encode() + code).digest()

    folder = cache_folder()
    path = folder / f"{name}-{digest().hex()[:32]}.bin"
    with suppress(OSError), path.open("rb") as file:
        # The open file is judged too, since the folder could be swapped in between.
        if _is_private(folder, folder.stat()) and _is_private(path, os.fstat(file.fileno())):
            stored = file.read()
            if digest(stored[32:]) == stored[:32]:
                return stored[32:]

    _log_once(logging.INFO, "Compiling kernels for this processor. Later runs reuse them.")
    code = compile_code()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not _is_private(folder, folder.stat()):
            raise PermissionError(0, "other users may write to it")
        with tempfile.TemporaryDirectory(dir=folder) as staging:
            staged = Path(staging, path.name)
            staged.touch(mode=0o644)
            staged.write_bytes(digest(code) + code)
            staged.replace(path)
    except OSError as error:
        _log_once(
            logging.WARNING,
            f"Cannot keep compiled code in {folder} ({error.strerror}), so each run compiles "
            "again. Set RSCLASS_CACHE_DIR to a new folder in your home folder.",
        )
    return code


def _is_private(path: Path, status: os.stat_result) -> bool:
    if sys.platform == "win32":
        # Python cannot read access lists, and Windows keeps a user's profile to that user.
        profile = Path.home(), Path(os.environ.get("LOCALAPPDATA") or Path.home())
        return any(path.resolve().is_relative_to(own.resolve()) for own in profile)
    return status.st_uid in (os.geteuid(), 0) and not status.st_mode & 0o022


@cache
def _log_once(level: int, message: str) -> None:
    log.log(level, message)
