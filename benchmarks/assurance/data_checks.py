"""The data checks alone, at the assurance benchmark's sites and at each federation's.

Run it as `python -m benchmarks.assurance.data_checks`. It takes minutes, since it makes each
release once and tries no minimum.
"""

import argparse
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import fedgauge
from benchmarks import table_checks
from benchmarks.assurance import survival_routes, table_routes
from benchmarks.assurance.faults import SCORE_FAULTS
from benchmarks.assurance.jobs import Job, jobs
from benchmarks.assurance.table_routes import Site
from benchmarks.summaries import Tables, show
from benchmarks.table_runs import IST, OTHERS, TableRun
from fedgauge.records import derive_seed
from fedgauge.release.federated import FederatedPredictor
from fedgauge.release.folder import Release
from tools.studies import layout_of

_FAULTY_SITES = 4  # of a federation's outside sites


def _sites(job: Job, rng: np.random.Generator, folder: Path) -> list[Site]:
    if job.route == "scores":
        return table_routes.score_sites(job.data, job.model, job.known, rng, folder)
    if job.route == "trees":
        return table_routes.tree_sites(job.data, job.known, rng, folder)
    return survival_routes.survival_sites(job.data, job.known, rng, folder)


def _problems(release: Path, rows: pd.DataFrame, **options: object) -> list[str]:
    """The codes that stop `assess` without outcomes, as check_data or as a refusal."""
    rows = rows.drop(columns=["label", "time", "event"], errors="ignore")
    try:
        checks = fedgauge.assess(release, rows, id_column="id", **options).checks
    except fedgauge.InputError:
        return ["refused"]
    return [check["kind"] for check in checks if check["severity"] == "problem"]


def job_rows(job: Job) -> Iterator[dict]:
    """Assess each of a job's sites as it is, by age group too, and with one fault in its score."""
    rng = np.random.default_rng(derive_seed(job.name))
    about = {"route": job.route, "data": job.data, "known": job.known}
    with tempfile.TemporaryDirectory() as folder:
        for site in _sites(job, rng, Path(folder)):
            grouping = {"group_by": "band"} if "band" in site.rows else {}
            codes = _problems(site.release, site.rows, **grouping)
            yield about | {"kind": "sound", "raised": bool(codes), "codes": " ".join(codes)}
            if job.route != "trees":
                fault = str(rng.choice(list(SCORE_FAULTS)))
                scores = SCORE_FAULTS[fault](site.rows.score.astype(float), rng)
                caught = bool(_problems(site.release, site.rows.assign(score=scores)))
                yield about | {"kind": "score", "fault": fault, "caught": caught}


def federation_rows(table: str) -> Iterator[dict]:
    """Break each important column at a few outside sites, and check their subpopulations."""
    run = TableRun(table, seed=0)
    run.build()
    layout = layout_of(run.study, "ehr")
    predictor = FederatedPredictor(Release.open(layout.release))
    rng = np.random.default_rng(derive_seed(table))
    for place, site in enumerate(rng.permutation(list(predictor.summary.measured))):
        cells = layout.sites[site].table().cells
        if place < _FAULTY_SITES:
            found = [*table_checks.false_alarms(cells, predictor)]
            found += table_checks.faults(cells, predictor, rng)
        else:
            found = [next(table_checks.false_alarms(cells, predictor))]
        yield from (row | {"data": table} for row in found)


def tables(rows: pd.DataFrame) -> Tables:
    """Every figure is a percentage. A table that has no trials is left out."""
    layouts = {
        "Sound sites given check_data, by known sites": ("sound", "raised", "data", "known"),
        "The same, by route": ("sound", "raised", "data", "route"),
        "Faults of a score that were stopped": ("score", "caught", "fault", "route"),
        "A federation's sound sites given check_data": ("alarm", "raised", "on", "data"),
        "Faults caught, with the column named": ("fault", "caught", "fault", "data"),
    }
    found = {}
    for title, (kind, value, index, columns) in layouts.items():
        chosen = rows[rows.kind == kind]
        if len(chosen):
            table = chosen.astype({value: float}).pivot_table(value, index, columns, margins=True)
            found[title] = (100 * table).assign(trials=chosen.groupby(index).size())
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", action="append", help="a table; by default all")
    parser.add_argument("--rows", type=Path, help="a CSV file for every trial")
    asked = parser.parse_args()
    rows = []
    for table in (*IST, *OTHERS):
        if table in (asked.data or [table]):
            rows += federation_rows(table)
    logging.disable(logging.WARNING)
    for job in jobs(seeds=1):
        is_wanted = job.data in (asked.data or [job.data]) and not job.sector
        if is_wanted and job.route in ("scores", "trees", "survival"):
            rows += job_rows(job)
    if asked.rows:
        pd.DataFrame(rows).to_csv(asked.rows, index=False)
    show(tables(pd.DataFrame(rows)))


if __name__ == "__main__":
    main()
