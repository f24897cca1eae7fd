import numpy as np
import pytest

from levan.features.deep.patches import cut_into_patches


@pytest.mark.parametrize(("rows", "columns", "share"), [(6, 8, 0.5), (5, 7, 0.4), (1, 9, 0.4), (4, 4, 1)])
def test_the_plain_patches_are_merged_and_each_cell_keeps_its_colour_and_place(rows, columns, share):
    rng = np.random.default_rng(0)
    block_colours = rng.integers(40, 200, (rows, columns, 1)).repeat(2, 0).repeat(2, 1)[:rows, :columns]
    pixels = np.kron(block_colours, np.ones((14, 14, 3), int))
    pixels[:28, :28] += rng.integers(-30, 31, pixels[:28, :28].shape)
    cut = cut_into_patches(pixels.astype(np.uint8), rows, columns, share)
    (patches,), places = cut.inputs["patches"], cut.inputs["places"]

    sharers = np.bincount(cut.numbers.ravel())
    assert set(sharers) <= {1, 4} and len(sharers) == len(patches) == len(places)
    assert rows == 1 or len(patches) <= share * rows * columns + 4
    assert (rows, columns) == (5, 7) or sharers[cut.numbers[0, 0]] == 1
    np.testing.assert_allclose(patches.mean(axis=1)[cut.numbers], block_colours[..., 0], atol=3)
    to_rows, to_columns = cut.inputs["to_rows"], cut.inputs["to_columns"]
    for number, (y, x) in enumerate(zip(*np.divmod(places, len(to_columns)), strict=True)):
        own_rows, own_columns = np.nonzero(cut.numbers == number)
        np.testing.assert_allclose(to_rows[y], to_rows[own_rows].mean(axis=0), atol=1e-6)
        np.testing.assert_allclose(to_columns[x], to_columns[own_columns].mean(axis=0), atol=1e-6)
