"""The command's entry point."""

import logging
from typing import Any

import click

from fedgauge.cli import assessment, deployment, monitoring, projects, releases
from fedgauge.cli.failure import plain_errors
from fedgauge.errors import needing_full_install
from fedgauge.version import __version__


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        with plain_errors(), needing_full_install():
            return super().invoke(ctx)


@click.group("fedgauge", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="fedgauge")
def main() -> None:
    """Estimate how a federated model does at a site that has no labels."""
    logging.basicConfig(format="%(levelname)s: %(message)s")


for module in (assessment, releases, monitoring, projects, deployment):
    for command in module.COMMANDS:
        main.add_command(command)
