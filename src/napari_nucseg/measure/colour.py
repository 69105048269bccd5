"""The grey value of a colour picture, as both methods and all measurements take it."""

from typing import Any

import numpy as np


def mean_colour(data: Any, axis: int = -1) -> Any:
    """The mean of red, green and blue, as floats, lazy if `data` is. Alpha is left out."""
    # Adding whole planes is several times quicker than a mean along the short axis.
    first, *others = np.moveaxis(data, axis, 0)[:3]
    return sum(others, first.astype(np.float32)) / np.float32(1 + len(others))
