"""The questions of the guided review, as a table."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ...errors import NucsegError
from ...image.image import Array, Image
from ...labels.analysis import Analysis
from ...labels.store import LabelStore
from ...measure.settings import DepthSettings
from ..calibration import settings_for
from ..method import NucleiMethod
from ..model import NucleiModel
from ..segment import as_image
from .queue import Review, stack_questions

if TYPE_CHECKING:
    import pandas as pd


def doubtful_nuclei(
    image: Image | Array | Analysis[NucleiMethod],
    *,
    model: NucleiModel | None = None,
    channel_axis: int | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """List the places at which `segment_nuclei` is likeliest to be wrong, as the review asks them.

    Parameters
    ----------
    image
        As for `segment_nuclei`. Or what `read_analysis` returns, which brings its own settings and
        model; what the user has already answered is then left out.
    model
        From `train_nuclei` or `load_model`; by default the shipped one that suits the image.
    channel_axis
        The axis of a colour array that holds red, green and blue.
    **settings
        As for `segment_nuclei`. With `link=True`, a nucleus has one row, on its middle plane.

    Returns
    -------
    questions
        A data frame, most doubtful first. Among equals, what changes the NCR most comes first.

        ================  ==========================================================================
        plane             from 0
        y_um, x_um        the centre of a pixel in the object; only with a pixel size
        kept              whether the labels have a nucleus there
        question          "nucleus": is it one? "split": is it two? "merge": are these two one?
        doubt             the chance that the labels are wrong in this, to a hundredth
        label             the id of the kept nucleus, or 0
        area_um2          of what is asked about; `area_px` with no pixel size
        y_px, x_px        the row and column of that pixel
        ================  ==========================================================================

    Examples
    --------
    >>> from napari_nucseg.nuclei.simulate import image_model
    >>> image, _ = image_model(contrast=1.4, size=200, count=30)
    >>> list(doubtful_nuclei(image, pixel_size=0.75))[:6]
    ['plane', 'y_um', 'x_um', 'kept', 'question', 'doubt']
    """
    import pandas as pd  # Slow to import.

    if isinstance(image, Analysis):
        if model or channel_axis is not None or settings:
            raise NucsegError("An analysis has its own settings and model. Give none with it.")
        store = image.store.snapshot()
    else:
        image = as_image(image, channel_axis)
        depth = DepthSettings(**{n: settings.pop(n) for n in DepthSettings.among(settings)})
        method = NucleiMethod(image, settings_for(image, **settings), model)
        store = LabelStore(method.with_depth(depth))
    questions = Review(store, stack_questions(store)).upcoming()
    planes = np.array([question.plane for question in questions], int)
    y, x = np.array([question.centre for question in questions], int).reshape(-1, 2).T
    labels = np.zeros(len(questions), store.dtype)
    for z in np.unique(planes).tolist():
        labels[planes == z] = store.labels(z, (y[planes == z], x[planes == z]))
    area = np.array([sum(each.area(q.plane) for each in q.shown or q.yes) for q in questions], int)
    places, sizes = {}, {"area_px": area}
    if width := store.method.settings.pixel_size:
        height = width * store.method.settings.pixel_aspect
        places, sizes = {"y_um": y * height, "x_um": x * width}, {"area_um2": area * height * width}
    asked = {
        "kept": np.array([bool(question.shown) for question in questions], bool),
        "question": np.array([question.kind for question in questions], str),
        "doubt": np.array([round(question.doubt, 2) for question in questions], float),
        "label": labels,
    }
    return pd.DataFrame({"plane": planes} | places | asked | sizes | {"y_px": y, "x_px": x})
