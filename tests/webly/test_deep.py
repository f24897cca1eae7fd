"""Learning with no boxes on deep features: its steps on made-up tokens, and one run on real photos."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import levan
from levan.dpm.appearance import Appearance
from levan.dpm.detection.interiors import variation
from levan.dpm.detection.masks import token_odds
from levan.dpm.training.deep.scenes import Scene
from levan.features.deep.descriptors import descriptors
from levan.features.deep.encoding import DEPTH, Encoding
from levan.features.deep.generic import generic_scenes
from levan.images.boxes import iou
from levan.images.listing import list_images
from levan.webly.deep import collages
from levan.webly.deep.background import unlike_all, with_likely_misses
from levan.webly.deep.cosegmentation import cosegment
from levan.webly.deep.locating import learn_foreground
from levan.webly.deep.mosaics import Cutout, token_mosaic
from levan.webly.deep.naming import with_variations
from levan.webly.deep.splitting import Splitter
from levan.webly.deep.training import most_whole
from levan.webly.recipe import Cosegmentation, Recipe
from levan.webly.run.results import Example, Instance
from levan.webly.sources import Photo

KINDS = ["boat", "water", "grass", "wall", "rider", "kite", "bird"]
LOOKS = dict(zip(KINDS, np.random.default_rng(0).normal(0, 16, (len(KINDS), DEPTH)), strict=True))


def photo(rng, ground, thing=None, rider=False):
    """The encoding of a thing anywhere on a ground, and the thing's cells."""
    codes, mask = np.tile(LOOKS[ground], (14, 16, 1)), np.zeros((14, 16), bool)
    top, left = rng.integers(3, 9), rng.integers(1, 10)
    if thing:
        mask[top : top + 4, left : left + 5] = True
        codes[mask] = LOOKS[thing]
    if rider:
        codes[top - 2 : top, left + 1 : left + 4] = (LOOKS["rider"] + LOOKS[thing]) / 1.4
    codes = (codes + rng.normal(0, 8, codes.shape)).clip(-127, 127)
    return Encoding(codes.astype(np.int8), codes.mean(axis=(0, 1)).astype(np.int8)), mask


def background(rng):
    return [photo(rng, ground, thing)[0] for ground in ("grass", "wall") for thing in (None, "bird") * 10]


def overlap(weights, pairs):
    found = np.array([token_odds(encoding, weights) > 0 for encoding, _ in pairs])
    truth = np.array([mask for _, mask in pairs])
    return (found & truth).sum() / (found | truth).sum()


def test_recurring_surroundings_are_not_taken_for_the_object():
    rng = np.random.default_rng(0)
    pairs = [photo(rng, "water", "boat") for _ in range(20)]
    assert overlap(cosegment([each for each, _ in pairs], background(rng), None, rng), pairs) > 0.95


@pytest.mark.parametrize(("ridden", "is_left_out"), [(10, True), (20, False)])
def test_people_are_left_out_unless_the_concept_never_comes_without_them(ridden, is_left_out):
    rng = np.random.default_rng(0)
    pairs = [photo(rng, "water", "boat", rider=index < ridden) for index in range(20)]
    person = np.r_[10 * descriptors(LOOKS["rider"]), -4].astype(np.float32)
    weights = cosegment([each for each, _ in pairs], background(rng), person, rng)
    assert (overlap(weights, pairs) > 0.95) == is_left_out


def test_another_sense_and_a_contaminated_background_are_noticed():
    rng = np.random.default_rng(0)
    things = {"tug": "boat", "ferry": "boat", "flying boat": "kite"}
    photos = [photo(rng, "water", thing)[0] for thing in things.values() for _ in range(12)]
    scenes = [*background(rng), photo(rng, "grass", "boat")[0], photo(rng, "wall", "boat")[0]]
    settings, generic = Cosegmentation(without_people=False), [photo(rng, "wall", "boat")[0], *background(rng)]
    found = learn_foreground(photos, np.repeat([*things], 12).tolist(), "boat", scenes, generic, settings, rng)
    assert found.other_senses == ["flying boat"] and found.suspects[40:].all() and found.suspects.sum() == 3
    assert np.flatnonzero(found.generic_suspects).tolist() == [0]
    assert token_odds(photos[-1], found.weights).max() < 0


