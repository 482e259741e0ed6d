"""An outcome type that is defined outside the package works in every command."""

import json
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import fedgauge
from fedgauge.messages import Message
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.statistic import mean_statistic
from fedgauge.outcomes.base import Labels
from fedgauge.outcomes.binary import Binary
from fedgauge.outcomes.registry import OUTCOME_TYPES

WEEK = 7

WASTED_BEDS = Metric(
    name="wasted_beds",
    label="share of beds held in vain",
    meaning="The share of all patients who are flagged and leave within a week.",
    compute=lambda s: mean_statistic(s.decisions.flagged * (1 - s.events), s.weights),
    better="lower",
)


@dataclass(frozen=True)
class LongStay(Binary):
    """A stay of over a week. It is read from two columns, and has a metric and a remark."""

    name = "long_stay"
    description = "a score for a long stay"
    options = ("label_column",)
    default_minimum = {"auc": 0.65}

    @classmethod
    def of(cls, outputs, plan):
        if outputs.outcome_type != cls.name and plan.label_column != "ward_days":
            return None
        return replace(cls.for_score(outputs, plan), label_column="ward_days")

    @property
    def export_columns(self):
        return ["icu_days", "ward_days"]

    @property
    def sheet_columns(self):
        return ["days_in_icu", "days_on_ward"]

    def read_labels(self, columns, names):
        days = sum(columns.numbers(name, "a length of stay", "Write days.") for name in names)
        return Labels(np.where(np.isnan(days), -1, days > WEEK))

    @property
    def metrics(self):
        return [*super().metrics, WASTED_BEDS]

    def remarks(self, seen):
        yield Message("long_stay", "A long stay is one of over a week.")


@pytest.fixture(autouse=True)
def registered():
    OUTCOME_TYPES.insert(0, LongStay)
    yield
    OUTCOME_TYPES.remove(LongStay)


def patients(n, seed):
    """Simulated patients, whose score is their true risk of a long stay."""
    rng = np.random.default_rng(seed)
    risk = expit(rng.normal(-1, 1.5, n))
    days = np.where(rng.random(n) < risk, rng.integers(8, 30, n), rng.integers(1, 8, n))
    in_icu = rng.binomial(days, 0.3)
    return pd.DataFrame(
        {
            "patient_id": [f"P{seed}-{i}" for i in range(n)],
            "sex": rng.choice(["F", "M"], n),
            "score": risk,
            "icu_days": in_icu,
            "ward_days": days - in_icu,
        }
    )


def is_long(rows):
    return rows.icu_days + rows.ward_days > WEEK


def auc_of(rows):
    return roc_auc_score(is_long(rows), rows.score)


def measured(estimates, metric):
    return estimates[(estimates.estimator == "measured") & (estimates.metric == metric)]


@pytest.fixture
def release(registered, tmp_path):
    path = tmp_path / "release"
    fedgauge.make_release(patients(2000, 0), path, label_column="ward_days", threshold=0.3)
    return path


def test_it_is_validated_grouped_and_reported(tmp_path):
    rows = patients(1500, 1)
    found = fedgauge.validate(
        rows, label_column="ward_days", threshold=0.3, group_by="sex", report=tmp_path / "r.html"
    )

    assert found.verdict == "suitable"
    assert found.plan["minimum"] == {"auc": 0.65}
    assert "long_stay" in found.reason_codes
    groups = {"": rows} | {f"sex={sex}": group for sex, group in rows.groupby("sex")}
    aucs, wasted = (
        measured(found.estimates, metric).set_index("group").estimate.to_dict()
        for metric in ("auc", "wasted_beds")
    )
    assert aucs == pytest.approx({name: auc_of(group) for name, group in groups.items()})
    assert wasted == pytest.approx(
        {name: ((group.score >= 0.3) & ~is_long(group)).mean() for name, group in groups.items()}
    )
    page = (tmp_path / "r.html").read_text("utf-8").lower()
    assert WASTED_BEDS.label in page and "a long stay is one of over a week" in page


def test_its_metric_can_have_a_minimum():
    options = {"label_column": "ward_days", "threshold": 0.3, "minimum": {"wasted_beds": 0.05}}
    found = fedgauge.validate(patients(1500, 1), **options)
    assert found.verdict == "unsuitable" and "below_minimum" in found.reason_codes


def test_its_outcome_is_no_predictor_in_a_release(release):
    schema = json.loads((release / "schema.json").read_text("utf-8"))
    assert [column["name"] for column in schema["columns"]] == ["score", "sex"]


def test_it_is_audited(release):
    rows = patients(1500, 2)
    export = rows.drop(columns=["icu_days", "ward_days"])
    assert fedgauge.assess(release, export).verdict == "collect_labels"

    sheet = fedgauge.sample(release, export, n=200)
    assert {"days_in_icu", "days_on_ward"} <= set(sheet) and "label" not in sheet
    drawn = rows.set_index("patient_id").loc[sheet.patient_id]
    sheet = sheet.assign(days_in_icu=drawn.icu_days.array, days_on_ward=drawn.ward_days.array)
    found = fedgauge.assess(release, export, labels=sheet)

    assert found.verdict == "suitable"
    (auc,) = found.estimates.query("estimator == 'auto' and metric == 'auc'").itertuples()
    assert auc.n_labelled == 200
    assert auc.low < auc_of(rows) < auc.high


def test_it_is_monitored(release, tmp_path):
    months = [patients(600, month).assign(date=f"2024-0{month}-15") for month in range(1, 6)]
    months[-1]["score"] = months[-1].score.to_numpy()[::-1]  # each score is another patient's
    history = fedgauge.monitor(
        release,
        pd.concat(months, ignore_index=True),
        date_column="date",
        as_of="2024-05-31",
        report=tmp_path / "history.html",
    )

    aucs = measured(history.estimates, "auc").estimate
    assert list(aucs) == pytest.approx([auc_of(month) for month in months])
    assert {(a["period"], a["kind"]) for a in history.alerts} == {("2024-05", "performance")}
    assert "2024-05" in (tmp_path / "history.html").read_text("utf-8")


def test_its_release_is_refused_where_the_type_is_unknown(release, monkeypatch):
    monkeypatch.setattr("fedgauge.outcomes.registry.OUTCOME_TYPES", OUTCOME_TYPES[1:])
    with pytest.raises(fedgauge.InputError, match='"long_stay"'):
        fedgauge.assess(release, patients(100, 3))
