"""Grow the paper's random forest.

python -m tools.hippocampus.train_forest
"""

import numpy as np

from napari_nucseg.hippocampus import HippocampusModel
from napari_nucseg.hippocampus.steps.paper.forest import Forest

from .models import WEIGHTS, crop_samples, crops


def main() -> None:
    random = np.random.default_rng(0)
    samples = [crop_samples(crop, random) for crop in crops()]
    features, inside = (np.concatenate(column) for column in zip(*samples, strict=True))
    # The networks have a tool and files of their own.
    model = HippocampusModel(Forest.train(features, inside), features, inside, networks=None)
    np.savez_compressed(WEIGHTS / "forest.npz", **model.to_arrays())


if __name__ == "__main__":
    main()
