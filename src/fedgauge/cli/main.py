"""The command's entry point."""

import logging
from typing import Any

import click

from fedgauge.cli import assessment, cases, deployment, monitoring, network, projects, releases
from fedgauge.cli.failure import checked_standard_output, discreet_usage_errors, plain_errors
from fedgauge.errors import needing_full_install
from fedgauge.version import __version__


class _Commands(click.Group):
    """Gives every command the same handling of errors and of standard output."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        with plain_errors(), checked_standard_output(), needing_full_install():
            return super().main(*args, **kwargs)

    def invoke(self, context: click.Context) -> Any:
        with discreet_usage_errors(context.meta["arguments"]):
            return super().invoke(context)

    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        context.meta["arguments"] = list(arguments)
        return super().parse_args(context, arguments)


class _Printable(logging.Formatter):
    """Replaces the control characters with which users' text could steer the terminal."""

    def format(self, record: logging.LogRecord) -> str:
        return "".join(c if c.isprintable() or c == "\n" else "?" for c in super().format(record))


@click.group("fedgauge", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="fedgauge")
def main() -> None:
    """Find out whether a clinical model will work at a hospital, with no labels or a few."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Printable("%(levelname)s: %(message)s"))
    logging.basicConfig(handlers=[handler])


for module in (assessment, cases, releases, monitoring, network, projects, deployment):
    for command in module.COMMANDS:
        main.add_command(command)
