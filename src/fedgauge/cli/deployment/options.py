"""The options that several of a deployment's commands share."""

from pathlib import Path

import click

PORT = click.IntRange(1, 65535)
PATH = click.Path(path_type=Path)

superlink_address = click.option(
    "--superlink",
    "address",
    default="127.0.0.1:8000",
    show_default=True,
    metavar="HOST:PORT",
    help="The address at which sites reach the SuperLink.",
)
root_certificates = click.option(
    "--root-certificates",
    type=click.Path(),
    help="The authority that signed the SuperLink's certificate, unless it is a public one.",
)
control_port = click.option(
    "--control-port",
    type=PORT,
    help="The SuperLink's loopback port for control.  [default: the port after the sites']",
)
