"""The signatures of a training set: one per class, or one per spectral subclass."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from rsclass import limits
from rsclass.errors import OptionError, listed
from rsclass.methods.clustering import Assignment, first_centres, kmeans
from rsclass.methods.parametric import nearest_centre
from rsclass.methods.regions import best_plane, with_hull
from rsclass.methods.signatures import Signature, regularised
from rsclass.methods.table import SIGNATURE_PARAMETERS, parse_parameters
from rsclass.model.rule_files import find_variable
from rsclass.samples import Moments, Samples, rows_by_class

log = logging.getLogger(__name__)

# A subclass needs this many times the fewest pixels that give it a covariance.
_SIZE_MARGIN = 3
_STARTS = 4


def fit_signatures(
    samples: Samples, variables: list[str], parameters: Mapping[str, str], seed: int
) -> tuple[Signature, ...]:
    """Class by class, and a class's subclasses from the darkest.

    Each has the convex hull of its own pixels in the plane of two bands.
    """
    asked = parse_parameters(SIGNATURE_PARAMETERS, parameters)
    signatures, members = _signatures(samples, asked["subclasses"], seed)
    if asked["plane"] != "auto":
        x_band, y_band = (find_variable(variables, band) for band in asked["plane"].split(","))
        if x_band == y_band:
            raise OptionError(f"plane={asked['plane']} names one band twice. Name two bands.")
    elif len(variables) > 1:
        x_band, y_band = best_plane(signatures)
    else:
        return signatures
    return tuple(
        with_hull(signatures[index], samples.values[rows], (x_band, y_band))
        for index, rows in rows_by_class(members)
    )


def _signatures(samples: Samples, most: int, seed: int) -> tuple[tuple[Signature, ...], np.ndarray]:
    """The signatures, and each sample's position among them."""
    if most == 1:
        whole = [Signature.of(*pair) for pair in enumerate(samples.moments)]
        return regularised(whole), samples.classes
    wanted = most * len(samples.moments)
    limits.require_within(wanted, limits.SIGNATURES, "subclasses in all", "Ask for fewer.")
    fewest = _SIZE_MARGIN * (samples.values.shape[1] + 1)
    signatures: list[Signature] = []
    members, short = np.empty(len(samples), np.int64), []
    for class_index, moments in enumerate(samples.moments):
        rows = samples.classes == class_index
        found, positions = _subclasses(
            class_index, moments, samples.values[rows], most, fewest, seed
        )
        members[rows] = len(signatures) + positions
        signatures += found
        if len(found) < most:
            short.append(f"{samples.legend[class_index]} has {len(found)}")
    if short:
        log.info(f"A subclass needs {fewest:,} pixels, so class {listed(short)} of {most}.")
    return regularised(signatures), members


def _subclasses(
    class_index: int, whole: Moments, values: np.ndarray, most: int, fewest: int, seed: int
) -> tuple[list[Signature], np.ndarray]:
    members = _split(values, min(most, len(values) // fewest), fewest, seed)
    if not members.any():
        return [Signature.of(class_index, whole)], members
    found, members = np.unique(members, return_inverse=True)
    parts = [Moments.of(values[members == index]) for index in range(len(found))]
    order = np.argsort([part.mean.sum() for part in parts], kind="stable")
    parts = [parts[index] for index in order]
    # The samples may be capped, but the counts must add up to the class's, for --priors sample.
    ends = np.cumsum([0, *(part.count for part in parts)]) * whole.count // len(values)
    signatures = [
        replace(Signature.of(class_index, part), count=count)
        for part, count in zip(parts, np.diff(ends).tolist(), strict=True)
    ]
    return signatures, np.argsort(order)[members]


def _split(values: np.ndarray, k: int, fewest: int, seed: int) -> np.ndarray:
    """Each pixel's subclass, by the best of a few k-means runs on standardised bands."""
    if k < 2:
        return np.zeros(len(values), np.int64)
    deviations = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1)
    pixels = np.ascontiguousarray(((values - values.mean(axis=0)) / deviations).T)
    assign = partial(Assignment.of, pixels)

    def settled(centres: np.ndarray) -> Assignment:
        while True:
            run = kmeans(assign, centres, len(centres), passes=100, convergence=0.999)
            found = assign(run.centres, None)
            if found.counts.min() >= fewest:
                return found
            centres = np.delete(found.centres, found.counts.argmin(), axis=0)

    seeds = np.random.SeedSequence(seed).generate_state(_STARTS).tolist()
    runs = (settled(first_centres(pixels, k, "kmeans++", start)) for start in seeds)
    best = min(runs, key=lambda run: float(run.counts @ (run.deviations**2).sum(axis=1)))
    return nearest_centre(best.centres).predict(pixels).winners
