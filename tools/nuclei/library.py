"""Every scene that the networks learn from, in groups, and random views of them."""

from collections.abc import Collection, Mapping

import cv2
import numpy as np

from napari_nucseg.measure.shapes import object_shapes
from napari_nucseg.nuclei.settings import WORKING_DIAMETER
from napari_nucseg.nuclei.simulate import image_model, smooth_noise, tissue_frame

from . import changes, drawings
from .data import TRAINING_SETS, Frame, brain_plates, cornea_frames, rcm_frames, set_frames
from .scene import Rng, Scene, labelled


class Library:
    """The groups named in `shares`, each drawn from as often as its share says.

    `extra` may add the other labs' "validation" images, and the confocal "test" frames. The other
    labs' test images are never learned from.
    """

    def __init__(self, shares: Mapping[str, float], rng: Rng, extra: Collection[str] = ()) -> None:
        self.rng, self.extra, self.names = rng, extra, list(shares)
        self.shares = np.array(list(shares.values())) / sum(shares.values())
        self.groups: dict[str, list[Scene]] = {}
        for name in sorted(shares, key=lambda name: name not in TRAINING_SETS):
            self.groups[name] = self._scenes(name)
        # A picture with few nuclei has little to teach.
        self.weights = {
            name: np.cumsum([np.sqrt(len(scene.centres) + 4) for scene in scenes])
            for name, scenes in self.groups.items()
        }

    def pick(self, among: Collection[str] = ()) -> tuple[str, Scene]:
        shares = self.shares * [not among or name in among for name in self.names]
        name = self.names[self.rng.choice(len(shares), p=shares / shares.sum())]
        weights = self.weights[name]
        return name, self.groups[name][np.searchsorted(weights, self.rng.random() * weights[-1])]

    def changed(self, name: str, view: Scene) -> Scene:
        """A view of a scene of this group, as it might have come from elsewhere."""
        rng = self.rng
        if view.imaging in ("reflectance", "other"):
            return changes.recorded(view, rng, 0.7 if view.others else 0.25)
        if view.picture.ndim == 3:
            change = changes.immunostained if rng.random() < 0.3 else changes.restained
            view = change(view, rng, changes.DAB if name == "ihc_tma" else changes.EOSIN)
        elif not view.dark and view.labels.any() and rng.random() < 0.17:
            view = changes.stained_from_glow(view, rng)
        elif not view.dark:
            view = changes.fluorescent(view, rng)
        return changes.recorded(view, rng)

    def _scenes(self, name: str) -> list[Scene]:
        rng, splits = self.rng, ["train", "test"][: 1 + ("test" in self.extra)]
        if name in TRAINING_SETS:
            parts = ["learn", "validation"][: 1 + ("validation" in self.extra)]
            return [_other_lab(frame) for part in parts for frame in set_frames(name, part)]
        match name:
            case "rcm":
                return [confocal(frame) for split in splits for frame in rcm_frames(split)]
            case "enlarged":
                real = self._scenes("rcm")
                return [with_enlarged_nuclei(scene, rng) for scene in real * (48 // len(real))]
            case "cornea":
                frames = [frame for split in splits for frame in cornea_frames(split)]
                about = {"imaging": "reflectance", "diameter": frames[0].diameter}
                return [labelled(frame.image, frame.labels, **about) for frame in frames]
            case "embryos":
                return [
                    labelled(255.0 * frame.image[z] / frame.image.max(), frame.labels[z])
                    for frame in set_frames("bbbc050_3d", "learn")
                    for z in np.flatnonzero((frame.labels > 0).sum(axis=(1, 2)) > 300)[::3]
                ]
            case "packed":
                sets = [self.groups.get(name, []) for name in ("kromp", "coelho_u2os", "dsb_fluo")]
                donors = [s for s in sets[0] * 4 + sets[1] * 2 + sets[2] if s.diameter > 20]
                return [drawings.packed(donors, rng) for _ in range(250)]
            case "smears":
                return [scene for scene in self._scenes("dsb_dark") if scene.picture.ndim == 2]
            case "fly_embryos":
                # The only images of long, packed nuclei are these five, all of one size.
                return [s for s in self._scenes("dsb_fluo") if s.labels.shape == (603, 1272)]
            case "clutter":
                return [drawings.clutter(rng) for _ in range(500)]
            case "brains":
                about = {"imaging": "other", "diameter": 20}
                return [
                    labelled(p, np.zeros(p.shape[:2], np.uint8), **about) for p in brain_plates()
                ]
            case "colonies":
                return [drawings.colony(rng) for _ in range(100)]
            case "drawn" | "empty":
                return [drawings.drawn(rng, nuclei=name == "drawn") for _ in range(600)]
            case "simulated" | "simulated_tissue":
                whole = np.ones((256, 256), bool)
                pairs = [tissue_frame(whole, rng.random(), rng, i % 3 / 8) for i in range(60)]
                pairs += [
                    image_model(rng.uniform(1.4, 3), seed=100 + i, size=256, count=10 + 3 * i)
                    for i in range(40 * (name == "simulated"))
                ]
                about = {"imaging": "reflectance", "diameter": WORKING_DIAMETER}
                return [labelled(*pair, **about) for pair in pairs]
        raise KeyError(name)


def _other_lab(frame: Frame) -> Scene:
    imaging = "stained" if frame.dark else "fluorescence"
    image = frame.image
    if image.ndim == 3 and np.ptp(image[..., :3], axis=2).max() < 8:
        image = image[..., 0]
    return labelled(image, frame.labels, imaging=imaging, dark=frame.dark)


def confocal(frame: Frame) -> Scene:
    field = cv2.morphologyEx(frame.image, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)) > 0
    left, top, width, height = cv2.boundingRect(field.view(np.uint8))
    box = np.s_[top : top + height, left : left + width]
    others = [frame.other(name)[box].astype(np.uint16) for name in ("observer_AV", "observer_MH")]
    return labelled(
        frame.image[box],
        frame.labels[box],
        diameter=WORKING_DIAMETER,
        imaging="reflectance",
        field=field[box].copy(),
        others=tuple(others),
    )


def with_enlarged_nuclei(
    scene: Scene, rng: Rng, factors: tuple[float, float] = (1.5, 2.3)
) -> Scene:
    """The scene with some of its nuclei magnified in place, or painted over as large ellipses."""
    grey, labels = scene.picture.astype(np.float32), scene.labels.copy()
    others = tuple(other.copy() for other in scene.others)
    shapes = object_shapes(labels.astype(np.int32), int(labels.max()))
    reach = 28
    rim = np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) < reach - 5
    used = ~scene.field
    for i in rng.permutation(np.flatnonzero(shapes.area > 50))[:60]:
        y, x = np.rint(shapes.centroid[i]).astype(int)
        box = np.s_[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1]
        if used[box].shape != rim.shape or used[box][rim].any():
            continue
        matrix = cv2.getRotationMatrix2D((reach, reach), rng.uniform(0, 360), rng.uniform(*factors))
        own = (labels[box] == i + 1).astype(np.float32)
        mask = cv2.warpAffine(own, matrix, rim.shape) > 0.5
        cover = cv2.dilate(mask.view(np.uint8), np.ones((7, 7), np.uint8))
        if (labels[box][cover > 0] * (own[cover > 0] == 0)).any() or (mask & ~rim).any():
            continue
        grain = smooth_noise(rim.shape, rng.uniform(0.3, 1), rng)
        if rng.random() < 0.65:
            patch = cv2.warpAffine(grey[box], matrix, rim.shape, flags=cv2.INTER_CUBIC)
            patch *= 1 + rng.choice([0, 0.08, 0.15]) * grain
            blend = cv2.GaussianBlur(
                (cover if rng.random() < 0.6 else mask).astype("f4"), (0, 0), 1
            )
        else:
            patch = grey[box][own > 0].mean() * (1 + rng.uniform(0.03, 0.25) * grain)
            blend = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), rng.uniform(0.3, 2))
        grey[box] += blend * (patch.clip(0, 255) - grey[box])
        labels[box] = np.where(mask, i + 1, labels[box] * (own == 0))
        for other in others:
            other[box] = np.where(mask, 5000 + i, other[box] * (cover == 0))
        used[box] |= cover > 0
    return scene.but(picture=np.rint(grey).astype(np.uint8), labels=labels, others=others)
