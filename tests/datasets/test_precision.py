import numpy as np
import pytest
from sklearn.metrics import precision_recall_curve

from levan.datasets.precision import average_precision, match_boxes
from levan.errors import InputError


def test_a_worked_example():
    # Precision is 1 up to recall 1/4, then 3/4 up to recall 3/4, and the last object is never found.
    scores, right = [5, 4, 3, 2, 1], [1, 0, 1, 1, 0]
    assert average_precision(scores, right, 4) == pytest.approx(1 / 4 + 3 / 8)
    assert average_precision(scores, right, 4, eleven_point=True) == pytest.approx((3 + 5 * 0.75) / 11)


@pytest.mark.parametrize("seed", range(5))
def test_eleven_points_agree_with_scikit_learns_curve(seed):
    random = np.random.default_rng(seed)
    right = random.random(200) < 0.3
    scores = (right + random.normal(size=200)).round(1)
    precision, recall, _ = precision_recall_curve(right, scores)
    expected = np.mean([precision[:-1][recall[:-1] >= level / 10].max() for level in range(11)])
    assert average_precision(scores, right, eleven_point=True) == pytest.approx(expected)


def test_the_order_of_equal_scores_is_no_help():
    assert average_precision([1] * 4, [1, 0, 0, 0]) == average_precision([1] * 4, [0, 0, 0, 1]) == 0.25


def test_no_detections_score_zero_and_no_objects_is_an_error():
    assert average_precision([], [], 3) == average_precision([], [], 3, eleven_point=True) == 0
    with pytest.raises(InputError, match="positive"):
        average_precision([1], [0])


def test_duplicates_are_wrong_and_difficult_boxes_do_not_count():
    easy, hard, nothing = [0, 0, 10, 10], [20, 0, 30, 10], [50, 50, 60, 60]
    right, counted = match_boxes([hard, easy, easy, hard, nothing], [easy, hard, [np.nan] * 4], [False, True, False])
    assert right.tolist() == [False, True, False, False, False]
    assert counted.tolist() == [False, True, True, False, True]


def test_a_detection_does_not_fall_back_on_its_second_best_box():
    assert match_boxes([[0, 0, 10, 10]] * 2, [[0, 0, 10, 10], [1, 0, 11, 10]])[0].tolist() == [True, False]


def test_the_overlap_itself_is_enough():
    assert [match_boxes([[0, 0, 5, 10]], [[0, 0, 10, 10]], overlap=o)[0][0] for o in (0.5, 0.51)] == [True, False]
