"""A suspicion asks, and never changes a figure. The data are simulated, unless they are public."""

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import fedgauge
from fedgauge.inputs.tables.table import read_table
from fedgauge.plans.defaults import PATIENT_IDS
from fedgauge.suggestions.questions import ask_about_patients
from tests import making

N = 300
NAMES = ["normal", "benign", "malignant"]


def classes(logits=False):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=N)
    scores = rng.normal(size=(N, 3)) + 2 * np.eye(3)[labels]
    scores = scores if logits else special.softmax(scores, axis=1)
    rows = pd.DataFrame(scores, columns=[f"score_{name}" for name in NAMES])
    return rows.assign(label=np.array(NAMES)[labels])


def hourly(n_patients, n_rows, seed=0):
    rng = np.random.default_rng(seed)
    rows = making.scored(n_patients, seed)[["score", "label"]]
    rows = rows.assign(pobyt=rng.permutation(10**5)[:n_patients]).loc[rows.index.repeat(n_rows)]
    rows["score"] = special.expit(special.logit(rows.score) + rng.normal(0, 0.8, len(rows)))
    return rows.sample(frac=1, random_state=seed).reset_index(drop=True)


def followed(n=800):
    rows = making.scored(n)[["score"]]
    rng = np.random.default_rng(1)
    event, lost = rng.exponential(5 / -np.log(1 - rows.score)), rng.uniform(0, 15, n)
    return rows.assign(time=np.minimum(event, lost), event=(event <= lost).astype(int))


TABLES = {
    "binary": making.scored(N)[["score", "label"]],
    "classes": classes(),
    "logits": classes(logits=True),
    "findings": pd.concat(
        [making.scored(N, k)[["score", "label"]].add_suffix(f"_f{k}") for k in range(2)], axis=1
    ),
}
RESULTS = {kind: fedgauge.validate(rows).estimates for kind, rows in TABLES.items()}
TEMPTING = ["id", "name", "address", "site", "time", "event", "row", "draw", "path", "file"]
TEMPTING += ["subject_id", "score_version", "score_date", "label_source", "Total"]


@given(
    kind=st.sampled_from(list(TABLES)),
    name=st.sampled_from(TEMPTING) | st.text("abcdéжklmn_ ", min_size=1, max_size=8).map(str.strip),
    n_values=st.sampled_from([1, 2, 25, 150, N]),
    spelling=st.sampled_from(["{}", "0.{}", "District {}", "2024-01-{:02}", "MRN77{:05}"]),
    is_sorted=st.booleans(),
)
def test_an_unused_column_gives_the_same_result_or_a_question_about_it(
    kind, name, n_values, spelling, is_sorted
):
    values = np.random.default_rng(0).permutation(N) % n_values
    cells = [spelling.format(value) for value in (np.sort(values) if is_sorted else values)]
    try:
        found = fedgauge.validate(TABLES[kind].assign(**{name or "x": cells}))
    except fedgauge.InputError as error:
        assert f'"{name}"' in str(error)
    else:
        assert found.estimates.equals(RESULTS[kind])


@pytest.mark.parametrize(("n_patients", "n_rows"), [(80, 48), (15, 100), (1000, 2), (3000, 20)])
def test_a_column_that_groups_rows_is_asked_about_in_any_language(n_patients, n_rows):
    rows = hourly(n_patients, n_rows)
    with pytest.raises(fedgauge.InputError, match='"pobyt".*--id-column.*--one-row-per-patient'):
        fedgauge.validate(rows)
    assert fedgauge.validate(rows, id_column="pobyt").estimates.n[0] == n_patients
    assert fedgauge.validate(rows, one_row_per_patient=True).estimates.n[0] == len(rows)


@pytest.mark.parametrize("name", PATIENT_IDS)
def test_a_default_name_needs_no_option(name):
    found = fedgauge.validate(hourly(80, 5).rename(columns={"pobyt": name.upper()}))
    assert (found.estimates.n[0], found.plan["id_column"]) == (80, name.upper())


def test_two_default_names_that_disagree_are_asked_about():
    rows = hourly(80, 5).rename(columns={"pobyt": "mrn"}).assign(patient_id=range(400))
    with pytest.raises(fedgauge.InputError, match="could each name the patient"):
        fedgauge.validate(rows)


