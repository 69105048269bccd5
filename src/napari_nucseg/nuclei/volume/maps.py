"""The 3-D network's maps. They are kept as bytes, since a block of them is large."""

import itertools

import numpy as np

from ...cores import side_by_side
from ...labels.prefetch import stop_if_unwanted
from ...models.network import session

MIDDLE, WAY = 4, 5
"""Channels 0 to 3 say whether each of a voxel's four pixels is inside a nucleus. The next is the
voxel's nearness to a middle, and the last three are the way there, in z, y and x."""
ZERO = 128
LOGIT_STEP, WAY_STEP = 1 / 16, 1 / 8
"""The logits, and the voxels of a way, in one step from `ZERO`."""
INPUT_UNIT, WAY_UNIT = 64.0, 4.0
"""What is 1 to the network itself, in the bytes of its inputs and in voxels."""
CHANCES = (1 / (1 + np.exp((ZERO - np.arange(256)) * LOGIT_STEP))).astype(np.float32)
"""For each byte of a logit."""
_PIECE, _MARGIN = 96, 12
"""The network runs on squares of this side, with this much around them, to bound its memory."""
_PIECES_AT_ONCE = 3
_Piece = tuple[slice, slice, slice]


def volume_maps(inputs: np.ndarray, network: bytes) -> np.ndarray:
    """The network's maps, ZCYX, of `volume_inputs`."""
    maps = np.empty_like(inputs)
    run = session(network, keep_memory=False).run
    gain = np.array([1 / LOGIT_STEP] * WAY + [WAY_UNIT / WAY_STEP] * 3, np.float32)[:, None, None]

    def fill(piece: tuple[_Piece, ...]) -> None:
        (rows, tall, inner), (columns, wide, within) = piece
        (raw,) = run(None, {"picture": inputs[:, :, tall, wide] / np.float32(INPUT_UNIT)})
        for level, values in zip(maps, raw[:, :, inner, within], strict=True):
            level[:, rows, columns] = (values * gain + (ZERO + 0.5)).clip(0, 255)

    pieces = itertools.product(*map(_pieces, inputs.shape[2:]))
    for _ in side_by_side(fill, pieces, _PIECES_AT_ONCE):
        stop_if_unwanted()
    return maps


def _pieces(side: int) -> list[_Piece]:
    """Each piece's own stretch, that with its margins, and the first within the second."""
    edges = 4 * np.linspace(0, side // 4, -(-side // _PIECE) + 1).astype(int)
    pieces = []
    for start, stop in itertools.pairwise(edges.tolist()):
        low = max(start - _MARGIN, 0)
        pieces.append(np.s_[start:stop, low : stop + _MARGIN, start - low : stop - low])
    return pieces
