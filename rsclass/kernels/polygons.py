"""Trace the outlines of a map's regions row by row, holding only those that are still open.

A vertex lies wherever an outline turns or three regions meet, so neighbours share every vertex of
their common edge. Rings run with their region on the left.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from rsclass.kernels import jit, kernel

NONE = -1
# A vertex: its place, the next in its ring, the next in its region's list (or in the free list),
# and the vertex across the corner where two pixels of one class touch diagonally.
ROW, COLUMN, NEXT, SIBLING, DIAGONAL = range(5)
# A run of one class in a row. The root of a region's runs holds its list of vertices.
PARENT, HEAD, TAIL, VERTICES, PIXELS, CLASS = range(6)
# The counters.
USED, FREE, LIVE, CLOSED = range(4)
# The edges at a corner, clockwise, and the two ends of an edge that is still being followed.
_WEST, _NORTH, _EAST, _SOUTH = range(4)
_FROM, _TO = range(2)


class Tracing(NamedTuple):
    """What passes from one strip of rows to the next. Columns count a margin on each side."""

    vertices: ndarray  # (room, 5)
    runs: ndarray  # (2 * columns, 6), of even rows and then of odd ones, by first column
    run_areas: ndarray  # (2 * columns,)
    run_of: ndarray  # (2, columns): the run of each pixel of an even row and of an odd one
    ends: ndarray  # (columns + 1, 2): of the edge down from each corner; last, of that across
    counters: ndarray


@jit
def _root(runs: ndarray, run: int) -> int:
    while runs[run, PARENT] != run:
        runs[run, PARENT] = runs[runs[run, PARENT], PARENT]
        run = runs[run, PARENT]
    return run


@jit
def _join(state: Tracing, above: int, below: int) -> None:
    """The lower run's root stays a root, so a root left in the upper row is a finished region."""
    runs, vertices = state.runs, state.vertices
    old, new = _root(runs, above), _root(runs, below)
    if old == new:
        return
    runs[old, PARENT] = new
    runs[new, VERTICES] += runs[old, VERTICES]
    runs[new, PIXELS] += runs[old, PIXELS]
    state.run_areas[new] += state.run_areas[old]
    if runs[new, HEAD] == NONE:
        runs[new, HEAD], runs[new, TAIL] = runs[old, HEAD], runs[old, TAIL]
        return
    # The head stays the region's top left corner, which is on its outer ring.
    a, b = runs[old, HEAD], runs[new, HEAD]
    older = (vertices[a, ROW], vertices[a, COLUMN]) < (vertices[b, ROW], vertices[b, COLUMN])
    first, second = (old, new) if older else (new, old)
    vertices[runs[first, TAIL], SIBLING] = runs[second, HEAD]
    runs[new, HEAD], runs[new, TAIL] = runs[first, HEAD], runs[second, TAIL]


@jit
def _find_runs(state: Tracing, up: ndarray, down: ndarray, areas: ndarray, row: int) -> None:
    runs, own, above = state.runs, state.run_of[row & 1], state.run_of[~row & 1]
    start = 0
    while start < down.size:
        run, stop, area = (row & 1) * down.size + start, start, 0.0
        while stop < down.size and down[stop] == down[start]:
            own[stop] = run
            area += areas[stop]
            stop += 1
        runs[run, PARENT], runs[run, HEAD], runs[run, VERTICES] = run, NONE, 0
        runs[run, PIXELS], runs[run, CLASS], state.run_areas[run] = stop - start, down[start], area
        start = stop
    for column in range(1, down.size - 1):
        if up[column] == down[column] and not (up[column] == up[column - 1] == down[column - 1]):
            _join(state, above[column], own[column])


@jit
def _new_vertex(state: Tracing, run: int, row: int, column: int) -> int:
    vertices, runs, counters = state.vertices, state.runs, state.counters
    vertex = counters[FREE]
    if vertex == NONE:
        vertex = counters[USED]
        counters[USED] += 1
    else:
        counters[FREE] = vertices[vertex, SIBLING]
    counters[LIVE] += 1
    vertices[vertex, ROW], vertices[vertex, COLUMN] = row, column
    vertices[vertex, SIBLING] = vertices[vertex, DIAGONAL] = NONE
    region = _root(runs, run)
    if runs[region, HEAD] == NONE:
        runs[region, HEAD] = vertex
    else:
        vertices[runs[region, TAIL], SIBLING] = vertex
    runs[region, TAIL] = vertex
    runs[region, VERTICES] += 1
    return vertex


@jit
def _trace_corner(state: Tracing, classes: tuple, nodata: int, row: int, column: int) -> None:
    """`classes` run clockwise from the north-west: each lies between an edge and the next."""
    vertices, ends, across = state.vertices, state.ends, len(state.ends) - 1
    above, below = state.run_of[~row & 1], state.run_of[row & 1]
    runs = above[column], above[column + 1], below[column + 1], below[column]
    sources = ends[across, _FROM], ends[column, _FROM]
    targets = ends[across, _TO], ends[column, _TO]
    west = north = NONE
    for edge in range(4):
        own = classes[edge]
        if own == nodata or own == classes[(edge + 3) & 3]:
            continue
        leaving = (edge + 1) & 3
        while classes[leaving] == own:
            leaving = (leaving + 1) & 3
        vertex = _new_vertex(state, runs[edge], row, column)
        if edge < _EAST:
            vertices[sources[edge], NEXT] = vertex
        else:
            ends[across if edge == _EAST else column, _TO] = vertex
        if leaving < _EAST:
            vertices[vertex, NEXT] = targets[leaving]
        else:
            ends[across if leaving == _EAST else column, _FROM] = vertex
        if edge == _WEST:
            west = vertex
        elif edge == _NORTH:
            north = vertex
        elif own == classes[edge - 2] and own != classes[(edge + 1) & 3]:
            opposite = west if edge == _EAST else north
            vertices[vertex, DIAGONAL], vertices[opposite, DIAGONAL] = opposite, vertex


