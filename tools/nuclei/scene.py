"""A labelled picture, and random views of it at any scale."""

import dataclasses
import functools
from typing import Self

import cv2
import numpy as np

from napari_nucseg.measure.shapes import object_shapes
from napari_nucseg.nuclei.learning.targets import FINE

Rng = np.random.Generator


@dataclasses.dataclass(frozen=True, eq=False)
class Scene:
    picture: np.ndarray
    """YX or YX3, from 0 to 255."""
    labels: np.ndarray
    diameter: float
    """Of a typical nucleus, in the picture's pixels."""
    imaging: str = "fluorescence"
    dark: bool = False
    field: np.ndarray | None = None
    others: tuple[np.ndarray, ...] = ()
    """Further observers' labels."""

    def but(self, **changes: object) -> Self:
        return dataclasses.replace(self, **changes)

    @functools.cached_property
    def centres(self) -> np.ndarray:
        shapes = object_shapes(self.labels.astype(np.int32), int(self.labels.max()))
        return shapes.centroid[shapes.area > 0]

    @functools.cached_property
    def nuclei(self) -> np.ndarray:
        """The labels of a view, on its picture's pixels."""
        return np.ascontiguousarray(self.labels[::FINE, ::FINE])

    @functools.cached_property
    def halved(self) -> Self:
        height, width = (max(side // 2, 1) for side in self.labels.shape)
        box, picks = np.s_[: 2 * height, : 2 * width], np.s_[: 2 * height : 2, : 2 * width : 2]
        return self.but(
            picture=cv2.resize(self.picture[box], (width, height), interpolation=cv2.INTER_AREA),
            labels=self.labels[picks].copy(),
            diameter=self.diameter / 2,
            field=None if self.field is None else self.field[picks].copy(),
            others=tuple(labels[picks].copy() for labels in self.others),
        )

    def view(self, diameter: float, side: int, rng: Rng, shift: float = 0.0) -> Self:
        """A square in which nuclei are `diameter` pixels across: turned, mirrored and stretched.

        `shift` is how far the labels lie off the picture, from being thinned out by `halved`.
        """
        step = self.diameter / diameter
        if step > 3:
            return self.halved.view(diameter, side, rng, shift / 2 + 0.25)
        turn = np.linalg.matrix_power([[0, 1], [-1, 0]], rng.integers(4)) * [1, rng.choice([-1, 1])]
        # Interpolation softens speckle, so a view at the picture's own scale keeps its very pixels.
        if step != 1:
            angle = rng.uniform(0, 2 * np.pi) * (rng.random() < 0.5)
            rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
            turn = turn @ rotation * step * np.exp(rng.normal(0, 0.08, 2))
        extent = np.array(self.labels.shape[::-1])
        centre = rng.uniform(0, 1, 2) * extent
        if len(self.centres) and rng.random() < 0.7:
            centre = rng.choice(self.centres)[::-1] + rng.uniform(-0.4, 0.4, 2) * side * step
        margin = np.minimum(0.48 * side * step, extent / 2)
        origin = np.rint(centre.clip(margin, extent - margin) - turn @ [side / 2, side / 2])

        def warp(array: np.ndarray, interpolation: int, fine: int = 1) -> np.ndarray:
            start = origin + turn @ np.full(2, 0.5 / fine - 0.5) + shift * (fine > 1)
            return cv2.warpAffine(
                array,
                np.column_stack([turn / fine, start]),
                (side * fine, side * fine),
                flags=interpolation | cv2.WARP_INVERSE_MAP,
                borderMode=cv2.BORDER_REPLICATE if array is source else cv2.BORDER_CONSTANT,
            )

        source = self.softened if step > 1.7 else self.picture
        whole = (
            np.ones(self.labels.shape, np.uint8) if self.field is None else self.field.view("u1")
        )
        labels, *others = (warp(a, cv2.INTER_NEAREST, FINE) for a in (self.labels, *self.others))
        return self.but(
            picture=warp(source, cv2.INTER_CUBIC).astype(np.float32),
            labels=labels,
            diameter=diameter,
            field=warp(whole, cv2.INTER_NEAREST) > 0,
            others=tuple(others),
        )

    @functools.cached_property
    def softened(self) -> np.ndarray:
        """The picture, blurred enough to be sampled at every other pixel."""
        return cv2.GaussianBlur(self.picture, (0, 0), 0.65)


def labelled(picture: np.ndarray, labels: np.ndarray, **about: object) -> Scene:
    """A scene whose diameter is the median of its labels."""
    areas = np.bincount(labels.ravel())[1:]
    diameter = 2 * np.sqrt(np.median(areas[areas > 0]) / np.pi) if areas.any() else 11
    picture = np.rint(picture.clip(0, 255)).astype(np.uint8)
    return Scene(picture, labels.astype(np.uint16), **({"diameter": float(diameter)} | about))


def blurred(array: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(np.asarray(array, np.float32), (0, 0), sigma)


def spread(rng: Rng, sigma: float, size: int | None = None) -> np.ndarray:
    """Factors around 1."""
    return np.exp(rng.normal(0, sigma, size)).astype(np.float32)


def between(rng: Rng, low: float, high: float) -> float:
    """A value from `low` to `high`, with each octave as likely as the next."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
