"""Spectral signatures: making them from pixels, and keeping the singular ones usable."""

import logging
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from rsclass.errors import LabelError, listed
from rsclass.legend import Legend
from rsclass.samples import Moments, total_moments

log = logging.getLogger(__name__)

# On the correlation matrix, so that the test does not depend on the bands' units.
_SMALLEST_EIGENVALUE = 1e-10
_LEAST_SHRINKAGE = 0.05
_MOST_OVERSTATEMENT = 100
_POOLED_FREEDOM = 3  # per band: with less, the pooled covariance is itself nearly singular


@dataclass(frozen=True)
class Region:
    """A convex polygon in the plane of two bands. A concave shape is held as several."""

    bands: tuple[int, int]
    vertices: np.ndarray  # (corners, 2)


@dataclass(frozen=True)
class Signature:
    """Imported signatures may have only a mean. A model lists them class by class."""

    class_index: int  # the class's position in the legend
    mean: np.ndarray
    count: int | None = None
    covariance: np.ndarray | None = None  # as measured, with divisor count - 1
    minimum: np.ndarray | None = None
    maximum: np.ndarray | None = None
    box: np.ndarray | None = None  # (2, bands): limits set by hand
    regions: tuple[Region, ...] = ()
    shrinkage: float = 0.0  # the pooled covariance's share in `shrunk`
    shrunk: np.ndarray | None = None  # stands in for a singular covariance

    @classmethod
    def of(cls, class_index: int, moments: Moments) -> "Signature":
        return cls(
            class_index,
            moments.mean,
            moments.count,
            moments.covariance,
            moments.minimum,
            moments.maximum,
        )

    @property
    def usable_covariance(self) -> np.ndarray | None:
        return self.covariance if self.shrunk is None else self.shrunk


def class_starts(signatures: Sequence[Signature]) -> np.ndarray:
    """Class c owns signatures[starts[c]:starts[c + 1]]."""
    class_indexes = [signature.class_index for signature in signatures]
    return np.searchsorted(class_indexes, np.arange(class_indexes[-1] + 2)).astype(np.int64)


def informative_bands(moments: Sequence[Moments], names: Sequence[str]) -> list[int]:
    """The bands to keep: neither constant over these pixels, nor a copy of an earlier band."""
    total = total_moments(moments)
    varies = total.minimum < total.maximum
    if not varies.any():
        raise LabelError(
            "All the pixels have the same value in every band, so nothing sets them apart. "
            "Check that the image holds data there."
        )
    if constant := [name for name, kept in zip(names, varies, strict=True) if not kept]:
        log.warning(f"Left out as constant: {listed(constant)}.")

    deviation = np.sqrt(np.where(varies, np.diag(total.scatter), 1))
    in_step = np.abs(total.scatter / np.outer(deviation, deviation)) > 1 - 1e-12
    # A few distinct pixels can line up by chance; then only equal values make a copy.
    within = sum(np.diag(part.scatter) for part in moments)
    telling = (within > 0) & (total.count > 10)
    in_step &= telling | np.all([v[:, None] == v for v in (total.minimum, total.maximum)], axis=0)
    kept: list[int] = []
    for band in np.flatnonzero(varies).tolist():
        if in_step[band, kept].any():
            original = names[kept[in_step[band, kept].argmax()]]
            log.warning(f"Left out as a duplicate of {original}: {names[band]}.")
        else:
            kept.append(band)
    return kept


def regularised(signatures: Sequence[Signature]) -> tuple[Signature, ...]:
    """Shrink each singular covariance towards the pooled one.

    A nearly singular one is then shrunk too, or it would lose every pixel to those. Where none is
    singular, the textbook's rules are defined, and all stay untouched.
    """
    plain = tuple(replace(signature, shrinkage=0.0, shrunk=None) for signature in signatures)
    if not any(singular := [is_singular(signature) for signature in plain]):
        return plain
    pooled = pooled_covariance(plain, _POOLED_FREEDOM)
    return tuple(
        shrunk_towards(signature, pooled)
        if is_weak or _is_nearly_singular(signature)
        else signature
        for signature, is_weak in zip(plain, singular, strict=True)
    )


