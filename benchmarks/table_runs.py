"""Runs of the ehr track that table estimators are measured on. `make bench-data` builds them."""

import sys
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

from benchmarks.places import CACHE, data_folder
from fedgauge.federation.partition import partition_table
from fedgauge.parameters import Study
from fedgauge.pipelines.estimation import train_pooled
from fedgauge.pipelines.stages import layout_of, run_stage
from fedgauge.report.run import Run
from fedgauge.store.stages import Stage

IST, DEALT = ("ist_hospital", "ist_country"), "ist_dealt_at_random"
SEEDS = range(10)
_STAGES = ("schema", "training", "ofa", "baselines", "pooled")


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
            self.out / "dealt.csv"
            if self.table == DEALT
            else data_folder() / f"tables/{self.table}.csv.gz"
        )
        return Study.parse({"table": str(file), "out": str(self.out), "seed": self.seed})

    def build(self) -> None:
        if (self.out / f"{_STAGES[-1]}.json").exists():
            return
        print(f"Building {self.table}, seed {self.seed}", file=sys.stderr)
        self.out.mkdir(parents=True, exist_ok=True)
        if self.table == DEALT:  # sites that do not differ
            rows = pd.read_csv(data_folder() / "tables/ist_country.csv.gz")
            rows["center"] = np.random.default_rng(self.seed).permutation(len(rows)) % 40
            rows.to_csv(self.out / "dealt.csv", index=False)
        study = self.study
        layout_of(study, "ehr").sites.replace(partition_table(study))
        schema = run_stage("data_prep", "ehr", study)
        training = run_stage("federated_training", "ehr", study, schema)
        ofa, baselines = (
            run_stage(name, "ehr", study, schema, training) for name in ("ofa", "baselines")
        )
        pooled = train_pooled(study, schema, training, baselines)
        for name, stage in zip(_STAGES, (schema, training, ofa, baselines, pooled), strict=True):
            stage.write(self.out / f"{name}.json")

    def load(self, with_auto: bool = True) -> Run:
        """The cached run, with `auto` learnt anew from its cached predictions."""
        self.build()
        schema, training, ofa, *others = (Stage.read(self.out / f"{name}.json") for name in _STAGES)
        auto = (
            [run_stage("assessment", "ehr", self.study, schema, training, ofa)] if with_auto else []
        )
        return Run(self.study, [schema, training, *auto, ofa, *others])


def table_runs(*tables: str) -> list[TableRun]:
    return [TableRun(table, seed) for seed in SEEDS for table in tables]


if __name__ == "__main__":
    joblib.Parallel(-1)(joblib.delayed(run.build)() for run in table_runs(*IST, DEALT))
