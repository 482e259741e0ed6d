"""`fedgauge site`: the command that a hospital runs."""

from pathlib import Path
from typing import Literal

import click

from fedgauge.cli.deployment import options, service
from fedgauge.errors import InputError, listing


@click.command()
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(["trainer", "outside"]),
    required=True,
    help="An outside site only evaluates.",
)
@click.option(
    "--table",
    type=options.PATH,
    help="This site's patients: CSV, a workbook, Parquet, Stata, SAS or SPSS.",
)
@click.option(
    "--images",
    type=options.PATH,
    help="This site's images: a folder of CLASS/FILE, a manifest or an .npz.",
)
@click.option(
    "--store",
    type=options.PATH,
    default="fedgauge-site",
    show_default=True,
    help="The only folder that is written to.",
)
@click.option(
    "--min-cell",
    type=click.IntRange(min=1),
    default=10,
    show_default=True,
    help="The fewest patients behind anything sent.",
)
@click.option("--label-column", default="label", show_default=True, help="The outcome's column.")
@click.option(
    "--id-column",
    help="The column of patient ids. It decides who is one patient, and is never sent.",
)
@click.option(
    "--one-row-per-patient",
    is_flag=True,
    help="Say that every row of the table is a different patient.",
)
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="NAME",
    help="Let a study use only this column, besides the outcome. May be repeated.",
)
@click.option("--encoding", metavar="NAME", help="The table's encoding, such as cp1250.")
@click.option("--sheet", metavar="NAME", help="The sheet to read of a workbook.")
@click.option(
    "--network",
    metavar="MODULE:FUNCTION",
    help="Allow the study's own network to be imported here.",
)
@click.option(
    "--study",
    "studies",
    multiple=True,
    metavar="NAME",
    help="Take part only in the study whose runtime.study is this. May be repeated.",
)
@click.option(
    "--step",
    "steps",
    multiple=True,
    metavar="NAME,...",
    help="Answer only these steps, which --check lists. May be repeated.",
)
@click.option(
    "--refuse-step",
    "refused_steps",
    multiple=True,
    metavar="NAME,...",
    help="Do not answer these steps. May be repeated.",
)
@click.option(
    "--epsilon-budget",
    type=click.FloatRange(0.01, 100),
    metavar="E",
    help="Answer only studies with differential privacy, until together they reach this ε.",
)
@click.option(
    "--delta-budget",
    type=click.FloatRange(1e-15, 1e-3),
    metavar="D",
    help="The δ at which --epsilon-budget holds.  [default: 1e-05]",
)
@options.superlink_address
@options.root_certificates
@click.option("--key", type=options.PATH, help="This site's private key, from fedgauge keygen.")
@click.option(
    "--wait",
    type=click.FloatRange(min=0),
    metavar="SECONDS",
    help="How long to wait for the SuperLink.  [default: 15 at first, 3600 once joined]",
)
@click.option(
    "--check", is_flag=True, help="Read the data and show what would leave, but do not connect."
)
def site(
    name: str,
    role: Literal["trainer", "outside"],
    table: Path | None,
    images: Path | None,
    store: Path,
    min_cell: int,
    label_column: str,
    id_column: str | None,
    one_row_per_patient: bool,
    columns: tuple[str, ...],
    encoding: str | None,
    sheet: str | None,
    network: str | None,
    studies: tuple[str, ...],
    steps: tuple[str, ...],
    refused_steps: tuple[str, ...],
    epsilon_budget: float | None,
    delta_budget: float | None,
    address: str,
    root_certificates: str | None,
    key: Path | None,
    wait: float | None,
    check: bool,
) -> None:
    """Check a site's data, show what leaves, and run its node."""
    from fedgauge.federation.permissions import Permissions
    from fedgauge.federation.runtime import preview, site_setup
    from fedgauge.federation.runtime.credentials import read_private_key
    from fedgauge.federation.runtime.fleet import Fleet
    from fedgauge.federation.runtime.node import SiteNode
    from fedgauge.parameters.groups import Privacy
    from fedgauge.store.ledger import Budget
    from fedgauge.store.lock import PRIVATE, locked

    tracks = [track for track, path in (("ehr", table), ("images", images)) if path]
    if not tracks:
        raise InputError("Give this site's data with --table, --images or both.")
    budget = None
    if epsilon_budget is not None:
        budget = Budget(epsilon_budget, delta_budget or Privacy().delta)
        if not (budget.epsilon > 0 and budget.delta > 0):  # click's ranges let NaN through
            raise InputError("--epsilon-budget and --delta-budget must be numbers.")
        if images:
            raise InputError("Differential privacy is for tables. Leave out --images.")
        if not (id_column or one_row_per_patient):
            raise InputError(
                "--epsilon-budget protects each patient, so say who is one: give --id-column or "
                "--one-row-per-patient."
            )
    elif delta_budget is not None:
        raise InputError("--delta-budget has no effect without --epsilon-budget. Give both.")
    allowed = Permissions.choose(tracks, studies, steps, refused_steps, budget)
    config = site_setup.node_config(store, tracks, min_cell, network, allowed)
    fleet = None
    if not check:
        if key is None:
            raise InputError("Give this site's private key with --key. fedgauge keygen makes one.")
        fleet = Fleet(address, root_certificates, read_private_key(key))
    with locked(store, "--store", PRIVATE):
        lines: list[str] = []
        if table:
            lines += site_setup.load_table(
                store,
                name,
                role,
                table,
                label_column,
                id_column,
                encoding,
                sheet,
                columns,
                one_row_per_patient,
            )
        if images:
            lines += site_setup.load_images(store, name, role, images)
        if studies:
            lines.append(f"It takes part in the studies {listing(studies)}.")
        else:
            lines.append("It takes part in any study.")
        lines += site_setup.keep_budget(store, budget, check)
        lines += preview.what_leaves(tracks, role, allowed, min_cell)
        lines.append(f"Each message sent is listed in {store / site_setup.SENT_LOG}.")
        click.echo("\n".join(lines))
        if fleet is not None:
            service.run_as_service()
            SiteNode(fleet, store, config).serve(wait)
        elif budget is None:  # a private reply cannot be previewed without spending
            study = {"label_column": label_column, "min_cell": min_cell}
            file = preview.write_preview(store, tracks, role, config, study)
            click.echo(f"{file} holds its first replies, as a study's default settings give them.")
