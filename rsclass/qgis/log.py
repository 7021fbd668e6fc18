"""Text for the Log tab, which users paste into mails and bug reports. Nothing here needs QGIS."""

import re

_ADDRESS = re.compile(r"://|/vsicurl|password=", re.IGNORECASE)
_QUOTED = re.compile(r"""(['"])((?:\\.|(?!\1).)*)\1""")
_BREAKS_WORD = re.compile(r"(?<=\w[-/])(?=\w)")


def without_address(value: str) -> str:
    """Any part of an address may be a token, so none is shown. The program's messages name it."""
    return "ADDRESS" if _ADDRESS.search(value) else value


def without_quoted_addresses(text: str) -> str:
    return _QUOTED.sub(lambda match: match[1] + without_address(match[2]) + match[1], text)


def with_rigid_tables(text: str) -> str:
    """The log is HTML, which would close up a table's columns and wrap its rows."""
    return "\n".join(_rigid(line) if "  " in line else line for line in text.splitlines())


def _rigid(row: str) -> str:
    return _BREAKS_WORD.sub("\N{WORD JOINER}", row).replace(" ", "\N{NO-BREAK SPACE}")
