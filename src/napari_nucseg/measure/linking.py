"""Join the sections of a nucleus in neighbouring planes into one 3-D object."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

# Two nuclei that lie one on the other show as a waist, this much smaller than both.
WAIST = 0.5
WIDEST_STEP = 0.6
"""In nucleus diameters. Beyond it, many nuclei are cut only once."""


def gives_volumes(depths: Sequence[float], nucleus_size: float) -> bool:
    """Whether planes at these depths are close enough to give the volume of such nuclei."""
    return len(depths) > 1 and bool(
        np.median(np.abs(np.diff(depths))) <= WIDEST_STEP * nucleus_size
    )


def link(nuclei: pd.DataFrame, depths: list[float]) -> np.ndarray:
    """The 3-D object, numbered from 1, of each row of a calibrated table of nuclei.

    Two sections are joined if each is the other's nearest, the centre of one lies within the
    other, and their planes are no further apart than the median nucleus is wide.
    """
    centres = nuclei[["y_um", "x_um"]].to_numpy()
    diameters, areas = nuclei["diameter_um"].to_numpy(), nuclei["area_um2"].to_numpy()
    below = np.full(len(nuclei), -1)
    widest_gap = np.median(diameters) if len(nuclei) else 0
    for (z, upper), (next_z, lower) in pairwise(sorted(nuclei.groupby("plane").indices.items())):
        if next_z == z + 1 and abs(depths[next_z] - depths[z]) <= widest_gap:
            distance, nearest = KDTree(centres[lower]).query(centres[upper])
            mutual = KDTree(centres[upper]).query(centres[lower])[1][nearest] == range(len(upper))
            joined = mutual & (
                2 * distance <= np.maximum(diameters[upper], diameters[lower[nearest]])
            )
            below[upper[joined]] = lower[nearest[joined]]
    objects, count = np.zeros(len(nuclei), int), 0
    for top in np.setdiff1d(range(len(nuclei)), below):
        chain = [top]
        while below[chain[-1]] >= 0:
            chain.append(below[chain[-1]])
        objects[chain] = count + 1 + _parts(areas[chain])
        count = objects[chain[-1]]
    return objects


def _parts(areas: np.ndarray) -> np.ndarray:
    """For each section of a chain, the number of waists above it."""
    smaller_side = np.minimum(
        np.maximum.accumulate(areas), np.maximum.accumulate(areas[::-1])[::-1]
    )
    narrowness = areas / smaller_side
    cut = int(narrowness.argmin())
    if narrowness[cut] >= WAIST:
        return np.zeros(len(areas), int)
    upper = _parts(areas[: cut + 1])
    return np.concatenate([upper, upper[-1] + 1 + _parts(areas[cut + 1 :])])
