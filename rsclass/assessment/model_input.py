"""An assessment's input from a model and a table of labelled band values."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date

import numpy as np

from rsclass.assessment.crosstab import CrossTab
from rsclass.assessment.inputs import AssessmentInput, is_training_data
from rsclass.assessment.options import AssessmentOptions
from rsclass.assessment.pairing import pair_classes
from rsclass.credentials import file_name
from rsclass.dates import Period, profiles
from rsclass.errors import LabelError, listed
from rsclass.labels.options import LabelOptions
from rsclass.labels.sample_table import read_sample_table
from rsclass.legend import Legend, name_key
from rsclass.model.file import read_model
from rsclass.model.model import Model
from rsclass.model.planning import build_chain
from rsclass.raster.maps import MapCodes
from rsclass.staging import PathLike
from rsclass.tables import is_table, read_table

_BATCH = 1 << 16


def model_input(
    path: PathLike, table: PathLike, labelling: LabelOptions, options: AssessmentOptions
) -> AssessmentInput:
    """The table's columns are matched with the model's bands by name."""
    model = read_model(path)
    model.legend.refuse_clusters(path)
    if not is_table(table):
        raise LabelError(
            f"A model is assessed on a CSV table of samples, which {table} is not. "
            "Classify the image, and assess the map."
        )
    opening = read_table(table, opening_only=True)
    column = _columns_of_year(model, opening.header)
    if missing := [name for name in model.variables if opening.find(column(name)) is None]:
        raise LabelError(
            f"{table} lacks the columns {listed(missing)}, which {path} was trained on. "
            f"Its columns are: {listed(opening.header, 50)}."
        )
    # The training table's fingerprint covers the bands that training then dropped, too.
    names = [str(band) for band in model.bands]
    if model.features or any(opening.find(column(name)) is None for name in names):
        names = model.variables
    samples, _ = read_sample_table(table, labelling, list(map(column, names)), cap=None, seed=0)
    values = samples.values[:, [names.index(name) for name in model.variables]]

    legend = samples.legend
    if options.match is None and _may_be_numbered_by_us(legend):
        legend = replace(legend, ids_given=False)
    files = str(path), str(table)
    pairing = pair_classes(model.legend, legend, options, files, labelling.legend)
    chain = build_chain(model)
    decided = [
        chain.decide(np.ascontiguousarray(values[at : at + _BATCH].T)).classes
        for at in range(0, len(values), _BATCH)
    ]
    crosstab = CrossTab(
        pairing.legend,
        pairing.of_map(np.concatenate(decided)),
        pairing.reference_positions[samples.classes],
        np.ones(len(samples), np.int64),
        samples.groups,
    )
    return AssessmentInput(
        str(path),
        file_name(table),
        "groups" if crosstab.is_clustered else "rows",
        crosstab,
        list(files),
        pairing,
        unclassified_id=MapCodes.of(model.legend).unclassified,
        is_training=is_training_data(model.training_record, samples.fingerprint),
    )


def _columns_of_year(model: Model, header: Sequence[str]) -> Callable[[str], str]:
    """A table of the same season in another year has the model's periods under other dates."""
    names = [str(band) for band in model.bands]
    ours, theirs = (profiles(names) if model.season else {}), profiles(header)
    renamed: dict[str, str] = {}
    for band, periods in ours.items():
        others = theirs.get(band, {})
        if len(others) == len(periods) and all(map(_is_same_season, periods, others)):
            pairs = zip(periods.values(), others.values(), strict=True)
            renamed |= {names[at]: header[other] for at, other in pairs}
    return lambda name: renamed.get(name, name)


def _is_same_season(first: Period, second: Period) -> bool:
    if not (isinstance(first, date) and isinstance(second, date)):
        return False
    return abs(math.remainder((first - second).days, 365.25)) < 8


def _may_be_numbered_by_us(legend: Legend) -> bool:
    """Samples saved from text labels have ids from 1 in sorted order, whatever the model's are."""
    keys = [name_key(item.name) for item in legend if item.is_named]
    return keys == sorted(keys) and legend.ids == list(range(1, len(keys) + 1))
