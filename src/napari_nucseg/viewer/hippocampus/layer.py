"""Start a live segmentation of the sections in an image layer."""

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Labels
from napari.types import LayerDataTuple

from ...hippocampus.method import SectionMethod
from ...hippocampus.model import HippocampusModel
from ...hippocampus.settings import HippocampusSettings
from ...hippocampus.simulate import PAPER_PIXEL_SIZE, coronal_section, synthetic_section
from ...image.image import Image
from ...labels.analysis import Analysis, State
from ..images import image_layer, placement, sections_of
from ..live.analysis_layer import AnalysisLayer, add_analysis
from ..live.napari_private import unwrap
from ..live.saved_analyses import offer_saved_analyses
from ..samples import simulated
from .guide_layers import guide_layers
from .section_controls import SectionControls
from .section_tools import SectionTools


class HippocampusLayer(AnalysisLayer[SectionMethod]):
    tools_class, plane_word = SectionTools, "section"
    image_of = staticmethod(sections_of)

    def review_controls(self) -> SectionControls:
        """See `Guided`."""
        return SectionControls(self)


LAYER = HippocampusLayer


def add_hippocampus(
    viewer: ViewerModel,
    image_layer: ImageLayer,
    *,
    model: HippocampusModel | None = None,
    **settings: float | str | None,
) -> Labels:
    """Add the live, editable cell layers (1 sp, 2 sg) of an image layer to the viewer.

    Parameters
    ----------
    viewer
        The viewer that shows the image.
    image_layer
        One section or a stack of them, grey or RGB. Its scale gives the pixel size, unless that is
        napari's default of 1.
    model
        From `load_model`; by default the shipped one.
    **settings
        Those of `HippocampusSettings`, such as `pixel_size` in µm, which overrules the layer's.

    Returns
    -------
    layer
        Sections are segmented as they are shown. Reading `layer.data` waits for real labels, and
        writing to it is a correction, which is autosaved. Layers for the subfields and the
        fitted points come with it.

    Raises
    ------
    NucsegError
        If the layer's pixels are not square, or a setting is not allowed.

    Examples
    --------
    >>> viewer = napari.Viewer()  # doctest: +SKIP
    >>> image = viewer.open("section.tif", plugin="napari-nucseg")[0]  # doctest: +SKIP
    >>> layers = add_hippocampus(viewer, image, pixel_size=4.2)  # doctest: +SKIP
    """
    image = unwrap(image_layer)
    method = SectionMethod(sections_of(image), HippocampusSettings.from_dict(settings), model)
    return add_method(unwrap(viewer), method, image)


def add_method(viewer: ViewerModel, method: SectionMethod, image: ImageLayer) -> Labels:
    layer = add_analysis(viewer, Analysis(State(method)), image)
    guide_layers(layer.data.link)
    offer_saved_analyses(viewer)
    return layer


def synthetic_sample() -> list[LayerDataTuple]:
    """napari's sample data: the paper's synthetic image, and its true layers."""
    image, labels = synthetic_section()
    name = "synthetic section"
    sections = Image.from_array(image, channel_axis=-1, pixel_size=PAPER_PIXEL_SIZE, name=name)
    truth = {"name": "true layers", "visible": False} | placement(sections, 2)
    return [(labels, truth, "labels"), image_layer(sections)]


def coronal_sample() -> list[LayerDataTuple]:
    """napari's sample data: six simulated coronal sections, 400 µm apart."""
    images = simulated(
        lambda: [coronal_section(-1.4 - 0.4 * n, seed=n, pixel_size=8)[0] for n in range(6)]
    )
    name = "sections 400 µm apart"
    return [image_layer(Image.from_array(np.stack(images), pixel_size=8, name=name))]
