"""The frames of a video, upright, up to its end or its first damage.

A frame stays as the decoder made it. It is scaled and converted to RGB in one step, to whatever size is asked for.
"""

import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from levan.arrays import Bytes
from levan.errors import InputError
from levan.images.loading import MAX_PIXELS, LazyImage

# Containers that hold their own data. FFmpeg knows playlists too, which would make it open other files and addresses.
_OPEN_OPTIONS = {
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,h264,hevc",
    "protocol_whitelist": "file",
}
# These flag a damaged frame. Other decoders must be told to stop at damage, which costs a sound frame or two.
_FLAGGING_CODECS = {"h264"}
MAX_B_FRAMES = 16  # in a row
USUAL_RATE = 25.0  # frames a second, for a file that does not say
END_TOLERANCE_SECONDS = 0.1  # and two frames, by which a whole file's packets may fall short of its stated length

_this_thread = threading.local()


@dataclass(frozen=True)
class Orientation:
    """How stored pixels become those that a player shows: stretched, then transposed, then flipped."""

    pixel_aspect: float = 1.0
    is_transposed: bool = False
    x_step: int = 1
    y_step: int = 1

    @classmethod
    def of(cls, frame: av.VideoFrame, pixel_aspect: float) -> "Orientation":
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
            return cls(pixel_aspect)
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()  # (x, y) is shown at (ax + cy, bx + dy)
        is_transposed = abs(b) > abs(a)
        along_x, along_y = (c, b) if is_transposed else (a, d)
        return cls(pixel_aspect, is_transposed, -1 if along_x < 0 else 1, -1 if along_y < 0 else 1)

    def upright_size(self, frame: av.VideoFrame) -> tuple[int, int]:
        width, height = max(1, round(frame.width * self.pixel_aspect)), frame.height
        return (height, width) if self.is_transposed else (width, height)

    def upright_pixels(self, frame: av.VideoFrame, size: tuple[int, int]) -> Bytes:
        if not hasattr(_this_thread, "scaler"):  # setting one up costs as much as using it
            _this_thread.scaler = VideoReformatter()
        width, height = size[::-1] if self.is_transposed else size
        options = {"interpolation": "AREA", "src_color_range": frame.color_range, "threads": 1}
        pixels = _this_thread.scaler.reformat(frame, width, height, "rgb24", **options).to_ndarray()
        turned = pixels.transpose(1, 0, 2) if self.is_transposed else pixels
        return np.ascontiguousarray(turned[:: self.y_step, :: self.x_step])


@dataclass(eq=False)
class FramePixels:
    """Renders one frame. Once `decoded` is dropped it holds no pixels, and reads them again if it is asked."""

    path: Path
    index: int
    timestamp: int | None
    orientation: Orientation
    decoded: av.VideoFrame | None

    def __call__(self, size: tuple[int, int]) -> Bytes:
        if decoded := self.decoded:
            return self.orientation.upright_pixels(decoded, size)
        with VideoReader(self.path) as video:
            if self.timestamp is not None and (decoded := video.decode_at(self.timestamp)):
                return self.orientation.upright_pixels(decoded, size)
        with VideoReader(self.path) as video:  # not every container can seek
            for frame in islice(video, self.index, None):
                return frame.render(size)
        raise InputError(f"cannot read frame {self.index} of {self.path} again: the file has changed")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Frame(LazyImage):
    """One frame, `time` seconds into its video."""

    render: FramePixels
    time: float

    def __repr__(self) -> str:
        return f"<Frame {self.index} of {self.render.path}>"

    @property
    def index(self) -> int:
        return self.render.index

    def release(self) -> None:
        """Gives up the memory of its pixels."""
        self.render.decoded = None


