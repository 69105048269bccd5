"""What a user decides for a section's fit, as a step that undo takes back."""

from ...hippocampus.guide import Guide
from ...hippocampus.method import SectionMethod
from ..live.analysis_layer import AnalysisLayer
from ..live.live_layer import go_to_plane


def set_guide(link: AnalysisLayer[SectionMethod], z: int, guide: Guide) -> None:
    """Undo and redo go to the section, and leave the settings as they are by then."""

    def swap() -> None:
        nonlocal guide
        method = link.analysis.method
        link.store.method, guide = method.with_guide(z, guide), method.guide(z)
        if link.z != z:
            go_to_plane(link.viewer, link.layer, z)

    link.store.restore({}, swap)
