"""The commands that make a SuperLink's certificates and a site's keys."""

from pathlib import Path

import click

from fedgauge.cli.deployment import options


@click.command()
@click.argument("folder", type=options.PATH)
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
@click.argument("file", type=options.PATH)
def keygen(file: Path) -> None:
    """Make a site's key pair: FILE and FILE.pub."""
    from fedgauge.federation.runtime.credentials import (
        key_fingerprint,
        make_node_key,
        read_public_key,
    )

    public = make_node_key(file)
    click.echo(f"Send {public} to the coordinator. {file} must not leave this machine.")
    click.echo(f"Its fingerprint is {key_fingerprint(read_public_key(public))}.")
