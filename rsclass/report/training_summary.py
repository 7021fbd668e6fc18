"""What `train` says of a model and its validation. The terminal and the page share the wording."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.console import RenderableType

from rsclass.report.descriptions import describe
from rsclass.report.tables import figure, plain, table

Rows = tuple[list[str], list[list[str]]]  # headers, then rows

MOST_SUSPECTS_SHOWN = 20


def summarise(result: Mapping[str, Any]) -> Iterator[RenderableType]:
    """From `TrainResult.to_json()`."""
    yield from describe(result)
    if "leaderboard" in result:
        yield table(*leaderboard_rows(result))
    if "grid" in result:
        yield table(*grid_rows(result))
    if "validation" in result:
        yield table(*class_rows(result), text_columns=2)
        yield plain("\n".join(score_sentences(result)))
    if result.get("suspects"):
        yield plain(suspects_sentence(result))
        yield table(*suspect_rows(result), text_columns=3)
    if "learning_curve" in result:
        yield table(*curve_rows(result), text_columns=0)
        yield plain(result["learning_curve"]["advice"])


def score_sentences(result: Mapping[str, Any]) -> list[str]:
    validation = result["validation"]
    sentences = [
        f"Cross-validated accuracy: {validation['overall_accuracy']:.1%} (95% interval "
        f"{interval(validation)}), in {validation['folds']} folds of {validation['groups']:,} "
        f"{validation['held_out']}."
    ]
    if validation["samples"] < validation["labelled_pixels"]:
        sentences.append(
            f"It tests {validation['samples']:,} of the {validation['labelled_pixels']:,} "
            "labelled pixels."
        )
    if validation["capped"]:
        sentences.append("A class larger than -p cap is tested on a sample, but counts in full.")
    if "grid" in result or "leaderboard" in result:
        sentences.append(
            "Each fold is scored by the choice made on the others, so the best row's own score "
            "may be higher."
        )
    if result["method"] == "auto" and result["rules"] and not validation["nested"]:
        sentences.append("It leaves out the rule options; --cv takes them in.")
    if result["rules"].get("context") or result["rules"].get("level"):
        sentences.append(
            "It is of single pixels in the finest classes, before --context or --level."
        )
    if validation["held_out"] == "single samples":
        sentences.append(
            "If samples adjoin on the ground, this is too high: use --cv-block, or give a table "
            "a column named group."
        )
    return sentences


def interval(validation: Mapping[str, Any]) -> str:
    accuracy, margin = validation["overall_accuracy"], validation["overall_accuracy_ci95"]
    return f"{max(accuracy - margin, 0):.1%} to {min(accuracy + margin, 1):.1%}"


def class_rows(result: Mapping[str, Any]) -> Rows:
    validation = result["validation"]
    unit = validation["held_out"].capitalize()
    return ["Id", "Class", unit, "Pixels tested", "User's", "Producer's"], [
        [
            str(item["id"]),
            item["name"],
            figure(item["groups"]),
            figure(item["samples"]),
            figure(item["users_accuracy"], ".1%"),
            figure(item["producers_accuracy"], ".1%"),
        ]
        for item in validation["classes"]
    ]


def leaderboard_rows(result: Mapping[str, Any]) -> Rows:
    return ["Method", "Accuracy", "Mpx/s", "Share of the vote"], [
        [
            f"{row['method']} {typed(row['parameters'])}".strip(),
            figure(row["accuracy"], ".1%"),
            figure(row["mpx_per_second"], ".2f"),
            figure(row["share"], ".0%") if row["share"] else "",
        ]
        for row in result["leaderboard"]
    ]


def grid_rows(result: Mapping[str, Any]) -> Rows:
    return ["Parameters", "Accuracy", ""], [
        [typed(row["parameters"]), figure(row["accuracy"], ".1%"), "chosen" * row["chosen"]]
        for row in result["grid"]
    ]


def suspects_sentence(result: Mapping[str, Any]) -> str:
    count = len(result["suspects"])
    cut = f" These are the first {MOST_SUSPECTS_SHOWN}; --json gives all."
    return (
        f"Probably mislabelled: {count:,}. Check each on the image, since the only example of "
        f"some variety of its class is listed too.{cut * (count > MOST_SUSPECTS_SHOWN)}"
    )


def suspect_rows(result: Mapping[str, Any]) -> Rows:
    return ["Place", "Labelled", "Looks like", "Share", "Pixels", "x, y"], [
        [
            item["group"],
            item["name"],
            item["looks_like"],
            figure(item["share"], ".0%"),
            figure(item["samples"]),
            "" if item["x"] is None else f"{item['x']:.8g}, {item['y']:.8g}",
        ]
        for item in result["suspects"][:MOST_SUSPECTS_SHOWN]
    ]


def curve_rows(result: Mapping[str, Any]) -> Rows:
    return [f"{result['validation']['held_out'].capitalize()} learnt", "Pixels", "Accuracy"], [
        [figure(point["groups"]), figure(point["samples"]), figure(point["accuracy"], ".1%")]
        for point in result["learning_curve"]["points"]
    ]


def typed(parameters: Mapping[str, str]) -> str:
    return " ".join(f"{name}={value}" for name, value in parameters.items())
