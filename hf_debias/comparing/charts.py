"""The pictures of a comparison."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from hf_debias.comparing.results import MethodResult
from hf_debias.comparing.trials import Trials
from hf_debias.errors import warn
from hf_debias.terminal import one_line

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442"]
_GREY = "#999999"
_SUPERVISION = {
    "no group labels": (_COLOURS[0], "o"),
    "validation groups": (_COLOURS[1], "s"),
    "training groups": (_COLOURS[2], "^"),
}
_STYLE: Any = {"text.parse_math": False, "text.usetex": False, "axes.spines.top": False, "axes.spines.right": False}
_MAPPED_ROWS = 1000
_MAPPED_WIDTH = 50


@contextmanager
def figure(path: Path, width: float, height: float) -> Iterator[Figure]:
    """A figure that is saved at the end. Users' names are drawn as they are, never as TeX."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        canvas = Figure(figsize=(width, height), layout="constrained")
        yield canvas
        canvas.savefig(path, dpi=130)
    if any("missing from font" in str(each.message) for each in caught):
        warn(f"The font lacks some letters of the names in {path.name}. Set font.family in your matplotlibrc.")


def draw_accuracy(results: Sequence[MethodResult], path: Path) -> None:
    """Mean against worst-group accuracy."""
    with figure(path, 7.5, 5) as canvas:
        plot_accuracy(canvas.subplots(), results)
        add_supervision_legend(canvas)


def plot_accuracy(axes: Any, results: Sequence[MethodResult]) -> None:
    """One point per method, with its spread. Names stand in a column at the side, since the points crowd."""
    ranked = sorted(results, key=lambda result: result.worst_group_accuracy)
    for rank, result in enumerate(ranked):
        kind = _supervision(result.group_labels)
        colour, marker = _SUPERVISION[kind]
        point = 100 * result.accuracy, 100 * result.worst_group_accuracy
        axes.errorbar(*point, 100 * np.nan_to_num(result.spread), fmt=marker, color=colour, elinewidth=1, label=kind)
        axes.annotate(
            one_line(result.method, 40),
            point,
            (1.04, (rank + 0.5) / len(ranked)),
            textcoords="axes fraction",
            va="center",
            fontsize=9,
            arrowprops={"arrowstyle": "-", "color": colour, "alpha": 0.35, "linewidth": 0.7, "relpos": (0, 0.5)},
        )
    axes.set(xlabel="Mean accuracy (%)", ylabel="Worst-group accuracy (%)")


def add_supervision_legend(canvas: Figure) -> None:
    """Say above the plots what the markers mean."""
    handles = {bars.get_label(): bars[0] for axes in canvas.axes for bars in axes.containers}
    kinds = [kind for kind in _SUPERVISION if kind in handles]
    canvas.legend([handles[kind] for kind in kinds], kinds, loc="outside upper center", ncols=3, frameon=False)


def draw_embeddings(trials: Trials, path: Path) -> None:
    """PRIFT's Fig. 3: a t-SNE map of each view, coloured once by label and once by confounder."""
    rows = np.random.default_rng(0).permutation(len(trials.references))[:_MAPPED_ROWS]
    colourings = [
        ("label", [trials.references[row] for row in rows]),
        (", ".join(trials.groups), [", ".join(values[row] for values in trials.groups.values()) for row in rows]),
    ]
    with figure(path, 4 * len(trials.embeddings) + 2, 7.5) as canvas:
        grid = canvas.subplots(2, len(trials.embeddings), squeeze=False)
        for column, (title, embeddings) in zip(grid.T, trials.embeddings.items(), strict=True):
            points = _map(embeddings[rows])
            column[0].set_title(one_line(title, 60), fontsize=10)
            for axes, (name, values) in zip(column, colourings, strict=True):
                _scatter(axes, points, values, name if axes in grid[:, -1] else None)


def _supervision(group_labels: str) -> str:
    kinds = list(_SUPERVISION)
    return kinds[0 if group_labels.startswith("none") else 1 if group_labels.startswith(("val", "eval")) else 2]


def _map(embeddings: np.ndarray) -> np.ndarray:
    if min(embeddings.shape) <= 2 or not np.ptp(embeddings, axis=0).any():  # nothing for t-SNE to arrange
        return np.pad(embeddings, ((0, 0), (0, 1)))[:, :2]
    reduced = PCA(min(_MAPPED_WIDTH, *embeddings.shape), random_state=0).fit_transform(embeddings)
    return TSNE(perplexity=min(30, len(reduced) / 3), max_iter=500, random_state=0).fit_transform(reduced)


def _scatter(axes: Any, points: np.ndarray, values: list[str], legend_title: str | None) -> None:
    commonest = sorted(value for value, _ in Counter(values).most_common(len(_COLOURS)))
    colour_of = dict(zip(commonest, _COLOURS, strict=False))
    axes.scatter(*points.T, c=[colour_of.get(value, _GREY) for value in values], s=9, alpha=0.75, linewidths=0)
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color="#dddddd")
    if legend_title is not None:
        entries = [*colour_of.items(), *[("(others)", _GREY)] * (len(set(values)) > len(colour_of))]
        axes.legend(
            [axes.scatter([], [], color=colour) for _, colour in entries],
            [one_line(value, 36) for value, _ in entries],
            title=one_line(legend_title, 36),
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            frameon=False,
        )
