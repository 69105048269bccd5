"""Compare the labels of a stack with a reference, a plane at a time."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from ..image.image import Array, Image
from ..image.masks import as_objects
from ..labels.store import LabelStore
from ..measure.scores import (
    ObjectCounts,
    PlaneCounts,
    PlaneOverlaps,
    compare,
    compare_objects,
    scores,
)
from ..progress import Progress, unwatched
from .measuring import Labelled, check_shapes, plane_to_measure
from .segment import as_image


class Compared(NamedTuple):
    planes: list[PlaneCounts]
    objects: ObjectCounts | None
    """If the labels are 3-D objects, and the reference is outlined through the stack."""


def evaluate(
    labels: Image | Array,
    reference: Image | Array,
    image: Image | Array | None = None,
    *,
    channel_axis: int | None = None,
    link: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """Score labels against a reference.

    Parameters
    ----------
    labels, reference
        YX or ZYX arrays of one shape: label images or binary masks.
    image
        An array or `Image`. It gives the field of view, without which the whole plane counts.
    channel_axis
        The axis of a colour image that holds red, green and blue.
    link
        Join the sections of `labels` into 3-D objects, if their ids do not span planes already.
    **settings
        Those of `NucleiSettings`, for the field of view.

    Returns
    -------
    table
        A row for each plane, then one whose `plane` is "all". Planes on which the reference is
        empty are listed but not pooled, since a stack is seldom outlined on every plane.
        For 3-D objects the last row also has `f1_3d`, their counts, and `volume_ratio`.

    Examples
    --------
    >>> labels = np.array([[0, 1, 1, 0, 2, 2]])
    >>> float(evaluate(labels, labels)["f1"].iloc[-1])
    1.0
    """
    settings.pop("z_step", None)  # So that the arguments of `segment_nuclei` serve here too.
    planes, objects = compare_stacks(labels, reference, image, settings, channel_axis, link=link)
    return score_table(dict(enumerate(planes)), [objects], in_field=image is not None)


def compare_stacks(
    labels: Image | Array,
    reference: Image | Array,
    image: Image | Array | None,
    settings: Mapping[str, Any],
    channel_axis: int | None = None,
    *,
    link: bool = False,
) -> Compared:
    labelled = Labelled.from_arrays(labels, image, channel_axis, settings, scored=False)
    return compare_store(labelled.store, as_image(reference).data, link=link)


def compare_store(
    store: LabelStore, reference: Array, progress: Progress = unwatched, *, link: bool = False
) -> Compared:
    check_shapes(store, reference, "reference")
    planes, sections = [], []
    for z in range(store.planes):
        progress(z, store.planes)
        ours, theirs = plane_to_measure(store, z), as_objects(reference, z)
        planes.append(compare(labels := ours.labels.decode(), theirs, ours.field.decode()))
        if store.planes > 1:
            sections.append(PlaneOverlaps.of(z, labels, theirs))
    if not sections:
        return Compared(planes, None)
    # With no depths to go by, each plane is taken to be next to the last.
    depths = range(store.planes)
    return Compared(planes, compare_objects(sections, depths, linked=store.linked, link=link))


def score_table(
    planes: Mapping[str | int, PlaneCounts],
    stacks: Sequence[ObjectCounts | None],
    *,
    in_field: bool,
) -> pd.DataFrame:
    outlined = [plane for plane in planes.values() if plane.reference_objects] or planes.values()
    rows = [{"plane": name} | scores([plane]) for name, plane in planes.items()]
    solid = [objects for objects in stacks if objects]
    pooled = scores(outlined) | (ObjectCounts.pooled(solid) if solid else {})
    table = pd.DataFrame([*rows, {"plane": "all"} | pooled])
    # Against the whole plane these would pass for the tissue's NCR.
    return table if in_field else table.drop(columns=["ncr", "reference_ncr"])
