"""The accuracy of learning with no boxes on deep features, and what its steps contribute.

    python benchmarks/learning_deep.py DATA PHOTOS SPLIT RUNS VARIANT [CONCEPT...]

DATA has `phrases/CONCEPT`, `with/CLASS`, `without/CLASS` and `voc-trainval`. AP is 11-point, on that split of the data
set PHOTOS. Each variant's runs go in a folder of their own below RUNS.
"""

import resource
import shutil
import sys
import time
from pathlib import Path

import levan
from levan.images.listing import list_images
from levan.webly.recipe import Cosegmentation, Recipe

CONCEPTS = "car", "horse", "dog", "boat", "bus", "chair", "cow", "pottedplant"
STEPS = {
    "no-collages": Cosegmentation(collages=0),
    "no-pixel-mosaics": Cosegmentation(pixel_mosaics=0),
    "no-token-mosaics": Cosegmentation(token_mosaics=0),
    "no-scene-prior": Cosegmentation(scene_prior=False),
    "no-splitting": Cosegmentation(split=False),
    "with-people": Cosegmentation(without_people=False),
}
INDOORS = {"person", "chair", "sofa", "diningtable", "tvmonitor", "bottle", "pottedplant"}


def indoor_background(data, concept):
    """The background's photos that show no animal and no vehicle."""
    names = {path.name for path in list_images(data / "without" / concept)}
    photos = levan.read_dataset(data / "voc-trainval", "train")
    return [each.image for each in photos if set(each.labels) <= INDOORS and Path(each.image).name in names]


def ten_boxed(data, concept):
    photos = (each.only(concept) for each in levan.read_dataset(data / "voc-trainval", "train"))
    return [each for each in photos if not each.difficult.all()][:10]


def arguments(data, concept, variant):
    usual = {"images": data / "phrases" / concept, "background": data / "without" / concept}
    if variant in STEPS:
        return usual | {"recipe": Recipe(cosegmentation=STEPS[variant])}
    changes = {
        "default": dict,
        "no-background": lambda: {"background": None},
        "contaminated": lambda: {
            "background": list_images(usual["background"])[:475] + list_images(data / "with" / concept)[:25]
        },
        "narrow": lambda: {"background": indoor_background(data, concept)},
        "own-photos": lambda: {"images": data / "with" / concept},
        "ten-boxed": lambda: {"boxes": ten_boxed(data, concept)},
    }
    return usual | changes[variant]()


def learned(data, runs, variant, concept):
    """The detector's file. A variant starts from the default run's stages, and a finished run is not repeated."""
    out, default_stages = runs / variant / concept, runs / "default" / concept / "stages"
    if not (out / f"{concept}.levan").exists():
        if variant != "default" and default_stages.exists():
            shutil.copytree(default_stages, out / "stages", dirs_exist_ok=True)
        start = time.process_time()
        levan.learn(concept, **arguments(data, concept, variant), out=out, features="deep", n_jobs=1)
        seconds, megabytes = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        print(f"{variant}, {concept}: {seconds:.0f} core-seconds; {megabytes} MB at most so far", flush=True)
    return out / f"{concept}.levan"


def main(data, photos, split, runs, variant, *concepts):
    files = [learned(Path(data), Path(runs), variant, concept) for concept in concepts or CONCEPTS]
    result = levan.evaluate(levan.Detector(levan.load(files).models, cached=True), photos, split, n_jobs=1)
    each = (f"{label} {100 * own.ap:.1f}" for label, own in result.labels.items())
    print(f"{variant}: mean AP {100 * result.ap:.1f};", ", ".join(each))


if __name__ == "__main__":
    main(*sys.argv[1:])
