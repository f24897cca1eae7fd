"""Pictures composed from the sample photos that scikit-learn and matplotlib ship, for use with no data at hand."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from levan.errors import LevanError

_PORTRAIT = ("matplotlib", "mpl-data/sample_data/grace_hopper.jpg")
_SCENES = (("sklearn", "datasets/images/china.jpg"), ("sklearn", "datasets/images/flower.jpg"))
_HEAD = (130, 10, 400, 350)  # in the portrait


def sample_photos() -> list[Path]:
    """A portrait, then two scenes."""
    paths = []
    for package, name in (_PORTRAIT, *_SCENES):
        spec = find_spec(package)  # importing the package would take a second
        if not (spec and spec.origin and (path := Path(spec.origin).parent / name).is_file()):
            raise LevanError(f"the sample photo {name} is missing from this installation of {package}")
        paths.append(path)
    return paths


class Composer:
    """Pastes the portrait's head, at random sizes, tilts and brightnesses, on patchworks of the scenes."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        portrait, *self._scenes = (Image.open(path).convert("RGB") for path in sample_photos())
        self._head = portrait.crop(_HEAD)
        outline = Image.new("L", self._head.size)
        ImageDraw.Draw(outline).rounded_rectangle((8, 8, outline.width - 8, outline.height - 8), 110, fill=255)
        self._head.putalpha(outline.filter(ImageFilter.GaussianBlur(4)))

    def background(self, size: tuple[int, int]) -> Image.Image:
        """A view of one scene, with a patch of another so that the head is not the only thing pasted."""
        picture = self._view(size)
        patch = self._view((size[0] // 2, size[1] // 2))
        picture.paste(patch, self._place(patch, picture), self._head.getchannel("A").resize(patch.size))
        return picture

    def with_object(self, size: tuple[int, int], low: float, high: float) -> tuple[Image.Image, list[int]]:
        """A picture whose head takes from `low` to `high` of its height, and the head's box."""
        picture = self.background(size)
        height = size[1] * self._random.uniform(low, high)
        width = height * self._head.width / self._head.height * self._random.uniform(0.93, 1.07)
        head = self._vary(self._head.resize((round(width), round(height))))
        head = head.rotate(self._random.uniform(-8, 8), Image.Resampling.BICUBIC)
        x, y = self._place(head, picture)
        picture.paste(head, (x, y), head)
        return picture, [x, y, x + head.width, y + head.height]

    def _view(self, size: tuple[int, int]) -> Image.Image:
        scene = self._scenes[self._random.integers(len(self._scenes))]
        scale = min(scene.width / size[0], scene.height / size[1]) * self._random.uniform(0.45, 0.99)
        width, height = size[0] * scale, size[1] * scale
        x, y = self._random.uniform(0, scene.width - width), self._random.uniform(0, scene.height - height)
        return self._vary(scene.resize(size, box=(x, y, x + width, y + height)))

    def _vary(self, image: Image.Image) -> Image.Image:
        image = ImageEnhance.Brightness(image).enhance(self._random.uniform(0.7, 1.25))
        return ImageOps.mirror(image) if self._random.random() < 0.5 else image

    def _place(self, piece: Image.Image, picture: Image.Image) -> tuple[int, int]:
        x, y = self._random.integers([picture.width - piece.width + 1, picture.height - piece.height + 1])
        return int(x), int(y)
