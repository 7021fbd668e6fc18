"""An assessment's input from maps and the reference labels that lie on them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rsclass.assessment.class_map import (
    Census,
    ClassMap,
    open_map_file,
    read_class_maps,
    take_census,
)
from rsclass.assessment.crosstab import UNCLASSIFIED, CrossTab
from rsclass.assessment.design import Design, Strata
from rsclass.assessment.inputs import AssessmentInput, Geography, is_training_data
from rsclass.assessment.options import DESIGNS, AssessmentOptions
from rsclass.assessment.overlay import Overlay, overlay_labels
from rsclass.assessment.pairing import pair_classes
from rsclass.assessment.recorded_design import (
    STRATUM,
    RecordedDesign,
    design_in_attributes,
    unsized_strata,
)
from rsclass.credentials import file_name
from rsclass.errors import LabelError, OptionError, listed
from rsclass.labels.base import Labels
from rsclass.labels.opening import LabelPaths, open_labels
from rsclass.labels.options import LabelOptions
from rsclass.labels.raster import ZERO_REMEDY, RasterLabels
from rsclass.labels.sketch import trained_share
from rsclass.legend import name_key
from rsclass.raster.maps import MapCodes
from rsclass.raster.options import expand_paths
from rsclass.staging import PathLike

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Sample:
    """The reference, laid over every map."""

    labels: Labels
    overlay: Overlay
    asked: str | None  # --design
    recorded: RecordedDesign | None
    left_out: dict[str, int]
    cautions: list[str]

    @property
    def source(self) -> str:
        return self.labels.files[0]


def map_inputs(
    paths: Sequence[PathLike],
    reference: LabelPaths,
    labelling: LabelOptions,
    options: AssessmentOptions,
    *,
    need_groups: bool = False,
) -> list[AssessmentInput]:
    """One for each map, all with the same rows, on pixels that all the maps cover.

    With --design stratified, the strata are the first map's classes.
    """
    options.allow_only("a map", "design", "match", "level", "nodata")
    rasters = [open_map_file(path, options.nodata) for path in paths]
    grid = min(rasters, key=lambda r: round(r.grid.pixel_size_on(rasters[0].grid), 3)).grid
    labels = open_labels(reference, grid, labelling)
    maps = read_class_maps(rasters, grid, zero_is_class=0 in labels.legend.ids)
    for class_map in maps:
        _require_no_lost_class(class_map, labels, labelling, options)
    pairings = [
        pair_classes(m.legend, labels.legend, options, (str(m), labels.files[0]), labelling.legend)
        for m in maps
    ]
    sample = _sample(maps, labels, options.design, need_groups)
    overlay = sample.overlay
    groups = overlay.groups if overlay.unit != "points" else np.arange(len(overlay.counts))
    crosstabs = [
        CrossTab(
            pairing.legend,
            pairing.of_map(mapped),
            pairing.reference_positions[overlay.reference],
            overlay.counts,
            groups,
        )
        for pairing, mapped in zip(pairings, overlay.mapped, strict=True)
    ]
    weighted = sample.recorded is not None or options.design in DESIGNS
    censuses = [take_census(class_map) if weighted else None for class_map in maps]
    reference_name = listed(file_name(file) for file in expand_paths(reference))
    found = []
    for class_map, pairing, crosstab, census in zip(
        maps, pairings, crosstabs, censuses, strict=True
    ):
        if options.match is None and labelling.legend is None:
            _doubt_invented_ids(class_map, labels, crosstab)
        cautions = list(sample.cautions)
        plan = hectares = None
        if census is not None and censuses[0] is not None:
            plan = _design(sample, crosstab, maps, censuses[0], cautions)
            if census.hectares is not None:
                hectares = np.bincount(
                    pairing.map_positions, census.hectares[:-1], len(pairing.legend)
                )
        training = class_map.provenance.get("training")
        share = trained_share(training, labels, grid)
        is_training = share >= 0.9 or (
            bool(training) and is_training_data(training, labels.fingerprint)
        )
        if share and not is_training:
            cautions.append(
                "PART OF THE REFERENCE IS TRAINING DATA, so these figures overstate the map's "
                "accuracy. Assess with labels that training never saw."
            )
        found.append(
            AssessmentInput(
                str(class_map),
                reference_name,
                overlay.unit,
                crosstab,
                [*class_map.raster.files, *labels.files],
                pairing,
                plan,
                class_map.unclassified,
                hectares,
                is_training,
                sample.left_out,
                cautions,
                Geography(class_map, labels, pairing, overlay.centres),
            )
        )
    return found


def _require_no_lost_class(
    class_map: ClassMap, labels: Labels, labelling: LabelOptions, options: AssessmentOptions
) -> None:
    """A class that the other side takes for nodata would drop out of the figures."""
    source, nodata = labels.files[0], class_map.raster.nodata[0]
    is_ours = MapCodes.tagged_in(class_map.raster) is not None
    if isinstance(labels, RasterLabels) and labelling.zero is None:
        has_zero, ids = 0 in class_map.legend.ids, labels.legend.ids
        if labels.zero_guessed and not has_zero and len(class_map.legend) > 1:
            raise LabelError(
                f"0 seems to be a class in {source}, but {class_map} has no such class. "
                + ZERO_REMEDY
            )
        if labels.raster.nodata[0] == 0 and (has_zero or ids == [1]):
            raise LabelError(f"{source} declares 0 as nodata, but it may be a class. {ZERO_REMEDY}")
    if (
        options.nodata is None
        and not is_ours
        and labels.legend.ids_given
        and nodata in labels.legend.ids
    ):
        raise LabelError(
            f"{nodata:g} is a class in {source}, but {class_map} declares it as nodata, which "
            "would leave out every pixel mapped so. If it is a class there too, pass --nodata nan; "
            f"if not, --nodata {nodata:g}."
        )


def _doubt_invented_ids(class_map: ClassMap, labels: Labels, crosstab: CrossTab) -> None:
    """Text labels got their ids from us, which a reference's own numbers need not share."""
    if class_map.legend.ids_given or not labels.legend.ids_given or labels.legend.names_given:
        return
    from scipy.optimize import linear_sum_assignment

    doubt = (
        f"{class_map} was trained on text labels, numbered in sorted order as "
        f"{listed(class_map.legend)}, and {labels.files[0]} has only numbers: "
        f"{listed(labels.legend)}."
    )
    matrix = crosstab.matrix()[:-1]
    fits_otherwise = matrix[linear_sum_assignment(matrix, maximize=True)].sum() > matrix.trace()
    if fits_otherwise or not set(labels.legend.ids) <= set(class_map.legend.ids):
        raise LabelError(
            f"{doubt} They seem to mean other classes. Name them with --legend FILE, or pass "
            "--match id."
        )
    log.warning(f"{doubt} They are paired by number; if they mean others, give --legend FILE.")


