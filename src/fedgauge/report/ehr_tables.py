"""The OFA paper's tables."""

import pandas as pd

from fedgauge.estimators.regression import fit_line
from fedgauge.estimators.risk.ofa import LEAST_SITES
from fedgauge.metrics.definitions import compared_metrics
from fedgauge.report.estimator_errors import estimator_errors
from fedgauge.report.run import Run

FACTORS = ["n", "eta", "d_miss", "d_feat", "d_ae", "p_pred", "alignment"]
_TABLE_5 = [
    [],
    ["d_ae"],
    ["d_feat"],
    ["d_feat", "d_ae"],
    ["d_feat", "d_ae", "d_miss"],
    ["d_feat", "d_ae", "d_miss", "p_pred"],
    ["alignment"],
    ["d_feat", "d_ae", "d_miss", "p_pred", "alignment"],
]


def tables(run: Run, estimates: pd.DataFrame) -> dict[str, pd.DataFrame]:
    performance = site_performance(run)
    return {
        "estimator_errors": estimator_errors(run, estimates),
        "sites": sites(run),
        "site_performance": performance,
        "model_comparison": model_comparison(run, performance),
        "feature_importance": run.table("importance", ["column", "splits", "gain"]).sort_values(
            "splits", ascending=False
        ),
        "ofa_lines": run.table(
            "lines", ["estimator", "points", "slope", "bias", "r2", "p", "left_out", "problem"]
        ),
        "ofa_sites": run.table(
            "in_sample",
            ["estimator", "site", "fitted_on", "x", "auc", "predicted", "delta_auc", "oss"],
        ),
        "ofa_factors": factor_ablation(run),
        "absences": run.table("absences", ["round", "site", "reason"]),
    }


def sites(run: Run) -> pd.DataFrame:
    """The summary of Fig. 2, with each outside site's factors."""
    roster = run.roster
    rows = [
        {"site": name, "role": "federation" if name in roster.federation else "outside"}
        | roster.sites[name].model_dump(include={"n", "labelled", "events", "missing"})
        for name in roster.everyone
    ]
    table = pd.DataFrame(rows).astype({"events": float, "missing": float})
    table["prevalence"] = table.events / table.labelled
    factors = run.table("factors", ["site", *FACTORS[1:]]).astype({"site": "str"})
    return table.merge(factors, on="site", how="left").sort_values(
        ["role", "n"], ascending=[True, False]
    )


def site_performance(run: Run) -> pd.DataFrame:
    figures = [
        *(metric.name for metric in compared_metrics()),
        "raw_sensitivity",
        "raw_specificity",
    ]
    table = run.table("performance", ["site", "rows", "model", "labelled", "events", *figures])
    return table[table.rows != "validation"].sort_values(
        ["rows", "site", "model"], ascending=[False, True, True]
    )


def model_comparison(run: Run, performance: pd.DataFrame) -> pd.DataFrame:
    """Table 2's last row, and the same at the outside sites that are large enough."""
    least = run.study.ofa
    rarer = performance.events.combine(performance.labelled - performance.events, min)
    steady = (performance.labelled >= least.min_patients) & (rarer >= least.min_per_class)
    groups = performance[(performance.rows == "test") | steady].groupby(
        ["rows", "model"], sort=False
    )
    figures = ["auc", "sensitivity", "specificity", "raw_sensitivity", "raw_specificity"]
    return groups[figures].mean().assign(sites=groups.size()).reset_index()


def factor_ablation(run: Run) -> pd.DataFrame:
    """Table 5: the line's r² as factors join η / n."""
    points = run.content("ofa")["points"]
    factors = (
        run.table("factors", ["site", *FACTORS]).set_index("site").loc[list(points)].astype(float)
    )
    aucs, rows = pd.Series({site: point["auc"] for site, point in points.items()}).to_numpy(), []
    for terms in _TABLE_5:
        if "alignment" in terms and not run.study.ofa.importance_alignment:
            continue
        row: dict[str, object] = {"factors": " * ".join(["eta / n", *terms]), "r2": None, "p": None}
        x = (
            factors.eta / factors.n * factors[[t for t in terms if factors[t].any()]].prod(axis=1)
        ).to_numpy()
        if len(points) >= LEAST_SITES:
            line = fit_line(x, aucs, flat_x="X does not vary", flat_y="the AUC does not vary")
            row |= {"r2": line.r2, "p": line.p}
        rows.append(row)
    return pd.DataFrame(rows)
