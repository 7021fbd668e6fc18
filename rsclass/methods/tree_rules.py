"""One decision tree as lines that people can read."""

from collections.abc import Sequence

from rsclass.methods.base import Learner


def tree_rules(learner: Learner, bands: Sequence[str], classes: Sequence[str]) -> list[str]:
    arrays = learner.arrays
    lines = []
    waiting = [(0, -1, "always")]
    while waiting:
        node, depth, condition = waiting.pop()
        # Very deep trees would otherwise be mostly indentation.
        line = "| " * min(depth, 60) + condition
        if arrays["left"][node] < 0:
            lines.append(f"{line}: {_verdict(learner, int(arrays['outcome'][node]), classes)}")
            continue
        if depth >= 0:
            lines.append(line)
        band, threshold = bands[arrays["band"][node]], arrays["threshold"][node]
        waiting.append((arrays["right"][node], depth + 1, f"{band} > {threshold:.6g}"))
        waiting.append((arrays["left"][node], depth + 1, f"{band} <= {threshold:.6g}"))
    return lines


def _verdict(learner: Learner, outcome: int, classes: Sequence[str]) -> str:
    if outcome < len(classes):
        return classes[outcome]
    shares = learner.arrays["values"][outcome - len(classes)]
    return f"{classes[shares.argmax()]} ({shares.max():.0%})"
