"""Look into a model's signatures, and exchange them with other tools."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from rsclass import __version__
from rsclass.bands.names import numbered_bands
from rsclass.credentials import file_name
from rsclass.errors import OptionError, listed, require_choice
from rsclass.labels.options import LabelOptions
from rsclass.legend import Legend
from rsclass.legend.matching import match
from rsclass.methods.signatures import explain_shrinkage
from rsclass.model import separability as measures
from rsclass.model.description import describe_model
from rsclass.model.exchange import arcgis, files_of, format_of, read_signatures, write_signatures
from rsclass.model.file import is_model, read_model, write_model
from rsclass.model.model import Model
from rsclass.model.planning import build_chain
from rsclass.model.rule_files import find_variable
from rsclass.model.signature_names import signature_ids, signature_labels
from rsclass.raster.options import ImageOptions, ImagePaths
from rsclass.samples import Samples
from rsclass.schemes import read_scheme
from rsclass.staging import PathLike, Staging, make_folder
from rsclass.tables import write_table

log = logging.getLogger(__name__)

_PLOTTED = 20_000  # pixels of a class, at most
_RATINGS = ((1.9, "good"), (1.7, "fair"), (1.0, "poor"), (0.0, "very poor"))


@dataclass(frozen=True)
class Findings:
    document: dict[str, Any]

    def to_json(self) -> dict[str, Any]:
        return self.document


def separability(model: Model | PathLike, *, bands: Sequence[str] = ()) -> Findings:
    """Every pair of signatures of different classes, the least separable first."""
    model = _loaded(model)
    pairs, chosen = measures.Pairs.of(model), _find_variables(model, bands)
    distances = pairs.bhattacharyya(chosen[None])[0]
    divergences = pairs.divergence(chosen)
    bounded = measures.jeffries_matusita(distances)
    transformed = measures.transformed_divergence(divergences)
    names = [model.legend[signature.class_index].name for signature in model.signatures]
    ends = [{"signature": i, "name": n} for i, n in zip(signature_ids(model), names, strict=True)]
    rows = [
        {
            "first": ends[pairs.first[i]],
            "second": ends[pairs.second[i]],
            "jeffries_matusita": float(bounded[i]),
            "transformed_divergence": float(transformed[i]),
            "bhattacharyya": float(distances[i]),
            "divergence": float(divergences[i]),
            "rating": next(word for least, word in _RATINGS if bounded[i] >= least),
        }
        for i in np.argsort(distances, kind="stable")
    ]
    _caution_few_pixels(model, len(chosen))
    used = [model.variables[band] for band in chosen]
    return Findings({"bands": used, "average": float(bounded.mean()), "pairs": rows})


def band_subsets(
    model: Model | PathLike, *, size: int | None = None, top: int = 3, by: str = "average"
) -> Findings:
    """The best subsets of each size up to `size`, by the pairs' Jeffries-Matusita distances."""
    model = _loaded(model)
    pairs = measures.Pairs.of(model)
    size = min(pairs.bands, 6) if size is None else size
    if not 1 <= size <= pairs.bands:
        raise OptionError(f"--size must be from 1 to the model's {pairs.bands} bands, not {size}.")
    require_choice("--by", by, ("average", "minimum"))
    found = measures.best_subsets(pairs, size, top, by)
    rows = [
        {**vars(subset), "bands": [model.variables[band] for band in subset.bands]}
        for of_one_size in found
        for subset in of_one_size
    ]
    _caution_few_pixels(model, size)
    return Findings({"by": by, "subsets": rows})


