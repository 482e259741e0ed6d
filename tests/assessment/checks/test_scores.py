"""With outcomes, a floor or a cap on a score is judged by them. All patients are simulated."""

import numpy as np
import pytest

import fedgauge
from tests.making import scored

ROWS = scored(3000, seed=3).assign(day=np.repeat(["2024-01-31", "2024-02-29", "2024-03-31"], 1000))
LOW, HIGH = ROWS.score.quantile([0.2, 0.85])
BOUNDED = {
    "floor": ROWS.score.clip(lower=LOW),
    "cap": ROWS.score.clip(upper=HIGH),
    "both": ROWS.score.clip(LOW, HIGH),
    "zero": ROWS.score.mask(ROWS.score < LOW, 0),
}
IS_UNSCORED = ROWS.index % 5 == 0
DEFAULTS = {
    "lowest": ROWS.score.mask(IS_UNSCORED, 0),
    "highest": ROWS.score.mask(IS_UNSCORED, 1),
    "middle": ROWS.score.mask(IS_UNSCORED, 0.3),
    "beside a floor": BOUNDED["floor"].mask(IS_UNSCORED, 1),
}


def piles(checks):
    return {check["severity"] for check in checks if check["kind"] == "pile_up"}


def in_each_command(release, rows):
    periods = fedgauge.monitor(release, rows, date_column="day").periods
    return [fedgauge.validate(rows).checks, fedgauge.assess(release, rows).checks] + [
        period["checks"] for period in periods
    ]


@pytest.mark.parametrize("kind", BOUNDED)
def test_a_floor_or_a_cap_is_a_caution(score_release, tmp_path, kind):
    rows = ROWS.assign(score=BOUNDED[kind])
    for checks in in_each_command(score_release, rows):
        assert piles(checks) == {"caution"}
        assert "problem" not in [check["severity"] for check in checks]
    assert fedgauge.make_release(rows, tmp_path / "release").exists()


@pytest.mark.parametrize("kind", DEFAULTS)
def test_a_default_is_a_problem(score_release, tmp_path, kind):
    rows = ROWS.assign(score=DEFAULTS[kind])
    assert all("problem" in piles(checks) for checks in in_each_command(score_release, rows))
    with pytest.raises(fedgauge.InputError, match="--accept pile_up"):
        fedgauge.make_release(rows, tmp_path / "release")


def test_without_outcomes_a_floor_cannot_be_told_from_a_default(score_release):
    rows = ROWS.assign(score=BOUNDED["floor"]).drop(columns="label")
    assert piles(fedgauge.assess(score_release, rows).checks) == {"problem"}


def test_earlier_outcomes_vouch_for_a_floor(score_release):
    rows = ROWS.assign(score=BOUNDED["floor"])
    history = fedgauge.monitor(score_release, rows, date_column="day", outcome_delay=20)
    assert history.periods[-1]["labels"] == "unripe"
    assert not history.alerts


def test_a_few_codes_among_points(tmp_path):
    points = ROWS.assign(score=(30 * ROWS.score).round())
    release = fedgauge.make_release(points, tmp_path / "release")
    coded = points.assign(score=points.score.mask(points.index < 20, -9)).drop(columns="label")
    assert fedgauge.assess(release, coded).reason_codes[0] == "sentinel"


@pytest.mark.parametrize(("default", "delay"), [(0.3, 0), (0.3, 20), (LOW, 0)])
def test_an_earlier_floor_hides_no_later_default(score_release, default, delay):
    is_unscored = (ROWS.day == "2024-03-31") & (ROWS.index % 3 == 0)
    rows = ROWS.assign(score=BOUNDED["floor"].mask(is_unscored, default))
    history = fedgauge.monitor(score_release, rows, date_column="day", outcome_delay=delay)
    assert [(a["period"], a["column"]) for a in history.alerts] == [("2024-03", "score")]
