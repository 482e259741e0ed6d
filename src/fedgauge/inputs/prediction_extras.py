"""The optional arrays of a predictions file: a second opinion, and features."""

import numpy as np

from fedgauge.errors import InputError
from fedgauge.inputs.probabilities import log_probabilities, not_probabilities, rounding_step
from fedgauge.records import Arrays, FloatArray, Json

EXTRAS = ("auxiliary_logits", "features")
# A discriminant's logits can be too large for temperature scaling to correct. They are scaled down
# until their mean standard deviation across the classes is at most this.
_LARGEST_SPREAD = 30


def read_extras(
    arrays: Arrays, source: str, n_id: int, n_ood: int, n_classes: int
) -> tuple[Json, Json]:
    """Check the optional arrays against the numbers of cases and classes.

    Returns
    -------
    id_keywords, ood_keywords : dict
        Keywords of `ClassScores`, for the validation cases and for the target site's cases.
    """
    id_keywords: Json = {}
    ood_keywords: Json = {}
    if _has_pair(arrays, "auxiliary_logits", source):
        id_logits = _as_logits(_checked(arrays, "id_auxiliary_logits", (n_id, n_classes), source))
        ood_values = _checked(arrays, "ood_auxiliary_logits", (n_ood, n_classes), source)
        scale = max(id_logits.std(axis=1).mean() / _LARGEST_SPREAD, 1)
        id_keywords["auxiliary"] = (id_logits / scale,)
        ood_keywords["auxiliary"] = (_as_logits(ood_values) / scale,)
    if _has_pair(arrays, "features", source):
        width = max(np.atleast_1d(arrays["id_features"]).shape[-1], 1)
        id_keywords["features"] = _checked(arrays, "id_features", (n_id, width), source)
        ood_keywords["features"] = _checked(arrays, "ood_features", (n_ood, width), source)
    return id_keywords, ood_keywords


def _has_pair(arrays: Arrays, extra: str, source: str) -> bool:
    """Whether the file has this array for both sets of cases. To have only one is an error."""
    keys = [f"id_{extra}", f"ood_{extra}"]
    present = [key for key in keys if key in arrays]
    if len(present) == 1:
        raise InputError(f'{source}: holds "{present[0]}" alone. Give "{keys[0]}" and "{keys[1]}".')
    return bool(present)


def _checked(arrays: Arrays, key: str, shape: tuple[int, int], source: str) -> FloatArray:
    array = arrays[key]
    where = f'{source}: "{key}"'
    if array.shape != shape:
        raise InputError(
            f"{where} has shape {array.shape}, but needs {shape}: a row for each case, in the "
            "order of the checkpoints' outputs."
        )
    if array.dtype.kind not in "iuf":
        raise InputError(f"{where} must hold numbers, but holds {array.dtype}.")
    finite = np.isfinite(array).all(axis=1)
    if not finite.all():
        raise InputError(
            f"{where} holds NaN or an infinite value (case {finite.argmin()}). Mend it."
        )
    return array


def _as_logits(array: np.ndarray) -> FloatArray:
    """Accept probabilities too, since scikit-learn's `predict_proba` gives them."""
    step = rounding_step(array[None]) if array.min() >= 0 else 0.0
    logits = array if not_probabilities(array, step).any() else log_probabilities(array, step)
    return np.asarray(logits, dtype=np.float64)
