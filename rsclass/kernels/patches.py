"""Connected components by union-find. Each member ends up pointing at its component's first."""

from numpy import ndarray

from rsclass.kernels.compiler import jit


@jit
def _root(parents: ndarray, member: int) -> int:
    while parents[member] != member:
        parents[member] = parents[parents[member]]
        member = parents[member]
    return member


@jit
def join(parents: ndarray, first: int, second: int) -> None:
    first, second = _root(parents, first), _root(parents, second)
    parents[max(first, second)] = min(first, second)


@jit
def _flatten(parents: ndarray) -> None:
    for member in range(parents.size):
        parents[member] = parents[parents[member]]


@jit
def join_links(first: ndarray, second: ndarray, parents: ndarray) -> None:
    """`parents` starts as each member's own number."""
    for link in range(first.size):
        join(parents, first[link], second[link])
    _flatten(parents)


@jit
def join_pixels(classes: ndarray, width: int, parents: ndarray) -> None:
    """Join the pixels of a flattened tile that have one class and touch at a side or a corner."""
    for row in range(classes.size // width):
        for column in range(width):
            pixel = row * width + column
            own, above = classes[pixel], pixel - width
            if row > 0 and classes[above] == own:  # it touches every other earlier neighbour
                parents[pixel] = parents[above]
                continue
            if column > 0 and classes[pixel - 1] == own:
                parents[pixel] = parents[pixel - 1]
            elif row > 0 and column > 0 and classes[above - 1] == own:
                parents[pixel] = parents[above - 1]
            else:
                parents[pixel] = pixel
            if row > 0 and column + 1 < width and classes[above + 1] == own:
                join(parents, pixel, above + 1)
    _flatten(parents)
