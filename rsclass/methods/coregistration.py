"""The small shift between two images, which would otherwise show every edge as change.

Arrays hold the first image's bands, then the second's. A shift is in rows and columns: how far
the first image shows the ground beyond where the second does.
"""

import numpy as np

from rsclass.kernels.change import resample
from rsclass.methods.irmad import MAD

LARGEST_SHIFT = 2.0  # pixels


def aligned_pair(values: np.ndarray, valid: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Each image moves half way, so that both are blurred alike. Pixels beside nodata stay."""
    if not shift.any():
        return values
    out, half, inner = np.empty(values.shape, np.float32), len(values) // 2, inner_pixels(valid)
    down, across = shift / 2
    resample(values[:half], inner, down, across, out[:half])
    resample(values[half:], inner, -down, -across, out[half:])
    return out


def remaining_shift(
    values: np.ndarray, valid: np.ndarray, mad: MAD, unchanged: np.ndarray
) -> np.ndarray:
    """One Gauss-Newton step, from the pixels at the flat indexes `unchanged`.

    A shift makes the MAD variates follow the gradient of the mean of the canonical variates.
    """
    at, pixels = unchanged[inner_pixels(valid).ravel()[unchanged]], values.reshape(len(values), -1)
    variates = mad.weights @ (pixels.take(at, axis=1) - mad.means[:, None])
    halves = mad.weights * np.repeat([0.5, -0.5], len(values) // 2)
    gradients = np.empty((2, variates.size))
    for gradient, step in zip(gradients, (valid.shape[1], 1), strict=True):
        ahead, behind = pixels.take(at + step, axis=1), pixels.take(at - step, axis=1)
        gradient[:] = (halves @ np.subtract(ahead, behind, dtype=float)).ravel() / 2
    return np.linalg.lstsq(gradients @ gradients.T, -(gradients @ variates.ravel()))[0]


def inner_pixels(valid: np.ndarray) -> np.ndarray:
    """The pixels whose eight neighbours are valid too."""
    rows, inner = valid[:-2] & valid[1:-1] & valid[2:], np.zeros_like(valid)
    inner[1:-1, 1:-1] = rows[:, :-2] & rows[:, 1:-1] & rows[:, 2:]
    return inner
