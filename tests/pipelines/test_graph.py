"""The graph that kedro-viz draws is how the data flow."""

import ast
import inspect

import pytest
from kedro.io import MemoryDataset
from kedro_datasets.json import JSONDataset
from kedro_datasets.matplotlib import MatplotlibDataset
from kedro_datasets.pandas import CSVDataset
from kedro_datasets.partitions import PartitionedDataset

from fedgauge import InputError
from fedgauge.parameters.study import Study
from fedgauge.project.config import packaged_catalog
from fedgauge.store.checkpoints import CheckpointFolder
from tests import making
from tools.studies import PIPELINES, catalog_of, run_pipeline, run_stage

WHOLE = PIPELINES["__default__"] + PIPELINES["tuning"]
ROWS = making.patients({"A": 300, "B": 200, "C": 100})


def test_only_the_users_data_and_the_parameters_come_from_outside():
    free = {name for name in WHOLE.inputs() if not name.startswith("params:")}
    data = {"ehr.table", "images.image_data"}
    assert free == data | {"ehr.data_fingerprint", "images.data_fingerprint"}
    assert {n for n in WHOLE.datasets() if ":" not in n} == set(packaged_catalog(Study()))


def test_every_parameter_is_some_nodes_or_the_catalogs():
    taken = [name.removeprefix("params:") for name in WHOLE.inputs()]
    unused = [k for k in Study().flat() if not any(f"{k}.".startswith(f"{t}.") for t in taken)]
    assert unused == ["table", "data_source"]


@pytest.mark.parametrize("node", WHOLE.nodes, ids=lambda node: node.name)
def test_a_node_uses_each_of_its_inputs(node):
    (function,) = ast.parse(inspect.getsource(node.func)).body
    used = {n.id for part in function.body for n in ast.walk(part) if isinstance(n, ast.Name)}
    assert set(inspect.signature(node.func).parameters) <= used
    assert not {"params:study", "parameters"} & set(node.inputs)


def test_results_are_stored_in_kedros_own_types():
    catalog = catalog_of(Study())
    kinds = {"schema": JSONDataset, "estimates": CSVDataset, "tables": PartitionedDataset}
    for name, kind in (kinds | {"figures": MatplotlibDataset}).items():
        assert isinstance(catalog[f"ehr.{name}"], kind)
    assert not [n for n in WHOLE.all_inputs() if ":" not in n and type(catalog[n]) is MemoryDataset]


def test_the_table_loads_as_it_was_written(tmp_path):
    table = catalog_of(making.table_study(tmp_path, ROWS)).load("ehr.table")
    assert (list(table), table.grade.tolist()) == (list(ROWS), ROWS.grade.tolist())


def test_checkpoints_can_be_saved_from_elsewhere(tmp_path, ehr_run):
    trained, catalog = catalog_of(ehr_run.study), catalog_of(Study(out=str(tmp_path)))
    catalog.save("ehr.checkpoints", trained.load("ehr.checkpoints"))
    copied = CheckpointFolder(tmp_path / "06_models/ehr/checkpoints")
    assert len(copied) == 16
    assert copied.about(max(copied)) == trained.load("ehr.checkpoints").about(max(copied))


def test_starting_after_the_partition_notices_that_the_table_has_changed(tmp_path):
    making.prepare(making.table_study(tmp_path, ROWS), "ehr")
    later = PIPELINES["data_prep"].from_nodes("ehr.agree_on_schema")
    with pytest.raises(InputError, match="data_prep are stale: the data have changed"):
        run_pipeline(later, "ehr", making.table_study(tmp_path, ROWS[1:]))


def test_staleness_follows_the_graph_and_no_further(tmp_path):
    making.run_table(tmp_path, ROWS)
    changed = making.table_study(tmp_path, ROWS, ofa={"rounds": 2, "epochs": 1})
    assert run_stage("baselines", "ehr", changed).name == "baselines"
    with pytest.raises(InputError, match="ofa are stale: ofa.rounds was 1 and is now 2"):
        run_stage("assessment", "ehr", changed)
    run_stage("ofa", "ehr", changed)
    with pytest.raises(InputError, match="assessment are stale: an earlier stage has changed"):
        run_pipeline(PIPELINES["reporting"].to_outputs("ehr.estimates"), "ehr", changed)
