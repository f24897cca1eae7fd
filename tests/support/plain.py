"""Slow NumPy versions of kernels that several test files compare with."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def plain_resize(image, scale):
    for _ in range(2):
        n = len(image)
        m = int(n * scale + 0.5)
        output = np.zeros((m, *image.shape[1:]))
        for d in range(m):
            a = d * (n / m)
            b = a + n / m
            first, last = int(np.ceil(a)), int(b)
            for index, share in [(first - 1, first - a), *((i, 1) for i in range(first, last)), (last, b - last)]:
                if share > 0.001:
                    output[d] += share * (m / n) * image[index]
        image = output.swapaxes(0, 1)
    return image


def plain_hog(image, size):
    image = image.astype(float)
    rows, columns = (int(n / size + 0.5) for n in image.shape[:2])
    if min(rows, columns) < 3:
        return np.zeros((max(rows - 2, 0), max(columns - 2, 0), 32))
    y, x = np.mgrid[1 : rows * size - 1, 1 : columns * size - 1].reshape(2, -1)
    py, px = np.minimum(y, image.shape[0] - 2), np.minimum(x, image.shape[1] - 2)
    dx, dy = image[py, px + 1] - image[py, px - 1], image[py + 1, px] - image[py - 1, px]
    pixel = np.arange(len(y))
    colour = (dx * dx + dy * dy).argmax(axis=1)
    dx, dy = dx[pixel, colour], dy[pixel, colour]
    angles = np.radians(20 * np.arange(9))
    dots = np.cos(angles).round(4) * dx[:, None] + np.sin(angles).round(4) * dy[:, None]
    direction = abs(dots).argmax(axis=1)
    bins = direction + 9 * (dots[pixel, direction] < 0)

    histogram = np.zeros((rows + 2, columns + 2, 18))
    (top, down), (left, right) = (np.divmod((p + 0.5) / size + 0.5, 1) for p in (y, x))
    for i, j in np.ndindex(2, 2):
        shares = (down if i else 1 - down) * (right if j else 1 - right)
        np.add.at(histogram, (top.astype(int) + i, left.astype(int) + j, bins), shares * np.hypot(dx, dy))
    signed = histogram[1:-1, 1:-1]
    unsigned = signed[..., :9] + signed[..., 9:]
    norm = 1 / np.sqrt(sliding_window_view((unsigned**2).sum(axis=2), (2, 2)).sum(axis=(2, 3)) + 1e-4)
    norms = np.array([norm[1:, 1:], norm[:-1, 1:], norm[1:, :-1], norm[:-1, :-1]])[..., None]
    clipped = np.minimum(np.dstack([signed, unsigned])[1:-1, 1:-1] * norms, 0.2)
    return np.dstack([clipped.sum(axis=0) / 2, *(0.2357 * clipped[..., :18].sum(axis=3)), np.zeros(clipped.shape[1:3])])
