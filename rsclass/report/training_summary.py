"""What `train` says of a model and its validation. The terminal and the page share the wording."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from rich.console import RenderableType

from rsclass.errors import listed
from rsclass.markup import command_line
from rsclass.report.descriptions import describe
from rsclass.report.tables import Rows, facts, figure, plain, table

MOST_SUSPECTS_SHOWN = 20


def summarise(result: Mapping[str, Any], model: str, verbose: bool) -> Iterator[RenderableType]:
    """From `TrainResult.to_json()`, of the model in the file `model`."""
    if verbose:
        yield from describe(result)
    else:
        yield facts(
            [
                ("Method", f"{result['method']} {typed(result['parameters'])}"),
                ("Chosen", result.get("learner", {}).get("chosen")),
                ("Rules", result["rules"]),
                ("Bands", listed(result["variables"])),
            ]
        )
    if "leaderboard" in result:
        yield table(*leaderboard_rows(result))
    if "grid" in result:
        yield table(*grid_rows(result))
    yield table(*class_rows(result), text_columns=2)
    if "validation" in result:
        yield plain("\n".join(score_sentences(result)))
    if result.get("suspects"):
        yield plain(suspects_sentence(result))
        yield table(*suspect_rows(result), text_columns=3)
    if "learning_curve" in result:
        yield table(*curve_rows(result), text_columns=0)
        yield plain(result["learning_curve"]["advice"])
    yield plain("\n".join(["Next:", *(f"  {step}" for step in _next_steps(result, model))]))


def _next_steps(result: Mapping[str, Any], model: str) -> Iterator[str]:
    name = command_line([model])
    yield f"rsclass classify IMAGE --model {name} -o map.tif   (makes the map)"
    if "images" in result["provenance"]:
        yield f"rsclass suggest IMAGE --model {name} -l LABELS -o more.gpkg   (picks what to label)"
    yield f"rsclass info {name}   (shows the classes' statistics)"
    if "validation" not in result:
        yield "Train with --cv 5 to measure the accuracy on places that are held out."
    elif "suspects" not in result:
        yield "Train with --cv 5 to list the labels that look wrong."
    if result["method"] != "auto":
        yield "Train with -m auto, which usually makes a better map."


def score_sentences(result: Mapping[str, Any]) -> list[str]:
    validation = result["validation"]
    sentences = [
        f"Cross-validated accuracy: {validation['overall_accuracy']:.1%} (95% interval "
        f"{interval(validation)}), in {validation['folds']} folds of {validation['groups']:,} "
        f"{validation['held_out']}."
    ]
    if untested := [item["name"] for item in validation["classes"] if not item["samples"]]:
        sentences.append(f"Labelled in too few places to be tested: {listed(untested)}.")
    if validation["capped"]:
        sentences.append("A class larger than -p cap is tested on a sample, but counts in full.")
    if "grid" in result:
        sentences.append(
            "Each fold is scored by the choice made on the others, so the best row's own score "
            "may be higher."
        )
    if not validation["with_rules"]:
        sentences.append(
            "It is of single pixels, before context and other rules; --cv includes those."
        )
    if validation["held_out"] == "single samples":
        is_table = "samples" in result["provenance"]
        remedy = "Name each one's place in a column group" if is_table else "Pass --cv-block SIZE"
        sentences.append(f"If samples adjoin on the ground, this is too high. {remedy}.")
    return sentences


def interval(validation: Mapping[str, Any]) -> str:
    accuracy, margin = validation["overall_accuracy"], validation["overall_accuracy_ci95"]
    return f"{max(accuracy - margin, 0):.1%} to {min(accuracy + margin, 1):.1%}"


def class_rows(result: Mapping[str, Any]) -> Rows:
    pixels = Counter[int]()
    for signature in result["signatures"]:
        pixels[signature["id"]] += signature["count"]
    if "validation" not in result:
        rows = [[str(c["id"]), c["name"], figure(pixels[c["id"]])] for c in result["classes"]]
        return ["Id", "Class", "Pixels"], rows
    validation = result["validation"]
    unit = validation["held_out"].capitalize()
    return ["Id", "Class", "Pixels", unit, "User's", "Producer's"], [
        [
            str(item["id"]),
            item["name"],
            figure(item["pixels"]),
            figure(item["groups"]),
            figure(item["users_accuracy"], ".1%"),
            figure(item["producers_accuracy"], ".1%"),
        ]
        for item in validation["classes"]
    ]


def leaderboard_rows(result: Mapping[str, Any]) -> Rows:
    return ["Method", "Accuracy", "Mpx/s", "Share of the vote"], [
        [
            f"{row['method']} {typed(row['parameters'])}".strip()
            + (f" on {row['features']}" if row["features"] else ""),
            figure(row["accuracy"], ".1%"),
            figure(row["mpx_per_second"], ".2f"),
            figure(row["share"], ".0%") if row["share"] else "",
        ]
        for row in result["leaderboard"]
    ]


def grid_rows(result: Mapping[str, Any]) -> Rows:
    return ["Parameters", "Accuracy", ""], [
        [
            typed(row["parameters"]),
            figure(row["accuracy"], ".1%"),
            "chosen" if row["chosen"] else "",
        ]
        for row in result["grid"]
    ]


def suspects_sentence(result: Mapping[str, Any]) -> str:
    count = len(result["suspects"])
    cut = f" These are the first {MOST_SUSPECTS_SHOWN}; --json gives all."
    return (
        f"Probably mislabelled: {count:,}. Check each on the image, since the only example of "
        f"some variety of its class is listed too.{cut if count > MOST_SUSPECTS_SHOWN else ''}"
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


def describe_suggestions(result: Mapping[str, Any], output: str) -> Iterator[RenderableType]:
    """From `SuggestResult.to_json()`, of the points in the file `output`."""
    counts = Counter(place["mapped"] for place in result["places"])
    yield table(["Mapped as", "Points"], [[name, figure(n)] for name, n in counts.most_common()])
    yield plain(
        f"Fill in the column 'reference' of the {result['points']:,} points in QGIS, skipping any "
        "that you cannot tell. Then train as before, with these labels too:\n"
        f"  rsclass train IMAGE -l LABELS -l {command_line([output])} -o better.rsc"
    )


def typed(parameters: Mapping[str, str]) -> str:
    return " ".join(f"{name}={value}" for name, value in parameters.items())
