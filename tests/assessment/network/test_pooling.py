"""A network's result, from summaries and from one table. The patients are simulated."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.metrics import roc_auc_score

import fedgauge
from tests.making import command, scored
from tests.outcomes.test_early_warning import OPTIONS as WARNING_OPTIONS
from tests.outcomes.test_early_warning import hourly
from tests.outcomes.test_survival import followed


def hospitals(slopes, n=600, levels=None):
    return pd.concat(
        [
            scored(n, seed, level=levels[seed] if levels else 0, slope=slope).assign(
                site=f"H{seed}"
            )
            for seed, slope in enumerate(slopes)
        ],
        ignore_index=True,
    )


def summaries(rows, folder, release=None, **options):
    return [
        fedgauge.summarise(
            *filter(None, [release]),
            own.drop(columns="site"),
            site=site,
            output=folder / f"{site}.json",
            **options,
        )
        for site, own in rows.groupby("site")
    ]


def pooled(found, name="auc"):
    return next(entry for entry in found.pooled if entry["metric"] == name)


def test_the_scorecard_says_what_a_hospital_leaves_undecided():
    rows = hospitals([1, 1, 1])
    first = rows[rows.site == "H0"]
    minimum = {"auc": round(roc_auc_score(first.label, first.score), 3)}
    found = fedgauge.validate(rows, site_column="site", minimum=minimum)
    question = f"too few to decide whether the AUC meets the minimum of {minimum['auc']:.3f}"
    assert any("H0" in text or "all 3" in text for text in found.reasons if question in text)


def test_exact_summaries_give_the_result_of_one_table(tmp_path):
    rows = hospitals([1, 1.2, 0.8])
    options = {"threshold": 0.3, "group_by": "age:70"}
    from_files = fedgauge.pool(summaries(rows, tmp_path, exact=True, **options))
    from_table = fedgauge.validate(rows, site_column="site", **options)
    for name in ("verdict", "scorecard", "sites", "pooled", "pooled_groups"):
        assert getattr(from_files, name) == getattr(from_table, name)
    aucs = from_files.estimates.query("metric == 'auc' and group == ''").set_index("site").estimate
    for site, own in rows.groupby("site"):
        assert aucs[site] == pytest.approx(roc_auc_score(own.label, own.score))
    verdicts = [fedgauge.validate(own, **options).verdict for _, own in rows.groupby("site")]
    assert [site["verdict"] for site in from_files.sites] == verdicts


def test_differences_in_prevalence_do_not_flatter_the_model():
    rows = hospitals([0.3] * 4, levels=[-1.5, -0.5, 0.5, 1.5])
    rows["score"] = rows.score / 4 + 0.25 * rows.site.str[1].astype(int)
    assert roc_auc_score(rows.label, rows.score) > 0.75
    found = fedgauge.validate(rows, site_column="site")
    assert found.verdict == "unsuitable" and pooled(found)["high"] < 0.68


@pytest.mark.parametrize(
    ("slopes", "verdict"),
    [
        ([1.3] * 4, "suitable"),
        ([1.3] * 2, "suitable"),
        ([1.3, 1.3, 1.3, 0.2], "partly_suitable"),
        ([0.2] * 3, "unsuitable"),
        ([0.55] * 3, "collect_cases"),
    ],
)
def test_the_verdict(tmp_path, slopes, verdict):
    found = fedgauge.pool(summaries(hospitals(slopes), tmp_path))
    assert found.verdict == verdict
    failed = [entry["group"] for entry in found.scorecard if entry["standing"] == "failed"]
    assert verdict != "partly_suitable" or failed[0] == "site=H3"


def test_a_group_that_fails_everywhere_shows_only_when_pooled():
    rows = hospitals([1.5] * 8, n=250).assign(sex=lambda t: np.where(t.index % 10, "F", "M"))
    rows.loc[rows.sex == "M", "label"] = np.random.default_rng(0).integers(2, size=200)
    found = fedgauge.validate(rows, site_column="site", group_by="sex")
    assert found.verdict == "partly_suitable" and found.scorecard[0]["group"] == "sex=M"


def test_broken_data_are_not_pooled_and_not_hidden():
    rows = hospitals([1.3] * 4)
    rows.loc[rows.site == "H2", "score"] = 1 - rows.score
    found = fedgauge.validate(rows, site_column="site")
    assert found.verdict == "check_data" and pooled(found)["n_sites"] == 3
    assert [check["site"] for check in found.checks if check["severity"] == "problem"] == ["H2"]


def test_outcomes_that_are_missing_everywhere_prevent_a_pass():
    rows = hospitals([0.85] * 8)
    assert fedgauge.validate(rows, site_column="site").verdict == "suitable"
    found = fedgauge.validate(
        rows.assign(label=rows.label.where(rows.index % 3 > 0)), site_column="site"
    )
    assert found.verdict == "collect_labels" and "unknown_outcomes" in found.reason_codes


def test_a_hospital_without_outcomes_is_estimated_and_not_pooled(score_release):
    rows = hospitals([1] * 3, n=500).assign(age=lambda t: t.age + 0.01)
    rows["label"] = rows.label.where(rows.site != "H1")
    found = fedgauge.assess(score_release, rows, site_column="site")
    assert pooled(found)["n_sites"] == 2 and found.sites[1]["verdict"] == "suitable"
    assert found.estimates.query("site == 'H1'").estimator.eq("auto").all()
    alone = fedgauge.validate(rows, site_column="site")
    assert alone.sites[1]["verdict"] == alone.verdict == "collect_labels"


def test_noise_widens_each_hospitals_interval(tmp_path):
    rows = hospitals([1] * 4, n=120)
    noisy, exact = (
        fedgauge.pool(summaries(rows, tmp_path, exact=exact)).estimates.query(
            "metric == 'oe_ratio'"
        )
        for exact in (False, True)
    )
    assert (noisy.estimate != exact.estimate).all() and (noisy.note == "with noise").all()
    widths = [np.log(each.future_high / each.future_low).mean() for each in (noisy, exact)]
    assert widths[0] > widths[1]


def _findings(n, seed):
    first, second = scored(n, seed), scored(n, seed + 50)
    return pd.DataFrame(
        {
            "score_a": first.score,
            "label_a": first.label,
            "score_b": second.score,
            "label_b": second.label,
        }
    )


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (_findings, {"threshold": 0.3}),
        (followed, {"horizon": 5}),
        (followed, {"horizon": 5, "minimum": "c_index=0.6"}),
        (hourly, WARNING_OPTIONS),
    ],
)
def test_other_outcomes_are_near_their_exact_figures(tmp_path, make, options):
    rows = pd.concat([make(700, seed=seed).assign(site=f"H{seed}") for seed in range(3)])
    noisy, exact = (
        fedgauge.pool(summaries(rows, tmp_path, exact=e, **options)) for e in (False, True)
    )
    assert 0 < abs(pooled(noisy)["estimate"] - pooled(exact)["estimate"]) < 0.04
    assert noisy.verdicts.keys() == exact.verdicts.keys()
    assert [site["n"] for site in noisy.sites] == [700] * 3
    assert "at each hospital" in noisy._page()


def test_the_highest_of_many_noisy_scores_does_not_pass(tmp_path):
    rng = np.random.default_rng(1)
    label = rng.random(1500) < 0.2
    patient = np.repeat(range(1500), np.where(label, 45, 5) + rng.integers(0, 9, 1500))
    rows = pd.DataFrame({"patient": patient, "label": label[patient], "site": patient % 3})
    rows = rows.assign(score=rng.beta(1, 9, len(rows)) + 0.002 * rows.label).astype({"site": str})
    assert fedgauge.pool(summaries(rows, tmp_path, per_patient="max")).verdict == "unsuitable"


def test_an_audit_sheet_gives_the_outcomes(tmp_path):
    rows = scored(3000).assign(patient=range(3000))
    export = rows.drop(columns="label")
    sheet = fedgauge.sample(export, n=400)
    sheet["label"] = rows.label[sheet.patient.astype(int)].to_numpy()
    found = fedgauge.pool(
        [fedgauge.summarise(export, site="A", output=tmp_path / "a.json", labels=sheet)]
    )
    assert found.sites[0]["n_labelled"] == 400
    assert pooled(found)["low"] < roc_auc_score(rows.label, rows.score) < pooled(found)["high"]


def test_a_pooled_release_lets_a_new_hospital_do_without_labels(tmp_path):
    base = fedgauge.make_release(scored(800, seed=99), tmp_path / "base")
    files = summaries(hospitals([1] * 6), tmp_path, base)
    fedgauge.pool(files, release=base, output=tmp_path / "new")
    new_site = scored(800, seed=77).drop(columns="label")
    assert fedgauge.assess(base, new_site).verdict == "collect_labels"
    assert fedgauge.assess(tmp_path / "new", new_site).verdict == "suitable"

    # The same hospital, under another name and with the newer release, is still one site.
    again = fedgauge.summarise(
        tmp_path / "new", scored(600, 0), tmp_path / "again.json", site="Renamed"
    )
    fedgauge.pool([again, *files[1:]], release=tmp_path / "new", output=tmp_path / "newer")
    known = json.loads((tmp_path / "newer/source.json").read_text())["evidence"]
    assert sorted(known) == [f"H{number}" for number in range(6)]


def test_a_federations_release_learns_of_sites(ehr_run, tmp_path):
    from tests.making import patients, release_of

    release = release_of(ehr_run)
    rows = patients(seed=7)
    own = rows[rows.center == rows.center.iloc[0]].drop(columns="center")
    file = fedgauge.summarise(release, own, tmp_path / "a.json", site="New")
    fedgauge.pool([file], release=release, output=tmp_path / "new")
    assert "| New |" in (tmp_path / "new/MODEL_CARD.md").read_text()
    pd.testing.assert_frame_equal(
        fedgauge.predict(release, own), fedgauge.predict(tmp_path / "new", own)
    )


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({"score": "news"}, {"score_column": "news"}, "its model is"),
        ({"label": "died"}, {"label_column": "died"}, "its outcome is"),
        ({}, {"threshold": 0.2}, "its threshold is"),
        ({}, {"minimum": "auc=0.6"}, "its minimum is"),
        ({}, {"group_by": "age:70"}, "its group_by is"),
        ({}, {"site": " a "}, "given twice"),
    ],
)
def test_summaries_that_do_not_belong_together_are_refused(tmp_path, change, options, cause):
    first = fedgauge.summarise(scored(100), site="A", output=tmp_path / "a.json")
    options = {"site": "B"} | options
    second = fedgauge.summarise(
        scored(100, 1).rename(columns=change), output=tmp_path / "b.json", **options
    )
    with pytest.raises(fedgauge.InputError, match=cause):
        fedgauge.pool([first, second])


def test_copies_edits_and_other_releases_are_refused(tmp_path, score_release):
    first, copy = (
        fedgauge.summarise(scored(100), site=s, output=tmp_path / f"{s}.json") for s in "AB"
    )
    with pytest.raises(fedgauge.InputError, match="under two names"):
        fedgauge.pool([first, copy])
    with pytest.raises(fedgauge.InputError, match="not made with this release"):
        fedgauge.pool([first], release=score_release, output=tmp_path / "new")
    copy.write_text(copy.read_text().replace('"n": 100', '"n": 900'))
    with pytest.raises(fedgauge.InputError, match="checksum"):
        fedgauge.pool([copy])


def test_a_summary_names_no_small_group_and_quotes_no_value(tmp_path):
    rows = scored(200).assign(ward=["Zed"] * 3 + ["General"] * 197)
    rows.loc[:40, "score"] = 0.123456
    text = fedgauge.summarise(
        rows, site="A", output=tmp_path / "a.json", group_by="ward"
    ).read_text()
    assert "General" in text and "Zed" not in text and "0.1234" not in text


def test_the_commands(tmp_path):
    for seed, site in enumerate(["North", "<b>South</b>", "East"]):
        scored(300, seed).to_csv(tmp_path / "rows.csv", index=False)
        said = command(
            "summarise",
            tmp_path / "rows.csv",
            "--site",
            site,
            "-o",
            tmp_path / f"{seed}.json",
            *["--exact"] * (seed == 2),
        )
        assert ("EXACT" in said.stdout) == (seed == 2) and "What it holds" in said.stdout
    files = sorted(tmp_path.glob("*.json"))
    found = json.loads(
        command("pool", *files, "--format", "json", "--report", tmp_path / "r.html").stdout
    )
    assert {"verdict", "reasons", "sites", "estimates", "pooled"} <= found.keys()
    assert found["pooled"][0]["new_site_low"] < found["pooled"][0]["low"]
    assert "<b>South" not in (tmp_path / "r.html").read_text()
    for style in ("summary", "table", "csv"):
        assert "North" in command("pool", *files, "--format", style).stdout


@pytest.mark.long
@pytest.mark.parametrize("exact", [True, False])
def test_many_small_hospitals_do_not_fail_a_calibrated_model(tmp_path, exact):
    rows = scored(6000, level=1.2).assign(site=lambda t: (t.index // 40).astype(str))
    rows["score"] = special.expit(special.logit(rows.score) + 1.2)
    found = fedgauge.pool(summaries(rows, tmp_path, exact=exact))
    stacked = fedgauge.validate(rows.drop(columns="site")).estimates.set_index("metric").estimate
    for name, slack in {"oe_ratio": 0.02, "calibration_slope": 0.09}.items():
        assert pooled(found, name)["estimate"] == pytest.approx(stacked[name], abs=slack)
    assert pooled(found, "oe_ratio")["i2"] < 0.25


@pytest.mark.parametrize("exact", [True, False])
def test_a_hospital_that_recorded_no_event_is_not_pooled(tmp_path, exact):
    rows = hospitals([1.3] * 3)
    found = fedgauge.pool(
        summaries(rows.assign(label=rows.label * (rows.site != "H1")), tmp_path, exact=exact)
    )
    assert found.verdict == found.sites[1]["verdict"] == "check_data"
    assert pooled(found, "oe_ratio")["n_sites"] == 2


def test_one_hospitals_percentages_raise_a_question():
    rows = hospitals([1] * 3, n=50)
    rows.loc[rows.site == "H2", "score"] *= 100
    with pytest.raises(fedgauge.InputError, match='but not at "H2"'):
        fedgauge.validate(rows, site_column="site")


def test_ids_may_start_again_at_each_hospital(tmp_path):
    rows = hospitals([1] * 3, n=100).assign(patient=lambda t: t.index % 100)
    release = fedgauge.make_release(rows, tmp_path / "r", site_column="site", id_column="patient")
    assert "validated on 300 patients" in (release / "MODEL_CARD.md").read_text()


def test_an_exact_summary_gives_no_small_group_by_subtraction(tmp_path):
    rows = scored(200).assign(sex=["U"] + ["F"] * 120 + ["M"] * 79)
    path = fedgauge.summarise(
        rows, site="A", output=tmp_path / "a.json", group_by="sex", exact=True
    )
    assert list(json.loads(path.read_text())["models"]["score"]["groups"]) == ["sex=F"]
