"""Pictures for people: plots, outlines on the image with a scale bar, and contact sheets."""

import functools
import io
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..atomic import atomic
from .text import printable

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Colour = tuple[int, int, int]
RED, BLUE = (255, 40, 40), (60, 140, 255)
_SHEET, _INK, _ALERT = (32, 32, 36), (235, 235, 235), (255, 170, 40)
_SHEET_WIDTH, _TILE_WIDTHS = 3600, (200, 640)
"""Pixels. A sheet is about this wide, so far as that keeps its tiles within these widths."""


class Scale(NamedTuple):
    """What the width of a picture's pixel stands for."""

    size: float
    unit: str

    @classmethod
    def of(cls, pixel_size: float | None) -> Scale:
        """In µm, or in the image's own pixels if their size is unknown."""
        return cls(pixel_size, "µm") if pixel_size else cls(1, "px")

    def reduced(self, factor: float) -> Scale:
        """That of a copy with `factor` times fewer pixels across."""
        return Scale(self.size * factor, self.unit)

    def bar(self, width: int) -> tuple[int, str]:
        """The pixels and the caption of the longest round length in a quarter of `width`."""
        most = self.size * width / 4
        decade = 10.0 ** math.floor(math.log10(most))
        length = decade * max(n for n in (1, 2, 5) if n == 1 or n * decade <= most)
        in_mm = self.unit == "µm" and length >= 1000
        caption = f"{length / 1000:g} mm" if in_mm else f"{length:g} {self.unit}"
        return round(length / self.size), caption


class Tile(NamedTuple):
    """One place on a contact sheet."""

    name: str
    remark: str
    picture: np.ndarray | None = None
    alert: bool = False
    """Whether it needs a look, and so is framed."""


def write_depth_plot(planes: pd.DataFrame, path: str | Path) -> None:
    """In the format of the path's suffix: .png, .svg or .pdf."""
    from ..measure.plots import plot_depth

    def draw(figure: Figure) -> None:
        figure.subplots_adjust(left=0.16, right=0.96, bottom=0.09, top=0.97, hspace=0.15)
        plot_depth(figure.subplots(3, sharex=True), planes)

    write_figure(draw, (5, 6), path)


def write_figure(
    draw: Callable[[Figure], None], inches: tuple[float, float], path: str | Path
) -> None:
    """What `draw` makes of an empty figure, in the format of the path's suffix."""
    from matplotlib.figure import Figure  # Slow to import.

    figure = Figure(inches, dpi=200)
    draw(figure)
    with atomic(path) as scratch:
        figure.savefig(scratch)


def write_overlay(
    image: np.ndarray,
    outlined: Mapping[Colour, np.ndarray],
    path: str | Path,
    scale: Scale | None = None,
) -> None:
    """Save what `overlay` draws."""
    _save(Image.fromarray(overlay(image, outlined, scale)), path)


def overlay(
    image: np.ndarray,
    outlined: Mapping[Colour, np.ndarray],
    scale: Scale | None = None,
    longest: int | None = None,
) -> np.ndarray:
    """A grey or RGB image, with the outlines of masks or labels in the given colours.

    With a `scale` it has a scale bar. If it is more than `longest` pixels long it is reduced, and
    the outlines are drawn after that, so that the thinnest still show.
    """
    picture = _eight_bits(image if image.ndim == 2 else image[..., :3])
    picture = np.dstack([picture] * 3) if picture.ndim == 2 else picture.copy()
    zoom = min(1, longest / max(image.shape[:2])) if longest else 1
    shape = np.maximum(1, np.rint(np.multiply(image.shape[:2], zoom))).astype(int)
    if zoom < 1:
        picture = cv2.resize(picture, shape[::-1].tolist(), interpolation=cv2.INTER_AREA)
    drawn = np.zeros(shape, bool)
    for colour, labels in outlined.items():
        at = ((np.argwhere(_outline(labels)) + 0.5) * shape / labels.shape).astype(int).T
        picture[*at], drawn[*at] = colour, True
    if scale is None:
        return picture
    return _with_scale_bar(picture, scale.reduced(image.shape[1] / shape[1]), drawn)


def jpeg(picture: np.ndarray) -> bytes:
    """With colour at full resolution, which outlines of one pixel need."""
    stream = io.BytesIO()
    Image.fromarray(picture).save(stream, "JPEG", quality=75, subsampling=0)
    return stream.getvalue()


