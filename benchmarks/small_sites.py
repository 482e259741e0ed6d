"""`python -m benchmarks.small_sites`: a federation's figures, against those from its pooled rows.

Real tables are cut at random into sites of 200 patients, and the other rows form one outside site.
The outcome of 1% is simulated, with sites large enough for about 50 validation events in all.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from benchmarks.places import CACHE, data_folder
from benchmarks.table_runs import NOT_PREDICTORS
from fedgauge.errors import InputError
from fedgauge.federation.ehr.training import Trained
from fedgauge.inputs.splits import Split
from fedgauge.parameters.study import Study
from tools.studies import layout_of, run_stage

REAL = ("ist_hospital", "mexico_covid", "orchestra_icu", "severe_malaria", "sivep_maternal")
SIMULATED = "simulated, 1%"
SETTINGS = [(table, sites) for table in (*REAL, SIMULATED) for sites in (5, 20)]
SETTINGS.append(("eicu_demo", 5))  # it has too few patients for 20 sites

_SITE_SIZE = 200
_SIMULATED_PATIENTS = 25_000  # in the federation, and as many outside
_MOST_OUTSIDE = 5000


def patients(table: str, n_sites: int, seed: int) -> pd.DataFrame:
    """The rows of one study, with the sites "0", "1" and so on, and "outside"."""
    rng = np.random.default_rng(seed)
    if table == SIMULATED:
        size = _SIMULATED_PATIENTS // n_sites
        rows = pd.DataFrame(
            rng.normal(size=(2 * _SIMULATED_PATIENTS, 4)).round(2), columns=[*"abcd"]
        )
        risk = special.expit(-5.8 + 1.4 * rows.a + 0.8 * rows.b)
        rows["label"] = (rng.random(len(rows)) < risk).astype(int)
    else:
        size = _SITE_SIZE
        rows = pd.read_csv(data_folder() / f"tables/{table}.csv.gz")
        rows = rows.drop(columns=NOT_PREDICTORS.get(table, ["date"]), errors="ignore")
        rows = rows.sample(frac=1, random_state=rng).head(n_sites * size + _MOST_OUTSIDE)
    site = np.arange(len(rows)) // size
    return rows.assign(center=np.where(site < n_sites, site.astype(str), "outside"))


def measure(table: str, n_sites: int, seed: int, folder: Path) -> dict[str, float]:
    """Train one federation, and compare its figures with scikit-learn's on the rows themselves."""
    patients(table, n_sites, seed).to_csv(folder / "table.csv", index=False)
    federation = [str(site) for site in range(n_sites)]
    given = {"table": str(folder / "table.csv"), "out": str(folder), "federation": federation}
    study = Study.parse(given | {"seed": seed})
    try:
        run_stage("data_prep", "ehr", study)
        trained = Trained(**run_stage("federated_training", "ehr", study).content["trained"])
    except InputError:
        return {"stopped": 1}

    def rows_of(sites: list[str], split: Split) -> tuple[np.ndarray, np.ndarray]:
        margins, labels = [], []
        for site in sites:
            store = layout_of(study, "ehr").sites[site]
            arrays = store.prepared()[0]
            margins.append(store.cache["global"][arrays["split"] == split])
            labels.append(arrays["labels"][arrays["split"] == split])
        return np.concatenate(margins), np.concatenate(labels)

    margins, labels = rows_of(federation, Split.VALIDATION)
    outside, outside_labels = rows_of(["outside"], Split.OUTSIDE)
    events = outside[outside_labels == 1]
    target = study.ehr.target_sensitivity
    pooled_cut = np.quantile(margins[labels == 1], 1 - target, method="lower")
    pooled_fit = LogisticRegression(C=np.inf).fit(margins[:, None], labels)
    pooled_risks = pooled_fit.predict_proba(margins[:, None])[:, 1]
    return {
        "stopped": 0,
        "events": int(labels.sum()),
        "auc": trained.source["auc"] - roc_auc_score(labels, margins),
        "risk": float(np.abs(trained.calibration.risk(margins) - pooled_risks).mean()),
        "sensitivity": np.mean(trained.calibration.risk(events) >= trained.threshold) - target,
        "pooled_sensitivity": np.mean(events >= pooled_cut) - target,
    }


def summarise(runs: pd.DataFrame) -> pd.DataFrame:
    """Errors are in points. Those of the sensitivity are its distance from the target, outside."""
    groups = runs.groupby(["table", "sites"], sort=False)
    sizes = (100 * runs.drop(columns="table").abs()).groupby([runs.table, runs.sites], sort=False)
    return pd.DataFrame(
        {
            "runs": groups.size(),
            "stopped": groups.stopped.sum(),
            "events": groups.events.mean(),
            "auc_bias": 100 * groups.auc.mean(),
            "auc_error": sizes.auc.mean(),
            "auc_worst": sizes.auc.max(),
            "risk_error": sizes.risk.mean(),
            "sensitivity_error": sizes.sensitivity.mean(),
            "from_pooled_rows": sizes.pooled_sensitivity.mean(),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    runs = []
    for seed in range(parser.parse_args().seeds):
        for table, n_sites in SETTINGS:
            file = CACHE / "small_sites" / f"{table}-{n_sites}-{seed}.json"
            if not file.exists():
                with tempfile.TemporaryDirectory() as folder:
                    found = measure(table, n_sites, seed, Path(folder))
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(json.dumps(found))
            runs.append({"table": table, "sites": n_sites} | json.loads(file.read_text()))
    print(summarise(pd.DataFrame(runs)).round(1).to_string())


if __name__ == "__main__":
    main()
