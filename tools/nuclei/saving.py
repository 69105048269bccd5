"""Write a model for the package."""

import io
from pathlib import Path

import numpy as np

from napari_nucseg.files.models import model_to_bytes
from napari_nucseg.nuclei.model import NucleiModel
from napari_nucseg.nuclei.volume.model import PREFIX


def save_own(model: NucleiModel, path: Path) -> None:
    """Without the tissue and 3-D networks, whose copies would overrule a rebuild of those."""
    arrays = np.load(io.BytesIO(model_to_bytes(model)))
    own = (name for name in arrays if not name.startswith((PREFIX, "tissue_")))
    np.savez_compressed(path, **{name: arrays[name] for name in own})
