"""Figures of the images track."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from fedgauge.estimators.classifier.fedagree import STRATEGIES, choose_pool
from fedgauge.estimators.classifier.published import agreements_at
from fedgauge.estimators.classifier.source import Reference
from fedgauge.estimators.regression import probit
from fedgauge.estimators.results import GLOBAL
from fedgauge.federation.images.training import Trained
from fedgauge.report import classes, drawing
from fedgauge.report.drawing import BLUE, GREEN, GREY, ORANGE, explain_emptiness, literal, panels
from fedgauge.report.estimator_errors import scored_rows
from fedgauge.report.run import Run
from fedgauge.store.files import safe_name

_MOST_SITES = 6  # only the largest outside sites are drawn
_MOST_POINTS = 3000  # in a scatter plot
_ROW_OFFSET = 0.14  # separates the clients' markers from the global model's, within a row

# The ticks of a probit axis, most wanted first.
_PERCENT_TICKS = [50, 90, 99, 99.9, 10, 1, 70, 30, 80, 95, 20, 5, 60, 40, 98, 85, 99.5, 97]


def figures(run: Run, estimates: pd.DataFrame) -> dict[str, Figure]:
    """Draw every figure of an images `run`, given `run.estimates()`. The keys name the files."""
    rows = scored_rows(run, estimates)
    answered = run.content("agreement_estimation")["agreement"]
    largest_first = sorted(answered, key=lambda site: -(run.roster.sites[site].n or 0))
    sites = largest_first[:_MOST_SITES]
    drawn = {
        "estimate_vs_truth": estimate_vs_truth(run, rows, sites),
        "training_curves": drawing.training_curves(run),
        **classes.figures(run),
    }
    for site in sites:
        drawn[f"agreement_{safe_name(site)}"] = agreement_lines(run, rows[rows.site == site], site)
    return drawn


def estimate_vs_truth(run: Run, rows: pd.DataFrame, sites: list[str]) -> Figure:
    """Plot the estimated and the measured accuracies in `rows`, with a panel for each site."""
    title = "Estimated accuracy at outside sites"
    n_panels = max(len(sites), 1)
    n_rows, n_columns = drawing.grid(n_panels, most_columns=3)
    figure, axes = panels(run, title, n_rows, n_columns, 1.6 + 4.4 * n_rows, sharey=True)
    for spare in axes[n_panels:]:
        spare.set_visible(False)
    estimators = list(rows.estimator.unique())
    if not sites:
        explain_emptiness(axes[0], "there is no outside site")
    for panel, site in zip(axes, sites, strict=False):
        at_site = rows[rows.site == site]
        clients = at_site[at_site.model != GLOBAL]
        global_model = at_site[at_site.model == GLOBAL]
        if clients.truth.notna().any():
            lowest, highest = clients.truth.min(), clients.truth.max()
            panel.axvspan(lowest, highest, color=GREY, alpha=0.18, label="Truth, clients")
            truth = global_model.truth.mean()
            panel.axvline(truth, color="black", linewidth=1.2, label="Truth, global")

        y = clients.estimator.map(estimators.index) + _ROW_OFFSET
        panel.scatter(clients.estimate, y, s=14, color=GREY, label="Estimate, clients")
        y = global_model.estimator.map(estimators.index) - _ROW_OFFSET
        panel.hlines(
            y, global_model.low, global_model.high, color=BLUE, linewidth=2, label="90% interval"
        )
        panel.scatter(
            global_model.estimate, y, s=34, marker="D", color=BLUE, label="Estimate, global"
        )

        panel.set(title=literal(site, 22), xlabel="Accuracy")
        panel.set(yticks=range(len(estimators)), yticklabels=estimators)
        panel.set_ylim(len(estimators) - 0.5, -0.7)  # the first estimator is on top
        panel.grid(axis="y", alpha=0.25)
    return _with_legend(figure, axes[0])


def agreement_lines(run: Run, rows: pd.DataFrame, site: str) -> Figure:
    """Plot each strategy's pairs and line at one site, for the first client (FedAgree, Fig. 1).

    `rows` holds the estimates of accuracy at that site.
    """
    training = run.content("federated_training")
    reference = Reference(**training["references"][0])
    lineage = Trained(**training["trained"]).lineage
    n_cases = int(rows.n.iloc[0])
    ood_agreement = np.array(run.content("agreement_estimation")["agreement"][site])
    agreements = agreements_at(reference, ood_agreement, n_cases)
    z_accuracy = agreements.z_accuracy[reference.index]
    lines = {
        row["estimator"]: row
        for row in run.rows("lines")
        if row["site"] == site and row["model"] == reference.model
    }
    results = rows[rows.model == reference.model].set_index("estimator")

    title = f"Agreement on the line at {literal(site)}, for client {reference.model}"
    figure, axes = panels(run, title, 2, 3, 6.6, sharex=True, sharey=True)
    for panel, name in zip(axes, STRATEGIES, strict=True):
        line = lines.get(name, {"problem": "no client"})
        panel.set_title(name)
        if line["problem"]:
            explain_emptiness(panel, f"No line: {line['problem']}")
            continue
        pairs = choose_pool(name, lineage, reference.index, agreements).pairs
        x = agreements.z_id[pairs]
        y = agreements.z_ood[pairs]
        stride = len(x) // _MOST_POINTS + 1
        panel.scatter(
            x[::stride], y[::stride], s=9, c=BLUE, alpha=0.4, lw=0, label="Pair of checkpoints"
        )
        panel.axline((x.mean(), y.mean()), slope=line["slope"], color="black", linewidth=1)
        accuracies = [
            ("Truth", results.truth[name], "o", "black"),
            ("Estimate", results.estimate[name], "X", ORANGE),
            ("atc", results.estimate["atc"], "^", GREEN),
            ("ac", results.estimate["ac"], "s", GREY),
        ]
        for label, accuracy, marker, colour in accuracies:
            z = probit(accuracy, n_cases)
            panel.scatter(
                z_accuracy, z, s=60, marker=marker, color=colour, edgecolors="white", label=label
            )
        panel.set_title(f"{name}: {line['points']} pairs, R² {line['r2']:.2f}", fontsize="medium")
    _percent_ticks(axes[-1])
    axes[4].set_xlabel("Agreement or accuracy on validation cases (%, probit scale)")
    figure.supylabel("The same at the outside site (%, probit scale)", fontsize="medium")
    return _with_legend(figure, axes[-1])


def _with_legend(figure: Figure, panel: Axes) -> Figure:
    handles, labels = panel.get_legend_handles_labels()
    if handles:
        figure.legend(handles, labels, loc="outside lower center", ncols=5, frameon=False)
    return figure


def _percent_ticks(panel: Axes) -> None:
    """Label both probit axes in percent, skipping any tick that would crowd an earlier one."""
    for axis, (low, high) in ((panel.xaxis, panel.get_xlim()), (panel.yaxis, panel.get_ylim())):
        least_gap = (high - low) / 9
        ticks: dict[float, str] = {}
        for percent in _PERCENT_TICKS:
            position = special.ndtri(percent / 100)
            has_room = all(abs(position - other) > least_gap for other in ticks)
            if low <= position <= high and has_room:
                ticks[position] = f"{percent:g}"
        axis.set_ticks(list(ticks), list(ticks.values()))
