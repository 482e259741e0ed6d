"""Real patients who lose their score or their outcome, and groups in which a model may fail."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import fedgauge
from benchmarks.assurance.trials import MARGIN, binary_truth, just_missed, with_ids

_DRAWN = 2000
_DRAWN_FOR_GROUPS = 4000
_DRAWS = 5
_FLAGGED = 0.3
_AT_RANDOM = "7% of outcomes, at random"
_ROOM = 0.05  # between the whole site's true AUC and its minimum, in the trials of groups

# The column that is lost, and each patient's chance of losing it, given `event` and `flagged`.
Loss = tuple[str, Callable[[pd.Series, pd.Series], pd.Series]]
LOSSES: dict[str, Loss] = {
    _AT_RANDOM: ("label", lambda event, flagged: 0.07 + 0 * event),
    "outcomes, four times as often after the event": ("label", lambda e, f: 0.05 + 0.15 * e),
    "outcomes of 30% of the missed events": ("label", lambda e, f: 0.3 * e * (1 - f)),
    "outcomes of 20% of the model's mistakes": ("label", lambda e, f: 0.2 * (e != f)),
    "scores of a third of the events": ("score", lambda e, f: e / 3),
    "scores of half of the missed events": ("score", lambda e, f: 0.5 * e * (1 - f)),
}


def lost_trials(population: pd.DataFrame, rng: np.random.Generator) -> Iterator[dict]:
    """The truth is the population's. A patient who has no score counts as not flagged."""
    rows = population[["score", "label"]].astype({"score": float}).reset_index(drop=True)
    threshold = float(rows.score.quantile(1 - _FLAGGED))
    flagged = rows.score >= threshold
    for loss, (column, chance) in LOSSES.items():
        is_lost = rng.random(len(rows)) < chance(rows.label, flagged.astype(int))
        truth = binary_truth(rows.label, rows.score, flagged & ~(is_lost & (column == "score")))
        given = rows.assign(**{column: rows[column].mask(is_lost)})
        for metric in [*truth] * _DRAWS:
            drawn = with_ids(given.sample(_DRAWN, replace=True, random_state=rng))
            minimums = {"short": just_missed(truth, metric)}
            if loss == _AT_RANDOM:
                minimums["ample"] = {metric: truth[metric] - MARGIN}
            for test, minimum in minimums.items():
                # An AUC is judged alone, and a sensitivity at its threshold.
                chosen = {} if metric == "auc" else {"threshold": threshold}
                found = fedgauge.validate(drawn, id_column="id", minimum=minimum, **chosen)
                yield {
                    "test": test,
                    "loss": loss,
                    "judged": metric,
                    "result": found.verdict,
                    "warned": "unknown_outcomes" in found.reason_codes,
                }


def group_trials(population: pd.DataFrame, rng: np.random.Generator) -> Iterator[dict]:
    """Patients are dealt at random to groups. In one test, a fifth of them get others' scores."""
    rows = population[["score", "label"]].astype({"score": float}).reset_index(drop=True)
    sound = rows.assign(ward=rng.integers(10, size=len(rows)))
    failing = rows.assign(ward=rng.integers(5, size=len(rows)))
    failing["score"] = rows.score.mask(failing.ward == 0, rng.permutation(rows.score))
    for test, given in {"ten sound groups": sound, "a fifth at chance": failing}.items():
        minimum = {"auc": roc_auc_score(given.label, given.score) - _ROOM}
        for _ in range(2 * _DRAWS):
            drawn = with_ids(given.sample(_DRAWN_FOR_GROUPS, replace=True, random_state=rng))
            found = fedgauge.validate(drawn, id_column="id", minimum=minimum, group_by="ward")
            yield {"test": test, "result": found.verdict}
