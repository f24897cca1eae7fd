"""Which files are videos. It needs no PyAV, so that a plain install can say what is missing."""

import os
from pathlib import PurePath

# The containers that levan writes, by extension.
WRITTEN = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
_READ = {*WRITTEN, ".3gp", ".avi", ".flv", ".h264", ".hevc", ".m2ts", ".mpeg", ".mpg", ".mts", ".ogv", ".ts", ".wmv"}


def is_video(path: str | os.PathLike[str]) -> bool:
    return PurePath(path).suffix.lower() in _READ
