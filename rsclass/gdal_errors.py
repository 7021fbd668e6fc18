"""What rasterio raises when GDAL fails."""

from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

GDAL_ERRORS = (RasterioError, CPLE_BaseError)


def first_cause(error: BaseException) -> str:
    """GDAL chains its errors; the earliest says what went wrong."""
    while error.__cause__ is not None:
        error = error.__cause__
    return str(error).strip().rstrip(".")
