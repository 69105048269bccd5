"""Plots on matplotlib axes, for the window and for files alike."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from .profile import LineProfile
from .tables import column

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LINE, MARK = "#2b8cde", "#e8820c"
UNITS = {"um": "µm", "um2": "µm²"}
DEPTH_PLOTS = {"ncr": "NCR", "count": "Count", "mean_area": "Area"}


def plot_depth(axes: Sequence["Axes"], planes: pd.DataFrame) -> None:
    """NCR, count and mean area against depth, on three axes. Flagged planes leave a gap."""
    depth = column(planes, "depth")
    flagged = planes["flag"] != ""
    for plot, (quantity, title) in zip(axes, DEPTH_PLOTS.items(), strict=True):
        name = column(planes, quantity)
        values = planes[name].astype(float).mask(flagged)
        plot.plot(planes[depth], values, color=LINE, marker="o", markersize=3, linewidth=1)
        plot.set_ylabel(_titled(title, name, quantity))
        plot.set_ylim(0, 1.15 * values.max() if values.max() > 0 else 1)
        plot.spines[["top", "right"]].set_visible(False)
    if flagged.any():
        where = planes.loc[flagged, depth]
        axes[0].plot(where, [0.9] * len(where), "x", color=MARK, label="flagged")[0].set_transform(
            axes[0].get_xaxis_transform()
        )
        axes[0].legend(frameon=False, loc="lower right", handletextpad=0)
    axes[-1].set_xlabel(_titled("Depth", depth, "depth"))


def plot_profile(plot: "Axes", profile: LineProfile) -> None:
    plot.plot(profile.position, profile.intensity, color=LINE)
    for edge in profile.edges:
        plot.axvline(edge, color="limegreen", linewidth=1)
    plot.set(xlabel=f"Position ({profile.unit})", ylabel="Intensity", ylim=(0, 1.05))
    plot.spines[["top", "right"]].set_visible(False)


def _titled(title: str, name: str, quantity: str) -> str:
    unit = name.removeprefix(quantity).lstrip("_")
    return f"{title} ({UNITS.get(unit, unit)})" if unit else title
