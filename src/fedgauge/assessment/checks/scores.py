"""The checks that a model's score needs besides those of any column. Outcomes help to judge it."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from fedgauge.assessment.checks.check import DOUBT, FEWEST_VALUES, about_column
from fedgauge.assessment.checks.defaults import code_for_unknown, pile_up, piles
from fedgauge.inputs.account import left_out
from fedgauge.inputs.tables.schema import Column
from fedgauge.inputs.tables.value_account import SERIOUS_SHARE
from fedgauge.messages import Message, Severity
from fedgauge.metrics.auc import auc, auc_variance
from fedgauge.records import BoolArray, FloatArray, IntArray

# Numbers that records often hold in place of "unknown".
_CODES_FOR_UNKNOWN = {-1, -7, -8, -9, 77, 88, 99, -99, 777, 888, 998, 999, -999, 9999, -9999, 99999}
_MOST_LABELS = 50_000  # so many show which way the scores run
_FEWEST_LABELS = 10  # of the patients at a floor or a cap, to judge it
_EVEN = 0.002  # the chance that uniform random numbers fall beyond a limit of evenness
_UNEVEN = 0.05  # quartiles further than this from a uniform's are not so by rounding alone


def scored_rows(is_scored: BoolArray, column: str) -> tuple[IntArray, list[Message]]:
    """The rows that have a score in `column`, and an account of the others."""
    unscored = np.flatnonzero(~is_scored)
    severity: Severity = "problem" if len(unscored) > SERIOUS_SHARE * len(is_scored) else "caution"
    account = left_out("no_score", unscored, "rows", "they have no score", severity)
    return np.flatnonzero(is_scored), [replace(entry, columns=(column,)) for entry in account]


def faults(
    name: str,
    scores: FloatArray,
    labels: IntArray,
    usual_tie: float = math.nan,
    bounds: tuple[float, ...] = (),
    standard_errors: float = 3,
) -> Iterator[Message]:
    """Yield the faults that scores show by themselves, or beside their outcomes.

    Parameters
    ----------
    scores, labels : ndarray of shape (n_cases,)
        The scores, of which none is missing, and the labels, with -1 where unknown.
    usual_tie : float
        The share of a reference's patients who had its commonest score. If that is not known, a
        score with few values may have large ties.
    bounds : tuple of float
        Scores that count as a floor or a cap unless the outcomes say otherwise.
    standard_errors : float
        Scores count as reversed if their AUC is under one half by so many standard errors.
    """
    values, counts = np.unique(scores, return_counts=True)
    yield from _isolated_code(name, values, counts)
    if len(scores) < FEWEST_VALUES:
        return
    yield from _reversed(name, scores, labels, standard_errors)
    if len(values) == 1:
        yield pile_up(name, values[0], 1)
    elif len(values) > FEWEST_VALUES or not math.isnan(usual_tie):
        for place in piles(counts, len(scores), np.nan_to_num(usual_tie)):
            yield _judged_pile(name, scores, labels, values[place], values[place] in bounds)
    yield from _two_scales(name, scores, labels)


def piled_scores(scores: FloatArray) -> tuple[float, ...]:
    """The scores on which patients pile up."""
    values, counts = np.unique(scores, return_counts=True)
    return tuple(values[piles(counts, len(scores))])


def evenly_spread(column: Column, scores: FloatArray, follows_columns: bool) -> Iterator[Message]:
    """Yield a problem if the scores are uniform (Kolmogorov-Smirnov), unlike the reference's.

    Scores that `follows_columns` are no random numbers, but may be percentile ranks, which are far
    more even than a random sample.
    """
    n = len(scores)
    top = 1 if scores.max() <= 1 else 100
    distance = np.abs(np.sort(scores) / top - (np.arange(n) + 0.5) / n).max()
    limit = special.kolmogi(1 - _EVEN if follows_columns else _EVEN) / math.sqrt(n)
    usual_distance = np.abs(np.array(column.quartiles) / top - [0.25, 0.5, 0.75]).max()
    if distance < limit and usual_distance > max(2 * limit, _UNEVEN) and n >= 5 * FEWEST_VALUES:
        text = (
            f"is spread evenly from 0 to {top}, as random numbers or percentile ranks would be. "
            "The validation scores were not. Check which column was exported."
        )
        yield about_column("random_scores", column.name, text, broken=True)


def _reversed(
    name: str, scores: FloatArray, labels: IntArray, standard_errors: float
) -> Iterator[Message]:
    """Yield a problem if the patients with the outcome have the lower scores."""
    known = np.flatnonzero(labels >= 0)
    if len(known) > _MOST_LABELS:
        known = np.random.default_rng(0).choice(known, _MOST_LABELS, replace=False)
    events = int((labels[known] == 1).sum())
    others = len(known) - events
    if not (events and others):
        return
    measured = auc(scores[known], labels[known])
    if measured < 0.5 - standard_errors * math.sqrt(auc_variance(0.5, events, others)):
        text = (
            f"runs the wrong way: its AUC is {measured:.2f}. A higher score must mean a higher "
            "risk, and 1 must mean the outcome. Negate the score, or correct the outcome."
        )
        yield about_column("reversed", name, text, broken=True)


def _judged_pile(
    name: str, scores: FloatArray, labels: IntArray, value: float, presumed: bool
) -> Message:
    """A pile-up is only a caution if the outcomes show it to be a floor or a cap."""
    share = (scores == value).mean()
    is_floor = value == scores.min() and _is_sound_floor(scores, labels == 1, labels >= 0, presumed)
    is_cap = value == scores.max() and _is_sound_floor(-scores, labels == 0, labels >= 0, presumed)
    if not (is_floor or is_cap):
        return pile_up(name, value, share)
    text = (
        f"is exactly {value:g} for {share:.0%} of patients. The outcomes show this to be a "
        f"{'floor' if is_floor else 'cap'} on the score, and not a default."
    )
    return about_column("pile_up", name, text, broken=False)


def _is_sound_floor(
    scores: FloatArray, is_event: BoolArray, is_known: BoolArray, presumed: bool
) -> bool:
    """Whether the patients with the lowest score fare more like the next lowest than the average.

    Patients who got a default in place of a score would have the average risk. With too few
    outcomes to tell, the answer is the `presumed` one.
    """
    is_lowest = scores == scores.min()
    at_floor = is_event[is_known & is_lowest]
    others = is_known & ~is_lowest
    if min(len(at_floor), others.sum()) < _FEWEST_LABELS:
        return presumed
    is_next = others & (scores <= np.quantile(scores[others], 0.25))
    return bool(at_floor.mean() <= (is_event[is_next].mean() + is_event[others].mean()) / 2)


def _isolated_code(name: str, values: FloatArray, counts: IntArray) -> Iterator[Message]:
    """Yield a problem if a usual code for unknown lies apart from all the other scores."""
    for place, rest in ((0, values[1:]), (-1, values[:-1])):
        if len(rest) < 3 or values[place] not in _CODES_FOR_UNKNOWN:
            continue
        gap = np.abs(rest - values[place]).min()
        is_only_negative = values[place] < 0 <= rest[0] and gap > np.median(np.diff(rest))
        if gap >= 0.9 * np.ptp(rest) or is_only_negative:
            yield code_for_unknown(name, values[place], counts[place])


def _two_scales(name: str, scores: FloatArray, labels: IntArray) -> Iterator[Message]:
    """Fractions mixed with percentages: the highest fractions carry more risk than the next."""
    if scores.min() < 0 or not 1 < scores.max() <= 100:
        return
    scores, labels = scores[labels >= 0], labels[labels >= 0]
    fractions = scores <= 1
    if (
        min(fractions.sum(), (~fractions).sum()) < FEWEST_VALUES
        or not (scores[fractions] % 1).any()
    ):
        return
    high_fractions = labels[fractions & (scores >= np.quantile(scores[fractions], 0.75))]
    low_others = labels[~fractions & (scores <= np.median(scores[~fractions]))]
    rate = np.concatenate([high_fractions, low_others]).mean()
    error = math.sqrt(rate * (1 - rate) * (1 / len(high_fractions) + 1 / len(low_others)))
    if high_fractions.mean() - low_others.mean() > -special.ndtri(DOUBT) * error:
        text = (
            f"is between 0 and 1 in {fractions.sum()} of {len(scores)} rows and up to "
            f"{scores.max():g} in the others, as if it mixed fractions and percentages. Put "
            "every row on one scale."
        )
        yield about_column("unit", name, text, broken=True)
