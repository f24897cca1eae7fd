from pathlib import Path

import numpy as np
import pytest
import sklearn
from scipy import sparse
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.metrics.pairwise import additive_chi2_kernel
from sklearn.model_selection import GridSearchCV, cross_val_score

import levan
from levan.codebook import classifier, kernels
from levan.codebook.folders import flattened, read_folders
from levan.codebook.multiple_kernels import class_targets, fit_svms
from levan.codebook.probabilities import PlattScaling, fit_platt


def test_it_classifies_and_survives_a_file(codebook, train, held_out, tmp_path, monkeypatch):
    model = levan.VisualConceptClassifier(codebook, class_weight={"cart": 2}).fit(*train)
    assert model.score(*held_out) == 1
    model.save(tmp_path / "model.levan")
    loaded = levan.VisualConceptClassifier.load(tmp_path / "model.levan")
    assert np.array_equal(loaded.decision_function(held_out[0]), model.decision_function(held_out[0]))
    assert (loaded.class_weight, loaded.C_, loaded.weight_) == ({"cart": 2}, model.C_, model.weight_)
    assert list(loaded.predict(held_out[0])) == held_out[1]
    monkeypatch.setattr(classifier, "_BATCH", 2)
    found = loaded.classify([*held_out[0][3:5], b"", held_out[0][-1]])
    assert [each and each[0][0] for each in found] == ["cart", "kite", None, "nothing"]
    assert loaded.predict([]).shape == (0,)
    with pytest.raises(levan.InputError, match=r"lost\.jpg"):
        loaded.predict(["lost.jpg"])
    with pytest.raises(levan.InputError, match="classifier"):
        levan.VisualConcepts.load(tmp_path / "model.levan")


def test_it_is_the_linear_svm_on_the_weighted_chi_square_map(codebook, train, held_out):
    images, y = train[0][:12], np.arange(12) // 6
    model = levan.VisualConceptClassifier(codebook, C=0.3, weight=0.7).fit(images, y)
    features, parts = codebook.transform(images + held_out[0]).toarray(), []
    for columns, share in (slice(126), 0.7), (slice(126, None), 0.3):
        mapped = kernels.chi_square_map(features[:, columns])
        parts.append((mapped - mapped[:12].mean(axis=0)) * np.sqrt(share / mapped[:12].var(axis=0).sum()))
    plain = levan.LinearSVM(0.3, tol=1e-5).fit(np.hstack(parts)[:12], y)
    np.testing.assert_allclose(
        model.decision_function(held_out[0]), plain.decision_function(np.hstack(parts)[12:]), atol=0.03
    )


def test_a_fitted_codebook_is_never_refitted(codebook, train, monkeypatch):
    monkeypatch.setattr(levan.VisualConcepts, "fit", None)
    model = levan.VisualConceptClassifier(codebook, C=1, weight=0.5)
    assert clone(model).codebook.codebook_ is codebook.codebook_
    assert cross_val_score(model, *train, cv=2, error_score="raise").mean() > 0.8
    grid = [{"codebook__stride": [4]}, {"codebook": [codebook, FrozenEstimator(codebook)]}]
    search = GridSearchCV(model, grid, cv=2, error_score="raise").fit(*train)
    assert search.best_estimator_.codebook_.codebook_ is codebook.codebook_
    assert codebook.stride == 2
    with pytest.raises(levan.InputError, match="not fitted"):
        levan.VisualConceptClassifier(levan.VisualConcepts()).fit(*train)


def test_extra_features_decide_what_the_images_cannot(codebook, train, tmp_path):
    images, y = train[0], np.arange(18) % 2
    extra = np.c_[y, np.random.default_rng(0).random(18) / 9]
    model = levan.VisualConceptClassifier(codebook).fit([*images, "lost.jpg"], [*y, 0], extra=np.r_[extra, [[9, 9]]])
    model.save(tmp_path / "model.levan")
    assert (
        model.load(tmp_path / "model.levan").score(images, 1 - y, extra=sparse.csr_array(np.c_[1 - y, extra[:, 1]]))
        == 1
    )
    with pytest.raises(levan.InputError, match="2 extra features, but got 0"):
        model.predict(images)
    with sklearn.config_context(enable_metadata_routing=True):
        model.set_fit_request(extra=True).set_score_request(extra=True)
        assert cross_val_score(model, images, y, params={"extra": extra}, cv=2, error_score="raise").mean() == 1


def test_several_labels_an_image(codebook, train, held_out):
    def matrix(labels):
        return np.array([[label == "cart", label != "nothing"] for label in labels], int)

    model = levan.VisualConceptClassifier(codebook).fit(train[0], matrix(train[1]))
    assert model.score(held_out[0], matrix(held_out[1])) > 0.9


