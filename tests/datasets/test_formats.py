"""Every format gives the same box, and a rule that holds for one holds for all."""

import json
import math

import pytest
from exports import coco, image, rows, voc
from PIL import Image

from levan import InputError, read_dataset

MUG = ("mug", 10, 20, 40, 60)


def cvat(shapes, size='width="200" height="100"'):
    return f'<annotations><version>1.1</version><image name="a.jpg" {size}>{shapes}</image></annotations>'


def labelme(*shapes, size=(200, 100)):
    records = [{"label": "mug", "shape_type": kind, "points": points, **more} for kind, points, more in shapes]
    return json.dumps({"shapes": records, "imagePath": "..\\x\\a.jpg", "imageWidth": size[0], "imageHeight": size[1]})


def region(kind, **value):
    return {"original_width": 200, "original_height": 100, "type": kind, "value": value | {kind: ["mug"]}}


def studio(*regions, name="/data/upload/1/8f2a1b3c-a.jpg"):
    return json.dumps([{"id": 1, "data": {"image": name}, "annotations": [{"result": list(regions)}]}])


def coco_of(*annotations, size=(200, 100), **more):
    images = [{"id": 1, "file_name": "a.jpg", "width": size[0], "height": size[1]}]
    records = [{"image_id": 1, "category_id": 1, **each} for each in annotations]
    return json.dumps({"images": images, "annotations": records, "categories": [{"id": 1, "name": "mug"}], **more})


def voc_of(inside, size=(200, 100)):
    stated = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation><filename>a.jpg</filename>{stated}<object><name>mug</name>{inside}</object></annotation>"


def bndbox(*corners):
    return "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>".format(*corners)


def dlib(box, size=""):
    return f"<dataset><images><image file='a.jpg' {size}><box {box}><label>mug</label></box></image></images></dataset>"


