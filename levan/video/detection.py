"""Detection in each frame of a video.

The caller's thread decodes a few frames ahead. Other threads scale them, detect and draw, and the encoder has its own.
"""

import logging
import os
from collections.abc import Generator, Iterator
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple, Unpack, cast

from levan.dpm.detection.detections import Detections
from levan.dpm.detection.detector import Detector
from levan.dpm.detection.options import Keywords
from levan.errors import InputError, LevanError
from levan.files.outputs import check_outputs
from levan.parallel.threads import thread_count, thread_map
from levan.runs.progress import track

if TYPE_CHECKING:
    from levan.video.reading import Frame, VideoReader

logger = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]
DRAWING_BYTES_A_PIXEL = 12  # the decoded frame, its RGB copies and the frame for the encoder


class FrameDetections(NamedTuple):
    """A frame's number from 0, its time in seconds, and its objects in pixels of the upright frame."""

    frame: int
    time: float
    detections: Detections


class VideoDetections(Iterator[FrameDetections]):
    """The results of `detect_video`, computed as they are asked for.

    Attributes
    ----------
    rate : float
        Frames a second.
    damage : str or None
        Once the frames have ended: why they ended early, if they did.
    """

    def __init__(self, video: "VideoReader", results: Iterator[Detections]) -> None:
        self.rate = video.rate
        self.damage: str | None = None
        self._frames = self._numbered(video, results)

    def __next__(self) -> FrameDetections:
        return next(self._frames)

    def close(self) -> None:
        """Stops early. No drawn video is written."""
        self._frames.close()

    def _numbered(self, video: "VideoReader", results: Iterator[Detections]) -> Generator[FrameDetections, None, None]:
        with video:
            for found in track(results, f"Frames of {video.path.name}", video.stated_frames):
                frame = cast("Frame", found.source)
                yield FrameDetections(frame.index, frame.time, found)
                frame.release()  # so that keeping the results does not keep the video in memory
        if video.damage:
            self.damage = f"{video.path} ends after {frame.index + 1} frames, at {frame.time:.2f} s: {video.damage}"
            logger.warning("%s", self.damage)


def detect_video(
    detector: Detector,
    path: PathLike,
    *,
    draw: PathLike | None = None,
    overwrite: bool = False,
    n_jobs: int | None = None,
    **keywords: Unpack[Keywords],
) -> VideoDetections:
    """Lazily, (frame, time, detections) for each frame of a video file. It takes the keywords of `Detector.detect`.

    A file that is cut off or damaged gives the frames before the damage, and then a warning.

    Parameters
    ----------
    draw
        An .mp4, .mov, .mkv or .webm file for the frames with their boxes. It appears once the last frame is done.
    overwrite
        Lets `draw` replace a file that is not levan's own drawn video.
    """
    if not find_spec("av"):
        raise LevanError("video is an extra; install it with: pip install 'levan[video]'")
    from levan.video.reading import VideoReader
    from levan.video.writing import container_of

    if not isinstance(detector, Detector) or not isinstance(path, str | os.PathLike):
        raise InputError("detect_video takes a Detector and the path of a video file")
    if draw is not None:
        container_of(draw)
        check_outputs({draw: "video"}, inputs=[path], overwrite=overwrite)
    video = VideoReader(path)
    results = _without_errors(detector.detect_many(video, n_jobs=n_jobs, **keywords))
    if draw is not None:
        results = _drawn(results, draw, video.rate, thread_count(n_jobs), overwrite)
    return VideoDetections(video, results)


def _without_errors(results: Iterator[Detections]) -> Iterator[Detections]:
    """Frames are alike, so what fails for one would fail for all."""
    for found in results:
        if found.error:
            raise InputError(found.error)
        yield found


def _drawn(
    results: Iterator[Detections], path: PathLike, rate: float, threads: int, overwrite: bool
) -> Iterator[Detections]:
    """The same results, each of which is drawn into the video at `path` on its way."""
    from av import VideoFrame

    from levan.video.writing import open_video, to_video_frame

    def draw(found: Detections) -> tuple[Detections, VideoFrame]:
        return found, to_video_frame(found.plot(), cast("Frame", found.source).time)

    def bytes_of(found: Detections) -> int:
        return DRAWING_BYTES_A_PIXEL * found.image_size[0] * found.image_size[1]

    with open_video(path, rate, threads, overwrite) as writer:
        for found, picture in thread_map(draw, results, threads, bytes_of):
            writer.write(picture)
            yield found
