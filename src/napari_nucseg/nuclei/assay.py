"""What is measured of a stack's nuclei, and how its planes' results become tables."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from ..errors import NucsegError
from ..image.channels import Channels
from ..image.colour import to_grey
from ..image.image import Image
from ..labels.method import PlaneLabels
from ..labels.runs import Runs
from ..measure.morphometry import PlaneMeasures, measure_plane, unreadable_plane
from ..measure.regions import RegionOnPlane, measure_regions
from ..measure.settings import DepthSettings, MeasureSettings
from ..progress import Progress, unwatched
from .method import NucleiMethod
from .pipeline import score_objects
from .review.ranking import LIKELY_FALSE, likely_false

if TYPE_CHECKING:
    from ..image.regions import AnyRegions, RegionsLike
    from ..measure.tables import Measurements, Tally

RING_SHARE = 0.25
"""A ring's width by default, in nucleus diameters."""


@dataclass(frozen=True, eq=False)
class PlaneResult:
    """All that a result folder needs of one plane, small enough to send between machines."""

    labels: Runs
    field: Runs
    measures: PlaneMeasures

    @classmethod
    def unreadable(cls, method: NucleiMethod) -> PlaneResult:
        shape, measures = method.shape[-2:], unreadable_plane(method.settings.pixel_size)
        measures.summary[LIKELY_FALSE] = np.nan
        return cls(Runs.full(shape, method.dtype.type(0)), Runs.full(shape, np.False_), measures)


