"""A label reaches its own image and no other, under its own class list, and whatever is left over is counted."""

import pytest
from exports import coco, csv, image, voc
from PIL import Image

from levan import InputError, read_dataset

ROW = "0 0.5 0.5 0.2 0.4"
BOX = [("race car", 80, 30, 120, 70)]


def labelled(path, **keywords):
    """Each image's labels, by its path from the data set's folder or the one above the file."""
    samples = read_dataset(path, **keywords)
    return {"/".join(sample.image.parts[-2:]): list(sample.labels) for sample in samples}


def pictures(*names):
    return dict.fromkeys(names, image())


@pytest.mark.parametrize(
    ("photo", "label"),
    [
        ("tasse_bleue\u0301", "tasse_bleu%C3%A9"),
        ("my photo (1)", "my_photo_1"),
        ("photo", "8f2a1b3c-photo"),
        ("8f2a1b3c-photo", "photo"),
        ("Photo.2", "photo.2"),
        ("000012", "12"),
    ],
)
def test_a_name_that_a_tool_respelled_finds_its_image(write, photo, label):
    root = write({f"images/{photo}.jpg": image(), f"labels/{label}.txt": ROW})
    assert labelled(root) == {f"images/{photo}.jpg": ["0"]}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"x/a.jpg": 0, "x/a.1.txt": ROW, "x/a.txt": ""}, {"x/a.jpg": []}),
        (
            {"images/one/b.jpg": 0, "images/two/a.jpg": 0, "labels/one/a.txt": ROW, "labels/one/b.txt": ROW},
            {"one/b.jpg": ["0"]},
        ),
        ({"images/b.jpg": 0, "images/x/a.jpg": 0, "labels/a.txt": ROW, "labels/b.txt": ROW}, {"images/b.jpg": ["0"]}),
        ({"train/a.jpg": 0, "train/b.jpg": 0, "train/b.txt": ROW, "val/a.txt": ROW}, {"train/b.jpg": ["0"]}),
        ({"images/two/a.jpg": 0, "labels/one/a.txt": ROW, "labels/two/a.txt": ""}, {"two/a.jpg": []}),
        ({"one/b.jpg": 0, "one/a.txt": ROW, "two/a.jpg": 0, "two/a.txt": ""}, {"two/a.jpg": []}),
        ({"two/a.jpg": 0, "x.json": coco({"one/a": BOX, "two/a": []})}, {"two/a.jpg": []}),
        ({"one/b.jpg": 0, "two/a.jpg": 0, "x.csv": csv({"one/a": BOX, "one/b": []})}, {"one/b.jpg": []}),
        ({"x/a.jpg": 0, "x/a.xml": voc("a", []), "x/b.xml": voc("a", BOX)}, {"x/a.jpg": []}),
        ({"x/a.jpg": 0, "x.csv": csv({"a": []}) + "a.png,1,2,30,40,no"}, {"x/a.jpg": []}),
    ],
)
def test_the_label_of_a_lost_image_reaches_no_namesake(write, caplog, files, expected):
    root = write({name: image() if content == 0 else content for name, content in files.items()})
    assert labelled(root) == expected
    assert "left out as missing" in caplog.text or "not used, as another file" in caplog.text


def test_a_photo_whose_label_file_is_misspelled_is_not_background(write, caplog):
    files = {"labels/a.txt": ROW, "labels/tasse_bleu├⌐_1.txt": ROW}
    root = write(files | pictures("images/a.jpg", "images/tasse_bleué_1.jpg", "images/tasse_bleué_2.jpg"))
    assert labelled(root) == {"images/a.jpg": ["0"], "images/tasse_bleué_2.jpg": []}
    assert "tasse_bleu├⌐_1.txt" in caplog.text and "nearly its name" in caplog.text


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"data/train_labels.csv": csv({"a": BOX})}, "data/train_labels.csv"),
        ({"splits/train/x.json": coco({"a": BOX})}, "splits/train/x.json"),
        ({"xml/a.xml": voc("a", BOX)}, "xml"),
        ({"config/x.yaml": "train: ../images\nnames: [race car]", "labels/a.txt": ROW}, "config/x.yaml"),
        ({"config/x.yaml": "path: ..\ntrain: images\nnames: [race car]", "labels/a.txt": ROW}, "config"),
        ({"c/x.yaml": "train: all.txt\nnames: [race car]", "c/all.txt": "../images/a.jpg", "labels/a.txt": ROW}, "c"),
        ({"classes.txt": "race car", "labels/a.txt": ROW}, "images"),
    ],
)
def test_images_are_found_beside_what_was_named(write, files, named):
    root = write({f"set/{name}": content for name, content in (files | pictures("images/a.jpg")).items()})
    assert labelled(root / "set" / named) == {"images/a.jpg": ["race car"]}


