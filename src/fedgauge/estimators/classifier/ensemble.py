"""The calibrated ensemble's behaviour on the validation set: what `auto` knows of the source.

Once the ensemble is calibrated (see `ensemble_output.py`), each site sends `EnsembleScores`. Their
total is kept in the `Ensemble`.
"""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from fedgauge.disclosure.cells import patients_in, pooled_cells
from fedgauge.disclosure.declarations import declares, no_small_cell
from fedgauge.disclosure.metrics import can_rank
from fedgauge.estimators.classifier.ensemble_output import (
    EnsembleCounts,
    EnsembleOutput,
    Scaling,
    fit_opinions,
)
from fedgauge.metrics.auc import auc
from fedgauge.patients import Patients
from fedgauge.records import Counts, FloatArray, Floats, IntArray, Json, Record
from fedgauge.scores import ClassScores, Decisions

# A federation builds an `Ensemble` from these parts, one step at a time.
__all__ = [
    "Ensemble",
    "EnsembleCounts",
    "EnsembleOutput",
    "EnsembleScores",
    "Scaling",
    "fit_opinions",
]


@declares(
    "Sums of the ensemble's outputs and of the image features in each class. Classes with fewer "
    "than min_cell patients are pooled.",
    no_small_cell("bin_sizes"),
)
class EnsembleScores(Record):
    """Sums of the calibrated ensemble's output over a validation set.

    Cases are grouped into `n_classes + 1` bins. Each true class has its own bin, except that
    classes with fewer than `min_cell` patients are pooled in the last one, for privacy.

    Attributes
    ----------
    bin_classes : ndarray of shape (n_bins, n_classes)
        The number of cases of each true class in each bin.
    bin_sums : ndarray of shape (n_bins, n_signature)
        The sum of the signatures (see `Scaling.signature`) in each bin.
    scatter : ndarray of shape (n_signature, n_signature)
        The signatures' within-bin scatter matrix.
    expected : ndarray of shape (n_classes,)
        The sum of the predicted probabilities of each class.
    hits : dict of ndarray of shape (2, n_bins)
        For each evaluated model, its number of correct predictions. Row 0 is the measured number
        in each bin. Row 1 is the number that the ensemble expects for each predicted class.
    unanimous : bool
        Whether the members are in effect one model.
    aucs : dict of ndarray of shape (3,)
        For each evaluated model: n, n × the measured AUC, and n × the AUC that the ensemble
        expects, where n is the number of cases. It is empty unless there are two classes, with
        enough cases of each.
    feature_sums : ndarray of shape (n_bins, n_features) or None
        The sum of the image features in each bin.
    feature_scatter : ndarray of shape (n_features,) or None
        Each feature's within-bin sum of squares.
    """

    bin_classes: Counts
    bin_sums: Floats
    scatter: Floats
    expected: Floats
    hits: dict[str, Floats]
    unanimous: bool
    aucs: dict[str, Floats] = {}
    feature_sums: Floats | None = None
    feature_scatter: Floats | None = None

    @classmethod
    def of(
        cls,
        output: EnsembleOutput,
        scaling: Scaling,
        labels: IntArray,
        decisions: Mapping[str, Decisions],
        patients: Patients,
        min_cell: int,
    ) -> Self:
        """Summarise one site's validation set.

        Parameters
        ----------
        labels : ndarray of shape (n_cases,)
            The true classes.
        decisions : mapping
            The predictions of each evaluated model, by its name.
        min_cell : int
            The fewest patients that a sum may describe.
        """
        n_classes = output.logits.shape[1]
        n_bins = n_classes + 1
        class_counts = np.bincount(labels, minlength=n_classes)
        bin_of_class = np.arange(n_classes)
        class_patients = patients_in(labels, patients, n_classes)
        bin_of_class[pooled_cells(class_patients, min_cell)] = n_bins - 1
        bins = bin_of_class[labels]
        bin_classes = np.zeros((n_bins, n_classes), dtype=np.int64)
        bin_classes[bin_of_class, np.arange(n_classes)] = class_counts

        signature = scaling.signature(output)
        probs = signature[:, :n_classes]
        bin_sums, deviations = _sums_and_deviations(signature, bins, n_bins)

        feature_sums = feature_scatter = None
        if output.features is not None:
            feature_sums, feature_deviations = _sums_and_deviations(output.features, bins, n_bins)
            feature_scatter = (feature_deviations**2).sum(axis=0)

        hits = {}
        for model, decided in decisions.items():
            predicted = decided.predicted.astype(int)
            measured = np.bincount(bins, weights=predicted == labels, minlength=n_bins)
            hits[model] = np.array([measured, _expected_hits(predicted, probs, patients, min_cell)])

        aucs = {}
        if n_classes == 2 and can_rank(class_patients[1], class_patients.sum(), min_cell):
            aucs = _auc_sums(decisions, labels, probs[:, 1])

        return cls(
            bin_classes=bin_classes,
            bin_sums=bin_sums,
            scatter=deviations.T @ deviations,
            expected=probs.sum(axis=0),
            hits=hits,
            unanimous=output.unanimous,
            aucs=aucs,
            feature_sums=feature_sums,
            feature_scatter=feature_scatter,
        )

    @property
    def bin_sizes(self) -> IntArray:
        """The number of cases in each bin."""
        return np.asarray(self.bin_classes.sum(axis=1))

    @classmethod
    def total(cls, parts: Sequence[Self]) -> Self:
        """Merge the sites' summaries into the summary of their pooled cases."""
        fields: Json = {"unanimous": all(part.unanimous for part in parts)}
        for name, first in parts[0]:
            by_site = [getattr(part, name) for part in parts]
            if isinstance(first, dict):
                fields[name] = _sum_by_model(by_site)
            elif isinstance(first, np.ndarray):
                fields[name] = np.sum(by_site, axis=0)

        # The pooled scatter is the scatter within sites plus the scatter between them.
        between = _between_sites(parts, "bin_sums")
        fields["scatter"] += between.T @ between
        if "feature_sums" in fields:
            fields["feature_scatter"] += (_between_sites(parts, "feature_sums") ** 2).sum(axis=0)
        return cls.model_validate(fields)


