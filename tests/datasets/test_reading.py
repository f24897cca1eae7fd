"""One small data set, laid out as each tool exports it. Both splits reuse the same image names."""

import pytest
from exports import NAMES, coco, csv, cvat, each, image, labels, photos, rows, voc
from PIL import Image

from levan.datasets.reading import read_dataset
from levan.datasets.samples import Sample
from levan.errors import InputError
from levan.images.loading import load_image

TRUTH = {
    "train": {"a 1": [("race car", 10, 20, 110, 70), ("no", 0, 0, 200, 100)], "b.2": []},
    "val": {"a 1": [("no", 50, 10, 70, 90)]},
}
ROBOFLOW = {"train": "train", "val": "valid"}
LAYOUTS = {
    "roboflow voc": lambda s, i: photos(f"{ROBOFLOW[s]}/{{}}.jpg", i) | each(f"{ROBOFLOW[s]}/{{}}.xml", voc, i),
    "roboflow coco": lambda s, i: (
        photos(f"{ROBOFLOW[s]}/{{}}.jpg", i) | {f"{ROBOFLOW[s]}/_annotations.coco.json": coco(i)}
    ),
    "roboflow csv": lambda s, i: photos(f"{ROBOFLOW[s]}/{{}}.jpg", i) | {f"{ROBOFLOW[s]}/_annotations.csv": csv(i)},
    "roboflow retinanet": lambda s, i: photos(f"{s}/{{}}.jpg", i) | {f"{s}/_annotations.csv": csv(i, "")},
    "roboflow darknet": lambda s, i: (
        photos(f"{s}/{{}}.jpg", i) | labels(f"{s}/{{}}.txt", i) | {f"{s}/_darknet.labels": "\n".join(NAMES)}
    ),
    "roboflow yolo": lambda s, i: (
        photos(f"{ROBOFLOW[s]}/images/{{}}.jpg", i)
        | labels(f"{ROBOFLOW[s]}/labels/{{}}.txt", i)
        | {"data.yaml": "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames: ['race car', 'no']"}
        | {"README.roboflow.txt": "Exported"}
    ),
    "ultralytics": lambda s, i: (
        photos(f"images/{s}/{{}}.JPG", i)
        | labels(f"labels/{s}/{{}}.txt", i)
        | {"cars.yaml": "path: ../x\ntrain: images/train\nval: images/val\ntest:\nnames:\n  0: race car\n  1: no"}
    ),
    "cvat ultralytics": lambda s, i: (
        photos(f"images/{s}/{{}}.jpg", i)
        | labels(f"labels/{s}/{{}}.txt", i)
        | {f"{s}.txt": "".join(f"data/images/{s}/{name}.jpg\n" for name in i)}
        | {"data.yaml": "path: .\nTrain: train.txt\nValidation: val.txt\nnames: {0: race car, 1: 'no'}"}
    ),
    "cvat yolo": lambda s, i: (
        photos(f"obj_{ROBOFLOW[s]}_data/{{}}.jpg", i)
        | labels(f"obj_{ROBOFLOW[s]}_data/{{}}.txt", i)
        | {f"{ROBOFLOW[s]}.txt": "".join(f"data/obj_{ROBOFLOW[s]}_data/{name}.jpg\r\n" for name in i)}
        | {"obj.names": "\n".join(NAMES), "obj.data": "classes = 2"}
    ),
    "cvat coco": lambda s, i: (
        photos(f"images/{s.title()}/{{}}.jpg", i) | {f"annotations/instances_{s.title()}.json": coco(i)}
    ),
    "cvat xml": lambda s, i: photos(f"images/{s}/{{}}.jpg", i) | {f"{s}.xml": cvat(i)},
    "cvat voc": lambda s, i: (
        photos(f"JPEGImages/{s[0]}/{{}}.jpg", i)
        | each(f"Annotations/{s[0]}/{{}}.xml", voc, i)
        | {f"ImageSets/{task}/{s}.txt": "".join(f"{s[0]}/{name}\n" for name in i) for task in ("Main", "Action")}
    ),
    "coco": lambda s, i: (
        photos(f"{s}2017/{{}}.jpg", i)
        | {f"annotations/instances_{s}2017.json": coco(i), f"annotations/captions_{s}2017.json": coco({"x": []})}
    ),
    "voc kit": lambda s, i: (
        photos(f"VOC2007/JPEGImages/{s}{{}}.jpg", i)
        | photos(f"VOC2007/SegmentationClass/{s}{{}}.png", i)
        | each(f"VOC2007/Annotations/{s}{{}}.xml", voc, i)
        | {f"VOC2007/ImageSets/Main/{s}.txt": "".join(f"{s}{name}\n" for name in i)}
        | {f"VOC2007/ImageSets/Main/train_{s}.txt": "x -1"}
    ),
}
FLAT = {
    "labelImg voc": lambda i: photos("{}.jpg", i) | each("{}.xml", voc, i),
    "labelImg voc, renamed": lambda i: photos("pics/{}.png", i) | each("xml/{}.xml", lambda _, b: voc("old", b), i),
    "labelImg yolo": lambda i: photos("{}.jpg", i) | labels("{}.txt", i) | {"classes.txt": "\n".join(NAMES)},
    "coco": lambda i: photos("images/{}.jpg", i) | {"result.json": coco(i), "notes.json": "[]"},
    "csv": lambda i: photos("photos/{}.jpg", i) | {"boxes.csv": csv(i), "log.csv": "epoch,loss\n1,2"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_divided_layouts(write, layout):
    for split, images in TRUTH.items():
        root = write(LAYOUTS[layout](split, images))
    train, val = read_dataset(root, purpose="train"), read_dataset(root, purpose="evaluate")
    assert rows(train) == rows(read_dataset(root, "Train")) == list(TRUTH["train"].values())
    assert rows(val) == rows(read_dataset(root, "valid")) == list(TRUTH["val"].values())
    assert len({sample.image for sample in train + val}) == 3
    assert len(read_dataset(root)) == len(read_dataset(root, "trainval")) == 3
    with pytest.raises(InputError, match="no split 'test': it has train, val"):
        read_dataset(root, "test")


@pytest.mark.parametrize("layout", FLAT)
def test_flat_layouts(write, layout):
    root = write(FLAT[layout](TRUTH["train"]))
    assert rows(read_dataset(root, purpose="evaluate")) == list(TRUTH["train"].values())


@pytest.mark.parametrize(
    ("layout", "path"),
    [
        ("coco", "annotations/instances_train2017.json"),
        ("ultralytics", "cars.yaml"),
        ("roboflow csv", "train/_annotations.csv"),
        ("roboflow voc", "train"),
        ("roboflow yolo", "train"),
    ],
)
def test_a_file_or_one_splits_folder_may_be_named(write, layout, path):
    for split, images in TRUTH.items():
        root = write(LAYOUTS[layout](split, images))
    assert rows(read_dataset(root / path, "train")) == list(TRUTH["train"].values())


def test_by_default_nothing_trained_on_is_evaluated(write):
    lists = {"train": "a 1", "val": "b.2", "trainval": "a 1\nb.2"}
    files = {f"ImageSets/Main/{split}.txt": text for split, text in lists.items()}
    root = write(files | photos("JPEGImages/{}.jpg", TRUTH["train"]) | each("Annotations/{}.xml", voc, TRUTH["train"]))
    assert len(read_dataset(root, purpose="train")) == 2
    with pytest.raises(InputError, match="no test split"):
        read_dataset(root, purpose="evaluate")


def test_actions_become_labels_of_the_persons_box(write):
    flags = "<difficult>1</difficult><actions><jumping>0</jumping><ridinghorse>1</ridinghorse></actions>"
    person = [("person", 1, 2, 30, 40)]
    files = {"Annotations/a.xml": voc("a", person, flags), "Annotations/b.xml": voc("b", person)}
    files |= {
        "ImageSets/Action/val.txt": "a",
        "ImageSets/Action/jumping_val.txt": "a 1 -1",
        "ImageSets/Main/val.txt": "b",
    }
    root = write(files | {"JPEGImages/a.jpg": image(), "JPEGImages/b.jpg": image()})
    [sample] = read_dataset(root, "val", actions=True)
    assert rows([sample.only("Riding horse")]) == [[("Riding horse", 1, 2, 30, 40)]]
    assert sample.labels == ("person", "ridinghorse") and sample.difficult.all()
    assert read_dataset(root, "val")[0].image.name == "b.jpg"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffMy boxes\r\n\r\nImage; Label ;X min;Y min;X max;Y max;\r\nA.JPG; car ;10,5;20;110;70;\r\n;;;;;;\r\n",
        "filename,width,height,class,xmin,ymin,xmax,ymax\nC:\\photos\\a.jpg,200,100,car,10.5,20,110,70",
        "image\tx\ty\tw\th\tlabel\na\t10.5\t20\t99.5\t50\tcar",
        "file,x_center,y_center,width,height,class\na.jpg,0.30125,0.45,0.4975,0.5,car",
    ],
)
def test_tables_as_people_save_them(write, text):
    assert rows(read_dataset(write({"a.jpg": image(), "boxes.csv": text}))) == [[("car", 10.5, 20, 110, 70)]]


