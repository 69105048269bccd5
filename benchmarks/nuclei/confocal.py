"""Accuracy on the paper's frames, real and simulated, with nothing set."""

import cv2
import imageio.v3 as iio
import numpy as np

from napari_nucseg.measure.rings import inside_intensities, ring_intensities
from napari_nucseg.measure.scores import compare, overlaps, scores
from napari_nucseg.measure.shapes import (
    compact_labels,
    object_shapes,
)
from napari_nucseg.nuclei.simulate import image_model
from tools.nuclei.data import Frame, rcm_frames
from tools.reference_data import DATA

from .methods import METHODS, Table, found_in, ours, score, segment, tuned_peer


def headline() -> Table:
    """The 15 confocal test frames, against observer KM."""
    yield "Method", "F1", "Dice", "NCR error"
    methods = {name: ours(name) for name in METHODS} | {
        "Observer AV": lambda frame: frame.other("observer_AV"),
        "Observer MH": lambda frame: frame.other("observer_MH"),
        "Voronoi-Otsu": tuned_peer(rcm_frames("train")),
    }
    for name, method in methods.items():
        if method:
            s = score(method, rcm_frames("test"))
            yield name, s["f1"], s["dice"], f"{s['ncr_error']:.1%}"


def detection_by_depth() -> Table:
    """Detection by depth, as in the paper's table 1."""
    yield (
        *("Method", "Depth µm", "Contrast", "Nuclei", "Hit", "False"),
        *("Object sensitivity", "Pixel sensitivity", "Specificity", "F-measure", "F1"),
    )
    for name in METHODS:
        for depth, frames in _by_depth().items():
            s = score(ours(name), frames)
            contrast = f"{np.mean([_contrast(frame) for frame in frames]):.2f}"
            columns = ["reference_objects", "hits", "false_objects", "object_sensitivity"]
            columns += ["pixel_sensitivity", "specificity", "f_measure", "f1"]
            yield name, f"{depth:.2f}", contrast, *(s[column] for column in columns)


def morphometry_by_depth() -> Table:
    """Morphometry by depth, as in the paper's table 2."""
    yield "Method", "Depth µm", "Objects", "NCR", "Area µm²", "Diameter µm", "Total area against KM"
    for name, method in (
        {"Observer KM": lambda f: f.labels} | {n: ours(n) for n in METHODS}
    ).items():
        for depth, frames in _by_depth().items():
            s = score(method, frames)
            pixels = s["area_ratio"] * sum(np.count_nonzero(frame.labels) for frame in frames)
            area = pixels / s["objects"] * 0.75**2
            sizes = f"{area:.1f}", f"{2 * np.sqrt(area / np.pi):.2f}", f"{s['area_ratio'] - 1:+.1%}"
            yield name, f"{depth:.2f}", s["objects"], f"{s['ncr']:.4f}", *sizes


def against_contrast() -> Table:
    """Accuracy against contrast in `image_model`, as in the paper's figure 5."""
    yield "Method", "Contrast", "Object sensitivity", "Pixel sensitivity", "Specificity", "False"
    for name in METHODS:
        for contrast in (1.4, 1.6, 1.8, 2.0, 2.2, 2.4, 2.6):
            image, truth = image_model(contrast)
            s = scores([compare(segment(image, method=name), truth)])
            columns = "object_sensitivity", "pixel_sensitivity", "specificity", "false_objects"
            yield name, f"{contrast}", *(s[column] for column in columns)


def authors_frames() -> Table:
    """The authors' simulated frames: nuclei hit (and false objects)."""
    yield "Contrast", *METHODS, "Matched filter"
    folder = DATA / "rcm" / "image_model"
    truth = iio.imread(folder / "labels.png")
    for path in sorted(folder.glob("contrast_*.png")):
        image = iio.imread(path, mode="L")
        results = [segment(image, method=name) for name in METHODS] + [_ideal(image, truth)]
        rows = [scores([compare(labels, truth)]) for labels in results]
        yield (
            path.stem.removeprefix("contrast_"),
            *(
                f"{s['object_sensitivity']:.1%} ({s['false_objects'] / s['objects']:.1%})"
                for s in rows
            ),
        )


def published_output() -> Table:
    """The paper method against the output of the authors' program."""
    yield "Published objects", "Among our candidates at IoU 0.9"
    pairs = [
        overlaps(
            found_in(frame.image, method="paper").candidates,
            frame.other("published_output"),
        )
        for frame in rcm_frames("train")
    ]
    yield sum(len(p.references) for p in pairs), sum(int((p.iou >= 0.9).sum()) for p in pairs)


def _by_depth() -> dict[float, list[Frame]]:
    frames = rcm_frames("test")
    return {d: [f for f in frames if f.depth == d] for d in sorted({f.depth for f in frames})}


def _contrast(frame: Frame) -> float:
    labels, ids = compact_labels(frame.labels)
    shapes = object_shapes(labels, len(ids))
    ring = ring_intensities(shapes, frame.image, where=(frame.image > 0) & (labels == 0))
    return float(np.nanmean(inside_intensities(shapes, frame.image)[0].mean / ring.mean))


def _ideal(image: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Peaks of the best detector for a known shape in white noise, up to 2% false.

    It is given the nuclei's mean picture, and its threshold is chosen on the answer.
    """
    excess = np.pad(image - image[truth == 0].mean(), 6).astype(np.float32)
    centres = np.rint(object_shapes(truth, int(truth.max())).centroid).astype(int)
    template = np.mean([excess[y : y + 13, x : x + 13] for y, x in centres], axis=0)
    response = cv2.filter2D(excess, -1, template)[6:-6, 6:-6]
    peaks = np.argwhere(response == cv2.dilate(response, np.ones((11, 11), np.uint8)))
    peaks = peaks[np.argsort(-response[*peaks.T])]
    false_share = np.cumsum(truth[*peaks.T] == 0) / np.arange(1, len(peaks) + 1)
    count = np.flatnonzero(false_share < 0.02)[-1] + 1
    labels = np.zeros(truth.shape, np.int32)
    labels[*peaks[:count].T] = np.arange(1, count + 1)
    return labels


TABLES = [
    headline,
    detection_by_depth,
    morphometry_by_depth,
    published_output,
    against_contrast,
    authors_frames,
]
