import copy
import logging
import pickle
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.kernel_approximation import AdditiveChi2Sampler
from sklearn.pipeline import make_pipeline

import levan
from levan import _core
from levan.codebook import bags, learning
from levan.codebook.model import BUNDLED, project
from levan.codebook.patches import MIRRORED, patch_boxes, working_image
from levan.codebook.pool import pool_shares
from levan.images.boxes import areas, intersections, iou

FORMATS = Path(__file__).with_name("formats")


def same(first, second):
    (header, arrays), (other_header, others) = first.codebook_.contents(), second.codebook_.contents()
    return header == other_header and all(np.array_equal(arrays[name], others[name]) for name in arrays)


def test_a_bag_holds_salient_windows_their_parts_and_some_background():
    image = np.full((400, 400, 3), 120, np.uint8)
    image[60:280, 100:320] = np.kron(np.random.default_rng(0).integers(0, 256, (4, 4, 3)), np.ones((55, 55, 1)))
    patches = bags.choose_patches(image, np.random.default_rng(0))
    boxes = 400 * patch_boxes(image.shape, patches)
    on_object = intersections(boxes, [100, 60, 320, 280])[:, 0] / areas(boxes)
    assert 120 <= len(boxes) <= 150
    assert patches[:, 0].min() == 64
    assert on_object[:50].mean() > 0.7
    assert (on_object[50:60] < 0.2).all()
    assert on_object[65:].mean() > 0.5
    assert (iou(boxes, boxes) - np.eye(len(boxes))).max() < 0.601


def test_a_word_responds_to_its_object_in_new_images(codebook, picture):
    assert list(codebook.words_) == ["cart", "kite", "nothing"]
    assert codebook.codebook_.centres.shape == (3, 6, 192)
    for index, word in enumerate(["cart", "kite"]):
        image, box = picture(word, 77)
        pixels = working_image(image)
        patches = np.concatenate(codebook.sampling().patches(pixels.shape))
        scores = codebook.codebook_.classifiers(_core.describe_patches(pixels, patches))
        best = patch_boxes(pixels.shape, patches)[scores[:, index].argmax()] * (image.size * 2)
        assert scores.max(axis=0).argmax() == index
        assert intersections(best, box) > 0.5 * areas(best)


