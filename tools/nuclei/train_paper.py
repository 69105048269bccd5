"""Train the paper method's ANN on the paper's eight training frames.

python -m tools.nuclei.train_paper
"""

import numpy as np

from napari_nucseg.nuclei.model import NucleiModel
from napari_nucseg.nuclei.pipeline import segment_plane
from napari_nucseg.nuclei.settings import NucleiSettings
from napari_nucseg.nuclei.steps.ann import ObjectFilter
from napari_nucseg.nuclei.steps.features import FEATURES

from .data import WEIGHTS, rcm_frames
from .oracle import labelled_candidates
from .saving import save_own


def main() -> None:
    untrained = NucleiModel("paper", ObjectFilter.undecided(len(FEATURES["paper"])))
    settings = NucleiSettings(method="paper")
    examples = [
        labelled_candidates(segment_plane(frame.image, settings, untrained), frame.labels)
        for frame in rcm_frames("train")
    ]
    features, classes = map(np.concatenate, zip(*examples, strict=True))
    order = np.random.default_rng(0).permutation(len(classes))
    train, stop, test = np.split(order, [int(0.7 * len(order)), int(0.85 * len(order))])
    ann = ObjectFilter.fit(
        features[train],
        classes[train],
        penalty=0.1,
        seed=0,
        validation=(features[stop], classes[stop]),
    )
    right = (ann(features[test]) >= 0.5) == classes[test]
    print(
        f"{len(classes)} candidates; {right.mean():.1%} of the {len(test)} held out judged rightly"
    )
    save_own(NucleiModel("paper", ann), WEIGHTS / "paper.npz")


if __name__ == "__main__":
    main()