def is_singular(signature: Signature) -> bool:
    return signature.covariance is not None and _is_singular(signature.covariance, signature.count)


def shrunk_towards(signature: Signature, pooled: np.ndarray) -> Signature:
    """The pooled covariance weighs as much as one pixel per band."""
    assert signature.covariance is not None
    bands, freedom = len(pooled), (signature.count or len(pooled)) - 1
    shrinkage = max(bands / (bands + freedom), _LEAST_SHRINKAGE)
    shrunk = (1 - shrinkage) * signature.covariance + shrinkage * pooled
    return replace(signature, shrinkage=shrinkage, shrunk=shrunk)


def pooled_covariance(signatures: Sequence[Signature], least_freedom: int = 0) -> np.ndarray:
    """The mean covariance, weighted by pixel count, and invertible whatever the pixels.

    It counts as singular with under `least_freedom` degrees of freedom for each band.
    """
    known = [(s.count or 1, s.covariance) for s in signatures if s.covariance is not None]
    total = sum(count for count, _ in known)
    pooled = reduce(operator.add, (count / total * covariance for count, covariance in known))
    freedom = sum(s.count - 1 if s.count else np.inf for s in signatures)
    if freedom >= least_freedom * len(pooled) and not _is_singular(pooled, None):
        return pooled
    between = np.var([signature.mean for signature in signatures], axis=0)
    variances = np.where(
        np.diag(pooled) > 0, np.diag(pooled), np.where(between > 0, between / 100, 1)
    )
    return (1 - _LEAST_SHRINKAGE) * pooled + _LEAST_SHRINKAGE * np.diag(variances)


def explain_shrinkage(
    signatures: Sequence[Signature], legend: Legend, names: Sequence[str]
) -> None:
    for signature in signatures:
        pixels = "" if signature.count is None else f" ({signature.count:,} pixels)"
        subject = f"Class {legend[signature.class_index]}{pixels}"
        if signature.shrunk is not None:
            log.warning(
                f"{subject} has {_flaw(signature, names)}. It is kept, with "
                f"{signature.shrinkage:.0%} shrinkage towards the pooled covariance."
            )
        elif _is_nearly_singular(signature):
            log.warning(
                f"{subject} has {_flaw(signature, names)}, so maxlike will give it too little of "
                "the map. Use -m auto, which needs fewer pixels."
            )


def _flaw(signature: Signature, names: Sequence[str]) -> str:
    assert signature.covariance is not None
    if not _is_singular(signature.covariance, signature.count):
        return f"too few pixels for a sound covariance of {len(names)} bands"
    flat = [n for n, v in zip(names, np.diag(signature.covariance), strict=True) if v == 0]
    if signature.count is not None and signature.count <= len(names):
        cause = f"{len(names)} bands need at least {len(names) + 1} pixels"
    elif flat:
        cause = f"it does not vary in {listed(flat)}"
    else:
        cause = "some of its bands are combinations of others"
    return f"a singular covariance: {cause}"


def _is_nearly_singular(signature: Signature) -> bool:
    """n pixels of p bands overstate a new pixel's squared distance by about p^2 / (n - p).

    Up to 2p pixels, that doubles it or worse.
    """
    if signature.covariance is None or signature.count is None:
        return False
    bands = len(signature.mean)
    return bands**2 >= min(bands, _MOST_OVERSTATEMENT) * (signature.count - bands)


def _is_singular(covariance: np.ndarray, count: int | None) -> bool:
    variances = np.diag(covariance)
    if (count is not None and count <= len(variances)) or (variances <= 0).any():
        return True
    correlation = covariance / np.outer(np.sqrt(variances), np.sqrt(variances))
    return bool(np.linalg.eigvalsh(correlation)[0] < _SMALLEST_EIGENVALUE)
