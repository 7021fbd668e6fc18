"""A trained model: all that `classify` needs besides the image."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from rsclass import limits
from rsclass.bands import Band
from rsclass.dates import profiles
from rsclass.errors import ModelError
from rsclass.inspection.statistics import SceneStatistics
from rsclass.legend import Legend
from rsclass.methods.base import Learner, require
from rsclass.methods.options import Rules
from rsclass.methods.signatures import Signature
from rsclass.methods.table import method_names
from rsclass.season import Season

if TYPE_CHECKING:
    from rsclass.features.recipe import Recipe


@dataclass(frozen=True)
class ModelBand(Band):
    position: int  # among the training image's bands, from 0
    used: bool = True  # false for a constant or duplicated band
    low: float | None = None  # the training pixels' range, after scale and offset
    high: float | None = None

    def __post_init__(self) -> None:
        require(
            isinstance(self.name, str | None) and type(self.position) is int, "a band is damaged"
        )
        texts = self.source, self.sensor, self.number, self.colour
        require(all(isinstance(t, str | None) for t in texts), "a band's identity is not text")
        require(self.date is None and 0 < (self.wavelength or 1) < 1e9, "a band is damaged")
        super().__post_init__()
        ends = [] if self.low is None and self.high is None else [self.low, self.high]
        numbers = [self.scale, self.offset, *ends]
        are_usable = all(isinstance(n, int | float) and abs(n) < 1e100 for n in numbers)
        require(are_usable and self.scale, "a band's range or scale is damaged")

    def __str__(self) -> str:
        return self.name or f"band {self.position + 1}"


@dataclass(frozen=True)
class Model:
    bands: tuple[ModelBand, ...]  # those chosen for training, in that order
    image_band_count: int  # how many the training image had to choose from
    legend: Legend
    signatures: tuple[Signature, ...]  # class by class, in the legend's order
    method: str = "maxlike"
    parameters: Mapping[str, str] = field(default_factory=dict)  # as typed
    rules: Rules = field(default_factory=Rules)  # the defaults of `classify`
    learner: Learner | None = None
    learner_method: str | None = None
    features: "Recipe | None" = None  # they replace the bands as the method's inputs
    season: Season | None = None  # of a series, whose bands are named BAND_PERIOD
    # False for an estimator converted alone, whose means are zeros that stand for nothing.
    has_signatures: bool = True
    priors_for_maxlike_only: bool = False  # as format 1 meant its stored priors
    training_scene: SceneStatistics | None = None  # in the bands in use
    # To notice when the labels come back as the reference, as the same file or as another.
    labels_fingerprint: str = ""
    labels_sketch: str = ""
    provenance: Mapping[str, Any] = field(default_factory=dict)  # only ever shown

    def __post_init__(self) -> None:
        remedy = "Train with fewer."
        limits.require_within(len(self.bands), limits.BANDS, "bands in the model", remedy)
        limits.require_within(len(self.signatures), limits.SIGNATURES, "signatures", remedy)
        require(self.variables and len(self.legend), "it has no bands or no classes")
        require(
            all(0 <= b.position < self.image_band_count for b in self.bands), "a band is misplaced"
        )
        require(self.method in method_names("rule", "regions", "learner"), "its method is unknown")
        learners = method_names("learner") if self.learner else [None]
        require(self.learner_method in learners, "its learner is missing or unknown")
        require(
            all(isinstance(v, str) for v in self.parameters.values()), "a parameter is not text"
        )
        class_indexes = [signature.class_index for signature in self.signatures]
        in_order = class_indexes == sorted(class_indexes) and set(class_indexes) == set(
            range(len(self.legend))
        )
        require(in_order, "its signatures do not match its classes")
        for signature in self.signatures:
            _check_signature(signature, len(self.variables))
        if self.season is not None:
            found = profiles([band.name for band in self.bands], fewest=1).values()
            fits = len({period for band in found for period in band}) == len(self.season)
            require(fits and sum(map(len, found)) == len(self.bands), "its season is damaged")
        if self.training_scene is not None:
            pixels = self.training_scene.pixels
            fits = pixels.ndim == 2 and len(pixels) == len(self.used_bands)
            fits = fits and 0 < pixels.shape[1] <= 1 << 13 and (np.abs(pixels) < 1e100).all()
            require(fits, "its sample of the training scene is damaged")

    @property
    def used_bands(self) -> list[ModelBand]:
        return [band for band in self.bands if band.used]

    @property
    def variables(self) -> list[str]:
        """The names of the method's inputs, which signatures and learners are indexed by."""
        return self.features.names if self.features else [str(band) for band in self.used_bands]

    @property
    def stated_rules(self) -> dict[str, Any]:
        """The rules that are set, ready for JSON."""
        return {name: value for name, value in asdict(self.rules).items() if value is not None}

    @property
    def training_record(self) -> dict[str, Any]:
        """What a map's tags, and `info`, say of the training."""
        marks = {"labels_fingerprint": self.labels_fingerprint, "labels_sketch": self.labels_sketch}
        return {**self.provenance, **{key: mark for key, mark in marks.items() if mark}}

    def require_signatures(self, use: str) -> None:
        if not self.has_signatures:
            raise ModelError(
                f"{use} needs signatures, and this model was converted from an estimator alone. "
                "Convert it again with its training data: from_sklearn(estimator, pixels, labels)."
            )


def _check_signature(signature: Signature, bands: int) -> None:
    shapes = {
        "mean": (bands,),
        "minimum": (bands,),
        "maximum": (bands,),
        "box": (2, bands),
        "covariance": (bands, bands),
        "shrunk": (bands, bands),
    }
    arrays = [(getattr(signature, name), shape) for name, shape in shapes.items()]
    arrays += [(region.vertices, (max(len(region.vertices), 1), 2)) for region in signature.regions]
    for array, shape in arrays:
        fits = array is None or (array.shape == shape and array.dtype == np.float64)
        require(fits, "a signature does not match its bands")
        require(array is None or (np.abs(array) < 1e100).all(), "a signature is not finite")
    planes = [band for region in signature.regions for band in region.bands]
    require(all(type(b) is int and 0 <= b < bands for b in planes), "a region's band is unknown")
    count = 1 if signature.count is None else signature.count
    require(
        type(count) is type(signature.class_index) is int and 0 < count < 2**62, "a count is wrong"
    )
    require(0 <= signature.shrinkage <= 1, "a shrinkage is out of range")
    require(
        signature.covariance is None or np.diag(signature.covariance).min() >= 0,
        "a variance is negative",
    )
