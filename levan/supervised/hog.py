"""Training a HOG model with boxes: voc-release5's recipe (Felzenszwalb et al., 2010), from whitened first roots."""

import logging
from dataclasses import dataclass, replace
from math import ceil, inf

import numpy as np

from levan.checks import whole_number
from levan.dpm.training.roots import thickened_sizes
from levan.dpm.training.trainer import LatentTrainer
from levan.parallel.threads import thread_count
from levan.supervised.options import Options, Trained
from levan.supervised.positives import BoxedPositives, HogSettings
from levan.supervised.training_set import Split, TrainingSet

logger = logging.getLogger(__name__)

# Photos are shrunk to USUAL_SIDE, or less far if that would make their objects smaller than OBJECT_SIDE.
USUAL_SIDE, MOST_SIDE, OBJECT_SIDE = 640, 2000, 100
# In pixels. Objects smaller than the smallest root call for roots at twice the resolution.
LEAST_AREA, ROOT_AREA = 1200, 3000
# No root fits a box that is over THIN_ASPECT times as long as wide. A few such boxes are outliers. Where they are a
# tenth or more, windows are made thicker than their objects, and box prediction learns to trim them.
THIN_ASPECT, THIN_SHARE, ROOT_ASPECT = 9, 0.1, 6.5
BORDER = 0.3  # of a photo that is cut to its object
BOXES_A_COMPONENT, USUAL_COMPONENTS, MOST_COMPONENTS = 15, 3, 32

LARGEST_CACHE_BYTES = 6e8
# A scan, at the photo's own resolution and with the extra octave.
PIXEL_BYTES, FINE_PIXEL_BYTES = 120, 480
# Processor time on a recent x86 core, to place one positive and to mine one photo of up to 640 pixels.
POSITIVE_SECONDS, PHOTO_SECONDS = 0.005, 0.008


@dataclass(frozen=True)
class Prepared:
    """A training set at the sizes that suit HOG, and what its boxes call for."""

    data: TrainingSet
    extra_octave: bool
    max_aspect: float | None


def train_hog(data: TrainingSet, options: Options) -> Trained:
    """A mixture of star models of the set's label."""
    cache_bytes = min(options.spare_bytes / 2, LARGEST_CACHE_BYTES)
    scan_bytes = options.spare_bytes - cache_bytes
    prepared = prepare(data, min((scan_bytes / FINE_PIXEL_BYTES) ** 0.5, MOST_SIDE))
    data = prepared.data
    data.report()
    settings = _settings(prepared, options)

    pixels = max(photo.max_side for photo in data.photos) ** 2
    scans_at_once = scan_bytes / (pixels * (FINE_PIXEL_BYTES if prepared.extra_octave else PIXEL_BYTES))
    threads = int(max(min(thread_count(options.n_jobs), scans_at_once), 1))
    minutes = ceil(_expected_seconds(prepared, settings) / threads / 60)
    logger.info("Training should take about %d min on %d of this machine's cores", minutes, threads)

    rng = np.random.default_rng(options.random_state)
    split = Split(rng.permutation(len(data.photos)))
    positives = BoxedPositives(data, split, settings, cache_bytes / 2, threads)
    trainer = LatentTrainer(data.photos, positives, settings, cache_bytes, threads)
    model = trainer.train(positives.first_model(prepared.extra_octave, rng), split.seen, split.held_out, rng)
    used = tuple(each for each, count in zip(model.components, trainer.positive_counts, strict=True) if count)
    held_out = trainer.cross_validate(split.folds(data.enough_to_validate(split.order)))
    return Trained(replace(model, components=used), data, settings, held_out)


def prepare(data: TrainingSet, most_side: float = MOST_SIDE) -> Prepared:
    """Chooses each photo's size and the finest octave, and leaves out the boxes that no root can fit."""
    is_thin = [sizes.max(axis=1) > THIN_ASPECT * sizes.min(axis=1) for sizes in data.box_sizes()]
    without_thin = data.without(is_thin, f"over {THIN_ASPECT} times as long as wide, unlike the others")
    max_aspect = None
    if data.box_count - without_thin.box_count >= max(THIN_SHARE * data.box_count, 2):
        max_aspect = ROOT_ASPECT
    else:
        data = without_thin
    data = _sized(data, most_side)

    areas = [thickened_sizes(sizes, max_aspect or inf).prod(axis=1) for sizes in data.box_sizes()]
    usable_areas = [area for some, usable in zip(areas, data.usable, strict=True) for area in some[usable]]
    extra_octave = bool(usable_areas) and bool(np.median(usable_areas) < ROOT_AREA)
    least_area = LEAST_AREA // 4 if extra_octave else LEAST_AREA
    data = data.without([some < least_area for some in areas], f"under {least_area} pixels in area")
    return Prepared(data, extra_octave, max_aspect)


def _sized(data: TrainingSet, most_side: float) -> TrainingSet:
    photos = []
    for photo, size, usable in zip(data.photos, data.image_sizes, data.usable, strict=True):
        areas = (photo.boxes[usable, 2:] - photo.boxes[usable, :2]).prod(axis=1)
        smallest = np.sqrt(areas.min(initial=inf))
        photos.append(replace(photo, max_side=int(np.clip(max(size) * OBJECT_SIDE / smallest, USUAL_SIDE, most_side))))
    return replace(data, photos=photos).with_borders(BORDER)


def _settings(prepared: Prepared, options: Options) -> HogSettings:
    n_boxes, components = prepared.data.box_count, options.components
    if components is None:
        components = min(max(n_boxes // BOXES_A_COMPONENT, 1), USUAL_COMPONENTS)
    return HogSettings(
        components=whole_number("components", components, 1, min(n_boxes // 2, MOST_COMPONENTS)),
        mirror=options.mirror,
        random_state=options.random_state,
        copies=2 * min(max(100 // n_boxes, 1), 3),
        max_aspect=prepared.max_aspect,
    )


def _expected_seconds(prepared: Prepared, settings: HogSettings) -> float:
    """Roughly the processor time of training."""
    photos, n_boxes = prepared.data.photos, prepared.data.box_count
    rounds = settings.root_rounds + settings.part_rounds
    positives = settings.copies * ((rounds - 1) * min(n_boxes, 600) + 2 * n_boxes)
    scans = len(photos) + rounds * min(len(photos), settings.photos_per_round)
    area = np.mean([(photo.max_side / USUAL_SIDE) ** 2 for photo in photos]) * (4 if prepared.extra_octave else 1)
    return float(positives * POSITIVE_SECONDS + scans * area * PHOTO_SECONDS)
