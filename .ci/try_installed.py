"""Uses an installed levan as a new user would, in an empty folder: the demo, the detectors and the codebook."""

import json
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from matplotlib.cbook import get_sample_data
from PIL import Image

import levan
from levan import _core

assert Path(levan.__file__).is_relative_to(sysconfig.get_path("platlib")), f"{levan.__file__} is not installed"
program = shutil.which("levan", path=sysconfig.get_path("scripts"))
portrait = str(get_sample_data("grace_hopper.jpg", asfileobj=False))

with tempfile.TemporaryDirectory() as folder:
    subprocess.run([program, "demo"], cwd=folder, check=True)
    printed = subprocess.check_output([program, "detect", "voc", portrait, "--format", "json"], cwd=folder)

detector = levan.load("voc")
found = detector.detect(portrait)
assert len(detector.labels) == 20 and found.labels[0] == "person", found
assert "person" in json.dumps(json.loads(printed)), printed
quick = detector.detect(portrait, fast=True)
assert quick.labels[0] == "person" and abs(quick.scores[0] - found.scores[0]) < 0.1, quick

sides = [Image.open(portrait).crop((left, top, left + 400, top + 300)) for top in (0, 300) for left in (0, 50, 100)]
classifier = levan.VisualConceptClassifier().fit([sides[i] for i in (0, 2, 3, 5)], ["head"] * 2 + ["coat"] * 2)
assert list(classifier.predict([sides[1], sides[4]])) == ["head", "coat"]
print(f"levan {levan.__version__} works on {_core.active_target()}: a person, with a score of {found.scores[0]:.4f}")
