"""Plots on matplotlib axes, for the window and for files alike."""

import re
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..wording import shortened
from .columns import title_of
from .profile import LineProfile
from .tables import column

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LINE, MARK = "#2b8cde", "#e8820c"
POSITIVE, NEGATIVE = "#ff8c00", "#3d9be9"
"""Told apart by the colour-blind too."""
SCALE, SCALE_STEPS = "viridis", 64
TIME_UNITS = {"s": 1, "min": 60, "h": 3600}
MARKERS = "os^vD"
NAME, NAME_POINTS = "#c86400", 6.5
"""The colour and size of the names of sections. They are read on white and on napari's grey."""
DEPTH_PLOTS = ("ncr", "count", "mean_area")
MOST_NAMED = 10
"""Lines in a legend. Beyond that their colours repeat."""
THIRD_IN_TIME = ("positive_share_3d", "positive_share", "mean_volume_um3")


def plot_depth(axes: Sequence[Axes], planes: pd.DataFrame) -> None:
    """NCR, count and mean area against depth, on three axes. Flagged planes leave a gap."""
    depth = column(planes, "depth")
    flagged = planes["flag"] != ""
    for plot, quantity in zip(axes, DEPTH_PLOTS, strict=True):
        name = column(planes, quantity)
        values = planes[name].astype(float).mask(flagged)
        plot.plot(planes[depth], values, color=LINE, marker="o", markersize=3, linewidth=1)
        _frame(plot, values, title_of(name.removeprefix("mean_")))
    if flagged.any():
        where = planes.loc[flagged, depth]
        axes[0].plot(where, [0.9] * len(where), "x", color=MARK, label="flagged")[0].set_transform(
            axes[0].get_xaxis_transform()
        )
        axes[0].legend(frameon=False, loc="lower right", handletextpad=0)
    axes[-1].set_xlabel(title_of(depth))


def plot_time(axes: Sequence[Axes], summary: pd.DataFrame, chosen: str | None = None) -> None:
    """The count, the NCR and one more column against time, on three axes.

    That is the mean of the nuclei's column `chosen`, else the positive share, else the size. With
    a column `series`, each of those has a line.
    """
    time, title = time_axis(summary)
    known = [name for name in summary if summary[name].notna().any()]
    wanted = [f"{chosen}_3d", f"{chosen}", f"mean_{chosen}", *THIRD_IN_TIME]
    third = next((name for name in wanted if name in known), column(summary, "mean_area"))
    curves = ["count_3d" if "count_3d" in summary else "count", "ncr", third]
    lines = summary.groupby("series").indices if "series" in summary else {"": slice(None)}
    for plot, name in zip(axes, curves, strict=True):
        values = summary[name].astype(float)
        for series, rows in lines.items():
            colour, label = LINE if len(lines) == 1 else None, _plain(shortened(series, 24))
            plot.plot(time.iloc[rows], values.iloc[rows], "o-", c=colour, ms=3, lw=1, label=label)
        _frame(plot, values, textwrap.fill(spelled(name), 16))
    if 1 < len(lines) <= MOST_NAMED:
        axes[0].legend(frameon=False, fontsize="x-small", ncols=2)
    axes[-1].set_xlabel(title)
    axes[-1].locator_params(axis="x", integer=True)


def time_axis(summary: pd.DataFrame) -> tuple[pd.Series, str]:
    """Each row's time, in the largest unit of which the series has three, and the axis's title."""
    if "time_s" not in summary or summary["time_s"].isna().any():
        return summary["time"], "Time point"
    fitting = [unit for unit, size in TIME_UNITS.items() if summary["time_s"].max() >= 3 * size]
    unit = fitting[-1] if fitting else "s"
    return summary["time_s"] / TIME_UNITS[unit], f"Time ({unit})"


def plot_histogram(
    plot: Axes,
    values: np.ndarray,
    name: str,
    positive: np.ndarray | None,
    limits: Sequence[float],
    *,
    as_scale: bool = False,
) -> None:
    """With a line at each limit. The bars are the key to the nuclei's colours.

    So they show which are `positive` or, `as_scale`, the colour of each value. The end bars also
    hold what lies beyond `value_range`.
    """
    from matplotlib import colormaps  # Slow to import.

    known, (low, high) = np.isfinite(values), value_range(values)
    edges = np.histogram_bin_edges([low, high], int(np.clip(2 * np.sqrt(known.sum()), 10, 60)))
    shown = np.clip(values, edges[0], edges[-1])
    counts = np.histogram(shown[known], edges)[0]
    if as_scale:
        colours = colormaps[SCALE]((np.arange(len(counts)) + 0.5) / len(counts))
        plot.bar(edges[:-1], counts, np.diff(edges), align="edge", color=colours)
    else:
        plot.stairs(counts, edges, fill=True, color=NEGATIVE)
    if positive is not None and not as_scale:
        plot.stairs(np.histogram(shown[positive], edges)[0], edges, fill=True, color=POSITIVE)
    # Fixed by the values alone, so that the axis stays still while a limit is dragged along it.
    margin = (edges[-1] - edges[0]) / 20
    plot.set(xlabel=spelled(name), ylabel="Nuclei", xlim=(edges[0] - margin, edges[-1] + margin))
    for limit in limits:
        plot.axvline(limit, color=POSITIVE, linewidth=1.5)
    plot.locator_params(axis="y", integer=True, nbins=4)
    plot.locator_params(axis="x", nbins=5)
    plot.spines[["top", "right"]].set_visible(False)


