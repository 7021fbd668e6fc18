"""The plugin, and its provider: an algorithm for each command that the program describes."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from processing.core.ProcessingConfig import ProcessingConfig, Setting
from qgis.core import Qgis, QgsApplication, QgsMessageLog, QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from . import PROGRAM_FILE
from .algorithm import Algorithm
from .program import ProgramError, describe

PROGRAM_SETTING = "RSCLASS_PROGRAM"

_HERE = Path(__file__).parent
_REMEDY = (
    "Run `rsclass qgis install`, or set the program under "
    "Settings > Options > Processing > Providers > rsclass."
)


class Plugin:
    def __init__(self, iface: Any) -> None:
        self._iface = iface
        self._provider: Any = None

    def initProcessing(self) -> None:
        if self._provider is None:
            self._provider = Provider(self._complain)
            QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        self.initProcessing()

    def unload(self) -> None:
        QgsApplication.processingRegistry().removeProvider(self._provider)
        self._provider = None

    def _complain(self, message: str) -> None:
        QgsMessageLog.logMessage(message, "rsclass", Qgis.MessageLevel.Critical)
        if self._iface is not None:
            self._iface.messageBar().pushCritical("rsclass", message)


class Provider(QgsProcessingProvider):
    def __init__(self, complain: Any) -> None:
        super().__init__()
        self._complain = complain
        self._version = ""

    def id(self) -> str:
        return "rsclass"

    def name(self) -> str:
        return "rsclass"

    def icon(self) -> QIcon:
        return QIcon(str(_HERE / "icon.svg"))

    def versionInfo(self) -> str:
        return self._version

    def supportsNonFileBasedOutput(self) -> bool:
        return False

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif", "tiff"]

    def supportedOutputRasterLayerFormatAndExtensions(self) -> list[Any]:
        """QGIS 4 asks this in place of the above. Its pairs are tuples or objects, by version."""
        pairs = super().supportedOutputRasterLayerFormatAndExtensions()
        return [p for p in pairs if (p[0] if isinstance(p, tuple) else p.format) == "GTiff"]

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return ["gpkg"]

    def load(self) -> bool:
        ProcessingConfig.setGroupIcon(self.name(), self.icon())
        title = "The rsclass program (empty: the one that installed this plugin)"
        ProcessingConfig.addSetting(
            Setting(self.name(), PROGRAM_SETTING, title, "", valuetype=Setting.FILE)
        )
        ProcessingConfig.readSettings()
        self.refreshAlgorithms()
        return True

    def unload(self) -> None:
        ProcessingConfig.removeSetting(PROGRAM_SETTING)

    def loadAlgorithms(self) -> None:
        program = ProcessingConfig.getSetting(PROGRAM_SETTING) or _installed_program()
        try:
            description = describe(program)
        except ProgramError as error:
            self._complain(f"{error} {_REMEDY}")
            return
        self._version = description["version"]
        for command in description["commands"]:
            self.addAlgorithm(Algorithm(program, command))


def _installed_program() -> str:
    """A plugin from the zip has no note of the program, and looks on the PATH."""
    note = _HERE / PROGRAM_FILE
    return note.read_text(encoding="utf-8") if note.exists() else "rsclass"
