"""A floor under what `learn` reaches on real photos."""

import levan
from levan.images.listing import list_images


def test_horses_from_two_phrases(shared, tmp_path):
    data = shared / "data"
    detector = levan.learn(
        "horse",
        images=data / "phrases/horse",
        phrases=["bay horse", "horse"],
        images_per_phrase=96,
        background=list_images(data / "background")[:150],
        out=tmp_path,
    )
    photos = levan.read_dataset(data / "voc2007", "trainval")[:80]
    assert levan.evaluate(detector, photos, fast=True).ap > 0.35  # about 0.43, with a few points of noise

    verdict = levan.read_run(tmp_path).verdict
    assert verdict.n_photos >= 20 and verdict.n_background >= 25
    assert verdict.grade != "poor" and verdict.found > 0.5 and verdict.false_alarms < 0.2
    assert detector.models[0].calibration is not None
