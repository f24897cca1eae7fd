"""`--features deep` chooses the bundled deep detectors."""

import json

import levan


def test_detect_with_a_bundled_deep_detector(run, network, shared):
    photo = shared / "reference/golden/000034.png"
    (record,) = json.loads(run(f"detect car {photo} --features deep --format json").out)
    expected = levan.load("car", features="deep").detect(photo)
    assert len(record["detections"]) == len(expected) > 0
    assert not record["detections"][0]["parts"]


def test_show_needs_no_network(run, tmp_path, monkeypatch):
    monkeypatch.setenv("LEVAN_NETWORK", str(tmp_path))
    assert "deep features" in run(f"show car --features deep --out {tmp_path}/car.png").out
