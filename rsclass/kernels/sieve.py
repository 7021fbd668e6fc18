"""The sieve, on runs of one class in a flattened tile of uint16 positions.

The tile's rim holds only nodata and nodata + 1, which means unknown. A region goes by the number
of its first run. Maps are too irregular for a processor to predict, so arithmetic stands in for
branches. Indexes are unsigned, which spares numba's test for negative ones.
"""

from typing import Any

import numpy as np
from numpy import ndarray, uint64

from rsclass.kernels import jit, kernel
from rsclass.kernels.union_find import union

# The rows of `work`, uint32. RUN is each pixel's, QUEUE is a list, and the rest are each run's.
RUN, START, CLASS, REGION, NEXT, ROUND, QUEUE, WORK_ROWS = range(8)
_NEVER, _WAITING = 2**31 - 1, 2**31 - 2


@jit
def _find_runs(classes: ndarray, work: ndarray) -> int:
    runs, starts, run = work[RUN], work[START], 0
    runs[0] = starts[0] = 0
    for before in range(classes.size - 1):
        starts[uint64(run + 1)] = before + 1  # overwritten until the run ends
        run += classes[before] != classes[before + 1]
        runs[before + 1] = run
    starts[run + 1] = classes.size
    return run + 1


@jit
def _join_runs(
    classes: ndarray, work: ndarray, count: int, width: int, corners: int, nodata: int
) -> None:
    """Set each run's CLASS and REGION. Where two runs touch, one does so with its first pixel."""
    runs, parents, merging, merges = work[RUN], work[REGION], work[QUEUE], 0
    for run in range(count):
        start, parents[run] = work[START, run], run
        own = work[CLASS, run] = classes[start]
        if own < nodata:
            above = uint64(start - width - corners * (classes[uint64(start - width)] != own))
            parents[run] = parents[run - (run - runs[above]) * (classes[above] == own)]
            merging[uint64(merges)] = run
            under = classes[uint64(start + width)] == own
            merges += (classes[uint64(start + width - 1)] == own) & (under | corners)
    for run in merging[:merges]:
        union(parents, run, runs[uint64(work[START, run] + width - 1)])


@jit
def _list_regions(work: ndarray, count: int) -> None:
    """Chain each region's runs by NEXT, which ends with 0, and put its size in ROUND."""
    parents, sizes, following = work[REGION], work[ROUND], work[NEXT]
    for run in range(count):
        region = parents[run] = parents[parents[run]]
        sizes[run] = following[run] = 0
        sizes[region] += work[START, run + 1] - work[START, run]
        following[region], following[run] = run, following[region]


@jit
def _beside(work: ndarray, start: int, stop: int, corners: int) -> range:
    """The runs that touch a run, given its pixels' places in the row above or below."""
    return range(work[RUN, uint64(start - corners)], work[RUN, uint64(stop + corners - 1)] + 1)


@jit
def _round_of(work: ndarray, run: int) -> Any:
    return work[ROUND, work[REGION, uint64(run)]]


@jit
def _touches_large(work: ndarray, run: Any, width: int, corners: int) -> bool:
    while run:
        if (_round_of(work, run - 1) == 0) | (_round_of(work, run + 1) == 0):
            return True
        for step in (-width, width):
            for other in _beside(
                work, work[START, run] + step, work[START, run + 1] + step, corners
            ):
                if _round_of(work, other) == 0:
                    return True
        run = np.int64(work[NEXT, run])
    return False


@jit
def _round_zero(work: ndarray, count: int, steps: ndarray, least: int, nodata: int) -> None:
    """Settle the large regions, and mark as unknown those that may be large, out of sight."""
    rounds, unknown, found = work[ROUND], work[QUEUE], 0
    for run in range(count):
        is_small = (work[REGION, run] == run) & (rounds[run] < least) & (work[CLASS, run] < nodata)
        rounds[run] = _NEVER if work[CLASS, run] == nodata else is_small * _WAITING
    for run in range(count):
        if work[CLASS, run] > nodata:
            for pixel in range(work[START, run], work[START, run + 1]):
                for step in steps:
                    if 0 <= pixel + step < work[START, count]:
                        region = work[REGION, work[RUN, pixel + step]]
                        if rounds[region] == _WAITING:
                            rounds[region], unknown[found] = 0, region
                            found += 1
    for region in unknown[:found]:
        work[CLASS, region] = nodata + 1


