"""`suitable` needs evidence, and evidence is kept. All patients here are simulated."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import fedgauge
from benchmarks.assurance.faults import SCORE_FAULTS
from benchmarks.monitoring import FEED_FAULTS
from tests.making import pick, scored

LOW = {"auc": 0.6}


def patients(n, seed, **shift):
    return scored(n, seed, **shift).drop(columns="center", errors="ignore")


def release_of(folder, sites, **options):
    rows = patients(600 * sites, 0).assign(site=lambda rows: rows.index % sites)
    return fedgauge.make_release(rows, folder / "release", site_column="site", **options)


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return release_of(tmp_path_factory.mktemp("evidence"), sites=8)


@pytest.fixture
def export():
    return patients(600, 1).drop(columns="label")


@pytest.mark.parametrize(("sites", "verdict"), [(3, "collect_labels"), (4, "suitable")])
def test_a_pass_without_labels_needs_four_known_sites(tmp_path, export, sites, verdict):
    found = fedgauge.assess(release_of(tmp_path, sites), export, minimum=LOW)
    assert found.verdict == verdict
    assert ("few_outside_sites" in found.reason_codes) == (sites == 3)


def test_a_site_unlike_the_known_ones_needs_labels(release):
    rows = patients(3000, 1)
    # A few of the others stay, or the release's threshold would flag everyone.
    sickest = rows[(rows.score > rows.score.median()) | (rows.index % 8 == 0)]
    found = fedgauge.assess(release, sickest.drop(columns="label"), minimum={"auc": 0.51})
    assert (found.verdict, "unlike_known_sites" in found.reason_codes) == ("collect_labels", True)
    assert fedgauge.assess(release, sickest, minimum={"auc": 0.51}).verdict == "suitable"


@pytest.mark.parametrize("fault", SCORE_FAULTS)
def test_no_broken_score_passes_a_minimum_that_it_misses(release, fault):
    rows = patients(600, 1)
    rows["score"] = SCORE_FAULTS[fault](rows.score, np.random.default_rng(0))
    minimum = {"auc": max(roc_auc_score(rows.label, rows.score), 0.5) + 0.03}
    found = fedgauge.assess(release, rows.drop(columns="label"), minimum=minimum)
    assert found.verdict != "suitable"


def test_a_score_that_is_out_of_step_in_half_the_rows_needs_labels(release, export):
    export.loc[::2, "score"] = export.score[::2].to_numpy()[::-1]
    found = fedgauge.assess(release, export, minimum=LOW)
    assert (found.verdict, "weak_relations" in found.reason_codes) == ("collect_labels", True)


@pytest.mark.parametrize(("sites", "verdict"), [(1, "collect_labels"), (8, "check_data")])
def test_only_many_sites_show_that_a_column_is_always_recorded(tmp_path, export, sites, verdict):
    found = fedgauge.assess(release_of(tmp_path, sites), export.assign(age=np.nan), minimum=LOW)
    assert found.verdict == verdict
    assert "emptied" in [check["kind"] for check in found.checks]


def test_the_vendors_own_risks_are_judged(tmp_path):
    too_high = {"level": -1.5}
    release = fedgauge.make_release(patients(3000, 0, **too_high), tmp_path / "release")
    rows = patients(2000, 1, **too_high)
    ratio = pick(fedgauge.assess(release, rows).estimates, "measured", "oe_ratio").estimate
    assert ratio == pytest.approx(rows.label.sum() / rows.score.sum())
    np.testing.assert_allclose(fedgauge.predict(release, rows).risk, rows.score)


def test_recalibrating_does_not_erase_a_failure(release, tmp_path):
    failed = {"slope": 0.2}
    local = fedgauge.recalibrate(release, patients(1000, 1, **failed), tmp_path / "local")
    later = patients(1000, 2, **failed)
    found = fedgauge.assess(local, later.drop(columns="label"))
    assert found.verdict == "unsuitable"
    truth = roc_auc_score(later.label, later.score)
    assert pick(found.estimates).estimate == pytest.approx(truth, abs=0.06)


@pytest.mark.long
def test_the_advised_labels_often_decide_and_a_fifth_of_them_seldom_does(tmp_path):
    """The advice rests on the label-free estimate, so it is too low where that is too hopeful."""
    release = release_of(tmp_path, sites=1, threshold=0.5)
    rows = patients(10_000, 1)
    measured = fedgauge.assess(release, rows).estimates
    export = rows.drop(columns="label")
    passed = []
    for metric in ("auc", "sensitivity", "ppv"):
        minimum = {metric: pick(measured, "measured", metric).estimate - 0.07}
        options = {"minimum": minimum, "id_column": "id"}
        reasons = fedgauge.assess(release, export.assign(id=rows.index), **options).reasons
        advised = int(re.search(r"About ([\d,]+) labels", " ".join(reasons))[1].replace(",", ""))
        for run in range(8):
            export["id"] = rows.index + run * len(rows)  # other ids give another draw
            sheet = fedgauge.sample(release, export, n=advised, **options)
            sheet["label"] = rows.label[sheet.id.astype(int) % len(rows)].to_numpy()
            sheets = sheet, sheet[: advised // 5]
            found = [fedgauge.assess(release, export, labels=own, **options) for own in sheets]
            passed.append([own.verdict == "suitable" for own in found])
    with_all, with_a_fifth = np.mean(passed, axis=0)
    assert with_all >= 0.5 and with_a_fifth <= 0.25


def months(count, **shift):
    days = pd.date_range("2024-01-01", periods=count, freq="ME")
    return [patients(500, 10 + day.month, **shift).assign(day=f"{day:%F}") for day in days]


def watched(release, given, as_of):
    rows = pd.concat(given, ignore_index=True)
    return fedgauge.monitor(release, rows, date_column="day", as_of=as_of).periods


def test_a_month_without_outcomes_does_not_hide_a_measured_failure(release):
    *earlier, newest = months(4, slope=0.2)
    periods = watched(release, [*earlier, newest.assign(label=np.nan)], "2024-04-30")
    assert [period["verdict"] for period in periods] == ["unsuitable"] * 4
    assert all("below_minimum" in [a["code"] for a in period["alerts"]] for period in periods)


@pytest.mark.parametrize("fault", FEED_FAULTS)
def test_a_broken_feed_alerts_in_its_first_period(release, fault):
    *sound, last = months(4)
    broken = FEED_FAULTS[fault](last, np.random.default_rng(0))
    periods = watched(release, [*sound, broken], "2024-04-30")
    assert [bool(period["alerts"]) for period in periods] == [False, False, False, True]


@pytest.mark.parametrize("kept", [slice(None, 1000), slice(-1000, None)], ids=["none", "all"])
def test_a_threshold_that_flags_everyone_or_no_one_is_not_suitable(release, kept):
    rows = patients(8000, 1).sort_values("score")[kept]
    found = fedgauge.assess(release, rows, minimum={"auc": 0.501})
    assert (found.verdict, found.reason_codes[0]) == ("unsuitable", "no_better_than_constant")
    assert "flags" in found.reasons[0]