@pytest.mark.parametrize("stride", [1, 2])
def test_features_are_the_plain_pooling_of_dense_patches(codebook, picture, stride):
    image, model, codebook = picture("cart")[0], codebook.codebook_, copy.copy(codebook).set_params(stride=stride)
    pixels, expected = working_image(image), dict.fromkeys(codebook.get_feature_names_out(), 0.0)
    for share, is_mirror in (0.6, False), (0.4, True):
        highest = {}
        for patches in codebook.sampling().patches(pixels.shape):
            descriptors = _core.describe_patches(pixels, patches)[:, MIRRORED if is_mirror else slice(None)].copy()
            scores = descriptors @ (model.classifiers.weights.T * model.classifiers.scales) + model.classifiers.offsets
            offsets = project(model.projection, descriptors)[:, None] - model.centres.reshape(18, -1).astype(int)
            nearest, steps = np.square(offsets).sum(axis=2).argmin(axis=1), patches[:, 1:] // stride
            is_scored = (steps % 2 == is_mirror).all(axis=1) if stride == 1 else steps.sum(axis=1) % 2 == is_mirror
            scores[~is_scored] = -30
            for box, row, concept in zip(patch_boxes(pixels.shape, patches), scores, nearest, strict=True):
                x, y = int(2 * (box[0] + box[2])), int(2 * (box[1] + box[3]))
                x = 3 - x if is_mirror else x
                for level, region in enumerate([0, 1 + y // 2 * 2 + x // 2, 5 + 4 * y + x]):
                    expected[f"{model.words[concept // 6]} #{concept % 6} region {region}"] += share
                    for word, score in zip(model.words, row, strict=True):
                        name = f"{word} {patches[0, 0]}px region {region}"
                        highest[name, level] = max(highest.get((name, level), -np.inf), score)
        for (name, level), score in highest.items():
            expected[name] += share / 4**level / (1 + np.exp(1 - 2 * score))
    responses, counts = np.split(list(expected.values()), [2 * 21 * 3])
    plain = np.r_[responses, np.sqrt(counts) / np.sqrt(counts).sum()]
    np.testing.assert_allclose(codebook.transform([image]).toarray()[0], plain, atol=1e-5)


def test_images_of_any_form_and_size(codebook, words):
    image = Image.open(path := words[0][0])
    rows = codebook.transform([path, str(path), image, np.asarray(image), np.asarray(image) / 255]).toarray()
    assert (rows == rows[0]).all()
    odd = [image.convert("L"), np.zeros((1, 1), np.uint8), image.resize((3000, 7)), image.resize((2000, 2500))]
    features = codebook.transform(odd).toarray()
    np.testing.assert_allclose(features[:, 2 * 21 * 3 :].sum(axis=1), 1, rtol=1e-5)
    assert codebook.transform([]).shape == (0, rows.shape[1])
    assert codebook.transform(np.zeros((2, 30, 40), np.uint8)).shape[0] == 2


@pytest.mark.parametrize("images", ["a.jpg", np.zeros((50, 50, 3), np.uint8), Image.new("L", (9, 9))])
def test_one_image_is_not_taken_for_many(codebook, images):
    with pytest.raises(levan.InputError, match="must be a list"):
        codebook.transform(images)


def test_transform_names_a_bad_file(codebook, words):
    with pytest.raises(levan.InputError, match=r"lost\.jpg"):
        codebook.transform([words[0][0], "lost.jpg"])


@pytest.mark.threads
def test_results_do_not_depend_on_the_workers(codebook, words, monkeypatch):
    monkeypatch.setattr(learning, "IMAGES_FOR_PROCESSES", 0)
    twin = clone(codebook).set_params(n_jobs=2).fit([Image.open(path) for path in words[0]], words[1])
    assert same(twin, codebook)
    assert (twin.transform(words[0]) != codebook.transform(words[0])).nnz == 0


def test_bad_images_and_duplicates_are_skipped(words, caplog):
    first = Image.open(words[0][0])
    images = [first, first.resize((120, 96)), "lost.jpg", np.zeros((1, 1), np.uint8), "gone.jpg"]
    with caplog.at_level(logging.WARNING):
        learned = levan.VisualConcepts(n_jobs=1).fit(images, [7, 7, 7, 8, 9])
    assert list(learned.words_) == ["7", "8"]
    assert [learned.codebook_.notes[0][name] for name in ("images", "duplicates", "unreadable")] == [1, 1, 1]
    assert "lost.jpg" in caplog.text
    assert "left out 9" in caplog.text


def test_negatives_are_five_times_the_positives_from_a_pool_that_does_not_grow(words):
    learned = levan.VisualConcepts(2, n_jobs=1).fit(words[0][:8], list("abcdefgh"))
    assert all(notes["negatives"] == 5 * notes["patches"] for notes in learned.codebook_.notes)
    for count in 7, 24, 716, 10_000:
        shares = pool_shares(np.full(count, 400), [True] * count, 5)
        assert 2100 <= shares.sum() - shares.max() <= 2101
        assert np.ptp(shares) <= 1


def test_words_are_added_without_changing_the_others(codebook, words, picture):
    grown = copy.copy(codebook).add_words(
        [*words[0][5:10], *(picture("cart", i)[0] for i in range(3))], ["kite"] * 5 + ["bus"] * 3
    )
    assert list(grown.words_) == ["cart", "kite", "nothing", "bus"]
    assert np.array_equal(grown.codebook_.centres[:3], codebook.codebook_.centres)
    before, after = (each.transform([picture("cart", 50)[0]]).toarray()[0] for each in (codebook, grown))
    assert np.array_equal(before[:3], after[:3])
    assert after[3] > 0.5
    with pytest.raises(levan.InputError, match="give some images of words that the codebook has"):
        grown.add_words(words[0][:2], ["new", "new"])


def test_an_interrupted_run_resumes(codebook, words, tmp_path, monkeypatch):
    real, calls = learning.learn_word, []

    def counted(word, *rest):
        calls.append(word)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return real(word, *rest)

    monkeypatch.setattr(learning, "learn_word", counted)
    twin = clone(codebook).set_params(work_dir=tmp_path)
    with pytest.raises(KeyboardInterrupt):
        twin.fit(*words)
    assert same(twin.fit(*words), codebook)
    assert same(twin.fit(*words), codebook)
    assert calls == ["cart", "kite", "kite", "nothing"]
    assert not (tmp_path / "stages/pool").exists()


def test_scikit_learn_conventions(codebook, train, held_out):
    with pytest.raises(NotFittedError):
        clone(codebook).transform(train[0])
    twin = pickle.loads(pickle.dumps(codebook))
    before = pickle.dumps(twin)
    assert (twin.transform(train[0][:1]) != codebook.transform(train[0][:1])).nnz == 0
    assert pickle.dumps(twin) == before
    pipeline = make_pipeline(clone(codebook), AdditiveChi2Sampler(), levan.LinearSVM())
    assert pipeline.fit(*train).score(*held_out) > 0.9


@pytest.mark.parametrize(
    "setting",
    [{"n_clusters": 0}, {"n_clusters": 101}, {"C": -1}, {"stride": 0}, {"patch_sizes": (32,)}, {"patch_sizes": 64}],
)
def test_wrong_settings_are_refused(words, setting):
    with pytest.raises(levan.InputError, match=r"must be|clusters"):
        levan.VisualConcepts(**setting).fit(*words)


def test_files(codebook, tmp_path):
    codebook.save(path := tmp_path / "words.levan")
    loaded = levan.VisualConcepts.load(path)
    assert same(loaded, codebook)
    assert loaded.get_params() == codebook.get_params() | {"n_jobs": None}
    with pytest.raises(levan.InputError, match="codebook"):
        levan.load(path)
    levan.load("horse").save(tmp_path / "horse.levan")
    with pytest.raises(levan.InputError, match="detector"):
        levan.VisualConcepts.load(tmp_path / "horse.levan")
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(levan.InputError, match="cut off"):
        levan.VisualConcepts.load(path)


def test_version_1_files_give_what_they_gave():
    y, x = np.mgrid[:400, :400]
    image = np.dstack([(x * y // 97) % 256, (x // 25 + y // 40) % 2 * 200, (x + 3 * y) % 256]).astype(np.uint8)
    features = levan.VisualConcepts.load(FORMATS / "codebook-1.levan").transform([image]).toarray()[0]
    expected = [0.998, 0.798, 0.43, 0.032, 0.005, 0.0, 0.034, 0.013, 0.076]
    np.testing.assert_allclose(features[np.r_[:3, 126:132]], expected, atol=0.01)
    classifier = levan.VisualConceptClassifier.load(FORMATS / "classifier-1.levan")
    assert list(classifier.classes_) == ["cart", "kite", "nothing"]
    np.testing.assert_allclose(classifier.decision_function([image])[0], [-0.055, -0.994, -0.011], atol=0.02)


def test_the_bundled_codebook_is_small_and_broad():
    assert BUNDLED.stat().st_size <= 5_000_000
    assert len(levan.VisualConcepts.load().words_) >= 100
