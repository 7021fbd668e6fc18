"""Connected patches of one class in a label raster, found window by window.

Each window is labelled together with the row below it and the column to its right. Any two pixels
that touch, even at a corner, then meet in some window, and the shared lines join the pieces.
"""

import numpy as np
from rasterio.windows import Window

from rsclass.grid import overlap
from rsclass.kernels.union_find import number_components
from rsclass.labels.base import LabelledPixels
from rsclass.labels.raster import RasterLabels

_PIECE_BITS = 26  # a window has fewer pixels than this can number


def find_pieces(labels: RasterLabels, window: Window) -> tuple[LabelledPixels, np.ndarray]:
    """A window's labels with its pieces of patches as groups, and its seams for `join_pieces`."""
    (left, top, width, height), grid = window.flatten(), labels.grid
    wider = overlap(Window(left, top, width + 1, height + 1), grid.window) or window
    classes = labels.positions(wider)
    labelled = classes < len(labels.legend)
    pieces = _pieces(classes, len(labels.legend))
    first_piece = np.int64((top * grid.width + left) << _PIECE_BITS)

    seams = []
    rows, columns = np.arange(wider.height), np.arange(wider.width)
    lines = [(np.full_like(columns, row), columns) for row in (0, rows[-1])]
    lines += [(rows, np.full_like(rows, column)) for column in (0, columns[-1])]
    for line in lines:
        starts = (np.diff(classes[line], prepend=-1) != 0) & labelled[line]
        row, column = line[0][starts], line[1][starts]
        seams.append([(top + row) * grid.width + left + column, first_piece + pieces[row, column]])

    inside = labelled[:height, :width]
    classes, pieces = classes[:height, :width][inside], pieces[:height, :width][inside]
    found = LabelledPixels(np.flatnonzero(inside), classes, first_piece + pieces, 0)
    return found, np.concatenate(seams, axis=1)


def join_pieces(pieces: np.ndarray, seams: list[np.ndarray]) -> np.ndarray:
    """A number for each of `pieces`, equal for those of one patch."""
    pixels, met = np.concatenate(seams, axis=1)
    order = np.argsort(pixels)
    pixels, met = pixels[order], met[order]
    shared = np.flatnonzero(pixels[1:] == pixels[:-1])
    return components(pieces, met[shared], met[shared + 1])


def components(members: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A number for each of `members`, equal where links from `first` to `second` connect them."""
    names, nodes = np.unique(np.concatenate([first, second, members]), return_inverse=True)
    first, second, members = np.split(nodes, [len(first), 2 * len(first)])
    return _connected(len(names), first, second)[members]


def _pieces(classes: np.ndarray, unlabelled: int) -> np.ndarray:
    """A number for each pixel, equal where pixels of one class touch at a side or a corner."""
    flat, width = np.pad(classes, 1, constant_values=unlabelled).ravel(), classes.shape[1] + 2
    starts = np.flatnonzero(np.append(True, flat[1:] != flat[:-1]))
    # Two runs of a class touch only if the first pixel of one of them touches the other.
    runs = np.flatnonzero(flat[starts] != unlabelled)
    firsts, run_of = starts[runs], np.arange(len(starts)).repeat(np.diff(starts, append=len(flat)))
    below_and_above = firsts + np.array([[width], [-width]])
    neighbours = below_and_above - (
        flat[below_and_above] != flat[firsts]
    )  # or else one to the left
    side, linked = np.nonzero(flat[neighbours] == flat[firsts])
    numbers = _connected(len(starts), runs[linked], run_of[neighbours[side, linked]])
    return numbers[run_of].reshape(-1, width)[1:-1, 1:-1]


def _connected(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    numbers = np.arange(count)
    number_components(first, second, numbers)
    return numbers