def _sample(maps: list[ClassMap], labels: Labels, asked: str | None, need_groups: bool) -> _Sample:
    source = labels.files[0]
    recorded = None
    if asked != "none" and labels.kind == "points":
        attributes = getattr(labels, "attributes", {})
        recorded = design_in_attributes(attributes, source)
        if not (recorded or asked) and STRATUM in map(name_key, attributes):
            raise unsized_strata(source)
    if asked in DESIGNS and labels.kind != "points":
        raise OptionError(
            f"--design describes a probability sample of points, but {source} holds "
            f"{labels.kind.replace('raster', 'a raster')}. Draw one with rsclass sample."
        )
    if recorded and asked not in (None, recorded.name):
        raise OptionError(f"{source} records a {recorded.name} design. Leave --design out.")

    overlay = overlay_labels(maps, labels, need_groups=need_groups)
    nodata = np.array([[len(class_map.legend) + 1] for class_map in maps])
    uncovered = (overlay.mapped == nodata).any(axis=0)
    overlay = replace(overlay, mapped=np.where(uncovered, nodata, overlay.mapped))
    missed = np.setdiff1d(
        labels.labelled_features, [] if overlay.groups is None else overlay.groups
    )
    cautions = labels.explain_idle(np.setdiff1d(labels.labelled_features, missed))
    if uncovered.all():
        cause = cautions[0] if cautions and not uncovered.size else "Check the map's nodata value."
        raise LabelError(
            f"No label of {source} lies on a pixel with data in {' and '.join(map(str, maps))}. "
            + cause
        )
    only_on_nodata = np.setdiff1d(overlay.reference, overlay.reference[~uncovered])
    left_out = {
        "unlabelled": len(getattr(labels, "feature_classes", ())) - len(labels.labelled_features),
        "off_map": len(missed),
        "nodata": int(overlay.counts[uncovered].sum()),
        "contested": overlay.contested,
    }
    if recorded is None:
        kept = ~uncovered
    else:
        # Points off this map still count in their stratum: they measure the part that it lacks.
        overlay = _with_missed(overlay, missed, nodata)
        assert overlay.groups is not None
        kept = recorded.members[overlay.groups] >= 0
        left_out |= {"deleted": recorded.deleted, "added": int(np.count_nonzero(~kept))}
    if lost := [labels.legend[position] for position in only_on_nodata]:
        cautions.append(
            f"Every sample of class {listed(lost)} lies where the map has no data, so the figures "
            "leave it out. If the map's nodata is really a class, give another with --nodata."
        )
    if any(class_map.raster.grid.offset_on(class_map.grid) is None for class_map in maps):
        cautions.append("The maps' grids differ. All are read at the pixels of the finest.")
    return _Sample(labels, _rows(overlay, kept), asked, recorded, left_out, cautions)


