"""Apply a model to an image."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rsclass.api.mapping import Classification, add_quicklook, model_source
from rsclass.api.model_inputs import open_for
from rsclass.credentials import file_name
from rsclass.errors import OptionError
from rsclass.methods.chain import Chain
from rsclass.methods.options import Rules
from rsclass.model.file import read_model
from rsclass.model.inspection import Inspected
from rsclass.model.model import Model
from rsclass.model.planning import build_chain, reconfigured, require_probabilities
from rsclass.model.rule_files import rule_files
from rsclass.raster.maps import ClassAreas
from rsclass.raster.options import ExtraOutputs, ImageOptions, ImagePaths, OutputFormat
from rsclass.series.options import DateLike
from rsclass.staging import PathLike, Staging


def classify(
    image: ImagePaths,
    model: Model | PathLike,
    output: PathLike,
    *,
    start: DateLike | None = None,
    parcels: PathLike | None = None,
    save_parcels: PathLike | None = None,
    method: str | None = None,
    parameters: Mapping[str, object] | None = None,
    rules: Rules | None = None,
    reading: ImageOptions | None = None,
    extras: ExtraOutputs | None = None,
    output_format: OutputFormat | None = None,
    overwrite: bool = False,
) -> ClassAreas:
    """Write the map of `image` to `output`, and return each class's pixels and hectares.

    `method`, `parameters` and `rules` override the model's own. An `output` that ends in .vrt is
    a mosaic, with its parts in a folder beside it. For a model of a series, `image` is many dates,
    and `start` is the first day of the season to map. Each polygon of `parcels` gets one class,
    and `save_parcels` writes them back with it.
    """
    extras, output_format = extras or ExtraOutputs(), output_format or OutputFormat()
    outputs = Outputs(output, extras, output_format, overwrite, save_parcels)
    classifier = Classifier.prepare(model, method, parameters, rules, given(extras))
    if parcels is not None:
        require_probabilities(classifier.model, "--parcels")
        if names := sorted(given(extras).keys() & {"distance", "reason"}):
            raise OptionError(f"--{names[0]} is of single pixels, not of --parcels. Leave it out.")
    elif save_parcels is not None:
        raise OptionError("--save-parcels writes the parcels back. Give them with --parcels FILE.")
    return classifier.write(open_for(classifier.model, image, reading, start), outputs, parcels)


@dataclass(frozen=True)
class Outputs:
    """What to write for one scene."""

    map: PathLike
    extras: ExtraOutputs
    format: OutputFormat
    overwrite: bool
    parcels: PathLike | None = None

    @property
    def paths(self) -> list[PathLike]:
        return [self.map, *given(self.extras).values()]


def given(extras: ExtraOutputs) -> dict[str, PathLike]:
    return {name: path for name, path in vars(extras).items() if not isinstance(path, bool | None)}


def renamed(extras: ExtraOutputs, rename: Callable[[PathLike], PathLike]) -> ExtraOutputs:
    paths: dict[str, Any] = {name: rename(path) for name, path in given(extras).items()}
    return replace(extras, **paths)


@dataclass(frozen=True)
class Classifier:
    """A model made ready once, for any number of images."""

    model: Model
    chain: Chain
    files: list[PathLike]

    @classmethod
    def prepare(
        cls,
        model: Model | PathLike,
        method: str | None,
        parameters: Mapping[str, object] | None,
        rules: Rules | None,
        wanted: Collection[str] = (),
    ) -> "Classifier":
        """`wanted` names the outputs besides the map."""
        rules = rules or Rules()
        files = rule_files(rules)
        if not isinstance(model, Model):
            files, model = [model, *files], read_model(model)
        model = reconfigured(model, method, parameters, rules)
        for name in ("probabilities", "confidence"):
            if name in wanted:
                require_probabilities(model, f"--{name}")
        if "distance" in wanted:
            model.require_signatures("--distance")
        return cls(model, build_chain(model), files)

    def write(
        self, inspected: Inspected, outputs: Outputs, parcels: PathLike | None = None
    ) -> ClassAreas:
        scene = inspected.scene
        source = model_source(self.model, scene)
        inputs = [*source.files, *self.files]
        if parcels is not None:
            from rsclass.api.parcels import by_parcel, open_parcels, write_parcels

            zones = open_parcels(parcels, source.grid, outputs.parcels)
            inputs += zones.layer.files
        with Staging(
            [*outputs.paths, outputs.parcels], inputs=inputs, overwrite=outputs.overwrite
        ) as staging:
            provenance = {"command": "classify", "image": file_name(str(scene))}
            rasters = {"map": outputs.map, **given(replace(outputs.extras, quicklook=None))}
            staged = {name: staging.path(path) for name, path in rasters.items()}
            job = Classification.of(source, self.model, self.chain, rasters, outputs.extras.percent)
            if parcels is not None:
                provenance["parcels"] = file_name(parcels)
                job, found = by_parcel(job, zones)
                if outputs.parcels is not None:
                    write_parcels(staging.path(outputs.parcels), outputs.parcels, zones, found, job)
            if Path(outputs.map).suffix.lower() == ".vrt":
                from rsclass.api.mosaic import check_mosaic, write_mosaic

                check_mosaic(rasters, inputs, outputs.overwrite)
                areas = write_mosaic(job, staged, outputs.format, provenance)
            else:
                areas = job.write(staged, outputs.format, provenance)
            add_quicklook(staging, outputs.map, areas, outputs.extras.quicklook)
        return replace(areas, unlike_share=inspected.unlike_share)
