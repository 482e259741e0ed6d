"""`make bench-labels`: designed audits, repeated looks, comparisons, and clustered intervals."""

import argparse
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_score, roc_auc_score

import fedgauge
from benchmarks import shifts
from benchmarks.assurance.faults import OUTCOME_FAULTS
from benchmarks.assurance.trials import with_ids
from benchmarks.scored_tables import scored_table
from benchmarks.summaries import Tables, show

_TABLES = ("ist_country", "mexico_covid", "sivep_maternal", "orchestra_icu")
_PATIENTS = 3000
_LABELS = 200
_FLAGGED = 0.1
_LOOKS = 8
_BATCH = 50


def _with_new_ids(rows: pd.DataFrame, run: int) -> pd.DataFrame:
    """An audit's draw follows the ids, so other ids give another draw."""
    rows = with_ids(rows)
    return rows.assign(id=f"{run}-" + rows.id)


def _filled(sheet: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    return sheet.assign(label=sheet.id.map(rows.set_index("id").label))


def _best(found: fedgauge.Assessment, metric: str) -> pd.Series:
    rows = found.estimates.query("metric == @metric and estimator in ('auto', 'measured')")
    return rows.iloc[-1]


def _audits(table: str, run: int) -> Iterator[dict]:
    sound = scored_table(table, "logistic")[["score", "label"]].sample(_PATIENTS, random_state=0)
    sound = _with_new_ids(sound, run)
    shuffle = OUTCOME_FAULTS["60% of outcomes unrelated to the records"]
    broken = sound.assign(label=shuffle(sound.label, np.random.default_rng(0)))
    threshold = float(sound.score.quantile(1 - _FLAGGED))
    export = sound.drop(columns="label")
    for metric in ("auc", "ppv"):
        options = {"id_column": "id", "threshold": threshold, "minimum": {metric: 0.6}}
        for draw in ("designed", "uniform"):
            design = options if draw == "designed" else {"uniform": True, "id_column": "id"}
            sheet = fedgauge.sample(export, n=_LABELS, **design)
            for model, rows in {"sound": sound, "broken": broken}.items():
                truth = roc_auc_score(rows.label, rows.score)
                if metric == "ppv":
                    truth = precision_score(rows.label, rows.score >= threshold)
                found = _best(
                    fedgauge.validate(export, labels=_filled(sheet, rows), **options), metric
                )
                about = {"table": table, "metric": metric, "draw": draw, "model": model}
                yield about | {
                    "width": found.high - found.low,
                    "held": found.low <= truth <= found.high,
                }


def designed_draws(runs: int) -> Tables:
    """A width falls with the square root of the labels, which gives the labels saved."""
    rows = pd.DataFrame(row for t in _TABLES for run in range(runs) for row in _audits(t, run))
    widths = rows[rows.model == "sound"].pivot_table("width", ["metric", "table"], "draw")
    saved = 100 * (1 - (widths.designed / widths.uniform) ** 2)
    return {
        "Labels saved by the designed draw, for the same width (%)": saved.unstack(),
        "Coverage (%)": 100 * rows.pivot_table("held", ["metric", "model"], "draw"),
    }


def _calibrations(table: str, run: int) -> Iterator[dict]:
    rows = scored_table(table, "logistic")[["score", "label"]].sample(_PATIENTS, random_state=0)
    rows = _with_new_ids(rows, run)
    export = rows.drop(columns="label")
    log_odds = special.logit(rows[["score"]])
    truths = {
        "oe_ratio": rows.label.sum() / rows.score.sum(),
        "calibration_slope": LogisticRegression(C=np.inf).fit(log_odds, rows.label).coef_.item(),
    }
    for draw, design in (("designed", {}), ("uniform", {"uniform": True})):
        sheet = fedgauge.sample(export, n=100, id_column="id", **design)
        found = fedgauge.validate(export, labels=_filled(sheet, rows), id_column="id")
        for metric, truth in truths.items():
            row = _best(found, metric)
            yield {"metric": metric, "draw": draw, "held": row.low <= truth <= row.high}


def audited_calibration(runs: int) -> Tables:
    """The intervals of the calibration, from 100 labels."""
    rows = pd.DataFrame(r for t in _TABLES for run in range(runs) for r in _calibrations(t, run))
    return {"Coverage of the calibration (%)": 100 * rows.pivot_table("held", "metric", "draw")}


def _comparisons(table: str, run: int) -> Iterator[dict]:
    """Two real models; and two that are equal, since each patient's two scores are dealt anew."""
    rng = np.random.default_rng(run)
    both = scored_table(table, "logistic").assign(other=scored_table(table, "forest").score)
    both = both[["score", "other", "label"]]
    difference = roc_auc_score(both.label, both.other) - roc_auc_score(both.label, both.score)
    real = _with_new_ids(both.sample(1000, replace=True, random_state=rng), run)
    is_swapped = rng.random(len(real)) < 0.5
    equal = real.assign(
        score=real.score.mask(is_swapped, real.other), other=real.other.mask(is_swapped, real.score)
    )
    options = {"score_column": ["score", "other"], "id_column": "id"}
    for models, rows, truth in (("real", real, difference), ("equal", equal, 0)):
        export = rows.drop(columns="label")
        sheet = _filled(fedgauge.sample(export, n=100, **options), rows)
        for labels, found in {
            "100": fedgauge.validate(export, labels=sheet, **options),
            "all": fedgauge.validate(rows, **options),
        }.items():
            paired = next(row for row in found.differences if row["metric"] == "auc")
            held = paired["low"] is not None and paired["low"] <= truth <= paired["high"]
            better = "better" in found.reason_codes
            yield {"models": models, "labels": labels, "held": held, "said better": better}


def comparisons(runs: int) -> Tables:
    """The paired difference in AUC."""
    rows = pd.DataFrame(r for t in _TABLES for run in range(runs) for r in _comparisons(t, run))
    return {"Differences between models (%)": 100 * rows.groupby(["models", "labels"]).mean()}


def _simulated(n: int, slope: float, rng: np.random.Generator) -> pd.DataFrame:
    log_odds = rng.normal(-1, 1.4, n)
    happened = rng.random(n) < special.expit(-1 + slope * (log_odds + 1))
    return pd.DataFrame({"score": special.expit(log_odds), "label": happened.astype(int)})


def _looks(release: Path, rows: pd.DataFrame, minimum: dict) -> dict:
    """Label a batch at a time, and stop at the first decision."""
    options = {"id_column": "id", "minimum": minimum}
    export = rows.drop(columns="label")
    sheet = _filled(fedgauge.sample(release, export, n=_LOOKS * _BATCH, **options), rows)
    for labels in range(_BATCH, _LOOKS * _BATCH + 1, _BATCH):
        verdict = fedgauge.assess(release, export, labels=sheet[:labels], **options).verdict
        if verdict in ("suitable", "unsuitable"):
            break
    return {"suitable (%)": 100 * (verdict == "suitable"), "labels used": labels}


def repeated_looks(runs: int) -> Tables:
    """Simulated: the model does worse at the site than its risks imply, and than at 8 others."""
    rng = np.random.default_rng(0)
    slope = 0.8
    population = _simulated(1_000_000, slope, rng)
    auc = roc_auc_score(population.label, population.score)
    known = _simulated(8000, 1, rng).assign(site=np.arange(8000) % 8)
    results = []
    with tempfile.TemporaryDirectory() as folder:
        release = fedgauge.make_release(known, Path(folder, "release"), site_column="site")
        for run in range(4 * runs):
            rows = _with_new_ids(_simulated(3000, slope, rng), run)
            for margin in (-0.005, 0.05):
                about = {"truth less minimum": margin}
                results.append(about | _looks(release, rows, {"auc": auc - margin}))
    table = pd.DataFrame(results).groupby("truth less minimum").mean()
    return {f"Up to {_LOOKS} looks at {_BATCH} labels each (simulated)": table}


def repeated_images(runs: int) -> Tables:
    """Real ultrasound images, several to a patient: the interval's width beside a bootstrap's."""
    run = next(run for run in shifts.runs() if run.name == "BUSI_Cairo-default")
    site = "BUS_UCLM_Spain"
    predictions = np.load(run.folder / f"{site}.npz")
    rows = pd.DataFrame(
        {
            "score": special.softmax(predictions["ood_logits"][-1], axis=1)[:, 1],
            "label": predictions["ood_labels"],
            "patient": shifts.sites_of(run)[site].groups,
        }
    )
    threshold = float(rows.score.median())
    found = fedgauge.validate(rows, id_column="patient", threshold=threshold)
    measures = {
        "auc": lambda drawn: roc_auc_score(drawn.label, drawn.score),
        "sensitivity": lambda drawn: (drawn.score[drawn.label == 1] >= threshold).mean(),
        "specificity": lambda drawn: (drawn.score[drawn.label == 0] < threshold).mean(),
    }
    rng = np.random.default_rng(0)
    patients = list(rows.groupby("patient").indices.values())
    draws = rng.integers(len(patients), size=(20 * runs, len(patients)))
    resampled = [rows.iloc[np.concatenate([patients[i] for i in draw])] for draw in draws]
    widths = {}
    for metric, measure in measures.items():
        best = _best(found, metric)
        low, high = np.quantile([measure(sample) for sample in resampled], [0.05, 0.95])
        widths[metric] = {"fedgauge": best.future_high - best.future_low, "bootstrap": high - low}
    title = f"Widths in points, on {len(rows)} images of {len(patients)} patients"
    return {title: 100 * pd.DataFrame(widths).T}


def main() -> None:
    parts = {
        part.__name__: part
        for part in (
            designed_draws,
            audited_calibration,
            comparisons,
            repeated_looks,
            repeated_images,
        )
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--runs", type=int, default=25, help="for each table")
    asked = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in asked.only or parts:
        show(parts[name](asked.runs))


if __name__ == "__main__":
    main()
