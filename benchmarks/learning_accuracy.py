"""What each step of learning contributes, measured on a fixed sample of VOC2007's trainval photos.

    python benchmarks/learning_accuracy.py VOC2007 RUNS [VARIANT...]

The sample has 200 photos with the concept and 250 without, none of them among the background. A false alarm in the
latter is weighted to stand for all such photos. AP is taken over all recalls, at 4 pyramid levels to an octave
and without the extra one.
"""

import resource
import sys
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import levan
from levan.datasets.precision import match_boxes
from levan.datasets.reading import read_dataset
from levan.dpm.detection.postprocessing import PostProcessor
from levan.dpm.detection.scanning import Scanner
from levan.images.listing import list_images
from levan.images.loading import load_image
from levan.webly.recipe import Discovery, Pooling, Recipe, Training
from levan.webly.sources import Gathered, photos_in

DATA = Path(__file__).resolve().parents[2] / "shared/data"
INTERVAL = 4
PLAIN = Recipe(
    Discovery(tighten=False),
    Pooling(min_prominence=-99, rounds=0),
    Training(cut_above=99, own_negatives=0, levelling=0),
)
VARIANTS = {
    "default": Recipe(),
    "no-parts": Recipe(training=Training(parts=0)),
    "no-tightening": Recipe(Discovery(tighten=False), Pooling(tighten=False)),
    "no-pooling": Recipe(pooling=Pooling(rounds=0)),
    "no-pruning": Recipe(Discovery(min_precision=0), Pooling(min_prominence=-99)),
    "no-levelling": Recipe(training=Training(levelling=0)),
    "no-own-negatives": Recipe(training=Training(own_negatives=0)),
    "no-cutting": Recipe(training=Training(cut_above=99)),
    "no-additions": PLAIN,
    "one-dpm": replace(PLAIN, pooling=Pooling(min_prominence=-99, merge_at=2, rounds=0)),
}


def as_one_phrase(folder):
    photos = photos_in(folder)
    photos = [photos[index] for index in np.random.default_rng(0).permutation(len(photos))]
    return SimpleNamespace(
        phrases=lambda: [folder.name],
        thumbnails=lambda _, count: Gathered(photos[:count]),
        images=lambda *_: Gathered(photos),
    )


def sample(samples, concept):
    """Pairs of a photo and its weight."""
    photos = [each.only(concept) for each in samples]
    present, absent = ([each for each in photos if bool(len(each.boxes)) == wanted] for wanted in (True, False))
    weight = (len(absent) / 250) / (len(present) / 200)
    return [(each, 1) for each in present[:200]] + [(each, weight) for each in absent[:250]]


def average_precisions(model, photos):
    """With voting and without, from one scan."""
    # The extra octave would take three quarters of the time, so it is left out.
    components = [replace(each, bias=each.bias - [model.small_penalty, 0]) for each in model.components]
    model = replace(model, components=tuple(components), extra_octave=False, small_penalty=0)
    scanner, rows = Scanner([model]), {True: [], False: []}
    for photo, weight in photos:
        pixels = load_image(photo.image)
        placed = scanner.scan(pixels, INTERVAL, threshold=-1, limit=800)
        for voting, judged in rows.items():
            found, boxes = PostProcessor([replace(model, voting=voting)]).finish(
                placed, pixels.shape[1::-1], 0.5, True, INTERVAL
            )
            right, counted = match_boxes(boxes, photo.boxes, photo.difficult)
            judged += [(score, hit, weight) for score, hit in zip(found.scores[counted], right[counted], strict=True)]
    for judged in rows.values():
        _, hits, weights = np.array(sorted(judged, key=lambda row: -row[0])).T
        precision = np.maximum.accumulate((hits.cumsum() / weights.cumsum())[::-1])[::-1]
        yield 100 * precision @ hits / sum((~photo.difficult).sum() for photo, _ in photos)


def main(voc, runs, *names):
    background = {path.name for path in list_images(DATA / "background")}
    samples = [each for each in read_dataset(voc, "trainval") if Path(each.image).name not in background]
    samples = [samples[index] for index in np.random.default_rng(0).permutation(len(samples))]
    for name in names or VARIANTS:
        for concept in "car", "horse":
            folder, start = DATA / "phrases" / concept, time.process_time()
            detector = levan.learn(
                concept,
                images=as_one_phrase(folder) if name == "one-dpm" else folder,
                background=DATA / "background",
                out=Path(runs, concept),
                recipe=VARIANTS[name],
                n_jobs=1,
            )
            seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
            detector.save(Path(runs, f"{concept}-{name}.levan"))
            voted, plain = average_precisions(detector.models[0], sample(samples, concept))
            print(
                f"{name}, {concept}: AP {voted:.1f}, {plain:.1f} without voting; {len(detector.components)} components;"
                f" {seconds:.0f} s of CPU for the stages not saved yet; {peak:.2f} GB at most so far",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
