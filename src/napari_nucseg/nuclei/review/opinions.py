"""Second opinions on a plane: the same model, shown the picture mirrored and at other sizes.

Where they agree the model is mostly right. Where they do not, they also supply the other outlines
to offer: a nucleus that was no candidate, or two in place of one.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from ...labels.runs import Runs
from ..pipeline import Segmentation, search_area, searched_field
from ..steps.field_of_view import CleanPlane
from ..steps.intensity import clean_plane
from ..tiles import search_in_tiles

VIEWS = (((0, 1), 1.25), ((0,), 0.8), ((1,), 1.0), ((), 0.9), ((0, 1), 1.1))
"""The axes that are mirrored, and the factor on the size at which the network sees nuclei."""


class Opinion(NamedTuple):
    candidates: Runs
    """Numbered from 1."""
    scores: np.ndarray
    """Entry i is that of candidate i + 1."""


def opinions(picture: np.ndarray, found: Segmentation) -> list[Opinion]:
    """`found`, which is of this picture, and then one for each of `VIEWS`."""
    plane, settings, shape = clean_plane(picture), found.settings, found.tissue.shape
    field = searched_field(CleanPlane(plane), found.tissue, settings)
    result = [Opinion(Runs.from_rows(found.search.runs, shape), found.scores[1:])]
    for axes, factor in VIEWS:
        model = dataclasses.replace(found.model, diameter=found.model.diameter * factor)
        view, inside = (np.ascontiguousarray(np.flip(array, axes)) for array in (plane, field))
        search = search_in_tiles(view, inside, search_area(inside, settings), settings, model)
        y, start, stop, label = search.runs.T
        if 0 in axes:
            y = shape[0] - 1 - y
        if 1 in axes:
            start, stop = shape[1] - stop, shape[1] - start
        candidates = Runs.from_rows(np.column_stack([y, start, stop, label]), shape)
        result.append(Opinion(candidates, model.object_filter(search.features)))
    return result
