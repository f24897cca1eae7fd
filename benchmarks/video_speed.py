"""Frames a second of `levan detect` on 1080p H.264, start-up included, beside the time of each stage alone.

python benchmarks/video_speed.py PHOTOS CLIP.mp4

If CLIP.mp4 does not exist, it is made first: a pan over one photo after another, at about a phone's bit rate.
"""

import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

import levan
from levan.images.listing import list_images
from levan.images.loading import load_image
from levan.video.reading import VideoReader

WIDTH, HEIGHT, RATE, BITS_A_SECOND = 1920, 1080, 30, 10_000_000
PHOTOS, FRAMES_A_PHOTO = 20, 30


def make_clip(photos, path):
    grain = np.random.default_rng(0).integers(-4, 5, (HEIGHT + 64, WIDTH, 1), np.int16)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "superfast"})
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.bit_rate = WIDTH, HEIGHT, BITS_A_SECOND
        for photo in list_images(photos)[:PHOTOS]:
            scene = np.asarray(ImageOps.fit(Image.fromarray(load_image(photo)), (WIDTH + 4 * FRAMES_A_PHOTO, HEIGHT)))
            for step in range(FRAMES_A_PHOTO):
                view = scene[:, 4 * step : 4 * step + WIDTH] + grain[2 * step : 2 * step + HEIGHT]
                container.mux(stream.encode(av.VideoFrame.from_ndarray(view.clip(0, 255).astype(np.uint8), "rgb24")))
        container.mux(stream.encode(None))


def milliseconds_each(work, items):
    start = time.perf_counter()
    results = [work(item) for item in items]
    return results, 1000 * (time.perf_counter() - start) / len(results)


def time_stages(clip):
    detector = levan.load("voc")
    with VideoReader(clip) as video:
        frames, decoding = milliseconds_each(
            lambda frame: frame if frame.index % 10 == 0 else None, islice(video, 10 * FRAMES_A_PHOTO)
        )
    pixels, scaling = milliseconds_each(lambda frame: load_image(frame, 500), filter(None, frames))
    detector.detect(pixels[0], fast=True)
    _, detecting = milliseconds_each(lambda image: detector.detect(image, fast=True, n_jobs=1), pixels)
    print(f"a frame on one core: decoding {decoding:.1f} ms, scaling {scaling:.1f} ms, detecting {detecting:.1f} ms")


def time_command(clip, *options):
    with VideoReader(clip) as video:
        count = video.stated_frames
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "levan", "--quiet", "detect", "voc", clip, "--fast", *options], check=True)
    print(f"{count / (time.perf_counter() - start):.0f} frames a second with {' '.join(options[::2])}")


if __name__ == "__main__":
    photos, clip = map(Path, sys.argv[1:3])
    if not clip.exists():
        make_clip(photos, clip)
    time_stages(clip)
    with tempfile.TemporaryDirectory() as folder:
        time_command(clip, "--out", f"{folder}/found.json")
        time_command(clip, "--out", f"{folder}/found.json", "--draw", f"{folder}/drawn.mp4")
