"""What the formats share: a flat list of signatures, to and from a model."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rsclass import limits
from rsclass.errors import ModelError
from rsclass.legend import Legend, name_key, parse_id
from rsclass.methods.base import require
from rsclass.methods.signatures import Signature, regularised
from rsclass.model.model import Model, ModelBand

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    """A signature, with what its file says of its class."""

    signature: Signature
    name: str = ""
    id: int | None = None
    colour: str | None = None


def assemble(entries: Sequence[Entry], band_names: Sequence[str | None], method: str) -> Model:
    """Entries of one id, or with no ids of one name, are one class's signatures."""
    require(entries, "it holds no signatures")
    limits.require_within(len(entries), limits.SIGNATURES, "signatures", "Keep fewer.")
    ids = _ids(entries)
    firsts = dict(reversed(list(zip(ids, entries, strict=True))))
    order = list(dict.fromkeys(ids))
    legend = Legend.build((i, firsts[i].name, firsts[i].colour) for i in order)
    signatures = [
        replace(entry.signature, class_index=order.index(class_id))
        for class_id, entry in zip(ids, entries, strict=True)
    ]
    signatures.sort(key=lambda signature: signature.class_index)
    bands = tuple(
        ModelBand(None if _only_counts(name, position) else name, position)
        for position, name in enumerate(band_names)
    )
    return finished(Model(bands, len(bands), legend, tuple(signatures), method))


def finished(model: Model) -> Model:
    """With covariances checked, and the singular ones made usable."""
    for signature in model.signatures:
        if (covariance := signature.covariance) is not None:
            unit = np.sqrt(np.where(np.diag(covariance) > 0, np.diag(covariance), 1))
            correlation = covariance / np.outer(unit, unit)
            # Files keep few digits, which is enough to push a singular matrix below zero.
            valid = np.allclose(correlation, correlation.T, atol=1e-4)
            require(
                valid and np.linalg.eigvalsh(correlation)[0] > -0.01,
                f"the covariance of class {model.legend[signature.class_index]} is not "
                "symmetric and positive, perhaps because it was saved with too few digits",
            )
    return replace(model, signatures=regularised(model.signatures))


def numbers(text: str, count: int, what: str) -> np.ndarray:
    words = text.split()
    require(len(words) == count, f"{what} should hold {count} numbers, and holds {len(words)}")
    try:
        return np.array(words, np.float64)
    except ValueError:
        raise ModelError(f"{what} holds something that is not a number: '{text[:60]}'") from None


def spaced(values: Iterable[float]) -> str:
    """With every digit."""
    return " ".join(repr(float(value)) for value in values)


def one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def one_word(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.@-]+", "_", text)


def covariances(model: Model, tool: str) -> list[np.ndarray]:
    """Those that rsclass classifies with: other tools drop a class whose own is singular."""
    known = [s.usable_covariance for s in model.signatures if s.usable_covariance is not None]
    if len(known) < len(model.signatures):
        raise ModelError(f"These signatures have no covariances, which {tool} needs. Use JSON.")
    if any(signature.shrunk is not None for signature in model.signatures):
        log.info("Singular covariances are written after shrinkage.")
    return known


def counts(model: Model) -> list[int]:
    least = len(model.variables) + 1
    if any(signature.count is None for signature in model.signatures):
        log.warning(f"The signatures have no pixel counts, so {least} is written for each.")
    return [signature.count or least for signature in model.signatures]


def _ids(entries: Sequence[Entry]) -> list[int]:
    given = [parse_id(entry.name) if entry.id is None else entry.id for entry in entries]
    if None not in given:
        return [class_id or 0 for class_id in given]
    # In the file's order, which is how these tools number their maps.
    keys = [name_key(entry.name) or position for position, entry in enumerate(entries)]
    numbering = {key: number for number, key in enumerate(dict.fromkeys(keys), 1)}
    return [numbering[key] for key in keys]


def _only_counts(name: str | None, position: int) -> bool:
    """Whether a name, such as "scene.tif\\Band_3" or "scene.3", is just the band's place."""
    return not name or bool(
        re.fullmatch(rf"(?i)((.*[\\/])?(band|layer)[ _]?|.*\.)0*{position + 1}", name)
    )
