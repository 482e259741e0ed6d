"""Bringing a release from scores to format 3, in which its threshold is in the score's units."""

import numpy as np

from fedgauge.estimators.risk.calibration import Calibration
from fedgauge.estimators.risk.score_scale import ScoreScale
from fedgauge.records import Json
from fedgauge.store.migrations.stored import StoredRelease

_FAR = 1e6  # spans of the validation scores, beyond which no threshold lies


def judge_the_score_as_delivered(release: StoredRelease) -> None:
    """Describe the score, and find the score at which the same patients are flagged as before."""
    source = release.source
    if not release.card.get("from_scores"):
        return
    column = release.schema["columns"][0]
    known = np.array([column["low"], *column["quartiles"], column["high"]])
    is_probability = bool(known.min() >= 0 and known.max() <= 1 and (known % 1).any())
    source["score_profile"] = {
        "is_probability": is_probability,
        "whole_numbers": not (known % 1).any(),
    }

    # A recalibrated release flags at a risk, as it did before.
    threshold = None if source.get("recalibration") else _lowest_flagged_score(source, known)
    source["score_threshold"] = release.card["score_threshold"] = threshold
    if is_probability:
        for evidence in source["evidence"].values():
            evidence["calibration"] = {}  # it described fedgauge's refit, and not the score
        if threshold is not None:
            source["threshold"] = release.card["threshold"] = threshold


def _lowest_flagged_score(source: Json, known: np.ndarray) -> float:
    """Bisect until the two ends are neighbouring floats, so that no tie changes sides."""
    scale = ScoreScale.model_validate(source["scale"])
    calibration = Calibration.model_validate(source["calibration"])

    def is_flagged(score: float) -> bool:
        return bool(calibration.risk(scale.margins(np.array([score])))[0] >= source["threshold"])

    reach = _FAR * (np.ptp(known) or 1)
    low, high = np.clip([known[0] - reach, known[-1] + reach], *scale.domain).tolist()
    if is_flagged(low):
        return float(low)
    while (middle := (low + high) / 2) not in (low, high):
        if is_flagged(middle):
            high = middle
        else:
            low = middle
    return float(high)
