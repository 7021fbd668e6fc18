"""Fonts that have the letters of users' text."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from rsclass.errors import listed

log = logging.getLogger(__name__)


def fonts_for(texts: Sequence[str]) -> dict[str, Path]:
    """A font file for each letter: DejaVu Sans, or else one that is installed and has it."""
    fonts = dict.fromkeys("".join(texts), _usual_font())
    if not (lacking := {c for c in fonts if c.isprintable() and not c.isascii()}):
        return fonts

    from matplotlib.ft2font import FT2Font

    for path in _font_files():
        with suppress(OSError, RuntimeError):  # a damaged font is no reason to lose a map
            font = FT2Font(str(path))
            found = {c for c in lacking if font.scalable and font.get_char_index(ord(c))}
            fonts |= dict.fromkeys(found, path)
            lacking -= found
        if not lacking:
            return fonts
    spoilt = [text for text in texts if lacking & set(text)]
    log.info(
        f"No installed font has all the letters of {listed(spoilt)}, so the picture shows boxes "
        "for some. Install one that does, such as a Noto Sans. The map itself has the full names."
    )
    return fonts


def _usual_font() -> Path:
    """Matplotlib's own, found without the time that importing it takes."""
    package = find_spec("matplotlib")
    assert package and package.origin
    return Path(package.origin).parent / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf"


def _font_files() -> Iterator[Path]:
    yield _usual_font()
    from matplotlib.font_manager import findSystemFonts

    # A last-resort font claims every letter, and draws a box. Plain styles have short names.
    paths = (path for path in map(Path, findSystemFonts()) if "LastResort" not in path.name)
    yield from sorted(paths, key=lambda p: (len(p.name.replace("-Regular", "")), p))
