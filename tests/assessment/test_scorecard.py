"""The scorecard and the account, for every outcome type. The patients are simulated."""

import html
import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import special
from sklearn.metrics import roc_auc_score

import fedgauge
from fedgauge.cli.main import main
from fedgauge.report.wording import without_flags
from tests import making


def binary(rng, n):
    rows = making.scored(n, rng.integers(100), level=rng.choice([0, -1]))[["score", "label"]]
    return rows, {"threshold": 0.25, "minimum": {"sensitivity": rng.uniform(0.5, 0.9)}}


def findings(rng, n):
    one, other = (making.scored(n, seed)[["score", "label"]] for seed in rng.integers(100, size=2))
    return one.add_suffix("_a").join(other.add_suffix("_b")), {}


def classes(rng, n):
    label = rng.integers(3, size=n)
    shares = special.softmax(rng.normal(size=(n, 3)) + 2 * np.eye(3)[label], axis=1)
    rows = pd.DataFrame(shares, columns=["score_a", "score_b", "score_c"])
    return rows.assign(label=np.array(list("abc"))[label]), {"minimum": {"accuracy": 0.88}}


def survival(rng, n):
    hazard = np.exp(rng.normal(size=n)) / 20
    time, end = rng.exponential(1 / hazard), rng.uniform(5, 40, n)
    rows = pd.DataFrame({"score": 1 - np.exp(-10 * hazard), "time": np.minimum(time, end)})
    options = {"time_column": "time", "horizon": 10, "threshold": 0.4, "positive_label": "1"}
    return rows.assign(event=(time < end).astype(int)), options


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", [binary, findings, classes, survival])
def test_the_account_adds_up_and_the_first_page_hides_nothing(kind, seed, tmp_path):
    rng = np.random.default_rng(seed)
    n = 900
    rows, options = kind(rng, n)
    is_unscored, is_unknown, lacks_id = rng.random((3, n)) < rng.uniform(0, 0.04, (3, 1))
    rows.loc[is_unscored, rows.columns.str.startswith("score")] = np.nan
    for name in rows.columns[rows.columns.str.match("label|event")]:
        rows[name] = rows[name].mask(is_unknown)
    ids = pd.Series(rng.integers(10**4, size=n)).map("P{}".format).mask(lacks_id)
    rows = rows.assign(patient_id=ids, sex=rng.choice(["F", "M"], n))
    found = fedgauge.validate(rows, group_by="sex", report=tmp_path / "r.html", **options)

    for _, account in pd.DataFrame(found.account).groupby("model"):
        assert account.n_rows.sum() == n
        assert account.n_patients.sum() == ids.nunique()
        judged = account.set_index("fate").n_rows["judged"]
        assert judged == (~(is_unscored | is_unknown | lacks_id)).sum()

    page = html.unescape((tmp_path / "r.html").read_text())
    first_page = page.partition('id="scorecard"')[2].partition("</section>")[0]
    assert {"discrimination", "group", "data"} <= {entry["topic"] for entry in found.scorecard}
    assert all(without_flags(entry["message"]) in first_page for entry in found.scorecard)

    if kind in (binary, survival):
        counts = re.findall(r"About <strong>(\d+)</strong>", page)
        caught, false_alarms, missed, cleared = map(int, counts)
        table = found.estimates.query("group == ''").drop_duplicates("metric", keep="last")
        values = table.set_index("metric").estimate
        assert caught / (caught + missed) == pytest.approx(values.sensitivity, abs=0.01)
        assert cleared / (cleared + false_alarms) == pytest.approx(values.specificity, abs=0.01)
        assert caught / (caught + false_alarms) == pytest.approx(values.ppv, abs=0.01)


@pytest.fixture(scope="module")
def coin_toss_for_women():
    rows = making.scored(5000, 1)[["score", "label"]]
    is_woman = rows.index % 5 == 0
    shuffled = np.random.default_rng(0).permutation(rows.score)
    return rows.assign(
        sex=np.where(is_woman, "F", "M"), fair=rows.score, score=rows.score.mask(is_woman, shuffled)
    )


def failed_groups(scorecard):
    return {e["group"] for e in scorecard if (e["topic"], e["standing"]) == ("group", "failed")}


