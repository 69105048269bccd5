"""The spiking cortical model (the paper's equations 1 to 3) and its time matrix."""

import functools

import numba
import numpy as np


def time_matrix(
    stimulus: np.ndarray, *, f: float, g: float, h: float, linking: float, iterations: int
) -> np.ndarray:
    """The step at which each neuron first fires, or 0 if it never does.

    Every lit neuron fires at step 1, which is not recorded. Brighter pixels fire earlier, and a
    pulse draws its neighbours along.

    Parameters
    ----------
    stimulus
        S, from 0 to 1.
    f, g, h
        The decay of the activity U, the factor on the threshold E, and its rise on a pulse.
    linking
        The weight in W of a side neighbour. A corner has half.
    iterations
        The number of steps.
    """
    constants = np.array([f, g, h, linking / 2], np.float32)
    times = np.zeros(stimulus.shape, np.uint8)
    _run(np.require(stimulus, np.float32, ["C", "W"]), constants, iterations, times)
    return times


@functools.lru_cache(maxsize=8)
def firing_level(**parameters: float) -> float:
    """The stimulus at which firing ends on an object's flank, for `time_matrix`'s parameters."""
    rows = np.linspace(0, 1, 257, dtype=np.float32)[:, None]
    flanks = (rows + np.linspace(-0.6, 0.6, 7, dtype=np.float32)).clip(0, 1)
    fired = time_matrix(flanks, **parameters)[:, 3] > 0  # type: ignore[arg-type]
    return float(rows[fired].min(initial=1))


@numba.njit(nogil=True, cache=True)
def _run(stimulus: np.ndarray, constants: np.ndarray, iterations: int, times: np.ndarray) -> None:
    """Each step follows one row behind the step before, so that only a few rows are held."""
    f, g, h, corner = constants
    height, width = stimulus.shape
    activity = np.zeros((iterations, width), np.float32)
    threshold = np.zeros((iterations, width), np.float32)
    # For each step its last three rows, with a silent neuron at either end.
    pulses = np.zeros((iterations + 1, 3, width + 2), np.uint8)
    links = np.zeros(width, np.uint8)
    for front in range(height + iterations):
        for n in range(max(front - height + 1, 1), min(front + 1, iterations) + 1):
            y = front - n + 1
            before, fired = pulses[n - 1], pulses[n, y % 3, 1:]
            if y == height:
                fired[:] = 0
                continue
            above, row, below = before[(y + 2) % 3], before[y % 3], before[(y + 1) % 3]
            s, u, e, t = stimulus[y], activity[y % iterations], threshold[y % iterations], times[y]
            # One short loop for each quantity, since those the compiler turns into vector code.
            if n == 1:
                for x in range(width):
                    u[x] = s[x]
                    e[x] = h if s[x] > 0 else np.float32(0)
                    fired[x] = s[x] > 0
                continue
            for x in range(width):
                sides = above[x + 1] + row[x] + row[x + 2] + below[x + 1]
                links[x] = 2 * sides + above[x] + above[x + 2] + below[x] + below[x + 2]
            for x in range(width):
                u[x] = f * u[x] + s[x] * (corner * np.float32(links[x])) + s[x]
                fires = u[x] > e[x]
                e[x] = g * e[x] + (h if fires else np.float32(0))
                fired[x] = fires
            mark = np.uint8(n)
            for x in range(width):
                t[x] += mark * (fired[x] & (t[x] == 0))
