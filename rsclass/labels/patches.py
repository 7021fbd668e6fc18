"""Connected patches of one class in a label raster, found window by window.

Each window is labelled together with the row below it and the column to its right. Any two pixels
that touch, even at a corner, then meet in some window, and the shared lines join the pieces.
"""

import numpy as np
from rasterio.windows import Window

from rsclass.kernels import Kernel
from rsclass.labels.base import LabelledPixels
from rsclass.labels.raster import RasterLabels
from rsclass.raster.grid import overlap

_join_pixels, _join_links = Kernel("patches.join_pixels"), Kernel("patches.join_links")

_PIECE_BITS = 26  # a window has fewer pixels than this can number


def find_pieces(labels: RasterLabels, window: Window) -> tuple[LabelledPixels, np.ndarray]:
    """A window's labels with its pieces of patches as groups, and its seams for `join_pieces`."""
    (left, top, width, height), grid = window.flatten(), labels.grid
    wider = overlap(Window(left, top, width + 1, height + 1), grid.window) or window
    classes = labels.positions(wider)
    labelled, pieces = classes < len(labels.legend), np.empty(classes.shape, np.int32)
    if labelled.any():
        _join_pixels(classes.ravel(), wider.width, pieces.ravel())
    first_piece = np.int64((top * grid.width + left) << _PIECE_BITS)

    seams = []
    rows, columns = np.arange(wider.height), np.arange(wider.width)
    lines = [(np.full_like(columns, row), columns) for row in (0, rows[-1])]
    lines += [(rows, np.full_like(rows, column)) for column in (0, columns[-1])]
    for line in lines:
        starts = (np.diff(classes[line], prepend=-1) != 0) & labelled[line]
        row, column = line[0][starts], line[1][starts]
        seams.append([(top + row) * grid.width + left + column, first_piece + pieces[row, column]])

    own = labelled[:height, :width]
    classes, pieces = classes[:height, :width][own], pieces[:height, :width][own]
    found = LabelledPixels(np.flatnonzero(own), classes, first_piece + pieces, 0)
    return found, np.concatenate(seams, axis=1)


def join_pieces(pieces: np.ndarray, seams: list[np.ndarray]) -> np.ndarray:
    """A number for each of `pieces`, equal for those of one patch."""
    pixels, owners = np.concatenate(seams, axis=1)
    order = np.argsort(pixels)
    pixels, owners = pixels[order], owners[order]
    shared = np.flatnonzero(pixels[1:] == pixels[:-1])
    return components(pieces, owners[shared], owners[shared + 1])


def components(members: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A number for each of `members`, equal where links from `first` to `second` connect them."""
    names, nodes = np.unique(np.concatenate([first, second, members]), return_inverse=True)
    first, second, members = np.split(nodes, [len(first), 2 * len(first)])
    parents = np.arange(len(names))
    _join_links(first, second, parents)
    return np.unique(parents, return_inverse=True)[1][members]
