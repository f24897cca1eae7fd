"""The ways in which the fuzzers damage a valid file or argument. `.ci/fuzz` runs them for longer, with new seeds."""

import copy
import json
from functools import reduce
from operator import getitem

import numpy as np
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import levan

NUMBERS = [0, 1, -1, 2, 7, 61, 0.5, 1e-45, 4097, 2**31, -(2**31), 2**63, 3e38, -3e38, 1e308, np.inf, np.nan]
OTHERS = [None, True, "", "x", "a\nb", "\0", "\ud800", "x" * 5000, [], [[]], [1, 2], [None] * 4, {}]
VALUES = [*NUMBERS, 10**400, *OTHERS]
WORDS = [b"\0", b"\n", b"\r", b"\t", b",", b";", b'"', b"-", b" ", b"/", b"..", b"\xff", b"\xef\xbb\xbf", b"\xc2\xb2"]
WORDS += [b"0", b"-1", b"nan", b"inf", b"1e39", b"1e999", b"9" * 30, b"9" * 400, b"9" * 5000, b"x" * 300, b"[" * 2000]
WORDS += [number.to_bytes(4, "little") for number in (0, 1, 2, 14, 15, 19, 255, 70000, 2**31 - 1, 2**32 - 1)]

# Hypothesis favours small numbers and repeats; a seeded generator spreads the damage over the whole file.
generators = st.integers(0, 2**64).map(np.random.default_rng)


def pick(rng, items):
    return copy.deepcopy(items[rng.integers(len(items))])


def damage_bytes(rng, data, *, step=None):
    """A few splices. With `step`, they start at its multiples and keep the length."""
    for _ in range(rng.integers(1, 4)):
        at, start = rng.integers(len(data) + 1, size=2)
        piece = pick(rng, [pick(rng, WORDS)] * 3 + [rng.bytes(1), data[start : start + rng.integers(40)], b""])
        if step:
            at, piece = at // step * step, piece[:8]
        data = data[:at] + piece + data[at + (len(piece) if step else pick(rng, [0, 0, 1, 3, 20])) :]
    return data[: rng.integers(len(data) + 1)] if rng.random() < 0.05 else data


def damage_tree(rng, tree, values=VALUES):
    """A copy of nested lists and dicts in which one item is replaced, dropped or doubled."""

    def paths(node):
        for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
            yield [key]
            yield from ([key, *rest] for rest in paths(node[key]))

    tree = copy.deepcopy(tree)
    *above, key = pick(rng, list(paths(tree)))
    parent, choice = reduce(getitem, above, tree), rng.random()
    if choice < 0.1:
        del parent[key]
    else:
        parent[key] = [parent[key]] * 2 if choice < 0.2 else pick(rng, values)
    return tree


def damage_array(rng, array):
    """Another value, type or shape."""
    choice = rng.integers(4)
    with np.errstate(all="ignore"):
        if choice == 0:
            return array.astype(pick(rng, ["?", "u1", "i8", "u8", "f2", "f8"]))
        if choice == 1:
            shape = [pick(rng, [n, n, n, 0, 1, n + 1, 2 * n]) for n in array.shape]
            return np.resize(array, pick(rng, [shape, shape, shape[1:], [*shape, 1]]))
        where = rng.random(array.shape) < pick(rng, [0.1, 1])
        return np.where(where, float(pick(rng, NUMBERS)), array).astype(array.dtype)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def relaid(rng, array):
    """The same values, in another order in memory or at an address that is not aligned."""
    return [array, array, np.array(array, order="F"), np.flip(np.flip(array).copy()), unaligned(array)][rng.integers(5)]


def spoiled(rng, array):
    """Laid out anew, and now and then damaged."""
    array = array.astype(np.float32) if array.dtype == float and rng.random() < 0.7 else array
    return relaid(rng, damage_array(rng, array) if rng.random() < 0.25 else array)


def rarely(rng, value):
    """`value`, or now and then anything."""
    return pick(rng, [*NUMBERS, *OTHERS]) if rng.random() < 0.03 else value


def damage_archive(rng, source, path):
    """Writes the .levan file `source` to `path` with damage to its bytes, its header or an array."""
    choice = rng.integers(5)
    if choice == 0:
        data = source.read_bytes()
        end = 8 + int.from_bytes(data[:8], "little")
        path.write_bytes(damage_bytes(rng, data[:end], step=1) + data[end:])
        return
    with safe_open(source, "np") as file:
        arrays, header = load_file(source), json.loads(file.metadata()["levan"])
    if choice < 3:
        header = damage_tree(rng, header)
    elif rng.random() < 0.1:
        del arrays[pick(rng, sorted(arrays))]
    else:
        name = pick(rng, sorted(arrays))
        arrays[name] = np.asarray(damage_array(rng, arrays[name]), order="C")
    save_file(arrays, path, {"levan": json.dumps(header)})


def attempt(function, *arguments, **keywords):
    """The result, or None after a refusal in one line. Any other exception is a finding."""
    try:
        return function(*arguments, **keywords)
    except levan.InputError as error:
        assert "\n" not in str(error)
        return None
