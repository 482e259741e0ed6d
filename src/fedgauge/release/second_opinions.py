"""Second opinions: the linear probes that a release holds beside its checkpoints."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from fedgauge.disclosure.declarations import declares
from fedgauge.estimators.classifier.probe import Probe
from fedgauge.models.networks.pretrained import Encoder
from fedgauge.records import FloatArray, Record
from fedgauge.scores import ClassScores


@declares("The encoder of each second opinion.")
class SecondOpinion(Record):
    """A classifier that was fitted independently of the checkpoints.

    Attributes
    ----------
    encoder : Encoder
        The fixed encoder that turns images into features.
    probe : Probe or None
        The linear classifier on those features. It is None if the sites had too few cases to fit
        it. The features can then still show domain shift.
    """

    encoder: Encoder
    probe: Probe | None


def with_opinions(
    scores: ClassScores,
    opinions: Sequence[SecondOpinion],
    features_of: Callable[[Encoder], FloatArray],
) -> ClassScores:
    """Add the second opinions' logits, and image features, to the checkpoints' scores.

    Parameters
    ----------
    features_of : callable
        Takes an encoder, and returns its features for the cases in `scores`.

    Returns
    -------
    ClassScores
        Its `features`, on which domain shift is measured, are those of the last opinion. That is
        the pretrained model's, if the study has one.
    """
    features = None
    logits = []
    for opinion in opinions:
        features = features_of(opinion.encoder)
        if opinion.probe is not None:
            logits.append(opinion.probe.logits(features))
    return replace(scores, auxiliary=tuple(logits), features=features)
