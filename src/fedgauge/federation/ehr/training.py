"""federated_training for tables: FL-XGB, then calibration, the threshold and the truth."""

import math

import numpy as np

from fedgauge.estimators.classifier.lineage import GLOBAL_CLIENT
from fedgauge.estimators.results import GLOBAL
from fedgauge.estimators.risk.calibration import Calibration
from fedgauge.estimators.risk.tally import mean_over_sites
from fedgauge.estimators.risk.validation_sums import MarginBins, pooled_margins
from fedgauge.federation.ehr.bagging import WeightedBagging, whole_forest
from fedgauge.federation.ehr.boosting import BoostRequest, boost
from fedgauge.federation.ehr.site_scores import CACHE_ENTRY, ScoresRequest, Truth, truth_tables
from fedgauge.federation.ehr.validation import federation_threshold, validation_sums
from fedgauge.federation.messages import WithModel
from fedgauge.federation.rounds import absences, curves, run_rounds
from fedgauge.federation.site import Site
from fedgauge.federation.step import at_site
from fedgauge.federation.task import Task
from fedgauge.inputs.splits import Split
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.models.trees import forest
from fedgauge.outcomes.binary import Binary
from fedgauge.parameters import Boosting, Ofa
from fedgauge.records import Json, Number, Record, fingerprint
from fedgauge.release.builder import ValidationData
from fedgauge.store.checkpoints import Checkpoint
from fedgauge.store.tensors import as_array


class Trained(Record):
    """The global model: its checkpoints, and what turns its margin into a decision.

    Attributes
    ----------
    checkpoints : list of Checkpoint
        The global one of each round.
    source : dict
        The metrics on the validation rows of all the sites together.
    patients, events : int
        The number of validation patients, and of those who had the outcome.
    centre, spread : float
        The mean and the standard deviation of their log odds.
    federation_auc : float
        The AUC that OFA's score is compared with.
    auc_noise : float
        The variance that disclosure control added to the validation AUC.
    """

    checkpoints: list[Checkpoint]
    digest: str
    base_score: float
    calibration: Calibration
    threshold: float
    source: dict[str, Number]
    patients: int
    events: int
    centre: float
    federation_auc: Number
    auc_noise: float = 0.0
    spread: Number = math.nan

    @property
    def validation(self) -> ValidationData:
        """What the validation rows showed of the model."""
        return ValidationData(
            n=self.patients,
            events=self.events,
            auc=self.source["auc"],
            flagged=self.source["flagged"] if self.threshold else 1.0,
            calibration=self.calibration,
            centre=self.centre,
            auc_noise=self.auc_noise,
            spread=self.spread,
        )

    @property
    def request(self) -> ScoresRequest:
        return ScoresRequest(**{n: v for n, v in self if n in ScoresRequest.model_fields})


def federated_training(task: Task) -> Json:
    """Train, calibrate and measure the global model."""
    settings, prepared, everyone = task.study.ehr, task.given["data_prep"], task.roster.everyone
    schema, base_score = TableSchema(**prepared["schema"]), prepared["base_score"]
    strategy = WeightedBagging(settings.trees_per_round, len(schema.owner))
    folder = task.layout.checkpoints
    used = settings.model_dump(include=set(Boosting.model_fields))
    first = BoostRequest(settings=Boosting(**used), base_score=base_score)
    history = run_rounds(task, boost, first, strategy, folder, used | {"base_score": base_score})
    kept = [checkpoint for checkpoint in history if checkpoint.client == GLOBAL_CLIENT]
    model = whole_forest(folder.global_model(kept), base_score)
    digest = fingerprint([checkpoint.digest for checkpoint in kept])

    sent = PredictRequest(digest=digest, arrays={"forest": as_array(model)})
    predicted = task.sites.ask(predict, everyone, sent, least=task.least)
    validating = [site for site in task.roster.federation if site in predicted]
    margins = pooled_margins(predicted[site] for site in validating)
    sums = validation_sums(task, validating, digest, margins)
    calibration = sums.calibration(margins)
    threshold = federation_threshold(task, validating, digest, calibration, margins, sums.events)

    request = ScoresRequest(digest=digest, calibration=calibration, threshold=threshold)
    tables = truth_tables(task.sites.ask(truth, everyone, request, least=task.least), GLOBAL)
    validation = mean_over_sites([row for row in tables["tallies"] if row["rows"] == "validation"])
    validation["auc"] = sums.auc()
    trained = Trained(
        checkpoints=kept,
        digest=digest,
        base_score=base_score,
        calibration=calibration,
        threshold=threshold,
        source={metric.name: validation[metric.name] for metric in Binary().compared_metrics},
        patients=sums.patients,
        events=sums.patients_with_event,
        centre=float(calibration.log_odds(margins).mean()),
        spread=float(calibration.log_odds(margins).std()),
        federation_auc=sums.auc(),
        auc_noise=sums.auc_noise(),
    )
    tables["importance"] = _column_importance(model, schema)
    return {"trained": trained, **tables, "curves": curves(history), "absences": absences(history)}


class PredictRequest(WithModel):
    digest: str


@at_site("evaluate")
def predict(site: Site, request: PredictRequest) -> MarginBins:
    """Cache the global model's margins, and describe those of the validation rows."""
    cache, key = site.store.cache, site.cache_key(request.digest)
    if not cache.holds(CACHE_ENTRY, key):
        model, features = request.arrays["forest"].tobytes(), site.arrays["features"]
        cache.write(CACHE_ENTRY, key, forest.margins(model, features, site.study.ehr.missing))
    rows = site.rows(Split.VALIDATION)
    return MarginBins.of(cache.read(CACHE_ENTRY, key)[rows], site.cell(rows))


@at_site("evaluate")
def truth(site: Site, request: ScoresRequest) -> Truth:
    """The scoring step: the global model against each split's labels."""
    splits = [Split.VALIDATION, Split.TEST, Split.OUTSIDE]
    return Truth.of(request.scores_at(site).decisions(), site.arrays, splits, site.min_cell)


def _column_importance(model: bytes, schema: TableSchema) -> list[Json]:
    splits, gain = (
        np.bincount(schema.owner, v) for v in forest.importance(model, len(schema.owner))
    )
    return [
        {"column": column.name, "splits": splits[index], "gain": gain[index]}
        for index, column in enumerate(schema.columns)
    ]


def scorable_sites(training: Json, settings: Ofa) -> dict[str, dict[str, float]]:
    """The tallied metrics at outside sites large enough to fit or judge an estimator on.

    Their AUCs are exact. A metric at the threshold has noise if its exact value is withheld.
    """
    names = [metric.name for metric in Binary().compared_metrics]
    ranked = {row["site"] for row in training["performance"] if row["auc"] is not None}
    return {
        row["site"]: {name: math.nan if row.get(name) is None else row[name] for name in names}
        for row in training["tallies"]
        if row["rows"] == "outside"
        and row["site"] in ranked
        and row["labelled"] >= settings.min_patients
        and min(row["events"], row["labelled"] - row["events"]) >= settings.min_per_class
    }
