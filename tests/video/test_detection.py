import csv
import gc
import json
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

import levan
from levan.app.cli import main
from levan.dpm.model import Component, Model
from levan.images.boxes import iou
from levan.images.loading import load_image
from levan.video.reading import VideoReader

SIZE, SIDE = (322, 240), 96


def ring(number):
    """A frame with a ring that moves right, and the ring's box."""
    left, top = 8 + 6 * number, 48
    rows, columns = np.mgrid[: SIZE[1], : SIZE[0]]
    distance = np.hypot(columns - left - SIDE / 2, rows - top - SIDE / 2)
    pixels = np.where((abs(distance - 36) < 6)[..., None], [240, 220, 200], [30, 90, 160]).astype(np.uint8)
    return pixels, [left, top, left + SIDE, top + SIDE]


@pytest.fixture(scope="module")
def detector():
    """It searches frames at half their size."""
    pixels, (left, top, right, bottom) = ring(2)
    root = levan.hog(Image.fromarray(pixels[top - 16 : bottom + 16, left - 16 : right + 16]).reduce(2))
    component = Component((root - root.mean()) / (root**2).sum())
    return levan.Detector([Model("ring", (component,), threshold=0.25, photo_side=SIZE[0] // 2)])


@pytest.fixture(scope="module")
def clip(write_video, tmp_path_factory):
    """Stored on its side, as a phone does."""
    pictures = [np.rot90(ring(number)[0]) for number in range(30)]
    path = tmp_path_factory.mktemp("clip") / "clip.mp4"
    return write_video(path, pictures, prepare=lambda stream: stream.set_display_rotation(-90))


def test_each_frame_has_its_time_and_upright_boxes_whatever_the_threads(detector, clip):
    alone, together = (list(levan.detect_video(detector, clip, n_jobs=jobs)) for jobs in (1, 3))
    assert [(each.frame, each.time) for each in together] == [(n, pytest.approx(n / 25)) for n in range(30)]
    for (number, _, found), other in zip(together, alone, strict=True):
        assert found.image_size == SIZE and iou(found.boxes[:1], [ring(number)[1]])[0, 0] > 0.6
        assert np.array_equal(found.boxes, other.detections.boxes)


def test_results_that_are_kept_hold_no_frames_and_can_still_be_drawn(detector, clip):
    def frames_in_memory():
        return sum(type(each) is av.VideoFrame for each in gc.get_objects())

    gc.collect()
    before, kept, pictures = frames_in_memory(), [], {}
    for result in levan.detect_video(detector, clip, n_jobs=2):
        kept.append(result)
        if result.frame == 20:
            pictures["then"], most = result.detections.plot(), frames_in_memory()
    assert most - before <= 16
    assert kept[20].detections.plot() == pictures["then"]


@pytest.mark.parametrize("name", ["drawn.mp4", "drawn.mkv", "drawn.webm"])
def test_the_drawn_video_is_upright_with_the_same_times_and_colours(detector, write_video, tmp_path, name):
    times = [0, 0.04, 0.4, 1]
    path = write_video(tmp_path / "in.mp4", [ring(number)[0] for number in range(4)], times=times)
    pictures = [found.plot() for *_, found in levan.detect_video(detector, path, draw=tmp_path / name)]
    with VideoReader(tmp_path / name) as video:
        frames = list(video)
    assert [frame.time for frame in frames] == pytest.approx(times) and video.damage is None
    for number, (frame, picture) in enumerate(zip(frames, pictures, strict=True)):
        error, drawing = (np.abs(load_image(frame).astype(int) - other) for other in (picture, ring(number)[0]))
        assert error.mean() < 3 and (drawing > 100).sum() > 200


def test_an_odd_size_is_drawn(detector, write_video, tmp_path):
    path = write_video(tmp_path / "in.webm", [ring(0)[0][:101, :151]], codec="libvpx-vp9")
    assert next(levan.detect_video(detector, path)).detections.image_size == (151, 101)
    list(levan.detect_video(detector, path, draw=tmp_path / "drawn.mp4"))
    with VideoReader(tmp_path / "drawn.mp4") as video:
        assert next(iter(video)).size == (150, 100)


def test_a_cut_file_says_so_and_is_drawn_up_to_the_cut(detector, clip, tmp_path, caplog):
    (tmp_path / "cut.mp4").write_bytes(clip.read_bytes()[: clip.stat().st_size * 4 // 5])
    results = levan.detect_video(detector, tmp_path / "cut.mp4", draw=tmp_path / "drawn.mp4")
    count = len(list(results))
    assert 5 < count < 30 and f"after {count} frames" in results.damage and results.damage in caplog.text
    with VideoReader(tmp_path / "drawn.mp4") as video:
        assert len(list(video)) == count


def test_no_file_is_lost_to_a_drawing(detector, clip, tmp_path):
    (mine := tmp_path / "mine.mp4").write_bytes(b"mine")
    for draw, overwrite, message in (clip, True, "among the inputs"), (mine, False, "exists"), ("a.gif", False, "mp4"):
        with pytest.raises(levan.InputError, match=message):
            levan.detect_video(detector, clip, draw=draw, overwrite=overwrite)
    results = levan.detect_video(detector, clip, draw=mine, overwrite=True)
    next(results)
    results.close()
    assert mine.read_bytes() == b"mine" and list(tmp_path.iterdir()) == [mine]


@pytest.fixture
def detect(detector, tmp_path, monkeypatch, capsys):
    """Runs `levan detect` in an empty folder, and gives its exit status, output and log."""
    monkeypatch.chdir(tmp_path)
    detector.save("ring.levan")

    def run(*arguments):
        with pytest.raises(SystemExit) as end:
            main(["detect", "ring.levan", *map(str, arguments)])
        return end.value.code, *capsys.readouterr()

    return run


def test_the_command_writes_a_record_for_each_frame_and_may_be_repeated(detect, detector, clip):
    for _ in range(2):
        status, _, log = detect(clip, "--draw", "drawn.mp4", "--out", "found.json")
        assert status == 0 and "in 30 frames; wrote found.json and drawn.mp4" in log
    records = json.loads(Path("found.json").read_text())
    for record, (frame, time, found) in zip(records, levan.detect_video(detector, clip), strict=True):
        assert (record["frame"], record["time"], record["width"]) == (frame, time, SIZE[0])
        assert record["detections"] == found.to_dict()["detections"] != []
    rows = list(csv.DictReader(detect(clip, "--format", "csv", "--max-detections", 1)[1].splitlines()))
    assert (len(rows), rows[25]["frame"], rows[25]["time"], rows[25]["label"]) == (30, "25", "1.0", "ring")
    assert "#25" in detect(clip)[1]


def test_a_bad_video_among_several_is_skipped(detect, clip):
    Path("bad.mov").write_text("text")
    status, _, log = detect("bad.mov", clip, "--draw", "drawn", "--out", "found.csv")
    assert status == 0 and "skipped: cannot read bad.mov" in log
    assert [path.name for path in Path("drawn").glob("*.mp4")] == ["clip.mp4"]


def test_what_the_command_refuses_it_leaves_alone(detect, clip, monkeypatch):
    Path("bad.mov").write_text("text")
    for arguments, message in (
        (["bad.mov", "--out", "found.json"], "not a video"),
        ([clip, "--format", "yolo"], "not as yolo"),
        ([clip, "--draw", "drawn.jpg"], "must end in"),
        ([clip, "--draw", clip.parent, "--overwrite"], "among the inputs"),
    ):
        status, _, log = detect(*arguments)
        assert status == 1 and message in log
    assert sorted(path.name for path in Path().iterdir()) == ["bad.mov", "ring.levan"]
    monkeypatch.setattr("levan.video.detection.find_spec", lambda name: None)
    assert "levan[video]" in detect(clip)[2]
