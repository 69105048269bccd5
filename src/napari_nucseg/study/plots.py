"""A comparison on matplotlib axes, for the window and for print alike."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypedDict

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from ..measure.columns import title_of
from ..wording import shortened
from . import statistics
from .comparison import Comparison

# Okabe and Ito's, which people with any common colour blindness tell apart. Yellow is last, since
# it is faint on white. Markers differ too, for print in grey.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#666666", "#C9BC22")
MARKERS = "os^Dv<>PX"
SIGNIFICANT = 0.05
SIZE_BINS = 30


class Style(NamedTuple):
    color: str
    marker: str


class _Marks(TypedDict):
    color: str
    marker: str
    markersize: float
    zorder: float


def styles_of(study: Comparison) -> dict[str, Style]:
    return {
        group: Style(COLOURS[i % len(COLOURS)], MARKERS[i % len(MARKERS)])
        for i, group in enumerate(study.groups)
    }


def has_course(study: Comparison) -> bool:
    """Whether there is more than one depth, or subfield or the like, to draw along."""
    return len(study.values.columns) > 1


def places_of(study: Comparison, group: str, levels: Sequence[object]) -> np.ndarray:
    """Where levels lie on the x axis. Groups stand side by side at those that are names."""
    if _is_numeric(study):
        return np.asarray(levels, float)
    width = 0.7 / len(study.groups)
    shift = width * (study.groups.index(group) - (len(study.groups) - 1) / 2)
    return study.values.columns.get_indexer(levels) + shift


def plot_course(plot: Axes, study: Comparison) -> None:
    """Each subject thinly, and each group's mean in its 95% interval, at each level."""
    axis = study.axis or "level"
    for group, style in styles_of(study).items():
        values = study.values.loc[group]
        means = study.means[study.means["group"] == group]
        x, at = places_of(study, group, values.columns), places_of(study, group, means[axis])
        faint = _faintness(len(values))
        if _is_numeric(study):
            _thin_lines(plot, x, values.to_numpy(), style.color, faint)
            # Where few subjects are left, their interval would dwarf all that is compared.
            band = means[["ci_low", "ci_high"]].where(means["shared"] | (not study.shared))
            plot.fill_between(at, *band.T.to_numpy(), color=style.color, alpha=0.16, linewidth=0)
            plot.plot(at, means["mean"].where(means["shared"]), linewidth=1.8, **_marked(style))
            apart = ~means["shared"].to_numpy()
            plot.plot(at, means["mean"], ":", color=style.color, linewidth=1)
            plot.plot(at[apart], means["mean"][apart], linestyle="", mfc="none", **_marked(style))
        else:
            spread = _spread(len(values))[:, None] * 0.18 / len(study.groups)
            _dots(plot, (x + spread).ravel(), values.to_numpy().ravel(), style, faint)
            reach = means["ci_high"] - means["mean"]
            plot.errorbar(at, means["mean"], reach, linestyle="", capsize=2.5, **_marked(style))
    if not _is_numeric(study):
        levels = study.values.columns
        plot.set_xticks(
            range(len(levels)),
            [wrapped(str(n) * bool(study.axis), max(70 // len(levels), 6)) for n in levels],
        )
        plot.set_xlim(-0.5, len(levels) - 0.5)
    plot.set(
        xlabel=wrapped(title_of(study.axis or ""), 60), ylabel=wrapped(title_of(study.measure), 32)
    )
    plot.autoscale_view(scalex=_is_numeric(study))
    if study.values.min(axis=None) >= 0:
        plot.set_ylim(bottom=0)
    _mark_significant(plot, study)
    plot.spines[["top", "right"]].set_visible(False)


def plot_overall(plot: Axes, study: Comparison, letters: int) -> None:
    """A row for each group: a dot for each subject, and their mean in its 95% interval."""
    subjects, means = study.subjects.dropna(), study.overall_means.set_index("group")
    places = {}
    for y, (group, style) in enumerate(styles_of(study).items()):
        values = subjects[subjects["group"] == group].set_index("subject")[study.measure]
        places[group] = pd.DataFrame({"x": values, "y": y - 0.12 + 0.14 * _spread(len(values))})
        _dots(plot, values, places[group]["y"], style, _faintness(len(values)))
        if group in means.index:
            mean, high = means.loc[group, ["mean", "ci_high"]]
            plot.errorbar(mean, y + 0.2, xerr=high - mean, capsize=2.5, **_marked(style))
    for above, below in zip(study.groups, study.groups[1:], strict=False):
        if study.pairs[above, below]:
            ends = list(np.stack(places[above].align(places[below], "inner", axis=0), 1))
            plot.add_collection(LineCollection(ends, colors="0.7", lw=0.4, zorder=1))
    plot.set_yticks(range(len(study.groups)), [wrapped(g, letters) for g in study.groups])
    span = f", {study.span}" if has_course(study) and study.span else ""
    plot.set(
        ylim=(len(study.groups) - 0.45, -0.55), xlabel=wrapped(title_of(study.measure) + span, 45)
    )
    plot.tick_params(axis="y", length=0)
    plot.locator_params(axis="x", nbins=5)
    plot.spines[["top", "right", "left"]].set_visible(False)


def plot_sizes(plot: Axes, study: Comparison, sizes: Mapping[tuple[str, str], np.ndarray]) -> None:
    """Each subject's distribution, from its objects' sizes, and each group's mean of those."""
    largest = max(np.percentile(each, 99) for each in sizes.values())
    edges = np.linspace(0, 1.1 * largest, SIZE_BINS + 1)
    x = (edges[1:] + edges[:-1]) / 2
    for group, style in styles_of(study).items():
        own = [each for (of, _), each in sizes.items() if of == group]
        if own:
            shares = np.array([100 * np.histogram(each, edges)[0] / len(each) for each in own])
            means = statistics.group_means(shares)
            _thin_lines(plot, x, shares, style.color, 0.7 * _faintness(len(own)))
            plot.fill_between(
                x, means["ci_low"], means["ci_high"], color=style.color, alpha=0.16, lw=0
            )
            plot.plot(x, means["mean"], linewidth=1.8, markevery=3, **_marked(style))
    plot.set(xlim=(0, edges[-1]), ylim=(0, None), ylabel="Share of a subject's nuclei (%)")
    plot.spines[["top", "right"]].set_visible(False)


def legend_of(study: Comparison, letters: int, lines: int = 3) -> tuple[list[Line2D], list[str]]:
    """Each group's line, and its name with the number of its subjects."""
    styles = styles_of(study)
    keys = [Line2D([], [], linewidth=1.8, **_marked(style)) for style in styles.values()]
    return keys, [
        f"{wrapped(g, letters, lines)} (n\xa0=\xa0{len(study.members[g])})" for g in styles
    ]


def wrapped(text: str, letters: int, lines: int = 4) -> str:
    """On so many lines of so many letters. Dollars are no formula."""
    text = shortened(text, letters * lines - (lines - 1) * letters // 5)
    # textwrap would cut a name such as a file has in mid-word, and not after an underscore.
    pieces = re.findall(rf".{{1,{letters}}}(?:(?<=[ _/])|$)|.{{{letters}}}", text)
    return "\n".join(map(str.strip, pieces)).replace("$", r"\$")


def _is_numeric(study: Comparison) -> bool:
    return pd.api.types.is_numeric_dtype(study.values.columns) and has_course(study)


def _marked(style: Style) -> _Marks:
    return _Marks(color=style.color, marker=style.marker, markersize=4, zorder=3)


def _dots(plot: Axes, x: ArrayLike, y: ArrayLike, style: Style, faint: float) -> None:
    plot.plot(x, y, style.marker, color=style.color, markersize=3.2, alpha=faint + 0.1, mew=0)


def _faintness(subjects: int) -> float:
    return float(np.clip(1.2 / np.sqrt(max(subjects, 1)), 0.08, 0.5))


def _spread(count: int) -> np.ndarray:
    """From -1 to 1, evenly for any count, so that dots of one value do not hide one another."""
    return 2 * ((0.5 + np.arange(count) * 0.618) % 1) - 1


def _thin_lines(plot: Axes, x: np.ndarray, rows: np.ndarray, colour: str, alpha: float) -> None:
    """A missing value leaves a gap. One that lies between gaps is a dot."""
    lines = np.stack(np.broadcast_arrays(x, rows), axis=-1)
    plot.add_collection(LineCollection(list(lines), colors=colour, linewidths=0.6, alpha=alpha))
    known = np.pad(np.isfinite(rows), ((0, 0), (1, 1)))
    alone = known[:, 1:-1] & ~known[:, :-2] & ~known[:, 2:]
    plot.plot(*lines[alone].T, ".", color=colour, markersize=2, alpha=alpha)


def _mark_significant(plot: Axes, study: Comparison) -> None:
    """A row of stars above the curves for each group that differs from the reference."""
    table, styles = study.by_depth, styles_of(study)
    table = table[(table["reference"] == study.groups[0]) & (table["p"] < SIGNIFICANT)]
    low, high = plot.get_ylim()
    for row, (group, found) in enumerate(table.groupby("group", sort=False)):
        y = high + 0.045 * (high - low) * (row if _is_numeric(study) else 0)
        x = places_of(study, str(group), found[study.axis or "level"])
        plot.plot(
            x,
            np.full(len(x), y),
            ls="",
            marker=(6, 2, 0),
            ms=4.5,
            mew=0.8,
            c=styles[str(group)].color,
        )
        plot.set_ylim(low, y + 0.05 * (high - low))
