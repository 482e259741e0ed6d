"""Studies of a few sites of a public table, and their models' AUC at the table's other sites."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.places import data_folder
from benchmarks.table_runs import NOT_PREDICTORS
from fedgauge.federation.ehr.learners import learner_for
from fedgauge.federation.ehr.training import Trained
from fedgauge.inputs.tables.cells import cell_key
from fedgauge.inputs.tables.schema import TableSchema, encode
from fedgauge.inputs.tables.table import Table
from fedgauge.parameters.groups import Ofa
from fedgauge.parameters.study import Study
from fedgauge.project.template import packaged_conf
from fedgauge.records import Json
from tools.studies import layout_of, run_stage, stored_run


def public_table(table: str) -> pd.DataFrame:
    """Return a table's site, outcome and predictors."""
    rows = pd.read_csv(data_folder() / f"tables/{table}.csv.gz")
    return rows.drop(columns=NOT_PREDICTORS.get(table, []))


def codebook(table: str) -> Json | str:
    """The stroke trial has a codebook. For another table, its whole range stands in for one."""
    if table.startswith("ist_"):
        return str(packaged_conf() / "ist_private/codebook.yml")
    entries = {}
    for name, cells in public_table(table).drop(columns=["center", "label"]).items():
        if cells.dtype.kind in "if":
            entries[name] = {"low": float(cells.min()), "high": float(cells.max())}
        else:
            keys = {cell_key(cell) for cell in cells.dropna().unique()}
            entries[name] = {"categories": sorted(keys - {None})}
    return entries


def private(book: Json | str, epsilon: float) -> Json:
    """Return the parameters that make a study private."""
    return {"ehr": {"model": "logistic"}, "privacy": {"epsilon": epsilon, "codebook": book}}


def study_of(rows: pd.DataFrame, federation: list[str], folder: Path, parameters: Json) -> Study:
    """Write the `rows` to `folder`, and return a study of them."""
    rows.to_csv(folder / "table.csv", index=False)
    given = {"table": str(folder / "table.csv"), "out": str(folder / "out")}
    given |= {"federation": federation, "one_row_per_patient": True}
    return Study.parse(given | {"ofa": {"rounds": 1, "epochs": 1}} | parameters)


def outside_auc(study: Study, outside: Table, is_prepared: bool = False) -> float:
    """Train, and return the mean AUC over the `outside` sites, weighted by their events.

    The sites are those that a study would score. The AUC is scikit-learn's, and has no noise.
    """
    if not is_prepared:
        run_stage("data_prep", "ehr", study)
    trained = Trained(**run_stage("federated_training", "ehr", study).content["trained"])
    schema = TableSchema(**stored_run(study, "ehr").content("data_prep")["schema"])
    learner = learner_for(study.ehr, schema)
    model = trained.model(learner, layout_of(study, "ehr").checkpoints)
    rows = outside.cells[["center", "label"]]
    rows = rows.assign(margin=learner.margins(model, encode(outside, schema).features))
    least = Ofa()
    sites = [
        (roc_auc_score(site.label, site.margin), site.label.sum())
        for _, site in rows.groupby("center")
        if len(site) >= least.min_patients
        and least.min_per_class <= site.label.sum() <= len(site) - least.min_per_class
    ]
    aucs, events = np.array(sites).T
    return float(np.average(aucs, weights=events))
