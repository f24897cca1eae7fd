"""Reading images and data sets, each beside the least that the work needs: decoding, or parsing and reading headers."""

import csv
import json
import os
from functools import partial
from xml.etree import ElementTree

import pytest
from PIL import Image

import levan
from levan.images.loading import load_image

BOXES = 7  # an image, as in COCO


def decode(path):
    with Image.open(path) as image:
        image.load()


def test_small_photos(measure, paths):
    jpegs = [path for path in paths if path.suffix == ".jpg"]
    assert measure("load a 500x375 JPEG", "levan", load_image, jpegs, {"decoding": decode})[0].shape == (375, 500, 3)


@pytest.mark.parametrize("name", ["upright", "on its side"])
def test_camera_photos(measure, camera_photos, name):
    inputs = [camera_photos / f"{name}.jpg"]
    assert measure(f"load 12 megapixels, {name}", "levan", load_image, inputs, {"decoding": decode})[0].size == 36e6


def test_camera_photos_for_learning(measure, camera_photos):
    shrunk, inputs = partial(load_image, max_side=500), [camera_photos / "upright.jpg"]
    assert measure("load 12 megapixels at 500", "levan", shrunk, inputs, {"decoding": decode})[0].shape == (375, 500, 3)


def write_dataset(folder, form, count, photo):
    names = [f"{index:06}" for index in range(count)]
    for name in names:
        (folder / f"{name}.jpg").symlink_to(photo)
    lefts = range(48, 48 + 10 * BOXES, 10)
    if form == "voc":
        corners = "<xmin>{}</xmin><ymin>24</ymin><xmax>195</xmax><ymax>371</ymax>"
        one = f"<object><name>car</name><difficult>0</difficult><bndbox>{corners}</bndbox></object>"
        objects = "".join(map(one.format, lefts))
        for name in names:
            head = f"<filename>{name}.jpg</filename><size><width>500</width><height>375</height></size>"
            (folder / f"{name}.xml").write_text(f"<annotation>{head}{objects}</annotation>")
    elif form == "yolo":
        for name in names:
            (folder / f"{name}.txt").write_text("".join(f"0 {left / 500} 0.5 0.125 0.75\n" for left in lefts))
    elif form == "csv":
        rows = "".join(f"{name}.jpg,car,{left},24.5,195,371\n" for name in names for left in lefts)
        (folder / "boxes.csv").write_text(f"filename,label,xmin,ymin,xmax,ymax\n{rows}")
    else:
        images = [{"id": i, "file_name": f"{name}.jpg", "width": 500, "height": 375} for i, name in enumerate(names)]
        boxes = [
            {"image_id": i, "category_id": 1, "bbox": [left, 24.5, 147, 300], "iscrowd": 0}
            for i in range(count)
            for left in lefts
        ]
        document = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "car"}]}
        (folder / "boxes.json").write_text(json.dumps(document))


def parse_and_read_headers(folder):
    parsers = {"xml": ElementTree.parse, "json": json.load, "csv": lambda file: list(csv.reader(file))}
    for entry in os.scandir(folder):
        suffix = entry.name.rpartition(".")[2]
        with Image.open(entry.path) if suffix == "jpg" else open(entry.path) as file:  # noqa: PTH123
            if suffix != "jpg":
                parsers.get(suffix, list)(file)


@pytest.mark.parametrize("count", [20, 5000])
@pytest.mark.parametrize("form", ["voc", "coco", "yolo", "csv"])
def test_data_sets(measure, paths, tmp_path, form, count):
    write_dataset(tmp_path, form, count, paths[1])
    least = {"parsing": parse_and_read_headers}
    (samples,) = measure(f"read {form}, {count} images", "levan", levan.read_dataset, [tmp_path], least)
    assert sum(len(sample.boxes) for sample in samples) == BOXES * count