def test_a_background_with_suspects_loses_its_likeliest_others_too():
    rng = np.random.default_rng(0)
    scenes = [photo(rng, "grass", thing)[0] for thing in ("boat", "boat", None, "boat", "bird", None)]
    weights = np.r_[10 * descriptors(LOOKS["boat"]), -4].astype(np.float32)
    assert np.flatnonzero(with_likely_misses(np.arange(6) < 2, scenes, weights)).tolist() == [0, 1, 3]
    assert not with_likely_misses(np.zeros(6, bool), scenes, weights).any()


def test_generic_scenes_stand_in_for_the_kinds_that_a_background_lacks():
    rng = np.random.default_rng(0)
    generic = [photo(rng, ground)[0] for ground in ("grass", "water", "wall")]
    assert unlike_all(generic, background(rng)) == [generic[1]]
    assert unlike_all(generic, []) == generic


def test_close_ups_are_left_out_unless_they_are_most_photos():
    whole, close = (Example(None, instances=(Instance(box),)) for box in [(0, 0.2, 0.7, 0.8), (0, 0, 1, 0.8)])
    assert most_whole([close, whole, whole]) == [whole, whole]
    assert most_whole([close, whole, close]) == [close, whole, close]


@pytest.mark.parametrize("seed", range(8))
def test_a_collage_has_a_box_on_each_instance_that_it_shows(tmp_path, monkeypatch, seed):
    pixels = np.full((120, 160, 3), (0, 255, 0), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "grass.png")
    pixels[30:90, 40:120] = 255, 0, 0
    Image.fromarray(pixels).save(tmp_path / "brick.png")
    brick = Example(Photo(tmp_path / "brick.png"), instances=(Instance((0.25, 0.25, 0.75, 0.75)),))
    monkeypatch.setattr(collages, "encode", lambda pixels, cached: pixels)
    scene = collages.collage(lambda _: brick, [Example(Photo(tmp_path / "grass.png"))], [seed])
    is_red = scene.encoding[..., 0] > scene.encoding[..., 1]
    covered = np.zeros_like(is_red)
    for left, top, right, bottom in np.rint(14 * np.r_[scene.boxes, scene.ignored]).astype(int):
        covered[top:bottom, left:right] = True
    assert len(scene.boxes) and (covered & is_red).sum() > 0.95 * (covered | is_red).sum()


def test_touching_instances_are_split_and_single_ones_are_not():
    rng = np.random.default_rng(0)
    parts = np.kron(rng.normal(0, 10, (3, 3, DEPTH)), np.ones((2, 2, 1))) + LOOKS["boat"]
    weights = np.r_[10 * descriptors(LOOKS["boat"]), -4].astype(np.float32)

    def row_of(count):
        codes = np.tile(LOOKS["water"], (10, 20, 1))
        codes[2:8, 1 : 1 + 6 * count] = np.tile(parts, (1, count, 1))
        codes = (codes + rng.normal(0, 1, codes.shape)).astype(np.int8)
        return Encoding(codes, codes[0, 0]), Instance((0.05, 0.2, 0.05 + 0.3 * count, 0.8))

    splitter = Splitter([row_of(1) for _ in range(20)], weights, rng)
    assert len(splitter.split(*row_of(1))) == 1
    pieces = [piece.box for piece in splitter.split(*row_of(2))]
    assert len(pieces) == 2 and iou(pieces, [[0.05, 0.2, 0.35, 0.8], [0.35, 0.2, 0.65, 0.8]]).diagonal().min() > 0.5


def test_a_mosaic_has_a_box_around_all_that_was_pasted():
    rng = np.random.default_rng(0)
    source = Scene(Encoding(np.full((8, 8, DEPTH), 100, np.int8), np.zeros(DEPTH, np.int8)))
    cutout = Cutout(None, source, np.array([0.1, 0.2, 0.9, 0.8]), np.ones((8, 8), bool))
    canvas = Scene(Encoding(np.zeros((24, 32, DEPTH), np.int8), np.zeros(DEPTH, np.int8)))
    for _ in range(20):
        mosaic, covered = token_mosaic(canvas, lambda _: cutout, rng), np.zeros((24, 32), bool)
        for left, top, right, bottom in np.r_[mosaic.boxes, mosaic.ignored].astype(int):
            covered[top:bottom, left:right] = True
        assert len(mosaic.boxes) and np.array_equal(mosaic.encoding.codes[..., 0] == 100, covered)


