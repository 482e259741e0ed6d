"""The jobs that `make bench` times. Their data are simulated, but for the digits."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import plain
from benchmarks.timing import timed

Timed = tuple[float, object]
_CLIENTS, _ROUNDS = 10, 40


def _preds(
    cases: int, models: int = _CLIENTS * _ROUNDS, skill: float = 0.8
) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(round(100 * skill))
    labels, preds = rng.integers(10, size=cases), np.empty((models, cases), dtype=np.int64)
    for row, own in zip(preds, np.linspace(0.5, 1, models) * skill, strict=True):
        row[:] = np.where(rng.random(cases) < own, labels, rng.integers(10, size=cases))
    return preds, labels


def agreement(ours: bool) -> Timed:
    from fedgauge import agreement_matrix

    preds = _preds(50_000)[0]
    return timed(
        lambda: (agreement_matrix if ours else plain.agreement_loop)(preds).sum(axis=1),
        3 if ours else 1,
    )


def strategies(ours: bool) -> Timed:
    """From predicted classes to all six strategies and ALine, for each client's last checkpoint."""
    from fedgauge.api.predictions import references_of
    from fedgauge.estimators.images import published
    from fedgauge.inputs.predictions import read_predictions

    (inside, labels), outside = _preds(50_000), _preds(50_000, skill=0.6)[0]
    lineage = {
        "client": np.arange(len(inside)) % _CLIENTS,
        "round": np.arange(len(inside)) // _CLIENTS,
    }

    def work() -> list[float]:
        given = read_predictions(
            {"id_preds": inside, "id_labels": labels, "ood_preds": outside, **lineage}
        )
        shares = published.site_agreement(given.ood_outputs)
        fitted = published.agreement_estimates(
            references_of(given), given.lineage, shares, given.ood_outputs.n
        )
        return [row.estimate for row, _ in fitted if row.estimator == "aline_d"]

    return (
        timed(work, 3)
        if ours
        else timed(lambda: plain.aline_d(inside, labels, outside)[-_CLIENTS:])
    )


def expected_auc(ours: bool) -> Timed:
    from fedgauge.estimators.ranking import auc

    risks = np.random.default_rng(0).beta(2, 3, 1_000_000)
    if ours:
        return timed(lambda: auc(risks, risks), 5)
    seconds, _ = timed(lambda: np.argsort(risks)[0], 5)
    from sklearn.metrics import roc_auc_score

    both = np.repeat([1, 0], len(risks)), np.tile(risks, 2)
    return seconds, roc_auc_score(*both, sample_weight=np.concatenate([risks, 1 - risks]))


def patients(n: int, sites: int = 1, columns: int = 60) -> "pd.DataFrame":  # noqa: F821
    import pandas as pd

    rng = np.random.default_rng(n)
    values = rng.standard_normal((n, columns), dtype=np.float32)
    label = values[:, :10].sum(axis=1) / 3 + rng.logistic(size=n) > 0
    rows = pd.DataFrame(
        (50 + 10 * values.astype(float)).round(2), columns=[f"x{i}" for i in range(columns)]
    )
    return rows.assign(center=np.arange(n) % sites, label=label.astype(int))


def _stages(track: str, study: object, *later: str) -> list:
    from fedgauge.federation.dealing import deal_images, deal_table
    from fedgauge.pipelines.stages import layout_of, run_stage

    layout_of(study, track).sites.replace((deal_table if track == "ehr" else deal_images)(study))
    stages = [run_stage("data_prep", track, study)]
    for name in later:
        stages.append(
            run_stage(
                name, track, study, *stages[: 3 if (name, track) == ("assessment", "ehr") else 2]
            )
        )
    return stages


def table_study(folder: str, n: int, sites: int, rounds: int, columns: int = 60) -> Timed:
    """Every stage that reaches the sites. It leaves a release in the folder."""
    from fedgauge.parameters import Study

    patients(n, sites, columns).to_parquet(Path(folder, "table.parquet"))
    study = Study.parse(
        {
            "table": f"{folder}/table.parquet",
            "out": folder,
            "ehr": {"rounds": rounds},
            "ofa": {"rounds": 1, "epochs": 1},
        }
    )
    return timed(
        lambda: len(_stages("ehr", study, "federated_training", "ofa", "assessment", "baselines"))
    )


def write_patients(path: str, n: int) -> Timed:
    import pyarrow as pa
    from pyarrow import csv

    return timed(
        lambda: csv.write_csv(
            pa.Table.from_pandas(patients(n).drop(columns=["center", "label"])), path
        )
    )


