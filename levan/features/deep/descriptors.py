"""Tokens made fit to compare by their cosine, across places and photos."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from safetensors.numpy import load_file

from levan.arrays import Floats
from levan.features.deep.channels import token_scales

DESCRIPTOR_DEPTH = 128
POSITION_DIRECTIONS = Path(__file__).with_name("positions.safetensors")


def descriptors(codes: ArrayLike) -> Floats:
    """The leading components of (..., 256) codes at unit length, less the few directions that tell a token's place."""
    tokens, directions = leading_components(codes), _position_directions()
    rows = tokens.reshape(-1, DESCRIPTOR_DEPTH)
    return unit(rows - rows @ directions.T @ directions).reshape(tokens.shape)


def leading_components(codes: ArrayLike) -> Floats:
    leading = np.asarray(codes)[..., :DESCRIPTOR_DEPTH]
    return np.asarray(np.multiply(leading, token_scales()[:DESCRIPTOR_DEPTH], dtype=np.float32))


def linear_scores(weights: Floats, values: Floats) -> Floats:
    """A linear function of the last axis, whose last weight is the bias."""
    return np.asarray(values @ weights[:-1] + weights[-1])


def unit(vectors: Floats) -> Floats:
    """Scaled to length 1 along the last axis."""
    return np.asarray(vectors / (np.sqrt(np.einsum("...k,...k->...", vectors, vectors))[..., None] + 1e-9))


@cache
def _position_directions() -> Floats:
    return load_file(POSITION_DIRECTIONS)["directions"]
