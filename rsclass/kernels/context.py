"""Spatial context: averages that stop at edges, and paths of one class.

A tile is flattened, so that a neighbour is a fixed step away. Steps that wrap round a row spoil
only the halo. The filter's rows have 32 spare entries at the end, for the last vector; elsewhere
the last vector overlaps the one before.
"""

from typing import Any

import numpy as np
from numpy import ndarray

from rsclass.kernels import jit, kernel
from rsclass.kernels.batches import batch_starts
from rsclass.kernels.simd import (
    convert,
    load,
    maximum,
    multiply_add,
    power_of_two,
    spread,
    store,
    where,
)

# Smaller weights count for nothing, and their products would be slow subnormal numbers.
_LEAST_EXPONENT = -24.0
LANES = 16  # the fewest pixels that `contest` and `strongest` take
_TAPS, _CENTRE = 9, 4  # of a 3 x 3 window, row by row


@kernel
def weigh(guide: ndarray, steps: ndarray, stop: int, links: ndarray) -> None:
    """The weight between each pixel and the one a step on, which serves both ways.

    It is 2 ** -|guide's change|^2, halved beside the centre and quartered at the corners.
    """
    for link in range(_CENTRE):
        step, bias = steps[_CENTRE + 1 + link], -1.0 - link % 2
        for at in range(0, stop, 32):
            distance = spread(0, load(guide, (0, at), 128))
            for axis in range(guide.shape[0]):
                gap = load(guide, (axis, at + step), 128) - load(guide, (axis, at), 128)
                distance = multiply_add(gap, gap, distance)
            exponent = bias - distance
            weight = where(exponent > _LEAST_EXPONENT, power_of_two(exponent), 0.0)
            store(links, (link, at), weight)


@jit
def _gather(links: ndarray, steps: ndarray, first: int, count: int, weights: ndarray) -> None:
    """A row of weights for each tap, then one of the reciprocals of their sum."""
    for i in range(0, count, 32):
        total = spread(0, load(weights, (0, i), 128))
        centre = power_of_two(total)
        for tap in range(_TAPS):
            weight = centre
            if tap != _CENTRE:
                at = first + i + min(steps[tap], 0)
                weight = load(links, (abs(tap - _CENTRE) - 1, at), 128)
            store(weights, (tap, i), weight)
            total += weight
        store(weights, (_TAPS, i), 1.0 / total)


@kernel
def blend(
    links: ndarray,
    steps: ndarray,
    start: int,
    stop: int,
    shift: int,
    weights: ndarray,
    layers: ndarray,
    variances: ndarray,
) -> None:
    """Replace `layers` by their weighted means over `steps`.

    Pixel p is at p + `shift`. Its mean takes the place of its first tap, which no later pixel
    needs. Where each value is itself a mean with a variance, those are pooled too; otherwise
    `variances` is empty, and not None, which would compile the kernel again.
    """
    for first in batch_starts(stop - start, weights.shape[1]):
        count = min(weights.shape[1], stop - start - first)
        _gather(links, steps, start + first, count, weights)
        for layer in range(layers.shape[0]):
            for i in range(0, count, 32):
                at = start + first + shift + i
                share = load(weights, (_TAPS, i), 128)
                mixed = spread(0, share)
                for tap in range(_TAPS):
                    value = load(layers, (layer, at + steps[tap]), 128)
                    mixed = multiply_add(value, load(weights, (tap, i), 128), mixed)
                mean = mixed * share
                if variances.size:
                    mixed = spread(0, share)
                    for tap in range(_TAPS):
                        near = layer, at + steps[tap]
                        gap = load(layers, near, 128) - mean
                        value = multiply_add(gap, gap, load(variances, near, 128))
                        mixed = multiply_add(value, load(weights, (tap, i), 128), mixed)
                    store(variances, (layer, at + steps[0]), mixed * share)
                store(layers, (layer, at + steps[0]), mean)


@jit
def _bits_from(bits: ndarray, word: int, step: int) -> Any:
    """The 64 bits that start `step` bits on from a word's first."""
    at, within = np.uint64(word + (step >> 6)), np.uint64(step & 63)
    above = bits[at + np.uint64(1)] << np.uint64(1)
    return bits[at] >> within | above << (np.uint64(63) - within)


@kernel
def mark_paths(links: ndarray, cone: ndarray, margin: int, paths: ndarray, found: ndarray) -> None:
    """Add to `found` the pixels on a path that keeps to a cone of three steps. A pixel is a bit.

    `links` (ways, steps, words) says which of the steps of `cone` (ways, steps) each pixel may
    take, forward and back. Row n of `paths` (ways, length, words) gets the pixels from which n
    steps can be taken, given the first. This is the path opening of Heijmans, Buckley and
    Talbot (2005).
    """
    most = paths.shape[1] - 1
    for way in range(2):
        for taken in range(most):
            shorter, longer = paths[way, taken], paths[way, taken + 1]
            longer[:] = 0
            for choice in range(3):
                linked, step = links[way, choice], cone[way, choice]
                for i in range(shorter.size - 2 * margin):
                    word = np.uint64(margin + i)
                    longer[word] |= linked[word] & _bits_from(shorter, margin + i, step)
    for taken in range(most + 1):
        ahead, behind = paths[0, taken], paths[1, most - taken]
        for i in range(found.size):
            found[i] |= ahead[i] & behind[i]


@jit
def _strongest_at(scores: ndarray, others: ndarray, at: int) -> tuple[Any, Any, Any]:
    """The highest score, the first row that has it, and that row's entry in `others`."""
    best, other = load(scores, (0, at), 64), load(others, (0, at), 64)
    winner = spread(0, best)
    for layer in range(1, scores.shape[0]):
        score = load(scores, (layer, at), 64)
        better = score > best
        winner = where(better, spread(layer, best), winner)
        other = where(better, load(others, (layer, at), 64), other)
        best = maximum(score, best)
    return best, convert(convert(winner, np.int32), np.uint16), other


@kernel
def contest(
    own: ndarray, revised: ndarray, share: float, classes: ndarray, rejects: ndarray
) -> None:
    """Each pixel's own class, from 1, or 0 for none; and 1 where it finds its revised class under
    `share` as likely."""
    for start in range(0, classes.size, LANES):
        at = min(start, classes.size - LANES)
        best, winner, _ = _strongest_at(own, own, at)
        imposed = _strongest_at(revised, own, at)[2]
        store(classes, at, where(best > 0, winner + 1, 0))
        store(rejects, at, where(imposed < best * share, spread(1, winner), 0))


@kernel
def strongest(scores: ndarray, winners: ndarray) -> None:
    """The first row with each pixel's highest score."""
    for start in range(0, winners.size, LANES):
        at = min(start, winners.size - LANES)
        store(winners, at, _strongest_at(scores, scores, at)[1])


@kernel
def restore(original: ndarray, kept: ndarray, smoothed: ndarray) -> None:
    """Copy the pixels that are `kept`. By bits, since a choice would become a slow masked store."""
    for layer in range(original.shape[0]):
        for start in range(0, kept.size, 32):
            at = min(start, kept.size - 32)
            chosen = 0 - convert(load(kept, at, 32), np.int32)
            bits = load(smoothed, (layer, at), 128)
            store(smoothed, (layer, at), bits ^ (bits ^ load(original, (layer, at), 128)) & chosen)