@pytest.mark.parametrize("cells", ["0,5;2;1.250;1.400,5", "0.5;2;1,250;1,400.5", "0,5;2;1\u00a0250;1'400,5"])
def test_other_cells_tell_thousands_from_decimals(write, cells):
    root = write({"a.jpg": image(), "boxes.csv": f"image;x1;y1;x2;y2\na.jpg;{cells}"})
    assert rows(read_dataset(root)) == [[("object", 0.5, 2, 1250, 1400.5)]]


def test_a_split_column_is_obeyed(write):
    text = "image,x1,y1,x2,y2,split\na.jpg,1,2,30,40,train\nb.jpg,5,6,70,80,test"
    root = write({"a.jpg": image(), "b.jpg": image(), "boxes.csv": text})
    assert rows(read_dataset(root, purpose="train")) == [[("object", 1, 2, 30, 40)]]


def test_yolo_outlines_give_their_bounds(write):
    root = write({"a.jpg": image(), "a.txt": "3 0.1 0.5 0.5 0.2 0.3 0.9"})
    assert rows(read_dataset(root)) == [[("3", 20, 20, 100, 90)]]


@pytest.mark.parametrize("orientation", [1, 5, 6, 7, 8])
def test_boxes_follow_an_image_that_was_annotated_larger_or_on_its_side(write, orientation):
    size = "<size><width>400</width><height>200</height></size>"
    root = write({"a.xml": voc("a", [("car", 20, 40, 220, 140)]).replace("<object>", size + "<object>")})
    picture, exif = image(), Image.Exif()
    picture.paste("white", (10, 20, 110, 70))
    exif[0x0112] = orientation
    picture.save(root / "a.png", exif=exif)
    assert rows(read_dataset(root)) == [[("car", *Image.fromarray(load_image(root / "a.png")).getbbox())]]


