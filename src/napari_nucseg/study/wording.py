"""Effects and p values as a reader says them."""

import math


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
