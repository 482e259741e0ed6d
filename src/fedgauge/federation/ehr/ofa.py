"""The ofa stage: train the autoencoder, gather the sites' profiles, and fit the lines."""

from collections.abc import Mapping

import numpy as np
from scipy import special

from fedgauge.disclosure.declarations import declares
from fedgauge.errors import InputError, suggestion
from fedgauge.estimators.risk import ofa as method
from fedgauge.estimators.risk.ofa import Factors, Point, Profile
from fedgauge.estimators.risk.profile import site_profile
from fedgauge.federation.ehr.site_scores import ScoresRequest, schema_of
from fedgauge.federation.ehr.training import Trained, scorable_sites
from fedgauge.federation.fedavg import FedAvg
from fedgauge.federation.rounds import RoundRequest, Update, absences, curves, run_rounds
from fedgauge.federation.site import Site
from fedgauge.federation.step import at_site
from fedgauge.federation.task import Task
from fedgauge.inputs.splits import UNLABELLED, Split
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.models.autoencoder.weights import encoder_of, initial_autoencoder
from fedgauge.models.trees import boosting, forest
from fedgauge.records import Floats, Json, Record, derive_seed


def ofa(task: Task) -> Json:
    settings, roster, training = task.study.ofa, task.roster, task.given["federated_training"]
    for name in set(settings.held_out) - set(roster.outside):
        hint = suggestion(name, roster.outside)
        raise InputError(f'ofa.held_out names "{name}", which is no outside site.{hint}')
    if settings.importance_alignment and task.study.ehr.model != "xgboost":
        raise InputError('"ofa.importance_alignment" compares trees. Switch it off for this model.')
    trained, folder = Trained(**training["trained"]), task.layout.autoencoder
    inputs = len(TableSchema(**task.given["data_prep"]["schema"]).owner)
    start = initial_autoencoder(
        inputs, settings.latent_size, derive_seed(task.study.seed, "encoder")
    )
    used = settings.model_dump(include={"rounds", "epochs"})
    history = run_rounds(task, autoencode, RoundRequest(arrays=start), FedAvg(), folder, used)

    request = trained.request.model_copy(update={"arrays": encoder_of(folder.checked(history[-1]))})
    replies = task.sites.ask(profile, roster.everyone, request, least=task.least)
    profiles = {site: reply.profile for site, reply in replies.items()}
    federation = {site: profiles[site] for site in roster.federation if site in profiles}
    factors, eta_from = {}, {}
    for site in [site for site in roster.outside if site in replies]:
        hello, prevalence = roster.sites[site], replies[site].mean_risk
        eta_from[site] = "the model's mean risk"
        if hello.events is not None:
            prevalence, eta_from[site] = hello.events / hello.labelled, "this site's labels"
        others, p_pred = list(federation.values()), replies[site].p_pred
        factors[site] = Factors.of(profiles[site], others, hello.n or 0, prevalence, p_pred)

    points = {
        site: Point(factors=factors[site], auc=measured["auc"])
        for site, measured in scorable_sites(training, settings).items()
        if site in factors and site not in settings.held_out
    }
    estimates = []
    for site, site_factors in factors.items():
        rest = method.without(points, site)
        rows = method.ofa_estimates(site_factors, rest, trained.federation_auc, eta_from[site])
        estimates += task.site_rows(site, rows)
    aligned = {}
    if settings.importance_alignment:
        splits = Importance(splits=np.array([row["splits"] for row in training["importance"]]))
        aligned = task.sites.ask_outside(align, points, splits)
    alignment = {site: reply.alignment for site, reply in aligned.items()}
    return {
        "estimates": estimates,
        "encoder": history[-1],
        "profiles": federation,
        "points": points,
        "factors": [
            {"site": site, **dict(site_factors), "alignment": alignment.get(site)}
            for site, site_factors in factors.items()
        ],
        "curves": curves(history),
        "absences": absences(history),
        **_in_sample(task, points, factors, trained.federation_auc),
    }


@at_site("train")
def autoencode(site: Site, request: RoundRequest) -> Update:
    from fedgauge.models.autoencoder.training import train_autoencoder

    rows, seed = site.rows(Split.TRAINING), site.seed("autoencoder", request.round)
    scaled = schema_of(site).covariates(site.arrays["features"]).scaled(rows)
    weights, loss = train_autoencoder(request.arrays, scaled, site.study.ofa.epochs, seed)
    return Update(rows=len(rows), metrics={"autoencoder_loss": loss}, arrays=weights)


@declares("The mean predicted risk.")
class Profiled(Record):
    profile: Profile
    p_pred: float
    mean_risk: float


@at_site("evaluate")
def profile(site: Site, request: ScoresRequest) -> Profiled:
    scores = request.scores_at(site)
    described = site_profile(scores.covariates, request.arrays, site.cell())
    p_pred = special.expit(scores.raw.astype(float)).mean()
    return Profiled(profile=described, p_pred=p_pred, mean_risk=scores.risk.mean())


class Importance(Record):
    splits: Floats  # each column's share


@declares("One number: how alike the global model and a local one are in their use of the columns.")
class Alignment(Record):
    alignment: float


@at_site("train")
def align(site: Site, request: Importance) -> Alignment:
    """The cosine between the global model's split counts and those of a model trained here."""
    schema, rows = schema_of(site), np.flatnonzero(site.arrays["labels"] != UNLABELLED)
    features, labels = site.arrays["features"][rows], site.arrays["labels"][rows]
    model = boosting.train_centrally(features, labels, site.study.ehr, site.seed("align"))
    local_splits = np.bincount(schema.owner, forest.importance(model, len(schema.owner))[0])
    lengths = np.linalg.norm(local_splits) * np.linalg.norm(request.splits)
    return Alignment(alignment=local_splits @ request.splits / lengths if lengths else 0.0)


def _in_sample(
    task: Task, points: Mapping[str, Point], factors: Mapping[str, Factors], federation_auc: float
) -> Json:
    """The paper's own view: one line through all fitted sites, and the held-out sites on it."""
    rows = task.given["federated_training"]["performance"]
    aucs = {row["site"]: row["auc"] for row in rows if row["rows"] == "outside"}
    held_out = [s for s in task.study.ofa.held_out if s in factors and aucs.get(s) is not None]
    lines, fitted = [], []
    for name, terms in method.VARIANTS.items():
        fit = method.fit_ofa_line(list(points.values()), terms)
        lines.append({"estimator": name, **dict(fit.line), "left_out": ", ".join(fit.left_out)})
        for site in [*points, *held_out]:
            predicted = fit.predict(factors[site])
            score = method.oss(fit.line.r2, predicted, federation_auc)
            fitted.append(
                {"site": site, "estimator": name, "fitted_on": site in points}
                | {"x": factors[site].x(fit.terms), "auc": aucs[site], "predicted": predicted}
                | {"delta_auc": predicted - aucs[site], "oss": score}
            )
    return {"lines": lines, "in_sample": fitted}
