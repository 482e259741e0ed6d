"""The rule by which the ablation keeps a term, on made-up figures."""

import pandas as pd
import pytest

from benchmarks.ablation import TOLERANCES, eliminate, worst_loss

SETTINGS = pd.MultiIndex.from_tuples([("other source", "stated"), ("shortcut", "stated")])
WHOLE = pd.DataFrame(0.0, SETTINGS, list(TOLERANCES)).assign(mae=[2.0, 20.0])


def test_a_gain_in_one_setting_does_not_excuse_a_loss_of_safety_in_another():
    loss = worst_loss(WHOLE, WHOLE.assign(mae=[1.0, 5.0], too_hopeful=[0.0, 3.0]))
    assert (loss["figure"], loss["setting"]) == ("too_hopeful", "shortcut, stated")
    assert loss["harm"] == pytest.approx(3)


def test_a_large_error_may_worsen_by_a_share_of_itself():
    assert worst_loss(WHOLE, WHOLE.assign(mae=[2.0, 20.8]))["harm"] < 1
    assert worst_loss(WHOLE, WHOLE.assign(mae=[2.8, 20.0]))["harm"] > 1


def test_small_losses_cannot_add_up():
    costs = {"needed": 2.0, "small": 0.3, "smaller": 0.25, "idle": 0.0}

    def figures(without):
        return WHOLE.assign(mae=WHOLE.mae + sum(costs[term] for term in without))

    assert eliminate(figures, list(costs)) == ["idle", "smaller"]