def tile_width(tiles: int) -> int:
    """How many pixels long the pictures of a contact sheet should be at most."""
    return int(np.clip(_SHEET_WIDTH // _columns(tiles), *_TILE_WIDTHS))


def write_contact_sheet(tiles: Sequence[Tile], title: str, path: str | Path) -> None:
    """The tiles in rows, each above its name and remark."""
    shapes = [tile.picture.shape[:2] for tile in tiles if tile.picture is not None]
    height, width = np.max([(100, _TILE_WIDTHS[0]), *shapes], axis=0).tolist()
    size, columns = max(12, width // 26), _columns(len(tiles))
    font, gap, line = _font(size), size, round(1.3 * size)
    across, down, top = width + gap, height + 2 * line + 2 * gap, 2 * line + gap
    rows = math.ceil(len(tiles) / columns)
    sheet = Image.new("RGB", (gap + columns * across, top + rows * down), _SHEET)
    pen, large = ImageDraw.Draw(sheet), _font(line)
    pen.text((gap, gap), _fitted(title, large, sheet.width - 2 * gap), _INK, large)
    for i, tile in enumerate(tiles):
        x, y = gap + i % columns * across, top + i // columns * down
        pen.rectangle((x, y, x + width - 1, y + height - 1), "black")
        if tile.picture is not None:
            spare_y, spare_x = np.subtract((height, width), tile.picture.shape[:2]).tolist()
            sheet.paste(Image.fromarray(tile.picture), (x + spare_x // 2, y + spare_y // 2))
        if tile.alert:
            pen.rectangle((x - 4, y - 4, x + width + 3, y + height + 3), None, _ALERT, 4)
        for n, text in enumerate((tile.name, tile.remark)):
            place = x, y + height + gap // 2 + n * line
            pen.text(place, _fitted(text, font, width), _ALERT if tile.alert else _INK, font)
    _save(sheet, path)


def _with_scale_bar(picture: np.ndarray, scale: Scale, keep_clear: np.ndarray) -> np.ndarray:
    """White on a dark plate, so that it shows on any image, in the corner that hides least."""
    height, width = picture.shape[:2]
    length, caption = scale.bar(width)
    size = max(10, min(width, 2 * height) // 50)
    font, pad, thickness = _font(size), size // 3, max(2, size // 4)
    across = max(length, math.ceil(font.getlength(caption))) + 2 * pad
    down = size + thickness + 3 * pad
    if across + pad > width or down + pad > height or length < 2:
        return picture
    corners = [(x, y) for y in (height - down - pad, pad) for x in (width - across - pad, pad)]
    x, y = min(corners, key=lambda c: keep_clear[c[1] : c[1] + down, c[0] : c[0] + across].sum())
    picture[y : y + down, x : x + across] //= 3
    left, bottom = x + (across - length) // 2, y + down - pad
    picture[bottom - thickness : bottom, left : left + length] = 255
    canvas = Image.fromarray(picture)
    ImageDraw.Draw(canvas).text((x + across / 2, y + pad + size / 2), caption, "white", font, "mm")
    return np.asarray(canvas)


def _eight_bits(image: np.ndarray) -> np.ndarray:
    """Stretched, but for a thousandth of the pixels at each end: one hot pixel would darken all."""
    if image.dtype == np.uint8:
        return image
    values = image.astype(np.float32)
    known = values[np.isfinite(values)]
    low, high = np.percentile(known, (0.1, 99.9)) if known.size else (0, 0)
    if low == high and known.size:
        low, high = known.min(), known.max()
    shown = np.nan_to_num((values - low) / ((high - low) or 1), posinf=0)
    return np.rint(255 * np.clip(shown, 0, 1)).astype(np.uint8)


def _outline(labels: np.ndarray) -> np.ndarray:
    padded = np.pad(labels, 1)
    sides = (padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:])
    return (labels != 0) & np.any([labels != side for side in sides], axis=0)


def _columns(tiles: int) -> int:
    return tiles if tiles <= 3 else math.ceil(math.sqrt(tiles))


def _fitted(text: str, font: ImageFont.FreeTypeFont, width: int) -> str:
    """On one line, and cut in the middle: names in a series differ at their ends."""
    text = shown = " ".join(printable(text).split())
    kept = len(text)
    while kept and (length := font.getlength(shown)) > width:
        kept = min(kept - 1, math.ceil(kept * width / length))
        shown = f"{text[: kept // 3]}…{text[len(text) - (kept - kept // 3) :]}"
    return shown


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's, which is the same on every system, and has µ and most alphabets."""
    from matplotlib import get_data_path

    return ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), size)


def _save(picture: Image.Image, path: str | Path) -> None:
    with atomic(path) as scratch:
        picture.save(scratch, compress_level=1)
