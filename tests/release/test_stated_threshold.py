"""A threshold, as it is written for people, flags the same patients as the real one."""

import re
from pathlib import Path

import numpy as np
import pytest

from fedgauge.messages import stated_threshold
from fedgauge.release.folder import Release

STORED = Path(__file__).parents[1] / "stored/format_1/ehr_release"


@pytest.mark.parametrize("threshold", [0.0217654321, 2 / 3, 0.3, 0.07, 1234567, -2 / 3, 4e-7, 0])
def test_patients_at_the_threshold_are_flagged_and_those_just_under_it_are_not(threshold):
    under = threshold - 2e-5 * max(abs(threshold), 1e-9)
    assert under < float(stated_threshold(threshold)) <= threshold
    in_percent = float(stated_threshold(threshold, percent=True).removesuffix("%"))
    assert under < in_percent / 100 <= threshold + 1e-15


def test_a_round_threshold_stays_short():
    assert [stated_threshold(value) for value in (0.3, 6.0, 100.0)] == ["0.3", "6", "100"]
    assert stated_threshold(0.29, percent=True) == "29%"


def test_the_cards_rule_flags_the_same_patients_where_risks_lie_close_together():
    card = Release.open(STORED).card.model_copy(update={"threshold": 0.021765})
    stated = float(re.search(r"at a risk of (\S+) or more", card.markdown())[1])
    risks = np.linspace(0.0215, 0.0223, 200)
    assert ((risks >= stated) == (risks >= card.threshold)).all()
