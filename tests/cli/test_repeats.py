"""No option of any command lets a later value silently replace an earlier one."""

import click
import pytest
from support import refusal, run, write_scene

from rsclass.cli import cli


def commands(group=cli, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
        else:
            yield pytest.param((*path, name), command, id=" ".join((*path, name)))


@pytest.mark.parametrize(("path", "command"), list(commands()))
def test_every_single_value_is_refused_twice(path, command):
    for option in command.params:
        if isinstance(option, click.Option) and not (
            option.multiple or option.count or option.is_flag
        ):
            value = ["1"] * option.nargs
            words = option.opts[0], *value, option.opts[-1], *value
            assert f"{option.opts[-1]} is given 2 times" in run(*path, *words, status=2).stderr


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("classify --context --no-context", "--context/--no-context is given 2 times"),
        ("classify --co compress=lzw --co COMPRESS=ZSTD", "--co sets compress 2 times"),
        ("train -p trees=5 --param=trees=9", "-p/--param sets trees 2 times"),
    ],
)
def test_contradictions_are_refused(words, complaint):
    assert complaint in run(*words.split(), status=2).stderr


def test_what_loses_nothing_may_be_repeated(tmp_path):
    image, labels = write_scene(tmp_path)
    words = "-m knn --cv-block 240 --grid k=1 --grid k=3 --overwrite --overwrite -q -q -b 1 -b 2"
    run("train", image, "-l", labels, "-o", tmp_path / "model.rsc", *words.split())


def test_a_class_takes_one_value(tmp_path):
    image, labels = write_scene(tmp_path)
    model = tmp_path / "model.rsc"
    run("train", image, "-l", labels, "-o", model)
    edits = "--rename", 1, "water", "--rename", 1, "forest"
    assert "twice" in refusal("signatures", "edit", model, *edits, "-o", tmp_path / "new.rsc")
    guesses = "--expected-accuracy", 0.7, "--expected-accuracy", 0.9
    assert "twice" in refusal("sample", labels, *guesses, "-o", tmp_path / "points.gpkg")
