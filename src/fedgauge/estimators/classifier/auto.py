"""`auto` for images: the committee's reading of a site, corrected for the kind of shift seen."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fedgauge.estimators.audit import audited
from fedgauge.estimators.classifier import blend, constants
from fedgauge.estimators.classifier.blend import Candidates
from fedgauge.estimators.classifier.ensemble import Ensemble, EnsembleOutput
from fedgauge.estimators.classifier.metrics import family_of, readings, recall_name
from fedgauge.estimators.classifier.outputs import ClassScores
from fedgauge.estimators.classifier.shift import Shift
from fedgauge.estimators.influence import Reading
from fedgauge.estimators.results import Estimate
from fedgauge.records import FloatArray, IntArray

Reader = Callable[[FloatArray], dict[str, Reading]]
STRONG_NOVELTY = 1.0
_RECALL_SHRINKAGE = 20  # a class with this many validation cases has half its residual believed
_FEW_MEMBERS = 4
_AUC_NOVELTY = 0.5  # beyond it the committee, which shares the model's ranking, flatters the AUC


@dataclass(frozen=True)
class ModelCandidates:
    """One model at the site: its candidates for each metric, and its best class probabilities."""

    candidates: dict[str, Candidates]
    probs: FloatArray
    expected: dict[str, Reading]


def judge(
    committee: Ensemble,
    shift: Shift,
    target: ClassScores,
    model: str,
    index: int,
    classes: Sequence[str],
) -> ModelCandidates:
    read = _reader(target, index, classes)
    plain, source, mixture = read(shift.plain), read(shift.at_source), read(shift.at_mixture)
    stated = None if shift.at_prior is None else read(shift.at_prior)
    residuals, accuracy = _residuals(committee, model, classes), plain["accuracy"].value
    counts, candidates = committee.class_counts, {}
    errors = counts.sum() - committee.scores.hits[model][0].sum()
    weakness = min(errors / max(counts.sum() - counts.max(), 1), 1)
    for metric, reading in plain.items():
        residual, unsure = residuals.get(metric, (0.0, 0.0))
        others = [r[metric].value for r in (source, mixture)]
        at_source, at_mixture = (reading.value if math.isnan(v) else v for v in others)
        noise = np.fmax(
            reading.noise, (stated or source)[metric].noise * (shift.novelty > STRONG_NOVELTY)
        )
        candidates[metric] = Candidates(
            plain=reading.value,
            at_source=at_source,
            at_mixture=at_mixture,
            at_prior=math.nan if stated is None else stated[metric].value,
            residual=residual,
            source_gain=source["accuracy"].value - accuracy,
            mixture_gain=mixture["accuracy"].value - accuracy,
            novelty=shift.novelty,
            moved=shift.moved,
            weakness=weakness,
            variance=noise + unsure + (residual / 3) ** 2,  # a residual may not carry over
        )
    if shift.at_prior is not None and stated is not None:
        return ModelCandidates(candidates, shift.at_prior, stated)
    to_source, to_mixture = blend.weights(candidates["accuracy"], constants.GATE)
    probs = shift.plain + to_source * (shift.at_source - shift.plain)
    probs += to_mixture * (shift.at_mixture - shift.plain)
    return ModelCandidates(candidates, probs, read(probs))


def _reader(
    target: ClassScores, index: int, classes: Sequence[str], rows: IntArray | None = None
) -> Reader:
    cases = slice(None) if rows is None else rows
    binary = target.classes == 2 and target.has_logits
    scores = np.diff(target.logits(index)[cases]).ravel() if binary else None
    return lambda probs: readings(target.preds[index][cases], scores, probs, classes)


def _residuals(
    committee: Ensemble, model: str, classes: Sequence[str]
) -> dict[str, tuple[float, float]]:
    """How far the committee misjudged the model on validation cases, and that figure's variance."""
    measured, expected = committee.scores.hits[model]
    hits, expected_hits = measured[:-1], expected[:-1]
    counts, n = np.diag(committee.scores.bin_classes), committee.class_counts.sum()
    recall = (hits + 0.5) / (counts + 1)
    gaps = hits / np.maximum(counts, 1) - expected_hits / np.maximum(
        committee.scores.expected, 1e-9
    )
    gaps *= counts / (counts + _RECALL_SHRINKAGE)
    variances = recall * (1 - recall) / (counts + _RECALL_SHRINKAGE)
    accuracy = (measured.sum() + 0.5) / (n + 1)
    return {
        "accuracy": ((measured - expected).sum() / n, accuracy * (1 - accuracy) / n),
        "balanced_accuracy": (gaps.mean(), variances.mean() / len(counts)),
        **{recall_name(name): (gaps[c], variances[c]) for c, name in enumerate(classes)},
    }


