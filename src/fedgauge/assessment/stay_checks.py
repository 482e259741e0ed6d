"""The data checks of an early-warning score, which look at all the rows of some stays."""

import math

import numpy as np

from fedgauge.assessment.checks import scores
from fedgauge.assessment.checks.bare_scores import NoChecks
from fedgauge.messages import Message, worst_first
from fedgauge.records import IntArray
from fedgauge.stays import Stays

_MOST_ROWS = 1_000_000  # an even sample of this size shows how the scores are distributed
_SURELY_REVERSED = 3  # standard errors, if each event had one row in its window


class StayChecks(NoChecks):
    """The checks of the score in the column `name`. A patient without a score is still judged."""

    def __init__(self, name: str, stays: Stays) -> None:
        super().__init__(len(stays.sizes))
        self.name = name
        self.stays = stays

    def subset(self, rows: IntArray) -> "StayChecks":
        return StayChecks(self.name, self.stays.cases(rows))

    def run(self, labels: IntArray) -> list[Message]:
        stays = self.stays
        rows, account = scores.scored_rows(~np.isnan(stays.scores), self.name)
        rows = rows[:: len(rows) // _MOST_ROWS + 1]
        if not len(rows):
            return account
        in_window = np.where(labels[stays.stay_of(rows)] < 0, -1, stays.in_window[rows])
        rows_per_event = max((in_window == 1).sum() / max((labels == 1).sum(), 1), 1)
        errors = _SURELY_REVERSED * math.sqrt(rows_per_event)
        faults = scores.faults(self.name, stays.scores[rows], in_window, standard_errors=errors)
        return [*account, *worst_first(faults)[:1]]
