"""The plots of the HTML report, as SVG."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import ListedColormap, PowerNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mlcli.arrays import Floats, Ints
from mlcli.experiment.diagnostics import Importance, LearningCurve, Regions
from mlcli.experiment.metrics import threshold_counts
from mlcli.experiment.result import Search
from mlcli.report import wording

_INK, _ACCENT, _HIGHLIGHT = "#24303c", "#2166ac", "#d6604d"
_MOST_NAMED = 30
_STYLE: Any = {
    "svg.fonttype": "none",  # text stays text, so the browser's fonts draw any script
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9aa5b1",
    "legend.frameon": False,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), _INK),
}


@contextmanager
def styled() -> Iterator[None]:
    """Draw inside this."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support|constrained_layout")
        yield


def confusion(matrix: list[list[int]], labels: Sequence[str]) -> str:
    side = 3.4 if len(labels) <= 10 else 8
    axes = _axes("predicted", "true", size=(side + 1, side))
    texts = (
        [[str(n) if n or len(labels) <= 10 else "" for n in row] for row in matrix]
        if len(labels) <= 40
        else []
    )
    _heat_map(axes, np.array(matrix, float), labels, labels, texts, PowerNorm(0.6, vmin=0))
    return _svg(axes)


def threshold_curves(truth: Ints, scores: Floats, labels: Sequence[str]) -> tuple[str, str]:
    """ROC and precision-recall curves: of the second class, or of each class against the rest."""
    roc, recall = _axes("false positive rate", "true positive rate"), _axes("recall", "precision")
    roc.plot([0, 1], [0, 1], color="#9aa5b1", linestyle=":")
    present, colours = np.unique(truth), _colours(len(labels))
    drawn = present[1:] if len(labels) == 2 else present[:_MOST_NAMED]
    for label in drawn:
        hits, false_alarms = threshold_counts(truth == label, scores[:, label])
        style = {"color": colours[label], "linewidth": 1.6 if len(drawn) < 6 else 0.9}
        roc.plot(false_alarms / false_alarms[-1], hits / hits[-1], **style)
        precision = hits[1:] / (hits + false_alarms)[1:]
        recall.plot(hits / hits[-1], [precision[0], *precision], drawstyle="steps-pre", **style)
    for axes in (roc, recall):
        axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
        _legend(axes, drawn, labels)
    return _svg(roc), _svg(recall)


def search_scores(search: Search) -> str:
    candidates, score = search["candidates"], f"mean {search['score']}"
    varying = wording.varying([each["params"] for each in candidates])
    if not search["ranking"] and (grid := wording.as_grid(candidates)):
        (down, rows), (across, columns) = varying.items()
        axes = _axes(across, down, size=(4.6, max(3.4, 0.26 * len(rows))))
        means = np.array([[each["mean"] for each in row] for row in grid], float)
        marks = [["*" * (each["params"] == search["best"]) for each in row] for row in grid]
        texts = [
            ["failed" if np.isnan(mean) else f"{mean:.3f}{mark}" for mean, mark in zip(*row)]
            for row in zip(means, marks)
        ]
        names = (list(map(wording.setting, values)) for values in (rows, columns))
        _heat_map(axes, means, next(names), next(names), texts if means.size < 400 else [], PowerNorm(3))
        return _svg(axes)

    shown: Sequence[Any] = search["ranking"] or candidates
    if len(varying) > 1 and not search["ranking"]:
        shown = sorted(candidates, key=lambda each: -(each["mean"] or 0))[:_MOST_NAMED]
    means, deviations = (np.array([each[key] for each in shown], float) for key in ("mean", "std"))
    best = next(
        at for at, each in enumerate(shown) if each["params"] == search["best"] or at == len(shown) - 1
    )
    places = np.arange(len(shown))
    if len(varying) == 1 and not search["ranking"]:
        ((name, values),) = varying.items()
        axes, step = _axes(name, score), len(values) // 17 + 1
        axes.errorbar(places, means, deviations, color=_ACCENT, marker="o", markersize=4, ecolor="#b8c7d9")
        axes.plot(best, means[best], "o", color=_HIGHLIGHT, markersize=8, zorder=3)
        axes.set_xticks(places[::step], [_name(wording.setting(value)) for value in values[::step]])
    else:
        axes = _axes(score, "", size=(4.6, max(3.4, 0.22 * len(shown))))
        axes.errorbar(
            means, places, xerr=deviations, color=_ACCENT, marker="o", linestyle="", ecolor="#b8c7d9"
        )
        axes.plot(means[best], best, "o", color=_HIGHLIGHT, markersize=8, zorder=3)
        axes.set_yticks(
            places, [_name(each.get("name") or wording.only(each["params"], varying), 40) for each in shown]
        )
        axes.invert_yaxis()
    return _svg(axes)


