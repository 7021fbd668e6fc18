"""The small files that rules take: class priors, and feature-space regions."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rsclass import limits
from rsclass.bands import Band, find_band
from rsclass.errors import LabelError, ModelError, OptionError, cause_of, listed
from rsclass.legend import Legend
from rsclass.methods.options import Rules
from rsclass.methods.signatures import Region
from rsclass.model.model import Model
from rsclass.staging import PathLike

_REGION_EXAMPLE = '{"regions": [{"class": "water", "bands": [3, 4], "polygon": [[x, y], ...]}]}'


def rule_files(rules: Rules) -> list[PathLike]:
    """The files that `rules` read."""
    priors = None if isinstance(rules.priors, Mapping) or _is_word(rules.priors) else rules.priors
    return [path for path in (priors, rules.regions) if path is not None]


def with_rules(model: Model, rules: Rules) -> Model:
    """The model with `rules` as its defaults, and the content of the files that they name."""
    if rules.regions is not None:
        model = _with_regions(model, rules.regions)
    if rules.priors is not None:
        model = replace(model, priors_for_maxlike_only=False)
    given = {name: value for name, value in vars(rules).items() if value is not None}
    if rules.priors is not None and not _is_word(rules.priors):
        if isinstance(rules.priors, Mapping):
            priors = _by_class(list(rules.priors.items()), model.legend)
        else:
            priors = _read_priors(rules.priors, model.legend)
        given["priors"] = dict(zip(map(str, model.legend.ids), priors.tolist(), strict=True))
    return replace(model, rules=replace(model.rules, **(given | {"regions": None})))


def class_priors(model: Model) -> np.ndarray | None:
    """Each class's prior under the model's rules, or None where they are equal."""
    if isinstance(model.rules.priors, Mapping):
        return _by_class(list(model.rules.priors.items()), model.legend)
    if model.rules.priors != "sample":
        return None
    if any(signature.count is None for signature in model.signatures):
        raise ModelError(
            "These signatures have no pixel counts, which --priors sample needs. "
            "Give --priors a CSV file."
        )
    class_indexes, counts = zip(*((s.class_index, s.count) for s in model.signatures), strict=True)
    return np.bincount(class_indexes, counts) / sum(counts)


def find_variable(names: list[str], wanted: object) -> int:
    """The position of a band that a user wrote as its name, or its number in the model."""
    text = str(wanted).strip()
    is_number = text.isdecimal() and len(text) < 9
    found = int(text) - 1 if is_number else find_band([Band(name) for name in names], text)
    if found is None or not 0 <= found < len(names):
        raise OptionError(
            f"'{text}' is not one of the model's {len(names)} bands: {listed(names)}."
        )
    return found


def _is_word(priors: object) -> bool:
    return priors in ("equal", "sample")


def _read_priors(path: PathLike, legend: Legend) -> np.ndarray:
    from rsclass.tables import read_table

    table = read_table(path)
    priors = table.find("prior", "priors")
    classes = table.find("id", "class", "name")
    if len(table.header) == 2:
        priors = priors if priors is not None else int(classes != 1)
        classes = 1 - priors
    if classes is None or priors is None:
        raise LabelError(f"{path} must have a header and the columns class and prior.")
    pairs = list(zip(table.column(classes), table.numbers(priors), strict=True))
    try:
        return _by_class(pairs, legend)
    except LabelError as error:
        raise LabelError(f"In {path}: {error}") from error


def _find_class(legend: Legend, written: object) -> int:
    """Spreadsheets and scripts turn the id 3 into 3.0."""
    return legend.find(re.sub(r"^(-?\d+)[.,]0+$", r"\1", str(written)))


def _by_class(pairs: list[tuple[Any, Any]], legend: Legend) -> np.ndarray:
    priors = np.zeros(len(legend))
    for name, prior in pairs:
        position = _find_class(legend, name)
        if priors[position] or not (isinstance(prior, int | float) and 0 < prior < math.inf):
            raise LabelError(f"The priors must give class {legend[position]} one number above 0.")
        priors[position] = prior
    if missing := [item for item, prior in zip(legend, priors, strict=True) if not prior]:
        raise LabelError(f"The priors leave out class {listed(missing)}. Give every class one.")
    priors /= priors.max()  # so that the sum is finite
    return priors / priors.sum()


def _with_regions(model: Model, path: PathLike) -> Model:
    """The file's regions replace all the model's own; a class that it leaves out has none."""
    regions: dict[int, list[Region]] = {}
    try:
        size = Path(path).stat().st_size
        limits.require_within(
            size, limits.MANIFEST_BYTES, f"bytes in {path}", "Simplify the regions."
        )
        for item in json.loads(Path(path).read_bytes())["regions"]:
            x_band, y_band = (find_variable(model.variables, band) for band in item["bands"])
            if x_band == y_band or not isinstance(item["bands"], list):
                raise LabelError("a region needs a list of two different bands.")
            pieces = _convex_pieces(np.array(item["polygon"], np.float64))
            held = regions.setdefault(_find_class(model.legend, item["class"]), [])
            held += [Region((x_band, y_band), piece) for piece in pieces]
    except OSError as error:
        raise LabelError(
            f"Cannot read the regions {path}: {error.strerror}. Check the name."
        ) from error
    except (LabelError, OptionError) as error:
        raise LabelError(f"In {path}: {error}") from error
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise LabelError(
            f"{path} is not a regions file ({cause_of(error)}). Write {_REGION_EXAMPLE}."
        ) from error
    signatures = (
        replace(s, regions=tuple(regions.get(s.class_index, ()))) for s in model.signatures
    )
    return replace(model, signatures=tuple(signatures))


def _convex_pieces(corners: np.ndarray) -> list[np.ndarray]:
    import shapely

    if (
        corners.ndim != 2
        or corners.shape[1] != 2
        or len(corners) < 3
        or not (abs(corners) < 1e30).all()
    ):
        raise LabelError("a polygon must be three or more [x, y] pairs of numbers.")
    polygon = shapely.Polygon(corners)
    if not polygon.is_valid:
        raise LabelError(f"a polygon is not valid: {shapely.is_valid_reason(polygon)}.")
    pieces = [polygon.convex_hull]
    if not polygon.equals(pieces[0]):
        pieces = shapely.get_parts(shapely.constrained_delaunay_triangles(polygon))
    return [shapely.get_coordinates(piece)[:-1] for piece in pieces]
