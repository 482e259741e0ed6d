"""What the figures share."""

import textwrap

import numpy as np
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
    axes.text(
        0.5,
        0.5,
        textwrap.fill(why, 34),
        ha="center",
        va="center",
        color=GREY,
        transform=axes.transAxes,
    )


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