def test_another_data_set_lends_no_images(write):
    root = write({"one/x.csv": csv({"a": BOX}), "two/x.csv": csv({"a": []}), "two/a.jpg": image()})
    with pytest.raises(InputError, match=r"a\.jpg is missing"):
        read_dataset(root / "one/x.csv")


def test_a_split_that_was_cut_from_the_training_folder_finds_its_images(write):
    root = write(pictures("train/a.jpg", "train/b.jpg") | {"train.csv": csv({"a": []}), "val.csv": csv({"b": BOX})})
    assert labelled(root, purpose="evaluate") == {"train/b.jpg": ["race car"]}
    assert labelled(root, purpose="train") == {"train/a.jpg": []}


def test_each_folder_of_labels_has_its_own_class_list(write):
    files = {"one/classes.txt": "cat\ndog", "two/obj.names": "dog\ncat", "three/data.yaml": "names: [cow]"}
    for name in ("one", "two", "three", "four"):
        files |= {f"{name}/a.jpg": image(), f"{name}/a.txt": ROW}
    assert labelled(write(files)) == {
        "one/a.jpg": ["cat"],
        "two/a.jpg": ["dog"],
        "three/a.jpg": ["cow"],
        "four/a.jpg": ["0"],
    }


def test_each_yaml_file_governs_its_own_images(write):
    files = {}
    for name, settings in {"one": "names: [cat]", "two": "names: [dog]\nkpt_shape: [1, 2]"}.items():
        files |= {f"{name}/data.yaml": f"train: images\n{settings}", f"{name}/images/{name}.jpg": image()}
        files[f"{name}/labels/{name}.txt"] = "0 0.5 0.5 0.2 0.4 0.1 0.1"
    samples = read_dataset(write(files))
    assert [(s.labels, s.boxes.tolist()) for s in samples] == [
        (("cat",), [[20, 10, 100, 50]]),
        (("dog",), [[80, 30, 120, 70]]),
    ]


def test_one_splits_class_list_serves_the_others(write):
    files = {"labels/train/classes.txt": "cat", "labels/train/a.txt": ROW, "labels/val/b.txt": ROW}
    assert labelled(write(files | pictures("images/train/a.jpg", "images/val/b.jpg")), split="val") == {
        "val/b.jpg": ["cat"]
    }


@pytest.mark.parametrize("text", ["#1\ncat", "\ufeff\r\n# classes\r\nx\r\ncat\r\n\r\n", "x\n\ncat\n\n"])
def test_class_lists_as_people_save_them(write, text):
    root = write({"x/a.jpg": image(), "x/a.txt": "1 0.5 0.5 0.2 0.4", "x/classes.txt": text})
    assert labelled(root) == {"x/a.jpg": ["cat"]}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"classes.txt": "a\nb\n\nc\nd", "a.txt": "3 0.5 0.5 0.2 0.4"}, "blank lines"),
        ({"x.yaml": "train: .\nnames: [a]", "y.yaml": "train: .\nnames: [b]", "a.txt": ROW}, "name the file"),
        ({"classes.txt": "a", "obj.names": "b", "a.txt": ROW}, "remove one"),
        ({"kim/a.txt": ROW, "lee/a.txt": "0 0.4 0.4 0.2 0.4"}, "both describe"),
    ],
)
def test_what_could_mean_two_things_is_refused(write, files, cause):
    with pytest.raises(InputError, match=cause):
        read_dataset(write(files | pictures("a.jpg")))


def test_the_main_format_leads_and_the_others_fill_its_gaps(write, caplog):
    files = {f"x/{name}.txt": ROW for name in "abc"} | {"x/d.txt": "", "x/classes.txt": "cat", "log.csv": "a,b\n1,2"}
    files |= {f"x/{name}.xml": voc(name, BOX) for name in "ade"} | pictures(*(f"x/{name}.jpg" for name in "abcdef"))
    expected = dict(zip("abcdef", (["cat"], ["cat"], ["cat"], ["race car"], ["race car"], []), strict=True))
    assert labelled(write(files)) == {f"x/{name}.jpg": labels for name, labels in expected.items()}
    assert "2 annotations not used" in caplog.text and "log.csv" in caplog.text


def test_a_file_for_all_images_brings_no_held_out_one_into_training(write):
    files = {"all.csv": csv({"a": BOX, "b": BOX}), "train.csv": csv({"a": BOX}), "val.csv": csv({"b": BOX})}
    assert labelled(write(files | pictures("x/a.jpg", "x/b.jpg")), purpose="train") == {"x/a.jpg": ["race car"]}