def test_a_stated_size_that_the_boxes_contradict_is_not_believed(write, caplog):
    text = coco(TRUTH["val"]).replace('"file_name"', '"width": 20, "height": 10, "file_name"')
    assert rows(read_dataset(write({"a 1.jpg": image(), "x.json": text}))) == list(TRUTH["val"].values())
    assert "is 200x100, not 20x10" in caplog.text


def test_crowds_are_difficult(write):
    text = coco(TRUTH["val"]).replace('"bbox"', '"iscrowd": 1, "bbox"')
    assert read_dataset(write({"a 1.jpg": image(), "x.json": text}))[0].difficult.tolist() == [True]


def test_what_is_left_out_is_named(write, caplog):
    files = LAYOUTS["roboflow coco"]("train", TRUTH["train"]) | LAYOUTS["roboflow coco"](
        "val", TRUTH["val"] | {"c": []}
    )
    del files["train/a 1.jpg"]  # its namesake in the other split must not stand in
    assert [sample.image.name for sample in read_dataset(write(files | {"valid/c.jpg": ""}))] == ["b.2.jpg", "a 1.jpg"]
    assert "missing: a 1.jpg" in caplog.text and "c.jpg: it is empty" in caplog.text


def test_a_photo_that_nobody_annotated_is_no_negative(write, caplog):
    root = write({"a.jpg": image(), "a.xml": voc("a", []), "later.jpg": image()})
    assert len(read_dataset(root)) == 1 and "later.jpg" in caplog.text


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.xml", "<annotation><object>", r"a\.xml: no element found"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY x "y">]><annotation>&x;</annotation>', "entities"),
        ("a.xml", voc("a", [("car", 1, 1, "wide", 5)]), r"a\.xml: xmax must be a number, got 'wide'"),
        ("a.txt", "0 50 50 20 20", "fractions"),
        ("a.txt", "car 0.5 0.5 0.1 0.1", "class must be a number"),
        ("a.txt", "0 0.5 0.5", "expected a class"),
        ("x.json", coco({"a": []})[:-5], r"x\.json: Unterminated"),
        ("x.json", coco({"a": []}).replace('"id"', '"key"'), "lacks 'id'"),
        ("x.json", coco({"gone": []}), "gone.jpg is missing"),
        ("x.csv", 'image,x1,y1,x2,y2\na.jpg,1,2,"1,250",4', "x2 on line 2 must be a number"),
        ("x.csv", "image,x1,y1,x2,y2\na.jpg,1,5,2,5,30,40", "line 2 has more cells"),
        ("x.csv", "image,x1,y1,x2\na.jpg,1,2,3", r"x\.csv has no rows under headings"),
        ("notes.md", "", "found no annotations"),
    ],
)
def test_bad_annotations_are_named_with_the_cause(write, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read_dataset(write({"a.jpg": image(), name: text}))


def test_samples_take_lists_and_check_them():
    assert Sample("a.jpg", [1, 2, 3, 4], ["car"]).boxes.shape == (1, 4)
    assert Sample("a.jpg", []).only("car").boxes.shape == (0, 4)
    for boxes, cause in (([[1, 2, 3]], "shape"), ([[1, 2, 3, 4]] * 2, "2 boxes, 1 labels"), ([["a"] * 4], "numbers")):
        with pytest.raises(InputError, match=cause):
            Sample("a.jpg", boxes, ["car"])


def test_the_shared_voc_photos(shared):
    samples = read_dataset(shared / "data/voc2007", "trainval")
    assert len(samples) == 294 and all("horse" in sample.labels for sample in samples)
    assert samples[0].boxes[0].tolist() == [68, 171, 270, 330]
