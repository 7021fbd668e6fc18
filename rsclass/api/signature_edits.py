"""Edit a model's signatures, and name its clusters."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rsclass.errors import LabelError, ModelError, OptionError, listed
from rsclass.labels.options import LabelOptions
from rsclass.legend import LandClass, Legend, name_key, parse_colour
from rsclass.methods.options import Rules
from rsclass.model.description import describe_model
from rsclass.model.editing import rearranged, with_limits
from rsclass.model.file import read_model, write_model
from rsclass.model.model import Model
from rsclass.model.planning import build_chain, idle_rules
from rsclass.model.rule_files import find_variable, rule_files, with_rules
from rsclass.model.signature_names import find_signatures
from rsclass.raster.options import ImageOptions, ImagePaths
from rsclass.recoding import recode_legend
from rsclass.schemes import read_scheme
from rsclass.staging import PathLike, Staging
from rsclass.tables import write_table

log = logging.getLogger(__name__)

_VOTERS = 100_000  # of each class, at most
_NO_CLASS_LEFT = "That would delete every class. Keep one or more."


@dataclass(frozen=True, kw_only=True)
class Edits:
    """Each field is the command-line option of the same name. Classes are written as in the model
    that is read, by id or name; 4.2 is class 4's second signature."""

    merge: Sequence[tuple[str, str]] = ()  # the second goes into the first
    keep_subclasses: bool = False
    delete: Sequence[str] = ()
    rename: Sequence[tuple[str, str]] = ()
    renumber: Sequence[tuple[str, int]] = ()
    colour: Sequence[tuple[str, str]] = ()
    order: Sequence[str] = ()
    box: Sequence[tuple[str, str, float, float]] = ()
    recode: PathLike | None = None
    legend: PathLike | None = None
    priors: PathLike | None = None  # of the classes as they are after the other edits
    drop_learner: bool = False


@dataclass(frozen=True)
class EditedModel:
    model: Model

    def to_json(self) -> dict[str, Any]:
        return describe_model(self.model)


def edit_signatures(
    model: PathLike, output: PathLike, edits: Edits, *, overwrite: bool = False
) -> EditedModel:
    """Write a copy of `model` with `edits` made."""
    if not any(vars(edits).values()):
        raise OptionError("No edit was given. See rsclass signatures edit --help.")
    if edits.recode and (
        edits.merge or edits.rename or edits.renumber or edits.colour or edits.order
    ):
        raise OptionError(
            "--recode sets the classes' ids, names and colours. Edit them afterwards."
        )
    rules = Rules(priors=edits.priors)
    scheme = read_scheme(edits.legend) if edits.legend else None
    inputs = [model, edits.recode, scheme.path if scheme else None, *rule_files(rules)]
    with Staging([output], inputs=inputs, overwrite=overwrite) as staging:
        edited = read_model(model)
        for target, band, low, high in edits.box:
            members = find_signatures(edited, str(target))
            edited = with_limits(edited, members, find_variable(edited.variables, band), low, high)
        deleted = {index for text in edits.delete for index in find_signatures(edited, str(text))}
        if edits.recode:
            recoding = recode_legend(edited.legend, edits.recode)
            edited = _recoded(edited, *recoding, deleted, edits.drop_learner)
        else:
            edited = _edited(edited, edits, deleted)
        if scheme:
            edited.legend.refuse_clusters(model)
            matched = scheme.match(edited.legend, str(model))
            edited = _recoded(edited, *matched, set(), False)
        edited = with_rules(edited, rules)
        for complaint in idle_rules(edited, rules):
            log.warning(f"{complaint} It is stored for classify -m.")
        if edits.box and edited.method != "parallelepiped":
            log.info("Boxes take effect with classify -m parallelepiped.")
        build_chain(edited)  # a model that cannot classify is refused now, not later
        write_model(edited, staging.path(output))
    return EditedModel(edited)


