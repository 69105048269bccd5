"""What the networks read: a window of the working grid, freed of gain, offset and shading."""

import functools

import cv2
import numba
import numpy as np

from ...measure.shapes import row_runs
from .components import morph
from .intensity import grey_of

BLOCK = 8
"""Local statistics are taken on blocks of this side. The networks halve their input three times."""
LEVEL_REACH = 15
"""The side, in blocks, of the square whose darkest and brightest parts set a pixel's level."""
FAINTEST = (2, 4)
"""The contrast that is more than bare ground, in a faint picture and in a strong one: in percent of
the light in bright field, and else in grey levels."""


def network_inputs(
    picture: np.ndarray, field: np.ndarray, channels: int, inverted: bool = False
) -> np.ndarray:
    """The channels that a network takes, CYX, zero outside the field.

    Parameters
    ----------
    picture
        YX or YX3, float32, zero outside the field. Its sides are multiples of `BLOCK`.
    channels
        1 gives the local contrast. 4 adds the level, and the contrast of blue against red and of
        green against both.
    inverted
        Whether the picture is a negative, made so that dark nuclei are bright.
    """
    coloured = channels > 1 and picture.ndim == 3
    inputs = np.empty((channels, *field.shape), np.float32)
    if coloured:
        # True hues, not a negative's: DAPI and haematoxylin are both bluer than the rest.
        _unmix(np.ravel(picture), np.float32(-1 if inverted else 1), inputs.reshape(4, -1))
    else:
        inputs[0], inputs[2:] = grey_of(picture), 0
    grey, hues, field = inputs[0], inputs[2:] if coloured else (), np.ascontiguousarray(field)
    if not field.all():
        # The field's outermost pixels are mixed with its surround, black or white: take the next.
        inner = morph(field, cv2.MORPH_ERODE, 5)
        rim = row_runs((field ^ inner).view(np.uint8))
        for channel in (grey, *hues):
            _fill_from_within(channel, inner, rim)
    weight, coarse = _block_means(field.view(np.uint8)), _block_means(grey)
    norms = {sigma: np.maximum(_blurred(weight, sigma), 1e-12) for sigma in (20, 24, 48)}

    def average(blocks: np.ndarray, sigma: int) -> np.ndarray:
        return _blurred(blocks, sigma) / norms[sigma]

    def wide(blocks: np.ndarray) -> np.ndarray:
        return cv2.resize(blocks, (field.shape[1], len(blocks)), interpolation=cv2.INTER_LINEAR)

    mean = average(coarse, 24)
    squares = _block_variances(grey, wide_mean := wide(mean), field)
    # The wider term keeps faint haze beside bright nuclei faint; the last, rounding errors.
    variance = 0.7 * average(squares, 20) + 0.3 * average(squares, 48) + (1e-4 * mean) ** 2
    gain = wide(1 / np.sqrt(variance + 1e-12))
    if channels > 1 and (inside := weight > 0.25).any():
        low, span = _local_range(coarse / np.maximum(weight, 0.25), inside)
        low, span = (average(blocks * weight, 24) for blocks in (low, span))
        inputs[1] = grey
        # The offset tells the darkest ground from what lies outside the field.
        _level(inputs[1], wide(low), wide(2 / (span + 1e-3)), 0.5, field)
    else:
        inputs[1:2] = 0
    for hue in hues:
        _level(hue, wide(average(_block_means(hue), 48)), gain, 0.0, field)
    _level(grey, wide_mean, gain, 0.0, field)
    return inputs


def without_bare_ground(picture: np.ndarray, field: np.ndarray, inverted: bool) -> np.ndarray:
    """The field, less the wide parts in which nothing stands out. The picture is in bright field
    if it is `inverted`, and else in 8 bits.

    The `network_inputs` stretch any contrast, and so make nuclei of the JPEG blocks on bare glass.
    """
    weight = _block_means(np.ascontiguousarray(field).view(np.uint8))
    blocks = _block_means(np.ascontiguousarray(grey_of(picture))) / np.maximum(weight, 0.25)
    if not (inside := weight > 0.25).any():
        return field
    ground, _ = _local_range(blocks, inside)
    contrast, unit = (blocks - ground) * inside, (255 - ground) / 100 if inverted else 1
    faintest = np.clip(contrast.max() / 10, FAINTEST[0] * unit, FAINTEST[1] * unit)
    # Pale nuclei among brown cells are the clearest thing there, but are not wide.
    near = morph(contrast > faintest, cv2.MORPH_DILATE, 5)
    return field if near.all() else field & near.repeat(BLOCK, 1).repeat(BLOCK, 0)


def _blurred(blocks: np.ndarray, sigma: int) -> np.ndarray:
    """`sigma` is in pixels."""
    return cv2.sepFilter2D(blocks, -1, _bell(sigma), _bell(sigma), borderType=cv2.BORDER_CONSTANT)