def boosting(ours: bool) -> Timed:
    """250 trees on 5 × 100,000 rows. It answers the AUC, and late over early rounds' time."""
    from sklearn.metrics import roc_auc_score

    rows = patients(750_000, 6)
    if not ours:
        import xgboost

        training = rows[rows.center < 5].head(500_000)
        x, y = training.iloc[:, :60].to_numpy(np.float32), training.label.to_numpy()
        outside = rows[rows.center == 5]
        settings = {
            "objective": "binary:logistic",
            "max_depth": 3,
            "eta": 0.1 / 5,
            "subsample": 0.7,
            "lambda": 10,
        }

        def work() -> list[float]:
            booster = xgboost.train(settings, xgboost.QuantileDMatrix(x, y), 250)
            return [
                roc_auc_score(
                    outside.label,
                    booster.inplace_predict(outside.iloc[:, :60].to_numpy(np.float32)),
                ),
                1,
            ]

        return timed(work)
    from fedgauge.parameters import Study
    from fedgauge.pipelines.stages import layout_of, run_stage

    with tempfile.TemporaryDirectory() as folder:
        rows.to_parquet(Path(folder, "table.parquet"))
        del rows
        shares = {"validation_share": 0.1, "test_share": 0.1}
        study = Study.parse({"table": f"{folder}/table.parquet", "out": folder, **shares})
        (schema,), checkpoints = _stages("ehr", study), layout_of(study, "ehr").checkpoints

        def federate() -> list[float]:
            table = run_stage("federated_training", "ehr", study, schema).table("performance")
            took = np.diff(
                [checkpoints.file(name).stat().st_mtime for name in checkpoints if "global" in name]
            )
            return [table.auc[table.rows == "outside"].item(), took[-3:].mean() / took[:3].mean()]

        return timed(federate)


def slim_resnet(precision: str | None, seed: int) -> Timed:
    """Four clients of real digits at 32 × 32. No precision means the plain loop."""
    from fedgauge.inputs.digits import mnist
    from fedgauge.inputs.pixels import ArrayImages
    from fedgauge.parameters import Study
    from fedgauge.pipelines.stages import layout_of, run_stage

    pixels, labels = mnist()
    rows = np.random.default_rng(0).permutation(len(labels))[:1800]
    images, site = (
        ArrayImages(pixels).batch(rows, (32, 32, 3)),
        np.where(np.arange(1800) < 1600, "in", "out"),
    )
    settings = {
        "network": "slim_resnet18",
        "rounds": 4,
        "batch_size": 32,
        "device": "cpu",
        "precision": precision or "float32",
    }
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "images.npz"), images=images, labels=labels[rows], site=site)
        shares = {"validation_share": 0.1, "test_share": 0.05}
        study = Study.parse(
            {
                "image_data": f"{folder}/images.npz",
                "out": folder,
                "seed": seed,
                "images": settings,
                **shares,
            }
        )
        (schema,) = _stages("images", study)
        if precision is None:
            *clients, outside = (
                {
                    "images": np.array(s.images().source.array),
                    "labels": s.images().labels,
                    "training": s.prepared()[0]["split"] == 0,
                }
                for s in layout_of(study, "images").sites.values()
            )
            return timed(lambda: plain.fedavg(clients, outside, 4, 32, 0.02, seed))
        wanted = "site == 'out' and model == 'global' and metric == 'accuracy'"
        return timed(
            lambda: (
                run_stage("federated_training", "images", study, schema)
                .table("performance")
                .query(wanted)
                .value.item()
            )
        )


def image_study(folder: str, n: int, rounds: int) -> Timed:
    """Every stage that reaches the sites, on folders of PNG files."""
    from PIL import Image

    from fedgauge.inputs.digits import optdigits
    from fedgauge.parameters import Study

    pixels, labels = optdigits()
    for row in range(n):
        path = Path(folder, "images", "abc"[row % 3], str(labels[row % len(labels)]), f"{row}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels[row % len(labels), ..., 0]).save(path)
    study = Study.parse(
        {
            "image_data": f"{folder}/images",
            "out": folder,
            "images": {"rounds": rounds},
            "runtime": {"workers": 1},
        }
    )
    return timed(
        lambda: len(
            _stages(
                "images",
                study,
                "federated_training",
                "agreement_estimation",
                "baselines",
                "assessment",
            )
        )
    )


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
