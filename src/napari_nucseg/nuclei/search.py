"""The candidates in a box of a plane: stimulus, time matrix, growth and features."""

import dataclasses

import numpy as np

from ..measure.shapes import row_runs, run_shapes
from .model import NucleiModel
from .settings import NucleiSettings
from .steps.candidates import find_candidates
from .steps.components import Box, moved, paint
from .steps.features import FEATURES, object_features
from .steps.grid import Window
from .steps.intensity import as_eight_bits, grey_of
from .steps.network_inputs import network_inputs, without_bare_ground
from .steps.scm import firing_level, time_matrix
from .steps.scm_filter import filtered_stimulus
from .steps.stimulus import Maps, adaptive_stimulus

# The settings that each stage reads, beyond those of the stages before it.
_SCM = ("f", "g", "h", "linking", "iterations")
_STAGES = (
    ("method", "reflectance", "dark_nuclei", "field", "background_area", "hole_area"),
    ("full_scale",),
    ("filter_passes", "filter_decay", "filter_linking", "filter_min_area", "filter_eccentricity"),
    _SCM,
    ("min_area", "max_area", "max_eccentricity", "growth_area", "growth_eccentricity"),
)
FIELD, MAPS, _STIMULUS, _TIMES, CANDIDATES = range(len(_STAGES))


@dataclasses.dataclass(frozen=True, eq=False)
class Search:
    """The candidates in a box of a plane, before the ANN has judged them."""

    box: Box
    times: list[tuple[Box, Window, np.ndarray]]
    """For each tile: the part of the plane that it answers for, its window, and its time matrix."""
    runs: np.ndarray
    """The candidates, as `plane_runs`, which take a fraction of the memory of an image."""
    features: np.ndarray
    """Row i describes candidate i + 1."""
    stages: dict[int, tuple] = dataclasses.field(default_factory=dict)
    """Results on the working grid, kept for a later run with other settings."""


def search_box(
    plane: np.ndarray,
    field: np.ndarray,
    box: Box,
    settings: NucleiSettings,
    model: NucleiModel,
    stages: dict[int, tuple] | None = None,
) -> Search:
    """Find and describe the candidates in a box. The `stages` given are not computed again."""
    stages = dict(stages or {})
    if not field[box].any():
        runs, features = np.zeros((0, 4), np.int32), np.zeros((0, len(FEATURES[settings.method])))
        return Search(box, [], runs, features)
    window = Window.over(box, settings, model.magnification)
    if MAPS not in stages:
        stages[MAPS] = window_maps(window, plane, field, settings, model)
    maps, scm = Maps(*stages[MAPS]), {name: settings.working(name) for name in _SCM}
    if settings.method == "adaptive":
        stimulus = adaptive_stimulus(maps, model.outline_odds)
    else:
        if _STIMULUS not in stages:
            stages[_STIMULUS] = (filtered_stimulus(maps.image, settings),)
        (stimulus,) = stages[_STIMULUS]
    if _TIMES not in stages:
        stages[_TIMES] = (time_matrix(stimulus, **scm),)
    (times,) = stages[_TIMES]
    runs, count = find_candidates(times, maps.field, settings, model.magnification)
    features = object_features(run_shapes(runs, count), maps)
    if window.zoom == (1, 1):
        runs = moved(runs, *window.start)
    else:
        contour = (stimulus, firing_level(**scm)) if settings.method == "adaptive" else ()
        labels = paint(runs, np.arange(1, count + 1, dtype=np.int32), window.shape)
        labels = window.to_plane(labels, *contour)
        runs = plane_runs(labels if field[box].all() else labels * field[box], box)
    return Search(box, [(box, window, times)], runs, features, stages)


def plane_runs(labels: np.ndarray, box: Box) -> np.ndarray:
    """The `row_runs` of a box's labels, at their places in the plane."""
    return moved(row_runs(np.ascontiguousarray(labels)), box[0].start, box[1].start)


def window_maps(
    window: Window,
    plane: np.ndarray,
    field: np.ndarray,
    settings: NucleiSettings,
    model: NucleiModel,
) -> Maps:
    if settings.method == "paper":
        picture, inside = window.image(grey_of(plane), field, settings)
        return Maps(inside, np.rint(picture.clip(0, 255)))
    inputs, inside = window_inputs(window, plane, field, settings, model)
    # A copy, so that the other channels are not kept with it.
    return Maps(inside, inputs[0].copy() if len(inputs) > 1 else inputs[0], *model.maps(inputs))


def window_inputs(
    window: Window,
    plane: np.ndarray,
    field: np.ndarray,
    settings: NucleiSettings,
    model: NucleiModel,
) -> tuple[np.ndarray, np.ndarray]:
    """What the model's network reads of a window, and where nuclei can be there."""
    picture, inside = window.image(plane if model.channels > 1 else grey_of(plane), field, settings)
    dark = bool(settings.dark_nuclei)
    inputs = network_inputs(picture, inside, model.channels, dark)
    if settings.reflectance:
        return inputs, inside
    # With more bits, fluorescent nuclei may be a thousand times fainter than a speck beside them.
    coarse = dark or as_eight_bits(plane[window.box], settings.full_scale).dtype == np.uint8
    return inputs, without_bare_ground(picture, inside, dark) if coarse else inside


def first_change(
    old: NucleiSettings, old_model: NucleiModel, settings: NucleiSettings, model: NucleiModel
) -> int:
    """The first stage whose result differs from that under the old settings and model."""

    def differ(*names: str) -> bool:
        return any(
            old.working(name) != settings.working(name)
            for name in names
            if (getattr(old, name), getattr(settings, name)) != (None, None)
        )

    changes = [differ(*names) for names in _STAGES]
    changes[FIELD] |= old.zoom != settings.zoom
    changes[FIELD] |= old_model.tissue_network != model.tissue_network
    changes[MAPS] |= any(
        getattr(old_model, name) != getattr(model, name)
        for name in ("network", "diameter", "adapter")
    )
    changes[_STIMULUS] |= settings.method == "paper" and differ("h", "iterations", "growth_area")
    changes[_TIMES] |= old_model.outline_odds != model.outline_odds
    return [*changes, True].index(True)
