"""Uses each extra of an installed levan once, in an empty folder. The first run downloads the network."""

import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import av
from distributed import Client
from joblib import parallel_config
from matplotlib.cbook import get_sample_data
from PIL import Image

import levan

portrait = str(get_sample_data("grace_hopper.jpg", asfileobj=False))
detector = levan.load("person")

assert levan.load("voc", features="deep").detect(portrait).labels[0] == "person"

with Client(processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None), parallel_config(backend="dask"):
    assert [len(found) > 0 for found in detector.detect_many([portrait] * 2)] == [True, True]

with tempfile.TemporaryDirectory() as folder:
    with av.open(clip := Path(folder, "clip.mp4"), "w") as video:
        stream, picture = video.add_stream("mpeg4", 10), Image.open(portrait)
        stream.codec_context.width, stream.codec_context.height = picture.size
        for frame in [*(av.VideoFrame.from_image(picture) for _ in range(3)), None]:
            video.mux(stream.encode(frame))
    frames = levan.detect_video(detector, clip, draw=Path(folder, "drawn.mp4"))
    assert [len(found) > 0 for _, _, found in frames] == [True] * 3

    command = [sys.executable, "-I", "-u", "-m", "levan", "serve", "--port", "0"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            address = next(word for line in server.stdout for word in line.split() if word.startswith("http://"))
            assert b"levan" in build_opener(ProxyHandler({}), HTTPCookieProcessor()).open(address, timeout=30).read()
        finally:
            server.kill()
print("the extras work")
