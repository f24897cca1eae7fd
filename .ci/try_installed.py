"""Uses an installed levan as a new user would, in an empty folder: the demo, then the bundled detectors."""

import json
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from matplotlib.cbook import get_sample_data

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
print(f"levan {levan.__version__} works on {_core.active_target()}: a person, with a score of {found.scores[0]:.4f}")
