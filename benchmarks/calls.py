"""A case's command, as a command line and as the Python that does the same."""

import ast
import inspect
import sys
from collections import defaultdict
from dataclasses import dataclass, fields
from pathlib import Path

import rsclass
from benchmarks.process import Command

RSCLASS = Path(sys.executable).with_name("rsclass")

# From docs/python.md. Any other name is the same in both.
FUNCTIONS = {
    "signatures rank": "rank_bands",
    "signatures plot": "plot_signatures",
}
KEYWORDS = {"-o": "output", "-l": "labels", "-m": "method", "-p": "parameters", "-n": "size"}
GROUPS = {
    "reading": "ImageOptions",
    "rules": "Rules",
    "series": "SeriesOptions",
    "extras": "ExtraOutputs",
    "output_format": "OutputFormat",
    "validating": "ValidationOptions",
    "sampling": "SamplingOptions",
}

Files = dict[str, list[Path]]  # what each capitalised word of a command stands for


@dataclass(frozen=True)
class Call:
    task: str
    arguments: Files
    options: dict[str, list[str]]  # each flag's values; a switch has none

    @classmethod
    def parse(cls, template: str, files: Files) -> "Call":
        head, *flags = f" {template}".replace(" -", "\n-").split("\n")
        options: dict[str, list[str]] = {}
        for flag, *words in map(str.split, flags):
            values = [str(value) for word in words for value in files.get(word, [word])]
            options[flag] = options.get(flag, []) + values
        task = " ".join(word for word in head.split() if word not in files)
        return cls(task, {word: files[word] for word in head.split() if word in files}, options)

    def command_line(self) -> Command:
        words = [RSCLASS, *self.task.split(), *(p for ps in self.arguments.values() for p in ps)]
        for flag, values in self.options.items():
            words += [word for value in values for word in (flag, value)] or [flag]
        return words

    def python(self) -> Command:
        """A whole process that makes the call and prints its result as JSON."""
        result = self._expression() + ".to_json()"
        code = (
            f"import json, rsclass; print(json.dumps({result}))" if self.task else "import rsclass"
        )
        return [sys.executable, "-P", "-c", code]

    def _expression(self) -> str:
        if not self.task:
            return ""
        name = FUNCTIONS.get(self.task, self.task)
        accepted = inspect.signature(getattr(rsclass, name)).parameters
        paths = [[str(path) for path in group] for group in self.arguments.values()]
        if self.task == "compare":
            paths = [[path for group in paths for path in group]]
        values = [group if len(group) > 1 else group[0] for group in paths]
        second = "after" if self.task == "change" else "image"
        words = [repr(values[0]), *(f"{second}={value!r}" for value in values[1:])]
        grouped = defaultdict(list)
        for flag, given in self.options.items():
            keyword = KEYWORDS.get(flag, flag.lstrip("-").replace("-", "_"))
            keyword = "methods" if (self.task, flag) == ("compare", "-m") else keyword
            argument = f"{keyword}={_value(keyword, given)!r}"
            if flag == "--series":
                grouped["series"].append("start=None")
            elif keyword in accepted:
                words.append(argument)
            elif flag != "--json":
                [group] = [g for g in accepted if g in GROUPS and keyword in _fields(GROUPS[g])]
                grouped[group].append(argument)
        words += [f"{g}=rsclass.{GROUPS[g]}({', '.join(own)})" for g, own in grouped.items()]
        return f"rsclass.{name}({', '.join(words)})"


def _fields(group: str) -> set[str]:
    return {field.name for field in fields(getattr(rsclass, group))}


def _value(keyword: str, given: list[str]) -> object:
    match keyword:
        case "parameters":
            return dict(setting.split("=") for setting in given)
        case "grid":
            pairs = [setting.split("=") for setting in given]
            return {name: [v for n, v in pairs if n == name] for name, _ in pairs}
        case "methods" | "features":
            return given
    try:
        return ast.literal_eval(given[0]) if given else True
    except (ValueError, SyntaxError):
        return given[0]
