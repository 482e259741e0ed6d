"""Each estimator's error against the values that were measured at labelled outside sites."""

import math

import pandas as pd

from fedgauge.estimators.results import GLOBAL
from fedgauge.federation.ehr.training import scorable_sites
from fedgauge.records import Json
from fedgauge.report.run import Run


def scored_rows(run: Run, estimates: pd.DataFrame) -> pd.DataFrame:
    """Select the rows of `run.estimates()` on which estimators are compared.

    For images these are the accuracies. For tables they are the AUCs, at the sites that are large
    enough to measure one.
    """
    if run.track == "images":
        return estimates[estimates.metric == "accuracy"]
    scorable = scorable_sites(run.content("federated_training"), run.study.ofa)
    return estimates[(estimates.metric == "auc") & estimates.site.isin(scorable)]


def errors(rows: pd.DataFrame, by: str | list[str] = "estimator") -> pd.DataFrame:
    """Summarise the errors of estimates.

    Parameters
    ----------
    rows : DataFrame
        Rows of the results table, with the measured value in `truth`.
    by : str or list of str
        The columns to group by. They become the index.

    Returns
    -------
    DataFrame
        The mean absolute error (`mae`), the intervals' `coverage` and mean `width`, and the mean
        `r2` and `oss`. Each mean skips the rows that lack a value that it needs.
    """
    covered = ((rows.low <= rows.truth) & (rows.truth <= rows.high)).astype(float)
    rows = rows.assign(
        mae=(rows.estimate - rows.truth).abs(),
        coverage=covered.where(rows.low.notna() & rows.truth.notna()),
        width=(rows.high - rows.low).where(rows.truth.notna()),
    )
    return rows.groupby(by, sort=False)[["mae", "coverage", "width", "r2", "oss"]].mean()


def estimator_errors(run: Run, estimates: pd.DataFrame) -> pd.DataFrame:
    """Summarise `run.estimates()` in a row for each estimator, as docs/results.md describes."""
    rows = scored_rows(run, estimates)
    estimators = pd.Index(estimates.estimator.unique(), name="estimator")
    if run.track == "images":
        # As in the FedAgree paper, the main figures are for the clients' models.
        of_clients = rows[rows.model != GLOBAL]
        table = errors(of_clients).reindex(estimators).drop(columns="oss")
        table.insert(1, "global_mae", errors(rows[rows.model == GLOBAL]).mae)
        return _with_counts(table, of_clients)

    # As in the OFA paper, `r2`, `oss` and `delta_auc` are in-sample.
    table = errors(rows).reindex(estimators)
    in_sample = run.table("in_sample", ["estimator", "fitted_on", "delta_auc", "oss"])
    fitted = in_sample[in_sample.fitted_on.eq(True)]
    table["r2"] = run.table("lines", ["estimator", "r2"]).set_index("estimator").r2
    table["oss"] = fitted.groupby("estimator").oss.mean()
    table["delta_auc"] = fitted.delta_auc.abs().groupby(fitted.estimator).mean()
    return _with_counts(table, rows).drop(columns="estimates")


def _with_counts(table: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Count the sites and estimates behind each `mae`, since an estimator may skip some."""
    scored = rows.dropna(subset=["estimate", "truth"]).groupby("estimator").site
    counts = pd.DataFrame({"sites": scored.nunique(), "estimates": scored.size()})
    return table.join(counts.reindex(table.index, fill_value=0)).reset_index()


def tracked_metrics(run: Run, tables: dict[str, pd.DataFrame]) -> Json:
    """Return figures of the `tables`, and the training curves, in the form that kedro-mlflow logs.

    The keys are like "test.auc", "outside.pooled.auc", "auto.mae" and "train_loss.client_0". Sites
    are numbered, not named.
    """
    models = tables["model_comparison"]
    names = [f"{row.rows}.{row.model}".removesuffix(f".{GLOBAL}") for row in models.itertuples()]
    errors = tables["estimator_errors"].set_index("estimator")
    metrics: Json = {
        f"{name}.{figure}": {"value": float(value), "step": 0}
        for table in (models.set_axis(names), errors)
        for name, row in table.select_dtypes("number").iterrows()
        for figure, value in row.items()
        if not math.isnan(value)
    }
    curves = run.table("curves", ["curve", "site", "round", "value"]).dropna()
    for curve, points in curves.groupby("curve"):
        metrics[f"{curve}.mean"] = _mean_by_round(points)
        for site, site_points in points.groupby("site"):
            client = run.roster.federation.index(site)
            metrics[f"{curve}.client_{client}"] = _mean_by_round(site_points)
    return metrics


def _mean_by_round(points: pd.DataFrame) -> list[Json]:
    means = points.groupby("round").value.mean()
    return [{"value": value, "step": int(number)} for number, value in means.items()]
