"""The ofa stage: train the autoencoder, gather the sites' profiles, and fit the lines."""

from collections.abc import Mapping

from fedgauge.errors import InputError, suggestion
from fedgauge.estimators.risk.ofa import (
    VARIANTS,
    Factors,
    Point,
    Profile,
    fit_ofa_line,
    ofa_estimates,
    oss,
    without,
)
from fedgauge.federation.ehr.training import Trained, scorable_sites
from fedgauge.federation.fedavg import FedAvg
from fedgauge.federation.messages import Parcel
from fedgauge.federation.rounds import absences, curves, run_rounds
from fedgauge.federation.task import Task
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.models.autoencoder.encoder import encoder_of, initial_autoencoder
from fedgauge.records import Json, derive_seed


def ofa(task: Task) -> Json:
    settings, roster, training = task.study.ofa, task.roster, task.given["federated_training"]
    for name in set(settings.held_out) - set(roster.outside):
        hint = suggestion(name, roster.outside)
        raise InputError(f'ofa.held_out names "{name}", which is no outside site.{hint}')
    trained, folder = Trained(**training["trained"]), task.layout.autoencoder
    inputs = len(TableSchema(**task.given["data_prep"]["schema"]).owner)
    start = initial_autoencoder(
        inputs, settings.latent_size, derive_seed(task.study.seed, "encoder")
    )
    used = settings.model_dump(include={"rounds", "epochs"})
    history = run_rounds(task, "autoencode", FedAvg(), folder, start, used)

    request = Parcel(trained.request(), encoder_of(folder.checked(history[-1])))
    replies = task.sites.ask("evaluate", "profile", roster.everyone, request, least=task.least)
    profiles = {site: Profile(**reply["profile"]) for site, reply in replies.items()}
    federation = {site: profiles[site] for site in roster.federation if site in profiles}
    factors, eta_from = {}, {}
    for site in [site for site in roster.outside if site in replies]:
        hello, prevalence = roster.sites[site], replies[site]["mean_risk"]
        eta_from[site] = "the model's mean risk"
        if hello.events is not None:
            prevalence, eta_from[site] = hello.events / hello.labelled, "this site's labels"
        others, p_pred = list(federation.values()), replies[site]["p_pred"]
        factors[site] = Factors.of(profiles[site], others, hello.n or 0, prevalence, p_pred)

    measured = {
        site: v["auc"] for site, v in scorable_sites(training, settings).items() if site in factors
    }
    points = {
        site: Point(factors=factors[site], auc=auc)
        for site, auc in measured.items()
        if site not in settings.held_out
    }
    estimates = []
    for site, own in factors.items():
        rows = ofa_estimates(own, without(points, site), trained.federation_auc, eta_from[site])
        estimates += task.site_rows(site, [dict(row) for row in rows])
    alignment = {}
    if settings.importance_alignment:
        request = Parcel({"splits": [row["splits"] for row in training["importance"]]})
        alignment = {
            s: r["alignment"] for s, r in task.sites.ask_outside("align", points, request).items()
        }
    return {
        "estimates": estimates,
        "encoder": history[-1],
        "profiles": federation,
        "points": points,
        "factors": [
            {"site": site, **dict(own), "alignment": alignment.get(site)}
            for site, own in factors.items()
        ],
        "curves": curves(history),
        "absences": absences(history),
        **_in_sample(task, points, factors, trained.federation_auc),
    }


def _in_sample(
    task: Task, points: Mapping[str, Point], factors: Mapping[str, Factors], federation_auc: float
) -> Json:
    """The paper's own view: one line through all fitted sites, and the held-out sites on it."""
    rows = task.given["federated_training"]["performance"]
    aucs = {row["site"]: row["auc"] for row in rows if row["rows"] == "outside"}
    shown = [
        *points,
        *(s for s in task.study.ofa.held_out if s in factors and aucs.get(s) is not None),
    ]
    lines, fitted = [], []
    for name, terms in VARIANTS.items():
        fit = fit_ofa_line(list(points.values()), terms)
        lines.append({"estimator": name, **dict(fit.line), "left_out": ", ".join(fit.left_out)})
        for site in shown:
            predicted = fit.predict(factors[site])
            fitted.append(
                {"site": site, "estimator": name, "fitted_on": site in points}
                | {"x": factors[site].x(fit.terms), "auc": aucs[site], "predicted": predicted}
                | {
                    "delta_auc": predicted - aucs[site],
                    "oss": oss(fit.line.r2, predicted, federation_auc),
                }
            )
    return {"lines": lines, "in_sample": fitted}
