"""What is asked of an open GDAL dataset, near or far, and how its failures are told."""

import os
from typing import Any

import numpy as np
from rasterio.windows import Window

from rsclass import limits
from rsclass.errors import ImageError, listed
from rsclass.gdal_errors import first_cause
from rsclass.raster.archives import is_archive
from rsclass.raster.truncation import is_truncated

MASK = ()  # in place of band numbers


def read_layers(
    dataset: Any, indexes: tuple[int, ...], window: Window, out: np.ndarray | None = None
) -> np.ndarray:
    if indexes == MASK:
        return np.asarray(dataset.read_masks([1], out, window=window))
    dtypes = {dataset.dtypes[index - 1] for index in indexes}
    if out is None:
        out = np.empty((len(indexes), window.height, window.width), np.result_type(*dtypes))
    if len(dtypes) == 1:
        dataset.read(list(indexes), window=window, out=out)
    else:
        for index, band in zip(indexes, out, strict=True):
            dataset.read(index, window=window, out=band)
    return out


def band_tags(dataset: Any, index: int) -> dict[str, str]:
    """By lower-case key, with the band's entry in an ENVI header's list of bad bands."""
    tags = dataset.tags(index, ns="IMAGERY") | dataset.tags(index)
    if bad := dataset.get_tag_item("bbl", "ENVI"):
        tags["bbl"] = "".join(bad.strip("{}").split(",")[index - 1 : index])
    return {key.lower(): value for key, value in tags.items()}


def refuse_unusable(dataset: Any, path: str) -> None:
    if dataset.count == 0 and dataset.driver == "SENTINEL2":
        raise ImageError(
            f"{path} is a whole product. Give its folder or its zip file as the image."
        )
    if dataset.count == 0:
        raise ImageError(
            f"{path} has no bands of its own. Name one of: {listed(dataset.subdatasets)}."
        )
    limits.require_within(dataset.count, limits.BANDS, f"bands in {path}", "Export fewer bands.")
    if any("complex" in dtype for dtype in dataset.dtypes):
        raise ImageError(f"{path} holds complex values. Convert it to amplitude or intensity.")
    if dataset.transform.is_degenerate:
        raise ImageError(f"{path} has a pixel size of zero. Repair its georeferencing.")
    if is_truncated(dataset):
        raise ImageError(
            f"{path} is truncated: its header promises more. Download or export it again."
        )


def unreadable(path: str, error: Exception) -> ImageError:
    if os.path.isdir(path):  # noqa: PTH112
        return ImageError(
            f"The folder {path} holds no product and no band files. Name the image's files."
        )
    if is_archive(path):
        return ImageError(f"{path} is an archive. Unpack it, and give the file that is meant.")
    if "No such file" in str(error) or "does not exist" in str(error):
        return ImageError(f"{path} does not exist. Check the name.")
    return ImageError(
        f"{path} cannot be read as a raster: {first_cause(error)}. If it only describes a "
        "product, give its folder or its band files."
    )


def damaged(path: str, error: Exception) -> ImageError:
    return ImageError(
        f"{path} is truncated or damaged ({first_cause(error)}). Download or export it again."
    )
