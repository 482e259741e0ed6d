"""monitor: a site's history, for people and for schedulers."""

import re
from typing import Any

import click

from fedgauge.cli import options
from fedgauge.errors import InputError

_PERIOD_NAMES = {
    "week": r"\d{4}-W(0[1-9]|[1-4]\d|5[0-3])",
    "month": r"\d{4}-(0[1-9]|1[0-2])",
    "quarter": r"\d{4}-Q[1-4]",
}


@click.command()
@options.release_and_data
@options.of_plan("monitor")
@click.option("--fail-on-alert", is_flag=True, help="Exit with 1 if there is an alert.")
@click.option(
    "--alerts-from", metavar="PERIOD", help="Fail only for alerts in this period or a later one."
)
@options.style
def monitor(style: str, fail_on_alert: bool, alerts_from: str | None, **given: Any) -> None:
    """Assess each period of a growing export, and alert to a broken feed or a worse model."""
    from fedgauge.api import monitoring
    from fedgauge.records import to_json
    from fedgauge.report import text
    from fedgauge.store.spreadsheets import to_csv

    if alerts_from and not fail_on_alert:
        raise InputError("--alerts-from has no effect without --fail-on-alert. Add that.")
    history = monitoring.monitor(**given)
    example = history.periods[-1]["period"]
    if alerts_from and not re.fullmatch(
        _PERIOD_NAMES[history.plan.get("period", "month")], alerts_from
    ):
        raise InputError(f'--alerts-from is "{alerts_from}". Write a period, like {example}.')
    if style == "json":
        parts = {"periods": history.periods, "alerts": history.alerts, "checks": history.checks}
        click.echo(to_json({"present": history.present} | parts | {"plan": history.plan}))
    else:
        click.echo(
            text.history(history.present, history.periods, history.checks), err=style == "csv"
        )
    if style == "csv":
        click.echo(to_csv(history.estimates).encode(), nl=False)
    if fail_on_alert and any(alert["period"] >= (alerts_from or "") for alert in history.alerts):
        raise click.exceptions.Exit(1)


COMMANDS = (monitor,)
