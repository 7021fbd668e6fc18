"""Runs in QGIS's own Python: load the plugin, then call these functions as stdin asks."""

import json
import os
import sys
import time
import traceback
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from osgeo import gdal
from qgis import core, utils
from qgis.PyQt.QtCore import QEventLoop
from qgis.PyQt.QtWidgets import QCheckBox, QLabel, QTextEdit

PLUGIN = "rsclass_provider"


class Feedback(core.QgsProcessingFeedback):
    def __init__(self):
        super().__init__()
        self.steps, self.warnings, self.errors = [], [], []
        self.progressChanged.connect(self.steps.append)

    def pushWarning(self, text):
        self.warnings.append(text)

    def reportError(self, text, fatalError=False):
        self.errors.append(text.strip())


def version():
    return core.Qgis.QGIS_VERSION


def new_project():
    core.QgsProject.instance().clear()


def forms():
    """For each algorithm, the type of each parameter."""
    provider = core.QgsApplication.processingRegistry().providerById("rsclass")
    return {
        algorithm.name(): {p.name(): p.type() for p in algorithm.parameterDefinitions()}
        for algorithm in provider.algorithms()
    }


def run(name, parameters, selected=(), environment=None, cancel_when=None):
    """Run as the dialog does, as a background task. `cancel_when` is a pattern of files."""
    for key in selected:
        parameters[key] = core.QgsProcessingFeatureSourceDefinition(parameters[key], True)
    context, feedback, loop = core.QgsProcessingContext(), Feedback(), QEventLoop()
    context.setProject(core.QgsProject.instance())
    context.setInvalidGeometryCheck(
        core.QgsFeatureRequest.InvalidGeometryCheck.GeometryAbortOnInvalid
    )
    outcome = {}
    started = time.perf_counter()
    task = core.QgsProcessingAlgRunnerTask(_algorithm(name), parameters, context, feedback)
    task.executed.connect(lambda ok, results: (outcome.update(ok=ok, results=results), loop.quit()))
    with mock.patch.dict(os.environ, environment or {}):
        core.QgsApplication.taskManager().addTask(task)
        if cancel_when:
            pattern = Path(cancel_when)
            while not outcome and not any(pattern.parent.glob(pattern.name)):
                loop.processEvents()
                time.sleep(0.01)
            feedback.cancel()
        if not outcome:
            loop.exec()
    return outcome | {
        "seconds": time.perf_counter() - started,
        "steps": feedback.steps,
        "warnings": feedback.warnings,
        "errors": feedback.errors,
        "log": feedback.textLog().translate(str.maketrans("\xa0", " ", "\u2060")),
    }


def add_features(path, memory=False, select=None, subset=None, delete=None, fields=None, crs=None):
    """Add a layer to the project, as a user might have left it, and give its id."""
    layer = core.QgsVectorLayer(path, "my labels")
    if memory:
        layer = layer.materialize(core.QgsFeatureRequest())
    if select:
        layer.selectByExpression(select)
    if subset:
        layer.setSubsetString(subset)
    if delete:
        layer.startEditing()
        layer.deleteFeatures([feature.id() for feature in layer.getFeatures(delete)])
    for name, expression in (fields or {}).items():
        field = core.QgsField(layer.fields().field("id"))
        field.setName(name)
        layer.addExpressionField(expression, field)
    return _add(layer, crs)


def copy_field(layer_id, source, target):
    """Edit every feature, and leave the edits unsaved."""
    layer = core.QgsProject.instance().mapLayer(layer_id)
    layer.startEditing()
    for feature in layer.getFeatures():
        layer.changeAttributeValue(feature.id(), layer.fields().indexOf(target), feature[source])


def add_raster(path, crs=None):
    return _add(core.QgsRasterLayer(path, "my image"), crs)


