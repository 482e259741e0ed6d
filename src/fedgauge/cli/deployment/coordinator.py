"""The coordinator's commands: run the SuperLink, and manage the sites that may join it."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from fedgauge.cli.deployment import options, service

if TYPE_CHECKING:
    from fedgauge.federation.runtime.superlink import SuperLink


def _connect(address: str, root_certificates: str | None, control_port: int | None) -> "SuperLink":
    from fedgauge.federation.runtime.superlink import SuperLink

    link = SuperLink(address, root_certificates, control_port)
    link.wait()
    return link


@click.command()
@click.option(
    "--certificates",
    type=options.PATH,
    required=True,
    help="A folder with server.pem and server.key.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="Where sites are served.")
@click.option("--port", type=options.PORT, default=8000, show_default=True)
@options.control_port
@click.option(
    "--state",
    type=options.PATH,
    default="fedgauge-superlink",
    show_default=True,
    help="A folder that keeps the registered keys.",
)
def superlink(
    certificates: Path, host: str, port: int, control_port: int | None, state: Path
) -> None:
    """Start Flower's SuperLink: one port for registered sites, and one on loopback for control."""
    from fedgauge.federation.runtime.https import Address
    from fedgauge.federation.runtime.server import serve

    address = Address(host.strip("[]"), port)
    service.run_as_service()
    serve(certificates, address, address.control(control_port), state)


@click.command()
@click.argument("public_keys", nargs=-1, required=True, type=options.PATH)
@options.superlink_address
@options.root_certificates
@options.control_port
def register(
    public_keys: tuple[Path, ...],
    address: str,
    root_certificates: str | None,
    control_port: int | None,
) -> None:
    """Let the sites with these public keys join. Each is listed under its file's name."""
    from fedgauge.federation.runtime.credentials import read_public_key

    for path in public_keys:  # check all files first, so that a bad one registers none
        read_public_key(path)
    with _connect(address, root_certificates, control_port) as link:
        for path in public_keys:
            click.echo(f"{path} is node {link.register(path)}")


@click.command()
@options.superlink_address
@options.root_certificates
@options.control_port
def sites(address: str, root_certificates: str | None, control_port: int | None) -> None:
    """List the registered sites, and whether each is online."""
    with _connect(address, root_certificates, control_port) as link:
        nodes = sorted(link.nodes().values(), key=lambda node: (node.name, node.id))
    rows = [("name", "node", "status", "since (UTC)", "key")]
    for node in nodes:
        since = node.since[: len("YYYY-MM-DDThh:mm:ss")]
        rows.append((node.name or "-", str(node.id), node.status, since, node.fingerprint))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        click.echo("  ".join(cells).rstrip())


@click.command()
@click.argument("names", metavar="SITE...", nargs=-1, required=True)
@options.superlink_address
@options.root_certificates
@options.control_port
def unregister(
    names: tuple[str, ...], address: str, root_certificates: str | None, control_port: int | None
) -> None:
    """Remove sites, by name, node or public key file. Their keys can never join again."""
    with _connect(address, root_certificates, control_port) as link:
        nodes = [link.find(name) for name in names]  # first, so that a wrong name removes none
        for node in {node.id: node for node in nodes}.values():
            link.unregister(node.id)
            click.echo(f"Removed {node}")
