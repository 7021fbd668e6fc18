"""Rank an image's bands by how well they set the labelled classes apart."""

from collections.abc import Sequence

from rsclass.api.signatures import Findings
from rsclass.assessment.band_ranks import (
    kruskal_wallis_ranking,
    mann_whitney_ranking,
    redundant_bands,
)
from rsclass.errors import LabelError, OptionError
from rsclass.labels.options import LabelOptions
from rsclass.raster.options import ImageOptions, ImagePaths
from rsclass.staging import PathLike
from rsclass.training.reading import LabelledScene, read_samples

_RANKED = 5000  # pixels of a class, at most


def rank_bands(
    image: ImagePaths,
    labels: PathLike | Sequence[PathLike] | None = None,
    *,
    pair: tuple[str, str] | None = None,
    redundant: float = 0.95,
    features: Sequence[str] = (),
    reading: ImageOptions | None = None,
    labelling: LabelOptions | None = None,
    seed: int = 0,
) -> Findings:
    """By Kruskal-Wallis over all the classes, or by Mann-Whitney for one `pair` of them."""
    samples, origin = read_samples(
        [LabelledScene(image, labels)],
        reading,
        labelling,
        features=features,
        cap=_RANKED,
        seed=seed,
    )
    legend, names = samples.legend, origin.variables
    if len(legend) < 2:
        raise LabelError(
            "Ranking bands needs two classes or more, and the labels give one. Label another."
        )
    if pair:
        first, second = (legend.find(str(text)) for text in pair)
        if first == second:
            raise OptionError(f"--pair names class {legend[first]} twice. Name two classes.")
        test, classes = "Mann-Whitney", [legend[first], legend[second]]
        ranking = mann_whitney_ranking(samples, names, (first, second))
    else:
        test, classes = "Kruskal-Wallis", list(legend)
        ranking = kruskal_wallis_ranking(samples, names)
    return Findings(
        {
            "test": test,
            "classes": [{"id": item.id, "name": item.name} for item in classes],
            "bands": ranking,
            "redundant": redundant_bands(samples, names, redundant),
        }
    )
