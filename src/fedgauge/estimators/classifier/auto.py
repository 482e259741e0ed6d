"""`auto` for a classifier: the ensemble's view of a site, corrected for the kind of shift seen."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fedgauge.estimators.audit import audited
from fedgauge.estimators.classifier import blend, constants
from fedgauge.estimators.classifier.blend import Candidates
from fedgauge.estimators.classifier.ensemble import Ensemble, EnsembleOutput
from fedgauge.estimators.classifier.shift import Shift
from fedgauge.estimators.results import Estimate
from fedgauge.metrics.definitions import AUC, Metric, class_metrics, recall_name, statistics
from fedgauge.metrics.sample import Sample
from fedgauge.metrics.statistic import Statistic
from fedgauge.records import FloatArray, IntArray
from fedgauge.scores import ClassScores, Decisions

STRONG_NOVELTY = 1.0
_RECALL_SHRINKAGE = 20  # a class with this many validation cases has half its residual believed
_FEW_MEMBERS = 4
_AUC_NOVELTY = 0.5  # beyond it the ensemble, which shares the model's ranking, flatters the AUC


@dataclass(frozen=True)
class ModelCandidates:
    """One model at the site: its candidates for each metric, and its best class probabilities."""

    candidates: dict[str, Candidates]
    probs: FloatArray
    expected: dict[str, Statistic]


def model_candidates(
    ensemble: Ensemble, shift: Shift, decisions: Decisions, model: str, classes: Sequence[str]
) -> ModelCandidates:
    def read(probs: FloatArray) -> dict[str, Statistic]:
        metrics = class_metrics(classes, ranked=decisions.ranking is not None)
        return statistics(metrics, Sample(decisions, probs))

    plain, source, mixture = read(shift.plain), read(shift.at_source), read(shift.at_mixture)
    stated = None if shift.at_prior is None else read(shift.at_prior)
    residuals, accuracy = _residuals(ensemble, model, classes), plain["accuracy"].value
    counts, candidates = ensemble.class_counts, {}
    errors = counts.sum() - ensemble.scores.hits[model][0].sum()
    weakness = min(errors / max(counts.sum() - counts.max(), 1), 1)
    for metric, own in plain.items():
        residual, unsure = residuals.get(metric, (0.0, 0.0))
        others = [r[metric].value for r in (source, mixture)]
        at_source, at_mixture = (own.value if math.isnan(v) else v for v in others)
        rescaled = (stated or source)[metric].outcome_variance * (shift.novelty > STRONG_NOVELTY)
        noise = np.fmax(own.outcome_variance, rescaled)
        candidates[metric] = Candidates(
            plain=own.value,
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


def _residuals(
    ensemble: Ensemble, model: str, classes: Sequence[str]
) -> dict[str, tuple[float, float]]:
    """How far the ensemble misjudged the model on validation cases, and that figure's variance."""
    measured, expected = ensemble.scores.hits[model]
    hits, expected_hits = measured[:-1], expected[:-1]
    counts, n = np.diag(ensemble.scores.bin_classes), ensemble.class_counts.sum()
    recall = (hits + 0.5) / (counts + 1)
    gaps = hits / np.maximum(counts, 1) - expected_hits / np.maximum(ensemble.scores.expected, 1e-9)
    gaps *= counts / (counts + _RECALL_SHRINKAGE)
    variances = recall * (1 - recall) / (counts + _RECALL_SHRINKAGE)
    accuracy = (measured.sum() + 0.5) / (n + 1)
    return {
        "accuracy": ((measured - expected).sum() / n, accuracy * (1 - accuracy) / n),
        "balanced_accuracy": (gaps.mean(), variances.mean() / len(counts)),
        **{recall_name(name): (gaps[c], variances[c]) for c, name in enumerate(classes)},
    }


def auto_estimates(
    ensemble: Ensemble,
    target: ClassScores,
    evaluated: Mapping[str, int],
    classes: Sequence[str],
    prior: FloatArray | None = None,
    audit: IntArray | None = None,
) -> tuple[list[Estimate], Shift]:
    """Estimate every metric of each model at one site. docs/accuracy.md has the method.

    Parameters
    ----------
    evaluated : mapping
        From each model's name to its checkpoint's place in `target`.
    prior : ndarray of shape (n_classes,), optional
        The site's class mix, where it is known.
    audit : ndarray of shape (n_cases,), optional
        The labels of a random sample of the cases, and -1 for the others.

    Returns
    -------
    estimates : list of Estimate
    shift : Shift
        How the site differs from the source.
    """
    shift, rows = Shift.of(ensemble, EnsembleOutput.of(target, ensemble.members), prior), []
    metrics = class_metrics(classes, target.has_logits)
    cautions = _cautions(ensemble, shift, target)
    for model, index in evaluated.items():
        decisions = target.decisions(index)
        own = model_candidates(ensemble, shift, decisions, model, classes)
        free = [_estimate(model, m, own, ensemble, target.has_logits) for m in metrics]
        free = [row if math.isnan(row.estimate) else row.noting(**cautions) for row in free]
        if audit is not None and (drawn := audit >= 0).any():
            samples = (Sample(decisions.cases(drawn), y[drawn]) for y in (audit, own.probs))
            found = [*(statistics(metrics, sample) for sample in samples), own.expected]
            free = [audited(row, *(each[row.metric] for each in found)) for row in free]
        rows += free
    return rows, shift


def _estimate(
    model: str, metric: Metric, own: ModelCandidates, ensemble: Ensemble, logits: bool
) -> Estimate:
    row = Estimate(estimator="auto", metric=metric.name, model=model)
    c, expected = own.candidates[metric.name], own.expected[metric.name]
    if ensemble.scores.unanimous:
        why = "the checkpoints all agree, so they cannot show where they are wrong"
        return row.noting(unanimous=why)
    if math.isnan(expected.value) or math.isnan(c.plain):
        absent = "no case of this class is expected"
        return row.noting(undefined=absent if metric.family == "recall" else "needs both classes")
    value = float(blend.blended(c, constants.GATE))
    key = f"{metric.family}.{blend.mode(not math.isnan(c.at_prior), logits)}"
    figures = {"estimate": value}
    for prefix, variance in (
        ("", c.variance),
        ("future_", c.variance + expected.case_mix_variance),
    ):
        for name, side in (("low", -1), ("high", 1)):
            reach = blend.margin(c, value, side, constants.WIDTHS[f"{key}.{name}"], variance)
            figures[prefix + name] = float(np.clip(value + side * reach, 0, 1))
    if metric is AUC and c.novelty > _AUC_NOVELTY:
        figures |= {name: min(figures[name], 0.5) for name in ("low", "future_low")}
        row = row.noting(chance="on cases this new, AUC cannot be told from chance without labels")
    return row.model_copy(update=figures)


def _cautions(ensemble: Ensemble, shift: Shift, target: ClassScores) -> dict[str, str]:
    votes = "from agreement alone, since there are no logits or probabilities"
    few = f"only {len(ensemble.members)} checkpoints to compare, so the interval may be too narrow"
    return {
        "no_logits": votes * (not target.has_logits),
        "stated_prior": "at the stated class prior" * (shift.at_prior is not None),
        "novel": "these cases look unlike the validation cases" * (shift.novelty > STRONG_NOVELTY),
        "few_checkpoints": few * (len(ensemble.members) < _FEW_MEMBERS),
    }
