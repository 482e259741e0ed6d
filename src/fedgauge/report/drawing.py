"""What the figures share."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fedgauge.report.run import Run

BLUE, ORANGE, GREEN, GREY = "#1f6fb2", "#d9700b", "#2a8a5b", "#777777"


def literal(text: str, most: int = 40) -> str:
    """Users' text, which Matplotlib would otherwise read as mathematics between dollar signs."""
    short = text if len(text) <= most else text[: most - 1] + "…"
    return short.replace("\\", "∖").replace("$", r"\$")


def panels(
    run: Run, title: str, rows: int, columns: int, size: tuple[float, float], **shared: bool
) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle(title + run.label, fontweight="bold")
    axes = list(np.ravel(figure.subplots(rows, columns, **shared)))  # type: ignore[call-overload]
    for one in axes:
        one.spines[["top", "right"]].set_visible(False)
    return figure, axes


def explain_emptiness(axes: Axes, why: str) -> None:
    text = textwrap.fill(why, 34)
    axes.text(0.5, 0.5, text, ha="center", va="center", color=GREY, transform=axes.transAxes)


def bar_panels(
    run: Run, title: str, names: pd.Series, bars: dict[str, pd.Series], colour: Any
) -> Figure:
    """A panel for each of `bars`, with a horizontal bar for each name, the first on top."""
    size = (4 * max(len(bars), 2.5), 1.6 + 0.25 * len(names))
    figure, axes = panels(run, title, 1, len(bars), size, sharey=True)
    for one, (label, values) in zip(axes, bars.items(), strict=True):
        one.barh(-np.arange(len(names)), values, color=colour)
        one.set(xlabel=label, yticks=-np.arange(len(names)), yticklabels=list(map(literal, names)))
    return figure


def training_curves(run: Run) -> Figure:
    curves = list(run.table("curves", ["curve", "site", "round", "value"]).groupby("curve"))
    figure, axes = panels(
        run, "Training at each federation site", 1, len(curves), (5.5 * len(curves), 4)
    )
    for one, (name, points) in zip(axes, curves, strict=True):
        sites = list(points.groupby("site"))
        lines = [one.plot(own["round"], own.value, marker=".")[0] for _, own in sites]
        one.set(xlabel="Round", ylabel=str(name).replace("_", " ").capitalize())
        one.xaxis.set_major_locator(MaxNLocator(integer=True))
    if len(sites) <= 10:
        axes[-1].legend(
            lines, [literal(str(site)) for site, _ in sites], frameon=False, fontsize="small"
        )
    return figure
