from fractions import Fraction

import numpy as np
import pytest

av = pytest.importorskip("av")


@pytest.fixture(scope="session")
def write_video():
    """Writes RGB arrays at 25 frames a second, or at `times`. An MP4 has its index first, so that it can be cut."""

    def write(path, pictures, *, times=None, codec="libx264", prepare=lambda stream: None, index_first=True):
        options = {"movflags": "faststart"} if path.suffix == ".mp4" and index_first else {}
        with av.open(str(path), "w", options=options) as container:
            stream = container.add_stream(codec, 25, {"crf": "12"} if codec == "libx264" else {})
            encoder = stream.codec_context
            encoder.height, encoder.width, encoder.thread_count = *pictures[0].shape[:2], 1
            encoder.time_base = Fraction(1, 25)
            prepare(stream)
            for number, picture in enumerate(pictures):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
                frame.pts = number if times is None else round(25 * times[number])
                container.mux(stream.encode(frame))
            container.mux(stream.encode(None))
        return path

    return write
