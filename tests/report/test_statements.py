"""What a report says is true of that report, and is meant for a clinician."""

import html
import re

import numpy as np
import pandas as pd
import pytest

import fedgauge
from fedgauge.report.wording import without_flags
from tests import making
from tests.report import kinds


def text_of(page):
    """The words of a page, without the analyst's plan."""
    page = re.sub(r"<(style|script|pre)>.*?</\1>", "", page, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


@pytest.mark.parametrize("kind", ["no_labels", "broken", "rare", "models", "timeline", "network"])
def test_no_code_or_flag_is_shown(score_release, kind):
    text = text_of(kinds.KINDS[kind](score_release)._page())
    users_own = text.replace("early_warning_points", "")
    assert not re.findall(r"\w+_\w+|--\w+|\bnan\b|\bNone\b", users_own)


def test_a_command_is_left_out_wherever_its_sentence_starts():
    text = "No outcome is known. fedgauge sample draws the patients. Run fedgauge assess again."
    assert without_flags(text) == "No outcome is known."


@pytest.mark.parametrize("positive_class", [None, "pneumonia"])
def test_only_a_report_without_labels_says_that_it_has_none(tmp_path, positive_class):
    names = ["normal", "pneumonia"]
    release = fedgauge.make_release(kinds.classes(names, 600), tmp_path / "release")
    rows = kinds.classes(names, seed=1)
    labelled, unlabelled = (
        text_of(fedgauge.assess(release, given, positive_class=positive_class)._page()).lower()
        for given in (rows, rows.drop(columns="label"))
    )
    assert "without labels" in unlabelled
    assert not re.search("without labels|no label|gives labels", labelled)
    assert "pairs of checkpoints" not in labelled + unlabelled


def test_the_fingerprint_changes_with_the_outcomes_and_with_any_models_scores():
    rows = making.scored(300).assign(other=lambda rows: rows.score**2)
    changed = [rows, rows.assign(label=rows.label[::-1].to_numpy()), rows.assign(other=rows.score)]
    models = ["score", "other"]
    pages = [fedgauge.validate(each, score_column=models)._page() for each in [*changed, rows]]
    found = [re.search(r"fingerprint (\w+)", page)[1] for page in pages]
    assert len(set(found)) == 3 and found[0] == found[-1]


def test_the_estimate_is_not_said_to_assume_the_mix_of_the_table(tmp_path):
    text = text_of(kinds.estimated(tmp_path, n_classes=4))
    headline = re.search(r"The accuracy is estimated at (\S+%)", text)[1]
    assert f"the estimate of {headline} weighs several possible mixes" in text
    assert "assumes" not in text


def test_models_are_not_called_findings():
    rows = making.scored(600, slope=0.1)
    found = fedgauge.validate(rows.assign(other=rows.score / 2), score_column=["score", "other"])
    assert found.verdict == "unsuitable"
    assert "finding" not in text_of(found._page())


def test_findings_with_different_labels_do_not_share_the_count_of_the_first():
    rows = kinds.findings(2)
    rows.iloc[:20, 3] = np.nan
    assert "own outcomes, for 300 patients" not in text_of(fedgauge.validate(rows)._page())


def test_a_rare_outcome_is_counted_in_a_larger_crowd():
    rows = kinds.rare()
    text = text_of(fedgauge.validate(rows, threshold=0.001)._page())
    assert "What that means for 100,000 patients" in text
    counts = [int(n.replace(",", "")) for n in re.findall(r"About ([\d,]+) (?:are|have)", text)]
    table = pd.crosstab(rows.score < 0.001, rows.label == 0, normalize=True)
    assert counts == pytest.approx(100_000 * table.to_numpy().ravel(), abs=1)
    assert f"{rows.label.mean():.3%}" in text


@pytest.mark.parametrize("squeeze", [1, 1e-7])
def test_the_printed_threshold_flags_the_same_patients(squeeze):
    rows = making.scored(600)[["score", "label"]]
    rows["score"] = 0.5 + squeeze * (rows.score - 0.5)
    found = fedgauge.validate(rows)
    printed = float(re.search(r"flagged at (\S+)% or more", text_of(found._page()))[1])
    flagged = found.estimates.query("metric == 'flagged'").estimate.iloc[-1]
    assert (100 * rows.score >= printed - 1e-13).mean() == pytest.approx(flagged)


@pytest.mark.parametrize(
    ("kind", "subject", "chart"),
    [
        ("timeline", ("sensitivity", ""), "Sensitivity"),
        ("timeline_by_group", ("auc", "ward=Surgery"), "AUC where ward is Surgery"),
    ],
)
def test_what_raised_an_alert_is_charted(score_release, kind, subject, chart):
    history = kinds.KINDS[kind](score_release)
    assert subject in [(alert["metric"], alert["group"] or "") for alert in history.alerts]
    assert f'aria-label="{chart}"' in history._page()
