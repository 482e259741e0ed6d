import io
import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import fedgauge
from fedgauge import InputError
from fedgauge.estimators.results import COLUMNS, INTERVALS
from tests import making

ROWS, LABELS = making.new_site()


@pytest.fixture
def release(ehr_run):
    return making.release_of(ehr_run)


@pytest.fixture
def file(tmp_path):
    ROWS.to_csv(tmp_path / "patients.csv", index=False)
    return tmp_path / "patients.csv"


def test_assess_gives_the_studys_auto_values(ehr_run, release):
    figures, stored = ["estimate", *INTERVALS], ehr_run.estimates().query("estimator == 'auto'")
    for site in ("D", "H"):
        rows = making.patients().query("center == @site").drop(columns="label")
        own = fedgauge.assess(release, rows, site=site).estimates.query("estimator == 'auto'")
        own = own[own.metric.isin(stored.metric)]
        np.testing.assert_allclose(own[figures], stored[stored.site == site][figures], atol=1e-12)
        assert (
            making.pick(fedgauge.assess(release, rows).estimates).estimate
            != making.pick(own).estimate
        )


def test_each_verdict(release):
    auto = making.pick(fedgauge.assess(release, ROWS).estimates)
    for minimum, verdict in (
        (auto.future_low, "suitable"),
        (auto.future_high + 1e-9, "unsuitable"),
        (auto.future_high, "collect_labels"),
    ):
        assert fedgauge.assess(release, ROWS, minimum={"auc": minimum}).verdict == verdict
    at_the_minimum = fedgauge.assess(release, ROWS, minimum=f"auc={auto.estimate}")
    assert f"labels could decide. But if the true AUC is close to {auto.estimate:.3f}" in " ".join(
        at_the_minimum.reasons
    )
    assert (
        fedgauge.assess(release, ROWS, minimum=["auc=0.55", "sensitivity=99%"]).verdict
        == "unsuitable"
    )
    assert fedgauge.assess(release, ROWS, prevalence=0.005).verdict == "collect_cases"
    for n in (1, 3):
        assert fedgauge.assess(release, ROWS.head(n)).verdict == "collect_cases"


@pytest.mark.parametrize(
    ("change", "kind", "column"),
    [
        (lambda r: r.assign(age=r.age * 365), "unit", "age"),
        (lambda r: r.assign(lab=r.lab / 10), "unit", "lab"),
        (lambda r: r.assign(age=r.age.where(LABELS == 0, 999)), "sentinel", "age"),
        (lambda r: r.assign(grade=r.grade.str[:2]), "recoded", "grade"),
        (lambda r: r.assign(grade=r.grade.replace({"severe": "grave"})), "recoded", "grade"),
        (
            lambda r: r.assign(grade=r.grade.replace({"mild": "severe", "severe": "mild"})),
            "recoded",
            "grade",
        ),
        (lambda r: r.rename(columns={"age": "lab", "lab": "age"}), "swapped", "age"),
        (lambda r: r.rename(columns={"age": "grade", "grade": "age"}), "text", "age"),
        (lambda r: r.assign(lab=np.nan), "emptied", "lab"),
        (lambda r: r.assign(age=65), "constant", "age"),
        (lambda r: r.rename(columns={"age": "ages"}), "missing_column", "age"),
    ],
)
def test_faults_are_named(release, change, kind, column):
    found = fedgauge.assess(release, change(ROWS))
    assert (found.verdict, found.checks[0]["kind"]) == ("check_data", kind)
    assert f'"{column}"' in found.reasons[0]
    assert found.estimates.note.str.contains("untrustworthy").all()
    assert np.isfinite(making.pick(found.estimates).low)


def test_older_patients_and_faults_in_unused_columns_are_only_cautions(tmp_path):
    release = making.release_of(making.run_table(tmp_path, making.patients().assign(unused=1)))
    for rows, column in ((ROWS[ROWS.age > 70].assign(unused=1), "age"), (ROWS, "unused")):
        found = fedgauge.assess(release, rows)
        assert found.verdict != "check_data"
        assert {"severity": "caution", "columns": [column]}.items() <= found.checks[0].items()


