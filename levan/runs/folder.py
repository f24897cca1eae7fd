"""The outputs in a run's folder, which may also hold the user's own files."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from levan.errors import InputError
from levan.files.outputs import MARKS, RECORD_NAME, PathLike, check_outputs, record_output

_WRITTEN_TOGETHER = 60  # seconds


def check_run_outputs(
    run: Path,
    outputs: Mapping[str, str],
    *,
    inputs: Iterable[PathLike | None] = (),
    overwrite: bool = False,
    is_run: bool = False,
) -> None:
    """Raises now unless each of the named files, with its kind, may be written in the folder `run`.

    A run is known by its stages. With `is_run`, the caller has recognised one whose stages may have been deleted.
    """
    paths = {run / name: kind for name, kind in outputs.items()}
    existing = {path: kind for path, kind in paths.items() if path.is_file()}
    stage_file = f"*/{'[0-9a-f]' * 32}.safetensors"
    is_run = is_run or any(run.glob(stage_file)) or any(run.glob(f"stages/{stage_file}"))
    if is_run:
        adopt_version_1(run, outputs)
    check_outputs(paths, inputs=inputs, overwrite=overwrite)
    is_run = is_run or any(kind not in MARKS for kind in existing.values())
    if existing and not is_run and not overwrite:  # a model that no run here has made
        raise InputError(
            f"{next(iter(existing))} exists and is not from a run: "
            "choose another folder, or pass --overwrite (overwrite=True)"
        )


def adopt_version_1(run: Path, outputs: Mapping[str, str]) -> None:
    """Enters the outputs of a run folder of version 1, which kept no record, as levan's own.

    A run wrote its report last, so a file that is much newer has been edited since, and is left out.
    """
    if (run / RECORD_NAME).exists():
        return
    times = {name: (run / name).stat().st_mtime for name in outputs if (run / name).is_file()}
    for name, time in times.items():
        if time <= times.get("report.html", time) + _WRITTEN_TOGETHER:
            record_output(run / name, outputs[name])
