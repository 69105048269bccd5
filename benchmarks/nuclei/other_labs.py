"""Accuracy with nothing set, on the test images of other labs' sets."""

import numpy as np

from napari_nucseg import load_model, measure_nuclei
from napari_nucseg.measure.scores import compare, scores
from napari_nucseg.nuclei.pipeline import segment_plane
from napari_nucseg.nuclei.steps.intensity import grey_of
from tools.nuclei.data import (
    LEFT_OUT,
    TRAINING_SETS,
    UNSEEN_MODEL,
    UNSEEN_SETS,
    Frame,
    rcm_frames,
    set_frames,
)

from .methods import Table, found_in, ours, score


def nothing_set() -> Table:
    """Other labs' test images, with nothing set."""
    yield (
        *("Set", "Images", "F1", "Dice", "Area against the reference", "Size within 1.5 times"),
        *("Polarity right", "Flagged", "F1, told the size"),
    )
    for name in (*TRAINING_SETS, *UNSEEN_SETS):
        frames = set_frames(name, "test")
        results = [(frame, found_in(frame.image)) for frame in frames]
        s = scores(compare(found.labels, frame.labels) for frame, found in results)
        off = np.abs(np.log([found.settings.nucleus_pixels / f.diameter for f, found in results]))
        polarity = sum(found.settings.dark_nuclei == frame.dark for frame, found in results)
        flagged = sum(_flag(frame, found.labels) != "" for frame, found in results)
        told = score(lambda f: found_in(f.image, nucleus_size=f.diameter).labels, frames, False)
        counts = int((off < np.log(1.5)).sum()), polarity, flagged
        yield (
            name,
            len(frames),
            s["f1"],
            s["dice"],
            f"{s['area_ratio'] - 1:+.0%}",
            *counts,
            told["f1"],
        )


def left_out() -> Table:
    """F1 of the network after a seventh of its training, when two sets had been left out whole."""
    yield "Set", "Left out", "F1"
    model = load_model(UNSEEN_MODEL)

    def early(frame: Frame) -> np.ndarray:
        return segment_plane(frame.image, found_in(frame.image).settings, model).labels

    for name in TRAINING_SETS:
        f1 = score(early, set_frames(name, "test"), confocal=False)["f1"]
        yield name, "yes" if name in LEFT_OUT else "no", f1


def stages() -> Table:
    """F1 with one stage taken out."""
    sets = ("dsb_fluo", "kromp", "monuseg", "ihc_tma", "tissue_dapi")
    yield "Without", "Confocal", *sets
    groups = [rcm_frames("test"), *(set_frames(name, "test") for name in sets)]
    methods = {
        "Nothing": ours(),
        "The scout: size 10.7 pixels, bright": ours(nucleus_size=8 / 0.75, dark_nuclei=False),
        "The choice of network: always the general": ours(reflectance=False),
        "Colour": lambda frame: found_in(grey_of(frame.image)).labels,
        "The network: the paper's stimulus and ANN": _by_the_paper,
        "The SCM's sweep: one pulse": ours(iterations=2, h=0.32),
        "The SCM's linking": ours(linking=0),
        "The ANN": ours(threshold=0),
    }
    for name, method in methods.items():
        yield name, *(score(method, frames, confocal=False)["f1"] for frames in groups)


def _by_the_paper(frame: Frame) -> np.ndarray:
    return segment_plane(frame.image, found_in(frame.image).settings.replace(method="paper")).labels


def _flag(frame: Frame, labels: np.ndarray) -> str:
    return measure_nuclei(frame.image, labels, channel_axis=_channel_axis(frame)).planes["flag"][0]


def _channel_axis(frame: Frame) -> int | None:
    return -1 if frame.image.ndim == 3 else None
