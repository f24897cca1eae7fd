"""`VisualConcepts`."""

import os
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from levan.checks import check_positive
from levan.codebook.encoding import REGIONS, Sampling, encode, image_list
from levan.codebook.model import FORMAT_VERSION, Codebook, open_codebook
from levan.errors import InputError
from levan.files.archives import Arrays, write_archive
from levan.images.loading import ImageLike

_SAVED = ("n_clusters", "C", "n_rounds", "negative_ratio", "max_images", "patch_sizes", "stride")


class VisualConcepts(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[misc, call-arg]
    """A codebook of mid-level visual concepts, learned from images that are labelled only with a word.

    Each word gets a linear classifier of patches, by miSVM against the other words, and clusters of the patches that
    it accepts. An image is a path, a PIL image or an array, and is resized to the area of 400 x 400 pixels.

    Parameters
    ----------
    n_clusters : int, default=20
        Multi-cluster concepts for each word.
    C : float, default=2000.0
        Cost of miSVM's mean hinge loss.
    n_rounds : int, default=5
        Rounds of miSVM.
    negative_ratio : float, default=5.0
        Patches of other words in the negative bag, for each of the word's own, as far as their images allow.
    max_images : int, default=500
        The most images used of one word. It bounds the memory.
    patch_sizes : sequence of int, default=(64, 96, 160)
    stride : int, default=1
        The patches that `transform` pools, and their step in eighths of a side. Both may be changed after fitting.
    work_dir : path or None, default=None
        Keeps each finished word, so that an interrupted `fit` resumes. By default a temporary folder.
    random_state : int, RandomState or None, default=0
    n_jobs : int or None, default=None
        Cores to use; None is all. Results do not depend on it.

    Attributes
    ----------
    words_ : ndarray of str
        Sorted, with those of each `add_words` after the earlier ones.
    codebook_ : Codebook
        The classifiers, the clusters, and notes on each word's data.
    """

    codebook_: Codebook

    def __init__(
        self,
        n_clusters: int = 20,
        *,
        C: float = 2000.0,
        n_rounds: int = 5,
        negative_ratio: float = 5.0,
        max_images: int = 500,
        patch_sizes: tuple[int, ...] = (64, 96, 160),
        stride: int = 1,
        work_dir: str | os.PathLike[str] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.C = C
        self.n_rounds = n_rounds
        self.negative_ratio = negative_ratio
        self.max_images = max_images
        self.patch_sizes = patch_sizes
        self.stride = stride
        self.work_dir = work_dir
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Iterable[ImageLike], y: Iterable[Any]) -> Self:
        """Learns from images and the word of each. Unreadable images are logged and skipped."""
        return self._learn(X, y, None)

    def add_words(self, X: Iterable[ImageLike], y: Iterable[Any]) -> Self:
        """Learns the words that the codebook lacks, and leaves the others exactly as they are.

        The codebook keeps no images, so negatives come from these alone: include some of words that it has.
        """
        check_is_fitted(self)
        return self._learn(X, y, self.codebook_)

    def transform(self, X: Iterable[ImageLike]) -> Any:
        """A sparse float32 row for each image, from 0 to 1 and ready for the chi-square map.

        The pooled responses come first, by patch size, region and word, and then the counts, by region and concept.
        """
        check_is_fitted(self)
        return encode(self.codebook_, self.sampling(), image_list(X), self.n_jobs).joined()

    def get_feature_names_out(self, input_features: object = None) -> NDArray[Any]:
        """Such as "horse 64px region 0" and "horse #3 region 20". Region 0 is the image, 1 to 4 its quarters."""
        check_is_fitted(self)
        words, regions, clusters = self.codebook_.words, range(REGIONS), range(self.codebook_.centres.shape[1])
        names = [f"{word} {size}px region {r}" for size in self.patch_sizes for r in regions for word in words]
        return np.array(
            names + [f"{word} #{k} region {r}" for r in regions for word in words for k in clusters], object
        )

    @property
    def words_(self) -> NDArray[np.str_]:
        return np.array(self.codebook_.words)

    def sampling(self) -> Sampling:
        """`patch_sizes` and `stride`, checked."""
        return Sampling(self.patch_sizes, self.stride)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Writes a .levan file. It replaces an earlier codebook, and any other file only with `overwrite`."""
        write_archive(path, "codebook", FORMAT_VERSION, *self._contents(), overwrite=overwrite)

    @classmethod
    def load(cls, path: str | os.PathLike[str] | None = None) -> Self:
        """The codebook in a .levan file or a run's folder. No path, or "default", gives the bundled one."""
        with open_codebook(path) as (header, arrays):
            return cls._from_contents(header, arrays)

    def _contents(self) -> tuple[dict[str, Any], dict[str, Any]]:
        check_is_fitted(self)
        self._check_settings()
        header, arrays = self.codebook_.contents()
        seed = self.random_state if isinstance(self.random_state, Integral) else None
        return header | {"settings": {name: getattr(self, name) for name in _SAVED} | {"random_state": seed}}, arrays

    @classmethod
    def _from_contents(cls, header: Mapping[str, Any], arrays: Arrays) -> Self:
        settings = {name: header["settings"][name] for name in (*_SAVED, "random_state")}
        concepts = cls(**settings)
        concepts.patch_sizes = tuple(concepts.patch_sizes)
        concepts._check_settings()
        concepts.codebook_ = Codebook.from_contents(header, arrays)
        return concepts

    def _check_settings(self) -> None:
        check_positive(self, Integral, "n_clusters", "n_rounds", "max_images")
        check_positive(self, Real, "C", "negative_ratio")
        self.sampling()

    def _learn(self, X: Iterable[ImageLike], y: Iterable[Any], known: Codebook | None) -> Self:
        from levan.codebook.learning import learn_codebook  # slow to import, and not needed to use a codebook
        from levan.codebook.words import ConceptSettings

        self._check_settings()
        images, words = image_list(X), [] if y is None or isinstance(y, str) else list(map(str, y))
        if len(images) != len(words):
            raise InputError(f"each image needs a word: got {len(images)} images and {len(words)} words")
        grouped: dict[str, list[ImageLike]] = {word: [] for word in sorted(set(words))}
        for image, word in zip(images, words, strict=True):
            grouped[word].append(image)
        n_clusters = known.centres.shape[1] if known else int(self.n_clusters)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        settings = ConceptSettings(n_clusters, float(self.C), int(self.n_rounds), float(self.negative_ratio), seed)
        self.codebook_ = learn_codebook(
            grouped, settings, max_images=self.max_images, known=known, folder=self.work_dir, n_jobs=self.n_jobs
        )
        return self

    def __sklearn_clone__(self) -> Self:
        """Unfitted, as any clone is. It remembers the codebook for a classifier, since a search clones its grid too."""
        twin: Self = super().__sklearn_clone__()
        twin._inherited = getattr(self, "codebook_", getattr(self, "_inherited", None))
        return twin

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string, tags.target_tags.required = False, True, True
        tags.transformer_tags.preserves_dtype = []
        return tags
