"""The magnitude of change between two images, and its mean over a neighbourhood."""

import numpy as np
from numpy import ndarray

from rsclass.kernels import kernel
from rsclass.kernels.batches import load_batch
from rsclass.kernels.simd import convert, load, load_like, multiply_add, spread, square_root, store

LANES = 64  # of float32; outputs are padded to a multiple of this
HALO = 2


@kernel
def magnitudes(
    pixels: ndarray, means: ndarray, weights: ndarray, batch: ndarray, out: ndarray
) -> None:
    """The length of weights @ (pixel - means), in float32. `batch` is (bands, LANES)."""
    for start in range(0, pixels.shape[1], LANES):
        zeros = spread(0, load(batch, (0, 0), 256))
        is_whole = start + LANES <= pixels.shape[1]
        if not is_whole:
            load_batch(pixels, start, batch)
        for band in range(len(means)):
            if is_whole:
                values = convert(load_like(pixels, (band, start), zeros), np.float32)
            else:
                values = load(batch, (band, 0), 256)
            store(batch, (band, 0), values - means[band])
        total = zeros
        for row in range(len(weights)):
            variate = zeros
            for band in range(len(means)):
                variate = multiply_add(load(batch, (band, 0), 256), weights[row, band], variate)
            total = multiply_add(variate, variate, total)
        store(out, start, square_root(total))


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


@kernel
def excess_over(
    magnitude: ndarray, threshold: float, most: float, valid: ndarray, out: ndarray
) -> None:
    """How far each pixel is over the threshold, up to `most`; 0 where it is not valid."""
    for i in range(out.size):
        excess = min(magnitude[i] - np.float32(threshold), np.float32(most))
        out[i] = excess if valid[i] else np.float32(0)


@kernel
def normalise(
    pixels: ndarray, gains: ndarray, offsets: ndarray, valid: ndarray, out: ndarray
) -> None:
    for band in range(len(pixels)):
        row, target, gain, offset = pixels[band], out[band], gains[band], offsets[band]
        for i in range(row.size):
            value = np.float32(row[i] * gain + offset)
            target[i] = value if valid[i] else np.float32(np.nan)


@kernel
def resample(values: ndarray, inner: ndarray, down: float, across: float, out: ndarray) -> None:
    """Where `inner`, the bilinear value up to a pixel `down` and `across`; elsewhere the pixel's.

    `values` and `out` are (bands, rows, columns). No pixel of the margin may be `inner`.
    """
    rows, columns = inner.shape
    y, x, one = np.float32(abs(down)), np.float32(abs(across)), np.float32(1)
    side = 2 if across > 0 else 0
    for band in range(len(values)):
        for row in range(rows):
            other = min(max(row + (1 if down > 0 else -1), 0), rows - 1)
            own, beside, line = values[band, row], values[band, other], out[band, row]
            line[0], line[columns - 1] = own[0], own[columns - 1]
            a, b, c, d = own[1:], own[side:], beside[1:], beside[side:]
            moved, line = inner[row, 1:], line[1:]
            for i in range(columns - 2):
                near = np.float32(a[i]) * (one - x) + np.float32(b[i]) * x
                far = np.float32(c[i]) * (one - x) + np.float32(d[i]) * x
                value = near * (one - y) + far * y
                line[i] = value if moved[i] else np.float32(a[i])
