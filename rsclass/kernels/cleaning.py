"""The majority filter, on uint16 class positions."""

from numpy import ndarray

from rsclass.kernels import kernel
from rsclass.kernels.simd import load, maximum, spread, store, where


@kernel
def mark_present(classes: ndarray, present: ndarray) -> None:
    for position in classes:
        present[position] = 1


@kernel
def vote_in_windows(
    classes: ndarray, size: int, voters: ndarray, nodata: int, scratch: ndarray, out: ndarray
) -> None:
    """The commonest of `voters` in each window. The centre wins a tie, or else the first voter.

    `classes` has size - 1 more rows and columns than `out`, and 32 spare columns, as do the
    three rows of `scratch`.
    """
    rows, columns = out.shape
    counts, best, winners = scratch[0], scratch[1], scratch[2]
    half = size // 2
    for row in range(rows):
        best[:] = 0
        for voter in voters:
            for at in range(0, columns + size - 1, 32):
                count = spread(0, load(counts, 0, 64))
                for step in range(size):
                    count += where(
                        load(classes, (row + step, at), 64) == voter, spread(2, count), 0
                    )
                store(counts, at, count)
            for at in range(0, columns, 32):
                centre = load(classes, (row + half, at + half), 64)
                votes = where(centre == voter, spread(1, centre), 0)
                for step in range(size):
                    votes += load(counts, at + step, 64)
                leading = load(best, at, 64)
                store(winners, at, where(votes > leading, voter, load(winners, at, 64)))
                store(best, at, maximum(votes, leading))
        own, target = classes[row + half, half:], out[row]
        for i in range(target.size):
            target[i] = own[i] if own[i] == nodata else winners[i]
