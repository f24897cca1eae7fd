import pytest

import levan
from levan.dpm.files.storage import BUNDLED


def test_twenty_calibrated_detectors_ship():
    detector = levan.load("voc")
    assert len(set(detector.labels)) == 20
    assert all(model.calibration and "VOC2007 trainval" in model.provenance["data set"] for model in detector.models)
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) < 5e6
    assert levan.load(["Horse", "dining table"]).labels == ("horse", "diningtable")


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(levan.InputError, match=r"no such file.*aeroplane, bicycle"):
        levan.load("unicorn")


@pytest.mark.parametrize(("photo", "label"), [("000034", "car"), ("000061", "person"), ("000084", "bicycle")])
def test_the_default_threshold_shows_the_objects_and_little_else(shared, photo, label):
    found = levan.load("voc").detect(shared / f"reference/golden/{photo}.png")
    assert label in found.labels
    assert len(found) <= 5
