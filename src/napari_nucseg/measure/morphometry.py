"""The size, shape and contrast of one plane's nuclei, and the plane's NCR."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple, Self

import cv2
import numpy as np
from scipy.spatial import KDTree

from . import shapes
from .boundaries import perimeters
from .flags import NO_TISSUE, SATURATED, TOO_SMALL, UNREADABLE, UNRESOLVED
from .intensities import Channel, Pixels, channel_columns, rings
from .rings import inside_intensities, ring_intensities
from .scores import nuclear_to_cytoplasmic_ratio

CLIPPED_SHARE = 0.025
"""Of the field around the nuclei. Well exposed confocal frames have under 2%."""
LEAST_DIAMETER = 4.0
"""In pixels. Below it, a pixel more or less around a nucleus changes its area by half."""
# Tissue has an NCR above 0.01 at any depth where nuclei show. Far below that, the few objects
# are believed only if they stand clear of the noise, as lone nuclei do in fluorescence.
SPARSE_NCR = 0.005
CLEAR_OF_NOISE = 6.0
PAPER_DIAMETER = 8 / 0.75


@dataclass(frozen=True, eq=False)
class PlaneMeasures:
    """Columns of the two tables. Sizes end in `_um` and `_um2` or, uncalibrated, in `_px`."""

    nuclei: dict[str, np.ndarray]
    summary: dict[str, float | str]
    centres: np.ndarray
    """Each nucleus's y and x in pixels."""
    ring_pixels: np.ndarray
    """How many each nucleus's ring has, by which the rings of a 3-D nucleus are averaged."""

    def part(
        self, which: np.ndarray, corner: tuple[int, int], pixel_size: float | None, aspect: float
    ) -> Self:
        """Some of the nuclei of a window, at their places in the plane where it has this corner."""
        centres, width = self.centres[which] + corner, pixel_size or 1.0
        nuclei = {name: column[which] for name, column in self.nuclei.items()}
        for axis, places in zip("yx", (centres * (width * aspect, width)).T, strict=True):
            nuclei[f"{axis}_{length_unit(pixel_size)}"] = places
        return type(self)(nuclei, {}, centres, self.ring_pixels[which])


class Ground(NamedTuple):
    """Sums over the pixels of a field."""

    pixels: int
    light: float
    around: int
    """Those that are of no nucleus."""
    clipped: int
    """Those among them that are at the end of the image's range."""


def length_unit(pixel_size: float | None) -> str:
    return "px" if pixel_size is None else "um"


def area_unit(pixel_size: float | None) -> str:
    return "px" if pixel_size is None else "um2"


