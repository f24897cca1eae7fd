"""The outputs in a run's folder, which may also hold the user's own files."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from levan.errors import InputError
from levan.files.outputs import MARKS, RECORD_NAME, PathLike, check_outputs, record_output


def check_run_outputs(
    run: Path, outputs: Mapping[str, str], *, inputs: Iterable[PathLike | None] = (), overwrite: bool = False
) -> None:
    """Raises now unless each of the named files, with its kind, may be written in the folder `run`."""
    paths = {run / name: kind for name, kind in outputs.items()}
    existing = {path: kind for path, kind in paths.items() if path.is_file()}
    stage_file = f"*/{'[0-9a-f]' * 32}.safetensors"
    has_stages = any(run.glob(stage_file)) or any(run.glob(f"stages/{stage_file}"))
    if has_stages and not (run / RECORD_NAME).exists():  # a run folder of version 1 kept no record
        for path, kind in existing.items():
            record_output(path, kind)
    check_outputs(paths, inputs=inputs, overwrite=overwrite)
    is_run = has_stages or any(kind not in MARKS for kind in existing.values())
    if existing and not is_run and not overwrite:  # a model that no run here has made
        raise InputError(
            f"{next(iter(existing))} exists and is not from a run: "
            "choose another folder, or pass --overwrite (overwrite=True)"
        )
