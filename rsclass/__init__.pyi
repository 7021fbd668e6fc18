# The names that `import rsclass` offers. Everything else may change between releases.

from .api.accuracy import AccuracyTooLowError, accuracy
from .api.areas import AreasResult, areas
from .api.arrays import ArrayMap, as_image, classify_array, classify_pixels, train_array
from .api.band_ranking import rank_bands
from .api.batch import BatchResult, SceneResult, classify_each
from .api.change import change
from .api.change_images import ImageChange
from .api.classify import classify
from .api.cluster import ClusterResult, cluster
from .api.compare import compare
from .api.composite import CompositeResult, composite
from .api.estimators import from_sklearn
from .api.info import info
from .api.polygons import PolygonsResult, polygons
from .api.qgis import Installation, install_plugin, zip_plugin
from .api.sample import SampleResult, sample
from .api.saving import save_model
from .api.scenes import SceneRow
from .api.search import SearchResult, search
from .api.signature_edits import (
    EditedModel,
    Edits,
    NamedClusters,
    edit_signatures,
    name_clusters,
)
from .api.signatures import (
    Findings,
    band_subsets,
    export_signatures,
    import_signatures,
    plot_signatures,
    separability,
    show_legend,
)
from .api.smooth import SmoothResult, smooth
from .api.suggest import SuggestResult, suggest
from .api.train import TrainResult, train
from .api.unmix import UnmixResult, unmix
from .assessment.comparison import Comparison
from .assessment.options import AssessmentOptions, SamplingOptions
from .assessment.result import Assessment
from .assessment.transitions import MapChange
from .errors import (
    ImageError,
    LabelError,
    LimitError,
    ModelError,
    OptionError,
    OutputError,
    RsclassError,
    SchedulerError,
)
from .labels.options import LabelOptions
from .legend import Legend
from .methods.options import Rules
from .model.file import read_model
from .model.model import Model
from .raster.maps import ClassAreas
from .raster.options import ExtraOutputs, ImageOptions, OutputFormat
from .series.options import SeriesOptions
from .settings import using
from .training.options import ValidationOptions
from .training.reading import LabelledScene

__version__: str

__all__ = [
    "AccuracyTooLowError",
    "AreasResult",
    "ArrayMap",
    "Assessment",
    "AssessmentOptions",
    "BatchResult",
    "ClassAreas",
    "ClusterResult",
    "Comparison",
    "CompositeResult",
    "EditedModel",
    "Edits",
    "ExtraOutputs",
    "Findings",
    "ImageChange",
    "ImageError",
    "ImageOptions",
    "Installation",
    "LabelError",
    "LabelOptions",
    "LabelledScene",
    "Legend",
    "LimitError",
    "MapChange",
    "Model",
    "ModelError",
    "NamedClusters",
    "OptionError",
    "OutputError",
    "OutputFormat",
    "PolygonsResult",
    "RsclassError",
    "Rules",
    "SampleResult",
    "SamplingOptions",
    "SceneResult",
    "SceneRow",
    "SchedulerError",
    "SearchResult",
    "SeriesOptions",
    "SmoothResult",
    "SuggestResult",
    "TrainResult",
    "UnmixResult",
    "ValidationOptions",
    "accuracy",
    "areas",
    "as_image",
    "band_subsets",
    "change",
    "classify",
    "classify_array",
    "classify_each",
    "classify_pixels",
    "cluster",
    "compare",
    "composite",
    "edit_signatures",
    "export_signatures",
    "from_sklearn",
    "import_signatures",
    "info",
    "install_plugin",
    "name_clusters",
    "plot_signatures",
    "polygons",
    "rank_bands",
    "read_model",
    "sample",
    "save_model",
    "search",
    "separability",
    "show_legend",
    "smooth",
    "suggest",
    "train",
    "train_array",
    "unmix",
    "using",
    "zip_plugin",
]