def measure_plane(
    image: np.ndarray,
    labels: np.ndarray,
    ids: np.ndarray,
    field: np.ndarray,
    *,
    pixel_size: float | None,
    pixel_aspect: float = 1.0,
    nucleus_pixels: float = PAPER_DIAMETER,
    dark_nuclei: bool = False,
    kind_of_field: str = "frame",
    doubt: str = "",
    scores: Mapping[int, float] | None = None,
    corrected: Collection[int] = (),
    channels: Iterable[Channel] = (),
    ring_width: float = 0.0,
) -> PlaneMeasures:
    """Measure one plane.

    Parameters
    ----------
    labels, ids
        Objects numbered from 1, and their ids, as `compact_labels` gives them.
    field
        The tissue, which includes every object.
    nucleus_pixels
        A typical diameter, which sets the width of the ring around each nucleus.
    kind_of_field
        "tissue" or "frame", for the table.
    doubt
        A flag that the method has raised already.
    channels, ring_width
        What is measured inside each nucleus, and in a ring this wide: in µm, or else in pixels.
    """
    width = pixel_size or 1.0
    pixel_area = width * width * pixel_aspect
    length, square = length_unit(pixel_size), area_unit(pixel_size)
    runs = shapes.row_runs(labels)
    shape = shapes.run_shapes(runs, len(ids), pixel_aspect)
    centres = shape.centroid * (width * pixel_aspect, width)
    perimeter = perimeters(runs, len(ids), width * pixel_aspect, width)
    (inside,) = inside_intensities(shape, image)
    scale = nucleus_pixels / PAPER_DIAMETER
    between = field & (labels == 0)
    around = ring_intensities(shape, image, scale=scale, where=between)
    area = shape.area * pixel_area
    diameter = 2 * np.sqrt(area / np.pi)
    whole = ~_on_edge(labels, len(ids), field)
    with np.errstate(divide="ignore", invalid="ignore"):
        contrast = np.where(around.mean > 0, inside.mean / around.mean, np.nan)
    nuclei = {
        "label": ids,
        f"y_{length}": centres[:, 0],
        f"x_{length}": centres[:, 1],
        f"area_{square}": area,
        f"diameter_{length}": diameter,
        "eccentricity": shape.eccentricity,
        "extent": shape.extent,
        "solidity": shapes.solidity(shape),
        f"perimeter_{length}": perimeter,
        "circularity": np.minimum(4 * np.pi * area / perimeter**2, 1),
        f"major_axis_{length}": shape.axes[:, 0] * width,
        f"minor_axis_{length}": shape.axes[:, 1] * width,
        f"nearest_neighbour_{length}": nearest_neighbours(centres),
        "mean_inside": inside.mean,
        "sd_inside": inside.sd,
        "mean_around": around.mean,
        "sd_around": around.sd,
        "contrast": contrast,
        "ann_score": np.array([(scores or {}).get(i, np.nan) for i in ids.tolist()], float),
        "corrected": np.isin(ids, list(corrected)),
        "on_edge": ~whole,
    }
    ring_pixels, channels = np.zeros(len(ids), int), iter(channels)
    if first := next(channels, None):
        ring_runs = shapes.row_runs(rings(runs, field, ring_width / width, pixel_aspect))
        own, ring = (Pixels.of(each, len(ids), labels.shape) for each in (runs, ring_runs))
        nuclei |= channel_columns(chain([first], channels), own, ring)
        ring_pixels = ring.counts
    ground = ground_of(image, between, field, dark_nuclei)
    summary = _summary(nuclei, ground, pixel_size, pixel_aspect, kind_of_field, doubt)
    return PlaneMeasures(nuclei, summary, shape.centroid, ring_pixels)


def ground_of(image: np.ndarray, around: np.ndarray, field: np.ndarray, dark: bool) -> Ground:
    """`around` is the field without its nuclei, and `dark` is whether those are."""
    pixels = int(np.count_nonzero(field))
    light = _mean_in(image, field) * pixels if pixels else 0.0
    return Ground(pixels, light, int(np.count_nonzero(around)), _clipped(image, around, dark))


def joined_measures(
    parts: Sequence[tuple[PlaneMeasures, Ground]],
    pixel_size: float | None,
    pixel_aspect: float,
    kind_of_field: str,
    doubt: str,
) -> PlaneMeasures:
    """Those of a plane, from those of parts of it that share no nucleus and no ground.

    It takes their columns from them, so that a million nuclei are not in memory twice.
    """
    measures, grounds = zip(*parts, strict=True)
    order = np.argsort(np.concatenate([each.nuclei["label"] for each in measures]))
    nuclei = {
        name: np.concatenate([each.nuclei.pop(name) for each in measures])[order]
        for name in list(measures[0].nuclei)
    }
    centres = np.concatenate([each.centres for each in measures])[order]
    ring_pixels = np.concatenate([each.ring_pixels for each in measures])[order]
    width = pixel_size or 1.0
    nearest = nearest_neighbours(centres * (width * pixel_aspect, width))
    nuclei[f"nearest_neighbour_{length_unit(pixel_size)}"] = nearest
    ground = Ground(*map(sum, zip(*grounds, strict=True)))
    summary = _summary(nuclei, ground, pixel_size, pixel_aspect, kind_of_field, doubt)
    return PlaneMeasures(nuclei, summary, centres, ring_pixels)