def _sum_by_model(by_site: Sequence[Mapping[str, FloatArray]]) -> dict[str, FloatArray]:
    """Add each model's arrays over the sites that report that model."""
    models = dict.fromkeys(model for site in by_site for model in site)
    return {
        model: np.sum([site[model] for site in by_site if model in site], axis=0)
        for model in models
    }


def _between_sites(parts: Sequence[EnsembleScores], field: str) -> FloatArray:
    """Return a matrix B such that B.T @ B is the between-site scatter of the bins' means.

    B has a row for each site and bin: √(its size) × (its mean − that bin's mean over all sites).
    """
    sizes = np.array([part.bin_classes.sum(axis=1) for part in parts])[..., None]
    sums = np.array([getattr(part, field) for part in parts])
    sums_at_pooled_mean = sizes * sums.sum(axis=0) / sizes.sum(axis=0).clip(1)
    rows = (sums - sums_at_pooled_mean) / np.sqrt(sizes.clip(1))
    return np.asarray(rows.reshape(-1, sums.shape[-1]))


def _sums_and_deviations(
    values: FloatArray, bins: IntArray, n_bins: int
) -> tuple[FloatArray, FloatArray]:
    """Return each bin's sum of `values`, and each row's deviation from the mean of its bin."""
    sums = np.zeros((n_bins, values.shape[1]))
    np.add.at(sums, bins, values)
    sizes = np.bincount(bins, minlength=n_bins)
    means = sums / sizes.clip(1)[:, None]
    return sums, values - means[bins]


def _expected_hits(
    predicted: IntArray, probs: FloatArray, patients: Patients, min_cell: int
) -> FloatArray:
    """Sum, for each predicted class, the ensemble's probability that the prediction is correct.

    For privacy, the classes that are seldom predicted share one mean probability.
    """
    n_bins = probs.shape[1] + 1
    p_correct = probs[np.arange(len(predicted)), predicted]
    counts = np.bincount(predicted, minlength=n_bins)
    sums = np.bincount(predicted, weights=p_correct, minlength=n_bins).astype(float)
    rare = pooled_cells(patients_in(predicted, patients, n_bins), min_cell)
    if np.count_nonzero(counts[rare]) > 1:
        sums[rare] = counts[rare] * sums[rare].sum() / counts[rare].sum()
    return sums


def _auc_sums(
    decisions: Mapping[str, Decisions], labels: IntArray, p_positive: FloatArray
) -> dict[str, FloatArray]:
    """Compute `EnsembleScores.aucs`, for the models whose AUC is defined."""
    sums = {}
    for model, decided in decisions.items():
        if decided.ranking is None:
            continue
        measured = auc(decided.ranking, labels)
        expected = auc(decided.ranking, p_positive)
        if np.isfinite([measured, expected]).all():
            sums[model] = len(labels) * np.array([1, measured, expected])
    return sums


@declares("The members of the ensemble and their weights.")
class Ensemble(Record):
    """The calibrated ensemble and its validation summary: all that `auto` knows of the source.

    Attributes
    ----------
    members : ndarray of shape (n_members,)
        The indices of the checkpoints in the ensemble.
    scaling : Scaling
        The ensemble's calibration.
    scores : EnsembleScores
        The sums over all sites' validation sets.
    weights : list of float
        The weight of the members, followed by one for each second opinion. It is empty if there is
        no second opinion.
    """

    members: Counts
    scaling: Scaling
    scores: EnsembleScores
    weights: list[float] = []

    @classmethod
    def from_cases(
        cls,
        outputs: ClassScores,
        labels: IntArray,
        members: IntArray,
        evaluated: Mapping[str, int],
        min_cell: int = 1,
        patients: Patients | None = None,
    ) -> Self:
        """Calibrate and summarise the ensemble when the whole validation set is in one place.

        Parameters
        ----------
        outputs, labels
            The checkpoints' scores on the validation set, and the true classes.
        members : ndarray of shape (n_members,)
            The indices of the checkpoints in the ensemble.
        evaluated : mapping
            The checkpoint index of each model to report on, by its name.
        min_cell : int
            The fewest patients that a sum may describe.
        """

        def count(weights: list[float]) -> list[EnsembleCounts]:
            return [EnsembleCounts.of(EnsembleOutput.of(outputs, members, weights), labels)]

        weights, scaling = fit_opinions(count, 1 + len(outputs.auxiliary))
        decisions = {model: outputs.decisions(index) for model, index in evaluated.items()}
        output = EnsembleOutput.of(outputs, members, weights)
        patients = patients or Patients(len(labels))
        scores = EnsembleScores.of(output, scaling, labels, decisions, patients, min_cell)
        return cls(members=members, scaling=scaling, scores=scores, weights=weights)

    def output(self, target: ClassScores) -> EnsembleOutput:
        """Apply the ensemble to the checkpoints' scores at a target site."""
        return EnsembleOutput.of(target, self.members, self.weights)

    @property
    def class_counts(self) -> IntArray:
        """The number of validation cases in each true class."""
        return np.asarray(self.scores.bin_classes.sum(axis=0))
