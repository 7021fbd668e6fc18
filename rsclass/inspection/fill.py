"""Undeclared fill: one exact spectrum, repeated, that stands apart from the scene's other values.

Real black, white and saturation are reached by degrees: the step onto such a plateau is like any
other step between neighbours. The step onto fill is far larger. So every distance here is counted
in a band's usual steps, which makes the rule the same in any units.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

Patch = tuple[np.ndarray, np.ndarray]  # values (bands, rows, columns), and which pixels are valid

_APART = 3  # usual steps
_LARGE_SHARE = 0.005  # of the sample: a collar is fill even where real shadow is as black
_FEWEST_PIXELS = 150  # a smaller plateau may be a white roof
_RIM = 2  # pixels beside a wide collar, which resampling may have blurred
_RUN = 4  # equal pixels in a row show a plateau
# Beyond these lie the stand-ins for nodata, such as -9999 and 65535.
_LOW_CODE, _HIGH_CODE = -999, 32767
# Where sensors and products clip: a white roof may reach one of these in a single step.
_CEILINGS = 1, 100, 255, 1023, 2047, 4095, 10_000, 16_000, 16_383, 20_000
_NEVER_EQUAL = 4  # bands: real ground is not exactly as bright in this many


@dataclass(frozen=True)
class Fill:
    """The pixels that hold `spectrum` in `bands`."""

    bands: tuple[int, ...]
    spectrum: tuple[float, ...]

    def covers(self, values: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
        covered: np.ndarray = values[self.bands[0]] == self.spectrum[0]
        if among is not None:
            covered &= among
        if covered.any():
            for band, value in zip(self.bands[1:], self.spectrum[1:], strict=True):
                covered &= values[band] == value
        return covered

    def take(self, bands: Sequence[int]) -> "Fill | None":
        """For a scene of only these bands."""
        value_of = dict(zip(self.bands, self.spectrum, strict=True))
        kept = {at: value_of[band] for at, band in enumerate(bands) if band in value_of}
        return Fill(tuple(kept), tuple(kept.values())) if kept else None


@dataclass(frozen=True)
class FlatFill:
    """The pixels with one value in all of `bands`, where no light goes: up to `dark`, or from
    `bright` on. It also catches the holes that a sample misses."""

    bands: tuple[int, ...]
    dark: float = 0
    bright: float = _HIGH_CODE

    def covers(self, values: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
        first = values[self.bands[0]]
        covered = np.ones(first.shape, bool) if among is None else among.copy()
        for band in self.bands[1:]:
            covered &= values[band] == first
            if not covered.any():
                return covered
        covered &= (first <= self.dark) | (first >= self.bright)
        covered[covered] = (first[covered] <= self.dark) | ~np.isin(first[covered], _CEILINGS)
        return covered

    def take(self, bands: Sequence[int]) -> "FlatFill | None":
        """For a scene of only these bands."""
        kept = tuple(at for at, band in enumerate(bands) if band in self.bands)
        if len(kept) >= _NEVER_EQUAL:
            return replace(self, bands=kept)
        certain = FlatFill(kept, min(self.dark, 0), max(self.bright, _HIGH_CODE))
        return certain if len(kept) >= min(len(self.bands), 2) else None


def find_fill(
    patches: Sequence[Patch],
    files: Sequence[tuple[int, ...]],
    *,
    spectral: Sequence[bool],
    corners: Sequence[np.ndarray] = (),
    is_lossy: bool = False,
) -> tuple[list[Fill], list[FlatFill]]:
    """The fill that `patches` show, and the flat spectra that would be fill wherever they lie.

    `files` holds the positions of each file's bands, and `spectral` says which are known to
    measure light. `corners` are the values around each corner of the scene, flipped to start there.
    """
    lines = _Lines(patches)
    everything = tuple(range(len(lines.values)))
    groups = [group for group in dict.fromkeys([everything, *files]) if len(group) > 1]
    flat = [lines.flat_fill(group) for group in groups or [everything]]
    found = [fill for rule in flat for fill in lines.take_flat(rule)]
    level = [
        corner[:, 0, 0] for corner in corners if (corner[:, :2, :2] == corner[:, :1, :1]).all()
    ]
    at_corners = [Fill(everything, tuple(spectrum.tolist())) for spectrum in level]
    for fill in dict.fromkeys([*at_corners, *_plateaus(patches)]):
        cornered = [
            fill.covers(corner) for corner in corners if fill.covers(corner[:, :2, :2]).all()
        ]
        is_code = all(not _LOW_CODE < value < _HIGH_CODE for value in fill.spectrum)
        # In a band or two, 0 may be sea level or no canopy, and the highest value saturation.
        is_known = {*fill.spectrum} <= {value for earlier in found for value in earlier.spectrum}
        is_image = len(fill.bands) >= min(3, len(everything)) or (
            max(fill.spectrum) <= 0
            and (all(spectral[band] for band in fill.bands) or lines.is_gap_in_image(fill))
        )
        # Lossy compression blurs every edge, so then only its place tells a collar.
        is_collar = (
            is_lossy and cornered and fill.bands == everything and {*fill.spectrum} <= {0, 255}
        )
        if is_collar or (
            (is_code or is_known or is_image) and lines.is_fill(fill, cornered, is_code)
        ):
            lines.valid &= ~fill.covers(lines.values)
            found.append(fill)
    return [part for fill in found for part in lines.band_by_band(fill)], flat


def _plateaus(patches: Sequence[Patch]) -> list[Fill]:
    """Each band's commonest level runs, with all the bands that are level on the same ones."""
    parts = []
    for values, valid in patches:
        stop = valid.shape[1] // _RUN * _RUN
        first, *others = (values[:, ::_RUN, column:stop:_RUN] for column in range(_RUN))
        is_level = np.all([first == other for other in others], axis=0)
        is_level &= valid[::_RUN, :stop:_RUN]
        some = is_level.any(axis=0)
        parts.append(np.where(is_level[:, some], first[:, some], np.nan))
    levels, found = np.hstack(parts), []
    in_all = levels[:, ~np.isnan(levels).any(axis=0)]
    for runs, band in [(in_all, in_all[0]), *((levels, band) for band in levels)]:
        distinct, counts = np.unique(band[~np.isnan(band)], return_counts=True)
        for value in distinct[np.argsort(-counts, kind="stable")[:2]]:
            of_value = runs[:, band == value]
            bands = np.flatnonzero((of_value == of_value[:, :1]).all(axis=1))
            found.append(Fill(tuple(bands.tolist()), tuple(of_value[bands, 0].tolist())))
    return sorted(dict.fromkeys(found), key=lambda fill: -len(fill.bands))


