"""Segment the nuclei of an image or stack, in memory or lazily with dask."""

import functools
import math
import uuid
from typing import Any

import numpy as np

from ..cores import side_by_side
from ..errors import NucsegError
from ..image.image import Array, Image
from ..measure.settings import DepthSettings
from .calibration import settings_for
from .glass import is_slide
from .method import NucleiMethod
from .model import NucleiModel
from .pipeline import segment_plane
from .tiles import search_in_tiles

PIXELS_AT_ONCE = 20_000_000


def segment_nuclei(
    image: Image | Array,
    *,
    model: NucleiModel | None = None,
    channel_axis: int | None = None,
    link: bool = False,
    z_step: float | None = None,
    **settings: Any,
) -> Any:
    """Label the nuclei of an image or stack: plane by plane, or as 3-D objects.

    Nothing need be set. The nuclei's size and polarity are found once for the whole stack.

    Parameters
    ----------
    image
        What `read_stack` returns, with its calibration and colour; or a YX or ZYX array of any bit
        depth.
    model
        From `train_nuclei` or `load_model`; by default the shipped one that suits the image.
    channel_axis
        The axis of a colour array that holds red, green and blue.
    link
        Find the nuclei in 3-D, so that each has one id through the stack. This needs the pixel size
        and the z step, from the file or given.
    z_step
        The distance between planes in µm.
    **settings
        Those of `NucleiSettings`, such as `pixel_size` and `nucleus_size` in µm, `method`,
        `threshold` and `dark_nuclei`.

    Returns
    -------
    labels
        Integers, 0 between nuclei. Without `link`, no two planes share an id. A dask array, and so
        also an image from `read_stack`, gives a lazy dask array. With `link`, a few planes are read
        at once, since the nuclei's size decides how the stack is cut into blocks.

    References
    ----------
    Harris et al., PLOS ONE 2015, doi:10.1371/journal.pone.0122368.

    Examples
    --------
    >>> from napari_nucseg.nuclei.simulate import simulate_stack
    >>> stack, _ = simulate_stack(planes=2, size=128)
    >>> segment_nuclei(stack).shape
    (2, 128, 128)
    """
    image = as_image(image, channel_axis)
    method = NucleiMethod(image, settings_for(image, **settings), model)
    lazy, depth = hasattr(image.data, "dask"), DepthSettings(z_step=z_step, link=link)
    if depth.link:
        from .volume.lazy import linked_labels  # dask is slow to import.
        from .volume.method import VolumeMethod

        return linked_labels(VolumeMethod(image, method.settings, model, depth.z_step), lazy=lazy)
    if lazy:
        labels = _lazy_labels(method)
    elif image.planes == 1:
        labels = _lone_labels(method)
    else:
        labels, settled = np.empty(method.shape, method.dtype), _settled(method)

        def label(z: int) -> None:
            labels[z : z + 1] = _plane_labels(settled, z)

        list(side_by_side(label, range(image.planes), _planes_at_once(method)))
    return labels if image.data.ndim == 3 else labels[0]


def as_image(image: Image | Array, channel_axis: int | None = None) -> Image:
    """What a user passed for an image, if it is a plane or a stack."""
    if not isinstance(image, Image):
        image = Image.from_array(image, channel_axis=channel_axis)
    check_dimensions(image.shape)
    return image


def check_dimensions(shape: tuple[int, ...]) -> None:
    """Refuse what is not a grey plane or stack."""
    if len(shape) not in (2, 3):
        raise NucsegError(
            f"An image must have 2 dimensions (YX) or 3 (ZYX), not the shape {shape}. "
            "Pick one channel and time point, or give channel_axis for colour."
        )
    if 0 in shape:
        raise NucsegError(f"The image has no pixels: its shape is {shape}.")
    if len(shape) == 3 and shape[2] in (3, 4) and shape[1] > 4:
        raise NucsegError(f"An image of shape {shape} looks like colour. Give channel_axis=-1.")


def _lazy_labels(method: NucleiMethod) -> Array:
    import dask
    import dask.array as da

    # One task settles the settings, so that the workers of a cluster do not each read for them.
    name = f"nuclei-settings-{uuid.uuid4().hex}"
    settled = dask.delayed(functools.partial(_settled, method), name=name)()
    chunks = (1,) * method.image.planes, *((side,) for side in method.shape[-2:])
    meta = np.empty((0, 0, 0), method.dtype)
    return da.map_blocks(_block_labels, settled, chunks=chunks, meta=meta)


def _settled(method: NucleiMethod) -> NucleiMethod:
    return NucleiMethod(method.image, method.complete_settings, method.model)


def _block_labels(method: NucleiMethod, block_id: tuple[int, ...]) -> np.ndarray:
    return _plane_labels(method, block_id[0])


def _lone_labels(method: NucleiMethod) -> np.ndarray:
    """As `_plane_labels`, without reading and mapping the plane again to find the settings."""
    settings = method.complete_settings if is_slide(method.image) else method.settings
    found = segment_plane(method.picture(0), settings, method.model, searcher=search_in_tiles)
    return found.labels_in_stack(0, method.shape)[None]


def _planes_at_once(method: NucleiMethod) -> int:
    """To bound the memory. Mosaics go one by one, and their tiles share the cores."""
    return max(PIXELS_AT_ONCE // math.prod(method.shape[-2:]), 1)


def _plane_labels(method: NucleiMethod, z: int) -> np.ndarray:
    """As a stack of one plane."""
    return method.segmented(method.picture(z)).labels_in_stack(z, method.shape)[None]
