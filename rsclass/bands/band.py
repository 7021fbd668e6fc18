"""A band's identity and units, as a value."""

import datetime
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import cached_property
from typing import Any, TypeVar

from rsclass.bands import names
from rsclass.bands.sensors import COLOURS, SENSORS, sensor_numbered


@dataclass(frozen=True)
class Band:
    """Files, products and catalogues give what they know; the name and the sensor fill the rest.

    A colour with no name comes from a file's colour tags.
    """

    name: str | None
    _: KW_ONLY
    sensor: str | None = None  # a key of SENSORS
    number: str | None = None  # in the sensor's own count: "B8A"
    colour: str | None = None  # a key of COLOURS
    wavelength: float | None = None  # central, in micrometres
    date: datetime.date | None = None
    scale: float = 1.0  # methods see stored value x scale + offset
    offset: float = 0.0
    source: str | None = None  # the words that set its file apart from the image's others

    def __post_init__(self) -> None:
        name = self.name or ""
        number = self.number or names.band_number(name)
        colour = self.colour or names.band_colour(name)
        wavelength = self.wavelength or names.band_wavelength(name)
        sensor, known = self.sensor, SENSORS.get(self.sensor or "", {}).get(number or "")
        if known and are_akin(colour or known[0], known[0]):
            colour, wavelength = colour or known[0], wavelength or known[1]
        elif known:
            sensor = None  # the bands were renumbered
        vars(self).update(sensor=sensor, number=number, colour=colour, wavelength=wavelength)

    def __str__(self) -> str:
        return self.name or "an unnamed band"

    def identity(self, **changes: Any) -> dict[str, Any]:
        """The arguments that make another kind of `Band` this same band."""
        return {field.name: getattr(self, field.name) for field in fields(Band)} | changes

    @property
    def label(self) -> str:
        """The name, with what else tells this band from its namesakes."""
        name = str(self)
        if self.colour and not names.band_colour(name):
            return f"{name} ({self.colour})"
        if self.wavelength and not (self.colour or names.band_wavelength(name)):
            return f"{name} ({self.wavelength * 1000:.6g} nm)"
        return name

    @property
    def centre(self) -> float | None:
        """The wavelength, or that which the band's named colour stands for."""
        return self.wavelength or (COLOURS.get(self.colour or "") if self.name else None)

    @property
    def measures_light(self) -> bool:
        """Whether it is known to be a sensor's band, and no added layer such as elevation."""
        return bool(self.centre or self.number)

    @cached_property
    def measure(self) -> str | None:
        return names.band_measure(self.name or "")

    @cached_property
    def suffix(self) -> frozenset[str]:
        return names.band_suffix(self.name or "")


AnyBand = TypeVar("AnyBand", bound=Band)


def are_akin(first: str, second: str) -> bool:
    """Whether two colours may be one band: one provider tells apart what another does not."""
    shorter, longer = sorted((first, second), key=len)
    return shorter == longer or (shorter in ("nir", "rededge") and shorter in longer)


def with_sensor(bands: Sequence[AnyBand]) -> list[AnyBand]:
    """All of an image's bands, with the sensor that their numbers show where nothing else did."""
    sensor = sensor_numbered([band.number for band in bands if band.number])
    return [replace(b, sensor=sensor) if sensor and b.number and not b.sensor else b for b in bands]
