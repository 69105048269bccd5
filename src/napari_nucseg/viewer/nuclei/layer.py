"""Start a live segmentation of an image layer."""

from typing import Any

from napari.components import ViewerModel
from napari.layers import Image, Labels

from ...labels.analysis import Analysis, State
from ...measure.settings import DepthSettings
from ...nuclei.calibration import settings_for
from ...nuclei.method import NucleiMethod
from ...nuclei.model import NucleiModel
from ..images import stack_of
from ..live.analysis_layer import AnalysisLayer, add_analysis
from ..live.napari_private import unwrap
from ..live.saved_analyses import offer_saved_analyses
from ..time_slider import follow_time
from .display import Display
from .drawn_regions import RegionKeeper
from .quick_tools import QuickTools
from .review.controls import GuideControls
from .review.guide import Guide


class NucleiLayer(AnalysisLayer[NucleiMethod]):
    tools_class = QuickTools
    image_of = staticmethod(stack_of)

    def __init__(self, viewer: ViewerModel, layer: Labels, image: Image | None) -> None:
        super().__init__(viewer, layer, image)
        self.guide = Guide(self, Display(self))
        self.regions = RegionKeeper(self)

    def review_controls(self) -> GuideControls:
        """See `Guided`."""
        return GuideControls(self.guide)


LAYER = NucleiLayer


def add_nuclei(
    viewer: ViewerModel, image_layer: Image, *, model: NucleiModel | None = None, **settings: Any
) -> Labels:
    """Add the live, editable nuclei of an image layer to the viewer.

    Parameters
    ----------
    viewer
        The viewer that shows the image.
    image_layer
        A 2-D or 3-D image. Its scale gives the pixel size, unless that is napari's default of 1.
    model
        From `load_model` or `train_nuclei`; by default the shipped one.
    **settings
        Those of `NucleiSettings`, such as `pixel_size` and `nucleus_size` in µm. They overrule the
        layer's calibration. Also those of `DepthSettings`: `link=True` gives nuclei in 3-D.

    Returns
    -------
    layer
        Planes are segmented as they are shown. Reading `layer.data` waits for real labels, and
        writing to it is a correction, which is autosaved.

    Raises
    ------
    NucsegError
        If the layer is no plane or stack, or a setting is not allowed.

    Examples
    --------
    >>> viewer = napari.Viewer()  # doctest: +SKIP
    >>> image = viewer.open("stack.tif", plugin="napari-nucseg")[0]  # doctest: +SKIP
    >>> nuclei = add_nuclei(viewer, image, pixel_size=0.75)  # doctest: +SKIP
    """
    viewer, image_layer = unwrap(viewer), unwrap(image_layer)
    follow_time(viewer)
    depth = DepthSettings(**{name: settings.pop(name) for name in DepthSettings.among(settings)})
    method = nuclei_method(image_layer, model, **settings).with_depth(depth)
    offer_saved_analyses(viewer)
    return add_analysis(viewer, Analysis(State(method, depth=depth)), image_layer)


def nuclei_method(image: Image, model: NucleiModel | None = None, **settings: Any) -> NucleiMethod:
    """The method for an image layer, with the layer's calibration where `settings` give none."""
    stack = stack_of(image)
    return NucleiMethod(stack, settings_for(stack, **settings), model)
