"""What a private study tells people: its guarantee, and how much noise to expect."""

import math
from collections.abc import Mapping

import numpy as np
from scipy import special

from fedgauge.disclosure.gaussian import cost_of
from fedgauge.estimators.risk.calibration import Calibration
from fedgauge.federation.private import shares
from fedgauge.federation.private.histogram import Histogram, Margins
from fedgauge.metrics.auc import auc_variance
from fedgauge.metrics.sample_sizes import MIN_RELEASE_PATIENTS
from fedgauge.parameters.study import Study

WEAKER_CHECKS = (
    "A private study learns less about its data than another does. The data checks know the "
    "codebook's ranges and no correlations, so they miss a column whose rows are out of step. A "
    "new site is compared with the known ones by its risks alone, and it is not noticed if the "
    "federation's own patients are assessed again."
)

_FALSE_ALARMS = 0.05  # of the test that the guarantee is illustrated with
_LARGE_EPSILON = 14  # e to this power is over a million
_EXAMPLE_SIZES = (100, 300, 1000, 3000, 10_000)
# The model for which the noise in an AUC is forecast: one patient in five has the outcome.
_EXAMPLE = Calibration(intercept=-1.65, slope=1.0, covariance=np.zeros((2, 2)))


def _cost(study: Study) -> float:
    assert study.privacy.epsilon is not None
    return cost_of(study.privacy.epsilon, study.privacy.delta)


def guarantee(study: Study) -> list[str]:
    """Return the paragraphs that state the guarantee, for a data protection officer."""
    epsilon, delta = study.privacy.epsilon, study.privacy.delta
    assert epsilon is not None
    found = special.ndtr(special.ndtri(_FALSE_ALARMS) + math.sqrt(_cost(study)))
    odds = f"{math.exp(epsilon):,.1f}" if epsilon < _LARGE_EPSILON else f"e^{epsilon:g}"
    caution = " So large an ε gives little protection." if found > 0.5 else ""
    return [
        "Everything that each hospital sent in this study, and so the release that the study "
        "wrote, satisfies (ε, δ)-differential privacy for each patient, with "
        f"ε = {epsilon:g} and δ = {delta:g}.",
        "This means that adding or removing all of one patient's records at a hospital makes any "
        f"result at most {odds} times as likely, plus a probability of "
        f"{delta:g}. Suppose that someone knows every other patient's records, sees every message, "
        "and tests whether a given person took part. If the test wrongly says yes for "
        f"{_FALSE_ALARMS:.0%} of those who did not, it can find at most {math.ceil(100 * found)}% "
        f"of those who did. Mere guessing would find {_FALSE_ALARMS:.0%}.{caution}",
        "Each hospital added its own random noise before anything left it, so the guarantee does "
        "not rest on trust in the coordinator or in the other hospitals. No later use of the "
        "release can weaken it.",
        "The guarantee is for this one study. Other studies of the same patients add to it, as "
        "each hospital's ledger shows, and a person who is a patient at several of the hospitals "
        "is counted at each. It does not cover the hospitals' names or the codebook, nor does it "
        "hide what is true of patients in general, which is what the model is meant to learn. "
        "If a release is recalibrated or pooled later, the figures that are added have the usual "
        "disclosure control, and not this guarantee.",
    ]


def forecast(study: Study, sizes: Mapping[str, int], federation: list[str], inputs: int) -> str:
    """Say how much noise to expect.

    Parameters
    ----------
    sizes : mapping
        Each site's number of patients. If it is empty, sites of several sizes serve as examples.
    federation : list of str
        The sites that are likely to train.
    inputs : int
        The number of the model's inputs.
    """
    cost, privacy = _cost(study), study.privacy
    count_noise = math.sqrt(2 / (shares.GREETING * cost))
    lines = [
        f"Differential privacy with ε = {privacy.epsilon:g} and δ = {privacy.delta:g}. Before "
        "anything is spent, this is the noise to expect, as standard deviations.",
        f"A site's number of patients will be off by about {count_noise:.0f}.",
    ]
    if sizes:
        federations = [[sizes[site] for site in federation]]
        others = (n for site, n in sizes.items() if site not in federation)
        outside = sorted((n for n in others if n >= MIN_RELEASE_PATIENTS), reverse=True)
        places = np.linspace(0, len(outside) - 1, min(len(outside), 3)).astype(int)
        outside = [outside[place] for place in places]  # the largest, the middle and the smallest
    else:
        n_sites = len(study.federation or []) or study.federation_size
        federations = [[n] * n_sites for n in _EXAMPLE_SIZES]
        outside = list(_EXAMPLE_SIZES)
    training_share = 1 - study.validation_share - study.test_share
    for members in federations:
        n, variance = sum(members), len(members) / cost
        trained_on = training_share * n
        worth = trained_on / (1 + (inputs + 1) * variance / shares.EACH_PART / trained_on)
        in_auc = _in_auc(study.validation_share * n, variance / shares.VALIDATION[1])
        lines.append(
            f"A federation of {len(members)} sites with {n:,} patients: its {trained_on:,.0f} "
            f"training patients are worth about {worth:,.0f} without noise. "
            f"Its validation {in_auc}."
        )
    for n in outside:
        lines.append(
            f"An outside site of {n:,} patients: its {_in_auc(n, 1 / cost / shares.OUTSIDE)}."
        )
    lines.append(
        "The AUCs are for an outcome that one patient in five has. A rarer one has more noise. "
        f"An outside site with under {MIN_RELEASE_PATIENTS} labelled patients is not measured."
    )
    return "\n  ".join(lines)


def _in_auc(n: float, variance: float) -> str:
    """Compare the noise in the AUC of `n` patients with its sampling error."""
    margins = Margins.normal(0, 1)
    points = margins.within(margins.edges())
    risks = _EXAMPLE.risk(points).mean(axis=1)
    size = n / len(points)
    histogram = Histogram(size * (1 - risks), size * risks, math.sqrt(variance), points)
    if not histogram.is_usable:
        return "AUC will be lost in the noise"
    value, noise = histogram.auc(_EXAMPLE)
    chance = auc_variance(value, histogram.events.sum(), histogram.others.sum())
    by_noise, by_chance = 100 * np.sqrt([noise, chance])
    return f"AUC gets {by_noise:.1f} points of noise, beside {by_chance:.1f} by chance"
