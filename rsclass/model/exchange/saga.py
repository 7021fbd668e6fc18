"""The statistics file of SAGA's supervised classification."""

import logging
import re
from pathlib import Path
from xml.etree import ElementTree as xml

import numpy as np

from rsclass import limits
from rsclass.methods.base import require
from rsclass.methods.signatures import Signature
from rsclass.model.exchange import common
from rsclass.model.model import Model

log = logging.getLogger(__name__)

_LAYOUT_OF = "8.5.0"  # SAGA refuses a file that names no version


def read(path: Path) -> Model:
    text = path.read_text(encoding="utf-8-sig")
    require("<!DOCTYPE" not in text, "it declares a document type, which SAGA never does")
    root = xml.fromstring(text)
    require(root.tag == "supervised_classifier", "its root is not supervised_classifier")
    bands = int(root.findtext("features/count", "0"))
    require(0 < bands <= limits.BANDS, "its count of features is missing or out of range")
    entries = [_entry(element, bands) for element in root.iterfind("classes/class")]
    model = common.assemble(entries, [None] * bands, "maxlike")
    variances = [np.diag(s.covariance).min() for s in model.signatures if s.covariance is not None]
    if min(variances) < 1e-3 and not re.search(r"\.\d{7}", text):
        log.warning(
            f"{path} keeps six decimals, which leaves few digits of its smallest variances. "
            "Training on the same areas with rsclass train keeps them all."
        )
    return model


def _entry(element: xml.Element, bands: int) -> common.Entry:
    name = element.findtext("id", "").strip()
    mean, low, high = (
        common.numbers(element.findtext(tag, ""), bands, f"the {tag} of '{name}'")
        for tag in ("mean", "min", "max")
    )
    rows = re.sub(r"\d+:", " ", element.findtext("cov", ""))
    covariance = common.numbers(rows, bands * bands, f"the cov of '{name}'").reshape(bands, bands)
    return common.Entry(Signature(0, mean, None, covariance, low, high), name)


def write(model: Model, path: Path, band_names: list[str]) -> None:
    root = xml.Element("supervised_classifier", {"saga-version": _LAYOUT_OF})
    xml.SubElement(xml.SubElement(root, "features"), "count").text = str(len(band_names))
    classes = xml.SubElement(root, "classes", count=str(len(model.signatures)))
    covariances = common.covariances(model, "SAGA")
    if any(signature.minimum is None and signature.box is None for signature in model.signatures):
        log.warning("The signatures have no minima and maxima: mean ± 3 deviations stand in.")
    for signature, covariance in zip(model.signatures, covariances, strict=True):
        reach = 3 * np.sqrt(np.diag(covariance))
        low, high = (
            (signature.minimum, signature.maximum) if signature.box is None else signature.box
        )
        element = xml.SubElement(classes, "class")
        xml.SubElement(element, "id").text = common.one_line(
            model.legend[signature.class_index].name
        )
        for tag, values in (
            ("mean", signature.mean),
            ("min", signature.mean - reach if low is None else low),
            ("max", signature.mean + reach if high is None else high),
        ):
            xml.SubElement(element, tag).text = f" {common.spaced(values)}"
        rows = (f"\n{number}: {common.spaced(row)}" for number, row in enumerate(covariance, 1))
        xml.SubElement(element, "cov").text = "".join(rows) + "\n"
    xml.indent(root)
    xml.ElementTree(root).write(path, "UTF-8", xml_declaration=True)
