"""One comparison, with a release or with earlier periods. All patients are simulated."""

import numpy as np
import pandas as pd
import pytest

import fedgauge
from tests.making import scored

LOW = {"auc": 0.6}
NEW = scored(1200, seed=2)


def release_of(folder, sites):
    """With several sites, the first does not record urea, which the score follows most."""
    rows = scored(600 * sites).assign(site=lambda rows: rows.index % sites)
    if sites > 1:
        rows["urea"] = rows.urea.mask(rows.site == 0)
    return fedgauge.make_release(rows, folder / "release", site_column="site")


def problems(checks):
    return [(c["kind"], c["columns"][0]) for c in checks if c["severity"] == "problem"]


@pytest.mark.parametrize("sites", [1, 8])
@pytest.mark.parametrize("evidence", ["none", "labels", "recalibration"])
def test_an_emptied_main_predictor_blocks_suitable(tmp_path, sites, evidence):
    release = release_of(tmp_path, sites)
    if evidence == "recalibration":
        release = fedgauge.recalibrate(release, scored(1500, seed=1), tmp_path / "local")
    rows = NEW if evidence == "labels" else NEW.drop(columns="label")
    can_pass = (sites, evidence) != (1, "none")
    assert (fedgauge.assess(release, rows, minimum=LOW).verdict == "suitable") == can_pass

    found = fedgauge.assess(release, rows.assign(urea=np.nan), minimum=LOW)
    assert found.verdict == ("check_data" if can_pass else "collect_labels")
    assert (found.checks[0]["kind"], found.checks[0]["columns"]) == ("emptied", ["urea"])


def test_a_recalibrated_release_is_not_lenient(tmp_path):
    release = release_of(tmp_path, 1)
    local = fedgauge.recalibrate(release, scored(1500, seed=1), tmp_path / "local")
    rows = NEW.assign(pulse=np.roll(NEW.pulse, 1)).drop(columns="label")
    assert not problems(fedgauge.assess(release, rows).checks)
    assert problems(fedgauge.assess(local, rows).checks) == [("relations", "pulse")]


IN_PART = NEW.index % 4 == 0


@pytest.mark.parametrize(
    ("code", "urea"),
    [
        ("emptied", NEW.urea.mask(IN_PART)),
        ("pile_up", NEW.urea.mask(IN_PART, 7.0)),
        ("relations", NEW.urea.mask(NEW.index % 2 == 0, np.roll(NEW.urea, 1))),
    ],
)
def test_earlier_periods_show_a_fault_that_the_release_cannot(score_release, code, urea):
    broken = NEW.assign(urea=urea)
    assert not problems(fedgauge.assess(score_release, broken).checks)
    rows = pd.concat(
        [scored(1200, seed=4).assign(day="2024-01-31"), broken.assign(day="2024-02-29")]
    )
    first, second = fedgauge.monitor(score_release, rows, date_column="day").periods
    assert (problems(first["checks"]), problems(second["checks"])) == ([], [(code, "urea")])


def test_a_patients_many_rows_are_one_observation(score_release):
    """Six of a month's 40 patients lack a value by chance. They have 30 rows each."""

    def month(seed, day, lacking):
        patients = scored(40, seed).assign(day=day, id=np.arange(40) + 100 * seed)
        patients.loc[: lacking - 1, "urea"] = np.nan
        return patients.loc[patients.index.repeat(30)]

    rows = pd.concat([month(1, "2024-01-31", 1), month(2, "2024-02-29", 6)])
    history = fedgauge.monitor(score_release, rows, date_column="day", id_column="id")
    assert not problems(history.periods[1]["checks"])


@pytest.mark.parametrize(("grade", "codes"), [(1, []), (9, [("sentinel", "stage")])])
def test_a_lower_grade_is_no_code_for_unknown(tmp_path, grade, codes):
    def staged(rows):
        return rows.assign(stage=np.where(rows.score > 0.3, 4, 3))

    release = fedgauge.make_release(staged(scored(1000)), tmp_path / "release")
    rows = staged(NEW)
    rows.loc[rows.score < 0.08, "stage"] = grade
    assert problems(fedgauge.assess(release, rows).checks) == codes


def test_rare_flags_that_coincide_in_one_period_raise_no_alert(tmp_path):
    def flagged(rows, step):
        return rows.assign(**{f"flag{k}": np.roll(rows.index < 12, k * step) * 1 for k in range(3)})

    release = fedgauge.make_release(flagged(scored(1200), 100), tmp_path / "release")
    first = flagged(scored(400, seed=1), 0).assign(day="2024-01-31")
    second = flagged(scored(400, seed=2), 100).assign(day="2024-02-29")
    assert not fedgauge.monitor(release, pd.concat([first, second]), date_column="day").alerts