def test_annotated_images_in_no_list_are_counted(write, caplog):
    files = {
        "ImageSets/Main/train.txt": "a\nc",
        "Annotations/a.xml": voc("renamed", BOX),
        "Annotations/b.xml": voc("b", BOX),
    }
    root = write(files | pictures("JPEGImages/renamed.jpg", "JPEGImages/b.jpg"))
    assert labelled(root) == {"JPEGImages/renamed.jpg": ["race car"]}
    assert "1 annotated image left out, as in no split" in caplog.text and "missing: c" in caplog.text


def test_a_test_split_that_nobody_labelled_is_passed_over(write):
    files = {"data.yaml": "train: images/train\nval: images/val\ntest: images/test\nnames: [cat]"}
    files |= pictures("images/train/a.jpg", "images/val/b.jpg", "images/test/c.jpg")
    root = write(files | {"labels/train/a.txt": ROW, "labels/val/b.txt": ROW})
    assert labelled(root, purpose="evaluate") == {"val/b.jpg": ["cat"]}
    assert "test/c.jpg" not in labelled(root)


@pytest.mark.parametrize(
    "files",
    [
        {"data.yaml": "train: images\nval: images\nnames: [cat]", "labels/a.txt": ROW},
        {"train.json": coco({"a": BOX}), "val.json": coco({"a": BOX})},
        {"Annotations/a.xml": voc("a", BOX), "ImageSets/Main/trainval.txt": "a", "ImageSets/Main/test.txt": "a"},
        {"train/a.jpg": image(), "train/a.txt": ROW, "val/copy.jpg": image(), "val/copy.txt": ROW},
    ],
)
def test_evaluating_on_training_photos_says_so(write, caplog, files):
    read_dataset(write(files | pictures("images/a.jpg")), purpose="evaluate")
    assert "1 image also in the training split" in caplog.text


def test_a_clean_data_set_draws_no_warning(write, caplog):
    files = {"data.yaml": "train: images/train\nval: images/val\nnames: [cat]", "README.txt": "Cats"}
    files |= {"images/train/a.jpg": image(), "images/val/a.jpg": Image.new("RGB", (90, 90))}
    root = write(files | {"labels/train/a.txt": ROW, "labels/val/a.txt": ROW, "images/train/empty.jpg": image()})
    assert [len(read_dataset(root, purpose=purpose)) for purpose in ("train", "evaluate", None)] == [2, 1, 3]
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_a_backup_of_the_labels_adds_nothing(write, caplog):
    files = {f"labels/{name}.txt": ROW for name in "ab"} | {f"old/{name}.txt": "1 0.4 0.4 0.2 0.2" for name in "abc"}
    root = write(files | pictures("images/a.jpg", "images/b.jpg", "images/c.jpg"))
    assert labelled(root) == {"images/a.jpg": ["0"], "images/b.jpg": ["0"], "images/c.jpg": []}
    assert "3 annotations not used" in caplog.text


def test_a_stray_list_does_not_divide_files_that_name_their_splits(write):
    files = {"train.json": coco({"a": BOX}), "val.json": coco({"b": BOX}), "train.txt": "x/a.jpg"}
    assert labelled(write(files | pictures("x/a.jpg", "x/b.jpg")), purpose="evaluate") == {"x/b.jpg": ["race car"]}


def test_darknets_settings_choose_among_its_class_lists(write):
    files = {"data/a.names": "dog", "data/b.names": "cat", "data/obj.data": "names = data/b.names", "data/x/a.txt": ROW}
    assert labelled(write(files | pictures("data/x/a.jpg"))) == {"x/a.jpg": ["cat"]}


def test_two_files_that_box_one_object_give_one_box(write, caplog):
    files = {"v1.json": coco({"a": BOX}), "v2.json": coco({"a": [("race car", 82, 31, 120, 70), ("no", 1, 2, 30, 40)]})}
    assert labelled(write(files | pictures("x/a.jpg"))) == {"x/a.jpg": ["race car", "no"]}
    assert "1 label not used" in caplog.text


def test_an_image_with_annotations_that_levan_does_not_read_is_not_background(write, caplog):
    files = {"x/a.txt": ROW, "x/b.jpg.json": '{"objects": [{"classTitle": "cat"}]}'}
    assert labelled(write(files | pictures("x/a.jpg", "x/b.jpg"))) == {"x/a.jpg": ["0"]}
    assert "does not read Supervisely" in caplog.text
