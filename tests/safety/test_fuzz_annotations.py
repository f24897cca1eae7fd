"""A damaged data set is refused in one line, or else it gives samples."""

import json
import shutil

import numpy as np
import pytest
import yaml
from hypothesis import given
from PIL import Image

import levan

from .damage import attempt, damage_bytes, damage_tree, generators, pick

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

VOC = """<?xml version="1.0" encoding="utf-8"?><annotation><filename>a.png</filename>
<size><width>40</width><height>30</height></size>
<object><name>cat</name><difficult>0</difficult><actions><jumping>1</jumping></actions>
<bndbox><xmin>2</xmin><ymin>3</ymin><xmax>20</xmax><ymax>25</ymax></bndbox></object></annotation>"""
CVAT = """<annotations><image name="a.png" subset="train">
<box label="cat" xtl="1" ytl="2" xbr="20" ybr="25" rotation="10"/>
<polygon label="cat" points="1,2;9,4;5,8"/></image></annotations>"""
COCO = {
    "images": [{"id": 1, "file_name": "a.png", "width": 40, "height": 30}, {"id": 2, "file_name": "b.png"}],
    "categories": [{"id": 7, "name": "cat"}],
    "annotations": [{"image_id": 1, "category_id": 7, "bbox": [1, 2, 19, 23], "iscrowd": 0}],
}
YOLO = {"path": ".", "train": "images", "val": ["val.txt"], "names": {0: "cat", 1: "dog"}}
YOLO_FILES = {"labels/a.txt": "0 0.5 0.5 0.25 0.25\n1 0.1 0.1 0.9 0.1 0.5 0.8\n", "val.txt": "images/b.png\n"}
LABELME = {
    "imagePath": "a.png",
    "imageWidth": 40,
    "imageHeight": 30,
    "shapes": [{"label": "cat", "points": [[1, 2], [20, 25]], "shape_type": "circle", "group_id": 1, "flags": {}}],
}
REGION = {"x": 5, "y": 5, "width": 50, "height": 50, "rotation": 30, "rectanglelabels": ["cat"]}
RESULT = {"id": "x", "original_width": 40, "original_height": 30, "value": REGION}
LABEL_STUDIO = [{"id": 1, "data": {"image": "/data/upload/1/a.png"}, "annotations": [{"result": [RESULT]}]}]
CREATE_ML = [{"image": "a.png", "annotations": [{"label": "cat", "coordinates": REGION}]}]
DLIB = """<dataset><images><image file="a.png" width="80" height="60">
<box top="1" left="2" width="9" height="9"><label>cat</label></box></image></images></dataset>"""
DATA_SETS = {
    "labelme": {"a.json": json.dumps(LABELME)},
    "label studio": {"tasks.json": json.dumps(LABEL_STUDIO)},
    "create ml": {"boxes.json": json.dumps(CREATE_ML)},
    "dlib": {"boxes.xml": DLIB},
    "kitti": {"label_2/a.txt": "cat 0.00 0 -1.5 1.00 2.00 20.00 25.00 1.6 1.7 4.1 1.0 1.5 20.0 -1.5\n"},
    "keras": {"_annotations.txt": "a.png 1,2,20,25,0\nb.png\n", "_classes.txt": "cat\n"},
    "voc": {"Annotations/a.xml": VOC, "ImageSets/Main/train.txt": "a\n"},
    "cvat": {"annotations.xml": CVAT},
    "coco": {"instances_train.json": json.dumps(COCO)},
    "yolo": {"data.yaml": yaml.dump(YOLO), **YOLO_FILES},
    "darknet": {"classes.txt": "cat\ndog\n", "train.txt": "images/a.png\n", **YOLO_FILES},
    "csv": {"boxes.csv": 'filename,label,xmin,ymin,xmax,ymax,split\na.png,"cat",1,2,20,25,train\nb.png,,,,,,val\n'},
    "spreadsheet": {"boxes.csv": "My boxes\r\nImage;Class;cx;cy;w;h\r\na.png;cat;10,5;12;8;1 000\r\n"},
    "headless": {"boxes.csv": "images/a.png,1,2,20,25,cat\nimages/b.png,,,,,\n"},
}
TREES = {"coco": (COCO, json.dumps), "yolo": (YOLO, yaml.dump)}
TREES |= {
    "labelme": (LABELME, json.dumps),
    "label studio": (LABEL_STUDIO, json.dumps),
    "create ml": (CREATE_ML, json.dumps),
}


@pytest.fixture(scope="module")
def lay_out(tmp_path_factory):
    photo = tmp_path_factory.mktemp("data") / "photo.png"
    Image.new("RGB", (40, 30)).save(photo)

    def lay_out(files):
        shutil.rmtree(root := photo.with_name("set"), ignore_errors=True)
        for name, data in (dict.fromkeys(["images/a.png", "images/b.png"], photo.read_bytes()) | files).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return root

    return lay_out


def check(rng, root, name):
    path, split = pick(rng, [root, root, root / name]), pick(rng, [None, None, "train"])
    for sample in attempt(levan.read_dataset, path, split, actions=rng.random() < 0.1) or ():
        assert sample.boxes.dtype == np.float32 and sample.boxes.shape == (len(sample.labels), 4)
        assert sample.image.is_file()


@pytest.mark.parametrize("form", DATA_SETS)
def test_undamaged_data_sets_are_read(lay_out, form):
    assert levan.read_dataset(lay_out(DATA_SETS[form]))[0].labels[0] == "cat"


@pytest.mark.parametrize("form", DATA_SETS)
@given(generators)
def test_bytes(lay_out, form, rng):
    name, text = pick(rng, list(DATA_SETS[form].items()))
    check(rng, lay_out(DATA_SETS[form] | {name: damage_bytes(rng, text.encode())}), name)


@pytest.mark.parametrize("form", TREES)
@given(generators)
def test_values(lay_out, form, rng):
    (tree, write), name = TREES[form], next(iter(DATA_SETS[form]))
    check(rng, lay_out(DATA_SETS[form] | {name: write(damage_tree(rng, tree))}), name)
