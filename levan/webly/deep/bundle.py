"""Learns the statistics that ship for learning on deep features. No box is used.

    python -m levan.webly.deep.bundle VOC2007 OUT

From the first photos of VOC's train split it writes `positions.safetensors` and `generic.safetensors`, which belong in
levan/features/deep. The second depends on the first as it is installed. Only the model
of people reads the annotations, for the names of the classes that a photo shows.
"""

import sys
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from safetensors.numpy import save

from levan.arrays import Floats
from levan.features.deep.channels import token_scales
from levan.features.deep.descriptors import POSITION_DIRECTIONS, leading_components
from levan.features.deep.encoding import DEPTH, Encoding, encode
from levan.features.deep.generic import STATISTICS
from levan.files.outputs import write_output
from levan.parallel.threads import thread_map
from levan.webly.common.screening import screen
from levan.webly.deep.cosegmentation import cosegment
from levan.webly.deep.phrases import STATISTICS_PHOTOS, THUMBNAIL_SIDE, describe
from levan.webly.deep.views import open_photo
from levan.webly.sources import Photo

PHOTOS, WORDS, WORD_TOKENS, CODEBOOK_ROUNDS = 560, 4096, 80_000, 4
POSITION_FREQUENCIES, N_DIRECTIONS = 4, 4
# Photos of people with these would teach that they are part of a person.
COMPANIONS = {"bicycle", "bird", "cat", "cow", "dog", "horse", "motorbike", "sheep"}


def position_directions(encodings: Sequence[Encoding]) -> Floats:
    """The directions in which tokens vary most with smooth functions of their place."""
    tokens = np.concatenate([np.vstack(tuple(leading_components(each.codes))) for each in encodings])
    shapes = [each.codes.shape[:2] for each in encodings]
    places = np.concatenate([(np.indices(shape).reshape(2, -1).T + 0.5) / shape for shape in shapes])
    frequencies = np.array(list(product(range(POSITION_FREQUENCIES), repeat=2))[1:])
    waves = np.cos(np.pi * places[:, None] * frequencies).prod(axis=2)
    responses = (waves / waves.std(axis=0)).T @ (tokens - tokens.mean(axis=0))
    return np.linalg.svd(responses)[2][:N_DIRECTIONS].astype(np.float32)


def quantised(encodings: Sequence[Encoding], rng: np.random.Generator) -> dict[str, Any]:
    """A codebook by k-means, each token's word, the class tokens, and the deviations of what the words leave out."""
    from sklearn.cluster import KMeans

    codes = np.concatenate([each.codes.reshape(-1, DEPTH) for each in encodings])
    sample = codes[rng.permutation(len(codes))[:WORD_TOKENS]] * token_scales()
    clusters = KMeans(WORDS, init="random", n_init=1, max_iter=CODEBOOK_ROUNDS, random_state=0).fit(sample)
    words = np.concatenate([clusters.predict(each.codes.reshape(-1, DEPTH) * token_scales()) for each in encodings])
    codebook = np.rint(clusters.cluster_centers_ / token_scales()).astype(np.int8)
    return {
        "codebook": codebook,
        "words": words.astype(np.uint16),
        "shapes": np.array([each.codes.shape[:2] for each in encodings], np.int32),
        "summaries": np.array([each.summary for each in encodings]),
        "residuals": (codes[::7].astype(np.float32) - codebook[words[::7]]).std(axis=0),
    }


def main(voc: Path, out: Path) -> None:
    names = (voc / "ImageSets/Main/train.txt").read_text().split()[:PHOTOS]
    photos = [Photo(voc / f"JPEGImages/{name}.jpg") for name in names]
    encodings = list(thread_map(lambda photo: encode(open_photo(photo), cached=True), photos, None))
    write_output(out / POSITION_DIRECTIONS.name, "statistics", save({"directions": position_directions(encodings)}))

    annotations = (ElementTree.parse(voc / f"Annotations/{name}.xml") for name in names)
    shown = [{each.text for each in annotation.findall("object/name")} for annotation in annotations]
    people = [each for each, own in zip(encodings, shown, strict=True) if "person" in own and not own & COMPANIONS]
    no_people = [each for each, own in zip(encodings, shown, strict=True) if "person" not in own]
    thumbnails = np.array(screen(photos[:STATISTICS_PHOTOS], describe, 2 * THUMBNAIL_SIDE)[1])
    rng = np.random.default_rng(0)
    statistics = quantised(encodings, rng) | {
        "person": cosegment(people, no_people, None, rng),
        "thumbnail_mean": thumbnails.mean(axis=0),
        "thumbnail_covariance": np.cov(thumbnails.T).astype(np.float16),
    }
    write_output(out / STATISTICS.name, "statistics", save({k: np.ascontiguousarray(v) for k, v in statistics.items()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
