"""What the coordinator does for each stage of the ehr track."""

from fedgauge.errors import listing
from fedgauge.estimators.risk.baselines import site_mean_estimates, source_estimates
from fedgauge.federation.ehr.assessment import assessment
from fedgauge.federation.ehr.ofa import ofa
from fedgauge.federation.ehr.training import Trained, federated_training, scorable_sites
from fedgauge.federation.ehr.tuning import tuning
from fedgauge.federation.messages import Parcel
from fedgauge.federation.roster import Roster
from fedgauge.federation.task import Task
from fedgauge.inputs.tables.column_summary import ColumnSummary
from fedgauge.inputs.tables.shared_schema import agree_schema
from fedgauge.records import Json


def data_prep(task: Task) -> Json:
    sites = task.sites
    roster = Roster.of(sites.greet(details=True), task.study, task.given["settings"])
    sites.key = roster.key
    described = {
        site: {name: ColumnSummary(**summary) for name, summary in reply["columns"].items()}
        for site, reply in sites.ask("query", "describe", roster.federation, Parcel()).items()
    }
    schema, warnings = agree_schema(described, task.study)
    prepared = sites.ask(
        "query",
        "prepare",
        roster.everyone,
        lambda site: Parcel({"schema": schema, "federates": site in roster.federation}),
    )
    for site, reply in prepared.items():
        if reply["absent"]:
            warnings.append(f'Site "{site}" lacks {listing(reply["absent"])}; taken as missing.')
        if unused := reply["rows"]["unused"]:
            warnings.append(
                f'Site "{site}": {unused} rows have no usable outcome, and are left out.'
            )
    events = sum(reply["training_events"] for reply in prepared.values())
    return {
        "roster": roster,
        "schema": schema,
        "splits": [{"site": site, **reply["rows"]} for site, reply in prepared.items()],
        "base_score": events / sum(reply["rows"]["training"] for reply in prepared.values()),
        "warnings": warnings,
    }


def baselines(task: Task) -> Json:
    training, roster = task.given["federated_training"], task.roster
    trained, measured = Trained(**training["trained"]), scorable_sites(training, task.study.ofa)
    alone = task.sites.ask("train", "alone", roster.federation, Parcel(), least=task.least)
    estimates = []
    replies = task.sites.ask_outside("concordance", roster.outside, Parcel(trained.request()))
    for site, reply in replies.items():
        others = [values for name, values in measured.items() if name != site]
        simple = [*source_estimates(trained.source), *site_mean_estimates(others)]
        estimates += task.site_rows(site, [*map(dict, simple), *reply["estimates"]])
    performance = [
        {"site": site, "rows": "test", "model": "local", **reply["measured"]}
        for site, reply in alone.items()
        if reply["measured"].get("labelled")
    ]
    return {"estimates": estimates, "performance": performance}


TASKS = {
    task.__name__: task
    for task in (data_prep, federated_training, baselines, ofa, assessment, tuning)
}
