"""How to read and write rasters. This module stays light, because `--help` imports it."""

import glob
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from rsclass.errors import ImageError, OptionError
from rsclass.staging import PathLike

ImagePaths = PathLike | Sequence[PathLike]

# The values and the bits that mean fill, cloud or shadow.
EXCLUDE_PRESETS: dict[str, tuple[tuple[int, ...], tuple[int, ...]]] = {
    "scl": ((0, 1, 3, 8, 9, 10), ()),
    "fmask": ((2, 4, 255), ()),
    "python-fmask": ((0, 2, 3), ()),
    "hls": ((255,), (1, 2, 3)),
    "qa-pixel": ((), (0, 1, 2, 3, 4)),
}


@dataclass(frozen=True, kw_only=True)
class ImageOptions:
    """Each field is the command-line option of the same name."""

    bands: tuple[str, ...] = ()  # numbers from 1, ranges or names
    nodata: float | None = None  # NaN: no value is nodata, and no border is fill
    scale: float | None = None
    offset: float | None = None
    bounds: tuple[float, float, float, float] | None = None
    mask: ImagePaths | None = None  # one file or several, which all apply
    exclude: ImagePaths | None = None
    exclude_band: int | None = None
    exclude_values: tuple[int, ...] = ()
    exclude_bits: tuple[int, ...] = ()
    exclude_preset: str | None = None
    keep_clouds: bool = False  # do not apply a product's own cloud mask
    by_position: bool = False  # match bands to a model's by order, whatever their names
    trust_units: bool = False

    @property
    def masks(self) -> list[str]:
        return expand_paths(self.mask) if self.mask else []

    @property
    def excludes(self) -> list[str]:
        return expand_paths(self.exclude) if self.exclude else []

    @property
    def units_given(self) -> bool:
        return self.scale is not None or self.offset is not None


def expand_paths(paths: ImagePaths) -> list[str]:
    """The files named, with patterns expanded, since Windows shells and QGIS do not."""
    names = [os.fspath(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not names:
        raise ImageError("No image was given. Name its files.")
    matches = (
        [] if os.path.exists(name) else sorted(glob.glob(name, recursive=True))  # noqa: PTH110, PTH207
        for name in names
    )
    return [path for name, found in zip(names, matches, strict=True) for path in found or [name]]


_EXACT_COMPRESSION = ("NONE", "DEFLATE", "ZSTD", "LZW", "LZMA", "PACKBITS")
# The creation options that leave values, tags and the grid alone. GDAL ignores a misspelt one.
_ANY_LAYOUT = "COMPRESS PREDICTOR BIGTIFF NUM_THREADS GEOTIFF_VERSION"
_GEOTIFF_OPTIONS = (
    f"{_ANY_LAYOUT} ZLEVEL ZSTD_LEVEL LZMA_PRESET TILED BLOCKXSIZE BLOCKYSIZE INTERLEAVE TFW"
).split()
_COG_OPTIONS = f"{_ANY_LAYOUT} LEVEL BLOCKSIZE OVERVIEWS OVERVIEW_COUNT".split()


@dataclass(frozen=True, kw_only=True)
class OutputFormat:
    cog: bool = False
    creation_options: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        given = {name.upper(): value.upper() for name, value in self.creation_options.items()}
        if given.get("COMPRESS", "NONE") not in _EXACT_COMPRESSION:
            raise OptionError(
                f"--co COMPRESS={given['COMPRESS']} might change values. "
                f"Choose from {', '.join(_EXACT_COMPRESSION)}."
            )
        allowed = _COG_OPTIONS if self.cog else _GEOTIFF_OPTIONS
        if unknown := sorted(given.keys() - allowed):
            context = " with --cog" if self.cog else ""
            raise OptionError(
                f"--co {unknown[0]} is not allowed{context}. Choose from {', '.join(allowed)}."
            )

    def for_reflectance(self) -> "OutputFormat":
        """Uncompressed unless asked: it hardly shrinks, and that would take most of the time."""
        asked = {name.upper(): value for name, value in self.creation_options.items()}
        return self if self.cog else replace(self, creation_options={"COMPRESS": "NONE"} | asked)


@dataclass(frozen=True, kw_only=True)
class ExtraOutputs:
    """Files to write beside a map."""

    probabilities: PathLike | None = None
    confidence: PathLike | None = None
    distance: PathLike | None = None
    reason: PathLike | None = None
    quicklook: PathLike | None = None
    percent: bool = False  # probabilities and confidence as bytes from 0 to 100, with a scale

    def __post_init__(self) -> None:
        if self.percent and self.probabilities is None and self.confidence is None:
            raise OptionError("--percent applies to --probabilities or --confidence. Add either.")
