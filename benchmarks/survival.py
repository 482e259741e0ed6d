"""The AUC at a horizon without outcomes, with each real site left out of the release in turn."""

import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import fedgauge
from benchmarks.assurance.survival_routes import usable_sites
from benchmarks.summaries import show
from benchmarks.survival_tables import HORIZONS, auc_at_horizon


def left_out(table: str, folder: Path) -> Iterator[dict]:
    """Yield each estimator's error at each site."""
    horizon = HORIZONS[table]
    sites = usable_sites(table)
    for name, rows in sites.items() if len(sites) > 2 else ():
        others = pd.concat([site_rows for other, site_rows in sites.items() if other != name])
        # Two ovarian studies recorded no age, so some of their patients have equal rows.
        release = fedgauge.make_release(
            others, folder / table, site_column="center", horizon=horizon, one_row_per_patient=True
        )
        found = fedgauge.assess(release, rows.drop(columns=["time", "event"])).estimates
        aucs = found[found.metric == "auc"].set_index("estimator")
        truth = auc_at_horizon(rows, horizon)
        errors = (aucs.estimate[["source", "site_mean", "auto"]] - truth).abs()
        yield {"table": table, **errors, "held": aucs.low.auto <= truth <= aucs.high.auto}


def main() -> None:
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        rows = pd.DataFrame(row for table in HORIZONS for row in left_out(table, Path(folder)))
    groups = pd.concat([rows, rows.assign(table="all")]).groupby("table", sort=False)
    table = (100 * groups.mean()).assign(sites=groups.size())
    show({"AUC at the horizon: error in points, and auto's coverage": table})


if __name__ == "__main__":
    main()
