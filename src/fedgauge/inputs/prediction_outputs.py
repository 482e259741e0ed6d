"""Reading the checkpoints' outputs in a predictions file: logits, probabilities or classes."""

from dataclasses import dataclass

import numpy as np

from fedgauge.errors import InputError
from fedgauge.inputs import limits
from fedgauge.inputs.account import Account
from fedgauge.inputs.npz import whole_numbers
from fedgauge.inputs.probabilities import log_probabilities, not_probabilities, rounding_step
from fedgauge.messages import Message
from fedgauge.scores import ClassScores

KINDS = ("logits", "probs", "preds")  # If a file has several, the first of these is read.


@dataclass(frozen=True)
class Outputs:
    """The scores in the array `key`, and an account of how they were read."""

    key: str
    scores: ClassScores
    account: Account = ()


def is_output(key: str) -> bool:
    """Return whether an array's name is one such as "id_logits" or "ood_preds"."""
    return key.partition("_")[2] in KINDS


def read_outputs(key: str, array: np.ndarray, source: str) -> Outputs:
    """Check and read the array `key`, whose name says which kind of output it should hold."""
    where = f'{source}: "{key}"'
    holds_classes = key.endswith("preds")
    if array.ndim != (2 if holds_classes else 3) or 0 in array.shape or array.shape[2:] == (1,):
        axes = "checkpoints, cases" if holds_classes else "checkpoints, cases, 2 or more classes"
        raise InputError(f"{where} has shape {array.shape}, but needs ({axes}).")
    if holds_classes:
        preds = whole_numbers(array, key, source)
        largest = int(preds.max())
        limits.CLASSES.check(largest + 1, where)
        return Outputs(key, ClassScores(preds.astype(np.min_scalar_type(largest)), largest + 1))

    _require_finite(array, where)
    step = rounding_step(array) if array.min() >= 0 else 0.0
    found = _first_non_probability(array, step)
    if found is None:
        return _from_probabilities(key, array, step)
    if key.endswith("logits"):
        return Outputs(key, ClassScores.of_logits(lambda i: np.asarray(array[i]), len(array)))
    checkpoint, case = found
    total = array[checkpoint, case].sum(dtype=float)
    if 98 < total < 102:
        remedy = "Divide percentages by 100"
    else:
        remedy = f'Name raw outputs or log probabilities "{key.removesuffix("probs")}logits"'
    raise InputError(
        f"{where} does not hold probabilities that sum to 1 (checkpoint {checkpoint}, case {case} "
        f"sums to {total:.4g}). {remedy}."
    )


def _require_finite(array: np.ndarray, where: str) -> None:
    if array.dtype.kind not in "iuf":
        raise InputError(f"{where} must hold numbers, but holds {array.dtype}.")
    for checkpoint, scores in enumerate(array):
        if not np.isfinite(scores).all():
            case, column = np.argwhere(~np.isfinite(scores))[0]
            value = "NaN" if np.isnan(scores[case, column]) else "an infinite value"
            raise InputError(
                f"{where} holds {value} (checkpoint {checkpoint}, case {case}). "
                "Leave out checkpoints whose training diverged."
            )


def _first_non_probability(array: np.ndarray, step: float) -> tuple[int, int] | None:
    """The first checkpoint and case whose values are not probabilities."""
    for checkpoint, scores in enumerate(array):
        is_wrong = not_probabilities(scores, step)
        if is_wrong.any():
            return checkpoint, int(is_wrong.argmax())
    return None


def _from_probabilities(key: str, array: np.ndarray, step: float) -> Outputs:
    is_one_hot = step == 1
    account: Account = ()
    if is_one_hot or key.endswith("logits"):
        content = "predicted classes, as 0 and 1" if is_one_hot else "probabilities"
        text = f'"{key}" holds {content}, and was read as such.'
        account += (Message("misnamed", text, "caution", count=1, unit="arrays"),)
    zeros = array.size - int(np.count_nonzero(array)) if 0 < step < 1 else 0
    if zeros:
        text = f'"{key}" is rounded: {zeros:,} zeros were read as under {step / 2:g}.'
        account += (Message("rounded", text, "caution", count=zeros, unit="values"),)
    scores = ClassScores.of_logits(lambda i: log_probabilities(array[i], step), len(array))
    if is_one_hot:
        scores = ClassScores(scores.preds, scores.classes)
    return Outputs(key, scores, account)
