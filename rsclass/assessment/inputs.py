"""Everything that an assessment rests on, whichever files it came from."""

from dataclasses import dataclass, field

import numpy as np

from rsclass.assessment.class_map import ClassMap
from rsclass.assessment.crosstab import CrossTab
from rsclass.assessment.design import Design
from rsclass.assessment.pairing import Pairing
from rsclass.labels.base import Labels


@dataclass(frozen=True)
class Geography:
    """Where the samples lie, for the pictures."""

    class_map: ClassMap
    labels: Labels
    pairing: Pairing
    centres: np.ndarray | None  # (2, rows of the crosstab): rows and columns of the grid


@dataclass(frozen=True)
class AssessmentInput:
    name: str  # of the map, the model or the table
    reference_name: str | None
    # What one independent observation is: "points", "polygons", "patches", "blocks" or "rows";
    # "pixels" where there is none.
    unit: str
    crosstab: CrossTab
    files: list[str]
    pairing: Pairing | None = None
    design: Design | None = None
    unclassified_id: int | None = None
    mapped_hectares: np.ndarray | None = None  # of each class, by counting the map's pixels
    is_training: bool = False
    left_out: dict[str, int] = field(default_factory=dict)
    cautions: list[str] = field(default_factory=list)
    geography: Geography | None = None


def is_training_data(provenance: object, fingerprint: str) -> bool:
    """Whether a model's provenance holds the fingerprint of these labels."""
    known = provenance.get("labels_fingerprint", "") if isinstance(provenance, dict) else ""
    return fingerprint in str(known).split()
