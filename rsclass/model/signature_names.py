"""How people refer to signatures: a class's id or name, and 4.2 for class 4's second."""

from rsclass.errors import LabelError
from rsclass.methods.signatures import class_starts
from rsclass.model.model import Model


def signature_ids(model: Model) -> list[str]:
    return [f"{model.legend[class_index].id}{suffix}" for class_index, suffix in _suffixes(model)]


def signature_labels(model: Model) -> list[str]:
    """Such as "1 water" and "4.2 forest"."""
    classes = (model.legend[signature.class_index] for signature in model.signatures)
    return [
        f"{number} {item.name}" if item.is_named else number
        for number, item in zip(signature_ids(model), classes, strict=True)
    ]


def find_signatures(model: Model, text: str) -> list[int]:
    """The positions of the one signature, or of all those of the class, that a user wrote."""
    starts = class_starts(model.signatures).tolist()
    try:
        class_index = model.legend.find(text)
    except LabelError:
        name, dot, number = text.rpartition(".")
        if not (dot and number.isdecimal() and len(number) < 5):
            raise
        class_index = model.legend.find(name)
        if not 1 <= int(number) <= (count := starts[class_index + 1] - starts[class_index]):
            raise LabelError(
                f"There is no signature {text}: class {model.legend[class_index]} has {count}. "
                "List them with rsclass info."
            ) from None
        return [starts[class_index] + int(number) - 1]
    return list(range(starts[class_index], starts[class_index + 1]))


def _suffixes(model: Model) -> list[tuple[int, str]]:
    starts = class_starts(model.signatures)
    return [
        (class_index, f".{number}" if count > 1 else "")
        for class_index, count in enumerate((starts[1:] - starts[:-1]).tolist())
        for number in range(1, count + 1)
    ]