def use_dialog(name, entries, press_run=False):
    """Fill in the real dialog, an entry at a time. Gives what it shows, and the layers loaded."""
    project = core.QgsProject.instance()
    dialog = _algorithm(name).createCustomParametersWidget(None)
    panel = dialog.mainWidget()
    for key, value in entries:
        dialog.setParameters({key: value})
    shown = {
        key: row.wrappedLabel().text()
        for key, row in panel.wrappers.items()
        if key.startswith("PARAM_") and not row.wrappedWidget().isHidden()
    }
    finished = []
    if press_run:
        loop = QEventLoop()
        dialog.algorithmFinished.connect(lambda ok, _: (finished.append(ok), loop.quit()))
        # A complaint about the form would wait in a box for ever.
        with mock.patch.object(sys.modules[dialog.runAlgorithm.__module__], "QMessageBox"):
            dialog.runButton().click()
        if not finished and not dialog.runButton().isEnabled():
            loop.exec()
    output = dialog.results().get("OUTPUT")
    loaded = [
        layer for layer in project.mapLayers().values() if output and output in layer.source()
    ]
    return {
        "shown": shown,
        "ok": finished == [True],
        "log": dialog.findChild(QTextEdit, "txtLog").toPlainText(),
        "results": dialog.results(),
        "loaded": [_describe_layer(layer) for layer in loaded],
    }


def form_widths(names):
    """The letters of each form's longest text that does not wrap."""
    dialogs = {name: _algorithm(name).createCustomParametersWidget(None) for name in names}
    widths = {}
    for name, dialog in dialogs.items():
        rigid = [label for label in dialog.findChildren(QLabel) if not label.wordWrap()]
        widths[name] = max(len(item.text()) for item in rigid + dialog.findChildren(QCheckBox))
    return widths


def use_moved_dialog(name, entries):
    """As `use_dialog`, with the dialog's class moved to its module and name of QGIS 4.2."""
    _algorithm(name).createCustomParametersWidget(None)
    moved = SimpleNamespace(AlgorithmWidget=sys.modules[f"{PLUGIN}.dialog"].AlgorithmWidget)
    modules = {"processing.gui.algorithm_widget": moved, "processing.gui.AlgorithmDialog": None}
    with mock.patch.dict(sys.modules, modules):
        del sys.modules[f"{PLUGIN}.dialog"]
        return use_dialog(name, entries)


def set_program(path):
    """Change the setting as the options dialog does. Gives the plugin's complaints."""
    from processing.core.ProcessingConfig import ProcessingConfig

    ProcessingConfig.setSettingValue("RSCLASS_PROGRAM", path)
    with mock.patch.object(core.QgsMessageLog, "logMessage") as log:
        core.QgsApplication.processingRegistry().providerById("rsclass").refreshAlgorithms()
    return [call.args[0] for call in log.call_args_list]


def reload_plugin():
    return utils.unloadPlugin(PLUGIN) and not _provider_present() and _start_plugin()


def _provider_present():
    return core.QgsApplication.processingRegistry().providerById("rsclass") is not None


def _algorithm(name):
    return core.QgsApplication.processingRegistry().algorithmById(f"rsclass:{name}")


def _add(layer, crs):
    assert layer.isValid()
    if crs:
        layer.setCrs(core.QgsCoordinateReferenceSystem(crs))
    return core.QgsProject.instance().addMapLayer(layer).id()


def _describe_layer(layer):
    if isinstance(layer, core.QgsVectorLayer):
        widgets = {field.name(): field.editorWidgetSetup().type() for field in layer.fields()}
        return {"id": layer.id(), "source": layer.source(), "widgets": widgets}
    renderer = layer.renderer()
    classes = renderer.classes() if renderer.type() == "paletted" else []
    legend = {item.label: [item.value, item.color.name()] for item in classes}
    centre = layer.dataProvider().sample(layer.extent().center(), 1)[0]
    return {"source": layer.source(), "legend": legend, "centre": centre}


def _start_plugin():
    return utils.loadPlugin(PLUGIN) and utils.startProcessingPlugin(PLUGIN)


def main(profile):
    # Whatever QGIS prints must stay out of the replies.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    application = core.QgsApplication([], True, profile)
    application.initQgis()
    # Or QGIS would leave its statistics beside the sample image.
    gdal.SetConfigOption("GDAL_PAM_ENABLED", "NO")
    utils.plugin_paths = [
        f"{application.pkgDataPath()}/python/plugins",
        f"{profile}/python/plugins",
    ]
    sys.path += utils.plugin_paths
    from processing.core.Processing import Processing

    Processing.initialize()
    utils.updateAvailablePlugins()
    assert _start_plugin()
    for line in sys.stdin:
        function, arguments, options = json.loads(line)
        try:
            reply = {"value": globals()[function](*arguments, **options)}
        except Exception:
            reply = {"traceback": traceback.format_exc()}
        print(json.dumps(reply, default=str), file=replies, flush=True)
    os._exit(0)  # QGIS is slow to shut down, and has nothing to save


if __name__ == "__main__":
    main(sys.argv[1])
