"""What can go wrong between a model and a hospital's export."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import special

Fault = Callable[[pd.Series, np.random.Generator], object]


def _in_part(share: float, change: Fault) -> Fault:
    return lambda values, rng: values.mask(rng.random(len(values)) < share, change(values, rng))


def _shuffled(values: pd.Series, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(values.to_numpy())


def _log_odds(score: pd.Series) -> pd.Series:
    return special.logit((score / max(score.max(), 1)).clip(1e-4, 1 - 1e-4))


def _on_its_scale(log_odds: pd.Series, score: pd.Series) -> pd.Series:
    return special.expit(log_odds) * max(score.max(), 1)


# Each takes a column of scores. None of them needs labels to be seen, though some leave the
# scores' distribution as it was, so that only their relation to the other columns shows them.
SCORE_FAULTS: dict[str, Fault] = {
    "uniform random numbers": lambda score, rng: rng.random(len(score)),
    "zeros in 40% of the rows": _in_part(0.4, lambda score, rng: 0),
    "zeros in 10% of the rows": _in_part(0.1, lambda score, rng: 0),
    "the median in 30% of the rows": _in_part(0.3, lambda score, rng: score.median()),
    "-1 in 10% of the rows": _in_part(0.1, lambda score, rng: -1),
    "× 100 in 20% of the rows": _in_part(0.2, lambda score, rng: score * 100),
    "÷ 100 in 30% of the rows": _in_part(0.3, lambda score, rng: score / 100),
    "random numbers in half the rows": _in_part(0.5, lambda score, rng: rng.random(len(score))),
    "reversed": lambda score, rng: max(score.max(), 1) - score,
    "percentile ranks": lambda score, rng: score.rank(pct=True),
    "rounded to 0 or 1": lambda score, rng: (score > score.median()).astype(float),
    "rows out of step": _shuffled,
    "half the rows out of step": _in_part(0.5, _shuffled),
    "noise added": lambda score, rng: _on_its_scale(
        _log_odds(score) + rng.normal(0, 1.5 * _log_odds(score).std(), len(score)), score
    ),
    "made more extreme": lambda score, rng: _on_its_scale(2 * _log_odds(score), score),
}

# Each takes a column of outcomes. Nothing but labels can show these.
OUTCOME_FAULTS: dict[str, Fault] = {
    "60% of outcomes unrelated to the records": _in_part(0.6, _shuffled),
    "25% of outcomes unrelated to the records": _in_part(0.25, _shuffled),
}