def plot_signatures(
    model: PathLike,
    out_dir: PathLike,
    *,
    image: ImagePaths = (),
    labels: PathLike | Sequence[PathLike] = (),
    plane: Sequence[str] = (),
    reading: ImageOptions | None = None,
    labelling: LabelOptions | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Findings:
    """Write a PNG of each plot. `image` adds the density and composites; `labels`, histograms."""
    from rsclass.api.model_inputs import open_for
    from rsclass.api.signature_samples import read_labelled
    from rsclass.report.page import plot_style
    from rsclass.report.signature_plots import signature_figures

    loaded = read_model(model)
    loaded.require_signatures("Plotting")
    if labels and not image:
        raise OptionError("The labels need the image that they lie on. Give it after the model.")
    if len(plane) not in (0, 2):
        raise OptionError(f"--plane takes two bands, such as 3,4, not {listed(plane)}.")
    axes = _find_variables(loaded, plane).tolist()
    scene = open_for(loaded, image, reading).scene if image else None
    samples, files = None, scene.files if scene else []
    if scene and labels:
        samples, files = read_labelled(loaded, scene, labels, labelling, cap=_PLOTTED, seed=seed)
        samples = _in_colours_of(loaded.legend, samples)
    figures = signature_figures(loaded, samples, scene, (axes[0], axes[1]) if plane else None)

    paths = [Path(out_dir, f"{title.lower().replace(' ', '-')}.png") for title in figures]
    make_folder(out_dir)
    with Staging(paths, inputs=[model, *files], overwrite=overwrite) as staging, plot_style():
        for path, figure in zip(paths, figures.values(), strict=True):
            figure.savefig(staging.path(path), dpi=150, pil_kwargs={"compress_level": 2})
    return Findings({"plots": [str(path) for path in paths]})


def export_signatures(
    model: PathLike,
    output: PathLike,
    *,
    file_format: str | None = None,
    band_names: Sequence[str] = (),
    overwrite: bool = False,
) -> Findings:
    """Write the signatures for another tool, and return the value that its map gives each."""
    loaded, name = read_model(model), format_of(output, file_format)
    loaded.require_signatures("Exporting")
    _require_a_name_each(band_names, loaded)
    if band_names and name in ("json", "saga"):
        raise OptionError(f"--band-names does not apply to the {name} format. Leave it out.")
    with Staging([output], inputs=[model], overwrite=overwrite) as staging:
        write_signatures(loaded, staging.path(output), name, band_names)
    if name != "json":
        if loaded.learner:
            log.warning(
                f"{output} holds the signatures, but not the {loaded.learner_method} learner, so "
                "it gives another map."
            )
        if loaded.features or len(loaded.used_bands) < loaded.image_band_count:
            log.warning(
                f"{output} needs exactly these bands, in order: {listed(loaded.variables)}."
            )
        if any((band.scale, band.offset) != (1, 0) for band in loaded.used_bands):
            log.warning(
                "The signatures are of values after scale and offset, not as stored. Give the "
                "other program an image with those applied."
            )
    classes = [loaded.legend[signature.class_index] for signature in loaded.signatures]
    values = {"arcgis": arcgis.written_ids(loaded)}.get(name, range(1, len(classes) + 1))
    if name in ("json", "csv"):
        values = [item.id for item in classes]
    rows = [
        {"value": value, "id": item.id, "name": item.name}
        for value, item in zip(values, classes, strict=True)
    ]
    return Findings({"format": name, "signatures": rows})


def import_signatures(
    source: PathLike,
    output: PathLike,
    *,
    file_format: str | None = None,
    band_names: Sequence[str] = (),
    overwrite: bool = False,
) -> Findings:
    """Make a model of another tool's signatures, or of a library's spectra."""
    name = format_of(source, file_format)
    with Staging([output], inputs=files_of(source), overwrite=overwrite) as staging:
        model = read_signatures(source, name)
        _require_a_name_each(band_names, model)
        if band_names:
            if name == "json":
                raise OptionError(f"Name the bands in {source} itself, not with --band-names.")
            bands = (replace(b, name=n) for b, n in zip(model.bands, band_names, strict=True))
            model = replace(model, bands=tuple(bands))
        origin = {"rsclass": __version__, "imported": file_name(source)}
        model = replace(model, provenance={**model.provenance, **origin})
        explain_shrinkage(model.signatures, model.legend, model.variables)
        build_chain(model)  # a model that cannot classify is refused now, not later
        write_model(model, staging.path(output))
    return Findings(describe_model(model))


def show_legend(
    source: PathLike, output: PathLike | None = None, *, overwrite: bool = False
) -> Findings:
    """The classes of a built-in scheme, a legend file or a model; `output` takes them as CSV."""
    if is_model(source):
        path, legend, codes = source, read_model(source).legend, {}
    else:
        scheme = read_scheme(source)
        path, legend = scheme.path, scheme.legend
        codes = {legend[position].id: code for position, code in scheme.codes.items()}
    every = {ancestor.id: ancestor for item in legend for ancestor in item.lineage}
    rows = [
        {
            "id": item.id,
            "name": item.name,
            "colour": item.colour,
            "parent": item.parent and item.parent.id,
            "code": codes.get(item.id),
            "level": len(item.lineage),
        }
        for item in sorted(every.values(), key=lambda item: [above.id for above in item.lineage])
    ]
    if output is not None:
        columns = ["id", "name", "colour", "parent", *(["code"] if codes else [])]
        with Staging([output], inputs=[path], overwrite=overwrite) as staging:
            write_table(staging.path(output), columns, ([row[c] for c in columns] for row in rows))
    return Findings({"classes": rows})


def _loaded(model: Model | PathLike) -> Model:
    return model if isinstance(model, Model) else read_model(model)


def _find_variables(model: Model, bands: Sequence[str]) -> np.ndarray:
    found: list[int] = []
    for band in bands:
        span = numbered_bands(str(band), len(model.variables))
        found += span or [find_variable(model.variables, band)]
    if len(set(found)) < len(found):
        raise OptionError(f"The bands {listed(bands)} include one band twice. Give each once.")
    return np.array(found or range(len(model.variables)))


def _caution_few_pixels(model: Model, bands: int) -> None:
    pairs = zip(signature_labels(model), model.signatures, strict=True)
    if few := [label for label, s in pairs if s.count is not None and s.count < 10 * bands]:
        log.warning(
            f"With under 10 pixels for each of {bands} bands, these look more separable than "
            f"they are: {listed(few, 8)}."
        )


def _in_colours_of(legend: Legend, samples: Samples) -> Samples:
    """So that a class which was recoloured in the model looks the same in every plot."""
    pairs = zip(samples.legend, match(legend, samples.legend, "name").partners, strict=True)
    classes = tuple(replace(item, colour=(partner or item).colour) for item, partner in pairs)
    return replace(samples, legend=replace(samples.legend, classes=classes))


def _require_a_name_each(band_names: Sequence[str], model: Model) -> None:
    count = len(model.variables)
    if band_names and not (len(band_names) == len(set(band_names) - {""}) == count):
        raise OptionError(f"--band-names must give {count} different names, one for each band.")
