"""What a network's scorecard says of single hospitals and of their data, in plain words."""

import math
from collections.abc import Iterator, Sequence

from fedgauge.assessment.network.pooling import PooledCohorts, PooledModel
from fedgauge.assessment.network.summary import CohortSummary
from fedgauge.assessment.scorecard import Entry
from fedgauge.messages import Message
from fedgauge.metrics.sample_sizes import MIN_EVENTS

_MOST_NAMED = 8
_MANY_PATIENTS = 500  # among whom under `MIN_EVENTS` of an outcome is worth a question
FEW_OF_AN_OUTCOME = 15  # under this, the noise is about as large as chance itself

_ABOUT_HOSPITALS = {
    "accepted": "The analyst overruled a data check at {}.",
    "labels_reused": "The release was made from patients of {}, so no outcome of theirs is used.",
    "short_follow_up": "Follow-up is too short for the horizon at {}, so no outcome is used.",
    "sampled": "To hide each patient, only a random 40% of the patients were used at {}.",
    "unknown_outcomes": "Missing outcomes or scores could change the verdict at {}.",
}


def hospitals(names: Sequence[str], n_in_all: int) -> str:
    """Such as "2 of the 6 hospitals (North, South)". Many names are cut short."""
    if len(names) == n_in_all > 1:
        return "both hospitals" if n_in_all == 2 else f"all {n_in_all:,} hospitals"
    if len(names) == 1:
        return names[0]
    more = ", and others" if len(names) > _MOST_NAMED else ""
    return f"{len(names):,} of the {n_in_all:,} hospitals ({', '.join(names[:_MOST_NAMED])}{more})"


def failure_in_words(cohort: CohortSummary, model: PooledModel) -> str:
    """How the model fails a cohort, as the rest of a sentence that has named it."""
    size = f" ({cohort.n:,} patients)"
    for wanted in model.required:
        metric = wanted.metric
        figure = cohort.figures.get(metric.name)
        code = wanted.code if wanted.trivial_rule else "below_minimum"
        if figure and any(
            (each.metric, each.code) == (metric.name, code) for each in cohort.failures
        ):
            value, low, high = map(
                metric.format, (figure.estimate, figure.future_low, figure.future_high)
            )
            how = "is" if cohort.n_labelled else "is estimated at"
            miss = f"misses {wanted.describe()}"
            if wanted.trivial_rule:
                miss = f"is no better than {wanted.trivial_rule}"
            return f"{size}, the {metric.label} {how} {value} ({low} to {high}), which {miss}."
    return f"{size}, the model does no better than a rule that needs no model."


def open_question(cohort: CohortSummary, model: PooledModel) -> str:
    """The first requirement that a cohort's interval does not meet, as a clause."""
    for wanted in model.required:
        figure = cohort.figures.get(wanted.metric.name)
        if figure and not (wanted.holds(figure.future_low) and wanted.holds(figure.future_high)):
            if wanted.trivial_rule:
                return f"whether the model beats {wanted.trivial_rule}"
            return f"whether the {wanted.metric.label} meets {wanted.describe()}"
    return "every criterion"


def rarer_outcome(cohort: CohortSummary) -> float:
    """The number of patients with the rarer of two outcomes, or infinity if that is not known."""
    if cohort.events is None:
        return math.inf
    return min(cohort.events, cohort.n_labelled - cohort.events)


def is_mostly_noise(cohorts: PooledCohorts) -> bool:
    """Whether most of the evidence is from hospitals whose noise is as large as their chance."""
    used = [cohort for cohort in cohorts.sites.values() if cohort.events is not None]
    of_small = sum(
        rarer_outcome(cohort)
        for cohort in used
        if rarer_outcome(cohort) < FEW_OF_AN_OUTCOME
        and any(f.noise for f in cohort.figures.values())
    )
    return 2 * of_small > sum(map(rarer_outcome, used))


def about_data(whole: PooledCohorts) -> Iterator[Entry]:
    """Who is missing from the pooled figures, and what weakens them."""
    sites = whole.sites
    n = len(sites)
    if broken := [name for name, cohort in sites.items() if cohort.verdict == "check_data"]:
        text = (
            f"The data look broken at {hospitals(broken, n)}. The hospital's own report says how. "
            "Have that mended, or the check overruled, and pool again."
        )
        yield Entry("data", "failed", Message("untrustworthy", text))
    for code, text in _ABOUT_HOSPITALS.items():
        if names := [name for name, cohort in sites.items() if code in cohort.reason_codes]:
            yield Entry("data", "unknown", Message(code, text.format(hospitals(names, n))))

    used = [cohort for cohort in sites.values() if cohort.n_labelled and cohort.figures]
    labelled, total = sum(each.n_labelled for each in used), sum(each.n for each in sites.values())
    text = f"Outcomes that can be pooled are known for {labelled:,} of the {total:,} patients."
    if without := [name for name, cohort in sites.items() if not cohort.n_labelled]:
        text += f" No outcome is from {hospitals(without, n)}."
    if missing := sum(each.n_missing for each in used):
        text += f" The outcome is unknown in {missing:,} rows."
    if unscored := sum(each.n_unscored for each in used):
        text += f" There is no score in {unscored:,} rows, which count as not flagged."
    yield Entry("data", "met" if labelled == total else "unknown", Message("completeness", text))

    if nearly_one := [
        name
        for name, each in sites.items()
        if each.figures and each.n_labelled >= _MANY_PATIENTS and rarer_outcome(each) < MIN_EVENTS
    ]:
        text = f"Nearly everyone has one outcome at {hospitals(nearly_one, n)}. Is it recorded?"
        yield Entry("data", "unknown", Message("one_outcome", text))
    if is_mostly_noise(whole):
        text = (
            f"Most hospitals have under {FEW_OF_AN_OUTCOME} patients with one of the outcomes. The "
            "noise then hides much, and the pooled AUC and sensitivity tend to be too low. "
            "Summarise a longer period, or agree to share exact figures."
        )
        yield Entry("data", "unknown", Message("mostly_noise", text))