def value_range(values: np.ndarray) -> tuple[float, float]:
    """Without the few extremes that would squeeze all others into one bar and one colour."""
    known = values[np.isfinite(values)]
    low, high = np.percentile(known, (0.3, 99.7), method="nearest") if len(known) else (0, 1)
    return float(low), float(high)


def spelled(name: str) -> str:
    """A column's name for an axis: "Mean area (µm²)" for `mean_area_um2`."""
    return _plain(shortened(title_of(name), 30))


def plot_profile(plot: Axes, profile: LineProfile) -> None:
    plot.plot(profile.position, profile.intensity, color=LINE)
    for edge in profile.edges:
        plot.axvline(edge, color="limegreen", linewidth=1)
    plot.set(xlabel=f"Position ({profile.unit})", ylabel="Intensity", ylim=(0, 1.05))
    plot.spines[["top", "right"]].set_visible(False)


def plot_series(
    axes: Sequence[Axes],
    sections: pd.DataFrame,
    curves: Mapping[str, str],
    by: Sequence[str],
    colours: Mapping[str, tuple[int, int, int]],
) -> None:
    """Columns against `position_um`, one on each axes, with a line for each group of `by`.

    `curves` has the columns' titles, and `colours` go by the first of `by`. A section without a
    value is bridged by dots, and never drawn at zero. One whose `status` is nowhere "measured" is
    shaded and named.
    """
    sections = sections.assign(mm=sections["position_um"] / 1000)
    for plot, (name, title) in zip(axes, curves.items(), strict=False):
        used = Counter[str]()
        for key, rows in sections.groupby(list(by), sort=False):
            first, values = str(key[0]), rows[name].astype(float)
            colour = np.divide(colours[first], 255) if first in colours else None
            marker = MARKERS[used[first] % len(MARKERS)]
            used[first] += 1
            label = _plain(" ".join(map(str, key)))
            (line,) = plot.plot(rows["mm"], values, f"{marker}-", c=colour, ms=3, lw=1, label=label)
            known = values.notna()
            plot.plot(rows["mm"][known], values[known], ":", color=line.get_color(), linewidth=1)
        plot.set_ylabel("\n".join(_plain(shortened(part, 20)) for part in title.split("\n")))
        low, high = np.nanpercentile([0, *sections[name].astype(float)], (0, 100))
        plot.set_ylim(1.1 * low, 1.1 * high if high > 0 else 0.1 * -low or 1)
        plot.spines[["top", "right"]].set_visible(False)

    places = sections.groupby("mm")[["section", "status"]].first()
    places.loc[sections["mm"][sections["status"] == "measured"], "status"] = None
    half = (places.index[1] - places.index[0]) / 2 if len(places) > 1 else 0.1
    places["section"] = _brief(places["section"].tolist())
    start = _plain(places["section"].iloc[0])
    axes[-1].set(xlabel=f"Distance from {start} (mm)", xlim=(-half, places.index[-1] + half))
    axes[0].legend(frameon=False, ncols=4, loc="lower right", bbox_to_anchor=(1, 1), borderpad=0)
    _mark_empty(axes, places, half)


def _frame(plot: Axes, values: pd.Series, title: str) -> None:
    plot.set_ylabel(title)
    plot.set_ylim(min(0, 1.15 * values.min()), 1.15 * values.max() if values.max() > 0 else 1)
    plot.spines[["top", "right"]].set_visible(False)


def _mark_empty(axes: Sequence[Axes], places: pd.DataFrame, half: float) -> None:
    """Shade each run of places that share a status, and name it above the curves if it fits."""
    top, taken = axes[0], -np.inf
    line = 1.1 * NAME_POINTS * top.figure.dpi / 72 / top.bbox.width * np.ptp(top.get_xlim())
    runs = (places["status"] != places["status"].shift()).cumsum()
    for _, run in places.dropna().groupby(runs):
        first, last = run.index[0], run.index[-1]
        for plot in axes:
            plot.axvspan(first - half, last + half, color=MARK, alpha=0.15, linewidth=0)
        if (middle := (first + last) / 2) - taken >= line:
            ends = dict.fromkeys(run["section"][[first, last]])
            text, taken = _plain(f"{'–'.join(ends)} {run['status'][first]}"), middle
            name = top.text(middle, 0.99, text, rotation=90, ha="center", va="top", color=NAME)
            name.set(transform=top.get_xaxis_transform(), fontsize=NAME_POINTS)
    if np.isfinite(taken):
        top.set_ylim(top=1.4 * top.get_ylim()[1])


def _brief(names: Sequence[str]) -> list[str]:
    """From the word in which they first differ: "s03" of "mouse 7 s03 DAPI"."""
    alike = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    shared = len(re.sub(r"[A-Za-z]*[0-9.]*$", "", "".join(letters[0] for letters in alike)))
    words = [re.split("[ _]", name[shared:])[0] for name in names]
    if not all(words) or len(set(words)) < len(names):
        words = [name[shared:] or name for name in names]
    return [shortened(word, 12) for word in words]


def _plain(text: str) -> str:
    """Matplotlib takes what lies between dollar signs for a formula."""
    return text.replace("$", r"\$")
