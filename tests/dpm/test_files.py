import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from scipy.io import savemat

import levan


@pytest.fixture
def saved(model, tmp_path):
    levan.Detector([model]).save(tmp_path / "thing.levan")
    return tmp_path / "thing.levan"


def test_everything_survives_saving(model, tmp_path):
    uneven = (model.components[0], model.components[1].rescaled(2, 1))
    models = [model, replace(model, label="ü <b>", components=uneven, padding=(2, 3), calibration=None, interval=4)]
    levan.Detector(models).save(tmp_path / "two")
    for before, after in zip(models, levan.load(tmp_path / "two").models, strict=True):
        np.testing.assert_equal(vars(after) | {"components": None}, vars(before) | {"components": None})
        for old, new in zip(before.components, after.components, strict=True):
            for name, value in vars(old).items():
                assert_array_equal(getattr(new, name), value)


def test_mirrored_filters_are_stored_once(saved):
    assert [name for name in sorted(load_file(saved)) if name.endswith("root")] == ["0.0.root", "0.2.root"]


def test_an_imported_model_scores_the_same_once_saved(shared, tmp_path):
    imported, photo = levan.load(shared / "reference/models/horse_final.mat"), shared / "reference/golden/000084.png"
    imported.save(tmp_path / "horse.levan")
    expected, found = (one.detect(photo, threshold=-1) for one in (imported, levan.load(tmp_path / "horse.levan")))
    assert len(found)
    assert_array_equal(np.c_[found.boxes, found.scores], np.c_[expected.boxes, expected.scores])


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda arrays, header: header.update(version=99), "newer levan"),
        (lambda arrays, header: header.update(kind="codebook"), "does not hold a levan detector"),
        (lambda arrays, header: header["models"][0].update(interval=0), "interval"),
        (lambda arrays, header: header["models"][0].update(label=7), "label"),
        (lambda arrays, header: header["models"][0].update(calibration=[1]), "calibration"),
        (lambda arrays, header: header["models"][0].update(padding=[1]), "padding"),
        (lambda arrays, header: header["models"][0].update(cell_size=8.0), "cell size"),
        (lambda arrays, header: arrays.pop("0.0.root"), "damaged"),
        (lambda arrays, header: arrays.update({"0.0.root": np.zeros((4, 7, 31), "f4")}), "root must have shape"),
        (lambda arrays, header: arrays.update({"0.0.bias": np.full(2, np.nan, "f4")}), "not finite"),
    ],
)
def test_a_damaged_model_is_refused(saved, damage, cause):
    with safe_open(saved, "np") as file:
        arrays, header = load_file(saved), json.loads(file.metadata()["levan"])
    damage(arrays, header)
    save_file(arrays, saved.with_name("damaged.levan"), {"levan": json.dumps(header)})
    with pytest.raises(levan.InputError, match=f"damaged.levan: .*{cause}"):
        levan.load(saved.with_name("damaged.levan"))


def test_other_files_are_refused(saved, tmp_path):
    savemat(tmp_path / "other.mat", {"model": {"type": "M"}})
    (tmp_path / "cut.mat").write_bytes((tmp_path / "other.mat").read_bytes()[:200])
    (tmp_path / "cut.levan").write_bytes(saved.read_bytes()[:-9])
    (tmp_path / "empty").touch()
    causes = {"other.mat": "voc-release5 model", "cut.mat": "cut off", "cut.levan": "cut off", "empty": "cut off"}
    for name, cause in (causes | {"missing.levan": "no such file", ".": "folder"}).items():
        with pytest.raises(levan.InputError, match=cause):
            levan.load(tmp_path / name)


def test_a_file_of_format_version_1_detects_as_it_did():
    """The file is frozen: a later format must migrate it."""
    detector = levan.load(Path(__file__).with_name("formats") / "version-1.levan")
    found = detector.detect((np.indices((70, 90)).prod(axis=0) % 251).astype(np.uint8), max_detections=3)
    expected = [
        [50.0234, 0.0, 65.4779, 9.4214, 0.0659, 0.7908],
        [36.5043, 15.8603, 48.1271, 23.6673, 0.0612, 0.7868],
        [44.4817, 19.9133, 56.3376, 27.8188, 0.055, 0.7816],
    ]
    assert_allclose(np.c_[found.boxes, found.scores, found.confidences], expected, atol=1e-3)
    assert (set(found.phrases), detector.models[0].provenance) == ({"wide thing"}, {"data": {"photos": 3}})


@pytest.mark.parametrize(("extra_octave", "expected"), [(False, [0.75, 2]), (True, [0.75, 1.75, 2])])
def test_the_penalty_of_version_1_becomes_a_bias_for_each_octave(tmp_path, extra_octave, expected):
    arrays = {
        "0.0.root": np.zeros((2, 2, 32), "f4"),
        "0.0.parts": np.zeros((0, 6, 6, 32), "f4"),
        "0.0.bias": np.float32([1, 2]),
    }
    model = {"label": "x", "components": [{"phrase": "", "is_mirror": False}], "small_penalty": 0.25}
    header = {"kind": "detector", "version": 1, "models": [model | {"extra_octave": extra_octave}]}
    save_file(arrays, tmp_path / "old.levan", {"levan": json.dumps(header)})
    assert levan.load(tmp_path / "old.levan").components[0].bias.tolist() == expected


def test_a_file_of_format_version_2_detects_as_it_did():
    """The file is frozen: a later format must migrate it."""
    detector = levan.load(Path(__file__).with_name("formats") / "version-2.levan")
    found = detector.detect((np.indices((40, 60)).prod(axis=0) % 251).astype(np.uint8), max_detections=3, context=True)
    expected = [
        [2.0703, 14.5247, 21.4991, 31.2142, 0.3009, 0.8105],
        [31.767, 0.4511, 54.9525, 15.7627, 0.2861, 0.8056],
        [32.3193, 14.9676, 56.3278, 32.4319, 0.2668, 0.7989],
    ]
    assert_allclose(np.c_[found.boxes, found.scores, found.confidences], expected, atol=1e-3)
    assert found.phrases.tolist() == ["wide b", "wide a", "wide a"]
    assert [(model.photo_side, model.training_photos.tolist()) for model in detector.models] == [(60, [5, 7])] * 2


def test_the_appearance_in_a_file_of_format_version_2_opens_whole():
    """The file is frozen: a later format must migrate it."""
    stored = levan.load(Path(__file__).with_name("formats") / "version-2-appearance.levan").models[0].appearance
    assert_allclose(stored.shapes[0], np.tile(np.linspace(0, 1, 24), (24, 1)), atol=1e-3)
    assert_array_equal(stored.token_weights, np.arange(129))
    assert_array_equal(np.r_[stored.centre, stored.prototypes[0]], [0.5] * 256 + [1] + [0] * 255)
    assert (stored.variations, stored.least_cosines.tolist()) == (("pug",), [0.25])
