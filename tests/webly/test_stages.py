from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from levan.datasets.precision import average_precision
from levan.images.boxes import iou
from levan.webly.collecting import collect
from levan.webly.common.ranking import ODDS, similarity_of, standardise, steady_precision
from levan.webly.common.selection import select
from levan.webly.grouping import group_phrases, phrase_graph
from levan.webly.hog.alignment import Instances, prominence, relocalise
from levan.webly.hog.augmenting import CLOSE_UP_SIDE, CloseUp, stretched
from levan.webly.hog.clustering import aspect_clusters, first_clusters
from levan.webly.hog.extent import tighten
from levan.webly.hog.foreground import saliency_maps, salient_box
from levan.webly.merging import MAX_CLUSTER_IMAGES, cluster_phrases
from levan.webly.pruning import background_features, judge_phrase
from levan.webly.run.trials import has_plain_backdrop
from levan.webly.sources import FolderSource, photos_in


def objective(quality, similarity, chosen):
    """Equations 2 and 3 of the paper."""
    return sum(d * (1 if i in chosen else 1 - np.prod(1 - similarity[i, list(chosen)])) for i, d in enumerate(quality))


@given(n=st.integers(1, 8), budget=st.integers(1, 4), seed=st.integers(0, 999))
def test_selection_is_the_papers_greedy_one(n, budget, seed):
    rng = np.random.default_rng(seed)
    quality, similarity, budget = rng.random(n), rng.random((n, n)) * 0.9, min(budget, n)
    greedy = []
    for _ in range(budget):
        greedy.append(max(set(range(n)) - set(greedy), key=lambda j: objective(quality, similarity, [*greedy, j])))
    assert select(quality, similarity, budget, merge_at=1) == [[j] for j in greedy]
    best = max(objective(quality, similarity, chosen) for chosen in combinations(range(n), budget))
    assert objective(quality, similarity, greedy) >= (1 - 1 / np.e) * best


def test_look_alikes_join_their_closest_choice():
    similarity = np.array([[1, 0.1, 0.85, 0], [0.1, 1, 0.9, 0], [0.85, 0.9, 1, 0], [0, 0, 0, 1]])
    assert select(np.array([9, 1, 0.1, 0.1]), similarity, 2, merge_at=0.8) == [[0], [1, 2]]


@pytest.mark.parametrize("shift", [0, 1, 2])
def test_precision_means_the_same_for_any_pool(shift):
    rng = np.random.default_rng(0)
    scores = np.r_[rng.normal(shift, 1, 5000), rng.normal(0, 1, 5000 * ODDS)]
    counted = average_precision(scores, np.arange(len(scores)) < 5000)
    for size in 30, 300, 5000:
        trials = [standardise(rng.normal(shift, 1, 64), rng.normal(0, 1, size)) for _ in range(100)]
        assert np.mean([steady_precision(each, size) for each in trials]) == pytest.approx(counted, abs=0.04)


def test_similarity_needs_both_directions():
    similarity = similarity_of(np.array([[4.0, 2, 3], [4, 2, 0.5], [-1, 0.5, 2]]))
    assert similarity == pytest.approx(np.array([[1, 1, 0], [1, 1, 0.25], [0, 0.25, 1]]))


