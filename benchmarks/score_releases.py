"""`make bench-scores`: releases made from scores, the board's figures, and recalibrating.

The sites are dealt to five folds, and each is assessed with a release made without its fold.
"""

import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import fedgauge
from benchmarks.scored_tables import MODELS, TABLES, scored_table
from benchmarks.summaries import show
from fedgauge.outcomes.binary import Binary

_FOLDS = 5
_MOST_SITES = 40
_MOST_PATIENTS = 1000
_LARGE = 400  # the fewest patients at a site that is audited and recalibrated
_DRAWS = 4
_NEED_LABELS = [metric.name for metric in Binary().metrics if not metric.label_free]
_CHECKS = ("repeated", "relations", "unit", "recoded", "emptied", "swapped", "sentinel", "constant")


def measure_table(table: str, model: str, folder: Path) -> Iterator[dict]:
    rows, rng = scored_table(table, model, _MOST_PATIENTS), np.random.default_rng(0)
    sites = rows.groupby("center").label.agg(["size", "sum"])
    scored = sites.query("size >= 50 and 5 <= sum <= size - 5").index
    scored = rng.permutation(scored)[:_MOST_SITES]
    for fold in range(min(_FOLDS, len(scored))):
        held = scored[fold::_FOLDS]
        known = rows[~rows.center.isin(held)]
        release = fedgauge.make_release(
            known, folder / f"{table}{model}{fold}", site_column="center"
        )
        for site in held:
            site_rows = rows[rows.center == site]
            found = fedgauge.assess(release, site_rows).estimates
            truth = found.query("estimator == 'measured'").set_index("metric").estimate
            aucs = found.query("metric == 'auc' and estimator in ('auto', 'source', 'site_mean')")
            results = aucs.assign(kind="auc").to_dict("records")
            if len(site_rows) >= _LARGE:
                for _ in range(_DRAWS):
                    results += _with_labels(release, site_rows, truth, rng)
                results.append(_recalibrated(release, site_rows, folder / "local"))
            yield from (result | {"set": f"{table}, {model}"} for result in results)


def _with_labels(
    release: Path, site_rows: pd.DataFrame, truth: pd.Series, rng: np.random.Generator
) -> list:
    audit = site_rows.assign(label=site_rows.label.where(rng.permutation(len(site_rows)) < 100))
    some = fedgauge.assess(release, audit, labels_are_random=True).estimates
    later = site_rows.sample(300, replace=True, random_state=rng).assign(ward=np.arange(300) % 4)
    later["id"] = np.arange(300)
    found = fedgauge.assess(release, later, id_column="id", group_by="ward", accept=_CHECKS)
    whole = found.estimates.query("group == ''")
    whole = whole.assign(low=whole.future_low, high=whole.future_high)
    results = [{"kind": "gap", "flagged": "group_gap" in found.reason_codes}]
    for labels, table in (("100", some), ("all of 300", whole)):
        table = table[table.metric.isin(_NEED_LABELS)].dropna(subset="estimate")
        table = table.assign(kind="board", labels=labels, truth=table.metric.map(truth))
        results += table.to_dict("records")
    return results


def _recalibrated(release: Path, site_rows: pd.DataFrame, output: Path) -> dict:
    local = fedgauge.recalibrate(release, site_rows[:200], output, accept=_CHECKS)
    rest = site_rows[200:]
    result: dict = {"kind": "recalibration"}
    for when, path in (("before", release), ("after", local)):
        risk = fedgauge.predict(path, rest, accept=_CHECKS).risk.to_numpy()
        result[f"log_oe_{when}"] = abs(np.log(max(rest.label.sum(), 0.5) / risk.sum()))
        result[f"brier_{when}"] = np.mean((rest.label - risk) ** 2)
    return result


def main() -> None:
    logging.disable(logging.WARNING)
    sets = [*((table, model) for table in TABLES for model in MODELS), ("orchestra_icu", "saps3")]
    with tempfile.TemporaryDirectory() as folder:
        rows = pd.DataFrame(
            [row for chosen in sets for row in measure_table(*chosen, Path(folder))]
        )
    rows["error"], rows["held"] = (
        (rows.estimate - rows.truth).abs(),
        rows.truth.between(rows.low, rows.high),
    )
    aucs, board, fitted = (rows[rows.kind == kind] for kind in ("auc", "board", "recalibration"))
    by_set = aucs.pivot_table("error", "set", "estimator")
    by_set["coverage"] = aucs[aucs.estimator == "auto"].groupby("set").held.mean()
    by_set.loc["mean"] = by_set.mean()
    off = fitted.groupby((fitted.log_oe_before > np.log(1.25)).rename("off by a quarter"))
    columns = [name for name in fitted if name.startswith(("log_oe", "brier"))]
    gaps = rows[rows.kind == "gap"].flagged.astype(float)
    show(
        {
            "AUC: error in points, and auto's coverage": 100 * by_set,
            "Coverage (%)": 100 * board.pivot_table("held", "metric", "labels"),
            "Recalibrated on 200 labels (× 100)": (100 * off[columns].mean()).assign(
                sites=off.size()
            ),
            "Groups dealt at random": pd.Series({"reports": len(gaps), "flagged": gaps.sum()}),
        }
    )


if __name__ == "__main__":
    main()
