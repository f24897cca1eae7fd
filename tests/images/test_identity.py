import numpy as np
from PIL import Image

from levan.images.identity import photo_ids


def test_a_photo_has_one_id_in_every_form(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    Image.fromarray(pixels).save(path := tmp_path / "photo.png")
    same = photo_ids([pixels, Image.fromarray(pixels), path, path.read_bytes()])
    others = photo_ids([pixels[::-1], pixels.reshape(30, 20, 3), tmp_path / "missing.png"])
    assert len(set(same)) == 1
    assert len({same[0], *others}) == 4
    assert others[-1] == 0