@jit
def _round_one(work: ndarray, count: int, width: int, corners: int) -> int:
    """Queue the small regions beside those of round 0, and return how many they are."""
    rounds, queue, waiting, queued = work[ROUND], work[QUEUE], 0, 0
    for run in range(count):
        queue[uint64(waiting)] = run
        waiting += rounds[run] == _WAITING
    for region in queue[:waiting]:
        if _touches_large(work, np.int64(region), width, corners):
            rounds[region], queue[queued] = 1, region
            queued += 1
    return queued


@jit
def _meet(
    work: ndarray, run: Any, contacts: int, now: int, ballots: ndarray, cast: int, queued: int
) -> tuple[int, int]:
    """A neighbour from an earlier round casts a ballot; one that waits joins the next round."""
    region = work[REGION, uint64(run)]
    then = work[ROUND, region]
    if then == _WAITING:
        work[ROUND, region], work[QUEUE, queued] = now + 1, region
        queued += 1
    ballots[0, uint64(cast)], ballots[1, uint64(cast)] = region, contacts
    return cast + (then < now), queued


@jit
def _winner(work: ndarray, ballots: ndarray, cast: int, tally: ndarray) -> int:
    """The class with the most contacts, the first in a tie. But unknown, the last, always wins."""
    best = 0
    for i in range(cast):
        voter = ballots[0, i] = work[CLASS, ballots[0, i]]
        tally[voter] += ballots[1, i]
        best = max(best, tally[voter] << 16 | 0xFFFF - voter)
    winner = tally.size - 1 if tally[-1] else 0xFFFF - (best & 0xFFFF)
    for voter in ballots[0, :cast]:
        tally[voter] = 0
    return winner


@kernel
def merge_small_regions(
    classes: ndarray,
    steps: ndarray,
    width: int,
    least: int,
    work: ndarray,
    ballots: ndarray,
    tally: ndarray,
) -> None:
    """Give each region of under `least` pixels the class along most of its border, in place.

    The regions beside large ones go first, then those beside these, and only neighbours from
    earlier rounds vote. Whatever depends on an unknown pixel becomes unknown itself.
    The rows of `work` are one longer than `classes`, `ballots` is (2, 8 * least), and `tally`
    is nodata + 2 zeros.
    """
    count, corners, nodata = _find_runs(classes, work), steps.size // 8, tally.size - 2
    _join_runs(classes, work, count, width, corners, nodata)
    _list_regions(work, count)
    _round_zero(work, count, steps, least, nodata)
    done, queued, starts = 0, _round_one(work, count, width, corners), work[START]
    while done < queued:
        region = work[QUEUE, done]
        done += 1
        run, now, cast = np.int64(region), work[ROUND, region], 0
        while run:
            for side in (run - 1, run + 1):
                cast, queued = _meet(work, side, 1, now, ballots, cast, queued)
            for step in (-width, width):
                start, stop = starts[uint64(run)] + step, starts[uint64(run + 1)] + step
                for other in _beside(work, start, stop, corners):
                    first, last = starts[uint64(other)], starts[uint64(other + 1)]
                    shared = min(stop, last) - max(start, first)
                    aslant = max(2 * shared - (start == first) - (stop == last), int(shared == 0))
                    contacts = shared + corners * aslant
                    cast, queued = _meet(work, other, contacts, now, ballots, cast, queued)
            run = np.int64(work[NEXT, uint64(run)])
        work[CLASS, region] = _winner(work, ballots, cast, tally)
    for pixel in range(classes.size):
        classes[pixel] = work[CLASS, work[REGION, work[RUN, pixel]]]