@dataclass(frozen=True, eq=False)
class Assay:
    """What is measured beyond the nuclei's shapes and the NCR."""

    settings: MeasureSettings = field(default_factory=MeasureSettings)
    regions: AnyRegions | None = None
    others: Mapping[str, Image] = field(default_factory=dict)
    """Channels that are images of their own, by name."""
    own_channels: bool = True
    """Whether the image's are measured. Labels alone have none."""

    def in_regions(self, regions: RegionsLike | None, image: Image) -> Assay:
        """With what a user gave for the regions of this image."""
        if regions is None:
            return self
        from ..image.regions import as_regions  # It brings in dask, which is slow to import.

        return replace(self, regions=as_regions(regions, image))

    def at_time(self, time: int) -> Assay:
        """With this time point of those other channels that are series."""
        others = self.others.items()
        moved = {name: x.at(time=time) if x.time_points > 1 else x for name, x in others}
        return replace(self, others=moved)

    def channels(self, method: NucleiMethod) -> Channels:
        settings = method.complete_settings
        white = settings.full_scale if settings.dark_nuclei else None
        return Channels(method.image if self.own_channels else None, white, self.others)

    def ring_width(self, method: NucleiMethod) -> float:
        """In µm, or in pixels where their size is unknown."""
        settings = method.complete_settings
        usual = RING_SHARE * settings.nucleus_pixels * (settings.pixel_size or 1)
        return self.settings.ring_width or usual

    def plane(
        self,
        method: NucleiMethod,
        z: int,
        picture: np.ndarray,
        plane: PlaneLabels,
        channels: Channels | None = None,
    ) -> PlaneResult:
        """`channels` are for a picture that is only a part of plane `z`."""
        settings = method.complete_settings
        labels, ids = numbered(plane.labels)
        scores = dict(plane.scores)
        if unscored := (plane.corrected | plane.kept) - scores.keys():
            drawn = score_objects(picture, plane.labels.decode(), settings, method.model)
            scores |= {label: drawn[label] for label in unscored}
        measures = measure_plane(
            picture if picture.ndim == 2 else to_grey(picture),
            labels,
            ids,
            plane.field.decode(),
            pixel_size=settings.pixel_size,
            pixel_aspect=settings.pixel_aspect,
            nucleus_pixels=settings.nucleus_pixels,
            dark_nuclei=bool(settings.dark_nuclei),
            kind_of_field=str(settings.field),
            doubt=standing_doubt(plane, len(ids)),
            scores=scores,
            corrected=plane.corrected,
            channels=(channels or self.channels(method)).on_plane(z, picture),
            ring_width=self.ring_width(method),
        )
        measures.summary[LIKELY_FALSE] = likely_false(plane)
        return PlaneResult(plane.labels, plane.field, measures)

    def regions_on(self, method: NucleiMethod, z: int, result: PlaneResult) -> list[RegionOnPlane]:
        if not (areas := self.regions and self.regions.on_plane(z, method.shape)):
            return []
        nuclear = result.labels.with_values(result.labels.values != 0)
        return measure_regions(areas, nuclear, result.field, result.measures.centres)

    def tally(
        self,
        method: NucleiMethod,
        depth: DepthSettings,
        results: Mapping[int, PlaneResult],
        progress: Progress = unwatched,
    ) -> Tally:
        """Join the results of some planes or, for 3-D nuclei, of all. Those are read once more."""
        from ..measure.linking import link  # pandas is slow to import.
        from ..measure.solids import PlanePixels, measure_solids
        from ..measure.tables import Tally, nuclei_table, planes_table

        check_depth(method, depth)
        depths, unit = depth.depths(method.image.planes, method.image.depths)
        measures = {z: results[z].measures for z in sorted(results)}
        channels = self.channels(method)
        nuclei = nuclei_table(measures, depths, unit, channels.names)
        width = method.settings.pixel_size or 1
        pixel, solids, regions = (width * method.settings.pixel_aspect, width), None, None

        def each_plane() -> Iterator[int]:
            for done, z in enumerate(measures):
                progress(done, len(measures))
                yield z

        if depth.link:
            nuclei.insert(3, "object", nuclei["label"] if method.linked else link(nuclei, depths))
            rings = np.concatenate([plane.ring_pixels for plane in measures.values()])
            planes = (
                PlanePixels(z, numbered(results[z].labels)[0], channels.on_plane(z))
                for z in each_plane()
                if len(measures[z].centres)
            )
            solids = measure_solids(nuclei, rings, planes, depths, pixel, channels.names)
        if self.regions is not None:
            regions = {z: self.regions_on(method, z, results[z]) for z in each_plane()}
        table = planes_table(measures, depths, unit)
        return Tally.of(nuclei, table, channels.names, regions, pixel[0] * pixel[1], solids)

    def tables(self, method: NucleiMethod, tally: Tally) -> Measurements:
        found, image = tally.marked(self.settings), method.image
        return found.at_time(image.time, image.time_step) if image.time_points > 1 else found

    def check(self, method: NucleiMethod, depth: DepthSettings) -> None:
        """Raise at once what would otherwise be raised after the last plane."""
        check_depth(method, depth)
        if self.regions is not None:
            self.regions.on_plane(0, method.shape)
        if self.settings != MeasureSettings(self.settings.ring_width):
            # Planes without nuclei have all the columns that a threshold may name.
            planes = dict.fromkeys(range(method.image.planes), PlaneResult.unreadable(method))
            replace(self, regions=None).tally(method, depth, planes).marked(self.settings)


NO_CHANNELS = Assay(own_channels=False)
"""For a quick look at the count and the NCR."""


def standing_doubt(plane: PlaneLabels, count: int) -> str:
    """Once most of a plane's nuclei are the user's own, the method's doubt is not about them."""
    return plane.flag if 2 * len(plane.corrected) <= count else ""


def numbered(labels: Runs) -> tuple[np.ndarray, np.ndarray]:
    """As `compact_labels`."""
    values = labels.values
    ids = np.unique(values[values != 0])
    numbers = np.where(values != 0, np.searchsorted(ids, values) + 1, 0).astype(np.int32)
    return labels.with_values(numbers).decode(), ids


def check_depth(method: NucleiMethod, depth: DepthSettings) -> None:
    depths, unit = depth.depths(method.image.planes, method.image.depths)
    if depth.link and (method.settings.pixel_size is None or unit != "um" or len(depths) < 2):
        raise NucsegError("Linking in 3-D needs a stack, its pixel size and its z step.")
