"""Lists, counts and long names as a reader says them."""

from collections.abc import Iterable

NAMES_SHOWN = 5


def listed(names: Iterable[object]) -> str:
    """The first few, and how many more there are."""
    each = list(dict.fromkeys(map(str, names)))
    more = [f"and {len(each) - NAMES_SHOWN} more"] * (len(each) > NAMES_SHOWN)
    return ", ".join([*each[:NAMES_SHOWN], *more])


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def shortened(name: str, most: int) -> str:
    """Cut in the middle: names in a series differ at their ends."""
    start = most // 3
    return name if len(name) <= most else f"{name[:start]}…{name[start + 1 - most :]}"
