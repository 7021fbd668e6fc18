"""Text for the Log tab, which users paste into mails and bug reports. Nothing here needs QGIS."""

import re

_ADDRESS = re.compile(r"://|/vsicurl|password=", re.IGNORECASE)
_QUOTED = re.compile(r"""(['"])((?:\\.|(?!\1).)*)\1""")
_TABLE_ROW = re.compile(r"^(?! *rsclass ).*  .*", re.MULTILINE)  # a command must survive copying
_RIGID = str.maketrans(
    {" ": "\N{NO-BREAK SPACE}", "-": "-\N{WORD JOINER}", "/": "/\N{WORD JOINER}"}
)


def without_address(value: str) -> str:
    """Any part of an address may be a token, so none is shown. The program's messages name it."""
    return "ADDRESS" if _ADDRESS.search(value) else value


def without_quoted_addresses(text: str) -> str:
    return _QUOTED.sub(lambda match: match[1] + without_address(match[2]) + match[1], text)


def with_rigid_tables(text: str) -> str:
    """The log is HTML, which would close up a table's columns and wrap its rows."""
    return _TABLE_ROW.sub(lambda row: row[0].translate(_RIGID), text)
