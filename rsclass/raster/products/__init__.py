"""Satellite products, known by their files' names: their bands, units and cloud masks."""

import re
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from types import ModuleType

from rsclass.credentials import file_name
from rsclass.errors import ImageError, listed
from rsclass.raster.fetching import side_by_side
from rsclass.raster.products import landsat, sentinel2
from rsclass.raster.products.base import Product, first_present

_MISSIONS = (sentinel2, landsat)


def product_name(path: str | PathLike[str]) -> str | None:
    """The product to which a raster file belongs, if any."""
    matches = (mission.FILE_NAME.fullmatch(file_name(path)) for mission in _MISSIONS)
    return next((match["product"] for match in matches if match), None)


def is_product_metadata(path: str | PathLike[str]) -> bool:
    return _mission(path, "METADATA_NAME") is not None


def is_product_folder(path: str | PathLike[str]) -> bool:
    return _mission(path, "FOLDER_NAME") is not None


def read_products(files: Sequence[str]) -> list[Product]:
    """The products that `files` belong to. Metadata files among them serve those that they fit."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for file in files:
        if name := product_name(file):
            # One acquisition may have been processed twice, with two offsets.
            groups.setdefault((name, *re.findall(r"\w+\.SAFE", file)), []).append(file)
    metadata = list(filter(is_product_metadata, files))
    return side_by_side(lambda key: _read_product(key[0], groups[key], metadata), groups)


def files_on_server(address: str) -> list[str]:
    """The bands of the product whose folder or metadata is at `address`, with that metadata."""
    metadata: str | None = address
    if mission := _mission(address, "FOLDER_NAME"):
        folder, mark, token = address.partition("?")
        metadata = first_present(mission.metadata_in(folder.rstrip("/") + "/" + mark + token))
    mission = mission or _mission(address, "METADATA_NAME")
    assert mission is not None
    found = side_by_side(first_present, mission.possible_files(metadata) if metadata else ())
    if not (metadata and any(found)):
        raise ImageError(
            f"No band file was found by {address}. Check the address, or give those of the bands."
        )
    return [*filter(None, found), metadata]


def _read_product(name: str, files: Sequence[str], metadata: Sequence[str]) -> Product:
    mission = _mission(files[0], "FILE_NAME")
    assert mission is not None
    product: Product = mission.read_product(name, files, metadata)
    if not product.bands:
        raise ImageError(
            f"Of the {product.name}, only files with no spectral band were given: "
            f"{listed(map(file_name, files))}. Give its folder."
        )
    return replace(product, files=tuple(files))


def _mission(path: str | PathLike[str], pattern: str) -> ModuleType | None:
    name = file_name(path)
    return next((each for each in _MISSIONS if getattr(each, pattern).fullmatch(name)), None)
