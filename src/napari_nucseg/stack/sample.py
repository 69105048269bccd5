"""The stack that `nucseg view` shows when it is given none."""

from ..nuclei.simulate import PIXEL_SIZE, Z_STEP, simulate_stack
from .stack import Stack


def sample_stack() -> Stack:
    data, _ = simulate_stack()
    depths = tuple(z * Z_STEP for z in range(len(data)))
    return Stack(data, PIXEL_SIZE, depths, name="simulated epithelium")
