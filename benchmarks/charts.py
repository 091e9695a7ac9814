"""The suite's two pictures. Each takes worst-group accuracies by set, with their mean as the last entry."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sklearn.isotonic import isotonic_regression

Lines = Mapping[str, Sequence[float]]

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_BLUE, _ORANGE, _GREEN, _GREY = "#0072B2", "#E69F00", "#009E73", "#777777"
_LINES = (_BLUE, _ORANGE, _GREEN, "#CC79A7", "#56B4E9", "#D55E00", _GREY, "#8C6D31")
_AXIS = "Accuracy of the worst group, on test rows"


def draw_gains(lines: Lines, path: Path) -> None:
    """Per set, an arrow from ERM to the default, and under it a mark each for 64 answers and for the column."""
    *sets, mean = lines
    titles = [*sorted(sets, key=lambda title: lines[title][0]), mean]
    plain, fixed, answered, told = zip(*(lines[title] for title in titles), strict=True)
    canvas, axes = _canvas(8, 1.35 + 0.47 * len(titles))
    rows = np.arange(len(titles))
    axes.plot(plain, rows, "o", color=_GREY, markersize=7, label="plain classifier")
    axes.plot(fixed, rows, "o", color=_BLUE, markersize=9, label="hf_debias, from prompts")
    # The marks have a lane of their own, so that they never hide an arrow or a number.
    axes.plot(answered, rows + 0.33, "^", color=_ORANGE, markersize=7, label="with 64 answers")
    axes.plot(told, rows + 0.33, "D", color=_GREEN, markersize=6, fillstyle="none", label="with a group column")
    for row, (start, end) in enumerate(zip(plain, fixed, strict=True)):
        _draw_arrow(axes, row, start, end)
    axes.set_yticks(rows, titles)
    axes.get_yticklabels()[-1].set_fontweight("bold")
    axes.axhspan(rows[-1] - 0.4, rows[-1] + 0.6, color="#F0F0F0", zorder=0)
    axes.hlines(rows[1:] - 0.4, -7, 107, color="#E4E4E4", linewidth=0.8)
    axes.set(xlim=(-7, 107), ylim=(rows[-1] + 0.6, -0.4), xlabel=_AXIS)
    axes.xaxis.set_major_formatter(PercentFormatter())
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0)
    canvas.legend(loc="outside upper center", ncols=4, frameon=False, handletextpad=0.1, columnspacing=1.2)
    canvas.savefig(path, dpi=130)


def draw_answers(counts: Sequence[str], lines: Lines, path: Path) -> None:
    """Worst-group accuracy against the number of answers: a thin line per set, and a bold one for their mean."""
    ends = [line[-1] for line in lines.values()]
    heights = spread_out(ends, gap=0.05 * max(float(np.ptp(list(lines.values()))), 1))
    last, colours = len(counts) - 1, cycle(_LINES)
    canvas, axes = _canvas(7.5, 4.4)
    for (title, line), height in zip(lines.items(), heights, strict=True):
        is_mean = title == list(lines)[-1]
        colour = "black" if is_mean else next(colours)
        style: Any = {"linewidth": 3, "marker": "o", "zorder": 3} if is_mean else {"linewidth": 1.1}
        axes.plot(line, color=colour, clip_on=False, **style)
        axes.text(last + 0.12, height, title, color=colour, va="center", weight="bold" if is_mean else "normal")
        axes.update_datalim([(last, height)])
    axes.set_xticks(range(len(counts)), counts)
    axes.set(xlim=(-0.1, last), xlabel="Number of answers, beside the prompts", ylabel=_AXIS)
    axes.yaxis.set_major_formatter(PercentFormatter(decimals=0))
    axes.locator_params(axis="y", integer=True, steps=[1, 2, 5, 10])
    axes.grid(axis="y", color="#EEEEEE")
    canvas.savefig(path, dpi=130)


def spread_out(heights: Sequence[float], gap: float) -> list[float]:
    """The nearest heights that keep their order and lie at least `gap` apart."""
    order, steps = np.argsort(heights), gap * np.arange(len(heights))
    spread = isotonic_regression(np.asarray(heights)[order] - steps) + steps
    return [float(spread[rank]) for rank in np.argsort(order)]


def _draw_arrow(axes: Any, row: int, start: float, end: float) -> None:
    if abs(end - start) > 4:  # a shorter one would be all head
        arrow = {"arrowstyle": "-|>", "color": _BLUE, "linewidth": 2, "shrinkA": 4, "shrinkB": 5}
        axes.annotate("", (end, row), (start, row), arrowprops=arrow)
    forward = 1 if end >= start else -1
    for value, side, colour, weight in ((start, -forward, _GREY, "normal"), (end, forward, _BLUE, "bold")):
        place = {"textcoords": "offset points", "ha": "left" if side > 0 else "right", "va": "center_baseline"}
        axes.annotate(f"{value:.0f}", (value, row), (8 * side, 0), color=colour, weight=weight, **place)


def _canvas(width: float, height: float) -> tuple[Figure, Any]:
    canvas = Figure(figsize=(width, height), layout="constrained")
    axes = canvas.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return canvas, axes
