"""Each layer's area, length, thickness and stain, and the stain's profile along it."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..errors import NucsegError
from ..measure.morphometry import area_unit, length_unit
from .bands import Band
from .scores import checked_labels
from .steps.lines import pixels_of
from .steps.section import checked_image, float_grey
from .structures import LAYERS, Structure

Row = dict[str, str | float | None]
Channels = Mapping[str, ArrayLike | Callable[[], ArrayLike]]

CHANNEL_COLUMNS = {"mean": "mean_in_{}", "background": "background_in_{}", "stain": "stain_in_{}"}
"""A channel's name comes last, so that no name makes another column's heading, or a formula."""
SUMMED = "^(area|length)_(um2?|px)$"
"""The columns that add up over the parts of a layer. Others are averaged over them, by area."""
_IMAGE_COLUMNS = {"stain": "mean_stain", "background": "background"}
_MAX_DENSITY = 2.5
"""A black pixel counts as this, which is about the range of 8 bits."""


@dataclasses.dataclass(frozen=True)
class LayerMeasurements:
    """Rows for tables. Lengths are in columns named ``_um``, or ``_px`` with no pixel size."""

    layers: list[Row]
    """One for each layer."""
    profile: list[Row]
    """One for each step along each piece of a layer."""
    parts: list[Row]
    """One for each of the parts that were given."""


class Part(NamedTuple):
    """Some pixels of one layer, to be measured by themselves."""

    pixels: np.ndarray
    """(N, 2), as (y, x)."""
    columns: Mapping[str, str]
    """What its row begins with."""


def measure_layers(
    image: ArrayLike,
    labels: ArrayLike,
    *,
    dark_cells: bool,
    pixel_size: float | None = None,
    channels: Channels | None = None,
    structures: Sequence[Structure] = LAYERS,
    parts: Sequence[Part] = (),
) -> LayerMeasurements:
    """Measure the layers of one section on its original pixels.

    Stain is the mean, over all of a layer's pixels, of log10(background / grey) for dark cells,
    or of grey − background for bright ones. The background is the median grey of the tissue
    from a half to two thicknesses beside the layer. Grey is the mean of red, green and blue.

    Parameters
    ----------
    image : (Y, X) or (Y, X, 3) array
    labels : (Y, X) array
        1 for sp and 2 for sg.
    dark_cells : bool
        True for ISH and Nissl, false for fluorescence. It holds for all channels.
    pixel_size : float, optional
        In µm.
    channels : dict, optional
        By name, (Y, X) arrays to measure as well, each against its own background. A function
        that reads one is called when its turn comes, so that only one is in memory.
    structures : list of Structure, optional
        What the labels stand for, if not sp and sg.
    parts : list of Part, optional
        Parts of the layers to measure as well. `measure_sections` gives it the subfields.

    Returns
    -------
    measured : LayerMeasurements
        `layers` has a row for each layer, `parts` one for each part, and `profile` one for each
        step along the layers. A column's name ends in its unit: µm, or pixels if
        there is no `pixel_size`. A channel has ``mean_in_NAME``, ``background_in_NAME`` and
        ``stain_in_NAME``.

    Examples
    --------
    >>> labels = np.zeros((60, 200), np.uint8)
    >>> labels[20:30, 50:150] = 1
    >>> image = np.where(labels, 20, 200)
    >>> sp = measure_layers(image, labels, dark_cells=True, pixel_size=2.0).layers[0]
    >>> sp["area_um2"], sp["mean_stain"]
    (4000.0, 1.0)
    >>> dapi, gfp = np.where(labels, 900, 100), np.where(labels, 75, 50)
    >>> sp = measure_layers(dapi, labels, dark_cells=False, channels={"GFP": gfp}).layers[0]
    >>> sp["mean_in_GFP"], sp["background_in_GFP"], sp["stain_in_GFP"]
    (75.0, 50.0, 25.0)
    """
    pixels = checked_image(image)
    labels = checked_labels(labels, pixels.shape[:2], {s.label: s.name for s in structures})
    layers = [_Layer(structure, labels, parts, pixel_size, dark_cells) for structure in structures]
    for layer in layers:
        layer.measure(pixels, _IMAGE_COLUMNS, "stain")
        for row in (layer.row, *layer.part_rows):
            row["stain_measure"] = "optical density" if dark_cells else "intensity"
    for name, channel in (channels or {}).items():
        # With nothing to measure in it, a channel need not be read.
        values = _checked_channel(name, channel, labels.shape) if labels.any() else pixels
        columns = {quantity: column.format(name) for quantity, column in CHANNEL_COLUMNS.items()}
        for layer in layers:
            layer.measure(values, columns, columns["stain"])
    return LayerMeasurements(
        [layer.row for layer in layers],
        [row for layer in layers for row in layer.step_rows if not pd.isna(row["stain"])],
        [row for layer in layers for row in layer.part_rows],
    )


def channels_in(columns: Iterable[str]) -> list[str]:
    """The names of the channels that a table with these columns was measured in."""
    prefix = CHANNEL_COLUMNS["stain"].format("")
    return [column.removeprefix(prefix) for column in columns if column.startswith(prefix)]


def joined_parts(subfields: pd.DataFrame) -> pd.DataFrame:
    """A table of subfields with the dorsal and the ventral part of each in one row."""
    keys = [subfields[key] for key in ("plane", "section", "side", "subfield")]
    numbers = subfields.drop(columns=[key.name for key in keys]).select_dtypes("number")
    area = areas_of(subfields)

    def total(table: pd.DataFrame) -> pd.DataFrame:
        return table.groupby(keys, dropna=False).sum(min_count=1)

    means = total(numbers.mul(area, axis=0)) / total(numbers.notna().mul(area, axis=0))
    joined = means.assign(**total(numbers.filter(regex=SUMMED)))
    for unit, squared in (("um", "um2"), ("px", "px")):
        if f"thickness_{unit}" in joined:
            joined[f"thickness_{unit}"] = joined[f"area_{squared}"] / joined[f"length_{unit}"]
    words = subfields.filter(["status", "stain_measure"]).groupby(keys, dropna=False).first()
    return joined.assign(**words).reset_index()


def areas_of(rows: pd.DataFrame) -> pd.Series:
    """In µm² or in pixels, whichever each row has."""
    return rows.filter(regex="^area_(um2|px)$").sum(axis=1)


class _Layer:
    """One structure's rows. They begin with its shape, and gain columns from each channel."""

    def __init__(
        self,
        structure: Structure,
        labels: np.ndarray,
        parts: Sequence[Part],
        pixel_size: float | None,
        dark_cells: bool,
    ) -> None:
        self._pixel_size, self._dark_cells = pixel_size, dark_cells
        unit, size = length_unit(pixel_size), pixel_size or 1.0
        pixels, name = pixels_of(labels, structure.label), {"layer": structure.name}
        self._band = band = Band.of(pixels, labels) if len(pixels) else None
        parts = [part for part in parts if labels[*part.pixels[0]] == structure.label]
        self._parts = (
            [band] if band and len(parts) == 1 else [Band.of(p.pixels, labels) for p in parts]
        )
        steps, self._step_of = band.steps() if band else ([], np.zeros(0, int))
        self.row: Row = {**name, **self._sizes(len(pixels), band.length if band else 0.0)}
        lengths = band.lengths([part.pixels for part in parts]).tolist() if band and parts else []
        self.part_rows: list[Row] = [
            {**part.columns, **name, **self._sizes(len(part.pixels), length)}
            for part, length in zip(parts, lengths, strict=True)
        ]
        self.step_rows: list[Row] = [
            {**name, "piece": piece, f"position_{unit}": at * size} for piece, at in steps
        ]

    def measure(self, image: np.ndarray, columns: Mapping[str, str], step_column: str) -> None:
        """`columns` has a heading for each wanted quantity of `CHANNEL_COLUMNS`."""
        if self._band is None:
            self.row |= dict.fromkeys(columns.values(), math.nan)
            return
        whole, stain = _stain(self._band, image, self._dark_cells)
        parts = [
            whole if p is self._band else _stain(p, image, self._dark_cells)[0] for p in self._parts
        ]
        for row, values in zip([self.row, *self.part_rows], [whole, *parts], strict=True):
            row |= {column: values[quantity] for quantity, column in columns.items()}
        known = np.isfinite(stain)
        counts, sums = (
            np.bincount(self._step_of[known], weights, len(self.step_rows))
            for weights in (None, stain[known])
        )
        for row, total, count in zip(self.step_rows, sums, counts, strict=False):
            row[step_column] = float(total / count) if count else math.nan

    def _sizes(self, area: int, length: float) -> Row:
        unit, size = length_unit(self._pixel_size), self._pixel_size or 1.0
        return {
            f"area_{area_unit(self._pixel_size)}": area * size**2,
            f"length_{unit}": length * size,
            f"thickness_{unit}": area / length * size if length else math.nan,
        }


