"""Runs of the ehr track that table estimators are measured on. `make bench-data` builds them."""

import sys
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

from benchmarks.places import CACHE, data_folder
from fedgauge.parameters.study import Study
from fedgauge.report.run import Run
from tools.studies import run_stage, run_track, stored_run

IST, RANDOM_SITES = ("ist_hospital", "ist_country"), "ist_random_sites"
OTHERS = ("mexico_covid", "orchestra_icu", "severe_malaria", "eicu_demo")
NOT_PREDICTORS = {
    "mexico_covid": ["date"],
    "orchestra_icu": ["date", "saps3", "saps3_risk"],
    "severe_malaria": ["date"],
}


@dataclass(frozen=True)
class TableRun:
    table: str
    seed: int

    @property
    def out(self) -> Path:
        return CACHE / "tables" / self.table / str(self.seed)

    @property
    def study(self) -> Study:
        file = (
            self.out / "random_sites.csv"
            if self.table == RANDOM_SITES
            else data_folder() / f"tables/{self.table}.csv.gz"
        )
        parameters = {"table": str(file), "out": str(self.out), "seed": self.seed}
        parameters["exclude_columns"] = NOT_PREDICTORS.get(self.table, [])
        # OFA's autoencoder is trained in full on the stroke trial only, where OFA is compared.
        return Study.parse(
            parameters | ({"ofa": {"rounds": 1, "epochs": 1}} if self.table in OTHERS else {})
        )

    def build(self) -> None:
        if (self.out / "finished").exists():
            return
        print(f"Building {self.table}, seed {self.seed}", file=sys.stderr)
        self.out.mkdir(parents=True, exist_ok=True)
        if self.table == RANDOM_SITES:  # sites that do not differ
            rows = pd.read_csv(data_folder() / "tables/ist_country.csv.gz")
            rows["center"] = np.random.default_rng(self.seed).permutation(len(rows)) % 40
            rows.to_csv(self.out / "random_sites.csv", index=False)
        run_track(self.study, "ehr")
        (self.out / "finished").touch()

    def load(self, with_auto: bool = True) -> Run:
        """The cached run, with `auto` fitted anew from its cached predictions."""
        self.build()
        if with_auto:
            run_stage("assessment", "ehr", self.study)
        return stored_run(self.study, "ehr")


def table_runs(*tables: str, seeds: int = 3) -> list[TableRun]:
    return [TableRun(table, seed) for seed in range(seeds) for table in tables]


if __name__ == "__main__":
    joblib.Parallel(-1)(
        joblib.delayed(run.build)() for run in table_runs(*IST, *OTHERS, RANDOM_SITES)
    )