def test_a_clear_failure_in_a_group_is_partly_suitable(coin_toss_for_women, tmp_path):
    coin_toss_for_women.to_csv(tmp_path / "rows.csv", index=False)
    command = ["validate", str(tmp_path / "rows.csv"), "--group-by", "sex", "--minimum", "auc=0.65"]
    found = json.loads(CliRunner().invoke(main, [*command, "--format", "json"]).stdout)
    assert found["verdict"] == "partly_suitable"
    assert failed_groups(found["scorecard"]) == {"sex=F"}
    summary = CliRunner().invoke(main, command).stdout
    assert "Where sex is F" in summary.partition("Met:")[0]
    assert len(summary.splitlines()) < 40


def test_a_comparison_says_which_model_to_try(coin_toss_for_women):
    found = fedgauge.validate(
        coin_toss_for_women, score_column=["score", "fair"], group_by="sex", minimum={"auc": 0.65}
    )
    assert found.reasons[found.reason_codes.index("recommendation")] == 'Try "fair". Drop "score".'


def test_points_are_not_recommended_over_a_better_risk_that_faced_more_tests():
    rows = making.scored(4000, 0, level=-1.5)[["score", "label"]]
    noise = np.random.default_rng(0).normal(0, 1, len(rows))
    rows["points"] = (special.logit(rows.score) + noise + 8).round()
    found = fedgauge.validate(
        rows,
        score_column=["points", "score"],
        threshold={"points": 8, "score": 0.25},
        minimum={"auc": 0.6},
    )
    assert found.verdicts["points"] == "suitable" != found.verdicts["score"]
    assert '"score" is better than "points"' in " ".join(found.reasons)
    advice = found.reasons[found.reason_codes.index("recommendation")]
    assert advice.startswith("No model can be recommended") and "faced more tests" in advice


def test_a_failing_group_leads_an_undecided_report(coin_toss_for_women, tmp_path):
    rows = coin_toss_for_women
    minimum = {"auc": roc_auc_score(rows.label, rows.score)}
    found = fedgauge.validate(rows, group_by="sex", minimum=minimum, report=tmp_path / "r.html")
    assert found.verdict == "collect_cases"
    page = (tmp_path / "r.html").read_text()
    assert "<h2>The model fails for some patients" in page
    assert "Do not use the model in the groups where it fails" in page


def test_labelling_goes_on_while_the_other_patients_could_decide():
    rows = making.scored(1500, 1)[["score", "label"]].assign(id=range(1500))
    export = rows.drop(columns="label")
    sheet = fedgauge.sample(export, n=100, id_column="id", uniform=True)
    sheet["label"] = rows.label.to_numpy()[sheet.id.astype(int)]
    options = {"labels": sheet, "id_column": "id", "threshold": 0.25}
    estimates = fedgauge.validate(export, **options).estimates.set_index("metric")
    minimum = {"sensitivity": estimates.estimate["sensitivity"]}
    assert fedgauge.validate(export, minimum=minimum, **options).verdict == "collect_labels"


def test_a_recalibrated_release_states_what_is_applied_to_the_vendors_score(tmp_path):
    source, here = (making.scored(4000, seed, -0.5, 0.7)[["score", "label"]] for seed in (1, 2))
    release = fedgauge.make_release(source, tmp_path / "old")
    local = fedgauge.recalibrate(release, here, tmp_path / "new")
    card = (local / "MODEL_CARD.md").read_text()
    intercept, slope = map(float, re.search(r"intercept (\S+) \+ slope (\S+)", card).groups())
    stated = special.expit(intercept + slope * special.logit(here.score))
    np.testing.assert_allclose(fedgauge.predict(local, here).risk, stated, atol=1e-3)


def test_recalibrating_the_level_again_keeps_the_slope(tmp_path):
    source, here = (
        making.scored(4000, seed, slope=s)[["score", "label"]] for seed, s in enumerate((1, 0.5))
    )
    local = fedgauge.recalibrate(
        fedgauge.make_release(source, tmp_path / "a"), here, tmp_path / "b"
    )
    before = special.logit(fedgauge.predict(local, here).risk)
    for name, option in (("c", {"prevalence": 0.2}), ("d", {"level_only": True})):
        again = fedgauge.recalibrate(local, here, tmp_path / name, **option)
        assert np.ptp(special.logit(fedgauge.predict(again, here).risk) - before) < 1e-3


def test_a_group_in_which_every_event_is_missed_fails():
    rows = making.scored(4000, 1)[["score", "label"]].assign(sex=["F", "M"] * 2000)
    rows["score"] = rows.score.mask(rows.sex == "F", rows.score * 0.29)
    found = fedgauge.validate(rows, threshold=0.3, group_by="sex", minimum={"auc": 0.6})
    assert failed_groups(found.scorecard) == {"sex=F"} and found.verdict != "suitable"
