"""Draw a validation sample from a map."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rsclass.assessment.allocation import expected_accuracies, plan_sample
from rsclass.assessment.class_map import open_map_file, read_class_map, take_census
from rsclass.assessment.crosstab import UNCLASSIFIED
from rsclass.assessment.design import Strata
from rsclass.assessment.drawing import draw_pixels, share_at_random
from rsclass.assessment.options import SamplingOptions
from rsclass.assessment.sample_file import class_labels, count_labelled, write_sample
from rsclass.errors import ImageError, OutputError, listed
from rsclass.staging import PathLike, Staging

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SampleResult:
    design: str
    classes: Strata  # those on the map, and unclassified if any is
    points: np.ndarray  # on each
    standard_error: float

    def to_json(self) -> dict[str, Any]:
        return {
            "design": self.design,
            "points": int(self.points.sum()),
            "expected_standard_error": self.standard_error,
            "classes": [
                {**stratum, "points": int(count)}
                for stratum, count in zip(self.classes.to_json(), self.points, strict=True)
            ],
        }


def sample(
    map: PathLike,
    output: PathLike,
    *,
    sampling: SamplingOptions | None = None,
    nodata: float | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> SampleResult:
    """Write random points of `map` to the GeoPackage `output`, with an empty `reference` column."""
    options = sampling or SamplingOptions()
    if Path(output).suffix.lower() != ".gpkg":
        raise OutputError(f"The sample is a GeoPackage, so {output} must end in .gpkg.")
    raster = open_map_file(map, nodata)
    with Staging([output], inputs=raster.files, overwrite=overwrite) as staging:
        _refuse_to_lose_labels(Path(output))
        class_map = read_class_map(raster, raster.grid)
        legend, census = class_map.legend, take_census(class_map)
        if not (present := census.pixels > 0)[:-1].any():
            raise ImageError(f"{map} has no classified pixel. Check its nodata value.")
        names = [*class_labels(legend), UNCLASSIFIED]
        classes = Strata(names, census.pixels, census.hectares).take(present)
        expected = expected_accuracies(legend, options.expected_accuracy)[present]
        random, wanted = np.random.default_rng(seed), np.zeros_like(census.pixels)
        if options.design == "stratified":
            strata, plan = classes, plan_sample(classes, expected, options)
            wanted[present] = plan.points
        else:
            strata = classes.merged()
            overall = np.average(expected, weights=classes.sizes, keepdims=True)
            plan = plan_sample(strata, overall, options)
            wanted = share_at_random(census.pixels, int(plan.points.sum()), random)

        draw = draw_pixels(class_map, census, wanted, random)
        members = (np.cumsum(present) - 1)[draw.classes] * (strata is classes)
        write_sample(
            staging.path(output), raster.grid, legend, draw, options.design, strata, members
        )
    thin = (wanted < np.minimum(census.pixels, 20))[:-1]
    if thin.any():
        log.warning(
            f"Under 20 points say little about a class: {listed(np.array(legend.names)[thin])}. "
            "A larger sample, stratified with --allocation minimum, would give them more."
        )
    return SampleResult(options.design, classes, wanted[present], plan.standard_error)


def _refuse_to_lose_labels(output: Path) -> None:
    """A Makefile passes --overwrite whenever the map changes, and labelling takes days."""
    if output.exists() and (labelled := count_labelled(output)):
        raise OutputError(
            f"{output} holds {labelled:,} reference labels, which a new sample would destroy. "
            "It can assess any map of this region as it is; or move it away first."
        )
