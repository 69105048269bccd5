import numpy as np
import pytest

from napari_nucseg import NucsegError, evaluate, measure_nuclei, segment_nuclei
from napari_nucseg.nuclei.sample import sample_stain
from napari_nucseg.nuclei.simulate import image_model, simulate_stack
from napari_nucseg.nuclei.steps.components import components


@pytest.mark.parametrize("contrast", [1.6, 2.6])
def test_the_image_model_is_the_papers(contrast):
    image, labels = image_model(contrast, seed=1)
    assert components(labels > 0)[1] == labels.max() == 750
    assert image[labels > 0].mean() / image[labels == 0].mean() == pytest.approx(contrast, rel=0.04)
    assert np.array_equal(image, image_model(contrast, seed=1)[0])
    assert not np.array_equal(labels, image_model(contrast, seed=2)[1])


def test_deeper_planes_have_more_nuclei_and_less_contrast():
    stack, labels = simulate_stack(planes=2, size=300)
    assert np.array_equal(stack, simulate_stack(planes=2, size=300)[0])
    top, bottom = (
        plane[truth > 0].mean() / plane[(truth == 0) & (plane > 0)].mean()
        for plane, truth in zip(stack, labels, strict=True)
    )
    assert top > 1.2 * bottom and labels[0].max() < labels[1].max()


def test_nuclei_that_cannot_fit_are_refused():
    with pytest.raises(NucsegError, match="do not fit"):
        image_model(size=100)


def test_the_stained_sample_gives_its_nuclei_and_their_positive_share():
    image, truth, brown = sample_stain()
    labels = np.asarray(segment_nuclei(image))
    assert evaluate(labels, truth).iloc[-1]["f1"] > 0.85
    share = (measure_nuclei(image, labels).nuclei["DAB_mean"] > 0.2).mean()
    assert share == pytest.approx(len(brown) / (len(np.unique(truth)) - 1), abs=0.05)