def auto_estimates(
    committee: Ensemble,
    target: ClassScores,
    evaluated: Mapping[str, int],
    classes: Sequence[str],
    prior: FloatArray | None = None,
    audit: IntArray | None = None,
) -> tuple[list[Estimate], Shift]:
    """Every metric for each evaluated model. `audit` holds a random sample's labels, and else -1."""
    output = EnsembleOutput.of(target, committee.members)
    shift, rows = Shift.of(committee, output, prior), []
    blind = committee.scores.unanimous
    for model, index in evaluated.items():
        own = judge(committee, shift, target, model, index, classes)
        free = [
            _estimate(model, metric, own, blind, target.has_logits) for metric in own.candidates
        ]
        free = [
            row.noting(*_cautions(committee, shift, target))
            if not math.isnan(row.estimate)
            else row
            for row in free
        ]
        if audit is not None and (audit >= 0).any():
            sample = np.flatnonzero(audit >= 0)
            read = _reader(target, index, classes, sample)
            measured = read(np.eye(target.classes)[audit[sample]])
            on_sample = read(own.probs[sample])
            free = [
                audited(r, measured[r.metric], on_sample[r.metric], own.expected[r.metric])
                for r in free
            ]
        rows += free
    return rows, shift


def _estimate(model: str, metric: str, own: ModelCandidates, blind: bool, logits: bool) -> Estimate:
    row, c = Estimate(estimator="auto", metric=metric, model=model), own.candidates[metric]
    if blind:
        return row.noting("the checkpoints all agree, so they cannot show where they are wrong")
    if math.isnan(own.expected[metric].value) or math.isnan(c.plain):
        return row.noting(
            "no case of this class is expected" if "recall" in metric else "needs both classes"
        )
    value = float(blend.blended(c, constants.GATE))
    key = f"{family_of(metric)}.{blend.mode(not math.isnan(c.at_prior), logits)}"
    future = c.variance + own.expected[metric].case_mix
    figures = {"estimate": value}
    for prefix, variance in (("", c.variance), ("future_", future)):
        for name, side in (("low", -1), ("high", 1)):
            reach = blend.margin(c, value, side, constants.WIDTHS[f"{key}.{name}"], variance)
            figures[prefix + name] = float(np.clip(value + side * reach, 0, 1))
    if metric == "auc" and c.novelty > _AUC_NOVELTY:
        figures |= {name: min(figures[name], 0.5) for name in ("low", "future_low")}
        row = row.noting("on cases this new, AUC cannot be told from chance without labels")
    return row.model_copy(update=figures)


def _cautions(committee: Ensemble, shift: Shift, target: ClassScores) -> list[str]:
    few = len(committee.members) < _FEW_MEMBERS
    return [
        ""
        if target.has_logits
        else "from agreement alone, since there are no logits or probabilities",
        "" if shift.at_prior is None else "at the stated class prior",
        "these cases look unlike the validation cases" if shift.novelty > STRONG_NOVELTY else "",
        f"only {len(committee.members)} checkpoints to compare, so the interval may be too narrow"
        if few
        else "",
    ]
