"""Fast deformable part models, learned with or without boxes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from levan.codebook.classifier import VisualConceptClassifier
    from levan.codebook.concepts import VisualConcepts
    from levan.datasets.reading import read_dataset
    from levan.datasets.samples import Sample
    from levan.dpm.detection.detections import Detections
    from levan.dpm.detection.detector import Detector, load
    from levan.dpm.detection.primitives import correlate, distance_transform, hog, hog_pyramid
    from levan.errors import InputError, LevanError
    from levan.learning import learn, relearn
    from levan.supervised.evaluation import evaluate
    from levan.supervised.training import train
    from levan.svm.instances import MiSVM
    from levan.svm.linear import LinearSVM
    from levan.video.detection import detect_video
    from levan.web.vocabulary import vocabulary
    from levan.webly.run.corrections import Corrections
    from levan.webly.run.folder import read_run

__version__ = "0.1.0"
__all__ = [
    "Corrections",
    "Detections",
    "Detector",
    "InputError",
    "LevanError",
    "LinearSVM",
    "MiSVM",
    "Sample",
    "VisualConceptClassifier",
    "VisualConcepts",
    "correlate",
    "detect_video",
    "distance_transform",
    "evaluate",
    "hog",
    "hog_pyramid",
    "learn",
    "load",
    "read_dataset",
    "read_run",
    "relearn",
    "train",
    "vocabulary",
]

# Each name is imported on first use, so that detecting does not pay for the libraries that learning needs.
_HOMES = {
    "Corrections": "webly.run.corrections",
    "Detections": "dpm.detection.detections",
    "Detector": "dpm.detection.detector",
    "InputError": "errors",
    "LevanError": "errors",
    "LinearSVM": "svm.linear",
    "MiSVM": "svm.instances",
    "Sample": "datasets.samples",
    "VisualConceptClassifier": "codebook.classifier",
    "VisualConcepts": "codebook.concepts",
    "correlate": "dpm.detection.primitives",
    "detect_video": "video.detection",
    "distance_transform": "dpm.detection.primitives",
    "evaluate": "supervised.evaluation",
    "hog": "dpm.detection.primitives",
    "hog_pyramid": "dpm.detection.primitives",
    "learn": "learning",
    "load": "dpm.detection.detector",
    "read_dataset": "datasets.reading",
    "read_run": "webly.run.folder",
    "relearn": "learning",
    "train": "supervised.training",
    "vocabulary": "web.vocabulary",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'levan' has no attribute {name!r}")
    return getattr(import_module(f"levan.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
