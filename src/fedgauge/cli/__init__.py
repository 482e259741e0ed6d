"""The `fedgauge` command. Each subcommand imports only what it needs."""

from typing import Any


def __getattr__(name: str) -> Any:
    """Kedro looks here for the project's own commands, under the name `cli`."""
    if name != "cli":
        raise AttributeError(name)
    from fedgauge.cli.kedro_commands import cli

    return cli
