"""The magnitude of change between two images, and its mean over a neighbourhood."""

import numpy as np
from numpy import ndarray

from rsclass.kernels import kernel
from rsclass.kernels.batches import batch_starts, load_batch
from rsclass.kernels.simd import load, multiply_add, spread, square_root, store

LANES = 64  # of float32; outputs are padded to a multiple of this
HALO = 2


@kernel
def magnitudes(
    pixels: ndarray, means: ndarray, weights: ndarray, batch: ndarray, out: ndarray
) -> None:
    """The length of weights @ (pixel - means), in float32. `batch` is (bands, whole LANES)."""
    for start in batch_starts(pixels.shape[1], batch.shape[1]):
        load_batch(pixels, start, batch)
        for at in range(0, batch.shape[1], LANES):
            for band in range(len(means)):
                store(batch, (band, at), load(batch, (band, at), 256) - means[band])
            total = spread(0, load(batch, (0, at), 256))
            for row in range(len(weights)):
                variate = spread(0, total)
                for band in range(len(means)):
                    centred = load(batch, (band, at), 256)
                    variate = multiply_add(centred, weights[row, band], variate)
                total = multiply_add(variate, variate, total)
            store(out, start + at, square_root(total))


@kernel
def blur(values: ndarray, line: ndarray, out: ndarray) -> None:
    """Sums under the 5 x 5 binomial weights, inside a margin of HALO. `line` is a spare row."""
    four, six = np.float32(4), np.float32(6)
    for row in range(len(out)):
        a, b, c = values[row], values[row + 1], values[row + 2]
        d, e, own = values[row + 3], values[row + 4], out[row]
        for i in range(line.size):
            line[i] = a[i] + e[i] + four * (b[i] + d[i]) + six * c[i]
        b, c, d, e = line[1:], line[2:], line[3:], line[4:]
        for i in range(own.size):
            own[i] = line[i] + e[i] + four * (b[i] + d[i]) + six * c[i]
