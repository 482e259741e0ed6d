"""site, superlink, register, certificates and keygen: the commands of a deployment."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

import click

_PATH = click.Path(path_type=Path)
_address = click.option(
    "--superlink", "address", default="127.0.0.1:8000", show_default=True, metavar="HOST:PORT"
)
_root = click.option(
    "--root-certificates",
    type=_PATH,
    help="The authority that signed the SuperLink's certificate, unless it is a public one.",
)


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
    type=_PATH,
    help="This site's patients: CSV, a workbook, Parquet, Stata, SAS or SPSS.",
)
@click.option(
    "--images", type=_PATH, help="This site's images: a folder of CLASS/FILE, or an .npz."
)
@click.option(
    "--store",
    type=_PATH,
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
@click.option("--label-column", default="label", show_default=True)
@click.option("--id-column", help="Keeps ids such as 1,234 as they are written.")
@click.option("--encoding", metavar="NAME", help="The table's encoding, such as cp1250.")
@click.option("--sheet", metavar="NAME", help="The sheet to read of a workbook.")
@click.option(
    "--network",
    metavar="MODULE:FUNCTION",
    help="Allow the study's own network to be imported here.",
)
@_address
@_root
@click.option("--key", type=_PATH, help="This site's private key, from fedgauge keygen.")
@click.option(
    "--port",
    type=int,
    default=9094,
    show_default=True,
    help="A free loopback port for the node's own use.",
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
    network: str | None,
    address: str,
    root_certificates: Path | None,
    key: Path | None,
    port: int,
    check: bool,
    **reading: str | None,
) -> None:
    """Check a site's data, show what leaves, and run its node."""
    from fedgauge.errors import InputError
    from fedgauge.federation.runtime import site_setup
    from fedgauge.federation.runtime.superlink import exec_program, existing

    tracks = [track for track, path in (("ehr", table), ("images", images)) if path]
    if not tracks:
        raise InputError("Give this site's data with --table, --images or both.")
    config = site_setup.node_config(tracks, min_cell, network)
    arguments = ["--superlink", address, "--port", str(port), "--node-config", config]
    if not check:
        if key is None:
            raise InputError("Give this site's private key with --key. fedgauge keygen makes one.")
        arguments += ["--auth-supernode-private-key", existing(key, "this site's private key")]
        if root_certificates is not None:
            authority = existing(root_certificates, "the coordinator's ca.crt")
            arguments += ["--root-certificates", authority]
    lines = (
        [*site_setup.load_table(store, name, role, table, label_column, id_column, **reading)]
        if table
        else []
    )
    lines += site_setup.load_images(store, name, role, images) if images else []
    lines += [
        *site_setup.what_leaves(tracks, role, min_cell),
        f"Each message sent is listed in {store / site_setup.SENT_LOG}.",
    ]
    click.echo("\n".join(lines))
    if not check:
        exec_program("flower-supernode", arguments, store)


@click.command()
@click.option(
    "--certificates",
    type=_PATH,
    required=True,
    help="A folder with ca.crt, server.pem and server.key.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=int, default=8000, show_default=True)
@click.option(
    "--state",
    type=_PATH,
    default="fedgauge-superlink",
    show_default=True,
    help="A folder that keeps the registered keys.",
)
def superlink(certificates: Path, host: str, port: int, state: Path) -> None:
    """Start Flower's SuperLink, with TLS and node authentication."""
    from fedgauge.federation.runtime.credentials import AUTHORITY, CERTIFICATE, KEY
    from fedgauge.federation.runtime.superlink import exec_program, existing

    arguments = ["--host", host, "--port", str(port), "--database", "state.db"]
    arguments.append("--enable-supernode-auth")
    for flag, name in (("ca-certfile", AUTHORITY), ("certfile", CERTIFICATE), ("keyfile", KEY)):
        file = existing(certificates / name, "one of the files that fedgauge certificates makes")
        arguments += [f"--ssl-{flag}", file]
    exec_program(
        "flower-superlink", [*arguments, "--disable-runtime-dependency-installation"], state
    )


@click.command()
@click.argument("public_keys", nargs=-1, required=True, type=_PATH)
@_address
@_root
def register(public_keys: tuple[Path, ...], address: str, root_certificates: Path | None) -> None:
    """Let the sites with these public keys join."""
    from fedgauge.federation.runtime.superlink import SuperLink

    link = SuperLink(address, str(root_certificates) if root_certificates else None)
    for path in public_keys:
        click.echo(f"{path} is node {link.register(path)}")


@click.command()
@click.argument("folder", type=_PATH)
@click.option(
    "--host",
    "hosts",
    multiple=True,
    help="A name or address that sites reach the SuperLink by. May be repeated.",
)
def certificates(folder: Path, hosts: tuple[str, ...]) -> None:
    """Make a SuperLink's TLS certificates, for a 90-day trial."""
    from fedgauge.federation.runtime.credentials import AUTHORITY, make_certificates

    make_certificates(folder, hosts)
    click.echo(
        f"Give {folder / AUTHORITY} to every site. Keep the other files on the SuperLink's host."
    )


@click.command()
@click.argument("file", type=_PATH)
def keygen(file: Path) -> None:
    """Make a site's key pair: FILE and FILE.pub."""
    from fedgauge.federation.runtime.credentials import make_node_key

    click.echo(
        f"Send {make_node_key(file)} to the coordinator. {file} must not leave this machine."
    )


COMMANDS = (site, superlink, register, certificates, keygen)
