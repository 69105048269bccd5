"""Which stacks of a batch most need a look. It goes by scores that are there already."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ...jobs import Value
from ...labels.method import PlaneLabels

if TYPE_CHECKING:
    import pandas as pd

LIKELY_FALSE = "likely_false"
"""The column of the table of planes."""
REVIEWED = "reviewed"
"""The key in a plane's `details` that says that the user has vouched for all of it."""


def likely_false(plane: PlaneLabels) -> float:
    """How many of the nuclei that the user has not touched are probably none."""
    return 0.0 if plane.details.get(REVIEWED) else float(sum(1 - s for s in plane.scores.values()))


def stacks_to_review(
    stacks: Sequence[tuple[Mapping[str, Value], pd.DataFrame]],
) -> pd.DataFrame:
    """From what names each stack and its table of planes: a row for each, the least sure first.

    A stack with no usable plane leads. Results from before there was such a column come last.
    """
    import pandas as pd  # Slow to import.

    rows = []
    for about, planes in stacks:
        usable = planes[planes["flag"] == ""].reindex(columns=["plane", "count", LIKELY_FALSE])
        false, count = usable[LIKELY_FALSE].sum(min_count=1), usable["count"].sum()
        worst = usable.dropna().nlargest(1, LIKELY_FALSE)["plane"]
        numbers = {
            "likely_false_share": false / count if count else 1.0,
            LIKELY_FALSE: false,
            "count": int(count),
            "worst_plane": next(iter(worst), None),
            "flagged_planes": len(planes) - len(usable),
        }
        rows.append({**about, **numbers})
    table = pd.DataFrame(rows).astype({"worst_plane": "Int64"})
    return table.sort_values(
        "likely_false_share", ascending=False, kind="stable", ignore_index=True
    )
