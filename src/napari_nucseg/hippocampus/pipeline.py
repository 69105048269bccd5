"""The stages in order: localize, segment, expand."""

import dataclasses
import functools

import numpy as np
from numpy.typing import ArrayLike

from ..errors import NucsegError
from ..image.image import Image
from ..image.regions import Regions
from ..progress import Progress
from .localization import localize
from .model import HippocampusModel, model_or_shipped
from .settings import HippocampusSettings
from .steps.adaptive.outline import LearnedOutline
from .steps.paper.outline import PaperOutline
from .steps.place import Localization
from .steps.release_1.outline import LikelihoodOutline
from .steps.section import Section
from .structures import SUBFIELDS
from .zones import Zones


@dataclasses.dataclass(frozen=True, eq=False)
class Hippocampus:
    """What was found in one section.

    Attributes
    ----------
    labels : (Y, X) uint8 array
        As large as the image: 1 for sp, 2 for sg, and all 0 if nothing was found.
    confidence : float
        From 0 to 1: how well the models and the image agree. It is a score, not a probability.
    localization : Localization or None
        None if nothing was found.

    Examples
    --------
    >>> result = segment_hippocampus(np.zeros((200, 300), np.uint8))
    >>> result.found, result.labels.shape
    (False, (200, 300))
    """

    labels: np.ndarray
    confidence: float
    localization: Localization | None

    @property
    def found(self) -> bool:
        """Whether the section has a hippocampus, with at least the least confidence."""
        return self.localization is not None

    @property
    def plane(self) -> str | None:
        """ "sagittal", "coronal" or "horizontal"; None if nothing was found."""
        return self.localization.plane if self.localization else None

    @property
    def level(self) -> float | None:
        """In mm: from the midline if sagittal, from bregma if coronal, below it if horizontal."""
        return self.localization.level if self.localization else None

    @functools.cached_property
    def subfields(self) -> np.ndarray:
        """The labels, parted by the atlas: 1 CA1, 2 CA2, 3 CA3, 4 dentate gyrus."""
        landmarks = self.localization.landmarks if self.localization else None
        return Zones.of(self.labels, landmarks).subfields

    @property
    def regions(self) -> Regions:
        """The subfields by name, as `measure_nuclei` takes them."""
        return Regions(self.subfields, {one.label: one.name for one in SUBFIELDS})


def segment_hippocampus(
    image: ArrayLike | Image,
    *,
    model: HippocampusModel | None = None,
    slice_number: int | None = None,
    region: tuple[int, int, int, int] | None = None,
    progress: Progress | None = None,
    **settings: float | str | None,
) -> Hippocampus:
    """Find the pyramidal (sp) and granule (sg) cell layers in a section of mouse brain.

    Parameters
    ----------
    image : (Y, X) or (Y, X, 3) array, or an Image of one section
        A whole section or a crop, in any plane and turned any way, with dark cells or bright ones.
        It may be lazy.
    model : HippocampusModel, optional
        A retrained model, in place of the shipped one.
    slice_number : int, optional
        The atlas slice to use: sagittal from 69 (lateral) to 219 (medial), or coronal from 252
        (front) to 364. With ``plane="horizontal"``, from 68 (top) to 248.
    region : (top, left, bottom, right), optional
        Where to look, in pixels.
    progress : callable, optional
        Called with the steps done and their total. It may raise to cancel.
    **settings
        Those of `HippocampusSettings`, such as ``pixel_size`` in µm, ``plane`` and ``method``.

    Returns
    -------
    result : Hippocampus
        Its `labels` are 1 for sp and 2 for sg, and all 0 unless it was `found`. It also has the
        `subfields`, the `plane` and the `level`.

    References
    ----------
    Mesejo, Ugolotti, Cagnoni, Di Cunto and Giacobini, IEEE CBMS 2012.
    :DOI:`10.1109/CBMS.2012.6266318`

    Examples
    --------
    >>> from napari_nucseg.hippocampus.simulate import synthetic_section
    >>> image, _ = synthetic_section(pixel_size=4.2)
    >>> segment_hippocampus(image).found
    True
    """
    pixels, chosen = one_section(image, HippocampusSettings.from_dict(settings))
    section = Section.from_image(pixels, chosen.cells)
    place = localize(
        section,
        chosen,
        model,
        slice_number=slice_number,
        region=region,
        progress=progress,
    )
    if place is None or place.confidence < chosen.min_confidence:
        return Hippocampus(
            np.zeros(section.shape, np.uint8), place.confidence if place else 0, None
        )
    labels = segment_layers(section, place, chosen, model, expand=chosen.expand)
    return Hippocampus(labels, place.confidence, place)


