"""How far each estimator was from the truth."""

import math

import pandas as pd

from fedgauge.estimators.results import GLOBAL
from fedgauge.federation.ehr.training import scorable_sites
from fedgauge.records import Json
from fedgauge.report.run import Run


def scored_rows(run: Run, estimates: pd.DataFrame) -> pd.DataFrame:
    """The rows that errors are taken over: accuracy, or AUC at sites large enough to measure it."""
    if run.track == "images":
        return estimates[estimates.metric == "accuracy"]
    scorable = scorable_sites(run.content("federated_training"), run.study.ofa)
    return estimates[(estimates.metric == "auc") & estimates.site.isin(scorable)]


def errors(rows: pd.DataFrame, by: str | list[str] = "estimator") -> pd.DataFrame:
    """MAE, coverage and width. Rows without an estimate, an interval or a truth do not count."""
    inside = ((rows.low <= rows.truth) & (rows.truth <= rows.high)).astype(float)
    columns = {
        "mae": (rows.estimate - rows.truth).abs(),
        "coverage": inside.where(rows.low.notna() & rows.truth.notna()),
        "width": rows.high - rows.low,
    }
    return rows.assign(**columns).groupby(by, sort=False)[[*columns, "r2", "oss"]].mean()


def estimator_errors(run: Run, estimates: pd.DataFrame) -> pd.DataFrame:
    """A row for each estimator, with the figures that docs/results.md defines."""
    rows = scored_rows(run, estimates)
    names = pd.Index(estimates.estimator.unique(), name="estimator")
    if run.track == "images":
        table = errors(rows[rows.model != GLOBAL]).reindex(names).drop(columns="oss")
        table.insert(1, "global_mae", errors(rows[rows.model == GLOBAL]).mae)
        return table.reset_index()
    table = errors(rows).reindex(names)
    fitted = run.table("in_sample", ["estimator", "fitted_on", "delta_auc", "oss"]).query(
        "fitted_on == True"
    )
    table["r2"] = run.table("lines", ["estimator", "r2"]).set_index("estimator").r2
    table["oss"] = fitted.groupby("estimator").oss.mean()
    table["delta_auc"] = fitted.delta_auc.abs().groupby(fitted.estimator).mean()
    return table.assign(sites=rows.site.nunique()).reset_index()


def tracked_metrics(run: Run, estimates: pd.DataFrame) -> Json:
    """The errors and training curves, as kedro-mlflow logs them. Clients go by number, not name."""
    table = (
        estimator_errors(run, estimates)
        .set_index("estimator")
        .drop(columns="sites", errors="ignore")
    )
    metrics: Json = {
        f"{estimator}.{figure}": {"value": float(value), "step": 0}
        for estimator, row in table.iterrows()
        for figure, value in row.items()
        if not math.isnan(value)
    }
    curves = run.table("curves", ["curve", "site", "round", "value"]).dropna()
    for curve, points in curves.groupby("curve"):
        lines = {
            f"client_{run.roster.federation.index(site)}": own
            for site, own in points.groupby("site")
        }
        for name, own in ({"mean": points} | lines).items():
            history = own.groupby("round").value.mean().items()
            metrics[f"{curve}.{name}"] = [
                {"value": value, "step": int(step)} for step, value in history
            ]
    return metrics
