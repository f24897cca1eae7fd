"""Annotations in each format, for 200x100 images. A box is a label and x1, y1, x2, y2."""

import json

import numpy as np
from PIL import Image

NAMES = ["race car", "no"]


def image():
    return Image.new("RGB", (200, 100))


def voc(name, boxes, extra=""):
    corners = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>"
    objects = [
        f"<object><name>{n}</name>{extra}{corners.format(a + 1, b + 1, c, d)}</object>" for n, a, b, c, d in boxes
    ]
    return f"<annotation><filename>{name}.jpg</filename>{''.join(objects)}</annotation>"


def yolo(boxes):
    rows = [(NAMES.index(n), (a + c) / 400, (b + d) / 200, (c - a) / 200, (d - b) / 100) for n, a, b, c, d in boxes]
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)


def coco(images):
    annotations = [
        {"image_id": index, "category_id": 7 + NAMES.index(n), "bbox": [a, b, c - a, d - b]}
        for index, boxes in enumerate(images.values())
        for n, a, b, c, d in boxes
    ]
    listed = [{"id": index, "file_name": f"{name}.jpg"} for index, name in enumerate(images)]
    categories = [{"id": index, "name": name} for index, name in enumerate(NAMES, 7)]
    return json.dumps({"images": listed, "annotations": annotations, "categories": categories})


def csv(images, heading="filename,xmin,ymin,xmax,ymax,class\n"):
    rows = [(name, *box[1:], box[0]) for name, boxes in images.items() for box in boxes or [[""] * 5]]
    return heading + "".join("{}.jpg,{},{},{},{},{}\n".format(*row) for row in rows)


def cvat(images):
    box = '<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>'
    items = [f'<image name="{n}.jpg">{"".join(box.format(*b) for b in boxes)}</image>' for n, boxes in images.items()]
    return f"<annotations>{''.join(items)}</annotations>"


def each(pattern, content, images):
    return {pattern.format(name): content(name, boxes) for name, boxes in images.items()}


def photos(pattern, images):
    return each(pattern, lambda *_: image(), images)


def labels(pattern, images):
    return each(pattern, lambda _, boxes: yolo(boxes), {name: boxes for name, boxes in images.items() if boxes})


def rows(samples):
    return [[(n, *np.round(box, 3)) for n, box in zip(s.labels, s.boxes.tolist(), strict=True)] for s in samples]
