import io

import numpy as np
from PIL import Image

from levan.images.duplicates import find_repeats, fingerprint
from levan.images.loading import load_image


def test_copies_are_repeats_and_other_pictures_are_not():
    rng = np.random.default_rng(0)
    pictures = [Image.fromarray(rng.integers(0, 256, (15, 20, 3), np.uint8)).resize((200, 150)) for _ in range(40)]
    encoded = io.BytesIO()
    pictures[0].save(encoded, "JPEG", quality=30)
    copies = [
        encoded.getvalue(),
        pictures[1].resize((90, 90)),
        pictures[2].transpose(Image.Transpose.FLIP_LEFT_RIGHT),
        pictures[3].convert("L"),
        pictures[4].point(lambda value: value * 0.7 + 20),
    ]
    repeats = find_repeats([fingerprint(load_image(each)) for each in pictures + copies])
    assert repeats.tolist() == [False] * 40 + [True] * 5
    assert len(find_repeats([])) == 0