def _stain(band: Band, image: np.ndarray, dark_cells: bool) -> tuple[dict[str, float], np.ndarray]:
    """The quantities of `CHANNEL_COLUMNS`, and the stain of each pixel inside."""
    grey = float_grey(np.asarray(image[band.region.slices]))
    values, beside = grey[band.inside].astype(float), grey[band.beside & np.isfinite(grey)]
    background = float(np.median(beside)) if beside.size else math.nan
    if not dark_cells:
        stain = values - background
    elif background > 0:
        with np.errstate(divide="ignore"):
            stain = np.log10(background / np.maximum(values, background / 10**_MAX_DENSITY))
    else:
        stain = np.full(len(values), math.nan)
    return {"mean": _mean(values), "background": background, "stain": _mean(stain)}, stain


def _mean(values: np.ndarray) -> float:
    known = values[np.isfinite(values)]
    return float(known.mean()) if known.size else math.nan


def _checked_channel(
    name: str, channel: ArrayLike | Callable[[], ArrayLike], shape: tuple[int, ...]
) -> np.ndarray:
    pixels = checked_image(channel() if callable(channel) else channel)
    if pixels.shape[:2] != shape:
        raise NucsegError(f"Channel {name} has the shape {pixels.shape}, and the labels {shape}.")
    return pixels
