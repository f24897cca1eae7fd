"""`levan detect` on video files: a record for each frame, and a drawn video for each file."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from levan.app.batch import output_paths
from levan.app.results.formats import Format, choose_format
from levan.app.results.output import KIND, emit, json_list
from levan.app.searching import Search
from levan.datasets import writing
from levan.dpm.detection.detector import Detector
from levan.dpm.detection.options import Keywords
from levan.errors import InputError
from levan.files.outputs import check_outputs
from levan.files.tables import csv_lines
from levan.video.detection import FrameDetections, detect_video

Frames = Iterable[tuple[Path, FrameDetections]]

_FORMATS = Format.TABLE, Format.JSON, Format.CSV


@dataclass
class VideoSearch(Search):
    unit = "frame"

    def frames(self, videos: Sequence[Path]) -> Iterator[tuple[Path, FrameDetections]]:
        """A video that cannot be read is skipped, unless it is the only one."""
        for path in videos:
            draw = self.drawings.get(path)
            try:
                for result in detect_video(
                    self.detector, path, draw=draw, overwrite=self.overwrite, n_jobs=self.jobs, **self.keywords
                ):
                    self._counts.append(len(result.detections))
                    self.note_sizes(result.detections.image_size)
                    yield path, result
            except InputError as error:
                if len(videos) == 1:
                    raise
                self._errors.append(str(error))
        if not self._counts:
            raise InputError(f"none of the {len(videos)} videos could be searched: {self._errors[0]}")


def search_videos(
    detector: Detector,
    videos: Sequence[Path],
    keywords: Keywords,
    form: Format | None,
    out: Path | None,
    draw: Path | None,
    models: Iterable[str],
    jobs: int | None,
    overwrite: bool,
) -> None:
    """`models` are the files of the detector, which no output may replace."""
    videos, form = list(dict.fromkeys(videos)), choose_format(form, out)
    if form not in _FORMATS:
        raise InputError(f"the detections of a video can be written as {', '.join(_FORMATS)}, but not as {form}")
    drawings = dict(zip(videos, _drawing_paths(videos, draw), strict=True)) if draw else {}
    outputs = [(out, KIND), *((path, "video") for path in drawings.values())]
    check_outputs(outputs, inputs=[*videos, *models], overwrite=overwrite)
    search = VideoSearch(detector, keywords, jobs, drawings, overwrite)
    emit(_text(search.frames(videos), form, detector, videos), out, overwrite)
    search.summarise([place for place in (out, draw) if place])


def _drawing_paths(videos: Sequence[Path], place: Path) -> list[Path]:
    """In the folder `place`, or that file itself if it has an extension."""
    if place.is_dir() or not place.suffix:
        return output_paths((Path(video.name) for video in videos), place, ".mp4")
    if len(videos) > 1:
        raise InputError(f"cannot draw {len(videos)} videos in the one file {place}: name a folder")
    return [place]


def _text(frames: Frames, form: Format, detector: Detector, videos: Sequence[Path]) -> Iterator[str]:
    """What the same format holds for an image, with the frame's number and time."""
    if form == Format.JSON:
        return json_list(
            {"frame": frame, "time": time} | writing.json_record(str(path), found)
            for path, (frame, time, found) in frames
        )
    if form == Format.CSV:
        rows = (
            [frame, time, *row] for path, (frame, time, found) in frames for row in writing.csv_rows(str(path), found)
        )
        return csv_lines(("frame", "time", *writing.CSV_HEADINGS), rows)
    named = ((_frame_name(path, frame, time), found) for path, (frame, time, found) in frames)
    widths = max(len(_frame_name(path, 0, 0)) for path in videos), max(map(len, detector.labels))
    return writing.table_lines(named, *widths, any(component.phrase for component in detector.components))


def _frame_name(path: Path, frame: int, time: float) -> str:
    return f"{path} #{frame:<6} {time:8.3f}s"
