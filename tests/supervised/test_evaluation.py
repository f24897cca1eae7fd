import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import levan
from levan import Detections, InputError, Sample

LEFT, RIGHT, ELSEWHERE = [0, 0, 10, 10], [20, 0, 30, 10], [50, 50, 60, 60]


def scripted(labels, script):
    """A detector that gives each image's (label, score, box) rows, and an error for an image not in the script."""

    def answer(name):
        if name not in script:
            return Detections(source=name, error=f"cannot read {name}")
        names, scores, boxes = ([row[column] for row in script[name]] for column in range(3))
        return Detections(np.reshape(boxes, (-1, 4)), np.array(scores), np.array(names, str), source=name)

    return SimpleNamespace(labels=labels, detect_many=lambda names, **_: map(answer, names))


@pytest.fixture
def result():
    samples = [
        Sample("a", [LEFT, RIGHT], ["Cat", "cat"], [False, True]),
        Sample("b", [LEFT, RIGHT], ["cat", "$dog_"]),
        Sample("empty"),
        Sample("broken", [LEFT], ["cat"]),
    ]
    script = {
        "a": [("cat", 5, RIGHT), ("cat", 4, LEFT)],
        "b": [("cat", 3, RIGHT), ("cat", 1, LEFT)],
        "empty": [("cat", 2, ELSEWHERE)],
    }
    return levan.evaluate(scripted(("cat", "$dog_", "bus"), script), samples)


def test_a_worked_example(result):
    # Past the difficult box the cats go right, wrong, wrong, right. No dog is found, and there is no bus to find.
    assert result["cat"].ap_all_points == pytest.approx(0.75) and result["cat"].ap == pytest.approx(8.5 / 11)
    assert result["$dog_"].ap == 0 and list(result.labels) == ["cat", "$dog_"]
    assert result.ap == pytest.approx(8.5 / 22)
    assert (result.n_images, result.skipped) == (3, ("cannot read broken",))


def test_a_result_prints_plots_and_serialises(result, tmp_path):
    assert [line.split()[1] for line in str(result).splitlines()[1:]] == ["77.3", "0.0", "38.6"]
    assert json.loads(json.dumps(result.to_dict()))["labels"]["cat"]["n_objects"] == 2
    result.plot(tmp_path / "curve.PNG")
    assert Image.open(tmp_path / "curve.PNG").format == "PNG"
    with pytest.raises(InputError, match="png"):
        result.plot(tmp_path / "curve.doc")


def test_the_overlap_and_the_label_are_options():
    detector, samples = scripted(("auto",), {"a": [("auto", 1, [0, 0, 3, 10])]}), [Sample("a", [LEFT], ["car"])]
    assert [levan.evaluate(detector, samples, label="car", overlap=overlap).ap for overlap in (0.25, 0.5)] == [1, 0]
    with pytest.raises(InputError, match=r"no box to find for auto.*Its labels: car"):
        levan.evaluate(detector, samples)
    with pytest.raises(InputError, match="overlap"):
        levan.evaluate(detector, samples, label="car", overlap=50)


def test_agrees_with_the_reference(shared):
    """The figures are those of reference/README.md, from voc-release5's own detections."""
    detector = levan.load([shared / f"reference/models/{name}_final.mat" for name in ("horse", "car")])
    result = levan.evaluate(detector, shared / "data/voc2007")
    assert result.n_images == 1000
    assert [100 * result[name].ap for name in ("horse", "car")] == pytest.approx([49.0, 54.5], abs=0.1)


@pytest.mark.parametrize("label", ["cat", "DontCare"])
def test_a_detection_within_a_crowd_is_neither_right_nor_wrong(label):
    samples = [Sample("a", [[0, 0, 100, 100], [200, 0, 210, 10]], [label, "cat"], crowd=[True, False])]
    script = {"a": [("cat", 3, LEFT), ("cat", 2, RIGHT), ("cat", 1, [200, 0, 210, 10])]}
    assert [levan.evaluate(scripted(("cat",), script), samples, metric=m).ap for m in ("voc", "coco")] == [1, 1]


def test_each_error_has_its_kind_and_leads_back_to_its_image_and_box():
    samples = [Sample("empty"), Sample("a", [RIGHT, LEFT, [70, 70, 80, 80]], ["dog", "cat", "cat"])]
    boxes = [LEFT, [0, 0, 10, 9], [0, 0, 10, 3], RIGHT, ELSEWHERE]
    script = {"empty": [], "a": [("cat", 9 - rank, box) for rank, box in enumerate(boxes)][::-1]}
    result = levan.evaluate(scripted(("cat",), script), samples)["cat"]
    assert [(each.image, list(each.box), each.outcome, each.true_label) for each in result.detections()] == [
        ("a", boxes[0], "right", "cat"),
        ("a", boxes[1], "duplicate", "cat"),
        ("a", boxes[2], "localisation", "cat"),
        ("a", boxes[3], "confusion", "dog"),
        ("a", boxes[4], "background", None),
    ]
    assert result.errors == {"localisation": 1, "confusion": 1, "duplicate": 1, "background": 1}
    assert result.detections("confusion")[0].truth == tuple(RIGHT)
    assert result.misses() == [("a", (70, 70, 80, 80), None)]


def test_the_plot_is_an_image_and_the_repr_is_short(result):
    assert result.plot().size == (975, 650) and len(repr(result["cat"])) < 80


@pytest.mark.parametrize("min_size", [None, 30])
def test_precision_and_recall_are_those_of_the_default_detections(shared, min_size):
    samples = levan.read_dataset(shared / "data/voc2007", "trainval")[:12]
    detector = levan.Detector(
        [replace(levan.load("person").models[0], calibration=(3.6, -0.8), max_confidence=0.6, threshold=-0.7)]
    )
    found = list(detector.detect_many([sample.image for sample in samples], min_size=min_size))
    ranked, default = (levan.evaluate(each, samples, min_size=min_size)["person"] for each in (detector, found))
    assert len(default.scores) == ranked.is_shown.sum() < len(ranked.scores)
    assert (ranked.default_precision, ranked.default_recall) == (default.is_right.mean(), default.recall)
