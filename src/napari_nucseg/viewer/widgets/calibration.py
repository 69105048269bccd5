"""Where the pixel size and the distance between planes came from, in either job's words."""

from ...image.image import Image

TYPED, UNKNOWN = "set by you", "unknown"


def own_origin(image: Image) -> str:
    return "from the file" if image.source else "from the image"


def origins(pixels: str, step: str | None, step_name: str) -> str:
    """Each is `TYPED`, `UNKNOWN` or the image's `own_origin`. A single plane has no `step`."""
    if pixels == UNKNOWN:
        told = f" The {step_name} is {step}." * (step not in (None, UNKNOWN))
        return f"Type the pixel size, or results will be in pixels.{told}"
    if step is None:
        return f"The pixel size is {pixels}."
    if pixels == step:
        return f"Pixel size and {step_name} are {pixels}."
    return f"The pixel size is {pixels}. The {step_name} is {step}."
