"""ArcGIS .gsg signatures, with or without covariances."""

import re
from itertools import islice
from pathlib import Path

import numpy as np

from rsclass import limits
from rsclass.legend import Legend
from rsclass.methods.base import require
from rsclass.methods.signatures import Signature
from rsclass.model.exchange import common
from rsclass.model.model import Model

_LONGEST_NAME = 31


def read(path: Path) -> Model:
    lines = [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines()]
    layers = [line[2:].split(maxsplit=1) for line in lines if line.startswith("/*")][1:]
    body = iter([line for line in lines if line and not line.startswith(("#", "/*"))])
    _, classes, bands, parametric = map(
        int, common.numbers(next(body, ""), 4, "the line of counts")
    )
    require(0 < bands <= limits.BANDS and classes <= limits.SIGNATURES, "its counts are too large")
    require(len(layers) in (0, bands), f"it names {len(layers)} of its {bands} layers")
    require(parametric in (0, bands), "only some of its layers have covariances")

    def take(count: int, what: str) -> np.ndarray:
        """A long row may go on over several lines."""
        words: list[str] = []
        while len(words) < count and (line := next(body, None)):
            words += line.split()
        return common.numbers(" ".join(words), count, what)

    entries = []
    ids: dict[str, int] = {}
    for heading in islice(body, classes):
        fields = re.fullmatch(r"(-?\d+)\s+(\d+)(?:\s+(.*))?", heading)
        require(fields, f"'{heading[:60]}' is not a class's id, cell count and name")
        assert fields is not None
        mean, covariance = take(bands, f"the mean of class {fields[1]}"), None
        if parametric:
            rows = take(bands * (bands + 1), f"the covariance of class {fields[1]}")
            covariance = np.ascontiguousarray(rows.reshape(bands, -1)[:, 1:])
        signature = Signature(0, mean, int(fields[2]), covariance)
        # Ids cannot repeat here, so a class's several signatures share only their name.
        class_id = ids.setdefault(fields[3], int(fields[1])) if fields[3] else int(fields[1])
        entries.append(common.Entry(signature, fields[3] or "", class_id))
    require(len(entries) == classes and not any(body), f"it does not hold {classes} classes")
    names = [layer[-1] if layer[1:] else None for layer in layers] or [None] * bands
    return common.assemble(entries, names, "maxlike" if parametric else "mindist")


def written_ids(model: Model) -> list[int]:
    """An id may not repeat, so where classes have subclasses the signatures are counted."""
    if len(model.signatures) == len(model.legend):
        return model.legend.ids
    return list(range(1, len(model.signatures) + 1))


def _names(legend: Legend) -> list[str]:
    """One short word for each class, and no two alike, since a shared name means one class."""
    words = ["_".join(common.one_line(name).split())[:_LONGEST_NAME] for name in legend.names]
    return [
        word if words.count(word) == 1 else f"{word[: _LONGEST_NAME - 1 - len(str(i))]}_{i}"
        for word, i in zip(words, legend.ids, strict=True)
    ]


def write(model: Model, path: Path, band_names: list[str]) -> None:
    bands, names = len(band_names), _names(model.legend)
    lines = [
        "# Signatures produced by rsclass",
        "#    Number of selected grids",
        f"/*{bands:12}",
        "#    Layer-Number    Band-name",
        *(f"/*{number:12}    {common.one_word(name)}" for number, name in enumerate(band_names, 1)),
        "",
        "#  Type   Number of Classes   Number of Layers   Number of Parametric Layers",
        f"    1{len(model.signatures):14}{bands:19}{bands:25}",
    ]
    for signature, class_id, count, covariance in zip(
        model.signatures,
        written_ids(model),
        common.counts(model),
        common.covariances(model, "ArcGIS"),
        strict=True,
    ):
        name = names[signature.class_index]
        lines += [
            "# " + "-" * 70,
            "#  Class ID     Number of Cells    Class Name",
            f"{class_id:9} {count:15}         {name}",
            "# Layers " + " ".join(f"{number:12}" for number in range(1, bands + 1)),
            "# Means",
            f"         {common.spaced(signature.mean)}",
            "# Covariance",
            *(f"{number:5}    {common.spaced(row)}" for number, row in enumerate(covariance, 1)),
        ]
    path.write_text("\n".join([*lines, ""]), encoding="utf-8", newline="\r\n")
