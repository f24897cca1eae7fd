"""The CPU time of each stage of a run, beside the part of it that scans, solves and decodes.

    python benchmarks/learning_stages.py PHRASES BACKGROUND [NEW_RUN_FOLDER]

It then times the same call once more, which only resumes.
"""

import resource
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from PIL import ImageFile

import levan
from levan import learning
from levan.dpm.detection.scanning import Scanner
from levan.dpm.training import latent
from levan.webly import pruning
from levan.webly.run.pipeline import Pipeline

SPENT = Counter()
KERNELS = [(Scanner, "scan"), (latent, "solve"), (pruning, "solve"), (ImageFile.ImageFile, "load")]
STAGES = [(Pipeline, name) for name in ("__init__", "prune", "group", "collect", "locate", "train")]


def clock(owner, name, is_stage):
    """Times each call."""
    function = getattr(owner, name)

    def timed(*arguments, **keywords):
        before, started = SPENT.copy(), time.process_time()
        result = function(*arguments, **keywords)
        seconds = time.process_time() - started
        if is_stage:
            print(f"{name:14}{seconds:7.2f} s", *(f"{key} {value:.2f}" for key, value in (SPENT - before).items()))
        else:
            SPENT[name] += seconds
        return result

    setattr(owner, name, timed)


def main(phrases, background, out=None):
    for place in KERNELS + STAGES:
        clock(*place, is_stage=place in STAGES)
    clock(learning, "report_page", is_stage=True)
    clock(learning, "learn", is_stage=True)
    with tempfile.TemporaryDirectory() as scratch:
        options = {"images": phrases, "background": background, "out": out or scratch, "n_jobs": 1}
        detector = learning.learn(Path(phrases).name, **options)
        superngrams = levan.read_run(options["out"]).superngrams
        images = sum(row.n_training + row.n_validation for row in superngrams)
        print(f"{len(superngrams)} superngrams, {images} images, {len(detector.components)} components")
        print(f"levan {levan.__version__}, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")
        learning.learn(Path(phrases).name, **options)


if __name__ == "__main__":
    main(*sys.argv[1:])
