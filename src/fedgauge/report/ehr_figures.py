"""Figures of the ehr track."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fedgauge.estimators.risk.ofa import LEAST_R2, MOST_P, VARIANTS
from fedgauge.report import drawing, ehr_tables
from fedgauge.report.drawing import BLUE, GREEN, GREY, ORANGE, bar_panels, explain_emptiness, panels
from fedgauge.report.estimator_errors import errors, scored_rows
from fedgauge.report.run import Run

_MOST_SITES = 24


def figures(run: Run, estimates: pd.DataFrame) -> dict[str, Figure]:
    return {
        "estimate_vs_truth": estimate_vs_truth(run, scored_rows(run, estimates)),
        "ofa_line": ofa_line(run),
        "feature_importance": feature_importance(run),
        "sites": site_summary(run),
        "site_distances": site_distances(run),
        "training_curves": drawing.training_curves(run),
    }


def estimate_vs_truth(run: Run, rows: pd.DataFrame) -> Figure:
    names = ["auto", "ofa", "site_mean", "source"]
    title = "Estimated against measured AUC at outside sites"
    figure, axes = panels(run, title, 1, 4, (13, 4), sharex=True, sharey=True)
    scores = errors(rows)
    for one, name in zip(axes, names, strict=True):
        own = rows[rows.estimator == name].dropna(subset=["estimate"])
        one.set(title=name, xlabel="Measured AUC")
        if own.empty:
            notes = rows.note[rows.estimator == name]
            explain_emptiness(
                one, notes.iloc[0] if len(notes) else "no outside site has enough labels"
            )
            continue
        one.vlines(own.truth, own.low, own.high, color=BLUE, alpha=0.2)
        one.scatter(own.truth, own.estimate, s=14, color=BLUE if name == "auto" else GREY)
        one.axline((own.truth.mean(),) * 2, slope=1, color="black", linewidth=0.8)
        covered = f", coverage {scores.coverage[name]:.0%}" if name == "auto" else ""
        one.set_title(
            f"{name}: MAE {100 * scores.mae[name]:.1f} points{covered}", fontsize="medium"
        )
    axes[0].set_ylabel("Estimated AUC, with auto's 90% interval")
    return figure


def ofa_line(run: Run) -> Figure:
    """The paper's Fig. 3, for each variant."""
    figure, axes = panels(
        run, "OFA's line through the labelled outside sites", 1, 3, (13, 4.4), sharey=True
    )
    points = run.table("in_sample", ["estimator", "fitted_on", "x", "auc", "oss"])
    federation = run.content("federated_training")["trained"]["federation_auc"]
    for one, name, line in zip(axes, VARIANTS, run.rows("lines"), strict=True):
        own = points[points.estimator == name]
        fitted, held = own[own.fitted_on.eq(True)], own[own.fitted_on.eq(False)]
        one.set(title=name, xlabel="X")
        if line["problem"]:
            explain_emptiness(one, f"No line: {line['problem']}")
            continue
        one.scatter(fitted.x, fitted.auc, s=18, color=BLUE, label="Fitted on")
        if len(held):
            one.scatter(held.x, held.auc, s=30, marker="D", color=ORANGE, label="Held out")
        span = np.array([own.x.min(), own.x.max()])
        one.plot(span, line["slope"] * span + line["bias"], color="black")
        if federation is not None:
            one.axhline(
                federation, color="firebrick", linestyle="--", linewidth=1, label="Federation's AUC"
            )
        weak = "\nthe paper would discard this line" * (line["r2"] < LEAST_R2 or line["p"] > MOST_P)
        one.set_title(
            f"{name}: r² {line['r2']:.2f}, p {line['p']:.2g}, OSS {fitted.oss.mean():.2f}{weak}",
            fontsize="medium",
        )
        one.ticklabel_format(axis="x", scilimits=(-2, 3))
        one.legend(frameon=False, fontsize="small")
    axes[0].set_ylabel("Measured AUC")
    return figure


def feature_importance(run: Run) -> Figure:
    top = run.table("importance", ["column", "splits", "gain"]).nlargest(20, "splits")
    bars = {"Share of splits": top.splits, "Share of gain": top.gain}
    return bar_panels(run, "What the global model leans on", top.column, bars, BLUE)


def site_summary(run: Run) -> Figure:
    """The paper's Fig. 2a."""
    everyone = ehr_tables.sites(run)
    sites, title = everyone.head(_MOST_SITES), "Sites"
    if len(sites) < len(everyone):
        title = f"The {len(sites)} largest of {len(everyone)} sites"
    bars = {"Patients": sites.n, "Share with the outcome": sites.prevalence}
    bars["Share of values missing"] = sites.missing
    title += ": federation in blue, outside in green"
    return bar_panels(
        run, title, sites.site, bars, np.where(sites.role == "federation", BLUE, GREEN)
    )


def site_distances(run: Run) -> Figure:
    """The paper's Fig. 2b and 2c, as bars: its radar charts cannot hold many sites."""
    sites = ehr_tables.sites(run).dropna(subset=["d_feat"]).head(_MOST_SITES)
    title = "Distance from the federation, for the largest outside sites"
    labels = {"d_feat": "75th percentiles", "d_miss": "Missing shares", "d_ae": "Latent centroids"}
    bars = {f"{labels[c]} (L1, over the largest)": sites[c] / (sites[c].max() or 1) for c in labels}
    return bar_panels(run, title, sites.site, bars, GREEN)
