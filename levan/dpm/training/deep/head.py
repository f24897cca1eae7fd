"""Trains a deep model's head: a perceptron that tells from a token where in an object's box it lies, if in any.

The loss is the cross-entropy, minimised by Adam (Kingma and Ba, 2015). Each batch gets fresh noise and is mirrored at
random, which is what lets a few photos do, and what scikit-learn's perceptron cannot.
"""

from collections.abc import Sequence

import numpy as np

from levan.arrays import Bools, Floats, Ints
from levan.dpm.training.deep.scenes import DeepSettings, Scene
from levan.features.deep.channels import (
    HEAD_INPUTS,
    HEAD_OUTPUTS,
    REGIONS,
    head_inputs,
    input_mirror_signs,
    mirrored_regions,
)
from levan.images.boxes import areas

BACKGROUND, LEFT_OUT = 0, -1
# Tokens to sample. Fewer scenes give more each, so that a small set is used whole.
OBJECT_TOKENS, SCENE_OBJECT_TOKENS, BACKGROUND_TOKENS = 60, 200, 100
PLENTY_OF_SCENES, MOST_REPEATS, MOST_TOKENS = 60, 4, 100_000
BATCH, LEAST_STEPS, WARM_UP_STEPS, LEARNING_RATE = 256, 400, 30, 0.01
NOISE_ROWS = 4096