@functools.cache
def _bell(sigma: int) -> np.ndarray:
    """On a small window, making the kernel takes longer than using it."""
    return cv2.getGaussianKernel(8 * sigma // BLOCK + 1 | 1, sigma / BLOCK, cv2.CV_32F)


def _local_range(blocks: np.ndarray, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The darkest block near each block, and how much brighter the brightest is."""
    least, most = blocks[inside].min(), blocks[inside].max()
    square = np.ones((LEVEL_REACH, LEVEL_REACH), np.uint8)
    low = cv2.erode(np.where(inside, blocks, most), square)
    high = cv2.dilate(np.where(inside, blocks, least), square)
    # Empty ground stays dim, however far it is from the nearest nucleus.
    return low, np.maximum(high - low, (most - least) / 4)


@numba.njit(nogil=True, cache=True)
def _unmix(colours: np.ndarray, sign: np.float32, inputs: np.ndarray) -> None:
    """Grey and the two hues, from flat triples of red, green and blue."""
    grey, blueness, greenness = inputs[0], inputs[2], inputs[3]
    for i in range(len(grey)):
        red, green, blue = colours[3 * i], colours[3 * i + 1], colours[3 * i + 2]
        grey[i] = (red + green + blue) * np.float32(1 / 3)
        blueness[i], greenness[i] = sign * (blue - red), sign * (green + green - red - blue)


@numba.njit(nogil=True, cache=True)
def _fill_from_within(channel: np.ndarray, inner: np.ndarray, runs: np.ndarray) -> None:
    """Give each pixel of these `row_runs` the mean of the inner pixels within three of it."""
    height, width = channel.shape
    totals, counts = np.empty(width + 6), np.empty(width + 6, np.int64)
    for k in range(len(runs)):
        y, start, stop = runs[k, 0], runs[k, 1], runs[k, 2]
        for x in range(start - 3, stop + 3):
            total, count = 0.0, 0
            for v in range(max(y - 3, 0), min(y + 4, height) if 0 <= x < width else 0):
                total += inner[v, x] * channel[v, x]
                count += inner[v, x]
            totals[x + 3], counts[x + 3] = total, count
        for x in range(start, stop):
            total, count = 0.0, 0
            for u in range(7):
                total, count = total + totals[x + u], count + counts[x + u]
            if count:
                channel[y, x] = total / count


@numba.njit(nogil=True, cache=True)
def _block_means(array: np.ndarray) -> np.ndarray:
    means = np.empty((array.shape[0] // BLOCK, array.shape[1] // BLOCK), np.float32)
    columns = np.empty(array.shape[1], np.float32)
    for i in range(len(means)):
        columns[:] = 0
        for y in range(i * BLOCK, (i + 1) * BLOCK):
            row = array[y]
            for x in range(len(row)):
                columns[x] += row[x]
        for j in range(means.shape[1]):
            total = np.float32(0)
            for k in range(BLOCK):
                total += columns[j * BLOCK + k]
            means[i, j] = total / BLOCK**2
    return means


@numba.njit(nogil=True, cache=True)
def _block_variances(grey: np.ndarray, mean: np.ndarray, field: np.ndarray) -> np.ndarray:
    """The `_block_means` of the squared distance from `mean`, which is as `_level` takes it."""
    variances = np.empty((len(mean), grey.shape[1] // BLOCK), np.float32)
    squares = np.empty((BLOCK, grey.shape[1]), np.float32)
    for y in range(len(grey)):
        row, inside, out = grey[y], field[y], squares[y % BLOCK]
        above, below, share = _between(mean, y)
        for x in range(len(row)):
            detail = row[x] - (above[x] + share * (below[x] - above[x]))
            out[x] = detail * detail * np.float32(inside[x])
        if y % BLOCK == BLOCK - 1:
            for j, variance in enumerate(_block_means(squares)[0]):
                variances[y // BLOCK, j] = variance
    return variances


@numba.njit(nogil=True, cache=True)
def _level(
    channel: np.ndarray, ground: np.ndarray, gain: np.ndarray, offset: float, field: np.ndarray
) -> None:
    """In place, `(channel - ground) * gain + offset` inside the field, kept within ±8.

    `ground` and `gain` have the channel's width, and a row for each block.
    """
    for y in range(len(channel)):
        row, inside = channel[y], field[y]
        (g0, g1, share), (k0, k1, _) = _between(ground, y), _between(gain, y)
        for x in range(len(row)):
            value = row[x] - (g0[x] + share * (g1[x] - g0[x]))
            value = value * (k0[x] + share * (k1[x] - k0[x])) + np.float32(offset)
            row[x] = min(max(value, np.float32(-8)), np.float32(8)) * np.float32(inside[x])


@numba.njit(nogil=True, cache=True, inline="always")
def _between(rows: np.ndarray, y: int) -> tuple[np.ndarray, np.ndarray, np.float32]:
    """The rows of blocks above and below a row of pixels, and the share of the lower."""
    position = max((y + 0.5) / BLOCK - 0.5, 0.0)
    above = int(position)
    return rows[above], rows[min(above + 1, len(rows) - 1)], np.float32(position - above)
