"""Tells an annotation file's format from its first bytes, and whether levan wrote it."""

import re
from pathlib import Path

from levan.datasets.classes import YOLO_ROW
from levan.datasets.entries import COMMENT, reading
from levan.datasets.formats import lines, table

VOC, CVAT, DLIB, COCO, LABELME = "VOC", "CVAT", "dlib", "COCO", "LabelMe"
LABEL_STUDIO, CREATE_ML, YOLO, KITTI, DOTA = "Label Studio", "Create ML", "YOLO", "KITTI", "DOTA"
KERAS, CSV = "keras-yolo3", "CSV"
LEVAN_JSON, COCO_RESULTS, VOC_RESULTS = "levan's JSON", "COCO results", "VOC results"

SUFFIXES = ".xml", ".json", ".jsonl", ".ndjson", ".manifest", ".txt", ".csv", ".tsv", ".tfrecord", ".record"
VOC_RESULTS_NAME = re.compile(r"comp\d+(?:[-_].*)?_det_[^_]+_(.+)\.txt", re.IGNORECASE)
_START_BYTES = 1 << 16

# The first format whose keys all occur is a JSON file's. Those that levan does not read are here to be named.
_JSON_KEYS = (
    (COCO, "images", "file_name", "annotations"),
    (COCO, "images", "coco_url", "annotations"),
    (LABELME, "shapes", "imagePath"),
    (LABEL_STUDIO, "original_width"),
    (LABEL_STUDIO, "data", "annotations", "result"),
    (LABELME, "shapes", "points", "label"),
    (LEVAN_JSON, "image", "error", "detections"),
    (COCO_RESULTS, "image_id", "category_id", "bbox", "score"),
    ("VGG Image Annotator", "shape_attributes"),
    ("Supervisely", "classTitle"),
    ("VoTT", "asset", "regions"),
    ("Labelbox", "data_row"),
    ("Labelbox", "Labeled Data"),
    ("SageMaker Ground Truth", "source-ref"),
    ("Datumaro", "items", "categories"),
    ("BDD100K", "box2d"),
    ("FiftyOne", "bounding_box"),
    ("Hugging Face's metadata", "file_name", "objects"),
    ("Darwin", "item", "slots"),
    (CREATE_ML, "coordinates", "label", "image"),
    (CREATE_ML, "coordinates", "label", "imagefilename"),
    (CREATE_ML, "image", "verified", "annotations"),
)
_XML_ROOTS = {"annotation": VOC, "annotations": CVAT, "dataset": DLIB, "doc": "Colabeler", "sequence": "UA-DETRAC"}
_CSV_WORDS = {"region_shape_attributes": "VGG Image Annotator", "rectanglelabels": "Label Studio's CSV"}
_NUMBERS = r"(\s+-?[\d.]+(e[-+]?\d+)?)"
_TEXT_ROWS = {
    YOLO: YOLO_ROW,
    KITTI: re.compile(rf"[^\W\d][\w -]*?{_NUMBERS}{{14,15}}"),
    DOTA: re.compile(rf"({lines.DOTA_HEADING.pattern}).*|-?[\d.]+{_NUMBERS}{{7}}\s+[^\W\d].*"),
    "MOT or VisDrone": re.compile(r"-?\d+(,\s*-?[\d.]+){7,9},?"),
}
_OWN_XML = re.compile(rb"<annotation>\s*(<folder>.*?</folder>\s*)?<filename>.*</(difficult|occluded)>\s*<score>", re.S)
_OWN_DESCRIPTIONS = b'"Detections by levan"', b'"Model-labelled boxes that levan'
_OWN_HEADINGS = b"label,score,confidence,x1,y1,x2,y2,phrase"


def read_start(path: Path) -> bytes:
    """Enough of a file to recognise it, whatever its encoding. A file that cannot be opened gives nothing."""
    if path.name.lower().endswith(".json"):  # whose keys come in any order
        with reading(path) as data:
            return data.replace(b"\0", b"") if b"\0" in data[:4] else data
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (it is quicker)
            return file.read(_START_BYTES).replace(b"\0", b"")
    except OSError:
        return b""


def format_of(path: Path, start: bytes) -> str | None:
    """The name of the format, or None if the file is in none that levan knows of."""
    match path.suffix.lower():
        case ".xml":
            tag = re.search(rb"<(?:\w+:)?([A-Za-z][\w.-]*)", re.sub(rb"(?s)<!--.*?-->", b"", start))
            return _XML_ROOTS.get(tag[1].decode().lower()) if tag else None
        case ".txt":
            return _text_format(path, _text(start))
        case ".csv" | ".tsv":
            if table.has_boxes(text := _text(start)):
                return CSV
            return next((name for word, name in _CSV_WORDS.items() if word in text), None)
        case ".tfrecord" | ".record":
            return "TFRecord"
    return next((name for name, *keys in _JSON_KEYS if all(b'"%s"' % key.encode() in start for key in keys)), None)


def bears_own_marks(form: str, start: bytes) -> bool:
    """Whether a file is as `levan detect` or `levan learn` writes it. Labelling tools drop the marks or scores."""
    if form == VOC:
        return start.count(b"<score>") == start.count(b"<object>") > 0 and bool(_OWN_XML.match(start))
    if form == COCO:
        return any(mark in start for mark in _OWN_DESCRIPTIONS) and start.count(b'"score"') >= start.count(b'"bbox"')
    return form in (LEVAN_JSON, COCO_RESULTS, VOC_RESULTS) or (form == CSV and _OWN_HEADINGS in start[:200])


def _text(start: bytes) -> str:
    whole_lines = start if len(start) < _START_BYTES // 2 else start.rpartition(b"\n")[0] or start
    return whole_lines.removeprefix(b"\xff\xfe").decode("utf-8-sig", errors="replace")


def _text_format(path: Path, text: str) -> str | None:
    if VOC_RESULTS_NAME.fullmatch(path.name):
        return VOC_RESULTS
    if path.name.lower().startswith("wider_face"):
        return "WIDER FACE"
    first = next((line for line in map(str.strip, text.splitlines()) if line and not COMMENT.match(line)), "")
    named = next((name for name, row in _TEXT_ROWS.items() if row.fullmatch(first[:10_000].rstrip(" ."))), None)
    return named or (KERAS if lines.KERAS_BOX.search(text) else None)