def _edited(model: Model, edits: Edits, deleted: set[int]) -> Model:
    groups = _merged(model, edits, deleted)
    staying = sorted({class_index for class_index, _ in groups})
    if not staying:
        raise OptionError(_NO_CLASS_LEFT)

    def find(text: object) -> int:
        if (position := model.legend.find(str(text))) not in staying:
            raise OptionError(
                f"Class {model.legend[position]} is merged away or deleted, so it takes no other "
                "edit. Leave that edit out."
            )
        return position

    for option in ("renumber", "rename", "colour"):
        named = [find(text) for text, _ in getattr(edits, option)]
        if len(set(named)) < len(named):
            raise OptionError(f"--{option} is given twice for one class. Give it once for each.")
    classes = list(model.legend)
    for text, class_id in edits.renumber:
        item = classes[find(text)]
        name = item.name if item.is_named else str(class_id)
        classes[find(text)] = replace(item, id=class_id, name=name)
    for text, name in edits.rename:
        if not name.strip():
            raise OptionError(f"The new name of class {text} is empty. Give it a name.")
        classes[find(text)] = replace(classes[find(text)], name=name.strip())
    for text, colour in edits.colour:
        classes[find(text)] = replace(classes[find(text)], colour=parse_colour(colour))
    keys = [name_key(classes[position].name) for position in staying]
    if shared := [name for _, name in edits.rename if keys.count(name_key(name)) > 1]:
        raise OptionError(f"Two classes would be named '{shared[0]}'. To join them, use --merge.")

    order = list(dict.fromkeys([*map(find, edits.order), *staying]))
    # Until every cluster has a name, some ids are only clusters' numbers.
    unnamed = model.legend.clusters and any(classes[i].name.startswith("cluster ") for i in order)
    ids_given = model.legend.ids_given or len(edits.renumber) >= len(order)
    legend = Legend(tuple(classes[position] for position in order), unnamed, ids_given)
    groups = [(order.index(class_index), members) for class_index, members in groups]
    return rearranged(model, legend, groups, drop_learner=edits.drop_learner)


def _merged(model: Model, edits: Edits, deleted: set[int]) -> list[tuple[int, list[int]]]:
    """Each signature to be: its class, and the old signatures in it."""
    class_of = [signature.class_index for signature in model.signatures]
    pools = list(range(len(class_of)))
    for pair in edits.merge:
        into, other = (set(find_signatures(model, str(text))) - deleted for text in pair)
        if not (into and other):
            raise OptionError(
                f"--merge {pair[0]} {pair[1]} names a class that is also deleted. Do only one."
            )
        class_index, joined = class_of[min(into)], {pools[index] for index in into | other}
        for index in (index for index, pool in enumerate(pools) if pool in joined):
            class_of[index] = class_index
            pools[index] = pools[index] if edits.keep_subclasses else min(joined)
    members: dict[int, list[int]] = {}
    for index in sorted(set(range(len(class_of))) - deleted):
        members.setdefault(pools[index], []).append(index)
    return [(class_of[pool[0]], pool) for pool in members.values()]


def _recoded(
    model: Model, legend: Legend, positions: Sequence[int], deleted: set[int], drop_learner: bool
) -> Model:
    """Every signature moves to its new class, and stays a signature of its own."""
    moves = {
        i: positions[s.class_index] for i, s in enumerate(model.signatures) if i not in deleted
    }
    if lost := {model.signatures[i].class_index for i, new in moves.items() if new == len(legend)}:
        raise ModelError(
            f"A model cannot map {listed(model.legend[i] for i in sorted(lost))} as unclassified. "
            "Recode the map instead, with rsclass smooth; or --delete each, so that its pixels go "
            "to the next best class."
        )
    order = sorted(set(moves.values()))
    if not order:
        raise OptionError(_NO_CLASS_LEFT)
    if len(order) == len(model.legend) and not model.legend.clusters:
        order = list(positions)  # only ids and names change, so the order and a learner stay
    groups = [(order.index(new), [index]) for index, new in moves.items()]
    return rearranged(model, legend.take(order), groups, drop_learner=drop_learner)


@dataclass(frozen=True)
class NamedClusters:
    model: Model
    clusters: list[dict[str, Any]]

    def to_json(self) -> dict[str, Any]:
        return {"clusters": self.clusters, "classes": self.model.legend.to_json()["classes"]}


