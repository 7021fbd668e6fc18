"""One command as a Processing algorithm."""

from __future__ import annotations

import html
import shlex
from typing import Any

from qgis.core import QgsProcessingAlgorithm, QgsProcessingException

from .arguments import Arguments
from .log import with_rigid_tables, without_address
from .parameters import make_parameters
from .program import ProgramError, run
from .styling import style_when_loaded


class Algorithm(QgsProcessingAlgorithm):
    def __init__(self, program: str, command: dict[str, Any]) -> None:
        super().__init__()
        self._program = program
        self._command = command

    def createInstance(self) -> Algorithm:
        return Algorithm(self._program, self._command)

    def name(self) -> str:
        return self._command["name"]

    def displayName(self) -> str:
        return self._command["words"][-1].capitalize()

    def groupId(self) -> str:
        return "".join(self._command["words"][:-1])

    def group(self) -> str:
        return self.groupId().capitalize()

    def icon(self) -> Any:
        return self.provider().icon()

    def tags(self) -> list[str]:
        return ["land cover", "classification", *self._command["methods"]]

    def shortDescription(self) -> str:
        return self._command["help"][0]

    def shortHelpString(self) -> str:
        methods = self._command["methods"].items()
        paragraphs = [html.escape(text) for text in self._command["help"]]
        paragraphs += [f"<b>{name}</b>: {html.escape(summary)}" for name, summary in methods]
        return "\n".join(paragraphs)

    def initAlgorithm(self, config: dict[str, Any] | None = None) -> None:
        # Only our dialog hides other methods' parameters. In the modeller they are folded away.
        fold_methods = not (config or {}).get("own_dialog")
        for field in self._command["fields"]:
            for parameter in make_parameters(field, fold_methods=fold_methods):
                self.addParameter(parameter)

    def createCustomParametersWidget(self, parent: Any = None) -> Any:
        try:
            from .dialog import make_dialog
        except ImportError:  # Processing's dialog is no stable API; None asks for the plain one
            return None
        return make_dialog(self.create({"own_dialog": True}), self._command["fields"], parent)

    def processAlgorithm(
        self, parameters: dict[str, Any], context: Any, feedback: Any
    ) -> dict[str, Any]:
        arguments = Arguments(self, parameters, context, feedback)
        words, given = self._command["words"], arguments.words(self._command["fields"])
        feedback.pushCommandInfo(shlex.join(["rsclass", *words, *map(without_address, given)]))
        command = [self._program, *words, *self._command["always"], *given]
        try:
            printed = run(command, feedback)
        except ProgramError as error:
            raise QgsProcessingException(str(error)) from None
        feedback.pushCommandInfo(with_rigid_tables(printed))
        for path in arguments.outputs.values():
            style_when_loaded(path, context)
        return arguments.outputs
