"""The standard Processing dialog, showing only the chosen method's parameters."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProcessingContext
from qgis.PyQt.QtGui import QTextOption
from qgis.PyQt.QtWidgets import QTextEdit

from .log import without_quoted_addresses
from .parameters import Field, describe_use, parameter_name

try:  # QGIS 4.2 and later
    from processing.gui.algorithm_widget import AlgorithmWidget
except ImportError:
    from processing.gui.AlgorithmDialog import AlgorithmDialog as AlgorithmWidget


class _Dialog(AlgorithmWidget):
    def createFeedback(self) -> Any:
        """Processing starts each log with the form's values, tokens and all."""
        feedback = super().createFeedback()
        push = feedback.pushCommandInfo
        feedback.pushCommandInfo = lambda text: push(without_quoted_addresses(text))
        return feedback


def make_dialog(algorithm: Any, fields: list[Field], parent: Any) -> Any:
    dialog = _Dialog(algorithm, parent=parent)
    if not (rows := getattr(dialog.mainWidget(), "wrappers", None)):
        return dialog  # a panel that is written in C++ keeps its rows to itself
    for log in dialog.findChildren(QTextEdit, "txtLog"):
        log.setWordWrapMode(QTextOption.WrapMode.WordWrap)  # so that a wide table scrolls
    for row in rows.values():
        if label := row.wrappedLabel():
            label.setWordWrap(True)
    # "[optional]" would mislead: these have several forms, of which one is needed.
    for field in fields:
        if field["kind"] in ("scene", "one scene", "series", "layer") and not field["advanced"]:
            for suffix in ("", "_FILES"):
                if row := rows.get(parameter_name(field["name"], suffix)):
                    row.wrappedLabel().setText(row.parameterDefinition().description())
    if of_methods := [field for field in fields if "methods" in field]:
        rows["METHOD"].widgetValueHasChanged.connect(lambda _: _follow_method(rows, of_methods))
        _follow_method(rows, of_methods)
    return dialog


def _follow_method(rows: dict[str, Any], fields: list[Field]) -> None:
    method = str(rows["METHOD"].parameterValue())
    for field in fields:
        row, use = rows[parameter_name(field["name"])], field["methods"].get(method)
        row.wrappedLabel().setVisible(bool(use))
        row.wrappedWidget().setVisible(bool(use))
        if use:
            row.wrappedLabel().setText(f"{field['key'].capitalize()}: {describe_use(use)}")
        else:
            row.setParameterValue(None, QgsProcessingContext())
