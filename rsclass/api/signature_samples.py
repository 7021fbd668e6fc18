"""Labelled pixels in the variables of a model that already exists."""

from collections.abc import Sequence

from rsclass.api.mapping import model_source
from rsclass.labels.opening import open_labels
from rsclass.labels.options import LabelOptions
from rsclass.labels.training import extract_samples
from rsclass.model.model import Model
from rsclass.raster.scene import Scene
from rsclass.samples import Samples
from rsclass.staging import PathLike


def read_labelled(
    model: Model,
    scene: Scene,
    labels: PathLike | Sequence[PathLike],
    labelling: LabelOptions | None,
    *,
    cap: int,
    seed: int,
) -> tuple[Samples, list[str]]:
    """The pixels, and every file that was read for them."""
    source, opened = model_source(model, scene), open_labels(labels, scene.grid, labelling)
    return extract_samples([(source, opened)], cap=cap, seed=seed), source.files + opened.files