RECTANGLE = region("rectanglelabels", x=5, y=20, width=15, height=40)
OUTLINE = [[10, 30], [30, 20], [40, 60]]
CREATE_ML = {"label": "mug", "coordinates": {"x": 25, "y": 40, "width": 30, "height": 40}}
# Each is the mug's box. Turned ones are 40 wide and 30 high about the same centre.
FORMS = {
    "voc, corners swapped": ("a.xml", voc_of(bndbox(40, 60, 11, 21))),
    "voc, fractions": ("a.xml", voc_of(bndbox(0.05, 0.2, 0.2, 0.6))),
    "voc, turned by CVAT": (
        "a.xml",
        voc_of(
            bndbox(6, 26, 45, 55)
            + "<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>"
        ),
    ),
    "voc, outline": (
        "a.xml",
        voc_of("<polygon><x1>11</x1><y1>30</y1><x2>30</x2><y2>21</y2><x3>40</x3><y3>60</y3></polygon>"),
    ),
    "cvat, turned": ("x.xml", cvat('<box label="mug" xtl="5" ytl="25" xbr="45" ybr="55" rotation="270"/>')),
    "cvat, outline": ("x.xml", cvat('<polygon label="mug" points="10,30;30,20;40,60"/>')),
    "cvat, ellipse": ("x.xml", cvat('<ellipse label="mug" cx="25" cy="40" rx="20" ry="15" rotation="90"/>')),
    "cvat, mask": ("x.xml", cvat('<mask label="mug" rle="0, 1200" left="10" top="20" width="30" height="40"/>')),
    "cvat, two pieces": (
        "x.xml",
        cvat(
            '<polygon label="mug" points="10,20;15,20;15,30" group_id="1"/>'
            '<polygon label="mug" points="30,50;40,50;40,60" group_id="1"/>'
        ),
    ),
    "coco, negative size": ("x.json", coco_of({"bbox": [40, 60, -30, -40]})),
    "coco, fractions": ("x.json", coco_of({"bbox": [0.05, 0.2, 0.15, 0.4]})),
    "coco, turned": ("x.json", coco_of({"bbox": [5, 25, 40, 30], "attributes": {"rotation": 90.0}})),
    "coco, outline": ("x.json", coco_of({"bbox": [], "segmentation": [[10, 30, 30, 20], [35, 40, 40, 60]]})),
    "coco, repeated": ("x.json", coco_of({"bbox": [10, 20, 30, 40]}, {"bbox": [10.2, 20, 30, 40]})),
    "coco, CVAT's mask": (
        "x.json",
        coco_of({"bbox": [10, 20, 30, 40], "iscrowd": 1, "attributes": {"occluded": False}}),
    ),
    "labelme, corners swapped": ("a.json", labelme(("rectangle", [[40, 20], [10, 60]], {}))),
    "labelme, outline": ("a.json", labelme(("polygon", OUTLINE, {}))),
    "labelme, two pieces": ("a.json", labelme(*[("polygon", OUTLINE[i : i + 2], {"group_id": 0}) for i in (0, 1)])),
    "label studio": ("x.json", studio(RECTANGLE)),
    "label studio, local file": ("x.json", studio(RECTANGLE, name="/data/local-files/?d=my%20photos/a.jpg")),
    "label studio, signed address": ("x.json", studio(RECTANGLE, name="https://example.org/b/a.jpg?key=1/2")),
    "label studio, turned": ("x.json", studio(region("rectanglelabels", x=20, y=20, width=20, height=30, rotation=90))),
    "label studio, outline": ("x.json", studio(region("polygonlabels", points=[[5, 30], [15, 20], [20, 60]]))),
    "label studio, ellipse": ("x.json", studio(region("ellipselabels", x=12.5, y=40, radiusX=7.5, radiusY=20))),
    "label studio, minimal": ("x.json", json.dumps([{"image": "a.jpg", "label": [RECTANGLE | RECTANGLE["value"]]}])),
    "dlib": ("x.xml", dlib("top='20' left='10' width='30' height='40'")),
    "create ml": ("x.json", json.dumps([{"image": "a.jpg", "annotations": [CREATE_ML]}])),
    "kitti": ("label_2/a.txt", "mug 0.00 0 -1.5 10.00 20.00 40.00 60.00 1.6 1.7 4.1 1.0 1.5 20.0 -1.5"),
    "dota": ("labelTxt/a.txt", "imagesource:x\ngsd:0.1\n10 30 30 20 40 50 20 60 mug 0"),
    "keras": ("_annotations.txt", "a.jpg 10,20,40,60,0"),
    "yolo, repeated": ("a.txt", "0 0.125 0.4 0.15 0.4\n0 0.125 0.4 0.15 0.4"),
    "yolo, from NumPy": ("a.txt", "0.000000000000000000e+00 1.25e-01 4e-01 1.5e-01 4e-01"),
    "yolo, turned": ("a.txt", "0 0.05 0.3 0.15 0.2 0.2 0.5 0.1 0.6"),
    "yolo, pose": ("a.txt", "0 0.125 0.4 0.15 0.4 0.1 0.3 2 0 0 0"),
    "yolo, tracked": ("a.txt", "0 0.125 0.4 0.15 0.4 0.9 17"),
    "yolo, named with the extension": ("a.jpg.txt", "0 0.125 0.4 0.15 0.4"),
    "csv, corners swapped and repeated": (
        "x.csv",
        "file,class,x1,y1,x2,y2\na.jpg,mug,40,60,10,20\na.jpg,Mug,10,20,40,60",
    ),
    "csv, four corners": ("x.csv", "file,class,x1,y1,x2,y2,x3,y3,x4,y4\na.jpg,mug,10,30,30,20,40,50,20,60"),
    "csv, other headings": ("x.csv", "name,annotator,crockery,xmin,xmax,ymin,ymax\na.jpg,kim,mug,10,40,20,60"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_box(write, form):
    name, text = FORMS[form]
    [sample] = read_dataset(write({"a.jpg": image(), name: text, "classes.txt": "mug"}))
    assert rows([sample]) == [[MUG]] and not sample.difficult.any()


def stating(size):
    """The mug in each format that states a size, which is `size`, drawn at twice that of the image."""
    attributes = f"width='{size[0]}' height='{size[1]}'"
    return {
        "voc": ("a.xml", voc_of(bndbox(21, 41, 80, 120), size)),
        "coco": ("x.json", coco_of({"bbox": [20, 40, 60, 80]}, size=size)),
        "cvat": ("x.xml", cvat('<box label="mug" xtl="20" ytl="40" xbr="80" ybr="120"/>', attributes)),
        "labelme": ("a.json", labelme(("rectangle", [[20, 40], [80, 120]], {}), size=size)),
        "dlib": ("x.xml", dlib("top='40' left='20' width='60' height='80'", attributes)),
        "csv": ("x.csv", f"file,width,height,class,xmin,ymin,xmax,ymax\na.jpg,{size[0]},{size[1]},mug,20,40,80,120"),
    }


def save_turned(path):
    (exif := Image.Exif())[0x0112] = 6
    image().save(path, exif=exif)


@pytest.mark.parametrize("form", stating((0, 0)))
def test_boxes_follow_an_image_that_was_resized_squashed_or_turned(write, form):
    root = write({"a.jpg": image()} | dict([stating((400, 200))[form]]))
    assert rows(read_dataset(root)) == [[MUG]]
    save_turned(root / "a.jpg")
    assert rows(read_dataset(root)) == [[("mug", 40, 10, 80, 40)]]
    write({"a.jpg": image()} | dict([stating((400, 400))[form]]))
    assert rows(read_dataset(root)) == [[("mug", 10, 10, 40, 30)]]


def test_label_studios_boxes_are_upright_whatever_size_it_states(write):
    root = write({"x.json": coco_of({"bbox": [10, 20, 30, 40]}, info={"contributor": "Label Studio"})})
    save_turned(root / "a.jpg")
    assert rows(read_dataset(root)) == [[MUG]]


def test_a_box_turned_by_any_angle_gives_its_bounds(write):
    root = write(
        {"a.jpg": image(), "x.xml": cvat('<box label="mug" xtl="60" ytl="40" xbr="140" ybr="60" rotation="30"/>')}
    )
    half_width, half_height = 40 * math.cos(math.pi / 6) + 5, 20 + 10 * math.cos(math.pi / 6)
    expected = [100 - half_width, 50 - half_height, 100 + half_width, 50 + half_height]
    assert read_dataset(root)[0].boxes[0].tolist() == pytest.approx(expected)


def test_labelmes_circle_is_its_centre_and_a_point_on_it(write):
    root = write({"a.jpg": image(), "a.json": labelme(("circle", [[50, 50], [53, 54]], {}))})
    assert rows(read_dataset(root)) == [[("mug", 45, 45, 55, 55)]]


def test_open_images_groups_are_crowds_and_its_labels_get_their_names(write):
    boxes = "ImageID,Source,LabelName,XMin,XMax,YMin,YMax,IsGroupOf\na,x,/m/0a,.05,.2,.2,.6,0\na,x,/m/0a,.4,1,0,1,1"
    names = "LabelName,DisplayName\n/m/0a,mug"
    root = write({"images/a.jpg": image(), "annotations/bbox.csv": boxes, "annotations/class-descriptions.csv": names})
    for path in (root, root / "annotations/bbox.csv"):
        [sample] = read_dataset(path)
        assert rows([sample]) == [[MUG, ("mug", 80, 0, 200, 100)]]
        assert sample.crowd.tolist() == sample.difficult.tolist() == [False, True]


def test_a_cvat_track_gives_a_box_in_each_frame_until_it_leaves(write):
    box = '<box frame="{}" outside="{}" xtl="10" ytl="20" xbr="40" ybr="60"/>'
    text = f'<annotations><track label="mug">{box.format(0, 0)}{box.format(1, 1)}</track></annotations>'
    root = write({"annotations.xml": text, "images/frame_000000.png": image(), "images/frame_000001.png": image()})
    assert rows(read_dataset(root)) == [[MUG], []]


def test_a_label_studio_task_counts_once_and_only_if_someone_did_it(write, caplog):
    other = region("rectanglelabels", x=50, y=50, width=10, height=10)
    tasks = [
        {
            "data": {"image": "a.jpg"},
            "annotations": [{"result": [RECTANGLE], "ground_truth": True}, {"result": [other]}],
        },
        {"data": {"image": "b.jpg"}, "annotations": [{"result": []}]},
        {"data": {"image": "c.jpg"}, "annotations": [], "predictions": [{"result": [other]}]},
        {"data": {"image": "d.jpg"}, "annotations": [{"result": [], "was_cancelled": True}]},
    ]
    root = write({f"{name}.jpg": image() for name in "abcd"} | {"x.json": json.dumps(tasks)})
    assert rows(read_dataset(root)) == [[MUG], []]
    assert "2 images left out for want of annotations" in caplog.text and "another annotation" in caplog.text


@pytest.mark.parametrize("mark", ['<points label="mug" points="5,5"/>', '<tag label="Mug"/>'])
def test_an_object_that_has_only_a_mark_is_not_background(write, caplog, mark):
    others = f'<image name="b.jpg">{mark}</image><image name="c.jpg"><tag label="night"/></image></annotations>'
    text = cvat('<box label="mug" xtl="10" ytl="20" xbr="40" ybr="60"/>').replace("</annotations>", others)
    samples = read_dataset(write({f"{name}.jpg": image() for name in "abc"} | {"x.xml": text}))
    assert [sample.image.stem for sample in samples] == ["a", "c"]
    assert "2 shapes not used as a box" in caplog.text and "1 image left out, as an object there" in caplog.text


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("via.json", '{"a.jpg1": {"regions": [{"shape_attributes": {}}]}}', r"via\.json.*VGG Image Annotator"),
        ("ann/a.jpg.json", '{"objects": [{"classTitle": "mug"}]}', "Supervisely"),
        ("gt.txt", "1,1,10,20,30,40,1,1,1.0", "MOT"),
        ("train.tfrecord", "x", "TFRecord"),
        ("boxes.json", '{"mugs": [[1, 2, 3, 4]]}', r"boxes\.json is in no format"),
        ("x.csv", "file,colour,shape,x1,y1,x2,y2\na.jpg,red,round,1,2,30,40", "colour or shape"),
        ("x.json", studio(region("brushlabels", rle=[0, 1])), "brush masks"),
        ("a.xml", '<?xml version="1.0" encoding="GB2312"?><annotation/>', "GB2312"),
        ("a.xml", "", r"a\.xml: no element"),
    ],
)
def test_what_cannot_be_read_is_named(write, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read_dataset(write({"a.jpg": image(), name: text}))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.xml", voc("a", [("杯子", 1, 2, 30, 40)])),
        ("x.json", coco({"a": []}).replace("race car", "杯子")),
        ("x.csv", "file,class,x1,y1,x2,y2\na.jpg,杯子,1,2,30,40"),
        ("classes.txt", "杯子"),
        ("data.yaml", "names: [杯子]"),
    ],
)
def test_a_wrong_encoding_is_named(write, name, text):
    root = write({"a.jpg": image(), "a.txt": "0 0.5 0.5 0.2 0.2"})
    (root / name).write_bytes(text.encode("gbk"))
    with pytest.raises(InputError, match=f"{name}: its encoding is not UTF-8"):
        read_dataset(root)
