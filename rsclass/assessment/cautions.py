"""What a reader must know before trusting an assessment's figures."""

import numpy as np

from rsclass.assessment.estimates import Estimates
from rsclass.assessment.inputs import AssessmentInput
from rsclass.errors import listed

_LOSSES = {
    "nodata": "samples where the map has no data",
    "contested": "pixels under polygons of two classes",
    "added": "points that were added to the sample by hand",
}


def cautions(inputs: AssessmentInput, estimates: Estimates) -> list[str]:
    found = []
    if inputs.is_training:
        found.append(
            "THE REFERENCE IS THE TRAINING DATA. These figures show how well the model remembers "
            "it, and overstate the map's accuracy. Assess with labels that training never saw."
        )
    found += inputs.cautions
    losses = [f"{what} ({n:,})" for key, what in _LOSSES.items() if (n := inputs.left_out.get(key))]
    if losses:
        found.append(f"Left out: {'; '.join(losses)}.")
    return found + _on_classes(inputs) + _on_design(inputs, estimates)


def _on_classes(inputs: AssessmentInput) -> list[str]:
    crosstab, pairing, found = inputs.crosstab, inputs.pairing, []
    names = np.array(crosstab.legend.names, object)
    matrix = crosstab.matrix()
    labelled = matrix.sum(axis=0) > 0
    offered = np.flatnonzero(matrix.sum(axis=1)) if pairing is None else pairing.map_positions
    on_map = np.isin(np.arange(len(names)), offered)
    if (labelled & ~on_map).any():
        found.append(
            f"The map lacks these classes of the reference: {listed(names[labelled & ~on_map])}. "
            "Their samples count as errors."
        )
    if (on_map & ~labelled).any():
        found.append(
            f"The reference has no sample of: {listed(names[on_map & ~labelled])}. "
            "Label some, to assess the whole legend."
        )
    if crosstab.groups is not None and crosstab.is_clustered:
        classes = np.unique(crosstab.groups * len(names) + crosstab.reference) % len(names)
        if (lone := np.bincount(classes, minlength=len(names)) == 1).any():
            found.append(
                "These classes are labelled in only one place each, which cannot validate them: "
                f"{listed(names[lone])}. Label more {inputs.unit}."
            )
    return found


def _on_design(inputs: AssessmentInput, estimates: Estimates) -> list[str]:
    design = inputs.design
    found: list[str] = []
    if design is None or estimates.areas is None:
        return found
    if missing := inputs.left_out.get("unlabelled", 0) + inputs.left_out.get("deleted", 0):
        found.append(
            f"{missing:,} of the sample's {missing + int(design.sampled.sum()):,} points are "
            "unlabelled or deleted. The estimates take them to be like the labelled points of "
            "their strata. If they were skipped for being hard, the map is worse than shown."
        )
    if (few := np.flatnonzero(design.sampled < 10)).size:
        names = [design.strata.names[i] for i in few]
        found.append(
            f"Strata with under 10 samples make the intervals unreliable: {listed(names)}. "
            "Draw a larger sample."
        )
    legend = inputs.crosstab.legend
    if exact := [c.name for c, a in zip(legend, estimates.areas, strict=True) if a.half_width == 0]:
        found.append(
            f"The sample happens to show no variation for {listed(exact)}, so an interval of ± 0 "
            "understates the doubt. More points would show it."
        )
    return found
