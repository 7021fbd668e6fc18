"""The QGIS plugin. It runs the rsclass program, and imports nothing else of rsclass.

This folder is copied into QGIS, whose Python may be as old as 3.8.
"""

from typing import Any

# The version of what `rsclass qgis describe` prints. An installed copy of the plugin may be
# older than the program, so raise this with any change that such a copy would misread.
FORMAT = 3
# Written beside this file by `rsclass qgis install`: the path of the program.
PROGRAM_FILE = "program.txt"


def classFactory(iface: Any) -> Any:
    from .provider import Plugin

    return Plugin(iface)
