"""Optional layers that show how the nuclei came about, and follow every change of settings."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from napari.utils.colormaps import DirectLabelColormap
from qtpy.QtCore import Qt

from ...labels.method import Method
from ...labels.store import LabelStore
from ...nuclei import derived
from ...nuclei.method import NucleiMethod
from ..live.live_layer import ILLUSTRATION, LiveLayer, add_view


@dataclass(frozen=True)
class Overlay:
    method: Callable[[LabelStore[NucleiMethod]], Method]
    """From the nuclei's store."""
    colours: dict[int | None, str | tuple[float, ...]]
    opacity: float
    help: str


STRIPE, GAP = 1, 2


def _rejected(store: LabelStore[NucleiMethod]) -> Method:
    """Striped, as no kept nucleus ever is. Those that the user has decided are left out."""
    method, corrections = store.method, store.corrections
    rejected = derived.rejected(method)

    def striped(z: int) -> np.ndarray:
        candidates = rejected.segment(z).labels.decode()
        if z in corrections:
            candidates[corrections[z].claimed.decode()] = 0
        rows, columns = np.nonzero(candidates)
        width = max(round(method.complete_settings.nucleus_pixels / 12), 1)
        stripes = np.zeros(candidates.shape, np.uint8)
        stripes[rows, columns] = np.where((rows + columns) // width % 3, GAP, STRIPE)
        return stripes

    return derived.PlaneWise(store.shape, np.dtype(np.uint8), striped)


FIELD_OUTLINE, TIME_MATRIX = "Measured area", "Order of detection"
OVERLAYS = {
    FIELD_OUTLINE: Overlay(
        derived.field_outline,
        {None: "dodgerblue"},
        1,
        "Outlines the area that NCR and density are measured against: the paper's field.",
    ),
    "Rejected candidates": Overlay(
        _rejected,
        {None: "transparent", STRIPE: "red"},
        0.8,
        "Red stripes on the objects that were found, but lack the confidence needed.",
    ),
    TIME_MATRIX: Overlay(
        lambda store: derived.time_matrix(store.method),
        {None: "navy"} | {n: colormaps["plasma_r"](n / 8) for n in range(1, 9)},
        0.6,
        "Yellow early, blue late. It is the SCM's time matrix: when each neuron first fired.",
    ),
}


def add_overlay(nuclei: LiveLayer, name: str) -> LiveLayer:
    overlay, layers = OVERLAYS[name], nuclei.viewer.layers
    view = add_view(
        nuclei.viewer,
        overlay.method(nuclei.store),
        nuclei.layer,
        name=name,
        metadata={ILLUSTRATION: True},
        opacity=overlay.opacity,
        colormap=DirectLabelColormap(color_dict={0: "transparent"} | overlay.colours),
    )

    def follow() -> None:
        view.store.method = overlay.method(nuclei.store)

    view.listen(nuclei.store.reconfigured, follow)
    if overlay.method in (derived.field_outline, _rejected):
        view.listen(nuclei.store.corrected, follow)
    # Not at once: napari may be working through a list of layers to remove that includes this one.
    nuclei.removed.connect(view.remove, Qt.ConnectionType.QueuedConnection)
    nuclei.overlays[name] = view
    nuclei.companions.add(view.layer)
    view.removed.connect(lambda: nuclei.overlays.pop(name))
    view.removed.connect(nuclei.changed)
    layers.move(layers.index(view.layer), layers.index(nuclei.layer))
    layers.selection.active = nuclei.layer
    return view