def test_a_variation_is_named_only_if_it_can_be_told():
    rng = np.random.default_rng(0)
    looks = {"pug": "boat", "dalmatian": "kite", "dog": "bird", "nice dog": "bird"}
    tokens = np.array([LOOKS[look] + rng.normal(0, 8, DEPTH) for look in looks.values() for _ in range(40)]) / 16
    appearance = with_variations(Appearance(token_weights=np.zeros(129)), tokens, np.repeat([*looks], 40).tolist())
    named = [variation(appearance, LOOKS[look] / 16) for look in ("boat", "kite", "bird", "wall")]
    assert named == ["pug", "dalmatian", "", ""]


def test_the_generic_scenes_are_as_varied_as_real_ones():
    scenes = generic_scenes()
    assert len(scenes) > 500 and 14 < np.std([each.codes[5, 5] for each in scenes]) < 18


@pytest.fixture(scope="module")
def run(shared, network, tmp_path_factory):
    """Horses from a few photos of three phrases, with no background."""
    root = tmp_path_factory.mktemp("deep")
    for phrase in "bay_horse", "horse", "pommel_horse":
        (root / "photos" / phrase).mkdir(parents=True)
        for path in list_images(shared / "data/phrases/horse" / phrase)[:16]:
            shutil.copy(path, root / "photos" / phrase)
    recipe = Recipe(cosegmentation=Cosegmentation(pixel_mosaics=4, token_mosaics=40, collages=6))

    def learn():
        return levan.learn("horse", images=root / "photos", out=root / "run", features="deep", recipe=recipe)

    return root / "run", learn(), learn


def test_horses_from_one_folder(run, shared):
    folder, detector, _ = run
    photos = levan.read_dataset(shared / "data/voc2007", "trainval")[:20]
    assert levan.evaluate(detector, photos).ap > 0.55
    fates = {phrase.name: phrase.fate for phrase in levan.read_run(folder).phrases}
    assert fates == {"bay horse": "learned", "horse": "learned", "pommel horse": "another sense"}
    report = (folder / "report.html").read_text()
    assert "another sense" in report and "Not counted: no background photos" in report


def test_the_saved_detector_finds_the_masks_that_the_run_exported(run):
    from matplotlib.path import Path

    folder = run[0]
    document = json.loads((folder / "boxes.json").read_text())
    image, annotation = document["images"][0], document["annotations"][0]
    best = levan.load(folder / "horse.levan").detect(folder / image["file_name"], threshold=-1, masks=True)[0]
    centres = np.indices(best.masks[0].shape).reshape(2, -1).T[:, ::-1] + 0.5
    exported = Path(np.reshape(annotation["segmentation"][0], (-1, 2))).contains_points(centres)
    assert (exported & best.masks.ravel()).sum() > 0.7 * (exported | best.masks.ravel()).sum()
    assert best.masks.sum() < 0.8 * np.prod(annotation["bbox"][2:])


def test_corrections_change_what_is_found(run, shared, tmp_path):
    folder, detector, learn = run
    boxed, mistaken = levan.read_dataset(shared / "data/voc2007", "trainval")[20].only("horse"), tmp_path / "a.png"
    Image.open(list_images(shared / "data/phrases/horse/cartoon_horse")[0]).save(mistaken)
    before = detector.detect(mistaken, threshold=-2)[0]
    corrections = levan.Corrections(folder)
    corrections.set_boxes(boxed.image, boxed.boxes.tolist())
    corrections.mark_false_alarm(mistaken, before.boxes[0].tolist())
    corrected = learn()
    assert corrected.detect(mistaken, threshold=-2).scores[0] < before.scores[0] - 0.2
    assert iou(corrected.detect(boxed.image, threshold=-1).boxes[0], boxed.boxes).max() > 0.6
