import pytest

import levan
from levan.dpm.files.storage import BUNDLED


def test_twenty_calibrated_detectors_ship():
    detector = levan.load("voc")
    assert len(set(detector.labels)) == 20
    assert all(model.calibration and "VOC2007 trainval" in model.provenance["data set"] for model in detector.models)
    assert sum(path.stat().st_size for path in BUNDLED.glob("*.levan")) < 5e6
    assert levan.load(["Horse", "dining table"]).labels == ("horse", "diningtable")


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(levan.InputError, match=r"no such file.*aeroplane, bicycle"):
        levan.load("unicorn")


@pytest.mark.parametrize(("photo", "label"), [("000034", "car"), ("000084", "person"), ("000084", "bicycle")])
def test_the_default_threshold_shows_the_objects_and_little_else(shared, photo, label):
    found = levan.load("voc").detect(shared / f"reference/golden/{photo}.png")
    assert label in found.labels
    assert len(found) <= 5


def test_the_bundled_detectors_have_context_and_know_their_photos(shared):
    detector, photo = levan.load("voc"), shared / "reference/golden/000084.png"
    assert all(set(model.context.labels) == set(detector.labels) for model in detector.models)
    assert "bicycle" in detector.detect(photo, context=True).labels
    assert len(detector.models[0].training_photos) == 5011


def test_the_best_people_are_not_called_certain():
    """A fifth of them are duplicates or badly placed."""
    assert 0.75 < levan.load("person").models[0].max_confidence < 0.9
