"""Tables of the images track, including those of the FedAgree paper."""

import pandas as pd

from fedgauge.estimators.results import GLOBAL
from fedgauge.federation.images.scoring import mean_over_sites
from fedgauge.report import classes
from fedgauge.report.estimator_errors import errors, estimator_errors, scored_rows
from fedgauge.report.run import Run


def tables(run: Run, estimates: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Build every table of an images `run`, given `run.estimates()`. The keys name the files."""
    lines = run.table(
        "lines", ["site", "model", "estimator", "points", "slope", "bias", "r2", "problem"]
    )
    return {
        "estimator_errors": estimator_errors(run, estimates),
        "errors_by_site": _errors_by_site(scored_rows(run, estimates)),
        "agreement_lines": lines.rename(columns={"points": "pairs"}),
        "site_performance": run.table(
            "performance", ["site", "rows", "model", "labelled", "metric", "value"]
        ),
        "model_comparison": model_comparison(run),
        "absences": run.table("absences", ["round", "site", "reason"]),
        **classes.tables(run),
    }


def model_comparison(run: Run) -> pd.DataFrame:
    """Give the global model's `mean_over_sites`, on the test sets and at the outside sites."""
    table = []
    for rows in ("test", "outside"):
        measured = [
            r for r in run.rows("performance") if r["rows"] == rows and r["model"] == GLOBAL
        ]
        means, sizes = mean_over_sites(measured)
        if sizes:
            table.append({"rows": rows, "model": GLOBAL, **means, "sites": len(sizes)})
    metrics = [name for row in table for name in row if name != "sites"]
    return pd.DataFrame(table, columns=[*dict.fromkeys(["rows", "model", *metrics]), "sites"])


def _errors_by_site(rows: pd.DataFrame) -> pd.DataFrame:
    """Average the errors over the clients' models, and give the global model's beside them."""
    keys = ["site", "estimator"]
    table = errors(rows[rows.model != GLOBAL], keys).drop(columns="oss")
    table.insert(1, "global_mae", errors(rows[rows.model == GLOBAL], keys).mae)
    return table.reset_index()
