"""Show the input of a result in the viewer, with labels that can be corrected."""

from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Layer

from ...batch.again import analysis_of
from ...batch.specimens import Specimen
from ...labels.analysis import Analysis
from ...study.results import Result
from ..images import image_layer
from ..live.analysis_layer import AnalysisLayer, add_analysis, links_in, live
from ..widgets.tasks import wait


def is_of(analysis: Analysis, result: Result) -> bool:
    source = analysis.method.image.source
    if source is None or analysis.method.kind != result.record.kind:
        return False
    (path, *part), (own, *own_part) = Specimen(source).place, result.record.specimen.place
    return part == own_part and path.resolve() == own


def show_result(viewer: ViewerModel, result: Result) -> AnalysisLayer:
    """On its layers, if it is open already. All others are hidden."""
    link = next((link for link in links_in(viewer) if is_of(link.analysis, result)), None)
    if link is None:
        analysis = wait(lambda progress: analysis_of(result.folder, progress), "Opening…")
        image = Layer.create(*image_layer(analysis.method.image))
        assert isinstance(image, ImageLayer)
        viewer.add_layer(image)
        link = live(viewer, add_analysis(viewer, analysis, image))
    for layer in viewer.layers:
        layer.visible = layer is link.image or link.owns(layer)
    viewer.layers.selection.active = link.layer
    return link
