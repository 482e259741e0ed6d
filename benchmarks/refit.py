"""`make refit`: fit the constants of `auto` for a classifier."""

from collections.abc import Callable, Collection
from dataclasses import fields
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
import pandas as pd
from scipy import optimize

from benchmarks.image_errors import candidate_rows
from benchmarks.image_sets import NATURAL, REMIXED, SHORTCUT, SOURCE_MIX, origins
from fedgauge.estimators.classifier import blend, constants
from fedgauge.estimators.classifier.blend import Fitted, Gate, Widths
from fedgauge.metrics.intervals import LEVEL


class _Coefficient(NamedTuple):
    """A few tasks would make the gate a step, so each coefficient is drawn towards a `start`.

    The smaller its `scale`, the more firmly.
    """

    start: float
    scale: float
    bounds: tuple[float | None, float | None]


_FREE, _POSITIVE, _SHARE = (None, None), (0, None), (0, 1)
_DETECTING = {
    "slope": _Coefficient(3, 2, _POSITIVE),
    "features": _Coefficient(4, 4, _POSITIVE),
    "bare_offset": _Coefficient(2, 2, _FREE),
    "bare_slope": _Coefficient(2, 2, _POSITIVE),
}
_BLENDING = {
    "trust": _Coefficient(-1, 2, _FREE),
    "trust_skill": _Coefficient(3, 3, _POSITIVE),
    "trust_novelty": _Coefficient(0.5, 0.5, _POSITIVE),
    "mixture": _Coefficient(0.5, 0.5, _SHARE),
    "evener": _Coefficient(0.3, 0.5, _SHARE),
    "discount": _Coefficient(0.1, 0.5, _SHARE),
}
_RANKING = {"ranking": _Coefficient(0.1, 0.5, _SHARE)}
_DETECTING_PENALTY = 0.005
_BLENDING_PENALTY = 0.0005

_WIDTHS_START = np.array(Widths(shifted=0.05, alone=0.025, any_mix=1, unsure_mix=0.5))
_WIDTHS_PENALTY = 2e-4
_TAIL = (1 - LEVEL) / 2
_SIDES = {"low": -1, "high": 1}


def candidates_table() -> pd.DataFrame:
    """A row for each shift, evidence, prior, model and metric."""
    parts = joblib.Parallel(-1)(map(joblib.delayed(candidate_rows), origins()))
    table = pd.DataFrame([row for part in parts for row in part])
    return table.dropna(subset=["truth", "familiar"]).reset_index(drop=True)


def _candidates(rows: pd.DataFrame) -> blend.Candidates:
    return blend.Candidates(*(rows[field.name].to_numpy() for field in fields(blend.Candidates)))


def _weights(rows: pd.DataFrame) -> np.ndarray:
    """Every task weighs the same; within it every shift, and within that every kind of metric."""
    weights = 1 / rows.groupby(["name", "family"]).truth.transform("size")
    weights /= weights.groupby(rows.name).transform("sum")
    weights /= weights.groupby(rows.task).transform("sum")
    return (weights / weights.sum()).to_numpy()


def fit(table: pd.DataFrame, without: Collection[str] = ()) -> Fitted:
    """Fit the constants to the rows of `candidates_table`.

    Two kinds of rows have no part. A target with the source's class distribution is just what
    `auto` assumes, and so too easy. The planted shortcuts are kept to test the fit.

    `without` names the constants and overrides to take out, for `benchmarks.ablation`.
    """
    rows = table[(table.kind != SOURCE_MIX) & (table.recipe != SHORTCUT) & has_estimate(table)]
    gate = _fit_gate(rows[rows.prior != "rough"], without)
    return Fitted(gate, _fit_widths(rows, gate, without))


def has_estimate(rows: pd.DataFrame) -> pd.Series:
    """One model's predicted classes alone give no estimate."""
    return ~(rows.recipe.str.startswith("other") & (rows.evidence == "classes alone"))


def _gate(values: dict[str, float], without: Collection[str]) -> Gate:
    """A coefficient that is taken out is 0, unless another value removes its term."""
    values = values | {name: 0.0 for name in values if name in without}
    instead = {"bare_slope": values["slope"], "trust": -np.inf}
    return Gate(**values | {name: instead[name] for name in instead if name in without})


