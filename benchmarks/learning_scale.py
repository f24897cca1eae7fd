"""How learning's time and memory grow, with the classes of Caltech-101 standing in for phrases.

    python benchmarks/learning_scale.py prune 101_ObjectCategories SCRATCH 5000 [JOBS]
    python benchmarks/learning_scale.py learn 101_ObjectCategories SCRATCH 30 [JOBS]

`prune` times stages 1 and 2 on phrases of 64 thumbnails on disk, each drawn from 128 random crops of one class.
`learn` times a whole run on classes of 40 images, with 100 background photos. CPU time and memory are those of this
process, so they cover everything only with one job, the default.
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

import levan
from levan.images.listing import list_images
from levan.images.loading import load_image
from levan.runs.store import Store
from levan.webly.hog.stages import HogStages
from levan.webly.recipe import Recipe
from levan.webly.run.pipeline import Pipeline
from levan.webly.sources import FolderSource, photos_in
from levan.webly.stages import Context

BACKGROUND = Path(__file__).resolve().parents[2] / "shared/data/background"


def make_thumbnails(classes, scratch, count, rng):
    for folder in classes:
        (scratch / "crops" / folder.name).mkdir(parents=True)
        photos = [Image.fromarray(load_image(path)) for path in list_images(folder)[:128]]
        for index in range(128):
            photo = photos[index % len(photos)]
            crop = photo.crop(((rng.uniform(0, 0.12, 4) + np.array([0, 0, 0.88, 0.88])) * (photo.size * 2)).tolist())
            crop.thumbnail((120, 120))
            crop.save(scratch / "crops" / folder.name / f"{index}.jpg")
    for phrase in range(count):
        name = classes[phrase % len(classes)].name
        link(
            rng.choice(list_images(scratch / "crops" / name), 64, replace=False), scratch / "images" / f"{name}{phrase}"
        )


def link(paths, folder):
    folder.mkdir(parents=True)
    for path in paths:
        (folder / path.name).symlink_to(path.resolve())


def main(job, caltech, scratch, count, jobs=1):
    scratch, count, jobs, rng = Path(scratch), int(count), int(jobs), np.random.default_rng(0)
    classes = [path for path in sorted(Path(caltech).iterdir()) if not path.name.startswith(("Faces", "BACKGROUND"))]
    if job == "prune":
        make_thumbnails(classes[:count], scratch, count, rng)
    else:
        for folder in [folder for folder in classes if len(list_images(folder)) >= 40][:count]:
            link(list_images(folder)[:40], scratch / "images" / folder.name)

    wall, cpu = time.perf_counter(), time.process_time()

    def report(what):
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"{what}: {time.perf_counter() - wall:.0f} s, {time.process_time() - cpu:.0f} s of CPU, {peak:.2f} GB")

    if job == "prune":
        context = Context("thing", Store(scratch / "run"), photos_in(BACKGROUND), Recipe(), 0, jobs)
        pipeline = Pipeline(FolderSource(scratch / "images", "thing"), context, HogStages)
        scores = pipeline.prune()
        report(f"{len(scores)} of {count} phrases pass")
        report(f"and form {len(pipeline.group(scores, 250).superngrams)} superngrams")
    else:
        background = list_images(BACKGROUND)[:100]
        detector = levan.learn(
            "thing", images=scratch / "images", background=background, out=scratch / "run", n_jobs=jobs
        )
        report(f"{count} phrases give {len(detector.components)} components")


if __name__ == "__main__":
    main(*sys.argv[1:])
