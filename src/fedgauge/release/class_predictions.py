"""The columns that `fedgauge predict` gives for a classifier."""

import numpy as np
import pandas as pd
from scipy import special

from fedgauge.estimators.classifier import novelty
from fedgauge.estimators.classifier.source import ClassSummary
from fedgauge.outcomes.reading import ModelOutputs
from fedgauge.records import FloatArray
from fedgauge.scores import ClassScores


def class_predictions(probabilities: FloatArray, outputs: ModelOutputs) -> pd.DataFrame:
    """The most likely class, each class's probability and, if there is a threshold, the flag."""
    names = np.array(outputs.class_names)
    columns = {f"probability_{name}": probabilities[:, c] for c, name in enumerate(names)}
    if outputs.threshold is not None and outputs.positive_class is not None:
        positive = outputs.class_names.index(outputs.positive_class)
        flagged = probabilities[:, positive] >= outputs.threshold
        columns["flagged"] = flagged.astype(int)
    return pd.DataFrame({"predicted": names[probabilities.argmax(axis=1)], **columns})


def weak_spots(summary: ClassSummary, scores: ClassScores) -> dict[str, FloatArray]:
    """Two signs that the model may be wrong about a case. Neither depends on the other cases.

    Returns
    -------
    dict
        ``disagreement`` is the probability, by the other checkpoints and the second opinions, that
        the predicted class is wrong. ``novelty`` is that of `novelty.of_each_case`, and is absent
        if the release has no image features.
    """
    ensemble = summary.committee
    opinion = special.softmax(ensemble.scaling.logits(ensemble.output(scores)), axis=1)
    predicted = scores.preds[list(summary.lineage.evaluated().values())[-1]]
    signs = {"disagreement": 1 - opinion[np.arange(scores.n), predicted]}
    if scores.features is not None and ensemble.scores.feature_sums is not None:
        signs["novelty"] = novelty.of_each_case(ensemble.scores, scores.features)
    return signs
