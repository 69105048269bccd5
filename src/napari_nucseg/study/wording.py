"""Columns, numbers and lists as a reader says them."""

import math
import re
from collections.abc import Iterable

NAMES_SHOWN = 5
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
    """For an axis: "Mean area (µm²)"."""
    words = re.sub(
        r"\b(ncr|sd)\b", lambda word: word[0].upper(), quantity_of(column).replace("_", " ")
    )
    unit = unit_of(column)
    return words[:1].upper() + words[1:] + f" ({unit})" * bool(unit)


def listed(names: Iterable[object]) -> str:
    """The first few, and how many more there are."""
    each = list(dict.fromkeys(map(str, names)))
    more = [f"and {len(each) - NAMES_SHOWN} more"] * (len(each) > NAMES_SHOWN)
    return ", ".join([*each[:NAMES_SHOWN], *more])


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def number_text(value: float) -> str:
    """To three digits, and with no exponent unless it is tiny."""
    if math.isnan(value):
        return ""
    text = f"{float(f'{value:.3g}'):,.0f}" if abs(value) >= 100 else f"{value:#.3g}".rstrip(".")
    return text.replace("-", "−")


def p_text(p: float) -> str:
    if p < 0.001:
        return "p < 0.001"
    # Two digits would round 0.0496 up to the wrong side of 0.05.
    return f"p = {p:.4f}" if 0.0495 <= p < 0.0505 else f"p = {p:#.2g}"


def effect_text(kind: str, effect: float, low: float, high: float, p: float) -> str:
    """Such as "ratio 1.98 (1.61 to 2.43), p = 0.0012"."""
    if math.isnan(effect):
        return "no comparison is possible"
    if math.isnan(p):
        return f"{kind} {number_text(effect)}, no test is possible"
    return f"{kind} {number_text(effect)} ({number_text(low)} to {number_text(high)}), {p_text(p)}"
