"""The global model's AUC, calibration and threshold on the federation's validation rows."""

from collections.abc import Collection

import numpy as np

from fedgauge.disclosure.declarations import declares
from fedgauge.disclosure.noise import count_deviation
from fedgauge.errors import InputError
from fedgauge.estimators.risk.calibration import Calibration, threshold_for_sensitivity
from fedgauge.estimators.risk.validation_sums import OutcomeSums, quantiles_of
from fedgauge.federation.ehr.site_scores import CACHE_ENTRY, ScoresRequest, noise_at
from fedgauge.federation.site import Site
from fedgauge.federation.step import at_site
from fedgauge.federation.task import Task
from fedgauge.inputs.splits import Split
from fedgauge.metrics.sample_sizes import MIN_RELEASE_EVENTS
from fedgauge.records import FloatArray, Floats, Record


class TooFewEventsError(InputError):
    """The validation rows have too few patients of one outcome to calibrate a model on."""


class SumsRequest(Record):
    """Names the global model, and gives the quantiles of all sites' validation margins."""

    digest: str
    quantiles: Floats


def validation_sums(
    task: Task, sites: Collection[str], digest: str, margins: FloatArray
) -> OutcomeSums:
    """Add up the `sites`' validation outcomes, given their `pooled_margins`.

    Raises
    ------
    TooFewEventsError
        If all the sites together have too few patients of one outcome.
    """
    request = SumsRequest(digest=digest, quantiles=quantiles_of(margins))
    # The margins are those of exactly these sites, so none may be lost here.
    sums = OutcomeSums.total(list(task.sites.ask(sum_outcomes, sites, request).values()))
    events = sums.patients_with_event
    if min(events, sums.patients - events) < MIN_RELEASE_EVENTS:
        raise TooFewEventsError(
            "The federation has too few events to calibrate a model or to choose its threshold. "
            f"Its validation rows have {sums.patients:,} patients in all, of whom {events:,} had "
            f"the outcome, and at least {MIN_RELEASE_EVENTS} of each outcome are needed. Add "
            'patients or sites ("federation_size"). If the other rows have enough events to '
            'spare, raise "validation_share". Do not choose sites by their number of events.'
        )
    return sums


@at_site("evaluate")
def sum_outcomes(site: Site, request: SumsRequest) -> OutcomeSums:
    """Add up the ranks and the margins of the site's validation events."""
    rows = site.rows(Split.VALIDATION)
    patients = site.patients(rows)
    site.require_enough(patients)
    margins = site.store.cache.read(CACHE_ENTRY, site.cache_key(request.digest))[rows]
    rng = noise_at(site.arrays, margins, request.quantiles)
    labels = site.arrays["labels"][rows]
    return OutcomeSums.of(margins, labels, patients, request.quantiles, site.min_cell, rng)


@declares("The number of validation events that a trial threshold flags, with noise added.")
class FoundEvents(Record):
    """A noisy count, and the variance of its noise."""

    count: float
    noise: float


def federation_threshold(
    task: Task,
    sites: Collection[str],
    digest: str,
    calibration: Calibration,
    margins: FloatArray,
    events: float,
) -> float:
    """Return `ehr.threshold`, or else the risk that meets the target sensitivity.

    `margins` and `events` are those of the `sites`' validation rows.
    """

    def count_found(threshold: float) -> tuple[float, float]:
        request = ScoresRequest(digest=digest, calibration=calibration, threshold=threshold)
        replies = task.sites.ask(try_threshold, sites, request).values()
        return sum(reply.count for reply in replies), sum(reply.noise for reply in replies)

    settings = task.study.ehr
    return settings.threshold or threshold_for_sensitivity(
        calibration.risk(margins), events, settings.target_sensitivity, count_found
    )


@at_site("evaluate")
def try_threshold(site: Site, request: ScoresRequest) -> FoundEvents:
    """Count the validation events that a threshold flags."""
    rows = site.rows(Split.VALIDATION)
    patients = site.patients(rows)
    site.require_enough(patients)
    flagged = request.scores_at(site).flagged[rows]
    events = site.arrays["labels"][rows] == 1
    # As few as one patient may lie between this threshold and the final one, so each patient is
    # protected as a group of their own.
    groups = np.arange(len(rows))
    deviation = count_deviation(groups, patients, site.min_cell) if events.any() else 0.0
    count = noise_at(site.arrays, flagged).normal((flagged & events).sum(), deviation)
    return FoundEvents(count=count, noise=deviation**2)
