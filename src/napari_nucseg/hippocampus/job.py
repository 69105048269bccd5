"""The hippocampus as a `Job`."""

from typing import TYPE_CHECKING

from ..jobs import Job, Values
from .settings import HippocampusSettings

if TYPE_CHECKING:
    from ..image.image import Image, Source
    from ..image.label_files import Spacing
    from ..labels.analysis import State
    from .method import SectionMethod
    from .model import HippocampusModel
    from .report import SectionReporter


class HippocampusJob(Job):
    kind = "hippocampus"
    purpose = "Find and measure the hippocampus in sections. Each image in a folder is one."
    settings_classes = (HippocampusSettings,)
    parts = ("channel", "axes")

    def read_image(self, source: Source) -> Image:
        from ..image import read_sections

        return read_sections(source.path, channel=source.channel, axes=source.axes)

    def model_class(self) -> type[HippocampusModel]:
        from .model import HippocampusModel

        return HippocampusModel

    def method_class(self) -> type[SectionMethod]:
        from .method import SectionMethod

        return SectionMethod

    def reporter_class(self) -> type[SectionReporter]:
        from .report import SectionReporter

        return SectionReporter

    def overruling(self, image: Image, values: Values) -> list[str]:
        typed = values.get("pixel_size")
        return ["pixel_size"] if typed and set(image.pixel_sizes) - {None, typed} else []

    def spacing(self, state: State[SectionMethod]) -> Spacing:
        from ..image.label_files import Spacing

        method = state.method
        return Spacing(
            method.settings.pixel_size or method.image.pixel_size, origin=method.image.origin
        )


JOB = HippocampusJob()
