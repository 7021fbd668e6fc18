"""A model's signatures as endmembers, and whether an image is in their units."""

import logging

import numpy as np

from rsclass.errors import ImageError, ModelError
from rsclass.methods.unmixing import Unmixer
from rsclass.model.exchange import read_signatures
from rsclass.model.file import is_model, read_model
from rsclass.model.model import Model
from rsclass.raster.scene import Scene
from rsclass.staging import PathLike

log = logging.getLogger(__name__)

# A residual above this share of the pixels' own size is a poor fit.
POOR_FIT = 0.15
# No mixture is brighter than its brightest endmember, but cloud is; water is far darker than land.
_BRIGHTER, _DARKER = 4, 60


def read_endmembers(path: PathLike) -> Model:
    return read_model(path) if is_model(path) else read_signatures(path)


def spectra_of(model: Model) -> np.ndarray:
    """(signatures, bands in use). Derived features do not mix linearly, and are left out."""
    model.require_signatures("Unmixing")
    means = np.array([signature.mean for signature in model.signatures])
    if not model.features:
        return means
    bands = [str(band) for band in model.used_bands]
    if not set(bands) <= set(model.variables):
        raise ModelError(
            "The model holds features in place of its bands. Train without --features."
        )
    log.info("Unmixing uses the model's bands, and not its derived features.")
    return means[:, [model.variables.index(band) for band in bands]]


def require_fitting_units(
    unmixer: Unmixer, spectra: np.ndarray, scene: Scene, sample: np.ndarray, scale: float
) -> None:
    """Refuse a gap in brightness that no mixture explains, or one whose mending makes the fit.

    `spectra` are already multiplied by the user's `scale`.
    """
    if not sample.any():
        return
    dim, bright = np.percentile(np.linalg.norm(sample, axis=0), [25, 99])
    brightest = np.linalg.norm(spectra, axis=1).max()
    is_gross = dim > brightest * _BRIGHTER or bright < brightest / _DARKER
    as_it_is = _misfit(unmixer, sample, 1.0)
    if not is_gross and as_it_is < POOR_FIT / 2:
        return
    factors = bright / brightest * np.geomspace(0.2, 5, 81)
    misfits = np.array([_misfit(unmixer, sample, factor) for factor in factors])
    # With a shade endmember, every larger factor fits as well.
    best = np.argmax(misfits <= 1.02 * misfits.min())
    remedy = (
        f"--endmember-scale {float(f'{scale * factors[best]:.2g}'):g} fits best, but take the "
        "true factor from the data's documentation."
    )
    if is_gross or as_it_is > max(POOR_FIT, 3 * misfits[best]):
        raise ImageError(
            f"{scene} seems to be in other units than the endmembers: its values run from "
            f"{sample.min():.6g} to {sample.max():.6g}, and theirs from {spectra.min():.6g} to "
            f"{spectra.max():.6g}. {remedy} If the units are the same, pass --trust-units."
        )
    if as_it_is > 2 * misfits[best]:
        log.warning(f"At another scale the residual would halve, so check the units. {remedy}")


def _misfit(unmixer: Unmixer, pixels: np.ndarray, factor: float) -> float:
    """The typical residual, as a share of the pixel, were the endmembers multiplied by `factor`."""
    residuals = np.nan_to_num(unmixer.unmix(pixels / factor)[1], nan=np.inf) * factor
    return float(np.median(residuals) / np.sqrt(np.median((pixels**2).mean(axis=0))))
