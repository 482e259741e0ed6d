"""What a period shows beside the data checks: its volume, its share flagged and its case mix."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from fedgauge.errors import listing
from fedgauge.messages import Message
from fedgauge.records import FloatArray

MAX_ROWS = 2000  # of a period: an even sample of this size shows its case mix

# A stable site is tested in every period, so a change must be this many standard errors large. The
# other limits say how large it must be to matter.
_SURE = 4.0
_MIN_MEAN_SHIFT = 0.25  # standard deviations
_MIN_VOLUME_KEPT = 0.75
_MIN_FLAGGED_SHIFT = 0.35  # log odds


def shifted_columns(names: Sequence[str], first: FloatArray, now: FloatArray) -> Message | None:
    """Note the columns whose mean has moved surely and noticeably. Both arrays are on [0, 1]."""
    gap = np.abs(now.mean(axis=0) - first.mean(axis=0))
    deviation = np.concatenate([first, now]).std(axis=0) + 1e-9
    least = max(_MIN_MEAN_SHIFT, _SURE * math.sqrt(1 / len(first) + 1 / len(now)))
    moved = dict.fromkeys(np.array(names, dtype=object)[gap > least * deviation])
    text = f"The patients differ from those of the first periods in {listing(moved, 5)}."
    return Message("case_mix", text) if moved else None


def shrunken_volume(daily_rates: Sequence[float], cases: int, days: int) -> Message | None:
    """Find out whether `cases` in `days` are too few, given recent periods' cases a day."""
    if not daily_rates:
        return None
    expected = float(np.median(daily_rates)) * days
    lowest_usual = min(daily_rates) * days
    is_sure = special.pdtr(cases, expected) < special.ndtr(-_SURE)
    if not (is_sure and cases < min(_MIN_VOLUME_KEPT * expected, 0.9 * lowest_usual)):
        return None
    text = f"There are {cases:,} cases, where recent periods lead one to expect {expected:,.0f}."
    return Message("volume", text, "problem")


def fewer_scores(recent: Sequence[float], rate: float) -> Message | None:
    """Compare the rows for each patient-day, `rate`, with those of recent periods."""
    if not recent or rate >= _MIN_VOLUME_KEPT * min(recent):
        return None
    text = (
        f"A patient has {rate:.1f} rows a day, against {np.median(recent):.1f} in recent periods."
    )
    return Message("volume", text, "problem")


def changed_share_flagged(
    recent: Sequence[tuple[float, float]], share: float, size: float
) -> Message | None:
    """Compare the `share` flagged, of an effective `size`, with recent periods' (share, size)."""
    if not recent:
        return None
    shares, sizes = np.transpose(recent)
    was = float(np.average(shares, weights=sizes))
    pooled = (was * sizes.sum() + share * size) / (sizes.sum() + size)
    error = math.sqrt(pooled * (1 - pooled) * (1 / sizes.sum() + 1 / size))
    shift = abs(
        special.logit(np.clip(share, 1e-4, 1 - 1e-4)) - special.logit(np.clip(was, 1e-4, 1 - 1e-4))
    )
    if abs(share - was) <= _SURE * error or shift < _MIN_FLAGGED_SHIFT:
        return None
    text = f"The model flags {share:.0%} of patients, against {was:.0%} in recent periods."
    return Message("flagged", text, "problem", metric="flagged")
