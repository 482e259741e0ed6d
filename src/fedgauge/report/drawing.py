"""The colours, layouts and figures that both tracks use."""

import math
import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fedgauge.report.run import Run

BLUE = "#1f6fb2"
ORANGE = "#d9700b"
GREEN = "#2a8a5b"
GREY = "#777777"

# In inches. With this width, Matplotlib's default font is at least 10 pixels high on A4 paper.
WIDTH = 9

_MOST_SITES_IN_LEGEND = 10  # Matplotlib's default colours repeat after ten


def literal(text: str, most: int = 40) -> str:
    """Shorten a user's text to `most` characters, and escape it for use as a label.

    Matplotlib would otherwise typeset anything between dollar signs as mathematics.
    """
    shortened = text if len(text) <= most else text[: most - 1] + "…"
    return shortened.replace("\\", "∖").replace("$", r"\$")


def grid(n_panels: int, most_columns: int) -> tuple[int, int]:
    """Return the fewest rows, and then the fewest columns, that hold so many panels."""
    rows = math.ceil(n_panels / most_columns)
    return rows, math.ceil(n_panels / rows)


def panels(
    run: Run, title: str, rows: int, columns: int, height: float, **shared: bool
) -> tuple[Figure, list[Axes]]:
    """Create a titled figure with a grid of panels.

    Parameters
    ----------
    run : Run
        Its `label` is added to the title, so that simulated data are always called so.
    height : float
        In inches. Every figure has the same `WIDTH`.
    **shared
        `sharex` and `sharey`, as for `Figure.subplots`.

    Returns
    -------
    Figure, list of Axes
        The panels are listed row by row.
    """
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    figure.suptitle(title + run.label, fontweight="bold", wrap=True)
    axes = list(np.ravel(figure.subplots(rows, columns, **shared)))  # type: ignore[call-overload]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def explain_emptiness(axes: Axes, why: str) -> None:
    """Write the reason why a panel has no data in its centre."""
    text = textwrap.fill(why, width=28)
    axes.text(0.5, 0.5, text, ha="center", va="center", color=GREY, transform=axes.transAxes)


def bar_panels(
    run: Run, title: str, names: pd.Series, bars: dict[str, pd.Series], colour: Any
) -> Figure:
    """Draw horizontal bar charts side by side.

    Parameters
    ----------
    names : Series
        The bars' labels, from top to bottom.
    bars : dict of Series
        Each panel's values, by the label of its axis.
    colour : str or array of str
        One colour, or one for each bar.
    """
    figure, axes = panels(run, title, 1, len(bars), 1.6 + 0.22 * len(names), sharey=True)
    positions = -np.arange(len(names))
    tick_labels = [literal(name) for name in names]
    for panel, (label, values) in zip(axes, bars.items(), strict=True):
        panel.barh(positions, values, color=colour)
        panel.set(xlabel=label, yticks=positions, yticklabels=tick_labels)
    return figure


def training_curves(run: Run) -> Figure:
    """Plot each training metric against the round, with a line for each federation site."""
    curves = list(run.table("curves", ["curve", "site", "round", "value"]).groupby("curve"))
    figure, axes = panels(run, "Training at each federation site", 1, len(curves), 3.8)
    for panel, (metric, points) in zip(axes, curves, strict=True):
        for _, history in points.groupby("site"):
            panel.plot(history["round"], history.value, marker=".")
        panel.set(xlabel="Round", ylabel=str(metric).replace("_", " ").capitalize())
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))

    _, last_points = curves[-1]
    sites = [literal(str(site)) for site, _ in last_points.groupby("site")]
    if len(sites) <= _MOST_SITES_IN_LEGEND:
        axes[-1].legend(axes[-1].get_lines(), sites, frameon=False)
    return figure
