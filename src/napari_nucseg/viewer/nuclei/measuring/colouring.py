"""Colour a Labels layer by its nuclei's measurements, and give it its own colours back."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_rgba_array
from napari.layers import Labels
from napari.utils.colormaps import DirectLabelColormap

from ....measure.plots import NEGATIVE, POSITIVE, SCALE, SCALE_STEPS, value_range

UNKNOWN = "grey"
"""For a nucleus that has no value, or that is yet to be measured."""
MOST_AT_ONCE = 50_000
"""Beyond this many nuclei napari would halt the window, so only the plane in view is coloured."""


def by_positive(positive: pd.Series) -> np.ndarray:
    """A row of RGBA for each nucleus, as from the other two."""
    return to_rgba_array([NEGATIVE, POSITIVE, UNKNOWN])[positive.to_numpy(int, na_value=-1)]


def by_name(names: pd.Series) -> np.ndarray:
    # Without the grey one.
    palette = np.delete(colormaps["tab10"](range(10)), 7, axis=0)
    codes = pd.factorize(names, sort=True)[0]
    return np.where(codes[:, None] < 0, to_rgba_array(UNKNOWN), palette[codes % len(palette)])


def by_value(values: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """On the scale of the histogram of `shown`."""
    low, high = value_range(shown)
    scale = colormaps[SCALE].resampled(SCALE_STEPS).with_extremes(bad=UNKNOWN)
    return scale((values - low) / ((high - low) or 1))


class Colouring:
    def __init__(self) -> None:
        self._layer: Labels | None = None
        self._own: object = None
        self._by_plane: tuple[pd.DataFrame, np.ndarray] | None = None
        self._z: int | None = None

    @property
    def active(self) -> bool:
        return self._layer is not None

    def show(self, layer: Labels, nuclei: pd.DataFrame, colours: np.ndarray, z: int) -> None:
        """`colours` are those of the rows of `nuclei`."""
        if layer is not self._layer:
            self.restore()
            self._layer, self._own = layer, layer.colormap
        # One id may be another nucleus on each plane, or have another value there.
        ids, first, rows = np.unique(nuclei["label"], return_index=True, return_inverse=True)
        if len(ids) <= MOST_AT_ONCE and np.array_equal(colours[first][rows], colours):
            self._by_plane = None
            self._apply(ids, colours[first])
        else:
            self._by_plane, self._z = (nuclei, colours), None
            self.follow(z)

    def follow(self, z: int) -> None:
        """The plane in view has changed."""
        if self._by_plane and z != self._z:
            (nuclei, colours), self._z = self._by_plane, z
            here = (nuclei["plane"] == z).to_numpy()
            self._apply(nuclei["label"].to_numpy()[here], colours[here])

    def restore(self) -> None:
        layer, self._layer, self._by_plane = self._layer, None, None
        if layer is not None:
            layer.colormap = self._own

    def _apply(self, ids: np.ndarray, colours: np.ndarray) -> None:
        assert self._layer is not None
        colormap = DirectLabelColormap(color_dict={None: UNKNOWN, 0: "transparent"})
        # Given to the constructor, each colour would be parsed, which takes ten times as long.
        colormap.color_dict.update(zip(ids.tolist(), colours.astype(np.float32), strict=True))
        # napari takes a map without any id for a wish for random colours.
        colormap.color_dict.setdefault(1, colormap.default_color)
        self._layer.colormap = colormap
