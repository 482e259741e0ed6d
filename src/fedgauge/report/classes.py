"""The global model class by class: confusion matrices, recall and precision."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fedgauge.metrics.confusion import Confusion
from fedgauge.report.drawing import BLUE, GREY, ORANGE, WIDTH, grid, literal, panels
from fedgauge.report.run import Run

_MOST_SITES = 8
_MOST_CLASSES = 20


def _by_site(run: Run) -> tuple[list[str], dict[str, Confusion]]:
    """The class names; and the sites, outside ones first."""
    stored = run.content("federated_training")["confusion"]
    sites = [site for site in (*run.roster.outside, *run.roster.federation) if site in stored]
    return run.content("data_prep")["schema"]["class_names"], {
        s: Confusion(**stored[s]) for s in sites
    }


def _rows(run: Run, site: str) -> str:
    return "test" if site in run.roster.federation else "outside"


def tables(run: Run) -> dict[str, pd.DataFrame]:
    """An empty figure was withheld under `min_cell`."""
    names, sites = _by_site(run)
    cells = [
        (site, _rows(run, site), names[true], names[predicted], confusion.counts[true, predicted])
        for site, confusion in sites.items()
        for true, predicted in np.argwhere(np.isfinite(confusion.counts))
    ]
    classes = [
        (site, _rows(run, site), *figures)
        for site, confusion in sites.items()
        for figures in zip(
            names, confusion.cases, confusion.recall, confusion.precision, strict=True
        )
    ]
    matrix = pd.DataFrame(cells, columns=["site", "rows", "class", "predicted", "cases"])
    by_class = pd.DataFrame(
        classes, columns=["site", "rows", "class", "cases", "recall", "precision"]
    )
    found = {"confusion_matrix": matrix, "class_performance": by_class}
    return {name: table.astype({"cases": "Int64"}) for name, table in found.items()}


def figures(run: Run) -> dict[str, Figure]:
    names, sites = _by_site(run)
    sites = {
        site: confusion for site, confusion in sites.items() if np.isfinite(confusion.cases).any()
    }
    if not sites or len(names) > _MOST_CLASSES:
        return {}
    shown, labels = list(sites.items())[:_MOST_SITES], [literal(name, 16) for name in names]
    side = max(1 + 0.35 * len(names), 3)  # in inches, with room for a number in each cell
    rows, columns = grid(len(shown), most_columns=int(WIDTH / side))
    drawn = {}
    for name, title, draw in (
        ("confusion_matrix", "The global model's confusion matrix", _matrix),
        ("class_performance", "The global model's recall (blue) and precision (orange)", _bars),
    ):
        drawn[name], axes = panels(run, title, rows, columns, 0.9 * side * rows + 0.8)
        for one, (site, confusion) in zip(axes, shown, strict=False):
            one.set_title(f"{literal(site, 22)} ({_rows(run, site)})", fontsize="medium")
            one.set_yticks(range(len(names)), labels)
            draw(one, confusion, labels)
            one.set_ylim(len(names) - 0.5, -0.5)
        for one in axes[len(shown) :]:
            one.set_visible(False)
        footnote = (
            f"· is withheld: it is of under {run.study.min_cell} images, or reveals such a cell"
        )
        drawn[name].supxlabel(footnote, fontsize="medium", color=GREY)
    return drawn


def _matrix(axes: Axes, confusion: Confusion, labels: list[str]) -> None:
    shares = confusion.counts / confusion.cases.clip(1)[:, None]
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (true, predicted), count in np.ndenumerate(confusion.counts):
        colour = "white" if shares[true, predicted] > 0.6 else "black"
        text = "·" if np.isnan(count) else f"{count:.0f}"
        axes.text(predicted, true, text, ha="center", va="center", color=colour)
    axes.set_xticks(
        range(len(labels)), labels, rotation=90 * (len(labels) * max(map(len, labels)) > 24)
    )
    axes.set(xlabel="Predicted", ylabel="True class")


def _bars(axes: Axes, confusion: Confusion, labels: list[str]) -> None:
    for values, offset, colour in (
        (confusion.recall, -0.24, BLUE),
        (confusion.precision, 0.24, ORANGE),
    ):
        bars = axes.barh(np.arange(len(labels)) + offset, np.nan_to_num(values), 0.44, color=colour)
        axes.bar_label(bars, ["·" if np.isnan(v) else f"{v:.0%}" for v in values], padding=2)
    axes.set(xlim=(0, 1.2), xticks=[0, 0.5, 1], xticklabels=["0", "50%", "100%"])
