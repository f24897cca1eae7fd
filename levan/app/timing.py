"""Times a detector, and the user's own voc-release5 on the same pixels."""

import shutil
import subprocess
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from levan.arrays import Bytes, Floats
from levan.dpm.detection.detector import Detector
from levan.errors import InputError, LevanError
from levan.images.loading import load_image
from levan.runs.progress import track

_DRIVER = Path(__file__).with_name("levan_reference.m")
_PROGRAMS = {
    "octave-cli": ["--quiet", "--no-history", "--eval"],
    "octave": ["--quiet", "--no-history", "--no-window-system", "--eval"],
    "matlab": ["-batch"],
}


@dataclass(frozen=True)
class Timing:
    """The least seconds that an image took, on the clock and summed over threads; and its unsuppressed scores."""

    wall: float
    cpu: float
    scores: Floats


def time_levan(
    detector: Detector, image: Bytes, threshold: float, repeats: int, fast: bool, n_jobs: int | None
) -> Timing:
    scores = detector.detect(
        image, threshold=threshold, overlap=None, predict_boxes=False, fast=fast, n_jobs=n_jobs
    ).scores
    runs = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        detector.detect(image, threshold=threshold, fast=fast, n_jobs=n_jobs)
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return Timing(min(run[0] for run in runs), min(run[1] for run in runs), scores)


def score_difference(ours: Floats, theirs: Floats, threshold: float) -> float:
    """The largest gap between scores of equal rank. A score that one side lacks is compared with the threshold."""
    length = max(len(ours), len(theirs))
    first, second = (np.sort(np.r_[scores, np.full(length - len(scores), threshold)]) for scores in (ours, theirs))
    return float(np.abs(first - second).max(initial=0))


class Reference:
    """A working copy of voc-release5, and the program that its MEX files were compiled for."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        if not (self.folder / "gdetect" / "imgdetect.m").is_file():
            raise InputError(f"{folder} is not a copy of voc-release5: it has no gdetect/imgdetect.m")
        built = {path.suffix for path in self.folder.rglob("features.mex*")}
        if not built:
            raise InputError(f"the voc-release5 in {folder} has not been compiled: it has no features.mex")
        wanted = [name for name in _PROGRAMS if (built - {".mex"} if name == "matlab" else ".mex" in built)]
        self.program = next(filter(shutil.which, wanted), "")
        if not self.program:
            raise InputError(f"the voc-release5 in {folder} needs {wanted[-1]}, which is not on the PATH")

    def find_model(self, name: str) -> Path:
        """The .mat file that `name` is, or else the copy's own model of that class."""
        if Path(name).suffix.lower() == ".mat":
            return Path(name).resolve()
        for folder in ("VOC2007", "INRIA", "VOC2010"):
            if (path := self.folder / folder / f"{name}_final.mat").is_file():
                return path
        raise InputError(f"voc-release5 cannot run {name}: give a .mat file, or a class such as horse that it ships")

    def time(self, model: Path, images: Sequence[Path], threshold: float, repeats: int) -> list[Timing]:
        from scipy.io import loadmat, savemat

        with TemporaryDirectory() as name:
            work = Path(name)
            shutil.copy(_DRIVER, work)
            # Pixels and paths travel as data, so no decoder differs and no name is ever read as code.
            for index, image in enumerate(images, 1):
                savemat(work / f"{index}.mat", {"image": load_image(image)})
            job = {"count": float(len(images)), "repeats": float(repeats), "threshold": threshold}
            savemat(work / "job.mat", job | {"folder": str(self.folder), "model": str(model)})
            self._run(work, len(images))
            result = loadmat(work / "result.mat")
        rows = zip(result["wall"][0], result["cpu"][0], result["scores"][0], strict=True)
        return [Timing(wall, cpu, scores.ravel()) for wall, cpu, scores in rows]

    def _run(self, work: Path, count: int) -> None:
        messages = []

        def finished_images(lines: Iterable[str]) -> Iterable[str]:
            for line in map(str.strip, lines):
                if line == "levan: done":
                    yield line
                elif line:
                    messages.append(line)

        command = [self.program, *_PROGRAMS[self.program], _DRIVER.stem]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, cwd=work, text=True, errors="replace", **pipes) as process:  # type: ignore[call-overload]
            try:
                list(track(finished_images(process.stdout), "Running voc-release5", count))
            except BaseException:
                process.kill()
                raise
        if not (work / "result.mat").exists():
            cause = next((line for line in messages if line.lower().startswith("error")), " ".join(messages[-3:]))
            raise LevanError(f"voc-release5 failed under {self.program}: {cause or f'status {process.returncode}'}")