def test_a_frame_with_any_index_equals_its_file(release, file):
    expected = fedgauge.assess(release, file, site="x").estimates
    for rows in (
        ROWS.set_axis([0] * len(ROWS)),
        ROWS.set_index(["id", "age"]),
        ROWS.convert_dtypes(),
        ROWS.astype({"grade": "category", "lab": "float32"}),
        ROWS.astype(object),
    ):
        pd.testing.assert_frame_equal(fedgauge.assess(release, rows, site="x").estimates, expected)


def test_groups(release):
    rows = ROWS.assign(
        seen=np.where(
            ROWS.index < 10, "2024-03-09", np.where(ROWS.index % 2, "2024-01-31", "2024-01-02")
        )
    )
    results = fedgauge.assess(release, rows, group_by="seen").estimates
    january, march = (
        making.pick(results[results.group == f"seen=2024-{month}"]) for month in ("01", "03")
    )
    assert january.estimate == pytest.approx(
        making.pick(fedgauge.assess(release, rows[10:]).estimates).estimate
    )
    assert (january.n, march.n) == (390, 10)
    assert "too small" in march.note


def test_predictions_measured_values_and_the_threshold(release, file):
    predicted = pd.read_csv(
        io.StringIO(
            making.command("predict", release, file, "--id-column", "id", "--threshold", 0.6).stdout
        )
    )
    assert predicted.id.equals(ROWS.id)
    assert (predicted.flagged == (predicted.risk >= 0.6)).all()
    results = fedgauge.assess(
        release, ROWS.assign(died=LABELS), label_column="died", threshold=0.6
    ).estimates
    assert making.pick(results).truth == pytest.approx(roc_auc_score(LABELS, predicted.risk))
    assert making.pick(results, "measured", "sensitivity").estimate == pytest.approx(
        predicted.flagged[LABELS == 1].mean()
    )
    assert np.isnan(making.pick(results, "source", "sensitivity").estimate)


def test_labels_that_show_a_broken_model_overrule_the_estimate(release):
    assert fedgauge.assess(release, ROWS, minimum="auc=0.62").verdict == "suitable"
    assert (
        fedgauge.assess(release, ROWS.assign(label=ROWS.index % 2), minimum="auc=0.62").verdict
        == "unsuitable"
    )


def test_risks_that_do_not_come_true_are_warned_of(release):
    def reasons(labels):
        return " ".join(fedgauge.assess(release, ROWS.assign(label=labels)).reasons)

    assert "too high" in reasons(LABELS * (ROWS.index % 2))
    assert "too high" not in reasons(LABELS)


def test_the_audit_loop(release, file, tmp_path):
    assert (
        making.command(
            "sample", release, file, "-n", 150, "--id-column", "id", "-o", tmp_path / "sheet.csv"
        ).exit_code
        == 0
    )
    sheet = pd.read_csv(tmp_path / "sheet.csv")
    assert (list(sheet), len(sheet), sheet.label.isna().all()) == (
        ["id", "label", "draw"],
        150,
        True,
    )
    assert (
        "exists already"
        in making.command("sample", release, file, "-o", tmp_path / "sheet.csv").stderr
    )
    sheet["label"] = sheet.id.map(dict(zip(ROWS.id, LABELS, strict=True)))
    sheet.to_csv(tmp_path / "sheet.csv", sep=";", index=False)

    before = making.pick(fedgauge.assess(release, file).estimates)
    after = making.pick(
        fedgauge.assess(
            release, ROWS[::-1], labels=tmp_path / "sheet.csv", id_column="id"
        ).estimates
    )
    assert after.n_labelled == 150
    assert after.high - after.low < before.high - before.low
    assert after.future_high - after.future_low < before.future_high - before.future_low
    in_column = ROWS.merge(sheet, how="left")
    assert making.pick(
        fedgauge.assess(release, in_column, id_column="id").estimates
    ).estimate == pytest.approx(after.estimate)
    assert (
        making.pick(
            fedgauge.assess(release, file, labels=sheet.head(60), id_column="id").estimates
        ).n_labelled
        == 60
    )


