"""Saying what is missing from a cohort, in words."""

from fedgauge.assessment.cohort import Cohort
from fedgauge.inputs.account import counted


def missing_in_words(cohort: Cohort) -> str:
    """Such as "140 patients whose outcome is unknown", or an empty text if nothing is missing."""
    parts = []
    if n_missing := cohort.labels.n_missing:
        parts.append(f"{n_missing:,} {_unit(cohort, n_missing)} whose outcome is unknown")
    if n_unscored := cohort.n_unscored:
        parts.append(f"{n_unscored:,} {_unit(cohort, n_unscored)} without a score")
    stays = cohort.target.stays
    if stays is not None and (n_rows := len(stays.scores) - int(stays.n_scores.sum())):
        parts.append(f"{counted(n_rows, 'rows')} without a score")
    if stays is not None and stays.n_unwatched:
        parts.append(f"{counted(stays.n_unwatched, 'events')} without a row in the window")
    return " and ".join(parts)


def completeness_in_words(cohort: Cohort) -> str:
    """How many of the cases have a score, by outcome, and how many have an outcome."""
    if (stays := cohort.target.stays) is not None and len(stays.scores):
        return (
            f"The model scored {stays.n_scores.sum() / len(stays.scores):.1%} of the "
            f"{len(stays.scores):,} rows before any event. A patient without an event's time "
            "counts as having had none."
        )
    labels = cohort.labels
    n_scored = len(labels.classes)
    total = n_scored + cohort.n_unscored
    cases = f"{total:,} {cohort.unit}"
    if not cohort.n_unscored:
        sentences = [f"All {cases} have a score."]
    else:
        sentences = [
            f"The model scored {n_scored / total:.1%} of the {cases}{_by_outcome(cohort)}."
        ]
        has_flags = any(metric.uses_threshold for metric in cohort.target.outcome.metrics)
        sentences.append(f"The others count as {'not flagged' if has_flags else 'wrong'}.")
    n_known = int(labels.known.sum())
    if labels.n_missing:
        sought = n_known + labels.n_missing
        how = "scored" if labels.are_for_all else "drawn"
        sentences.append(
            f"The outcome is unknown for {labels.n_missing:,} of the {sought:,} {how}."
        )
    elif labels.are_for_all:
        what = "outcome" if labels.times is None else "patient's follow-up"
        sentences.append(f"Every {what} is known." if not cohort.n_unscored else "")
    elif cohort.is_said_to_be_random and n_known:
        sentences.append(
            f"The analyst states that the {n_known:,} with an outcome are a random sample. Nothing "
            "allows for their not being so."
        )
    elif n_known:
        sentences.append(f"A random sample of {n_known:,} has an outcome.")
    else:
        sentences.append("No outcome was used.")
    if set_aside := sum(fate.n_rows for fate in cohort.flow if fate.fate in ("excluded", "no_id")):
        sentences.append(f"That leaves out {set_aside:,} that could not be used.")
    return " ".join(filter(None, sentences))


def _by_outcome(cohort: Cohort) -> str:
    outcome = cohort.target.outcome
    if cohort.unscored is None or not cohort.labels.are_for_all:
        return ""
    shares = []
    for number, name in enumerate(outcome.class_names):
        scored = int((cohort.labels.classes == number).sum())
        lost = int((cohort.unscored.labels.classes == number).sum())
        who = (
            {"0": "without the outcome", "1": "with the outcome"}[name]
            if outcome.class_names == ["0", "1"]
            else f'of the class "{name}"'
        )
        if scored + lost:
            shares.append((scored / (scored + lost), who))
    return ": " + ", ".join(f"{share:.1%} of those {who}" for share, who in sorted(shares)[:3])


def _unit(cohort: Cohort, count: int) -> str:
    return cohort.unit.removesuffix("s") if count == 1 else cohort.unit
