"""A damaged codebook or classifier file is refused in one line, or else it works on an image."""

import numpy as np
import pytest
from hypothesis import given

import levan

from .damage import attempt, damage_archive, generators

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module")
def folder(tmp_path_factory, picture):
    folder, images = tmp_path_factory.mktemp("codebooks"), [picture, picture[::2], picture // 4, picture[::3] // 4]
    concepts = levan.VisualConcepts(2, n_rounds=1, patch_sizes=[200], stride=4, n_jobs=1).fit(images, list("aabb"))
    concepts.save(folder / "codebook")
    levan.VisualConceptClassifier(concepts, n_jobs=1).fit(images, list("xxyz"), np.eye(4)).save(folder / "classifier")
    return folder


@given(generators)
def test_codebook_files(folder, picture, rng):
    damage_archive(rng, folder / "codebook", folder / "damaged")
    if concepts := attempt(levan.VisualConcepts.load, folder / "damaged"):
        features = concepts.transform([picture]).toarray()
        assert (
            features.shape == (1, len(concepts.get_feature_names_out())) and 0 <= features.min() <= features.max() <= 1
        )
        concepts.save(folder / "again")


@given(generators)
def test_classifier_files(folder, picture, rng):
    damage_archive(rng, folder / "classifier", folder / "damaged")
    if classifier := attempt(levan.VisualConceptClassifier.load, folder / "damaged"):
        for _, score in (attempt(classifier.classify, [picture], np.ones((1, 4))) or [[]])[0]:
            assert np.isfinite(score)
        classifier.save(folder / "classifier again")
