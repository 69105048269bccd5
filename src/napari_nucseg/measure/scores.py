"""How well labels agree with a reference: the scores of Harris et al., F1, Dice and NCR error."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np

from ..errors import NucsegError
from .linking import Slices, objects_of, spans_planes
from .shapes import compact_labels

IOU_THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9)
AGREED, MISSED, FALSE = 1, 2, 3
AGREEMENT_COLOURS = {AGREED: "lime", MISSED: "blue", FALSE: "red"}


class Overlaps(NamedTuple):
    """Every pair of an object and a reference object that share a pixel."""

    label: np.ndarray
    reference: np.ndarray
    iou: np.ndarray
    labels: np.ndarray
    """The ids of all objects, overlapping or not."""
    references: np.ndarray
    shared: np.ndarray
    """The pixels of each pair."""


class PlaneOverlaps(NamedTuple):
    """What `compare_objects` needs of each plane of a stack."""

    ours: tuple[Slices, np.ndarray]
    theirs: tuple[Slices, np.ndarray]
    pairs: Overlaps

    @classmethod
    def of(cls, z: int, labels: np.ndarray, reference: np.ndarray) -> PlaneOverlaps:
        return cls(Slices.of(z, labels), Slices.of(z, reference), overlaps(labels, reference))


@dataclass(frozen=True)
class PlaneCounts:
    """The counts of one plane, from which `scores` derives all else."""

    objects: int
    reference_objects: int
    hits: int
    """Reference objects with any pixel labelled."""
    false_objects: int
    """Objects that touch no reference object."""
    true_pixels: int
    false_pixels: int
    missed_pixels: int
    field_pixels: int
    matches: tuple[int, ...]
    """One-to-one matches at each of `IOU_THRESHOLDS`."""


def overlaps(labels: np.ndarray, reference: np.ndarray) -> Overlaps:
    if labels.shape != reference.shape:
        raise NucsegError(
            f"The labels have the shape {labels.shape}, but the reference has {reference.shape}."
        )
    (ours, our_ids), (theirs, their_ids) = compact_labels(labels), compact_labels(reference)
    both = (ours > 0) & (theirs > 0)
    base = len(their_ids) + 1
    pairs, shared = np.unique(ours[both] * np.int64(base) + theirs[both], return_counts=True)
    i, j = np.divmod(pairs, base)
    union = np.bincount(ours[ours > 0])[i] + np.bincount(theirs[theirs > 0])[j] - shared
    return Overlaps(our_ids[i - 1], their_ids[j - 1], shared / union, our_ids, their_ids, shared)


def compare(
    labels: np.ndarray, reference: np.ndarray, field: np.ndarray | None = None
) -> PlaneCounts:
    """Compare one plane's labels with a reference. Without a field, it is the whole plane."""
    pairs = overlaps(labels, reference)
    found, wanted = labels != 0, reference != 0
    true = int(np.count_nonzero(found & wanted))
    return PlaneCounts(
        objects=len(pairs.labels),
        reference_objects=len(pairs.references),
        hits=len(np.unique(pairs.reference)),
        false_objects=len(pairs.labels) - len(np.unique(pairs.label)),
        true_pixels=true,
        false_pixels=int(np.count_nonzero(found)) - true,
        missed_pixels=int(np.count_nonzero(wanted)) - true,
        field_pixels=labels.size
        if field is None
        else int(np.count_nonzero(field | found | wanted)),
        matches=tuple(_matches(pairs, threshold) for threshold in IOU_THRESHOLDS),
    )


def scores(comparisons: Iterable[PlaneCounts]) -> dict[str, float]:
    """The scores of one or more planes. Counts are pooled; the NCR error is the planes' mean.

    A score that is undefined, such as the sensitivity where the reference is empty, is NaN.
    """
    planes = list(comparisons)
    total = PlaneCounts(
        *(np.sum(c, axis=0).tolist() for c in zip(*map(astuple, planes), strict=True))
    )
    true, false, missed = total.true_pixels, total.false_pixels, total.missed_pixels
    background = total.field_pixels - true - missed
    sensitivity, specificity = (
        quotient(true, true + missed),
        quotient(background - false, background),
    )
    errors = [abs(quotient(*_ncrs(plane)) - 1) for plane in planes]
    errors = [error for error in errors if not np.isnan(error)]
    ncr, reference_ncr = _ncrs(total)
    f1 = [quotient(2 * count, total.objects + total.reference_objects) for count in total.matches]
    return {
        "objects": total.objects,
        "reference_objects": total.reference_objects,
        "f1": f1[0],
        "dice": quotient(2 * true, 2 * true + false + missed),
        "ncr_error": quotient(sum(errors), len(errors)),
        "hits": total.hits,
        "false_objects": total.false_objects,
        "object_sensitivity": quotient(total.hits, total.reference_objects),
        "pixel_sensitivity": sensitivity,
        "specificity": specificity,
        "f_measure": quotient(2 * sensitivity * specificity, sensitivity + specificity),
        "ncr": ncr,
        "reference_ncr": reference_ncr,
        "area_ratio": quotient(true + false, true + missed),
    } | {f"f1_iou_{iou}": value for iou, value in zip(IOU_THRESHOLDS[1:], f1[1:], strict=True)}