def _with_missed(overlay: Overlay, missed: np.ndarray, nodata: np.ndarray) -> Overlay:
    assert overlay.groups is not None and overlay.centres is not None
    return replace(
        overlay,
        mapped=np.hstack([overlay.mapped, nodata.repeat(len(missed), axis=1)]),
        reference=np.append(overlay.reference, np.zeros_like(missed)),
        counts=np.append(overlay.counts, np.ones_like(missed)),
        groups=np.append(overlay.groups, missed),
        centres=np.hstack([overlay.centres, np.zeros((2, len(missed)))]),
    )


def _rows(overlay: Overlay, kept: np.ndarray) -> Overlay:
    arrays = {name: v for name, v in vars(overlay).items() if isinstance(v, np.ndarray)}
    return replace(overlay, **{name: array[..., kept] for name, array in arrays.items()})  # type: ignore[arg-type]


def _design(
    sample: _Sample, crosstab: CrossTab, maps: list[ClassMap], census: Census, cautions: list[str]
) -> Design:
    """`census` is that of the first map."""
    recorded, source = sample.recorded, sample.source
    by_class = Strata([*maps[0].legend.names, UNCLASSIFIED], census.pixels, census.hectares)
    classes, areas = sample.overlay.mapped[0], np.ones(len(crosstab.counts))
    sampled = np.bincount(classes, crosstab.counts, len(by_class.names))[: len(by_class.names)]
    present = census.pixels > 0
    if recorded is not None:
        features = sample.overlay.groups
        areas, frame = recorded.pixel_areas[features], recorded.strata
        ours = census.pixels if frame.hectares is None else census.hectares
        ratio = 1.0 if ours is None else ours.sum() / frame.sizes.sum()
        if abs(ratio - 1) > 0.005:
            cautions.append(
                f"The map covers {ratio:.0%} as much land as the sample was drawn from. The "
                "estimates hold for the land that both cover."
            )
        if recorded.name == "stratified" or abs(ratio - 1) > 1e-9 or not crosstab.on_map.all():
            members = recorded.members[features]
            return Design.of(recorded.name, crosstab, frame, members, source, areas)
    elif maps[1:] and sample.left_out["nodata"]:
        raise OptionError(
            f"Some points of {source} lie outside one of the maps, so --design cannot tell what "
            "land they stand for. Clip the maps to one region, or draw with rsclass sample."
        )

    name = sample.asked or "random"
    if name == "random" and (maps[1:] or sampled[present].min() < 2):
        return Design.of(name, crosstab, by_class.merged(), np.zeros_like(classes), source, areas)
    if present[-1] and not sampled[-1]:
        present[-1] = False
        cautions.append(
            f"No sample lies on the {by_class.sizes[-1] / by_class.sizes.sum():.1%} of the map "
            "that is unclassified. The estimates hold for the rest."
        )
    # A simple random sample is stratified afterwards, as Olofsson and others advise.
    members = (np.cumsum(present) - 1)[classes]
    return Design.of(name, crosstab, by_class.take(present), members, source, areas)
