import av
import numpy as np
import pytest
from PIL import Image

from levan import InputError
from levan.images.loading import load_image
from levan.video.reading import VideoReader


@pytest.fixture(scope="module")
def pictures():
    """Forty views of one smooth scene, each further along."""
    noise = np.random.default_rng(0).integers(0, 256, (8, 24, 3), np.uint8)
    scene = np.asarray(Image.fromarray(noise).resize((288, 96), Image.Resampling.BICUBIC))
    return [scene[:, 4 * number : 4 * number + 128] for number in range(40)]


def read(path):
    with VideoReader(path) as video:
        return [(frame.time, load_image(frame)) for frame in video], video.damage


def difference(first, second):
    return np.abs(first.astype(int) - second).mean()


@pytest.mark.parametrize("name", ["a.mp4", "b.mov", "c.mkv", "d.avi", "e.ts", "f.flv", "g.h264", "http:é.mp4"])
def test_every_frame_comes_in_order_with_its_time(write_video, pictures, tmp_path, name):
    frames, damage = read(write_video(tmp_path / name, pictures))
    assert damage is None
    assert [time for time, _ in frames] == pytest.approx(np.arange(40) / 25)
    assert all(difference(pixels, picture) < 5 for (_, pixels), picture in zip(frames, pictures, strict=True))


def test_a_variable_rate_keeps_its_times(write_video, pictures, tmp_path):
    times = [0, 0.04, 0.4, 0.44, 2]
    frames, damage = read(write_video(tmp_path / "a.mp4", pictures[:5], times=times))
    assert [time for time, _ in frames] == pytest.approx(times) and damage is None


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
def test_rotation_is_honoured(write_video, pictures, tmp_path, degrees, is_mirrored):
    turn = lambda stream: stream.set_display_rotation(degrees, hflip=is_mirrored)  # noqa: E731
    with VideoReader(write_video(tmp_path / "a.mp4", pictures[:2], prepare=turn)) as video:
        frame = next(iter(video))
    shown = np.rot90(pictures[0], degrees // 90)[:, :: -1 if is_mirrored else 1]
    assert frame.size == shown.shape[1::-1]
    assert difference(load_image(frame), shown) < 5
    assert difference(load_image(frame, 64), load_image(shown, 64)) < 8


def test_wide_pixels_are_stretched(write_video, pictures, tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = 2

    assert read(write_video(tmp_path / "a.mp4", pictures[:2], prepare=widen))[0][0][1].shape == (96, 256, 3)


@pytest.mark.parametrize("harm", ["cut", "overwritten"])
@pytest.mark.parametrize("share", [0.7, 0.8, 0.9])
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_damaged_file_gives_the_frames_before_the_damage(write_video, pictures, tmp_path, name, share, harm):
    whole, _ = read(path := write_video(tmp_path / name, pictures))
    data = path.read_bytes()
    start = int(share * len(data))
    with av.open(str(path)) as container:
        first_lost = min(packet.pts * packet.time_base for packet in container.demux() if (packet.pos or 0) > start)
    path.write_bytes(data[:start] + (b"" if harm == "cut" else bytes(700) + data[start + 700 :]))
    frames, damage = read(path)
    assert damage and 25 * first_lost - 4 <= len(frames) <= 25 * first_lost
    assert all(np.array_equal(pixels, whole[number][1]) for number, (_, pixels) in enumerate(frames))


def test_damage_within_one_of_several_slices_is_noticed(write_video, tmp_path):
    def in_slices(stream):
        stream.codec_context.options["slices"] = "4"

    random = np.random.default_rng(0)
    path = write_video(tmp_path / "a.mp4", random.integers(0, 256, (6, 192, 128, 3), np.uint8), prepare=in_slices)
    with av.open(str(path)) as container:
        starts = [packet.pos + 2000 for packet in container.demux() if packet.size]
    data, (whole, _) = path.read_bytes(), read(path)
    for count, start in enumerate(starts[1:], 1):
        path.write_bytes(data[:start] + random.bytes(500) + data[start + 500 :])
        frames, damage = read(path)
        assert damage and len(frames) == count
        assert all(np.array_equal(pixels, whole[number][1]) for number, (_, pixels) in enumerate(frames))


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.h264"])
def test_a_released_frame_is_read_again(write_video, pictures, tmp_path, name):
    with VideoReader(write_video(tmp_path / name, pictures)) as video:
        frame = list(video)[27]
    before = load_image(frame)
    frame.release()
    assert np.array_equal(load_image(frame), before)


def test_what_is_no_video_is_named(write_video, pictures, tmp_path):
    unfinished = write_video(tmp_path / "whole.mp4", pictures, index_first=False).read_bytes()[:5000]
    playlist = b"ffconcat version 1.0\nfile whole.mp4\n"
    for content in b"", b"text", unfinished, playlist:
        (tmp_path / "a.mp4").write_bytes(content)
        with pytest.raises(InputError, match=r"cannot read .*a\.mp4: it is not a video"):
            read(tmp_path / "a.mp4")
    with pytest.raises(InputError, match="No such file"):
        read(tmp_path / "missing.mp4")
