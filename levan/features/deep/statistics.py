"""Measures what ships with the deep features, on photos with no labels and no boxes.

python -m levan.features.deep.statistics PHOTOS FOLDER
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from levan.arrays import Floats
from levan.features.deep.weights import import_extra, read_weights, weights_path
from levan.features.network import RANGES, graph_inputs, grid_shape, start_session
from levan.images.listing import list_images
from levan.images.loading import ImageLike, load_image

RANGE_PHOTOS, RANGE_SIDE = 24, 336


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
        inputs = graph_inputs(pixels, *grid_shape(pixels.shape, RANGE_SIDE))
        for name, (values,) in zip(names, session.run(names, inputs), strict=True):
            summaries[name].append(np.stack([values.mean(axis=0), values.min(axis=0), values.max(axis=0)]))
    ranges = {}
    for name, by_photo in summaries.items():
        mean = np.mean(by_photo, axis=0)[0]
        ranges[name] = np.stack([mean, np.abs(by_photo - mean).max(axis=(0, 1))]).astype(np.float16)
    return ranges


def main(photos: str, folder: str) -> None:
    save_file(activation_ranges(list_images(photos)[:RANGE_PHOTOS]), Path(folder) / RANGES.name)


if __name__ == "__main__":
    main(*sys.argv[1:])
