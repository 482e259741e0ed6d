"""The gate: every type that leaves has a declaration, and a value that breaks one is refused."""

import pandas as pd
import pytest

import fedgauge
from fedgauge.disclosure.declarations import DECLARATIONS
from fedgauge.disclosure.gate import DisclosureError, let_out, types_in
from fedgauge.disclosure.tables import let_out_table
from fedgauge.disclosure.trees import holds_node_statistics
from fedgauge.estimators.risk.validation_sums import MarginBins
from fedgauge.federation.ehr.data_prep import Columns
from fedgauge.federation.ehr.site_scores import Performance
from fedgauge.federation.permissions import steps_of
from fedgauge.federation.site import Hello
from fedgauge.inputs.tables.column_summary import ColumnSummary
from fedgauge.parameters.study import TRACKS
from fedgauge.records import Record
from tests import making
from tools.generated_docs import RELEASE_PARTS

SITE = {"name": "A", "role": None, "digest": "", "min_cell": 10}


@pytest.mark.parametrize(
    "kind", [*(step.reply_type for step in steps_of(TRACKS).values()), *RELEASE_PARTS]
)
def test_every_type_that_leaves_has_a_declaration(kind):
    assert [inner for inner in types_in(kind) if inner not in DECLARATIONS] == []


def test_a_type_without_a_declaration_is_refused_even_if_its_parent_has_one():
    class Rows(Record):
        values: list[float]

    class HelloWithRows(Hello):
        rows: list[float]

    for value in (Rows(values=[1]), HelloWithRows(**SITE, rows=[1]), {"n": 100}):
        with pytest.raises(DisclosureError):
            let_out(value, 10)


@pytest.mark.parametrize(
    "value",
    [
        Hello(**SITE, n=9),
        Hello(**SITE, n=11, labelled=11, events=11),
        Performance(labelled=40, events=1, metrics={}),
        MarginBins(counts=[20, 9], means=[0, 1], deviations=[1, 1]),
        Columns(columns={"ward": ColumnSummary(n=100, counts={"general": 97, "burns": 3})}),
        Columns(columns={"mrn": ColumnSummary(n=100, identifies=True, counts={"mrn1": 12})}),
    ],
)
def test_a_value_that_breaks_its_rule_is_refused(value):
    with pytest.raises(DisclosureError):
        let_out(value, 10)


def test_a_studys_table_loses_the_outcomes_of_a_uniform_site():
    table = pd.DataFrame({"site": ["A", "B"], "labelled": [11, 50], "events": [11, 20]})
    safe = let_out_table("sites", table.assign(prevalence=[1, 0.4]), 10)
    assert safe.labelled.tolist() == [11, 50]
    assert safe[["events", "prevalence"]].isna().all(axis=1).tolist() == [True, False]
    with pytest.raises(DisclosureError):
        let_out_table("patients", table, 10)


def test_a_release_made_from_an_older_one_passes_the_gate(tmp_path):
    old = making.STORED / "ehr_release"
    rows = pd.read_csv(making.STORED / "simulated_patients.csv")
    assert holds_node_statistics((old / "model.json").read_bytes())
    new = fedgauge.recalibrate(old, rows, tmp_path / "new", prevalence=0.3)
    assert not holds_node_statistics((new / "model.json").read_bytes())
    before, after = (fedgauge.predict(release, rows).risk for release in (old, new))
    assert before.rank().tolist() == after.rank().tolist()