def name_clusters(
    model: PathLike,
    image: ImagePaths,
    labels: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    min_purity: float = 0.0,
    drop_unnamed: bool = False,
    save_table: PathLike | None = None,
    reading: ImageOptions | None = None,
    labelling: LabelOptions | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> NamedClusters:
    """Give each cluster the class that most of its labelled pixels have.

    A cluster with none, or with a majority under `min_purity`, stays a class of its own.
    """
    from rsclass.api.model_inputs import open_for
    from rsclass.api.signature_samples import read_labelled

    clustered = read_model(model)
    if not clustered.legend.clusters:
        raise ModelError(f"{model} holds named classes. Make clusters with cluster --save-model.")
    scene = open_for(clustered, image, reading).scene
    samples, files = read_labelled(clustered, scene, labels, labelling, cap=_VOTERS, seed=seed)
    found = build_chain(clustered).decide(samples.pixels).classes
    votes = np.zeros((len(clustered.legend) + 1, len(samples.legend)))
    np.add.at(votes, (found, samples.classes), 1)
    votes = votes[:-1] * samples.class_weights
    totals = votes.sum(axis=1)
    purity = votes.max(axis=1) / np.where(totals > 0, totals, 1)
    named = (totals > 0) & (purity >= min_purity)
    if not named.any():
        raise LabelError(f"No cluster reaches a purity of {min_purity:g}. Lower --min-purity.")

    known = [*samples.legend, *samples.empty_classes]
    spare = iter(_unnamed_classes(clustered.legend.take(np.flatnonzero(~named)), known))
    targets = [
        samples.legend[best] if has_name else next(spare)
        for best, has_name in zip(votes.argmax(axis=1), named, strict=True)
    ]
    legend = Legend(
        tuple(sorted(set(targets), key=lambda item: item.id)), ids_given=samples.legend.ids_given
    )
    dropped = {
        i for i, s in enumerate(clustered.signatures) if drop_unnamed and not named[s.class_index]
    }
    result = _recoded(clustered, legend, [legend.ids.index(t.id) for t in targets], dropped, False)
    # The labels shaped this model, and accuracy warns when they come back as the reference.
    result = replace(result, labels_fingerprint=samples.fingerprint)
    if missed := [item for item in samples.legend if item not in targets]:
        log.warning(
            f"No cluster went to class {listed(missed)}, so no map will show it. "
            "Try more clusters (cluster -k)."
        )
    if not named.all():
        fate = "dropped" if drop_unnamed else "kept as classes of their own"
        unnamed = listed(clustered.legend.take(np.flatnonzero(~named)).ids)
        log.warning(f"Clusters that the labels do not name are {fate}: {unnamed}.")

    inputs = [model, *files]
    with Staging([output, save_table], inputs=inputs, overwrite=overwrite) as staging:
        write_model(result, staging.path(output))
        if save_table is not None:
            pairs = zip(clustered.legend, targets, strict=True)
            rows = ([old.id, new.id, new.name, new.colour] for old, new in pairs)
            write_table(staging.path(save_table), ["from", "to", "name", "colour"], rows)
    report = [
        {
            "cluster": cluster.id,
            "id": target.id if has_name or not drop_unnamed else None,
            "name": target.name if has_name or not drop_unnamed else None,
            "labelled_pixels": round(total),
            "purity": float(share) if total else None,
        }
        for cluster, target, has_name, total, share in zip(
            clustered.legend, targets, named, totals, purity, strict=True
        )
    ]
    return NamedClusters(result, report)


def _unnamed_classes(clusters: Legend, known: list[LandClass]) -> Sequence[LandClass]:
    """With ids and colours that no known class has."""
    first = max(ancestor.id for item in known for ancestor in item.lineage) + 1
    entries: list[tuple[int, str, str | None]] = [(c.id, c.name, c.colour) for c in known]
    entries += [(class_id, item.name, None) for class_id, item in enumerate(clusters, first)]
    return Legend.build(entries).classes[len(known) :]