def _fit_gate(rows: pd.DataFrame, without: Collection[str]) -> Gate:
    """First what tells sources apart, then what serves accuracy, and last the AUC's discount."""
    values = {name: c.start for name, c in (_DETECTING | _BLENDING | _RANKING).items()}

    def fit_part(
        part: dict[str, _Coefficient], loss: Callable[[Gate], float], penalty: float
    ) -> None:
        names = [name for name in part if name not in without]
        if not names:
            return
        start, scale, bounds = zip(*(part[name] for name in names), strict=True)

        def penalised(tried: np.ndarray) -> float:
            gate = _gate(values | dict(zip(names, tried, strict=True)), without)
            return 100 * (loss(gate) + penalty * (((tried - start) / scale) ** 2).sum())

        best = optimize.minimize(penalised, start, bounds=bounds).x
        values.update(zip(names, best.round(3).tolist(), strict=True))

    accuracy = rows[rows.metric == "accuracy"]
    fit_part(_DETECTING, _log_loss(accuracy), _DETECTING_PENALTY)
    fit_part(_BLENDING, _mean_error(accuracy), _BLENDING_PENALTY)
    fit_part(_RANKING, _mean_error(rows[rows.metric == "auc"]), _BLENDING_PENALTY)
    return _gate(values, without)


def _log_loss(rows: pd.DataFrame) -> Callable[[Gate], float]:
    candidates = _candidates(rows)
    is_shifted = rows.kind.isin([NATURAL, REMIXED]).to_numpy()
    weights = _weights(rows)
    weights = weights / np.where(is_shifted, weights[is_shifted].sum(), weights[~is_shifted].sum())

    def loss(gate: Gate) -> float:
        p_shift = blend.newness(candidates, gate)
        return -weights @ np.log(np.where(is_shifted, p_shift, 1 - p_shift) + 1e-9) / 2

    return loss


def _mean_error(rows: pd.DataFrame) -> Callable[[Gate], float]:
    """The mean absolute error, smoothed at zero."""
    candidates = _candidates(rows)
    weights = _weights(rows)
    truth = rows.truth.to_numpy()
    return lambda gate: weights @ np.hypot(blend.blended(candidates, gate) - truth, 0.005)


def _fit_widths(rows: pd.DataFrame, gate: Gate, without: Collection[str]) -> Widths:
    """Quantile regression of the error on both sides, with no negative width.

    The rule that the lower bound reaches chance is left out here, so it can only add coverage.
    """
    if "any_predictive_value" not in without:
        rows = rows[~blend.may_be_anything(_candidates(rows), gate)]
    candidates = _candidates(rows)
    weights = _weights(rows)
    estimate = blend.blended(candidates, gate)
    error = rows.truth.to_numpy() - estimate
    variance = blend.sampling_variance(candidates, gate, future=False)
    terms = {side: blend.error_terms(candidates, gate, side) for side in _SIDES.values()}

    def pinball(side: int, turn: np.ndarray) -> np.ndarray:
        miss = side * error - blend.margin(estimate, side, turn, variance)
        return weights * ((0.5 - _TAIL) * miss + np.sqrt(miss**2 + 0.002**2) / 2)

    def loss_and_gradient(factors: np.ndarray) -> tuple[float, np.ndarray]:
        loss = _WIDTHS_PENALTY * ((factors - 1) ** 2).sum()
        gradient = 2 * _WIDTHS_PENALTY * (factors - 1)
        for side, sizes in terms.items():
            turn = sizes @ (factors * _WIDTHS_START)
            each, nudged = pinball(side, np.array([turn, turn + 1e-6]))
            loss += each.sum()
            gradient += (nudged - each) / 1e-6 @ sizes * _WIDTHS_START
        return 100 * loss, 100 * gradient

    start = np.ones(len(_WIDTHS_START))
    # Four tasks cannot show how far class distributions differ, so all plausible ones stay covered.
    limits = {"any_mix": (1, None)} | dict.fromkeys(without, (0, 0))
    bounds = [limits.get(name, _POSITIVE) for name in Widths._fields]
    best = optimize.minimize(loss_and_gradient, start, jac=True, bounds=bounds)
    return Widths(*(best.x * _WIDTHS_START).round(3).tolist())


def estimated(rows: pd.DataFrame, fitted: Fitted, without: Collection[str] = ()) -> pd.DataFrame:
    """The rows with `auto`'s figures under these constants, and `without` the named overrides."""
    overrides = [name for name in blend.OVERRIDES if name not in without]
    candidates = _candidates(rows)
    figures = {
        "estimate": blend.blended(candidates, fitted.gate),
        "newness": blend.newness(candidates, fitted.gate),
    }
    for name, side in _SIDES.items():
        figures[name] = blend.bound(candidates, fitted, side, False, overrides)
        figures[f"future_{name}"] = blend.bound(candidates, fitted, side, True, overrides)
    return rows.assign(**figures)


def write(fitted: Fitted) -> None:
    """Rewrite the product's file of constants."""
    imports = f"from {blend.__name__} import Fitted, Gate, Widths"
    text = f'"""{constants.__doc__}"""\n\n{imports}\n\nFITTED = {fitted!r}\n'
    Path(constants.__file__).write_text(text)


if __name__ == "__main__":
    write(fit(candidates_table()))
