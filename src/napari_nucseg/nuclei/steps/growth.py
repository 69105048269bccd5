"""Step 5 of the adaptive method: seeds grow over each pulse in turn, and stay apart."""

import numba
import numpy as np

from .components import connected_runs

_SEVERAL = -1


def grown_apart(seeds: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The `row_runs` of labelled seeds, which have all fired, after their growth.

    Most patches of fired pixels hold one seed, which takes all of it. Only the others are flooded.
    """
    patches, count = connected_runs(times > 0, 4)
    owners = _owners(patches, count, seeds)
    # With a border, so that every pixel has four neighbours.
    padded = len(times) + 2, times.shape[1] + 2
    waiting, labels = np.zeros(padded, np.uint8), np.empty(padded, np.int32)
    queue, size = _start(patches, owners, seeds, times, waiting, labels)
    _flood(queue, size, waiting.ravel(), labels.ravel(), padded[1], int(times.max()))
    return _shared_out(patches, owners, labels, len(patches) + len(queue))


@numba.njit(nogil=True, cache=True)
def _owners(patches: np.ndarray, count: int, seeds: np.ndarray) -> np.ndarray:
    """For each run of a patch, the label of the patch's seed: 0 if it has none, or `_SEVERAL`."""
    owners, k = np.zeros(count + 1, np.int32), 0
    for seed in range(len(seeds)):
        y, x, label = seeds[seed, 0], seeds[seed, 1], seeds[seed, 3]
        while patches[k, 0] < y or patches[k, 2] <= x:
            k += 1
        earlier = owners[patches[k, 3]]
        owners[patches[k, 3]] = _SEVERAL if earlier and earlier != label else label
    of_runs = np.empty(len(patches), np.int32)
    for k in range(len(patches)):
        of_runs[k] = owners[patches[k, 3]]
    return of_runs


@numba.njit(nogil=True, cache=True)
def _start(
    patches: np.ndarray,
    owners: np.ndarray,
    seeds: np.ndarray,
    times: np.ndarray,
    waiting: np.ndarray,
    labels: np.ndarray,
) -> tuple[np.ndarray, int]:
    """Where seeds share a patch, label them, and give the other pixels their time in `waiting`.

    Returns a queue with room for all those pixels, and how many flat places of seeds it holds.
    """
    room = size = 0
    for k in range(len(patches)):
        if owners[k] == _SEVERAL:
            room += patches[k, 2] - patches[k, 1]
            for x in range(patches[k, 1], patches[k, 2]):
                waiting[patches[k, 0] + 1, x + 1] = times[patches[k, 0], x]
    queue = np.empty(room + 1, np.uint32)
    for k in range(len(seeds)):
        y = seeds[k, 0] + 1
        if waiting[y, seeds[k, 1] + 1]:
            for x in range(seeds[k, 1] + 1, seeds[k, 2] + 1):
                waiting[y, x], labels[y, x], queue[size] = 0, seeds[k, 3], y * labels.shape[1] + x
                size += 1
    return queue, size


@numba.njit(nogil=True, cache=True)
def _flood(
    queue: np.ndarray, size: int, waiting: np.ndarray, labels: np.ndarray, width: int, pulses: int
) -> None:
    """Breadth first, pulse by pulse. It has no branches that a processor would guess wrongly."""
    for pulse in range(1, pulses + 1):
        head = kept = 0
        while head < size:
            place, blocked = queue[np.uint64(head)], False
            head += 1
            for step in (-width, -1, 1, width):
                beside = np.uint64(place + step)
                time = waiting[beside]
                joins = (time != 0) & (time <= pulse)
                blocked |= time > pulse
                waiting[beside] = time * (not joins)
                # Place 0 is in the border.
                labels[beside * np.uint64(joins)] = labels[place]
                queue[np.uint64(size)] = beside
                size += joins
            # Only pixels beside a later pulse can grow again.
            queue[np.uint64(kept)] = place
            kept += blocked
        size = kept


@numba.njit(nogil=True, cache=True)
def _shared_out(
    patches: np.ndarray, owners: np.ndarray, labels: np.ndarray, most: int
) -> np.ndarray:
    """The patches' runs with their owners' labels; those of several owners are cut up."""
    runs, size = np.empty((most, 4), np.int32), 0
    for k in range(len(patches)):
        y, start, stop, label = patches[k, 0], patches[k, 1], patches[k, 2], owners[k]
        while label and start < stop:
            end = stop
            if owners[k] == _SEVERAL:
                label, end = labels[y + 1, start + 1], start + 1
                while end < stop and labels[y + 1, end + 1] == label:
                    end += 1
            runs[size, 0], runs[size, 1], runs[size, 2], runs[size, 3] = y, start, end, label
            size, start = size + 1, end
    return runs[:size].copy()
