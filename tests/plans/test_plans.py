"""One declaration gives the flags, the keywords and the keys of a plan. The data are simulated."""

import inspect
import json

import numpy as np
import pytest
import yaml
from scipy import stats

import fedgauge
from fedgauge.cli.main import main
from fedgauge.plans.options import OPTIONS, flag
from tests import making

ROWS = making.scored(1500).rename(columns={"score": "risk", "label": "died"})
ROWS["sex"] = np.where(ROWS.index % 2, "F", "M")
PLAN = """
score_column: risk
label_column: died
threshold: 0.25
minimum: {sensitivity: 0.6, oe_ratio: [0.7, 1.4]}
group_by: [sex, "age:60,80"]
"""


@pytest.fixture
def files(tmp_path):
    ROWS.to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "plan.yml").write_text(PLAN)
    return tmp_path / "rows.csv", tmp_path / "plan.yml"


@pytest.mark.parametrize("name", OPTIONS)
def test_an_option_is_a_flag_and_a_keyword_of_each_of_its_commands(name):
    for command in OPTIONS[name].commands:
        function = getattr(fedgauge, "make_release" if command == "release" else command)
        assert name in inspect.signature(function).parameters
        assert f"\n{name} : " in function.__doc__
        assert any(flag(name) in option.opts for option in main.commands[command].params)


def test_a_plan_gives_what_its_keywords_give_and_a_flag_overrides_it(files):
    rows, plan = files
    by_keywords = fedgauge.validate(rows, **yaml.safe_load(PLAN))
    assert fedgauge.validate(rows, plan=plan).estimates.equals(by_keywords.estimates)
    done = making.command("validate", rows, "--plan", plan, "--threshold", 0.5, "--format", "json")
    flagged = next(e for e in json.loads(done.stdout)["estimates"] if e["metric"] == "flagged")
    assert flagged["estimate"] == pytest.approx((ROWS.risk >= 0.5).mean())


def test_the_plan_in_a_report_gives_that_report_again(files, tmp_path):
    rows, plan = files
    found = fedgauge.validate(rows, plan=plan, confidence=0.95, report=tmp_path / "r.html")
    assert fedgauge.validate(rows, plan=found.plan).estimates.equals(found.estimates)
    page = (tmp_path / "r.html").read_text()
    assert "label_column: died" in page and "95 times in 100" in page


def test_one_plan_serves_every_command(files):
    rows, plan = files
    sheet = fedgauge.sample(rows, plan=plan, n=300)
    sheet["label"] = ROWS.died.to_numpy()[sheet.row - 1]
    assert fedgauge.validate(rows, plan=plan, labels=sheet).estimates.n_labelled[0] == 300


@pytest.mark.parametrize("level", [0.8, 0.9, 0.95, 0.99])
def test_the_confidence_level_is_that_of_wilsons_interval(level):
    found = fedgauge.validate(ROWS, plan=yaml.safe_load(PLAN), confidence=level)
    row = making.pick(found.estimates, "measured", "sensitivity", "risk")
    events = ROWS[ROWS.died == 1]
    wilson = stats.binomtest(int((events.risk >= 0.25).sum()), len(events))
    wanted = wilson.proportion_ci(level, method="wilson")
    assert (row.future_low, row.future_high) == pytest.approx(wanted, abs=5e-4)


def test_a_higher_confidence_widens_the_intervals_without_labels(score_release):
    rows = making.scored(800, seed=3).drop(columns="label")
    usual, wider = (
        making.pick(fedgauge.assess(score_release, rows, confidence=level).estimates)
        for level in (0.9, 0.95)
    )
    ratio = (wider.future_high - wider.future_low) / (usual.future_high - usual.future_low)
    assert ratio == pytest.approx(1.96 / 1.645, abs=0.02)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("treshold: 0.2", 'Did you mean "threshold"'),
        ("threshold: 0.2\nthreshold: 0.3", 'line 2 gives "threshold" again'),
        ("minimum: {auc: 0.7, auc: 0.6}", 'gives "auc" again'),
        ("network: evil:run", "a plan cannot give"),
        ("force: true", "a plan cannot give"),
        ("confidence: 95", "Give a level from 0.8 to 0.99"),
        ("period: week", "no effect without --date-column"),
        ("prevalence: 0.2\nclass_prior: [0.8, 0.2]", "contradicts"),
        ("id_column: [a, b]", "Give one name"),
        ("- auc", "is no plan"),
        ("a: [", "not valid YAML"),
        ("accept: &a [x]\ngroup_by: *a", "referred to again"),
    ],
)
def test_a_faulty_plan_is_refused(files, text, message):
    rows, plan = files
    plan.write_text(text)
    with pytest.raises(fedgauge.InputError, match=message):
        fedgauge.validate(rows, plan=plan)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("validate --minimum auc=0.9 --minimum AUC=0.6", "two minimums"),
        ("validate --threshold risk=0.2 --threshold risk=0.6", "two thresholds"),
        ("validate --label-column died --label-column sex", "given 2 times"),
        ("validate --time-column age", "or add --horizon"),
        ("validate --positive-class F", "--positive-class has no effect"),
        ("validate --id-column age --one-row-per-patient", "contradicts the ids"),
        ("validate --threshold 25 --score-scale percent", "as a probability would"),
        ("sample --period week", "no effect without --date-column"),
        ("sample --uniform --threshold 0.2", "--threshold has no effect"),
    ],
)
def test_a_flag_that_contradicts_another_or_has_no_effect_is_refused(files, line, message):
    command, *flags = line.split()
    done = making.command(command, files[0], "--plan", files[1], *flags)
    assert done.exit_code == 2 and message in done.stderr


def test_a_score_in_percent_is_judged_as_the_probability_is():
    options = {"score_column": "risk", "label_column": "died"}
    rows = ROWS.assign(risk=ROWS.risk.round(3))
    in_percent = rows.assign(risk=(100 * rows.risk).round(1))
    wanted = fedgauge.validate(rows, threshold=0.25, **options).estimates
    found = fedgauge.validate(in_percent, threshold=25, score_scale="percent", **options)
    assert found.estimates.equals(wanted)
    (note,) = fedgauge.validate(in_percent, **options).checks
    assert note["kind"] == "points" and "--score-scale percent" in note["message"]
    with pytest.raises(fedgauge.InputError, match="could mean 0.25% or 25%"):
        fedgauge.validate(in_percent, threshold=0.25, score_scale="percent", **options)
    as_points = fedgauge.validate(rows, score_scale="points", **options)
    assert "oe_ratio" not in set(as_points.estimates.metric)
