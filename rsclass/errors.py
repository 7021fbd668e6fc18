"""The failures that a user can mend. Each message names the file, the cause and the remedy."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

from rsclass.credentials import redacted


class RsclassError(Exception):
    """The root of every error that rsclass raises on purpose."""

    def __init__(self, message: str) -> None:
        super().__init__(redacted(message))


class OptionError(RsclassError):
    """An option or parameter is unknown, out of range, or at odds with another."""


class ImageError(RsclassError):
    """A raster cannot be read, or does not fit the job."""


class LabelError(RsclassError):
    """Labels, regions or a table cannot be read, or do not fit the image."""


class ModelError(RsclassError):
    """A model is damaged, or lacks what the method needs."""


class OutputError(RsclassError):
    """An output cannot be written, or would replace something that must be kept."""


class LimitError(RsclassError):
    """An input is past one of the stated limits."""


class KernelError(RsclassError):
    """A kernel cannot be compiled on this computer."""


class SchedulerError(RsclassError):
    """A Dask cluster cannot be reached, or cannot finish the job."""


def no_valid_pixels(source: object) -> ImageError:
    if getattr(source, "masks", None):
        return ImageError(
            f"{source} has no pixel that is valid after masking. Check the masks: --mask keeps "
            "what is not 0, and --exclude drops it."
        )
    return ImageError(f"{source} has no pixel that is valid in every band. Check its nodata value.")


def only_nodata(class_map: object) -> ImageError:
    return ImageError(f"{class_map} has only nodata. Check its nodata value.")


def require_choice(option: str, value: object, choices: Collection[str]) -> None:
    """None is no choice, and passes."""
    if value not in (None, *choices):
        raise OptionError(f"{option} cannot be '{value}'. {suggest(str(value), choices)}")


def cause_of(error: Exception) -> str:
    """Why a document could not be parsed, to stand inside a sentence."""
    return f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown word: its nearest match and all the choices."""
    choices = list(choices)
    nearest = get_close_matches(word.lower(), choices, n=1)
    hint = f"Did you mean '{nearest[0]}'? " if nearest else ""
    return f"{hint}Choose from: {listed(choices, 30) or 'none'}."


def listed(items: Iterable[object], most: int = 15) -> str:
    """Items for a message, cut short where there are many."""
    words = [str(item) for item in items]
    more = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more
