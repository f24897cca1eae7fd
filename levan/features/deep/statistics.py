"""Measures what ships with the deep features, on photos with no labels and no boxes.

python -m levan.features.deep.statistics PHOTOS FOLDER
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from scipy import linalg

from levan.arrays import Floats
from levan.features.deep.encoding import DEPTH, PROJECTION
from levan.features.deep.patches import cut_into_patches
from levan.features.deep.weights import import_extra, read_weights, weights_path
from levan.features.network import RANGES, WIDTH, Network, grid_shape, start_session
from levan.images.listing import list_images
from levan.images.loading import ImageLike, load_image

SIDE = 336
RANGE_PHOTOS, PROJECTION_PHOTOS, MIRRORED_PHOTOS = 24, 400, 60
TOKENS_A_PHOTO, RIDGE = 200, 2e-3


def activation_ranges(images: Sequence[ImageLike]) -> dict[str, Floats]:
    """For the input of each linear layer, each channel's mean and its largest distance from the mean."""
    onnx = import_extra("onnx")
    from levan.features.deep.graph import LAYERS, build_graph

    graph = build_graph(read_weights(weights_path()))
    names = [f"{layer}.{value}" for layer in range(LAYERS) for value in ("attention", "mixed", "mlp", "hidden")]
    graph.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    session = start_session(graph.SerializeToString(), 1)
    summaries: dict[str, list[Floats]] = {name: [] for name in names}
    for pixels in map(load_image, images):
        inputs = cut_into_patches(pixels, *grid_shape(pixels.shape, SIDE)).inputs
        for name, (values,) in zip(names, session.run(names, inputs), strict=True):
            summaries[name].append(np.stack([values.mean(axis=0), values.min(axis=0), values.max(axis=0)]))
    ranges = {}
    for name, by_photo in summaries.items():
        mean = np.mean(by_photo, axis=0)[0]
        ranges[name] = np.stack([mean, np.abs(by_photo - mean).max(axis=(0, 1))]).astype(np.float16)
    return ranges


def token_projection(images: Sequence[ImageLike]) -> dict[str, Floats]:
    """The tokens' leading principal components, each of which a mirror either keeps or negates."""
    network, rng = Network(), np.random.default_rng(0)
    samples, pairs = [], []
    for number, pixels in enumerate(map(load_image, images)):
        tokens = network.tokens(pixels, SIDE).patches
        samples.append(rng.choice(tokens.reshape(-1, WIDTH), TOKENS_A_PHOTO))
        if number < MIRRORED_PHOTOS:
            mirrored = network.tokens(np.ascontiguousarray(pixels[:, ::-1]), SIDE).patches[:, ::-1]
            pairs.append(np.stack([tokens, mirrored]).reshape(2, -1, WIDTH))
    sample = np.concatenate(samples)
    mean, covariance = sample.mean(axis=0), np.cov(sample.T)

    # Along these axes a token and its mirror image have correlations near 1 or near -1.
    plain, mirrored = np.concatenate(pairs, axis=1) - mean
    across, within = plain.T @ mirrored + mirrored.T @ plain, plain.T @ plain + mirrored.T @ mirrored
    correlations, axes = linalg.eigh(across, within + RIDGE * len(plain) * np.eye(WIDTH))
    variances, directions, signs = [], [], []
    for sign in 1, -1:
        chosen = correlations * sign > 0
        onto = axes[:, chosen] @ linalg.inv(axes)[chosen]
        values, vectors = linalg.eigh(onto.T @ covariance @ onto, subset_by_index=[WIDTH - chosen.sum(), WIDTH - 1])
        variances += list(values)
        directions += list((onto @ vectors).T)
        signs += [sign] * len(values)
    leading = np.argsort(variances)[::-1][:DEPTH]
    deviations = np.sqrt(np.take(variances, leading))
    whitening = np.take(directions, leading, axis=0).T / deviations
    arrays = {"mean": mean, "whitening": whitening, "deviations": deviations, "mirror_signs": np.take(signs, leading)}
    return {name: np.ascontiguousarray(array, np.float16) for name, array in arrays.items()}


def main(photos: str, folder: str) -> None:
    images = list_images(photos)
    save_file(activation_ranges(images[:RANGE_PHOTOS]), Path(folder) / RANGES.name)
    save_file(token_projection(images[:PROJECTION_PHOTOS]), Path(folder) / PROJECTION.name)


if __name__ == "__main__":
    main(*sys.argv[1:])
