"""GRASS 8 signatures. Versions 1 and 2 are read; version 1, which every GRASS 8 takes, written."""

from pathlib import Path

import numpy as np

from rsclass.errors import OptionError, listed
from rsclass.methods.base import require
from rsclass.methods.signatures import Signature
from rsclass.model.exchange import common
from rsclass.model.model import Model


def read(path: Path) -> Model:
    text = path.read_text(encoding="utf-8-sig")
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    require(
        len(lines) > 3 and lines[0] in ("1", "2"),
        "it does not start with the version, 1 or 2; for a file of GRASS 7, add a line '1' at "
        "the top and a line of band names after the title",
    )
    names = lines[2].split()
    has_values = lines[0] == "2" and lines[3] == "1"
    starts = [i for i, line in enumerate(lines) if i > 2 and line.startswith("#")]
    require(starts[:1] == [2 + int(lines[0])], "no class follows the band names")
    blocks = (lines[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True))
    entries = [_entry(n, block, len(names), has_values) for n, block in enumerate(blocks, 1)]
    return common.assemble(entries, names, "maxlike")


def _entry(number: int, block: list[str], bands: int, has_values: bool) -> common.Entry:
    what = f"signature {number}"
    require(len(block) - has_values - bands in (3, 4), f"{what} has the wrong number of lines")
    name, count, *rest = block
    class_id = int(rest.pop(0)) if has_values else None
    mean = common.numbers(rest[0], bands, f"the mean of {what}")
    lower = np.zeros((bands, bands))
    for row, line in enumerate(rest[1 : bands + 1]):
        lower[row, : row + 1] = common.numbers(line, row + 1, f"a covariance row of {what}")
    colour = None
    for line in rest[bands + 1 :]:
        shares = common.numbers(line, 3, f"the colour of {what}")
        colour = "#" + bytes(round(255 * share) for share in shares).hex()
    signature = Signature(0, mean, int(count), lower + np.tril(lower, -1).T)
    return common.Entry(signature, name[1:].strip(), class_id, colour)


def write(model: Model, path: Path, band_names: list[str]) -> None:
    labels = [common.one_word(name) for name in band_names]
    if len(set(labels)) < len(labels):
        raise OptionError(f"GRASS needs distinct labels, not {listed(labels)}. Use --band-names.")
    lines = ["1", "#Signatures from rsclass", " ".join(labels)]
    for signature, count, covariance in zip(
        model.signatures, common.counts(model), common.covariances(model, "GRASS"), strict=True
    ):
        item = model.legend[signature.class_index]
        # GRASS holds a name in 256 bytes.
        name = common.one_line(item.name).encode()[:250].decode(errors="ignore")
        lines += [f"#{name}", str(count), common.spaced(signature.mean)]
        lines += [common.spaced(row[: i + 1]) for i, row in enumerate(covariance)]
        lines.append(" ".join(f"{part / 255:.6f}" for part in item.rgb))
    path.write_text("\n".join([*lines, ""]), encoding="utf-8", newline="\n")
