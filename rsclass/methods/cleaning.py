"""Clean a map of uint16 class positions: the majority filter and the sieve."""

import numpy as np

from rsclass.kernels.cleaning import mark_present, vote_in_windows
from rsclass.kernels.sieve import WORK_ROWS, merge_small_regions

_NEIGHBOURS = {
    4: [(-1, 0), (0, -1), (0, 1), (1, 0)],
    8: [(-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1)],
}


def majority(classes: np.ndarray, size: int, nodata: int) -> np.ndarray:
    """The commonest class in each whole window, so size - 1 fewer rows and columns.

    Nodata, the highest position, neither votes nor changes. In a tie the centre keeps its class
    if that is among the commonest; otherwise the earliest wins.
    """
    rows, columns = classes.shape
    padded = np.zeros((rows, columns + 32), np.uint16)
    padded[:, :columns] = classes
    present = np.zeros(nodata + 1, np.uint8)
    mark_present(classes.ravel(), present)
    voters = np.flatnonzero(present[:nodata]).astype(np.uint16)
    out = np.empty((rows - size + 1, columns - size + 1), np.uint16)
    vote_in_windows(padded, size, voters, nodata, np.zeros((3, columns + 32), np.uint16), out)
    return out


def sieve(classes: np.ndarray, least: int, connectivity: int, nodata: int) -> np.ndarray:
    """Merge each region of under `least` pixels into the class along most of its border.

    The outermost pixels only say where the map goes on. A pixel whose fate depends on what lies
    there comes back as nodata + 1.
    """
    result = classes.copy()
    for side in (result[0], result[-1], result[:, 0], result[:, -1]):
        side[side != nodata] = nodata + 1
    width = classes.shape[1]
    steps = np.array(_NEIGHBOURS[connectivity], np.int64) @ (width, 1)
    work, ballots = (
        np.empty((WORK_ROWS, classes.size + 1), np.uint32),
        np.empty((2, 8 * least), np.uint32),
    )
    merge_small_regions(
        result.ravel(), steps, width, least, work, ballots, np.zeros(nodata + 2, np.int64)
    )
    return result
