"""NannyML at its defaults, on the series that `make bench-monitor` wrote.

Run it by its path, in an environment of its own with `pip install nannyml`, which needs an older
pandas. The first three months are its reference, as they are fedgauge's baseline.
"""

import os
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"
REFERENCE, BEFORE_CHANGE = 3 * 400, 3


def alerts(rows: pd.DataFrame, drift: bool) -> np.ndarray:
    """For each month after the reference: on the measured AUC, or on drift in any column."""
    import nannyml

    rows = rows.assign(flagged=(rows.score > 0.2).astype(int))
    calculator = nannyml.PerformanceCalculator(
        ["roc_auc"], "label", "classification_binary", "flagged", "score", chunk_size=400
    )
    if drift:
        columns = list(rows.columns.drop(["label", "day", "flagged"]))
        flags = [name for name in columns if rows[name].nunique() <= 2]
        calculator = nannyml.UnivariateDriftCalculator(
            columns, treat_as_categorical=flags, chunk_size=400
        )
    result = calculator.fit(rows[:REFERENCE]).calculate(rows[REFERENCE:].reset_index(drop=True))
    table = result.filter(period="analysis").to_df()
    return table[[name for name in table if name[-1] == "alert"]].any(axis=1).to_numpy()


def main(runs: int) -> None:
    warnings.simplefilter("ignore")
    found, folder = [], Path(__file__).parent / "cache/monitoring"
    for run in range(runs):
        stable, worse = (pd.read_parquet(folder / f"{run}-{n}.parquet") for n in ("stable", "auc"))
        after = alerts(worse, drift=False)[BEFORE_CHANGE:]
        false = [alerts(stable[: 12 * 400], drift).any() for drift in (False, True)]
        found.append([*false, after.argmax() + 1 if after.any() else np.inf])
    on_auc, on_drift, delays = np.transpose(found)
    print(f"A stable site, 12 months: {on_auc.mean():.0%} on AUC, {on_drift.mean():.0%} on drift")
    print(f"AUC falls by 10 points: a median delay of {np.median(delays)} months")


if __name__ == "__main__":
    main(int(sys.argv[1]))
