"""Users' text on its way into XML."""

import re


def printable(name: str) -> str:
    """XML has no way to hold control characters."""
    return re.sub(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]", " ", name)
