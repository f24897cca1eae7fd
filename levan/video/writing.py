"""Pictures as a video that any player shows: H.264, or VP9 in WebM, with each frame at its own time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import PurePath

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange, Colorspace
from PIL import Image

from levan.errors import InputError
from levan.files.outputs import open_output
from levan.video.names import WRITTEN

TIME_BASE = Fraction(1, 90_000)
_H264 = "libx264", {"preset": "superfast", "crf": "22"}  # a slower one would take longer than detecting
_VP9 = "libvpx-vp9", {"deadline": "realtime", "cpu-used": "8", "crf": "28", "b": "0"}


def container_of(path: str | os.PathLike[str]) -> str:
    """FFmpeg's name for the container that the extension asks for."""
    if (suffix := PurePath(path).suffix.lower()) not in WRITTEN:
        raise InputError(f"cannot write {os.fspath(path)}: a drawn video must end in one of {', '.join(WRITTEN)}")
    return WRITTEN[suffix]


def to_video_frame(picture: Image.Image, time: float) -> av.VideoFrame:
    """The picture in the encoders' colours, less an odd last row or column. Any thread may call it."""
    pixels = np.asarray(picture)[: picture.height // 2 * 2 or 1, : picture.width // 2 * 2 or 1]
    frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(
        max(2, pixels.shape[1]),
        max(2, pixels.shape[0]),
        "yuv420p",
        dst_colorspace=Colorspace.ITU709,
        dst_color_range=ColorRange.MPEG,
        threads=1,
    )
    frame.pts, frame.time_base = round(time / TIME_BASE), TIME_BASE
    return frame


class VideoWriter:
    """Encodes on threads of the encoder's own. The first frame sets the size."""

    def __init__(self, container: OutputContainer, rate: float, threads: int) -> None:
        self._container = container
        codec, options = _VP9 if container.format.name == "webm" else _H264
        stream = container.add_stream(codec, Fraction(rate).limit_denominator(1001), dict(options))
        assert isinstance(stream, av.VideoStream)
        self._stream, self._encoder = stream, stream.codec_context
        self._encoder.time_base, self._encoder.thread_count, self._encoder.thread_type = TIME_BASE, threads, "AUTO"

    def write(self, frame: av.VideoFrame) -> None:
        if not self._encoder.is_open:
            self._encoder.width, self._encoder.height, self._encoder.pix_fmt = frame.width, frame.height, "yuv420p"
            self._encoder.colorspace, self._encoder.color_range = frame.colorspace, frame.color_range
        self._container.mux(self._stream.encode(frame))

    def finish(self) -> None:
        self._container.mux(self._stream.encode(None))


@contextmanager
def open_video(path: str | os.PathLike[str], rate: float, threads: int, overwrite: bool) -> Iterator[VideoWriter]:
    """A writer whose file becomes `path` if the block ends well."""
    try:
        with open_output(path, "video", overwrite=overwrite) as file, av.open(file, "w", container_of(path)) as output:
            writer = VideoWriter(output, rate, threads)
            yield writer
            writer.finish()
    except av.FFmpegError as error:
        raise InputError(f"cannot write {os.fspath(path)}: {error.strerror}") from error