@kernel
def trace(
    state: Tracing,
    classes: ndarray,
    areas: ndarray,
    first_row: int,
    nodata: int,
    regions: ndarray,
    region_areas: ndarray,
) -> None:
    """Follow the outlines between the rows of `classes`, whose second is `first_row` of the map.

    `areas` are the pixels', from that row on. Each region that ends gets a row of `regions`,
    which has the columns of a run.
    """
    runs, counters, columns = state.runs, state.counters, classes.shape[1]
    counters[CLOSED] = 0
    for index in range(1, len(classes)):
        up, down, row = classes[index - 1], classes[index], first_row + index - 1
        _find_runs(state, up, down, areas[index - 1], row)
        for column in range(columns - 1):
            a, b, c, d = up[column], up[column + 1], down[column + 1], down[column]
            if not ((a == b and c == d) or (a == d and b == c)):
                _trace_corner(state, (a, b, c, d), nodata, row, column)
        for column in range(1, columns - 1):
            run = (~row & 1) * columns + column
            if up[column] != up[column - 1] and up[column] != nodata and runs[run, PARENT] == run:
                for item in range(runs.shape[1]):
                    regions[counters[CLOSED], item] = runs[run, item]
                region_areas[counters[CLOSED]] = state.run_areas[run]
                counters[CLOSED] += 1


@jit
def _part_rings(vertices: ndarray, head: int) -> None:
    """Where a region meets itself at a corner, cut its ring in two: no valid ring touches itself.

    A vertex tells its diagonal that it was seen, by storing itself there as -2 - vertex.
    """
    vertex = head
    while vertex != NONE:
        other = vertices[vertex, DIAGONAL]
        if other >= 0:
            vertices[other, DIAGONAL] = -2 - vertex
        elif other != NONE:
            other = -2 - other
            following = vertices[vertex, NEXT]
            vertices[vertex, NEXT], vertices[other, NEXT] = vertices[other, NEXT], following
        vertex = vertices[vertex, SIBLING]


@jit
def put(wkb: ndarray, at: int, bits: np.uint64, size: int) -> None:
    for byte in range(size):
        wkb[np.uint64(at + byte)] = bits >> np.uint64(8 * byte)


@jit
def _put_point(wkb: ndarray, at: int, vertex: ndarray, transform: tuple) -> None:
    a, b, c, d, e, f = transform
    put(wkb, at, np.float64(a * vertex[COLUMN] + b * vertex[ROW] + c).view(np.uint64), 8)
    put(wkb, at + 8, np.float64(d * vertex[COLUMN] + e * vertex[ROW] + f).view(np.uint64), 8)


@jit
def _put_polygon(wkb: ndarray, start: int, vertices: ndarray, head: int, transform: tuple) -> int:
    """Returns where it ends. Rings are unlinked as they are written."""
    at, rings, first = start + 9, 0, head
    while first != NONE:
        if vertices[first, NEXT] != NONE:
            vertex, points = first, 0
            while vertex != NONE:  # the first comes round again, and closes the ring
                _put_point(wkb, at + 4 + 16 * points, vertices[vertex], transform)
                following = vertices[vertex, NEXT]
                vertices[vertex, NEXT] = NONE
                vertex, points = following, points + 1
            put(wkb, at, np.uint64(points), 4)
            at, rings = at + 4 + 16 * points, rings + 1
        first = vertices[first, SIBLING]
    wkb[start] = 1  # little-endian
    put(wkb, start + 1, np.uint64(3), 4)  # a polygon
    put(wkb, start + 5, np.uint64(rings), 4)
    return at


@kernel
def to_wkb(
    state: Tracing,
    regions: ndarray,
    kept: ndarray,
    transform: tuple,
    wkb: ndarray,
    offsets: ndarray,
) -> None:
    """Write the `kept` regions end to end, and free the vertices of all."""
    vertices, counters, written = state.vertices, state.counters, 0
    for region in range(len(regions)):
        head = vertex = regions[region, HEAD]
        if kept[region]:
            _part_rings(vertices, head)
            offsets[written + 1] = _put_polygon(wkb, offsets[written], vertices, head, transform)
            written += 1
        while vertex != NONE:
            if vertices[vertex, DIAGONAL] >= 0:
                vertices[vertices[vertex, DIAGONAL], DIAGONAL] = NONE
            vertex = vertices[vertex, SIBLING]
        vertices[regions[region, TAIL], SIBLING] = counters[FREE]
        counters[FREE] = head
        counters[LIVE] -= regions[region, VERTICES]
