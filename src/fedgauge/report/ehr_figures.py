"""Figures of the ehr track."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fedgauge.estimators.risk.ofa import LEAST_R2, MOST_P, VARIANTS
from fedgauge.report import drawing, ehr_tables
from fedgauge.report.drawing import BLUE, GREEN, GREY, ORANGE, bar_panels, explain_emptiness, panels
from fedgauge.report.estimator_errors import errors, scored_rows
from fedgauge.report.run import Run

_MOST_SITES = 24  # in a bar chart
_MOST_COLUMNS = 20  # in the chart of feature importance


def figures(run: Run, estimates: pd.DataFrame) -> dict[str, Figure]:
    """Draw every figure of an ehr `run`, given `run.estimates()`. The keys name the files."""
    drawn = {"feature_importance": feature_importance(run), "sites": site_summary(run)}
    if run.study.is_private:
        return drawn
    if run.roster.outside:
        drawn["estimate_vs_truth"] = estimate_vs_truth(run, scored_rows(run, estimates))
        drawn |= {"ofa_line": ofa_line(run), "site_distances": site_distances(run)}
    return drawn | {"training_curves": drawing.training_curves(run)}


def estimate_vs_truth(run: Run, rows: pd.DataFrame) -> Figure:
    """Plot the estimated against the measured AUC in `rows`, with a panel for each estimator."""
    estimators = ["auto", "concordance", "source", "ofa", "site_mean"]
    title = "Estimated against measured AUC at outside sites"
    figure, axes = panels(run, title, 2, 3, 6, sharex=True, sharey=True)
    axes.pop().set_visible(False)
    summary = errors(rows)
    for panel, name in zip(axes, estimators, strict=True):
        attempted = rows[rows.estimator == name]
        points = attempted.dropna(subset=["estimate"])
        panel.set(title=name)
        panel.tick_params(labelbottom=True)
        if points.empty:
            why = attempted.note.iloc[0] if len(attempted) else "no outside site has enough labels"
            explain_emptiness(panel, why)
            continue
        panel.vlines(points.truth, points.low, points.high, color=BLUE, alpha=0.2)
        panel.scatter(points.truth, points.estimate, s=14, color=BLUE if name == "auto" else GREY)
        centre = points.truth.mean()
        panel.axline((centre, centre), slope=1, color="black", linewidth=0.8)
        heading = f"{name}: error {summary.mae[name]:.3f}"
        if name == "auto":
            heading += f", coverage {summary.coverage[name]:.0%}"
        panel.set_title(heading, fontsize="medium")
    figure.supxlabel("Measured AUC", fontsize="medium")
    figure.supylabel("Estimated AUC, with auto's 90% interval", fontsize="medium")
    return figure


def ofa_line(run: Run) -> Figure:
    """Plot the regression of AUC on X for each variant of OFA (the paper's Fig. 3)."""
    title = "OFA's line through the labelled outside sites"
    figure, axes = panels(run, title, 1, len(VARIANTS), 3.8, sharey=True)
    all_points = run.table("in_sample", ["estimator", "fitted_on", "x", "auc", "oss"])
    federation_auc = run.content("federated_training")["trained"]["federation_auc"]
    for panel, name, line in zip(axes, VARIANTS, run.rows("lines"), strict=True):
        panel.set(title=name, xlabel="X")
        if line["problem"]:
            explain_emptiness(panel, f"No line: {line['problem']}")
            continue
        points = all_points[all_points.estimator == name]
        fitted = points[points.fitted_on.eq(True)]
        held_out = points[points.fitted_on.eq(False)]
        panel.scatter(fitted.x, fitted.auc, s=18, color=BLUE, label="Fitted on")
        if len(held_out):
            panel.scatter(
                held_out.x, held_out.auc, s=30, marker="D", color=ORANGE, label="Held out"
            )
        x_range = np.array([points.x.min(), points.x.max()])
        panel.plot(x_range, line["slope"] * x_range + line["bias"], color="black")
        if federation_auc is not None:
            label = "Federation's AUC"
            panel.axhline(
                federation_auc, color="firebrick", linestyle="--", linewidth=1, label=label
            )
        heading = f"{name}: r² {line['r2']:.2f}, p {line['p']:.2g}, OSS {fitted.oss.mean():.2f}"
        if line["r2"] < LEAST_R2 or line["p"] > MOST_P:
            heading += "\nthe paper would discard this line"
        panel.set_title(heading, fontsize="medium")
        panel.ticklabel_format(axis="x", scilimits=(-2, 3))
        panel.legend(frameon=False)
    axes[0].set_ylabel("Measured AUC")
    return figure


def feature_importance(run: Run) -> Figure:
    """Plot the columns on which the global model relies most."""
    importance = run.table("importance", ["column", "splits", "gain"])
    top = importance.sort_values(["splits", "gain"], ascending=False).head(_MOST_COLUMNS)
    bars = {"Share of splits": top.splits, "Share of gain": top.gain}
    if run.study.ehr.model == "logistic":
        bars = {"Share of the variance of the log odds": top.gain}
    return bar_panels(run, "What the global model leans on", top.column, bars, BLUE)


def site_summary(run: Run) -> Figure:
    """Plot each site's size, prevalence and missing values (the paper's Fig. 2a)."""
    all_sites = ehr_tables.sites(run)
    sites = all_sites.head(_MOST_SITES)
    title = "Sites"
    if len(sites) < len(all_sites):
        title = f"The {len(sites)} largest of {len(all_sites)} sites"
    title += ": federation in blue, outside in green"
    bars = {
        "Patients": sites.n,
        "Share with the outcome": sites.prevalence,
        "Share of values missing": sites.missing,
    }
    if run.study.is_private:
        bars = {"Patients, with noise": sites.n, "Share with the outcome": sites.prevalence}
    colours = np.where(sites.role == "federation", BLUE, GREEN)
    return bar_panels(run, title, sites.site, bars, colours)


def site_distances(run: Run) -> Figure:
    """Plot OFA's three distances for each outside site.

    The paper's Fig. 2b and 2c show them in radar charts, which cannot hold many sites.
    """
    sites = ehr_tables.sites(run).dropna(subset=["d_feat"]).head(_MOST_SITES)
    title = "Distance from the federation, for the largest outside sites"
    labels = {"d_feat": "75th percentiles", "d_miss": "Missing shares", "d_ae": "Latent centroids"}
    bars = {}
    for factor, label in labels.items():
        largest = sites[factor].max() or 1
        bars[f"{label}\n(L1, over the largest)"] = sites[factor] / largest
    return bar_panels(run, title, sites.site, bars, GREEN)
