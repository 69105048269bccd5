"""Measure any labels of an image or a time series, for Python and for the command."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from ..atomic import new_folder
from ..errors import NucsegError
from ..image.colour import in_colour
from ..image.image import Array, Image
from ..jobs import Value
from ..measure.settings import DepthSettings, MeasureSettings, ReportSettings
from ..progress import Progress, in_turn, unwatched
from .measuring import Labelled, check_shapes
from .model import NucleiModel
from .segment import as_image

if TYPE_CHECKING:
    from ..image.regions import RegionsLike
    from ..measure.tables import Measurements

Labels = Image | Array


def measure_nuclei(
    image: Image | Array | None,
    labels: Labels | Sequence[Labels],
    *,
    regions: RegionsLike | None = None,
    channels: Mapping[str, Image | Array] | None = None,
    model: NucleiModel | None = None,
    channel_axis: int | None = None,
    out: str | Path | None = None,
    progress: Progress = unwatched,
    **settings: Value,
) -> Measurements:
    """Measure any labels of an image: their shapes, every channel, and the NCR.

    Parameters
    ----------
    image
        A YX or ZYX array, or an `Image`, whose calibration and other channels are then used. With
        `None`, the field is the whole plane, there are no intensities, and the calibration is that
        of `labels`.
    labels
        Of the image's shape. Both are read a plane at a time. If the image is one of a time series,
        a list or an array with the labels of each time point measures all of them.
    regions
        A label image, `Regions` to give its values names, masks by name, the result of
        `segment_hippocampus`, or the path of an ImageJ ROI set, QuPath GeoJSON or a label image.
    channels
        More channels by name, each of the image's shape.
    model
        For the ANN score; by default the shipped one.
    channel_axis
        The axis of an array that holds red, green and blue, or else channels with the nuclei's
        first. `Image.from_array` can name them, or take another for the nuclei's.
    out
        A new folder for the tables, the labels and the plots, as `nucseg measure` writes it.
    progress
        Called with the planes done and the planes in all.
    **settings
        Those of `NucleiSettings`, such as `pixel_size` in µm; `z_step` in µm, `surface` and `link`;
        `ring_width` in µm; `positive`, a column's name, with `positive_above` or `positive_below`.
        With `out`, also `renumber`, `imagej` and `qupath`.

    Returns
    -------
    measurements : Measurements
        The data frames `planes`, `nuclei` and `summary`; with `link=True`, `objects`; with
        `regions`, `regions` and `region_planes`. A plane whose NCR cannot be trusted has none, and
        its `flag` says why.

    Examples
    --------
    >>> from napari_nucseg.nuclei.simulate import simulate_stack
    >>> stack, labels = simulate_stack(planes=2, size=256)
    >>> measure_nuclei(stack, labels, pixel_size=0.75, z_step=4).planes["depth_um"].tolist()
    [0.0, 4.0]
    >>> found = measure_nuclei(stack, labels, positive="intensity_ratio", positive_above=1)
    >>> bool(found.summary["positive_share"][0] > 0.9)
    True
    """
    from ..measure.tables import Measurements  # pandas is slow to import.

    depth, measure, report = (
        {name: settings.pop(name) for name in cls.among(settings)}
        for cls in (DepthSettings, MeasureSettings, ReportSettings)
    )
    axis, extras = DepthSettings.from_dict(depth), ReportSettings.from_dict(report)
    if out is None and extras != ReportSettings():
        raise NucsegError(f"{' and '.join(report)} can only be of use with out, a folder to write.")
    if channels is not None and not isinstance(channels, Mapping):
        raise NucsegError('Give the channels by name, as in channels={"GFP": image}.')
    stack = None if image is None else _with_channels(image, channel_axis)
    series = _time_points(stack, labels)

    def each() -> Iterator[tuple[Labelled, Progress]]:
        for (picture, own), advance in in_turn(series or [(stack, cast(Labels, labels))], progress):
            labelled = Labelled.from_arrays(own, picture, None, settings, model)
            assay = replace(labelled.assay, settings=MeasureSettings.from_dict(measure))
            assay = replace(assay, others=_others(channels or {}, labelled))
            assay = assay.at_time(picture.time) if series and picture else assay
            yield replace(labelled, assay=assay.in_regions(regions, labelled.method.image)), advance

    if out is None:
        return Measurements.joined([one.measurements(axis, advance) for one, advance in each()])
    from .results import StackResult, write_results

    with new_folder(Path(out)) as folder:
        stacks = (StackResult.measured(one, axis, advance) for one, advance in each())
        return write_results(folder, stacks, extras, series=bool(series))


def _with_channels(image: Image | Array, channel_axis: int | None) -> Image:
    if channel_axis is not None and not isinstance(image, Image):
        array = image if hasattr(image, "dtype") else np.asarray(image)
        if -array.ndim <= channel_axis < array.ndim and not in_colour(array, channel_axis):
            image = Image.from_array(array, channel_axis=channel_axis, channel=0)
    return as_image(image, channel_axis)


def _time_points(
    image: Image | None, labels: Labels | Sequence[Labels]
) -> list[tuple[Image, Labels]]:
    """Each time point with its labels, if `labels` are those of a whole series."""
    if image is None or image.time_points == 1:
        return []
    if isinstance(labels, Image) and labels.time_points > 1:
        labels = [labels.at(time=t) for t in range(labels.time_points)]
    whole = labels.data if isinstance(labels, Image) else labels
    if not isinstance(whole, Sequence) and whole.ndim <= len(image.shape):
        return []
    count = len(whole) if isinstance(whole, Sequence) else whole.shape[0]
    if count != image.time_points:
        raise NucsegError(
            f"The labels are of {count} time points, but {image.name} has {image.time_points}."
        )
    return [(image.at(time=t), whole[t]) for t in range(count)]


def _others(channels: Mapping[str, Image | Array], labelled: Labelled) -> dict[str, Image]:
    others = {}
    for name, given in channels.items():
        other = as_image(given)
        check_shapes(labelled.store, other.data, f"channel {name}")
        others[str(name)] = other
    return others
