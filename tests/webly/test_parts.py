import shutil

import numpy as np
from drawn import draw_folder

import levan
from levan.dpm.detection.detections import Detections
from levan.dpm.detection.named_parts import with_named_parts
from levan.images.boxes import iou
from levan.webly.hog.part_phrases import may_name_a_part


def wheels_of(box):
    sides = np.tile(box[2:] - box[:2], 2)
    return np.tile(box[:2], 2) + sides * np.array([[0.1, 0.6, 0.38, 1], [0.62, 0.6, 0.9, 1]])


def test_the_names_that_a_part_may_have():
    assert all(may_name_a_part(name, "horse") for name in ("Horse head", "horse's ear", "head of a horse"))
    assert not any(may_name_a_part(name, "horse") for name in ("horse", "bay horse", "horseshoe crab", "polo"))


def test_a_part_goes_to_the_best_whole_of_its_label_that_holds_it():
    def found(labels, *boxes):
        return Detections(np.array(boxes, float), np.zeros(len(boxes)), np.array(labels), source="")

    wholes = found(["cow", "horse", "horse"], [0, 0, 90, 90], [0, 0, 90, 90], [0, 0, 99, 99])
    parts = found(["head"] * 3, [5, 5, 30, 30], [200, 0, 230, 30], [0, 0, 88, 88])
    named = with_named_parts(wholes, parts, {"head": "horse"}).named_parts
    assert [[part.box for part in each] for each in named] == [[], [(5, 5, 30, 30)], []]


def test_a_part_is_recognised_and_reported_within_its_whole(world, run_copy, tmp_path, draw):
    images, rng = shutil.copytree(world.root / "images", tmp_path / "images"), np.random.default_rng(4)
    draw_folder(images / "cart_racing", "cart", 16)
    (images / "cart_wheel").mkdir()
    for index in range(20):
        picture, box = draw(rng, "cart", (400, 320))
        close_up = picture.crop((wheels_of(box)[index % 2] + rng.uniform(6, 18, 4) * [-1, -1, 1, 1]).tolist())
        close_up.save(images / "cart_wheel" / f"{index}.jpg")
    world.learn(run_copy, images=images)
    fates = {each.name: each.fate for each in levan.read_run(run_copy).phrases}
    assert (fates["cart wheel"], fates["cart racing"]) == ("a part", "learned")
    assert "Part: cart wheel" in (run_copy / "report.html").read_text()

    detector = levan.load(run_copy / "cart.levan")
    picture, box = draw(rng, "cart", (400, 320))
    found = detector.detect(picture)
    assert detector.labels == ("cart",) and "cart wheel" not in found.phrases
    assert {part.phrase for part in found[0].named_parts[0]} == {"cart wheel"}
    assert iou([part.box for part in found.named_parts[0][:2]], wheels_of(box)).max(axis=0).min() > 0.45
    assert not np.array_equal(found.plot(), Detections(**vars(found) | {"named_parts": ()}).plot())