class VideoReader:
    """Iterate over it once, inside `with`. Afterwards `damage` says what ended the frames early, if anything did."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path, self._container = Path(path), _open(Path(path))
        self.damage: str | None = None
        stream = self._container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            self._container.close()
            raise InputError(f"cannot read {self.path}: it holds no video that can be decoded")
        self._stream: av.VideoStream = stream
        # With slice threads FFmpeg overlooks most damage, and with frame threads it reports it some frames late.
        self._stream.codec_context.thread_count = 1
        stopping = {} if stream.codec_context.name in _FLAGGING_CODECS else {"err_detect": "explode"}
        self._stream.codec_context.options = {"max_pixels": str(MAX_PIXELS), **stopping}
        self.rate = float(self._stream.guessed_rate or USUAL_RATE)
        self._seconds = (self._container.duration or 0) / av.time_base
        self.stated_frames = self._stream.frames or round(self._seconds * self.rate) or None

    def __enter__(self) -> "VideoReader":
        return self

    def __exit__(self, *error: object) -> None:
        self._container.close()

    def __iter__(self) -> Iterator[Frame]:
        decoded_frames, time = self._decode(), 0.0
        if (decoded := next(decoded_frames, None)) is None:
            raise InputError(f"cannot read {self.path}: {self.damage or 'it has no frames'}")
        orientation = Orientation.of(decoded, float(self._stream.sample_aspect_ratio or 1))
        start, index = decoded.time or 0.0, 0
        # A raw stream has no times, and an AVI file only those of decoding, which B-frames put out of order.
        has_times = not (self._container.format.name == "avi" and self._stream.codec_context.has_b_frames)
        while decoded is not None:
            stated = decoded.time - start if has_times and decoded.time is not None else 0.0
            time = stated if stated > time else time + bool(index) / self.rate  # joined recordings start anew
            render = FramePixels(self.path, index, decoded.pts, orientation, decoded)
            nbytes = 2 * decoded.width * decoded.height
            yield Frame(size=orientation.upright_size(decoded), render=render, nbytes=nbytes, time=round(time, 6))
            decoded, index = next(decoded_frames, None), index + 1

    def decode_at(self, timestamp: int) -> av.VideoFrame | None:
        """The frame with this timestamp, if seeking finds it."""
        try:
            self._container.seek(timestamp, stream=self._stream)
        except av.FFmpegError:
            return None
        frame = next((frame for frame in self._decode() if (frame.pts or 0) >= timestamp), None)
        return frame if frame and frame.pts == timestamp else None

    def _decode(self) -> Iterator[av.VideoFrame]:
        """The sound frames. A B-frame is predicted from a later frame, so it waits until that proves sound."""
        waiting: list[av.VideoFrame] = []
        for frame in self._decoder_output():
            if frame.is_corrupt:
                self.damage = "it is damaged"
                return
            waiting.append(frame)
            if frame.pict_type != PictureType.B or len(waiting) > MAX_B_FRAMES:
                yield from waiting
                waiting.clear()
        yield from waiting

    def _decoder_output(self) -> Iterator[av.VideoFrame]:
        last_time, packet = None, None
        try:
            for packet in self._packets():
                if last_time is None and packet.pts is not None:  # as if a frame came before the first
                    last_time = float(packet.pts * packet.time_base) - 1 / self.rate
                for frame in self._stream.decode(packet):
                    last_time = frame.time
                    yield frame
            packet = None
        except av.FFmpegError:
            self.damage = "it is damaged"
        yield from self._delayed_frames(last_time, packet and packet.pts)

    def _packets(self) -> Iterator["av.Packet[Any]"]:
        """The whole packets of the video from its first key frame, since a recording may begin between two."""
        has_begun, reached = False, 0.0
        for packet in self._container.demux():
            if not packet.size:  # which marks the end
                continue
            if (timestamp := packet.dts if packet.pts is None else packet.pts) is not None and packet.time_base:
                reached = max(reached, float((timestamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream_index == self._stream.index and (has_begun := has_begun or packet.is_keyframe):
                if packet.is_corrupt:
                    self.damage = "it is cut off or damaged"
                    return
                yield packet
        if reached < self._seconds - END_TOLERANCE_SECONDS - 2 / self.rate:
            self.damage = f"it is cut off before its stated length of {self._seconds:.1f} s"

    def _delayed_frames(self, last_time: float | None, damaged_timestamp: int | None) -> Iterator[av.VideoFrame]:
        """What the decoder still holds. After damage, only the frames that follow the last one without a gap."""
        try:
            frames = self._stream.decode(None)
        except av.FFmpegError:
            self.damage = self.damage or "it is damaged"
            return
        for frame in frames:
            has_gap = last_time is not None and frame.time is not None and frame.time - last_time > 1.5 / self.rate
            if self.damage and (has_gap or frame.pts == damaged_timestamp):
                return
            last_time = frame.time
            yield frame


def _open(path: Path) -> InputContainer:
    try:
        return av.open(f"file:{path.absolute()}", container_options=_OPEN_OPTIONS)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except av.FFmpegError as error:
        cause = "it is not a video in a supported format, or it was cut off before its index was written"
        raise InputError(f"cannot read {path}: {cause}") from error
