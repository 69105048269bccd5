"""Nuclei in 3-D, from their slices: size, shape and every channel."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from .boundaries import surfaces
from .intensities import Channel, Pixels, column_names, ratio
from .linking import gives_volumes
from .morphometry import nearest_neighbours
from .shapes import row_runs

NEEDS_CLOSE_PLANES = (
    "volume_um3",
    "surface_um2",
    "sphericity",
    "major_axis_um",
    "middle_axis_um",
    "minor_axis_um",
    "nearest_neighbour_um",
)


class PlanePixels(NamedTuple):
    """A plane with nuclei once more, for what cannot be added up from the table of its nuclei."""

    z: int
    labels: np.ndarray
    """Numbered from 1, in the order of the plane's rows."""
    channels: Iterable[Channel]


class MeasuredSolids(NamedTuple):
    table: pd.DataFrame
    thickness: np.ndarray
    """Of each plane's slab in µm, or NaN where planes are too far apart to give a volume."""


def measure_solids(
    nuclei: pd.DataFrame,
    ring_pixels: np.ndarray,
    planes: Iterable[PlanePixels],
    depths: Sequence[float],
    pixel: tuple[float, float],
    channel_names: Sequence[str],
) -> MeasuredSolids:
    """A row for each `object` of a calibrated table of slices, in the order of their numbers.

    Each slice is a slab that reaches halfway to the next plane. `pixel` is a height and width.
    """
    numbers, owner = np.unique(nuclei["object"], return_inverse=True)
    plane, area = nuclei["plane"].to_numpy(), nuclei["area_um2"].to_numpy()
    groups = nuclei.groupby(owner)
    first, last = groups["plane"].min().to_numpy(), groups["plane"].max().to_numpy()
    runs, medians = _read(planes, np.searchsorted(plane, range(len(depths) + 1)), owner, last)

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(owner, values, len(numbers))

    slabs = np.abs(np.gradient(depths))
    # Planes at one depth have no thickness, yet their nuclei have a place.
    weights = area * np.maximum(slabs, 1e-12)[plane]
    volume = total(weights)
    centre = {axis: total(nuclei[axis] * weights) / volume for axis in ("depth_um", "y_um", "x_um")}
    centres = np.column_stack(list(centre.values()))
    largest = groups["area_um2"].max().to_numpy()
    thickness = _thickness(depths, slabs, largest, last - first + 1)
    shape = dict.fromkeys(NEEDS_CLOSE_PLANES, np.full(len(numbers), np.nan))
    if (resolved := np.isfinite(total(thickness[plane]))).any():
        voxels = np.column_stack([volume / total(area), np.tile(pixel, (len(numbers), 1))])
        surface = surfaces(runs, voxels, volume)
        sphericity = np.minimum(np.cbrt(36 * np.pi * volume**2) / surface, 1)
        axes = _axes(runs, centres, np.asarray(depths), np.maximum(slabs, 1e-12), pixel)
        found = volume, surface, sphericity, *axes, nearest_neighbours(centres)
        shape = {k: np.where(resolved, v, np.nan) for k, v in zip(shape, found, strict=True)}

    columns = {"object": numbers, "first_plane": first, "last_plane": last, **centre, **shape}
    columns["largest_area_um2"] = largest
    columns["corrected"] = total(nuclei["corrected"]) > 0
    columns["on_edge"] = (total(nuclei["on_edge"]) > 0) | (first == 0) | (last == len(depths) - 1)
    for i, channel in enumerate(channel_names):
        mean, _, summed, ring_mean, _ = names = column_names(channel)
        inside = total(nuclei[mean] * area) / total(area)
        in_rings = np.where(ring_pixels > 0, nuclei[ring_mean] * ring_pixels, 0)
        around = ratio(total(in_rings), total(ring_pixels))
        median = np.where(np.isnan(inside), np.nan, [own[i] for own in medians])
        found = inside, median, total(nuclei[summed]), around, ratio(inside, around)
        columns |= dict(zip(names, found, strict=True))
    return MeasuredSolids(pd.DataFrame(columns), thickness)


def _read(
    planes: Iterable[PlanePixels], firsts: np.ndarray, owner: np.ndarray, last: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """All runs as (z, y, start, stop, object), and each object's median in each channel.

    An object's values are held only until its last plane, so memory does not grow with depth.
    """
    runs, medians = [np.zeros((0, 5), np.int32)], [np.zeros(0)] * len(last)
    held = defaultdict[int, list[np.ndarray]](list)
    for z, labels, channels in planes:
        owners = owner[firsts[z] : firsts[z + 1]]
        rows = row_runs(labels)
        pixels = Pixels.of(rows, len(owners), labels.shape)
        rows[:, 3] = owners[rows[:, 3] - 1] + 1
        runs.append(np.insert(rows, 0, z, axis=1))
        if values := [pixels.values(channel) for channel in channels]:
            parts = np.split(np.stack(values), pixels.starts[1:-1], axis=1)
            for number, part in zip(owners.tolist(), parts, strict=True):
                held[number].append(part)
            for number in np.unique(owners[last[owners] == z]).tolist():
                medians[number] = _medians(np.concatenate(held.pop(number), axis=1))
    return np.concatenate(runs), medians


def _medians(values: np.ndarray) -> np.ndarray:
    """Of each row, without its NaNs, which sort to the end. `nanmedian` is five times slower."""
    values.sort(axis=1)
    known, rows = np.count_nonzero(values == values, axis=1), np.arange(len(values))
    return (values[rows, (known - 1) // 2].astype(float) + values[rows, known // 2]) / 2


def _thickness(
    depths: Sequence[float], slabs: np.ndarray, areas: np.ndarray, spans: np.ndarray
) -> np.ndarray:
    if not len(areas):
        return slabs
    diameter = 2 * np.sqrt(np.median(areas) / np.pi)
    close = [gives_volumes(depths[max(z - 1, 0) : z + 2], diameter) for z in range(len(depths))]
    # Flat nuclei can lie between planes that would do for round ones of their width. Specks are
    # on one plane too, so it is most of the nuclear area that must be on several.
    spanning = 2 * areas[spans > 1].sum() >= areas.sum()
    return np.where(np.array(close) & (slabs > 0) & spanning, slabs, np.nan)


def _axes(
    runs: np.ndarray,
    centres: np.ndarray,
    depths: np.ndarray,
    slabs: np.ndarray,
    pixel: tuple[float, float],
) -> np.ndarray:
    """The lengths of the axes of the ellipsoids with the same moments, longest first."""
    z, y, start, stop, owner = runs.T
    owner, length = owner - 1, (stop - start).astype(float)
    weights = length * slabs[z]
    places = depths[z], y * pixel[0], (start + stop - 1) / 2 * pixel[1]
    offsets = [place - centre[owner] for place, centre in zip(places, centres.T, strict=True)]
    moments = np.zeros((len(centres), 3, 3))
    for i, j in zip(*np.tril_indices(3), strict=True):
        within_run = (length**2 - 1) / 12 * pixel[1] ** 2 if i == j == 2 else 0
        moments[:, i, j] = np.bincount(owner, weights * (offsets[i] * offsets[j] + within_run))
    variances = np.linalg.eigvalsh(moments) / np.bincount(owner, weights)[:, None]
    return np.sqrt(20 * np.maximum(variances, 0)).T[::-1]
