"""The names of columns, which end in their units, as a reader says them."""

import re

UNITS = {
    "per_mm3": "per mm³",
    "per_mm2": "per mm²",
    "per_megapixel": "per megapixel",
    "um3": "µm³",
    "mm3": "mm³",
    "um2": "µm²",
    "mm2": "mm²",
    "um": "µm",
    "mm": "mm",
    "px": "px",
    "planes": "planes",
}
_UNIT = re.compile(f"(.+?)_({'|'.join(UNITS)})")


def quantity_of(column: str) -> str:
    """Without its unit: "mean_area" for "mean_area_um2"."""
    return found[1] if (found := _UNIT.fullmatch(column)) else column


def unit_of(column: str) -> str:
    return UNITS[found[2]] if (found := _UNIT.fullmatch(column)) else ""


def title_of(column: str) -> str:
    """For an axis: "Mean area (µm²)" for "mean_area_um2"."""
    words = quantity_of(column).replace("_3d", " in 3-D").replace("_", " ")
    words = re.sub(r"\b(ncr|sd)\b", lambda word: word[0].upper(), words)
    # A name such as mCherry keeps its own capitals.
    if words.partition(" ")[0].islower():
        words = words[0].upper() + words[1:]
    return f"{words} ({unit})" if (unit := unit_of(column)) else words
