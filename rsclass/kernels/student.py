"""Log densities of multivariate Student's t distributions, in float64."""

from typing import NamedTuple

from numpy import ndarray

from rsclass.kernels import kernel
from rsclass.kernels.batches import load_batch
from rsclass.kernels.simd import load, multiply_add, spread, store
from rsclass.kernels.transform import logarithm


class Densities(NamedTuple):
    """A class scores constant - power * ln(1 + |whitening (pixel - mean)|^2)."""

    means: ndarray  # (classes, bands)
    whitening: ndarray  # (classes, bands, bands), lower triangular
    constants: ndarray
    power: float


@kernel
def score_densities(
    pixels: ndarray, densities: Densities, batch: ndarray, centred: ndarray, scores: ndarray
) -> None:
    """`batch` and `centred` are (bands, 32)."""
    classes, bands = densities.means.shape
    for start in range(0, pixels.shape[1], 32):
        load_batch(pixels, start, batch)
        for index in range(classes):
            whitening = densities.whitening[index]
            total = spread(1, load(batch, (0, 0), 256))
            for row in range(bands):
                gap = load(batch, (row, 0), 256) - densities.means[index, row]
                store(centred, (row, 0), gap)
                axis = gap * whitening[row, row]
                for column in range(row):
                    axis = multiply_add(
                        load(centred, (column, 0), 256), whitening[row, column], axis
                    )
                total = multiply_add(axis, axis, total)
            score = multiply_add(logarithm(total), -densities.power, densities.constants[index])
            store(scores, (index, start), score)
