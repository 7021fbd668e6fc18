"""How to read and write rasters. This module stays light, because `--help` imports it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rsclass.errors import OptionError
from rsclass.staging import PathLike

ImagePaths = PathLike | Sequence[PathLike]

# The values and the bits that mean fill, cloud or shadow.
EXCLUDE_PRESETS: dict[str, tuple[tuple[int, ...], tuple[int, ...]]] = {
    "scl": ((0, 1, 3, 8, 9, 10), ()),
    "fmask": ((2, 4, 255), ()),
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
    mask: PathLike | None = None
    exclude: PathLike | None = None
    exclude_band: int | None = None
    exclude_values: tuple[int, ...] = ()
    exclude_bits: tuple[int, ...] = ()
    exclude_preset: str | None = None
    keep_clouds: bool = False  # do not apply a product's own cloud mask
    by_position: bool = False  # match bands to a model's by order, whatever their names
    trust_units: bool = False

    @property
    def units_given(self) -> bool:
        return self.scale is not None or self.offset is not None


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
        for name in given.keys() - allowed:
            raise OptionError(
                f"--co {name} is unknown{' with --cog' * self.cog}, or might change the output's "
                f"values or tags. Choose from {', '.join(allowed)}."
            )


@dataclass(frozen=True, kw_only=True)
class ExtraOutputs:
    """Files to write beside a map."""

    probabilities: PathLike | None = None
    confidence: PathLike | None = None
    distance: PathLike | None = None
    reason: PathLike | None = None
    quicklook: PathLike | None = None