def test_the_default_codebook_tells_left_from_right_from_one_example():
    y, x = np.mgrid[:90, :90]
    stripes = [((x + sign * y) // width % 2 * 200).astype(np.uint8) for width in (7, 9) for sign in (1, -1)]
    assert list(levan.VisualConceptClassifier().fit(stripes[:2], [True, False]).predict(stripes[2:])) == [True, False]


def test_the_default_codebook_on_real_photos(shared):
    scenes = read_folders(shared / "data/scene15")
    first, second = (
        {name: scenes[name][part] for name in ("Coast", "Kitchen", "Street")} for part in (slice(5), slice(5, 10))
    )
    assert levan.VisualConceptClassifier().fit(*flattened(first)).score(*flattened(second)) > 0.85


@pytest.mark.parametrize("useful", [0, 1])
def test_cross_validation_favours_the_kernel_that_helps(useful):
    rng, y = np.random.default_rng(0), np.arange(150) % 3
    features = rng.normal(size=(2, 150, 60)).astype(np.float32)
    features[useful, :, :3] += 2 * np.eye(3)[y]
    grams = {kind: rows @ rows.T for kind, rows in zip(("responses", "counts"), features, strict=True)}
    weight = fit_svms(grams, class_targets(y, 3)).hyperparameters.weight
    assert weight < 0.5 if useful else weight > 0.5


def test_gram_matrices_in_chunks(monkeypatch):
    monkeypatch.setattr(kernels, "CHUNK", 150)
    rng = np.random.default_rng(0)
    features = (rng.random((70, 300)) * (rng.random((70, 300)) < np.linspace(0, 1, 300) ** 3)).astype(np.float32)
    mapped, factors = kernels.chi_square_map(features), rng.normal(size=(70, 2))
    for form in np.asarray, sparse.csr_array:
        np.testing.assert_allclose(kernels.gram(form(features)), mapped @ mapped.T, rtol=1e-4)
        np.testing.assert_allclose(kernels.combine_rows(form(features), factors), mapped.T @ factors, atol=1e-4)
    exact = (features.sum(axis=1)[:, None] + features.sum(axis=1) + additive_chi2_kernel(features)) / 2
    np.testing.assert_allclose(mapped @ mapped.T, exact, rtol=0.15)


@pytest.mark.parametrize(
    ("settings", "count", "labels", "message"),
    [
        ({}, 2, ["a", "a"], "two or more classes"),
        ({}, 2, ["a"], "2 images and 1 labels"),
        ({}, 20_001, np.arange(20_001) % 2, "over the limit"),
        ({"weight": 2}, 2, [0, 1], "weight must be"),
        ({"features": "sift"}, 2, [0, 1], "features must be"),
        ({"cv": 1}, 2, [0, 1], "cv must be"),
    ],
)
def test_wrong_input_is_refused_before_any_image_is_read(codebook, settings, count, labels, message):
    with pytest.raises(levan.InputError, match=message):
        levan.VisualConceptClassifier(codebook, **settings).fit(["lost.jpg"] * count, labels)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities_agree_with_predictions_and_survive_a_file(codebook, train, held_out, tmp_path, n_classes):
    model = levan.VisualConceptClassifier(codebook).fit(*(column[: 6 * n_classes] for column in train))
    chances = model.predict_proba(held_out[0])
    assert chances.shape == (12, n_classes)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert list(model.classes_[chances.argmax(axis=1)]) == list(model.predict(held_out[0]))
    assert 0.7 < chances[:4, 0].mean() < 0.999
    model.save(tmp_path / "model.levan")
    assert np.array_equal(model.load(tmp_path / "model.levan").predict_proba(held_out[0]), chances)


def test_one_image_a_class_gives_no_probabilities(codebook, train):
    model = levan.VisualConceptClassifier(codebook).fit(train[0][::6], train[1][::6])
    assert model.predictions(train[0][:1])[0][0].probability is None
    with pytest.raises(levan.InputError, match="two or more images of each class"):
        model.predict_proba(train[0][:1])


@pytest.mark.parametrize("is_multilabel", [False, True])
def test_platt_scaling_recovers_true_probabilities(is_multilabel):
    rng, truth = np.random.default_rng(0), PlattScaling(2.5, -0.7 * is_multilabel)
    scores = rng.normal(size=(4000, 3))
    chances = truth.probabilities(scores, is_multilabel)
    is_true = rng.random(scores.shape) < chances if is_multilabel else rng.multinomial(1, chances)
    fitted = fit_platt(scores, np.where(is_true, 1, -1), is_multilabel)
    np.testing.assert_allclose(fitted.probabilities(scores, is_multilabel), chances, atol=0.03)


@pytest.mark.usefixtures("network")
def test_deep_features_tell_like_rooms_apart(shared, tmp_path):
    scenes = read_folders(shared / "data/scene15")
    rooms = "Bedroom", "Kitchen", "LivingRoom", "Office"
    first, second = (flattened({name: scenes[name][part] for name in rooms}) for part in (slice(4), slice(4, 10)))
    model = levan.VisualConceptClassifier(features="deep").fit(*first)
    model.save(tmp_path / "model.levan")
    loaded = levan.VisualConceptClassifier.load(tmp_path / "model.levan")
    assert loaded.features == "deep"
    assert loaded.score(*second) > 0.85
    assert np.array_equal(loaded.predict_proba(second[0][:2]), model.predict_proba(second[0][:2]))


def test_a_version_2_file_gives_what_it_gave():
    y, x = np.mgrid[:400, :400]
    image = np.dstack([(x * y // 97) % 256, (x // 25 + y // 40) % 2 * 200, (x + 3 * y) % 256]).astype(np.uint8)
    model = levan.VisualConceptClassifier.load(Path(__file__).with_name("formats") / "classifier-2.levan")
    np.testing.assert_allclose(model.predict_proba([image])[0], [0.692, 0.308], atol=0.03)