def test_every_command_that_counts_patients_asks(score_release, tmp_path):
    rows = hourly(80, 20).assign(day="2025-01-05")
    for run in (
        lambda: fedgauge.assess(score_release, rows),
        lambda: fedgauge.monitor(score_release, rows, date_column="day"),
        lambda: fedgauge.sample(rows),
        lambda: fedgauge.make_release(rows, tmp_path / "r"),
        lambda: fedgauge.recalibrate(score_release, rows, tmp_path / "r"),
    ):
        with pytest.raises(fedgauge.InputError, match="Does it name the patient"):
            run()
    assert len(fedgauge.predict(score_release, rows)) == len(rows)


@pytest.mark.parametrize(
    "rounded",
    [
        lambda ids: [f"{number:.5E}" for number in ids + 10**7 * 123456],
        lambda ids: [f"{number // 100}00" for number in ids + 10**16 * 7],
        lambda ids: (ids + 900_000_000).astype(np.float32),
    ],
)
def test_rounded_ids_are_asked_about(rounded):
    rows = making.scored(2000).assign(number=rounded(np.arange(2000) * 7))
    with pytest.raises(fedgauge.InputError, match="rounded"):
        fedgauge.validate(rows, id_column="number")


def test_numbered_labels_need_the_order_of_the_classes():
    rows = classes()
    numbered = rows.assign(label=rows.label.astype("category").cat.codes)
    with pytest.raises(fedgauge.InputError, match='--classes "benign,malignant,normal"'):
        fedgauge.validate(numbered)
    found = fedgauge.validate(numbered, classes="benign,malignant,normal")
    accuracy = (rows.filter(like="score").idxmax(axis=1) == "score_" + rows.label).mean()
    assert found.estimates.estimate[0] == pytest.approx(accuracy)


def test_declared_classes_leave_a_stray_column_out():
    rows = classes().assign(score_version=2)
    assert fedgauge.validate(rows, classes=NAMES).estimates.equals(RESULTS["classes"])


def test_an_event_column_that_runs_backwards_is_asked_about():
    rows = followed()
    wanted = fedgauge.validate(rows, horizon=5).estimates
    backwards = rows.assign(event=1 - rows.event)
    with pytest.raises(fedgauge.InputError, match="run backwards"):
        fedgauge.validate(backwards, horizon=5)
    assert fedgauge.validate(backwards, horizon=5, positive_label=0).estimates.equals(wanted)


def test_only_the_public_table_of_hourly_rows_raises_a_question(real_data):
    asked = []
    for path in sorted(real_data.glob("tables/*.csv.gz")):
        try:
            ask_about_patients(read_table(path), ["label", "event"], ["score"], ["time"])
        except fedgauge.InputError:
            asked.append(path.name)
    assert asked == ["sepsis_hourly.csv.gz"]


def test_a_draft_is_a_plan_that_runs_and_holds_no_value(tmp_path):
    rows = hourly(200, 6).rename(columns={"score": "sepsis_risk", "label": "died"})
    rows["pobyt"] = "ZX" + rows.pobyt.astype(str)
    text = fedgauge.plan(rows, tmp_path / "plan.yml")
    assert yaml.safe_load(text) == {
        "score_column": "sepsis_risk",
        "score_scale": "probability",
        "label_column": "died",
    }
    assert "ZX" not in text
    with pytest.raises(fedgauge.InputError, match="Does it name the patient"):
        fedgauge.validate(rows, plan=tmp_path / "plan.yml")
    (tmp_path / "plan.yml").write_text(text.replace("# id_column:", "id_column:"))
    assert fedgauge.validate(rows, plan=tmp_path / "plan.yml").estimates.n[0] == 200
    with pytest.raises(fedgauge.InputError, match="exists already"):
        fedgauge.plan(rows, tmp_path / "plan.yml")


def test_classes_may_be_negative_numbers_and_in_any_order():
    numbers = dict(zip(NAMES, ["-1", "0", "1"], strict=True))
    rows = classes().replace(numbers).rename(columns=lambda c: c[:6] + numbers.get(c[6:], c[6:]))
    rows = rows.assign(**{f"new_{name}": rows[f"score_{name}"] for name in ("1", "-1", "0")})
    found = fedgauge.validate(rows, score_column=["score", "new"])
    accuracy = found.estimates.query("metric == 'accuracy'").estimate
    assert accuracy.tolist() == [RESULTS["classes"].estimate[0]] * 2
