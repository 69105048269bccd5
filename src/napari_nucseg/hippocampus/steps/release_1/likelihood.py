"""Its network, for sagittal sections with dark cells, the nose at the left and dorsal up."""

import functools
from importlib.resources import files

import numpy as np

from ....models.network import session
from ..adaptive.contrast import STRIDE, local_contrast


def layer_likelihood(grey: np.ndarray) -> np.ndarray:
    """The probabilities of sp and of sg, as a (2, Y, X) array, on the deformable models' grid."""
    contrast = local_contrast(grey, (10, 40), np.ones(grey.shape, bool))
    # With no border, as that release had it.
    contrast = np.pad(contrast, [(0, 0), *((0, -side % STRIDE) for side in grey.shape)])
    (logits,) = session(_network(), keep_memory=False).run(None, {"contrast": contrast[np.newaxis]})
    odds = np.exp(np.clip(logits[0, :, : grey.shape[0], : grey.shape[1]], -40, 40))
    return odds[1:] / odds.sum(axis=0)


@functools.cache
def _network() -> bytes:
    return (files("napari_nucseg.hippocampus") / "weights" / "release_1.onnx").read_bytes()
