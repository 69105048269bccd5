"""Figures for print: as wide as a journal's two columns, with text that stays text."""

import functools
import io
import textwrap
import warnings
from collections.abc import Mapping
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.figure import Figure, FigureBase
from matplotlib.text import Text

from ..atomic import atomic
from ..errors import NucsegError
from ..measure.columns import title_of
from .comparison import Comparison
from .plots import (
    SIGNIFICANT,
    has_course,
    legend_of,
    plot_course,
    plot_overall,
    plot_sizes,
    wrapped,
)
from .wording import effect_text

FORMATS = ("pdf", "svg", "png")
INCHES, POINTS, DPI = 7.0, 8, 300
# Letters that a font lacks come from the next. The first are what journals ask for.
FONTS = (
    "Arial",
    "DejaVu Sans",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Arial Unicode MS",
    "Noto Sans CJK JP",
)
NAME_LETTERS = 26


def comparison_figure(study: Comparison) -> Figure:
    """The groups along depth above, and each subject's overall value below."""
    lines = max(wrapped(group, NAME_LETTERS).count("\n") + 1 for group in study.groups)
    below = 0.55 + len(study.groups) * max(0.42, 0.16 * lines)
    heights = [2.9 + _legend_inches(study)] * has_course(study) + [below] * bool(study.shared)
    caption = _caption(study)
    heights.append(0.1 + 0.125 * len(caption))
    figure = Figure((INCHES, sum(heights)), layout="constrained")
    places = figure.add_gridspec(len(heights), height_ratios=heights)
    parts = [figure.add_subfigure(places[i]) for i in range(len(heights))]
    if has_course(study):
        plot_course(parts[0].subplots(), study)
        _add_legend(parts[0], study)
    if study.shared:
        plot = parts[-2].subplots()
        plot_overall(plot, study, NAME_LETTERS)
        effects = plot.secondary_yaxis("right")
        effects.set_yticks(range(len(study.groups)), _effects(study))
        effects.tick_params(length=0)
        effects.spines[:].set_visible(False)
    parts[-1].text(0.01, 0.5, "\n".join(caption), va="center", color="0.25", gid="caption")
    return _lettered(figure)


def sizes_figure(study: Comparison, sizes: Mapping[tuple[str, str], np.ndarray], of: str) -> Figure:
    """`sizes` has, by group and subject, the values of the column `of`."""
    figure = Figure((INCHES, 2.9 + _legend_inches(study)), layout="constrained")
    plot_sizes(plot := figure.subplots(), study, sizes)
    plot.set_xlabel(f"Nuclear {title_of(of)[0].lower()}{title_of(of)[1:]}")
    _add_legend(figure, study)
    return _lettered(figure)


def save_figure(figure: Figure, path: Path) -> bytes:
    """In the format of the path's suffix. What was written is returned."""
    if (kind := path.suffix.lower()[1:]) not in FORMATS:
        raise NucsegError(f"A figure's name must end in .pdf, .svg or .png, unlike {path.name}.")
    with mpl.rc_context({"pdf.fonttype": 42, "svg.fonttype": "none"}), warnings.catch_warnings():
        # PDF and SVG keep such letters as text, and this computer has no font to do better with.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(stream := io.BytesIO(), format=kind, dpi=DPI)
    figure.set_layout_engine("none")  # It would take as long again for each further format.
    with atomic(path) as scratch:
        scratch.write_bytes(stream.getvalue())
    return stream.getvalue()


@functools.cache
def installed_fonts() -> list[str]:
    return [name for name in FONTS if name in font_manager.get_font_names()]


def _effects(study: Comparison) -> list[str]:
    """Beside each group, its number of subjects and how it compares with the reference."""
    counts = study.overall_means.set_index("group")["subjects"]
    texts = {group: f"n = {counts.get(group, 0)}" for group in study.groups}
    texts[study.groups[0]] += ", reference" * (len(study.groups) > 1)
    for row in study.overall[study.overall["reference"] == study.groups[0]].itertuples():
        texts[row.group] += f", {row.subjects} paired" * study.pairs[row.reference, row.group]
        texts[row.group] += "\n" + effect_text(
            study.kind, row.effect, row.ci_low, row.ci_high, row.p
        )
    return list(texts.values())


def _caption(study: Comparison) -> list[str]:
    """Its lines. A figure travels without its report, so the warnings go with it."""
    unit = "subjects" if study.named_subjects else f"{study.input_word}s, each taken for a subject"
    text = f"Means with 95% confidence intervals. Thin lines, dots and n are {unit}."
    if has_course(study) and not study.means["shared"].all():
        text += f" Only {study.span} counts overall." if study.shared else " Nothing is shared."
    if tests := study.overall.dropna(subset="p")["test"].unique().tolist():
        text += f" {' and '.join(tests).capitalize()}{' on logarithms' * (study.kind == 'ratio')}"
        text += f", Holm-corrected for {len(study.pairs)} pairs." if len(study.pairs) > 1 else "."
    if has_course(study) and (study.by_depth["p"] < SIGNIFICANT).any():
        text += f" Stars: p < {SIGNIFICANT} against the reference, Holm-corrected."
    paragraphs = [text, *(f"Warning: {warning}" for warning in study.warnings[:3])]
    return [
        line.replace("$", r"\$") for p in paragraphs for line in textwrap.wrap(p, 125, max_lines=3)
    ]


def _legend_shape(study: Comparison) -> tuple[int, int]:
    """Its columns, and its lines of text."""
    names = legend_of(study, 40)[1]
    widest = max(len(line) for name in names for line in name.split("\n"))
    columns = int(np.clip(100 // (widest + 8), 1, len(names)))
    rows = -(-len(names) // columns)
    return -(-len(names) // rows), rows * max(name.count("\n") + 1 for name in names)


def _legend_inches(study: Comparison) -> float:
    return 0.16 * _legend_shape(study)[1]


def _add_legend(figure: FigureBase, study: Comparison) -> None:
    columns = _legend_shape(study)[0]
    keys, names = legend_of(study, 40)
    figure.legend(
        keys, names, loc="outside upper center", frameon=False, fontsize=POINTS, ncols=columns
    )


def _lettered(figure: Figure) -> Figure:
    for text in figure.findobj(Text):
        text.set(fontsize=POINTS - (text.get_gid() == "caption"), fontfamily=installed_fonts())
    return figure
