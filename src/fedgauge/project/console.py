"""A line of progress for each stage of a run."""

import logging

from kedro.framework.hooks import hook_impl
from kedro.pipeline import Node

logger = logging.getLogger(__name__)

# The nodes that begin a stage, without their namespace
_STAGES = {
    "partition_by_site": "preparing the sites' data",
    "train_and_predict": "training the federated model",
    "fit_agreement_lines": "estimating with FedAgree",
    "fit_ofa_lines": "estimating with OFA",
    "run_baselines": "running the baseline estimators",
    "release_and_assess": "writing the release, and estimating with auto",
    "join_with_truth": "making the tables and figures",
    "search_grid": "searching the grid of parameters",
}


class ProgressHooks:
    """Logs a line as each stage begins."""

    @hook_impl(trylast=True)
    def before_node_run(self, node: Node) -> None:
        track, _, name = node.name.partition(".")
        if name in _STAGES:
            logger.info("%s: %s", track, _STAGES[name])
