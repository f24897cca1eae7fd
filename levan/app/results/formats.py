"""The output formats, and the extensions that choose them."""

from enum import StrEnum
from pathlib import Path

from levan.errors import InputError


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    COCO = "coco"
    VOC = "voc"
    YOLO = "yolo"
    VOC_RESULTS = "voc-results"
    DATASET = "dataset"


# The formats that an extension allows; it chooses the first.
_BY_EXTENSION = {
    ".json": (Format.JSON, Format.COCO),
    ".csv": (Format.CSV,),
    ".xml": (Format.VOC,),
    ".yaml": (Format.DATASET,),
    ".yml": (Format.DATASET,),
}
_NOT_WRITTEN = {
    *(".tsv", ".xls", ".xlsx", ".ods", ".parquet", ".jsonl", ".html", ".pdf", ".npy", ".npz", ".zip"),
    *(".jpg", ".jpeg", ".png", ".webp", ".mp4"),
}


def choose_format(form: Format | None, out: Path | None) -> Format:
    """The format that was asked for, or else that of the extension. A name that promises another is refused."""
    suffix = out.suffix.lower() if out and not out.is_dir() else ""
    if suffix in _NOT_WRITTEN:
        raise InputError(
            f"cannot write detections to {out}: end its name in .json, .csv or .txt; --draw makes pictures"
        )
    allowed = _BY_EXTENSION.get(suffix)
    if form and allowed and form not in allowed:
        raise InputError(f"cannot write {form} to {out}: a {suffix} file holds {' or '.join(allowed)}")
    return form or (allowed[0] if allowed else Format.TABLE)