def unreadable_plane(pixel_size: float | None) -> PlaneMeasures:
    """The row of a plane that could not be segmented: blank, and never a count of zero."""
    pixel = np.zeros((1, 1), np.int32)
    empty = measure_plane(pixel, pixel, np.zeros(0, np.uint32), pixel > 0, pixel_size=pixel_size)
    return replace(empty, summary={**dict.fromkeys(empty.summary, np.nan), "flag": UNREADABLE})


def nearest_neighbours(centres: np.ndarray) -> np.ndarray:
    """The distance from each point to the nearest other, or NaN if there is no other."""
    if len(centres) < 2:
        return np.full(len(centres), np.nan)
    return KDTree(centres).query(centres, [2])[0][:, 0]


def _summary(
    nuclei: Mapping[str, np.ndarray],
    ground: Ground,
    pixel_size: float | None,
    pixel_aspect: float,
    kind_of_field: str,
    doubt: str,
) -> dict[str, float | str]:
    """The plane's row."""
    width = pixel_size or 1.0
    pixel_area = width * width * pixel_aspect
    length, square = length_unit(pixel_size), area_unit(pixel_size)
    area, diameter = nuclei[f"area_{square}"], nuclei[f"diameter_{length}"]
    whole, contrast = ~nuclei["on_edge"], nuclei["contrast"]
    with np.errstate(divide="ignore", invalid="ignore"):
        above_noise = np.abs(nuclei["mean_inside"] - nuclei["mean_around"]) / nuclei["sd_around"]
    field_area = ground.pixels * pixel_area
    ncr = nuclear_to_cytoplasmic_ratio(area.sum(), field_area)
    if not field_area or np.isnan(ncr):
        flag = NO_TISSUE
    elif ground.clipped > CLIPPED_SHARE * ground.around:
        flag = SATURATED
    elif len(area) and np.median(area) / pixel_area < np.pi / 4 * LEAST_DIAMETER**2:
        flag = TOO_SMALL
    elif doubt:
        flag = doubt
    elif not len(area) or (ncr < SPARSE_NCR and np.median(above_noise) < CLEAR_OF_NOISE):
        flag = UNRESOLVED
    else:
        flag = ""
    density = len(area) * 1e6 / field_area if not flag else np.nan
    return {
        "count": len(area),
        "ncr": np.nan if flag else ncr,
        "flag": flag,
        "field": kind_of_field,
        f"density_per_{'megapixel' if pixel_size is None else 'mm2'}": density,
        f"field_area_{square}": field_area,
        f"nuclear_area_{square}": float(area.sum()),
        "field_intensity": ground.light / ground.pixels if ground.pixels else np.nan,
        **_mean_and_sd(f"area_{square}", area[whole]),
        **_mean_and_sd(f"diameter_{length}", diameter[whole]),
        **_mean_and_sd("contrast", contrast[np.isfinite(contrast)]),
        "on_edge": int((~whole).sum()),
        "corrected": int(nuclei["corrected"].sum()),
    }


def _mean_in(image: np.ndarray, field: np.ndarray) -> float:
    usual = image.dtype in (np.uint8, np.uint16, np.float32)
    pixels = np.ascontiguousarray(image, None if usual else np.float32)
    return cv2.mean(pixels, field.view(np.uint8))[0]


def _clipped(image: np.ndarray, around: np.ndarray, dark_nuclei: bool) -> int:
    """How many of the pixels around the nuclei are as bright as the image gets; or as dark."""
    least, most = image.min(), image.max()
    if not least < most:
        return 0
    return int(np.count_nonzero((image == (least if dark_nuclei else most)) & around))


def _on_edge(labels: np.ndarray, count: int, field: np.ndarray) -> np.ndarray:
    inner = cv2.erode(field.view(np.uint8), np.ones((3, 3), np.uint8), borderValue=(0,))
    rim = np.flatnonzero(field > inner.view(bool))
    return np.bincount(labels.take(rim), minlength=count + 1)[1:] > 0


def _mean_and_sd(name: str, values: np.ndarray) -> dict[str, float]:
    return {
        f"mean_{name}": float(values.mean()) if len(values) else np.nan,
        f"sd_{name}": float(values.std(ddof=1)) if len(values) > 1 else np.nan,
    }
