"""What feeds the SCM: the paper's filtered intensity, or a small network's reading of the plane."""

from typing import NamedTuple

import numba
import numpy as np

from ...errors import NucsegError
from ...models.network import check_network, session
from .network_inputs import BLOCK

CORE_WEIGHT = 0.5
"""The core map's share of the adaptive stimulus; the rest is the outline map's."""


class Maps(NamedTuple):
    """A window of the working grid, as the features and the SCM see it."""

    field: np.ndarray
    image: np.ndarray
    """Whole grey levels for the paper method; local contrast for the adaptive."""
    core: np.ndarray | None = None
    """The chance that a pixel is near the middle of a nucleus."""
    outline: np.ndarray | None = None
    """The chance that a pixel is inside the outline, supposing that there is a nucleus here."""


def network_input(network: bytes) -> tuple[str, int]:
    """The name of a network's input, and its number of channels: 4 if it reads colour, else 1."""
    first = session(network).get_inputs()[0]
    return first.name, 4 if first.shape[1:2] == [4] else 1


def adaptive_stimulus(maps: Maps, outline_odds: float) -> np.ndarray:
    """S, highest at the middle of a sure nucleus, so that touching ones start to fire apart.

    `outline_odds` above 1 draws every outline wider, and below 1 tighter.
    """
    assert maps.core is not None and maps.outline is not None
    stimulus = np.empty(maps.field.shape, np.float32)
    core, outline, field = (array.ravel() for array in (maps.core, maps.outline, maps.field))
    _mix(core, outline, field, stimulus.ravel(), np.float32(outline_odds))
    return stimulus


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _mix(
    core: np.ndarray, outline: np.ndarray, field: np.ndarray, out: np.ndarray, odds: np.float32
) -> None:
    one, weight = np.float32(1), np.float32(CORE_WEIGHT)
    for i in range(len(out)):
        inside = outline[i] * odds
        inside /= inside + (one - outline[i])
        out[i] = (weight * core[i] + (one - weight) * inside) * np.float32(field[i])


def check_outline_network(network: bytes) -> None:
    """Refuse one that does not turn a plane into the two maps."""
    try:
        name, channels = network_input(network)
    except NucsegError:
        raise
    except Exception as error:  # onnxruntime's errors share no other base
        raise NucsegError("The model's network is damaged.") from error
    check_network(network, {name: (1, channels, BLOCK, 2 * BLOCK)}, (1, 2, BLOCK, 2 * BLOCK))