def train_head(
    scenes: Sequence[Scene], settings: DeepSettings, rng: np.random.Generator, negatives: Floats | None = None
) -> tuple[Floats, Floats]:
    """The hidden and the output layer, each with its bias last. `negatives` are more background, as head inputs."""
    inputs, labels = _sample_tokens(scenes, rng)
    if negatives is not None:
        inputs = np.concatenate([inputs, negatives.astype(np.float32)])
        labels = np.pad(labels, (0, len(negatives)), constant_values=BACKGROUND)
    layers = [_random_layer(HEAD_INPUTS, settings.units, rng) / 2, _random_layer(settings.units, HEAD_OUTPUTS, rng)]
    optimisers = [_Adam(layer) for layer in layers]
    noise = settings.noise * rng.standard_normal((NOISE_ROWS + BATCH, HEAD_INPUTS), np.float32)
    signs, mirrored_labels = input_mirror_signs(), np.r_[BACKGROUND, 1 + np.array(mirrored_regions())]
    flipped = slice(BATCH // 2 if settings.mirror else 0)

    n_steps = max(round(2 * settings.epochs * len(inputs) / BATCH), LEAST_STEPS)
    for step in range(1, n_steps + 1):
        rows = rng.integers(len(inputs), size=BATCH)
        batch, targets = inputs[rows], labels[rows]
        batch[flipped] *= signs
        targets[flipped] = mirrored_labels[targets[flipped]]
        batch += noise[rng.integers(NOISE_ROWS) :][:BATCH]
        rate = LEARNING_RATE * min(step / WARM_UP_STEPS, 1) * (1 - step / n_steps)
        for optimiser, gradient in zip(optimisers, _gradients(layers[0], layers[1], batch, targets), strict=True):
            gradient[:-1] += settings.weight_decay * optimiser.weights[:-1]
            optimiser.step(gradient, rate)
    return layers[0], layers[1]


def token_labels(scene: Scene) -> tuple[Ints, Floats]:
    """Each cell's class, and its weight among the objects' cells. Where boxes overlap, the smaller one is in front."""
    labels, weights = np.full(scene.size[::-1], BACKGROUND), np.zeros(scene.size[::-1])
    for box in (*scene.ignored, *scene.crowds):
        labels[_cells_in(box, scene.size)] = LEFT_OUT
    for box in scene.boxes[np.argsort(-areas(scene.boxes), kind="stable")]:
        rows, columns = cells = _cells_in(box, scene.size)
        labels[cells] = 1 + REGIONS * _regions(rows, box[1], box[3])[:, None] + _regions(columns, box[0], box[2])
        weights[cells] = labels[cells].size ** -0.5  # between equal weights for objects and for cells
    if scene.mask is not None:
        labels[(labels > BACKGROUND) & ~scene.mask] = LEFT_OUT
    return labels, weights


def _cells_in(box: Floats, size: tuple[int, int]) -> tuple[slice, slice]:
    """The rows and columns whose centres lie in the box, or else the one under its centre."""
    start, end = np.rint(box[:2]).clip(0, size), np.rint(box[2:]).clip(0, size)
    centre = np.floor((box[:2] + box[2:]) / 2).clip(0, np.subtract(size, 1))
    (left, top), (right, bottom) = np.where(end > start, [start, end], [centre, centre + 1]).astype(int)
    return slice(top, bottom), slice(left, right)


def _regions(cells: slice, start: float, end: float) -> Ints:
    shares = (np.arange(cells.start, cells.stop) + 0.5 - start) / (end - start)
    return np.asarray((shares * REGIONS).clip(0, REGIONS - 1).astype(int))


def _sample_tokens(scenes: Sequence[Scene], rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Head inputs with their classes."""
    n_holders = sum(len(scene.boxes) > 0 for scene in scenes)
    repeats = np.clip(PLENTY_OF_SCENES / max(n_holders, 1), 1, MOST_REPEATS)
    counts = np.array([_token_counts(scene, repeats) for scene in scenes])
    counts = np.ceil(counts * min(MOST_TOKENS / counts.sum(), 1)).astype(int)
    inputs, classes = [], []
    for scene, (n_object, n_background, n_false) in zip(scenes, counts, strict=True):
        labels, weights = token_labels(scene)
        is_false: Bools = np.zeros(labels.shape, bool)
        for box in scene.false_alarms:
            is_false[_cells_in(box, scene.size)] = True
        is_background = labels == BACKGROUND
        chosen = np.r_[
            _draw(weights * (labels > BACKGROUND), n_object, rng),
            _draw(1.0 * is_background, n_background, rng),
            _draw(1.0 * (is_background & is_false), n_false, rng),
        ]
        inputs.append(head_inputs(scene.encoding.codes).reshape(-1, HEAD_INPUTS)[chosen])
        classes.append(labels.ravel()[chosen])
    return np.concatenate(inputs), np.concatenate(classes)


def _token_counts(scene: Scene, repeats: float) -> Floats:
    """How many tokens the scene gives of its objects, of its background and of its false alarms."""
    n_object = min(OBJECT_TOKENS * len(scene.boxes), SCENE_OBJECT_TOKENS) * scene.weight
    counts = np.array([n_object, BACKGROUND_TOKENS, OBJECT_TOKENS * len(scene.false_alarms)], float)
    return np.asarray(counts * (repeats if len(scene.boxes) else 1))


def _draw(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    if not (count and weights.any()):
        return np.zeros(0, int)
    return rng.choice(weights.size, count, p=weights.ravel() / weights.sum())


def _random_layer(n_inputs: int, n_outputs: int, rng: np.random.Generator) -> Floats:
    weights = rng.standard_normal((n_inputs, n_outputs), np.float32) / np.float32(n_inputs**0.5)
    return np.pad(weights, ((0, 1), (0, 0)))


def _gradients(hidden: Floats, output: Floats, batch: Floats, targets: Ints) -> tuple[Floats, Floats]:
    """Of the batch's mean cross-entropy, by back-propagation."""
    activations = np.maximum(batch @ hidden[:-1] + hidden[-1], 0)
    logits = activations @ output[:-1] + output[-1]
    errors = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -30))
    errors /= errors.sum(axis=1, keepdims=True)
    errors[np.arange(len(batch)), targets] -= 1
    errors /= len(batch)
    hidden_errors = errors @ output[:-1].T * (activations > 0)
    hidden_gradient = np.vstack([batch.T @ hidden_errors, hidden_errors.sum(axis=0)])
    return hidden_gradient, np.vstack([activations.T @ errors, errors.sum(axis=0)])


class _Adam:
    """Updates `weights` in place."""

    MOMENTUM, MEMORY = 0.9, 0.99

    def __init__(self, weights: Floats) -> None:
        self.weights, self._steps = weights, 0
        self._mean, self._square = np.zeros_like(weights), np.zeros_like(weights)

    def step(self, gradient: Floats, rate: float) -> None:
        self._steps += 1
        gradient += 1e-12  # or an unused unit's weights would decay into denormal numbers, which are slow
        self._mean += (1 - self.MOMENTUM) * (gradient - self._mean)
        self._square += (1 - self.MEMORY) * (np.square(gradient) + 1e-16 - self._square)
        self.weights -= rate * (1 - self.MEMORY**self._steps) ** 0.5 * self._mean / np.sqrt(self._square)
