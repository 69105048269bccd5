"""The measurements of sections, as the widget and the batch both report them."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from ..errors import NucsegError
from ..files.text import printable
from ..labels.runs import Runs
from ..labels.store import LabelStore
from ..progress import Progress
from .anatomy import place_of
from .channels import channels_of
from .measurements import Part, Row, measure_layers
from .method import Outcome, SectionMethod, outcome_of, unpadded
from .steps.midline import midline_of
from .steps.section import Section
from .zones import Zones

PREVIEW_SIDE = 1500


@dataclasses.dataclass(frozen=True, eq=False)
class SectionReport:
    """All that is written about one section. It is small enough to pass between machines."""

    name: str
    layers: list[Row]
    profile: list[Row] = dataclasses.field(default_factory=list)
    labels: Runs | None = None
    """None if the section failed."""
    preview: np.ndarray | None = None
    """The image's every `preview_step`-th pixel."""
    preview_step: int = 1
    pixel_size: float | None = None
    subfields: list[Row] = dataclasses.field(default_factory=list)
    subfield_labels: Runs | None = None

    @classmethod
    def failed(cls, name: str, error: NucsegError) -> SectionReport:
        name, problem = printable(name), printable(error)
        rows: list[Row] = [{"section": name, "status": "failed", "problem": problem}]
        return cls(name, rows, subfields=rows)


def report_section(store: LabelStore[SectionMethod], z: int) -> SectionReport:
    """Segment a section if need be, and measure its labels with their corrections."""
    method = store.method
    image = method.image.section(z)
    if store.findings is None:
        method.outcome(z, pixels=image)  # Nothing is saved, so spare a second reading.
    plane = store.plane(z)
    outcome = outcome_of(plane) or method.outcome(z, pixels=image)
    labels = unpadded(plane.labels.decode(), image)
    about: Row = {"status": _status(store, z, labels), "confidence": outcome.confidence}
    return report_labels(method, z, image, labels, outcome, about)


def report_labels(
    method: SectionMethod,
    z: int,
    image: np.ndarray,
    labels: np.ndarray,
    outcome: Outcome,
    about: Row,
) -> SectionReport:
    """Measure a section in every channel. `about` has the columns that say how it was labelled."""
    name, pixel_size, guide = (
        printable(method.image.names[z]),
        method.pixel_size(z),
        method.guide(z),
    )
    place = place_of(method, z, labels, outcome.place)
    landmarks, midline = place.landmarks if place else None, None
    if not landmarks and labels.any() and (guide.plane or method.settings.plane) != "sagittal":
        midline = midline_of(Section.from_image(image), labels)
    zones = Zones.of(labels, landmarks, midline)
    measured = measure_layers(
        image,
        labels,
        dark_cells=outcome.dark_cells,
        pixel_size=pixel_size,
        channels=channels_of(method.image, z, image),
        parts=[
            Part(pixels, zone.columns(method.settings.image_left, guide.flipped))
            for zone, pixels in zones.pixels.items()
        ],
    )
    section: Row = {"section": name}
    about = section | about | {"cut": None, "level_mm": None, "atlas_slice": None}
    if place:
        about |= {"cut": place.plane, "level_mm": place.level, "atlas_slice": place.atlas_slice}
    # A hippocampus that was not found has no area, which is not an area of 0.
    blank = {} if labels.any() else dict.fromkeys(measured.layers[0].keys() - {"layer"})
    subfields = sorted(measured.parts, key=lambda row: (str(row["side"]), str(row["part"])))
    step = -(-max(labels.shape) // PREVIEW_SIDE)
    return SectionReport(
        name,
        [about | row | blank for row in measured.layers],
        [section | row for row in measured.profile],
        Runs.encode(labels),
        np.array(image[::step, ::step]),
        step,
        pixel_size,
        [about | row for row in subfields] or [about],
        Runs.encode(zones.subfields),
    )


def report_sections(
    store: LabelStore[SectionMethod], progress: Progress
) -> Iterator[SectionReport]:
    """Every section in turn. One that fails is flagged, and spares the others."""
    for z, name in enumerate(store.method.image.names):
        progress(z, store.planes)
        try:
            yield report_section(store, z)
        except NucsegError as error:
            # Corrections must never drop out of a report unnoticed.
            if z in store.corrections:
                raise NucsegError(f"Section {name}: {error}") from error
            yield SectionReport.failed(name, error)


def _status(store: LabelStore[SectionMethod], z: int, labels: np.ndarray) -> str:
    guide, corrections = store.method.guide(z), store.corrections.get(z)
    if corrections and corrections.edited:
        return "corrected"
    if not labels.any():
        return "not segmented" if guide.stage == "localize" else "not found"
    guided = guide.accepted or guide.region or guide.slice_number or guide.landmarks
    return "guided" if guided else "found"