def test_labels_of_only_the_oldest_decide_nothing(release):
    rows = ROWS.assign(label=LABELS.where(ROWS.age > 70))
    found = fedgauge.assess(release, rows)
    assert found.verdict == "collect_labels" and "unknown_outcomes" in found.reason_codes
    assert (
        making.pick(fedgauge.assess(release, rows, labels_are_random=True).estimates).n_labelled
        == rows.label.count()
    )
    with pytest.raises(InputError, match='"nobody" is not in'):
        fedgauge.assess(
            release, ROWS, labels=pd.DataFrame({"id": ["nobody"], "label": [1]}), id_column="id"
        )


def test_formats(release, file):
    document = json.loads(
        making.command("assess", release, file, "--format", "json").stdout,
        parse_constant=pytest.fail,
    )
    table = pd.read_csv(
        io.StringIO(making.command("assess", release, file, "--format", "csv").stdout),
        float_precision="round_trip",
    )
    assert list(document)[:6] == [
        "verdict",
        "scorecard",
        "reasons",
        "reason_codes",
        "account",
        "checks",
    ]
    assert list(table) == list(document["estimates"][0]) == COLUMNS
    assert table.estimate[0] == document["estimates"][0]["estimate"]
    assert making.command("assess", release, file).stdout.startswith(
        f"Verdict: {document['verdict']}"
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--minimum", "acu=0.7"], 'Did you mean "auc"'),
        (["--minimum", "auc=70"], "between 0 and 1"),
        (["--prevalence", "15"], "between 0 and 1"),
        (["--group-by", "wards"], 'no column "wards"'),
        (["--group-by", "id"], "too many"),
        (["--label-column", "grade"], "two values"),
    ],
)
def test_bad_flags(release, file, flags, message):
    done = making.command("assess", release, file, *flags)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr


def test_the_report_never_replaces_an_input(release, file):
    assert "would be lost" in making.command("assess", release, file, "--report", file).stderr


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("model.json", lambda b: b[:-100], "checksum"),
        ("card.json", lambda b: b.replace(b'"auc": 0.7\n', b'"auc": 0.5\n'), "checksum"),
        ("manifest.json", lambda b: b[:50], "cut short"),
        ("manifest.json", lambda b: b.replace(b'"format": 4', b'"format": 5'), "Upgrade fedgauge"),
        (
            "manifest.json",
            lambda b: b.replace(b'"model.json"', b'"../release/model.json"'),
            "not there",
        ),
        ("source.json", None, "not there"),
        ("manifest.json", None, "holds no manifest"),
    ],
)
def test_damaged_releases(release, tmp_path, name, damage, message):
    path = shutil.copytree(release, tmp_path / "release") / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    with pytest.raises(InputError, match=message):
        fedgauge.assess(path.parent, ROWS)


def test_the_wrong_tracks_data(release, image_run, file):
    with pytest.raises(InputError, match="a table is needed here, not images"):
        fedgauge.assess(release, image_run.study.image_data)
    with pytest.raises(InputError, match="for images, not for a table"):
        fedgauge.assess(making.release_of(image_run), file)


def test_a_table_needs_no_project_and_no_heavy_library(release, file):
    shutil.copytree(release, file.parent / "release")
    script = (
        "import sys; from fedgauge.cli.main import main\n"
        "main(['assess', 'release', 'patients.csv', '--report', 'r.html'], standalone_mode=False)\n"
        "assert not {'torch', 'kedro', 'mlflow', 'flwr', 'matplotlib', 'PIL'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=file.parent, check=True)
    assert sorted(path.name for path in file.parent.iterdir()) == [
        "patients.csv",
        "r.html",
        "release",
    ]