def kernel_matrix(matrix: Floats) -> str:
    axes = _axes("training row", "training row")
    axes.figure.colorbar(axes.imshow(matrix, cmap="Blues", interpolation="none"))
    return _svg(axes)


def importance(found: Importance) -> str:
    order = np.argsort(found.means, kind="stable")[-15:]
    axes = _axes("accuracy lost when shuffled", "")
    axes.barh(
        range(len(order)), found.means[order], xerr=found.deviations[order], color=_ACCENT, ecolor="#9aa5b1"
    )
    axes.set_yticks(range(len(order)), [_name(found.names[at]) for at in order])
    axes.axvline(0, color="#9aa5b1", linewidth=0.8)
    return _svg(axes)


def learning_curve(curve: LearningCurve) -> str:
    axes = _axes("training rows", "accuracy")
    axes.plot(
        curve.sizes, curve.on_training, "o-", color=_HIGHLIGHT, markersize=4, label="on its training rows"
    )
    axes.plot(curve.sizes, curve.on_test, "o-", color=_ACCENT, markersize=4, label="on test rows")
    axes.legend()
    return _svg(axes)


def regions(found: Regions, labels: Sequence[str]) -> str:
    across, up = (_name(name, 40) for name in found.axis_names)
    axes, colours = _axes(across, up, size=(8, 5)), _colours(len(labels))
    extent = (found.xs[0], found.xs[-1], found.ys[0], found.ys[-1])
    pale = ListedColormap(0.25 * colours + 0.75)
    axes.imshow(
        found.answers,
        pale,
        vmin=-0.5,
        vmax=len(labels) - 0.5,
        extent=extent,
        origin="lower",
        aspect="auto",
        interpolation="none",
    )
    axes.scatter(*found.points.T, c=colours[found.classes], s=14, linewidths=0)
    axes.scatter(*found.points[found.is_support].T, s=34, facecolors="none", edgecolors=_INK, linewidths=0.5)
    axes.set(xlim=extent[:2], ylim=extent[2:])
    _legend(axes, np.unique(found.classes), labels)
    return _svg(axes)


def _axes(x_label: str, y_label: str, size: tuple[float, float] = (4.6, 3.4)) -> Any:
    return Figure(figsize=size, layout="constrained").add_subplot(xlabel=x_label, ylabel=y_label)


def _heat_map(
    axes: Any, values: Floats, rows: Sequence[str], columns: Sequence[str], texts: list[list[str]], norm: Any
) -> None:
    image = axes.imshow(values, cmap="Blues", norm=norm, aspect="auto", interpolation="none")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    if max(len(rows), len(columns)) <= 60:
        is_crowded = sum(map(len, columns)) > 11 * axes.figure.get_figwidth()
        axes.set_xticks(range(len(columns)), map(_name, columns), rotation=90 if is_crowded else 0)
        axes.set_yticks(range(len(rows)), map(_name, rows))
    is_dark = np.ma.filled(image.norm(np.ma.masked_invalid(values)) > 0.6, False)
    for row, line in enumerate(texts):
        for column, text in enumerate(line):
            if text:
                colour = "white" if is_dark[row, column] else _INK
                axes.text(
                    column,
                    row,
                    text,
                    ha="center",
                    va="center",
                    color=colour,
                    size=8 if len(line) > 5 else 10,
                    in_layout=False,
                )


def _legend(axes: Any, drawn: Ints, labels: Sequence[str]) -> None:
    colours, named = _colours(len(labels)), drawn[:_MOST_NAMED]
    handles = [Line2D([], [], color=colours[label], marker="s", linestyle="") for label in named]
    place = {
        "loc": "upper left",
        "bbox_to_anchor": (1, 1),
        "ncols": 1 + (len(named) > 15),
        "columnspacing": 0.4,
    }
    # The space keeps Matplotlib from hiding a label that starts with an underscore.
    axes.legend(
        handles, [" " + _name(labels[label], 14) for label in named], handletextpad=0, fontsize=8, **place
    )


def _colours(n_classes: int) -> Floats:
    if n_classes <= 10:
        return matplotlib.colormaps["tab10"](np.arange(n_classes))
    return matplotlib.colormaps["turbo"]((np.arange(n_classes) * 0.618 % 1) * 0.94 + 0.03)


def _name(text: str, longest: int = 22) -> str:
    shown = wording.printable(text)
    return shown if len(shown) <= longest else shown[: longest - 1] + "…"


def _svg(axes: Any) -> str:
    buffer = io.StringIO()
    axes.figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return buffer.getvalue()[buffer.getvalue().index("<svg") :]
