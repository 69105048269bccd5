import imageio.v3 as iio
import pytest

from napari_nucseg.hippocampus import coronal_section, segment_hippocampus, synthetic_section


@pytest.fixture(scope="session")
def synthetic():
    return synthetic_section(2, pixel_size=4.2)


@pytest.fixture(scope="session")
def found(synthetic):
    return segment_hippocampus(synthetic[0])


@pytest.fixture(scope="session")
def prox1(data):
    """A whole section, and its reference. The shipped networks have learned from it."""
    folder = data / "hippocampus" / "whole_sections"
    return iio.imread(folder / "Prox1.jpg"), iio.imread(folder / "Prox1_labels.png")


@pytest.fixture(scope="session")
def coronal():
    """A simulated section 2 mm behind bregma, its subfields, and what is found in it."""
    image, subfields = coronal_section(-2.0, pixel_size=12)
    return image, subfields, segment_hippocampus(image)


@pytest.fixture(scope="session")
def real(data):
    """A real section by name, with the model of the fold that left out its source."""
    from tools.hippocampus.models import model_of_fold
    from tools.hippocampus.sections import real_sections

    return {one.name: (one, model_of_fold(one.fold)) for one in real_sections()}.get
