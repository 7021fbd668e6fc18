"""Sort pixels into the leaves of a k-d tree, so that neighbours in a row have like spectra."""

import numpy as np
from numpy import ndarray

from rsclass.kernels import kernel

_RUN = 2048  # pixels whose bands stay in the cache


@kernel
def grow_splits(
    sample: ndarray, nodes: ndarray, moments: ndarray, bands: ndarray, cuts: ndarray
) -> None:
    """Cut each node at the mean of its widest band. Node n, from 1, has children 2n and 2n + 1.

    `sample` is (pixels, bands). `moments` is zeros, (2, nodes, bands).
    """
    sums, squares = moments[0], moments[1]
    nodes[:] = 1
    first = 1
    while first < bands.size:
        cuts[first : 2 * first] = 0  # for now, the count of each node's pixels
        for i in range(nodes.size):
            cuts[nodes[i]] += 1
            pixel, own_sums, own_squares = sample[i], sums[nodes[i]], squares[nodes[i]]
            for band in range(pixel.size):
                own_sums[band] += pixel[band]
                own_squares[band] += pixel[band] * pixel[band]
        for node in range(first, 2 * first):
            share, widest, chosen = 1 / max(cuts[node], 1), 0.0, 0
            for band in range(sample.shape[1]):
                width = squares[node, band] - sums[node, band] ** 2 * share
                if width > widest:
                    widest, chosen = width, band
            bands[node], cuts[node] = chosen, sums[node, chosen] * share
        for i in range(nodes.size):
            nodes[i] = 2 * nodes[i] + (sample[i, bands[nodes[i]]] > cuts[nodes[i]])
        first *= 2


@kernel
def sort_into_leaves(
    pixels: ndarray, bands: ndarray, cuts: ndarray, starts: ndarray, places: ndarray, order: ndarray
) -> None:
    """Write each pixel's place in the row, and which pixel has each place.

    `starts` is zeros, one for each leaf.
    """
    leaves = np.uint32(bands.size)
    for start in range(0, places.size, _RUN):
        nodes = places[start : start + _RUN]
        nodes[:] = 1
        while nodes[0] < leaves:
            for i in range(np.uint64(nodes.size)):
                node = nodes[i]
                is_above = pixels[bands[node], np.uint64(start) + i] > cuts[node]
                nodes[i] = node + node + np.uint32(is_above)
        for i in range(nodes.size):
            nodes[i] -= leaves
            starts[nodes[i]] += 1
    total = 0
    for leaf in range(starts.size):
        starts[leaf], total = total, total + starts[leaf]
    for i in range(places.size):
        leaf = places[i]
        places[i] = starts[leaf]
        order[places[i]] = i
        starts[leaf] += 1
