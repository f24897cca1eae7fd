"""A small model in the layout of voc-release5, as lists and dicts."""

import io

import numpy as np
from scipy.io import savemat


def make_grammar(n_stars=2, n_parts=2, root=(3, 4), part=(2, 2)):
    """The stars share their root, and all parts share one filter."""
    rng = np.random.default_rng(0)
    weights = [rng.normal(0, 0.05, 32 * rows * columns) for rows, columns in (root, part)]
    constants = {"offset": {"blocklabel": 4}, "loc": {"blocklabel": 5}}
    springs = [{"type": "D", "rhs": rhs, "def": {"blocklabel": 3, "flip": 0}} | constants for rhs in (4, 5)]
    anchors = [np.zeros(3), *[np.array([1.0, 2, 1])] * n_parts]
    star = {"type": "S", "rhs": np.array([2] + [3] * n_parts), "anchor": anchors, "shiftwindow": 0} | constants
    return {
        "class": "thing",
        "type": "M",
        "start": 1,
        "sbin": 8,
        "interval": 2,
        "maxsize": np.array([3, 4]),
        "features": {"extra_octave": False, "bias": 10},
        "rules": [[star] * n_stars, *springs],
        "symbols": [{"type": "N"}] * 3 + [{"type": "T", "filter": 1}, {"type": "T", "filter": 2}],
        "filters": [{"blocklabel": i + 1, "size": np.array(size), "flip": i} for i, size in enumerate([root, part])],
        "blocks": [{"w": w} for w in (*weights, np.array([0.1, 0, 0.1, 0]), -0.01, np.zeros(3))],
        "bboxpred": [{edge: np.full(2 * n_parts + 3, 0.01) for edge in ("x1", "y1", "x2", "y2")}] * n_stars,
    }


def as_mat(grammar, **options):
    def cells(node):
        if isinstance(node, list):
            return np.fromiter(map(cells, node), object, len(node))
        return {key: cells(value) for key, value in node.items()} if isinstance(node, dict) else node

    savemat(file := io.BytesIO(), {"before": np.eye(2), "model": cells(grammar)}, **options)
    return file.getvalue()
