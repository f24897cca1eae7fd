"""Trying a detector on a photo. It is searched once at a low threshold, and the slider then only cuts the list."""

import threading
from collections import OrderedDict
from functools import lru_cache
from pathlib import Path
from secrets import token_hex
from typing import Any

import numpy as np
from PIL import Image

from levan.dpm.detection.detections import Detections
from levan.dpm.detection.detector import Detector, load
from levan.errors import InputError
from levan.files.writing import atomic_write
from levan.images.loading import load_image
from levan.runs.store import digest
from levan.webly.run.corrections import Corrections
from levan.webly.run.folder import DOWNLOADS

MAX_SIDE = 1000
MAX_DETECTIONS = 100
LEAST_CONFIDENCE, LEAST_SCORE = 0.01, -1.1
KEPT_TRIALS = 8


@lru_cache(maxsize=4)
def _loaded(path: Path, version: int) -> Detector:
    return load(path)


class Trials:
    """The last few photos that were tried, each under an id."""

    def __init__(self) -> None:
        self._found: OrderedDict[str, Detections] = OrderedDict()
        self._lock = threading.Lock()

    def detect(self, model: Path, photo: bytes) -> dict[str, Any]:
        """The detections, best first, each with the `value` that the slider cuts by: its confidence, if it has one."""
        with self._lock:  # one photo at a time bounds the memory
            detector, pixels = _loaded(model, model.stat().st_mtime_ns), load_image(photo, MAX_SIDE)
            if is_calibrated := all(each.calibration for each in detector.models):
                found = detector.detect(pixels, confidence=LEAST_CONFIDENCE, max_detections=MAX_DETECTIONS)
            else:
                found = detector.detect(pixels, threshold=LEAST_SCORE, max_detections=MAX_DETECTIONS)
            self._found[trial := token_hex(8)] = found
            if len(self._found) > KEPT_TRIALS:
                self._found.popitem(last=False)
        rows = zip(found.labels, found.phrases, _values(found).tolist(), found.boxes.tolist(), strict=True)
        return {
            "trial": trial,
            "is_calibrated": is_calibrated,
            "threshold": float(detector.models[0].threshold),
            "found": [dict(zip(("label", "phrase", "value", "box"), row, strict=True)) for row in rows],
        }

    def picture(self, trial: str, least: float) -> Image.Image:
        found = self._get(trial)
        return found[_values(found) >= least].plot()

    def mark_false_alarm(self, trial: str, row: int, run: Path) -> None:
        """Keeps the photo in the run's folder, since the browser does not say where it came from."""
        found, corrections = self._get(trial), Corrections(run)
        if not 0 <= row < len(found):
            raise InputError("there is no such detection")
        pixels = load_image(found.source)
        with atomic_write(path := run / DOWNLOADS / "tried" / f"{digest(pixels)}.png") as file:
            Image.fromarray(pixels).save(file, "PNG", compress_level=1)
        corrections.mark_false_alarm(path, found.boxes[row])

    def _get(self, trial: str) -> Detections:
        if (found := self._found.get(trial)) is None:
            raise InputError("that photo is no longer at hand; drop it again")
        return found


def _values(found: Detections) -> Any:
    return (found.scores if np.isnan(found.confidences).any() else found.confidences).astype(float)
