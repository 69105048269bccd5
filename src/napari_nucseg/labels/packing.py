"""A plane's corrections, or its labels, as the bytes of an .npz file. See docs/formats.md.

Unpacking raises `ValueError` or `KeyError` if the arrays do not make a plane of the given shape.
"""

import io
import json
from collections.abc import Mapping
from weakref import WeakKeyDictionary

import numpy as np

from .corrections import Corrections
from .method import Extent, PlaneLabels
from .runs import Runs

Arrays = dict[str, np.ndarray]

_LISTS = ("ids", "kept", "whole")
_STAND_INS = ("frozen", "given")
_ABOUT = {"flag": str, "details": dict, "checksum": str}

# Autosave writes every plane every few seconds, though one has changed.
_packed: WeakKeyDictionary[Corrections, bytes] = WeakKeyDictionary()


def pack_corrections(corrections: Corrections) -> bytes:
    if corrections not in _packed:
        arrays = {name: np.array(sorted(getattr(corrections, name)), np.uint64) for name in _LISTS}
        for name in ("drawn", "claimed", "excluded"):
            arrays |= _of_runs(name, getattr(corrections, name))
        for name in _STAND_INS:
            if plane := getattr(corrections, name):
                arrays |= _of_labels(name, plane)
        _packed[corrections] = _to_bytes(arrays)
    return _packed[corrections]


def unpack_corrections(data: bytes, shape: tuple[int, ...], dtype: np.dtype) -> Corrections:
    with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
        # Format 1 has no list but the ids.
        ids, kept, whole = (frozenset(arrays.get(n, np.array([])).tolist()) for n in _LISTS)
        frozen, given = (
            _labels(arrays, name, shape, dtype) if f"{name}_ids" in arrays else None
            for name in _STAND_INS
        )
        return Corrections(
            _runs(arrays, "drawn", shape, dtype),
            _runs(arrays, "claimed", shape, bool),
            _runs(arrays, "excluded", shape, bool),
            ids,
            frozen,
            kept=kept,
            whole=whole,
            given=given,
        )


def pack_labels(found: PlaneLabels) -> bytes:
    return _to_bytes(_of_labels("found", found))


def unpack_labels(data: bytes, shape: tuple[int, ...], dtype: np.dtype) -> PlaneLabels:
    with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
        return _labels(arrays, "found", shape, dtype)


def _to_bytes(arrays: Arrays) -> bytes:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def _of_runs(name: str, runs: Runs) -> Arrays:
    return {f"{name}_starts": runs.starts, f"{name}_values": runs.values}


def _of_labels(name: str, plane: PlaneLabels) -> Arrays:
    return {
        **_of_runs(f"{name}_labels", plane.labels),
        **_of_runs(f"{name}_field", plane.field),
        f"{name}_ids": np.array(list(plane.scores), np.uint64),
        f"{name}_scores": np.array(list(plane.scores.values()), np.float64),
        f"{name}_extents": np.array([(i, *e) for i, e in plane.extents.items()], np.uint64),
        f"{name}_about": np.array(
            json.dumps({key: getattr(plane, key) for key in _ABOUT}).encode()
        ),
    }


def _runs(
    arrays: Mapping[str, np.ndarray], name: str, shape: tuple[int, ...], dtype: np.dtype | type
) -> Runs:
    starts, values = arrays[f"{name}_starts"], arrays[f"{name}_values"]
    runs = Runs(shape, starts.astype(np.int64), values.astype(dtype))
    if starts.shape != values.shape or starts[:1].tolist() != [0] or (runs.lengths <= 0).any():
        raise ValueError(f"{name} does not fit the image")
    return runs


def _labels(
    arrays: Mapping[str, np.ndarray], name: str, shape: tuple[int, ...], dtype: np.dtype
) -> PlaneLabels:
    ids, scores = arrays[f"{name}_ids"].tolist(), arrays[f"{name}_scores"].tolist()
    about = json.loads(arrays.get(f"{name}_about", np.array(b"{}")).item())  # None in format 1.
    extents = arrays.get(f"{name}_extents", np.array([])).tolist()
    return PlaneLabels(
        _runs(arrays, f"{name}_labels", shape, dtype),
        _runs(arrays, f"{name}_field", shape, bool),
        dict(zip(ids, scores, strict=True)),
        extents={label: Extent(*rest) for label, *rest in extents},
        **{key: _ABOUT[key](value) for key, value in about.items()},
    )
