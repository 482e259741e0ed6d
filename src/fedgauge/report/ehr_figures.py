"""Figures of the ehr track."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fedgauge.estimators.risk.ofa import LEAST_R2, MOST_P, VARIANTS
from fedgauge.report import ehr_tables
from fedgauge.report.drawing import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    explain_emptiness,
    literal,
    panels,
    training_curves,
)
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
        "training_curves": training_curves(run),
    }


def estimate_vs_truth(run: Run, rows: pd.DataFrame) -> Figure:
    names = ["auto", "ofa", "site_mean", "source"]
    figure, axes = panels(
        run,
        "Estimated against measured AUC at outside sites",
        1,
        4,
        (13, 4),
        sharex=True,
        sharey=True,
    )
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
    top = run.table("importance", ["column", "splits", "gain"]).nlargest(20, "splits")[::-1]
    figure, axes = panels(
        run, "What the global model leans on", 1, 2, (10, 1.4 + 0.25 * len(top)), sharey=True
    )
    for one, measure in zip(axes, ("splits", "gain"), strict=True):
        one.barh(
            range(len(top)),
            top[measure],
            color=BLUE,
            tick_label=[literal(name) for name in top.column],
        )
        one.set_xlabel(f"Share of {measure}")
    return figure


def site_summary(run: Run) -> Figure:
    """The paper's Fig. 2a."""
    everyone = ehr_tables.sites(run)
    sites = everyone.head(_MOST_SITES)[::-1]
    title = (
        "Sites"
        if len(sites) == len(everyone)
        else f"The {len(sites)} largest of {len(everyone)} sites"
    )
    figure, axes = panels(
        run,
        f"{title}: federation in blue, outside in green",
        1,
        3,
        (12, 1.4 + 0.25 * len(sites)),
        sharey=True,
    )
    colours = np.where(sites.role == "federation", BLUE, GREEN)
    labels = {
        "n": "Patients",
        "prevalence": "Share with the outcome",
        "missing": "Share of values missing",
    }
    for one, (column, label) in zip(axes, labels.items(), strict=True):
        one.barh(
            range(len(sites)),
            sites[column],
            color=colours,
            tick_label=[literal(s) for s in sites.site],
        )
        one.set_xlabel(label)
    return figure


def site_distances(run: Run) -> Figure:
    """The paper's Fig. 2b and 2c, as bars: its radar charts cannot hold many sites."""
    sites = ehr_tables.sites(run).dropna(subset=["d_feat"]).head(_MOST_SITES)[::-1]
    title = "Distance from the federation, for the largest outside sites"
    figure, axes = panels(run, title, 1, 3, (12, 1.8 + 0.25 * len(sites)), sharey=True)
    labels = {"d_feat": "75th percentiles", "d_miss": "Missing shares", "d_ae": "Latent centroids"}
    for one, (column, label) in zip(axes, labels.items(), strict=True):
        if len(sites):
            one.barh(
                range(len(sites)),
                sites[column] / (sites[column].max() or 1),
                color=GREEN,
                tick_label=[literal(s) for s in sites.site],
            )
        one.set(xlabel=f"{label} (L1, over the largest)", xlim=(0, 1))
    return figure
