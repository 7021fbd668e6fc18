from dataclasses import replace

import numpy as np
import pytest
from fields import field_scene
from support import read_raster, refusal, run, run_json

from rsclass import train
from rsclass.methods.learners import Examples
from rsclass.training import auto
from rsclass.training.candidates import Size, candidates_for
from rsclass.training.ensemble_selection import (
    Library,
    error_products,
    greedy_shares,
    select_ensemble,
)
from rsclass.training.folds import deal_folds

TRUTH = np.arange(3000) % 2


def library(noise, costs=1, burdens=0, groups=3000):
    """Two-class candidates, each of which sees the truth through its row of `noise`."""
    second = 1 / (1 + np.exp(-2 * (2 * TRUTH - 1 + np.array(noise))))
    probabilities = np.stack([1 - second, second], axis=1)
    costs, burdens = np.ones(len(noise)) * costs, np.ones(len(noise)) * burdens
    return Library(probabilities, costs, burdens, TRUTH, np.arange(3000) % groups, np.ones(3000))


def noise(count):
    return np.random.default_rng(0).normal(size=(count, 3000))


def test_independent_errors_are_combined_and_a_poor_member_is_not():
    shares = select_ensemble(library(noise(4) * [[1], [1], [1], [30]]), 0)
    assert shares[:3] == pytest.approx(1 / 3, abs=0.1)
    assert shares[3] <= 0.05


def test_the_greedy_pair_has_the_least_brier_score_of_its_two_members():
    held = library(noise(2) * [[1], [1.3]])

    def brier(first):
        return np.mean((held.mixed(np.array([first, 1 - first]))[1] - TRUTH) ** 2)

    shares = greedy_shares(error_products(held).sum(axis=0), held.burdens)
    assert shares[0] == pytest.approx(min(np.linspace(0, 1, 201), key=brier), abs=0.03)


def test_the_cheaper_model_wins_only_where_it_is_shown_to_be_as_good():
    dear = noise(1)[0]
    right = np.flatnonzero((2 * TRUTH - 1) * dear > -1)

    def dear_share(lost, groups=3000):
        cheap = dear.copy()
        cheap[right[:lost]] = (1 - 2 * TRUTH[right[:lost]]) * 1.01
        return select_ensemble(library([dear, cheap], [10, 1], groups=groups), 0)[0]

    assert dear_share(2) == 0
    assert dear_share(60) > 0
    assert dear_share(2, 10) > 0


def test_few_groups_draw_the_shares_towards_an_equal_vote():
    errors = noise(3) * [[1], [1.6], [1.6]]
    many, few = (select_ensemble(library(errors, groups=groups), 0) for groups in (3000, 4))
    assert many[0] > few[0] > 1 / 3


def test_a_clearly_better_candidate_stands_alone():
    errors = 1.5 * noise(3)
    errors[0] = -0.98 * (2 * TRUTH - 1)  # right, but never sure
    assert select_ensemble(library(errors, groups=40), 0).tolist() == [1, 0, 0]


@pytest.mark.parametrize(("burden", "members"), [(0, 8), (0.3, 3)])
def test_the_members_are_few_and_can_be_fitted_within_the_budget(burden, members):
    assert np.count_nonzero(select_ensemble(library(noise(12), burdens=burden), 0)) == members


@pytest.mark.parametrize("pixels", [300, 30_000])
@pytest.mark.parametrize("budget", [5, 60, 600])
def test_the_plan_keeps_within_the_budget_and_loses_no_class(pixels, budget):
    classes = np.minimum(np.arange(pixels) % 6, 4)
    classes[:2] = 5
    examples = Examples(np.zeros((pixels, 8)), classes, 0, {})
    folds = deal_folds(classes, np.arange(pixels), 5, 0)
    rows, chosen, work = auto.plan_search(examples, folds, budget)
    assert 0 < work < budget
    assert all(len(set(classes[rows][folds[rows] != fold])) == 6 for fold in range(5))
    if (pixels, budget) == (300, 600):
        assert (len(rows), chosen) == (pixels, candidates_for(Size.of(examples).bands))


def test_the_score_is_not_that_of_the_luckiest_candidate(monkeypatch, tmp_path):
    [knn] = [c for c in candidates_for(2) if str(c) == "knn"]
    many = [replace(knn, settings=f"k={k} weights=uniform") for k in range(1, 30, 2)]
    monkeypatch.setattr(auto, "candidates_for", lambda bands: many)
    best, typical, reported = [], [], []
    for seed in range(8):
        values = np.random.default_rng(seed).normal(size=(60, 2))
        table = np.column_stack([TRUTH[:60] + 1, values])
        np.savetxt(tmp_path / "t.csv", table, "%g", ",", header="class,red,nir", comments="")
        found = train(tmp_path / "t.csv", method="auto", seed=seed).to_json()
        best.append(found["leaderboard"][0]["accuracy"])
        typical.append(np.mean([row["accuracy"] for row in found["leaderboard"]]))
        reported.append(found["learner"]["held_out_accuracy"])
    # The labels are noise, so choosing can gain nothing on the typical candidate.
    assert np.mean(reported) < np.mean(typical) + 0.03 < np.mean(best)


@pytest.fixture
def command(tmp_path):
    image, labels = field_scene(tmp_path, gap=12, own=4)
    return ["train", image, "-l", labels, "-m", "auto", "-o", tmp_path / "m.rsc", "--overwrite"]


@pytest.mark.filterwarnings("error")
def test_the_model_is_the_same_on_any_number_of_threads(command, tmp_path):
    first = run(*command, "-p", "budget=6", "-j", 1)
    content = (tmp_path / "m.rsc").read_bytes()
    result = run_json(*command, "-p", "budget=6", "-j", 3)
    assert (tmp_path / "m.rsc").read_bytes() == content
    assert "Warning" not in first.stderr and "Mpx/s" in first.stdout
    assert sum(row["share"] for row in result["leaderboard"]) == pytest.approx(1)
    assert result["validation"]["overall_accuracy"] == result["learner"]["held_out_accuracy"]

    run("classify", command[1], "--model", tmp_path / "m.rsc", "-o", tmp_path / "map.tif")
    labels = read_raster(command[3])
    assert np.mean((read_raster(tmp_path / "map.tif") == labels)[labels > 0]) > 0.8


def test_the_whole_search_can_be_cross_validated_and_reported(command, tmp_path):
    result = run_json(*command, "-p", "budget=1", "--cv", 2, "--report", tmp_path / "r.html")
    assert result["validation"]["folds"] == 2
    assert len(result["learning_curve"]["points"]) > 2
    assert "Choice of model" in (tmp_path / "r.html").read_text("utf-8")


def test_one_place_for_each_class_is_refused(command, tmp_path):
    field_scene(tmp_path, rows=1, columns=3)
    assert "Label more places" in refusal(*command)
