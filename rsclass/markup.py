"""Users' text on its way into XML or a command line."""

import os
import re
import shlex
from collections.abc import Iterable


def command_line(words: Iterable[str]) -> str:
    """Quoted for this system's shell. Windows takes single quotes for part of a word."""
    if os.name != "nt":
        return shlex.join(words)
    return " ".join(w if re.fullmatch(r"[\w./\\:=-]+", w) else f'"{w}"' for w in words)


def printable(name: str) -> str:
    """Without control characters, which XML cannot hold and a terminal would act on."""
    return re.sub(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]", " ", name)
