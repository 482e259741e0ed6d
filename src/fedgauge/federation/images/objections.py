"""Noticing that a federation's network is of no use, so that its release and its page say so."""

import math

import numpy as np

from fedgauge.estimators.classifier.source import Reference
from fedgauge.estimators.results import GLOBAL
from fedgauge.federation.images.scoring import mean_over_sites
from fedgauge.messages import Message
from fedgauge.metrics.auc import auc_variance
from fedgauge.records import FloatArray, Json
from fedgauge.release.builder import ERRORS_ABOVE_CHANCE, NEARLY_NONE, one_decision


def of_classes(reference: Reference, predicted: FloatArray, names: list[str]) -> list[Message]:
    """Judge the most likely classes, given how many validation images were `predicted` as each."""
    shares = predicted / predicted.sum()
    top = int(shares.argmax())
    if 1 - shares[top] < NEARLY_NONE * (1 - reference.class_shares[top]):
        text = (
            f'The model predicts one class, "{names[top]}", for {shares[top]:.1%} of its '
            "validation images. That needs no model."
        )
        return [Message("no_better_than_constant", text)]
    accuracy = reference.accuracy[reference.index]
    chance = shares @ reference.class_shares  # of the same predictions, shuffled
    if accuracy > chance + ERRORS_ABOVE_CHANCE * math.sqrt(chance * (1 - chance) / reference.n):
        return []
    text = (
        f"On its {reference.n:,} validation images the model has an accuracy of {accuracy:.1%}. "
        f"That is no better than chance, which gives {chance:.1%}."
    )
    return [Message("no_ranking", text)]


def commonest_class_caution(training: Json) -> list[str]:
    """This is no objection, since a model may give up accuracy to find a rare class."""
    reference = Reference(**training["references"][-1])
    accuracy, commonest = reference.accuracy[reference.index], reference.class_shares.max()
    text = (
        f"On its validation images the model has an accuracy of {accuracy:.1%}. Always naming the "
        f"commonest class would give {commonest:.1%}, so judge it by its balanced accuracy."
    )
    return [text] if accuracy <= commonest else []


def of_threshold(performance: list[Json], prevalence: float) -> list[Message]:
    """Judge a model of two classes at the study's own threshold, by its test `performance`."""
    rows = [row for row in performance if row["rows"] == "test" and row["model"] == GLOBAL]
    means, sizes = mean_over_sites(rows)
    found = one_decision(means.get("flagged", math.nan), prevalence, "test images")
    n = sum(sizes.values())
    if "auc" in means:
        events = float(np.clip(n * prevalence, 1, n - 1))
        if means["auc"] <= 0.5 + ERRORS_ABOVE_CHANCE * auc_variance(0.5, events, n - events) ** 0.5:
            text = f"The model's test AUC is {means['auc']:.2f}, which is no better than chance."
            found.append(Message("no_ranking", text))
    return found