class _Lines:
    """The patches' rows, then their columns, end to end. Fill leaves `valid` as it is found."""

    def __init__(self, patches: Sequence[Patch]) -> None:
        def joined(arrays: Sequence[np.ndarray]) -> np.ndarray:
            turned = [*arrays, *(array.swapaxes(-1, -2) for array in arrays)]
            # An invalid pixel ends each line.
            ended = (np.concatenate([a, np.zeros_like(a[..., :1])], axis=-1) for a in turned)
            return np.concatenate([a.reshape(*a.shape[:-2], -1) for a in ended], axis=-1)

        self.values, self.valid = (joined(arrays) for arrays in zip(*patches, strict=True))
        self._size = np.count_nonzero(self.valid)

    @cached_property
    def steps(self) -> np.ndarray:
        """Each band's usual change between neighbours that differ."""
        at = _thinned(np.flatnonzero(self.valid[1:] & self.valid[:-1]), 100_000 // len(self.values))
        changes = np.abs(self.values[:, at].astype(float) - self.values[:, at + 1])
        changes = np.sort(np.hstack([changes, np.zeros((len(changes), 1))]))
        middles = (changes.shape[1] + np.count_nonzero(changes == 0, axis=1) - 1) // 2
        return np.asarray(np.where((usual := changes[range(len(changes)), middles]) > 0, usual, 1))

    def flat_fill(self, bands: tuple[int, ...]) -> FlatFill:
        """In one band alone only a code is beyond doubt; in many, what lies out of their reach."""
        usual = FlatFill(bands, 0 if len(bands) > 1 else _LOW_CODE)
        if not (rest := self.valid & ~usual.covers(self.values)).any():
            return usual
        varied = rest & ~FlatFill(bands, np.inf).covers(self.values)
        is_many = len(bands) >= _NEVER_EQUAL and varied.any()
        low, high = self._ranges(bands, varied if is_many else rest)
        dark = -1 if self._is_clipped_at(0, bands, rest) else low.max()
        # In an image that uses all 16 bits, only the very highest value is a code.
        bright = usual.bright if high.max() < usual.bright else max(0xFFFF, high.min())
        if is_many:  # a value that any band reaches by degrees may be where all of them saturate
            return FlatFill(bands, dark, min(bright, high.max()))
        return FlatFill(bands, min(usual.dark, dark), bright)

    def is_gap_in_image(self, fill: Fill) -> bool:
        """Whether its bands have the image's texture, as no added layer has, and the others show
        usual ground there, as they do not where an index was cut off."""
        inside = self.valid & fill.covers(self.values)
        rest, bands = self.valid & ~inside, list(fill.bands)
        at = _thinned(np.flatnonzero(rest[1:] & rest[:-1]), 2000)
        if not (len(at) and inside.any()):
            return False
        signs = np.sign(self.values[:, at].astype(float) - self.values[:, at + 1])
        agreement = np.abs(np.delete(signs, bands, 0) @ signs[bands].T).max(axis=0) / len(at)
        there = np.median(self.values[:, _thinned(np.flatnonzero(inside), 2000)], axis=1)
        low, high = np.quantile(self.values[:, at], [0.05, 0.95], axis=1)
        is_usual = np.delete((low <= there) & (there <= high), bands).all()
        return bool(agreement.min() > 0.15 and is_usual)

    def take_flat(self, rule: FlatFill) -> Iterator[Fill]:
        covered = self.valid & rule.covers(self.values)
        self.valid &= ~covered
        for value in np.unique(self.values[rule.bands[0], _thinned(np.flatnonzero(covered))])[:8]:
            yield Fill(rule.bands, (value.item(),) * len(rule.bands))

    def is_fill(self, fill: Fill, cornered: list[np.ndarray], is_code: bool) -> bool:
        """Each run of the plateau votes with its length, as its ends are abrupt or gradual.
        `cornered` are its pixels around each corner that it reaches."""
        inside = self.valid & fill.covers(self.values)
        rest, bands = self.valid & ~inside, list(fill.bands)
        # Every pixel lies on two lines.
        if np.count_nonzero(inside) < 2 * _FEWEST_PIXELS or not rest.any():
            return False
        # Real extremes lie amid the scene's darkest or brightest pixels, and fill amid any.
        distances = self._gaps(_thinned(np.flatnonzero(rest)), np.flatnonzero(inside)[:1])[bands]
        nearest = np.quantile(distances.mean(axis=0), 0.1)
        lengths, jumps, steps = self._ends(inside, rest, 0)
        if len(bands) == len(self.values):
            if self._is_collar(cornered, lengths, jumps.mean(axis=0) > nearest):
                return True
            lengths, jumps, steps = self._ends(inside, rest, _RIM)
        elif not is_code and _shows_elsewhere(bands, jumps, steps):
            return False
        jump, step = jumps[bands].mean(axis=0), np.fmax(steps[bands].mean(axis=0), 1)
        is_apart = distances.max(axis=0).min() > _APART
        is_apart &= not self._is_clipped_at(fill.spectrum[0], bands, rest)
        # Saturation may stand apart, but real black does not.
        is_abrupt = (jump > nearest) | (is_apart and max(fill.spectrum) <= 0)
        is_abrupt &= jump > _APART * step
        if (votes := lengths[is_abrupt].sum()) <= lengths[~is_abrupt].sum():
            return False
        return bool(is_apart or votes > 2 * _LARGE_SHARE * self._size)

    def _is_collar(self, corners: list[np.ndarray], lengths: np.ndarray, apart: np.ndarray) -> bool:
        """A picture of high contrast has no step to spare, so a plateau at a corner needs none."""
        votes = np.where(apart, lengths, -2 * lengths).sum()
        votes += 4 * sum(covered.size for covered in corners if covered.all())
        return bool(any(map(_is_ruled, corners)) or (corners and votes > _LARGE_SHARE * self._size))

    def _ends(self, inside: np.ndarray, rest: np.ndarray, rim: int) -> tuple[np.ndarray, ...]:
        """For each end of a run: its length, and in each band the step off it and the next step.
        Beside a long run, up to `rim` pixels are skipped."""
        starts, stops = np.flatnonzero(np.diff(inside, prepend=False)).reshape(-1, 2).T
        lengths, outward = np.tile(stops - starts, 2), np.repeat([-1, 1], len(starts))
        ends = np.concatenate([starts, stops - 1])
        near = ends + outward * (1 + np.minimum(lengths // 4, rim))
        far = near + outward
        usable = rest.take(near, mode="clip") & rest.take(far, mode="clip")
        for step in range(1, rim + 1):  # never skip onto another line
            usable &= self.valid.take(
                near - outward * np.minimum(step, abs(near - ends)), mode="clip"
            )
        near = near[usable]
        return lengths[usable], self._gaps(near, ends[usable]), self._gaps(near, far[usable])

    def band_by_band(self, fill: Fill) -> list[Fill]:
        """Collars differ a little from band to band, so where a band never comes near its value,
        that alone is fill too. Not so a plain white, which some cloud may yet reach."""
        pairs = zip(fill.bands, fill.spectrum, strict=True) if fill.bands[1:] else ()
        apart = []
        for part in (Fill((band,), (value,)) for band, value in pairs if value != 255):
            if (rest := self.valid & ~part.covers(self.values)).any():
                (low,), (high,) = self._ranges(part.bands, rest)
                apart += [] if low < part.spectrum[0] < high else [part]
        return [fill, *apart]

    def _is_clipped_at(self, value: float, bands: Sequence[int], among: np.ndarray) -> bool:
        """Whether this is an 8-bit picture that was stretched until some pixels reach `value`."""
        sample = self.values[:, _thinned(np.flatnonzero(among))][list(bands)]
        return bool(sample.max() <= 255 and (sample == value).any(axis=0).mean() > _LARGE_SHARE)

    def _gaps(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        gaps = self.values[:, first].astype(float) - self.values[:, second]
        return np.asarray(np.abs(gaps) / self.steps[:, None])

    def _ranges(self, bands: Sequence[int], among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far each band reaches by degrees."""
        by_band = (self.values[band].compress(among) for band in bands)
        low, high = np.array([(values.min(), values.max()) for values in by_band], float).T
        return low - _APART * self.steps[list(bands)], high + _APART * self.steps[list(bands)]


def _is_ruled(covered: np.ndarray) -> bool:
    return _ends_straight(covered) or _ends_straight(covered.T)


def _ends_straight(covered: np.ndarray) -> bool:
    """Whether the runs that start each row end on a ruled line, as nothing real does. Ground of
    the collar's colour lengthens some of them, but none is shorter."""
    lengths = covered.argmin(axis=1)
    if len(rows := np.flatnonzero(lengths > 2 * _RIM)) < 30:
        return False
    run_lengths, lag = lengths[rows], len(rows) // 3
    for first in range(0, len(rows) - lag, lag // 8):
        slope = (run_lengths[first + lag] - run_lengths[first]) / (rows[first + lag] - rows[first])
        beyond = run_lengths - slope * rows
        if np.mean(beyond <= beyond.min() + 1) > 0.6:
            return True
    return False


def _shows_elsewhere(bands: list[int], jumps: np.ndarray, steps: np.ndarray) -> bool:
    """The edge of real ground, such as water that is black in the infrared, is in every band."""
    across, beside = (np.delete(gaps.sum(axis=1), bands) for gaps in (jumps, steps))
    return bool((across > 2 * beside).any())


def _thinned(indexes: np.ndarray, most: int = 20_000) -> np.ndarray:
    return indexes[:: len(indexes) // most + 1]
