"""Compare the labels of a stack with a reference, a plane at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..measure.scores import compare, scores
from ..nuclei.field_of_view import field_of_view
from .measuring import Progress, as_objects, check_shapes, settings_for
from .stack import Stack


def evaluate(labels: Any, reference: Any, image: Any = None, **settings: Any) -> pd.DataFrame:
    """Score labels against a reference.

    Parameters
    ----------
    labels, reference
        YX or ZYX arrays of one shape: label images or binary masks.
    image
        An array or `Stack`. It gives the field of view, without which the whole plane counts.
    **settings
        Those of `NucleiSettings`, for the field of view.

    Returns
    -------
    table
        A row for each plane, then one whose `plane` is "all". Planes on which the reference is
        empty are listed but not pooled, since a stack is seldom outlined on every plane.
    """
    if image is None:
        return evaluate_planes(labels, reference)
    stack = image if isinstance(image, Stack) else Stack(image)
    check_shapes(labels, stack.data, "image")
    chosen = settings_for(stack, **settings)
    return evaluate_planes(labels, reference, lambda z: field_of_view(stack.plane(z), chosen))


def evaluate_planes(
    labels: Any,
    reference: Any,
    field: Callable[[int], np.ndarray] | None = None,
    progress: Progress = lambda done, total: None,
) -> pd.DataFrame:
    check_shapes(labels, reference, "reference")
    stacks, planes = (Stack(labels), Stack(reference)), []
    for z in range(stacks[0].planes):
        progress(z, stacks[0].planes)
        ours, theirs = (as_objects(np.asarray(stack.plane(z))) for stack in stacks)
        planes.append(compare(ours, theirs, field(z) if field else None))
    outlined = [plane for plane in planes if plane.reference_objects] or planes
    rows = [{"plane": z} | scores([plane]) for z, plane in enumerate(planes)]
    table = pd.DataFrame([*rows, {"plane": "all"} | scores(outlined)])
    # Against the whole plane these would pass for the tissue's NCR.
    return table if field else table.drop(columns=["ncr", "reference_ncr"])
