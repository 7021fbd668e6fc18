"""Notice images in other units than a model, or than each other."""

from rsclass.model.units.against_model import require_same_units
from rsclass.model.units.between_scenes import require_common_units
from rsclass.model.units.values import sample_of

__all__ = ["require_common_units", "require_same_units", "sample_of"]
