"""A small picture of the map that a model would make."""

from functools import partial

import numpy as np

from rsclass.methods.chain import Chain
from rsclass.model.model import Model
from rsclass.model.planning import build_chain
from rsclass.raster.overview import overview_of
from rsclass.raster.tile import Source
from rsclass.report.quicklook import palette

_PREVIEW_SIDE = 1000


def preview(source: Source, model: Model) -> np.ndarray:
    """The map as RGBA. Only the pixels shown are classified, so a slow model costs little."""
    work = partial(_classes, build_chain(model))
    [classes] = overview_of(source, work, 1, _PREVIEW_SIDE).values
    return palette(model.legend)[np.nan_to_num(classes, nan=-1).astype(int)]


def _classes(chain: Chain, pixels: np.ndarray) -> np.ndarray:
    return chain.decide(np.ascontiguousarray(pixels)).classes
