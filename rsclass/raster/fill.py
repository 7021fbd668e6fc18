"""Undeclared fill in only some bands of a stack, as beside elevation or another date.

Real pixels are zero in several bands too: dark water in the infrared, terrain at sea level, and
one-hot layers. But those bands reach zero one by one and by degrees, or hold only two values.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rsclass.raster.bands import band_colour

RUN = 3  # of neighbouring bands: the fewest that count, which the kernel `screen` looks for


@dataclass(frozen=True)
class PartialFill:
    value: float
    bands: tuple[int, ...]
    is_sure: bool  # or else it may be water that is black in these bands

    def covers(self, values: np.ndarray) -> np.ndarray:
        covered: np.ndarray = values[self.bands[0]] == self.value
        for band in self.bands[1:]:
            covered &= values[band] == self.value
        return covered


def runs_of(value: float, pixels: np.ndarray) -> np.ndarray:
    """For each band that can start a run, which of `pixels` have `value` all along it."""
    runs = np.lib.stride_tricks.sliding_window_view(pixels == value, RUN, axis=0)
    return np.asarray(runs.all(axis=-1))


def partial_fills(
    value: float, starts: np.ndarray, pixels: np.ndarray, names: Sequence[str | None]
) -> Iterator[PartialFill]:
    """The sets of bands filled with `value`, given the runs of it that border the image."""
    is_value, runs = pixels == value, runs_of(value, pixels)
    is_measured = np.array([len(np.unique(band)) > 2 for band in pixels])
    for start in starts:
        run, filled = slice(start, start + RUN), runs[start]
        if is_measured[run].all() and filled.any() and _stands_apart(value, pixels[run], filled):
            bands = np.flatnonzero(is_value[:, filled].all(axis=1) & is_measured).tolist()
            if _is_an_image(bands, names):
                is_sure = value != 0 or _is_visible(bands, names)
                is_sure = is_sure or _stands_alone(bands, pixels[:, ~filled])
                yield PartialFill(value, tuple(bands), is_sure)


def _is_visible(bands: list[int], names: Sequence[str | None]) -> bool:
    return any(band_colour(names[band] or "") in ("blue", "green") for band in bands)


def _stands_alone(bands: list[int], pixels: np.ndarray) -> bool:
    """Whether no other band follows one of these from pixel to pixel, as those of one image do."""
    with np.errstate(invalid="ignore", divide="ignore"):
        likeness = np.delete(np.corrcoef(np.diff(pixels.astype(float)))[bands], bands, axis=1)
    return not (likeness > 0.5).any()


def _stands_apart(value: float, run: np.ndarray, filled: np.ndarray) -> bool:
    """Whether the other pixels seldom have `value`, and in some band do not come near it."""
    gaps = np.abs(run[:, ~filled].astype(float) - value)
    near, usual = np.percentile(gaps, [2, 50], axis=1)
    is_seldom = (gaps == 0).any(axis=0).sum() < min(0.05 * gaps.shape[1], 0.3 * filled.sum())
    return bool(is_seldom and (near > 0.15 * usual).any())


def _is_an_image(bands: list[int], names: Sequence[str | None]) -> bool:
    """Rather than its infrared alone, or layers added to it, such as height and cover of trees."""
    size, count = len(bands), len(names)
    is_a_date = size > RUN and count % size == bands[0] % size == 0
    colours = [band_colour(name or "") for name in names]
    own = {colours[band] for band in bands}
    if _is_visible(bands, names):
        return True
    if any(own) and {"blue", "green", "red"}.intersection(colours) - own:
        return False  # the same image has light there
    return bands[0] == 0 or size > max(2 * (count - size), RUN) or is_a_date
