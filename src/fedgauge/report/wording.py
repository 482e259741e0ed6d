"""What the pages say about each verdict. Their readers do not use the command line."""

import re
from collections.abc import Mapping, Sequence

from fedgauge.assessment.evaluation import Evaluation
from fedgauge.assessment.scorecard import Entry

HEADLINES = {
    "suitable": "The model is expected to meet the minimum here",
    "partly_suitable": "The model meets the minimum overall, but fails for some patients",
    "unsuitable": "The model is expected to fall short here",
    "collect_labels": "Cannot tell yet: some cases need labels",
    "collect_cases": "Cannot tell yet: more cases are needed",
    "check_data": "Cannot tell: the data look broken",
}
SHORT_VERDICTS = {
    "suitable": "Suitable",
    "partly_suitable": "Fails in a group",
    "unsuitable": "Unsuitable",
    "collect_labels": "Needs labels",
    "collect_cases": "Needs more cases",
    "check_data": "Check the data",
}
NEXT_STEPS = {
    "suitable": (
        "This supports a supervised trial. Keep checking outcomes once the model is in use."
    ),
    "partly_suitable": "Do not use the model in the groups where it fails, and tell its maker.",
    "unsuitable": "Do not use the model here as it is. Tell its maker, who may retrain it.",
    "collect_labels": "Ask a clinician to label a random sample of cases, then assess again.",
    "collect_cases": "Export a longer period, with outcomes if you have them, and assess again.",
    "check_data": "Have the export corrected, then assess again. Do not rely on the figures below.",
}
WHAT_WOULD_CHANGE = {
    "suitable": "Outcomes that fall short of the estimate, or other patients, equipment or coding.",
    "partly_suitable": "A model that works in every group, or outcomes that show otherwise.",
    "unsuitable": "A better model, another minimum or threshold, or outcomes that show otherwise.",
    "collect_labels": "Labels for a random sample of these cases.",
    "collect_cases": "More cases, best with their outcomes.",
    "check_data": "A corrected export, or your analyst's confirmation that the data are right.",
}
STANDINGS = {"failed": "Failed", "unknown": "Unknown", "met": "Met"}
TOPICS = {
    "discrimination": "Telling patients apart",
    "calibration": "Calibration",
    "usefulness": "Usefulness",
    "group": "Group",
    "data": "Data",
    "change": "Over time",
}

_SENTENCE_END = re.compile(r"(?<=[.?]) (?=[A-Z]|fedgauge)")
_QUOTED = re.compile(r'"[^"]*"')
_FOR_THE_ANALYST = re.compile(
    r"(^|[ (])--[a-z]"
    r"|\bfedgauge (assess|label|monitor|plan|pool|release|sample|summarise|validate)\b"
)


def without_flags(text: str) -> str:
    """Leave out the sentences of a message that tell an analyst what to type."""
    sentences = _SENTENCE_END.split(text)
    return " ".join(s for s in sentences if not _FOR_THE_ANALYST.search(_QUOTED.sub("", s)))


def for_a_clinician(text: str) -> str:
    """The same for a message that must be shown, even if all of it is for the analyst."""
    return without_flags(text) or "Ask your analyst about this."


def capitalised(text: str) -> str:
    """Start a text with a capital, and leave the rest, such as "AUC", as it is."""
    return text[:1].upper() + text[1:]


def scorecard_lines(scorecard: Sequence[Entry]) -> list[tuple[Entry, list[str]]]:
    """Each distinct entry once, with the models or findings that it is true of."""
    models: dict[tuple[str, str], tuple[Entry, list[str]]] = {}
    for entry in scorecard:
        models.setdefault((entry.standing, entry.message.text), (entry, []))[1].append(entry.model)
    return list(models.values())


def other_failures(scorecard: Sequence[Entry]) -> list[str]:
    """The groups and topics that have failed, which a short verdict may not reveal."""
    names = [
        entry.group.replace("=", ": ", 1) or TOPICS[entry.topic].lower()
        for entry in scorecard
        if entry.standing == "failed" and entry.topic in ("group", "calibration", "usefulness")
    ]
    return list(dict.fromkeys(names))


def entry_in_words(entry: Entry, are_several: bool) -> str:
    """An entry of the scorecard as one line. Of several models or findings, it says which."""
    model = f" ({entry.model})" if are_several else ""
    return f"{STANDINGS[entry.standing]}{model}: {entry.message.text}"


def fails_meanwhile(verdict: str, scorecard: Sequence[Entry]) -> bool:
    """Whether the model clearly fails in a group, though the verdict for everyone is still open."""
    in_a_group = any((entry.topic, entry.standing) == ("group", "failed") for entry in scorecard)
    return in_a_group and verdict in ("collect_labels", "collect_cases")


def next_step(
    verdict: str, scorecard: Sequence[Entry], steps: Mapping[str, str] = NEXT_STEPS
) -> str:
    """What to do. A pass is qualified by whatever else has failed, or rests on missing outcomes."""
    text = steps[verdict]
    failed = {entry.topic for entry in scorecard if entry.standing == "failed"}
    if verdict == "suitable" and failed == {"calibration"}:
        text = f"Have the risks recalibrated before anyone relies on them. {text}"
    elif verdict == "suitable" and failed:
        text = f"First deal with what has failed below. {text}"
    elif fails_meanwhile(verdict, scorecard):
        text = f"{NEXT_STEPS['partly_suitable']} For the other patients: {text}"
    if any(entry.message.code == "unknown_outcomes" for entry in scorecard):
        text_of_doubt = "Find out why some outcomes or scores are missing, and recover them."
        is_the_only_need = verdict in ("collect_labels", "check_data")
        return text_of_doubt if is_the_only_need else f"{text} {text_of_doubt}"
    return text


def how_often(confidence: float) -> str:
    """Say how often intervals of this level are meant to hold the truth."""
    return "nine times in ten" if confidence == 0.9 else f"{100 * confidence:g} times in 100"


def basis(found: Evaluation) -> str:
    """Say whether a verdict rests on this site's own labels."""
    if found.is_measured:
        of_all = f" of its {found.n_patients:,}" if found.n_labelled < found.n_patients else ""
        return f"This site's own outcomes, for {found.n_labelled:,}{of_all} patients."
    if found.n_labelled:
        sample = f"for a random sample of {found.n_labelled:,} of its {found.n_patients:,} patients"
        if found.is_unconfirmed:
            return f"The estimate without labels, together with this site's own labels {sample}."
        return f"This site's own labels, {sample}."
    if found.evidence:
        return "Earlier labels from this site. None of these patients' outcomes was used."
    return (
        "No label from this site. The figures are estimated from the model's outputs here, and "
        "from how it did on labelled cases from elsewhere."
    )