def compare_objects(
    planes: Sequence[PlaneOverlaps], depths: Sequence[float], *, linked: bool, link: bool
) -> ObjectCounts | None:
    """The counts of 3-D objects, if both sides have such. `depths` are in pixel widths.

    Ours are 3-D if they are known to be `linked`, or if their ids span planes. Sections of ours are
    joined if `link` asks for it, and those of the reference as need be.
    """
    ours, our_ids = Slices.joined([plane.ours for plane in planes])
    theirs, their_ids = Slices.joined([plane.theirs for plane in planes])
    if not (linked or link or spans_planes(ours, our_ids)):
        return None
    mine = our_ids if linked else objects_of(ours, our_ids, depths)
    (labels, mine), (references, other) = (
        np.unique(ids, return_inverse=True) for ids in (mine, objects_of(theirs, their_ids, depths))
    )
    if len(references) == len(other):  # It is outlined on single planes.
        return None
    rows, starts = [], np.zeros(2, int)
    for pairs in (plane.pairs for plane in planes):
        i = mine[starts[0] + np.searchsorted(pairs.labels, pairs.label)]
        j = other[starts[1] + np.searchsorted(pairs.references, pairs.reference)]
        rows.append([i * len(references) + j, pairs.shared])
        starts += len(pairs.labels), len(pairs.references)
    keys, pixels = np.concatenate(rows, axis=1)
    keys, index = np.unique(keys, return_inverse=True)
    (i, j), shared = np.divmod(keys, len(references)), np.bincount(index, pixels)
    union = np.bincount(mine, ours.areas)[i] + np.bincount(other, theirs.areas)[j] - shared
    matches = _matches(Overlaps(i, j, shared / union, labels, references, shared), 0.5)
    volumes = int(ours.areas.sum()), int(theirs.areas.sum())
    return ObjectCounts(len(labels), len(references), matches, *volumes)


class ObjectCounts(NamedTuple):
    objects: int
    reference_objects: int
    matches: int
    voxels: int
    reference_voxels: int

    @classmethod
    def pooled(cls, stacks: Sequence[ObjectCounts]) -> dict[str, float]:
        total = cls(*np.sum(stacks, axis=0).tolist())
        return {
            "objects_3d": total.objects,
            "reference_objects_3d": total.reference_objects,
            "f1_3d": quotient(2 * total.matches, total.objects + total.reference_objects),
            "volume_ratio": quotient(total.voxels, total.reference_voxels),
        }


def agreement_map(labels: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The paper's sensitivity map: `AGREED`, `MISSED` or `FALSE` at each pixel of an object."""
    codes = np.array([0, FALSE, MISSED, AGREED], np.uint8)
    return codes[(labels != 0) + 2 * (reference != 0).view(np.uint8)]


def nuclear_to_cytoplasmic_ratio(nuclear_area: float, field_area: float) -> float:
    # Where the field is all nuclei, rounding leaves a trace of cytoplasm, and an NCR of 1e16.
    if np.isclose(nuclear_area, field_area, rtol=1e-9, atol=0):
        return np.nan
    return quotient(nuclear_area, field_area - nuclear_area)


def _matches(pairs: Overlaps, threshold: float) -> int:
    # From 0.5 up, an object pairs twice only if it is cut in exact halves. That is one match.
    close = pairs.iou >= threshold
    paired = len(np.unique(pairs.label[close])) + len(np.unique(pairs.reference[close]))
    return paired - int(close.sum())


def _ncrs(plane: PlaneCounts) -> tuple[float, float]:
    return (
        nuclear_to_cytoplasmic_ratio(plane.true_pixels + plane.false_pixels, plane.field_pixels),
        nuclear_to_cytoplasmic_ratio(plane.true_pixels + plane.missed_pixels, plane.field_pixels),
    )


def quotient(part: float, whole: float) -> float:
    return float(part / whole) if whole else float("nan")
