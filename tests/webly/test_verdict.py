from dataclasses import replace

import numpy as np
import pytest

import levan
from levan.dpm.model import Component, Model
from levan.report.verdict import sentences
from levan.webly.run.results import Example
from levan.webly.run.trials import Trials
from levan.webly.run.verdict import calibrated, give_verdict
from levan.webly.sources import Photo

MODEL = Model("thing", (Component(np.zeros((3, 3, 32))),), threshold=0)
BOX, OTHER_BOX = [0.1, 0.1, 0.9, 0.9], [0, 0, 0.3, 0.3]


def trials(scores, alarms, n_background=50, shrunk_box=BOX):
    photos, background = ([Example(Photo(f"{index}.jpg")) for index in range(n)] for n in (len(scores), n_background))
    best, shrunk = (np.array([[*box, score] for score in scores]) for box in (BOX, shrunk_box))
    rows = np.array([[*BOX, score, index] for index, score in enumerate(alarms)]).reshape(-1, 6)
    return Trials(photos, background, np.zeros(len(photos), bool), best, shrunk, rows)


def test_the_figures_count_what_passes_the_threshold():
    verdict = give_verdict(MODEL, trials([1] * 18 + [-0.2, -1], [-0.5, 0.3, -0.4]))
    assert (verdict.grade, verdict.found, verdict.found_small, verdict.false_alarms) == ("good", 0.9, 0.9, 1 / 50)
    assert [(each.photo.path, len(each.instances)) for each in verdict.misses] == [("19.jpg", 0), ("18.jpg", 1)]
    assert [each.instances[0].score for each in verdict.worst_false_alarms] == [0.3, -0.4, -0.5]
    assert "1 false alarm in 50" in sentences(verdict)[2]


@pytest.mark.parametrize(
    ("outcome", "advice"),
    [
        (trials([0.5] * 20, [0.6] * 30), "false alarms"),
        (trials([0.5] * 20, [], shrunk_box=OTHER_BOX), "unsteady"),
        (trials([-1] * 20, []), "misses"),
    ],
)
def test_a_poor_verdict_says_what_to_try(outcome, advice):
    verdict = give_verdict(MODEL, outcome)
    assert verdict.grade == "poor" and advice in " ".join(verdict.advice)


def test_product_shots_alone_are_never_good():
    verdict = give_verdict(MODEL, replace(trials([1] * 20, []), is_product_shot=np.ones(20, bool)))
    assert (verdict.grade, verdict.found) == ("fair", 1) and "plain backdrop" in verdict.advice[0]


def test_too_few_photos_give_no_grade_and_no_confidences():
    few, enough = trials([0.5] * 4, [-0.6] * 9), trials([0.5] * 20, [-0.6] * 30)
    assert give_verdict(MODEL, few).grade == "unknown"
    assert calibrated(MODEL, few).calibration is None
    assert calibrated(MODEL, replace(enough, background=enough.background[:9])).calibration is None
    model = calibrated(MODEL, enough)
    assert model.calibration is not None and -0.6 < model.threshold < 0.5


def test_a_silent_background_does_not_bring_the_threshold_down_to_it():
    assert calibrated(MODEL, trials(np.linspace(-0.9, 1, 60), [])).threshold >= -0.5


def test_a_run_is_judged_on_photos_that_it_did_not_train_on(world, finished):
    run = levan.read_run(finished)
    assert (run.verdict.n_photos, run.verdict.n_background, run.verdict.found) == (8, 4, 1)
    assert len(run.examples) + 8 == sum(each.images.kept for each in run.phrases if each.images)
    assert len(levan.load(run.detector).models[0].training_photos) == len(run.examples) + 24 - 4