def test_families_are_related_and_bounded():
    similarity = np.array([[1, 0.1, 0.7, 0.5], [0.1, 1, 0.1, 0.1], [0.7, 0.1, 1, 0.5], [0.5, 0.1, 0.5, 1]])
    assert cluster_phrases(similarity, [100] * 4) == [[0, 2, 3], [1]]
    assert cluster_phrases(similarity, [MAX_CLUSTER_IMAGES // 2] * 4) == [[0, 2], [1], [3]]


def test_unfit_images_are_dropped_with_their_reason(world):
    photos = photos_in(world.root / "images/kite")
    collection = collect(photos)
    dropped = {photo.path.name: why for photo, why in zip(photos, collection.screening.reasons, strict=True) if why}
    assert dropped == {"banner.jpg": "extreme shape", "broken.jpg": "unreadable", "copy.png": "near-duplicate"}
    assert (len(collection.held_out), collection.held_out.sum()) == (24, 6)


def test_folders_name_phrases(tmp_path):
    for name in "loose.jpg", "Red_car/a.jpg", "Red car/deep/b.JPG", "notes/read.txt", ".hidden/c.jpg":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    source = FolderSource(tmp_path, "car")
    assert {phrase: len(source.images(phrase, 9).photos) for phrase in source.phrases()} == {"car": 1, "Red car": 2}


def drawn(draw, kind):
    rng = np.random.default_rng(0)
    pictures, boxes = zip(*(draw(rng, kind, (224, 192), (0.45, 0.6)) for _ in range(24)), strict=True)
    return [np.asarray(picture) for picture in pictures], np.array(boxes) / ([224, 192] * 2), rng


@pytest.mark.parametrize("error", [(-0.2, -0.3, 0.25, 0.1), (0.05, 0.1, -0.25, -0.15)])
def test_a_loose_box_shrinks_and_a_short_one_grows(draw, error):
    images, boxes, _ = drawn(draw, "cart")
    wrong = boxes + np.tile(boxes[:, 2:] - boxes[:, :2], 2) * error
    flipped = np.arange(24) % 2 == 0
    images = [
        np.ascontiguousarray(image[:, ::-1]) if flip else image for image, flip in zip(images, flipped, strict=True)
    ]
    for each in boxes, wrong:
        each[flipped, 0::2] = 1 - each[flipped, 2::-2]
    fitted = tighten(images, Instances(wrong, np.zeros(24, int), flipped, np.zeros(24))).boxes
    assert iou(wrong, boxes).diagonal().mean() < 0.55
    assert iou(fitted, boxes).diagonal().mean() > 0.7


def test_only_an_object_gives_a_root_prominence(draw):
    leads = []
    for kind in "cart", None:
        images, _, rng = drawn(draw, kind)
        found = first_clusters(images, 1, rng)
        for _ in range(4):
            found = relocalise(images, found, rng)
        leads.append(prominence(images, found, 0))
    assert leads[0] > 4 > 1.5 > leads[1]


@pytest.mark.parametrize("pool_size", [100, 400])
def test_real_unrelated_photos_are_pruned_and_a_split_phrase_is_merged(shared, pool_size):
    data = shared / "data"
    background = photos_in(data / "background")
    negatives = background_features(background[:pool_size])
    for unrelated in background[-64:], photos_in(data / "words")[::22][:64]:
        assert "no common look" in judge_phrase(unrelated, negatives).fault
    beetles, polo = photos_in(data / "phrases/car/volkswagen_beetle"), photos_in(data / "phrases/horse/polo")
    judged = [judge_phrase(photos, negatives) for photos in (beetles[:64], polo[:64], beetles[64:128], polo[64:128])]
    assert not any(each.fault for each in judged)
    grouping = group_phrases([each.precision for each in judged], phrase_graph(judged.__getitem__, 4), 250)
    assert sorted(map(sorted, grouping.superngrams)) == [[0, 2], [1, 3]]


def test_the_salient_box_of_an_object_on_a_gradient():
    pixels = np.linspace(60, 200, 120)[:, None, None].repeat(160, 1).repeat(3, 2).astype(np.uint8)
    pixels[40:100, 20:90] = 200, 30, 30
    pixels[:30, 130:] = 30, 30, 200  # which reaches the edge, and so is no object
    assert iou(salient_box(saliency_maps([pixels])[0]) * [160, 120, 160, 120], [20, 40, 90, 100])[0, 0] > 0.85


def test_a_product_shot_is_told_from_a_scene(draw):
    scene, shot = np.asarray(draw(np.random.default_rng(0))[0]), np.full((128, 160, 3), 255, np.uint8)
    shot[40:100, 20:90] = 90
    assert has_plain_backdrop(shot) and not has_plain_backdrop(scene)


@pytest.mark.parametrize("seed", range(4))
def test_a_stretched_box_stays_on_its_object(seed):
    pixels = np.zeros((90, 120, 3), np.uint8)
    pixels[20:70, 30:90] = 255
    result, box = stretched(pixels, np.array([30, 20, 90, 70]), np.random.default_rng(seed), deviation=0.5)
    rows, columns = np.nonzero(result[..., 0] > 127)
    assert result.shape != pixels.shape
    np.testing.assert_allclose(box, [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], atol=1)


def test_a_close_up_is_a_piece_that_its_seed_fixes():
    ramp = np.tile(np.arange(256, dtype=np.uint8), (200, 1))
    first, again, other = (CloseUp(ramp, seed=seed).open()[0] for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert abs(max(first.shape) - CLOSE_UP_SIDE) <= 1 and 128 < np.ptp(first) < 255


def test_boxes_are_grouped_by_aspect(draw):
    images, boxes, rng = drawn(draw, "cart")
    boxes[::2, 2] = boxes[::2, 0] + 0.2
    owners = aspect_clusters(images, boxes, 2, rng).owners
    assert {tuple(owners[::2]), tuple(owners[1::2])} == {(0,) * 12, (1,) * 12}


def test_a_large_folder_is_sampled_throughout(tmp_path):
    for index in range(30):
        (tmp_path / f"{index:02}.jpg").touch()
    assert [photo.path.stem for photo in FolderSource(tmp_path, "car").images("car", 3).photos] == ["00", "10", "20"]
