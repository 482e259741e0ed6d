"""The study's page and its example assessment. All data here are simulated."""

import pytest

import fedgauge
from fedgauge.pipelines.reporting import example, nodes
from fedgauge.report.study_page import TrackResults, study_page, summary
from tools.studies import catalog_of


@pytest.fixture
def tables(ehr_run):
    return nodes.make_tables(ehr_run.estimates(), False, *ehr_run.stages)


def test_users_text_stays_text(ehr_run, tables):
    hostile = "<script>alert(1)</script>"
    tables["sites"]["site"] = hostile
    page = study_page([TrackResults(ehr_run, hostile, hostile, tables, {})])
    assert page.count("<script") == 1  # the page's own
    assert hostile not in page
    assert page.count("&lt;script&gt;") == 3 + len(tables["sites"])


def test_a_study_with_no_labelled_outside_site_says_so(ehr_run, tables):
    tables["estimator_errors"]["mae"] = float("nan")
    tables["model_comparison"] = tables["model_comparison"].query("rows == 'test'")
    results = TrackResults(ehr_run, "table.csv", "defaults", tables, {})
    assert summary(results).endswith("enough labels to measure the estimators' errors.")
    assert "The estimates are in" in study_page([results])


def test_a_long_table_is_cut_and_says_so(ehr_run, tables):
    tables["sites"] = tables["sites"].sample(201, replace=True, random_state=0)
    page = study_page([TrackResults(ehr_run, "table.csv", "defaults", tables, {})])
    assert "the first 200 of 201 rows" in page


def test_an_example_that_cannot_be_made_does_not_end_the_study(ehr_run, monkeypatch):
    def refuse(*arguments, **options):
        raise fedgauge.InputError("<why>")

    monkeypatch.setattr(example.fedgauge, "assess", refuse)
    catalog = catalog_of(ehr_run.study)
    page = example.assess_example(catalog.load("ehr.schema"), catalog.load("ehr.release"))
    assert "could not be made: &lt;why&gt;" in page
