"""Detection in many images: side by side on threads or on a cluster, where a bad image stops nothing."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, tee

from levan.dpm.detection.detections import Detections
from levan.errors import InputError
from levan.images.loading import ImageLike, held_bytes, portable
from levan.parallel.cluster import spread_map
from levan.parallel.memory import image_budget
from levan.parallel.threads import thread_map

Detect = Callable[[ImageLike, int], Detections]  # of one image, with so many threads


def on_threads(detect: Detect, images: Iterator[ImageLike], threads: int) -> Iterator[Detections]:
    """A thread for each image. A short batch splits each image among the threads."""
    first: list[ImageLike] = []
    for image in images:
        first.append(image)
        if len(first) == threads or sum(map(held_bytes, first)) > image_budget() / 4:
            break
    share, rest = threads // max(len(first), 1), chain(iter(first), images)
    del first  # or it would hold its images to the end
    yield from thread_map(lambda image: _attempt(detect, image, share), rest, threads // share, held_bytes)


def on_cluster(detect: Detect, images: Iterator[ImageLike], threads: int) -> Iterator[Detections]:
    kept, sent = tee(images)
    answers = spread_map(lambda image: replace(_attempt(detect, image, 1), source=""), map(portable, sent), 1)
    for image, found in zip(kept, answers, strict=True):  # an error is told in this machine's words
        yield _attempt(detect, image, threads) if found.error else replace(found, source=image)


def _attempt(detect: Detect, image: ImageLike, threads: int) -> Detections:
    try:
        return detect(image, threads)
    except InputError as error:
        return Detections(source=image, error=str(error))
