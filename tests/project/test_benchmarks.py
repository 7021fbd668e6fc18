"""The benchmark harness: that both interfaces get the same job, and that verdicts are earned."""

import ast
import json
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks import agreement, report
from benchmarks.calls import Call
from benchmarks.cases import BY_NAME, CASES
from benchmarks.process import run
from benchmarks.results import Result, Rival, verdict
from benchmarks.sources import SAMPLE
from rsclass.methods.table import METHODS


def call_of(case):
    words = [word for word in case.command.split() if word.isupper()]
    return Call.parse(case.command, {word: [Path(word.lower())] for word in words})


def result(case, seconds=1.0, peer=None, share=1.0, **changes):
    rivals = [Rival("peer", "1", peer, 100, share)] if peer else []
    measured = Result(case, 10**6, seconds, seconds, True, None, 100, 1, rivals, "", "", "", "")
    return replace(measured, **changes)


def test_names_are_unique_and_every_method_has_a_case():
    assert len(BY_NAME) == len(CASES)
    assert {case.baseline for case in CASES} <= {None, *BY_NAME}
    covered = {m for case in CASES for m in [case.method, *call_of(case).options.get("-m", [])]}
    assert covered == set(METHODS)


def test_every_case_has_a_python_call_with_all_its_options():
    for case in CASES[1:]:
        call = call_of(case)
        nodes = ast.walk(ast.parse(call.python()[-1]))
        given = [n for n in nodes if isinstance(n, ast.keyword) and type(n.value) is not ast.Call]
        assert len(given) >= len(call.options.keys() - {"--json"}), case.name


def test_the_command_and_the_python_call_write_the_same_map(tmp_path):
    files = {
        "IMAGE": [SAMPLE / "olinda.tif"],
        "LABELS": [SAMPLE / "training.geojson"],
        "MODEL": [tmp_path / "model.rsc"],
    }
    run(Call.parse("train IMAGE -l LABELS -o MODEL", files).python())

    def classify(name, options):
        (tmp_path / name).mkdir()
        output = {"MAP": [tmp_path / name / "map.tif"]}
        return Call.parse(f"classify IMAGE --model MODEL -o MAP --json {options}", files | output)

    printed = run(classify("shell", "--reject 0.01").command_line())
    returned = run(classify("python", "--reject 0.01").python())
    run(classify("plain", "").python())
    assert json.loads(printed)["classes"] == json.loads(returned)["classes"]
    assert agreement.same_files(tmp_path / "shell", tmp_path / "python")
    assert not agreement.same_files(tmp_path / "shell", tmp_path / "plain")


@pytest.mark.parametrize(
    ("measured", "expected"),
    [
        (result("maxlike-landsat", peer=10), "met"),
        (result("maxlike-landsat", peer=9), "too slow"),
        (result("maxlike-landsat", peer=0.9), "slower than its peer"),
        (result("maxlike-landsat", peer=10, share=0.9), "results disagree"),
        (result("maxlike-landsat", peer=10, peak_mb=401), "too much memory"),
        (result("maxlike-landsat", peer=10, same_from_python=False), "Python differs"),
        (result("maxlike-landsat"), "no peer run"),
        (result("maxlike-deflate", peer=3, floor_seconds=0.9), "met"),
        (result("maxlike-deflate", peer=30, floor_seconds=0.8), "too slow"),
        (result("rule-sam", peer=0.8), "met"),
        (result("rule-sam", peer=0.7), "too slow"),
        (result("startup-classify", seconds=1.1), "too slow"),
        (result("auto-float32"), "no target"),
    ],
)
def test_verdict(measured, expected):
    assert verdict(BY_NAME[measured.case], measured) == expected


def test_ranking_is_by_distance_from_each_case_s_own_target():
    worst_first = [
        result("maxlike-landsat", peer=4),
        result("forest-medium", peer=20, peak_mb=800),
        result("tree-landsat", peer=1.5),
        result("startup-classify", seconds=0.5),
        result("auto-float32"),
    ]
    assert report.worst_first(worst_first[::-1]) == worst_first