def one_section(
    image: ArrayLike | Image, settings: HippocampusSettings
) -> tuple[ArrayLike, HippocampusSettings]:
    """The pixels of what a user passed, and the settings with its pixel size if they have none."""
    if not isinstance(image, Image):
        return image, settings
    if image.planes != 1:
        raise NucsegError(
            f"{image.name} has {image.planes} sections. Give one, as sections.section(0), or use "
            "measure_sections for them all."
        )
    check_square(image)
    size = settings.pixel_size or image.pixel_sizes[0]
    return image.section(0), settings.replace(pixel_size=size)


def check_square(image: Image) -> None:
    if abs(image.pixel_aspect - 1) > 0.01:
        raise NucsegError(f"The pixels of {image.name} are not square, as a section's must be.")


def segment_layers(
    section: Section,
    localization: Localization,
    settings: HippocampusSettings | None = None,
    model: HippocampusModel | None = None,
    *,
    expand: bool = False,
) -> np.ndarray:
    """Stage 3: the image's labels within the windows round the fitted points.

    Parameters
    ----------
    section : Section
    localization : Localization
        From `localize`.
    settings : HippocampusSettings, optional
    model : HippocampusModel, optional
        A retrained model, in place of the shipped one.
    expand : bool
        Go on to stages 4 and 5, as `expand_layers` does.

    Returns
    -------
    labels : (Y, X) uint8 array
        1 for sp and 2 for sg.

    Examples
    --------
    >>> section = Section.from_image(synthetic_section(seed=2, pixel_size=4.2)[0])
    >>> np.unique(segment_layers(section, localize(section))).tolist()
    [0, 1, 2]
    """
    work = _outline(section, localization, settings, model)
    return work.grid.place_labels(work.expanded() if expand else work.segmented(), section.shape)


def expand_layers(
    section: Section,
    localization: Localization,
    labels: np.ndarray,
    settings: HippocampusSettings | None = None,
    model: HippocampusModel | None = None,
) -> np.ndarray:
    """Stages 4 and 5: the image's `labels`, and what expansion adds to them.

    Parameters
    ----------
    section : Section
    localization : Localization
        From `localize`.
    labels : (Y, X) array
        1 for sp and 2 for sg, as from `segment_layers`.
    settings : HippocampusSettings, optional
    model : HippocampusModel, optional
        A retrained model, in place of the shipped one.

    Returns
    -------
    labels : (Y, X) array
        The given labels keep every pixel.

    Examples
    --------
    >>> section = Section.from_image(synthetic_section(seed=2, pixel_size=4.2)[0])
    >>> place = localize(section)
    >>> labels = segment_layers(section, place)
    >>> bool(expand_layers(section, place, labels)[labels > 0].all())
    True
    """
    work = _outline(section, localization, settings, model)
    before = work.grid.take_labels(labels)
    # Only the growth is resampled, so that the given labels keep every pixel.
    after, before = (
        work.grid.place_labels(a, section.shape) for a in (work.expanded(before), before)
    )
    return np.where((labels == 0) & (before == 0), after, labels)


def _outline(
    section: Section,
    place: Localization,
    settings: HippocampusSettings | None,
    model: HippocampusModel | None,
) -> PaperOutline | LearnedOutline:
    settings, model = settings or HippocampusSettings(), model_or_shipped(model)
    if settings.method == "paper":
        return PaperOutline(section, place, model.forest, settings.seed)
    if model.networks is None:
        return LikelihoodOutline(section, place, model.forest, settings.seed)
    return LearnedOutline(section, place, model.networks, model.correction)
