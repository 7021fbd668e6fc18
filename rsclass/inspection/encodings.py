"""The ways in which products store reflectance, and the conversions between two of them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np


class Conversion(NamedTuple):
    scale: float = 1.0
    offset: float = 0.0

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return values * self.scale + self.offset

    def __str__(self) -> str:
        """As the options that ask for it."""
        scale, offset = f"--scale {self.scale:.8g}", f"--offset {self.offset:.8g}"
        if abs(self.offset) <= 1e-9 * abs(self.scale):
            return scale
        return offset if abs(self.scale - 1) < 1e-12 else f"{scale} {offset}"

    def then(self, other: "Conversion") -> "Conversion":
        return Conversion(self.scale * other.scale, self.offset * other.scale + other.offset)

    @property
    def inverse(self) -> "Conversion":
        return Conversion(1 / self.scale, -self.offset / self.scale)


LEVEL_1 = Conversion(2e-5, -0.1)  # with the sun overhead, so never the exact remedy
# From stored values to reflectance. Sentinel-2 adds its offset from January 2022 on.
ENCODINGS = {
    "reflectance of 0 to 1": Conversion(1),
    "reflectance of 0 to 1, with Sentinel-2's offset": Conversion(1, -0.1),
    "percent": Conversion(1e-2),
    "8 bits": Conversion(1 / 255),
    "reflectance x 1,000": Conversion(1e-3),
    "reflectance x 10,000": Conversion(1e-4),
    "reflectance x 10,000, with Sentinel-2's offset of 1,000": Conversion(1e-4, -0.1),
    "Landsat's Collection 2 counts": Conversion(2.75e-5, -0.2),
    "Landsat's Level-1 counts": LEVEL_1,
}


def decibel_readings(values: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Radar comes as power, as amplitude, or in decibels of either."""
    for name, factor in (("power", 10), ("amplitude", 20)):
        yield f"{name}, not decibels", factor * np.log10(np.fmax(values, 1e-9))
        yield f"decibels, not {name}", 10 ** (np.fmin(values, 60) / factor)
