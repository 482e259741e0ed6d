"""The table benchmark's rows, boiled down to the tables that docs/accuracy.md quotes."""

import pandas as pd

from benchmarks.table_runs import RANDOM_SITES
from fedgauge.report.estimator_errors import errors

Tables = dict[str, pd.DataFrame | pd.Series]
_FIGURES = ["mae", "coverage", "width"]


def show(tables: Tables) -> None:
    for title, table in tables.items():
        print(f"\n## {title}\n{table.round(2).to_string(na_rep='-')}")


def _points(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    return 100 * errors(rows, by)[_FIGURES]


def _with_ratios(table: pd.DataFrame, paper: str) -> pd.DataFrame:
    """The last level of the index is the estimator."""
    wide = table.mae.unstack()
    return table.assign(
        **{f"to_{name}": wide.div(wide[name], axis=0).stack() for name in (paper, "source")}
    )


def _audit(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    rows = rows[rows.kind == "audit"].dropna(subset=["alone"])
    alone = _points(rows.assign(estimate=rows.alone), by).mae
    return _points(rows, by).assign(labels_alone=alone, ratio=lambda table: table.mae / alone)


def of_tables(rows: pd.DataFrame) -> Tables:
    estimates = rows[rows.kind == "estimate"]
    aucs = estimates[estimates.metric == "auc"]
    by_set = _with_ratios(_points(aucs, ["set", "estimator"]), "ofa")
    wide = by_set.mae.unstack()
    auto = by_set.xs("auto", level="estimator")[_FIGURES]
    auto = auto.assign(
        to_best_of_three=wide.auto / wide[["source", "site_mean", "ofa"]].min(axis=1),
        width_to_sampling=auto.width
        / (100 * aucs[aucs.estimator == "auto"].groupby("set").sampling.mean()),
    )
    real = rows[rows.set != RANDOM_SITES]
    shares = real[
        real.kind.isin(["estimate", "at prevalence"])
        & (real.estimator == "auto")
        & (real.metric != "flagged")
    ]
    caught = (
        real[real.kind == "fault"]
        .astype({"caught": float})
        .groupby(["fault", "set"])
        .caught.mean()
        .unstack()
    )
    return {
        "AUC, by table": by_set,
        **{
            f"AUC, {how} over tables": by_set.groupby("estimator", sort=False).agg(how)
            for how in ("mean", "median")
        },
        "auto, beside the best of the others and beside sampling error": auto,
        "auto on the real tables, by metric": _points(shares, ["kind", "metric"]),
        "Its coverage, by table": _points(shares, ["kind", "metric", "set"]).coverage.unstack(),
        "Outside sites": aucs.groupby("set").site.nunique(),
        "The measured values at the threshold, over the outside sites (%)": 100
        * estimates[estimates.metric.isin(["flagged", "sensitivity"])]
        .groupby(["set", "metric"])
        .truth.agg(["min", "max"]),
        "check_data on real rows (%)": 100
        * real[real.kind == "alarm"].astype({"raised": float}).pivot_table("raised", "on", "set"),
        "Audit with 100 labels": _audit(real, ["broken", "set"]),
        "Mean AUC of the models": 100
        * real[real.kind == "model"].groupby(["set", "rows", "model"]).auc.mean(),
        "Faults caught, with the column named (%)": 100
        * pd.concat([caught, caught.mean().to_frame("mean").T]),
    }
