"""`auto` for a classifier: an ensemble's probabilities stand in for the labels."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from fedgauge.estimators.audit import interval_with_labels
from fedgauge.estimators.auto import AgreementLine, Auto, ClassMixOutlook
from fedgauge.estimators.classifier import blend
from fedgauge.estimators.classifier.agreement import agreement_counts
from fedgauge.estimators.classifier.blend import Candidates, Fitted
from fedgauge.estimators.classifier.candidates import candidates_of
from fedgauge.estimators.classifier.constants import FITTED
from fedgauge.estimators.classifier.mixes import with_factor
from fedgauge.estimators.classifier.shift import Shift
from fedgauge.estimators.classifier.source import ClassSummary
from fedgauge.estimators.regression import fit_line, probit
from fedgauge.estimators.results import Estimate
from fedgauge.estimators.target import Target
from fedgauge.messages import Message
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.registry import recall_name
from fedgauge.records import FloatArray
from fedgauge.scores import ClassScores, Decisions

_FEW_CHECKPOINTS = 4
_LINE_CHECKPOINTS = 50  # the report plots the pairs of the latest ones
_NARROW = 0.12  # if accuracy's interval is narrower, the class distribution is not asked for
_PRIOR_GAP = 0.25  # the share of cases that a stated distribution would put in another class
_NARROWER = 0.9  # a forecast for a stated distribution is given if it is under this share of now
_AS_NOW = "as now"
_WITH_MIX = "with the class mix stated"

# What the outlook tries: numbers of labels, shares of one of two classes, and for more classes
# the factor by which each is made rarer and commoner. It uses a subsample of the cases.
_OUTLOOK_LABELS = (20, 50, 100)
_OUTLOOK_SHARES = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98)
_OUTLOOK_FACTOR = 3
_OUTLOOK_CLASSES = 10
_OUTLOOK_CASES = 5000


class ClassifierAuto(Auto):
    """Estimates a classifier's metrics, as far as the domain shift at the target allows."""

    def __init__(self, target: Target, summary: ClassSummary, fitted: Fitted = FITTED) -> None:
        assert isinstance(target.scores, ClassScores)
        self.fitted = fitted
        self.target = target
        self.summary = summary
        self.scores = target.scores
        self.ensemble = summary.committee
        self.class_names = target.outcome.class_names

    @property
    def models(self) -> dict[str, int]:
        evaluated = self.summary.lineage.evaluated()
        return {model: index for model, index in evaluated.items() if index in self.summary.held}

    @cached_property
    def shift(self) -> Shift:
        """How new the target's cases look, and the ensemble's probabilities for them."""
        return Shift.of(self.ensemble, self.ensemble.output(self.scores), self.target.prior)

    @property
    def _is_new_domain(self) -> bool:
        return bool(blend.is_new_domain(self.shift, self.fitted.gate))

    @property
    def _unvalidated_classes(self) -> list[str]:
        counts = self.ensemble.class_counts
        return [name for name, count in zip(self.class_names, counts, strict=True) if not count]

    def candidates(
        self, model: str, decisions: Decisions, metrics: Sequence[Metric]
    ) -> dict[str, Candidates]:
        """All that `auto` works out about these metrics before any fitted constant enters."""
        patients = self.target.patients
        return candidates_of(
            self.ensemble, self.shift, model, decisions, patients, metrics, self.class_names
        )

    def estimates(
        self, model: str, decisions: Decisions, metrics: Sequence[Metric]
    ) -> list[Estimate]:
        candidates = self.candidates(model, decisions, metrics)
        return [self._estimate(model, metric, candidates[metric.name]) for metric in metrics]

    def expected_outcomes(self, model: str, decisions: Decisions) -> FloatArray:
        """The probabilities under both assumptions, blended as the estimates are."""
        accuracy = self.candidates(model, decisions, [])["accuracy"]
        shift = self.shift
        kept_skill = blend.kept_skill(accuracy, self.fitted.gate)
        novel = shift.assumed + kept_skill * (shift.novel - shift.assumed)
        weight = blend.novel_weight(accuracy, self.fitted.gate)
        return np.asarray(shift.familiar + weight * (novel - shift.familiar))

    def _estimate(self, model: str, metric: Metric, candidates: Candidates) -> Estimate:
        row = Estimate(estimator="auto", metric=metric.name, model=model)
        gate = self.fitted.gate
        if self.ensemble.scores.unanimous and not self.scores.has_logits:
            why = "the checkpoints all agree, so they cannot show where they are wrong"
            return row.noting(unanimous=why)
        for name in self._unvalidated_classes:
            if metric.name == recall_name(name):
                return row.noting(undefined=f"class {name} has no validation case")
        if math.isnan(candidates.familiar):
            return row.noting(undefined=metric.undefined)
        if blend.may_be_anything(candidates, gate):
            why = "on cases this new, it cannot be told without the prevalence or labels"
            return row.noting(needs_prevalence=why)

        figures = {"estimate": float(blend.blended(candidates, gate))}
        for name, side in (("low", -1), ("high", 1)):
            figures[name] = float(blend.bound(candidates, self.fitted, side, future=False))
            figures[f"future_{name}"] = float(
                blend.bound(candidates, self.fitted, side, future=True)
            )
        row = row.changed(**figures)
        if self._is_new_domain:
            why = "on cases this new, only labels can show that the model is better than chance"
            row = row.noting(chance=why)
        return row.noting(**self._cautions())

    def _cautions(self) -> dict[str, str]:
        notes = {}
        members = len(self.ensemble.members)
        if not self.scores.has_logits:
            notes["no_logits"] = "from agreement alone, since there are no logits or probabilities"
        if self.shift.stated:
            notes["stated_prior"] = "at the stated class prior"
        if self._is_new_domain:
            notes["novel"] = "these cases look unlike the validation cases"
        if self._unvalidated_classes:
            classes = ", ".join(self._unvalidated_classes)
            notes["unvalidated_class"] = f"no validation case is of class {classes}"
        if self.ensemble.scores.unanimous:
            notes["one_opinion"] = "from the model's own confidence, with no second opinion"
        elif members < _FEW_CHECKPOINTS and not self.shift.second_opinion:
            notes["few_checkpoints"] = (
                f"only {members} checkpoints to compare, so the interval may be too narrow"
            )
        return notes

    def objections(self) -> list[Message]:
        found = []
        if self._is_new_domain:
            text = (
                "These images look unlike the validation images. A model can fail on a new source "
                "without any sign of it in its outputs, even if the class distribution is known."
            )
            found.append(Message("unlike_known_sites", text))
        elif self.ensemble.scores.unanimous:
            text = (
                "Only the model's own scores are known, and a model can be confident and wrong. "
                "Nothing shows whether these cases resemble the validation cases."
            )
            found.append(Message("one_opinion", text))
        if self._unvalidated_classes:
            classes = ", ".join(self._unvalidated_classes)
            text = f"The model was never validated on a case of class {classes}."
            found.append(Message("unvalidated_class", text))
        return found

    def checks(self) -> Iterator[Message]:
        if self._is_new_domain:
            text = "To the model, these images look unlike those that it was validated on."
            yield Message("unfamiliar", text, "caution")
        prior = self.target.prior
        if prior is None or not self.scores.has_logits:
            return
        predicted = self.scores.probabilities(list(self.models.values())[-1]).mean(axis=0)
        if np.abs(prior - predicted).sum() / 2 > _PRIOR_GAP:
            c = int(np.abs(prior - predicted).argmax())
            text = (
                f'The stated share of "{self.class_names[c]}", {prior[c]:.0%}, is far from the '
                f"{predicted[c]:.0%} that the model sees here. Either that figure is wrong, or the "
                "model misreads these images. The estimates rest on the stated figure."
            )
            yield Message("prior", text, "caution")

    def advice(self, headline: Estimate) -> Iterator[Message]:
        if not self._class_mix_matters(headline):
            return
        widths = self._widths(headline, self._assumed_mix(headline.model))
        now = widths.pop(_AS_NOW)
        if widths[_WITH_MIX] >= _NARROWER * now:
            del widths[_WITH_MIX]
        text = f"The range of accuracy is {100 * now:.0f} points wide."
        if widths:
            forecasts = ", ".join(f"{100 * width:.0f} {known}" for known, width in widths.items())
            text += f" It would be about {forecasts}."
        flag = "--class-prior" if self.target.outcome.disease is None else "--prevalence"
        text += (
            " Run fedgauge sample and label the cases that it draws. For a better estimate without "
            f"labels, state the class distribution with {flag}, even roughly."
        )
        if self._is_new_domain:
            text = (
                "Without labels, a change in image appearance cannot be distinguished from a "
                f"change in how common each class is. {text}"
            )
        yield Message("state_prior", text)

    def class_mix_outlook(self, headline: Estimate) -> ClassMixOutlook | None:
        if not self._class_mix_matters(headline):
            return None
        model = headline.model
        assumed = self._assumed_mix(model)
        disease = self.target.outcome.disease
        along = 1 if disease is None else self.class_names.index(disease)
        by_share = {}
        by_class = {}
        if len(assumed) == 2:
            for share in _OUTLOOK_SHARES:
                mix = np.where(np.arange(2) == along, share, 1 - share)
                by_share[share] = self._if_stated(model, mix)
        else:
            commonest = np.argsort(-np.maximum(assumed, self.shift.plain.mean(axis=0)))
            for c in np.sort(commonest[:_OUTLOOK_CLASSES]):
                mixes = [with_factor(assumed, c, f) for f in (1 / _OUTLOOK_FACTOR, _OUTLOOK_FACTOR)]
                by_class[self.class_names[c]] = [
                    (mix[c], self._if_stated(model, mix)["accuracy"]) for mix in mixes
                ]
        return ClassMixOutlook(assumed, self._widths(headline, assumed), along, by_share, by_class)

    def agreement_line(self) -> AgreementLine | None:
        reference = self.summary.references[-1]
        held = np.intersect1d(self.summary.held, self.summary.lineage.local)[-_LINE_CHECKPOINTS:]
        if len(held) < _FEW_CHECKPOINTS or not reference.agreement.size:
            return None
        pairs = np.triu_indices(len(held), 1)
        there = reference.agreement[np.ix_(held, held)][pairs]
        here = agreement_counts(self.scores.preds[held])[pairs] / self.scores.n
        flat = "every pair agrees equally often"
        line = fit_line(
            probit(there, reference.n), probit(here, self.scores.n), flat_x=flat, flat_y=flat
        )
        return None if line.problem else AgreementLine(there, here, line)

    def _class_mix_matters(self, accuracy: Estimate) -> bool:
        return self.target.prior is None and accuracy.high - accuracy.low >= _NARROW

    def _assumed_mix(self, model: str) -> FloatArray:
        decisions = self.target.outcome.decisions(self.scores, self.models[model])
        return np.asarray(self.expected_outcomes(model, decisions).mean(axis=0))

    def _widths(self, accuracy: Estimate, assumed: FloatArray) -> dict[str, float]:
        stated = self._if_stated(accuracy.model, assumed)["accuracy"]
        bounds = {
            _AS_NOW: (accuracy.future_low, accuracy.future_high),
            _WITH_MIX: (stated.future_low, stated.future_high),
        }
        for count in _OUTLOOK_LABELS:
            if count <= self.scores.n:
                bounds[f"with {count} labels"] = interval_with_labels(accuracy, count)
        return {known: high - low for known, (low, high) in bounds.items()}

    def _if_stated(self, model: str, prior: FloatArray) -> dict[str, Estimate]:
        """The estimates that a user would get by stating this class distribution."""
        rows = np.s_[:: self.scores.n // _OUTLOOK_CASES + 1]
        scores = self.scores.cases(rows)
        target = replace(
            self.target, scores=scores, patients=self.target.patients.cases(rows), prior=prior
        )
        outcome = target.outcome
        metrics = [
            metric
            for metric in outcome.label_free_metrics
            if metric.name == "accuracy" or (metric.needs == "flag" and metric.about == "model")
        ]
        decisions = outcome.decisions(scores, self.models[model])
        estimates = ClassifierAuto(target, self.summary, self.fitted).estimates(
            model, decisions, metrics
        )
        return {row.metric: row for row in estimates}
