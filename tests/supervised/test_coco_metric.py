"""COCO's twelve figures, against pycocotools on random data sets with every size, crowds, ties and busy images."""

import json

import numpy as np
import pytest
from PIL import Image

import levan

N_IMAGES, SIDE = 12, 400


def random_box(random):
    size = random.choice([20, 32, 60, 96, 150]) * random.choice([1, 1, 0.8, 1.3], 2)
    return [*random.integers(0, SIDE - 200, 2).tolist(), *size.round().tolist()]


def random_case(seed):
    random = np.random.default_rng(seed)
    ids = random.permutation(N_IMAGES * 10)[:N_IMAGES].tolist()
    truths, found = [], []
    for image_id in ids:
        for _ in range(random.integers(0, 9)):
            box, label = random_box(random), int(random.choice([3, 7]))
            flags = {"iscrowd": int(random.random() < 0.15), "ignore": int(random.random() < 0.1)}
            record = {"image_id": image_id, "category_id": label, "bbox": box}
            truths.append({"id": len(truths) + 1, "area": box[2] * box[3] * random.choice([0.5, 1])} | record | flags)
            for _ in range(random.integers(0, 4)):
                found.append(record | {"bbox": np.abs(box + random.normal(0, box[2] / 12, 4)).round(2).tolist()})
        for _ in range(random.choice([0, 5, 130])):
            found.append(
                {"image_id": image_id, "category_id": int(random.choice([3, 3, 9])), "bbox": random_box(random)}
            )
    images = [{"id": each, "file_name": f"photo {-each}.png", "width": SIDE, "height": SIDE} for each in ids]
    categories = [{"id": each, "name": f"label {each}"} for each in (3, 7, 9)]
    results = [each | {"score": round(random.normal(), 1)} for each in found]
    return {"info": {}, "images": images, "annotations": truths, "categories": categories}, results


@pytest.mark.parametrize("seed", range(6))
def test_the_figures_are_those_of_pycocotools(tmp_path, seed):
    coco, cocoeval = (pytest.importorskip(f"pycocotools.{name}") for name in ("coco", "cocoeval"))
    document, results = random_case(seed)
    for image in document["images"]:
        Image.new("L", (SIDE, SIDE)).save(tmp_path / image["file_name"])
    (truth_file := tmp_path / "truth.json").write_text(json.dumps(document))
    (results_file := tmp_path / "results.json").write_text(json.dumps(results))
    truth = coco.COCO(truth_file)
    theirs = cocoeval.COCOeval(truth, truth.loadRes(results), "bbox")
    theirs.evaluate(), theirs.accumulate(), theirs.summarize()

    ours = levan.evaluate(results_file, tmp_path, metric="coco")
    assert 0.01 < ours.ap == pytest.approx(theirs.stats[0], abs=1e-6)
    assert np.nan_to_num(list(ours.coco.values()), nan=-1) == pytest.approx(theirs.stats, abs=1e-6)
    assert ours["label 7"].ap == pytest.approx(theirs.eval["precision"][:, :, 1, 0, -1].mean(), abs=1e-6)
