"""Nuclei as a `Job`."""

from typing import TYPE_CHECKING

from ..jobs import Job, Values
from ..measure.settings import DepthSettings, MeasureSettings, ReportSettings
from .settings import NucleiSettings

if TYPE_CHECKING:
    from ..image.image import Image, Source
    from ..image.label_files import Spacing
    from ..labels.analysis import State
    from .method import NucleiMethod
    from .model import NucleiModel
    from .report import NucleiReporter


class NucleiJob(Job):
    kind = "nuclei"
    purpose = "Segment and measure the nuclei of stacks, folders of frames or saved analyses."
    settings_classes = (NucleiSettings, DepthSettings, MeasureSettings, ReportSettings)
    parts = ("channel", "scene", "time", "axes")

    def read_image(self, source: Source) -> Image:
        from ..image.reading import read_source

        return read_source(source)

    def model_class(self) -> type[NucleiModel]:
        from .model import NucleiModel

        return NucleiModel

    def method_class(self) -> type[NucleiMethod]:
        from .method import NucleiMethod

        return NucleiMethod

    def reporter_class(self) -> type[NucleiReporter]:
        from .report import NucleiReporter

        return NucleiReporter

    def overruling(self, image: Image, values: Values) -> list[str]:
        from .calibration import CALIBRATION, settings_from

        settings, depth = settings_from(image, values, {})
        used = settings.to_dict() | depth.to_dict()
        typed = [name for name in (*CALIBRATION, "z_step") if values.get(name) is not None]
        return [name for name in typed if used[name] != values[name]]

    def spacing(self, state: State[NucleiMethod]) -> Spacing:
        from .results import spacing_of

        return spacing_of(state.method, state.depth)


JOB = NucleiJob()
