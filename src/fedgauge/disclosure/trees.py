"""The rule for boosted trees: they hold nothing about the patients in a node."""

import json

from fedgauge.disclosure.gate import DisclosureError

NODE_STATISTICS = ("sum_hessian", "loss_changes", "base_weights")
"""The fields of XGBoost's JSON that prediction does not need.

The first gives the number of patients in each node, and with the others their number of events.
"""


def holds_node_statistics(forest: bytes) -> bool:
    """Whether any tree in an XGBoost model's JSON has a statistic that is not zero."""
    trees = json.loads(forest)["learner"]["gradient_booster"]["model"]["trees"]
    return any(any(tree[field]) for tree in trees for field in NODE_STATISTICS)


def require_bare_trees(forest: bytes) -> None:
    """Raise a `DisclosureError` if an XGBoost model's JSON describes the patients in its nodes."""
    if holds_node_statistics(forest):
        raise DisclosureError("Disclosure control refused trees that hold their nodes' statistics.")
