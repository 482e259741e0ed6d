"""What must be the same at every hospital, for their summaries to be pooled."""

from collections.abc import Sequence

from fedgauge.assessment.network.summary import Summary
from fedgauge.assessment.sites import site_key
from fedgauge.assessment.task import Task
from fedgauge.errors import InputError
from fedgauge.inputs.tables.cells import name_key
from fedgauge.records import fingerprint
from fedgauge.release.folder import SOURCE, Release

# These options of an outcome type describe one hospital's export, or are part of the time frame.
_LOCAL = (
    "horizon",
    "time_unit",
    "window",
    "negative_label",
    "prevalence",
    "class_prior",
    "classes",
    "positive_class",
)
_OF_THE_MODEL = ("threshold", "gain", "federation", "recalibration", "references")
_REMEDIES = {
    "model": "Every hospital must use the same release or, without one, the same --score-column.",
    "outcome": "If it is the same outcome, have each hospital name it alike with --outcome.",
}
_USUAL_REMEDY = "Give every hospital the same plan, and have it run fedgauge summarise again."


def terms_of(tasks: Sequence[Task]) -> dict[str, str]:
    """The model, the outcome and the criteria of one hospital's tasks, as texts by name."""
    first = tasks[0]
    plan = first.plan

    def of_each(texts: Sequence[object]) -> str:
        if len(tasks) == 1:
            return str(texts[0])
        return "; ".join(sorted(f"{t.name}: {text}" for t, text in zip(tasks, texts, strict=True)))

    def minimums(task: Task) -> str:
        return ", ".join(f"{name}={each.stored()}" for name, each in sorted(task.minimums.items()))

    terms = {
        "model": model_id(first.release)
        if first.release
        else ", ".join(dict.fromkeys(name_key(t.model or "") for t in tasks)),
        "outcome": plan.outcome
        or ", ".join(sorted({name_key(t.outcome.label_column) for t in tasks})),
        "outcome_type": first.outcome.name,
        "score_scale": of_each(["risk" if t.outputs.gives_risk else "points" for t in tasks]),
        "minimum": of_each([minimums(task) for task in tasks]),
        "confidence": f"{plan.confidence:g}",
    }
    if any(task.stated_threshold is not None for task in tasks):
        terms["threshold"] = of_each([task.stated_threshold for task in tasks])
    if first.outcome.time_frame:
        terms["horizon"] = first.outcome.time_frame
    for name in ("per_patient", "group_by", *first.outcome.options):
        if plan.states(name) and not (name in _LOCAL or name.endswith("_column")):
            value = getattr(plan, name)
            terms[name] = ", ".join(sorted(value)) if isinstance(value, tuple) else str(value)
    return terms | ({"simulated": "yes"} if first.card.simulated else {})


def model_id(release: Release) -> str:
    """Name a release's model by a fingerprint that stays the same when it learns of more sites."""
    if release.card.findings:
        parts: list[object] = [model_id(finding) for finding in release.findings().values()]
    else:
        source = release.document(SOURCE)
        parts = [source.get(name) for name in _OF_THE_MODEL]
        parts += [release.card.task, release.card.sites[0].n, release.card.outcome_settings]
    return f"release {fingerprint(parts)[:12]}"


def require_poolable(summaries: dict[str, Summary]) -> None:
    """Raise `InputError` unless these summaries, by their files' names, may be pooled."""
    (first_file, first), *_ = summaries.items()
    by_name: dict[str, str] = {}
    by_scores: dict[str, str] = {}
    for file, summary in summaries.items():
        for name in first.terms | summary.terms:
            ours, theirs = (each.terms.get(name, "not given") for each in (summary, first))
            # Hospitals write an outcome in their own words, so only two stated ones can differ.
            is_optional = name == "positive_label" and "not given" in (ours, theirs)
            if site_key(ours) != site_key(theirs) and not is_optional:
                raise InputError(
                    f'{file}: its {name} is "{ours}", but that of {first_file} is "{theirs}", so '
                    f"they cannot be pooled. {_REMEDIES.get(name, _USUAL_REMEDY)}"
                )
        if (other := by_name.setdefault(site_key(summary.site), file)) != file:
            raise InputError(
                f'{file}: the hospital "{summary.site}" is given twice, since {other} is for it '
                "too. Leave one out, or give two different hospitals different names with --site."
            )
        if (other := by_scores.setdefault(summary.scores, file)) != file:
            raise InputError(
                f"{file}: has the same patients' scores as {other}, so one hospital is given twice "
                "under two names. Leave one out."
            )
