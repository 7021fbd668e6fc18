"""Draw a validation sample from a map."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

from rsclass.assessment.allocation import expected_accuracies, plan_sample
from rsclass.assessment.class_map import open_map_file, read_class_map, take_census
from rsclass.assessment.crosstab import UNCLASSIFIED
from rsclass.assessment.design import Strata
from rsclass.assessment.drawing import draw_pixels, share_at_random
from rsclass.assessment.options import SamplingOptions
from rsclass.assessment.sample_file import class_labels, require_unlabelled_form, write_sample
from rsclass.errors import ImageError, listed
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
    raster = open_map_file(map, nodata)
    with Staging([output], inputs=raster.files, overwrite=overwrite) as staging:
        require_unlabelled_form(output)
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
