"""Points and polygons: reading them, laying them on a grid, and finding their pixels."""

from rsclass.vectors.reading import has_layers, is_vector
from rsclass.vectors.region import open_region

__all__ = ["has_layers", "is_vector", "open_region"]
