"""Releases with noise, against releases from the same patients' exact rows."""

import os
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from scipy import special
from sklearn.metrics import roc_auc_score

import fedgauge
from benchmarks.assurance.trials import MARGIN, SHORTFALL
from benchmarks.network.pooling import SETS, large_sites
from benchmarks.places import data_folder
from fedgauge.store.noise_key import VARIABLE

_KNOWN = 8
_TARGETS = 6
_DRAWS = 3
_MOST_PATIENTS = 1000


def from_summaries(folder: Path) -> dict:
    """The model's owner makes a release at one site, and then eight others summarise theirs."""
    rng = np.random.default_rng(0)
    trials = []
    for table, model in SETS:
        sites = large_sites(table, model, _MOST_PATIENTS)
        sites = {name: rows.assign(patient_id=rows.index) for name, rows in sites.items()}
        for _ in range(_DRAWS):
            first, *others = rng.permutation(list(sites))
            known, targets = others[:_KNOWN], others[_KNOWN:][:_TARGETS]
            base = fedgauge.make_release(sites[first], folder / "base")
            files = [
                fedgauge.summarise(base, sites[name], folder / f"{place}.json", site=name)
                for place, name in enumerate(known)
            ]
            fedgauge.pool(files, release=base, output=folder / "pooled")
            stacked = pd.concat(sites[name].assign(site=name) for name in known)
            releases = {
                "summaries": folder / "pooled",
                "rows": fedgauge.make_release(stacked, folder / "rows", site_column="site"),
                "exact rows": fedgauge.make_release(
                    stacked, folder / "exact", site_column="site", exact=True
                ),
            }
            for kind, release in releases.items():
                about = {"set": f"{table}, {model}", "from": kind}
                trials += [about | _trial(release, sites[name]) for name in targets]
    found = pd.DataFrame(trials)
    figures = ["error", "held", "easy pass", "false pass", "check_data"]
    return {
        "auto's error in the AUC (points)": 100 * found.pivot_table("error", "set", "from"),
        f"Over {len(found) // 3} sites (%)": 100 * found.groupby("from")[figures].mean(),
    }


def _trial(release: Path, rows: pd.DataFrame) -> dict:
    truth = roc_auc_score(rows.label, rows.score)
    easy, hard = (
        fedgauge.assess(release, rows.drop(columns="label"), minimum={"auc": min(least, 0.999)})
        for least in (truth - MARGIN, truth + SHORTFALL)
    )
    row = easy.estimates.query("estimator == 'auto' and metric == 'auc'").iloc[0]
    return {
        "error": abs(row.estimate - truth),
        "held": row.low <= truth <= row.high,
        "easy pass": float(easy.verdict == "suitable") if truth - MARGIN > 0.5 else np.nan,
        "false pass": hard.verdict == "suitable",
        "check_data": easy.verdict == "check_data",
    }


def of_classes(folder: Path) -> dict:
    found = pd.DataFrame(_class_trials(folder))
    return {"A classifier's accuracy (%)": 100 * found.groupby(["at", "exact"]).mean()}


def _class_trials(folder: Path) -> Iterator[dict]:
    """Half of a network's validation cases make the release, and the others are one target."""
    seen = set()
    for file in sorted((data_folder() / "predictions").glob("*.npz")):
        arrays = np.load(file)
        if "id_logits" not in arrays or (network := arrays["id_logits"][-1].tobytes()) in seen:
            continue
        seen.add(network)
        source, shifted = (
            _scores(arrays[f"{side}_logits"][-1], arrays[f"{side}_labels"])
            for side in ("id", "ood")
        )
        for key in range(_DRAWS + 1):
            exact = key == _DRAWS
            with mock.patch.dict(os.environ, {VARIABLE: f"the benchmark's key {key}"}):
                release = fedgauge.make_release(
                    source[::2], folder / "classes", exact=exact, accept="pile_up"
                )
            for at, rows in {"the same source": source[1::2], "another": shifted}.items():
                table = fedgauge.assess(release, rows).estimates.query("metric == 'accuracy'")
                auto, measured = (
                    table[table.estimator == name].iloc[0] for name in ("auto", "measured")
                )
                yield {
                    "at": at,
                    "exact": exact,
                    "error": abs(auto.estimate - measured.estimate),
                    "held": auto.low <= measured.estimate <= auto.high,
                    "width": auto.high - auto.low,
                }


def _scores(logits: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
    names = np.array([f"c{number}" for number in range(logits.shape[1])])
    if len(names) == 2:
        names = np.array(["0", "1"])
    table = pd.DataFrame(special.softmax(logits.astype(float), axis=1), columns="score_" + names)
    return table.assign(label=names[labels]).sample(frac=1, random_state=0)
