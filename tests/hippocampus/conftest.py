import imageio.v3 as iio
import pytest

from napari_nucseg.hippocampus import segment_hippocampus, synthetic_section


@pytest.fixture(scope="session")
def synthetic():
    return synthetic_section(2, pixel_size=4.2)


@pytest.fixture(scope="session")
def found(synthetic):
    return segment_hippocampus(synthetic[0])


@pytest.fixture(scope="session")
def prox1(data):
    """A whole section, and its reference. No shipped model has seen it."""
    folder = data / "hippocampus" / "whole_sections"
    return iio.imread(folder / "Prox1.jpg"), iio.imread(folder / "Prox1_labels.png")
